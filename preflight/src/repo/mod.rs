//! What git holds, read with gix and only for the paths at stake.
//!
//! No filter, hook or other program that a repository configures is ever started: files are compared as they are.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::{Flags, Mode, Stat};

use crate::context::is_worktree;

/// Each repository is opened once.
#[derive(Default)]
pub struct Repos(RefCell<HashMap<PathBuf, Option<Rc<Repo>>>>);

impl Repos {
    /// The repository whose working tree `folder` is in. One that cannot be read is none, so it vouches for nothing.
    pub fn around(&self, folder: &Path) -> Option<Rc<Repo>> {
        if let Some(known) = self.0.borrow().get(folder) {
            return known.clone();
        }
        let repo = if is_worktree(folder) { Repo::open(folder).map(Rc::new) } else { self.around(folder.parent()?) };
        self.0.borrow_mut().insert(folder.to_owned(), repo.clone());
        repo
    }
}

pub struct Repo {
    pub root: PathBuf,
    git: gix::Repository,
    index: gix::worktree::Index,
    excludes: OnceCell<Option<RefCell<gix::worktree::Stack>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    /// The index holds exactly this.
    Clean,
    Edited,
    Untracked,
}

impl Repo {
    fn open(root: &Path) -> Option<Self> {
        let git = gix::open(root).ok()?;
        let index = git.index_or_empty().ok()?;
        Some(Self { root: root.to_owned(), git, index, excludes: OnceCell::new() })
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a BStr {
        path.strip_prefix(&self.root).unwrap_or(path).as_os_str().as_bytes().as_bstr()
    }

    pub fn tracks_anything_in(&self, folder: &Path) -> bool {
        let prefix = [self.relative(folder).as_bytes(), b"/"].concat();
        folder == self.root || self.index.prefixed_entries(prefix.as_bstr()).is_some()
    }

    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let source = gix::worktree::stack::state::ignore::Source::WorktreeThenIdMappingIfNotSkipped;
        let open = || self.git.excludes(&self.index, None, source).ok().map(|stack| RefCell::new(stack.detach()));
        self.excludes.get_or_init(open).as_ref().is_some_and(|excludes| {
            let mode = if is_dir { Mode::DIR } else { Mode::FILE };
            let mut excludes = excludes.borrow_mut();
            excludes.at_path(self.relative(path), Some(mode), &self.git.objects).is_ok_and(|at| at.is_excluded())
        })
    }

    pub fn file_state(&self, path: &Path) -> FileState {
        let Some(range) = self.index.entry_range(self.relative(path)) else { return FileState::Untracked };
        let entry = self.index.entry(range.start);
        let stored = entry.stage_raw() == 0 && !entry.flags.contains(Flags::INTENT_TO_ADD);
        if stored && self.is_unchanged(entry, path) == Some(true) { FileState::Clean } else { FileState::Edited }
    }

    fn is_unchanged(&self, entry: &gix::index::Entry, path: &Path) -> Option<bool> {
        let metadata = gix::index::fs::Metadata::from_path_no_follow(path).ok()?;
        let options = self.git.stat_options().ok()?;
        if entry.stat.matches(&Stat::from_fs(&metadata).ok()?, options)
            && !entry.stat.is_racy(self.index.timestamp(), options)
        {
            return Some(true);
        }
        // Git records a size of zero for an entry that it wants looked at again.
        if entry.stat.size != 0 && u64::from(entry.stat.size) != metadata.len() || metadata.len() > MAX_HASHED_BYTES {
            return Some(false);
        }
        let content = if metadata.is_symlink() {
            fs::read_link(path).ok()?.into_os_string().into_encoded_bytes()
        } else {
            metadata.is_file().then(|| fs::read(path).ok())??
        };
        let is_stored = |bytes: &[u8]| {
            gix::objs::compute_hash(entry.id.kind(), gix::objs::Kind::Blob, bytes).is_ok_and(|id| id == entry.id)
        };
        Some(is_stored(&content) || is_stored(&content.replace("\r\n", "\n")))
    }

    /// The branches, and the stash, that hold commits which no remote-tracking branch has.
    pub fn unpushed(&self) -> Vec<String> {
        self.try_unpushed().unwrap_or_else(|| vec!["refs that cannot be read".to_owned()])
    }

    fn try_unpushed(&self) -> Option<Vec<String>> {
        let references = self.git.references().ok()?;
        let pushed: Vec<_> =
            references.remote_branches().ok()?.flatten().filter_map(|it| Some(it.try_id()?.detach())).collect();
        let mut unpushed = Vec::new();
        for branch in references.local_branches().ok()? {
            let branch = branch.ok()?;
            let tip = branch.try_id()?.detach();
            if !pushed.contains(&tip)
                && self.git.rev_walk([tip]).with_hidden(pushed.iter().copied()).all().ok()?.next().is_some()
            {
                unpushed.push(format!("branch {}", branch.name().shorten()));
            }
        }
        unpushed.extend(self.git.try_find_reference("refs/stash").ok()?.map(|_| "a stash".to_owned()));
        Some(unpushed)
    }
}

/// A larger file whose times have changed counts as edited.
const MAX_HASHED_BYTES: u64 = 64 << 20;

/// The folder that a repository's linked worktrees share, found without opening it.
pub fn common_dir(worktree: &Path) -> Option<PathBuf> {
    let dot_git = worktree.join(".git");
    if !dot_git.is_file() {
        return dot_git.canonicalize().ok();
    }
    let git_dir = worktree.join(fs::read_to_string(dot_git).ok()?.strip_prefix("gitdir:")?.trim());
    let common = fs::read_to_string(git_dir.join("commondir")).unwrap_or_default();
    git_dir.join(common.trim()).canonicalize().ok()
}
