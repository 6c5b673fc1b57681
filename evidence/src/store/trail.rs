//! What a command's journal tells of how its files came to be.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::journal::{Note, Was};
use super::{JOURNAL, Store};
use crate::RecordId;

/// What a command found at a path that it went on to change.
#[derive(Clone, Copy)]
pub(crate) enum Past {
    Nothing,
    /// A file that was last written at this time, or a folder that was made then.
    Version(SystemTime),
}

pub(crate) struct Trail {
    /// By the file system's clock.
    pub last_noted: SystemTime,
    pub has_ended: bool,
    found: HashMap<PathBuf, Past>,
    /// What it moved here is older than it looks, if it came from another disk.
    arrivals: HashSet<PathBuf>,
}

impl Store {
    pub(crate) fn trail(&self, id: RecordId) -> Option<Trail> {
        let folder = self.marker(id).exists().then(|| self.folder_of(id).ok())??;
        let written = |name: &str| fs::metadata(folder.join(name)).and_then(|file| file.modified()).ok();
        let (found, arrivals) = Default::default();
        let mut trail = Trail { last_noted: written(JOURNAL)?, has_ended: false, found, arrivals };
        for note in self.notes(id).ok()?? {
            match note {
                Note::Before { path, was } => {
                    let past = match was {
                        Was::Absent | Was::Link { .. } => Past::Nothing,
                        Was::Folder { identity, .. } => Past::Version(identity.born()),
                        Was::File { identity, .. } => {
                            Past::Version(written(&identity.file_name())?.max(identity.born()))
                        }
                    };
                    trail.found.entry(path.0).or_insert(past);
                }
                // Tools fill a folder under another name, and then put it in its place.
                Note::Moved { from, to, .. } if !matches!(trail.found.get(&from.0), Some(Past::Nothing)) => {
                    trail.arrivals.insert(to.0);
                }
                Note::Left(_) => trail.has_ended = true,
                _ => {}
            }
        }
        Some(trail)
    }
}

impl Trail {
    /// `None` if the command is not known to have written `path` at `time`.
    pub fn past(&self, path: &Path, time: SystemTime) -> Option<Past> {
        // What is older than its folder was moved there.
        let is_new_folder = |at: &Path| {
            matches!(self.found.get(at), Some(Past::Nothing))
                && fs::symlink_metadata(at).and_then(|folder| folder.created()).is_ok_and(|born| born <= time)
        };
        let past =
            self.found.get(path).copied().or_else(|| path.ancestors().any(is_new_folder).then_some(Past::Nothing));
        past.filter(|_| !path.ancestors().any(|at| self.arrivals.contains(at)))
    }
}
