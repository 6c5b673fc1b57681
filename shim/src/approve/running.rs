//! What the backstop lets a running command do because the user allowed it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Approvals, Event, Grant, Layer, Leave, Places, RecordId, Refused};
use groundstop_policies::{BUILT_IN, Boundary, Policy, UNSAVED_RULES, why_final};
use groundstop_preflight::{EffectKind, Verdict, file_name};
use serde::{Deserialize, Serialize};

use super::lift::{Bid, Subject, allows_for, recent_record};
use crate::gate::{self, Relay};

/// The targets of the blocks that the user has lifted for one command, each with all that is under it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cleared {
    #[serde(with = "file_name::set")]
    open: BTreeSet<PathBuf>,
    /// Leave to delete a folder is not leave to change what is frozen in it.
    #[serde(with = "file_name::set")]
    thawed: BTreeSet<PathBuf>,
    /// These may go although they cannot be saved.
    #[serde(with = "file_name::set")]
    unsaved: BTreeSet<PathBuf>,
    /// The repositories in which git may destroy branches, stashes or commits.
    #[serde(default, with = "file_name::set")]
    losing_history: BTreeSet<PathBuf>,
}

impl Cleared {
    /// Only findings that blocked have their paths listed.
    pub fn add(&mut self, waived: &Verdict) {
        for finding in &waived.findings {
            let paths = finding.extent.paths.iter().cloned();
            match finding.effect {
                // The target is the whole repository, of which only git's own work was allowed.
                EffectKind::DiscardGitState => {
                    self.losing_history.extend(paths.clone().filter(|_| finding.rule != "git-discard"));
                    self.unsaved.extend(paths);
                }
                EffectKind::Delete | EffectKind::Overwrite | EffectKind::Edit | EffectKind::Move => {
                    paths.for_each(|path| self.insert(path, finding.boundary));
                }
                _ => {}
            }
        }
    }

    pub fn do_without_saves(&mut self, verdict: &Verdict) {
        self.unsaved.extend(verdict.changes.iter().map(|change| change.path.clone()));
    }

    fn insert(&mut self, path: PathBuf, boundary: Option<Boundary>) {
        self.unsaved.insert(path.clone());
        self.thawed.extend((boundary == Some(Boundary::Frozen)).then(|| path.clone()));
        self.open.extend(boundary.map(|_| path));
    }

    pub fn is_empty(&self) -> bool {
        self.unsaved.is_empty()
    }

    /// Whether git may destroy history, and only in repositories that lie wholly in `workspace`.
    pub fn loses_history_in(&self, workspace: &Path) -> bool {
        let is_inside = |top: &PathBuf| top.starts_with(workspace) && top.join(".git").is_dir();
        !self.losing_history.is_empty() && self.losing_history.iter().all(is_inside)
    }

    pub fn may_go_unsaved(&self, path: &Path) -> bool {
        path.ancestors().any(|at| self.unsaved.contains(at))
    }

    fn covers(&self, path: &Path, rule: &str) -> bool {
        let places = match boundary_of(rule) {
            _ if UNSAVED_RULES.contains(&rule) => &self.unsaved,
            Some(Boundary::Frozen) => &self.thawed,
            _ => &self.open,
        };
        path.ancestors().any(|at| places.contains(at))
    }
}

fn boundary_of(rule: &str) -> Option<Boundary> {
    BUILT_IN.rules.iter().find(|known| known.id == rule)?.boundary()
}

/// Leave to get past one of the backstop's rules at one path.
struct Pass {
    path: PathBuf,
    rule: String,
    /// With all that is under it.
    is_whole: bool,
}

impl Pass {
    fn covers(&self, path: &Path, rule: &str, is_empty_folder: bool) -> bool {
        if UNSAVED_RULES.contains(&rule) {
            return path.starts_with(&self.path);
        }
        let is_reached = if self.is_whole { path.starts_with(&self.path) } else { path == self.path };
        // A folder is not even tried while it holds something that was refused, so no record can list it.
        rule == self.rule && (is_reached || is_empty_folder && self.path.starts_with(path))
    }
}

