//! Assignments, and the builtins that declare, read and unset variables.

use std::rc::Rc;

use super::expand::{Expanded, split_assignment};
use super::variables::Binding;
use super::{End, Flow, Input, Run, State, Status, Value};
use crate::arg::Arg;
use crate::syntax::{Assigned, Assignment, Word};
use crate::text;

/// What a declaring builtin does to each name.
struct Declaring {
    flags: String,
    local: bool,
    exported: Option<bool>,
}

impl Run<'_> {
    pub(super) fn assignment(&mut self, state: &mut State, assignment: &Assignment) -> Expanded<()> {
        let value = self.assigned_value(state, assignment)?;
        self.assign(state, &assignment.name, value);
        Ok(())
    }

    fn assigned_value(&mut self, state: &mut State, assignment: &Assignment) -> Expanded<Value> {
        let keeps = assignment.append || assignment.index.is_some();
        let before = if keeps { self.value(state, &assignment.name) } else { Value::Unset };
        let mut entries = Vec::new();
        match (&assignment.value, &assignment.index) {
            (Assigned::Scalar(word), None) => {
                let added = self.string(state, word)?;
                let whole = format!("{}{added}", before.first().unwrap_or_default());
                self.spend(whole.len() / 64);
                return Ok(Value::scalar(whole));
            }
            (Assigned::Scalar(word), Some(index)) => {
                entries.push((Some(self.text(state, &index.parts)?), self.string(state, word)?))
            }
            (Assigned::Array(elements), _) => {
                for (key, word) in elements {
                    match key {
                        Some(key) => entries.push((Some(self.text(state, &key.parts)?), self.string(state, word)?)),
                        None => entries.extend(
                            self.words(state, std::slice::from_ref(word))?.into_iter().map(|arg| (None, arg.text)),
                        ),
                    }
                }
            }
        }
        let mut all = before.entries();
        self.spend(all.len() / 4);
        for (key, item) in entries {
            let next = || {
                all.last()
                    .and_then(|(key, _): &(String, String)| key.parse::<usize>().ok())
                    .map_or(0, |last| last + 1)
                    .to_string()
            };
            match key {
                None => all.push((next(), item)),
                Some(key) => {
                    self.spend(all.len() / 16);
                    all.retain(|(known, _)| *known != key);
                    all.push((key, item));
                }
            }
        }
        Ok(Value::Array(Rc::new(all)))
    }

    /// `export`, `local`, `declare` and their like, as the parser gives them.
    pub(super) fn declaration(
        &mut self,
        mut state: State,
        keyword: &str,
        words: &[Word],
        assignments: &[Assignment],
    ) -> Flow {
        let mut declare = || -> Expanded<()> {
            let args = self.words(&mut state, words)?;
            // Every value is expanded before any is assigned.
            let values =
                assignments.iter().map(|it| self.assigned_value(&mut state, it)).collect::<Expanded<Vec<_>>>()?;
            let declaring = self.declare_words(&mut state, keyword, &args);
            for (assignment, value) in assignments.iter().zip(values) {
                self.declare(&mut state, &declaring, &assignment.name, Some(value));
            }
            Ok(())
        };
        if declare().is_ok() {
            Flow::next(state, Status::Success)
        } else {
            Flow::of(End::Exit, state.with_status(Status::Failure))
        }
    }

    /// The same builtins, with operands that are already expanded.
    pub(super) fn declare_args(&mut self, state: &mut State, keyword: &str, args: &[Arg]) {
        self.declare_words(state, keyword, args);
    }

    fn declare_words(&mut self, state: &mut State, keyword: &str, args: &[Arg]) -> Declaring {
        let flags: String = args.iter().filter_map(|arg| arg.text.strip_prefix('-')).collect();
        let in_function = self.calls.iter().any(|name| state.functions.contains_key(name));
        let local =
            keyword == "local" || matches!(keyword, "declare" | "typeset") && in_function && !flags.contains('g');
        let exported =
            if keyword == "export" { Some(!flags.contains('n')) } else { flags.contains('x').then_some(true) };
        let declaring =
            Declaring { flags: if keyword == "export" { flags.replace('n', "") } else { flags }, local, exported };
        for arg in args.iter().filter(|arg| !arg.text.starts_with(['-', '+'])) {
            match split_assignment(&arg.text) {
                _ if declaring.flags.contains(['f', 'F']) => {
                    state.variables.export(&format!(".exported {}", arg.text), "")
                }
                _ if declaring.flags.contains('p') => state.output.push(&text::unknown()),
                Some((name, value)) => self.declare(state, &declaring, name, Some(Value::scalar(value))),
                None if text::is_known(&arg.text) => self.declare(state, &declaring, &arg.text, None),
                None => state.variables.unsure = true,
            }
        }
        declaring
    }

    fn declare(&mut self, state: &mut State, declaring: &Declaring, name: &str, value: Option<Value>) {
        let is_new_local = declaring.local && !state.hidden.contains_key(name);
        if is_new_local {
            state.hidden.insert(name.into(), state.variables.save(name));
        }
        // References, and attributes that change a value, are not modelled.
        let value = value.map(|value| match value.first() {
            _ if declaring.flags.contains(['n', 'l', 'u']) => Value::unknown(),
            Some(number) if declaring.flags.contains('i') && number.parse::<i64>().is_err() => {
                Value::scalar(text::DIGITS.to_string())
            }
            _ => value,
        });
        match (value.or(is_new_local.then_some(Value::Unset)), declaring.exported) {
            (Some(value), None) => self.assign(state, name, value),
            (None, None) => {}
            (value, Some(exported)) => {
                let value = value.unwrap_or_else(|| self.value(state, name));
                state.variables.bind(name, Binding { value, exported });
            }
        }
    }

    pub(super) fn unset(&mut self, state: &mut State, args: &[Arg]) {
        let functions = args.iter().any(|arg| arg.text == "-f");
        for name in args.iter().map(|arg| arg.text.as_str()).filter(|name| !name.starts_with('-')) {
            match name.split_once('[') {
                _ if functions => drop(state.functions.insert(name.into(), Rc::new([None]))),
                Some((array, _)) => {
                    let covering = text::covering(&[text::covering(&self.value(state, array).items()), String::new()]);
                    self.assign(state, array, Value::scalar(covering));
                }
                None => state.variables.set(name, Value::Unset),
            }
        }
    }

    /// `read`, and with `all_lines`, `mapfile`.
    pub(super) fn read_builtin(&mut self, state: &mut State, args: &[Arg], all_lines: bool) -> Status {
        let options = if all_lines {
            ["-d=", "-n=", "-O=", "-s=", "-u=", "-C=", "-c=", "-t"]
        } else {
            ["-d=", "-n=", "-N=", "-a=", "-u=", "-p=", "-i=", "-t="]
        };
        let parsed = crate::programs::Parsed::new(&options, true, args);
        let delimiter = parsed.value("-d").map_or('\n', |delimiter| delimiter.text.chars().next().unwrap_or('\0'));
        let is_modelled = !["-u", "-n", "-N", "-s", "-O"].iter().any(|option| parsed.has(option));
        let (text, at) =
            is_modelled.then(|| self.peek_input(state)).flatten().unwrap_or_else(|| (text::unknown().into(), 0));
        let mut names: Vec<_> = parsed.operands.iter().map(|name| name.text.as_str()).collect();
        if all_lines {
            let end = if parsed.has("-t") { String::new() } else { delimiter.to_string() };
            let lines = text[at..].split_terminator(delimiter).map(|line| format!("{line}{end}"));
            self.assign(state, names.first().unwrap_or(&"MAPFILE"), Value::list(lines));
            return Status::Success;
        }
        let end = text[at..].find(delimiter);
        let line = &text[at..end.map_or(text.len(), |end| at + end)];
        let status = if text::is_definite(line) { Some(end.is_some()).into() } else { Status::Either };
        // A line with an open hole may be any number of lines, so the last is never used up.
        if is_modelled && matches!(state.input, Input::Text(_)) && (end.is_some() || status != Status::Either) {
            state.input =
                Input::Text(vec![(text.clone(), end.map_or(text.len(), |end| at + end + delimiter.len_utf8()))]);
        }
        let line = if parsed.has("-r") {
            line.to_owned()
        } else {
            line.replace("\\\\", "\0").replace('\\', "").replace('\0', "\\")
        };
        let separators = if names.is_empty() && !parsed.has("-a") { String::new() } else { self.separators(state) };
        let is_separator = |c: char| separators.contains(c);
        let trimmed = |text: &str| text.trim_matches(|c: char| c.is_whitespace() && is_separator(c)).to_owned();
        if let Some(array) = parsed.value("-a") {
            self.assign(
                state,
                &array.text,
                Value::list(trimmed(&line).split(is_separator).filter(|item| !item.is_empty()).map(str::to_owned)),
            );
            return status;
        }
        let last = names.pop().unwrap_or("REPLY");
        let mut rest = trimmed(&line);
        for name in names {
            let (first, after) = rest.split_once(is_separator).unwrap_or((&rest, ""));
            let (first, after) = (
                first.to_owned(),
                if first.contains(text::is_open) { text::derived_from(first) } else { trimmed(after) },
            );
            self.assign(state, name, Value::scalar(first));
            rest = after;
        }
        self.assign(state, last, Value::scalar(rest));
        status
    }
}
