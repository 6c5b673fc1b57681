//! Text cut into sentences, and each sentence reduced to a shape that wordings can be matched against.

use super::naming::{Named, Namer};
use super::wording::{self, is_one_of};

/// A longer sentence is not prose that anyone meant as a plain rule, and can only be listed for review.
const MAX_WORDS: usize = 200;

pub struct Sentence {
    /// As written, on one line.
    pub text: String,
    pub line: usize,
    /// Lower-case words and marks, with a space before and after each. `P0` is the first path, and `C` is other code.
    pub shape: String,
    pub paths: Vec<Named>,
    pub is_cut: bool,
}

impl Sentence {
    pub fn new(text: &str, line: usize, namer: &Namer<'_>) -> Self {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (mut shape, mut paths) = (String::from(" "), Vec::new());
        let pieces = pieces(&text);
        for &(piece, is_code) in pieces.iter().take(MAX_WORDS) {
            let word = match namer.path(piece, is_code) {
                Some(named) => {
                    paths.push(named);
                    format!("P{}", paths.len() - 1)
                }
                None if is_code => "C".to_owned(),
                None => plain(piece),
            };
            if !word.is_empty() {
                shape.extend([&word, " "]);
            }
        }
        let is_cut = pieces.len() > MAX_WORDS;
        Self { shape: wording::without_padding(shape), text, line, paths, is_cut }
    }

    pub fn path(&self, word: &str) -> Option<&Named> {
        self.paths.get(word.strip_prefix('P')?.parse::<usize>().ok()?)
    }
}

/// Words, marks and code spans, with whether each is code.
fn pieces(text: &str) -> Vec<(&str, bool)> {
    let mut found = Vec::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            found.push((part, true));
            continue;
        }
        for word in part.split_inclusive(['—', '–', '→', ' ']) {
            let (word, dash) = word.split_at(word.trim_end_matches(['—', '–', '→', ' ']).len());
            let core = word.trim_start_matches(['(', '"', '“', '\'', '‘']);
            let opening = &word[..word.len() - core.len()];
            let core = core.trim_end_matches([')', '"', '”', '\'', '’', ',', ';', ':', '.', '!', '?']);
            let closing = &word[opening.len() + core.len()..];
            // Quotes round one word only set it off. Round several, they make them somebody else's.
            let is_set_off = closing.contains(['"', '”', '\'', '’']);
            let opening = opening.matches(|mark| mark == '(' || !is_set_off);
            let closing = closing.matches([')', ',', ';', ':', '?']);
            let all = opening.chain([core]).chain(closing).chain([dash.trim()]);
            found.extend(all.filter(|piece| !piece.is_empty()).map(|piece| (piece, false)));
        }
    }
    found
}

fn plain(word: &str) -> String {
    let word = word.to_lowercase().replace('’', "'");
    let spelt_out = match word.as_str() {
        "don't" | "dont" => "do not",
        "can't" | "cannot" => "can not",
        "mustn't" => "must not",
        "shouldn't" => "should not",
        "isn't" => "is not",
        "aren't" => "are not",
        "it's" => "it is",
        "you're" => "you are",
        "they're" => "they are",
        "let's" => "",
        "readonly" => "read-only",
        "-" | "--" | "–" | "→" | "->" | "=>" | "#" | "=" => "—",
        "&" | "+" => "and",
        "/" | "and/or" | "nor" => "or",
        "“" | "‘" | "'" => "\"",
        "(" | ")" | "," | ";" | ":" | "?" | "—" | "|" | "\"" => &word,
        // Emoji and other ornaments.
        _ if !word.contains(char::is_alphanumeric) => "",
        _ if word.contains('/') && word.split('/').all(wording::is_verb) => return word.replace('/', " or "),
        _ => word.trim_matches(|mark: char| !mark.is_alphanumeric()),
    };
    spelt_out.to_owned()
}

/// The sentences of a block, each with the number of line ends before it. People end a prompt's sentences with Enter.
pub fn split(text: &str, is_prompt: bool) -> Vec<(usize, &str)> {
    let (mut found, mut start, mut start_line, mut line, mut in_code) = (Vec::new(), 0, 0, 0, false);
    for (at, mark) in text.char_indices() {
        let (sentence, rest) = text[start..].split_at(at + mark.len_utf8() - start);
        let ends = match mark {
            '`' => {
                in_code = !in_code && rest.contains('`');
                false
            }
            _ if in_code => false,
            '.' | '!' | '?' if rest.starts_with(char::is_whitespace) => {
                let last = sentence.split_whitespace().next_back().unwrap_or_default();
                !is_one_of("e.g. i.e. etc. vs. incl.", last.trim_start_matches('('))
            }
            '。' => true,
            '\n' => ends_with_line(sentence, rest, is_prompt),
            _ => false,
        };
        line += usize::from(mark == '\n');
        if ends || rest.is_empty() || sentence.len() == mark.len_utf8() && mark.is_whitespace() {
            found.extend((!sentence.trim().is_empty()).then_some((start_line, sentence)));
            (start, start_line) = (start + sentence.len(), line);
        }
    }
    found
}

fn ends_with_line(sentence: &str, rest: &str, is_prompt: bool) -> bool {
    let word = |word: Option<&str>| word.unwrap_or_default().chars().take(20).collect::<String>();
    let (first, next) = (word(sentence.split_whitespace().next()), word(rest.split_whitespace().next()));
    let last = sentence.split_whitespace().next_back().unwrap_or_default();
    let is_open = last.ends_with([',', ':', ';', '(', '—']) || is_one_of(wording::LINKING_WORDS, last);
    let is_continued = is_one_of(wording::LINKING_WORDS, &next) && !next.starts_with(char::is_uppercase);
    let starts_anew = is_prompt || next.starts_with(|c: char| c.is_uppercase() || !c.is_ascii() && c != '—');
    is_prompt && wording::COMMENT.is_match(&next)
        || starts_anew && !is_open && !is_continued && !is_one_of("if when unless", &first)
}
