//! Parameter expansion: `$name` and every `${…}`.

use std::path::Path;

use super::expand::{Abort, Expanded, Piece};
use super::variables::ARGUMENTS;
use super::{Run, State, Status, Value};
use crate::limits::MAX_VALUE_BYTES;
use crate::pattern::{self, Pattern};
use crate::syntax::{Operation, Parameter, Part};
use crate::{Dialect, text};

/// Replacing a wildcard pattern takes quadratic time, so in a longer value the result is unknown.
const MAX_REPLACED_CHARS: usize = 4096;

/// What a parameter names.
struct Found {
    /// Empty if it is unset.
    items: Vec<String>,
    /// `@` or `*`, if it names all of a list.
    all: Option<char>,
}

impl Found {
    fn one(item: Option<String>) -> Self {
        Self { items: Vec::from_iter(item), all: None }
    }
}

/// A list's length is known unless an element has a hole, which may stand for any number of them.
fn count(items: &[String]) -> String {
    if items.iter().all(|item| text::is_definite(item)) { items.len().to_string() } else { text::DIGITS.to_string() }
}

impl Run<'_> {
    pub(super) fn parameter(
        &mut self,
        state: &mut State,
        parameter: &Parameter,
        quoted: bool,
        out: &mut Vec<Piece>,
    ) -> Expanded<()> {
        let mut found = self.find(state, parameter)?;
        let is_default = matches!(parameter.operation, Operation::Default { .. } | Operation::Unknown(_));
        if found.items.is_empty() && found.all.is_none() && !is_default && state.options.has("nounset") {
            return Err(Abort);
        }
        match &parameter.operation {
            Operation::Value => {}
            Operation::Default { operator, colon, word } => {
                if self.default(state, parameter, &mut found, *operator, *colon, word)? {
                    let mut pieces = Vec::new();
                    if quoted {
                        self.pieces(state, word, true, &mut pieces)?
                    } else {
                        self.word_pieces(state, word, false, &mut pieces)?
                    }
                    out.extend(quoted.then(|| Piece::Quoted(String::new())).filter(|_| pieces.is_empty()));
                    out.extend(
                        pieces
                            .into_iter()
                            .map(|piece| if let Piece::Bare(text) = piece { Piece::Loose(text) } else { piece }),
                    );
                    return Ok(());
                }
            }
            Operation::Length if found.all.is_some() => found = Found::one(Some(count(&found.items))),
            Operation::Length => {
                let item = found.items.pop().unwrap_or_default();
                found.items = vec![if text::is_known(&item) {
                    item.chars().count().to_string()
                } else {
                    text::DIGITS.to_string()
                }];
            }
            Operation::Slice { offset, length } => {
                self.slice(state, &parameter.name, &mut found, offset, length.as_deref())?
            }
            Operation::Unknown(parts) => {
                found = Found::one(Some(text::derived_from(&(self.text(state, parts)? + &found.items.concat()))))
            }
            operation => {
                for item in &mut found.items {
                    *item = self.transform(state, operation, item)?;
                }
            }
        }
        if found.all == Some('*') && quoted {
            let separator: String = self.separators(state).chars().take(1).collect();
            found = Found::one(Some(found.items.join(&separator)));
        }
        // zsh neither splits nor globs a value, but drops an empty one.
        let is_whole = state.dialect == Dialect::Zsh && !state.options.has("shwordsplit");
        if found.items.is_empty() && found.all.is_none() && quoted {
            out.push(Piece::Quoted(String::new()));
        }
        for (index, item) in found.items.into_iter().enumerate() {
            out.extend((index > 0).then_some(Piece::Break));
            out.push(if quoted || is_whole && !item.is_empty() { Piece::Quoted(item) } else { Piece::Loose(item) });
        }
        Ok(())
    }

    fn find(&mut self, state: &mut State, parameter: &Parameter) -> Expanded<Found> {
        let index = parameter.index.as_ref().map(|index| self.text(state, index)).transpose()?;
        let found = self.find_named(state, &parameter.name, index.as_deref());
        if !parameter.indirect {
            return Ok(found);
        }
        if found.all.is_some() {
            let entries = self.value(state, &parameter.name).entries();
            let keys = entries
                .into_iter()
                .map(|(key, item)| if text::is_definite(&item) { key } else { text::NAME.to_string() });
            return Ok(Found { items: keys.collect(), all: found.all });
        }
        Ok(match found.items.first() {
            Some(name) if text::is_known(name) => match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
                Some((name, index)) => self.find_named(state, name, Some(index)),
                None => self.find_named(state, name, None),
            },
            _ => Found::one(Some(text::unknown())),
        })
    }

    fn find_named(&mut self, state: &mut State, name: &str, index: Option<&str>) -> Found {
        if let Ok(position @ 1..) = name.parse::<usize>() {
            let arguments = self.value(state, ARGUMENTS).items();
            let open = arguments.last().filter(|last| !text::is_definite(last));
            return Found::one(arguments.get(position - 1).cloned().or(open.map(|_| text::unknown())));
        }
        let special = match name {
            "@" | "*" => return Found { items: self.value(state, ARGUMENTS).items(), all: name.chars().next() },
            "#" => count(&self.value(state, ARGUMENTS).items()),
            "?" => self.last_status(state),
            "$" | "BASHPID" | "PPID" => text::FRESH.to_string(),
            "RANDOM" | "SRANDOM" | "EPOCHSECONDS" | "EPOCHREALTIME" => self.fresh_name(),
            "!" | "SECONDS" | "LINENO" | "PIPESTATUS" | "BASH_VERSINFO" => text::DIGITS.to_string(),
            // Start-up files return early unless the shell is interactive.
            "-" => "hBc".to_owned(),
            "UID" | "EUID" => rustix::process::geteuid().as_raw().to_string(),
            "BASH_REMATCH" | "FUNCNAME" | "BASH_COMMAND" => text::unknown(),
            _ => return self.find_variable(state, name, index),
        };
        Found::one(Some(special))
    }

    fn last_status(&mut self, state: &mut State) -> String {
        if state.status == Status::Either {
            state.status = self.choose(2).map(|index| index == 0).into();
        }
        match state.status {
            Status::Success => "0".to_owned(),
            Status::Failure => text::NONZERO.to_owned(),
            Status::Either => text::DIGITS.to_string(),
        }
    }

    fn find_variable(&mut self, state: &mut State, name: &str, index: Option<&str>) -> Found {
        let zsh = state.dialect == Dialect::Zsh;
        let value = match (self.value(state, name), name) {
            (Value::Unset, "BASH_VERSION" | "BASH") if state.dialect == Dialect::Bash => {
                Value::scalar(text::NAME.to_string())
            }
            (Value::Unset, "ZSH_VERSION") if zsh => Value::scalar(text::NAME.to_string()),
            (Value::Unset, "HOSTNAME" | "OSTYPE" | "HOSTTYPE" | "MACHTYPE") => Value::scalar(text::NAME.to_string()),
            (value, _) => value,
        };
        let index = match index {
            Some(all @ ("@" | "*")) => return Found { items: value.items(), all: all.chars().next() },
            None if zsh && matches!(value, Value::Array(_)) => return Found { items: value.items(), all: Some('*') },
            None => return Found::one(value.first().map(str::to_owned)),
            Some(index) => index,
        };
        let entries = value.entries();
        self.spend(entries.len() / 16);
        let by_key = |key: &str| entries.iter().find(|(known, _)| known == key).map(|(_, item)| item.clone());
        let is_map = entries.iter().any(|(key, _)| key.parse::<usize>().is_err());
        if !text::is_known(index) || entries.iter().any(|(key, item)| !text::is_known(key) || !text::is_definite(item))
        {
            let covering = text::covering(&value.items());
            return Found::one(Some(if text::is_known(&covering) && entries.len() != 1 {
                text::unknown()
            } else {
                covering
            }));
        }
        if is_map {
            return Found::one(by_key(index));
        }
        Found::one(match self.arithmetic(state, index) {
            Some(position) if position < 0 => {
                entries.iter().rev().nth(position.unsigned_abs() as usize - 1).map(|(_, item)| item.clone())
            }
            Some(position) => by_key(&(position - i64::from(zsh)).to_string()),
            None => Some(text::covering(&value.items())),
        })
    }

    /// Applies `${x:-word}` and its like. True if the result is the word.
    fn default(
        &mut self,
        state: &mut State,
        parameter: &Parameter,
        found: &mut Found,
        operator: char,
        colon: bool,
        word: &[Part],
    ) -> Expanded<bool> {
        let whole = found.items.join(" ");
        let is_missing = if found.items.is_empty() {
            Some(true)
        } else if colon || whole == text::unknown() {
            text::is_empty(&whole)
        } else {
            Some(false)
        };
        let is_missing = match is_missing {
            Some(is_missing) => is_missing,
            None if operator == '?' => false,
            None => {
                let Some(index) = self.choose(2) else {
                    *found = Found::one(Some(text::derived_from(&self.text(state, word)?)));
                    return Ok(false);
                };
                index == 1
            }
        };
        match operator {
            '?' if is_missing => return Err(Abort),
            '=' if is_missing => {
                let mut pieces = Vec::new();
                self.word_pieces(state, word, true, &mut pieces)?;
                let value = super::expand::concatenated(pieces, str::to_owned);
                self.assign(state, &parameter.name, Value::scalar(&value));
                *found = Found::one(Some(value));
            }
            '+' if is_missing => found.items.clear(),
            _ => {}
        }
        Ok(operator == '-' && is_missing || operator == '+' && !is_missing)
    }

    fn slice(
        &mut self,
        state: &mut State,
        name: &str,
        found: &mut Found,
        offset: &[Part],
        length: Option<&[Part]>,
    ) -> Expanded<()> {
        let mut number = |parts: &[Part]| self.text(state, parts).map(|expression| self.arithmetic(state, &expression));
        let (offset, length) = (number(offset)?, length.map(&mut number).transpose()?);
        let whole = found.items.concat();
        let (Some(offset), None | Some(Some(_)), true) =
            (offset, length, text::is_known(&whole) || found.all.is_some())
        else {
            // Part of a name, such as a commit's first few digits, is still a name.
            let is_name = !whole.contains(|c| c == '/' || c == text::BELOW || text::is_open(c));
            found.items = vec![if is_name { text::NAME.to_string() } else { text::derived_from(&whole) }];
            return Ok(());
        };
        let range = |size: usize| {
            let from_either_end = |at: i64| {
                if at < 0 { size.checked_sub(at.unsigned_abs() as usize) } else { Some((at as usize).min(size)) }
            };
            let start = from_either_end(offset).unwrap_or(size);
            let end = length.flatten().map_or(Some(size), |length| {
                from_either_end(if length < 0 { length } else { length.saturating_add(start as i64) })
            });
            start..end.unwrap_or(0).max(start)
        };
        if found.all.is_none() {
            let chars: Vec<_> = whole.chars().collect();
            found.items = vec![chars[range(chars.len())].iter().collect()];
        } else if text::is_definite(&whole) {
            if matches!(name, "@" | "*") {
                found.items.insert(0, self.value(state, "0").first().unwrap_or_default().to_owned());
            }
            found.items = found.items[range(found.items.len())].to_vec();
        }
        Ok(())
    }

    fn transform(&mut self, state: &mut State, operation: &Operation, item: &str) -> Expanded<String> {
        Ok(match operation {
            Operation::Trim { suffix, longest, pattern } => {
                trim(item, &self.pattern(state, pattern)?, *suffix, *longest)
            }
            Operation::Replace { mode, pattern, with } => {
                let (pattern, with) = (self.pattern(state, pattern)?, self.text(state, with)?);
                self.spend(item.len().min(MAX_REPLACED_CHARS).pow(2) / 256);
                replace(item, &pattern, &with, *mode)
            }
            Operation::Case { upper, all } => {
                let (changed, rest) =
                    item.split_at(if *all { item.len() } else { item.chars().next().map_or(0, char::len_utf8) });
                (if *upper { changed.to_uppercase() } else { changed.to_lowercase() }) + rest
            }
            Operation::Modifiers(modifiers) => {
                modifiers.chars().fold(item.to_owned(), |item, modifier| match modifier {
                    'h' => crate::programs::dirname(&item),
                    't' => crate::programs::basename(&item),
                    'r' => trim(&item, ".*([!./])", true, false),
                    'e' => Path::new(&item).extension().unwrap_or_default().to_string_lossy().into_owned(),
                    'l' => item.to_lowercase(),
                    'u' => item.to_uppercase(),
                    _ => self
                        .locate(state, &item, true)
                        .map_or_else(text::unknown, |path| path.to_string_lossy().into_owned()),
                })
            }
            _ => item.to_owned(),
        })
    }
}

