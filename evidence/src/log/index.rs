//! Where each entry of a segment is. A finished segment's index is kept, so that a reader can pass over it unread.
//!
//! A kept index is only a cache: one that is missing, stale or damaged is worked out again from its segment.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use memchr::memmem::{self, Finder};
use serde::{Deserialize, Serialize};

use super::Log;
use super::line::{Line, RawEntry};
use crate::RecordId;
use crate::error::{At, Error, if_present};
use crate::places::publish;

/// How many indexes are made when a segment is finished. More than one, so that a log without any catches up.
const MADE_AT_ONCE: usize = 4;

/// One entry's line: its id, offset, length and [`Mark`], most significant byte first, so that rows sort as bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row([u8; 17]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Other,
    /// Of a running program, by the backstop.
    Refusal,
    Decision,
    Block,
}

impl Row {
    fn new(id: RecordId, offset: u32, length: u32, mark: Mark) -> Self {
        let mut row = [mark as u8; 17];
        let packed = u128::from(id.number()) << 64 | u128::from(offset) << 32 | u128::from(length);
        row[..16].copy_from_slice(&packed.to_be_bytes());
        Self(row)
    }

    fn packed(self) -> u128 {
        let [packed @ .., _] = self.0;
        u128::from_be_bytes(packed)
    }

    pub fn id(self) -> RecordId {
        RecordId::from_number((self.packed() >> 64) as u64)
    }

    pub fn offset(self) -> u64 {
        u64::from((self.packed() >> 32) as u32)
    }

    pub fn length(self) -> usize {
        self.packed() as u32 as usize
    }

    pub fn is(self, mark: Mark) -> bool {
        self.0[16] == mark as u8
    }

    pub fn is_decision(self) -> bool {
        self.is(Mark::Decision) || self.is(Mark::Block)
    }
}

/// What decides whether a segment is worth reading. It is the first line of a kept index, and the rows follow.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    /// The segment's length and time of change.
    stamp: (u64, i64, i64),
    row_count: usize,
    pub has_blocks: bool,
    pub has_refusals: bool,
    /// The first decision's time, in seconds.
    pub earliest: Option<i64>,
    /// The agents, sessions and folders of its decisions, as the lines spell them. `None` if they were not gathered.
    pub names: Option<String>,
    /// Entries of records that were opened in an earlier segment.
    pub strays: Vec<Row>,
    pub unreadable_lines: u64,
}

pub struct Index {
    pub segment: u64,
    pub summary: Summary,
    log: Log,
    /// Read only when they are needed.
    rows: OnceCell<Vec<Row>>,
}

impl Index {
    /// Sorted by id, and then by place.
    pub fn rows(&self) -> Result<&[Row], Error> {
        if let Some(rows) = self.rows.get() {
            return Ok(rows);
        }
        let rows = match self.kept_rows() {
            Some(rows) => rows,
            None => self.log.scan(self.segment, false)?.1,
        };
        Ok(self.rows.get_or_init(|| rows))
    }

    pub fn rows_of(&self, ids: RangeInclusive<RecordId>) -> Result<&[Row], Error> {
        let rows = self.rows()?;
        let from = &rows[rows.partition_point(|row| row.id() < *ids.start())..];
        Ok(&from[..from.iter().take_while(|row| row.id() <= *ids.end()).count()])
    }

    fn kept_rows(&self) -> Option<Vec<Row>> {
        let bytes = fs::read(self.log.index_path(self.segment)).ok()?;
        let (rows, rest) = bytes[memchr::memchr(b'\n', &bytes)? + 1..].as_chunks();
        (rest.is_empty() && rows.len() == self.summary.row_count).then(|| rows.iter().copied().map(Row).collect())
    }
}

impl Log {
    pub(super) fn index(&self, segment: u64) -> Result<Index, Error> {
        let (summary, rows) = match self.kept_summary(segment) {
            Some(summary) => (summary, OnceCell::new()),
            None => self.scan(segment, false).map(|(summary, rows)| (summary, rows.into()))?,
        };
        Ok(Index { segment, summary, log: self.clone(), rows })
    }

