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
use super::{Store, expiry};
use crate::error::{At, Error};
use crate::places::make_private_folder;
use crate::{Entry, Event, RecordId, reserve};

/// A file system's clock may be this far behind the real one.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// How many moves of its folders a file is followed through, to see what the command left of it.
const MAX_FOLLOWED_MOVES: usize = 16;

/// What is about to happen. Paths are absolute, with no link before their last name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The name is deleted or replaced, and the content left as it is. Of a folder, only the folder itself is meant.
    Removal(RawPath),
    /// It is written in place or created, or may be.
    Write(RawPath),
    /// Whatever is at `to` is a separate need.
    Move { from: RawPath, to: RawPath },
    /// A later step of the command may move what is now at `origin`.
    ForeseenMove { origin: RawPath, from: RawPath, to: RawPath },
}

impl Need {
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Removal(path) | Self::Write(path) => vec![path],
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
    folder: File,
    journal: File,
    known: Known,
    /// Not yet counted towards the store's size.
    new_bytes: u64,
    max_bytes: Option<u64>,
}

/// What the journal says so far.
#[derive(Default)]
struct Known {
    notes: usize,
    /// The number of each path's last note, and which file or folder that was about.
    paths: HashMap<OsString, (usize, Option<Identity>)>,
    /// The number of the last move to each path.
    arrivals: HashMap<PathBuf, usize>,
    departures: HashMap<PathBuf, PathBuf>,
    moved: HashSet<Identity>,
    contents: HashSet<Identity>,
    /// The number of the last [`Note::Left`].
    finished: usize,
}

impl Known {
    fn add(&mut self, note: Note) {
        self.notes += 1;
        match note {
            Note::Version(_) => {}
            Note::Before { path, was } => {
                let identity = match was {
                    Was::File { identity, .. } => {
                        self.contents.insert(identity);
                        Some(identity)
                    }
                    Was::Folder { identity, .. } => Some(identity),
                    Was::Absent | Was::Link { .. } => None,
                };
                self.paths.insert(path.0.into_os_string(), (self.notes, identity));
            }
            Note::Moved { from, to, identity } => {
                self.arrivals.insert(to.0.clone(), self.notes);
                self.departures.insert(from.0, to.0);
                self.moved.insert(identity);
            }
            Note::Left(_) => self.finished = self.notes,
        }
    }

    /// Whether undoing needs no more about `path`: it is noted, and nothing else has been moved there since.
    fn covers(&self, path: &Path, identity: Option<Identity>) -> bool {
        self.paths.get(path.as_os_str()).is_some_and(|&(noted, was)| {
            let arrived = || path.ancestors().any(|at| self.arrivals.get(at).is_some_and(|&moved| moved > noted));
            self.arrivals.is_empty() || was.is_some() && was == identity || !arrived()
        })
    }

    /// Where the things noted since the last finish may be now.
    fn unfinished_places(&self) -> HashSet<PathBuf> {
        let noted = self.paths.iter().map(|(path, (number, _))| (Path::new(path), *number));
        let arrived = self.arrivals.iter().map(|(path, number)| (path.as_path(), *number));
        let moved_on = |path: &PathBuf| {
            let (from, to) = path.ancestors().find_map(|at| self.departures.get_key_value(at))?;
            Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
        };
        let steps = if self.departures.is_empty() { 1 } else { MAX_FOLLOWED_MOVES };
        let unfinished = noted.chain(arrived).filter(|(_, number)| *number > self.finished);
        let trail =
            |path: &Path| std::iter::successors(Some(path.to_owned()), move |at| (steps > 1).then(|| moved_on(at))?);
        unfinished.flat_map(|(path, _)| trail(path).take(steps)).collect()
    }
}

impl Store {
    /// `started` is when the command began, which tells its own files from the user's.
    pub fn open(&self, id: RecordId, started: SystemTime) -> Result<Saves, Error> {
        let (folder, path) = (self.folder_of(id), self.journal_path(id));
        let journal = reserve::drawing_on(&self.places.state_dir, |_| {
            make_private_folder(&folder)?;
            File::options().append(true).create(true).mode(0o600).open(&path).at(&path)
        })?;
        let mut known = Known::default();
        journal::read(&path)?.into_iter().flatten().for_each(|note| known.add(note));
        let folder = File::open(&folder).at(&folder)?;
        let mut saves =
            Saves { store: self.clone(), id, started, folder, journal, known, new_bytes: 0, max_bytes: None };
        if saves.known.notes == 0 {
            saves.note(Note::Version(journal::VERSION))?;
        }
        Ok(saves)
    }

    /// Remembers what a command left, if it saved anything.
    pub fn finish(&self, id: RecordId) -> Result<(), Error> {
        if self.holds(id) { self.open(id, SystemTime::now())?.finish() } else { Ok(()) }
    }
}

impl Saves {
    /// Returns once the change can be undone.
    pub fn prepare(&mut self, need: &Need) -> Result<(), Error> {
        match need {
            Need::Removal(path) => self.save(path, true),
            Need::Write(path) => self.save(path, false),
            Need::Move { from, to } => self.moving(from, from, to),
            Need::ForeseenMove { origin, from, to } => self.moving(origin, from, to),
        }
    }

    /// Whether `path` has been noted already, by any layer.
    pub fn has_noted(&self, path: &Path) -> bool {
        self.known.paths.contains_key(path.as_os_str())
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
        self.new_bytes += file.len();
        Ok(())
    }

    /// A deletion that was saved by a link may not have happened. The store then needs a copy of its own.
    fn unshare(&mut self, file: &Metadata) -> Result<(), Error> {
        let identity = Identity::of(file);
        if file.nlink() == 1 || !self.known.contents.contains(&identity) {
            return Ok(());
        }
        let kept = self.store.content_path(self.id, identity);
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
        let kept = self.store.content_path(self.id, Identity::of(file));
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
        let at_journal = |error: io::Error| Error::Io { path: self.store.journal_path(self.id), source: error };
        serde_json::to_writer(&mut line, &note).map_err(|error| at_journal(error.into()))?;
        reserve::drawing_on(&self.store.places.state_dir, |_| (&self.journal).write_all(&line).map_err(at_journal))?;
        self.new_bytes += line.len() as u64;
        self.known.add(note);
        Ok(())
    }

    /// Remembers what the command left, so that `undo` can tell newer work from it.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.known.finished < self.known.notes {
            let mut left = Vec::new();
            for path in self.known.unfinished_places() {
                if let Ok(Some(file)) = look(&path) {
                    // If this fails, the file is still in its place, and so nothing is lost.
                    self.unshare(&file).ok();
                    left.extend(Fingerprint::of(&path, &file).ok().filter(|_| !file.is_dir()));
                }
            }
            self.note(Note::Left(left))?;
        }
        self.account()
    }

    /// Says on the record that there are saves, and keeps the store within its limits.
    pub fn account(&mut self) -> Result<(), Error> {
        if self.new_bytes == 0 {
            return Ok(());
        }
        self.store.grown_by(std::mem::take(&mut self.new_bytes), self.id);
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
