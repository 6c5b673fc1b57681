//! The log: hash-chained JSON Lines in numbered segment files, and a head that is stored apart from them.

mod append;
mod filter;
mod find;
mod follow;
mod forget;
mod head;
mod index;
mod line;
mod read;
#[cfg(test)]
mod tests;
mod verify;

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

pub use filter::Filter;
pub use follow::{Change, Follower};
pub(crate) use head::lock;
pub use read::Records;
pub use verify::{Damage, Problem, Verification};

use crate::Places;
use crate::error::{At, Error, if_present};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// How much is kept. Whole segments go, oldest first.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub age: Duration,
    pub bytes: u64,
    pub segment_age: Duration,
    pub segment_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { age: 180 * DAY, bytes: 2 << 30, segment_age: 7 * DAY, segment_bytes: 4 << 20 }
    }
}

#[derive(Debug, Clone)]
pub struct Log {
    state_dir: PathBuf,
    limits: Limits,
}

impl Log {
    pub fn new(places: &Places) -> Self {
        Self { state_dir: places.state_dir.clone(), limits: Limits::default() }
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub fn folder(&self) -> PathBuf {
        self.state_dir.join("log")
    }

    fn head_path(&self) -> PathBuf {
        self.state_dir.join("head")
    }

    /// A segment is named after the number of its first line.
    fn segment_path(&self, segment: u64) -> PathBuf {
        self.folder().join(format!("{segment:012}.jsonl"))
    }

    /// Replaces `bytes` with a segment's whole lines from `offset` on. The segment may have expired since it was
    /// listed, and its last line may be still arriving.
    fn read_lines(&self, segment: u64, offset: u64, bytes: &mut Vec<u8>) -> Result<(), Error> {
        let path = self.segment_path(segment);
        bytes.clear();
        if let Some(mut file) = if_present(File::open(&path).at(&path))? {
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_to_end(bytes)).at(&path)?;
        }
        bytes.truncate(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
        Ok(())
    }

    /// Oldest first.
    fn segments(&self) -> Result<Vec<u64>, Error> {
        let folder = self.folder();
        let mut segments = Vec::new();
        for file in if_present(fs::read_dir(&folder).at(&folder))?.into_iter().flatten() {
            let name = file.at(&folder)?.file_name();
            let number = name.to_str().and_then(|name| name.strip_suffix(".jsonl")).filter(|stem| stem.len() == 12);
            segments.extend(number.and_then(|number| number.parse::<u64>().ok()));
        }
        segments.sort_unstable();
        Ok(segments)
    }
}
