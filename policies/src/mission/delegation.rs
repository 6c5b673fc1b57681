//! A mission's `[delegation]` table.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most that a worker or a subagent may be given. The defaults are also those of a delegation without a mission.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DelegationRules {
    /// If there are any, a worker can be given no others.
    pub files: Vec<String>,
    /// Levels below the session. 0 forbids delegation.
    pub depth: u64,
    pub fan_out: u64,
    pub seconds: u64,
    pub output_bytes: u64,
    pub tokens: u64,
    /// For all of a session's delegations together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_tokens: Option<u64>,
}

impl Default for DelegationRules {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            depth: 1,
            fan_out: 4,
            // Codex cancels a tool call after 300.
            seconds: 240,
            output_bytes: 64 << 10,
            tokens: 500_000,
            session_tokens: None,
        }
    }
}

impl fmt::Display for DelegationRules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { files, depth, fan_out, seconds, output_bytes, tokens, session_tokens } = self;
        write!(out, "depth {depth}, fan-out {fan_out}, {seconds} s, {output_bytes} bytes of output, {tokens} tokens")?;
        session_tokens.map_or(Ok(()), |all| write!(out, " ({all} in a session)"))?;
        if files.is_empty() { Ok(()) } else { write!(out, ", only {}", files.join(", ")) }
    }
}
