//! `find`'s expression: its grammar and its tests.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use regex_lite::Regex;

use super::search::regex;
use crate::arg::Arg;
use crate::disk::Kind;
use crate::limits::MAX_NESTING;
use crate::pattern::Pattern;
use crate::text;

#[derive(Debug)]
pub enum Expression {
    And(Vec<Expression>),
    Or(Vec<Expression>),
    /// The comma operator.
    Each(Vec<Expression>),
    Not(Box<Expression>),
    Test(Test),
    Action(Action),
}

#[derive(Debug)]
pub enum Test {
    Constant(bool),
    Name {
        pattern: Pattern,
        whole_path: bool,
        ignore_case: bool,
    },
    Regex(Regex),
    Type(String),
    Empty,
    /// Time since the last change, in units of this many seconds, against a number such as `+7`.
    Age(u64, String),
    Size(String),
    /// One that is not modelled, and so may be true.
    Unknown,
}

#[derive(Debug)]
pub enum Action {
    Delete(Arg),
    /// With a format such as `-printf` takes.
    Print(String),
    Prune,
    Execute {
        command: Vec<Arg>,
        batched: bool,
        in_folder: bool,
    },
}

#[derive(Debug, Default)]
pub struct Settings {
    pub min_depth: usize,
    pub max_depth: Option<usize>,
    pub children_first: bool,
    pub follow: bool,
    /// Files that `-fprint` and its like write to.
    pub outputs: Vec<Arg>,
    pub deletes: bool,
    pub executes: bool,
    pub prints: bool,
    /// A word that is wholly unknown, and so could be an action.
    pub unknown: Option<Arg>,
    extended_regex: bool,
}

struct Parser<'p> {
    rest: &'p [Arg],
    settings: Settings,
}

/// `None` if find would refuse it.
pub fn parse(args: &[Arg]) -> Option<(Expression, Settings)> {
    let mut parser = Parser { rest: args, settings: Settings::default() };
    let expression = parser.list(0).filter(|_| parser.rest.is_empty())?;
    let Settings { deletes, executes, prints, .. } = parser.settings;
    if deletes || executes || prints || !parser.settings.outputs.is_empty() {
        return Some((expression, parser.settings));
    }
    Some((
        Expression::And(vec![expression, Expression::Action(Action::Print("%p\n".to_owned()))]),
        Settings { prints: true, ..parser.settings },
    ))
}

impl Parser<'_> {
    fn eat(&mut self, words: &[&str]) -> bool {
        let found = self.rest.first().is_some_and(|arg| words.contains(&arg.text.as_str()));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn list(&mut self, depth: usize) -> Option<Expression> {
        let (mut each, mut any, mut all) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            if self.rest.first().is_some_and(|arg| !matches!(arg.text.as_str(), ")" | "," | "-o" | "-or")) {
                self.eat(&["-a", "-and"]);
                all.push(self.term(depth)?);
                continue;
            }
            any.push(Expression::And(std::mem::take(&mut all)));
            if !self.eat(&["-o", "-or"]) {
                each.push(Expression::Or(std::mem::take(&mut any)));
                if !self.eat(&[","]) {
                    return Some(Expression::Each(each));
                }
            }
        }
    }

    fn term(&mut self, depth: usize) -> Option<Expression> {
        if depth > MAX_NESTING {
            self.settings.unknown = self.rest.first().cloned();
            self.rest = &[];
            return Some(Expression::Test(Test::Unknown));
        }
        if self.eat(&["!", "-not"]) {
            return Some(Expression::Not(self.term(depth + 1)?.into()));
        }
        if self.eat(&["("]) {
            return self.list(depth + 1).filter(|_| self.eat(&[")"]) || self.settings.unknown.is_some());
        }
        let word = self.rest.split_off_first()?;
        match self.action(word) {
            Some(action) => Some(Expression::Action(action?)),
            None => self.test(word).map(Expression::Test),
        }
    }

    fn action(&mut self, word: &Arg) -> Option<Option<Action>> {
        let format = match word.text.as_str() {
            "-delete" => {
                (self.settings.deletes, self.settings.children_first) = (true, true);
                return Some(Some(Action::Delete(word.clone())));
            }
            "-prune" => return Some(Some(Action::Prune)),
            "-exec" | "-execdir" | "-ok" | "-okdir" => return Some(self.execute(word.text.ends_with("dir"))),
            "-print" => Some("%p\n".to_owned()),
            "-print0" => Some("%p\0".to_owned()),
            "-ls" => Some(text::unknown()),
            "-printf" => self.rest.split_off_first().map(|format| crate::syntax::unescape(&format.text)),
            _ => return None,
        };
        self.settings.prints = true;
        Some(format.map(Action::Print))
    }

    fn execute(&mut self, in_folder: bool) -> Option<Action> {
        let is_end = |at: usize| {
            self.rest[at].text == ";" || self.rest[at].text == "+" && at > 0 && self.rest[at - 1].text == "{}"
        };
        // With no end find refuses it, but what was meant is plain enough to judge.
        let end = (0..self.rest.len()).find(|&at| is_end(at)).unwrap_or(self.rest.len());
        let batched = self.rest.get(end).is_some_and(|end| end.text == "+");
        let command = self.rest[..end].to_vec();
        self.rest = self.rest.get(end + 1..).unwrap_or_default();
        self.settings.executes = true;
        Some(Action::Execute { command, batched, in_folder })
    }

    fn test(&mut self, word: &Arg) -> Option<Test> {
        let settings = &mut self.settings;
        let name = word.text.as_str();
        match name {
            "-depth" | "-d" => settings.children_first = true,
            "-follow" => settings.follow = true,
            "-true"
            | "-xdev"
            | "-mount"
            | "-noleaf"
            | "-daystart"
            | "-nowarn"
            | "-warn"
            | "-ignore_readdir_race"
            | "-quit" => {}
            "-false" => return Some(Test::Constant(false)),
            "-empty" => return Some(Test::Empty),
            "-readable" | "-writable" | "-executable" | "-nouser" | "-nogroup" => return Some(Test::Unknown),
            _ if name.starts_with(text::is_open) => {
                settings.unknown = Some(word.clone());
                return Some(Test::Unknown);
            }
            // A glob that the shell has expanded leaves stray words, and find refuses them.
            _ if !name.starts_with('-') => return None,
            _ => return self.rest.split_off_first().map(|value| self.valued_test(name, value)),
        }
        Some(Test::Constant(true))
    }

    fn valued_test(&mut self, name: &str, value: &Arg) -> Test {
        let (settings, text) = (&mut self.settings, value.text.clone());
        match name {
            "-maxdepth" => settings.max_depth = text.parse().ok(),
            "-mindepth" => settings.min_depth = text.parse().unwrap_or(0),
            "-regextype" => {
                settings.extended_regex = text.contains("extended") || text.contains("egrep") || text.contains("awk")
            }
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                settings.outputs.push(value.clone());
                self.rest = self.rest.get(usize::from(name == "-fprintf")..).unwrap_or_default();
            }
            _ if !text::is_definite(&text) => return Test::Unknown,
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                let ignore_case = name.starts_with("-i");
                let pattern = Pattern::new(&if ignore_case { text.to_lowercase() } else { text }.replace('(', "\\("));
                return Test::Name { pattern, whole_path: !matches!(name, "-name" | "-iname"), ignore_case };
            }
            "-regex" | "-iregex" => {
                // In the default syntax `+` and `?` are operators, but groups are written as in a basic expression.
                let written = if settings.extended_regex { text } else { text.replace('+', "\\+").replace('?', "\\?") };
                let whole = regex(&written, settings.extended_regex, false)
                    .and_then(|inner| regex(&format!("^(?:{inner})$"), true, name == "-iregex"));
                return whole.map_or(Test::Unknown, Test::Regex);
            }
            "-type" => return Test::Type(text),
            "-mtime" => return Test::Age(86_400, text),
            "-mmin" => return Test::Age(60, text),
            "-size" => return Test::Size(text),
            _ => return Test::Unknown,
        }
        Test::Constant(true)
    }
}

