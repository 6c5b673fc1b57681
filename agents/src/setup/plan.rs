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
    pub before: Option<String>,
    pub after: Option<String>,
    /// The whole file is the guard's, not the user's.
    pub generated: bool,
}

pub(crate) fn read_text(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(Error::io(path)),
    }
}

impl Change {
    fn check(&self) -> Result<(), Error> {
        if read_text(&self.path)? != self.before {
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
    pub(crate) fn edit(&mut self, path: PathBuf, before: Option<String>, after: Option<String>) {
        if before != after {
            self.changes.push(Change { path, before, after, generated: false });
        }
    }

    pub(crate) fn generate(&mut self, path: PathBuf, after: Option<String>) -> Result<(), Error> {
        let before = read_text(&path)?;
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
fn draft(target: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(existing) = target.metadata() {
        fchown(&draft, Some(existing.uid()), Some(existing.gid())).ok();
        draft.as_file().set_permissions(existing.permissions())?;
    } else if text.starts_with("#!") {
        draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}
