//! Tells the user's edits from the command's own, in files that the command has changed while it goes on running.
//!
//! Once nobody has a file open for writing, the command cannot change it again without a call that is trapped.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use groundstop_evidence::Fingerprint;

use crate::sys::lease::is_open_for_writing;

pub(super) const PAUSE: Duration = Duration::from_millis(500);
/// On a busy machine, a call that was let go on may not be made for long. Until then, only a change shows that it has.
const SLOWEST_CALL: Duration = Duration::from_secs(10);
const MAX_FILES: usize = 1000;

enum State {
    /// With how it was before the call.
    Touched(Instant, Stamp),
    /// With what the command left there, if anything.
    Left(Option<Fingerprint>),
}

#[derive(Default)]
pub(super) struct Bystanders {
    files: HashMap<PathBuf, State>,
    /// When to look at the touched files again, if there are any.
    due: Option<Instant>,
}

impl Bystanders {
    /// The command is about to change `path`. `is_saved` says that undo will be about it.
    pub fn touched(&mut self, path: &Path, is_saved: bool) {
        if is_saved && self.files.len() < MAX_FILES || self.files.contains_key(path) {
            let now = Instant::now();
            self.files.insert(path.to_owned(), State::Touched(now, stamp(path)));
            self.due.get_or_insert(now + PAUSE);
        }
    }

    pub fn forget(&mut self, folder: &Path) {
        self.files.retain(|path, _| !path.starts_with(folder));
    }

    pub fn is_waiting(&self) -> bool {
        self.due.is_some()
    }

    pub fn look_if_due(&mut self) {
        if self.due.take_if(|due| *due <= Instant::now()).is_none() {
            return;
        }
        for (path, state) in &mut self.files {
            let State::Touched(when, before) = state else { continue };
            // Through another name, it can be written unseen.
            let is_busy = || {
                path.symlink_metadata().is_ok_and(|it| it.is_file() && (it.nlink() > 1 || is_open_for_writing(path)))
            };
            let may_be_waiting = || when.elapsed() < SLOWEST_CALL && stamp(path) == *before;
            if when.elapsed() < PAUSE || may_be_waiting() || is_busy() {
                self.due = Some(Instant::now() + PAUSE);
            } else {
                *state = State::Left(fingerprint(path));
            }
        }
    }

    /// The files that someone else has written since the command left them. All are then forgotten.
    pub fn take_edited(&mut self) -> Vec<PathBuf> {
        let is_edited = |(path, state): &(PathBuf, State)| matches!(state, State::Left(left) if fingerprint(path).is_some_and(|now| Some(now) != *left));
        std::mem::take(self).files.into_iter().filter(is_edited).map(|(path, _)| path).collect()
    }
}

type Stamp = Option<(u64, u64, i64, i64)>;

/// Saving a file as a link changes its status time, so this goes by that of its content.
fn stamp(path: &Path) -> Stamp {
    path.symlink_metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn fingerprint(path: &Path) -> Option<Fingerprint> {
    Fingerprint::of(path, &path.symlink_metadata().ok().filter(|file| !file.is_dir())?).ok()
}
