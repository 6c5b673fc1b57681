//! What a run may do, and what one did.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Paths are from the top of the workspace, unless they start with `/` or `~/`. A host is `name:port`. A secret is a
/// variable's name, or the path of a file, which has a `/` in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// Patterns, as in a mission. If there are none, nothing may be written.
    pub writable: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub secrets: BTreeSet<String>,
    /// For one turn, with its subagents.
    pub tokens: u64,
}

/// Spelt as in a [`Scope`]. It holds no secret's value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub read: BTreeSet<String>,
    /// Made, changed or removed.
    pub written: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub secrets_given: BTreeSet<String>,
    /// Those of them that the run was seen to need.
    pub secrets_used: BTreeSet<String>,
    pub tokens: u64,
    pub refusals: BTreeSet<Refusal>,
    /// Why some of what it did may be missing here. No scope is learned from such a run.
    pub gap: Option<String>,
}

/// Something that a contract did not allow.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Write(String),
    Host(String),
    Secret(String),
    Tokens,
}

impl Refusal {
    /// The path, host or secret.
    pub(super) fn item_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Write(item) | Self::Host(item) | Self::Secret(item) => Some(item),
            Self::Tokens => None,
        }
    }
}
