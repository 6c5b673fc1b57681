//! Saves what one command is about to destroy: into the store, or through the relay where that is read-only.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use groundstop_evidence::{Need, Places, RecordId, Saves, Store};
use serde::{Deserialize, Serialize};

use crate::gate::Relay;

/// Keeps a message of the longest paths within the relay's limit.
const NEEDS_PER_MESSAGE: usize = 128;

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
}

enum Way<'a> {
    Direct(Box<Saves>),
    Relayed(&'a dyn Relay),
}

impl<'a> Saver<'a> {
    pub fn new(id: RecordId, relay: Option<&'a dyn Relay>) -> Self {
        Self { id, started: SystemTime::now(), relay, way: None }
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
        let (id, started) = (self.id, self.started);
        match self.way()? {
            Way::Direct(saves) => needs.iter().try_for_each(|need| saves.prepare(need)).map_err(io::Error::other),
            Way::Relayed(relay) => needs
                .chunks(NEEDS_PER_MESSAGE)
                .try_for_each(|needs| relay.save(&Errand { id, started, needs: needs.to_vec() })),
        }
    }

    /// Remembers what the command left, for the newer-work check. Recording an outcome does so too, so this is for a
    /// process that outlasts the outcome. The relay finishes when the outcome reaches it.
    pub fn finish(&mut self) -> io::Result<()> {
        match &mut self.way {
            Some(Way::Direct(saves)) => saves.finish().map_err(io::Error::other),
            Some(Way::Relayed(_)) | None => Ok(()),
        }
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
