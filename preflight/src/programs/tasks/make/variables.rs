//! make's variables: which of several settings wins, and which reach a recipe's environment.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::Make;
use super::read::Assignment;
use crate::text;

/// Ordered, so that the later wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Default,
    Environment,
    File,
    EnvironmentOverride,
    CommandLine,
    Override,
    Automatic,
}

#[derive(Clone)]
pub struct Variable {
    pub value: Rc<str>,
    /// It is expanded each time that it is used.
    pub recursive: bool,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Variables {
    set: HashMap<String, Variable>,
    /// What `export` and `unexport` have named, and what came from the environment or the command line.
    pub exports: BTreeMap<String, bool>,
    pub export_all: bool,
    /// Part of the makefile could not be read, so a variable that seems undefined may not be.
    pub unsure: bool,
}

impl Variables {
    /// Sets `name` whatever it was, and gives what [`Self::restore`] needs.
    pub fn bind(&mut self, name: &str, value: &str, origin: Origin) -> (String, Option<Variable>) {
        (name.to_owned(), self.set.insert(name.to_owned(), Variable { value: value.into(), recursive: false, origin }))
    }

    pub fn save(&self, name: &str) -> (String, Option<Variable>) {
        (name.to_owned(), self.set.get(name).cloned())
    }

    pub fn restore(&mut self, saved: Vec<(String, Option<Variable>)>) {
        for (name, before) in saved.into_iter().rev() {
            match before {
                Some(variable) => self.set.insert(name, variable),
                None => self.set.remove(&name),
            };
        }
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    Some(match name {
        "RM" => "rm -f",
        "MAKE" | "MAKE_COMMAND" => "make",
        "CC" | "LINK.c" | "LINK.o" => "cc",
        "COMPILE.c" => "cc -c",
        "CXX" | "LINK.cc" | "LINK.cpp" => "g++",
        "COMPILE.cc" | "COMPILE.cpp" => "g++ -c",
        "OUTPUT_OPTION" => "-o $@",
        "CPP" => "cc -E",
        "AR" => "ar",
        "ARFLAGS" => "rv",
        "AS" => "as",
        "LD" => "ld",
        "FC" => "f77",
        "LEX" => "lex",
        "YACC" => "yacc",
        "MAKEINFO" => "makeinfo",
        "MAKE_VERSION" | "MAKE_HOST" | ".FEATURES" | ".VARIABLES" | ".SHELLSTATUS" => "\u{fdd0}",
        _ => return None,
    })
}

impl Make<'_, '_> {
    pub(super) fn lookup(&mut self, name: &str) -> Option<Variable> {
        if let Some(variable) = self.variables.set.get(name) {
            return Some(variable.clone());
        }
        let inherited = if self.options.has("-e") { Origin::EnvironmentOverride } else { Origin::Environment };
        let (value, origin) = match (self.run.exported(self.state, name), built_in(name)) {
            (Some(value), default) if default.is_none() || text::is_known(&value) => (value.into(), inherited),
            (_, default) => (default?.into(), Origin::Default),
        };
        Some(Variable { value, recursive: true, origin })
    }

    pub(super) fn assign(&mut self, assignment: &Assignment, origin: Origin) {
        let name = self.expand(&assignment.name).trim().to_owned();
        if !text::is_known(&name) {
            self.variables.unsure = true;
            return;
        }
        let origin = if assignment.overrides { Origin::Override } else { origin };
        let (before, given) = (self.lookup(&name), assignment.value.as_str());
        let was_inherited = before.as_ref().is_some_and(|it| it.origin == Origin::Environment);
        if assignment.exports {
            self.variables.exports.insert(name.clone(), true);
        } else if was_inherited || origin == Origin::CommandLine {
            self.variables.exports.entry(name.clone()).or_insert(true);
        }
        let doubted = |value: String| if self.in_doubt { text::derived_from(&value) } else { value };
        let (value, recursive) = match (assignment.operator, &before) {
            ("?=", Some(_)) => return,
            ("?=", None) if self.variables.unsure => (text::unknown(), false),
            ("+=", Some(before)) => {
                let added = doubted(given.to_owned());
                let added = if before.recursive { added } else { self.expand(&added) };
                if added.is_empty() {
                    return;
                }
                let space = if before.value.is_empty() { "" } else { " " };
                self.run.spend(before.value.len() / 1024);
                (format!("{}{space}{added}", before.value), before.recursive)
            }
            ("=" | "?=" | "+=", _) => (given.to_owned(), true),
            ("!=", _) => {
                let code = self.expand(given);
                (self.shell_output(&code), false)
            }
            _ => (self.expand(given), false),
        };
        if before.as_ref().is_some_and(|before| before.origin > origin) {
            return;
        }
        let is_sure = !self.in_doubt
            || before.as_ref().is_some_and(|before| assignment.operator == "+=" || *before.value == value);
        let value = if is_sure { value } else { text::unknown() };
        self.variables.set.insert(name, Variable { value: value.into(), recursive, origin });
    }

    /// The variables that make adds to a recipe's environment. `None` takes one out.
    pub(super) fn environment(&mut self) -> Vec<(String, Option<String>)> {
        let mut exports = self.variables.exports.clone();
        for (name, variable) in self.variables.set.iter().filter(|_| self.variables.export_all) {
            if variable.origin != Origin::Automatic {
                exports.entry(name.clone()).or_insert(true);
            }
        }
        exports.retain(|name, _| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !matches!(name.as_str(), "MAKEFLAGS" | "MAKELEVEL" | "SHELL")
        });
        exports.into_iter().map(|(name, on)| (name.clone(), on.then(|| self.value_of(&name)))).collect()
    }
}
