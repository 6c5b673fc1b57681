//! What the user has allowed although the guard stopped it.

mod seal;
mod shelf;

use std::fmt;

use groundstop_preflight::Finding;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use shelf::{Approvals, Claim};

use crate::{RecordId, Refused};

/// How the user said yes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Given {
    Terminal,
    Page,
    /// In a form that the MCP server had the client show.
    Form,
    /// At the agent's own permission prompt, which the hook asked for.
    Prompt,
}

impl fmt::Display for Given {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Terminal => "at the terminal",
            Self::Page => "on the review page",
            Self::Form => "in the client's form",
            Self::Prompt => "at the agent's prompt",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The approval's own record. With [`Given::Prompt`], that is the call's.
    #[schemars(with = "String")]
    pub id: RecordId,
    /// The record of what was stopped.
    #[schemars(with = "String")]
    pub of: RecordId,
    pub given: Given,
    /// When it lapses. Without this it was for always, and is in the user's policy.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
}

/// What an approval is for. All of it comes from the record, and so is what the user was shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// With secrets redacted.
    pub command: String,
    /// See [`Judgement::seal`](crate::Judgement::seal).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
    pub folder: String,
    /// When the guard looked. A file that came to be later is more than was allowed.
    #[schemars(with = "String")]
    pub seen: Timestamp,
    /// What preflight blocked.
    pub findings: Vec<Finding>,
    /// What the backstop refused.
    pub refused: Vec<Refused>,
}

/// An approval for one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub approval: Approval,
    pub scope: Scope,
}

/// What let an action past a block.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Leave {
    Once(Box<Grant>),
    /// An `[[allow]]` in the policy.
    Policy,
}

impl fmt::Display for Leave {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(grant) => write!(out, "the approval {}, given {}", grant.approval.id, grant.approval.given),
            Self::Policy => out.write_str("an [[allow]] in the policy"),
        }
    }
}
