//! A blind second opinion on a report of `verify`. The two are compared only afterwards, and the report never changes.

pub mod blind;
mod exhibits;
mod result;
pub(crate) mod screen;
mod show;
mod store;

use std::path::Path;

use blind::Packet;
use groundstop_evidence::{Mask, Places, Purpose};
use jiff::Timestamp;
pub use result::{Agreement, Audit, Cause, Finding, Outcome};
pub use show::{headline, text};
pub use store::Audits;

use crate::runner::Options;
use crate::verify::{self, Report, Request};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Verify(#[from] verify::Error),
    #[error(transparent)]
    Packet(#[from] blind::TooLarge),
    #[error(transparent)]
    Evidence(#[from] groundstop_evidence::Error),
    #[error("cannot keep the audit: {0}")]
    Keep(String),
}

/// A piece of work, verified and ready to be audited.
pub struct Brief {
    pub report: Report,
    /// All that is sent.
    pub packet: Packet,
    /// The id of the check behind each claim, and after them of any that did not fit.
    checks: Vec<String>,
}

impl Brief {
    /// Reads, and writes nothing.
    pub fn of(places: &Places, cwd: &Path, request: &Request) -> Result<Self, Error> {
        let (report, material) = verify::with_material(places, cwd, request)?;
        let packet = exhibits::packet(&material, Mask::new(&places.home))?;
        Ok(Self { report, packet, checks: material.obligations.into_iter().map(|(check, _)| check).collect() })
    }

    /// The packet is bounded, so the changes that it leaves out are compared too.
    fn has_evidence_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.report.facts.repository, &other.report.facts.repository);
        (self.packet.sha256(), &ours.changes_sha256, &ours.head)
            == (other.packet.sha256(), &theirs.changes_sha256, &theirs.head)
    }

    /// Asks Codex. `now` gives the same work as it is once the answer has come.
    pub fn audit(&self, places: &Places, options: &Options, now: impl FnOnce() -> Result<Self, Error>) -> Audit {
        let judged = || {
            if self.checks.is_empty() {
                return Err((Cause::NoClaims, "there is no rule or required test to audit".to_owned()));
            }
            let answer =
                self.packet.judge(&places.home, options).map_err(|error| (Cause::of(&error), error.to_string()))?;
            match now() {
                Ok(now) if now.has_evidence_of(self) => Ok(answer),
                Ok(_) => Err((Cause::StaleHash, "the evidence changed while the audit ran".to_owned())),
                Err(error) => Err((Cause::StaleHash, format!("the evidence can no longer be read: {error}"))),
            }
        };
        let mut audit = Audit {
            groundstop: Purpose::Audit,
            v: Audit::VERSION,
            created: Timestamp::now(),
            outcome: Outcome::NotRun,
            cause: None,
            detail: None,
            report: self.report.id.clone(),
            report_outcome: self.report.outcome,
            sent_sha256: self.packet.sha256().to_owned(),
            model: None,
            usage: None,
            findings: Vec::new(),
            record: None,
            signature: None,
        };
        match judged() {
            Ok(answer) => {
                let mut opinions = answer.value.into_iter();
                let checks =
                    self.checks.iter().filter_map(|id| self.report.facts.checks.iter().find(|check| check.id == *id));
                audit.findings = checks.map(|check| Finding::compare(check, opinions.next())).collect();
                let is_settled = audit.findings.iter().all(|finding| !finding.agreement.needs_review());
                audit.outcome = if is_settled { Outcome::Agrees } else { Outcome::HumanReviewRequired };
                (audit.model, audit.usage) = (answer.model, Some(answer.usage));
            }
            Err((cause, detail)) => {
                (audit.outcome, audit.cause, audit.detail) = (cause.outcome(), Some(cause), Some(detail))
            }
        }
        audit
    }
}
