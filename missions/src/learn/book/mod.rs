//! A workspace's contracts, in the state folder where no agent can change them.
//!
//! Each has a folder with `proposal.toml`, if one is waiting, and a numbered file for every decision ever made on it.

mod changes;
mod decide;
mod dossier;
mod file;
mod forget;
mod learning;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use changes::{Change, Part};
pub use decide::Edit;
pub use dossier::{Dossier, Need, Pending, Refused, Step};
pub use file::{Decision, Document, Ruling};
use groundstop_evidence::{Key, Places, workspace_key};
use groundstop_policies::{read_file, replace_file};
use serde::{Deserialize, Serialize};

use super::contract::Terms;
pub use crate::mission::Error;

const FOLDER: &str = "contracts";
const INDEX: &str = "index.json";
const PROPOSAL: &str = "proposal.toml";
const ACCEPTANCE_DIGITS: usize = 12;

#[derive(Clone)]
pub struct Book<'a> {
    places: &'a Places,
    pub root: PathBuf,
    folder: PathBuf,
}

/// It tells when a contract's newest file has been lost, which would otherwise put an earlier one in force, or none.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    v: u32,
    workspace: String,
    revisions: BTreeMap<String, u32>,
}

pub struct Contract {
    pub name: String,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// The error names its mistake.
    pub proposal: Option<Result<Document, String>>,
}

pub struct Revision {
    pub number: u32,
    /// What its file says, if that can be read.
    pub document: Option<Document>,
    /// Or why it does not count.
    pub ruling: Result<Ruling, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Damaged,
    Proposed,
    Approved,
    Retired,
    Rejected,
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

impl Contract {
    /// The revision that says how it stands: the newest that is not a rejected proposal.
    fn deciding(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.ruling != Ok(Ruling::Rejected))
    }

    pub fn status(&self) -> Status {
        match self.deciding().map(|revision| &revision.ruling) {
            Some(Err(_)) => Status::Damaged,
            Some(Ok(Ruling::Approved)) => Status::Approved,
            _ if self.proposal.is_some() => Status::Proposed,
            Some(_) => Status::Retired,
            None => Status::Rejected,
        }
    }

    /// Fails if it is damaged: nobody can tell what it allowed, or which prompts were its own.
    pub fn in_force(&self) -> Result<Option<(u32, &Terms)>, String> {
        let (name, Some(Revision { number, document, ruling })) = (&self.name, self.deciding()) else {
            return Ok(None);
        };
        let ruling = ruling.as_ref().map_err(|cause| {
            format!("the contract `{name}` is damaged: {cause}. See `groundstop contract show {name}`, then approve or retire it")
        })?;
        Ok(document.as_ref().filter(|_| *ruling == Ruling::Approved).map(|document| (*number, &document.terms)))
    }

    /// Whether a revision has been damaged since the last sound approval. Retiring it vouches for none of its terms.
    fn is_in_doubt(&self) -> bool {
        self.revisions.iter().rev().take_while(|it| it.ruling != Ok(Ruling::Approved)).any(|it| it.ruling.is_err())
    }

    /// What a person must give back to approve terms that are in doubt. It fits only those terms.
    fn acceptance(&self) -> Option<String> {
        let candidate = self.candidate().ok().filter(|_| self.is_in_doubt())?;
        Some(file::digest(&candidate.terms)[..ACCEPTANCE_DIGITS].to_owned())
    }

    /// What changes are measured from: the revision in force, or the newest sound one before the damage.
    fn baseline(&self) -> Option<&Terms> {
        let sound = self.revisions.iter().rfind(|it| matches!(it.ruling, Ok(Ruling::Approved | Ruling::Retired)))?;
        Some(&sound.document.as_ref().filter(|_| sound.ruling == Ok(Ruling::Approved))?.terms)
    }

    /// What it says, apart from any proposal and whether or not that holds.
    fn latest(&self) -> Option<&Document> {
        let mut readable = self.revisions.iter().rev().filter(|revision| revision.document.is_some());
        readable.clone().find(|it| it.ruling != Ok(Ruling::Rejected)).or_else(|| readable.next())?.document.as_ref()
    }

    /// What `approve` would put in force.
    pub fn candidate(&self) -> Result<&Document, String> {
        let name = &self.name;
        match (&self.proposal, self.status()) {
            (Some(proposal), _) => proposal.as_ref().map_err(Clone::clone),
            (None, Status::Approved) => Err(format!("`{name}` is approved as it is, and no change to it is proposed")),
            (None, _) => self.latest().ok_or_else(|| {
                format!("nothing of `{name}` can be read; write it anew with `groundstop contract edit {name}`")
            }),
        }
    }
}

impl<'a> Book<'a> {
    pub fn new(places: &'a Places, root: &Path) -> Self {
        Self { places, root: root.to_owned(), folder: places.state_dir.join(FOLDER).join(workspace_key(root)) }
    }

    /// Those of every workspace that has one.
    pub fn all(places: &'a Places) -> Vec<Self> {
        let folders = fs::read_dir(places.state_dir.join(FOLDER)).into_iter().flatten().flatten();
        folders.filter_map(|it| Some(Self::new(places, Path::new(&Index::read(&it.path())?.workspace)))).collect()
    }

