//! The store's limits. Whole commands go, oldest first, and never the one that is saving.

use std::fs;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use groundstop_policies::Policy;

use super::{JOURNAL, Store};
use crate::places::open_private;
use crate::{Entry, Event, RecordId};

pub const MEGABYTE: u64 = 1 << 20;
const DEFAULT_DAYS: u32 = 14;
const DEFAULT_MEGABYTES: u32 = 4096;
/// Holds the store's size and the time when it was last measured, so that most saves need not measure it.
const LEDGER: &str = "size";
const MEASURED_EVERY_SECONDS: u64 = 60 * 60;

pub struct Limits {
    pub age: Duration,
    pub bytes: u64,
}

struct Kept {
    last_saved: SystemTime,
    id: RecordId,
    bytes: u64,
}

impl Store {
    /// From the user's own policy alone: the store holds every project's saves.
    pub(super) fn limits(&self) -> Limits {
        let config = &self.places.config_dir;
        let Ok(policy) = Policy::load(config, config) else { return Limits { age: Duration::MAX, bytes: u64::MAX } };
        let days = policy.undo.keep_days.unwrap_or(DEFAULT_DAYS);
        let megabytes = policy.undo.max_megabytes.unwrap_or(DEFAULT_MEGABYTES);
        Limits { age: Duration::from_hours(24 * u64::from(days)), bytes: u64::from(megabytes) * MEGABYTE }
    }

    /// A failure here only keeps files for longer, so it is passed over.
    pub(super) fn grown_by(&self, bytes: u64, current: RecordId) {
        let Ok(ledger) = open_private(&self.folder().join(LEDGER)) else { return };
        let mut numbers = [[0; 8]; 2];
        ledger.read_exact_at(numbers.as_flattened_mut(), 0).ok();
        let [total, mut measured] = numbers.map(u64::from_le_bytes);
        let (mut total, limits) = (total.saturating_add(bytes), self.limits());
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let is_due = total > limits.bytes || now.abs_diff(measured) > MEASURED_EVERY_SECONDS;
        if is_due && ledger.try_lock().is_ok() {
            (total, measured) = (self.expire(&limits, current), now);
        }
        ledger.write_all_at([total, measured].map(u64::to_le_bytes).as_flattened(), 0).ok();
    }

    /// Returns the size of what is left.
    fn expire(&self, limits: &Limits, current: RecordId) -> u64 {
        let all = self.oldest_first();
        let mut total: u64 = all.iter().map(|kept| kept.bytes).sum();
        // Going a little further spares the next commands from measuring again.
        let goal = if total > limits.bytes { limits.bytes / 10 * 9 } else { total };
        for kept in all.iter().filter(|kept| kept.id != current) {
            let is_old = kept.last_saved.elapsed().is_ok_and(|age| age > limits.age);
            if (is_old || total > goal) && self.give_up(kept.id) {
                total -= kept.bytes;
            }
        }
        total
    }

    /// Frees `bytes` of a full disk, if older saves take that much. Otherwise they all stay.
    pub(super) fn make_room(&self, bytes: u64, current: RecordId) -> bool {
        let free = rustix::fs::statvfs(self.folder()).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let mut older = self.oldest_first();
        older.retain(|kept| kept.id != current);
        let mut freed = older.iter().scan(free, |free, kept| {
            *free += kept.bytes;
            Some(*free)
        });
        freed.position(|free| free > bytes).is_some_and(|last| older[..=last].iter().all(|kept| self.give_up(kept.id)))
    }

    fn give_up(&self, id: RecordId) -> bool {
        let removed = self.remove(id).is_ok();
        self.log().append(&Entry::now(id, Event::SavesExpired {})).ok();
        removed
    }

    /// Every command that has saves, with the time of its last, whether or not the log still knows it.
    pub fn newest_first(&self) -> Vec<(RecordId, SystemTime)> {
        self.oldest_first().into_iter().rev().map(|kept| (kept.id, kept.last_saved)).collect()
    }

    fn oldest_first(&self) -> Vec<Kept> {
        let measure = |folder: fs::DirEntry| {
            let id = folder.file_name().to_str()?.parse().ok()?;
            let files = fs::read_dir(folder.path()).ok()?.filter_map(|file| file.ok()?.metadata().ok());
            let dated = fs::metadata(folder.path().join(JOURNAL)).or_else(|_| folder.metadata());
            Some(Kept { last_saved: dated.ok()?.modified().ok()?, id, bytes: files.map(|file| file.len()).sum() })
        };
        let folders = self.inner_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut all: Vec<_> = folders.filter_map(measure).collect();
        all.sort_unstable_by_key(|kept| kept.last_saved);
        all
    }
}
