//! What a command's earlier git steps have done, laid over the real indexes and refs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::ObjectId;
use imbl::OrdMap;

use super::FileState;
use crate::disk::Entry;
use crate::limits::MAX_ALTERNATIVES;

/// What the index has at a path that a step has touched.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Slot {
    pub tracked: bool,
    /// It differs from `HEAD`.
    pub staged: bool,
    /// The real file whose uncommitted content it holds.
    pub work: Option<PathBuf>,
    /// The working file that it is the same as.
    pub same_as: Option<Entry>,
}

/// Where a ref is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tip {
    /// Real commits that it leads to.
    pub commits: Vec<ObjectId>,
    /// It is the first of those, not a commit that the command makes or fetches.
    pub exact: bool,
    /// Real files whose uncommitted content the command has committed on it.
    pub work: Vec<PathBuf>,
    /// Real commits whose changes, with those of all their ancestors, the command has picked or squashed onto it.
    pub copied: Vec<ObjectId>,
    /// The same, where the changes are only staged so far.
    pub staged_copies: Vec<ObjectId>,
}

impl Tip {
    pub fn at(commit: ObjectId) -> Self {
        Self { commits: vec![commit], exact: true, ..Self::default() }
    }

    pub fn id(&self) -> Option<ObjectId> {
        self.commits.first().copied().filter(|_| self.exact)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Head {
    /// By its full name.
    Branch(String),
    Detached,
    Unknown,
}

/// One path of a stash that the command made.
#[derive(Debug, Clone, PartialEq)]
pub struct Stashed {
    pub path: PathBuf,
    pub entry: Option<Entry>,
    pub slot: Slot,
    pub work: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Stash {
    Real { commit: ObjectId, applied: bool },
    Made { files: Rc<[Stashed]>, on: Option<Tip> },
}

/// One way that the steps may have gone. Refs and stashes are listed by their repository's common folder.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Story {
    pub slots: OrdMap<PathBuf, Slot>,
    /// Whether a commit holds this real file's content, where the real index no longer tells.
    pub committed: OrdMap<PathBuf, bool>,
    /// By the working tree's root.
    pub heads: OrdMap<PathBuf, (Head, Option<Tip>)>,
    /// `None` is a ref that was deleted.
    pub refs: OrdMap<(PathBuf, String), Option<Tip>>,
    /// Newest first.
    pub stashes: OrdMap<PathBuf, Vec<Stash>>,
    /// There were too many ways to follow, so this one vouches for nothing.
    pub lost_track: bool,
}

/// Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct Steps {
    /// Empty before the first step.
    pub stories: Vec<Rc<Story>>,
    /// What `git config` and `git remote` have set, by the working tree's root, or by no path if it is global.
    pub settings: OrdMap<(PathBuf, String), String>,
    /// A step was passed over to save time.
    pub skipped: bool,
}

impl Steps {
    pub fn join(&mut self, other: &Self) {
        self.skipped |= other.skipped;
        if !self.settings.ptr_eq(&other.settings) {
            self.settings.extend(other.settings.clone());
        }
        if self.stories.is_empty() && other.stories.is_empty() {
            return;
        }
        if self.stories.is_empty() {
            self.stories.push(Rc::default());
        }
        let untold = [Rc::default()];
        for story in if other.stories.is_empty() { &untold[..] } else { &other.stories } {
            if !self.stories.iter().any(|known| Rc::ptr_eq(known, story) || known == story) {
                self.stories.push(story.clone());
            }
        }
        if self.stories.len() > MAX_ALTERNATIVES {
            self.stories = vec![Rc::new(self.blurred())];
        }
    }

    /// One story for all of them, which keeps only what puts work at risk.
    pub fn blurred(&self) -> Story {
        let mut blurred = Story { lost_track: true, ..Story::default() };
        for story in &self.stories {
            let tracked = story.slots.iter().filter(|(_, slot)| slot.tracked);
            blurred.slots.extend(tracked.map(|(path, _)| (path.clone(), Slot { tracked: true, ..Slot::default() })));
            blurred.committed.extend(story.committed.keys().map(|path| (path.clone(), false)));
        }
        blurred
    }

    /// The state of the real file at `path`, where the steps have changed it.
    pub fn file_state(&self, path: &Path) -> Option<FileState> {
        let is_held = |story: &Rc<Story>| {
            let is_staged = story.slots.get(path).is_some_and(|slot| slot.work.as_deref() == Some(path));
            if is_staged { Some(true) } else { story.committed.get(path).copied() }
        };
        if self.stories.iter().any(|story| is_held(story) == Some(false)) {
            return Some(FileState::Edited);
        }
        (!self.stories.is_empty() && self.stories.iter().all(|story| is_held(story) == Some(true)))
            .then_some(FileState::Clean)
    }

    /// Whether the steps have put work into the repository in `git_dir`, by adding, committing or stashing.
    pub fn has_recorded_work(&self, git_dir: &Path) -> bool {
        let root = git_dir.parent().unwrap_or(git_dir);
        self.stories.iter().any(|story| {
            story.slots.iter().any(|(path, slot)| slot.work.is_some() && path.starts_with(root))
                || story.committed.keys().any(|path| path.starts_with(root))
                || story.stashes.get(git_dir).is_some_and(|stashes| !stashes.is_empty())
        })
    }
}
