//! The disk as an undo's earlier steps will leave it.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::journal::{Fingerprint, Identity, Was, mode_of};
use super::plan::Content;
use super::restore::DRAFT;
use super::saving::look;
use crate::error::{At, Error};

#[derive(Debug, Clone)]
pub enum Thing {
    /// It is on the disk now, at this path.
    Live(PathBuf, Box<Metadata>),
    /// A step puts it there. `step` is that step, while a later one may still take its place.
    Restored { content: Content, identity: Option<Identity>, step: Option<usize> },
    /// A step makes it.
    Folder(Option<Identity>),
}

impl Thing {
    pub fn restored(was: &Was, kept: impl FnOnce(Identity) -> PathBuf) -> Option<Self> {
        let (content, identity) = match *was {
            Was::Absent => return None,
            Was::Folder { identity, .. } => return Some(Self::Folder(Some(identity))),
            Was::File { identity, mode, .. } => (Content::File { kept: kept(identity), mode }, Some(identity)),
            Was::Link { ref target } => (Content::Link { target: target.0.clone() }, None),
        };
        Some(Self::Restored { content, identity, step: None })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_)) || matches!(self, Self::Live(_, file) if file.is_dir())
    }

    pub fn identity(&self) -> Option<Identity> {
        match self {
            Self::Live(_, file) => Some(Identity::of(file)),
            Self::Restored { identity, .. } | Self::Folder(identity) => *identity,
        }
    }

    /// `None` for a folder, or what cannot be read.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            _ if self.is_folder() => None,
            Self::Live(path, file) => Fingerprint::of(path, file).ok(),
            Self::Restored { content, .. } => content.fingerprint(),
            Self::Folder(_) => None,
        }
    }

    pub fn has(&self, wanted: &Content) -> bool {
        let mode = match self {
            Self::Live(_, file) => file.is_file().then(|| mode_of(file)),
            Self::Restored { content, .. } => content.mode(),
            Self::Folder(_) => None,
        };
        mode == wanted.mode() && self.fingerprint().is_some_and(|own| Some(own) == wanted.fingerprint())
    }
}

#[derive(Default)]
pub struct View {
    /// `None` is a path that a step empties.
    changes: BTreeMap<PathBuf, Option<Thing>>,
    /// The last real folder that was found to have no link in its path.
    direct: PathBuf,
}

impl View {
    /// Nothing is ever seen through a link.
    pub fn get(&mut self, path: &Path) -> Result<Option<Thing>, Error> {
        let real = match path.ancestors().find_map(|at| self.changes.get_key_value(at)) {
            Some((at, thing)) if at == path => return Ok(thing.clone()),
            Some((at, Some(Thing::Live(real, _)))) => real.join(path.strip_prefix(at).unwrap_or(path)),
            Some(_) => return Ok(None),
            None => path.to_owned(),
        };
        if let Some(parent) = real.parent().filter(|parent| *parent != self.direct) {
            if parent.ancestors().any(Path::is_symlink) {
                return Ok(None);
            }
            parent.clone_into(&mut self.direct);
        }
        Ok(look(&real)?.map(|file| Thing::Live(real, Box::new(file))))
    }

    /// The paths of what is directly in the folder `thing`, which is at `path`.
    pub fn list(&mut self, path: &Path, thing: &Thing) -> Result<Vec<PathBuf>, Error> {
        let mut inside: Vec<_> = self.changed_below(path).into_iter().filter(|it| it.parent() == Some(path)).collect();
        if let Thing::Live(real, _) = thing {
            for entry in fs::read_dir(real).at(real)? {
                inside.push(path.join(entry.at(real)?.file_name()));
            }
        }
        inside.sort_unstable();
        inside.dedup();
        inside.retain(|path| !matches!(self.changes.get(path), Some(None)) && !path.ends_with(DRAFT));
        Ok(inside)
    }

    pub fn set(&mut self, path: &Path, thing: Option<Thing>) {
        for inner in self.changed_below(path) {
            self.changes.remove(&inner);
        }
        self.changes.insert(path.to_owned(), thing);
    }

    pub fn rename(&mut self, from: &Path, to: &Path, thing: Thing) {
        let settled = |thing| match thing {
            Thing::Restored { content, identity, .. } => Thing::Restored { content, identity, step: None },
            other => other,
        };
        self.set(to, Some(settled(thing)));
        for inner in self.changed_below(from) {
            let thing = self.changes.remove(&inner).flatten().map(settled);
            self.changes.insert(to.join(inner.strip_prefix(from).unwrap_or(&inner)), thing);
        }
        self.set(from, None);
    }

    fn changed_below(&self, folder: &Path) -> Vec<PathBuf> {
        let after = self.changes.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after.map(|(path, _)| path).take_while(|path| path.starts_with(folder)).cloned().collect()
    }
}
