//! The shim's end of the backstop: starting the keeper, giving it orders, and hearing from it how the shell is.

mod broker;
mod bystanders;
mod calls;
mod filter;
mod keeper;
mod ledger;
mod numbering;
mod program;
mod supervisor;
mod wall;

use std::ffi::CString;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{fs, thread};

use groundstop_evidence::{Backstop, Protection};
use groundstop_policies::Policy;
use groundstop_preflight::{Context, Leeway, Watch, Workspace};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, geteuid, getpid, waitpid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::wall::Wall;
use super::{Brief, Order};
use crate::enclosure::{self, Enclosure};
use crate::sys;
pub(crate) use crate::sys::lease::is_open_for_writing;
pub use crate::sys::namespace::cover_files;
use crate::sys::seccomp::{self, Listener};

/// From the keeper to the shim.
#[derive(Serialize, Deserialize)]
enum Report {
    Started {
        shell: i32,
    },
    /// The backstop could not be set up, and nothing has run.
    Unprotected(String),
    /// The shell could not be started, with this error number.
    NotStarted(i32),
    /// As `waitpid` gives it. With `is_last`, the keeper is ending too.
    Status {
        status: i32,
        is_last: bool,
    },
}

pub(crate) struct Keeper {
    process: Pid,
    shell: Pid,
    reports: BufReader<PipeReader>,
    orders: Arc<PipeWriter>,
}

#[derive(Clone)]
pub(crate) enum Orders {
    Own(Arc<PipeWriter>),
    /// A process can have only one supervisor. That of a shim further out takes orders for its own workspace.
    Outer(PathBuf),
}

/// Starts `command` under a keeper, after calling `prepare` in the process that will be its parent. Without a keeper,
/// nothing has been started, and the protection says why.
pub(crate) fn start(
    command: &mut Command,
    prepare: &dyn Fn(&mut Command),
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> io::Result<(Option<Keeper>, Protection)> {
    if let Some(obstacle) = obstacle() {
        return Ok((None, Protection::none(obstacle)));
    }
    let watch = Watch::new(context);
    let need = |leeway| brief.needs.iter().find(|need| need.leeway == leeway);
    let wall = match need(Leeway::Privileges).or(need(Leeway::NoWall)) {
        Some(need) => Err(format!("{} cannot work under Landlock", need.program)),
        None => Wall::build(context.policy, &watch.open_places(need(Leeway::Installing).is_some())),
    };
    if let Some(reason) = wall.as_ref().err().filter(|_| enclosure::is_bound()) {
        return Ok((None, Protection::none(reason)));
    }
    let protection = protection(&wall);
    let ((their_orders, orders), (reports, their_reports)) = (io::pipe()?, io::pipe()?);
    let shim = getpid();
    let forked = sys::process::fork(|| {
        prepare(command);
        let post = keeper::Post { shim, orders: their_orders, reports: their_reports, watch, wall: wall.ok() };
        keeper::run(post, command, brief, context);
    });
    let (process, mut reports) = (forked?, BufReader::new(reports));
    let failure = match receive(&mut reports)? {
        Some(Report::Started { shell }) => {
            let shell = Pid::from_raw(shell).ok_or(io::ErrorKind::InvalidData)?;
            return Ok((Some(Keeper { process, shell, reports, orders: Arc::new(orders) }), protection));
        }
        Some(Report::Unprotected(cause)) => Ok((None, Protection::none(cause))),
        Some(Report::NotStarted(error)) => Err(io::Error::from_raw_os_error(error)),
        // The keeper was killed. The shell may have begun, so the record must not say that nothing ran.
        Some(Report::Status { .. }) | None => {
            return Ok((Some(Keeper { process, shell: process, reports, orders: Arc::new(orders) }), protection));
        }
    };
    waitpid(Some(process), WaitOptions::empty()).ok();
    failure
}

pub(crate) fn is_inherited() -> bool {
    seccomp::call_listener(calls::MESSAGE_DESCRIPTOR, c"")
}

pub(super) fn probe(policy: &Policy) -> Protection {
    if let Some(obstacle) = obstacle() {
        return Protection::none(obstacle);
    }
    let wall = Wall::build(policy, &[]);
    // Both confine only the calling thread.
    let attempt = || confine(wall.as_ref().ok(), false, None).map(Listener::adopt).map(drop);
    match thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, attempt).ok()?.join().ok()) {
        Some(Ok(())) => protection(&wall),
        Some(Err(cause)) => Protection::none(cause),
        None => Protection::none("no thread could be started to try it"),
    }
}

