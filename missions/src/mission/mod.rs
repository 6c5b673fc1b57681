//! A workspace's mission, and all the rules that stand there.

mod approval;
mod edit;
mod sources;

use std::path::Path;

use groundstop_evidence::{ApprovedMission, Key, Places};
use groundstop_policies::{MISSION_FILE, Mission, MissionRule, PolicyError};
use groundstop_shim::mission::{Drawing, Standing};

pub(crate) use approval::user_name;
pub use approval::{Approval, approve, end};
pub use edit::{Edit, edit};
pub use sources::written_rules;
pub(crate) use sources::{OVERRIDE, personal_files};

use crate::rules::{self, Tree};

/// For [`groundstop_shim::mission::draw_with`].
pub static DRAWING: Drawing = Drawing {
    standing: |places, root| {
        let mut standing = (DRAWING.mission)(places, root)?;
        standing.rules.extend(written_rules(places, root).map_err(|error| error.to_string())?);
        Ok(standing)
    },
    mission: |places, root| {
        let Found { mission, last_approved, rules, .. } = find(places, root, &[]).map_err(|error| error.to_string())?;
        let delegation = mission.iter().chain(&last_approved).filter_map(|it| it.delegation.clone()).collect();
        Ok(Standing { mission: last_approved.or(mission), rules, delegation })
    },
    prompt: |rules, number, text, root| rules::add_prompt(rules, number, text, &Tree::read(root)),
    subagent_tokens: crate::delegate::subagent_tokens,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] PolicyError),
    #[error(transparent)]
    Evidence(#[from] groundstop_evidence::Error),
    #[error("{0}")]
    Other(String),
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

pub struct Found {
    /// What the workspace's file says.
    pub mission: Option<Mission>,
    pub approval: Approval,
    /// What was last approved on this machine, if the file no longer says that. It is still in force.
    pub last_approved: Option<Mission>,
    /// Those of both. A mission only narrows, so it is enforced whether or not it is approved.
    pub rules: Vec<MissionRule>,
}

fn read(path: &Path) -> Result<Option<(Mission, String)>, PolicyError> {
    Mission::read_text(path)?.map(|text| Ok((Mission::parse(path, &text)?, text))).transpose()
}

/// `keys` are public keys whose approvals count, beside this machine's own.
pub fn find(places: &Places, root: &Path, keys: &[String]) -> Result<Found, Error> {
    let file = read(&root.join(MISSION_FILE))?;
    let mut kept = read(ApprovedMission::new(places, root).path())?;
    let mut approval = Approval::Unapproved;
    let mut rules = Vec::new();
    if let Some((mission, text)) = &file {
        let own = mission.approval.as_ref().and_then(|_| Key::find(places).transpose()).transpose()?;
        approval = Approval::of(mission, &[keys, own.map(|key| key.public()).as_slice()].concat());
        let time = |mission: &Mission| mission.approval.as_ref()?.at.parse::<jiff::Timestamp>().ok();
        // It may have been approved since, in another checkout.
        let is_newer = |kept: &Mission| approval == Approval::Approved && time(mission) > time(kept);
        kept.take_if(|(kept, _)| kept.digest() == mission.digest() || is_newer(kept));
        rules = mission.rules(MISSION_FILE, text);
    }
    if let Some((mission, text)) = &kept {
        approval = Approval::Voided;
        let mut earlier = mission.rules(&format!("{MISSION_FILE} as last approved"), text);
        earlier.retain(|earlier| rules.iter().all(|rule| rule.kind != earlier.kind));
        rules.extend(earlier);
    }
    Ok(Found { mission: file.map(|(it, _)| it), approval, last_approved: kept.map(|(it, _)| it), rules })
}
