//! Git's index, which holds the only copy of what is staged, and which git rewrites all the time.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::plan::{Act, Content, Step};

pub(super) const SIGNATURE: &[u8; 4] = b"DIRC";

pub(super) fn has_signature(path: &Path) -> bool {
    let mut start = [0; SIGNATURE.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *SIGNATURE
}

/// Takes out the steps that would put an old index over later staging or a later commit, and returns their paths.
/// Such an index stays unless it is `named`, or the repository's history goes back with it.
pub(super) fn take_outdated(steps: &mut Vec<Step>, named: &[PathBuf]) -> Vec<PathBuf> {
    let written = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let is_outdated = |step: &&Step| {
        let (Act::Restore(Content::File { kept, .. }), Some(git_dir)) = (&step.act, step.path.parent()) else {
            return false;
        };
        step.path.ends_with("index")
            && step.displaces.as_deref().is_some_and(has_signature)
            && (step.loses_newer_work || written(&git_dir.join("COMMIT_EDITMSG")) > written(kept))
            && !named.contains(&step.path)
            && !steps.iter().any(|other| other.path != step.path && other.path.starts_with(git_dir))
    };
    let outdated: Vec<_> = steps.iter().filter(is_outdated).map(|step| step.path.clone()).collect();
    steps.retain(|step| !outdated.contains(&step.path));
    outdated
}
