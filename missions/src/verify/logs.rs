//! The agent's transcripts and the guard's own log, read into one account of a session.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, mem, thread};

use groundstop_agents::transcript::{Act, Ending, Event, Kind, Transcript, Work};
use groundstop_evidence::{Filter, Log, Record, RecordId};
use groundstop_policies::PathChange;
use groundstop_preflight::Dialect;
use jiff::{SignedDuration, Timestamp};

use super::deeds::{Deed, Reckoner, excerpt};
use super::material::{Journal, Step};
use super::report::{Compaction, Evidence, Line, TranscriptFile};
use super::rulebook::Rulebook;
use super::{Error, sha256_of};

/// Past this many actions that changed something, the report says that it is incomplete.
pub const MAX_DEEDS: usize = 100_000;
/// Of the actions that only ran unreadable code, the latest are kept, to suggest who made an unlogged change.
const MAX_OPAQUE: usize = 5_000;
const MAX_LISTED: usize = 20;
/// Events cross between threads in batches of at most this many lines, or of one large one.
const BATCH: usize = 64;
const LARGE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Logs {
    pub files: Vec<TranscriptFile>,
    pub deeds: Vec<Deed>,
    pub opaque: VecDeque<Deed>,
    pub compactions: Vec<Compaction>,
    pub actions: u64,
    pub last_time: Option<Timestamp>,
    /// What could not be read, and the first few of it.
    pub gaps: u64,
    pub first_gaps: Vec<Evidence>,
    pub records: usize,
    pub unreadable_records: u64,
    /// What the guard blocked or refused.
    pub stopped: Vec<Evidence>,
    /// Kept only for an audit.
    pub journal: Option<Journal>,
    /// The session's records that no transcript has told of yet.
    unmatched: HashMap<RecordId, Logged>,
    subagents: BTreeSet<String>,
}

/// As much of a record as is needed.
struct Logged {
    time: Timestamp,
    cwd: Option<PathBuf>,
    work: Work,
    ending: Ending,
}

impl Logged {
    fn of(record: Record) -> Self {
        let ending = match record.exit_status {
            _ if record.verdict.is_blocked() && !record.verdict.executed => Ending::Refused,
            Some(status) => Ending::Exit(status),
            None if record.signal.is_some() || record.stopped.is_some() => Ending::Failed,
            None => Ending::Unknown,
        };
        Self { time: record.time, cwd: record.cwd.map(PathBuf::from), work: work_in(record.command), ending }
    }
}

/// The log spells a file tool's call as a command.
fn work_in(text: String) -> Work {
    let is_tool = ["write_file ", "edit_file ", "delete ", "move "].iter().any(|tool| text.starts_with(tool));
    let words = is_tool.then(|| shell_words::split(&text).ok()).flatten().unwrap_or_default();
    let change = |path: &str, how| (PathBuf::from(path), how);
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["write_file" | "edit_file", .., path] => Work::Files(vec![change(path, PathChange::DirectEdit)]),
        ["delete", .., path] => Work::Files(vec![change(path, PathChange::Delete)]),
        ["move", from, to] => Work::Files(vec![change(from, PathChange::Delete), change(to, PathChange::DirectEdit)]),
        _ if text.trim_start().starts_with("*** Begin Patch") => Work::Patch(text),
        _ => Work::Command(text, Dialect::Bash),
    }
}

impl Logs {
    /// Comes first, because a record knows better than a transcript whether a command was blocked.
    pub fn read_records(&mut self, log: &Log, filter: &Filter) -> Result<(), Error> {
        let mut records = log.newest_first(filter)?;
        for record in records.by_ref() {
            let record = record?;
            if record.session != filter.session {
                continue;
            }
            self.records += 1;
            let stopped = |ending: String| {
                let (time, text) = (record.time, excerpt(&record.command));
                Evidence::Command { text, time, ending, line: None, record: Some(record.id) }
            };
            if record.verdict.is_blocked() && !record.verdict.executed {
                self.stopped.push(stopped("blocked".to_owned()));
            } else if let Some(refused) = record.refused.first() {
                self.stopped.push(stopped(format!("the backstop refused a change to {}", refused.path)));
            }
            if record.undoes.is_none() {
                self.unmatched.insert(record.id, Logged::of(record));
            }
        }
        self.stopped.reverse();
        self.unreadable_records = records.unreadable_lines();
        Ok(())
    }

