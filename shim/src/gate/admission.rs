//! A decision that has been recorded, and all that is added to its record afterwards.

use std::{fmt, io};

use groundstop_evidence::{Entry, Event, Layer, Leave, Outcome, Places, Protection, RecordId, Store};
use groundstop_preflight::{Action, Fault, Foresight, Refusal, Verdict};

use super::{Caller, Recorder, Relay, Setting, also_blocked, caught, foresee};
use crate::approve::{self, Bid, Cleared, Lifted};
use crate::backstop::Charge;
use crate::saves::Saver;

/// A decision that is on the record, or a block that says why it is not.
pub struct Admission<'a> {
    pub verdict: Verdict,
    pub(super) command: String,
    pub(super) id: RecordId,
    pub(super) call_id: Option<String>,
    /// What the user has allowed it to destroy.
    pub(super) cleared: Cleared,
    pub(super) by_person: bool,
    /// The id as text, and where later entries go. `None` if the decision could not be recorded.
    pub(super) recorded: Option<(String, Recorder<'a>)>,
}

impl<'a> Admission<'a> {
    /// Saves files under this record.
    pub fn saver(&self) -> Saver<'a> {
        Saver::new(self.id, self.recorded.as_ref().and_then(|(_, recorder)| recorder.relay))
    }

    pub fn is_blocked(&self) -> bool {
        self.verdict.is_blocked()
    }

    /// The record's id, if there is a record.
    pub fn id(&self) -> Option<&str> {
        self.recorded.as_ref().map(|(id, _)| id.as_str())
    }

    /// The verdict in words.
    pub fn refusal(&self) -> impl fmt::Display {
        fmt::from_fn(|out| {
            write!(out, "{}", Refusal { verdict: &self.verdict, command: &self.command, id: None })?;
            let Some(id) = self.id() else { return Ok(()) };
            // A person's own shell asks them instead.
            if self.verdict.can_be_allowed() && !self.by_person {
                write!(out, "\n{}", approve::offer(self.id))?;
            }
            write!(out, "\nid: {id}")
        })
    }

    /// The same admission, free of the caller that it borrowed its relay from.
    pub fn with_relay(self, relay: Option<&dyn Relay>) -> Admission<'_> {
        let recorded = self.recorded.map(|(id, Recorder { log, .. })| (id, Recorder { log, relay }));
        let Self { verdict, command, id, call_id, cleared, by_person, .. } = self;
        Admission { verdict, command, id, call_id, cleared, by_person, recorded }
    }

    /// Records that a person at their own terminal is running it although it was blocked.
    pub fn record_override(&self) -> io::Result<()> {
        self.add(Event::Override {})
    }

    pub(crate) fn charge(&self) -> Charge {
        let Verdict { opaque, changes, needs, .. } = &self.verdict;
        Charge {
            id: self.id,
            opaque: *opaque,
            changes: changes.clone(),
            needs: needs.clone(),
            cleared: self.cleared.clone(),
        }
    }

    pub(crate) fn record_protection(&self, protection: Protection) -> io::Result<()> {
        self.add(Event::Protection(protection))
    }

    pub fn record_id(&self) -> RecordId {
        self.id
    }

    /// Takes an [`Outcome`] or an `ExitStatus`.
    pub fn record_outcome(&self, outcome: impl Into<Outcome>) -> io::Result<()> {
        // Without this, `undo` asks before it overwrites. In a sandbox the relay does it.
        Places::find().and_then(|places| Store::new(&places).finish(self.id)).ok();
        self.add(Event::Outcome(outcome.into()))
    }

    pub(super) fn record_leave(&self, leave: Option<Leave>) -> Result<(), Box<Verdict>> {
        let unrecorded = |error| Verdict::fault(Fault::Evidence, format!("the log cannot be written: {error}")).into();
        leave.map_or(Ok(()), |leave| self.add(Event::Allowed(leave)).map_err(unrecorded))
    }

    /// A save has failed. Goes on only if the user has allowed that.
    pub(super) fn save_what_can_be(
        &mut self,
        caller: &Caller<'_>,
        action: &Action<'_>,
        unsaved: Box<Verdict>,
    ) -> Result<(), Box<Verdict>> {
        let bid = Bid { id: self.id, call_id: self.call_id.as_deref(), relay: caller.relay, layer: caller.layer };
        let Lifted { news, .. } = approve::lift(caller, bid, &self.command, &unsaved).ok_or(unsaved)?;
        self.record_leave(news)?;
        self.cleared.do_without_saves(&self.verdict);
        self.save(caller, foresee(caller, action))
    }

    pub(super) fn save(&self, caller: &Caller<'_>, foresight: Foresight) -> Result<(), Box<Verdict>> {
        let saved = caught(|| self.save_foreseen(caller, foresight)).map_err(io::Error::other).flatten();
        saved.map_err(|cause| Verdict::fault(Fault::Unsaved, cause).into())
    }

    fn save_foreseen(&self, caller: &Caller<'_>, foresight: Foresight) -> io::Result<()> {
        if caller.layer == Layer::Shim && caller.call_id.is_some() && !caller.own_record {
            // In a sandbox the relay has done this.
            Places::find().and_then(|places| Store::new(&places).start(self.id)).ok();
        }
        if self.verdict.opaque {
            Places::find().iter().for_each(Places::reseal);
        }
        let mut saver = self.saver();
        if self.cleared.is_empty() {
            saver.foreseen(foresight, self.verdict.decision)?;
        } else {
            saver.foreseen_where_possible(foresight, |path| self.cleared.may_go_unsaved(path))?;
        }
        saver.settle(caller.layer == Layer::Hook);
        Ok(())
    }

    /// Turns the admission into a block, because what must come before the action has failed.
    pub(super) fn withdrawn(mut self, caller: &Caller<'_>, fault: Verdict) -> Self {
        self.verdict = fault;
        let judgement = caller.judgement(self.call_id.clone(), Setting::default(), &self.command, &self.verdict);
        let corrected = self.add(Event::Decision(Box::new(judgement)));
        self.record_outcome(Outcome::NotStarted("a save failed".to_owned())).ok();
        if let Err(error) = corrected {
            let cause = format!("the log cannot be written, so record {} may say that this ran: {error}", self.id);
            self.verdict = also_blocked(self.verdict, &Verdict::fault(Fault::Evidence, cause));
            // There is no block on the record for the user to allow.
            self.recorded = None;
        }
        self
    }

    pub(crate) fn add(&self, event: Event) -> io::Result<()> {
        let (_, recorder) = self.recorded.as_ref().ok_or_else(|| io::Error::other("the decision was not recorded"))?;
        recorder.deliver(&Entry::now(self.id, event))
    }
}
