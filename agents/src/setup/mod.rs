//! What installing, uninstalling and checking have in common across agents.

mod installed;
mod plan;
mod receipt;

use std::io;
use std::path::{Path, PathBuf};

use groundstop_evidence::Places;
use serde::Serialize;

pub(crate) use installed::reinstall;
pub use installed::{Installed, Server};
pub use plan::{Change, Plan};
pub(crate) use plan::{read_bytes, read_text};
pub(crate) use receipt::{Original, RECEIPT, RECEIPT_VERSION, digest, owned, read_receipt};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn unusable(path: &Path, cause: impl ToString) -> Self {
        Self::Unusable { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The guard that an agent is to be pointed at.
pub struct Guard {
    /// The two binaries' absolute paths.
    pub groundstop: PathBuf,
    pub shim: PathBuf,
    pub places: Places,
    pub strict: bool,
}

pub fn shim_beside(groundstop: &Path) -> Result<PathBuf, String> {
    let shim = groundstop.with_file_name("groundstop-sh");
    if !shim.is_file() {
        return Err(format!("{} is missing: the two binaries must be in one folder", shim.display()));
    }
    Ok(shim)
}

impl Guard {
    /// The variables that make every layer use the same log and policy.
    pub(crate) fn pins(&self) -> Result<[(&'static str, &str); 2], Error> {
        Ok([
            (Places::STATE_VARIABLE, as_text(&self.places.state_dir)?),
            (Places::CONFIG_VARIABLE, as_text(&self.places.config_dir)?),
        ])
    }

    /// The same as shell text.
    pub(crate) fn assignments(&self) -> Result<String, Error> {
        Ok(self.pins()?.map(|(name, path)| format!("{name}={}", shell_words::quote(path))).join(" "))
    }
}

pub(crate) fn as_text(path: &Path) -> Result<&str, Error> {
    path.to_str().ok_or_else(|| Error::unusable(path, "a path that is not UTF-8 cannot go into a settings file"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The guard is live, but covers less than it could.
    Warning,
    Failed,
}

/// One line of `doctor`'s report.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self { name, status: Status::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn warning(name: &'static str, detail: impl ToString, fix: impl ToString) -> Self {
        Self { name, status: Status::Warning, detail: detail.to_string(), fix: Some(fix.to_string()) }
    }

    pub fn failed(name: &'static str, cause: impl ToString, fix: impl ToString) -> Self {
        Self { status: Status::Failed, ..Self::warning(name, cause, fix) }
    }
}
