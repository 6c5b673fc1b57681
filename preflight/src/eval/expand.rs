//! Word expansion: braces, tildes, substitutions, splitting and globs, in the shell's order.

use std::path::Path;

use super::redirects::Printing;
use super::streams::Output;
use super::{End, Flow, Input, Run, State, Status, braces, joined};
use crate::arg::{Arg, Spelling};
use crate::disk::{Entry, GlobOptions, Kind};
use crate::effect::Scope;
use crate::limits::{MAX_VALUE_BYTES, MAX_WORDS};
use crate::pattern::{self, Pattern};
use crate::syntax::{List, Part, Word};
use crate::{Dialect, text};

/// The expansion failed, as `${x:?}` does, which ends the shell.
#[derive(Debug)]
pub struct Abort;

pub type Expanded<T> = Result<T, Abort>;

#[derive(Debug)]
pub enum Piece {
    /// Written without quotes: a glob, but never split.
    Bare(String),
    Quoted(String),
    /// The result of an unquoted substitution: split, then a glob.
    Loose(String),
    /// Between the elements of `"$@"`.
    Break,
}

#[derive(Default)]
struct Field {
    text: String,
    pattern: String,
    is_glob: bool,
}

impl Field {
    fn push(&mut self, text: &str, quoted: bool) {
        self.text.push_str(text);
        self.pattern.push_str(&if quoted { pattern::escape(text) } else { text.to_owned() });
        self.is_glob |= !quoted && text.contains(['*', '?', '[', '(']);
    }
}

fn split(pieces: Vec<Piece>, separators: &str) -> Vec<Field> {
    let (mut fields, mut current) = (Vec::new(), None::<Field>);
    // Blanks before a separator such as `:` are part of it.
    let mut after_blank = false;
    for piece in pieces {
        match piece {
            Piece::Bare(text) => current.get_or_insert_default().push(&text, false),
            Piece::Quoted(text) => current.get_or_insert_default().push(&text, true),
            Piece::Break => fields.extend(current.take()),
            Piece::Loose(text) => {
                for chunk in text.split_inclusive(|c| separators.contains(c)) {
                    let separator = chunk.chars().next_back().filter(|&c| separators.contains(c));
                    let content = &chunk[..chunk.len() - separator.map_or(0, char::len_utf8)];
                    if !content.is_empty() {
                        current.get_or_insert_default().push(content, false);
                    }
                    match (separator, current.take_if(|_| separator.is_some())) {
                        (Some(separator), Some(field)) => {
                            fields.push(field);
                            after_blank = separator.is_whitespace();
                        }
                        (Some(separator), None) if !separator.is_whitespace() && !std::mem::take(&mut after_blank) => {
                            fields.push(Field::default())
                        }
                        _ => {}
                    }
                }
            }
        }
    }
    fields.extend(current);
    fields
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `NAME=value`, as its two sides.
pub fn split_assignment(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(name, _)| is_name(name))
}

