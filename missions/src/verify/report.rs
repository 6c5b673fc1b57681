//! The report: locked facts, worked out from local evidence alone, and the person's decision on them.

use std::collections::BTreeSet;
use std::fmt;

use groundstop_evidence::{Purpose, RecordId, Signature};
use groundstop_policies::MissionRule;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub groundstop: Purpose,
    pub v: u32,
    /// The SHA-256 of `facts`. The same evidence gives the same id.
    pub id: String,
    pub created: Timestamp,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub facts: Facts,
    /// The person's decision on these very facts. It changes none of them.
    pub review: Check,
    /// Why there is no signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsigned: Option<String>,
    /// Over all that comes before it in the report's one line of JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Facts {
    pub repository: Provenance,
    pub session: Option<SessionFacts>,
    pub violations: Vec<Violation>,
    pub checks: Vec<Check>,
    pub governance: Governance,
    /// What git shows to have changed since the start.
    pub changes: Vec<ChangedFile>,
    /// How many more files changed than are listed.
    pub more_changes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Honoured,
    /// Nothing is known to be violated, and a person has accepted what needed review.
    Accepted,
    NeedsReview,
    Violated,
    Rejected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Pass,
    Warn,
    Fail,
    NotRun,
    /// Only a rehearsal ran, such as a dry run.
    Simulated,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    /// Such as `rule-2`, `test-1` or `transcript`.
    pub id: String,
    /// What would be true if it passed. It does not give the result away.
    pub claim: String,
    pub status: Status,
    pub summary: String,
    /// It is for information, and has no say in the outcome.
    pub advisory: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<MissionRule>,
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Evidence {
    /// As it is now. There is no hash of one that is gone, or that git ignores and so may be a secret.
    File {
        path: String,
        sha256: Option<String>,
    },
    Commit {
        id: String,
        subject: String,
        time: Timestamp,
    },
    /// A command or another tool call. Its text is cut short, and its secrets are redacted.
    Command {
        text: String,
        time: Timestamp,
        ending: String,
        line: Option<Line>,
        record: Option<RecordId>,
    },
    Line {
        line: Line,
        problem: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub number: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Violation {
    /// The id of its rule's check.
    pub check: String,
    pub rule: String,
    pub source: String,
    /// `FAIL`, or `WARN` if there is a `doubt`.
    pub status: Status,
    pub tag: Tag,
    /// One of these two.
    pub path: Option<String>,
    pub command: Option<String>,
    /// What happened, in words.
    pub what: String,
    pub doubt: Option<Doubt>,
    pub time: Option<Timestamp>,
    /// How many of the session's compactions came before it. The rest came after.
    pub compactions_before: Option<usize>,
    /// The same in words.
    pub position: Option<String>,
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tag {
    #[serde(rename = "log+git")]
    LogAndGit,
    #[serde(rename = "log-only")]
    LogOnly,
    /// Nothing in any log accounts for the change.
    #[serde(rename = "git-only")]
    GitOnly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    CameWithHead,
    DeletedEarlier,
    CameFromStash,
    FileIsOlder,
    MayNotHaveRun,
    ByHandOrTool,
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::CameWithHead => "it came with commits that the session did not make, as by a pull, checkout or reset",
            Self::DeletedEarlier => "there is no baseline, and it may have been deleted before the session",
            Self::CameFromStash => {
                "there is no baseline, and it has been in a stash, so it may be older than the session"
            }
            Self::FileIsOlder => "the file's change time is older than the command, which may have left it alone",
            Self::MayNotHaveRun => "no log says that the command ran",
            Self::ByHandOrTool => "no log shows whether a tool wrote it",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub root: String,
    pub branch: Option<String>,
    pub head: Option<String>,
    /// The commit that the work began from.
    pub base: Option<String>,
    pub baseline: BaselineKind,
    /// The SHA-256 of every change, listed or not.
    pub changes_sha256: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaselineKind {
    /// Taken by the hook when the session began.
    Hook,
    /// From change times.
    Inferred,
    /// A revision that the user named.
    Revision,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionFacts {
    pub agent: String,
    pub id: String,
    pub started: Timestamp,
    pub prompts: usize,
    /// Commands, patches and other tool calls, each counted once.
    pub actions: u64,
    /// How many records of the session the guard's own log has.
    pub records: usize,
    pub compactions: Vec<Compaction>,
    pub transcripts: Vec<TranscriptFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compaction {
    pub time: Timestamp,
    pub line: Line,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TranscriptFile {
    pub path: String,
    pub bytes: u64,
    /// Of its first `bytes` bytes. An agent may have added more since.
    pub sha256: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub how: How,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_path: Option<String>,
    pub seen_in: BTreeSet<Layer>,
    /// Each is a mode and a git object id.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Of the file as it is now.
    pub sha256: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Added,
    Modified,
    Mode,
    Deleted,
    RenamedAway,
    RenamedHere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Commit,
    Stash,
    Index,
    WorkingTree,
    Untracked,
    Ignored,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Governance {
    /// Out of 100.
    pub score: u32,
    pub lacks: Vec<String>,
}

/// Each of these prints as it is spelt in JSON.
macro_rules! display_as_serialized {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
display_as_serialized!(Status, Tag);

pub(crate) use display_as_serialized;

impl Layer {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Commit => "committed",
            Self::Stash => "stashed",
            Self::Index => "staged",
            Self::WorkingTree => "in the working tree",
            Self::Untracked => "untracked",
            Self::Ignored => "ignored by git",
        }
    }
}

impl Check {
    pub(super) fn new(
        id: impl Into<String>,
        claim: impl Into<String>,
        status: Status,
        summary: impl Into<String>,
    ) -> Self {
        let (id, claim, summary) = (id.into(), claim.into(), summary.into());
        Self { id, claim, status, summary, advisory: false, rule: None, evidence: Vec::new() }
    }

    pub(super) fn resting_on(self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        const MAX_EVIDENCE: usize = 20;
        Self { evidence: evidence.into_iter().take(MAX_EVIDENCE).collect(), ..self }
    }

    pub(super) fn advisory(self) -> Self {
        Self { advisory: true, ..self }
    }
}

impl Outcome {
    pub(super) fn of(checks: &[Check], review: Status) -> Self {
        let any = |test: fn(Status) -> bool| checks.iter().any(|check| !check.advisory && test(check.status));
        match review {
            _ if any(|status| status == Status::Fail) => Self::Violated,
            Status::Fail => Self::Rejected,
            _ if !any(|status| status != Status::Pass) => Self::Honoured,
            Status::Pass => Self::Accepted,
            _ => Self::NeedsReview,
        }
    }

    pub fn is_clear(self) -> bool {
        matches!(self, Self::Honoured | Self::Accepted)
    }
}

impl Report {
    pub const VERSION: u32 = 1;

    /// When a person last decided on these facts.
    pub fn reviewed(&self) -> Option<Timestamp> {
        self.review
            .evidence
            .iter()
            .find_map(|it| if let Evidence::Command { time, .. } = it { Some(*time) } else { None })
    }

    /// As much of the id as a person is shown.
    pub fn short_id(&self) -> &str {
        Self::shorten(&self.id)
    }

    pub fn shorten(id: &str) -> &str {
        id.get(..16).unwrap_or(id)
    }
}
