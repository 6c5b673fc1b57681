//! Git's index as a file: what it stages, and what replacing it would lose.

use std::collections::HashSet;
use std::path::Path;

use gix::index::entry::{Flags, Mode};

use super::{Repo, has_content, path_of};

fn read(index: &Path) -> Option<gix::index::File> {
    gix::index::File::at(index, gix::hash::Kind::Sha1, true, Default::default()).ok()
}

/// What the index in this file stages, without the times that git renews whenever it looks at the working tree.
pub fn staged_entries(index: &Path) -> Option<Vec<u8>> {
    let (index, mut listed) = (read(index)?, Vec::new());
    for entry in index.entries() {
        let kind = [entry.mode.bits(), entry.stage_raw()].map(u32::to_be_bytes);
        listed.extend([kind.as_flattened(), entry.id.as_bytes(), entry.path(&index), b"\0"].into_iter().flatten());
    }
    Some(listed)
}

/// Whether `index` holds content that is not in `next`, in `HEAD` or in the working tree at `root`.
pub fn loses_staged_content(index: &Path, next: &Path, root: &Path) -> bool {
    let loses = || {
        let (before, after) = (read(index)?, read(next)?);
        let kept: HashSet<_> = after.entries().iter().map(|entry| entry.id).collect();
        let has_content_of_its_own = |entry: &&gix::index::Entry| {
            entry.stage_raw() == 0 && entry.mode != Mode::COMMIT && !entry.flags.contains(Flags::INTENT_TO_ADD)
        };
        let mut dropped =
            before.entries().iter().filter(|it| !kept.contains(&it.id)).filter(has_content_of_its_own).peekable();
        dropped.peek()?;
        let staged = Repo::open(index.parent()?, root)?.staged()?;
        Some(dropped.any(|entry| {
            let path = path_of(entry.path(&before));
            staged.contains_key(path) && !has_content(&root.join(path), entry.id)
        }))
    };
    loses() == Some(true)
}
