//! Saves what one command is about to destroy: into the store, or through the relay where that is read-only.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use groundstop_evidence::{Need, Places, RawPath, RecordId, Saves, Store};
use groundstop_preflight::{Arrangement, AtStake, Decision, Foresight};
use serde::{Deserialize, Serialize};

use crate::backstop;
use crate::gate::Relay;

/// Keeps a message of the longest paths within the relay's limit.
const NEEDS_PER_MESSAGE: usize = 128;

/// A larger file is copied only if the verdict depends on it.
const MAX_SPARE_COPY_BYTES: u64 = 16 << 20;

/// Asking whether a file is held open takes five calls, too many for each file of a large deletion.
const MAX_FILES_ASKED_ABOUT: usize = 1000;

/// What a [`Saver`] asks of the relay.
#[derive(Debug, Serialize, Deserialize)]
pub struct Errand {
    pub id: RecordId,
    pub started: SystemTime,
    pub needs: Vec<Need>,
}

/// Make it before the command starts. It makes no system call until it is used, and so can cross a `fork`.
///
/// Paths are absolute, with no link before their last name. Each is saved once, however often and by whichever layer
/// it is asked for. After an error the change must not go ahead.
pub struct Saver<'a> {
    id: RecordId,
    started: SystemTime,
    relay: Option<&'a dyn Relay>,
    way: Option<Way<'a>>,
    asked_about: usize,
}

enum Way<'a> {
    Direct(Box<Saves>),
    Relayed(&'a dyn Relay),
}

impl<'a> Saver<'a> {
    pub fn new(id: RecordId, relay: Option<&'a dyn Relay>) -> Self {
        Self { id, started: SystemTime::now(), relay, way: None, asked_about: 0 }
    }

    /// Before `unlink`, `rmdir` or a rename over `path`. A link is not followed, and a folder not entered.
    pub fn before_removal(&mut self, path: &Path) -> io::Result<()> {
        self.prepare(&[Need::Removal(path.into())])
    }

    /// Before `path` is written in place, truncated, exchanged, or moved to where nothing is saved.
    pub fn before_write(&mut self, path: &Path) -> io::Result<()> {
        self.prepare(&[Need::Write(path.into())])
    }

    /// Before a file, link or folder is made at `path`, so that `undo` removes it.
    pub fn before_creation(&mut self, path: &Path) -> io::Result<()> {
        self.before_write(path)
    }

    /// Before a rename. If what is at `to` is worth saving, call [`Self::before_removal`] for it first.
    pub fn before_move(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.prepare(&[Need::Move { from: from.into(), to: to.into() }])
    }

    pub fn prepare(&mut self, needs: &[Need]) -> io::Result<()> {
        if needs.is_empty() {
            return Ok(());
        }
        // A saved link would go on changing with a file that is held open. It remains the last resort.
        for need in needs {
            if let Need::Removal(path) = need
                && self.is_held_open(path)
            {
                self.before_write(path).ok();
            }
        }
        let (id, started) = (self.id, self.started);
        match self.way()? {
            Way::Direct(saves) => needs.iter().try_for_each(|need| saves.prepare(need)).map_err(io::Error::other),
            Way::Relayed(relay) => needs
                .chunks(NEEDS_PER_MESSAGE)
                .try_for_each(|needs| relay.save(&Errand { id, started, needs: needs.to_vec() })),
        }
    }

    /// Saves what preflight foresaw. It fails only if the verdict depends on a file that could not be saved.
    pub(crate) fn foreseen(&mut self, foresight: Foresight, decision: Decision) -> io::Result<()> {
        let (mut needs, mut is_whole) = (Vec::new(), true);
        for AtStake { path, is_irreplaceable, is_only_removed } in foresight.at_stake {
            let is_vital = is_irreplaceable && decision == Decision::Caution;
            if is_only_removed {
                needs.push((Need::Removal(RawPath(path)), is_vital));
            } else if is_vital || path.symlink_metadata().is_ok_and(|file| file.len() <= MAX_SPARE_COPY_BYTES) {
                needs.push((Need::Write(RawPath(path)), is_vital));
            } else {
                is_whole = false;
            }
        }
        let (needs, vital): (Vec<_>, Vec<_>) = needs.into_iter().unzip();
        if self.prepare(&needs).is_err() {
            is_whole = false;
            let vital = needs.into_iter().zip(vital).filter_map(|(need, is_vital)| is_vital.then_some(need));
            self.prepare(&vital.collect::<Vec<_>>())?;
        }
        let arrange = |arrangement| match arrangement {
            // A new file may be all that is left of one that was not saved, so `undo` must then leave it.
            Arrangement::Create(path) => is_whole.then_some(Need::ForeseenCreation(RawPath(path))),
            Arrangement::Move { origin, from, to } => {
                Some(Need::ForeseenMove { origin: RawPath(origin), from: RawPath(from), to: RawPath(to) })
            }
        };
        self.prepare(&foresight.arrangements.into_iter().filter_map(arrange).collect::<Vec<_>>()).ok();
        Ok(())
    }

    /// The same for a command that the user allowed. It goes ahead without what `may_go` picks, if that cannot be saved.
    pub(crate) fn foreseen_where_possible(
        &mut self,
        foresight: Foresight,
        may_go: impl Fn(&Path) -> bool,
    ) -> io::Result<()> {
        if self.foreseen(foresight.clone(), Decision::Caution).is_ok() {
            return Ok(());
        }
        for file in foresight.at_stake {
            let may_go = may_go(&file.path);
            let saved = self.foreseen(Foresight { at_stake: [file].into(), ..Foresight::default() }, Decision::Caution);
            saved.or_else(|error| if may_go { Ok(()) } else { Err(error) })?;
        }
        // A new file may be all that is left of one that was not saved.
        let moves = foresight.arrangements.into_iter().filter(|it| matches!(it, Arrangement::Move { .. }));
        self.foreseen(Foresight { arrangements: moves.collect(), ..Foresight::default() }, Decision::Caution)
    }

    /// Puts the saves so far on the record. `released` says that another layer may yet see the command start.
    pub(crate) fn settle(&mut self, released: bool) {
        if let Some(Way::Direct(saves)) = &mut self.way {
            saves.settle(released).ok();
        }
    }

    /// Remembers what the command left, for the newer-work check. Recording an outcome does so too, so this is for a
    /// process that outlasts the outcome. The relay finishes when the outcome reaches it.
    pub fn finish(&mut self) -> io::Result<()> {
        // The store is let go of, so that a server which runs for days does not keep it from being resealed.
        match self.way.take() {
            Some(Way::Direct(mut saves)) => saves.finish_rest().map_err(io::Error::other),
            Some(Way::Relayed(_)) | None => Ok(()),
        }
    }

    fn is_held_open(&mut self, path: &Path) -> bool {
        self.asked_about += 1;
        self.asked_about <= MAX_FILES_ASKED_ABOUT
            && path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SPARE_COPY_BYTES)
            && backstop::is_open_for_writing(path)
    }

    fn way(&mut self) -> io::Result<&mut Way<'a>> {
        if self.way.is_none() {
            let opened = Places::find().and_then(|places| Store::new(&places).open(self.id, self.started));
            self.way = Some(match (opened, self.relay) {
                (Err(error), Some(relay)) if error.is_read_only() => Way::Relayed(relay),
                (opened, _) => Way::Direct(Box::new(opened.map_err(io::Error::other)?)),
            });
        }
        self.way.as_mut().ok_or_else(|| io::Error::other("the store is not open"))
    }
}
