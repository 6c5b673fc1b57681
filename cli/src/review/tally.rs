//! Sums over the whole log, kept up to date one record at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use groundstop_evidence::{Leave, Record, RecordId};
use groundstop_preflight::Decision;
use jiff::Timestamp;

/// Records are counted in slots this long. Every time zone's hours begin on one.
pub const SLOT_SECONDS: i64 = 300;

#[derive(Default)]
pub struct Tally {
    /// By the second at which each begins.
    pub slots: BTreeMap<i64, Slot>,
    pub sessions: HashMap<String, Session>,
    pub agents: BTreeSet<String>,
    pub projects: BTreeSet<String>,
    /// For each approval, the record that used it up.
    pub uses: HashMap<RecordId, RecordId>,
    /// For each record, the undos of it that got through.
    undos: HashMap<RecordId, BTreeSet<(Timestamp, RecordId)>>,
}

#[derive(Default)]
pub struct Slot {
    pub decisions: Counts,
    pub rules: HashMap<String, Counts>,
}

#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub agent: String,
    pub project: Option<String>,
    pub first: Timestamp,
    pub last: Timestamp,
    pub decisions: Counts,
}

#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub blocked: i64,
    pub caution: i64,
    pub allowed: i64,
}

impl Counts {
    pub fn of(&mut self, decision: Decision) -> &mut i64 {
        match decision {
            Decision::Blocked => &mut self.blocked,
            Decision::Caution => &mut self.caution,
            Decision::Allowed => &mut self.allowed,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.blocked += more.blocked;
        self.caution += more.caution;
        self.allowed += more.allowed;
    }

    pub fn total(self) -> i64 {
        self.blocked + self.caution + self.allowed
    }
}

/// The page counts a command as blocked too if the backstop stopped part of it.
pub fn decision(record: &Record) -> Decision {
    if record.refused.is_empty() { record.verdict.decision } else { Decision::Blocked }
}

/// The rules that held the record back, each once, with the strictest decision that it gave.
pub fn rules(record: &Record) -> BTreeMap<&str, Decision> {
    let found = record.verdict.findings.iter().rev().map(|finding| (finding.rule.as_str(), finding.decision));
    let refused = record.refused.iter().map(|refused| (refused.rule.as_str(), Decision::Blocked));
    found.chain(refused).filter(|(_, decision)| *decision != Decision::Allowed).collect()
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        self.count(record, 1);
        for (known, name) in [(&mut self.agents, Some(&record.agent)), (&mut self.projects, record.workspace.as_ref())]
        {
            if let Some(name) = name.filter(|name| !known.contains(*name)) {
                known.insert(name.clone());
            }
        }
        if let Some(Leave::Once(grant)) = &record.allowed_by {
            self.uses.insert(grant.approval.id, record.id);
        }
        for undone in record.undoes.iter().flatten().filter(|_| record.exit_status == Some(0)) {
            self.undos.entry(*undone).or_default().insert((record.time, record.id));
        }
    }

    /// Takes back the counts of a record that has since changed.
    pub fn remove(&mut self, record: &Record) {
        self.count(record, -1);
    }

    fn count(&mut self, record: &Record, change: i64) {
        let second = record.time.as_second();
        let slot = self.slots.entry(second - second.rem_euclid(SLOT_SECONDS)).or_default();
        *slot.decisions.of(decision(record)) += change;
        for (rule, decision) in rules(record) {
            *slot.rules.entry(rule.to_owned()).or_default().of(decision) += change;
        }
        let Some(id) = &record.session else { return };
        let session = self.sessions.entry(id.clone()).or_insert_with(|| Session {
            id: id.clone(),
            agent: record.agent.clone(),
            project: record.workspace.clone(),
            first: record.time,
            last: record.time,
            decisions: Counts::default(),
        });
        (session.first, session.last) = (session.first.min(record.time), session.last.max(record.time));
        *session.decisions.of(decision(record)) += change;
    }

    /// The undo that stands for a record: one that has not been undone in turn.
    pub fn undone_by(&self, id: RecordId) -> Option<RecordId> {
        let newest = |id| self.undos.get(&id)?.last().map(|(_, undo)| *undo);
        // Each undo of an undo turns the answer round. A damaged log could make the row endless.
        let turns = std::iter::successors(newest(id), |undo| newest(*undo)).take(self.undos.len()).count();
        newest(id).filter(|_| turns % 2 == 1)
    }
}
