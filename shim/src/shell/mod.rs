//! `groundstop-sh`: takes a shell's arguments, and lets the real shell run only what the gate admits.

mod invocation;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic;

use groundstop_evidence::Outcome;
use groundstop_preflight::{Action, Fault, Shell, ShellInput, Verdict};

use self::invocation::Invocation;
use crate::execute::Runner;
use crate::gate::{self, Admission, Caller};
use crate::origin::Origin;
use crate::sys::Inheritance;

/// The exit status of a command that was refused.
const BLOCKED: i32 = 126;

/// Runs the shim with a process's whole argument list, and returns its exit code.
pub fn main(argv: Vec<OsString>) -> i32 {
    let runner = Runner::new();
    let cause = match panic::catch_unwind(|| run(runner, &Invocation::read(argv))) {
        Ok(Ok(code)) => return code,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the guard panicked".to_owned(),
    };
    let verdict = Verdict::fault(Fault::Internal, cause);
    say(groundstop_preflight::Refusal { verdict: &verdict, command: "", id: None });
    BLOCKED
}

fn run(runner: Runner, invocation: &Invocation) -> io::Result<i32> {
    let origin = Origin::find(invocation.ask);
    let ShellInput::Command(index) = invocation.parsed.input else {
        return Err(io::Error::other("only -c is supported"));
    };
    let mut command = invocation.command()?;
    command.args(&invocation.args);
    let admission = admit_text(&origin.caller(), invocation.args[index].as_bytes(), &invocation.parsed.shell);
    if admission.is_blocked() {
        say(admission.refusal());
        return Ok(BLOCKED);
    }
    let ended = runner.start(command, Inheritance::default()).and_then(|running| running.wait());
    let outcome = ended.as_ref().map_or_else(|error| Outcome::NotStarted(error.to_string()), |end| end.status.into());
    admission.record_outcome(outcome).ok();
    Ok(ended?.exit_code())
}

fn admit_text<'a>(caller: &Caller<'a>, text: &[u8], shell: &Shell) -> Admission<'a> {
    match str::from_utf8(text) {
        Ok(text) => gate::admit(caller, &Action::Command { text, shell }),
        Err(_) => gate::refuse(caller, &String::from_utf8_lossy(text), Fault::BadInput, "the command is not UTF-8"),
    }
}

/// Writes a line to standard error in one piece. Nobody may be reading.
fn say(message: impl Display) {
    io::stderr().write_all(format!("{message}\n").as_bytes()).ok();
}
