//! What an agent's own records say about who made a file or folder.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use groundstop_preflight::{Decision, SessionFacts};

use crate::store::{Past, Trail};
use crate::{Filter, Log, Places, Record, RecordId, Store};

/// Older commands than these are not looked at, and what they made counts as the user's.
const MAX_RECORDS: usize = 5000;
/// Searching for one name is far quicker than reading every record, but not for each of many.
const MAX_SEARCHES: usize = 8;
/// A file system's clock runs a little behind the one that dates records.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
/// How long after a command is admitted that it may make a folder, as a scaffolder does, or a file.
const FOLDER_WINDOW: Duration = Duration::from_secs(600);
const FILE_WINDOW: Duration = Duration::from_secs(30);
/// An agent that names no session is known by its records of this long in the workspace.
const WORKING_DAY: Duration = Duration::from_secs(12 * 3600);
/// Of the commands that began before a change, only this many are asked whether it was theirs.
const MAX_CANDIDATES: usize = 16;
/// How many earlier versions of a file are traced.
const MAX_VERSIONS: usize = 200;

/// The log is read only if preflight asks, which it does only about something newer than the session.
pub struct History<'a> {
    places: &'a Places,
    log: Log,
    agent: &'a str,
    /// Its id, and when it began.
    session: Option<(&'a str, SystemTime)>,
    workspace: &'a Path,
    searches: Cell<usize>,
    records: OnceCell<Vec<Record>>,
    trails: RefCell<HashMap<RecordId, Option<Trail>>>,
}

impl<'a> History<'a> {
    pub fn new(
        places: &'a Places,
        agent: &'a str,
        session: Option<(&'a str, SystemTime)>,
        workspace: &'a Path,
    ) -> Self {
        let (searches, records, trails) = Default::default();
        Self { places, log: Log::new(places), agent, session, workspace, searches, records, trails }
    }

    fn since(&self) -> SystemTime {
        self.session.map_or_else(|| SystemTime::now() - WORKING_DAY, |(_, started)| started)
    }

    fn read(&self, filter: &Filter) -> impl Iterator<Item = Record> + use<'_, 'a> {
        self.log.newest_first(filter).into_iter().flatten().map_while(Result::ok)
    }

    fn own_records(&self, filter: Filter) -> impl Iterator<Item = Record> {
        let session = self.session.map(|(id, _)| id);
        let is_ours = move |record: &Record| {
            record.session.as_deref() == session && (session.is_some() || record.agent == self.agent)
        };
        self.read(&Filter { since: self.since().try_into().ok(), ..filter }).filter(is_ours).take(MAX_RECORDS)
    }

    /// Newest first.
    fn records(&self) -> &[Record] {
        self.records.get_or_init(|| {
            let session = self.session.map(|(id, _)| id.to_owned());
            let project = session.is_none().then(|| PathBuf::from(self.workspace));
            self.own_records(Filter { session, project, ..Filter::default() }).collect()
        })
    }

    /// `is_wanted` picks only records that mention `name` and began by `until`.
    fn any(&self, name: &str, until: SystemTime, is_wanted: impl Fn(&Record) -> bool) -> bool {
        self.searches.set(self.searches.get() + 1);
        if self.searches.get() <= MAX_SEARCHES {
            let filter = Filter { text: Some(name.to_owned()), until: until.try_into().ok(), ..Filter::default() };
            return self.own_records(filter).any(|record| is_wanted(&record));
        }
        self.records().iter().any(is_wanted)
    }

    /// What was at `path` before the one of `records` that changed it at `time`, and was still at work at `until`.
    fn past(&self, records: &[Record], path: &Path, time: SystemTime, until: SystemTime) -> Option<Past> {
        let later = records.partition_point(|record| SystemTime::from(record.time) > time + CLOCK_SLACK);
        let mut trails = self.trails.borrow_mut();
        // What an undo puts back is as much the user's as it was before.
        records[later..].iter().take(MAX_CANDIDATES).filter(|record| record.undoes.is_none()).find_map(|record| {
            let trail = trails.entry(record.id).or_insert_with(|| Store::new(self.places).trail(record.id)).as_ref()?;
            let unseen = if trail.has_ended { Duration::ZERO } else { FILE_WINDOW };
            let past = (until <= trail.last_noted + unseen).then(|| trail.past(path, time))?;
            // The clock's slack lets in the next command, which found the file as it is asked about.
            past.filter(|past| !matches!(past, Past::Version(earlier) if *earlier >= time))
        })
    }
}

impl SessionFacts for History<'_> {
    fn started(&self) -> Option<SystemTime> {
        self.session.map(|(_, started)| started - CLOCK_SLACK)
    }

    fn saw_made(&self, path: &Path, mut changed: SystemTime) -> bool {
        for _ in 0..MAX_VERSIONS {
            let is_recent = changed + CLOCK_SLACK >= self.since();
            match is_recent.then(|| self.past(self.records(), path, changed, changed)).flatten() {
                Some(Past::Nothing) => return true,
                Some(Past::Version(earlier)) => changed = earlier,
                None => break,
            }
        }
        false
    }

    fn saw_made_at_once(&self, path: &Path, born: SystemTime, changed: SystemTime) -> bool {
        let (since, until) = ((born - FOLDER_WINDOW).try_into().ok(), (born + CLOCK_SLACK).try_into().ok());
        let filter = Filter { since, until, project: Some(self.workspace.into()), ..Filter::default() };
        self.past(&self.read(&filter).take(MAX_CANDIDATES).collect::<Vec<_>>(), path, born, changed).is_some()
    }

    /// The backstop saw the session make it, or it came to be just after a command of the session that names it.
    fn made(&self, path: &Path, born: SystemTime) -> bool {
        let (name, is_folder) = (path.file_name().unwrap_or_default().to_string_lossy(), path.is_dir());
        let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
        self.any(&name, born + CLOCK_SLACK, |record| {
            let Record { command, verdict, .. } = record;
            let names_it = |(at, _): (usize, &str)| {
                !command[..at].ends_with(is_in_name) && !command[at + name.len()..].starts_with(is_in_name)
            };
            // Editing a file can give it a new birth time too, but that is never plainly allowed.
            // What the user let it destroy was theirs, and still is once it has been restored.
            let could_have = if is_folder {
                !verdict.is_blocked() && record.allowed_by.is_none()
            } else {
                verdict.decision == Decision::Allowed && !verdict.opaque
            };
            let delay = (born + CLOCK_SLACK).duration_since(record.time.into());
            delay.is_ok() && record.made.iter().any(|made| Path::new(made) == path)
                || could_have
                    && delay.is_ok_and(|delay| delay <= if is_folder { FOLDER_WINDOW } else { FILE_WINDOW })
                    && command.match_indices(&*name).any(names_it)
        })
    }
}
