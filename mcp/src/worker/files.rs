//! The file tools. Each does no more than the action that was judged.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Component, Path};
use std::process::Command;

use groundstop_evidence::RawPath;
use rustix::io::Errno;

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

pub fn delete(path: &str, recursive: bool) -> io::Result<()> {
    let name = path.trim_end_matches('/');
    let remove = || {
        if matches!(name.rsplit('/').next(), Some("" | "." | "..")) {
            return Err(io::Error::other("name the folder itself"));
        }
        match (fs::symlink_metadata(name)?.is_dir(), recursive) {
            // With its slash, so that `link/` fails instead of being followed.
            (false, _) => fs::remove_file(path),
            (true, false) => fs::remove_dir(name),
            (true, true) => fs::remove_dir_all(name),
        }
    };
    remove().map_err(about(Path::new(path)))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::symlink_metadata(from).map_err(about(from))?;
    make_parents(to)?;
    match fs::rename(from, to) {
        // `mv` keeps modes, times and links. It would move into a folder, which is not what was judged.
        Err(error) if error.kind() == ErrorKind::CrossesDevices && !to.is_dir() => {
            // It would also copy first, and only then find that it may not remove.
            let parent = Path::new(".").join(from.parent().unwrap_or(from));
            rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).map_err(io::Error::from).map_err(about(from))?;
            let moved = Command::new("mv").args(["-f", "--"]).args([from, to]).output()?;
            let complaint = || io::Error::other(String::from_utf8_lossy(&moved.stderr).trim_end());
            moved.status.success().then_some(()).ok_or_else(complaint)
        }
        renamed => renamed.map_err(about(to)),
    }
}

pub fn write(path: &Path, content: &str, append: bool) -> io::Result<()> {
    make_parents(path)?;
    let write = || {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = OpenOptions::new().write(true).append(append).create(true).truncate(false).open(path)?;
        if !append && existing.is_some_and(|existing| existing.len() > 0) {
            if replace(&file, path, content)? {
                return Ok(());
            }
            file.set_len(0)?;
        }
        file.write_all(content.as_bytes())
    };
    write().map_err(about(path))
}

/// Writes beside the file and renames, so that a full disk costs nothing. False if that would change more than the
/// content, or is not permitted.
fn replace(file: &File, path: &Path, content: &str) -> io::Result<bool> {
    let (old, target) = (file.metadata()?, path.canonicalize()?);
    let mut draft = match tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target)) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
            return Ok(false);
        }
        draft => draft?,
    };
    if old.nlink() > 1 || fchown(&draft, Some(old.uid()), Some(old.gid())).is_err() {
        return Ok(false);
    }
    draft.write_all(content.as_bytes())?;
    draft.as_file().set_permissions(old.permissions())?;
    Ok(draft.persist(&target).is_ok())
}

/// Making `new` would change where `new/../name` leads, after it was judged.
fn make_parents(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    let mut missing = parent.ancestors().take_while(|folder| !folder.exists());
    if missing.any(|folder| folder.components().next_back() == Some(Component::ParentDir)) {
        return Err(about(parent)(ErrorKind::NotFound.into()));
    }
    fs::create_dir_all(parent).map_err(about(parent))
}

/// Fails unless this process could replace or make each of `paths`.
pub fn probe(paths: &[RawPath]) -> io::Result<()> {
    let mut tried = HashSet::new();
    for path in paths {
        let folder = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(path);
        if tried.insert(folder) {
            tempfile::tempfile_in(folder).map_err(about(path))?;
        }
        // A sandbox can mount a single file read-only. The file's own mode is no bar to replacing it.
        if !path.is_symlink() && rustix::fs::access(&**path, rustix::fs::Access::WRITE_OK) == Err(Errno::ROFS) {
            return Err(about(path)(Errno::ROFS.into()));
        }
    }
    Ok(())
}
