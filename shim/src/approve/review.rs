//! The user's decision on a report.

use std::path::Path;

use groundstop_evidence::{Event, Layer, Outcome, RecordId, Review};

use super::{Error, Person};
use crate::gate::{self, Caller};

/// `text` is the command as the log is to show it.
pub fn record_review(_: &Person, cwd: &Path, text: &str, review: Review) -> Result<RecordId, Error> {
    let admission =
        gate::announce(&Caller { cwd: Some(cwd), by_person: true, ..Caller::new("person", Layer::Cli) }, text);
    if admission.is_blocked() {
        return Err(Error::Refused(admission.refusal().to_string()));
    }
    let recorded = admission.add(Event::Review(review)).and_then(|()| admission.record_outcome(Outcome::Exit(0)));
    recorded.map_err(|error| Error::Refused(format!("the log cannot be written: {error}")))?;
    Ok(admission.record_id())
}
