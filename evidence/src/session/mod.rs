//! What is known of an agent's session: where it may work, and when it began.

pub mod history;
pub mod ledger;
pub mod rules;
pub mod tickets;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use groundstop_preflight::Workspace;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, damaged, if_present};
use crate::places::{is_older, publish};
use crate::{Places, RecordId, reserve};

pub(crate) const FOLDER: &str = "sessions";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    pub workspace: Workspace,
    pub started: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    v: u32,
    workspace: PathBuf,
    added: Vec<PathBuf>,
    started: Timestamp,
}

impl Session {
    /// A file name for a session's things. Ids come from clients, so none of the id's own text is in it.
    pub fn key(agent: &str, id: &str) -> String {
        RecordId::of_call(agent, id, "").to_string()
    }

    /// Only reads, so it works inside an agent's sandbox.
    pub fn find(places: &Places, agent: &str, id: &str) -> Result<Option<Self>, Error> {
        read(&path(places, agent, id))
    }

    /// The session as its first caller described it. `workspace` is called only if that is this one.
    pub fn begin(places: &Places, agent: &str, id: &str, workspace: impl FnOnce() -> Workspace) -> Result<Self, Error> {
        let path = path(places, agent, id);
        if let Some(session) = read(&path)? {
            return Ok(session);
        }
        store(places, &path, workspace(), Timestamp::now())
    }

    /// The user has taken the session up again, and says anew where it may work.
    pub fn resume(places: &Places, agent: &str, id: &str, workspace: Workspace) -> Result<Self, Error> {
        let path = path(places, agent, id);
        let started = match read(&path)? {
            Some(session) if session.workspace == workspace => return Ok(session),
            earlier => earlier.and_then(|session| session.started.try_into().ok()),
        };
        if_present(fs::remove_file(&path).at(&path))?;
        store(places, &path, workspace, started.unwrap_or_else(Timestamp::now))
    }
}

fn store(places: &Places, path: &Path, workspace: Workspace, started: Timestamp) -> Result<Session, Error> {
    let stored = Stored { v: VERSION, workspace: workspace.root, added: workspace.added, started };
    let text = serde_json::to_vec(&stored).map_err(|cause| unreadable(&stored.workspace, cause))?;
    reserve::drawing_on(&places.state_dir, |_| publish(path, &text))?;
    read(path)?.ok_or_else(|| unreadable(path, "it was removed as soon as it was written"))
}

/// Forgets the sessions that began longer ago than `age`. One that stays does no harm, so failures are passed over.
pub(crate) fn expire(state_dir: &Path, age: Duration) {
    for file in fs::read_dir(state_dir.join(FOLDER)).into_iter().flatten().flatten() {
        if file.metadata().is_ok_and(|meta| is_older(&meta, age)) {
            fs::remove_file(file.path()).ok();
        }
    }
}

pub(crate) fn path(places: &Places, agent: &str, id: &str) -> PathBuf {
    places.state_dir.join(FOLDER).join(Session::key(agent, id) + ".json")
}

pub(crate) fn unreadable(path: &Path, cause: impl ToString) -> Error {
    Error::Unreadable { path: path.to_owned(), cause: cause.to_string() }
}

pub(crate) fn read(path: &Path) -> Result<Option<Session>, Error> {
    let Some(text) = if_present(fs::read(path).at(path))? else { return Ok(None) };
    // A power cut can leave a new file empty. The session then begins again.
    if text.is_empty() {
        fs::remove_file(path).ok();
        return Ok(None);
    }
    let stored: Stored = serde_json::from_slice(&text).map_err(|cause| damaged(path, cause))?;
    if stored.v > VERSION {
        return Err(unreadable(path, "a newer release of Groundstop wrote this session"));
    }
    let workspace = Workspace { root: stored.workspace, added: stored.added };
    Ok(Some(Session { workspace, started: stored.started.into() }))
}
