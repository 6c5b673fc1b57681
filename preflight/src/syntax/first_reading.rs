//! Calling shuck-parser, with the things that it misreads hidden from it.
//!
//! Words are read from the real source afterwards, so a stand-in of the same length changes nothing but the parse.

use shuck_ast::WordPart;
use shuck_parser::parser::{ParseResult, Parser, ShellDialect, ShellProfile};

use super::{Result, SyntaxError, too_deep};
use crate::Dialect;
use crate::limits::MAX_NESTING;

/// Brackets left open that no real command or heredoc has. It keeps the lexer's recursion off the end of the stack.
const MAX_OPEN_BRACKETS: usize = 1024;
/// Substitutions times bytes. The parser copies the rest of a word or heredoc for each substitution in it.
const MAX_SUBSTITUTION_WORK: usize = 1_000_000_000;
/// Each line's heredocs times its bytes. The parser reads the rest of the line again for each.
const MAX_HEREDOC_WORK: usize = 100_000_000;
/// In zsh a function's body may be another's definition, and there the parser does not watch its stack.
const MAX_CHAINED_FUNCTIONS: usize = 100;

/// Refuses text that would overflow the parser's stack or stall it.
pub fn within_reach(text: &str, dialect: Dialect) -> Result<()> {
    let is_prefix = |word: &&str| matches!(*word, "time" | "coproc" | "!" | "-p" | "--" | "\\");
    let mut run = 0;
    let mut prefix_runs = text.split_ascii_whitespace().map(|word| {
        run = if is_prefix(&word) { run + usize::from(word.len() > 2) } else { 0 };
        run
    });
    if most_open_brackets(text) > MAX_OPEN_BRACKETS || prefix_runs.any(|run| run > MAX_NESTING) {
        return Err(too_deep());
    }
    if dialect == Dialect::Zsh && most_chained_functions(text) > MAX_CHAINED_FUNCTIONS {
        return Err(too_deep());
    }
    if text.lines().map(|line| line.matches("<<").count() * line.len()).sum::<usize>() > MAX_HEREDOC_WORK {
        return Err(SyntaxError::Limit("it has too many heredocs on one line".to_owned()));
    }
    let substitutions =
        text.as_bytes().windows(2).filter(|pair| matches!(pair, [b'$' | b'<' | b'>', b'('] | [b'$', b'{'])).count();
    if substitutions * text.len() > MAX_SUBSTITUTION_WORK {
        return Err(SyntaxError::Limit(format!("it has too many substitutions ({substitutions}) for its size")));
    }
    Ok(())
}

fn most_open_brackets(text: &str) -> usize {
    let mut open = 0usize;
    let depths = text.bytes().map(|byte| {
        match byte {
            b'(' | b'{' | b'[' => open += 1,
            b')' | b'}' | b']' => open = open.saturating_sub(1),
            _ => {}
        }
        open
    });
    depths.max().unwrap_or(0)
}

/// The most heads of functions in what may be one statement.
fn most_chained_functions(text: &str) -> usize {
    let mut chained = 0;
    let counts = text.split_inclusive(['\n', ';', '{']).map(|piece| {
        let keywords = piece.split_ascii_whitespace().filter(|&word| word == "function").count();
        let count = chained + keywords + piece.split('(').skip(1).filter(|it| it.trim_start().starts_with(')')).count();
        let code = piece.split('#').next().unwrap_or_default().trim();
        let ends_in_head = code.strip_suffix(')').is_some_and(|code| code.trim_end().ends_with('('));
        let goes_on = keywords > 0 || ends_in_head || code.is_empty() || code.ends_with(['|', '&', '\\']);
        chained = if goes_on && piece.ends_with('\n') { count } else { 0 };
        count
    });
    counts.max().unwrap_or(0)
}

pub fn first_reading(text: &str, dialect: Dialect) -> ParseResult {
    // `sh` is often bash, and reading bash's forms can only find more commands.
    let profile = || ShellProfile::native(if dialect == Dialect::Zsh { ShellDialect::Zsh } else { ShellDialect::Bash });
    let parse =
        |text: &str| Parser::with_limits_and_profile(text, usize::MAX, 100_000 + 16 * text.len(), profile()).parse();
    // It expands aliases itself, and then loses its place.
    let text = text.replace("alias", "alia_");
    let masked = (dialect != Dialect::Zsh && text.contains(['{', '}'])).then(|| without_literal_braces(&text));
    // A quoted brace can mislead the masking. Without it, a misread word is still caught when the word is read.
    masked.map(|masked| parse(&masked)).filter(ParseResult::is_ok).unwrap_or_else(|| parse(&text))
}

/// The length of the `$( )` that `text` starts with.
pub fn substitution_length(text: &str) -> Option<usize> {
    let word = Parser::parse_word_string(text);
    let first = word.parts.first()?;
    matches!(first.kind, WordPart::CommandSubstitution { .. }).then(|| first.span.end.offset())
}

/// It reads a word on from `{` to the next `}`, over blanks and operators alike, and refuses a `}` in a word.
fn without_literal_braces(text: &str) -> String {
    const BREAKS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
    let (mut masked, mut closers_due) = (text.to_owned(), 0usize);
    for (at, brace) in text.match_indices(['{', '}']).filter(|(at, _)| !text[..*at].ends_with('\\')) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let stands_alone = (before.is_empty() || before.ends_with(BREAKS) || before.ends_with('`'))
            && (after.is_empty() || after.starts_with(BREAKS) || after.starts_with(['`', '\\']));
        let past_name = || after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let opens_name = || before.ends_with('$') || past_name().starts_with("}<") || past_name().starts_with("}>");
        if brace == "{" && opens_name() {
            closers_due += 1;
        } else if brace == "}" && closers_due > 0 {
            closers_due -= 1;
        } else if !stands_alone {
            masked.replace_range(at..=at, "%");
        }
    }
    masked
}
