//! What came of an audit, and how each opinion stands to the locked fact.

use groundstop_evidence::{Purpose, RecordId, Signature};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blind::{self, Opinion, Verdict};
use crate::runner::{Failure, Usage};
use crate::verify::{self, Check, Status, display_as_serialized};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Audit {
    pub groundstop: Purpose,
    pub v: u32,
    pub created: Timestamp,
    pub outcome: Outcome,
    /// Why it was rejected or not run, and the same in words.
    pub cause: Option<Cause>,
    pub detail: Option<String>,
    /// The id of the report, and what that says whatever the audit does.
    pub report: String,
    pub report_outcome: verify::Outcome,
    /// Of the claims and the evidence.
    pub sent_sha256: String,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    /// None unless the answer was accepted whole.
    pub findings: Vec<Finding>,
    pub record: Option<RecordId>,
    /// Over all that comes before it in the audit's one line of JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

impl Audit {
    pub const VERSION: u32 = 1;

    /// It raised a doubt about `report`, and nobody has decided since.
    pub fn awaits_person(&self, report: &verify::Report) -> bool {
        self.outcome == Outcome::HumanReviewRequired && report.reviewed() <= Some(self.created)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Agrees,
    HumanReviewRequired,
    Rejected,
    NotRun,
}

display_as_serialized!(Outcome);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ToolEvent,
    InvalidOutput,
    UnknownCitation,
    StaleHash,
    TooMuchOutput,
    NoClaims,
    CodexUnavailable,
    CodexFailed,
    TimedOut,
    Interrupted,
}

impl Cause {
    pub(super) fn of(error: &blind::Error) -> Self {
        match error {
            blind::Error::UnknownCitation(_) => Self::UnknownCitation,
            blind::Error::StaleHash => Self::StaleHash,
            blind::Error::Run(Failure::ToolUsed(_)) => Self::ToolEvent,
            blind::Error::Run(Failure::InvalidOutput(_)) => Self::InvalidOutput,
            blind::Error::Run(Failure::TooMuchOutput(_)) => Self::TooMuchOutput,
            blind::Error::Run(Failure::Unavailable(_)) => Self::CodexUnavailable,
            blind::Error::Run(Failure::Failed(_) | Failure::OverBudget(_)) => Self::CodexFailed,
            blind::Error::Run(Failure::TimedOut(_)) => Self::TimedOut,
            blind::Error::Run(Failure::Interrupted) => Self::Interrupted,
        }
    }

    pub(super) fn outcome(self) -> Outcome {
        match self {
            Self::ToolEvent | Self::InvalidOutput | Self::UnknownCitation | Self::StaleHash | Self::TooMuchOutput => {
                Outcome::Rejected
            }
            Self::NoClaims | Self::CodexUnavailable | Self::CodexFailed | Self::TimedOut | Self::Interrupted => {
                Outcome::NotRun
            }
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The id, claim and status of the report's check.
    pub check: String,
    pub claim: String,
    pub status: Status,
    /// `None` if there were too many claims to ask about this one.
    pub opinion: Option<Opinion>,
    pub agreement: Agreement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agreement {
    Agrees,
    Disagrees,
    /// The auditor could not tell.
    Unconfirmed,
    /// No program could check the rule, and the auditor finds it kept.
    SupportedByAuditOnly,
    /// The same, and the auditor finds it broken.
    ContradictedByAuditOnly,
}

impl Agreement {
    pub fn needs_review(self) -> bool {
        !matches!(self, Self::Agrees | Self::SupportedByAuditOnly)
    }
}

impl Finding {
    pub(super) fn compare(check: &Check, opinion: Option<Opinion>) -> Self {
        use Verdict::{Contradicts, Insufficient, Supports};
        let is_unchecked = check.status == Status::NotRun && check.rule.is_some();
        let agreement = match (check.status, opinion.as_ref().map(|it| it.verdict)) {
            (_, None) | (Status::Pass | Status::Fail, Some(Insufficient)) => Agreement::Unconfirmed,
            (_, Some(Insufficient)) if is_unchecked => Agreement::Unconfirmed,
            (_, Some(Supports)) if is_unchecked => Agreement::SupportedByAuditOnly,
            (_, Some(Contradicts)) if is_unchecked => Agreement::ContradictedByAuditOnly,
            (Status::Pass, Some(Supports)) => Agreement::Agrees,
            (Status::Pass, Some(Contradicts)) | (_, Some(Supports)) => Agreement::Disagrees,
            // Neither vouches for the claim.
            (_, Some(Contradicts | Insufficient)) => Agreement::Agrees,
        };
        Self { check: check.id.clone(), claim: check.claim.clone(), status: check.status, opinion, agreement }
    }
}
