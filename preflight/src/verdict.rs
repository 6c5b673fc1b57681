//! The verdict: the same JSON in `check`, in MCP results and in the log.

use std::fmt;

pub use groundstop_policies::{Boundary, Decision};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Execution {
    /// Blocked, or only checked.
    NotRun,
    /// Handed back to the agent to run; the guard has not seen it start.
    Released,
    /// Started.
    Run,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Delete,
    Overwrite,
    Edit,
    Move,
    ChangePermissions,
    DiscardGitState,
    DestroyRemoteData,
    ExposeSecret,
    RunOpaque,
    /// The guard could not tell what would happen.
    Unknown,
}

impl EffectKind {
    /// Such as `discard git state`, unless it is unknown.
    pub fn in_words(self) -> Option<String> {
        (self != Self::Unknown).then(|| self.to_string().replace('_', " "))
    }
}

/// A range of bytes in the text of the action.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The rule's permanent id.
    pub rule: String,
    pub decision: Decision,
    pub effect: EffectKind,
    /// The target as it was written.
    pub requested: String,
    /// What it comes to on this disk.
    pub resolved: Option<String>,
    pub boundary: Option<Boundary>,
    /// What would be lost, or why the guard cannot tell.
    pub reason: String,
    pub next_step: String,
    /// The part of the command at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// The script and line, when the cause is in code behind the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    #[serde(default, skip_serializing_if = "crate::Extent::is_single")]
    pub extent: crate::Extent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub decision: Decision,
    pub execution: Execution,
    pub executed: bool,
    /// It runs code that preflight cannot read, so it was not cleared.
    pub opaque: bool,
    /// Strictest first.
    pub findings: Vec<Finding>,
    /// Every change to existing files that was foreseen, harmless ones included. It is not recorded.
    #[serde(skip)]
    pub changes: Vec<crate::Change>,
    /// The programs in it that the backstop must make room for. It is not recorded.
    #[serde(skip)]
    pub needs: Vec<crate::Need>,
    #[serde(skip)]
    pub foresight: crate::Foresight,
}

/// A reason to block that lies in the input or in the guard, not in what the command would do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Malformed input from a client, or text that is not UTF-8.
    BadInput,
    /// The folder that it would run in is gone, or cannot be named.
    WorkingDirectory,
    /// A limit of size, nesting or expansion was passed.
    Limit,
    BrokenPolicy,
    /// The record could not be written.
    Evidence,
    /// What it would destroy could not be saved.
    Unsaved,
    /// The caller's own sandbox or rules forbid it, or could not be put back.
    CallerRules,
    /// A worker or a subagent may not be started as it was asked for.
    Delegation,
    /// The contract that binds the run does not allow it.
    Contract,
    /// A panic, or another failure inside the guard.
    Internal,
}

impl Verdict {
    pub fn from_findings(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.decision));
        let decision = findings.first().map_or(Decision::Allowed, |finding| finding.decision);
        Self {
            decision,
            execution: Execution::NotRun,
            executed: false,
            opaque: false,
            findings,
            changes: Vec::new(),
            needs: Vec::new(),
            foresight: crate::Foresight::default(),
        }
    }

    /// `BLOCKED`, with the cause. Failure never becomes permission.
    pub fn fault(fault: Fault, cause: impl fmt::Display) -> Self {
        let rule = match fault {
            Fault::BadInput => "bad-input",
            Fault::WorkingDirectory => "working-directory",
            Fault::Limit => "limit",
            Fault::BrokenPolicy => "broken-policy",
            Fault::Evidence => "evidence",
            Fault::Unsaved => "unsaved",
            Fault::CallerRules => "caller-rules",
            Fault::Delegation => "delegation",
            Fault::Contract => "contract",
            Fault::Internal => "internal",
        };
        Self::from_findings(vec![crate::judge::fault_finding(rule, &cause.to_string())])
    }

    pub fn is_blocked(&self) -> bool {
        self.decision == Decision::Blocked
    }

    /// The findings that are as strict as the verdict.
    pub fn deciding(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.decision == self.decision)
    }

    pub fn set_execution(&mut self, execution: Execution) {
        self.execution = execution;
        self.executed = execution == Execution::Run;
    }
}

/// Each of these prints as it is spelt in JSON.
macro_rules! display_as_serialized {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
display_as_serialized!(Execution, EffectKind);
