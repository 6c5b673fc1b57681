//! Which records an undo is about.

use std::collections::HashSet;
use std::path::Path;

use groundstop_evidence::{Entry, Event, Filter, Layer, Log, Plan, Record, RecordId, Store};
use groundstop_preflight::Verdict;

use super::{Error, Request};
use crate::gate::{Caller, Setting};

pub enum Target {
    /// The newest command in this project that changed something and has not been undone.
    Last,
    /// By its id, or the start of it.
    Record(String),
    /// Every command of a session: by its id or the start of it, else the last command's.
    Session(Option<String>),
}

/// Whose saves the caller may touch.
#[derive(PartialEq, Eq)]
pub enum Reach {
    Everything,
    /// An agent that names no session has its own sessionless records in this workspace.
    Session {
        agent: String,
        session: Option<String>,
    },
}

struct Chooser<'a> {
    log: &'a Log,
    store: &'a Store,
    request: &'a Request,
    /// What the undos met so far have undone. One that was undone in turn does not count.
    undone: HashSet<RecordId>,
    /// Undos that stopped half-way, newest first. The next one takes them back before it starts afresh.
    interrupted: Vec<Record>,
}

/// The records, newest first, and the plan for them.
pub(super) fn choose(log: &Log, store: &Store, request: &Request) -> Result<(Vec<Record>, Plan), Error> {
    let chooser = || Chooser { log, store, request, undone: HashSet::new(), interrupted: Vec::new() };
    match &request.target {
        Target::Last => chooser().last(),
        Target::Record(prefix) => chooser().record(prefix),
        Target::Session(Some(prefix)) => chooser().session(prefix),
        Target::Session(None) => {
            let own = if let Reach::Session { session, .. } = &request.reach { session.clone() } else { None };
            let last = || Ok::<_, Error>(chooser().last()?.0.pop().and_then(|record| record.session));
            let session = own.map_or_else(last, |own| Ok(Some(own)))?;
            chooser().session(&session.ok_or_else(|| refused("the last command belongs to no session"))?)
        }
    }
}

fn refused(cause: impl Into<String>) -> Error {
    Error::Refused(cause.into())
}

