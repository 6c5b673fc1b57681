//! The head: where the chain ends. It spares a writer from reading the log, and shows when the log was cut short.
//!
//! Its file is also the writers' lock.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::{Hash, NO_HASH};
use crate::error::{At, Error};

/// One sector, rewritten in place: all or nothing, and needing no new space.
const BYTES: usize = 512;
const VERSION: u32 = 1;
/// A writer holds the lock for microseconds, unless it was suspended.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub v: u32,
    /// The last line's number.
    pub seq: u64,
    #[serde(with = "hash_as_text")]
    pub link: Hash,
    pub segment: u64,
    pub segment_bytes: u64,
    pub segment_opened: Timestamp,
    pub reserve_full: bool,
}

impl Head {
    pub fn empty() -> Self {
        let segment_opened = Timestamp::now();
        Self { v: VERSION, seq: 0, link: NO_HASH, segment: 1, segment_bytes: 0, segment_opened, reserve_full: false }
    }

    /// `None` if it is empty or damaged.
    pub fn read(file: &File, path: &Path) -> Result<Option<Self>, Error> {
        let mut bytes = [0; BYTES];
        let length = file.read_at(&mut bytes, 0).at(path)?;
        match serde_json::from_slice::<Self>(&bytes[..length]) {
            Ok(head) if head.v > VERSION => Err(Error::Unreadable {
                path: path.to_owned(),
                cause: "a newer release of Groundstop wrote this log".to_owned(),
            }),
            head => Ok(head.ok().filter(|head| head.seq < u64::MAX / 2)),
        }
    }

    pub fn write(&self, file: &File, path: &Path) -> Result<(), Error> {
        let mut bytes = [b' '; BYTES];
        bytes[BYTES - 1] = b'\n';
        serde_json::to_writer(&mut bytes[..], self).at(path)?;
        file.write_all_at(&bytes, 0).at(path)
    }
}

/// Waits for a lock, but not for ever. It lasts until the file is closed, however the process ends.
pub fn lock(path: &Path, try_lock: impl Fn() -> Result<(), TryLockError>) -> Result<(), Error> {
    let mut first_try = None;
    let mut pause = Duration::from_micros(20);
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
            Err(TryLockError::WouldBlock) if first_try.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(Error::Busy(path.to_owned()));
            }
            Err(TryLockError::WouldBlock) => thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(2));
    }
}

mod hash_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Hash;

    pub fn serialize<S: Serializer>(hash: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&String::from_utf8_lossy(hash))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        let hash = Hash::try_from(<&str>::deserialize(deserializer)?.as_bytes()).ok();
        hash.filter(|hash| hash.iter().all(u8::is_ascii_hexdigit)).ok_or_else(|| D::Error::custom("not a hash"))
    }
}