    /// Keeps the indexes of the newest finished segments that have none.
    pub(super) fn keep_indexes(&self) -> Result<(), Error> {
        let segments = self.segments()?;
        let missing = segments.iter().rev().skip(1).filter(|&&segment| !self.index_path(segment).exists());
        for &segment in missing.take(MADE_AT_ONCE) {
            let (summary, rows) = self.scan(segment, true)?;
            let path = self.index_path(segment);
            let mut bytes = serde_json::to_vec(&summary).at(&path)?;
            bytes.push(b'\n');
            bytes.extend(rows.iter().flat_map(|row| row.0));
            publish(&path, &bytes)?;
        }
        Ok(())
    }

    pub(super) fn drop_index(&self, segment: u64) -> Result<(), Error> {
        let path = self.index_path(segment);
        if_present(fs::remove_file(&path).at(&path)).map(drop)
    }

    fn index_path(&self, segment: u64) -> PathBuf {
        self.state_dir.join(format!("index/{segment:012}.v1"))
    }

    fn stamp(&self, segment: u64) -> (u64, i64, i64) {
        let file = fs::metadata(self.segment_path(segment));
        file.map(|file| (file.len(), file.mtime(), file.mtime_nsec())).unwrap_or_default()
    }

    fn kept_summary(&self, segment: u64) -> Option<Summary> {
        let (mut file, mut bytes) = (File::open(self.index_path(segment)).ok()?, Vec::new());
        while (&mut file).take(bytes.len().max(4096) as u64).read_to_end(&mut bytes).ok()? > 0 {
            if let Some(end) = memchr::memchr(b'\n', &bytes) {
                let summary: Summary = serde_json::from_slice(&bytes[..end]).ok()?;
                return (summary.stamp == self.stamp(segment)).then_some(summary);
            }
        }
        None
    }

    /// Times and names are gathered only if `to_keep`, since a reader has paid for the segment by now.
    fn scan(&self, segment: u64, to_keep: bool) -> Result<(Summary, Vec<Row>), Error> {
        let mut summary = Summary { stamp: self.stamp(segment), ..Summary::default() };
        let (mut bytes, mut rows, mut names, mut start) = (Vec::new(), Vec::new(), BTreeSet::new(), 0);
        self.read_lines(segment, 0, &mut bytes)?;
        let block = Finder::new(br#""verdict":{"decision":"BLOCKED""#);
        for end in memchr::memchr_iter(b'\n', &bytes) {
            let (offset, text) = (start, &bytes[start..end]);
            start = end + 1;
            let line = Line::parse(text);
            let found = line.as_ref().and_then(Line::entry).and_then(|entry| {
                Some((entry, entry.id()?, u32::try_from(offset).ok()?, u32::try_from(text.len()).ok()?))
            });
            let Some((entry, id, offset, length)) = found else {
                summary.unreadable_lines += u64::from(!line.is_some_and(|line| line.is_erased()));
                continue;
            };
            let mark = match entry.kind() {
                b"decision" if block.find(entry.0).is_some() => Mark::Block,
                b"decision" => Mark::Decision,
                b"refused" => Mark::Refusal,
                _ => Mark::Other,
            };
            if to_keep && entry.kind() == b"decision" {
                names.extend(names_in(entry));
                summary.earliest = summary.earliest.into_iter().chain(entry.time().map(|time| time.as_second())).min();
            }
            summary.has_blocks |= mark == Mark::Block;
            summary.has_refusals |= mark == Mark::Refusal;
            rows.push(Row::new(id, offset, length, mark));
        }
        rows.sort_unstable_by_key(|row| row.packed());
        let records = rows.chunk_by(|one, next| one.id() == next.id());
        summary.strays = records.filter(|rows| !rows[0].is_decision()).flatten().copied().collect();
        summary.names = to_keep.then(|| names.into_iter().map(String::from_utf8_lossy).collect());
        summary.row_count = rows.len();
        Ok((summary, rows))
    }
}

/// The stretches of a decision that say who asked, and where. No string can hold these keys, since quotes are escaped.
fn names_in(RawEntry(json): RawEntry<'_>) -> [&[u8]; 2] {
    let between =
        |first: &str, next: &str| json.get(memmem::find(json, first.as_bytes())?..memmem::find(json, next.as_bytes())?);
    [(r#""agent":"#, r#","call_id":"#), (r#""cwd":"#, r#","command":"#)]
        .map(|(first, next)| between(first, next).unwrap_or(json))
}
