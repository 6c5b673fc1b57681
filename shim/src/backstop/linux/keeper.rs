//! The process between the shim and the shell. It supervises for as long as anything that the shell started lives.
//!
//! It adopts orphans, because the kernel may let only an ancestor read a program's memory. It has a session of its
//! own and holds every signal, so that whatever ends a command leaves it to answer the command's last calls.

use std::io::{self, BufReader, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use groundstop_preflight::{Context, Leeway, Watch};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{
    DumpableBehavior, Pid, WaitOptions, getpid, set_child_subreaper, set_dumpable_behavior, setsid, wait,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::bystanders::PAUSE;
use super::supervisor::Supervisor;
use super::wall::Wall;
use super::{Report, confine, receive, send};
use crate::backstop::{Brief, Order};
use crate::enclosure::Enclosure;
use crate::sys::seccomp::Listener;
use crate::sys::{self, process};

/// How long a job that has outlived its command must be quiet before its saves are put on the record.
const QUIET: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub(super) struct Post<'a> {
    pub shim: Pid,
    pub orders: PipeReader,
    pub reports: PipeWriter,
    pub watch: Watch<'a>,
    pub wall: Option<Wall>,
}

pub(super) fn run<'a>(post: Post<'a>, command: &mut Command, brief: &'a Brief<'a>, context: &'a Context<'a>) {
    let Post { shim, orders, reports, watch, wall } = post;
    let keeps_privileges = brief.needs.iter().any(|need| need.leeway == Leeway::Privileges);
    let started = process::child_signals()
        .and_then(|signals| Ok((signals, start_shell(command, wall.as_ref(), keeps_privileges)?)));
    let (signals, shell, listener) = match started {
        Ok((signals, Ok((shell, listener)))) => (signals, shell, Arc::new(listener)),
        Ok((_, Err(cause))) => return drop(send(&reports, &Report::Unprotected(cause))),
        Err(error) => return drop(send(&reports, &Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)))),
    };
    send(&reports, &Report::Started { shell: shell.as_raw_pid() }).ok();
    let openings = wall.map(Wall::into_openings);
    if openings.is_none() {
        // Else nothing hides our open files in `/proc`, and their paths give away the store's name.
        set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
    }
    setsid().ok();
    rustix::process::chdir("/").ok();
    process::close_all_but(
        &mut [orders.as_fd(), reports.as_fd(), signals.as_fd(), listener.as_fd()].map(|fd| fd.as_raw_fd()),
    );
    let_go_of_streams(false);

    let mut supervisor = Supervisor::new(Arc::clone(&listener), watch, openings, brief, context);
    // Both are let go of when the shell ends.
    let (mut orders, mut shell) = (Some(BufReader::new(orders)), Some(shell));
    let mut has_programs = true;
    loop {
        // The kernel looks at these in turn, so an order is seen before any call of the command that it announces.
        let listening = if has_programs { listener.as_fd() } else { signals.as_fd() };
        let ordering = orders.as_ref().map_or(signals.as_fd(), |orders| orders.get_ref().as_fd());
        let mut waiting = [listening, ordering, signals.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let is_unsettled = shell.is_none() && supervisor.has_unrecorded_saves();
        let pause = supervisor.look_at_changed_files().then(|| PAUSE.try_into().ok()).flatten();
        if poll(&mut waiting, if is_unsettled { Some(&QUIET) } else { pause.as_ref() }) == Ok(0) && is_unsettled {
            supervisor.settle();
        }
        let [call, order, child] = waiting.map(|it| it.revents());
        if let Some(pipe) = orders.as_mut().filter(|_| !order.is_empty())
            && !take_orders(pipe, &mut supervisor)
        {
            // The shim was killed.
            shell.inspect(|&shell| sys::send(shell, libc::SIGKILL));
            orders = None;
        }
        if has_programs && call.contains(PollFlags::IN) {
            supervisor.answer_next();
        } else if !call.is_empty() {
            has_programs = false;
        }
        if child.is_empty() {
            continue;
        }
        rustix::io::read(&signals, &mut [0u8; 128]).ok();
        let (statuses, is_last) = reap(shell);
        for status in statuses {
            if !libc::WIFSTOPPED(status) {
                supervisor.settle();
                let_go_of_streams(true);
                (orders, shell) = (None, None);
            }
            if send(&reports, &Report::Status { status, is_last: is_last && shell.is_none() }).is_ok() {
                sys::send(shim, libc::SIGCHLD);
            }
        }
        if is_last {
            return supervisor.settle();
        }
    }
}

/// The inner error says why the shell could not be confined, and so was not started.
fn start_shell(
    command: &mut Command,
    wall: Option<&Wall>,
    keeps_privileges: bool,
) -> io::Result<Result<(Pid, Listener), String>> {
    set_child_subreaper(Some(getpid()))?;
    let (news, writer) = io::pipe()?;
    // Until the exec, the child must make no call that is trapped: nobody would answer.
    let shell = process::fork_sharing_descriptors(|| {
        let confined = confine(wall, keeps_privileges, Enclosure::find());
        if send(&writer, &confined).is_ok() && confined.is_ok() {
            send(&writer, &command.exec().raw_os_error().unwrap_or(libc::EINVAL)).ok();
        }
    })?;
    let (confined, mut news) = {
        let mut news = BufReader::new(news);
        let is_there = rustix::io::ioctl_fionread(news.get_ref())? > 0;
        (if is_there { receive::<Result<i32, String>>(&mut news)? } else { None }, news)
    };
    let failure = match confined {
        // The child writes all that it has to say before we run again.
        Some(Ok(listener)) if news.buffer().is_empty() => return Ok(Ok((shell, Listener::adopt(listener)))),
        Some(Ok(_)) => Err(io::Error::from_raw_os_error(receive(&mut news)?.unwrap_or(libc::EINVAL))),
        Some(Err(cause)) => Ok(Err(cause)),
        None => Ok(Err("a sandbox ended the attempt to set it up".to_owned())),
    };
    wait(WaitOptions::empty()).ok();
    failure
}

/// Whoever reads the command's output waits until every copy of it is closed.
fn let_go_of_streams(errors_too: bool) {
    let Ok(null) = rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()) else { return };
    if errors_too { dup2_stderr(&null) } else { dup2_stdin(&null).and_then(|()| dup2_stdout(&null)) }.ok();
}

/// Returns whether more can come.
fn take_orders(pipe: &mut BufReader<PipeReader>, supervisor: &mut Supervisor<'_>) -> bool {
    loop {
        let Ok(Some(order)) = receive::<Order>(pipe) else { return false };
        supervisor.obey(order, false);
        if pipe.buffer().is_empty() && rustix::io::ioctl_fionread(pipe.get_ref()).unwrap_or(0) == 0 {
            return true;
        }
    }
}

/// Collects the children that have ended. Returns the shell's wait statuses, and whether no child is left.
fn reap(shell: Option<Pid>) -> (Vec<i32>, bool) {
    let mut statuses = Vec::new();
    loop {
        match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(Some((child, status))) => statuses.extend((Some(child) == shell).then(|| status.as_raw())),
            Ok(None) => return (statuses, false),
            Err(error) => return (statuses, error == Errno::CHILD),
        }
    }
}
