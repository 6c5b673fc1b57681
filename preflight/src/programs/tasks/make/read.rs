//! Reading a makefile: its lines, directives and conditionals.

use std::rc::Rc;

use super::expand::{arguments, outside_references};
use super::rules::Recipe;
use super::variables::Origin;
use super::{Make, Place};
use crate::limits::MAX_NESTING;
use crate::programs::tasks::read_file;
use crate::text;

#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub operator: &'static str,
    pub value: String,
    pub exports: bool,
    pub overrides: bool,
}

impl Assignment {
    pub fn parse(line: &str) -> Option<Self> {
        let (at, _) = outside_references(line, false).find(|(_, byte)| matches!(byte, b'=' | b':' | b';'))?;
        let at = at - usize::from(line[..at].ends_with(['+', '?', '!']));
        let operator =
            ["=", ":=", "::=", ":::=", "+=", "?=", "!="].into_iter().find(|it| line[at..].starts_with(it))?;
        let (name, exports, overrides) = without_modifiers(&line[..at]);
        let value = line[at + operator.len()..].trim_start().to_owned();
        let is_one_word = !outside_references(name, false).any(|(_, byte)| byte.is_ascii_whitespace());
        is_one_word.then(|| Self { name: name.to_owned(), operator, value, exports, overrides })
    }
}

/// `text` without `export`, `override` and `private`, and whether it had the first two.
fn without_modifiers(text: &str) -> (&str, bool, bool) {
    let (mut rest, mut exports, mut overrides) = (text.trim(), false, false);
    while let (word @ ("export" | "override" | "private"), after) = first_word(rest)
        && !after.is_empty()
    {
        (rest, exports, overrides) = (after, exports || word == "export", overrides || word == "override");
    }
    (rest, exports, overrides)
}

fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Lines with their numbers. A line that ends in a backslash takes in the next.
fn logical_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut number, mut backslashes) = (1, 0);
    let is_end = move |c: char| {
        let is_end = c == '\n' && backslashes % 2 == 0;
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        is_end
    };
    text.split(is_end).map(move |line| {
        let next = number + 1 + line.matches('\n').count();
        (std::mem::replace(&mut number, next), line)
    })
}

fn on_one_line(line: &str) -> String {
    let mut parts = line.split("\\\n");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut joined, part| {
        joined.truncate(joined.trim_end().len());
        joined + " " + part.trim_start()
    })
}

fn without_comment(line: &str) -> String {
    let mut marks = outside_references(line, false).filter(|&(at, byte)| byte == b'#' && !line[..at].ends_with('\\'));
    let end = if line.contains('#') { marks.next().map_or(line.len(), |(at, _)| at) } else { line.len() };
    line[..end].replace("\\#", "#")
}

/// One `if…endif`. `None` is what cannot be decided.
struct Conditional {
    /// Whether the lines now being read count, with the conditionals around this one.
    active: Option<bool>,
    /// Whether a later branch still can.
    open: Option<bool>,
}

fn both(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(false) || right == Some(false) { Some(false) } else { left.and(right) }
}

impl Make<'_, '_> {
    /// False if the file cannot be read.
    pub(super) fn read_file(&mut self, name: &str) -> bool {
        let path = self.run.locate(self.state, name, true);
        let Some(content) = path.and_then(|path| read_file(self.state, &path)) else { return false };
        let list = self.value_of("MAKEFILE_LIST");
        self.variables.bind("MAKEFILE_LIST", format!("{list} {name}").trim_start(), Origin::File);
        let outer = std::mem::replace(&mut self.place, Place { file: name.into(), line: 1 });
        self.read_lines(&content, true);
        self.place = outer;
        true
    }

    pub(super) fn read_text(&mut self, content: &str) {
        self.read_lines(content, false);
    }

    fn read_lines(&mut self, content: &str, is_file: bool) {
        if self.depth >= MAX_NESTING || !self.run.spend(content.len() / 64) {
            self.variables.unsure = true;
            return;
        }
        self.depth += 1;
        let outer_doubt = self.in_doubt;
        let mut conditionals: Vec<Conditional> = Vec::new();
        let mut recipe: Option<Recipe> = None;
        let mut lines = logical_lines(content);
        while let Some((number, raw)) = lines.next().filter(|_| !self.is_over()) {
            let active = conditionals.last().map_or(Some(true), |it| it.active);
            self.in_doubt = outer_doubt || active.is_none();
            self.place.line = if is_file { number } else { self.place.line };
            if let Some((recipe, line)) = recipe.as_ref().zip(raw.strip_prefix(self.rules.recipe_prefix)) {
                if active != Some(false) {
                    recipe.add(&line.replace("\\\n\t", "\\\n"), &self.place, self.in_doubt);
                }
                continue;
            }
            let whole = on_one_line(raw);
            let line = without_comment(&whole);
            if line.trim().is_empty() || self.conditional(&line, &mut conditionals) {
                continue;
            }
            let (unmodified, exports, overrides) = without_modifiers(&line);
            let defined =
                Some(first_word(unmodified)).filter(|(word, rest)| *word == "define" && !rest.starts_with('='));
            let assignment = match defined {
                Some((_, head)) => {
                    let value = definition(&mut lines);
                    let head = Assignment::parse(head).or_else(|| Assignment::parse(&format!("{head} =")));
                    head.map(|head| Assignment { value, exports, overrides, ..head })
                }
                None => Assignment::parse(&line),
            };
            if active == Some(false) {
                continue;
            }
            recipe = None;
            if let Some(assignment) = assignment {
                self.assign(&assignment, Origin::File);
                if assignment.name == ".RECIPEPREFIX" {
                    self.rules.recipe_prefix = self.value_of(".RECIPEPREFIX").chars().next().unwrap_or('\t');
                }
            } else if !self.directive(&line) {
                recipe = self.rule(&line, &whole);
            }
        }
        self.in_doubt = outer_doubt;
        self.depth -= 1;
    }

