//! The user's say over a block: what can be approved, granting it, and letting that one command through.
//!
//! An approval is made from the record alone. So it covers what the user was shown and no more, even if a program in a
//! sandbox made that record up.

mod lift;
mod person;
pub(crate) mod prompt;
mod review;
mod running;
mod wording;

use std::path::Path;

pub use groundstop_evidence::Given;
use groundstop_evidence::{
    Approval, Approvals, Event, Grant, Layer, Leave, Outcome, Places, REDACTED, Record, RecordId, Refused, Scope,
};
use groundstop_policies::{Allow, UNSAVED_RULES, why_final};
use groundstop_preflight::{Finding, Workspace};
use jiff::Timestamp;
pub(crate) use lift::{Bid, Lifted, by_policy, lift};
pub use person::{NotAPerson, Person};
pub use review::{record_audit, record_review};
pub(crate) use running::{Cleared, Pardons};
use serde::Serialize;

use crate::gate::{self, Caller};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Evidence(#[from] groundstop_evidence::Error),
    #[error(transparent)]
    Policy(#[from] groundstop_policies::PolicyError),
    #[error("{0}")]
    Refused(String),
}

/// Why a record cannot be approved. It reads as the end of "ID cannot be allowed: …".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Obstacle(pub &'static str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Term {
    /// One run, within [`Approvals::LIFETIME`].
    Once,
    /// Adds to the user's policy.
    Always,
}

/// What saying yes to a record would let through. Show all of `scope` to the user first.
#[derive(Debug, Clone, Serialize)]
pub struct Proposal {
    pub of: RecordId,
    /// The command, its folder, and what would be lost: each of `findings` and of `refused`.
    #[serde(flatten)]
    pub scope: Scope,
    /// How many of the backstop's refusals would stand.
    pub still_refused: u64,
    #[serde(skip)]
    workspace: Option<String>,
}

/// Says whether `record` can be approved, and what would then be lost. It reads nothing but the record.
pub fn propose(record: &Record) -> Result<Proposal, Obstacle> {
    let can_pass = |refused: &&Refused| why_final(&refused.rule, refused.boundary).is_none();
    let mut refused: Vec<_> = record.refused.iter().filter(can_pass).cloned().collect();
    let still_refused = (record.refused.len() - refused.len()) as u64 + record.more_refused.unwrap_or(0);
    if let Some(why) = record.verdict.findings.iter().find_map(Finding::why_final) {
        return Err(Obstacle(why));
    }
    if record.overridden {
        return Err(Obstacle("it has been run already, at the user's own terminal"));
    }
    if !record.verdict.is_blocked() && refused.is_empty() {
        let why = record.refused.iter().find_map(|refused| why_final(&refused.rule, refused.boundary));
        return Err(Obstacle(why.unwrap_or("nothing of it was blocked or refused")));
    }
    if record.command.contains(REDACTED) && record.seal.is_none() {
        return Err(Obstacle("it holds a secret, and this record cannot tell it again; have it tried once more"));
    }
    let folder = record.cwd.clone().ok_or(Obstacle("the record does not say where it would run"))?;
    let mut findings: Vec<_> = record.verdict.blocking().cloned().collect();
    // It got this far by an earlier approval, and would not again without it.
    if let Some(Leave::Once(earlier)) = &record.allowed_by {
        add_new(&mut findings, &earlier.scope.findings);
        add_new(&mut refused, &earlier.scope.refused);
    }
    let (command, seal) = (record.command.clone(), record.seal.clone());
    let scope = Scope { command, seal, folder, seen: record.time, findings, refused };
    Ok(Proposal { of: record.id, scope, still_refused, workspace: record.workspace.clone() })
}

/// The same for something that has only just been blocked. `None` if it cannot be approved.
pub fn propose_recent(id: RecordId) -> Option<Proposal> {
    propose(&lift::recent_record(&Places::find().ok()?, id)?).ok()
}

/// The line that tells an agent how its user can lift the block on the record `id`.
pub(crate) fn offer(id: RecordId) -> String {
    format!("If the user wants this, they can run `groundstop allow {id}`; then repeat it unchanged.")
}

fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

impl Proposal {
    /// What [`Term::Always`] would add to the user's policy, or why it is not on offer.
    pub fn rules(&self) -> Result<Vec<Allow>, Obstacle> {
        let Scope { command, seal, folder, findings, refused, .. } = &self.scope;
        let allow = |rule: &String, target: Option<&String>, within: Option<&String>| Allow {
            command: command.clone().into(),
            folder: folder.clone().into(),
            rule: rule.clone().into(),
            target: target.filter(|_| within.is_none()).cloned().map(Into::into),
            within: within.cloned().map(Into::into),
        };
        let blocked = findings.iter().map(|it| allow(&it.rule, it.resolved.as_ref(), it.extent.within.as_ref()));
        let all: Vec<_> = blocked.chain(refused.iter().map(|it| allow(&it.rule, Some(&it.path), None))).collect();
        if seal.is_some() {
            return Err(Obstacle("the command holds a secret, which does not belong in a policy file"));
        }
        if all.iter().any(|allow| UNSAVED_RULES.contains(&&*allow.rule)) {
            return Err(Obstacle("a loss that cannot be undone for want of room is allowed one run at a time"));
        }
        let mut rules = Vec::new();
        add_new(&mut rules, &all);
        Ok(rules)
    }
}

/// Records the user's yes, and then puts it in force. Call it only once they have seen `proposal` and said so.
pub fn grant(_: &Person, proposal: &Proposal, term: Term, given: Given) -> Result<Approval, Error> {
    let (places, of) = (Places::find()?, proposal.of);
    let rules = (term == Term::Always).then(|| proposal.rules()).transpose();
    let rules = rules.map_err(|why| Error::Refused(format!("{of} cannot be allowed always: {why}")))?;
    let workspace = proposal.workspace.as_ref().map(|root| Workspace { root: root.into(), added: Vec::new() });
    let cwd = Some(Path::new(&proposal.scope.folder));
    let caller = Caller { cwd, workspace: workspace.as_ref(), by_person: true, ..Caller::new("person", Layer::Cli) };
    let option = if rules.is_some() { " --always" } else { "" };
    let admission = gate::announce(&caller, &format!("groundstop allow {of}{option}"));
    if admission.is_blocked() {
        return Err(Error::Refused(admission.refusal().to_string()));
    }
    let until = rules.is_none().then(|| Timestamp::now() + Approvals::LIFETIME);
    let approval = Approval { id: admission.record_id(), of, given, until };
    let unrecorded = |error| Error::Refused(format!("the log cannot be written: {error}"));
    admission.add(Event::Approval(approval)).map_err(unrecorded)?;
    let in_force = match rules {
        Some(rules) => {
            let comment = format!("From `groundstop allow {of} --always`.");
            groundstop_policies::allow_always(&places.config_dir, &rules, &comment).map(drop).map_err(Error::from)
        }
        None => Approvals::new(&places).put(&Grant { approval, scope: proposal.scope.clone() }).map_err(Error::from),
    };
    // The approval is on the record by now. These only say how it went.
    admission.record_outcome(Outcome::Exit(in_force.is_err().into())).ok();
    in_force?;
    gate::add_to_record(of, None, Event::Approval(approval)).ok();
    Ok(approval)
}
