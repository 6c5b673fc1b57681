//! Checking the chain from its first line to the head.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Log;
use super::head::{self, Head};
use super::line::{self, Hash, Line, NO_HASH};
use crate::Event;
use crate::error::{At, Error, if_present};

const MAX_PROBLEMS: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub intact: bool,
    pub entries: u64,
    /// How many older entries the limits of age and size have removed.
    pub expired: u64,
    /// How many entries `forget` has erased.
    pub forgotten: u64,
    /// The hash that the chain ends in. Kept somewhere safe, it shows if all that came before is rewritten.
    pub head: Option<String>,
    /// A writer was stopped, or is at work, in the middle of the last line. Its action has not run.
    pub torn_last_line: bool,
    /// The first few.
    pub problems: Vec<Problem>,
    pub problem_count: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub damage: Damage,
    pub file: String,
    pub line: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Damage {
    Edited { seq: u64 },
    Removed { from: u64, to: u64 },
    Reordered { seq: u64 },
    CutOff { from: u64, to: u64 },
    NotAnEntry,
    HeadMissing,
    HeadWasLost { seq: u64 },
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries =
            |from, to| if from == to { format!("entry {from} was") } else { format!("entries {from} to {to} were") };
        match *self {
            Self::Edited { seq } => write!(out, "entry {seq} was edited"),
            Self::Removed { from, to } => write!(out, "{} removed", entries(from, to)),
            Self::Reordered { seq } => write!(out, "entry {seq} is out of order or repeated"),
            Self::CutOff { from, to } => write!(out, "{} cut off the end", entries(from, to)),
            Self::NotAnEntry => write!(out, "this line is not an entry"),
            Self::HeadMissing => write!(out, "the head is missing or damaged, so the end may have been cut off"),
            Self::HeadWasLost { seq } => write!(out, "the head was lost before entry {seq}, so entries may be missing"),
        }
    }
}

impl Log {
    /// Writers carry on meanwhile.
    pub fn verify(&self) -> Result<Verification, Error> {
        // A segment can expire between being listed and being read.
        if_present(self.walk())?.map_or_else(|| self.walk(), Ok)
    }

    fn walk(&self) -> Result<Verification, Error> {
        let head_path = self.head_path();
        // Listed before the head is looked for, since the very first writer makes them in the other order.
        let earlier_segments = self.segments()?;
        let (head, segments) = match if_present(File::open(&head_path).at(&head_path))? {
            Some(file) => {
                head::lock(&head_path, || file.try_lock_shared())?;
                (Head::read(&file, &head_path)?, self.segments()?)
            }
            None => (None, earlier_segments),
        };
        let mut walk = Walk { head, ..Walk::default() };
        for &segment in &segments {
            walk.segment(&self.segment_path(segment), Some(&segment) == segments.last())?;
        }
        Ok(walk.finish(&head_path, &self.folder(), segments.is_empty()))
    }
}

#[derive(Default)]
struct Walk {
    head: Option<Head>,
    found: Verification,
    file: PathBuf,
    line: Option<u64>,
    first_seq: Option<u64>,
    /// The highest-numbered line so far, and its link.
    last: Option<(u64, Hash)>,
    expired_before: u64,
    /// Erased lines that no later entry has yet accounted for, and where they are.
    erased: BTreeMap<u64, (PathBuf, Option<u64>)>,
}

impl Walk {
    fn segment(&mut self, path: &Path, is_newest: bool) -> Result<(), Error> {
        let mut reader = BufReader::with_capacity(256 << 10, File::open(path).at(path)?);
        let mut bytes = Vec::new();
        self.file = path.to_owned();
        for number in 1.. {
            self.line = Some(number);
            bytes.clear();
            let length = (&mut reader).take(line::MAX_BYTES as u64).read_until(b'\n', &mut bytes).at(path)?;
            let at_end = !bytes.ends_with(b"\n") && length < line::MAX_BYTES;
            let acknowledged = |line: &Line<'_>| self.head.as_ref().is_some_and(|head| line.seq <= head.seq);
            match Line::parse(&bytes) {
                _ if length == 0 => {}
                Some(line) if !at_end || acknowledged(&line) && line.is_intact() => self.entry(&line),
                _ if at_end && is_newest => self.found.torn_last_line = true,
                _ => self.report(Damage::NotAnEntry),
            }
            if at_end {
                break;
            }
        }
        Ok(())
    }

