//! A workspace's runs, in the state folder: one file each, so that any number can be kept at once.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use groundstop_evidence::{Places, RecordId, workspace_key};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::book::{Error, failed, names_in};
use super::hide::hide;
use super::run::{Ending, Run};
use super::scope::Refusal;
use crate::runner::{quoted, shortened};
use crate::verify::replace;

const FOLDER: &str = "runs";
const VERSION: u32 = 1;
/// The oldest go first.
const MAX_KEPT: usize = 1000;
/// As long as the log keeps their records, by which they are forgotten.
const MAX_AGE: Duration = Duration::from_hours(180 * 24);
const MAX_PROMPT_BYTES: usize = 8 << 10;
/// For the entries of one list together.
const MAX_LIST_BYTES: usize = 256 << 10;
/// No scope is learned from what was read.
const MAX_READ_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    v: u32,
    /// When it began.
    pub time: Timestamp,
    #[serde(flatten)]
    pub run: Run,
}

impl Kept {
    /// Redacts and bounds it.
    pub fn new(time: Timestamp, run: Run) -> Self {
        Self { v: VERSION, time, run: fit_to_keep(run) }
    }
}

impl Run {
    /// What `groundstop run` exits with.
    pub fn status(&self) -> u8 {
        match self.ending {
            Ending::Completed if self.observation.refusals.is_empty() => 0,
            Ending::Failed(_) => 1,
            Ending::Completed | Ending::OverCeiling => 3,
            Ending::Interrupted => 130,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => out.write_str("completed"),
            Self::OverCeiling => out.write_str("stopped at its token ceiling"),
            Self::Interrupted => out.write_str("interrupted"),
            Self::Failed(cause) => write!(out, "failed: {cause}"),
        }
    }
}

pub struct Runs<'a> {
    places: &'a Places,
    name: String,
}

/// A prompt as it may be stored.
pub fn kept_prompt(prompt: &str) -> String {
    shortened(hide(prompt.trim()).replace("\r\n", "\n"), MAX_PROMPT_BYTES)
}

impl<'a> Runs<'a> {
    pub fn new(places: &'a Places, root: &Path) -> Self {
        Self { places, name: format!("{FOLDER}/{}", workspace_key(root)) }
    }

    fn folder(&self) -> PathBuf {
        self.places.state_dir.join(&self.name)
    }

    fn path(&self, id: RecordId) -> PathBuf {
        self.folder().join(format!("{id}.json"))
    }

    pub fn has(&self, id: RecordId) -> bool {
        self.path(id).exists()
    }

    /// Replaces what was kept of it before.
    pub fn store(&self, kept: &Kept) -> Result<(), Error> {
        let (path, text) = (self.path(kept.run.id), serde_json::to_string(kept).map_err(|error| error.to_string())?);
        self.places.make_state_folder(&self.name)?;
        replace(&path, &(text + "\n")).map_err(|error| failed(&path, &error))?;
        for (place, (age, id)) in self.by_age()?.into_iter().enumerate() {
            if place >= MAX_KEPT || age > MAX_AGE {
                self.remove(id)?;
            }
        }
        Ok(())
    }

    /// The one that was last written comes first.
    fn by_age(&self) -> Result<Vec<(Duration, RecordId)>, Error> {
        let stored = |name: String| {
            let id = name.strip_suffix(".json")?.parse().ok()?;
            Some((Reverse(self.path(id).metadata().ok()?.modified().ok()?), id))
        };
        let all: BTreeSet<_> = names_in(&self.folder())?.into_iter().filter_map(stored).collect();
        Ok(all.into_iter().map(|(Reverse(time), id)| (time.elapsed().unwrap_or_default(), id)).collect())
    }

    /// Oldest first. Nothing is learned from one that cannot be read, so it is left out.
    pub fn all(&self) -> Result<Vec<Kept>, Error> {
        let mut all: Vec<_> = self.by_age()?.into_iter().filter_map(|(_, id)| self.read(id).ok()).collect();
        all.sort_by_key(|kept| kept.time);
        Ok(all)
    }

    /// The one whose id starts with `prefix`, or the last. If that cannot be read, no other stands in for it.
    pub fn find(&self, prefix: Option<&str>) -> Result<Kept, Error> {
        let mut ids = self.by_age()?.into_iter().map(|(_, id)| id);
        let Some(prefix) = prefix.map(str::to_ascii_lowercase) else {
            return self.read(ids.next().ok_or("there has been no run in this workspace".to_owned())?);
        };
        match ids.filter(|id| id.to_string().starts_with(&prefix)).collect::<Vec<_>>()[..] {
            [id] => self.read(id),
            [] => Err(format!("no run in this workspace has an id that starts with {prefix}").into()),
            _ => Err(format!("several runs have ids that start with {prefix}").into()),
        }
    }

    pub fn read(&self, id: RecordId) -> Result<Kept, Error> {
        let path = self.path(id);
        let damaged = |error: serde_json::Error| format!("{}: {error}", path.display());
        let bytes = fs::read(&path).map_err(|error| failed(&path, &error))?;
        let kept: Kept = serde_json::from_slice(&bytes).map_err(damaged)?;
        if kept.v != VERSION {
            return Err(format!("{}: another release of Groundstop wrote this", path.display()).into());
        }
        Ok(kept)
    }

    pub fn remove(&self, id: RecordId) -> Result<(), Error> {
        match fs::remove_file(self.path(id)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(&self.path(id), &error).into()),
            _ => Ok(()),
        }
    }
}

fn fit_to_keep(mut run: Run) -> Run {
    run.prompt = kept_prompt(&run.prompt);
    if let Ending::Failed(cause) = &mut run.ending {
        *cause = quoted(cause);
    }
    let seen = &mut run.observation;
    seen.gap = seen.gap.as_deref().map(quoted);
    fit(&mut seen.read, MAX_READ_BYTES, |path| Some(path));
    fit(&mut seen.refusals, MAX_LIST_BYTES, Refusal::item_mut);
    for list in [&mut seen.written, &mut seen.hosts, &mut seen.secrets_given, &mut seen.secrets_used] {
        if !fit(list, MAX_LIST_BYTES, |item| Some(item)) {
            seen.gap = Some("it did more than can be kept".to_owned());
        }
    }
    run
}

/// Redacts each entry's text, and drops those beyond `room` bytes. Returns whether all fitted.
fn fit<T: Ord>(
    list: &mut BTreeSet<T>,
    room: usize,
    text: impl for<'a> Fn(&'a mut T) -> Option<&'a mut String>,
) -> bool {
    let mut bytes = 0;
    let fitting = std::mem::take(list).into_iter().filter_map(|mut entry| {
        let Some(text) = text(&mut entry) else { return Some(entry) };
        bytes += text.len();
        (bytes <= room).then(|| *text = hide(text)).map(|()| entry)
    });
    *list = fitting.collect();
    bytes <= room
}
