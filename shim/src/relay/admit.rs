//! What the server lets into the log. Any program in the sandbox can write to it, so it believes nothing.
//!
//! A sender can speak only as the shim, only of this session, and only of commands that the hook let through or
//! lines typed into them. It cannot change a record once that has its outcome.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use groundstop_evidence::{Entry, Event, Judgement, Layer, RecordId};

use crate::gate::PART_SEPARATOR;

/// Far more than any session writes, and too little to push other evidence out of the log unnoticed.
const BYTES_PER_WINDOW: usize = 32 << 20;
const WINDOW: Duration = Duration::from_secs(60 * 60);

pub(super) struct Admitter<'a> {
    agent: &'a str,
    session: &'a str,
    released: HashSet<RecordId>,
    /// From a sender's id to the record that awaits its outcome.
    running: HashMap<RecordId, RecordId>,
    ended: HashSet<RecordId>,
    /// Those whose latest decision was a block.
    blocked: HashSet<RecordId>,
    window_start: Instant,
    window_bytes: usize,
}

impl<'a> Admitter<'a> {
    pub fn new(agent: &'a str, session: &'a str) -> Self {
        Self {
            agent,
            session,
            released: HashSet::new(),
            running: HashMap::new(),
            ended: HashSet::new(),
            blocked: HashSet::new(),
            window_start: Instant::now(),
            window_bytes: 0,
        }
    }

    pub fn expect(&mut self, id: RecordId) {
        self.released.insert(id);
    }

    /// The entry as it is to be logged, with this process's time.
    pub fn admit(&mut self, Entry { id, event, .. }: Entry, bytes: usize) -> Result<Entry, String> {
        self.spend(bytes)?;
        let record = match &event {
            Event::Decision(judgement) => self.decided(id, judgement)?,
            Event::Outcome(_) => self.finished(id)?,
            Event::Protection(_) | Event::Refused(_) | Event::MoreRefused { .. } | Event::Made { .. } => {
                self.running(id)?
            }
            // On the record it lifts a block, so it cannot follow one.
            Event::Allowed(_) if !self.blocked.contains(&id) => self.running(id)?,
            _ => return Err("it takes only decisions, outcomes and what the backstop reports".to_owned()),
        };
        Ok(Entry::now(record, event))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        if self.window_start.elapsed() > WINDOW {
            (self.window_start, self.window_bytes) = (Instant::now(), 0);
        }
        if self.window_bytes + bytes > BYTES_PER_WINDOW {
            return Err(format!("this session has sent it {} MiB within an hour", BYTES_PER_WINDOW >> 20));
        }
        self.window_bytes += bytes;
        Ok(())
    }

    fn decided(&mut self, id: RecordId, judgement: &Judgement) -> Result<RecordId, &'static str> {
        let Judgement { layer, agent, session, call_id, .. } = judgement;
        if *layer != Layer::Shim || agent != self.agent || session.as_deref() != Some(self.session) {
            return Err("it takes only this session's shim's decisions");
        }
        self.expected(id, call_id.as_deref())?;
        // An agent may run a call again with more permissions.
        let record = if self.ended.contains(&id) { RecordId::random() } else { id };
        // A save can fail after the command was admitted.
        let record = self.running.get(&id).copied().filter(|_| judgement.verdict.is_blocked()).unwrap_or(record);
        if judgement.verdict.is_blocked() {
            self.ended.insert(id);
            self.blocked.insert(id);
        } else {
            self.blocked.remove(&id);
            self.running.insert(id, record);
        }
        Ok(record)
    }

    /// Fails unless `id` is that of a call that the hook let through, or of something that came of one.
    pub fn expected(&self, id: RecordId, call_id: Option<&str>) -> Result<(), &'static str> {
        let id_of = |call_id| RecordId::of_call(self.agent, self.session, call_id);
        let call_id = call_id.unwrap_or_default();
        let whole_call = call_id.rsplit_once(PART_SEPARATOR).map_or(call_id, |(call, _)| call);
        let is_expected = id == id_of(call_id) && self.released.contains(&id_of(whole_call));
        is_expected.then_some(()).ok_or("the hook has not let this call through; run `groundstop doctor`")
    }

    /// The record of a command that is running. Only that can have files saved.
    pub fn running(&self, id: RecordId) -> Result<RecordId, &'static str> {
        // The decision may have gone to a server that has since been killed.
        let inherited = (self.released.contains(&id) && !self.ended.contains(&id)).then_some(id);
        self.running.get(&id).copied().or(inherited).ok_or("no such command is running")
    }

    fn finished(&mut self, id: RecordId) -> Result<RecordId, &'static str> {
        let record = self.running(id)?;
        self.running.remove(&id);
        self.ended.insert(id);
        Ok(record)
    }
}
