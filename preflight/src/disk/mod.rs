//! The disk as a command's earlier steps would leave it: their changes, laid over the real one.

mod glob;
mod mounts;
mod resolve;
pub mod spelling;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io::{ErrorKind, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};

pub use glob::GlobOptions;
pub use mounts::{Mount, real_mounts};
use spelling::{ancestors, plain, rest};

use crate::file_name;
use crate::limits::MAX_COMMAND_BYTES;

/// A step asks about the same few paths many times, and then moves on.
const REMEMBERED_PATHS: usize = 512;

type RealKinds = RefCell<HashMap<OsString, Option<Kind>>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Dir,
    Link,
    /// A device, socket or FIFO.
    Special,
    /// In a folder that we may not search, though `sudo` may. It is taken to exist.
    Hidden,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match (kind.is_file(), kind.is_dir(), kind.is_symlink()) {
            (true, ..) => Self::File,
            (_, true, _) => Self::Dir,
            (.., true) => Self::Link,
            _ => Self::Special,
        }
    }
}

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub origin: Origin,
    /// A file's text or a link's target, if the command wrote it.
    pub written: Option<Rc<str>>,
    /// The operands of the commands that wrote it, to tell a file's new version from something else.
    pub made_from: Rc<[PathBuf]>,
}

/// Where an entry's content is on the real disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The command made it.
    New,
    Copy(PathBuf),
    /// The thing itself, in its place or moved.
    Real(PathBuf),
    /// What is mounted here.
    Mounted(PathBuf),
}

impl Origin {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::New => None,
            Self::Copy(path) | Self::Real(path) | Self::Mounted(path) => Some(path),
        }
    }

    fn below(&self, rest: &Path) -> Self {
        match self {
            Self::New => Self::New,
            Self::Copy(path) => Self::Copy(path.join(rest)),
            Self::Real(path) | Self::Mounted(path) => Self::Real(path.join(rest)),
        }
    }
}

impl Entry {
    pub fn new(kind: Kind, written: Option<&str>) -> Self {
        Self { kind, origin: Origin::New, written: written.map(Rc::from), made_from: Rc::default() }
    }

    fn of(kind: Kind, origin: Origin) -> Self {
        Self { origin, ..Self::new(kind, None) }
    }

    /// The entry as `cp` would make it.
    pub fn copied(&self) -> Self {
        Self { origin: self.origin.path().map_or(Origin::New, |path| Origin::Copy(path.to_owned())), ..self.clone() }
    }

    /// How much could be lost through this entry, when one of two must stand for both.
    fn weight(&self) -> u8 {
        match (&self.origin, self.kind) {
            (Origin::Mounted(_), _) => 4,
            (_, Kind::Link) => 3,
            (Origin::Real(_), _) => 2,
            (Origin::Copy(_), _) => 1,
            (Origin::New, _) => 0,
        }
    }
}

/// Cloning is cheap. Every path given to it is absolute and resolved.
#[derive(Debug, Clone, Default)]
pub struct Disk {
    /// `None` is a path that was deleted.
    changes: OrdMap<Rc<OsStr>, Option<Rc<Entry>>>,
    /// Where each real thing was last copied to.
    copies: OrdMap<PathBuf, PathBuf>,
    /// Paths that exist after only some of the ways that the command may have gone.
    doubtful: OrdSet<Rc<OsStr>>,
    /// What has been found on the real disk, shared with every clone.
    seen: Option<Rc<RealKinds>>,
    /// A program that cannot be read has run, so there may be more than we see.
    pub may_have_more: bool,
    /// What git commands have done to indexes and refs.
    pub git: crate::repo::Steps,
    /// Databases, volumes and the like that the command has certainly made.
    pub made_elsewhere: OrdSet<String>,
    /// The disk as it is instead if the program now ending fails, for one that does all or nothing.
    pub if_failed: Option<Rc<Disk>>,
    /// It is another machine's. Whatever the command has not put there is [`Kind::Hidden`].
    pub is_unseen: bool,
}