impl Run<'_> {
    /// Evaluates a command that only expands words and gives a status.
    pub(super) fn expanding(
        &mut self,
        state: State,
        evaluate: impl Fn(&mut Self, &mut State) -> Expanded<Status>,
    ) -> Flow {
        self.each_choice(state, |run, mut state| match evaluate(run, &mut state) {
            Ok(status) => Flow::next(state, status),
            Err(Abort) => Flow::of(End::Exit, state.with_status(Status::Failure)),
        })
    }

    pub(super) fn words(&mut self, state: &mut State, words: &[Word]) -> Expanded<Vec<Arg>> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            let spelling = self.spelling(word.span);
            let has_braces = word.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')));
            let variants = if has_braces { braces::expand(&word.parts) } else { Some(Vec::new()) };
            let Some(variants) = variants else { return Err(self.too_many_words(&spelling)) };
            // dash has no braces, but `sh` may be bash.
            for parts in variants.iter().chain((!has_braces).then_some(&word.parts)) {
                let start = args.len();
                self.fields(state, parts, &spelling, &mut args)?;
                // Text with no substitution or glob is no more words than the command has bytes.
                if args.len() > MAX_WORDS && (args.len() > start + 1 || has_braces) {
                    return Err(self.too_many_words(&spelling));
                }
                self.spend(1 + args.len() - start).then_some(()).ok_or(Abort)?;
            }
        }
        Ok(args)
    }

    fn too_many_words(&mut self, spelling: &Spelling) -> Abort {
        self.halt(&format!("it expands to more than {MAX_WORDS} words, or searches too many files"), spelling);
        Abort
    }

    fn fields(&mut self, state: &mut State, parts: &[Part], spelling: &Spelling, args: &mut Vec<Arg>) -> Expanded<()> {
        let mut pieces = Vec::new();
        self.word_pieces(state, parts, false, &mut pieces)?;
        let is_loose = pieces.iter().any(|piece| matches!(piece, Piece::Loose(_)));
        let separators = if is_loose { self.separators(state) } else { String::new() };
        let fields = split(pieces, &separators);
        let is_found = parts.iter().any(|part| matches!(part, Part::Command(_)))
            || fields.iter().any(|field| self.found_words.contains(&field.text))
            || self.sweeping && parts.iter().any(is_substituted);
        let scope = if fields.len() > 1 && is_loose || is_found { Scope::Swept } else { Scope::Named };
        for field in fields {
            if field.is_glob && !state.options.has("noglob") && Pattern::new(&field.pattern).literal().is_none() {
                let is_whole = matches!(
                    field.pattern.trim_end_matches('/').rsplit('/').next(),
                    Some("*" | "**" | ".*" | ".[!.]*" | ".[^.]*")
                );
                let scope = if is_whole { Scope::WholeFolder } else { Scope::Swept };
                let matches = self.glob(state, &field).ok_or_else(|| self.too_many_words(spelling))?;
                let is_dropped = state.options.has("nullglob") && !state.disk.may_have_more;
                if !matches.is_empty() || is_dropped {
                    args.extend(matches.into_iter().map(|text| Arg { text, spelling: spelling.clone(), scope }));
                    continue;
                }
            }
            args.push(Arg { text: field.text, spelling: spelling.clone(), scope });
        }
        Ok(())
    }

    pub(super) fn separators(&mut self, state: &mut State) -> String {
        self.value(state, "IFS").first().filter(|ifs| text::is_known(ifs)).unwrap_or(" \t\n").to_owned()
    }

    fn glob(&mut self, state: &mut State, field: &Field) -> Option<Vec<String>> {
        let cwd = if field.text.starts_with('/') { "/".to_owned() } else { self.cwd(state) };
        if !text::is_definite(&cwd) || !text::is_definite(&field.text) {
            let wild = field.text.replace("**", &text::BELOW.to_string());
            return Some(vec![wild.replace(['*', '?', '[', ']'], &text::NAME.to_string())]);
        }
        let zsh = state.dialect == Dialect::Zsh;
        // zsh's qualifiers only narrow a glob, except that D adds hidden files.
        let qualified = field
            .pattern
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once('('))
            .filter(|(_, inside)| zsh && !inside.contains('|'));
        let mut pattern = qualified.map_or(field.pattern.as_str(), |(pattern, _)| pattern).to_owned();
        if zsh {
            pattern = pattern.replace('(', "@(").replace("\\@(", "\\(");
        }
        let options = GlobOptions {
            dot: state.options.has("dotglob") || qualified.is_some_and(|(_, inside)| inside.contains('D')),
            star_star: state.options.has("globstar") || zsh,
            ignore_case: state.options.has("nocaseglob"),
        };
        let mut visited = 0;
        let matches = state.disk.glob(Path::new(&cwd), &pattern, options, &mut visited).ok();
        self.spend(visited / 4);
        matches
    }

    /// The word as one string, with no splitting or globbing: an assignment's value, a `case` subject.
    pub(super) fn string(&mut self, state: &mut State, word: &Word) -> Expanded<String> {
        let mut pieces = Vec::new();
        self.word_pieces(state, &word.parts, true, &mut pieces)?;
        Ok(concatenated(pieces, str::to_owned))
    }

    /// As [`Self::string`], with no tilde expansion.
    pub(super) fn text(&mut self, state: &mut State, parts: &[Part]) -> Expanded<String> {
        let mut pieces = Vec::new();
        self.pieces(state, parts, true, &mut pieces)?;
        Ok(concatenated(pieces, str::to_owned))
    }

    /// The word as a pattern, in which quoted text is escaped.
    pub(super) fn pattern(&mut self, state: &mut State, parts: &[Part]) -> Expanded<String> {
        let mut pieces = Vec::new();
        self.word_pieces(state, parts, false, &mut pieces)?;
        Ok(concatenated(pieces, pattern::escape))
    }

    /// The pieces of a whole word, whose tildes are live.
    pub(super) fn word_pieces(
        &mut self,
        state: &mut State,
        parts: &[Part],
        is_value: bool,
        out: &mut Vec<Piece>,
    ) -> Expanded<()> {
        let Some((Part::Bare(first), rest)) =
            parts.split_first().filter(|(first, _)| matches!(first, Part::Bare(text) if text.contains('~')))
        else {
            return self.pieces(state, parts, false, out);
        };
        // bash also expands the tilde in an argument such as `of=~/disk`.
        let assigned =
            split_assignment(first).filter(|_| !is_value && state.dialect == Dialect::Bash).map(|(_, value)| value);
        out.extend(assigned.map(|value| Piece::Bare(first[..first.len() - value.len()].to_owned())));
        let mut paths =
            assigned.unwrap_or(first).split_inclusive(|c| c == ':' && (is_value || assigned.is_some())).peekable();
        while let Some(path) = paths.next() {
            let end = path.find(['/', ':']).or((rest.is_empty() || paths.peek().is_some()).then_some(path.len()));
            match end.and_then(|end| Some((self.tilde(state, path[..end].strip_prefix('~')?)?, &path[end..]))) {
                Some((home, after)) => out.extend([Piece::Quoted(home), Piece::Bare(after.to_owned())]),
                None => out.push(Piece::Bare(path.to_owned())),
            }
        }
        self.pieces(state, rest, false, out)
    }

    fn tilde(&mut self, state: &mut State, user: &str) -> Option<String> {
        let name = match user {
            "" => "HOME",
            "+" => "PWD",
            "-" => "OLDPWD",
            _ => return self.home_of(user),
        };
        let value = self.value(state, name).first().map(str::to_owned);
        value.or_else(|| user.is_empty().then(|| self.context.home.to_string_lossy().into_owned()))
    }

    pub fn home_of(&self, user: &str) -> Option<String> {
        let table = crate::disk::Disk::default().read(Path::new("/etc/passwd")).unwrap_or_default();
        let listed = table.lines().find_map(|line| line.strip_prefix(user)?.strip_prefix(':')?.split(':').nth(4));
        // Users from a directory service are not in the file.
        let beside = || self.context.home.with_file_name(user);
        listed.map(str::to_owned).or_else(|| beside().is_dir().then(|| beside().to_string_lossy().into_owned()))
    }

    pub(super) fn pieces(
        &mut self,
        state: &mut State,
        parts: &[Part],
        quoted: bool,
        out: &mut Vec<Piece>,
    ) -> Expanded<()> {
        let result = |text: String| if quoted { Piece::Quoted(text) } else { Piece::Loose(text) };
        let mut size = 0;
        for part in parts {
            let start = out.len();
            match part {
                Part::Bare(text) if !quoted => out.push(Piece::Bare(text.clone())),
                Part::Bare(text) | Part::Quoted(text) => out.push(Piece::Quoted(text.clone())),
                Part::Double(inside) if inside.is_empty() => out.push(Piece::Quoted(String::new())),
                Part::Double(inside) => self.pieces(state, inside, true, out)?,
                Part::Parameter(parameter) => self.parameter(state, parameter, quoted, out)?,
                Part::Command(body) => out.push(result(self.substitute(state, body).trim_end_matches('\n').to_owned())),
                Part::Arithmetic(expression) => {
                    let expression = self.text(state, expression)?;
                    out.push(result(
                        self.arithmetic(state, &expression).map_or(text::DIGITS.to_string(), |value| value.to_string()),
                    ));
                }
                Part::Process { body, readable } => {
                    out.push(Piece::Quoted(self.process_substitution(state, body, *readable)))
                }
            }
            let added: usize = out[start..]
                .iter()
                .map(|piece| if let Piece::Quoted(text) | Piece::Loose(text) = piece { text.len() } else { 0 })
                .sum();
            size += added;
            if size > MAX_VALUE_BYTES {
                self.halt("it builds a value of more than 8 MiB", &Spelling::whole(self.source.clone()));
            }
            self.spend(added / 64).then_some(()).ok_or(Abort)?;
        }
        Ok(())
    }

    /// What `$(body)` prints. The state takes its status.
    fn substitute(&mut self, state: &mut State, body: &List) -> String {
        let mut inner = State { output: Output::capture(), ..state.clone() };
        if inner.dialect == Dialect::Bash && !inner.options.has("inheriterrexit") {
            inner.options.set("errexit", false);
        }
        let ends: Vec<_> = self.subshell(inner, |run, state| run.substituted_list(state, body)).into_states().collect();
        let outcomes: Vec<_> =
            ends.iter().flat_map(|end| end.output.texts().into_iter().map(move |text| (end, text))).collect();
        let (end, text) = match (!outcomes.is_empty()).then(|| self.choose(outcomes.len())).flatten() {
            Some(index) => (Some(outcomes[index].0.clone()), outcomes[index].1.clone()),
            None => (
                joined(ends.iter().cloned()),
                text::covering(&outcomes.iter().map(|(_, text)| text).collect::<Vec<_>>()),
            ),
        };
        end.into_iter().for_each(|end| state.outlive(State { output: state.output.clone(), ..end }));
        text
    }

    /// `$(< file)` is the file's content.
    fn substituted_list(&mut self, state: State, body: &List) -> Flow {
        match body.as_slice() {
            [only] if only.is_only_input() => self.each_choice(state, |run, state| {
                run.redirected(state, &only.redirects, Printing::Files, |run, mut state| {
                    let content = run.take_input(&mut state).unwrap_or_default();
                    run.print(&mut state, &content);
                    Flow::next(state, Status::Either)
                })
            }),
            _ => self.list(state, body),
        }
    }

    /// The path that `<(body)` or `>(body)` stands for.
    fn process_substitution(&mut self, state: &mut State, body: &List, readable: bool) -> String {
        let path = format!("/dev/fd/{}", self.fresh_name());
        let status = state.status;
        let content = if readable {
            self.substitute(state, body)
        } else {
            let ended = self
                .subshell(State { input: Input::unknown(), ..state.clone() }, |run, state| run.list(state, body))
                .take(End::Next);
            ended.into_iter().for_each(|end| state.disk = end.disk);
            text::unknown()
        };
        state.disk.set(Path::new(&path), Some(Entry::new(Kind::File, Some(&content))));
        state.status = status;
        path
    }
}

fn is_substituted(part: &Part) -> bool {
    match part {
        Part::Double(inside) => inside.iter().any(is_substituted),
        Part::Parameter(_) | Part::Command(_) => true,
        _ => false,
    }
}

pub fn concatenated(pieces: Vec<Piece>, quoted: fn(&str) -> String) -> String {
    let text = |piece| match piece {
        Piece::Bare(text) | Piece::Loose(text) => text,
        Piece::Quoted(text) => quoted(&text),
        Piece::Break => " ".to_owned(),
    };
    pieces.into_iter().map(text).collect()
}
