//! The review gate: the person's own decision on one report's facts, as a record in the log.

use std::path::Path;

use groundstop_evidence::{Filter, Layer, Log, Record, RecordId, Review};
use groundstop_shim::approve::{self, Person};
use jiff::{SignedDuration, Timestamp};

use super::Error;
use super::report::{Check, Evidence, Outcome, Report, Status};

const MAX_RECORDS: usize = 50_000;

/// Records the decision. It holds for as long as verifying gives the same facts.
pub fn decide(person: &Person, cwd: &Path, report: &Report, accepted: bool) -> Result<RecordId, Error> {
    let text =
        format!("groundstop mission review {} {}", if accepted { "accept" } else { "reject" }, report.short_id());
    let review = Review { report: report.id.clone(), accepted };
    approve::record_review(person, cwd, &text, review).map_err(|error| Error::Report(error.to_string()))
}

/// Brings kept reports up to the decisions that were made since. Their signatures cover them as they were kept.
pub fn heed_decisions(log: &Log, mut reports: Vec<&mut Report>) {
    // A report's time is taken a moment after its gate was read.
    let oldest = reports.iter().map(|report| report.created).min();
    let Some(since) = oldest.map(|time| time.checked_sub(SignedDuration::from_mins(1)).unwrap_or(time)) else { return };
    for (id, check) in decisions(log, Some(since)) {
        let Some(at) = reports.iter().position(|report| report.id == id) else { continue };
        let report = reports.swap_remove(at);
        (report.outcome, report.review) = (Outcome::of(&report.facts.checks, check.status), check);
        if reports.is_empty() {
            break;
        }
    }
}

/// The latest decision on the facts with this id.
pub(super) fn gate(log: &Log, id: &str, since: Option<Timestamp>) -> Check {
    let latest = decisions(log, since).find(|(report, _)| report == id);
    latest.map_or_else(|| check(Status::NotRun, "nobody has reviewed these facts"), |(_, check)| check)
}

/// Newest first, each after the id of its report.
fn decisions(log: &Log, since: Option<Timestamp>) -> impl Iterator<Item = (String, Check)> {
    let filter = Filter { agent: Some("person".to_owned()), since, ..Filter::default() };
    let records = log.newest_first(&filter).into_iter().flatten().map_while(Result::ok).take(MAX_RECORDS);
    records.filter(|record| record.layers == [Layer::Cli]).filter_map(|record| {
        let Record { command: text, time, id, review, .. } = record;
        let Review { report, accepted } = review?;
        let (status, ending) = if accepted { (Status::Pass, "accepted") } else { (Status::Fail, "rejected") };
        let evidence = Evidence::Command { text, time, ending: ending.to_owned(), line: None, record: Some(id) };
        Some((report, check(status, &format!("a person {ending} these facts")).resting_on([evidence])))
    })
}

fn check(status: Status, summary: &str) -> Check {
    Check::new("review", "A person accepted these facts.", status, summary)
}
