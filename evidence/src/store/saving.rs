//! Saving for one command. A deletion costs one `stat`, one `link` and one `write`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, CWD, OFlags, linkat};
use serde::{Deserialize, Serialize};

use super::journal::{self, Fingerprint, Identity, Note, RawPath, Was, mode_of};
use super::known::Known;
use super::{JOURNAL, Store, expiry};
use crate::error::{At, Error};
use crate::places::{make_private_folder, open_private};
use crate::{Entry, Event, RecordId, reserve};

/// A file system's clock may be this far behind the real one.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What is about to happen. Paths are absolute, with no link before their last name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The name is deleted or replaced, and the content left as it is. Of a folder, only the folder itself is meant.
    Removal(RawPath),
    /// It is written in place or created, or may be.
    Write(RawPath),
    /// Anything may happen to it unseen. The copy is dropped if the command leaves it as it was.
    Spare(RawPath),
    /// Someone else has written it since the command did.
    Newer(RawPath),
    /// Whatever is at `to` is a separate need.
    Move { from: RawPath, to: RawPath },
    /// A later step of the command may make this, perhaps after another has moved away what is there now.
    ForeseenCreation(RawPath),
    /// A later step of the command may move what is now at `origin`.
    ForeseenMove { origin: RawPath, from: RawPath, to: RawPath },
}

impl Need {
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Removal(path)
            | Self::Write(path)
            | Self::Spare(path)
            | Self::Newer(path)
            | Self::ForeseenCreation(path) => vec![path],
            Self::Move { from, to } => vec![from, to],
            Self::ForeseenMove { origin, from, to } => vec![origin, from, to],
        }
    }
}

/// One command's journal, open for adding. It carries on from what other layers have saved for the same command.
pub struct Saves {
    store: Store,
    id: RecordId,
    started: SystemTime,
    place: PathBuf,
    folder: File,
    journal: File,
    known: Known,
    max_bytes: Option<u64>,
}

impl Store {
    /// `started` is when the command began, which tells its own files from the user's.
    pub fn open(&self, id: RecordId, started: SystemTime) -> Result<Saves, Error> {
        reserve::drawing_on(&self.places.state_dir, |_| open_private(&self.marker(id)))?;
        let place = self.folder_of(id)?;
        let path = place.join(JOURNAL);
        let journal = reserve::drawing_on(&self.places.state_dir, |_| {
            make_private_folder(&place)?;
            File::options().append(true).create(true).mode(0o600).open(&path).at(&path)
        })?;
        let known = Known::of(journal::read(&path)?);
        let folder = File::open(&place).at(&place)?;
        let mut saves = Saves { store: self.clone(), id, started, place, folder, journal, known, max_bytes: None };
        if saves.known.notes == 0 {
            saves.note(Note::Version(journal::VERSION))?;
        }
        Ok(saves)
    }

    /// The command starts now. If files have changed since a hook saved them, as they can while the agent waits for
    /// approval, those saves are dropped, so that they are made afresh.
    pub fn start(&self, id: RecordId) -> Result<(), Error> {
        let notes = if self.marker(id).exists() { self.notes(id)?.unwrap_or_default() } else { Vec::new() };
        if !matches!(notes.last(), Some(Note::Released {})) {
            return Ok(());
        }
        if self.is_untouched(id, &notes) {
            self.open(id, SystemTime::now())?.note(Note::Started {})
        } else {
            self.remove(id)
        }
    }

