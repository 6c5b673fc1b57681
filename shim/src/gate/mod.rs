//! The gate that every layer sends an action through: load the policy, judge, and record before anything runs.
//!
//! Nothing here fails. Whatever goes wrong comes back as a `BLOCKED` verdict that names the cause.

mod admission;
mod judging;

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use admission::Admission;
use groundstop_evidence::{Claim, Entry, Event, Judgement, Layer, Log, Places, RecordId};
use groundstop_preflight::{
    Action, Context, Environment, Execution, Fault, Foresight, ProcessEnvironment, Verdict, Workspace,
};
use judging::{also_blocked, check, check_in, locate};
pub(crate) use judging::{in_context, own_binaries};

use crate::approve::{self, Bid, Cleared, Lifted};
use crate::saves::Errand;

/// Between a call's id and the part that tells apart the records that came of it.
pub(crate) const PART_SEPARATOR: char = '#';

/// Takes entries to a process outside when the state folder is read-only, as it is in an agent's sandbox.
pub trait Relay: Sync {
    /// Succeeds only once the entry is out of this process's hands.
    fn send(&self, entry: &Entry) -> io::Result<()>;

    /// Succeeds only once the files are saved.
    fn save(&self, errand: &Errand) -> io::Result<()>;

    /// Succeeds only if the approval is now this record's.
    fn claim(&self, claim: &Claim) -> io::Result<()>;
}

/// Who is asking. Start from [`Caller::new`] and fill in what is known.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub agent: &'a str,
    pub layer: Layer,
    pub session: Option<&'a str>,
    /// Layers that give the same agent, session and call id add to the same record.
    pub call_id: Option<&'a str>,
    /// The action is not the call itself but something that came of it, such as a line typed into its terminal.
    pub own_record: bool,
    /// By default this process's.
    pub cwd: Option<&'a Path>,
    /// By default the stored [`Session`]'s, and without one, that of a session begun in `cwd`.
    pub workspace: Option<&'a Workspace>,
    pub environment: &'a dyn Environment,
    pub by_person: bool,
    /// Protected as well as the guard's own binaries and folders.
    pub guard_paths: &'a [PathBuf],
    /// The caller's own reason to block. The action is judged all the same, so that the record says what it would do.
    pub objection: Option<&'a Verdict>,
    pub relay: Option<&'a dyn Relay>,
    /// Whether the action would run under the backstop. By default that is tried, if a strict policy makes it matter.
    pub has_backstop: Option<bool>,
}

impl<'a> Caller<'a> {
    pub fn new(agent: &'a str, layer: Layer) -> Self {
        Self {
            agent,
            layer,
            session: None,
            call_id: None,
            own_record: false,
            cwd: None,
            workspace: None,
            environment: &ProcessEnvironment,
            by_person: false,
            guard_paths: &[],
            objection: None,
            relay: None,
            has_backstop: None,
        }
    }

    pub(crate) fn judgement(
        &self,
        call_id: Option<String>,
        setting: Setting,
        command: &str,
        verdict: &Verdict,
    ) -> Judgement {
        Judgement {
            layer: self.layer,
            agent: self.agent.to_owned(),
            session: self.session.map(str::to_owned),
            call_id,
            cwd: setting.cwd,
            workspace: setting.workspace,
            command: command.to_owned(),
            seal: None,
            policy_digest: setting.policy_digest,
            verdict: verdict.clone(),
        }
    }

    /// The record's id, and the call id from which it follows, so that a relay can check it.
    fn record_id(&self) -> (RecordId, Option<String>) {
        let Some(call) = self.call_id.filter(|id| !id.is_empty()) else { return (RecordId::random(), None) };
        let call = if self.own_record { format!("{call}{PART_SEPARATOR}{}", RecordId::random()) } else { call.into() };
        (RecordId::of_call(self.agent, self.session.unwrap_or_default(), &call), Some(call))
    }
}

/// Judges `action`, and neither records nor runs it.
pub fn judge(caller: &Caller<'_>, action: &Action<'_>) -> Verdict {
    match Places::find() {
        Ok(places) => {
            approve::by_policy(caller, &action.text(), check(caller, &places, action, false, &mut Setting::default()))
        }
        Err(error) => Verdict::fault(Fault::Evidence, error),
    }
}