    /// Whoever ran a required test under the guard in this repository, it counts.
    pub fn read_test_runs(
        &mut self,
        log: &Log,
        filter: &Filter,
        reckoner: &mut Reckoner<'_>,
        book: &Rulebook,
    ) -> Result<(), Error> {
        let mut found = Vec::new();
        for record in log.newest_first(filter)?.take(MAX_OPAQUE) {
            let record = record?;
            let (id, logged) = (record.id, Logged::of(record));
            if matches!(logged.ending, Ending::Exit(_)) && self.deeds.iter().all(|deed| deed.record != Some(id)) {
                let deed = logged.deed(id, reckoner, book);
                if !deed.effects.trials.is_empty() {
                    self.journal.iter_mut().for_each(|journal| journal.add(logged.step(false)));
                    found.push(deed);
                }
            }
        }
        self.deeds.extend(found.into_iter().map(Deed::for_its_tests));
        Ok(())
    }

    pub fn read_transcripts(
        &mut self,
        root: &Transcript,
        reckoner: &mut Reckoner<'_>,
        book: &mut Rulebook,
    ) -> Result<(), Error> {
        let relatives = root.relatives();
        let unusable = |cause| Error::Transcript { path: root.path.clone(), cause };
        // What was said before a fork still binds it. What was done then is that session's own.
        let inherited = relatives.ancestors.iter().map(|(file, left_at)| (file, Some(*left_at)));
        for (file, before) in inherited.chain([root].into_iter().chain(&relatives.subagents).map(|file| (file, None))) {
            let (index, mut clock) = (self.files.len(), file.started);
            self.files.push(TranscriptFile { path: file.path.display().to_string(), bytes: 0, sha256: None });
            let read = streamed(file, before, |Event { line, time, kind }| {
                // Lines that bear no time, or the same one, stay in order.
                let time = time.filter(|time| *time > clock || matches!(kind, Kind::Act(_)));
                let time = time.unwrap_or_else(|| clock.saturating_add(SignedDuration::from_nanos(1)).unwrap_or(clock));
                clock = clock.max(time);
                match kind {
                    Kind::Prompt(text) if file.parent.is_none() || file == root => book.add_prompt(time, &text),
                    Kind::Unreadable(problem) => self.gap(index, line, problem),
                    _ if before.is_some() => {}
                    Kind::Act(act) => self.act(root, file, (index, line), time, act, reckoner, book),
                    Kind::Compaction => self.compactions.push(Compaction { time, line: self.line(index, line) }),
                    Kind::Subagent(thread) => self.subagents.extend([thread]),
                    Kind::Prompt(_) => {}
                }
            });
            self.last_time = self.last_time.max(Some(clock));
            match read {
                Ok((bytes, sha256)) => (self.files[index].bytes, self.files[index].sha256) = (bytes, sha256),
                Err(cause) if file == root => return Err(unusable(cause)),
                Err(cause) => self.gap(index, 1, cause.to_string()),
            }
        }
        self.compactions.sort_by_key(|compaction| compaction.time);
        let is_found =
            |thread: &String| *thread == root.thread || relatives.subagents.iter().any(|it| it.thread == *thread);
        let lost = mem::take(&mut self.subagents).into_iter().filter(|thread| !is_found(thread));
        for thread in relatives.missing.iter().cloned().chain(lost) {
            self.gap(relatives.ancestors.len(), 1, format!("the file of its thread {thread} is missing or unreadable"));
        }
        Ok(())
    }

    #[allow(clippy::too_many_arguments, reason = "it is the body of the loop above")]
    fn act(
        &mut self,
        root: &Transcript,
        file: &Transcript,
        line: (usize, u64),
        time: Timestamp,
        act: Act,
        reckoner: &mut Reckoner<'_>,
        book: &Rulebook,
    ) {
        self.actions += 1;
        let started = act.started.map_or(time, |started| started.min(time));
        let id = match &act.call_id {
            _ if self.unmatched.is_empty() => None,
            Some(call) => Some(RecordId::of_call(root.agent, &root.session, call)),
            // A script's command has no id, but the hook saw its text.
            None => {
                let alike = self.unmatched.iter().filter(|(_, it)| it.time >= started && it.work == act.work);
                alike.min_by_key(|(_, it)| it.time).map(|(id, _)| *id)
            }
        };
        let logged = id.and_then(|id| self.unmatched.remove(&id));
        let (record, started) =
            (id.filter(|_| logged.is_some()), logged.as_ref().map_or(started, |it| it.time.min(started)));
        let (work, cwd, ending) = match logged {
            // An MCP tool's effects are known only from its record.
            Some(logged) if matches!(act.work, Work::Tool(_)) => (logged.work, logged.cwd, logged.ending),
            Some(logged) if logged.ending == Ending::Refused || act.ending == Ending::Unknown => {
                (act.work, act.cwd, logged.ending)
            }
            _ => (act.work, act.cwd, act.ending),
        };
        let folder = file.cwd.as_deref().unwrap_or(reckoner.root).join(cwd.unwrap_or_default());
        let effects = reckoner.effects(book, &work, &folder.components().collect::<PathBuf>());
        if let Some(journal) = &mut self.journal {
            journal.add(Step { started, cwd: reckoner.here(&folder), work, ending, is_the_agents: true });
        }
        self.keep(Deed { started, ended: time, line: Some(line), record, ending, effects });
    }

