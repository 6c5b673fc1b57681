//! Reading records, newest first. The cost follows what is read, not the length of the log.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use groundstop_preflight::Decision;
use jiff::Timestamp;
use memchr::memmem::Finder;

use super::Log;
use super::line::{Line, RawEntry};
use crate::error::Error;
use crate::{Record, RecordId};

/// How far before one layer's decision another layer's is looked for. Layers see a call within moments of each
/// other, unless the agent waits for its user in between; this allows for some thousands of other commands meanwhile.
const LOOK_BACK_BYTES: u64 = 4 << 20;

/// Which records are wanted. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub blocked: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub agent: Option<String>,
    /// A session's id, or the start of it.
    pub session: Option<String>,
    /// Records whose workspace or working directory is this folder or is under it.
    pub project: Option<PathBuf>,
}

impl Filter {
    pub fn matches(&self, record: &Record) -> bool {
        let under = |project: &Path| {
            [&record.workspace, &record.cwd].into_iter().flatten().any(|folder| Path::new(folder).starts_with(project))
        };
        (!self.blocked || record.verdict.decision == Decision::Blocked)
            && self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time <= until)
            && self.agent.as_ref().is_none_or(|agent| record.agent == *agent)
            && self.session.as_ref().is_none_or(|start| record.session.as_ref().is_some_and(|id| id.starts_with(start)))
            && self.project.as_deref().is_none_or(under)
    }

    /// Text that one of a matching record's entries must hold. Looking for it is far cheaper than parsing.
    fn needles(&self) -> Vec<Finder<'static>> {
        let texts = [
            self.blocked.then_some("BLOCKED"),
            self.agent.as_deref(),
            self.session.as_deref(),
            self.project.as_deref().and_then(Path::file_name).and_then(|name| name.to_str()),
        ];
        let unescaped = |text: &&str| !text.contains(|c: char| c == '"' || c == '\\' || c.is_control());
        texts.into_iter().flatten().filter(unescaped).map(|text| Finder::new(text).into_owned()).collect()
    }
}

impl Log {
    /// Lines that cannot be read are passed over: `verify` reports them.
    pub fn newest_first(&self, filter: &Filter) -> Result<Records, Error> {
        Ok(Records {
            log: self.clone(),
            filter: filter.clone(),
            needles: filter.needles(),
            segments: self.segments()?,
            unread: Vec::new(),
            position: 0,
            groups: HashMap::new(),
            decisions: VecDeque::new(),
            unreadable_lines: 0,
        })
    }
}

pub struct Records {
    log: Log,
    filter: Filter,
    needles: Vec<Finder<'static>>,
    segments: Vec<u64>,
    /// What is left of the segment being read, in whole lines.
    unread: Vec<u8>,
    /// Bytes read so far, from the end of the log.
    position: u64,
    groups: HashMap<RecordId, Group>,
    /// Where each decision was met. A record takes the place of its oldest.
    decisions: VecDeque<(u64, RecordId)>,
    unreadable_lines: u64,
}

#[derive(Default)]
struct Group {
    /// Newest first.
    entries: Vec<Vec<u8>>,
    oldest_decision: u64,
}

impl Records {
    /// How many lines have been passed over so far.
    pub fn unreadable_lines(&self) -> u64 {
        self.unreadable_lines
    }

    /// False at the start of the log.
    fn read_line(&mut self) -> Result<bool, Error> {
        while self.unread.is_empty() {
            let Some(segment) = self.segments.pop() else { return Ok(false) };
            self.load(segment)?;
        }
        let start = memchr::memrchr(b'\n', &self.unread[..self.unread.len() - 1]).map_or(0, |end| end + 1);
        let line = &self.unread[start..];
        self.position += line.len() as u64;
        match Line::parse(line).and_then(|line| line.entry()).and_then(|entry| Some((entry.id()?, entry))) {
            Some((id, entry)) => {
                let group = self.groups.entry(id).or_default();
                group.entries.push(entry.0.to_vec());
                if entry.kind() == b"decision" {
                    group.oldest_decision = self.position;
                    self.decisions.push_back((self.position, id));
                }
            }
            None if Line::parse(line).is_some_and(|line| line.is_erased()) => {}
            None => self.unreadable_lines += 1,
        }
        self.unread.truncate(start);
        Ok(true)
    }

    fn load(&mut self, segment: u64) -> Result<(), Error> {
        let path = self.log.segment_path(segment);
        // File times are coarser than the clock.
        let ended_before = |since: Timestamp| {
            let modified = fs::metadata(&path).and_then(|file| file.modified()).ok();
            modified
                .and_then(|time| Timestamp::try_from(time).ok())
                .is_some_and(|t| t.as_second() + 2 < since.as_second())
        };
        if !self.filter.since.is_some_and(ended_before) {
            self.log.read_lines(segment, 0, &mut self.unread)?;
        }
        Ok(())
    }

    fn finish(&mut self, position: u64, id: RecordId) -> Option<Record> {
        if self.groups.get(&id)?.oldest_decision != position {
            return None;
        }
        let group = self.groups.remove(&id)?;
        let entries = || group.entries.iter().rev().map(|entry| RawEntry(entry));
        if !self.needles.iter().all(|needle| entries().any(|entry| entry.contains(needle))) {
            return None;
        }
        let record = Record::fold(entries().filter_map(RawEntry::parse));
        self.unreadable_lines += u64::from(record.is_none());
        record.filter(|record| self.filter.matches(record))
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let settled = self.decisions.front().is_some_and(|(met, _)| self.position - met > LOOK_BACK_BYTES);
            if !settled {
                match self.read_line() {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) => return Some(Err(error)),
                }
            }
            let (position, id) = self.decisions.pop_front()?;
            if let Some(record) = self.finish(position, id) {
                return Some(Ok(record));
            }
        }
    }
}
