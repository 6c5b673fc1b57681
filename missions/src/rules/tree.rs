//! The workspace's files, by which a path in a sentence is told from a word, and a bare name is placed.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub struct Tree {
    root: PathBuf,
    /// Files and folders, by their last name in lower case.
    by_name: HashMap<String, BTreeSet<String>>,
}

impl Tree {
    /// `files` are relative to `root`. Whatever is on the disk under `root` is taken to exist too.
    pub fn new(root: &Path, files: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut by_name = HashMap::<_, BTreeSet<_>>::new();
        for file in files {
            let mut path = file.as_ref();
            loop {
                let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
                if !by_name.entry(name.to_lowercase()).or_default().insert(path.to_owned()) || folder.is_empty() {
                    break;
                }
                path = folder;
            }
        }
        Self { root: root.to_owned(), by_name }
    }

    /// `path` as the workspace spells it, if it is there in any letter case.
    pub(super) fn find(&self, path: &str) -> Option<String> {
        let in_any_case = || self.ending_in(path).find(|found| found.len() == path.len()).map(str::to_owned);
        let is_listed = self.ending_in(path).any(|found| found == path);
        (is_listed || self.root.join(path).symlink_metadata().is_ok()).then(|| path.to_owned()).or_else(in_any_case)
    }

    /// The paths whose last names are `tail`, in any letter case.
    pub(super) fn ending_in(&self, tail: &str) -> impl Iterator<Item = &str> {
        let tail = format!("/{}", tail.to_lowercase());
        let namesakes = self.by_name.get(tail.rsplit('/').next().unwrap_or_default()).into_iter().flatten();
        namesakes.map(String::as_str).filter(move |path| format!("/{}", path.to_lowercase()).ends_with(&tail))
    }
}
