//! One thing that happened, as it is handed to the log.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::str::FromStr;
use std::time::SystemTime;

use groundstop_preflight::Verdict;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Approval, Leave, Protection, Refused};

/// Names a record: 16 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RecordId(u64);

impl RecordId {
    pub const DIGITS: usize = 16;

    /// The id of a tool call's record. Every layer that sees the call works out the same one.
    pub fn of_call(agent: &str, session: &str, call_id: &str) -> Self {
        let mut hasher = Sha256::new();
        for part in [agent, session, call_id] {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().iter().take(8).fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }

    /// Every id whose digits start with `prefix`.
    pub(crate) fn starting_with(prefix: &str) -> Option<RangeInclusive<Self>> {
        Some(format!("{prefix:0<16}").parse().ok()?..=format!("{prefix:f<16}").parse().ok()?)
    }

    pub(crate) fn from_number(number: u64) -> Self {
        Self(number)
    }

    pub(crate) fn number(self) -> u64 {
        self.0
    }

    pub fn random() -> Self {
        // The standard hasher is keyed by the system's randomness. The time parts a fork from its parent.
        Self(RandomState::new().hash_one(SystemTime::now()))
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl FromStr for RecordId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let well_formed = text.len() == Self::DIGITS && !text.starts_with('+');
        u64::from_str_radix(text, 16).ok().filter(|_| well_formed).map(Self).ok_or("an id is 16 hexadecimal digits")
    }
}

impl TryFrom<String> for RecordId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<RecordId> for String {
    fn from(id: RecordId) -> Self {
        id.to_string()
    }
}

/// Entries with the same id make one [`Record`](crate::Record).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Comes first, so that readers can group lines without parsing them.
    pub id: RecordId,
    pub time: Timestamp,
    pub event: Event,
}

impl Entry {
    pub fn now(id: RecordId, event: Event) -> Self {
        Self { id, time: Timestamp::now(), event }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A layer judged the action, before any of it ran.
    Decision(Box<Judgement>),
    /// A person at their own terminal ran it although it was blocked.
    Override {},
    /// The user allowed what was stopped. Both that record and the approval's own have this.
    Approval(Approval),
    /// The user decided on a report of `verify`.
    Review(Review),
    /// A model was asked for its opinion on one.
    Audit(Audited),
    /// A worker's result was admitted, or was not.
    Delegation(Delegated),
    /// A turn of `groundstop run` has ended.
    Run(Ran),
    /// The action got past a block.
    Allowed(Leave),
    Outcome(Outcome),
    /// The store can undo the action, and holds this many files for it so far.
    Saved {
        files: usize,
    },
    /// The store's limits removed them.
    SavesExpired {},
    /// The action is an undo of these records, or without any, of single paths. Its outcome says if it got through.
    Undoes {
        records: Vec<RecordId>,
    },
    /// What watched the command while it ran.
    Protection(Protection),
    /// The backstop refused a running program.
    Refused(Refused),
    /// It refused this many more calls than are listed.
    MoreRefused {
        count: u64,
    },
    /// What the command made outside the workspace, which later ones of its session may change.
    Made {
        paths: Vec<String>,
    },
    /// `forget` erased the record's lines, which have these numbers.
    Forgotten {
        lines: Vec<u64>,
    },
    /// The log's limits removed the lines numbered below this.
    Expired {
        before: u64,
    },
    /// The head was missing or unreadable, so lines may have been cut off unnoticed before this one.
    HeadLost {},
}

impl Event {
    /// Only the log itself writes these. Accept none from another process.
    pub fn is_housekeeping(&self) -> bool {
        matches!(self, Self::Expired { .. } | Self::HeadLost {})
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// The report's id, which is the hash of its facts.
    pub report: String,
    pub accepted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Audited {
    /// The report's id.
    pub report: String,
    pub outcome: String,
    /// Of the claims and the evidence.
    pub sent_sha256: String,
}

/// It holds none of the worker's words, since agents read the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delegated {
    pub outcome: String,
    pub reasons: Vec<String>,
    pub tokens: u64,
    /// Of the stored result.
    pub result_sha256: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    /// The contract that bound it, if it was not merely observed.
    pub contract: Option<String>,
    pub revision: Option<u32>,
    /// The session of its commands' records.
    pub thread: Option<String>,
    pub ending: String,
    pub tokens: u64,
    pub refusals: usize,
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.contract.as_ref().zip(self.revision) {
            Some((name, revision)) => write!(out, "bound by {name}, revision {revision}")?,
            None => out.write_str("observed")?,
        }
        write!(out, "; {}; tokens: {}; refusals: {}", self.ending, self.tokens, self.refusals)
    }
}

/// The part of the guard that saw an action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Hook,
    Shim,
    Mcp,
    /// The `groundstop` command itself.
    Cli,
}

impl fmt::Display for Layer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub layer: Layer,
    pub agent: String,
    pub session: Option<String>,
    pub call_id: Option<String>,
    pub cwd: Option<String>,
    pub workspace: Option<String>,
    /// The text that the findings' spans point into.
    pub command: String,
    /// A salted hash of the command before its secrets were redacted, if it had any. The log works it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
    pub policy_digest: Option<String>,
    pub verdict: Verdict,
}

/// How an action ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Exit(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
    /// It was admitted, but could not be started.
    NotStarted(String),
}

impl From<ExitStatus> for Outcome {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Exit(status.code().unwrap_or(-1)), Self::Signal)
    }
}
