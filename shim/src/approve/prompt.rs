//! Asking at an agent's own permission prompt.
//!
//! The hook ends before the user answers, and is never told what they said. So it leaves an approval that only this one
//! call can use, and only by being run: the agent runs it on a yes and on nothing else.

use groundstop_evidence::{Approval, Approvals, Event, Given, Grant, Layer, Leave, Places, RecordId};
use groundstop_preflight::Action;
use jiff::Timestamp;

use super::lift::recent_record;
use super::{Cleared, Person, propose_recent};
use crate::gate::{self, Admission, Caller};

/// Makes ready for a yes to the blocked `admission`, and returns the question. `None` if it is to be refused instead.
pub(crate) fn prepare(
    caller: &Caller<'_>,
    action: &Action<'_>,
    admission: &Admission<'_>,
    shim_follows: bool,
) -> Option<String> {
    Person::behind_client()?;
    let (id, places) = (admission.record_id(), Places::find().ok()?);
    let proposal = propose_recent(id)?;
    let question = proposal.in_brief()?;
    if !shim_follows {
        // No part of the guard runs between the yes and the loss.
        let (mut verdict, mut cleared) = (admission.verdict.clone(), Cleared::default());
        verdict.waive();
        cleared.add(&verdict);
        let mut saver = admission.saver();
        saver.foreseen_where_possible(gate::foresee(caller, action), |path| cleared.may_go_unsaved(path)).ok()?;
        saver.settle(true);
    }
    let approval = Approval { id, of: id, given: Given::Prompt, until: Some(Timestamp::now() + Approvals::LIFETIME) };
    Approvals::new(&places).put(&Grant { approval, scope: proposal.scope.clone() }).ok()?;
    Some(question)
}

/// The call `id` has ended. If the user was asked about it and no shim saw it, this is the first sign of their yes.
pub(crate) fn conclude(places: &Places, id: RecordId) -> Option<()> {
    let approvals = Approvals::new(places);
    let grant = approvals.get(id)?;
    recent_record(places, id).filter(|record| record.allowed_by.is_none() && !record.layers.contains(&Layer::Shim))?;
    approvals.claim(id, id).ok()?;
    gate::add_to_record(id, None, Event::Allowed(Leave::Once(grant.into()))).ok()
}