    /// Whether every file is still as the journal found it.
    fn is_untouched(&self, id: RecordId, notes: &[Note]) -> bool {
        let Ok(folder) = self.folder_of(id) else { return false };
        let has_content = |path: &Path, file: &Metadata| {
            let kept = folder.join(Identity::of(file).file_name());
            let is_same = |copy: Metadata| {
                Identity::of(&copy) == Identity::of(file)
                    || Fingerprint::of(&kept, &copy).is_ok_and(|it| Fingerprint::of(path, file).ok() == Some(it))
            };
            fs::metadata(&kept).is_ok_and(is_same)
        };
        let mut moved = HashSet::new();
        notes.iter().all(|note| match note {
            Note::Before { path, was } => match (look(path), was) {
                (Ok(None), Was::Absent) => true,
                (Ok(Some(file)), &Was::File { identity, mode, .. }) => {
                    (Identity::of(&file), mode_of(&file)) == (identity, mode) && has_content(path, &file)
                }
                (Ok(Some(file)), Was::Folder { identity, .. }) => Identity::of(&file) == *identity,
                (_, Was::Link { target }) => fs::read_link(&**path).is_ok_and(|now| now == target.0),
                _ => false,
            },
            Note::Moved { from, identity, .. } if moved.insert(*identity) => {
                look(from).is_ok_and(|file| file.as_ref().map(Identity::of) == Some(*identity))
            }
            _ => true,
        })
    }

    /// A command's journal, if it has saved anything.
    pub fn reopen(&self, id: RecordId) -> Result<Option<Saves>, Error> {
        (self.marker(id).exists() && self.holds(id)).then(|| self.open(id, SystemTime::now())).transpose()
    }

    /// [`Saves::finish`], if the command has saved anything.
    pub fn finish(&self, id: RecordId) -> Result<(), Error> {
        self.reopen(id)?.map_or(Ok(()), |mut saves| saves.finish())
    }
}

impl Saves {
    /// Returns once the change can be undone.
    pub fn prepare(&mut self, need: &Need) -> Result<(), Error> {
        match need {
            Need::Removal(path) => self.save(path, true),
            Need::ForeseenCreation(path) if self.is_in_departing_folder(path) => {
                self.note(Note::Awaited { path: path.clone() })
            }
            Need::Write(path) | Need::ForeseenCreation(path) => self.save(path, false),
            Need::Spare(path) if self.has_noted(path) => Ok(()),
            Need::Spare(path) => self.note(Note::Spare { path: path.clone() }).and_then(|()| self.save(path, false)),
            Need::Newer(path) => {
                let file = fs::symlink_metadata(&**path).at(path)?;
                self.note(Note::Newer(Fingerprint::of(path, &file).at(path)?))
            }
            Need::Move { from, to } => self.moving(from, from, to),
            Need::ForeseenMove { origin, from, to } => self.moving(origin, from, to),
        }
    }

    /// Whether `path` has been noted already, by any layer.
    pub fn has_noted(&self, path: &Path) -> bool {
        self.known.paths.contains_key(path.as_os_str())
    }

    fn is_in_departing_folder(&self, path: &Path) -> bool {
        let departs = |at: &Path| self.known.departures.contains_key(at) && at.is_dir() && !at.is_symlink();
        path.symlink_metadata().is_ok() && path.ancestors().any(departs)
    }

    fn save(&mut self, path: &Path, may_link: bool) -> Result<(), Error> {
        let file = look(path)?;
        if let Some(file) = file.as_ref().filter(|_| !may_link) {
            self.unshare(file)?;
        }
        if self.known.covers(path, file.as_ref().map(Identity::of)) {
            return Ok(());
        }
        let was = match file {
            None => Was::Absent,
            Some(file) if file.is_symlink() => Was::Link { target: RawPath(fs::read_link(path).at(path)?) },
            Some(file) if file.is_dir() => Was::Folder { identity: Identity::of(&file), mode: mode_of(&file) },
            Some(file) if file.is_file() => {
                self.keep_content(path, &file, may_link)?;
                Was::File { identity: Identity::of(&file), mode: mode_of(&file), bytes: file.len() }
            }
            // A socket, FIFO or device has no content.
            Some(_) => return Ok(()),
        };
        self.note(Note::Before { path: path.into(), was })
    }

