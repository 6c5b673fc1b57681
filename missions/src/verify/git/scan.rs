//! The index and the working tree as they are now. A file is read only if its times do not tell what it holds.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Mode};
use gix::worktree::stack::state::ignore::Source;
use jiff::Timestamp;

use super::{FILE, Files, LINK, PROGRAM, Repository, SUBMODULE, Version, join, name_of, unreadable, upwards};
use crate::verify::Error;

/// A larger file is streamed, and not tried with other line ends.
const MAX_HELD_BYTES: u64 = 8 << 20;

pub struct Scan<'r> {
    pub repository: &'r Repository,
    pub index: Files,
    /// When each file was last written before it was staged, where the index says.
    pub staged_from: BTreeMap<String, Timestamp>,
    pub index_written: Option<Timestamp>,
    /// What is on the disk, but for what is in the `closed` folders.
    pub files: BTreeMap<String, OnDisk>,
    /// Tracked, and rightly not on the disk as files: submodules, and what is outside a sparse checkout.
    pub elsewhere: BTreeSet<String>,
    /// Ignored folders and nested repositories.
    pub closed: Vec<String>,
    /// Folders that could not be listed, or not in the time allowed.
    pub unseen: Vec<String>,
    excludes: RefCell<gix::worktree::Stack>,
    trusts_modes: bool,
}

pub struct OnDisk {
    /// Only if its name is not UTF-8.
    path: Option<PathBuf>,
    pub mode: u32,
    pub bytes: u64,
    pub changed: Timestamp,
    /// Git does not look at it, so only its change time is gone by.
    pub is_ignored: bool,
    /// Its times are those that the index has for it.
    pub is_as_staged: bool,
}

/// The kernel sets this time at every change, and no program can set it back.
pub fn changed_at(metadata: &Metadata) -> Timestamp {
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or(Timestamp::MAX)
}

impl<'r> Scan<'r> {
    pub fn new(repository: &'r Repository, deadline: Option<Instant>) -> Result<Self, Error> {
        let (git, options) = (&repository.git, gix::index::decode::Options::default());
        let index = gix::index::File::at_or_default(git.index_path(), git.object_hash(), true, options);
        let index = index.map_err(unreadable)?;
        let excludes = git.excludes(&index, None, Source::WorktreeThenIdMappingIfNotSkipped).map_err(unreadable)?;
        let mut scan = Self {
            repository,
            index: Files::new(),
            staged_from: BTreeMap::new(),
            index_written: git.index_path().metadata().ok().as_ref().map(changed_at),
            files: BTreeMap::new(),
            elsewhere: BTreeSet::new(),
            closed: Vec::new(),
            unseen: Vec::new(),
            excludes: RefCell::new(excludes.detach()),
            trusts_modes: git.config_snapshot().string("core.fileMode").is_none_or(|value| value != "false"),
        };
        let mut stats = BTreeMap::new();
        for entry in index.entries().iter().filter(|entry| !entry.flags.contains(Flags::INTENT_TO_ADD)) {
            let path = name_of(entry.path(&index));
            if entry.mode == Mode::DIR {
                for (name, version) in repository.files(Some(entry.id))? {
                    scan.elsewhere.insert(format!("{path}{name}"));
                    scan.index.insert(format!("{path}{name}"), version);
                }
                continue;
            }
            if entry.mode == Mode::COMMIT || entry.flags.contains(Flags::SKIP_WORKTREE) {
                scan.elsewhere.insert(path.clone());
            }
            if entry.stage_raw() == 0 {
                stats.insert(path.clone(), entry.stat);
            }
            let written = Timestamp::new(entry.stat.ctime.secs.into(), entry.stat.ctime.nsecs as i32);
            scan.staged_from.extend(written.ok().filter(|it| it.as_second() > 0).map(|it| (path.clone(), it)));
            scan.index.entry(path).or_insert(Version { mode: entry.mode.bits(), id: entry.id });
        }
        let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let mut pending = VecDeque::from([(String::new(), repository.root.clone())]);
        while let Some((folder, place)) = pending.pop_front() {
            let Some(entries) = (!is_late()).then(|| list(&folder, &place)).flatten() else {
                scan.unseen.push(folder);
                continue;
            };
            for (name, path, metadata) in entries {
                if !metadata.is_dir() {
                    let is_ignored = !scan.index.contains_key(&name) && scan.is_ignored(&name, false);
                    let is_as_staged = stats.get(&name).is_some_and(|stat| scan.matches(stat, &metadata));
                    scan.add(name, path, &metadata, is_ignored, is_as_staged);
                } else if super::below(&scan.index, &name).next().is_none()
                    && (scan.is_ignored(&name, true) || path.join(".git").exists())
                {
                    scan.closed.push(name);
                } else {
                    pending.push_back((name, path));
                }
            }
        }
        Ok(scan)
    }

