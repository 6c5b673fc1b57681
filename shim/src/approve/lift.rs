//! Lets a blocked action through if the user has allowed it. Nothing here runs for one that is not blocked.

use std::path::Path;

use groundstop_evidence::{
    Approvals, Claim, Filter, Given, Grant, Judgement, Layer, Leave, Log, Places, Record, RecordId, Scope,
};
use groundstop_policies::{Allow, Policy, UNSAVED_RULES};
use groundstop_preflight::{Context, Finding, Verdict};
use jiff::Timestamp;

use crate::backstop;
use crate::gate::{self, Caller, Relay, Setting};

/// The record that would use an approval.
#[derive(Clone, Copy)]
pub(crate) struct Bid<'a> {
    pub id: RecordId,
    pub call_id: Option<&'a str>,
    pub relay: Option<&'a dyn Relay>,
    pub layer: Layer,
}

pub(crate) struct Lifted {
    /// `CAUTION`, with what to keep.
    pub verdict: Verdict,
    /// For the record, unless another layer has put it there.
    pub news: Option<Leave>,
}

/// Lifts the block if the policy alone allows all of it. No approval is used up.
pub(crate) fn by_policy(caller: &Caller<'_>, command: &str, mut verdict: Verdict) -> Verdict {
    let is_allowed = |context: &Context<'_>| verdict.blocking().all(is_in_policy(context, command));
    if verdict.can_be_allowed() && gate::in_context(caller, is_allowed) == Ok(true) {
        verdict.waive();
    }
    verdict
}

/// `None` unless the policy and at most one approval, which is then used, together cover every block in `verdict`.
pub(crate) fn lift(caller: &Caller<'_>, bid: Bid<'_>, command: &str, verdict: &Verdict) -> Option<Lifted> {
    verdict.can_be_allowed().then_some(())?;
    let places = Places::find().ok()?;
    let lifted = |context: &Context<'_>| {
        let waived = || {
            let mut verdict = verdict.clone();
            verdict.waive();
            verdict.foresee(context);
            verdict
        };
        let is_in_policy = is_in_policy(context, command);
        let open: Vec<_> = verdict.blocking().filter(|finding| !is_in_policy(finding)).cloned().collect();
        if open.is_empty() {
            return Some(Lifted { verdict: waived(), news: Some(Leave::Policy) });
        }
        let grants = Some(Approvals::new(&places).live()).filter(|grants| !grants.is_empty())?;
        let mut now = caller.judgement(None, Setting::default(), command, &Verdict::from_findings(open));
        now.hide_variables(caller.environment);
        let Judgement { command, seal, verdict: Verdict { findings, .. }, .. } = now.as_recorded(&places);
        let subject = Subject { command: &command, seal: seal.as_deref(), folder: context.cwd };
        bid.candidates(&places, grants, &subject).into_iter().find_map(|(grant, is_held)| {
            findings.iter().all(|now| grant.scope.findings.iter().any(|then| is_same(then, now))).then_some(())?;
            let verdict = Some(waived()).filter(|verdict| !has_grown(verdict, &findings, grant.scope.seen))?;
            (is_held || bid.claim(&places, &grant))
                .then(|| Lifted { verdict, news: (!is_held).then(|| Leave::Once(Box::new(grant))) })
        })
    };
    gate::caught(|| gate::in_context(caller, lifted)).ok()?.ok()?
}

/// A command as the log holds it, and where it runs.
pub(super) struct Subject<'a> {
    pub command: &'a str,
    pub seal: Option<&'a str>,
    pub folder: &'a Path,
}

impl Subject<'_> {
    fn is(&self, scope: &Scope) -> bool {
        scope.command == self.command
            && scope.seal.as_deref() == self.seal
            && is_same_folder(&scope.folder, self.folder)
    }
}