impl Chooser<'_> {
    fn last(mut self) -> Result<(Vec<Record>, Plan), Error> {
        for record in self.log.newest_first(&Filter::default())? {
            let record = record?;
            if self.is_open(&record) && self.is_here(&record) && !self.store.was_idle(record.id) {
                let (records, plan) = self.plan(vec![record])?;
                if !plan.steps.is_empty() {
                    return Ok((records, plan));
                }
            }
        }
        let touches = |id| self.request.paths.iter().any(|path| self.store.touches(id, path));
        if !self.request.paths.is_empty()
            && let Some(record) = self.unrecorded(touches)?.into_iter().next()
        {
            return self.plan(vec![record]);
        }
        Err(refused(match (&self.request.reach, self.request.paths.is_empty()) {
            (_, false) => "there is nothing to undo at that path",
            (Reach::Session { .. }, _) => "there is nothing to undo in this session",
            (Reach::Everything, _) => "there is nothing to undo in this project; `groundstop log` has every id",
        }))
    }

    fn record(mut self, prefix: &str) -> Result<(Vec<Record>, Plan), Error> {
        const MOST_CANDIDATES: usize = 64;
        let found = self.log.find(prefix, MOST_CANDIDATES)?;
        if let Some((id, entries)) = found.first_key_value().filter(|_| found.len() == 1)
            && entries.last().is_some_and(|entry| matches!(entry.event, Event::Forgotten { .. }))
        {
            return Err(refused(format!("the record {id} and the files that it saved were erased by `forget`")));
        }
        let found = found.into_values().filter_map(Record::fold);
        let mut found: Vec<_> = found.filter(|record| self.is_in_reach(record)).collect();
        if found.is_empty() {
            found = self.unrecorded(|id| id.to_string().starts_with(prefix))?;
        }
        let whose = if self.request.reach == Reach::Everything { "" } else { " of this session" };
        let wanted =
            found.pop().ok_or_else(|| refused(format!("no record{whose} has an id that starts with {prefix}")))?;
        if let Some(other) = found.pop() {
            return Err(refused(format!("several ids start with {prefix}, such as {} and {}", other.id, wanted.id)));
        }
        for record in self.log.newest_first(&Filter { since: Some(wanted.time), ..Filter::default() })? {
            self.is_open(&record?);
        }
        // An undo that stopped half-way can be asked for by its own id.
        self.interrupted.retain(|record| record.id != wanted.id);
        if self.undone.contains(&wanted.id) && self.request.paths.is_empty() {
            return Ok((vec![wanted], Plan::default()));
        }
        self.plan(vec![wanted])
    }

    fn session(mut self, prefix: &str) -> Result<(Vec<Record>, Plan), Error> {
        let (mut sessions, mut wanted) = (HashSet::new(), Vec::new());
        for record in self.log.newest_first(&Filter::default())? {
            let record = record?;
            let session = record.session.as_ref().filter(|id| id.starts_with(prefix) && self.is_in_reach(&record));
            sessions.extend(session.cloned());
            if self.is_open(&record) && session.is_some() {
                wanted.push(record);
            }
        }
        if sessions.contains(prefix) {
            wanted.retain(|record| record.session.as_deref() == Some(prefix));
        } else if sessions.len() != 1 {
            let how_many =
                if sessions.is_empty() { "no session has an id that starts" } else { "several sessions start" };
            return Err(refused(format!("{how_many} with {prefix}")));
        }
        self.plan(wanted)
    }

    /// Stand-ins for records that damage has taken from the log, though their saves remain. Newest first. Nothing tells
    /// whose they were, so they are for the person only.
    fn unrecorded(&self, is_wanted: impl Fn(RecordId) -> bool) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        let saves = if self.request.reach == Reach::Everything { self.store.newest_first() } else { Vec::new() };
        for (id, saved) in saves.into_iter().filter(|&(id, _)| is_wanted(id)) {
            if self.log.find(&id.to_string(), 1)?.into_values().find_map(Record::fold).is_none() {
                let (caller, verdict) = (Caller::new("unknown", Layer::Cli), Verdict::from_findings(Vec::new()));
                let judgement = caller.judgement(None, Setting::default(), "(its record is lost)", &verdict);
                let time = saved.try_into().unwrap_or_default();
                records.extend(Record::fold([Entry { id, time, event: Event::Decision(Box::new(judgement)) }]));
            }
        }
        Ok(records)
    }

    /// Takes in the next older record, and says whether it is a command that could be undone.
    fn is_open(&mut self, record: &Record) -> bool {
        if self.undone.contains(&record.id) {
            return false;
        }
        match &record.undoes {
            Some(records) if record.exit_status == Some(0) => self.undone.extend(records),
            Some(_) if self.store.holds(record.id) && self.is_in_reach(record) => self.interrupted.push(record.clone()),
            Some(_) => {}
            None => return self.is_in_reach(record) && (record.saves_expired || self.store.holds(record.id)),
        }
        false
    }

    fn is_in_reach(&self, record: &Record) -> bool {
        match &self.request.reach {
            Reach::Everything => true,
            Reach::Session { agent, session } => {
                let is_here = || record.workspace.as_deref() == self.request.workspace.root.to_str();
                record.agent == *agent && record.session == *session && (session.is_some() || is_here())
            }
        }
    }

    /// A path says where by itself, and so does an agent's session.
    fn is_here(&self, record: &Record) -> bool {
        let root = &self.request.workspace.root;
        let touches = |place: &Path| self.store.touches(record.id, place);
        let in_project = record.workspace.as_deref().is_some_and(|workspace| root == Path::new(workspace));
        if self.request.paths.is_empty() {
            self.request.reach != Reach::Everything || in_project || touches(root)
        } else {
            record.saves_expired && in_project || self.request.paths.iter().any(|path| touches(path))
        }
    }

    fn plan(&self, wanted: Vec<Record>) -> Result<(Vec<Record>, Plan), Error> {
        if let Some(Record { id, .. }) = wanted.iter().find(|record| record.saves_expired) {
            return Err(refused(format!(
                "the files that {id} saved have expired; a newer command can be undone by its id"
            )));
        }
        for record in wanted.iter().filter(|_| self.request.paths.is_empty()) {
            record.saved.map_or(Ok(()), |saved| self.store.check_journal(record.id, saved))?;
        }
        let is_about_them =
            |undo: &&Record| undo.undoes.iter().flatten().any(|id| wanted.iter().any(|record| record.id == *id));
        let mut records: Vec<_> = self.interrupted.iter().filter(is_about_them).cloned().collect();
        records.extend(wanted);
        let ids: Vec<_> = records.iter().map(|record| record.id).collect();
        Ok((records, self.store.plan(&ids, &self.request.paths)?))
    }
}