/// What a test is asked about.
pub struct Candidate<'c> {
    pub spelt: &'c str,
    pub kind: Kind,
    pub metadata: &'c dyn Fn() -> Option<Metadata>,
    pub is_empty_folder: &'c dyn Fn() -> bool,
}

/// Compares as find does with `+n`, `-n` and `n`.
fn compares(number: &str, actual: u64) -> Option<bool> {
    let wanted: u64 = number.trim_start_matches(['+', '-']).parse().ok()?;
    Some(if number.starts_with('+') {
        actual > wanted
    } else if number.starts_with('-') {
        actual < wanted
    } else {
        actual == wanted
    })
}

impl Test {
    pub fn holds(&self, candidate: &Candidate<'_>) -> Option<bool> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Unknown => None,
            Self::Name { pattern, whole_path, ignore_case } => {
                let subject = if *whole_path { candidate.spelt.to_owned() } else { super::basename(candidate.spelt) };
                Some(pattern.matches(&if *ignore_case { subject.to_lowercase() } else { subject }))
            }
            Self::Regex(regex) => Some(regex.is_match(candidate.spelt)),
            Self::Type(letters) => match candidate.kind {
                Kind::File => Some(letters.contains('f')),
                Kind::Dir => Some(letters.contains('d')),
                Kind::Link => Some(letters.contains('l')),
                Kind::Special | Kind::Hidden => None,
            },
            Self::Empty if candidate.kind == Kind::Dir => Some((candidate.is_empty_folder)()),
            Self::Empty => Some(candidate.kind == Kind::File && (candidate.metadata)()?.len() == 0),
            Self::Age(unit, number) => {
                let age = SystemTime::now()
                    .duration_since((candidate.metadata)()?.modified().ok()?)
                    .unwrap_or_default()
                    .as_secs();
                // Near the edge, rounding and the passing of time decide.
                let (now, soon) = (compares(number, age / unit)?, compares(number, (age + 60) / unit)?);
                (now == soon).then_some(now)
            }
            Self::Size(size) => {
                let number = size.trim_end_matches(char::is_alphabetic);
                let unit = [("c", 1), ("w", 2), ("k", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)]
                    .into_iter()
                    .find(|(letter, _)| size.ends_with(letter));
                compares(number, (candidate.metadata)()?.size().div_ceil(unit.map_or(512, |(_, bytes)| bytes)))
            }
        }
    }
}