struct Offer {
    passes: Vec<Pass>,
    leave: Leave,
    /// Whether the record has it already.
    is_held: bool,
}

/// Preflight had nothing against a command that only the backstop refused. So its approval is looked for here, at the
/// first call that would be refused.
pub(crate) struct Pardons<'a> {
    bid: Bid<'a>,
    cleared: Cleared,
    passes: Vec<Pass>,
    /// What is not yet in use.
    offers: Option<Vec<Offer>>,
}

impl<'a> Pardons<'a> {
    pub fn new(id: RecordId, relay: Option<&'a dyn Relay>, cleared: Cleared) -> Self {
        Self { bid: Bid { id, call_id: None, relay, layer: Layer::Shim }, cleared, passes: Vec::new(), offers: None }
    }

    /// Whether the user has allowed what `rule` would refuse at `path`.
    pub fn cover(&mut self, policy: &Policy, path: &Path, rule: &str, is_empty_folder: bool) -> bool {
        if why_final(rule, boundary_of(rule)).is_some() {
            return false;
        }
        let cover = |passes: &[Pass]| passes.iter().any(|pass| pass.covers(path, rule, is_empty_folder));
        if self.cleared.covers(path, rule) || cover(&self.passes) {
            return true;
        }
        let bid = self.bid;
        let offers = self.offers.get_or_insert_with(|| offers(bid, policy).unwrap_or_default());
        while let Some(at) = offers.iter().position(|offer| cover(&offer.passes)) {
            let Offer { passes, leave, is_held } = offers.remove(at);
            if is_held || take(bid, leave) {
                self.passes.extend(passes);
                return true;
            }
        }
        false
    }

    /// For a folder that is now being made or moved: leave for that is leave for what is in it.
    pub fn widen(&mut self, folder: &Path) {
        self.passes.iter_mut().filter(|pass| pass.path == folder).for_each(|pass| pass.is_whole = true);
    }
}

fn offers(bid: Bid<'_>, policy: &Policy) -> Option<Vec<Offer>> {
    let places = Places::find().ok()?;
    let mut grants = Approvals::new(&places).live();
    grants.retain(|grant| !grant.scope.refused.is_empty());
    if grants.is_empty() && policy.allows.is_empty() {
        return None;
    }
    let record = recent_record(&places, bid.id)?;
    let subject =
        Subject { command: &record.command, seal: record.seal.as_deref(), folder: Path::new(record.cwd.as_ref()?) };
    let always = allows_for(policy, subject.command, subject.folder).into_iter().filter_map(|allow| {
        let path = allow.within.as_deref().or(allow.target.as_deref())?;
        Some(Pass { path: path.into(), rule: allow.rule.to_string(), is_whole: true })
    });
    let is_held = record.allowed_by == Some(Leave::Policy);
    let always = Offer { passes: always.collect(), leave: Leave::Policy, is_held };
    let once = |(grant, is_held): (Grant, bool)| {
        let pass = |it: &Refused| Pass { path: it.path.clone().into(), rule: it.rule.clone(), is_whole: false };
        Offer { passes: grant.scope.refused.iter().map(pass).collect(), leave: Leave::Once(Box::new(grant)), is_held }
    };
    Some([always].into_iter().chain(bid.candidates(&places, grants, &subject).into_iter().map(once)).collect())
}

/// Leave counts only once its use is on the record.
fn take(bid: Bid<'_>, leave: Leave) -> bool {
    let is_ours = match &leave {
        Leave::Once(grant) => Places::find().is_ok_and(|places| bid.claim(&places, grant)),
        Leave::Policy => true,
    };
    is_ours && gate::add_to_record(bid.id, bid.relay, Event::Allowed(leave)).is_ok()
}
