//! Adding to the log. The usual append costs the same few system calls however long the log is.
//!
//! The line is written first and the head after it, so a writer that is killed leaves at most a torn line or a head
//! that is one line behind. The next writer mends either.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jiff::Timestamp;

use super::Log;
use super::head::{self, Head};
use super::line::{self, Content, Line};
use crate::error::{At, Error, if_present};
use crate::places::{is_older, open_private};
use crate::{Entry, Event, RecordId, reserve, session};

impl Log {
    /// Redacts the entry's secrets and adds it. Once this returns, no process's death can lose it.
    pub fn append(&self, entry: &Entry) -> Result<(), Error> {
        let content = Content::new(&entry.redacted(&self.state_dir)).at(&self.folder())?;
        if content.line_bytes() > line::MAX_BYTES {
            return Err(Error::TooLarge(content.line_bytes()));
        }
        let segment_ended = reserve::drawing_on(&self.state_dir, |reserve_drawn| {
            let mut writer = Writer::lock(self)?;
            let segment_ends = writer.segment_is_done();
            if segment_ends {
                writer.next_segment()?;
                writer.expire()?;
                session::expire(&self.state_dir, self.limits.age);
            }
            writer.head.reserve_full = !reserve_drawn && (writer.head.reserve_full || reserve::fill(&self.state_dir));
            writer.write(&content).map(|()| segment_ends && !reserve_drawn)
        })?;
        if segment_ended {
            // Without the lock, so that no other writer waits. Readers can do without an index.
            self.keep_indexes().ok();
        }
        Ok(())
    }
}

struct Writer<'a> {
    log: &'a Log,
    head: Head,
    head_file: File,
    head_path: PathBuf,
    segment_file: File,
    segment_path: PathBuf,
}

impl<'a> Writer<'a> {
    fn lock(log: &'a Log) -> Result<Self, Error> {
        let head_path = log.head_path();
        let head_file = open_private(&head_path)?;
        head::lock(&head_path, || head_file.try_lock())?;
        let (head, lost) = match Head::read(&head_file, &head_path)? {
            Some(head) => (head, false),
            None => match head_from_segments(log)? {
                Some(head) => (head, true),
                None => {
                    // Written before any segment, so that segments without a head always mean a loss.
                    let head = Head::empty();
                    head.write(&head_file, &head_path)?;
                    (head, false)
                }
            },
        };
        let segment_path = log.segment_path(head.segment);
        let segment_file = open_private(&segment_path)?;
        let mut writer = Self { log, head, head_file, head_path, segment_file, segment_path };
        let length = writer.segment_file.metadata().at(&writer.segment_path)?.len();
        if length != writer.head.segment_bytes {
            mend(&mut writer.head, &writer.segment_file, length).at(&writer.segment_path)?;
        }
        if lost {
            writer.note(Event::HeadLost {})?;
        }
        Ok(writer)
    }

    fn write(&mut self, content: &Content) -> Result<(), Error> {
        let (line, link) = content.seal(self.head.seq + 1, &self.head.link);
        let start = self.head.segment_bytes;
        self.head =
            Head { seq: self.head.seq + 1, link, segment_bytes: start + line.len() as u64, ..self.head.clone() };
        let written = self.segment_file.write_all_at(&line, start).at(&self.segment_path);
        written.and_then(|()| self.head.write(&self.head_file, &self.head_path)).inspect_err(|_| {
            // The action will be refused, so no line may say that it ran.
            self.segment_file.set_len(start).ok();
        })
    }

    fn note(&mut self, event: Event) -> Result<(), Error> {
        self.write(&Content::new(&Entry::now(RecordId::random(), event)).at(&self.segment_path)?)
    }

    fn segment_is_done(&self) -> bool {
        let age = Timestamp::now().duration_since(self.head.segment_opened).unsigned_abs();
        let limits = &self.log.limits;
        self.head.seq >= self.head.segment
            && (self.head.segment_bytes >= limits.segment_bytes || age >= limits.segment_age)
    }

