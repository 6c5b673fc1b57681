//! Loops: round by round while each can be decided, and until nothing changes when not.

use super::{End, Flow, Run, State, Status, Value, joined};
use crate::effect::Scope;
use crate::syntax::{List, Word};
use crate::text;

/// Rounds of a counting loop that are worth telling apart.
const MAX_EXACT_ROUNDS: usize = 256;
/// Undecided rounds after which changing variables are generalised, and after which they are unknown.
const WIDEN_AFTER: usize = 3;
const GIVE_UP_AFTER: usize = 6;
/// What joining and comparing states costs each round.
const ROUND_STEPS: usize = 24;

/// Puts in `out` the ways in which a loop's body leaves the loop, and returns the state for the next round.
fn after_round(mut body: Flow, out: &mut Flow) -> Option<State> {
    let again = joined(body.take_each(End::Next).into_iter().chain(body.take_each(End::Continue(1))));
    out.merge(body.map(|end, state| match end {
        End::Break(1) => (End::Next, state),
        End::Break(levels) => (End::Break(levels - 1), state),
        End::Continue(levels) => (End::Continue(levels - 1), state),
        _ => (end, state),
    }));
    again
}

impl Run<'_> {
    /// With `once_each` the body runs once for each word; otherwise any number of times.
    pub(super) fn for_loop(
        &mut self,
        mut state: State,
        name: Option<&str>,
        words: &[Word],
        body: &List,
        once_each: bool,
    ) -> Flow {
        let Ok(mut items) = self.words(&mut state, words) else { return Flow::of(End::Exit, state) };
        if items.len() > MAX_EXACT_ROUNDS && items.iter().all(|item| item.text.parse::<i64>().is_ok()) {
            items = vec![items[0].with(text::DIGITS)];
        }
        // The first round still sees the status of the command before the loop.
        let status = if items.is_empty() { Status::Success } else { state.status };
        let outer = self.sweeping;
        self.loops += 1;
        let (mut out, mut current) = (Flow::default(), Some(state.with_status(status)));
        for item in &items {
            let Some(state) = current.take() else { break };
            self.sweeping = outer || item.scope > Scope::Named;
            let round = |run: &mut Self, mut state: State, out: &mut Flow| {
                name.into_iter().for_each(|name| run.assign(&mut state, name, Value::scalar(&item.text)));
                after_round(run.list(state, body), out)
            };
            if once_each && text::is_definite(&item.text) {
                current = round(self, state, &mut out);
            } else {
                // A word with a hole may stand for any number of words.
                let mut ends = Vec::new();
                self.repeat(state, |run, state| {
                    ends.push(state.clone());
                    (round(run, state, &mut out), false)
                });
                current = joined(ends);
            }
        }
        (self.sweeping, self.loops) = (outer, self.loops - 1);
        current.into_iter().for_each(|state| out.add(End::Next, state));
        out
    }

    pub(super) fn while_loop(&mut self, state: State, condition: &List, until: bool, body: &List, step: &List) -> Flow {
        let (outer, mut out) = (self.sweeping, Flow::default());
        let reads_lines = condition
            .iter()
            .any(|test| self.spelling(test.span).written().split_whitespace().any(|word| word == "read"));
        self.sweeping |= reads_lines;
        self.loops += 1;
        let last = self.repeat(state, |run, state| {
            let mut tested = run.as_condition(|run| run.list(state, condition));
            let (succeeded, failed) = tested.split();
            let (goes_on, stops) = if until { (failed, succeeded) } else { (succeeded, failed) };
            let mut leaving = Flow::default();
            after_round(tested, &mut leaving);
            stops.into_iter().for_each(|state| leaving.add(End::Next, state.with_status(Status::Either)));
            let again = goes_on.and_then(|state| after_round(run.list(state, body), &mut leaving));
            let again = again.and_then(|state| run.as_condition(|run| run.list(state, step)).take(End::Next));
            let stops = leaving.take_each(End::Next);
            let is_decided = stops.is_empty();
            stops.into_iter().for_each(|state| out.add(End::Next, state));
            out.merge(leaving);
            (again, is_decided)
        });
        // An endless loop ends by a signal, which runs the traps.
        last.into_iter().for_each(|state| out.add(End::Exit, state));
        (self.sweeping, self.loops) = (outer, self.loops - 1);
        out
    }

    /// Runs `round` until it gives no next state or nothing changes. It also says whether going on was certain.
    fn repeat(
        &mut self,
        mut state: State,
        mut round: impl FnMut(&mut Self, State) -> (Option<State>, bool),
    ) -> Option<State> {
        let (mut decided, mut undecided) = (0, 0);
        loop {
            self.spend(ROUND_STEPS);
            let (next, is_decided) = round(self, state.clone());
            let mut next = next?;
            if next.input.position() > state.input.position() {
                state = next;
                continue;
            }
            decided += 1;
            if !is_decided || decided > MAX_EXACT_ROUNDS {
                undecided += 1;
                let mut both = state.clone();
                both.join(&next);
                if undecided >= WIDEN_AFTER {
                    both.variables.widen(&state.variables, undecided >= GIVE_UP_AFTER);
                }
                next = both;
            }
            // The second round is the first to see what a round leaves on the disk.
            if decided >= 2 && next.variables.same_as(&state.variables) || undecided > GIVE_UP_AFTER + 1 {
                return Some(next);
            }
            state = next;
        }
    }
}
