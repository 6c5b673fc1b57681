//! Bringing goals up to date: each recipe that would run goes to the shell model.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::Make;
use super::functions::{folder_and_name, stem};
use super::rules::{Line, Rule, plain_name};
use super::variables::Origin;
use crate::disk::{Entry, Kind};
use crate::effect::{Effect, Scope};
use crate::eval::{Status, Value};
use crate::limits::MAX_NESTING;
use crate::programs::tasks::{plain_shell, source_at};
use crate::{Dialect, EffectKind, Shell, text};

/// One recipe compiles thousands of files in the same way. This many of them stand for the rest.
const FILES_PER_RECIPE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// It was left as it was, last changed at this time.
    Kept(SystemTime),
    Remade,
    Failed,
}

impl Make<'_, '_> {
    pub(super) fn build(&mut self, goals: &[String]) -> Status {
        let goals: Vec<_> = goals.iter().map(|goal| plain_name(goal).to_owned()).collect();
        let outcomes = self.update_all(&goals, &mut HashMap::new(), 0);
        if outcomes.contains(&Outcome::Failed) { Status::Failure } else { Status::Either }
    }

    fn update_all(&mut self, targets: &[String], done: &mut HashMap<String, Outcome>, depth: usize) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for target in targets {
            if self.is_over() || outcomes.last() == Some(&Outcome::Failed) && !self.options.has_any(&["-k", "-j"]) {
                outcomes.push(Outcome::Failed);
                break;
            }
            if !done.contains_key(target) {
                // A circular prerequisite is dropped.
                done.insert(target.clone(), Outcome::Remade);
                if depth < MAX_NESTING && self.run.spend(1 + self.rules.settings.len() / 32) {
                    let outcome = self.update(target, done, depth + 1);
                    done.insert(target.clone(), outcome);
                }
            }
            outcomes.extend(done.get(target));
        }
        outcomes
    }

    fn update(&mut self, target: &str, done: &mut HashMap<String, Outcome>, depth: usize) -> Outcome {
        let settings = self.rules.settings.iter().filter(|(pattern, _)| stem(pattern, target).is_some());
        let mut settings: Vec<_> = settings.cloned().collect();
        settings.sort_by_key(|(pattern, _)| !pattern.contains('%'));
        let exports = (!settings.is_empty()).then(|| self.variables.exports.clone());
        let mut saved = Vec::new();
        for (_, setting) in &settings {
            saved.push(self.variables.save(&setting.name));
            self.assign(setting, Origin::File);
        }
        let rules = self.rules_for(target);
        let mut seen = HashSet::new();
        let needs = rules.iter().flat_map(|rule| rule.prerequisites.iter()).filter(|name| seen.insert(*name));
        let needs: Vec<_> = needs.cloned().collect();
        let order_only = rules.iter().flat_map(|rule| rule.order_only.iter());
        let outcomes = self.update_all(&needs.iter().chain(order_only).cloned().collect::<Vec<_>>(), done, depth);
        let is_always_run = |rule: &Rule| {
            rule.adds && rule.prerequisites.is_empty() || self.rules.lacks_prerequisites && !rule.stem.is_empty()
        };
        let is_forced = self.options.has("-B") && !rules.is_empty() || rules.iter().any(is_always_run);
        let is_older = |own: &SystemTime, it: &Outcome| matches!(it, Outcome::Kept(time) if time <= own);
        let is_fresh = |own: &SystemTime| !is_forced && outcomes.iter().take(needs.len()).all(|it| is_older(own, it));
        let outcome = if outcomes.contains(&Outcome::Failed) {
            Outcome::Failed
        } else if let Some(time) = self.modified(target).filter(is_fresh) {
            Outcome::Kept(time)
        } else if rules.iter().all(|rule| self.run_recipe(target, rule, &needs)) {
            Outcome::Remade
        } else {
            Outcome::Failed
        };
        self.variables.restore(saved);
        exports.into_iter().for_each(|exports| self.variables.exports = exports);
        outcome
    }

    /// When the file was last changed, if it is there and nothing earlier in the command can have changed it.
    fn modified(&mut self, target: &str) -> Option<SystemTime> {
        let is_file = !self.rules.phony.contains(target) && !self.options.has("-W");
        let path = self.run.locate(self.state, target, true).filter(|_| is_file)?;
        let entry = self.state.disk.entry(&path).filter(|entry| entry.written.is_none())?;
        entry.origin.path()?.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// False if the recipe is sure to fail.
    fn run_recipe(&mut self, target: &str, rule: &Rule, needs: &[String]) -> bool {
        let times_run = rule.recipe.times_run.replace(rule.recipe.times_run.get() + 1);
        let is_file = !self.rules.phony.contains(target);
        if rule.recipe.is_empty() || is_file && times_run >= FILES_PER_RECIPE && folder_and_name(target).1.contains('.')
        {
            return true;
        }
        let (all, first) = (needs.join(" "), rule.prerequisites.first().map_or("", |first| first));
        let order_only = rule.order_only.join(" ");
        let mut saved = Vec::new();
        let automatic =
            [("@", target), ("<", first), ("^", &all), ("+", &all), ("?", &all), ("*", &rule.stem), ("|", &order_only)];
        for (name, value) in automatic {
            // `$*` outside a pattern rule depends on the known suffixes.
            let value = if name == "*" && value.is_empty() { "\u{fdd1}" } else { value };
            let parts = || value.split_whitespace().map(folder_and_name);
            let folders = parts().map(|(folder, _)| folder.strip_suffix('/').unwrap_or(".")).collect::<Vec<_>>();
            let names = parts().map(|(_, name)| name).collect::<Vec<_>>();
            saved.push(self.variables.bind(name, value, Origin::Automatic));
            saved.push(self.variables.bind(&format!("{name}D"), &folders.join(" "), Origin::Automatic));
            saved.push(self.variables.bind(&format!("{name}F"), &names.join(" "), Origin::Automatic));
        }
        let lines = rule.recipe.lines.borrow().clone();
        let commands = self.commands(&lines);
        if is_file && !self.is_dry() {
            self.count_as_built(target);
        }
        let (shell, environment) = (self.shell(), self.environment());
        let outer = self.state.variables.clone();
        for (name, value) in environment {
            match value {
                Some(value) => self.state.variables.export(&name, &value),
                None => self.state.variables.set(&name, Value::Unset),
            }
        }
        let succeeds = !self.failed && commands.iter().all(|command| self.run_command(command, &shell));
        self.state.variables = outer;
        self.variables.restore(saved);
        succeeds
    }

    fn is_dry(&self) -> bool {
        self.options.has_any(&["-n", "-q", "-t"])
    }

    /// The whole recipe is expanded before any of it runs. Each command keeps its `@`, `-` and `+`.
    fn commands(&mut self, lines: &[Line]) -> Vec<Line> {
        let mut commands = Vec::new();
        for line in lines {
            (self.place, self.in_doubt) = (line.place.clone(), line.in_doubt);
            let is_recursive = line.text.contains("$(MAKE)") || line.text.contains("${MAKE}");
            let marks = format!("{}{}", if is_recursive { "+" } else { "" }, split_marks(&line.text).0);
            let mut is_continued = false;
            let expanded = self.expand(&line.text);
            let parts = expanded.split(|c| !std::mem::replace(&mut is_continued, c == '\\') && c == '\n');
            commands.extend(parts.map(|part| Line { text: format!("{marks}{part}").into(), ..line.clone() }));
        }
        self.in_doubt = false;
        if let Some(first) = commands.first().filter(|_| self.rules.has(".ONESHELL")) {
            let script: Vec<_> = commands.iter().map(|command| split_marks(&command.text).1).collect();
            let text = format!("{}{}", split_marks(&first.text).0, script.join("\n")).into();
            return vec![Line { text, ..first.clone() }];
        }
        commands
    }

    fn run_command(&mut self, command: &Line, shell: &Shell) -> bool {
        let (marks, code) = split_marks(&command.text);
        if code.is_empty() || self.is_dry() && !marks.contains('+') {
            return true;
        }
        let source = source_at(self.caller, &command.place.file, command.place.line, code);
        let found = self.found.iter().filter(|list| code.contains(*list)).flat_map(|list| list.split(' '));
        let outer = std::mem::replace(&mut self.run.found_words, found.map(str::to_owned).collect());
        let before = command.in_doubt.then(|| self.state.disk.clone());
        let status = self.run.run_task(self.state, shell, "", &source);
        before.inspect(|before| self.state.disk.join(before));
        self.run.found_words = outer;
        let is_ignored = marks.contains('-') || command.in_doubt || self.options.has("-i") || self.rules.has(".IGNORE");
        status != Status::Failure || is_ignored
    }

    pub(super) fn shell(&mut self) -> Shell {
        let words = format!("{} {}", self.value_of("SHELL"), self.value_of(".SHELLFLAGS"));
        let dialect = if words.contains("zsh") {
            Dialect::Zsh
        } else if words.starts_with("/bin/sh") {
            Dialect::Sh
        } else {
            Dialect::Bash
        };
        let has = |letter: char| {
            words.split(' ').any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
        };
        let options = [("errexit", has('e')), ("nounset", has('u')), ("pipefail", words.contains("pipefail"))];
        Shell { options: options.map(|(name, on)| (name.to_owned(), on)).into(), ..plain_shell(dialect) }
    }

    /// A recipe that replaces its own target loses nothing, unless that is precious or outside the workspace.
    fn count_as_built(&mut self, target: &str) {
        let Some(path) = self.run.locate(self.state, target, false) else { return };
        if self.state.disk.kind(&path) != Some(Kind::File) {
            return;
        }
        let objections =
            self.run.judge.objections(&self.state.disk, &Effect::Delete { path: &path, scope: Scope::Swept });
        if !objections.is_empty()
            && objections.iter().all(|it| matches!(it.rule, "uncommitted-work" | "unversioned-work"))
        {
            self.run.predict_below(&self.state.disk, &path, EffectKind::Overwrite);
            self.state.disk.set(&path, Some(Entry::new(Kind::File, Some(&text::unknown()))));
        }
    }
}

fn split_marks(command: &str) -> (&str, &str) {
    command.split_at(command.len() - command.trim_start_matches(['@', '-', '+', ' ', '\t']).len())
}
