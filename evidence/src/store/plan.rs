//! Works out an undo without touching the disk, by reading journals backwards.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::journal::{Fingerprint, Identity, Note, Was};
use super::view::{Thing, View};
use super::{Store, git_index};
use crate::RecordId;
use crate::error::Error;

/// Steps to take in order.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Files that come back shorter than they were. A program that held one open has cut the saved content.
    pub cut_short: Vec<PathBuf>,
    /// Saved indexes of git that are not put back, because something has been staged or committed since.
    pub outdated: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Step {
    pub path: PathBuf,
    pub act: Act,
    /// Where the file or link that it replaces or removes is now.
    pub displaces: Option<PathBuf>,
    /// Other names that the restored file has had.
    pub aliases: Vec<PathBuf>,
    /// What it replaces or removes is not what the command left.
    pub loses_newer_work: bool,
}

#[derive(Debug)]
pub enum Act {
    Restore(Content),
    Remove,
    MakeFolder { mode: Option<u32> },
    RemoveFolder,
    MoveBack { from: PathBuf },
}

#[derive(Debug, Clone)]
pub enum Content {
    File { kept: PathBuf, mode: u32 },
    Link { target: PathBuf },
}

impl Content {
    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            Self::File { kept, .. } => Fingerprint::of(kept, &fs::metadata(kept).ok()?).ok(),
            Self::Link { target } => Some(Fingerprint::of_link(target)),
        }
    }

    pub(super) fn mode(&self) -> Option<u32> {
        if let Self::File { mode, .. } = self { Some(*mode) } else { None }
    }
}

impl Store {
    /// The plan for undoing `records`, newest first: all that they did, or only what is at and under some paths.
    pub fn plan(&self, records: &[RecordId], only: &[PathBuf]) -> Result<Plan, Error> {
        let is_wanted = |path: &Path| only.is_empty() || only.iter().any(|wanted| path.starts_with(wanted));
        let mut planner = Planner::default();
        let mut sizes = HashMap::new();
        for &id in records {
            let (folder, notes) = (self.folder_of(id)?, in_order(self.notes(id)?.ok_or(Error::NothingSaved(id))?));
            planner.begin(&notes);
            for note in &notes {
                if let Note::Before { was: Was::File { identity, bytes, .. }, .. } = note {
                    let least = sizes.entry(folder.join(identity.file_name())).or_insert(*bytes);
                    *least = (*least).min(*bytes);
                }
            }
            for note in notes.iter().rev() {
                match note {
                    Note::Before { path, was } if is_wanted(path) => {
                        let mode = if let Was::Folder { mode, .. } = was { Some(*mode) } else { None };
                        match Thing::restored(was, |identity| folder.join(identity.file_name())) {
                            None => planner.remove_created(path)?,
                            Some(Thing::Restored { content, identity, .. }) => {
                                planner.restore(path, content, identity)?
                            }
                            Some(folder) => planner.provide_folder(path, mode, folder.identity())?,
                        }
                    }
                    Note::Moved { from, to, identity } if is_wanted(from) || is_wanted(to) => {
                        planner.move_back(from, to, *identity)?;
                    }
                    _ => {}
                }
            }
        }
        let mut steps: Vec<_> = planner.steps.into_iter().flatten().map(|(step, _)| step).collect();
        let outdated = git_index::take_outdated(&mut steps, only);
        let is_cut = |step: &&Step| match &step.act {
            Act::Restore(Content::File { kept, .. }) => {
                fs::metadata(kept).is_ok_and(|file| sizes.get(kept).is_some_and(|&bytes| file.len() < bytes))
            }
            _ => false,
        };
        Ok(Plan { cut_short: steps.iter().filter(is_cut).map(|step| step.path.clone()).collect(), outdated, steps })
    }
}

/// A snapshot is taken after the foreseen moves are noted, but before they are made.
fn in_order(notes: Vec<Note>) -> Vec<Note> {
    let mut is_spare = false;
    let (mut spares, others): (Vec<_>, Vec<_>) =
        notes.into_iter().partition(|note| std::mem::replace(&mut is_spare, matches!(note, Note::Spare { .. })));
    spares.extend(others);
    spares
}

#[derive(Default)]
struct Planner {
    view: View,
    /// Each with what it displaces. `None` where a later step has taken its place.
    steps: Vec<Option<(Step, Option<Thing>)>>,
    /// What the command being undone left.
    left: HashSet<Fingerprint>,
    /// The files and folders that its journal speaks of, with the names that they were moved from.
    known: HashMap<Identity, Vec<PathBuf>>,
}

impl Planner {
    fn begin(&mut self, notes: &[Note]) {
        (self.left, self.known) = Default::default();
        for note in notes {
            match note {
                Note::Left(left) => self.left.extend(left),
                Note::Moved { identity, from, .. } => self.known.entry(*identity).or_default().push(from.0.clone()),
                Note::Before { was: Was::File { identity, .. } | Was::Folder { identity, .. }, .. } => {
                    self.known.entry(*identity).or_default();
                }
                _ => {}
            }
        }
        for note in notes {
            if let Note::Newer(content) = note {
                self.left.remove(content);
            }
        }
    }