    fn moving(&mut self, origin: &Path, from: &Path, to: &Path) -> Result<(), Error> {
        let Some(source) = look(origin)? else { return Ok(()) };
        let (identity, is_new) = (Identity::of(&source), self.is_new(from, &source, to));
        if look(to)?.is_none() {
            self.save(to, false)?;
        }
        if is_new && !source.is_dir() {
            return Ok(());
        }
        // It may hold older things that were moved into it, so its own move counts.
        if is_new && !self.has_noted(from) {
            self.note(Note::Before { path: from.into(), was: Was::Absent })?;
        }
        self.note(Note::Moved { from: from.into(), to: to.into(), identity })
    }

    /// Whether the command made `source` itself, as a program makes a draft to rename over the original.
    fn is_new(&self, from: &Path, source: &Metadata, to: &Path) -> bool {
        let identity = Identity::of(source);
        let Ok(born) = source.created() else { return false };
        let replaces_saved = || self.known.paths.get(to.as_os_str()).is_some_and(|(_, was)| was.is_some());
        let noted_absent = || self.known.paths.get(from.as_os_str()).is_some_and(|(_, was)| was.is_none());
        let is_draft = || source.is_file() && (noted_absent() || replaces_saved() && self.known.notes > 2);
        !self.known.moved.contains(&identity)
            && !self.known.contents.contains(&identity)
            && (born > self.started || born + CLOCK_TICK > self.started && is_draft())
    }

    fn keep_content(&mut self, path: &Path, file: &Metadata, may_link: bool) -> Result<(), Error> {
        let identity = Identity::of(file);
        if self.known.contents.contains(&identity) && file.created().is_ok() {
            return Ok(());
        }
        // Through another name, the saved content could be changed.
        let link = || linkat(CWD, path, &self.folder, identity.file_name(), AtFlags::empty()).is_ok();
        if !(may_link && file.nlink() == 1 && link()) {
            self.copy(path, file)?;
        }
        Ok(())
    }

    /// A deletion that was saved by a link may not have happened. The store then needs a copy of its own.
    fn unshare(&mut self, file: &Metadata) -> Result<(), Error> {
        let identity = Identity::of(file);
        if file.nlink() == 1 || !self.known.contents.contains(&identity) {
            return Ok(());
        }
        let kept = self.place.join(identity.file_name());
        if look(&kept)?.is_some_and(|kept| Identity::of(&kept) == identity) { self.copy(&kept, file) } else { Ok(()) }
    }

    /// The kernel shares the blocks where the file system can.
    fn copy(&mut self, path: &Path, file: &Metadata) -> Result<(), Error> {
        // No limit is smaller, so most saves need not read the settings.
        if file.len() > expiry::MEGABYTE {
            let limit = *self.max_bytes.get_or_insert_with(|| self.store.limits().bytes);
            if file.len() > limit {
                return Err(Error::TooLargeToSave { path: path.to_owned(), limit_megabytes: limit / expiry::MEGABYTE });
            }
        }
        let kept = self.place.join(Identity::of(file).file_name());
        let draft = kept.with_extension(std::process::id().to_string());
        let attempt = || {
            let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
            let mut source = File::options().read(true).custom_flags(flags).open(path)?;
            let mut copy = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            io::copy(&mut source, &mut copy)?;
            copy.set_times(FileTimes::new().set_modified(file.modified()?))?;
            fs::rename(&draft, &kept)
        };
        let copied = || attempt().inspect_err(|_| drop(fs::remove_file(&draft))).at(path);
        match copied() {
            Err(error) if error.is_disk_full() && self.store.make_room(file.len(), self.id) => copied(),
            done => done,
        }
    }

    fn note(&mut self, note: Note) -> Result<(), Error> {
        let mut line = Vec::with_capacity(256);
        // The first newline ends whatever a writer that was killed left half written.
        line.push(b'\n');
        let at_journal = |error: io::Error| Error::Io { path: self.place.join(JOURNAL), source: error };
        serde_json::to_writer(&mut line, &note).map_err(|error| at_journal(error.into()))?;
        reserve::drawing_on(&self.store.places.state_dir, |_| (&self.journal).write_all(&line).map_err(at_journal))?;
        self.known.add(note);
        Ok(())
    }

