//! Doing, in a program's place, what the supervisor allows and the wall would stop.
//!
//! The keeper is inside the agent's own sandbox, so that is never widened. Nor is one that a program has made for
//! itself, by changing its user or with Landlock: such a program gets no help.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::umask;

use super::numbering::Status;
use super::program::Program;
use crate::sys::seccomp::{Answer, Listener};

/// The lines of a process's status that say what it may do.
const CREDENTIALS: [&str; 4] = ["Uid:", "Gid:", "Groups:", "CapEff:"];

pub(super) struct Broker {
    listener: Arc<Listener>,
    own: Option<Status>,
    self_confined: HashSet<u32>,
}

impl Broker {
    pub fn new(listener: Arc<Listener>) -> Self {
        Self { listener, own: None, self_confined: HashSet::new() }
    }

    pub fn note_self_confined(&mut self, program: &Program) {
        self.self_confined.extend(program.listed().and_then(Status::of).and_then(|status| status.number("Tgid:")));
    }

    /// The caller's umask, if we may act for it.
    fn mandate(&mut self, program: &Program) -> Option<Mode> {
        let theirs = Status::of(program.listed()?)?;
        let own = match &mut self.own {
            Some(own) => own,
            unread => unread.insert(Status::of("self")?),
        };
        let mask = Mode::from_bits_truncate(u32::from_str_radix(theirs.field("Umask:")?, 8).ok()?);
        // In a user namespace of its own, a program of the same user seems to have every capability.
        let is_same =
            |name: &&str| theirs.field(name) == own.field(name) || own.field(name) == Some("0000000000000000");
        let is_peer = CREDENTIALS.iter().all(is_same);
        let is_confined =
            !self.self_confined.is_empty() && theirs.lineage().any(|process| self.self_confined.contains(&process));
        (is_peer && !is_confined && self.listener.is_waiting(program.call)).then_some(mask)
    }

    pub fn perform(&mut self, program: &Program, operation: impl FnOnce() -> Result<(), Errno>) -> Answer {
        self.mandate(program).map_or(Answer::Continue, |_| Answer::Result(operation()))
    }

    pub fn open(&mut self, program: &Program, path: &Path, flags: OFlags, mode: Mode) -> Answer {
        let Some(mask) = self.mandate(program) else { return Answer::Continue };
        let own_mask = umask(mask);
        let answer = opened(path, flags, mode);
        umask(own_mask);
        answer
    }

    /// Opening a FIFO or a serial line can wait for ever, so a thread does it. `None` if that thread will answer.
    pub fn open_slowly(&mut self, program: &Program, path: PathBuf, flags: OFlags) -> Option<Answer> {
        if self.mandate(program).is_none() {
            return Some(Answer::Continue);
        }
        let (listener, id) = (Arc::clone(&self.listener), program.call);
        let open = move || listener.answer(id, opened(&path, flags - OFlags::CREATE, Mode::empty()));
        thread::Builder::new().spawn(open).err().map(|_| Answer::Result(Err(Errno::AGAIN)))
    }
}

fn opened(path: &Path, flags: OFlags, mode: Mode) -> Answer {
    match rustix::fs::open(path, flags | OFlags::CLOEXEC | OFlags::NOCTTY, mode) {
        Ok(file) => Answer::Descriptor { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) },
        Err(error) => Answer::Result(Err(error)),
    }
}
