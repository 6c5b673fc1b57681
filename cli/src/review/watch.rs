//! One thread follows the log, and reads back through it between times, so that no view has to.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use groundstop_evidence::{Change, Error, Filter, Log, Record};

use super::lock;
use super::tally::Tally;

const PAUSE: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// Older records that are counted between two looks for new ones. The follower remembers as many.
const BATCH: usize = 1000;
/// A page that is further behind than this many changes loads afresh.
const KEPT_CHANGES: usize = 500;
/// Of the records that an undo or an approval concerns, how many have their rows brought up to date.
const MAX_CONCERNED: usize = 10;

#[derive(Default)]
pub struct Watch {
    /// Goes up whenever a page might look different.
    version: AtomicU64,
    seen: Mutex<Seen>,
}

#[derive(Default)]
pub struct Seen {
    pub tally: Tally,
    /// The tally has reached the start of the log.
    pub is_complete: bool,
    /// Why the log cannot be followed for now.
    pub failure: Option<String>,
    /// Oldest first, each with the version that it made.
    changes: VecDeque<(u64, Record)>,
    /// The version of the newest change that is no longer kept.
    dropped: u64,
}

impl Seen {
    /// The records that have changed since `version`, oldest change first, unless that is too long ago.
    pub fn changed_since(&self, version: u64) -> Option<impl Iterator<Item = &Record>> {
        let changes = self.changes.iter().filter(move |(made, _)| *made > version);
        (version >= self.dropped).then(|| changes.map(|(_, record)| record))
    }
}

impl Watch {
    pub fn start(log: Log) -> Arc<Self> {
        let watch = Arc::new(Self::default());
        let follower = Arc::clone(&watch);
        thread::spawn(move || {
            loop {
                follower.seen().failure = follower.follow(&log).err().map(|error| error.to_string());
                thread::sleep(RETRY_PAUSE);
                *follower.seen() = Seen { dropped: follower.advance(), ..Seen::default() };
            }
        });
        watch
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// Has every open page look again.
    pub fn advance(&self) -> u64 {
        self.version.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.seen)
    }

    fn follow(&self, log: &Log) -> Result<(), Error> {
        // Started before the rest is read, so that nothing falls between the two.
        let mut follower = log.follow()?;
        let mut older = log.newest_first(&Filter::default())?;
        self.count(&mut older)?.into_iter().rev().for_each(|record| follower.remember(record));
        loop {
            for change in follower.poll()? {
                self.take_in(log, change)?;
            }
            if self.seen().is_complete {
                thread::sleep(PAUSE);
            } else {
                self.count(&mut older)?;
            }
        }
    }

    fn count(&self, older: impl Iterator<Item = Result<Record, Error>>) -> Result<Vec<Record>, Error> {
        let batch = older.take(BATCH).collect::<Result<Vec<_>, _>>()?;
        let mut seen = self.seen();
        batch.iter().for_each(|record| seen.tally.add(record));
        seen.is_complete = batch.len() < BATCH;
        self.advance();
        Ok(batch)
    }

    fn take_in(&self, log: &Log, Change { before, record }: Change) -> Result<(), Error> {
        let mut changed = Vec::new();
        let concerned = record.undoes.iter().flatten().chain(record.approval.iter().map(|approval| &approval.of));
        for id in concerned.filter(|_| record.exit_status.is_some()).take(MAX_CONCERNED) {
            changed.extend(log.find(&id.to_string(), 1)?.into_values().filter_map(Record::fold));
        }
        let mut seen = self.seen();
        before.iter().for_each(|before| seen.tally.remove(before));
        seen.tally.add(&record);
        changed.into_iter().chain([record]).for_each(|record| self.publish(&mut seen, record));
        Ok(())
    }

    fn publish(&self, seen: &mut Seen, record: Record) {
        seen.changes.retain(|(_, earlier)| earlier.id != record.id);
        seen.changes.push_back((self.advance(), record));
        if seen.changes.len() > KEPT_CHANGES {
            seen.dropped = seen.changes.pop_front().map_or(0, |(version, _)| version);
        }
    }
}