    fn entry(&mut self, line: &Line<'_>) {
        let (seq, link) = (line.seq, line.link());
        self.found.entries += 1;
        self.first_seq = Some(self.first_seq.map_or(seq, |first| first.min(seq)));
        let ends_elsewhere = self.head.as_ref().is_some_and(|head| head.seq == seq && head.link != link);
        let is_erased = line.is_erased();
        if !(is_erased || line.is_intact()) || ends_elsewhere || seq == 1 && *line.prev != NO_HASH {
            self.report(Damage::Edited { seq });
        } else if is_erased {
            self.erased.insert(seq, (self.file.clone(), self.line));
        } else {
            self.housekeeping(line);
        }
        match self.last {
            Some((last, _)) if seq <= last => return self.out_of_order(seq),
            Some((last, _)) if seq > last + 1 => self.report(Damage::Removed { from: last + 1, to: seq - 1 }),
            Some((last, link)) if link != *line.prev => self.report(Damage::Edited { seq: last }),
            _ => {}
        }
        self.last = Some((seq, link));
    }

    fn housekeeping(&mut self, line: &Line<'_>) {
        let entry = line.entry().filter(|entry| matches!(entry.kind(), b"expired" | b"head_lost" | b"forgotten"));
        match entry.and_then(|entry| entry.parse()).map(|entry| entry.event) {
            Some(Event::Expired { before }) => self.expired_before = self.expired_before.max(before),
            Some(Event::Forgotten { lines }) => {
                self.found.forgotten += lines.iter().filter_map(|seq| self.erased.remove(seq)).count() as u64;
            }
            Some(Event::HeadLost {}) => self.report(Damage::HeadWasLost { seq: line.seq }),
            _ => {}
        }
    }

    /// An entry that turns up late was not removed after all.
    fn out_of_order(&mut self, seq: u64) {
        let problems = &mut self.found.problems;
        if let Some(at) = problems.iter().position(|problem| problem.damage == Damage::Removed { from: seq, to: seq }) {
            problems.remove(at);
            self.found.problem_count -= 1;
        }
        self.report(Damage::Reordered { seq });
    }

    fn report(&mut self, damage: Damage) {
        if self.found.problems.last().is_some_and(|last| last.damage == damage && damage != Damage::NotAnEntry) {
            return;
        }
        self.found.problem_count += 1;
        if self.found.problems.len() < MAX_PROBLEMS {
            self.found.problems.push(Problem { damage, file: self.file.display().to_string(), line: self.line });
        }
    }

    fn finish(mut self, head_path: &Path, folder: &Path, no_segments: bool) -> Verification {
        for (seq, place) in std::mem::take(&mut self.erased) {
            (self.file, self.line) = place;
            self.report(Damage::Edited { seq });
        }
        (self.file, self.line) = (folder.to_owned(), None);
        let (first, kept_from) = (self.first_seq.unwrap_or(1), self.expired_before.max(1));
        if first > kept_from {
            self.report(Damage::Removed { from: kept_from, to: first - 1 });
        }
        let last = self.last.map_or(0, |(seq, _)| seq);
        match self.head.take() {
            Some(head) if head.seq > last => self.report(Damage::CutOff { from: last + 1, to: head.seq }),
            None if !no_segments => {
                self.file = head_path.to_owned();
                self.report(Damage::HeadMissing);
            }
            _ => {}
        }
        Verification {
            intact: self.found.problem_count == 0,
            expired: first.min(kept_from) - 1,
            head: self.last.map(|(_, link)| String::from_utf8_lossy(&link).into_owned()),
            ..self.found
        }
    }
}
