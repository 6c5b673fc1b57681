//! All that is under a folder, to compare before and after.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Each file's and link's mode and content, and each folder. Folders with a name in `except` are left out.
pub fn snapshot(folder: impl AsRef<Path>, except: &[&str]) -> BTreeMap<PathBuf, (u32, String)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        if except.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        let content = if metadata.is_dir() {
            found.extend(snapshot(&path, except));
            String::new()
        } else if metadata.is_symlink() {
            fs::read_link(&path).unwrap().display().to_string()
        } else {
            fs::read(&path).unwrap().escape_ascii().to_string()
        };
        found.insert(path, (metadata.mode(), content));
    }
    found
}

/// Fails unless all that was there `before` is there `now`, unchanged.
#[track_caller]
pub fn assert_kept(before: &BTreeMap<PathBuf, (u32, String)>, now: &BTreeMap<PathBuf, (u32, String)>) {
    let lost: Vec<_> = before.iter().filter(|(path, was)| now.get(*path) != Some(was)).map(|(path, _)| path).collect();
    assert!(lost.is_empty(), "lost or changed: {lost:#?}");
}
