//! Erasing a record. Its lines keep their place and their seal, and a later entry says that they were erased.

use std::fs::{File, FileTimes};
use std::os::unix::fs::FileExt;

use memchr::memmem::Finder;

use super::Log;
use super::line::{self, Line};
use crate::error::{At, Error};
use crate::{Entry, Event, RecordId};

struct Found {
    segment: u64,
    /// Where the line's content starts.
    offset: u64,
    length: usize,
}

impl Log {
    /// Returns how many lines were erased. If it is stopped half-way, it can be run again.
    pub fn forget(&self, id: RecordId) -> Result<usize, Error> {
        let needle = format!(r#""entry":{{"id":"{id}""#);
        let (finder, mut bytes) = (Finder::new(&needle), Vec::new());
        let (mut found, mut lines) = (Vec::new(), Vec::new());
        for segment in self.segments()? {
            self.read_lines(segment, 0, &mut bytes)?;
            for range in finder.find_iter(&bytes).map(|at| line::around(&bytes, at)) {
                let Some(line) = Line::parse(&bytes[range.clone()]) else { continue };
                if line.entry().is_some_and(|entry| entry.id() == Some(id) && entry.kind() != b"forgotten") {
                    // A line that was tampered with is erased too, but not vouched for, so `verify` still reports it.
                    lines.extend(line.is_intact().then_some(line.seq));
                    let content = line.content_range();
                    found.push(Found { segment, offset: (range.start + content.start) as u64, length: content.len() });
                }
            }
        }
        if !found.is_empty() {
            self.append(&Entry::now(id, Event::Forgotten { lines }))?;
        }
        for Found { segment, offset, length } in &found {
            let path = self.segment_path(*segment);
            let erase = || {
                let file = File::options().write(true).open(&path)?;
                let written = file.metadata()?.modified()?;
                file.write_all_at(&line::erased(*length), *offset)?;
                // The time says when an older segment expires. The newest is still being written.
                if self.segments().is_ok_and(|all| all.last() != Some(segment)) {
                    file.set_times(FileTimes::new().set_modified(written))?;
                }
                file.sync_data()
            };
            erase().at(&path)?;
            // It names the record's session and folder.
            self.drop_index(*segment)?;
        }
        self.keep_indexes().ok();
        Ok(found.len())
    }
}
