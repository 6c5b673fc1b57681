//! The working tree and the index as earlier steps have left them. Paths are relative to the root.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::Git;
use super::pathspec::Pathspec;
use crate::disk::{Kind, Origin};
use crate::file_name;
use crate::limits::MAX_ENTRIES;
use crate::repo::{self, FileState, Slot};

/// A path that is in the index or `HEAD`, and not the same in both and in the working tree.
pub struct Changed {
    pub path: PathBuf,
    pub slot: Slot,
    /// The working file differs from the index, or is missing.
    pub edited: bool,
}

/// Something that is not tracked: a file, or a folder that was not looked into.
pub struct Untracked {
    pub path: PathBuf,
    pub kind: Kind,
    pub ignored: bool,
    pub is_repository: bool,
    /// The outermost folder above it with nothing tracked in it.
    pub within: Option<PathBuf>,
}

/// What counts as ignored.
#[derive(Default)]
pub struct Ignoring {
    pub standard: bool,
    /// These come first.
    pub patterns: gix::ignore::Search,
    /// Ignored things are to be listed too.
    pub listed: bool,
    /// An ignored folder is listed whole if a pathspec may match anything in it, as `clean -X` has it.
    pub whole_folders: bool,
}

impl Ignoring {
    pub fn standard(listed: bool) -> Self {
        Self { standard: true, listed, ..Self::default() }
    }
}

impl Git<'_, '_> {
    pub(super) fn is_tracked(&self, path: &Path) -> bool {
        let real = || self.index.as_ref().is_some_and(|repo| repo.indexed(path).is_some());
        self.story.slots.get(&self.root.join(path)).map_or_else(real, |slot| slot.tracked)
    }

    fn touched_under(&self, folder: &Path) -> impl Iterator<Item = (&Path, &Slot)> {
        let folder = self.root.join(folder);
        let slots = self.story.slots.range(folder.clone()..).take_while(move |(path, _)| path.starts_with(&folder));
        slots.filter_map(|(path, slot)| Some((path.strip_prefix(&self.root).ok()?, slot)))
    }

    fn tracks_anything_in(&self, folder: &Path) -> bool {
        let prefix = [folder.as_os_str().as_bytes(), b"/"].concat();
        self.touched_under(folder).any(|(_, slot)| slot.tracked)
            || self.index.iter().flat_map(|repo| repo.tracked(&prefix)).any(|path| self.is_tracked(path))
    }

    pub(super) fn tracked(&self, spec: &Pathspec) -> BTreeSet<PathBuf> {
        let real = self.index.iter().flat_map(|repo| repo.tracked(spec.prefix()));
        let all = real.chain(self.touched_under(Path::new("")).map(|(path, _)| path));
        all.filter(|path| spec.matches(path) && self.is_tracked(path)).map(Path::to_owned).collect()
    }

    pub(super) fn slot(&self, path: &Path) -> Slot {
        let at = self.root.join(path);
        if let Some(slot) = self.story.slots.get(&at) {
            return slot.clone();
        }
        let Some(repo) = &self.index else { return Slot::default() };
        let (real, indexed) = (repo.root.join(path), repo.indexed(path));
        let staged = repo.staged().is_some_and(|staged| staged.contains_key(path));
        let is_real = |origin: &Origin| origin.path() == Some(&real);
        let same_as = self.disk().entry(&at).filter(|entry| {
            indexed.as_ref().is_some_and(|it| it.left_alone)
                || entry.written.is_none() && is_real(&entry.origin) && repo.file_state(&real) == FileState::Clean
        });
        let holds_work =
            staged && self.is_original && indexed.as_ref().is_some_and(|it| it.content.is_some() && !it.left_alone);
        Slot { tracked: indexed.is_some(), staged, work: holds_work.then_some(real), same_as }
    }

    pub(super) fn set_slot(&mut self, path: &Path, slot: Slot) {
        // What was staged is now in the working file only.
        if let Some(work) = self.slot(path).work {
            self.story.committed.entry(work).or_insert(false);
        }
        self.story.slots.insert(self.root.join(path), slot);
    }