/// Judges `action`, records the decision and saves what it would destroy. Unless that is `BLOCKED`, the caller must now run or release it.
pub fn admit<'a>(caller: &Caller<'a>, action: &Action<'_>) -> Admission<'a> {
    // A person's own shell has preflight only.
    let saves = !caller.by_person;
    let (mut foresight, mut cleared, mut leave) = (Foresight::default(), Cleared::default(), None);
    let mut admission = record(caller, action.text().into_owned(), |places, setting, bid| {
        let mut verdict = check(caller, places, action, saves, setting);
        if let Some(lifted) =
            verdict.is_blocked().then(|| approve::lift(caller, bid, &action.text(), &verdict)).flatten()
        {
            Lifted { verdict, news: leave } = lifted;
            cleared.add(&verdict);
        }
        foresight = std::mem::take(&mut verdict.foresight);
        verdict
    });
    if admission.is_blocked() {
        return admission;
    }
    admission.cleared = cleared;
    let ready = admission.record_leave(leave).and_then(|()| match saves.then(|| admission.save(caller, foresight)) {
        Some(Err(unsaved)) => admission.save_what_can_be(caller, action, unsaved),
        _ => Ok(()),
    });
    match ready {
        Ok(()) => admission,
        Err(fault) => admission.withdrawn(caller, *fault),
    }
}

/// What to keep if `action` runs, whatever its verdict.
pub(crate) fn foresee(caller: &Caller<'_>, action: &Action<'_>) -> Foresight {
    let foresee = |context: &Context<'_>| {
        let mut verdict = check_in(context, caller, action, true);
        verdict.waive();
        verdict.foresee(context);
        verdict.foresight
    };
    caught(|| in_context(caller, foresee)).flatten().unwrap_or_default()
}

/// Records something that the guard itself is about to do.
pub(crate) fn announce<'a>(caller: &Caller<'a>, text: &str) -> Admission<'a> {
    record(caller, text.to_owned(), |places, setting, _| {
        locate(caller, places, setting).ok();
        Verdict::from_findings(Vec::new())
    })
}

/// Records the refusal of input that never became an action. `text` is as much of it as can be shown.
pub fn refuse<'a>(caller: &Caller<'a>, text: &str, fault: Fault, cause: impl fmt::Display) -> Admission<'a> {
    record(caller, text.to_owned(), |places, setting, _| {
        locate(caller, places, setting).ok();
        Verdict::fault(fault, cause)
    })
}

/// Adds to the record of a command that has been admitted.
pub(crate) fn add_to_record(id: RecordId, relay: Option<&dyn Relay>, event: Event) -> io::Result<()> {
    Recorder { log: Log::new(&Places::find().map_err(io::Error::other)?), relay }.deliver(&Entry::now(id, event))
}

/// The one way by which entries leave the gate.
struct Recorder<'a> {
    log: Log,
    relay: Option<&'a dyn Relay>,
}

impl Recorder<'_> {
    fn deliver(&self, entry: &Entry) -> io::Result<()> {
        let delivered = caught(|| match (self.log.append(entry), self.relay) {
            (Err(error), Some(relay)) if error.is_read_only() => {
                relay.send(entry).map_err(|cause| io::Error::other(format!("{error}, and the relay failed: {cause}")))
            }
            (appended, _) => appended.map_err(io::Error::other),
        });
        delivered.map_err(io::Error::other)?
    }
}

/// What the record says of the circumstances, as far as they could be found out.
#[derive(Default)]
pub(crate) struct Setting {
    cwd: Option<String>,
    workspace: Option<String>,
    policy_digest: Option<String>,
}

fn record<'a>(
    caller: &Caller<'a>,
    command: String,
    decide: impl FnOnce(&Places, &mut Setting, Bid<'_>) -> Verdict,
) -> Admission<'a> {
    let (id, call_id) = caller.record_id();
    let admission = |verdict, command, call_id, recorded| Admission {
        verdict,
        command,
        id,
        call_id,
        cleared: Cleared::default(),
        by_person: caller.by_person,
        recorded,
    };
    let places = match Places::find() {
        Ok(places) => places,
        Err(error) => return admission(Verdict::fault(Fault::Evidence, error), command, call_id, None),
    };
    let mut setting = Setting::default();
    let mut verdict = decide(
        &places,
        &mut setting,
        Bid { id, call_id: call_id.as_deref(), relay: caller.relay, layer: caller.layer },
    );
    if !verdict.is_blocked() {
        verdict.set_execution(if caller.layer == Layer::Hook { Execution::Released } else { Execution::Run });
    }
    let mut judgement = caller.judgement(call_id.clone(), setting, &command, &verdict);
    let hidden = caught(|| judgement.hide_variables(caller.environment)).map_err(io::Error::other);
    let recorder = Recorder { log: Log::new(&places), relay: caller.relay };
    match hidden.and_then(|()| recorder.deliver(&Entry::now(id, Event::Decision(Box::new(judgement))))) {
        Ok(()) => admission(verdict, command, call_id, Some((id.to_string(), recorder))),
        Err(error) => {
            let unrecorded = Verdict::fault(Fault::Evidence, format!("the log cannot be written: {error}"));
            admission(also_blocked(verdict, &unrecorded), command, call_id, None)
        }
    }
}

pub(crate) fn caught<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("the guard panicked: {}", message.unwrap_or("no message"))
    })
}
