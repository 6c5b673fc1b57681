//! Saved files: one folder for each command, with a journal of what it changed and the contents that it destroyed.

mod expiry;
mod journal;
mod saving;

use std::fs;
use std::path::PathBuf;

pub use journal::RawPath;
pub use saving::{Need, Saves};

use crate::error::{At, Error, if_present};
use crate::{Log, Places, RecordId};

const JOURNAL: &str = "journal";

#[derive(Debug, Clone)]
pub struct Store {
    places: Places,
}

impl Store {
    pub fn new(places: &Places) -> Self {
        Self { places: places.clone() }
    }

    pub fn folder(&self) -> PathBuf {
        self.places.state_dir.join("saved")
    }

    fn folder_of(&self, id: RecordId) -> PathBuf {
        self.folder().join(id.to_string())
    }

    fn journal_path(&self, id: RecordId) -> PathBuf {
        self.folder_of(id).join(JOURNAL)
    }

    fn content_path(&self, id: RecordId, identity: journal::Identity) -> PathBuf {
        self.folder_of(id).join(identity.file_name())
    }

    fn log(&self) -> Log {
        Log::new(&self.places)
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.journal_path(id).exists()
    }

    /// Erases what a command saved. The journal goes first, so that half of it is never taken for the whole.
    pub fn remove(&self, id: RecordId) -> Result<(), Error> {
        let (journal, folder) = (self.journal_path(id), self.folder_of(id));
        if_present(fs::remove_file(&journal).at(&journal))?;
        if_present(fs::remove_dir_all(&folder).at(&folder)).map(drop)
    }
}
