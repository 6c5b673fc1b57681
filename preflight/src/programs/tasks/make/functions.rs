//! make's functions on text and files, whose arguments are all expanded first.

use std::path::Path;

use path_clean::PathClean;

use super::Make;
use super::variables::Origin;
use crate::arg::Arg;
use crate::disk::GlobOptions;
use crate::eval::Write;
use crate::limits::MAX_VALUE_BYTES;
use crate::programs::tasks::source_at;
use crate::text;

pub fn argument_count(function: &str) -> Option<usize> {
    Some(match function {
        "abspath" | "basename" | "dir" | "error" | "eval" | "firstword" | "flavor" | "guile" | "info" | "lastword"
        | "notdir" | "origin" | "realpath" | "shell" | "sort" | "strip" | "suffix" | "value" | "warning"
        | "wildcard" | "words" => 1,
        "addprefix" | "addsuffix" | "file" | "filter" | "filter-out" | "findstring" | "join" | "word" => 2,
        "foreach" | "if" | "patsubst" | "subst" | "wordlist" => 3,
        "and" | "call" | "intcmp" | "let" | "or" => usize::MAX,
        _ => return None,
    })
}

/// What `%` stands for, if `word` matches `pattern`.
pub fn stem<'w>(pattern: &str, word: &'w str) -> Option<&'w str> {
    match pattern.split_once('%') {
        Some((start, end)) => word.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == word).then_some(""),
    }
}

fn each_word<S: AsRef<str>>(list: &str, change: impl FnMut(&str) -> Option<S>) -> String {
    let words: Vec<_> = list.split_whitespace().filter_map(change).collect();
    words.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" ")
}

pub fn replace_pattern(from: &str, to: &str, list: &str) -> String {
    let to = &text::if_it_fits(to, list.split_whitespace().count());
    each_word(list, |word| {
        Some(match stem(from, word) {
            Some(stem) if from.contains('%') => to.replacen('%', stem, 1),
            Some(_) => to.to_owned(),
            None if text::is_known(word) && text::is_known(from) => word.to_owned(),
            None => text::unknown(),
        })
    })
}

pub fn folder_and_name(word: &str) -> (&str, &str) {
    word.split_at(word.rfind('/').map_or(0, |slash| slash + 1))
}

fn name_and_suffix(word: &str) -> (&str, &str) {
    word.split_at(word.rfind('.').filter(|&dot| !word[dot..].contains('/')).unwrap_or(word.len()))
}

/// The functions that need nothing but their arguments. `None` if the result cannot be known.
fn on_text(name: &str, first: &str, second: &str, third: &str) -> Option<String> {
    let number = |text: &str| text.trim().parse::<usize>().ok();
    let growth = match name {
        "subst" | "patsubst" => second.len().saturating_mul(third.len()),
        "addprefix" | "addsuffix" | "filter" | "filter-out" => first.len().saturating_mul(second.len()),
        _ => 0,
    };
    Some(match name {
        _ if growth > 8 * MAX_VALUE_BYTES => return None,
        "strip" => each_word(first, |word| Some(word.to_owned())),
        "addprefix" => each_word(second, |word| Some(format!("{first}{word}"))),
        "addsuffix" => each_word(second, |word| Some(format!("{word}{first}"))),
        "patsubst" => replace_pattern(first.trim(), second, third),
        "subst" if first.is_empty() => format!("{third}{second}"),
        "subst" if text::is_known(first) => third.replace(first, second),
        _ if ![first, second, third].into_iter().all(text::is_definite) => return None,
        "findstring" => if second.contains(first) { first } else { "" }.to_owned(),
        "filter" | "filter-out" => each_word(second, |word| {
            let matches = first.split_whitespace().any(|pattern| stem(pattern, word).is_some());
            (matches == (name == "filter")).then(|| word.to_owned())
        }),
        "sort" => Vec::from_iter(first.split_whitespace().collect::<std::collections::BTreeSet<_>>()).join(" "),
        "word" => second.split_whitespace().nth(number(first)?.checked_sub(1)?).unwrap_or_default().to_owned(),
        "wordlist" => {
            Vec::from_iter(third.split_whitespace().take(number(second)?).skip(number(first)?.checked_sub(1)?))
                .join(" ")
        }
        "words" => first.split_whitespace().count().to_string(),
        "firstword" => first.split_whitespace().next().unwrap_or_default().to_owned(),
        "lastword" => first.split_whitespace().next_back().unwrap_or_default().to_owned(),
        "dir" => {
            each_word(first, |word| Some(if word.contains('/') { folder_and_name(word).0 } else { "./" }.to_owned()))
        }
        "notdir" => each_word(first, |word| Some(folder_and_name(word).1.to_owned())),
        "basename" => each_word(first, |word| Some(name_and_suffix(word).0.to_owned())),
        "suffix" => each_word(first, |word| Some(name_and_suffix(word).1.to_owned()).filter(|it| !it.is_empty())),
        "join" => {
            let (mut left, mut right) = (first.split_whitespace(), second.split_whitespace());
            let pairs =
                std::iter::repeat_with(|| [left.next(), right.next()].into_iter().flatten().collect::<String>());
            pairs.take_while(|pair| !pair.is_empty()).collect::<Vec<_>>().join(" ")
        }
        _ => return None,
    })
}

