//! What the supervisor has to show for one command: its saves, and its refusals on the record and on standard error.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use groundstop_evidence::{Event, Need, RawPath, RecordId, Refused};
use groundstop_policies::{BUILT_IN, why_final};
use groundstop_preflight::{printable, without_seals};

use super::bystanders::Bystanders;
use crate::approve::{self, Cleared, Pardons};
use crate::gate::{self, Relay};
use crate::saves::Saver;

/// How many refusals, and how many things made outside the workspace, one record lists.
const MAX_LISTED: usize = 100;
/// More than a file system's clock runs behind.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

pub(super) struct Ledger<'a> {
    id: RecordId,
    started: SystemTime,
    relay: Option<&'a dyn Relay>,
    saver: Saver<'a>,
    pub pardons: Pardons<'a>,
    pub bystanders: Bystanders,
    pub has_unrecorded_saves: bool,
    listed: HashSet<PathBuf>,
    unlisted: u64,
    made: usize,
}

impl<'a> Ledger<'a> {
    pub fn new(id: RecordId, relay: Option<&'a dyn Relay>, cleared: Cleared) -> Self {
        let saver = Saver::new(id, relay);
        Self {
            id,
            started: SystemTime::now(),
            relay,
            saver,
            pardons: Pardons::new(id, relay, cleared),
            bystanders: Bystanders::default(),
            has_unrecorded_saves: false,
            listed: HashSet::new(),
            unlisted: 0,
            made: 0,
        }
    }

    pub fn saver(&mut self) -> &mut Saver<'a> {
        self.has_unrecorded_saves = true;
        &mut self.saver
    }

    /// Whether the file may have come to be since the command began.
    pub fn is_as_young(&self, file: &Path) -> bool {
        file.symlink_metadata().and_then(|file| file.created()).is_ok_and(|born| born + CLOCK_SLACK > self.started)
    }

    pub fn refused(&mut self, program: &Path, operation: &str, path: &Path, rule: &str, cause: Option<io::Error>) {
        if self.listed.contains(path) {
            return;
        }
        if self.listed.len() == MAX_LISTED {
            self.unlisted += 1;
            return;
        }
        self.listed.insert(path.to_owned());
        let known = BUILT_IN.rules.iter().find(|known| known.id == rule);
        let refused = Refused {
            program: program.to_string_lossy().into_owned(),
            operation: operation.to_owned(),
            path: without_seals(&path.to_string_lossy()),
            rule: rule.to_owned(),
            boundary: known.and_then(|rule| rule.boundary()),
            quote: cause.as_ref().filter(|_| rule.starts_with("mission-")).map(ToString::to_string),
        };
        let unrecorded = self.record(Event::Refused(refused.clone())).err();
        if self.listed.len() == 1 {
            let boundary = refused.boundary.map(|boundary| format!("<{boundary}> ")).unwrap_or_default();
            let reason = known.map_or(rule, |rule| &rule.summary);
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            let next_step = match known {
                Some(known) if rule.starts_with("backstop-") || rule.starts_with("mission-") => &*known.next_step,
                _ if rule == "outside-repository" => "Keep to the workspace, or ask the user to run this themselves.",
                _ => "Leave it as it is, or ask the user to run this themselves.",
            };
            let can_be_allowed = unrecorded.is_none() && why_final(rule, refused.boundary).is_none();
            let mut lines = vec![
                format!(
                    "groundstop: REFUSED while the command ran: {} tried to {operation} {}",
                    refused.program, refused.path
                ),
                format!("  {boundary}{reason}{cause}"),
                format!("  {next_step}"),
                match unrecorded {
                    None => format!("  Further refusals are only recorded: groundstop show {}", self.id),
                    Some(error) => format!("  This could not be recorded: {error}"),
                },
            ];
            if can_be_allowed {
                lines.insert(3, format!("  {}", approve::offer(self.id)));
            }
            let text: String = lines.iter().map(|line| format!("{}\n", printable(line))).collect();
            io::stderr().write_all(text.as_bytes()).ok();
        }
    }

    /// Without this on the record, later commands take `path` for the user's.
    pub fn made_outside(&mut self, path: &Path) {
        if let Some(path) = path.to_str().filter(|_| self.made < MAX_LISTED) {
            self.made += 1;
            self.record(Event::Made { paths: vec![path.to_owned()] }).ok();
        }
    }

    /// Brings the record up to date. What is saved can be restored without this.
    pub fn settle(&mut self) {
        if self.unlisted > 0 {
            let count = std::mem::take(&mut self.unlisted);
            self.record(Event::MoreRefused { count }).ok();
        }
        for path in self.bystanders.take_edited() {
            self.saver.prepare(&[Need::Newer(RawPath(path))]).ok();
        }
        if std::mem::take(&mut self.has_unrecorded_saves) {
            self.saver.finish().ok();
        }
    }

    fn record(&self, event: Event) -> io::Result<()> {
        gate::add_to_record(self.id, self.relay, event)
    }
}
