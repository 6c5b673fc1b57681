//! A command's journal: JSON Lines, each written before the change that it describes.
//!
//! A change that is noted may yet fail, and a foreseen one may never be tried. So a line says only what was there.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use groundstop_preflight::staged_entries;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::git_index;
use crate::error::{At, Error, if_present};

pub const VERSION: u32 = 1;
/// A larger file is told apart by its size and time, not by its content.
pub const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Version(u32),
    Before {
        path: RawPath,
        was: Was,
    },
    Moved {
        from: RawPath,
        to: RawPath,
        identity: Identity,
    },
    /// The command may make this in the place of a folder that it has moved away. Moving that back removes it.
    Awaited {
        path: RawPath,
    },
    /// The next note is of a snapshot. It tells of the time before all others.
    Spare {
        path: RawPath,
    },
    /// The command left these files of its snapshot as they were. Reading drops what was noted of them.
    Unneeded(Vec<RawPath>),
    /// All above was foreseen by a hook, and the command may not start for a while.
    Released {},
    Started {},
    /// The command has ended, and left these at the paths above.
    Left(Vec<Fingerprint>),
    /// Someone else wrote this while the command ran.
    Newer(Fingerprint),
    /// It had changed nothing when it ended.
    Idle {},
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Was {
    Absent,
    /// Its content is kept beside the journal, named after its identity.
    File {
        identity: Identity,
        mode: u32,
        bytes: u64,
    },
    Link {
        target: RawPath,
    },
    Folder {
        identity: Identity,
        mode: u32,
    },
}

/// Stays with a file through moves and edits. The birth time tells it from a later file with the same inode number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity(u64, u64, u64);

impl Identity {
    pub fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino(), file.created().map_or(0, nanoseconds))
    }

    pub fn born(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.2)
    }

    pub fn file_name(self) -> String {
        format!("{:x}-{:x}-{:x}", self.0, self.1, self.2)
    }
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

pub fn mode_of(file: &Metadata) -> u32 {
    file.mode() & 0o7777
}

/// Changes when a file's content or a link's target does, or what git's index stages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(path: &Path, file: &Metadata) -> io::Result<Self> {
        Ok(if file.is_symlink() {
            Self::of_link(&fs::read_link(path)?)
        } else if file.is_file() && file.len() <= MAX_HASHED_BYTES {
            let content = fs::read(path)?;
            let staged = content.starts_with(git_index::SIGNATURE).then(|| staged_entries(path)).flatten();
            Self::digest(b"content", &staged.unwrap_or(content))
        } else if file.is_file()
            && git_index::has_signature(path)
            && let Some(staged) = staged_entries(path)
        {
            Self::digest(b"content", &staged)
        } else {
            Self::digest(b"stamp", [file.len(), nanoseconds(file.modified()?)].map(u64::to_be_bytes).as_flattened())
        })
    }

    pub fn of_link(target: &Path) -> Self {
        Self::digest(b"link", target.as_os_str().as_bytes())
    }

    fn digest(kind: &[u8], bytes: &[u8]) -> Self {
        let digest = Sha256::new().chain_update(kind).chain_update(bytes).finalize();
        Self(digest.iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }
}

/// A path that keeps its bytes in JSON: a string if it is UTF-8, else an array of numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RawPath(pub PathBuf);

impl Deref for RawPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for RawPath {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl Serialize for RawPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.serialize_bytes(self.as_os_str().as_bytes()),
        }
    }
}

impl<'de> Deserialize<'de> for RawPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // This takes either form, and refuses a NUL.
        let bytes = std::ffi::CString::deserialize(deserializer)?.into_bytes();
        Ok(Self(OsString::from_vec(bytes).into()))
    }
}

/// `None` if there is no journal. A line that a killed writer tore describes a change that never began.
pub fn read(path: &Path) -> Result<Option<Vec<Note>>, Error> {
    let Some(bytes) = if_present(fs::read(path).at(path))? else { return Ok(None) };
    let lines = bytes.split(|&byte| byte == b'\n');
    let mut notes = Vec::new();
    for note in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
        let Note::Unneeded(paths) = note else {
            notes.push(note);
            continue;
        };
        let paths: HashSet<_> = paths.into_iter().map(|path| path.0).collect();
        notes.retain(
            |note| !matches!(note, Note::Spare { path } | Note::Before { path, .. } if paths.contains(&path.0)),
        );
    }
    if notes.iter().any(|note| matches!(note, Note::Version(version) if *version > VERSION)) {
        let cause = "a newer release of Groundstop saved these files".to_owned();
        return Err(Error::Unreadable { path: path.to_owned(), cause });
    }
    Ok(Some(notes))
}
