//! How the working tree, the index and a commit differ. Paths are relative to the root.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, thread};

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State, extension};
use rustix::fs::{AtFlags, CWD};

use super::{Repo, path_of};

/// A larger file whose times have changed counts as edited.
const MAX_HASHED_BYTES: u64 = 64 << 20;
/// Fewer files than this are not worth a thread.
const FILES_PER_THREAD: usize = 2000;
const MAX_THREADS: usize = 8;
const MAX_TREE_DEPTH: usize = 512;

/// The paths at which two trees differ, each with what the second has there.
pub type Differences = BTreeMap<PathBuf, Option<ObjectId>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    /// The index holds exactly this.
    Clean,
    Edited,
    Untracked,
}

/// What the index has at a path.
pub struct Indexed {
    /// `None` if it is only meant to be added.
    pub content: Option<ObjectId>,
    pub conflicted: bool,
    /// A submodule, or outside a sparse checkout.
    pub left_alone: bool,
}

fn is_left_alone(entry: &Entry) -> bool {
    entry.mode == Mode::COMMIT || entry.flags.contains(Flags::SKIP_WORKTREE)
}

/// Whether the file or link at `path` is the blob `id`, but for line ends.
pub fn has_content(path: &Path, id: ObjectId) -> bool {
    let content = fs::symlink_metadata(path).ok().and_then(|metadata| {
        if metadata.is_symlink() {
            return Some(fs::read_link(path).ok()?.into_os_string().into_encoded_bytes());
        }
        (metadata.is_file() && metadata.len() <= MAX_HASHED_BYTES).then(|| fs::read(path).ok())?
    });
    let is_blob =
        |bytes: &[u8]| gix::objs::compute_hash(id.kind(), gix::objs::Kind::Blob, bytes).is_ok_and(|it| it == id);
    content
        .is_some_and(|content| is_blob(&content) || content.contains(&b'\r') && is_blob(&content.replace("\r\n", "\n")))
}

/// `name` leads to the entry's file from `folder`.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn is_unchanged(index: &State, entry: &Entry, root: &Path, folder: BorrowedFd<'_>, name: &Path) -> bool {
    if entry.stage_raw() != 0 || entry.flags.contains(Flags::INTENT_TO_ADD) {
        return false;
    }
    let Ok(now) = rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) else { return false };
    let (then, written) = (&entry.stat, index.timestamp());
    // Git keeps the low 32 bits of each.
    let is_same = (then.mtime.secs, then.mtime.nsecs) == (now.st_mtime as u32, now.st_mtime_nsec as u32)
        && (then.ctime.secs, then.ctime.nsecs) == (now.st_ctime as u32, now.st_ctime_nsec as u32)
        && (then.size, then.ino) == (now.st_size as u32, now.st_ino as u32);
    // A file as new as the index may have changed again within the same tick.
    let is_older = (i64::from(then.mtime.secs), then.mtime.nsecs) < (written.unix_seconds(), written.nanoseconds());
    // Git records a size of zero for an entry that it wants looked at again.
    is_same && is_older
        || (then.size == 0 || then.size == now.st_size as u32)
            && has_content(&root.join(path_of(entry.path(index))), entry.id)
}

impl Repo {
    pub fn file_state(&self, path: &Path) -> FileState {
        let found = self.index().and_then(|index| Some((index, index.entry_range(self.relative(path))?)));
        match found {
            None => FileState::Untracked,
            Some((index, range)) if is_unchanged(index, index.entry(range.start), &self.root, CWD, path) => {
                FileState::Clean
            }
            Some(_) => FileState::Edited,
        }
    }

    pub fn indexed(&self, path: &Path) -> Option<Indexed> {
        let index = self.index()?;
        let entry = index.entry(index.entry_range(self.relative(path))?.start);
        let content = (!entry.flags.contains(Flags::INTENT_TO_ADD)).then_some(entry.id);
        Some(Indexed { content, conflicted: entry.stage_raw() != 0, left_alone: is_left_alone(entry) })
    }