    /// Ends the foreseen saves. `released` says that the command may not start for a while: see [`Store::start`].
    pub fn settle(&mut self, released: bool) -> Result<(), Error> {
        self.account(if released { Note::Released {} } else { Note::Started {} })
    }

    /// An undo knows beforehand what it will leave, so even one that is killed can be told from newer work.
    pub(super) fn will_leave(&mut self, contents: Vec<Fingerprint>) -> Result<(), Error> {
        self.note(Note::Left(contents))
    }

    /// The command has just ended. Remembers what it left, so that `undo` can tell newer work from that.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.known.finished = 0;
        self.finish_rest()
    }

    /// The same, for a caller that may come later: only for what has been noted since the last finish.
    pub fn finish_rest(&mut self) -> Result<(), Error> {
        if self.known.finished == self.known.notes {
            return Ok(());
        }
        if !self.known.spares.is_empty() {
            self.drop_unneeded()?;
            if self.known.paths.is_empty() && self.known.moved.is_empty() {
                return self.store.remove(self.id);
            }
        }
        let (mut left, mut is_gone) = (Vec::new(), HashMap::new());
        let places = self.known.unfinished_places();
        for path in &places {
            // One look settles all that was in a deleted folder.
            let folder = path.parent().unwrap_or(path);
            if !*is_gone.entry(folder.as_os_str()).or_insert_with(|| matches!(look(folder), Ok(None)))
                && let Ok(Some(file)) = look(path)
            {
                // If this fails, the file is still in its place, and so nothing is lost.
                self.unshare(&file).ok();
                left.extend(Fingerprint::of(path, &file).ok().filter(|_| !file.is_dir()));
            }
        }
        self.account(Note::Left(left))?;
        // Most commands fail the first test at once, which spares reading the journal.
        let is_there =
            |(path, (_, was)): (&OsString, &(usize, Option<Identity>))| was.is_none() || Path::new(path).exists();
        let notes = || self.store.notes(self.id).ok().flatten();
        if self.known.paths.iter().all(is_there)
            && notes().is_some_and(|notes| self.store.is_untouched(self.id, &notes))
        {
            self.note(Note::Idle {})?;
        }
        Ok(())
    }

    /// A file that the command did not change is no business of its undo.
    fn drop_unneeded(&mut self) -> Result<(), Error> {
        let notes = self.store.notes(self.id)?.unwrap_or_default();
        let unneeded = notes.iter().filter_map(|note| match note {
            Note::Before { path, .. } if self.known.spares.contains(&path.0) => {
                self.store.is_untouched(self.id, std::slice::from_ref(note)).then(|| path.clone())
            }
            _ => None,
        });
        self.note(Note::Unneeded(unneeded.collect()))?;
        let earlier = std::mem::replace(&mut self.known, Known::of(self.store.notes(self.id)?));
        self.known.finished = 0;
        for identity in earlier.contents.difference(&self.known.contents) {
            fs::remove_file(self.place.join(identity.file_name())).ok();
        }
        Ok(())
    }

    /// Adds `mark`, says on the record that there are saves, and keeps the store within its limits.
    fn account(&mut self, mark: Note) -> Result<(), Error> {
        let bytes = self.known.unaccounted_bytes;
        self.note(mark)?;
        if bytes == 0 {
            return Ok(());
        }
        self.store.grown_by(bytes, self.id);
        self.store.log().append(&Entry::now(self.id, Event::Saved { files: self.known.contents.len() }))
    }
}

/// What is at `path` itself, if anything.
pub(super) fn look(path: &Path) -> Result<Option<Metadata>, Error> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        file => file.map(Some).at(path),
    }
}
