//! What the backstop lets a running command do because the user allowed it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Approvals, Event, Grant, Layer, Leave, Places, RecordId};
use groundstop_policies::{BUILT_IN, Boundary, Policy, UNSAVED_RULES, why_final};
use groundstop_preflight::{EffectKind, Verdict};
use serde::{Deserialize, Serialize};

use super::lift::{Bid, Subject, allows_for, recent_record};
use crate::gate::{self, Relay};

/// The targets of the blocks that the user has lifted for one command, each with all that is under it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cleared {
    open: BTreeSet<PathBuf>,
    /// Leave to delete a folder is not leave to change what is frozen in it.
    thawed: BTreeSet<PathBuf>,
    /// These may go although they cannot be saved.
    unsaved: BTreeSet<PathBuf>,
}

impl Cleared {
    /// Only findings that blocked have their paths listed.
    pub fn add(&mut self, waived: &Verdict) {
        for finding in &waived.findings {
            let paths = finding.extent.paths.iter().cloned();
            match finding.effect {
                // The target is the whole repository, of which only git's own work was allowed.
                EffectKind::DiscardGitState => self.unsaved.extend(paths),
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

/// Preflight had nothing against a command that only the backstop refused. So its approval is looked for here, at the
/// first call that would be refused.
pub(crate) struct Pardons<'a> {
    bid: Bid<'a>,
    cleared: Cleared,
    /// What is not yet in use, and for each, whether the record has it already.
    offers: Option<Vec<(Cleared, Leave, bool)>>,
}

impl<'a> Pardons<'a> {
    pub fn new(id: RecordId, relay: Option<&'a dyn Relay>, cleared: Cleared) -> Self {
        Self { bid: Bid { id, call_id: None, relay, layer: Layer::Shim }, cleared, offers: None }
    }

    /// Whether the user has allowed what `rule` would refuse at `path`.
    pub fn cover(&mut self, policy: &Policy, path: &Path, rule: &str) -> bool {
        if why_final(rule, boundary_of(rule)).is_some() {
            return false;
        }
        if self.cleared.covers(path, rule) {
            return true;
        }
        let bid = self.bid;
        let offers = self.offers.get_or_insert_with(|| offers(bid, policy).unwrap_or_default());
        while let Some(at) = offers.iter().position(|(cleared, ..)| cleared.covers(path, rule)) {
            let (Cleared { open, thawed, unsaved }, leave, is_held) = offers.remove(at);
            if is_held || take(bid, leave) {
                self.cleared.open.extend(open);
                self.cleared.thawed.extend(thawed);
                self.cleared.unsaved.extend(unsaved);
                return true;
            }
        }
        false
    }
}

fn offers(bid: Bid<'_>, policy: &Policy) -> Option<Vec<(Cleared, Leave, bool)>> {
    let places = Places::find().ok()?;
    let mut grants = Approvals::new(&places).live();
    grants.retain(|grant| !grant.scope.refused.is_empty());
    if grants.is_empty() && policy.allows.is_empty() {
        return None;
    }
    let record = recent_record(&places, bid.id)?;
    let subject =
        Subject { command: &record.command, seal: record.seal.as_deref(), folder: Path::new(record.cwd.as_ref()?) };
    let mut always = Cleared::default();
    for allow in allows_for(policy, subject.command, subject.folder) {
        let paths = allow.target.iter().chain(&allow.within);
        paths.for_each(|path| always.insert(PathBuf::from(&**path), boundary_of(&allow.rule)));
    }
    let once = |(grant, is_held): (Grant, bool)| {
        let mut cleared = Cleared::default();
        grant.scope.refused.iter().for_each(|refused| cleared.insert(refused.path.clone().into(), refused.boundary));
        (cleared, Leave::Once(Box::new(grant)), is_held)
    };
    let once = bid.candidates(&places, grants, &subject).into_iter().map(once);
    Some([(always, Leave::Policy, record.allowed_by == Some(Leave::Policy))].into_iter().chain(once).collect())
}

/// Leave counts only once its use is on the record.
fn take(bid: Bid<'_>, leave: Leave) -> bool {
    let is_ours = match &leave {
        Leave::Once(grant) => Places::find().is_ok_and(|places| bid.claim(&places, grant)),
        Leave::Policy => true,
    };
    is_ours && gate::add_to_record(bid.id, bid.relay, Event::Allowed(leave)).is_ok()
}
