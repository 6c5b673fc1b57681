//! The user's rules as they stand for one session in one workspace.
//!
//! The file has two lines of JSON. The first holds only what is enforced, and is all that a command reads.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use groundstop_policies::{DelegationRules, Mission, MissionRule};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, damaged, if_present};
use crate::places::open_private;
use crate::session::{FOLDER, unreadable};
use crate::{Places, RecordId, reserve};

const VERSION: u32 = 1;
const EXTENSION: &str = "rules";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionRules {
    /// How many prompts there have been.
    pub prompts: usize,
    pub mission: Option<Mission>,
    pub rules: Vec<MissionRule>,
    /// Each of them holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegation: Vec<DelegationRules>,
    /// Why the workspace's files could not be read. Until that is mended, the rules are not known.
    pub fault: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Enforced {
    v: u32,
    /// `None` while there is a fault.
    rules: Option<Vec<MissionRule>>,
}

pub struct RulesFile(pub(crate) PathBuf);

/// Names what is kept for the workspace at `root`.
pub fn workspace_key(root: &Path) -> String {
    RecordId::of_call("", "", &root.to_string_lossy()).to_string()
}

impl RulesFile {
    pub fn new(places: &Places, agent: &str, session: &str, root: &Path) -> Self {
        let name = format!("{}-{}.{EXTENSION}", crate::Session::key(agent, session), workspace_key(root));
        Self(places.state_dir.join(FOLDER).join(name))
    }

    /// Those of every stored session in the workspace.
    pub fn all_in(places: &Places, root: &Path) -> Vec<Self> {
        let ending = format!("-{}.{EXTENSION}", workspace_key(root));
        let entries = fs::read_dir(places.state_dir.join(FOLDER)).into_iter().flatten().flatten();
        entries.filter(|it| it.file_name().to_string_lossy().ends_with(&ending)).map(|it| Self(it.path())).collect()
    }

    /// `None` if the rules have yet to be drawn. Only reads, so it works inside an agent's sandbox.
    pub fn enforced(&self) -> Result<Option<Vec<MissionRule>>, Error> {
        match self.line::<Enforced>(0)? {
            Some(found) if found.v > VERSION => Err(unreadable(&self.0, "a newer release of Groundstop wrote this")),
            found => Ok(found.and_then(|found| found.rules)),
        }
    }

    pub fn read(&self) -> Result<SessionRules, Error> {
        self.enforced()?;
        self.line(1).map(Option::unwrap_or_default)
    }

    /// A power cut can leave a new file empty, which is as if there were none.
    fn line<T: DeserializeOwned>(&self, index: usize) -> Result<Option<T>, Error> {
        let Some(file) = if_present(File::open(&self.0).at(&self.0))? else { return Ok(None) };
        let line = BufReader::new(file).split(b'\n').nth(index).transpose().at(&self.0)?;
        line.map(|line| serde_json::from_slice(&line).map_err(|cause| damaged(&self.0, cause))).transpose()
    }

    /// Hooks of one session may run at once, so they take turns.
    pub fn update(&self, places: &Places, change: impl FnOnce(&mut SessionRules)) -> Result<SessionRules, Error> {
        let folder = places.make_state_folder(FOLDER)?;
        let turn = File::open(&folder).at(&folder)?;
        turn.lock().at(&folder)?;
        let mut all = self.read()?;
        change(&mut all);
        let enforced = Enforced { v: VERSION, rules: all.enforced().ok() };
        let lines = serde_json::to_string(&enforced).and_then(|first| Ok([first, serde_json::to_string(&all)?]));
        let text = lines.map_err(|cause| unreadable(&self.0, cause))?.join("\n") + "\n";
        reserve::drawing_on(&places.state_dir, |_| replace(&self.0, &text))?;
        Ok(all)
    }
}

impl SessionRules {
    pub fn enforced(&self) -> Result<Vec<MissionRule>, String> {
        let enforced = self.rules.iter().filter(|rule| rule.kind.is_enforced() && rule.lifted_by_prompt.is_none());
        self.fault.clone().map_or_else(|| Ok(enforced.cloned().collect()), Err)
    }
}

/// A copy of a workspace's mission file as it was last approved on this machine.
pub struct ApprovedMission(PathBuf);

impl ApprovedMission {
    pub fn new(places: &Places, root: &Path) -> Self {
        Self(places.state_dir.join("missions").join(workspace_key(root) + ".toml"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn keep(&self, text: &str) -> Result<(), Error> {
        replace(&self.0, text)
    }

    /// Whether there was one.
    pub fn remove(&self) -> Result<bool, Error> {
        Ok(if_present(fs::remove_file(&self.0).at(&self.0))?.is_some())
    }
}

pub(crate) fn replace(path: &Path, text: &str) -> Result<(), Error> {
    let draft = path.with_extension(RecordId::random().to_string());
    let replaced = open_private(&draft)?.write_all(text.as_bytes()).and_then(|()| fs::rename(&draft, path));
    replaced.inspect_err(|_| drop(fs::remove_file(&draft))).at(path)
}
