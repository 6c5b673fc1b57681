//! Where the guard's files live.

use std::env;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::RecordId;
use crate::error::{At, Error, if_present};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Places {
    pub home: PathBuf,
    /// Holds the user's policy.
    pub config_dir: PathBuf,
    /// Holds the log and the sessions. Only its owner can read it.
    pub state_dir: PathBuf,
}

impl Places {
    /// `install` pins these two, so that every layer uses the same folders whatever else it inherits.
    pub const CONFIG_VARIABLE: &str = "GROUNDSTOP_CONFIG_DIR";
    pub const STATE_VARIABLE: &str = "GROUNDSTOP_STATE_DIR";

    /// Reads the environment. Nothing is created until something is written.
    pub fn find() -> Result<Self, Error> {
        let home = dirs::home_dir().filter(|home| home.is_absolute()).ok_or(Error::NoHome)?;
        let folder = |pinned: &'static str, xdg: &str, usual: &str| match path_in(pinned) {
            Some(path) if path.is_absolute() => Ok(path),
            Some(_) => Err(Error::NotAbsolute(pinned)),
            // The XDG specification says to ignore a relative path.
            None => {
                let base = path_in(xdg).filter(|path| path.is_absolute());
                Ok(base.unwrap_or_else(|| home.join(usual)).join("groundstop"))
            }
        };
        let config_dir = folder(Self::CONFIG_VARIABLE, "XDG_CONFIG_HOME", ".config")?;
        let state_dir = folder(Self::STATE_VARIABLE, "XDG_STATE_HOME", ".local/state")?;
        Ok(Self { home, config_dir, state_dir })
    }

    /// Makes a folder in the state folder, for its owner only.
    pub fn make_state_folder(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.state_dir.join(name);
        crate::reserve::drawing_on(&self.state_dir, |_| make_private_folder(&folder))?;
        Ok(folder)
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn make_private_folder(folder: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)
}

pub(crate) fn random_bytes() -> Result<[u8; 32], Error> {
    let (source, mut bytes) = (Path::new("/dev/urandom"), [0; 32]);
    File::open(source).and_then(|mut source| source.read_exact(&mut bytes)).at(source)?;
    Ok(bytes)
}

pub(crate) fn is_older(file: &Metadata, age: Duration) -> bool {
    file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// Opens a file to read and write. If it is new, it and its folders are for their owner only.
pub(crate) fn open_private(path: &Path) -> Result<File, Error> {
    let open = || OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    if let Some(file) = if_present(open().at(path))? {
        return Ok(file);
    }
    make_private_folder(path.parent().unwrap_or(path))?;
    open().at(path)
}

/// A link appears whole and never replaces a file, so the first writer wins and nobody reads half a file.
pub(crate) fn publish(path: &Path, text: &[u8]) -> Result<(), Error> {
    let draft = path.with_extension(RecordId::random().to_string());
    let mut file = open_private(&draft)?;
    let linked = file.write_all(text).and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(&draft).ok();
    match linked {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other.at(path),
    }
}
