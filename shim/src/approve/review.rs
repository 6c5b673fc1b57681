//! What is said of a report: the user's decision, and an audit's outcome.

use std::path::Path;

use groundstop_evidence::{Audited, Event, Layer, Outcome, RecordId, Review};

use super::{Error, Person};
use crate::gate::{self, Caller};

/// `text` is the command as the log is to show it.
pub fn record_review(_: &Person, cwd: &Path, text: &str, review: Review) -> Result<RecordId, Error> {
    let caller = Caller { cwd: Some(cwd), by_person: true, ..Caller::new("person", Layer::Cli) };
    record(&caller, text, Event::Review(review), 0)
}

/// `status` is the command's exit status.
pub fn record_audit(cwd: &Path, audit: Audited, status: i32) -> Result<RecordId, Error> {
    let caller = Caller { cwd: Some(cwd), ..Caller::new("auditor", Layer::Cli) };
    record(&caller, "groundstop audit", Event::Audit(audit), status)
}

fn record(caller: &Caller<'_>, text: &str, event: Event, status: i32) -> Result<RecordId, Error> {
    let admission = gate::announce(caller, text);
    if admission.is_blocked() {
        return Err(Error::Refused(admission.refusal().to_string()));
    }
    let recorded = admission.add(event).and_then(|()| admission.record_outcome(Outcome::Exit(status)));
    recorded.map_err(|error| Error::Refused(format!("the log cannot be written: {error}")))?;
    Ok(admission.record_id())
}