/// What a value with holes may be after part of it is cut or replaced: its known start, if that was not touched.
fn vaguely(value: &str, keeps_start: bool) -> String {
    let has_folders = value.contains(['/', text::BELOW]);
    match value.find(text::is_hole) {
        _ if value.contains(text::is_open) && !keeps_start => text::derived_from(value),
        Some(at) if keeps_start => {
            let rest = &value[at..];
            let hole = if rest.contains(text::is_open) {
                text::derived_from(rest)
            } else if rest.contains(['/', text::BELOW]) {
                text::BELOW.to_string()
            } else {
                text::NAME.to_string()
            };
            format!("{}{hole}", &value[..at])
        }
        _ if has_folders => text::unknown(),
        _ => text::NAME.to_string(),
    }
}

fn trim(value: &str, pattern: &str, suffix: bool, longest: bool) -> String {
    if !text::is_definite(pattern) || !pattern::is_affordable(pattern, value) {
        return text::derived_from(value);
    }
    let mut chars: Vec<_> = value.chars().collect();
    let compiled = Pattern::new(pattern);
    let matched = if suffix {
        chars.reverse();
        compiled.reversed().prefixes(&chars)
    } else {
        compiled.prefixes(&chars)
    };
    let length = if longest { matched.iter().rposition(|&it| it) } else { matched.iter().position(|&it| it) };
    // The cut is right if it lies wholly in the known end of the value.
    let is_vague = |c: &char| text::is_hole(*c) && *c != text::FRESH;
    let reach = if longest && compiled.literal().is_none() {
        None
    } else {
        length.or(compiled.literal().map(|text| text.chars().count()))
    };
    if chars.iter().take(reach.unwrap_or(usize::MAX)).any(is_vague) {
        return match (suffix, pattern) {
            (false, "*/") if longest => crate::programs::basename(value),
            (true, "/*") if !longest && !value.contains(text::is_open) => crate::programs::dirname(value),
            _ => vaguely(value, suffix && !pattern.contains('/') && !longest),
        };
    }
    let kept = chars[length.unwrap_or(0)..].iter();
    if suffix { kept.rev().collect() } else { kept.collect() }
}

fn replace(value: &str, pattern: &str, with: &str, mode: Option<char>) -> String {
    let compiled = Pattern::new(pattern);
    let literal = compiled.literal();
    let is_slow = value.len().max(pattern.len()) > MAX_REPLACED_CHARS || !pattern::is_affordable(pattern, value);
    if !text::is_definite(pattern) || is_slow || !text::is_definite(value) && literal.is_none() {
        return text::derived_from(value);
    }
    let chars: Vec<_> = value.chars().collect();
    let (mut result, mut at, mut replaced) = (String::new(), 0, false);
    while at <= chars.len() {
        let may_start = !(replaced && mode != Some('/')) && (mode != Some('#') || at == 0);
        let matched = if may_start { compiled.prefixes(&chars[at..]) } else { Vec::new() };
        let length = matched.iter().rposition(|&it| it).filter(|&length| match mode {
            Some('%') => at + length == chars.len(),
            Some('#') => true,
            _ => length > 0,
        });
        if result.len() > MAX_VALUE_BYTES {
            return text::derived_from(&(result + value));
        } else if let Some(length) = length {
            result.push_str(with);
            (at, replaced) = (at + length, true);
        } else {
            result.extend(chars.get(at));
            at += 1;
        }
    }
    result
}
