//! Reading records, newest first. The cost follows what is read, not the length of the log.
//!
//! Layers see a call within moments of each other, unless the agent waits for its user in between. So a record's
//! decisions are looked for in the segments on either side, and its other entries in every later one.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use jiff::Timestamp;
use memchr::memmem;

use super::index::{Index, Mark, Row};
use super::line::{self, Line};
use super::{Filter, Log};
use crate::error::{At, Error, if_present};
use crate::{Entry, Record, RecordId};

/// A segment, and a line in it. They sort in the order in which they were written.
pub(super) type Place = (u64, Row);

impl Log {
    /// Lines that cannot be read are passed over: `verify` reports them.
    pub fn newest_first(&self, filter: &Filter) -> Result<Records, Error> {
        // File times are coarser than the clock.
        let ended_before = |segment: u64, since: Timestamp| {
            let modified = fs::metadata(self.segment_path(segment)).and_then(|file| file.modified()).ok();
            modified
                .and_then(|time| Timestamp::try_from(time).ok())
                .is_some_and(|time| time.as_second() + 2 < since.as_second())
        };
        let mut segments = self.segments()?;
        if let Some(old) = filter.since.and_then(|since| segments.iter().rposition(|&it| ended_before(it, since))) {
            segments.drain(..=old);
        }
        Ok(Records {
            lines: Lines::new(self),
            filter: filter.clone(),
            segments,
            window: [None, None, None],
            later: HashMap::new(),
            carried: Vec::new(),
            ready: Vec::new(),
            bytes: Vec::new(),
            unreadable_lines: 0,
        })
    }
}

pub struct Records {
    lines: Lines,
    filter: Filter,
    /// Those not yet reached, oldest first.
    segments: Vec<u64>,
    /// The segment being read, between its older and its newer neighbour.
    window: [Option<Index>; 3],
    /// Entries in the segments already passed, of records that open in an earlier one.
    later: HashMap<RecordId, Vec<Place>>,
    /// Records that were wanted in the last segment, but open in this one.
    carried: Vec<RecordId>,
    /// The lines of each wanted record that opens in this segment, oldest first.
    ready: Vec<Vec<Place>>,
    bytes: Vec<u8>,
    unreadable_lines: u64,
}

impl Records {
    /// How many lines have been passed over so far.
    pub fn unreadable_lines(&self) -> u64 {
        self.unreadable_lines
    }

    /// Moves on to the next older segment. False at the start of the log.
    fn advance(&mut self) -> Result<bool, Error> {
        if let Some(passed) = &self.window[1] {
            passed
                .summary
                .strays
                .iter()
                .for_each(|&row| self.later.entry(row.id()).or_default().push((passed.segment, row)));
        }
        self.window.rotate_right(1);
        self.window[0] = self.segments.pop().map(|segment| self.lines.log.index(segment)).transpose()?;
        let Some(current) = &self.window[1] else { return Ok(self.window[0].is_some()) };
        self.unreadable_lines = self.unreadable_lines.saturating_add(current.summary.unreadable_lines);
        let mut wanted = candidates(&self.lines.log, current, &self.filter, &mut self.bytes)?;
        wanted.append(&mut self.carried);
        wanted.sort_unstable();
        wanted.dedup();
        let mut opened = Vec::new();
        for id in wanted {
            let mut places = self.later.remove(&id).unwrap_or_default();
            for index in self.window.iter().flatten() {
                places.extend(index.rows_of(id..=id)?.iter().map(|&row| (index.segment, row)));
            }
            places.sort_unstable();
            places.dedup();
            match places.iter().find(|(_, row)| row.is_decision()) {
                Some(&(segment, row)) if segment == current.segment => opened.push((row.offset(), places)),
                first => {
                    // A server that a command left running can be refused long after.
                    let is_refused = || places.iter().any(|(_, row)| row.is(Mark::Refusal));
                    if first.map_or_else(is_refused, |(segment, _)| *segment < current.segment) {
                        self.carried.push(id);
                    }
                    self.later.insert(id, places);
                }
            }
        }
        opened.sort_unstable_by_key(|(offset, _)| *offset);
        self.ready = opened.into_iter().map(|(_, places)| places).collect();
        Ok(true)
    }

