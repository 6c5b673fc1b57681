//! Saved files: one folder for each command, with a journal of what it changed and the contents that it destroyed.

mod expiry;
mod git_index;
mod journal;
mod known;
mod plan;
mod restore;
mod saving;
mod trail;
mod view;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use groundstop_preflight::SAVED_FOLDER;
pub use journal::{Fingerprint, RawPath};
use journal::{Note, Was};
use known::Known;
pub use plan::{Act, Content, Plan, Step};
pub use saving::{Need, Saves};
pub(crate) use trail::{Past, Trail};

use crate::error::{At, Error, if_present};
use crate::places::open_private;
use crate::vault::Vault;
use crate::{Log, Places, RecordId, reserve};

const JOURNAL: &str = "journal";

/// Paths into it hold good for as long as it, or a clone of it, lives.
#[derive(Debug, Clone)]
pub struct Store {
    places: Places,
    vault: Arc<OnceLock<Vault>>,
}

/// A file or link that the store holds for a command.
pub struct SavedFile {
    pub path: PathBuf,
    /// `None` for a link.
    pub bytes: Option<u64>,
}

impl Store {
    pub fn new(places: &Places) -> Self {
        Self { places: places.clone(), vault: Arc::default() }
    }

    fn folder(&self) -> PathBuf {
        self.places.state_dir.join(SAVED_FOLDER)
    }

    /// The folder that holds each command's. Before anything has been saved, it does not exist.
    fn inner_folder(&self) -> Result<PathBuf, Error> {
        if self.vault.get().is_none() {
            Vault::find(&self.places, SAVED_FOLDER)?.map(|vault| self.vault.set(vault));
        }
        Ok(self.vault.get().map_or_else(|| self.folder(), |vault| vault.folder.clone()))
    }

    fn folder_of(&self, id: RecordId) -> Result<PathBuf, Error> {
        Ok(self.inner_folder()?.join(id.to_string()))
    }

    /// An empty file for each command that has saved, so that the others need not open the vault when they end.
    fn marker(&self, id: RecordId) -> PathBuf {
        self.folder().join(format!("held/{id}"))
    }

    /// `None` if the command has no journal.
    fn notes(&self, id: RecordId) -> Result<Option<Vec<Note>>, Error> {
        journal::read(&self.folder_of(id)?.join(JOURNAL))
    }

    fn log(&self) -> Log {
        Log::new(&self.places)
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.folder_of(id).is_ok_and(|folder| folder.join(JOURNAL).exists())
    }

    pub fn files(&self, id: RecordId) -> Result<Vec<SavedFile>, Error> {
        let saved = |note| match note {
            Note::Before { path, was: Was::File { bytes, .. } } => Some(SavedFile { path: path.0, bytes: Some(bytes) }),
            Note::Before { path, was: Was::Link { .. } } => Some(SavedFile { path: path.0, bytes: None }),
            _ => None,
        };
        Ok(self.notes(id)?.into_iter().flatten().filter_map(saved).collect())
    }

    /// Fails if a journal lists fewer than the `saved` files that its record counts, although their contents are there.
    pub fn check_journal(&self, id: RecordId, saved: usize) -> Result<(), Error> {
        let (folder, notes) = (self.folder_of(id)?, self.notes(id)?);
        let is_blank = notes.as_ref().is_some_and(Vec::is_empty);
        let listed: HashSet<_> = Known::of(notes).contents.iter().map(|identity| identity.file_name()).collect();
        let is_unlisted = |file: fs::DirEntry| {
            file.file_name().to_str().is_some_and(|name| name != JOURNAL && !listed.contains(name))
        };
        if is_blank || listed.len() < saved && fs::read_dir(&folder).into_iter().flatten().flatten().any(is_unlisted) {
            let cause = "its journal is damaged. `--path` restores what that still lists; the other saved contents are \
                         in this folder without their names, for the user to copy from a shell of their own";
            return Err(Error::Unreadable { path: folder, cause: cause.to_owned() });
        }
        Ok(())
    }

    /// Whether a command changed anything at or under `place`.
    pub fn touches(&self, id: RecordId, place: &Path) -> bool {
        self.notes(id).into_iter().flatten().flatten().any(|note| match note {
            Note::Before { path, .. } => path.starts_with(place),
            Note::Moved { from, to, .. } => from.starts_with(place) || to.starts_with(place),
            _ => false,
        })
    }

    /// Whether a command ended without making any of the changes that were saved for.
    pub fn was_idle(&self, id: RecordId) -> bool {
        self.notes(id).is_ok_and(|notes| matches!(notes.unwrap_or_default().last(), Some(Note::Idle {})))
    }

    /// One undo runs at a time. The turn lasts until the file is closed.
    pub fn take_undo_turn(&self) -> Result<File, Error> {
        let path = self.folder().join("undo.lock");
        let file = reserve::drawing_on(&self.places.state_dir, |_| open_private(&path))?;
        crate::log::lock(&path, || file.try_lock())?;
        Ok(file)
    }

    /// Erases what a command saved. The journal goes first, so that half of it is never taken for the whole.
    pub fn remove(&self, id: RecordId) -> Result<(), Error> {
        let folder = self.folder_of(id)?;
        let journal = folder.join(JOURNAL);
        if_present(fs::remove_file(&journal).at(&journal))?;
        fs::remove_file(self.marker(id)).ok();
        if_present(fs::remove_dir_all(&folder).at(&folder)).map(drop)
    }
}
