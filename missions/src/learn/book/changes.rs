//! How one revision differs from another, and where that widens it.

use std::collections::BTreeSet;
use std::fmt;

use groundstop_policies::PathSet;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::learn::contract::Terms;
use crate::learn::meaning::footprint::HISTORY;
use crate::learn::scope::{Refusal, Scope};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Write,
    Host,
    Secret,
    Tokens,
    Brief,
    Example,
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl Part {
    pub const LISTS: [Self; 3] = [Self::Write, Self::Host, Self::Secret];

    pub fn refused(refusal: &Refusal) -> (Self, &str) {
        match refusal {
            Refusal::Write(path) => (Self::Write, path),
            Refusal::Host(host) => (Self::Host, host),
            Refusal::Secret(secret) => (Self::Secret, secret),
            Refusal::Tokens => (Self::Tokens, "over the ceiling"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub part: Part,
    /// Or else removed.
    pub added: bool,
    pub text: String,
    /// It allows something that was not allowed.
    pub widens: bool,
}

pub(super) fn lists(scope: &Scope) -> [(Part, &BTreeSet<String>); 3] {
    [(Part::Write, &scope.writable), (Part::Host, &scope.hosts), (Part::Secret, &scope.secrets)]
}

pub(super) fn between(old: &Terms, new: &Terms) -> Vec<Change> {
    let change = |part, added, text: &str, widens| Change { part, added, text: text.to_owned(), widens };
    let mut changes = Vec::new();
    for ((part, before), (_, after)) in lists(&old.scope).into_iter().zip(lists(&new.scope)) {
        changes.extend(before.difference(after).map(|item| change(part, false, item, false)));
        let widens = |item| part != Part::Write || !covers(before, item);
        changes.extend(after.difference(before).map(|item| change(part, true, item, widens(item))));
    }
    let (before, after) = (old.scope.tokens, new.scope.tokens);
    if before != after {
        changes.push(change(Part::Tokens, false, &before.to_string(), false));
        changes.push(change(Part::Tokens, true, &after.to_string(), after > before));
    }
    let (before, after): (Vec<_>, Vec<_>) = (old.brief.lines().collect(), new.brief.lines().collect());
    let lines = TextDiff::from_slices(&before, &after);
    let lines = lines.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
    changes.extend(lines.map(|line| change(Part::Brief, line.tag() == ChangeTag::Insert, line.value(), false)));
    let (before, after): (BTreeSet<_>, BTreeSet<_>) = (old.examples.iter().collect(), new.examples.iter().collect());
    changes.extend(before.difference(&after).map(|example| change(Part::Example, false, example, false)));
    changes.extend(after.difference(&before).map(|example| change(Part::Example, true, example, false)));
    changes
}

/// Whether all that `pattern` matches was writable. Where two patterns would have to be compared, it is taken not to be.
fn covers(writable: &BTreeSet<String>, pattern: &str) -> bool {
    let is_plain = |pattern: &str| !pattern.contains(['*', '?']);
    // `.git` leaves out hooks and settings, which a path within it may take in.
    !pattern.split('/').any(|name| name == HISTORY)
        && PathSet::of(writable.iter().filter(|old| is_plain(old) || is_plain(pattern))).contains(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_is_not_marked_as_wider_matches_nothing_new() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut path = |names: &[&str]| {
            (0..random.usize(1..4)).filter_map(|_| random.choice(names).copied()).collect::<Vec<_>>().join("/")
        };
        let (patterns, mut narrower) = (["a", "b", "ab", "*", "**", "?", "a*"], 0);
        for _ in 0..3000 {
            let (old, new) = (path(&patterns), path(&patterns));
            if covers(&[old.clone()].into(), &new) {
                narrower += 1;
                for file in (0..20).map(|_| path(&["a", "b", "ab"])) {
                    assert!(!PathSet::of([&new]).contains(&file) || PathSet::of([&old]).contains(&file), "{old} {new}");
                }
            }
        }
        assert!(narrower > 100);
    }
}