    fn push(&mut self, path: &Path, act: Act) {
        self.steps.push(Some((
            Step { path: path.to_owned(), act, displaces: None, aliases: Vec::new(), loses_newer_work: false },
            None,
        )));
    }

    /// Puts `content`, or nothing, in the place of the file or link `present`.
    fn replace(&mut self, path: &Path, mut present: Option<Thing>, content: Option<(Content, Option<Identity>)>) {
        let is_left = |thing: &Thing| thing.fingerprint().is_some_and(|print| self.left.contains(&print));
        let mut loses_newer_work = present.as_ref().is_some_and(|thing| !is_left(thing));
        // A file that several commands changed is put back once.
        if let Some(Thing::Restored { step: Some(earlier), .. }) = present
            && let Some((step, displaced)) = self.steps.get_mut(earlier).and_then(Option::take)
        {
            loses_newer_work |= step.loses_newer_work;
            present = displaced;
        }
        let is_as_wanted = match (&present, &content) {
            (Some(present), Some((content, _))) => present.has(content),
            (present, content) => present.is_none() && content.is_none(),
        };
        if is_as_wanted {
            return self.view.set(path, present);
        }
        let act = content.clone().map_or(Act::Remove, |(content, _)| Act::Restore(content));
        let identity = content.as_ref().and_then(|(_, identity)| *identity);
        let aliases = identity.and_then(|identity| self.known.get(&identity)).cloned().unwrap_or_default();
        let step = Some(self.steps.len());
        self.view.set(path, content.map(|(content, identity)| Thing::Restored { content, identity, step }));
        let displaces = if let Some(Thing::Live(real, _)) = &present { Some(real.clone()) } else { None };
        self.steps.push(Some((Step { path: path.to_owned(), act, displaces, aliases, loses_newer_work }, present)));
    }

    /// Empties `path`, of a whole folder if need be.
    fn clear(&mut self, path: &Path) -> Result<(), Error> {
        match self.view.get(path)? {
            Some(folder) if folder.is_folder() => {
                self.view.list(path, &folder)?.iter().try_for_each(|inner| self.clear(inner))?;
                self.push(path, Act::RemoveFolder);
                self.view.set(path, None);
            }
            present => self.replace(path, present, None),
        }
        Ok(())
    }

    /// A folder with more in it than the journal knows of, such as build output, stays.
    fn remove_created(&mut self, path: &Path) -> Result<(), Error> {
        match self.view.get(path)? {
            Some(folder) if folder.is_folder() && !self.view.list(path, &folder)?.is_empty() => Ok(()),
            Some(Thing::Live(_, file)) if !(file.is_file() || file.is_dir() || file.is_symlink()) => Ok(()),
            Some(_) => self.clear(path),
            None => Ok(()),
        }
    }

    fn restore(&mut self, path: &Path, content: Content, identity: Option<Identity>) -> Result<(), Error> {
        if let Content::File { kept, .. } = &content
            && !kept.is_file()
        {
            let cause = "its saved content is missing; `--path` restores other files".to_owned();
            return Err(Error::Unreadable { path: path.to_owned(), cause });
        }
        self.provide_parent(path)?;
        let mut present = self.view.get(path)?;
        if present.take_if(|thing| thing.is_folder()).is_some() {
            self.clear(path)?;
        }
        if !present.as_ref().is_some_and(|thing| thing.has(&content)) {
            self.replace(path, present, Some((content, identity)));
        }
        Ok(())
    }

    fn provide_parent(&mut self, path: &Path) -> Result<(), Error> {
        path.parent().map_or(Ok(()), |parent| self.provide_folder(parent, None, None))
    }

    /// A link that stands where a folder was is replaced, never followed.
    fn provide_folder(&mut self, path: &Path, mode: Option<u32>, identity: Option<Identity>) -> Result<(), Error> {
        match self.view.get(path)? {
            // It was made for a file inside it, before its own mode was known.
            Some(Thing::Folder(None)) if mode.is_some() => self.push(path, Act::MakeFolder { mode }),
            Some(folder) if folder.is_folder() => {}
            present => {
                self.provide_parent(path)?;
                self.replace(path, present, None);
                self.push(path, Act::MakeFolder { mode });
                self.view.set(path, Some(Thing::Folder(identity)));
            }
        }
        Ok(())
    }

    /// The move may never have happened, and an editor or an earlier undo may have given the file a new identity.
    fn move_back(&mut self, from: &Path, to: &Path, identity: Identity) -> Result<(), Error> {
        let Some(moved) = self.view.get(to)?.filter(|_| !from.starts_with(to) && !to.starts_with(from)) else {
            return Ok(());
        };
        let origin = self.view.get(from)?;
        let is_stand_in = origin.is_none() && moved.identity().is_none_or(|other| !self.known.contains_key(&other));
        // A file has then been restored already, but a folder only made anew.
        let is_in_place =
            origin.is_some_and(|thing| !matches!(thing, Thing::Folder(_)) && thing.identity() == Some(identity));
        if is_stand_in || moved.identity() == Some(identity) && !is_in_place {
            self.provide_parent(from)?;
            self.clear(from)?;
            self.push(from, Act::MoveBack { from: to.to_owned() });
            self.view.rename(to, from, moved);
        }
        Ok(())
    }
}