    /// In the order of their names.
    pub fn contracts(&self) -> Result<Vec<Contract>, Error> {
        let index = Index::read(&self.folder).unwrap_or_default();
        let mut names: BTreeSet<_> = names_in(&self.folder)?.into_iter().chain(index.revisions.into_keys()).collect();
        names.retain(|name| file::name_mistake(name).is_none());
        names.iter().filter_map(|name| self.find(name).transpose()).collect()
    }

    pub fn contract(&self, name: &str) -> Result<Contract, Error> {
        let missing = || format!("{} has no contract `{name}`; `groundstop contract` lists them", self.root.display());
        Ok(self.find(name)?.ok_or_else(missing)?)
    }

    fn find(&self, name: &str) -> Result<Option<Contract>, Error> {
        let name = name.to_lowercase();
        file::name_mistake(&name).map_or(Ok(()), Err)?;
        // The index is written after a revision, so it is read before.
        let counted = Index::read(&self.folder).and_then(|index| index.revisions.get(&name).copied());
        let files = names_in(&self.folder.join(&name))?;
        let numbers = files.iter().filter_map(|file| file.strip_suffix(".toml")?.parse().ok());
        let mut numbers: BTreeSet<u32> = numbers.chain(counted).collect();
        // A file that is missing from the row may be the one in force.
        numbers.extend(numbers.clone().iter().filter_map(|number| number.checked_sub(1)).filter(|number| *number > 0));
        let key = if numbers.is_empty() { None } else { Key::find(self.places)?.map(|key| key.public()) };
        let revisions: Vec<_> =
            numbers.into_iter().map(|number| self.revision(&name, number, key.as_deref())).collect();
        let proposal = read(&self.proposal_path(&name), &name).transpose();
        Ok((proposal.is_some() || !revisions.is_empty()).then_some(Contract { name, revisions, proposal }))
    }

    fn revision(&self, name: &str, number: u32, key: Option<&str>) -> Revision {
        let path = self.revision_path(name, number);
        let document = read(&path, name).and_then(|it| it.ok_or_else(|| format!("{} is missing", path.display())));
        let ruling = document.as_ref().map_err(Clone::clone).and_then(|document| {
            let is_signed = key.is_some_and(|key| document.is_signed(key, &self.root));
            match &document.decision {
                Some(decision) if is_signed && decision.revision == number => Ok(decision.status),
                Some(decision) if Some(&*decision.key) != key => {
                    Err(format!("{} was not signed with this machine's key", path.display()))
                }
                _ => Err(format!("{} has changed since it was signed", path.display())),
            }
        });
        Revision { number, document: document.ok(), ruling }
    }

    /// When a file was last written or removed, by whatever means.
    pub fn changed(&self) -> Option<SystemTime> {
        let within = |folder: PathBuf| {
            let files: Vec<_> = names_in(&folder).into_iter().flatten().map(|name| folder.join(name)).collect();
            files.into_iter().chain([folder])
        };
        within(self.folder.clone()).flat_map(within).filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    pub fn proposal_path(&self, name: &str) -> PathBuf {
        self.folder.join(name).join(PROPOSAL)
    }

    pub fn revision_path(&self, name: &str, number: u32) -> PathBuf {
        self.folder.join(name).join(format!("{number}.toml"))
    }

    /// Writers take turns, for as long as they hold the result. Readers need none, since each file is replaced whole.
    fn turn(&self) -> Result<File, Error> {
        self.make_folder("")?;
        let turn = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        Ok(turn.map_err(|error| failed(&self.folder, &error))?)
    }

    fn make_folder(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(self.places.make_state_folder(&format!("{FOLDER}/{}/{name}", workspace_key(&self.root)))?)
    }

    /// As a revision if it has a decision, and otherwise as the proposal.
    fn write(&self, document: &Document) -> Result<(), Error> {
        let (name, text) = (&document.terms.name, document.text()?);
        let number = document.decision.as_ref().map(|decision| decision.revision);
        self.make_folder(name)?;
        replace(&number.map_or_else(|| self.proposal_path(name), |number| self.revision_path(name, number)), &text)?;
        let mut index = Index::read(&self.folder).unwrap_or_default();
        (index.v, index.workspace) = (Index::VERSION, self.root.to_string_lossy().into_owned());
        if let Some(number) = number {
            let newest = index.revisions.entry(name.clone()).or_default();
            *newest = number.max(*newest);
        }
        replace(&self.folder.join(INDEX), &serde_json::to_string(&index).map_err(|error| error.to_string())?)
    }

    fn remove_proposal(&self, name: &str) -> Result<(), Error> {
        let path = self.proposal_path(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(&path, &error).into()),
            _ => Ok(()),
        }
    }
}

impl Index {
    const VERSION: u32 = 1;

    /// Without it the files still speak for themselves, and the next change writes it anew.
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(INDEX)).ok()?).ok()
    }
}

fn read(path: &Path, name: &str) -> Result<Option<Document>, String> {
    let document =
        read_file(path).and_then(|text| text.map(|text| Document::parse(path, &text, Some(name))).transpose());
    document.map_err(|error| error.to_string())
}

fn replace(path: &Path, text: &str) -> Result<(), Error> {
    Ok(replace_file(path, text).map_err(|error| failed(path, &error))?)
}

/// A folder that is there but cannot be listed is not an empty one.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    match fs::read_dir(folder).and_then(|entries| entries.map(name).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => Ok(listed.map_err(|error| failed(folder, &error))?),
    }
}

pub(super) fn failed(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}