impl Bid<'_> {
    /// The approvals that this record could use, each with whether it has already. Those come first.
    ///
    /// Another layer may see other text of the same call, as with a patch inside a command, so theirs is not compared.
    pub(super) fn candidates(&self, places: &Places, grants: Vec<Grant>, subject: &Subject<'_>) -> Vec<(Grant, bool)> {
        let approvals = Approvals::new(places);
        // An agent may try a call again with more permissions, but one that has succeeded is over.
        let is_over = || recent_record(places, self.id).is_some_and(|record| record.exit_status == Some(0));
        let candidate = |grant: Grant| match approvals.user(grant.approval.id).ok()? {
            Some(user) => (user == self.id && !is_over()).then_some((grant, true)),
            // That the agent itself has started this call's shell is the only sign that its user said yes.
            None if grant.approval.given == Given::Prompt => {
                let is_started = self.layer == Layer::Shim && grant.approval.of == self.id && !backstop::is_inherited();
                is_started.then_some((grant, false))
            }
            None => subject.is(&grant.scope).then_some((grant, false)),
        };
        let mut candidates: Vec<_> = grants.into_iter().filter_map(candidate).collect();
        candidates.sort_by_key(|(_, is_held)| !is_held);
        candidates
    }

    pub(super) fn claim(&self, places: &Places, grant: &Grant) -> bool {
        let (approval, record) = (grant.approval.id, self.id);
        match (Approvals::new(places).claim(approval, record), self.relay) {
            (Err(error), Some(relay)) if error.is_read_only() => {
                relay.claim(&Claim { approval, record, call_id: self.call_id.map(str::to_owned) }).is_ok()
            }
            (claimed, _) => claimed.unwrap_or(false),
        }
    }
}

/// The record of a command that is running, or has just run.
pub(super) fn recent_record(places: &Places, id: RecordId) -> Option<Record> {
    const LOOKED_AT: usize = 5000;
    Log::new(places).newest_first(&Filter::default()).ok()?.take(LOOKED_AT).flatten().find(|record| record.id == id)
}

pub(super) fn allows_for<'a>(policy: &'a Policy, command: &str, folder: &Path) -> Vec<&'a Allow> {
    policy.allows.iter().filter(|allow| allow.command == command && is_same_folder(&allow.folder, folder)).collect()
}

fn is_in_policy<'a>(context: &Context<'a>, command: &str) -> impl Fn(&Finding) -> bool + use<'a> {
    let allows = allows_for(context.policy, command, context.cwd);
    move |finding| allows.iter().any(|allow| finding.is_within(allow))
}

fn is_same_folder(named: &str, folder: &Path) -> bool {
    let named = Path::new(named);
    named == folder || named.canonicalize().is_ok_and(|named| folder.canonicalize().is_ok_and(|it| it == named))
}

/// Whether the same rule finds the same targets, with the same things at stake.
fn is_same(then: &Finding, now: &Finding) -> bool {
    let is_same_harm = || {
        (then.effect, &then.resolved, &then.reason) == (now.effect, &now.resolved, &now.reason)
            && (then.extent.targets, &then.extent.digest) == (now.extent.targets, &now.extent.digest)
            && (now.resolved.is_some() || then.requested == now.requested)
    };
    // Each layer has its own words for a failed save.
    then.rule == now.rule && (UNSAVED_RULES.contains(&&*now.rule) || is_same_harm())
}

/// Whether a file has come to be among the targets since `seen`. A finding counts only the first few outside the workspace.
fn has_grown(verdict: &Verdict, findings: &[Finding], seen: Timestamp) -> bool {
    let targets: std::collections::HashSet<_> =
        findings.iter().flat_map(|it| &it.extent.paths).map(|it| &**it).collect();
    verdict.foresight.at_stake.iter().any(|file| {
        let born = || file.path.symlink_metadata().and_then(|file| file.created());
        file.is_irreplaceable
            && file.path.ancestors().any(|at| targets.contains(at))
            && born().is_ok_and(|born| born > seen.into())
    })
}
