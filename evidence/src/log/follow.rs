//! Reading records as they are written.

use std::collections::VecDeque;

use super::Log;
use super::line::Line;
use crate::error::Error;
use crate::{Entry, Record};

/// How many records are remembered, so that later entries can be folded into them.
const REMEMBERED: usize = 1000;

pub struct Follower {
    log: Log,
    segment: u64,
    offset: u64,
    recent: VecDeque<Record>,
}

/// A record that is new, or has changed.
pub struct Change {
    pub before: Option<Record>,
    pub record: Record,
}

impl Log {
    /// Starts at the present end of the log, which need not exist yet.
    pub fn follow(&self) -> Result<Follower, Error> {
        let segment = self.segments()?.pop().unwrap_or_default();
        let mut bytes = Vec::new();
        self.read_lines(segment, 0, &mut bytes)?;
        Ok(Follower { log: self.clone(), segment, offset: bytes.len() as u64, recent: VecDeque::new() })
    }
}

impl Follower {
    /// Adds a record that was read some other way, so that it is not reported as new.
    pub fn remember(&mut self, record: Record) {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(record);
    }

    /// What has changed since the last call, oldest first. It does not wait.
    pub fn poll(&mut self) -> Result<Vec<Change>, Error> {
        // Listed first: once a later segment exists, this one is complete.
        let later = self.log.segments()?.into_iter().find(|&segment| segment > self.segment);
        let mut bytes = Vec::new();
        self.log.read_lines(self.segment, self.offset, &mut bytes)?;
        (self.segment, self.offset) = later.map_or((self.segment, self.offset + bytes.len() as u64), |next| (next, 0));
        let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| Line::parse(line)?.entry()?.parse());
        Ok(entries.filter_map(|entry| self.fold(entry)).collect())
    }

    fn fold(&mut self, entry: Entry) -> Option<Change> {
        let Some(record) = self.recent.iter_mut().rfind(|record| record.id == entry.id) else {
            let record = Record::fold([entry])?;
            self.remember(record.clone());
            return Some(Change { before: None, record });
        };
        let before = record.clone();
        record.apply(entry.event);
        (*record != before).then(|| Change { before: Some(before), record: record.clone() })
    }
}