    /// Whether `line` is part of a conditional.
    fn conditional(&mut self, line: &str, conditionals: &mut Vec<Conditional>) -> bool {
        let (open, test) = match first_word(line) {
            ("endif", _) => return conditionals.pop().is_some(),
            ("else", test) => (conditionals.pop().map_or(Some(false), |it| it.open), test),
            ("ifeq" | "ifneq" | "ifdef" | "ifndef", _) => {
                (conditionals.last().map_or(Some(true), |it| it.active), line)
            }
            _ => return false,
        };
        let holds = if open == Some(false) || test.is_empty() { Some(true) } else { self.test(test) };
        conditionals.push(Conditional { active: both(open, holds), open: both(open, holds.map(|holds| !holds)) });
        true
    }

    fn test(&mut self, test: &str) -> Option<bool> {
        let (kind, rest) = first_word(test);
        if kind.ends_with("def") {
            let name = self.expand(rest);
            let is_empty = match self.lookup(name.trim()) {
                Some(variable) => text::is_empty(&variable.value),
                None => text::is_empty(&self.value_of(name.trim())),
            };
            return is_empty.map(|is_empty| is_empty == (kind == "ifndef"));
        }
        let (left, right) = match rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            Some(inside) => {
                let sides = arguments(inside, 2);
                (sides.first()?.trim_end(), sides.get(1)?.trim_start())
            }
            None => {
                let (left, after) = rest.get(1..)?.split_once(rest.chars().next()?)?;
                let after = after.trim();
                (left, after.get(1..after.len().checked_sub(1)?)?)
            }
        };
        text::equal(&self.expand(left), &self.expand(right)).map(|equal| equal == (kind == "ifeq"))
    }

    /// Whether `line` is a directive.
    fn directive(&mut self, line: &str) -> bool {
        match first_word(line) {
            (word @ ("include" | "-include" | "sinclude"), files) => {
                self.expand(files).split_whitespace().for_each(|file| self.include(file, word == "include"));
            }
            (word @ ("export" | "unexport"), "") => self.variables.export_all = word == "export",
            (word @ ("export" | "unexport"), names) => {
                for name in self.expand(names).split_whitespace() {
                    self.variables.exports.insert(name.to_owned(), word == "export");
                }
            }
            ("undefine", name) if !self.in_doubt => {
                let name = self.expand(name);
                self.variables.restore(vec![(name, None)]);
            }
            ("vpath" | "undefine" | "load", _) => {}
            _ => return false,
        }
        true
    }

    fn include(&mut self, file: &str, is_required: bool) {
        // Compilers write thousands of these, and they only list headers.
        if [".d", ".Po", ".Plo", ".o.cmd"].iter().any(|suffix| file.ends_with(suffix)) {
            self.rules.lacks_prerequisites = true;
            return;
        }
        if file.contains(['*', '?', '[']) {
            let files = self.wildcard(file);
            self.variables.unsure |= files.split_whitespace().filter(|file| !self.read_file(file)).count() > 0;
            return;
        }
        let options = self.options;
        let elsewhere = options.values("--include-dir").map(|folder| format!("{}/{file}", folder.text));
        if ![self.with_home(file)].into_iter().chain(elsewhere).any(|file| self.read_file(&file)) {
            self.variables.unsure |= is_required || self.disk_is_unsure || !text::is_known(file) || self.exists(file);
            self.rules.missing_includes.push(Rc::from(file));
        }
    }
}

/// The lines up to the `endef` that closes a `define`.
fn definition<'t>(lines: &mut impl Iterator<Item = (usize, &'t str)>) -> String {
    let mut depth = 1;
    let body = lines.map(|(_, line)| line).take_while(|line| {
        let word = if line.starts_with('\t') { "" } else { first_word(line).0 };
        depth += i32::from(word == "define") - i32::from(word == "endef");
        depth > 0
    });
    body.map(on_one_line).collect::<Vec<_>>().join("\n")
}
