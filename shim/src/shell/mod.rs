//! `groundstop-sh`: takes a shell's arguments, and lets the real shell run only what the gate admits.

mod claude;
mod guard;
mod interactive;
mod invocation;
mod link;
mod reader;
mod startup;
mod stream;
mod whole;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::panic;

use groundstop_preflight::{Fault, ShellInput};

use self::guard::Guard;
use self::invocation::Invocation;
use crate::enclosure::Enclosure;
use crate::execute::{Runner, terminal};
use crate::origin::Origin;
use crate::{backstop, gate};

/// The exit status of a command that was refused.
const BLOCKED: i32 = 126;

/// Runs the shim with a process's whole argument list, and returns its exit code.
pub fn main(argv: Vec<OsString>) -> i32 {
    let runner = Runner::new();
    let enclosed = || match Enclosure::find().filter(|_| !backstop::is_inherited()) {
        Some(enclosure) => enclosure.around(&argv, || run(runner, Invocation::read(&argv))),
        None => run(runner, Invocation::read(&argv)),
    };
    let cause = match panic::catch_unwind(enclosed) {
        Ok(Ok(code)) => return code,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the guard panicked".to_owned(),
    };
    let started_as = shell_words::join(argv.iter().map(|arg| arg.to_string_lossy()));
    say(gate::refuse(&Origin::find(false).caller(), &started_as, Fault::Internal, cause).refusal());
    BLOCKED
}

fn run(runner: Runner, invocation: Invocation) -> io::Result<i32> {
    if invocation.for_claude {
        return claude::run(runner, invocation);
    }
    let entered_at_terminal = invocation.takes_entries() && io::stdin().is_terminal();
    let mut origin = Origin::find((entered_at_terminal || invocation.ask) && terminal().is_some());
    if !matches!(invocation.parsed.input, ShellInput::Command(_)) || invocation.reads_startup_files() {
        origin.pin_workspace();
    }
    let guard = Guard::new(runner, invocation, origin);
    let invocation = &guard.invocation;
    let run_as_given = || {
        let mut command = invocation.command()?;
        command.args(&invocation.args);
        guard.run(command)
    };
    match invocation.parsed.input {
        ShellInput::Nothing => run_as_given(),
        _ if invocation.only_parses() => run_as_given(),
        _ if !startup::admit(guard)? => Ok(BLOCKED),
        ShellInput::Command(index) => whole::run_text(guard, index),
        ShellInput::Script(index) => whole::run_script(guard, index),
        ShellInput::Stdin if invocation.parsed.interactive => interactive::run(guard),
        ShellInput::Stdin => stream::run(guard, io::stdin().as_fd().try_clone_to_owned()?.into()),
    }
}

/// Writes a line to standard error in one piece. Nobody may be reading.
pub(crate) fn say(message: impl Display) {
    io::stderr().write_all(format!("{message}\n").as_bytes()).ok();
}
