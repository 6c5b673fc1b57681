//! The repository, read with gix. No filter, hook or other program that it configures is ever started.

mod baseline;
mod changes;
mod history;
mod scan;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use baseline::Baseline;
pub use changes::{Change, Comparison, Start, Was};
use gix::ObjectId;
pub use scan::{Scan, changed_at};
use serde::{Deserialize, Serialize};

use super::Error;

const MAX_TREE_DEPTH: usize = 512;
const FILE: u32 = 0o100_644;
const PROGRAM: u32 = 0o100_755;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

/// A file as git would hold it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Version {
    pub mode: u32,
    pub id: ObjectId,
}

impl Version {
    pub fn is_link(self) -> bool {
        self.mode == LINK
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        format!("{:o} {}", version.mode, version.id)
    }
}

impl TryFrom<String> for Version {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read =
            |(mode, id): (&str, &str)| Some(Self { mode: u32::from_str_radix(mode, 8).ok()?, id: id.parse().ok()? });
        text.split_once(' ').and_then(read).ok_or("expected a mode and an object id")
    }
}

/// By path from the top of the repository.
pub type Files = BTreeMap<String, Version>;
/// Each path at which two trees differ, with what the first and the second have there.
type Differences = BTreeMap<String, [Option<Version>; 2]>;

pub struct Repository {
    pub root: PathBuf,
    git: gix::Repository,
}

fn unreadable(cause: impl ToString) -> Error {
    Error::Git(cause.to_string())
}

/// A name that is not UTF-8 is spelt with escapes, so that two such stay apart.
fn name_of(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// `path`, then each folder above it but the top.
pub fn upwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

/// The entries that are in `folder`, at any depth.
pub fn below<'m, T>(
    map: &'m BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'m String, &'m T)> + use<'m, T> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    map.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
}

impl Repository {
    pub fn open(root: &Path) -> Result<Self, Error> {
        if !root.join(".git").exists() {
            return Err(Error::NoRepository(root.to_owned()));
        }
        // A replacement object could make a commit look harmless.
        let mut git = gix::open(root).map_err(unreadable)?;
        git.objects.ignore_replacements = true;
        Ok(Self { root: root.to_owned(), git })
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<ObjectId>, Error> {
        Ok(self.git.head().map_err(unreadable)?.id().map(gix::Id::detach))
    }

    pub fn branch(&self) -> Option<String> {
        Some(self.git.head_name().ok()??.shorten().to_string())
    }

    pub fn commit_named(&self, revision: &str) -> Option<ObjectId> {
        Some(self.git.rev_parse_single(revision).ok()?.object().ok()?.peel_to_commit().ok()?.id)
    }

    pub fn merge_base(&self, one: ObjectId, other: ObjectId) -> Option<ObjectId> {
        self.git.merge_base(one, other).ok().into_iter().flatten().next().map(gix::Id::detach)
    }

    pub fn blob(&self, id: ObjectId, max_bytes: u64) -> Option<Vec<u8>> {
        self.git.find_header(id).ok().filter(|header| header.size() <= max_bytes)?;
        Some(self.git.find_object(id).ok()?.detach().data)
    }

    /// The files of a commit or a tree.
    pub fn files(&self, commit: Option<ObjectId>) -> Result<Files, Error> {
        let all = self.between(None, commit)?.into_iter();
        Ok(all.filter_map(|(path, [_, version])| Some((path, version?))).collect())
    }

    fn between(&self, from: Option<ObjectId>, to: Option<ObjectId>) -> Result<Differences, Error> {
        let tree_of =
            |id| self.git.find_object(id).map_err(unreadable)?.peel_to_tree().map(|it| it.id).map_err(unreadable);
        let top = [from.map(tree_of).transpose()?, to.map(tree_of).transpose()?];
        let (mut found, mut pending) = (Differences::new(), vec![(String::new(), top, 0)]);
        while let Some((folder, trees, depth)) = pending.pop() {
            if depth > MAX_TREE_DEPTH {
                return Err(unreadable(format!("a tree is more than {MAX_TREE_DEPTH} folders deep")));
            }
            let mut names: BTreeMap<(String, bool), [Option<Version>; 2]> = BTreeMap::new();
            for (side, tree) in trees.into_iter().enumerate().filter_map(|(side, tree)| Some((side, tree?))) {
                for entry in self.git.find_tree(tree).map_err(unreadable)?.decode().map_err(unreadable)?.entries {
                    let version = Version { mode: entry.mode.kind() as u32, id: entry.oid.to_owned() };
                    names.entry((name_of(entry.filename), entry.mode.is_tree())).or_default()[side] = Some(version);
                }
            }
            for ((name, is_tree), versions) in names.into_iter().filter(|(_, [from, to])| from != to) {
                if is_tree {
                    pending.push((join(&folder, &name), versions.map(|it| Some(it?.id)), depth + 1));
                } else {
                    found.insert(join(&folder, &name), versions);
                }
            }
        }
        Ok(found)
    }
}
