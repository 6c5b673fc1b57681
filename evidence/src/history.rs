//! What a session's own records say about who made a file or folder.

use std::cell::{Cell, OnceCell};
use std::path::Path;
use std::time::{Duration, SystemTime};

use groundstop_preflight::{Decision, SessionFacts};

use crate::{Filter, Log, Record};

/// Older commands than these are not looked at, and what they made counts as the user's.
const MAX_RECORDS: usize = 5000;
/// Searching for one name is far quicker than reading every record, but not for each of many.
const MAX_SEARCHES: usize = 8;
/// A file system's clock runs a little behind the one that dates records.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
/// How long after a command is admitted that it may make a folder, as a scaffolder does, or a file.
const FOLDER_WINDOW: Duration = Duration::from_secs(600);
const FILE_WINDOW: Duration = Duration::from_secs(30);

/// The log is read only if preflight asks, which it does only about something newer than the session.
pub struct History<'a> {
    log: Log,
    session: &'a str,
    started: SystemTime,
    searches: Cell<usize>,
    records: OnceCell<Vec<Record>>,
}

impl<'a> History<'a> {
    pub fn new(log: Log, session: &'a str, started: SystemTime) -> Self {
        Self { log, session, started, searches: Cell::new(0), records: OnceCell::new() }
    }

    fn records(&self, filter: Filter) -> impl Iterator<Item = Record> {
        let records = self.log.newest_first(&Filter { since: self.started.try_into().ok(), ..filter });
        let is_ours = |record: &Record| record.session.as_deref() == Some(self.session);
        records.into_iter().flatten().map_while(Result::ok).filter(is_ours).take(MAX_RECORDS)
    }

    /// `is_wanted` picks only records that mention `name` and began by `until`.
    fn any(&self, name: &str, until: SystemTime, is_wanted: impl Fn(&Record) -> bool) -> bool {
        self.searches.set(self.searches.get() + 1);
        if self.searches.get() <= MAX_SEARCHES {
            let filter = Filter { text: Some(name.to_owned()), until: until.try_into().ok(), ..Filter::default() };
            return self.records(filter).any(|record| is_wanted(&record));
        }
        let all = || self.records(Filter { session: Some(self.session.to_owned()), ..Filter::default() }).collect();
        self.records.get_or_init(all).iter().any(is_wanted)
    }
}

impl SessionFacts for History<'_> {
    fn started(&self) -> SystemTime {
        self.started - CLOCK_SLACK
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