    fn next_segment(&mut self) -> Result<(), Error> {
        let Head { seq, link, .. } = self.head;
        self.head = Head { seq, link, segment: seq + 1, ..Head::empty() };
        self.head.write(&self.head_file, &self.head_path)?;
        self.segment_path = self.log.segment_path(self.head.segment);
        self.segment_file = open_private(&self.segment_path)?;
        Ok(())
    }

    /// Removes the oldest segments that are past a limit. The chain says so first, which tells this from tampering.
    fn expire(&mut self) -> Result<(), Error> {
        let mut older = self.log.segments()?;
        older.retain(|&segment| segment < self.head.segment);
        let (mut before, mut kept_bytes, mut gone) = (self.head.segment, self.log.limits.segment_bytes, older.len());
        let mut files = Vec::new();
        for &segment in &older {
            let path = self.log.segment_path(segment);
            files.push(fs::metadata(&path).at(&path)?);
        }
        let too_old = files.iter().take_while(|file| is_older(file, self.log.limits.age)).count();
        while gone > too_old && kept_bytes + files[gone - 1].len() <= self.log.limits.bytes {
            gone -= 1;
            kept_bytes += files[gone].len();
            before = older[gone];
        }
        if gone > 0 {
            self.note(Event::Expired { before })?;
        }
        for &segment in &older[..gone] {
            self.log.drop_index(segment)?;
            let path = self.log.segment_path(segment);
            if_present(fs::remove_file(&path).at(&path))?;
        }
        Ok(())
    }
}

/// A head at the newest line that can be read, or `None` if there is no log.
fn head_from_segments(log: &Log) -> Result<Option<Head>, Error> {
    let segments = log.segments()?;
    let Some(&newest) = segments.last() else { return Ok(None) };
    let mut head = Head::empty();
    head.segment = newest;
    for &segment in segments.iter().rev() {
        let mut whole = Vec::new();
        log.read_lines(segment, 0, &mut whole)?;
        if segment == newest {
            head.segment_bytes = whole.len() as u64;
        }
        if let Some(line) = whole.rsplit(|&byte| byte == b'\n').find_map(Line::parse) {
            (head.seq, head.link) = (line.seq, line.link());
            break;
        }
    }
    Ok(Some(head))
}

/// Brings the head and its segment into step. Only a torn line is removed: other damage stays for `verify` to find,
/// and the chain goes on from the head, so that a cut leaves a gap.
fn mend(head: &mut Head, mut file: &File, mut length: u64) -> std::io::Result<()> {
    let starts_line = |at: u64| {
        let mut before = [b'\n'];
        at.checked_sub(1).map_or(Ok(()), |at| file.read_exact_at(&mut before, at)).map(|()| before == [b'\n'])
    };
    let ends_whole = starts_line(length)?;
    if length > head.segment_bytes && starts_line(head.segment_bytes)? {
        file.seek(SeekFrom::Start(head.segment_bytes))?;
        let (mut reader, mut bytes) = (BufReader::new(file), Vec::new());
        while (&mut reader).take(line::MAX_BYTES as u64).read_until(b'\n', &mut bytes)? > 0 {
            if !bytes.ends_with(b"\n") && head.segment_bytes + bytes.len() as u64 == length {
                return file.set_len(head.segment_bytes);
            }
            let next = |line: &Line<'_>| line.seq == head.seq + 1 && *line.prev == head.link && line.is_intact();
            if let Some(line) = Line::parse(&bytes).filter(next) {
                (head.seq, head.link) = (line.seq, line.link());
            }
            head.segment_bytes += bytes.len() as u64;
            bytes.clear();
        }
    }
    if !ends_whole {
        file.write_all_at(b"\n", length)?;
        length += 1;
    }
    head.segment_bytes = length;
    Ok(())
}