    /// Takes in the records of which no transcript told.
    pub fn finish(&mut self, reckoner: &mut Reckoner<'_>, book: &Rulebook) {
        let mut rest: Vec<_> = mem::take(&mut self.unmatched).into_iter().collect();
        rest.sort_by_key(|(id, logged)| (logged.time, *id));
        for (id, logged) in rest {
            self.actions += 1;
            self.journal.iter_mut().for_each(|journal| journal.add(logged.step(true)));
            self.keep(logged.deed(id, reckoner, book));
        }
        self.deeds.sort_by_key(|deed| deed.started);
    }

    fn keep(&mut self, deed: Deed) {
        if deed.effects.is_specific() {
            if self.deeds.len() < MAX_DEEDS {
                self.deeds.push(deed);
            } else {
                let (file, line) = deed.line.unwrap_or_default();
                self.gap(file, line, format!("more than {MAX_DEEDS} actions before it changed files"));
            }
        } else if deed.effects.opaque {
            self.opaque.drain(..self.opaque.len().saturating_sub(MAX_OPAQUE));
            self.opaque.push_back(deed);
        }
    }

    fn gap(&mut self, file: usize, line: u64, problem: String) {
        self.gaps += 1;
        if self.first_gaps.len() < MAX_LISTED {
            self.first_gaps.push(Evidence::Line { line: self.line(file, line), problem });
        }
    }

    fn line(&self, file: usize, number: u64) -> Line {
        Line { file: self.files.get(file).map(|file| file.path.clone()).unwrap_or_default(), number }
    }

    pub fn was_stopped(&self, id: RecordId) -> bool {
        self.stopped.iter().any(|it| matches!(it, Evidence::Command { record, .. } if *record == Some(id)))
    }

    pub fn evidence(&self, deed: &Deed) -> Evidence {
        let ending = match deed.ending {
            Ending::Exit(status) => format!("exit {status}"),
            Ending::Failed => "failed".to_owned(),
            Ending::Refused => "blocked".to_owned(),
            Ending::Unknown => "no result on record".to_owned(),
        };
        let line = deed.line.map(|(file, number)| self.line(file, number));
        Evidence::Command { text: deed.effects.text.clone(), time: deed.started, ending, line, record: deed.record }
    }
}

impl Logged {
    fn step(&self, is_the_agents: bool) -> Step {
        let cwd = self.cwd.clone().unwrap_or_default();
        Step { started: self.time, cwd, work: self.work.clone(), ending: self.ending, is_the_agents }
    }

    /// The log does not say when a command ended.
    fn deed(&self, id: RecordId, reckoner: &mut Reckoner<'_>, book: &Rulebook) -> Deed {
        let cwd: &Path = self.cwd.as_deref().unwrap_or(reckoner.root);
        let effects = reckoner.effects(book, &self.work, cwd);
        Deed { started: self.time, ended: self.time, line: None, record: Some(id), ending: self.ending, effects }
    }
}

/// Another thread parses the lines while this one works out what they did. Returns the bytes read, and their hash.
fn streamed(file: &Transcript, before: Option<u64>, each: impl FnMut(Event)) -> io::Result<(u64, Option<String>)> {
    let (sender, batches) = mpsc::sync_channel::<Vec<Event>>(4);
    thread::scope(|scope| {
        let reading = thread::Builder::new().spawn_scoped(scope, move || {
            let mut batch = Vec::new();
            let bytes = file.read(before, |event| {
                let is_large = match &event.kind {
                    Kind::Prompt(text) | Kind::Act(Act { work: Work::Command(text, _) | Work::Patch(text), .. }) => {
                        text.len() > LARGE_BYTES
                    }
                    _ => false,
                };
                batch.push(event);
                if is_large || batch.len() >= BATCH {
                    sender.send(mem::take(&mut batch)).ok();
                }
            })?;
            sender.send(batch).ok();
            drop(sender);
            Ok((bytes, sha256_of(&file.path, bytes)))
        })?;
        batches.into_iter().flatten().for_each(each);
        reading.join().unwrap_or_else(|_| Err(io::Error::other("its reader panicked")))
    })
}