fn real_kind(path: &Path) -> Option<Kind> {
    match fs::symlink_metadata(path) {
        Ok(metadata) => Some(metadata.file_type().into()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
        Err(error) if matches!(error.kind(), ErrorKind::InvalidFilename | ErrorKind::InvalidInput) => None,
        Err(_) => Some(Kind::Hidden),
    }
}

fn key(path: &Path) -> Rc<OsStr> {
    Rc::from(&*plain(path))
}

impl Disk {
    /// For one check, during which the real disk is taken to stand still.
    pub fn of_this_moment() -> Self {
        Self { seen: Some(Rc::default()), ..Self::default() }
    }

    pub fn unseen() -> Self {
        Self { is_unseen: true, may_have_more: true, ..Self::default() }
    }

    pub fn is_out_of_sight(&self, path: &Path) -> bool {
        self.is_unseen && self.kind(path) == Some(Kind::Hidden)
    }

    pub fn entry(&self, path: &Path) -> Option<Entry> {
        let spelt = plain(path);
        let origin = match ancestors(&spelt).find_map(|at| self.changes.get_key_value(at)) {
            Some((at, change)) if **at == *spelt => return change.as_deref().cloned(),
            Some((at, change)) => change.as_ref()?.origin.below(rest(&spelt, at)?),
            None if self.is_unseen => return Some(Entry::new(Kind::Hidden, None)),
            None => Origin::Real(path.to_owned()),
        };
        Some(Entry::of(self.real_kind(origin.path()?)?, origin))
    }

    fn real_kind(&self, path: &Path) -> Option<Kind> {
        let Some(mut seen) = self.seen.as_deref().map(RefCell::borrow_mut) else { return real_kind(path) };
        if let Some(&kind) = seen.get(path.as_os_str()) {
            return kind;
        }
        if seen.len() == REMEMBERED_PATHS {
            seen.clear();
        }
        *seen.entry(path.into()).or_insert(real_kind(path))
    }

    fn change(&self, path: &Path) -> Option<Option<&Entry>> {
        (!self.changes.is_empty()).then(|| self.changes.get(&*plain(path)))?.map(Option::as_deref)
    }

    pub fn kind(&self, path: &Path) -> Option<Kind> {
        self.entry(path).map(|entry| entry.kind)
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.kind(path) == Some(Kind::Dir)
    }

    /// Whether something is at `path`, if that can be told.
    pub fn exists(&self, path: &Path) -> Option<bool> {
        match self.kind(path) {
            Some(Kind::Hidden) => None,
            Some(_) => (!self.is_doubtful(path)).then_some(true),
            None => (!self.may_have_more).then_some(false),
        }
    }

    pub fn is_doubtful(&self, path: &Path) -> bool {
        !self.doubtful.is_empty() && ancestors(&plain(path)).any(|at| self.doubtful.contains(at))
    }

    /// Whether the real thing at `path` has not been deleted, replaced or moved away.
    pub fn is_in_place(&self, path: &Path) -> bool {
        self.change(path)
            .is_none_or(|change| matches!(change, Some(Entry { origin: Origin::Real(at), .. }) if at == path))
    }

    pub fn is_moved_here(&self, path: &Path) -> bool {
        matches!(self.change(path), Some(Some(Entry { origin: Origin::Real(at), .. })) if at != path)
    }

    /// The changes strictly below `folder`.
    pub fn changes_below(&self, folder: &Path) -> impl Iterator<Item = (&Path, Option<&Entry>)> + use<'_> {
        let start = Path::new(&plain(folder)).join("").into_os_string();
        let after = self.changes.range::<_, OsStr>((Bound::Excluded(&*start), Bound::Unbounded));
        let below = after.take_while(move |(path, _)| path.as_encoded_bytes().starts_with(start.as_encoded_bytes()));
        below.map(|(path, change)| (Path::new(&**path), change.as_deref()))
    }

    /// A folder's entries, in the order that the kernel gives them. Join a name with [`file_name::as_path`].
    pub fn list(&self, folder: &Path) -> Vec<(String, Kind)> {
        let Some(entry) = self.entry(folder).filter(|entry| entry.kind == Kind::Dir) else { return Vec::new() };
        let real = entry.origin.path().and_then(|real| fs::read_dir(real).ok()).into_iter().flatten().flatten();
        let mut names: Vec<_> = real
            .map(|it| (file_name::as_text(it.file_name()), it.file_type().map_or(Kind::Hidden, Kind::from)))
            .collect();
        if self.changes_below(folder).next().is_some() {
            names.retain(|(name, _)| self.change(&folder.join(file_name::as_path(name))).is_none());
            let changed = self.changes_below(folder).filter(|(path, _)| path.parent() == Some(folder));
            names.extend(
                changed.filter_map(|(path, change)| Some((file_name::as_text(path.file_name()?), change?.kind))),
            );
        }
        names
    }

    /// A regular file's text, which may have holes. `None` if it is missing, unreadable or past the size limit.
    pub fn read(&self, path: &Path) -> Option<Rc<str>> {
        self.read_start(path, MAX_COMMAND_BYTES + 1).filter(|text| text.len() <= MAX_COMMAND_BYTES)
    }

    pub fn read_start(&self, path: &Path, most: usize) -> Option<Rc<str>> {
        let entry = self.entry(path).filter(|entry| entry.kind == Kind::File)?;
        if entry.written.is_some() {
            return entry.written;
        }
        // Files in /proc describe the reader, and some never end.
        let real = entry.origin.path().filter(|real| !real.starts_with("/proc") && !real.starts_with("/sys"))?;
        let mut bytes = Vec::new();
        fs::File::open(real).ok()?.take(most as u64).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// Whether this user can create things in `folder`.
    pub fn is_writable(&self, folder: &Path) -> bool {
        self.entry(folder).is_some_and(|entry| match (&entry.origin, entry.kind) {
            (Origin::Real(real), Kind::Dir) => rustix::fs::access(real, rustix::fs::Access::WRITE_OK).is_ok(),
            (_, kind) => kind == Kind::Dir,
        })
    }

    /// Replaces whatever is at and below `path`.
    pub fn set(&mut self, path: &Path, entry: Option<Entry>) {
        let below: Vec<_> = self.changes_below(path).map(|(path, _)| key(path)).collect();
        for path in below {
            self.changes.remove(&path);
        }
        self.doubtful.remove(&*plain(path));
        if let Some(Entry { origin: Origin::Copy(original), .. }) = &entry {
            self.copies.insert(original.clone(), path.to_owned());
        }
        self.changes.insert(key(path), entry.map(Rc::new));
    }

    /// The file at `path` is still the same thing, but its text is no longer known.
    pub fn forget_content(&mut self, path: &Path) {
        if let Some(entry) = self.entry(path).filter(|entry| entry.kind == Kind::File) {
            self.changes
                .insert(key(path), Some(Entry { written: Some(crate::text::unknown().into()), ..entry }.into()));
        }
    }

    /// Marks `path` as perhaps not being there.
    pub fn doubt(&mut self, path: &Path) {
        self.doubtful.insert(key(path));
    }

    /// Marks each thing in `folder` as perhaps not being there.
    pub fn doubt_below(&mut self, folder: &Path) {
        let names = self.list(folder);
        self.doubtful.extend(names.iter().map(|(name, _)| key(&folder.join(file_name::as_path(name)))));
    }

    pub fn assure(&mut self, path: &Path) {
        self.doubtful.remove(&*plain(path));
    }

    /// The command has found a folder at `path`, which something that we cannot see must have made.
    pub fn assume_folder(&mut self, path: &Path) {
        for folder in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            if self.kind(folder).is_none() {
                self.set(folder, Some(Entry::new(Kind::Dir, None)));
            }
            self.assure(folder);
        }
    }

    /// Forgets a mount that the command made, which uncovers what was beneath.
    pub fn unmount(&mut self, path: &Path) {
        if matches!(self.entry(path), Some(Entry { origin: Origin::Mounted(_), .. })) {
            self.changes.remove(&*plain(path));
            if self.entry(path).is_none() {
                self.set(path, Some(Entry::new(Kind::Dir, None)));
            }
        }
    }

    /// Puts at `to` what `convert` makes of each thing at and below `from`.
    pub fn duplicate(&mut self, from: &Path, to: &Path, convert: impl Fn(&Entry) -> Entry) {
        let Some(entry) = self.entry(from) else { return };
        let below: Vec<_> = self
            .changes_below(from)
            .filter_map(|(path, change)| {
                Some((key(&to.join(path.strip_prefix(from).ok()?)), change.map(&convert).map(Rc::new)))
            })
            .collect();
        let doubtful = self.is_doubtful(from);
        self.set(to, Some(convert(&entry)));
        self.changes.extend(below);
        if doubtful {
            self.doubt(to);
        }
    }

    /// Where the command has put a copy of the real file `original`.
    pub fn copy_of(&self, original: &Path) -> Option<PathBuf> {
        let is_copy =
            |entry: &Entry| entry.written.is_none() && matches!(&entry.origin, Origin::Copy(of) if of == original);
        self.copies
            .get(original)
            .filter(|copy| self.entry(copy).as_ref().is_some_and(is_copy) && !self.is_doubtful(copy))
            .cloned()
    }

    /// A disk on which anything that could be lost on either of two is there to lose.
    pub fn join(&mut self, other: &Self) {
        for failed in [self.if_failed.take(), other.if_failed.clone()].into_iter().flatten() {
            self.join(&failed);
        }
        self.git.join(&other.git);
        self.may_have_more |= other.may_have_more;
        if !self.made_elsewhere.is_empty() {
            self.made_elsewhere = self.made_elsewhere.clone().intersection(other.made_elsewhere.clone());
        }
        if !self.doubtful.ptr_eq(&other.doubtful) {
            let added = self.doubtful.diff(&other.doubtful).filter_map(|item| match item {
                imbl::ordset::DiffItem::Add(path) => Some(path.clone()),
                imbl::ordset::DiffItem::Remove(_) => None,
            });
            let added: Vec<_> = added.collect();
            self.doubtful.extend(added);
        }
        if self.changes.ptr_eq(&other.changes) {
            return;
        }
        let before = self.clone();
        for item in before.changes.diff(&other.changes) {
            let (DiffItem::Add(path, _) | DiffItem::Remove(path, _) | DiffItem::Update { new: (path, _), .. }) = item;
            let path = Path::new(&**path);
            let joined = match (before.entry(path), other.entry(path)) {
                (Some(ours), Some(theirs)) => {
                    let same_text =
                        ours.written == theirs.written && (ours.written.is_some() || ours.origin == theirs.origin);
                    let mut entry = if theirs.weight() > ours.weight() { theirs } else { ours };
                    if entry.kind == Kind::File && !same_text {
                        let texts = [&before, other].map(|disk| disk.entry(path).and_then(|entry| entry.written));
                        let texts = texts.map(|text| text.unwrap_or_else(|| crate::text::unknown().into()));
                        entry.written = Some(crate::text::covering(&texts).into());
                    }
                    Some(entry)
                }
                (None, None) => None,
                (one, another) => {
                    self.doubt(path);
                    one.or(another)
                }
            };
            self.changes.insert(key(path), joined.map(Rc::new));
        }
    }
}
