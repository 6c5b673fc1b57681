//! Contracts from observed runs, and new revisions from what happened under one. A person approves each.

mod brief;
mod name;
mod paths;
mod refine;

use std::collections::BTreeSet;

use groundstop_evidence::RecordId;

use super::contract::Terms;
use super::meaning::footprint::Footprint;
use super::meaning::space::Similarities;
use super::meaning::words::wording;
use super::meaning::{Embed, Error, asked, cluster, observed};
use super::run::Run;
use super::scope::Scope;

pub use refine::refinements;

/// How often a task must have been observed.
pub const MIN_RUNS: usize = 3;
const MAX_EXAMPLES: usize = 30;
/// A run that took this many times the tokens of any other is an odd one.
const ODD_TOKENS: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub terms: Terms,
    /// A sentence for the person who decides.
    pub reason: String,
    /// Those that it was learned from.
    pub runs: Vec<RecordId>,
}

struct Task {
    members: Vec<usize>,
    allowed: Footprint,
    wordings: BTreeSet<String>,
}

/// A contract for each task that recurs in `runs`, which are oldest first, unless one of `existing` has that task.
pub fn contracts(embedder: &mut dyn Embed, runs: &[Run], existing: &[Terms]) -> Result<Vec<Proposal>, Error> {
    let runs = observed(runs);
    if runs.len() < MIN_RUNS {
        return Ok(Vec::new());
    }
    let prompts: Vec<_> = runs.iter().map(|run| asked(run)).collect();
    let used: Vec<_> = runs.iter().map(|run| Footprint::used(&run.observation)).collect();
    let tokens: Vec<_> = runs.iter().map(|run| run.observation.tokens).collect();
    let similarities = Similarities::of(embedder, &prompts)?;
    let tasks = cluster::tasks(&prompts, &used, &similarities).into_iter().filter_map(|members| {
        let (members, allowed) = without_odd_runs(members, &used, &tokens)?;
        Some(Task { wordings: members.iter().map(|&at| wording(prompts[at])).collect(), members, allowed })
    });
    let tasks: Vec<_> = tasks.collect();
    let mut names: BTreeSet<_> = existing.iter().map(|terms| terms.name.clone()).collect();
    let mut proposals = Vec::new();
    for task in &tasks {
        if existing.iter().any(|terms| task.is_that_of(terms)) || tasks.iter().any(|other| task.is_short_form_of(other))
        {
            continue;
        }
        let asked: Vec<_> = task.members.iter().map(|&at| prompts[at]).collect();
        let typical = prompts[similarities.most_typical(&task.members)];
        let most = task.members.iter().map(|&at| tokens[at]).max().unwrap_or_default();
        let Footprint { paths: writable, hosts, secrets } = task.allowed.clone();
        let scope = Scope { writable, hosts, secrets, tokens: ceiling(most) };
        let name = name::name(typical, &asked, &names);
        names.insert(name.clone());
        let examples = latest_distinct(&asked);
        let brief = brief::brief(embedder, typical, &examples, &scope)?;
        let count = asked.len();
        proposals.push(Proposal {
            terms: Terms { name, brief, examples: examples.into_iter().map(str::to_owned).collect(), scope },
            reason: format!(
                "Learned from {count} runs. The costliest took {most} tokens; the ceiling is half as much again."
            ),
            runs: task.members.iter().map(|&at| runs[at].id).collect(),
        });
    }
    Ok(proposals)
}

impl Task {
    fn is_that_of(&self, terms: &Terms) -> bool {
        let examples: BTreeSet<_> = terms.examples.iter().map(|example| wording(example)).collect();
        self.wordings.intersection(&examples).count() * 2 > self.wordings.len().min(examples.len())
    }

    /// Whether these are the runs of `other` that found nothing to do: the same words, and less used.
    fn is_short_form_of(&self, other: &Self) -> bool {
        self.allowed != other.allowed
            && self.allowed.is_within(&other.allowed)
            && self.wordings.intersection(&other.wordings).count() * 2 > self.wordings.len()
    }
}

/// The runs that need nothing which only one of them used, and what they need. `None` if too few are left.
fn without_odd_runs(mut members: Vec<usize>, used: &[Footprint], tokens: &[u64]) -> Option<(Vec<usize>, Footprint)> {
    while members.len() >= MIN_RUNS {
        let paths = paths::patterns(&members.iter().map(|&at| &used[at].paths).collect::<Vec<_>>());
        // The runs of a task agree in their hosts and secrets.
        let allowed = Footprint { paths, ..used[members[0]].clone() };
        let mut costs: Vec<_> = members.iter().map(|&at| tokens[at]).collect();
        costs.sort_unstable();
        let (count, usual) = (members.len(), costs[costs.len() - 2].saturating_mul(ODD_TOKENS));
        members.retain(|&at| tokens[at] <= usual && used[at].is_within(&allowed));
        if members.len() == count {
            return Some((members, allowed));
        }
    }
    None
}

/// Half as much again, up to the next thousand. TOML's integers are signed.
fn ceiling(tokens: u64) -> u64 {
    tokens.saturating_add(tokens / 2).clamp(1, i64::MAX as u64 / 2).next_multiple_of(1000)
}

fn latest_distinct<'p>(prompts: &[&'p str]) -> Vec<&'p str> {
    let mut seen = BTreeSet::new();
    let mut latest: Vec<_> =
        prompts.iter().rev().copied().filter(|&prompt| seen.insert(prompt)).take(MAX_EXAMPLES).collect();
    latest.reverse();
    latest
}
