//! The review gate: the person's own decision on one report's facts, as a record in the log.

use std::path::Path;

use groundstop_evidence::{Filter, Layer, Log, Record, RecordId, Review};
use groundstop_shim::approve::{self, Person};
use jiff::Timestamp;

use super::Error;
use super::report::{Check, Evidence, Report, Status};

const MAX_RECORDS: usize = 50_000;

/// Records the decision. It holds for as long as verifying gives the same facts.
pub fn decide(person: &Person, cwd: &Path, report: &Report, accepted: bool) -> Result<RecordId, Error> {
    let text =
        format!("groundstop mission review {} {}", if accepted { "accept" } else { "reject" }, report.short_id());
    let review = Review { report: report.id.clone(), accepted };
    approve::record_review(person, cwd, &text, review).map_err(|error| Error::Report(error.to_string()))
}

/// The latest decision on the facts with this id.
pub(super) fn gate(log: &Log, id: &str, since: Option<Timestamp>) -> Check {
    let filter = Filter { agent: Some("person".to_owned()), since, ..Filter::default() };
    let records = log.newest_first(&filter).into_iter().flatten().map_while(Result::ok).take(MAX_RECORDS);
    let decision = |record: Record| Some((record.review.clone().filter(|it| it.report == id)?.accepted, record));
    let check = |status, summary| Check::new("review", "A person accepted these facts.", status, summary);
    let Some((accepted, record)) = records.filter(|record| record.layers == [Layer::Cli]).find_map(decision) else {
        return check(Status::NotRun, "nobody has reviewed these facts");
    };
    let (status, ending) = if accepted { (Status::Pass, "accepted") } else { (Status::Fail, "rejected") };
    let Record { command: text, time, id, .. } = record;
    let evidence = Evidence::Command { text, time, ending: ending.to_owned(), line: None, record: Some(id) };
    check(status, if accepted { "a person accepted these facts" } else { "a person rejected these facts" })
        .resting_on([evidence])
}
