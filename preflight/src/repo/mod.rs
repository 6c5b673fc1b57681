//! What git holds, read with gix and only for the paths at stake.
//!
//! No filter, hook or other program that a repository configures is ever started: files are compared as they are.

mod history;
mod staging;
mod status;
mod story;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::Mode;
pub use staging::{loses_staged_content, staged_entries};
pub use status::{Differences, FileState, has_content};
pub use story::{Head, Slot, Stash, Stashed, Steps, Story, Tip};

use crate::context::is_worktree;

type Opened<Key> = RefCell<HashMap<Key, Option<Rc<Repo>>>>;

/// Each repository is opened once.
#[derive(Default)]
pub struct Repos {
    by_folder: Opened<PathBuf>,
    by_git_dir: Opened<(PathBuf, PathBuf)>,
}

impl Repos {
    /// The repository whose working tree `folder` is in. One that cannot be read is none, so it vouches for nothing.
    pub fn around(&self, folder: &Path) -> Option<Rc<Repo>> {
        if let Some(known) = self.by_folder.borrow().get(folder) {
            return known.clone();
        }
        let repo =
            if is_worktree(folder) { self.at(&folder.join(".git"), folder) } else { self.around(folder.parent()?) };
        self.by_folder.borrow_mut().insert(folder.to_owned(), repo.clone());
        repo
    }

    /// The repository in `git_dir`, with `root` as its working tree.
    pub fn at(&self, git_dir: &Path, root: &Path) -> Option<Rc<Repo>> {
        let mut opened = self.by_git_dir.borrow_mut();
        let open = || Repo::open(git_dir, root).map(Rc::new);
        opened.entry((git_dir.to_owned(), root.to_owned())).or_insert_with(open).clone()
    }
}

pub struct Repo {
    pub root: PathBuf,
    git: gix::Repository,
    index: OnceCell<Option<gix::index::File>>,
    excludes: OnceCell<Option<RefCell<gix::worktree::Stack>>>,
    refs: OnceCell<Option<BTreeMap<String, ObjectId>>>,
    unlike_index: OnceCell<Vec<PathBuf>>,
    unlike_commits: RefCell<HashMap<Option<ObjectId>, Option<Rc<Differences>>>>,
    staged: OnceCell<Option<Rc<Differences>>>,
}

fn bytes(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().as_bstr()
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(bytes))
}

impl Repo {
    fn open(git_dir: &Path, root: &Path) -> Option<Self> {
        let mut git = gix::open(if git_dir == root.join(".git") { root } else { git_dir }).ok()?;
        if git.workdir() != Some(root) {
            git.set_workdir(root.to_owned()).ok()?;
        }
        Some(Self {
            root: root.to_owned(),
            git,
            index: OnceCell::new(),
            excludes: OnceCell::new(),
            refs: OnceCell::new(),
            unlike_index: OnceCell::new(),
            unlike_commits: RefCell::default(),
            staged: OnceCell::new(),
        })
    }

    /// Its checksum is not verified, which would double the time.
    fn index(&self) -> Option<&gix::index::File> {
        let (git, options) = (&self.git, gix::index::decode::Options::default());
        let read = || gix::index::File::at_or_default(git.index_path(), git.object_hash(), true, options).ok();
        self.index.get_or_init(read).as_ref()
    }

    /// `path` is absolute, or already relative to the root.
    fn relative<'a>(&self, path: &'a Path) -> &'a BStr {
        bytes(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn git_dir(&self) -> &Path {
        self.git.git_dir()
    }

    /// The folder that all its working trees share.
    pub fn common_dir(&self) -> PathBuf {
        let folder = self.git.common_dir();
        folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.git.config_snapshot().string(key).map(|value| value.to_string())
    }

    pub fn tracks_anything_in(&self, folder: &Path) -> bool {
        let prefix = [self.relative(folder).as_bytes(), b"/"].concat();
        prefix == b"/" || self.index().is_some_and(|index| index.prefixed_entries(prefix.as_bstr()).is_some())
    }

    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let source = gix::worktree::stack::state::ignore::Source::WorktreeThenIdMappingIfNotSkipped;
        let open = || self.git.excludes(self.index()?, None, source).ok().map(|stack| RefCell::new(stack.detach()));
        self.excludes.get_or_init(open).as_ref().is_some_and(|excludes| {
            let mode = if is_dir { Mode::DIR } else { Mode::FILE };
            let mut excludes = excludes.borrow_mut();
            excludes.at_path(self.relative(path), Some(mode), &self.git.objects).is_ok_and(|at| at.is_excluded())
        })
    }

    /// Whether a merge, rebase or the like has stopped halfway.
    pub fn is_mid_operation(&self) -> bool {
        let signs = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        signs.iter().any(|name| self.git_dir().join(name).exists())
    }

    /// The folders of its linked working trees.
    pub fn linked_worktrees(&self) -> Vec<PathBuf> {
        let listed = fs::read_dir(self.common_dir().join("worktrees")).into_iter().flatten().flatten();
        let folder = |entry: fs::DirEntry| {
            let dot_git = entry.path().join(fs::read_to_string(entry.path().join("gitdir")).ok()?.trim_end());
            dot_git.parent()?.canonicalize().ok()
        };
        listed.filter_map(folder).collect()
    }
}

/// A setting from the user's own files. gix's reader of all global settings would start git, to find its installation.
pub fn global_setting(key: &str) -> Option<String> {
    [gix::config::Source::User, gix::config::Source::Git].into_iter().find_map(|source| {
        let path = source.storage_location(&mut |name| std::env::var_os(name))?;
        let file = gix::config::File::from_path_no_includes(path.to_path_buf(), source).ok()?;
        file.string(key).map(|value| value.to_string())
    })
}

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
