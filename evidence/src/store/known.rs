//! What a command's journal says so far, so that nothing is saved twice.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::journal::{Identity, Note, Was};

/// How many moves of its folders a file is followed through, to see what the command left of it.
const MAX_FOLLOWED_MOVES: usize = 16;
const NOTE_BYTES: u64 = 200;

#[derive(Default)]
pub struct Known {
    pub notes: usize,
    /// The number of each path's last note, and which file or folder that was about.
    pub paths: HashMap<OsString, (usize, Option<Identity>)>,
    /// The number of the last move to each path.
    arrivals: HashMap<PathBuf, usize>,
    awaited: Vec<(PathBuf, usize)>,
    pub departures: HashMap<PathBuf, PathBuf>,
    pub moved: HashSet<Identity>,
    pub contents: HashSet<Identity>,
    /// The paths of a snapshot whose command has not ended.
    pub spares: HashSet<PathBuf>,
    /// The number of the last [`Note::Left`].
    pub finished: usize,
    /// About how much has been added since the store's size was last brought up to date.
    pub unaccounted_bytes: u64,
}

impl Known {
    pub fn of(notes: Option<Vec<Note>>) -> Self {
        let mut known = Self::default();
        notes.into_iter().flatten().for_each(|note| known.add(note));
        known
    }

    pub fn add(&mut self, note: Note) {
        self.notes += 1;
        let with_note = self.unaccounted_bytes.saturating_add(NOTE_BYTES);
        self.unaccounted_bytes = match note {
            Note::Before { was: Was::File { bytes, .. }, .. } => with_note.saturating_add(bytes),
            Note::Before { .. } | Note::Moved { .. } | Note::Awaited { .. } => with_note,
            Note::Spare { .. } | Note::Unneeded(_) | Note::Newer(_) => self.unaccounted_bytes,
            Note::Version(_) | Note::Released {} | Note::Started {} | Note::Left(_) | Note::Idle {} => 0,
        };
        match note {
            Note::Version(_) | Note::Released {} | Note::Started {} | Note::Unneeded(_) | Note::Newer(_) => {}
            Note::Spare { path } => drop(self.spares.insert(path.0)),
            Note::Before { path, was } => {
                let identity = match was {
                    Was::File { identity, .. } => {
                        self.contents.insert(identity);
                        Some(identity)
                    }
                    Was::Folder { identity, .. } => Some(identity),
                    Was::Absent | Was::Link { .. } => None,
                };
                self.paths.insert(path.0.into_os_string(), (self.notes, identity));
            }
            Note::Moved { from, to, identity } => {
                self.arrivals.insert(to.0.clone(), self.notes);
                self.departures.insert(from.0, to.0);
                self.moved.insert(identity);
            }
            Note::Awaited { path } => self.awaited.push((path.0, self.notes)),
            Note::Left(_) | Note::Idle {} => {
                self.finished = self.notes;
                self.spares.clear();
            }
        }
    }

    /// Whether undoing needs no more about `path`: it is noted, and nothing else has been moved there since.
    pub fn covers(&self, path: &Path, identity: Option<Identity>) -> bool {
        self.paths.get(path.as_os_str()).is_some_and(|&(noted, was)| {
            let arrived = || path.ancestors().any(|at| self.arrivals.get(at).is_some_and(|&moved| moved > noted));
            self.arrivals.is_empty() || was.is_some() && was == identity || !arrived()
        })
    }

    /// Where the things noted since the last finish may be now.
    pub fn unfinished_places(&self) -> HashSet<PathBuf> {
        let noted = self.paths.iter().map(|(path, (number, _))| (Path::new(path), *number));
        let arrived = self.arrivals.iter().map(|(path, number)| (path.as_path(), *number));
        let awaited = self.awaited.iter().map(|(path, number)| (path.as_path(), *number));
        let moved_on = |path: &PathBuf| {
            let (from, to) = path.ancestors().find_map(|at| self.departures.get_key_value(at))?;
            Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
        };
        let steps = if self.departures.is_empty() { 1 } else { MAX_FOLLOWED_MOVES };
        let unfinished = noted.chain(arrived).chain(awaited).filter(|(_, number)| *number > self.finished);
        let trail =
            |path: &Path| std::iter::successors(Some(path.to_owned()), move |at| (steps > 1).then(|| moved_on(at))?);
        unfinished.flat_map(|(path, _)| trail(path).take(steps)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Known;

    #[test]
    fn a_damaged_size_does_not_wrap_round() {
        let file = serde_json::json!({"identity": [1, 2, 3], "mode": 420, "bytes": u64::MAX});
        let note = serde_json::json!({"before": {"path": "/a", "was": {"file": file}}});
        let notes = serde_json::from_value(serde_json::json!([note, note])).unwrap();
        assert_eq!(Known::of(Some(notes)).unaccounted_bytes, u64::MAX);
    }
}
