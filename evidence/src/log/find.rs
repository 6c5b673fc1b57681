//! Finding a record by its id, or the start of it.

use std::collections::BTreeMap;

use super::Log;
use super::read::Lines;
use crate::error::Error;
use crate::{Entry, RecordId};

impl Log {
    /// All the entries, oldest first, of up to `most` ids that start with `prefix`.
    pub fn find(&self, prefix: &str, most: usize) -> Result<BTreeMap<RecordId, Vec<Entry>>, Error> {
        let (mut found, mut lines) = (BTreeMap::<_, Vec<_>>::new(), Lines::new(self));
        let Some(ids) = RecordId::starting_with(prefix) else { return Ok(found) };
        for segment in self.segments()? {
            for &row in self.index(segment)?.rows_of(ids.clone())? {
                if found.len() < most || found.contains_key(&row.id()) {
                    let entries = lines.entries(&[(segment, row)])?.into_iter();
                    entries
                        .filter(|it| !it.event.is_housekeeping())
                        .for_each(|it| found.entry(it.id).or_default().push(it));
                }
            }
        }
        Ok(found)
    }
}
