//! `$(…)`: variables, and the functions that decide what else is expanded.

use super::Make;
use super::functions::{self, replace_pattern};
use super::variables::Origin;
use crate::limits::{MAX_NESTING, MAX_VALUE_BYTES};
use crate::text;

/// Each byte of `text` that is outside `$(…)`, with its offset. With `brackets`, outside plain brackets too.
pub fn outside_references(text: &str, brackets: bool) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut previous) = (0_usize, 0);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let was_inside = depth > 0;
        match byte {
            b'(' | b'{' if was_inside || previous == b'$' || brackets && byte == b'(' => depth += 1,
            b')' | b'}' if was_inside => depth -= 1,
            _ => {}
        }
        previous = if previous == b'$' { 0 } else { byte };
        !was_inside && depth == 0
    })
}

/// Splits at the commas between arguments, into at most `most` of them.
pub fn arguments(text: &str, most: usize) -> Vec<&str> {
    let commas = outside_references(text, true).filter(|&(_, byte)| byte == b',').map(|(at, _)| at).take(most - 1);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// The inside of the bracket that `text` starts with, and what follows it.
fn bracketed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    })?;
    Some((&text[1..end], &text[end + 1..]))
}

impl Make<'_, '_> {
    pub(super) fn expand(&mut self, mut rest: &str) -> String {
        if !rest.contains('$') {
            return rest.to_owned();
        }
        if self.depth >= MAX_NESTING {
            return text::unknown();
        }
        self.depth += 1;
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let reference = match after.chars().next() {
                Some('(') => bracketed(after, '(', ')'),
                Some('{') => bracketed(after, '{', '}'),
                first => Some(after.split_at(first.map_or(0, char::len_utf8))),
            };
            let (inside, after) = reference.unwrap_or(("\u{fdd0}", ""));
            let value = if inside == "$" { "$".to_owned() } else { self.reference(inside) };
            expanded.push_str(&value);
            rest = after;
            if !self.run.spend(1 + (inside.len() + value.len()) / 128) || expanded.len() > MAX_VALUE_BYTES {
                (expanded, rest) = (text::unknown(), "");
            }
        }
        self.depth -= 1;
        expanded + rest
    }

    pub(super) fn value_of(&mut self, name: &str) -> String {
        match self.lookup(name) {
            Some(variable) if variable.recursive => self.expand(&variable.value),
            Some(variable) => variable.value.to_string(),
            None if self.variables.unsure || !text::is_known(name) => text::unknown(),
            None => String::new(),
        }
    }

    fn reference(&mut self, inside: &str) -> String {
        if let Some((name, rest)) = inside.split_once([' ', '\t', '\n'])
            && let Some(count) = functions::argument_count(name)
        {
            return self.function(name, &arguments(rest.trim_start(), count));
        }
        let name = self.expand(inside);
        match name.split_once(':').and_then(|(name, change)| Some((name, change.split_once('=')?))) {
            Some((name, (from, to))) if from.contains('%') => replace_pattern(from, to, &self.value_of(name)),
            Some((name, (from, to))) => replace_pattern(&format!("%{from}"), &format!("%{to}"), &self.value_of(name)),
            None => self.value_of(&name),
        }
    }

    /// Expands text that may or may not be reached.
    fn expand_in_doubt(&mut self, text: &str) -> String {
        let outer = std::mem::replace(&mut self.in_doubt, true);
        let expanded = self.expand(text);
        self.in_doubt = outer;
        expanded
    }

    fn function(&mut self, name: &str, args: &[&str]) -> String {
        let arg = |index: usize| args.get(index).copied().unwrap_or_default();
        match name {
            "if" => match text::is_empty(&self.expand(arg(0).trim())) {
                Some(is_empty) => self.expand(arg(if is_empty { 2 } else { 1 })),
                None => text::covering(&[self.expand_in_doubt(arg(1)), self.expand_in_doubt(arg(2))]),
            },
            "or" | "and" => {
                let mut value = String::new();
                for arg in args {
                    value = self.expand(arg.trim());
                    match text::is_empty(&value) {
                        None => return text::unknown(),
                        Some(is_empty) if is_empty == (name == "and") => break,
                        Some(_) => {}
                    }
                }
                value
            }
            "foreach" => {
                let (variable, list) = (self.expand(arg(0)), self.expand(arg(1)));
                let mut results = Vec::new();
                for word in list.split_whitespace() {
                    let saved = self.variables.bind(variable.trim(), word, Origin::Automatic);
                    results.push(if text::is_known(word) { self.expand(arg(2)) } else { self.expand_in_doubt(arg(2)) });
                    self.variables.restore(vec![saved]);
                    if !self.run.spend(1 + arg(2).len() / 128) {
                        return text::unknown();
                    }
                }
                results.join(" ")
            }
            _ => {
                let args: Vec<_> = args.iter().map(|arg| self.expand(arg)).collect();
                self.plain_function(name, &args)
            }
        }
    }

    pub(super) fn call(&mut self, args: &[String]) -> String {
        let name = args.first().map_or("", |name| name.trim());
        if functions::argument_count(name).is_some() {
            return self.plain_function(name, &args[1..]);
        }
        // An outer call's further arguments are hidden.
        let saved = (0..args.len().max(10))
            .map(|index| {
                self.variables.bind(&index.to_string(), args.get(index).map_or("", |it| it), Origin::Automatic)
            })
            .collect();
        let value = self.value_of(name);
        self.variables.restore(saved);
        value
    }
}
