//! A contract: a mission that was learned.

use serde::{Deserialize, Serialize};

use super::scope::Scope;

/// What one revision of a contract says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub name: String,
    /// Told to the agent before the prompt.
    pub brief: String,
    /// The prompts that it was learned from. New ones are routed by them.
    pub examples: Vec<String>,
    pub scope: Scope,
}
