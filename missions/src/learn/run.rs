//! One turn of `groundstop run`, as it is kept.

use groundstop_evidence::RecordId;
use serde::{Deserialize, Serialize};

use super::scope::Observation;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Of its record in the log.
    pub id: RecordId,
    /// With its secrets redacted.
    pub prompt: String,
    /// Codex's, if it got as far as making one.
    pub thread: Option<String>,
    /// The run that began the thread, if this is a follow-up.
    pub follows: Option<RecordId>,
    /// The name and revision of the contract that bound it.
    pub contract: Option<(String, u32)>,
    pub ending: Ending,
    pub observation: Observation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    OverCeiling,
    Interrupted,
    Failed(String),
}
