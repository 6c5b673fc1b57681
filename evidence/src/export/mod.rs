//! Records to hand over: one signed file that can be checked without this machine.

mod mask;
mod signed;

use std::io::{self, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use mask::Mask;
pub use signed::{Flaw, SignedFile, SignedWriter};

use crate::{Filter, Key, Log, Places, Purpose};

/// An export's first line.
#[derive(Serialize, Deserialize)]
pub struct Cover {
    groundstop: Purpose,
    v: u32,
    pub created: Timestamp,
    /// Which records were asked for.
    pub scope: Filter,
    pub log: Chain,
}

/// What `log verify` found on the exporting machine, just before.
#[derive(Serialize, Deserialize)]
pub struct Chain {
    pub intact: bool,
    pub entries: u64,
    pub expired: u64,
    pub forgotten: u64,
    pub head: Option<String>,
}

pub struct Exported {
    pub records: u64,
    pub log_is_intact: bool,
    pub key: String,
}

/// Writes the records that `scope` chooses, newest first. If there are none, it writes nothing.
pub fn export(places: &Places, scope: &Filter, out: &mut dyn Write) -> io::Result<Option<Exported>> {
    let (log, mask) = (Log::new(places), Mask::new(&places.home));
    let created = Timestamp::now();
    let found = log.verify().map_err(io::Error::other)?;
    // What is written meanwhile would not be under the head that the cover names.
    let until = Some(scope.until.map_or(created, |until| until.min(created)));
    let mut records = log.newest_first(&Filter { until, ..scope.clone() }).map_err(io::Error::other)?.peekable();
    if records.peek().is_none() {
        return Ok(None);
    }
    let key = Key::open(places).map_err(io::Error::other)?;
    let crate::Verification { intact, entries, expired, forgotten, head, .. } = found;
    let log = Chain { intact, entries, expired, forgotten, head };
    let (mut file, mut count) = (SignedWriter::new(out), 0);
    file.line(&mask.json(&Cover {
        groundstop: Purpose::Export,
        v: signed::VERSION,
        created,
        scope: scope.clone(),
        log,
    })?)?;
    for record in records {
        file.line(&mask.record(record.map_err(io::Error::other)?)?)?;
        count += 1;
    }
    file.sign(&key, Purpose::Export)?;
    Ok(Some(Exported { records: count, log_is_intact: intact, key: key.public() }))
}
