//! Results in the state folder. The log holds the hash of each, so its chain covers them.

use std::cmp::Reverse;
use std::error::Error;
use std::path::PathBuf;
use std::{fs, io};

use groundstop_evidence::{Delegated, Places, Record, RecordId, printable_json};

use super::Delegation;
use crate::audit::blind::sha256;
use crate::verify::replace;

const FOLDER: &str = "delegations";
/// The oldest go first.
const MAX_KEPT: usize = 200;

pub struct Delegations<'a> {
    places: &'a Places,
}

impl<'a> Delegations<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self { places }
    }

    fn path(&self, id: RecordId) -> PathBuf {
        self.places.state_dir.join(FOLDER).join(format!("{id}.json"))
    }

    /// Returns what the log is to say of it.
    pub(super) fn keep(&self, result: &Delegation) -> Result<Delegated, Box<dyn Error>> {
        let text = printable_json(result)? + "\n";
        self.places.make_state_folder(FOLDER)?;
        replace(&self.path(result.id), &text)?;
        self.list().into_iter().skip(MAX_KEPT).try_for_each(|old| self.remove(old))?;
        Ok(Delegated {
            outcome: result.outcome.to_string(),
            reasons: result.reasons.iter().map(|reason| format!("{} [{}]", reason.text, reason.cause)).collect(),
            tokens: result.tokens,
            result_sha256: sha256(text),
        })
    }

    /// Newest first.
    pub fn list(&self) -> Vec<RecordId> {
        let stored = |entry: fs::DirEntry| {
            let id: RecordId = entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok()?;
            Some((Reverse(entry.metadata().ok()?.modified().ok()?), id))
        };
        let entries = fs::read_dir(self.places.state_dir.join(FOLDER)).into_iter().flatten().flatten();
        let mut all: Vec<_> = entries.filter_map(stored).collect();
        all.sort();
        all.into_iter().map(|(_, id)| id).collect()
    }

    /// Fails unless it is the very result that the record tells of.
    pub fn of(&self, record: &Record) -> Result<Delegation, String> {
        let recorded = record.delegation.as_ref().ok_or("the record has no result of a delegation")?;
        let bytes = self.bytes(record.id)?;
        if sha256(&bytes) != recorded.result_sha256 {
            return Err("the stored result has been changed since it was recorded".to_owned());
        }
        parse(&bytes)
    }

    /// For a list. Only [`Self::of`] proves that it is unchanged.
    pub fn glance(&self, id: RecordId) -> Result<Delegation, String> {
        parse(&self.bytes(id)?)
    }

    fn bytes(&self, id: RecordId) -> Result<Vec<u8>, String> {
        fs::read(self.path(id)).map_err(|error| format!("the stored result has expired or cannot be read: {error}"))
    }

    pub fn remove(&self, id: RecordId) -> io::Result<()> {
        fs::remove_file(self.path(id)).or_else(|it| if it.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(it) })
    }
}

fn parse(bytes: &[u8]) -> Result<Delegation, String> {
    let damaged = |error: serde_json::Error| format!("the stored result cannot be read: {error}");
    let stored: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
    if stored["v"] != Delegation::VERSION {
        return Err("another release of Groundstop stored this result".to_owned());
    }
    serde_json::from_value(stored).map_err(damaged)
}
