//! Why evidence could not be kept or read.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the home folder: set HOME to an absolute path")]
    NoHome,
    #[error("{0} must be an absolute path")]
    NotAbsolute(&'static str),
    #[error("{}: {source}", shown(path))]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: {cause}", shown(path))]
    Unreadable { path: PathBuf, cause: String },
    #[error("{} is damaged ({cause}); the user can mend that with `groundstop repair`", shown(path))]
    Damaged { path: PathBuf, cause: String },
    #[error("another process has kept {} locked for too long; resume or end any `groundstop` that is suspended", shown(.0))]
    Busy(PathBuf),
    #[error("the entry takes {0} bytes, more than a line of the log may")]
    TooLarge(usize),
    #[error("nothing is saved for {0}")]
    NothingSaved(crate::RecordId),
    #[error("{} is larger than all saved files may be together ({limit_megabytes} MiB)", shown(path))]
    TooLargeToSave { path: PathBuf, limit_megabytes: u64 },
}

impl Error {
    /// The state folder cannot be written from here, as inside an agent's sandbox.
    pub fn is_read_only(&self) -> bool {
        matches!(self.kind(), Some(io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied))
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        self.kind().is_some_and(is_disk_full)
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.kind() == Some(io::ErrorKind::NotFound)
    }

    pub fn kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Io { source, .. } => Some(source.kind()),
            _ => None,
        }
    }
}

pub(crate) fn is_disk_full(kind: io::ErrorKind) -> bool {
    matches!(kind, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Error {
    Error::Damaged { path: path.to_owned(), cause: cause.to_string() }
}

pub(crate) fn shown(path: &Path) -> String {
    groundstop_preflight::without_seals(&path.to_string_lossy())
}

/// Names the file that a failure concerns.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}

/// A missing file as `None`.
pub(crate) fn if_present<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
