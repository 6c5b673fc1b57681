//! Approvals for one run, until they lapse: a file for each, and another that says which record has used it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Given, Grant};
use crate::error::{At, Error, if_present};
use crate::places::{is_older, publish};
use crate::{Places, RecordId, reserve};

const VERSION: u32 = 1;
const EXTENSION: &str = "json";
/// A prompt may stand open for long, and a late yes must still reach the record.
const KEPT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Stored<G> {
    v: u32,
    grant: G,
}

/// One record's bid for an approval.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub approval: RecordId,
    pub record: RecordId,
    /// That from which the record's id follows, so that a relay can check it.
    pub call_id: Option<String>,
}

pub struct Approvals {
    state_dir: PathBuf,
    granted: PathBuf,
    used: PathBuf,
}

impl Approvals {
    pub const LIFETIME: SignedDuration = SignedDuration::from_mins(10);

    pub fn new(places: &Places) -> Self {
        let folder = places.state_dir.join("approvals");
        Self { state_dir: places.state_dir.clone(), granted: folder.join("granted"), used: folder.join("used") }
    }

    /// Nothing that an agent started may write here, the guard's own programs included.
    pub fn granted_folder(&self) -> &Path {
        &self.granted
    }

    /// Saying yes twice to one command is still one run, so this withdraws earlier approvals of it that are unused.
    pub fn put(&self, grant: &Grant) -> Result<(), Error> {
        self.sweep();
        let subject = |Grant { scope, .. }: &Grant| (scope.command.clone(), scope.seal.clone(), scope.folder.clone());
        let is_yes = grant.approval.given != Given::Prompt;
        for earlier in self.live().iter().filter(|earlier| is_yes && subject(earlier) == subject(grant)) {
            self.claim(earlier.approval.id, RecordId::random())?;
        }
        let path = self.path(grant.approval.id);
        self.publish(&path, &serde_json::to_vec(&Stored { v: VERSION, grant }).at(&path)?)
    }

    /// Whether or not it has lapsed.
    pub fn get(&self, approval: RecordId) -> Option<Grant> {
        read(&self.path(approval))
    }

    /// Those that have not lapsed, used or not, newest first. One that cannot be read allows nothing.
    pub fn live(&self) -> Vec<Grant> {
        let mut grants: Vec<_> = self.files().filter_map(|path| read(&path)).filter(is_live).collect();
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.approval.until));
        grants
    }

    /// The record that has used `approval`.
    pub fn user(&self, approval: RecordId) -> Result<Option<RecordId>, Error> {
        let path = self.used.join(approval.to_string());
        // Whatever a power cut has left of the file, somebody has used the approval.
        Ok(if_present(fs::read_to_string(&path).at(&path))?.map(|id| id.parse().unwrap_or_else(|_| RecordId::random())))
    }

    /// Whether `approval` is now `record`'s. Of any number that try at once, one succeeds.
    pub fn claim(&self, approval: RecordId, record: RecordId) -> Result<bool, Error> {
        self.publish(&self.used.join(approval.to_string()), record.to_string().as_bytes())?;
        Ok(self.user(approval)? == Some(record))
    }

    /// Withdraws what was approved by or because of the record `id`, which holds its command.
    pub fn forget(&self, id: RecordId) -> Result<(), Error> {
        let is_about_it = |Grant { approval, .. }: Grant| approval.id == id || approval.of == id;
        let mut files = self.files().filter(|path| read(path).is_some_and(is_about_it));
        files.try_for_each(|path| if_present(fs::remove_file(&path).at(&path)).map(drop))
    }

    fn publish(&self, path: &Path, text: &[u8]) -> Result<(), Error> {
        reserve::drawing_on(&self.state_dir, |_| publish(path, text))
    }

    fn path(&self, approval: RecordId) -> PathBuf {
        self.granted.join(approval.to_string()).with_extension(EXTENSION)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.granted).into_iter().flatten().flatten().map(|file| file.path());
        paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION))
    }

    /// The mark of use goes last, and only once the approval itself has.
    fn sweep(&self) {
        let old = self.files().filter(|path| path.metadata().is_ok_and(|file| is_older(&file, KEPT)));
        old.for_each(|path| drop(fs::remove_file(path)));
        for mark in fs::read_dir(&self.used).into_iter().flatten().flatten() {
            if !self.granted.join(mark.file_name()).with_extension(EXTENSION).exists() {
                fs::remove_file(mark.path()).ok();
            }
        }
    }
}

fn read(path: &Path) -> Option<Grant> {
    let stored: Stored<Grant> = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (stored.v == VERSION).then_some(stored.grant)
}

/// Setting the clock back does not lengthen its life by more than one term.
fn is_live(grant: &Grant) -> bool {
    let left = grant.approval.until.map(|until| Timestamp::now().duration_until(until));
    left.is_some_and(|left| left.is_positive() && left <= 2 * Approvals::LIFETIME)
}
