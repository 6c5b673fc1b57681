//! The values that a thread's counter took, by which a copy of them is known.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use groundstop_agents::transcript::Tokens;
use jiff::Timestamp;

#[derive(Default)]
pub(super) struct Trail {
    /// Each value's digest, and the millisecond at which it was reached.
    steps: Vec<(u64, i64)>,
    first: HashMap<u64, usize>,
}

impl Trail {
    pub fn push(&mut self, total: Tokens, time: Option<Timestamp>) {
        let value = digest(total);
        if self.steps.last().is_none_or(|(last, _)| *last != value) {
            self.first.entry(value).or_insert(self.steps.len());
            self.steps.push((value, time.map_or(i64::MIN, Timestamp::as_millisecond)));
        }
    }

    pub fn has(&self, total: Tokens) -> bool {
        self.first.contains_key(&digest(total))
    }

    /// The step at which the counter stood at `total`, for a copy that has come as far as the step `from`.
    pub fn find(&self, total: Tokens, from: usize) -> Option<usize> {
        let value = digest(total);
        let near = (from..=from + 1).find(|at| self.steps.get(*at).is_some_and(|(it, _)| *it == value));
        near.or_else(|| self.first.get(&value).copied().filter(|at| *at > from))
    }

    pub fn was_reached_by(&self, step: usize, time: Timestamp) -> bool {
        self.steps.get(step).is_some_and(|(_, reached)| *reached <= time.as_millisecond())
    }
}

/// Eight bytes stand for a request, so that memory stays small. Among a million, the odds of a clash are 1 in 30 million.
pub(super) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
