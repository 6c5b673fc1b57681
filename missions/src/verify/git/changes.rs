//! What has changed since the start, in commits, the index and the working tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use gix::ObjectId;
use jiff::Timestamp;

use super::history::Commit;
use super::{Baseline, Files, Scan, Version, changed_at, upwards};
use crate::verify::Error;
use crate::verify::report::{Doubt, How, Layer};

pub struct Start {
    pub commit: Option<ObjectId>,
    /// `None` if it is only a revision, so that every difference from it counts.
    pub time: Option<Timestamp>,
    pub baseline: Option<Baseline>,
}

pub struct Comparison<'r> {
    pub scan: Scan<'r>,
    pub start: Start,
    /// The files of the start's commit.
    pub base: Files,
    pub commits: Vec<Commit>,
    head: Files,
}

#[derive(Debug)]
pub struct Change {
    pub how: How,
    /// The other name of a renamed file.
    pub other_path: Option<String>,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub layers: BTreeSet<Layer>,
    /// Indexes into [`Comparison::commits`].
    pub commits: Vec<usize>,
    /// When each version of it came to be. For a deletion, the latest that it can have been.
    pub times: Vec<Timestamp>,
    /// Why it may not be the session's doing.
    pub doubt: Option<Doubt>,
    pub is_ignored: bool,
}

/// What the working tree had at a path at the start.
pub enum Was {
    AsNow,
    Known(Option<Version>),
    /// It has changed since, from something that was not read.
    Other,
}

impl<'r> Comparison<'r> {
    pub fn new(scan: Scan<'r>, start: Start) -> Result<Self, Error> {
        let repository = scan.repository;
        let (base, head) = (repository.files(start.commit)?, repository.files(repository.head()?)?);
        Ok(Self { commits: repository.commits(start.commit, start.time)?, scan, start, base, head })
    }

    /// Every path that is known to have been there, then or now.
    pub fn paths(&self) -> BTreeSet<&String> {
        let noted = self.start.baseline.iter().flat_map(|it| it.files.keys().chain(&it.ignored));
        let committed = self.commits.iter().flat_map(|commit| commit.changes.keys());
        self.base
            .keys()
            .chain(self.scan.index.keys())
            .chain(self.scan.files.keys())
            .chain(noted)
            .chain(committed)
            .collect()
    }

    /// When what is at `path` last changed, or if nothing is, the folder that would hold it.
    pub fn last_change(&self, path: &str) -> Timestamp {
        let on_disk = || upwards(path).chain([""]).find_map(|at| self.scan.place(at).symlink_metadata().ok());
        self.scan
            .files
            .get(path)
            .map(|file| file.changed)
            .or_else(|| on_disk().as_ref().map(changed_at))
            .unwrap_or_default()
    }

    /// A file keeps its times when its folder is renamed. The folder changes without being written to.
    fn is_untouched_since(&self, path: &str, time: Timestamp) -> bool {
        let was_moved = |folder: &str| {
            self.scan
                .place(folder)
                .symlink_metadata()
                .is_ok_and(|it| changed_at(&it) >= time && it.modified().is_ok_and(|written| written < time.into()))
        };
        self.last_change(path) < time && !upwards(path).skip(1).any(was_moved)
    }

    pub fn was(&self, path: &str) -> Was {
        let (committed, file) = (self.base.get(path).copied(), self.scan.files.get(path));
        let is_ignored = committed.is_none() && file.is_some_and(|file| file.is_ignored);
        let Some(time) = self.start.time else { return if is_ignored { Was::AsNow } else { Was::Known(committed) } };
        let mut was_there = false;
        if let Some(baseline) = &self.start.baseline {
            if let Some(version) = baseline.files.get(path) {
                return Was::Known(*version);
            }
            was_there = baseline.ignored.contains(path) || baseline.unread.contains(path) && file.is_some();
            if !was_there && !is_ignored && !upwards(path).chain([""]).any(|at| baseline.unread.contains(at)) {
                return Was::Known(committed);
            }
        }
        let is_gone = || file.is_none() && self.scan.place(path).symlink_metadata().is_err();
        if file.is_some_and(|file| file.is_as_staged) && self.scan.index.get(path).copied() == committed {
            Was::Known(committed)
        } else if self.is_untouched_since(path, time) && !(was_there && is_gone()) {
            Was::AsNow
        } else if was_there || is_ignored {
            Was::Other
        } else {
            Was::Known(committed)
        }
    }

    fn was_staged(&self, path: &str) -> Option<Version> {
        let (committed, now) = (self.base.get(path).copied(), self.scan.index.get(path).copied());
        if let Some(baseline) = &self.start.baseline {
            return baseline.staged.get(path).copied().unwrap_or(committed);
        }
        let is_old = |written: Option<&Timestamp>| written.zip(self.start.time).is_some_and(|(it, start)| *it < start);
        if is_old(self.scan.index_written.as_ref()) || is_old(self.scan.staged_from.get(path)) {
            now
        } else {
            committed
        }
    }