    /// `None` if the index or `HEAD` cannot be read.
    pub(super) fn changes(&mut self, spec: &Pathspec) -> Option<Vec<Changed>> {
        let touched = self.touched_under(Path::new("")).map(|(path, _)| path);
        let mut paths: BTreeSet<PathBuf> = touched.filter(|path| spec.matches(path)).map(Path::to_owned).collect();
        if let Some(repo) = &self.index {
            paths.extend(
                repo.staged()?
                    .keys()
                    .filter(|path| spec.matches(path))
                    .cloned()
                    .chain(repo.unlike_index(spec.prefix())),
            );
            for (path, _) in self.disk().changes_below(&self.root) {
                let prefix = path.strip_prefix(&self.root).ok()?.as_os_str().as_bytes();
                if prefix.starts_with(spec.prefix()) || spec.prefix().starts_with(prefix) {
                    paths.extend(repo.tracked(prefix).map(Path::to_owned));
                }
            }
        }
        self.process.run.spend(paths.len());
        let changed = |path: PathBuf| {
            let slot = self.slot(&path);
            let edited =
                slot.tracked && (slot.same_as.is_none() || slot.same_as != self.disk().entry(&self.root.join(&path)));
            (edited || slot.staged).then_some(Changed { path, slot, edited })
        };
        Some(paths.into_iter().filter(|path| spec.matches(path)).filter_map(changed).collect())
    }

    /// The real file whose content is at `path`, if git has that content nowhere or only by a step of this command.
    pub(super) fn work_at(&self, path: &Path) -> Option<PathBuf> {
        let entry = self.disk().entry(&self.root.join(path))?;
        let (Origin::Real(real), Kind::File | Kind::Link | Kind::Hidden) = (entry.origin, entry.kind) else {
            return None;
        };
        if let Some(committed) = self.story.committed.get(&real) {
            return (!committed).then_some(real);
        }
        let own = self.index.clone().filter(|repo| repo.root.join(path) == real);
        let is_held = own.or_else(|| self.process.run.judge.repos.around(real.parent()?)).is_some_and(|repo| {
            let in_head = || *repo.staged()?.get(real.strip_prefix(&repo.root).ok()?)?;
            repo.file_state(&real) == FileState::Clean || in_head().is_some_and(|id| repo::has_content(&real, id))
        });
        (!is_held).then_some(real)
    }

    pub(super) fn is_ignored(&self, path: &Path, is_dir: bool, ignoring: &Ignoring) -> bool {
        let (name, case) = (path.as_os_str().as_bytes().as_bstr(), gix::glob::pattern::Case::Sensitive);
        match ignoring.patterns.pattern_matching_relative_path(name, Some(is_dir), case) {
            Some(found) => !found.pattern.is_negative(),
            None => ignoring.standard && self.index.as_ref().is_some_and(|repo| repo.is_ignored(path, is_dir)),
        }
    }

    /// What is untracked. A folder is not looked into if `spec` covers it and `is_whole` says so, given whether it is
    /// ignored. `None` if there are too many things.
    pub(super) fn untracked(
        &mut self,
        spec: &Pathspec,
        ignoring: &Ignoring,
        is_whole: impl Fn(&Self, &Path, bool) -> bool,
    ) -> Option<Vec<Untracked>> {
        let (mut found, mut pending) = (Vec::new(), vec![(PathBuf::new(), false, None)]);
        while let Some((folder, in_ignored, within)) = pending.pop() {
            let names = self.disk().list(&self.root.join(&folder));
            self.process.run.visited += names.len();
            if self.process.run.visited > MAX_ENTRIES {
                self.process.run.halt("the working tree has too many files", self.process.spelling);
                return None;
            }
            for (name, kind) in names {
                let (path, is_dir) = (folder.join(file_name::as_path(&name)), kind == Kind::Dir);
                let is_wanted = if is_dir { spec.reaches_into(&path) } else { spec.matches(&path) };
                if name == ".git" || kind == Kind::Special || !is_wanted || self.is_tracked(&path) {
                    continue;
                }
                let ignored = in_ignored || self.is_ignored(&path, is_dir, ignoring);
                if is_dir && self.tracks_anything_in(&path) {
                    pending.push((path, ignored, None));
                    continue;
                }
                if ignored && !ignoring.listed {
                    continue;
                }
                let is_repository = is_dir && self.has_repository(&self.root.join(&path));
                let is_taken_whole = is_dir && ignored && ignoring.whole_folders;
                let is_unopened = || is_taken_whole || spec.covers(&path) && is_whole(self, &path, ignored);
                if is_dir && !is_repository && !is_unopened() {
                    let within = within.clone().or_else(|| Some(path.clone()));
                    pending.push((path, ignored, within));
                } else if is_taken_whole || spec.matches(&path) {
                    found.push(Untracked { path, kind, ignored, is_repository, within: within.clone() });
                }
            }
        }
        found.sort_by(|one, other| one.path.cmp(&other.path));
        Some(found)
    }
}
