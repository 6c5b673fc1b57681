//! What a record says of the backstop: how much of it was in force, and what it refused.

use std::fmt;

use groundstop_preflight::Boundary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backstop {
    /// Only preflight, and undo of what it predicted.
    None,
    /// That of a guarded command which started this one. Its record says how much.
    Inherited,
    /// The supervisor, with less of the wall or of the rules than usual.
    Narrowed,
    /// The supervisor and the Landlock wall.
    Full,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Protection {
    pub backstop: Backstop,
    /// The version of Landlock that the wall used, if there was a wall.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landlock_abi: Option<u32>,
    /// Why it was less than full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

/// How many of the workspace's irreplaceable files were copied beforehand, for want of a backstop.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub files: usize,
    /// Those that did not fit, or could not be copied.
    pub left_out: usize,
}

impl Protection {
    pub fn none(reason: impl fmt::Display) -> Self {
        Self { backstop: Backstop::None, landlock_abi: None, reason: Some(reason.to_string()), snapshot: None }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backstop.serialize(&mut *out)?;
        match (self.backstop, self.landlock_abi) {
            (Backstop::None, _) => match self.snapshot {
                Some(Snapshot { files, left_out }) => {
                    write!(out, " (preflight, and a snapshot of {files} of {} uncommitted files)", files + left_out)?;
                }
                None => write!(out, " (preflight and predicted undo only)")?,
            },
            (Backstop::Inherited, _) => {}
            (_, Some(abi)) => write!(out, " (supervisor and Landlock ABI {abi})")?,
            (_, None) => write!(out, " (supervisor, no Landlock)")?,
        }
        self.reason.iter().try_for_each(|reason| write!(out, ": {reason}"))
    }
}

/// A call of a running program that the backstop refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refused {
    pub program: String,
    /// A verb: `delete`, `overwrite`, `move` and so on.
    pub operation: String,
    pub path: String,
    pub rule: String,
    pub boundary: Option<Boundary>,
    /// The user's own rule that forbids it, and where that is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { program, operation, path, rule, .. } = self;
        write!(out, "{program} tried to {operation} {path} ({rule})")?;
        self.quote.iter().try_for_each(|quote| write!(out, ": {quote}"))
    }
}
