//! The workers and subagents that one session has started, and what they have spent. Many processes share it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::iter;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, damaged, if_present};
use crate::session::rules::replace;
use crate::session::{FOLDER, unreadable};
use crate::{Places, RecordId, Session};

const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    v: u32,
    /// By all the session's workers, ended or not.
    pub tokens: u64,
    /// Those that are running.
    pub workers: Vec<Account>,
    /// The calls by which each of the agent's threads has started a subagent.
    pub spawned: BTreeMap<String, BTreeSet<RecordId>>,
    /// The depth of the deepest of those subagents.
    pub deepest: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Account {
    pub id: RecordId,
    pub parent: Option<RecordId>,
    /// Of its task and its files.
    pub work_sha256: String,
    pub process: u32,
    pub deadline: Timestamp,
    /// How many it has started.
    pub children: u64,
    pub max_tokens: u64,
    /// Its own, and those of all below it.
    pub tokens: u64,
}

impl Ledger {
    /// The worker with this id, and then those above it.
    pub fn lineage(&self, id: Option<RecordId>) -> impl Iterator<Item = &Account> {
        let find = |id: Option<RecordId>| self.workers.iter().find(|worker| Some(worker.id) == id);
        iter::successors(find(id), move |worker| find(worker.parent)).take(self.workers.len())
    }

    /// For a subagent that does not say how deep it is, the most that it can be.
    pub fn depth_of_subagent(&self) -> u64 {
        self.deepest.max(1)
    }
}

pub struct LedgerFile {
    places: Places,
    path: PathBuf,
}

impl LedgerFile {
    pub fn new(places: &Places, agent: &str, session: &str) -> Self {
        let path = places.state_dir.join(FOLDER).join(Session::key(agent, session) + ".ledger");
        Self { places: places.clone(), path }
    }

    /// Callers take turns, so what `change` finds is still true when its change is stored.
    pub fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> Result<T, Error> {
        let (folder, path) = (self.places.make_state_folder(FOLDER)?, &self.path);
        let turn = File::open(&folder).at(&folder)?;
        turn.lock().at(&folder)?;
        let mut ledger = read(path)?;
        ledger.v = VERSION;
        let result = change(&mut ledger);
        replace(path, &serde_json::to_string(&ledger).map_err(|cause| unreadable(path, cause))?)?;
        Ok(result)
    }
}

pub(crate) fn read(path: &Path) -> Result<Ledger, Error> {
    let text = if_present(fs::read(path).at(path))?.filter(|text| !text.is_empty());
    let stored = text.map(|text| serde_json::from_slice(&text)).transpose();
    let ledger: Ledger = stored.map_err(|cause| damaged(path, cause))?.unwrap_or_default();
    if ledger.v > VERSION {
        return Err(unreadable(path, "a newer release of Groundstop wrote this"));
    }
    Ok(ledger)
}
