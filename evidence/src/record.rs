//! One action as readers see it: all the entries with its id, folded.

use groundstop_preflight::{Execution, Verdict};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Approval, Audited, Delegated, Entry, Event, Judgement, Layer, Leave, Outcome, Protection, Ran, RecordId, Refused,
    Review,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Record {
    #[schemars(with = "String")]
    pub id: RecordId,
    /// When the first layer saw it.
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub agent: String,
    pub session: Option<String>,
    pub call_id: Option<String>,
    pub cwd: Option<String>,
    pub workspace: Option<String>,
    /// With secrets redacted.
    pub command: String,
    /// See [`Judgement::seal`].
    #[serde(skip)]
    pub seal: Option<String>,
    /// What other layers saw of the same call, where the text differed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_seen: Vec<String>,
    /// The strictest of the layers' verdicts.
    #[serde(flatten)]
    pub verdict: Verdict,
    pub layers: Vec<Layer>,
    pub policy_digest: Option<String>,
    /// A person ran it although it was blocked.
    pub overridden: bool,
    /// The user's latest approval of this record. If the ids are the same, this record is the approval itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The user's decision on a report, if that is what this record is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// What came of an audit, if that is what this record is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audited>,
    /// What came of a delegation, if that is what this record is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation: Option<Delegated>,
    /// What came of `groundstop run`, if that is what this record is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Ran>,
    /// What let it past a block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_by: Option<Leave>,
    /// `None` if the guard did not start it, so that only preflight applied.
    pub protection: Option<Protection>,
    /// What the backstop refused while it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refused>,
    /// How many more calls it refused than are listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_refused: Option<u64>,
    /// What it made outside the workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<String>,
    pub exit_status: Option<i32>,
    pub signal: Option<i32>,
    /// Why it has neither an exit status nor a signal: it timed out, was cancelled or could not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// How many files were saved. Zero if the action only moved or created some; absent if there is nothing to undo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<usize>,
    /// The limits of age and size have removed what was saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saves_expired: bool,
    /// For an undo, the records that it undoes. Empty if it was for single paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    pub undoes: Option<Vec<RecordId>>,
}

impl Record {
    /// Folds one id's entries, oldest first. Without a decision among them there is no record.
    pub fn fold(entries: impl IntoIterator<Item = Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let mut record = entries.find_map(|Entry { id, time, event }| match event {
            Event::Decision(judgement) => Some(Self::open(id, time, *judgement)),
            _ => None,
        })?;
        entries.for_each(|entry| record.apply(entry.event));
        Some(record)
    }

    fn open(id: RecordId, time: Timestamp, judgement: Judgement) -> Self {
        let Judgement { layer, agent, session, call_id, cwd, workspace, command, seal, policy_digest, verdict } =
            judgement;
        Self {
            id,
            time,
            agent,
            session,
            call_id,
            cwd,
            workspace,
            command,
            seal,
            also_seen: Vec::new(),
            verdict,
            layers: vec![layer],
            policy_digest,
            overridden: false,
            approval: None,
            review: None,
            audit: None,
            delegation: None,
            run: None,
            allowed_by: None,
            protection: None,
            refused: Vec::new(),
            more_refused: None,
            made: Vec::new(),
            exit_status: None,
            signal: None,
            stopped: None,
            saved: None,
            saves_expired: false,
            undoes: None,
        }
    }

    pub(crate) fn apply(&mut self, event: Event) {
        match event {
            Event::Decision(judgement) => self.judged_again(*judgement),
            Event::Override {} => {
                self.overridden = true;
                self.verdict.set_execution(Execution::Run);
            }
            Event::Approval(approval) => self.approval = Some(approval),
            // Where the client asks its user, one call is first blocked and then allowed.
            Event::Allowed(leave) => {
                if self.verdict.is_blocked() && !self.verdict.executed {
                    self.verdict.set_execution(Execution::Released);
                }
                self.verdict.waive();
                if self.allowed_by.is_none() || leave != Leave::Policy {
                    self.allowed_by = Some(leave);
                }
            }
            Event::Outcome(outcome) => self.ended(outcome),
            Event::Saved { files } => self.saved = self.saved.max(Some(files)),
            Event::SavesExpired {} => self.saves_expired = true,
            // A call may be run again, and the record must not claim more than held throughout.
            Event::Protection(later) => {
                self.protection = self.protection.take().into_iter().chain([later]).min_by_key(|it| it.backstop);
            }
            Event::Refused(refused) => self.refused.push(refused),
            Event::MoreRefused { count } => {
                self.more_refused = Some(count.saturating_add(self.more_refused.unwrap_or(0)))
            }
            Event::Audit(audit) => self.audit = Some(audit),
            Event::Delegation(delegation) => self.delegation = Some(delegation),
            Event::Run(run) => self.run = Some(run),
            Event::Review(review) => self.review = Some(review),
            Event::Made { paths } => self.made.extend(paths),
            Event::Undoes { records } => self.undoes = Some(records),
            Event::Forgotten { .. } | Event::Expired { .. } | Event::HeadLost {} => {}
        }
    }

    fn judged_again(&mut self, later: Judgement) {
        if !self.layers.contains(&later.layer) {
            self.layers.push(later.layer);
        }
        // Nothing said later can take back that it ran.
        let ran = self.verdict.executed || later.verdict.executed;
        let opaque = self.verdict.opaque || later.verdict.opaque;
        let mut other_text = later.command;
        if later.verdict.decision > self.verdict.decision {
            std::mem::swap(&mut self.command, &mut other_text);
            (self.verdict, self.seal) = (later.verdict, later.seal);
            self.policy_digest = later.policy_digest;
        } else if later.verdict.is_blocked() && other_text == self.command {
            // The user is to be shown every layer's reasons.
            let more: Vec<_> = later.verdict.blocking().filter(|it| !self.verdict.findings.contains(it)).collect();
            self.verdict.findings.splice(0..0, more.into_iter().cloned());
        }
        if other_text != self.command && self.also_seen.last() != Some(&other_text) {
            self.also_seen.push(other_text);
        }
        self.verdict.opaque = opaque;
        if ran {
            self.verdict.set_execution(Execution::Run);
        }
    }

    fn ended(&mut self, outcome: Outcome) {
        let started = !matches!(outcome, Outcome::NotStarted(_));
        if (!self.verdict.is_blocked() || !started && !self.overridden) && self.exit_status.is_none() {
            self.verdict.set_execution(if started { Execution::Run } else { Execution::NotRun });
        }
        match outcome {
            Outcome::Exit(status) => self.exit_status = Some(status),
            Outcome::Signal(signal) => self.signal = Some(signal),
            Outcome::TimedOut => self.stopped = Some("timed out".to_owned()),
            Outcome::Cancelled => self.stopped = Some("cancelled".to_owned()),
            Outcome::NotStarted(cause) => self.stopped = Some(format!("could not start: {cause}")),
        }
    }
}
