//! GNU make: which recipe lines a command line would give to the shell.
//!
//! What cannot be worked out is a hole. Under a condition that cannot be decided, both sides are read: their recipes
//! all count, and what they assign becomes unknown.

mod build;
mod expand;
mod functions;
mod read;
mod rules;
mod variables;

use std::collections::HashSet;
use std::rc::Rc;

use rules::Rules;
use variables::{Origin, Variables};

use crate::arg::Spelling;
use crate::eval::{Flow, Run, State, Status};
use crate::programs::{Parsed, Process};
use crate::text;

/// The options that one make passes on to the next, by their letters.
const PASSED_ON: [&str; 7] = ["-n", "-q", "-t", "-B", "-i", "-k", "-e"];

/// A line of a makefile.
#[derive(Clone)]
struct Place {
    file: Rc<str>,
    line: usize,
}

struct Make<'r, 'a> {
    run: &'r mut Run<'a>,
    state: &'r mut State,
    options: &'r Parsed,
    caller: &'r Spelling,
    variables: Variables,
    rules: Rules,
    place: Place,
    /// Levels of expansion and inclusion.
    depth: usize,
    /// What is being read or expanded may not be reached.
    in_doubt: bool,
    /// `$(error)` was reached.
    failed: bool,
    /// An earlier program may have made files that are not seen.
    disk_is_unsure: bool,
    /// Each list of names that a wildcard or a search gave.
    found: HashSet<String>,
}

pub fn make(process: &mut Process<'_, '_>) -> Status {
    let (args, caller, table) = (process.args, process.spelling, &process.program.options);
    let inherited = process.run.exported(process.state, "MAKEFLAGS").filter(|flags| !flags.starts_with(text::is_open));
    let inherited = inherited.and_then(|flags| shell_words::split(&flags).ok()).unwrap_or_default();
    let inherited = inherited.iter().enumerate().filter(|(_, word)| *word != "--").map(|(index, word)| {
        let dash = if index == 0 && !word.contains(['-', '=']) { "-" } else { "" };
        crate::arg::Arg::new(format!("{dash}{word}"), caller)
    });
    let options = Parsed::new(table, false, &inherited.chain(args.iter().cloned()).collect::<Vec<_>>());
    let enter = |run: &mut Run<'_>, state: State| {
        options.values("--directory").fold(Flow::next(state, Status::Success), |mut flow, folder| {
            if let Some(state) = flow.split().0 { run.enter(state, &folder.text, true) } else { flow }
        })
    };
    let status = process.in_child(enter, |run, state| {
        let words = args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ");
        let name = format!("make {words} in {}", run.cwd(state));
        run.child(state, |run, state| {
            run.within(state, caller.following("Makefile", "".into()), |run, state| {
                run.nested(state, &name, caller, |run, state| {
                    run.each_choice(state, |run, mut state| {
                        let status = Make::new(run, &mut state, &options, caller).carry_out();
                        Flow::next(state, status)
                    })
                })
            })
        })
    });
    // Built-in rules start compilers that no makefile names.
    process.opaque();
    status.join(Status::Failure)
}

impl<'r, 'a> Make<'r, 'a> {
    fn new(run: &'r mut Run<'a>, state: &'r mut State, options: &'r Parsed, caller: &'r Spelling) -> Self {
        Self {
            disk_is_unsure: state.disk.may_have_more,
            run,
            state,
            options,
            caller,
            variables: Variables::default(),
            rules: Rules::default(),
            place: Place { file: "Makefile".into(), line: 1 },
            depth: 0,
            in_doubt: false,
            failed: false,
            found: HashSet::new(),
        }
    }

    fn carry_out(&mut self) -> Status {
        let options = self.options;
        let (settings, mut goals): (Vec<_>, Vec<_>) =
            options.operands.iter().map(|arg| arg.text.clone()).partition(|word| word.contains('='));
        // The count of `-j 4` is a word of its own.
        goals.retain(|goal| !(options.has("--jobs") && goal.chars().all(|c| c.is_ascii_digit() || text::is_hole(c))));
        self.variables.unsure = goals.iter().any(|goal| goal.starts_with(text::is_open));
        self.set_up(&settings, &goals);
        options.values("--eval").for_each(|code| self.read_text(&code.text));
        let mut files: Vec<_> = options.values("--file").map(|file| file.text.as_str()).collect();
        if files.is_empty() {
            files.extend(["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| self.exists(name)));
        }
        for file in files {
            if matches!(file, "-" | "/dev/stdin") {
                let input = self.run.take_input(self.state).unwrap_or_else(text::unknown);
                self.read_text(&input);
            } else if !self.read_file(file) {
                return Status::Either;
            }
        }
        // make builds a missing makefile that it has a rule for, and starts again.
        self.variables.unsure |= self.rules.missing_includes.iter().any(|file| self.rules.has_recipe(file));
        if goals.is_empty() {
            goals = self.value_of(".DEFAULT_GOAL").split_whitespace().map(str::to_owned).collect();
        }
        if self.failed { Status::Failure } else { self.build(&goals) }
    }

    fn set_up(&mut self, settings: &[String], goals: &[String]) {
        let cwd = self.run.cwd(self.state);
        let level = self.run.exported(self.state, "MAKELEVEL").and_then(|level| level.parse().ok()).unwrap_or(0_u16);
        let letters: String = PASSED_ON.iter().filter(|it| self.options.has(it)).map(|it| &it[1..]).collect();
        let flags = format!("{letters} -- {}", shell_words::join(settings));
        self.state.variables.export("MAKEFLAGS", &flags);
        self.state.variables.export("MAKELEVEL", &level.saturating_add(1).to_string());
        let (goals, level) = (goals.join(" "), level.to_string());
        for (name, value) in [
            ("CURDIR", cwd.as_str()),
            ("MAKECMDGOALS", &goals),
            ("MAKELEVEL", &level),
            ("MAKEFLAGS", &letters),
            ("SHELL", "/bin/sh"),
            (".SHELLFLAGS", "-c"),
            ("MAKEFILE_LIST", ""),
            (".DEFAULT_GOAL", ""),
            (".RECIPEPREFIX", ""),
        ] {
            self.variables.bind(name, value, Origin::File);
        }
        for setting in settings.iter().filter_map(|setting| read::Assignment::parse(setting)) {
            self.assign(&setting, Origin::CommandLine);
        }
    }

    fn exists(&mut self, name: &str) -> bool {
        self.run.locate(self.state, name, true).is_some_and(|path| self.state.disk.kind(&path).is_some())
    }

    fn is_over(&self) -> bool {
        self.failed || self.run.is_halted()
    }
}
