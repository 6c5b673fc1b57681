//! Finding a record by its id, or the start of it.

use std::collections::BTreeMap;

use memchr::memmem::Finder;

use super::Log;
use super::line::{self, Line};
use crate::error::Error;
use crate::{Entry, RecordId};

impl Log {
    /// All the entries, oldest first, of up to `most` ids that start with `prefix`.
    pub fn find(&self, prefix: &str, most: usize) -> Result<BTreeMap<RecordId, Vec<Entry>>, Error> {
        let needle = format!(r#""entry":{{"id":"{}"#, prefix.to_ascii_lowercase());
        let finder = Finder::new(&needle);
        let mut found = BTreeMap::<_, Vec<_>>::new();
        let mut bytes = Vec::new();
        for segment in self.segments()? {
            self.read_lines(segment, 0, &mut bytes)?;
            for at in finder.find_iter(&bytes) {
                let entry = Line::parse(&bytes[line::around(&bytes, at)]).and_then(|line| line.entry());
                let wanted =
                    entry.filter(|entry| found.len() < most || entry.id().is_some_and(|id| found.contains_key(&id)));
                if let Some(entry) =
                    wanted.and_then(|entry| entry.parse()).filter(|entry| !entry.event.is_housekeeping())
                {
                    found.entry(entry.id).or_default().push(entry);
                }
            }
        }
        Ok(found)
    }
}
