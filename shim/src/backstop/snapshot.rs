//! What is left where there can be no backstop: copying the workspace's irreplaceable files before unreadable code runs.

use std::path::PathBuf;

use groundstop_evidence::{Backstop, Need, Protection, RawPath, Snapshot};
use groundstop_preflight::Context;

use super::Charge;
use crate::gate::{self, Caller};
use crate::saves::Saver;

/// Each such command waits for its snapshot, so it is kept small.
const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 32 << 20;

/// Takes one if `protection` calls for it, and returns the protection that the command then has.
pub(crate) fn with_snapshot(protection: &Protection, charge: &Charge, caller: &Caller<'_>) -> Protection {
    let wanted = |context: &Context<'_>| {
        (context.policy.backstop.enabled != Some(false)).then(|| groundstop_preflight::irreplaceable(context))
    };
    let is_due = protection.backstop == Backstop::None && charge.opaque && !caller.by_person;
    let files = is_due.then(|| gate::caught(|| gate::in_context(caller, wanted)).flatten().ok()?).flatten();
    Protection { snapshot: files.map(|files| take(files, Saver::new(charge.id, caller.relay))), ..protection.clone() }
}

fn take(files: Vec<PathBuf>, mut saver: Saver<'_>) -> Snapshot {
    let (mut snapshot, mut room) = (Snapshot::default(), MAX_BYTES);
    for path in files {
        let fits = || room.checked_sub(path.symlink_metadata().ok()?.len());
        match (snapshot.files < MAX_FILES).then(fits).flatten() {
            Some(left) if saver.prepare(&[Need::Spare(RawPath(path))]).is_ok() => {
                (snapshot.files, room) = (snapshot.files + 1, left);
            }
            _ => snapshot.left_out += 1,
        }
    }
    snapshot
}
