//! Starts the real shell and stands in for it until it ends, so that its exit status can be recorded.
//!
//! Every way of starting the shim comes through [`Runner::start`]: confinement belongs there.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, WaitOptions, getpgid, getpgrp, getpid, getsid, waitpid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use crate::sys::{self, Dispositions, HeldSignals, Inheritance, Received};

/// The shim's process, ready to run one shell.
#[derive(Clone, Copy)]
pub(crate) struct Runner {
    dispositions: Dispositions,
}

pub(crate) struct Running {
    child: Pid,
    signals: HeldSignals,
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

    /// Call it on the main thread: the child dies with the thread that started it.
    pub(crate) fn start(self, mut command: Command, inheritance: Inheritance) -> io::Result<Running> {
        let signals = HeldSignals::hold();
        sys::prepare_child(&mut command, &signals, self.dispositions, inheritance);
        Ok(Running { child: Pid::from_child(&command.spawn()?), signals })
    }
}

impl Running {
    /// Passes signals on, and stops when the shell stops, until it ends.
    pub(crate) fn wait(self) -> io::Result<Ended> {
        loop {
            let received = self.signals.next();
            if received.signal != SIGCHLD {
                self.pass_on(&received);
                continue;
            }
            let Some((_, status)) = waitpid(Some(self.child), WaitOptions::NOHANG | WaitOptions::UNTRACED)? else {
                continue;
            };
            match status.stopping_signal() {
                None => return Ok(Ended { status: ExitStatus::from_raw(status.as_raw()), signals: self.signals }),
                // Whoever stops the shell alone, away from a terminal, will continue it alone.
                Some(SIGSTOP) if terminal().is_none() => {}
                Some(signal) => self.signals.suffer(signal),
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
