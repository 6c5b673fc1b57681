//! Finds what in the state folder would stop the guard, and mends it. No data is deleted.

use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use groundstop_preflight::{KEYS_FOLDER, SAVED_FOLDER, SEALED_PREFIX};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::error::{At, Error, if_present, shown};
use crate::session::ledger;
use crate::{Key, Places, RecordId, RulesFile, session, signing};

/// Starts the name of what has been set aside. It stays in its folder, so what was sealed still is.
const ASIDE: &str = "damaged-";

#[derive(Debug)]
pub struct Defect {
    path: PathBuf,
    kind: Kind,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    /// Its mode keeps its owner out. This is the mode that it should have.
    Closed(u32),
    /// It is another user's, as after running the guard under sudo.
    Foreign,
    Misshapen(Shape),
    /// It is no longer fit for its relay, which ends once its files are removed. They hold no data.
    Channel,
    /// What the person should know of doing without it.
    Garbled(&'static str),
}

#[derive(Debug, Clone, Copy)]
enum Shape {
    Folder,
    File,
    Fifo,
}

impl Places {
    /// What is inside a folder that cannot be opened shows only once that is mended.
    pub fn defects(&self) -> Vec<Defect> {
        let mut found = Vec::new();
        inspect(&self.state_dir, &[], &mut found);
        found
    }
}

/// What belongs at a path in the state folder, if the guard depends on it.
fn shape(names: &[&str]) -> Option<Shape> {
    let is_sealed = |name: &str| name.starts_with(SEALED_PREFIX);
    Some(match *names {
        [.., last] if last.starts_with(ASIDE) => return None,
        [] | ["approvals", "granted" | "used"] | ["relay", _] | [SAVED_FOLDER, "held"] => Shape::Folder,
        ["log" | "index" | "approvals" | "reports" | "delegations" | "sessions" | "missions"] => Shape::Folder,
        ["contracts" | "runs" | "relay" | "inherited" | "doctor" | KEYS_FOLDER | SAVED_FOLDER] => Shape::Folder,
        [KEYS_FOLDER | SAVED_FOLDER, name] if is_sealed(name) => Shape::Folder,
        [SAVED_FOLDER, vault, id] if is_sealed(vault) && id.parse::<RecordId>().is_ok() => Shape::Folder,
        ["head" | "reserve"] | ["log" | "sessions" | "missions" | "inherited" | "doctor", _] => Shape::File,
        [KEYS_FOLDER | SAVED_FOLDER, "lock" | "size" | "undo.lock"] | [KEYS_FOLDER, _, signing::FILE] => Shape::File,
        [SAVED_FOLDER, _, _, "journal"] | ["approvals", _, _] | ["relay", _, "released"] => Shape::File,
        ["relay", _, "requests" | "replies"] => Shape::Fifo,
        _ => return None,
    })
}

fn inspect(path: &Path, names: &[&str], found: &mut Vec<Defect>) {
    let Some(shape) = shape(names) else { return };
    // A link counts as what it leads to, if that is anything.
    let Ok(file) = fs::metadata(path).or_else(|_| fs::symlink_metadata(path)) else { return };
    let (fits, rights, mode) = match shape {
        Shape::Folder => (file.is_dir(), Access::EXEC_OK, 0o700),
        Shape::File => (file.is_file(), Access::empty(), 0o600),
        Shape::Fifo => (file.file_type().is_fifo(), Access::empty(), 0o600),
    };
    let kind = if !fits && matches!(names, ["relay", _, _]) {
        Some(Kind::Channel)
    } else if !fits {
        Some(Kind::Misshapen(shape))
    } else if access(path, rights | Access::READ_OK | Access::WRITE_OK) == Err(Errno::ACCESS) {
        Some(if file.uid() == rustix::process::geteuid().as_raw() { Kind::Closed(mode) } else { Kind::Foreign })
    } else {
        garbled(path, names).map(Kind::Garbled)
    };
    match kind {
        Some(kind) => found.push(Defect { path: path.to_owned(), kind }),
        None if file.is_dir() => {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                inspect(&entry.path(), &[names, &[&entry.file_name().to_string_lossy()]].concat(), found);
            }
        }
        None => {}
    }
}

/// Only for files whose readers stop at damage. The others pass over it, or report it as evidence.
fn garbled(path: &Path, names: &[&str]) -> Option<&'static str> {
    let (error, loss) = match (*names.first()?, path.extension()?.to_str()?) {
        (session::FOLDER, "json") => (session::read(path).err(), "its session begins again, where its next call is"),
        (session::FOLDER, "rules") => {
            (RulesFile(path.to_owned()).read().err(), "repeat any rules that you gave its session in prompts")
        }
        (session::FOLDER, "ledger") => (ledger::read(path).err(), "its session's workers are counted from zero"),
        (KEYS_FOLDER, _) if path.ends_with(signing::FILE) => {
            (Key::read(path).err(), "a new signing key is made, and kept reports must be made again")
        }
        _ => return None,
    };
    matches!(error?, Error::Damaged { .. }).then_some(loss)
}

impl Defect {
    /// Says what was done.
    pub fn mend(&self) -> Result<String, Error> {
        let path = &self.path;
        let set_aside = || {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let aside = path.with_file_name(format!("{ASIDE}{name}-{}", RecordId::random()));
            fs::rename(path, &aside).at(path).map(|()| format!("moved to {}", shown(&aside)))
        };
        match self.kind {
            Kind::Closed(mode) => {
                fs::set_permissions(path, Permissions::from_mode(mode)).at(path)?;
                Ok("opened to its owner".to_owned())
            }
            Kind::Foreign => {
                let cause = "run `sudo chown -R \"$USER\"` on the state folder".to_owned();
                Err(Error::Unreadable { path: path.clone(), cause })
            }
            Kind::Channel => {
                let channel = path.parent().unwrap_or(path);
                if_present(fs::remove_dir_all(channel).at(channel))?;
                Ok("the agent's next command makes a new one".to_owned())
            }
            Kind::Misshapen(_) => set_aside(),
            Kind::Garbled(loss) => set_aside().map(|done| format!("{done}; {loss}")),
        }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            Kind::Closed(_) => "cannot be written or read by its owner",
            Kind::Foreign => "belongs to another user",
            Kind::Misshapen(Shape::Folder) => "is not a folder",
            Kind::Misshapen(_) => "is not a file",
            Kind::Channel | Kind::Garbled(_) => "is damaged",
        };
        write!(out, "{} {what}", shown(&self.path))
    }
}
