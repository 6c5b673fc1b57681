//! Changes to a user's files, worked out in full before any is made.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Error;

const MAX_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// What the user should know about the changes.
    pub notes: Vec<String>,
    /// Removed afterwards, in this order, if they are empty.
    pub(crate) spare_folders: Vec<PathBuf>,
}

/// `None` stands for no file.
#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The whole file is the guard's, not the user's.
    pub generated: bool,
}

pub(crate) fn read_text(path: &Path) -> Result<Option<String>, Error> {
    if_present(path, fs::read_to_string(path))
}

pub(crate) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    if_present(path, fs::read(path))
}

fn if_present<T>(path: &Path, read: io::Result<T>) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(Error::io(path)),
    }
}

impl Change {
    fn check(&self) -> Result<(), Error> {
        if read_bytes(&self.path)? != self.before {
            return Err(Error::unusable(&self.path, "another program has just changed it; try again"));
        }
        // Renaming would replace a file that its owner has made read-only.
        if self.before.is_some() {
            File::options().write(true).open(&self.path).map_err(Error::io(&self.path))?;
        }
        Ok(())
    }
}

impl Plan {
    pub(crate) fn edit<T: Into<Vec<u8>>>(&mut self, path: PathBuf, before: Option<T>, after: Option<T>) {
        let (before, after) = (before.map(T::into), after.map(T::into));
        if before != after {
            self.changes.push(Change { path, before, after, generated: false });
        }
    }

    pub(crate) fn generate(&mut self, path: PathBuf, after: Option<String>) -> Result<(), Error> {
        let (before, after) = (read_bytes(&path)?, after.map(String::into_bytes));
        if before != after {
            self.changes.push(Change { path, before, after, generated: true });
        }
        Ok(())
    }

    /// Every new file is written out in full before the first is moved into place.
    pub fn apply(&self) -> Result<(), Error> {
        self.changes.iter().try_for_each(Change::check)?;
        let mut drafts = Vec::new();
        for change in &self.changes {
            let target = behind_links(&change.path);
            let draft = change.after.as_deref().map(|text| draft(&target, text)).transpose();
            drafts.push((draft.map_err(Error::io(&change.path))?, target));
        }
        for (draft, target) in drafts {
            let placed = match draft {
                Some(draft) => draft.persist(&target).map(drop).map_err(|failure| failure.error),
                None => fs::remove_file(&target),
            };
            placed.map_err(Error::io(&target))?;
        }
        for folder in &self.spare_folders {
            fs::remove_dir(folder).ok();
        }
        Ok(())
    }
}

/// Settings are often links into a repository of dotfiles. Unlike `canonicalize`, this follows a dangling one too.
fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().unwrap_or_default()
}

/// A file beside `target`, with its owner and mode if it exists.
fn draft(target: &Path, text: &[u8]) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text)?;
    if let Ok(existing) = target.metadata() {
        fchown(&draft, Some(existing.uid()), Some(existing.gid())).ok();
        draft.as_file().set_permissions(existing.permissions())?;
    } else if text.starts_with(b"#!") {
        draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}
