//! Starting other programs, which the shell model then follows.

use super::table::Start;
use crate::effect::Scope;
use crate::eval::{Flow, Input, Output, Run, State, Status};
use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, Outcome, Value};
use crate::{Dialect, EffectKind, Shell, programs, text};

/// Programs and git subcommands whose result is an answer about the files that they are given.
const FILE_TESTS: [&str; 10] =
    ["check-ignore", "ls-files", "status", "diff", "cmp", "grep", "test", "lsof", "file", "du"];
const MAX_WORDS: usize = 64;

impl Machine<'_, '_> {
    pub(super) fn start_process(&mut self, start: Start, args: &Arguments) -> Value {
        let first = args.get(0, "args cmd command");
        let (is_shell, mut words) = match start {
            Start::Shell | Start::ShellOutput => (true, vec![first]),
            Start::Replace => (false, self.flattened(&[args.at(1)])),
            Start::System => {
                let words = self.flattened(&args.positional);
                (words.len() == 1, words)
            }
            Start::Subprocess | Start::SubprocessOutput => (self.is_on(args, "shell"), self.flattened(&[first])),
            Start::Spawn => {
                let rest = [args.at(1), self.option(args, "args")].into_iter().find(|it| matches!(it, Value::List(_)));
                (self.is_on(args, "shell"), self.flattened(&[first].into_iter().chain(rest).collect::<Vec<_>>()))
            }
        };
        let line: Vec<_> =
            words.iter().filter_map(Value::as_text).flat_map(str::split_whitespace).take(MAX_WORDS).collect();
        let is_test = line.iter().take(2).any(|word| FILE_TESTS.contains(word));
        let tested: Vec<_> =
            line.iter().rev().filter(|_| is_test).map(|word| Value::text(word.trim_matches(['"', '\'']))).collect();
        let about = self.concluded(&tested);
        if is_shell {
            // Python gives the shell only the first as its text.
            words.truncate(if self.language == Language::Python { 1 } else { words.len() });
            words = vec![self.concatenate(&words, " ")];
        }
        let stdout = self.option(args, "stdout stdio");
        let is_captured = match start {
            _ if stdout.as_text() == Some("inherit") => false,
            Start::ShellOutput | Start::SubprocessOutput | Start::Spawn => true,
            _ => !stdout.is_null() || self.is_on(args, "capture_output"),
        };
        let printed = self.spawn(&words, is_shell, is_captured, args);
        if let Value::File(file) = &stdout {
            self.write_to(file, &printed);
        }
        let output = if printed == text::unknown() { about.clone() } else { Value::text(printed) };
        self.lines(&output);
        match start {
            Start::ShellOutput | Start::SubprocessOutput => output,
            Start::Spawn | Start::Subprocess => self.record(&[("stdout", output), (".missing", about)]),
            Start::Shell | Start::System | Start::Replace => about,
        }
    }

    /// Runs a command, or one piece of shell text. Returns what it prints, if that is captured.
    pub(super) fn spawn(&mut self, words: &[Value], is_shell: bool, is_captured: bool, args: &Arguments) -> String {
        self.loops += 1;
        let command: Vec<_> = words.iter().map(|word| self.arg(&self.string(word))).collect();
        self.loops -= 1;
        let (spelling, folder) = (self.spelling(), self.option(args, "cwd chdir"));
        let operands =
            command.iter().flat_map(|word| word.text.split_whitespace()).skip(1).filter(|word| !word.starts_with('-'));
        let operands: Vec<_> = operands.map(|word| word.trim_matches(['"', '\''])).collect();
        let has_unknown_options = args.has_more_names
            || self.language.is_javascript()
                && args
                    .positional
                    .iter()
                    .skip(1)
                    .any(|it| it.is_unknown() || matches!(it, Value::Object(it) if self.objects[*it].is_open));
        if self.steered || has_unknown_options || operands.iter().any(|word| self.is_guarded(word)) {
            self.run.uncertain("unreadable-code", EffectKind::RunOpaque, "", &spelling);
            return text::unknown();
        }
        let mut child = self.state.clone();
        match self.option(args, "env") {
            Value::Null | Value::Library(_) => {}
            Value::Object(map) => {
                for (name, value) in &self.objects[map].entries {
                    child.variables.export(name, &self.string(value));
                }
            }
            _ => child.variables.unsure = true,
        }
        let input = self.option(args, "input");
        if !input.is_null() {
            child.input = Input::of([self.string(&input)]);
        }
        if is_captured {
            child.output = Output::capture();
        }
        let folder = if folder.is_null() { String::new() } else { self.string(&folder) };
        let shell = Shell { dialect: Dialect::Sh, ..Shell::default() };
        let start = |run: &mut Run<'_>, mut state: State| {
            let status: Status = match command.first().filter(|_| is_shell) {
                Some(code) => run.child_shell(&mut state, &shell, |run, state| run.evaluate_text(state, code)),
                None => programs::execute(run, &mut state, &command, &spelling),
            };
            Flow::next(state, status)
        };
        let found = operands.iter().filter(|word| is_shell && self.arg(word).scope > Scope::Named);
        let found = found.map(|word| (*word).to_owned()).collect();
        let outer = std::mem::replace(&mut self.run.found_words, found);
        self.run.child(&mut child, |run, state| {
            let entered = run.enter(state, &folder, true).split().0;
            entered.map_or_else(Flow::default, |state| run.each_choice(state, start))
        });
        (self.state.disk, self.run.found_words) = (child.disk, outer);
        if is_captured { text::covering(&child.output.texts()) } else { text::unknown() }
    }

    /// ShellJS's functions are the programs of the same names, and expand globs and `~` themselves.
    pub(super) fn shelljs(&mut self, program: &str, args: &Arguments) -> Outcome {
        let mut words = vec![Value::text(program)];
        for word in self.flattened(&args.positional) {
            let word = self.expand_user(&self.string(&word));
            let expanded = if word.contains('*') {
                self.glob(&Value::text(word), &Value::Null, false, true)
            } else {
                Value::text(word)
            };
            words.extend(self.flattened(&[expanded]));
        }
        Ok(Value::text(self.spawn(&words, false, true, &Arguments::default())))
    }
}