/// Fails if a supervisor could not take hold of a program's sockets, as in many containers.
pub fn see_sockets() -> io::Result<()> {
    let (pipe, _) = io::pipe()?;
    Ok(supervisor::descriptor_of(getpid(), pipe.as_raw_fd()).map(drop)?)
}

/// Returns the listener's descriptor, or the reason for the record.
fn confine(wall: Option<&Wall>, keeps_privileges: bool, run: Option<&Enclosure>) -> Result<i32, String> {
    let listener =
        seccomp::install(&filter::program(run), keeps_privileges).map_err(|error| match error.raw_os_error() {
            Some(libc::EBUSY) => "another program has taken the kernel's one seccomp listener".to_owned(),
            _ => format!("the kernel gives no seccomp listener: {error}"),
        })?;
    wall.map_or(Ok(()), Wall::enforce).map_err(|error| format!("Landlock could not be enforced: {error}"))?;
    Ok(listener)
}

fn protection(wall: &Result<Wall, String>) -> Protection {
    match wall {
        Ok(wall) => Protection { backstop: Backstop::Full, landlock_abi: Some(wall.abi), reason: None, snapshot: None },
        Err(reason) => Protection { backstop: Backstop::Narrowed, ..Protection::none(reason) },
    }
}

/// Why a supervisor could not see what a program asks for.
fn obstacle() -> Option<&'static str> {
    if fs::read_link("/proc/self").is_err() {
        return Some("/proc is missing, or does not show this PID namespace");
    }
    let forbids = |scope: Vec<u8>| scope.starts_with(b"3") || scope.starts_with(b"2") && !geteuid().is_root();
    let yama = fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(forbids);
    yama.then_some("kernel.yama.ptrace_scope forbids reading a program's memory")
}

impl Keeper {
    pub(crate) fn shell(&self) -> Pid {
        self.shell
    }

    pub(crate) fn orders(&self) -> Orders {
        Orders::Own(Arc::clone(&self.orders))
    }

    /// The shell's next wait status, if it has one. The keeper sends SIGCHLD with each.
    pub(crate) fn next_status(&mut self) -> io::Result<Option<i32>> {
        let mut pipe = [PollFd::new(self.reports.get_ref(), PollFlags::IN)];
        if self.reports.buffer().is_empty() && poll(&mut pipe, Some(&Timespec::default()))? == 0 {
            return Ok(None);
        }
        // A keeper that is killed takes the shell with it.
        let (status, is_last) = match receive(&mut self.reports)? {
            Some(Report::Status { status, is_last }) => (status, is_last),
            _ => (libc::SIGKILL, true),
        };
        if is_last {
            // Not every container has a first process that collects orphans.
            waitpid(Some(self.process), WaitOptions::empty()).ok();
        }
        Ok(Some(status))
    }
}

impl Orders {
    pub(crate) fn for_outer_keeper(workspace: &Workspace) -> Option<Self> {
        Some(Self::Outer(workspace.root.clone()))
    }

    /// An order that is lost leaves the keeper stricter, and a keeper that is lost has ended the shell.
    pub(crate) fn send(&self, order: &Order) {
        match self {
            Self::Own(pipe) => drop(send(pipe, order)),
            Self::Outer(workspace) => {
                let message = serde_json::to_vec(&(workspace, order)).ok().and_then(|json| CString::new(json).ok());
                message.map(|message| seccomp::call_listener(calls::MESSAGE_DESCRIPTOR, &message));
            }
        }
    }
}

fn send(mut pipe: &PipeWriter, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line)
}

/// `None` once the other end has closed.
fn receive<T: DeserializeOwned>(pipe: &mut BufReader<PipeReader>) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    pipe.read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then(|| serde_json::from_slice(&line)).transpose()?)
}