    fn entries(&self, prefix: &[u8]) -> impl Iterator<Item = (&Entry, &Path)> + use<'_> {
        let found = self.index().and_then(|index| Some((index, index.prefixed_entries(prefix.as_bstr())?)));
        found.into_iter().flat_map(|(index, entries)| entries.iter().map(move |it| (it, path_of(it.path(index)))))
    }

    /// The tracked paths that start with these bytes.
    pub fn tracked(&self, prefix: &[u8]) -> impl Iterator<Item = &Path> + use<'_> {
        self.entries(prefix).map(|(_, path)| path)
    }

    pub fn submodules(&self) -> Vec<PathBuf> {
        self.entries(b"").filter(|(entry, _)| entry.mode == Mode::COMMIT).map(|(_, path)| path.to_owned()).collect()
    }

    /// The tracked paths that start with these bytes and are edited, missing or in conflict.
    pub fn unlike_index(&self, prefix: &[u8]) -> Vec<PathBuf> {
        let find = || self.find_unlike_index(prefix).unwrap_or_else(|| self.tracked(prefix).map(Into::into).collect());
        if prefix.is_empty() { self.unlike_index.get_or_init(find).clone() } else { find() }
    }

    fn find_unlike_index(&self, prefix: &[u8]) -> Option<Vec<PathBuf>> {
        let (index, root): (&State, _) = (self.index()?, &self.root);
        let entries = index.prefixed_entries(prefix.as_bstr())?;
        let folder = fs::File::open(root).ok()?;
        let unlike = |entries: &[Entry]| -> Vec<PathBuf> {
            let named = entries.iter().filter(|entry| !is_left_alone(entry)).map(|it| (it, path_of(it.path(index))));
            let changed = named.filter(|(entry, name)| !is_unchanged(index, entry, root, folder.as_fd(), name));
            changed.map(|(_, name)| name.to_owned()).collect()
        };
        if entries.len() < 2 * FILES_PER_THREAD {
            return Some(unlike(entries));
        }
        let threads = (entries.len() / FILES_PER_THREAD).min(MAX_THREADS);
        thread::scope(|scope| {
            let start = |part| (part, thread::Builder::new().spawn_scoped(scope, move || unlike(part)));
            let started: Vec<_> = entries.chunks(entries.len().div_ceil(threads)).map(start).collect();
            let mut found = Vec::new();
            for (part, thread) in started {
                found.extend(thread.map_or_else(|_| Some(unlike(part)), |thread| thread.join().ok())?);
            }
            Some(found)
        })
    }

    /// How `HEAD` differs from the index. `None` if either cannot be read.
    pub fn staged(&self) -> Option<Rc<Differences>> {
        let find = || self.unlike_commit(self.git.head().ok()?.id().map(gix::Id::detach));
        self.staged.get_or_init(find).clone()
    }

    /// How a commit or tree differs from the index.
    pub fn unlike_commit(&self, commit: Option<ObjectId>) -> Option<Rc<Differences>> {
        let find = || {
            let index = self.index()?;
            let mut comparison =
                Comparison { repo: self, index, seen: vec![false; index.entries().len()], found: Differences::new() };
            if let Some(commit) = commit {
                comparison.folder(self.tree_of(commit)?, b"", index.tree(), 0)?;
            }
            let added =
                index.entries().iter().zip(&comparison.seen).filter(|(entry, seen)| !**seen && entry.mode != Mode::DIR);
            comparison.found.extend(added.map(|(entry, _)| (path_of(entry.path(index)).to_owned(), None)));
            Some(Rc::new(comparison.found))
        };
        self.unlike_commits.borrow_mut().entry(commit).or_insert_with(find).clone()
    }

    fn tree_of(&self, commit: ObjectId) -> Option<ObjectId> {
        Some(self.git.find_object(commit).ok()?.peel_to_tree().ok()?.id)
    }

    /// How the commit `to` differs from `from`.
    pub fn between(&self, from: Option<ObjectId>, to: ObjectId) -> Option<Differences> {
        let mut found = Differences::new();
        let mut pending = vec![(PathBuf::new(), [from.and_then(|from| self.tree_of(from)), Some(self.tree_of(to)?)])];
        while let Some((folder, trees)) = pending.pop() {
            let mut names: BTreeMap<(PathBuf, bool), [Option<ObjectId>; 2]> = BTreeMap::new();
            for (side, tree) in trees.into_iter().enumerate().filter_map(|(side, tree)| Some((side, tree?))) {
                for entry in self.git.find_tree(tree).ok()?.decode().ok()?.entries {
                    let key = (folder.join(path_of(entry.filename)), entry.mode.is_tree());
                    names.entry(key).or_default()[side] = Some(entry.oid.to_owned());
                }
            }
            for ((path, is_tree), ids) in names.into_iter().filter(|(_, ids)| ids[0] != ids[1]) {
                if is_tree {
                    pending.push((path, ids));
                } else {
                    found.insert(path, ids[1]);
                }
            }
        }
        Some(found)
    }
}

/// A tree against the index. Folders that the index knows to be the same are not read.
struct Comparison<'r> {
    repo: &'r Repo,
    index: &'r State,
    seen: Vec<bool>,
    found: Differences,
}

impl Comparison<'_> {
    fn folder(&mut self, id: ObjectId, prefix: &[u8], cached: Option<&extension::Tree>, depth: usize) -> Option<()> {
        let is_sparse = || self.index.entry_by_path(prefix.as_bstr()).is_some_and(|entry| entry.mode == Mode::DIR);
        if cached.is_some_and(|tree| tree.num_entries.is_some() && tree.id == id) || depth > 0 && is_sparse() {
            self.seen[self.index.prefixed_entries_range(prefix.as_bstr()).unwrap_or_default()].fill(true);
            return Some(());
        }
        let tree = self.repo.git.find_tree(id).ok().filter(|_| depth < MAX_TREE_DEPTH)?;
        let children: BTreeMap<&BStr, _> =
            cached.iter().flat_map(|tree| &tree.children).map(|child| (child.name.as_bstr(), child)).collect();
        for entry in tree.decode().ok()?.entries {
            let mut path = [prefix, entry.filename].concat();
            if entry.mode.is_tree() {
                path.push(b'/');
                self.folder(entry.oid.to_owned(), &path, children.get(entry.filename).copied(), depth + 1)?;
                continue;
            }
            let range = self.index.entry_range(path.as_bstr()).unwrap_or_default();
            if !matches!(&self.index.entries()[range.clone()], [only] if only.id == entry.oid) {
                self.found.insert(path_of(&path).to_owned(), Some(entry.oid.to_owned()));
            }
            self.seen[range].fill(true);
        }
        Some(())
    }
}
