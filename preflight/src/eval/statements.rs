//! Lists, pipelines, branches and subshells.

use std::rc::Rc;

use super::redirects::Printing;
use super::state::Function;
use super::streams::Output;
use super::{End, Flow, Input, Run, State, Status, joined};
use crate::limits::MAX_NESTING;
use crate::syntax::{Arm, ArmEnd, Command, List, Statement, Word};
use crate::{Dialect, text};

/// Statements inside statements, through every function and script. It keeps evaluation within the stack.
const MAX_STATEMENT_DEPTH: usize = 6 * MAX_NESTING;

impl Run<'_> {
    pub(super) fn list(&mut self, state: State, list: &[Statement]) -> Flow {
        if list.is_empty() {
            return Flow::next(state, Status::Success);
        }
        let (mut flow, reads_from) = (Flow::of(End::Next, state), self.reads_from);
        for statement in list {
            // `cd x; [ $? = 0 ] || exit` ties the status to the state, so the two ways are kept apart.
            let keep_apart = flow.len() > 1 && self.spelling(statement.span).written().contains("$?");
            let states = if keep_apart { flow.take_each(End::Next) } else { Vec::from_iter(flow.take(End::Next)) };
            if states.is_empty() {
                break;
            }
            for state in states {
                self.reads_from = self.reads.len();
                flow.merge(self.statement(state, statement));
            }
        }
        self.reads_from = reads_from;
        flow
    }

    pub(super) fn statement(&mut self, state: State, statement: &Statement) -> Flow {
        if self.nesting >= MAX_STATEMENT_DEPTH {
            self.halt(&format!("it nests more than {MAX_NESTING} levels deep"), &self.spelling(statement.span));
        }
        if !self.spend(1) {
            return Flow::default();
        }
        self.nesting += 1;
        let flow = if statement.background {
            // The next command may come before or after its effects.
            let mut flow = self.subshell(state.clone(), |run, state| run.foreground(state, statement));
            flow.add(End::Next, state.clone());
            Flow::next(flow.take(End::Next).unwrap_or(state), Status::Success)
        } else if statement.negated {
            let flow = self.as_condition(|run| run.foreground(state, statement));
            flow.map(|end, state| {
                (end, if end == End::Next { State { status: state.status.negated(), ..state } } else { state })
            })
        } else {
            self.foreground(state, statement)
        };
        self.nesting -= 1;
        flow
    }

    fn foreground(&mut self, state: State, statement: &Statement) -> Flow {
        let mut flow = match &statement.command {
            Command::Simple { assignments, words } => {
                self.each_choice(state, |run, state| run.simple(state, statement, assignments, words))
            }
            _ if statement.redirects.is_empty() => self.command(state, statement),
            _ => self.each_choice(state, |run, state| {
                run.redirected(state, &statement.redirects, Printing::Files, |run, state| run.command(state, statement))
            }),
        };
        let can_end_shell = matches!(
            statement.command,
            Command::Simple { .. }
                | Command::Pipeline(_)
                | Command::Subshell(_)
                | Command::Test(_)
                | Command::Arithmetic(_)
        );
        if can_end_shell && !self.in_condition {
            for state in flow.take_each(End::Next) {
                if state.status == Status::Success || !state.options.has("errexit") {
                    flow.add(End::Next, state);
                    continue;
                }
                if state.status == Status::Either {
                    flow.add(End::Next, state.clone().with_status(Status::Success));
                }
                flow.add(End::Exit, state.with_status(Status::Failure));
            }
        }
        flow
    }

    fn command(&mut self, mut state: State, statement: &Statement) -> Flow {
        match &statement.command {
            Command::Simple { assignments, words } => self.simple(state, statement, assignments, words),
            Command::Declare { keyword, words, assignments } => {
                self.each_choice(state, |run, state| run.declaration(state, keyword, words, assignments))
            }
            Command::AndOr { first, rest } => self.and_or(state, first, rest),
            Command::Pipeline(stages) => self.pipeline(state, stages),
            Command::Group(body) => self.list(state, body),
            Command::Subshell(body) => self.subshell(state, |run, state| run.list(state, body)),
            Command::If { branches, otherwise } => self.branches(state, branches, otherwise),
            Command::For { name, words, body } => {
                self.each_choice(state, |run, state| run.for_loop(state, Some(name), words, body, true))
            }
            Command::Repeat { name, words, body } => {
                self.each_choice(state, |run, state| run.for_loop(state, name.as_deref(), words, body, false))
            }
            Command::While { condition, until, body, step } => self.while_loop(state, condition, *until, body, step),
            Command::Case { subject, arms } => self.each_choice(state, |run, state| run.case(state, subject, arms)),
            Command::Arithmetic(word) => self.expanding(state, |run, state| {
                let expression = run.text(state, &word.parts)?;
                Ok(run.arithmetic(state, &expression).map(|value| value != 0).into())
            }),
            Command::Test(test) => self.expanding(state, |run, state| Ok(run.conditional(state, test)?.into())),
            Command::Function { names, body } => {
                for name in names {
                    let function = Function { body: body.clone(), source: self.source.clone() };
                    state.functions.insert(name.as_str().into(), Rc::new([Some(function)]));
                }
                Flow::next(state, Status::Success)
            }
        }
    }

    pub(super) fn as_condition<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_condition, true);
        let result = evaluate(self);
        self.untested.clear();
        self.in_condition = outer;
        result
    }

    fn and_or(&mut self, state: State, first: &Statement, rest: &[(bool, Statement)]) -> Flow {
        let mut flow = self.as_condition(|run| run.statement(state, first));
        for (index, (on_success, statement)) in rest.iter().enumerate() {
            let (succeeded, failed) = flow.split();
            let (goes_on, skips) = if *on_success { (succeeded, failed) } else { (failed, succeeded) };
            skips.into_iter().for_each(|state| flow.add(End::Next, state));
            if let Some(state) = goes_on {
                let is_last = index + 1 == rest.len();
                flow.merge(if is_last {
                    self.statement(state, statement)
                } else {
                    self.as_condition(|run| run.statement(state, statement))
                });
            }
        }
        flow
    }

    fn branches(&mut self, mut state: State, branches: &[(List, List)], otherwise: &List) -> Flow {
        let mut flow = Flow::default();
        for (condition, body) in branches {
            let mut tested = self.as_condition(|run| run.list(state, condition));
            let (succeeded, failed) = tested.split();
            flow.merge(tested);
            if let Some(state) = succeeded {
                flow.merge(self.list(state, body));
            }
            let Some(failed) = failed else { return flow };
            state = failed;
        }
        flow.merge(self.list(state, otherwise));
        flow
    }

    fn case(&mut self, mut state: State, subject: &Word, arms: &[Arm]) -> Flow {
        let Ok(subject) = self.string(&mut state, subject) else { return Flow::of(End::Exit, state) };
        self.untested.clear();
        let (mut flow, mut unmatched, mut falling) = (Flow::default(), Some(state), None);
        for arm in arms {
            let mut entering = Vec::from_iter(falling.take());
            if let Some(mut state) = unmatched.take() {
                let mut matched = Some(false);
                for pattern in &arm.patterns {
                    let pattern = self.pattern(&mut state, &pattern.parts).unwrap_or_else(|_| text::unknown());
                    matched = super::conditions::either(matched, super::conditions::matches(&pattern, &subject));
                }
                entering.extend((matched != Some(false)).then(|| state.clone()));
                unmatched = (matched != Some(true)).then_some(state);
            }
            let Some(state) = joined(entering) else { continue };
            let mut ran = self.list(state, &arm.body);
            match arm.end {
                ArmEnd::Stop => {}
                ArmEnd::FallThrough => falling = ran.take(End::Next),
                ArmEnd::KeepMatching => unmatched = joined(unmatched.into_iter().chain(ran.take(End::Next))),
            }
            flow.merge(ran);
        }
        unmatched
            .map(|state| state.with_status(Status::Success))
            .into_iter()
            .chain(falling)
            .for_each(|state| flow.add(End::Next, state));
        flow
    }

    fn pipeline(&mut self, mut state: State, stages: &[Statement]) -> Flow {
        let Some((last, earlier)) = stages.split_last() else { return Flow::next(state, Status::Success) };
        let (input, output) = (state.input.clone(), state.output.clone());
        let mut earlier_status = Status::Success;
        for stage in earlier {
            state.output = Output::capture();
            let Some(after) = self.subshell(state, |run, state| run.statement(state, stage)).take(End::Next) else {
                return Flow::default();
            };
            // A stage whose reader has gone is killed.
            earlier_status = earlier_status.and(after.status.join(Status::Failure));
            state = State { input: Input::of(after.output.texts()), ..after };
        }
        state.output = output;
        let pipefail = state.options.has("pipefail");
        let flow = if state.dialect == Dialect::Zsh || state.options.has("lastpipe") {
            self.statement(state, last)
        } else {
            self.subshell(state, |run, state| run.statement(state, last))
        };
        flow.map(|end, state| {
            let status = if pipefail && end == End::Next { state.status.and(earlier_status) } else { state.status };
            (end, State { input: input.clone(), status, ..state })
        })
    }

    /// Evaluates in a copy of the shell. Only changes to the disk and the streams come back.
    pub fn subshell(&mut self, state: State, evaluate: impl FnOnce(&mut Self, State) -> Flow) -> Flow {
        let flow = evaluate(self, State { traps: Rc::default(), ..state.clone() });
        let mut after = Flow::default();
        for last in flow.into_states() {
            let mut parent = state.clone();
            parent.outlive(self.run_traps(last));
            after.add(End::Next, parent);
        }
        after
    }

    /// Every handler is taken to run when the shell ends, with the variables as they are then.
    fn run_traps(&mut self, mut state: State) -> State {
        // A handler may exit with a status of its own.
        let may_exit = self.is_looking_back() && state.traps.iter().any(|(_, handler)| handler.text.contains("exit"));
        let status = if may_exit { Status::Either } else { state.status };
        for (signal, handler) in std::mem::take(&mut state.traps).iter() {
            let handle = |run: &mut Self, state: State| run.as_condition(|run| run.evaluate_text(state, handler));
            let flow = self.nested(state.clone(), super::TRAP, &handler.spelling, handle);
            let may_not_run = (signal != "EXIT").then(|| state.clone());
            state = joined(flow.into_states().chain(may_not_run)).unwrap_or(state);
        }
        state.with_status(status)
    }
}
