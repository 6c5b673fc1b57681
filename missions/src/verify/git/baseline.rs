//! How a repository differed from `HEAD` when a session began. What was already there is never blamed on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use groundstop_policies::Policy;
use groundstop_preflight::is_by_product;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Repository, Scan, Version};
use crate::verify::Error;
use crate::verify::rulebook::{is_rule_file, text_on_disk};

/// The user is waiting for the session to start. What is not reached by then is told by its change time instead.
const TIME_ALLOWED: Duration = Duration::from_secs(2);
const MAX_HASHED_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 20_000;
const MAX_IGNORED: usize = 5_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub v: u32,
    pub taken: Timestamp,
    pub head: Option<String>,
    /// Where the index differed from `head`. `None` is no file.
    pub staged: BTreeMap<String, Option<Version>>,
    /// Where the working tree did.
    pub files: BTreeMap<String, Option<Version>>,
    /// Files that were there and were not read, and folders that were not listed. The top is the empty path.
    pub unread: BTreeSet<String>,
    /// Some of the ignored files, so that their loss is seen.
    pub ignored: BTreeSet<String>,
    /// The text of the files with rules that `head` could not give back.
    pub rules: BTreeMap<String, String>,
}

impl Baseline {
    pub const VERSION: u32 = 1;

    pub fn take(repository: &Repository) -> Result<Self, Error> {
        let (taken, deadline) = (Timestamp::now(), Instant::now() + TIME_ALLOWED);
        let head = repository.head()?;
        let committed = repository.files(head)?;
        let mut scan = Scan::new(repository, Some(deadline))?;
        let mut baseline = Self {
            v: Self::VERSION,
            taken,
            head: head.map(|id| id.to_string()),
            staged: BTreeMap::new(),
            files: BTreeMap::new(),
            unread: scan.unseen.iter().chain(&scan.closed).cloned().collect(),
            ignored: BTreeSet::new(),
            rules: BTreeMap::new(),
        };
        let policy = Policy::default();
        scan.open_folders(MAX_IGNORED, |folder| Instant::now() < deadline && !is_by_product(&policy, folder, true));
        let mut bytes_left = MAX_HASHED_BYTES;
        for path in committed.keys().chain(scan.index.keys()).chain(scan.files.keys()).collect::<BTreeSet<_>>() {
            let (then, staged, file) = (committed.get(path).copied(), scan.index.get(path), scan.files.get(path));
            if staged.copied() != then {
                baseline.staged.insert(path.clone(), staged.copied());
            }
            let cost = file.filter(|file| !file.is_as_staged).map(|file| file.bytes);
            let mut is_committed = false;
            if file.is_some_and(|file| file.is_ignored) {
                baseline.ignored.extend((baseline.ignored.len() < MAX_FILES).then(|| path.clone()));
            } else if baseline.files.len() + baseline.unread.len() >= MAX_FILES {
                baseline.unread.insert(String::new());
            } else if cost.is_some_and(|bytes| bytes > bytes_left || Instant::now() > deadline) {
                baseline.unread.insert(path.clone());
            } else {
                bytes_left -= cost.unwrap_or(0);
                let now = scan.version(path, then);
                is_committed = now == then;
                baseline.files.extend((!is_committed).then(|| (path.clone(), now)));
            }
            if !is_committed && is_rule_file(path) {
                baseline.rules.extend(text_on_disk(&scan.place(path)).map(|text| (path.clone(), text)));
            }
        }
        Ok(baseline)
    }
}