    pub fn changes(&self) -> BTreeMap<String, Change> {
        let mut by_path: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, commit) in self.commits.iter().enumerate() {
            commit.changes.keys().for_each(|path| by_path.entry(path).or_default().push(index));
        }
        let change = |path: &String| {
            let commits = by_path.get(path.as_str()).map_or(&[][..], Vec::as_slice);
            Some((path.clone(), self.change(path, commits)?))
        };
        let mut changes: BTreeMap<_, _> = self.paths().into_iter().filter_map(change).collect();
        pair_renames(&mut changes);
        changes
    }

    fn change(&self, path: &str, commits: &[usize]) -> Option<Change> {
        let (committed, staged) = (self.base.get(path).copied(), self.scan.index.get(path).copied());
        let (was, was_staged, file) = (self.was(path), self.was_staged(path), self.scan.files.get(path));
        if matches!(was, Was::AsNow) && staged == was_staged && commits.is_empty() {
            return None;
        }
        let is_ignored = matches!(was, Was::Other) && staged.is_none() && file.is_none_or(|file| file.is_ignored);
        let likely = if let Was::Known(version) = was { version } else { committed };
        let now = if is_ignored { None } else { self.scan.version(path, likely) };
        let before = match was {
            Was::AsNow => Some(now),
            Was::Known(version) => Some(version),
            Was::Other => None,
        };
        // To stage or commit what the user had already changed is no change of the session's.
        let is_new = |version: Option<Version>| ![Some(committed), Some(was_staged), before].contains(&Some(version));
        let in_commit = |index: &usize| self.commits[*index].changes.get(path).and_then(|[_, after]| *after);
        let commits: Vec<_> = commits.iter().copied().filter(|index| is_new(in_commit(index))).collect();
        let (is_edited, head) = (before != Some(now), self.head.get(path).copied());
        let is_staged = is_new(staged) && staged != head;
        if !is_edited && !is_staged && commits.is_empty() {
            return None;
        }
        let is_uncommitted = is_edited && (now != staged || is_ignored);
        let kept_apart = if is_ignored {
            Layer::Ignored
        } else if staged.or(head).is_none() && now.is_some() {
            Layer::Untracked
        } else {
            Layer::WorkingTree
        };
        let is_in = |stash: bool| commits.iter().any(|index| self.commits[*index].is_stash == stash);
        let mut layers: BTreeSet<_> = [
            (is_in(false), Layer::Commit),
            (is_in(true), Layer::Stash),
            (is_staged, Layer::Index),
            (is_uncommitted, kept_apart),
        ]
        .into_iter()
        .filter_map(|(is_there, layer)| is_there.then_some(layer))
        .collect();
        let came_with_head = layers.is_empty() && now == head && head != committed;
        if layers.is_empty() {
            layers.insert(Layer::WorkingTree);
        }
        let mut times: Vec<_> = commits
            .iter()
            .filter(|index| !is_edited || in_commit(index) != now)
            .map(|index| self.commits[*index].time)
            .collect();
        times.extend(self.scan.index_written.filter(|_| is_staged && staged != now));
        times.extend(is_edited.then(|| self.last_change(path)));
        let after = if is_edited {
            now
        } else if is_staged {
            staged
        } else {
            commits.first().and_then(in_commit)
        };
        let how = match (before, after) {
            (None, _) if file.is_some() => How::Modified,
            (_, None) => How::Deleted,
            (Some(None), _) => How::Added,
            (Some(Some(before)), Some(after)) if before.id == after.id => How::Mode,
            _ => How::Modified,
        };
        let doubt = if came_with_head {
            Some(Doubt::CameWithHead)
        } else if is_in(true) && self.start.baseline.is_none() && layers.len() == 1 {
            Some(Doubt::CameFromStash)
        } else {
            (how == How::Deleted && self.may_have_gone_earlier(path)).then_some(Doubt::DeletedEarlier)
        };
        Some(Change {
            how,
            other_path: None,
            before: before.flatten(),
            after,
            layers,
            commits,
            times,
            doubt,
            is_ignored,
        })
    }

    /// Without a baseline only its folder's time dates a deletion, and a change to a neighbour sets that too.
    fn may_have_gone_earlier(&self, path: &str) -> bool {
        let Some(start) = self.start.time.filter(|_| self.start.baseline.is_none()) else { return false };
        let folder = upwards(path).skip(1).chain([""]).find_map(|folder| fs::read_dir(self.scan.place(folder)).ok());
        let mut neighbours = folder.into_iter().flatten().flatten().filter_map(|entry| entry.metadata().ok());
        neighbours.any(|it| changed_at(&it) >= start)
    }
}

fn pair_renames(changes: &mut BTreeMap<String, Change>) {
    let deleted = changes.iter().filter(|(_, change)| change.how == How::Deleted);
    let mut sources: HashMap<_, _> = deleted.filter_map(|(path, it)| Some((it.before?.id, path.clone()))).collect();
    let added = changes.iter().filter(|(_, change)| change.how == How::Added);
    let pairs: Vec<_> = added.filter_map(|(path, it)| Some((sources.remove(&it.after?.id)?, path.clone()))).collect();
    for (from, to) in pairs {
        for (path, other, how) in [(&from, &to, How::RenamedAway), (&to, &from, How::RenamedHere)] {
            if let Some(change) = changes.get_mut(path) {
                (change.how, change.other_path, change.doubt) =
                    (how, Some(other.clone()), change.doubt.filter(|it| *it != Doubt::DeletedEarlier));
            }
        }
    }
}

impl Change {
    pub fn is_removal(&self) -> bool {
        matches!(self.how, How::Deleted | How::RenamedAway)
    }
}
