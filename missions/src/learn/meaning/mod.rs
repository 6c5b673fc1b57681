//! What prompts mean: which are one task, and which contract a new one belongs to.

mod clauses;
pub(super) mod cluster;
mod embed;
pub(super) mod footprint;
mod parts;
mod router;
pub(super) mod space;
pub(super) mod words;

pub use embed::{Embed, Embedder, Error, Model, STANDARD_MODEL};
pub use parts::{Part, route};
pub use router::{Route, Router};

use super::run::{Ending, Run};

/// A longer prompt is not embedded: it matches nothing, and nothing is learned from it.
pub const MAX_PROMPT_BYTES: usize = 32 * 1024;
/// How many of the latest observed runs count. Clustering compares every pair.
const MAX_RUNS: usize = 1000;

/// The runs that show what a prompt needs: each began a thread, was bound by nothing, finished and was seen whole.
pub(super) fn observed(runs: &[Run]) -> Vec<&Run> {
    let mut observed: Vec<_> = runs
        .iter()
        .filter(|run| run.contract.is_none() && run.follows.is_none())
        .filter(|run| run.ending == Ending::Completed && run.observation.gap.is_none())
        .filter(|run| can_embed(asked(run)))
        .collect();
    observed.split_off(observed.len().saturating_sub(MAX_RUNS))
}

/// A run's prompt, without the context that it was given as one part of a request.
pub(super) fn asked(run: &Run) -> &str {
    run.prompt.split(parts::CONTEXT).next().unwrap_or_default().trim()
}

pub(super) fn can_embed(prompt: &str) -> bool {
    prompt.len() <= MAX_PROMPT_BYTES && prompt.contains(char::is_alphanumeric)
}