    fn next_record(&mut self) -> Result<Option<Record>, Error> {
        loop {
            let Some(places) = self.ready.pop() else {
                if self.advance()? {
                    continue;
                }
                return Ok(None);
            };
            match Record::fold(self.lines.entries(&places)?) {
                Some(record) if self.filter.matches(&record) => return Ok(Some(record)),
                Some(_) => {}
                None => self.unreadable_lines = self.unreadable_lines.saturating_add(1),
            }
        }
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}

/// The ids in a segment whose records may match.
fn candidates(log: &Log, index: &Index, filter: &Filter, bytes: &mut Vec<u8>) -> Result<Vec<RecordId>, Error> {
    let (summary, needles) = (&index.summary, filter.needles());
    let ids = |is_wanted: &dyn Fn(Row) -> bool| {
        Ok(index.rows()?.iter().filter(|row| is_wanted(**row)).map(|row| row.id()).collect())
    };
    // These are few, so their own lines are quicker to read than the segment.
    if filter.blocked || filter.refused {
        let blocks = filter.blocked && summary.has_blocks;
        let refusals = filter.refused && summary.has_refusals;
        let is_wanted = |row: Row| blocks && row.is(Mark::Block) || refusals && row.is(Mark::Refusal);
        return if blocks || refusals { ids(&is_wanted) } else { Ok(Vec::new()) };
    }
    if !filter.may_match(summary) {
        return Ok(Vec::new());
    }
    if needles.is_empty() {
        return ids(&Row::is_decision);
    }
    log.read_lines(index.segment, 0, bytes)?;
    bytes.make_ascii_lowercase();
    let holding = |needle: &String| -> HashSet<_> {
        let (finder, mut from) = (memmem::Finder::new(needle), 0);
        let lines = std::iter::from_fn(|| {
            let line = line::around(bytes, from + finder.find(bytes.get(from..)?)?);
            from = line.end + 1;
            Some(&bytes[line])
        });
        lines.filter_map(|line| Line::parse(line)?.entry()?.id()).collect()
    };
    let mut ids = holding(&needles[0]);
    for needle in &needles[1..] {
        if !ids.is_empty() {
            ids = &ids & &holding(needle);
        }
    }
    // A record that lies across two segments may have one word in each.
    ids.extend(index.summary.strays.iter().map(|row| row.id()));
    Ok(ids.into_iter().collect())
}

/// Reads single lines, and keeps the last segment open.
pub(super) struct Lines {
    log: Log,
    open: Option<(u64, Option<File>)>,
}

impl Lines {
    pub(super) fn new(log: &Log) -> Self {
        Self { log: log.clone(), open: None }
    }

    /// Leaves out what has expired or been erased since it was indexed.
    pub(super) fn entries(&mut self, places: &[Place]) -> Result<Vec<Entry>, Error> {
        let (mut entries, mut bytes) = (Vec::with_capacity(places.len()), Vec::new());
        for &(segment, row) in places {
            if self.open.as_ref().is_none_or(|(open, _)| *open != segment) {
                let path = self.log.segment_path(segment);
                self.open = Some((segment, if_present(File::open(&path).at(&path))?));
            }
            let Some((_, Some(file))) = &self.open else { continue };
            bytes.resize(row.length().min(line::MAX_BYTES), 0);
            let length = file.read_at(&mut bytes, row.offset());
            let length = length.or_else(|error| Err(error).at(&self.log.segment_path(segment)))?;
            let entry = Line::parse(&bytes[..length]).and_then(|line| line.entry()?.parse());
            entries.extend(entry.filter(|entry| entry.id == row.id()));
        }
        Ok(entries)
    }
}
