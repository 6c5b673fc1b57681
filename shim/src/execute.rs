//! Starts the real shell and stands in for it until it ends, so that its exit status can be recorded.
//!
//! Every command comes through [`Runner::start_watched`], which puts it under the backstop.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use groundstop_evidence::{Backstop, Protection};
use groundstop_preflight::Context;
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, WaitOptions, getpgid, getpgrp, getpid, getsid, waitpid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use crate::backstop::{self, Brief, Keeper, Orders};
use crate::gate;
use crate::sys::{self, Dispositions, HeldSignals, Inheritance, Received};

/// The shim's process, ready to run one shell.
#[derive(Clone, Copy)]
pub(crate) struct Runner {
    dispositions: Dispositions,
}

pub(crate) struct Running {
    child: Pid,
    signals: HeldSignals,
    /// The shell's parent, where that is not this process.
    keeper: Option<Keeper>,
}

pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    signals: HeldSignals,
}

impl Runner {
    /// Call it first, before any file is opened.
    pub(crate) fn new() -> Self {
        sys::reserve_standard_streams();
        Self { dispositions: Dispositions::take_over() }
    }

    /// For a process with Rust's usual start-up, which ignores SIGPIPE.
    pub(crate) fn after_rusts_start() -> Self {
        sys::set_ignored(libc::SIGPIPE, false);
        Self::new()
    }

    /// Starts a shell that runs none of the caller's commands. Call it on the main thread: the child dies with the
    /// thread that started it.
    pub(crate) fn start(self, command: Command, inheritance: Inheritance) -> io::Result<Running> {
        self.spawn(command, inheritance, HeldSignals::hold())
    }

    /// Starts a shell under as much of the backstop as there can be, and says how much that is.
    pub(crate) fn start_watched(
        self,
        mut command: Command,
        inheritance: Inheritance,
        brief: &Brief<'_>,
    ) -> io::Result<(Running, Protection)> {
        let signals = HeldSignals::hold();
        let prepare =
            |command: &mut Command| sys::prepare_child(command, &signals, self.dispositions, inheritance.clone());
        let watch = |context: &Context<'_>| {
            let (keeper, protection) = match backstop::ruled_out(context.policy, &brief.needs) {
                Some(protection) => (None, protection),
                None if backstop::is_inherited() => (None, backstop::inherited()),
                None => backstop::start(&mut command, &prepare, brief, context)?,
            };
            let is_required = context.policy.strict && brief.charge.as_ref().is_some_and(|charge| charge.opaque);
            if is_required && protection.backstop == Backstop::None {
                return Err(io::Error::other(format!("policy is strict, and the backstop is {protection}")));
            }
            Ok((keeper, protection))
        };
        let (keeper, protection) = match brief.caller.by_person {
            true => (None, Protection::none("a person's own shell has preflight only")),
            false => match gate::in_context(&brief.caller, watch) {
                Ok(started) => started?,
                // A shell that asks for its verdicts meets the same fault with its first command, and is told.
                Err(_) if brief.charge.is_none() => (None, Protection::none("policy or the session could not be read")),
                Err(fault) => return Err(io::Error::other(fault)),
            },
        };
        if protection.backstop == Backstop::None && crate::enclosure::is_bound() {
            return Err(io::Error::other(format!("a contract needs the backstop, which is {protection}")));
        }
        let covered = brief.charge.as_ref().map(|charge| backstop::with_snapshot(&protection, charge, &brief.caller));
        let running = match keeper {
            Some(keeper) => Running { child: keeper.shell(), signals, keeper: Some(keeper) },
            None => self.spawn(command, inheritance, signals)?,
        };
        Ok((running, covered.unwrap_or(protection)))
    }

    fn spawn(self, mut command: Command, inheritance: Inheritance, signals: HeldSignals) -> io::Result<Running> {
        sys::prepare_child(&mut command, &signals, self.dispositions, inheritance);
        Ok(Running { child: Pid::from_child(&command.spawn()?), signals, keeper: None })
    }
}

impl Running {
    pub(crate) fn orders(&self) -> Option<Orders> {
        self.keeper.as_ref().map(Keeper::orders)
    }

    /// Passes signals on, and stops when the shell stops, until it ends.
    pub(crate) fn wait(mut self) -> io::Result<Ended> {
        loop {
            let received = self.signals.next();
            if received.signal != SIGCHLD {
                self.pass_on(&received);
                continue;
            }
            while let Some(status) = self.next_status()?.map(ExitStatus::from_raw) {
                match status.stopped_signal() {
                    None => return Ok(Ended { status, signals: self.signals }),
                    // Whoever stops the shell alone, away from a terminal, will continue it alone.
                    Some(SIGSTOP) if terminal().is_none() => {}
                    Some(signal) => self.signals.suffer(signal),
                }
            }
        }
    }

    fn next_status(&mut self) -> io::Result<Option<i32>> {
        match &mut self.keeper {
            Some(keeper) => keeper.next_status(),
            None => {
                let changed = waitpid(Some(self.child), WaitOptions::NOHANG | WaitOptions::UNTRACED)?;
                Ok(changed.map(|(_, status)| status.as_raw()))
            }
        }
    }

    fn pass_on(&self, &Received { signal, sender }: &Received) {
        let reached_the_shell_too = match (sender, signal) {
            (Some(sender), _) => sender == self.child.as_raw_pid(),
            // A terminal signals the whole foreground group.
            (None, SIGINT | SIGQUIT | SIGTSTP | SIGTTIN | SIGTTOU | SIGWINCH) => true,
            // But it tells only the session's leader that it has hung up.
            (None, SIGHUP) => getsid(None) != Ok(getpid()),
            (None, _) => false,
        };
        if signal == SIGCONT {
            self.hand_back_terminal();
        }
        if !reached_the_shell_too {
            sys::send(self.child, signal);
        }
    }

    /// An interactive shell has a process group of its own, but `fg` knows only ours.
    fn hand_back_terminal(&self) {
        if let (Some(terminal), Ok(group)) = (terminal(), getpgid(Some(self.child)))
            && tcgetpgrp(&terminal) == Ok(getpgrp())
        {
            tcsetpgrp(&terminal, group).ok();
        }
    }
}

impl Ended {
    /// Lets signals act again, so that another shell can be started. A signal that killed this one kills us.
    pub(crate) fn carry_on(self) {
        if let Some(signal) = self.status.signal() {
            self.signals.die_of(signal);
        }
        self.signals.release();
    }

    /// The shell's exit code. If a signal killed the shell, the same signal kills this process now.
    pub(crate) fn exit_code(self) -> i32 {
        let Some(signal) = self.status.signal() else { return self.status.code().unwrap_or(1) };
        self.signals.die_of(signal);
        128 + signal
    }
}

/// The controlling terminal.
pub(crate) fn terminal() -> Option<OwnedFd> {
    rustix::fs::open("/dev/tty", OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).ok()
}