    /// Looks into the closed folders that are `wanted`, breadth first. False if they hold more than `budget` entries.
    pub fn open_folders(&mut self, mut budget: usize, wanted: impl Fn(&str) -> bool) -> bool {
        let root = &self.repository.root;
        let mut pending: VecDeque<_> = self.closed.iter().map(|name| (name.clone(), root.join(name))).collect();
        while let Some((folder, place)) = pending.pop_front() {
            let entries = wanted(&folder).then(|| list(&folder, &place)).flatten();
            for (name, path, metadata) in entries.into_iter().flatten() {
                let Some(left) = budget.checked_sub(1) else { return false };
                budget = left;
                if metadata.is_dir() {
                    pending.push_back((name, path));
                } else {
                    self.add(name, path, &metadata, true, false);
                }
            }
        }
        true
    }

    fn add(&mut self, name: String, path: PathBuf, metadata: &Metadata, is_ignored: bool, is_as_staged: bool) {
        let staged = self.index.get(&name).map(|it| it.mode).filter(|mode| [FILE, PROGRAM].contains(mode));
        let mode = match metadata.file_type() {
            kind if kind.is_symlink() => LINK,
            kind if !kind.is_file() => return,
            _ if !self.trusts_modes => staged.unwrap_or(FILE),
            _ if metadata.mode() & 0o100 == 0 => FILE,
            _ => PROGRAM,
        };
        let (path, changed) = (path.to_str().is_none().then_some(path), changed_at(metadata));
        self.files.insert(name, OnDisk { path, mode, bytes: metadata.len(), changed, is_ignored, is_as_staged });
    }

    /// Git keeps the low 32 bits of each. A file as new as the index may have changed again within the same tick.
    fn matches(&self, then: &gix::index::entry::Stat, now: &Metadata) -> bool {
        (then.ctime.secs, then.ctime.nsecs) == (now.ctime() as u32, now.ctime_nsec() as u32)
            && (then.size, then.ino) == (now.len() as u32, now.ino() as u32)
            && self.index_written.is_some_and(|written| changed_at(now) < written)
    }

    pub fn is_ignored(&self, path: &str, is_dir: bool) -> bool {
        let (mut excludes, mode) = (self.excludes.borrow_mut(), if is_dir { Mode::DIR } else { Mode::FILE });
        let objects = &self.repository.git.objects;
        excludes.at_path(path.as_bytes().as_bstr(), Some(mode), objects).is_ok_and(|at| at.is_excluded())
    }

    pub fn is_unseen(&self, path: &str) -> bool {
        self.unseen.iter().any(|folder| folder.is_empty() || upwards(path).any(|above| above == folder))
    }

    pub fn place(&self, path: &str) -> PathBuf {
        self.files.get(path).and_then(|file| file.path.clone()).unwrap_or_else(|| self.repository.root.join(path))
    }

    /// What the working tree has at `path`. One that differs from a `likely` version only in line ends is that one.
    pub fn version(&self, path: &str, likely: Option<Version>) -> Option<Version> {
        let staged = self.index.get(path).copied();
        let Some(file) = self.files.get(path) else {
            let checked_out = || Repository::open(&self.place(path)).ok()?.head().ok()?;
            let staged = staged.filter(|_| self.elsewhere.contains(path) || self.is_unseen(path))?;
            return Some(Version {
                id: (staged.mode == SUBMODULE).then(checked_out).flatten().unwrap_or(staged.id),
                ..staged
            });
        };
        if file.is_as_staged {
            return staged;
        }
        let kind = self.repository.git.object_hash();
        let is_known = |id| [staged, likely].iter().flatten().any(|known| known.id == id);
        // One that cannot be read is like no other.
        Some(Version { mode: file.mode, id: blob_id(&self.place(path), file, kind, is_known).unwrap_or(kind.null()) })
    }
}

fn list(folder: &str, place: &Path) -> Option<impl Iterator<Item = (String, PathBuf, Metadata)> + use<>> {
    let entries = match fs::read_dir(place) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other.ok()?),
    };
    let folder = folder.to_owned();
    let entries = entries.into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git");
    Some(entries.filter_map(move |entry| {
        Some((join(&folder, &name_of(entry.file_name().as_encoded_bytes())), entry.path(), entry.metadata().ok()?))
    }))
}

fn blob_id(path: &Path, file: &OnDisk, kind: gix::hash::Kind, is_known: impl Fn(ObjectId) -> bool) -> Option<ObjectId> {
    let hash = |content: &[u8]| gix::objs::compute_hash(kind, gix::objs::Kind::Blob, content).ok();
    if file.mode == LINK {
        return hash(fs::read_link(path).ok()?.as_os_str().as_encoded_bytes());
    }
    if file.bytes <= MAX_HELD_BYTES {
        let content = fs::read(path).ok()?;
        let as_on_unix = content.contains(&b'\r').then(|| hash(&content.replace("\r\n", "\n"))).flatten();
        return hash(&content).map(|id| as_on_unix.filter(|other| !is_known(id) && is_known(*other)).unwrap_or(id));
    }
    let (mut hasher, mut source, mut buffer) = (gix::hash::hasher(kind), File::open(path).ok()?, vec![0; 128 << 10]);
    hasher.update(format!("blob {}\0", file.bytes).as_bytes());
    while let read @ 1.. = source.read(&mut buffer).ok()? {
        hasher.update(&buffer[..read]);
    }
    hasher.try_finalize().ok()
}