impl Make<'_, '_> {
    pub(super) fn plain_function(&mut self, name: &str, args: &[String]) -> String {
        let arg = |index: usize| args.get(index).map_or("", String::as_str);
        let first = arg(0);
        match name {
            "call" => return self.call(args),
            "shell" => return self.shell_output(first),
            "eval" => self.read_text(first),
            "error" => self.failed |= !self.in_doubt,
            "info" | "warning" => self.run.print(self.state, &format!("{first}\n")),
            "file" => return self.file(first.trim(), arg(1)),
            "wildcard" => return each_word(first, |word| Some(self.wildcard(word)).filter(|it| !it.is_empty())),
            "realpath" => return each_word(first, |word| self.real_path(word)),
            "abspath" => {
                return each_word(first, |word| {
                    let path = self.run.absolute(self.state, word);
                    Some(if text::is_definite(&path) { Path::new(&path).clean().display().to_string() } else { path })
                });
            }
            "value" | "origin" | "flavor" => return self.describe(name, first.trim()),
            _ => return on_text(name, first, arg(1), arg(2)).unwrap_or_else(|| text::derived_from(&args.concat())),
        }
        String::new()
    }

    fn describe(&mut self, aspect: &str, name: &str) -> String {
        match (aspect, self.lookup(name)) {
            (_, None) if self.variables.unsure || !text::is_known(name) => text::unknown(),
            ("value", variable) => variable.map(|it| it.value.to_string()).unwrap_or_default(),
            (_, None) => "undefined".to_owned(),
            ("flavor", Some(variable)) => if variable.recursive { "recursive" } else { "simple" }.to_owned(),
            (_, Some(variable)) => match variable.origin {
                Origin::CommandLine => "command line".to_owned(),
                Origin::EnvironmentOverride => "environment override".to_owned(),
                other => format!("{other:?}").to_lowercase(),
            },
        }
    }

    pub(super) fn shell_output(&mut self, code: &str) -> String {
        let source = source_at(self.caller, &self.place.file, self.place.line, code);
        let shell = self.shell();
        let output = self.run.task_output(self.state, &shell, &source);
        if output.contains('\n') {
            self.found.insert(output.replace('\n', " "));
        }
        output.replace('\n', " ")
    }

    pub(super) fn with_home(&mut self, word: &str) -> String {
        match word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => self.value_of("HOME") + rest,
            None => word.to_owned(),
        }
    }

    pub(super) fn wildcard(&mut self, pattern: &str) -> String {
        let pattern = self.with_home(pattern);
        let Some(cwd) = self.run.locate(self.state, ".", true).filter(|_| text::is_definite(&pattern)) else {
            return text::unknown();
        };
        let visited = self.run.visited;
        let names = if pattern.contains(['*', '?', '[']) {
            let names = self.state.disk.glob(&cwd, &pattern, GlobOptions::default(), &mut self.run.visited).ok();
            names.inspect(|names| self.found.extend((!names.is_empty()).then(|| names.join(" "))))
        } else {
            Some(Vec::from_iter(self.exists(&pattern).then_some(pattern)))
        };
        self.run.spend(self.run.visited.saturating_sub(visited) / 4);
        names.filter(|names| !names.is_empty() || !self.disk_is_unsure).map_or_else(text::unknown, |it| it.join(" "))
    }

    fn real_path(&mut self, word: &str) -> Option<String> {
        match self.run.locate(self.state, word, true) {
            Some(path) if self.state.disk.kind(&path).is_some() => Some(path.to_string_lossy().into_owned()),
            _ => (self.disk_is_unsure || !text::is_definite(word)).then(text::unknown),
        }
    }

    fn file(&mut self, operation: &str, content: &str) -> String {
        let source = source_at(self.caller, &self.place.file, self.place.line, &format!("$(file {operation})"));
        let file = Arg::new(operation.trim_start_matches(['<', '>', ' ']), &crate::arg::Spelling::whole(source));
        if operation.starts_with('<') {
            return self.run.read(self.state, &file).trim_end_matches('\n').to_owned();
        }
        let how = if operation.starts_with(">>") { Write::Append } else { Write::Overwrite };
        self.run.write(self.state, &file, how, &format!("{content}\n"));
        String::new()
    }
}
