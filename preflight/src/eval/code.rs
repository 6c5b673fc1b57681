//! Code that a command runs: text given to `eval` or a shell, and scripts on disk.

use std::rc::Rc;

use super::streams::Output;
use super::variables::{ARGUMENTS, CWD};
use super::{End, Flow, Run, State, Status, Value, joined};
use crate::arg::{Arg, Source, Spelling};
use crate::limits::{MAX_NESTING, MAX_SCRIPT_STEPS};
use crate::syntax::{self, SyntaxError};
use crate::{EffectKind, Shell, text};

/// How deep a followed function may call itself. Its real depth is seldom knowable.
const MAX_FOLLOWED_RECURSION: usize = 4;

impl Run<'_> {
    /// Evaluates one level further in, under `name`.
    pub fn nested(
        &mut self,
        mut state: State,
        name: &str,
        spelling: &Spelling,
        evaluate: impl FnOnce(&mut Self, State) -> Flow,
    ) -> Flow {
        let recurs = || {
            !name.is_empty()
                && self.calls.iter().filter(|running| ***running == *name).count() >= MAX_FOLLOWED_RECURSION
        };
        if self.source.followed && (self.calls.len() >= MAX_NESTING || recurs()) {
            self.opaque(&mut state, name, spelling);
            return Flow::next(state, Status::Either);
        }
        if self.calls.len() >= MAX_NESTING {
            self.halt(&format!("it nests more than {MAX_NESTING} levels deep"), spelling);
            return Flow::default();
        }
        self.calls.push(name.into());
        let flow = evaluate(self, state);
        self.calls.pop();
        flow
    }

    /// Evaluates code of `source`. Code behind the command has a budget of its own, past which it is opaque.
    pub fn within(
        &mut self,
        state: State,
        source: Rc<Source>,
        evaluate: impl FnOnce(&mut Self, State) -> Flow,
    ) -> Flow {
        let outer = std::mem::replace(&mut self.source, source);
        let flow = if self.source.followed && !outer.followed && !self.halted {
            let budget = MAX_SCRIPT_STEPS.min(self.script_steps_left);
            let (steps_left, mut before) = (std::mem::replace(&mut self.steps_left, budget), state.clone());
            let flow = evaluate(self, state);
            self.script_steps_left -= budget - std::mem::replace(&mut self.steps_left, steps_left);
            if std::mem::take(&mut self.halted) {
                self.unread(&mut before, "a script too long to follow", &Spelling::whole(self.source.clone()));
                Flow::next(before, Status::Either)
            } else {
                flow
            }
        } else {
            evaluate(self, state)
        };
        self.source = outer;
        flow
    }

    /// Code that was not read has run in this very shell.
    pub(super) fn unread(&mut self, state: &mut State, what: &str, spelling: &Spelling) {
        self.opaque(state, what, spelling);
        state.variables.unsure = true;
    }

    /// Evaluates the current source's own text.
    pub fn evaluate_source(&mut self, mut state: State) -> Flow {
        let source = self.source.clone();
        if !self.spend(source.text.len() / 64) {
            return Flow::default();
        }
        let (rule, cause) = match syntax::parse(&source.text, state.dialect) {
            Ok(list) => return self.list(state, &list),
            Err(error) => rule_and_cause(error),
        };
        self.uncertain(rule, EffectKind::Unknown, &cause, &Spelling::whole(source.clone()));
        state.variables.unsure = true;
        if !source.followed {
            return Flow::next(state, Status::Either);
        }
        let start = syntax::parse_start(&source.text, state.dialect);
        self.list(state, &start).each(|state| state.status = Status::Either)
    }

    /// Evaluates `code` in this shell, as `eval` does.
    pub fn evaluate_text(&mut self, mut state: State, code: &Arg) -> Flow {
        if code.text.lines().any(|line| {
            line.trim_start().starts_with([text::ANY, text::SECRET]) && line.trim().chars().all(text::is_hole)
        }) {
            self.uncertain("unreadable-code", EffectKind::RunOpaque, "", &code.spelling);
            state.variables.unsure = true;
            state.disk.may_have_more = true;
            state.output.push(&text::unknown());
            return Flow::next(state, Status::Either);
        }
        let mut spelling = code.spelling.clone();
        if self.source.followed && !spelling.source.followed {
            spelling.source = Rc::new(Source { followed: true, ..(*spelling.source).clone() });
        }
        let source = spelling.quoting(code.text.as_str().into());
        self.nested(state, "", &code.spelling, |run, state| run.within(state, source, Self::evaluate_source))
    }

    /// Evaluates the shell script that `path` names in this shell, as `source` does.
    pub fn evaluate_file(&mut self, mut state: State, path: &Arg) -> Flow {
        if matches!(path.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0") || path.text.starts_with("/dev/fd/") {
            let code = path.with(self.read(&mut state, path));
            return self.evaluate_text(state, &code);
        }
        let found = self.locate(&mut state, &path.text, true);
        let Some(script) = found.as_ref().and_then(|found| state.disk.read(found)) else {
            if found.is_some_and(|found| state.disk.exists(&found) == Some(false)) || path.text.is_empty() {
                return Flow::next(state, Status::Failure);
            }
            self.need_detail();
            self.unread(&mut state, &path.text, &path.spelling);
            return Flow::next(state, Status::Either);
        };
        if script.contains(text::is_open) {
            self.need_detail();
        }
        let source = path.spelling.following(&text::shown(&path.text), as_saved_on_unix(&script));
        let outer = state.variables.save("BASH_SOURCE");
        state.variables.set("BASH_SOURCE", Value::list([path.text.clone()]));
        let flow = self
            .nested(state, &path.text, &path.spelling, |run, state| run.within(state, source, Self::evaluate_source));
        flow.map(|end, mut state| {
            state.variables.restore("BASH_SOURCE", outer.clone());
            (if end == End::Return { End::Next } else { end }, state)
        })
    }

    /// A script that the guard's own shell is asked to run. It is followed like any other, but must be readable.
    pub fn evaluate_given_script(&mut self, mut state: State, path: &Arg) -> Flow {
        let found = self.locate(&mut state, &path.text, true).filter(|found| state.disk.kind(found).is_some());
        let fault = match found.map(|found| state.disk.read(&found)) {
            None => None,
            Some(None) => Some(("limit", "the script is over 1 MiB, or cannot be read".to_owned())),
            Some(Some(script)) => syntax::parse(&as_saved_on_unix(&script), state.dialect).err().map(rule_and_cause),
        };
        fault.into_iter().for_each(|(rule, cause)| self.uncertain(rule, EffectKind::Unknown, &cause, &path.spelling));
        self.evaluate_file(state, path)
    }

    /// Gives the text of `source` to a new shell, as a task runner does. `name` tells a task that starts itself.
    pub fn run_task(&mut self, state: &mut State, shell: &Shell, name: &str, source: &Rc<Source>) -> Status {
        let spelling = Spelling::whole(source.clone());
        self.child_shell(state, shell, |run, state| {
            run.nested(state, name, &spelling, |run, state| run.within(state, source.clone(), Self::evaluate_source))
        })
    }

    /// What a task prints, without its final line ends.
    pub fn task_output(&mut self, state: &mut State, shell: &Shell, source: &Rc<Source>) -> String {
        let outer = std::mem::replace(&mut state.output, Output::capture());
        self.run_task(state, shell, "", source);
        let texts = std::mem::replace(&mut state.output, outer).texts();
        text::covering(&texts.iter().map(|text| text.trim_end_matches('\n')).collect::<Vec<_>>())
    }

    /// Sets up a shell that has just started.
    pub fn start_shell(&mut self, state: &mut State, shell: &Shell) {
        state.dialect = shell.dialect;
        shell.options.iter().for_each(|(name, on)| state.options.set(name, *on));
        state.variables.set("0", Value::scalar(shell.name.as_deref().unwrap_or(shell.dialect.name())));
        state.variables.set(ARGUMENTS, Value::list(shell.args.iter().cloned()));
    }

    /// Evaluates in a new shell process. It is given only what is exported.
    pub fn child_shell(
        &mut self,
        state: &mut State,
        shell: &Shell,
        evaluate: impl FnOnce(&mut Self, State) -> Flow,
    ) -> Status {
        self.child(state, |run, parent| {
            let exported = parent
                .functions
                .iter()
                .filter(|(name, _)| parent.variables.save(&format!(".exported {name}"))[0].is_some());
            let functions = exported.map(|(name, definitions)| (name.clone(), definitions.clone())).collect();
            let mut child = State {
                functions,
                variables: parent.variables,
                disk: parent.disk,
                input: parent.input,
                output: parent.output,
                ..State::default()
            };
            let variables = child.variables.keep_exported();
            run.spend(variables / 8);
            child.variables.set("IFS", Value::Unset);
            if run.exported(&mut child, "PWD").is_none() {
                let cwd = child.variables.save(CWD);
                child.variables.restore("PWD", cwd);
            }
            run.start_shell(&mut child, shell);
            if child.options.has("noexec") {
                return Flow::next(child, Status::Either);
            }
            let outer = std::mem::take(&mut run.in_condition);
            let flow = evaluate(run, child);
            run.in_condition = outer;
            flow
        })
    }

    /// Evaluates in another process, and takes from it what outlives it.
    pub fn child(&mut self, state: &mut State, evaluate: impl FnOnce(&mut Self, State) -> Flow) -> Status {
        let ended = joined(self.subshell(state.clone(), evaluate).into_states());
        ended.map_or(Status::Either, |ended| {
            *state = ended;
            state.status
        })
    }
}

fn rule_and_cause(error: SyntaxError) -> (&'static str, String) {
    match error {
        SyntaxError::Invalid(cause) | SyntaxError::Ambiguous(cause) => ("syntax", cause),
        SyntaxError::Limit(cause) => ("limit", cause),
    }
}

/// A script with a byte order mark or Windows line ends is judged as its author meant it. Bash passes over NULs.
fn as_saved_on_unix(script: &Rc<str>) -> Rc<str> {
    if script.contains(['\r', '\0', '\u{feff}']) {
        script.trim_start_matches('\u{feff}').replace('\0', "").replace("\r\n", "\n").into()
    } else {
        script.clone()
    }
}
