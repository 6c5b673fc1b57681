//! A simple command: its assignments, and the alias, function, builtin or program that it names.

use std::rc::Rc;

use super::expand::Expanded;
use super::redirects::Printing;
use super::state::Function;
use super::variables::{ARGUMENTS, Alternatives, Binding, Inherited};
use super::{End, Flow, Run, State, Status, Value};
use crate::arg::{Arg, Spelling};
use crate::effect::Scope;
use crate::syntax::{Assignment, Command, RedirectKind, Statement, Word};
use crate::{Dialect, programs, text};

impl Run<'_> {
    pub(super) fn simple(
        &mut self,
        mut state: State,
        statement: &Statement,
        assignments: &[Assignment],
        words: &[Word],
    ) -> Flow {
        let abort = |state: State| Flow::of(End::Exit, state.with_status(Status::Failure));
        let Ok(args) = self.words(&mut state, words) else { return abort(state) };
        let Some(name) = args.first() else {
            return match self.assign_all(&mut state, assignments, words) {
                Ok(()) => self
                    .redirected(state, &statement.redirects, Printing::Literal, |_, state| Flow::of(End::Next, state)),
                Err(_) => abort(state),
            };
        };
        if name.text == "exec" && args.len() == 1 {
            return self.redirect_for_good(state, &statement.redirects);
        }
        let spelling = self.spelling(statement.span);
        let printing = self.printing(&mut state, statement, &args);
        let outer = self.writer;
        if !statement.redirects.is_empty() {
            self.writer = crate::judge::Writer::of_output(name.file_name());
        }
        let flow = self.redirected(state, &statement.redirects, printing, |run, mut state| {
            run.writer = outer;
            let saved: Vec<(&str, Alternatives)> =
                assignments.iter().map(|it| (it.name.as_str(), state.variables.save(&it.name))).collect();
            for assignment in assignments {
                if run.assignment(&mut state, assignment).is_err() {
                    return abort(state);
                }
                let value = run.value(&mut state, &assignment.name);
                state.variables.bind(&assignment.name, Binding { value, exported: true });
            }
            let flow = match words.first().and_then(Word::bare).and_then(|name| run.alias(&mut state, name)) {
                Some(alias) => run.call_alias(state, &alias, &args),
                None => run.call(state, &args, &spelling),
            };
            flow.each(|state| {
                saved.iter().rev().for_each(|(name, before)| state.variables.restore(name, before.clone()))
            })
        });
        self.writer = outer;
        flow.each(|state| state.variables.set("_", Value::scalar(args.last().map_or("", |last| &last.text))))
    }

    /// A program whose output goes to a file is taken to read the files that it names.
    fn printing(&mut self, state: &mut State, statement: &Statement, args: &[Arg]) -> Printing {
        let has = |kind| statement.redirects.iter().any(|redirect| redirect.kind == kind);
        let is_substituted = !self.recent_reads().is_empty() || args.iter().any(|arg| !text::is_known(&arg.text));
        match args.first().map(|name| name.text.as_str()) {
            Some(":" | "true" | "echo" | "printf") if is_substituted => return Printing::Substitutions,
            Some(":" | "true" | "echo" | "printf") => return Printing::Literal,
            Some("cat") if args.len() == 1 && has(RedirectKind::Document) => return Printing::Substitutions,
            _ => {}
        }
        for arg in args.iter().skip(1).rev().take(4).filter(|_| has(RedirectKind::Write)) {
            // `git show HEAD:file > file` discards its edits. `:2:file` is one side of a conflict.
            let stored = arg.text.split_once(':').filter(|_| args[0].file_name() == "git");
            let file = self
                .locate(state, stored.map_or(&arg.text, |(_, file)| file), true)
                .filter(|path| state.disk.kind(path) == Some(crate::disk::Kind::File));
            self.reads.extend(file);
        }
        Printing::Files
    }

    /// Assignments with no command. The status is that of the last substitution, if there is one.
    fn assign_all(&mut self, state: &mut State, assignments: &[Assignment], words: &[Word]) -> Expanded<()> {
        for assignment in assignments {
            self.assignment(state, assignment)?;
        }
        if !assignments.iter().any(Assignment::substitutes) && !words.iter().any(Word::substitutes) {
            state.status = Status::Success;
        }
        Ok(())
    }

    fn alias(&mut self, state: &mut State, name: &str) -> Option<String> {
        let key = format!("alias {name}");
        if self.calls.iter().any(|running| **running == key) {
            return None;
        }
        let expands = state.dialect != Dialect::Bash || state.options.has("expandaliases");
        let defined = expands.then(|| self.value(state, &format!(".{key}")).first().map(str::to_owned)).flatten();
        defined
            .or_else(|| (state.variables.inherited == Inherited::All).then(|| self.context.environment.alias(name))?)
    }

    fn call_alias(&mut self, state: State, alias: &str, args: &[Arg]) -> Flow {
        let Some((name, rest)) = args.split_first() else { return Flow::next(state, Status::Success) };
        let words: String = rest.iter().map(|arg| format!(" {}", shell_words::quote(&arg.text))).collect();
        // The operands keep their place in the command only as text, so whether they were found is noted apart.
        let outer = self.sweeping;
        let code = name.with(format!("{alias}{words}"));
        let swept = rest.iter().any(|arg| arg.scope > Scope::Named);
        let flow = self.nested(state, &format!("alias {}", name.text), &name.spelling, |run, mut state| {
            if !swept {
                return run.evaluate_text(state, &code);
            }
            run.sweeping = true;
            state.variables.set("__operands", Value::list(rest.iter().map(|arg| arg.text.clone())));
            run.evaluate_text(state, &name.with(format!("{alias} \"${{__operands[@]}}\"")))
        });
        self.sweeping = outer;
        flow
    }

    /// Runs a function, a builtin or a program.
    pub(super) fn call(&mut self, mut state: State, args: &[Arg], spelling: &Spelling) -> Flow {
        let Some(name) = args.first() else { return Flow::next(state, Status::Success) };
        let definitions = match state.functions.get(name.text.as_str()) {
            Some(definitions) => definitions.to_vec(),
            None => vec![self.inherited_function(&mut state, name)],
        };
        let mut flow = Flow::default();
        for definition in definitions {
            flow.merge(match definition {
                Some(function) => self.call_function(state.clone(), &function, args),
                None => self.call_command(state.clone(), args, spelling),
            });
        }
        flow
    }

    /// Runs a builtin or a program, passing over functions as `command` does.
    pub(super) fn call_command(&mut self, state: State, args: &[Arg], spelling: &Spelling) -> Flow {
        if !self.spend_on_words(args.len()) {
            return Flow::default();
        }
        self.builtin(state, args, spelling).unwrap_or_else(|mut state| {
            let status = programs::execute(self, &mut state, args, spelling);
            let Some(failed) = state.disk.if_failed.take() else { return Flow::next(*state, status) };
            let mut flow = Flow::next(State { disk: Rc::unwrap_or_clone(failed), ..(*state).clone() }, Status::Failure);
            flow.add(End::Next, state.with_status(Status::Success));
            flow
        })
    }

    /// A function that the shell had before the command began.
    fn inherited_function(&mut self, state: &mut State, name: &Arg) -> Option<Function> {
        let is_plain = !name.text.is_empty() && !name.text.contains(['/', '=', '\0']);
        let body = (is_plain && state.variables.inherited != Inherited::Nothing)
            .then(|| self.context.environment.function(&name.text))??;
        let source = name.spelling.following(&format!("function {}", name.text), body.into());
        let body = match crate::syntax::parse(&source.text, state.dialect) {
            Ok(list) => Statement::plain(Command::Group(list), Spelling::whole(source.clone()).span),
            Err(_) => {
                self.opaque(state, &name.text, &name.spelling);
                return None;
            }
        };
        Some(Function { body: Rc::new(body), source })
    }

    fn call_function(&mut self, mut state: State, function: &Function, args: &[Arg]) -> Flow {
        let Some((name, rest)) = args.split_first() else { return Flow::next(state, Status::Success) };
        let (arguments, hidden) = (state.variables.save(ARGUMENTS), std::mem::take(&mut state.hidden));
        state.variables.set(ARGUMENTS, Value::list(rest.iter().map(|arg| arg.text.clone())));
        let outer = (self.sweeping, std::mem::take(&mut self.loops));
        self.sweeping |= rest.iter().any(|arg| arg.scope > Scope::Named);
        // A function from a file is blamed on the call, not on the line that loaded the file.
        let source = function.source.anchored_at(&name.spelling);
        let flow = self.nested(state, &name.text, &name.spelling, |run, state| {
            run.within(state, source, |run, state| run.statement(state, &function.body))
        });
        (self.sweeping, self.loops) = outer;
        flow.map(|end, mut state| {
            for (name, before) in std::mem::replace(&mut state.hidden, hidden.clone()) {
                state.variables.restore(&name, before);
            }
            state.variables.restore(ARGUMENTS, arguments.clone());
            (if end == End::Exit { end } else { End::Next }, state)
        })
    }
}
