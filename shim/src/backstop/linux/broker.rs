//! Doing, in a program's place, what the supervisor allows and the wall would stop.
//!
//! The keeper is inside the agent's own sandbox, so that is never widened. Nor is one that a program has made for
//! itself, by changing its user or with Landlock: such a program gets no help.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::umask;

use crate::sys::seccomp::{Answer, Listener, Trapped};

/// The lines of a process's status that say what it may do.
const CREDENTIALS: [&str; 4] = ["Uid:", "Gid:", "Groups:", "CapEff:"];

pub(super) struct Broker {
    listener: Arc<Listener>,
    own: Option<Status>,
    self_confined: HashSet<u32>,
}

struct Status(String);

impl Status {
    fn of(process: impl std::fmt::Display) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(format!("/proc/{process}/status")).ok()?).into_owned()))
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }
}

impl Broker {
    pub fn new(listener: Arc<Listener>) -> Self {
        Self { listener, own: None, self_confined: HashSet::new() }
    }

    pub fn note_self_confined(&mut self, thread: u32) {
        self.self_confined.extend(Status::of(thread).and_then(|status| status.number("Tgid:")));
    }

    /// The caller's umask, if we may act for it.
    fn mandate(&mut self, call: &Trapped) -> Option<Mode> {
        let theirs = Status::of(call.thread)?;
        let own = match &mut self.own {
            Some(own) => own,
            unread => unread.insert(Status::of("self")?),
        };
        let mask = Mode::from_bits_truncate(u32::from_str_radix(theirs.field("Umask:")?, 8).ok()?);
        // In a user namespace of its own, a program of the same user seems to have every capability.
        let is_same =
            |name: &&str| theirs.field(name) == own.field(name) || own.field(name) == Some("0000000000000000");
        let is_peer = CREDENTIALS.iter().all(is_same);
        let parent = |process: &u32| Status::of(process)?.number("PPid:");
        let is_confined = !self.self_confined.is_empty()
            && std::iter::successors(theirs.number("Tgid:"), parent)
                .any(|process| self.self_confined.contains(&process));
        (is_peer && !is_confined && self.listener.is_waiting(call.id)).then_some(mask)
    }

    pub fn perform(&mut self, call: &Trapped, operation: impl FnOnce() -> Result<(), Errno>) -> Answer {
        self.mandate(call).map_or(Answer::Continue, |_| Answer::Result(operation()))
    }

    pub fn open(&mut self, call: &Trapped, path: &Path, flags: OFlags, mode: Mode) -> Answer {
        let Some(mask) = self.mandate(call) else { return Answer::Continue };
        let own_mask = umask(mask);
        let answer = opened(path, flags, mode);
        umask(own_mask);
        answer
    }

    /// Opening a FIFO or a serial line can wait for ever, so a thread does it. `None` if that thread will answer.
    pub fn open_slowly(&mut self, call: &Trapped, path: PathBuf, flags: OFlags) -> Option<Answer> {
        if self.mandate(call).is_none() {
            return Some(Answer::Continue);
        }
        let (listener, id) = (Arc::clone(&self.listener), call.id);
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
