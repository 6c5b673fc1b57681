//! A worker's place among those of its session: fan-out, cycles, and what is left of time and tokens.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::time::Duration;

use groundstop_agents::transcript::Transcript;
use groundstop_evidence::{Account, Ledger, LedgerFile, RecordId};
use groundstop_shim::mission::record_cancelled;
use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, test_kill_process};

use super::Limits;

/// For a worker at its deadline to be ended.
const GRACE: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Bid {
    pub id: RecordId,
    pub parent: Option<RecordId>,
    pub work_sha256: String,
    pub limits: Limits,
    /// How many a worker may start in all, or a session have running at once.
    pub siblings: u64,
    pub session_tokens: Option<u64>,
}

/// The worker counts as running until this is dropped.
pub(super) struct Budget {
    file: LedgerFile,
    id: RecordId,
    deadline: Timestamp,
    session_tokens: Option<u64>,
    spent: Cell<u64>,
    /// No more than was left above it when it began.
    pub limits: Limits,
}

impl Budget {
    pub fn open(file: LedgerFile, bid: &Bid) -> Result<Self, String> {
        let (limits, deadline) = file.update(|ledger| enter(ledger, bid)).map_err(|error| error.to_string())??;
        Ok(Self { file, id: bid.id, deadline, session_tokens: bid.session_tokens, spent: Cell::new(0), limits })
    }

    /// Charges the worker, those above it and the session. Fails once any of them is over its limit.
    pub fn spend(&self, tokens: u64) -> Result<(), String> {
        let charged = self.file.update(|ledger| {
            ledger.tokens = ledger.tokens.saturating_add(tokens);
            let lineage: Vec<_> = ledger.lineage(Some(self.id)).map(|worker| worker.id).collect();
            let mut over = self.session_tokens.filter(|most| ledger.tokens > *most).map(|most| ("the session's", most));
            for worker in ledger.workers.iter_mut().filter(|worker| lineage.contains(&worker.id)) {
                worker.tokens = worker.tokens.saturating_add(tokens);
                if worker.id == self.id {
                    self.spent.set(worker.tokens);
                }
                if worker.tokens > worker.max_tokens {
                    over = Some((if worker.id == self.id { "its" } else { "its parent's" }, worker.max_tokens));
                }
            }
            over.map_or(Ok(()), |(whose, most)| Err(format!("it went past {whose} limit of {most} tokens")))
        });
        charged.map_err(|error| format!("its tokens cannot be counted: {error}"))?
    }

    /// With those of the workers below it.
    pub fn spent(&self) -> u64 {
        self.spend(0).ok();
        self.spent.get()
    }

    pub fn time_left(&self) -> Duration {
        Timestamp::now().duration_until(self.deadline).try_into().unwrap_or_default()
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        let below = self.file.update(|ledger| {
            let is_ours = |id: &RecordId| ledger.lineage(Some(*id)).any(|worker| worker.id == self.id);
            let ended: Vec<_> = ledger.workers.iter().map(|worker| worker.id).filter(is_ours).collect();
            ledger.workers.retain(|worker| !ended.contains(&worker.id));
            ended
        });
        // Those were killed with this worker, before they could say so themselves.
        below.into_iter().flatten().filter(|id| *id != self.id).for_each(|id| record_cancelled(id).unwrap_or_default());
    }
}

/// What the agent's own subagents have used, in the session that `transcript` is part of.
pub(crate) fn subagent_tokens(transcript: &Path) -> io::Result<u64> {
    let own = Transcript::open(transcript)?;
    let root = if own.parent.is_some() { own.relative(&own.session) } else { Some(own) };
    let report = crate::usage::usage(&root.ok_or_else(|| io::Error::other("the session's transcript is missing"))?)?;
    let used: u128 = report.agents.iter().filter(|agent| agent.depth > 0).map(|agent| agent.used.total).sum();
    Ok(used.try_into().unwrap_or(u64::MAX))
}

fn enter(ledger: &mut Ledger, bid: &Bid) -> Result<(Limits, Timestamp), String> {
    let now = Timestamp::now();
    // One that was killed could not take itself out.
    let is_alive = |id: u32| Pid::from_raw(id.cast_signed()).is_some_and(|id| test_kill_process(id).is_ok());
    ledger.workers.retain(|worker| is_alive(worker.process) && worker.deadline.duration_until(now) < GRACE);
    let above: Vec<_> = ledger.lineage(bid.parent).collect();
    let running = ledger.workers.iter().filter(|worker| worker.parent.is_none()).count() as u64;
    match above.first() {
        None if bid.parent.is_some() => return Err("the worker that asks has ended".to_owned()),
        None if running >= bid.siblings => {
            return Err(format!("the fan-out is {}, and that many workers are running", bid.siblings));
        }
        Some(parent) if parent.children >= bid.siblings => {
            return Err(format!("the fan-out is {}, and this worker has started that many", bid.siblings));
        }
        _ => {}
    }
    if let Some(worker) = above.iter().find(|worker| worker.work_sha256 == bid.work_sha256) {
        return Err(format!("this is a cycle: the worker {} above it has the same task and files", worker.id));
    }
    let left = above.iter().map(|worker| worker.max_tokens.saturating_sub(worker.tokens));
    let left = left.chain(bid.session_tokens.map(|most| most.saturating_sub(ledger.tokens)));
    let tokens = left.fold(bid.limits.tokens, u64::min);
    if tokens == 0 {
        return Err("no tokens are left for a worker".to_owned());
    }
    let own = now.checked_add(Duration::from_secs(bid.limits.seconds)).map_err(|error| error.to_string())?;
    let deadline = above.iter().map(|worker| worker.deadline).fold(own, Timestamp::min);
    let seconds = now.duration_until(deadline).as_secs().try_into().unwrap_or(0);
    ledger.workers.iter_mut().filter(|worker| Some(worker.id) == bid.parent).for_each(|parent| parent.children += 1);
    ledger.workers.push(Account {
        id: bid.id,
        parent: bid.parent,
        work_sha256: bid.work_sha256.clone(),
        process: std::process::id(),
        deadline,
        children: 0,
        max_tokens: tokens,
        tokens: 0,
    });
    Ok((Limits { tokens, seconds, ..bid.limits }, deadline))
}
