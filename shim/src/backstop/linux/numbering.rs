//! The number under which `/proc` lists a thread.
//!
//! An agent's sandbox has process ids of its own. Inside a container it often keeps the outer `/proc`, in which the
//! same number is another process.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::fs;
use std::os::fd::AsRawFd;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// From Linux 6.9, a descriptor can stand for any thread, and not only for a process's first.
const PIDFD_THREAD: u32 = libc::O_EXCL.cast_unsigned();

/// A file of `/proc` with a name and a value on each line.
pub(super) struct Status(String);

impl Status {
    pub fn of(process: impl Display) -> Option<Self> {
        Self::read(format_args!("{process}/status"))
    }

    fn read(file: impl Display) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(format!("/proc/{file}")).ok()?).into_owned()))
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }

    /// This process, its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.number("Tgid:"), |process| Self::of(process)?.number("PPid:"))
    }

    /// Its process's id in the namespace that is `depth` below that of `/proc`.
    fn process(&self, depth: usize) -> Option<Pid> {
        Pid::from_raw(self.field("NStgid:")?.split_whitespace().nth(depth)?.parse().ok()?)
    }

    /// Its id in each namespace, from that of `/proc` inwards.
    fn ids(&self) -> impl Iterator<Item = u32> {
        self.field("NSpid:").unwrap_or_default().split_whitespace().filter_map(|id| id.parse().ok())
    }
}

#[derive(Default)]
pub(super) struct Numbering {
    /// This process's ids, from that in `/proc` to its own.
    own: OnceCell<Option<Vec<u32>>>,
    found: RefCell<HashMap<u32, u32>>,
}

impl Numbering {
    fn own(&self) -> Option<&[u32]> {
        self.own.get_or_init(|| Some(Status::of("self")?.ids().collect())).as_deref()
    }

    pub fn own_listed(&self) -> Option<u32> {
        self.own()?.first().copied()
    }

    /// The id by which we know the process of the thread that `/proc` lists so.
    pub fn process_of(&self, listed: u32) -> Option<Pid> {
        Status::of(listed)?.process(self.own()?.len().checked_sub(1)?)
    }

    pub fn listed(&self, thread: u32) -> Option<u32> {
        match self.own()? {
            [] | [_] => Some(thread),
            own => by_descriptor(thread).or_else(|| self.by_search(thread, own)),
        }
    }

    fn by_search(&self, thread: u32, own: &[u32]) -> Option<u32> {
        let is_it = |listed: &u32| {
            Status::of(listed).is_some_and(|status| {
                status.ids().nth(own.len() - 1) == Some(thread) && status.lineage().any(|process| process == own[0])
            })
        };
        let numbers = |folder: String| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()).collect::<Vec<_>>()
        };
        let mut found = self.found.borrow_mut();
        let listed = found.get(&thread).copied().filter(is_it).or_else(|| {
            // The newest are the likeliest.
            let processes = numbers("/proc".to_owned()).into_iter().rev();
            processes.flat_map(|process| numbers(format!("/proc/{process}/task"))).find(is_it)
        })?;
        found.insert(thread, listed);
        Some(listed)
    }
}

fn by_descriptor(thread: u32) -> Option<u32> {
    let open = |flags| pidfd_open(Pid::from_raw(thread.cast_signed())?, PidfdFlags::from_bits_retain(flags)).ok();
    let descriptor = open(PIDFD_THREAD).or_else(|| open(0))?;
    Status::read(format_args!("self/fdinfo/{}", descriptor.as_raw_fd()))?.number("Pid:")
}
