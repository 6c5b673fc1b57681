//! The shim as Claude Code's shell. Tool calls are checked and watched; what Claude Code runs for itself is left alone.

use std::io;
use std::os::unix::process::CommandExt;

use groundstop_agents::claude::shell::{self, Wrapped};
use groundstop_preflight::{Environment, ShellInput, Variable};

use super::guard::{Guard, admit_text};
use super::invocation::Invocation;
use super::{BLOCKED, startup, whole};
use crate::execute::Runner;
use crate::gate::Caller;
use crate::origin::Origin;

pub(super) fn run(runner: Runner, invocation: Invocation) -> io::Result<i32> {
    let script = match invocation.parsed.input {
        ShellInput::Command(index) => invocation.args[index].to_str().map(|script| (index, script.to_owned())),
        _ => None,
    };
    let call = script.as_ref().and_then(|(index, script)| Some((*index, shell::unwrap(script)?)));
    let Some((index, Wrapped { setup, rest, command })) = call else { return become_shell(&invocation) };
    let mut origin = Origin::of_claude_call(&command);
    if !origin.is_call() && shell::is_probe(&command) {
        return become_shell(&invocation);
    }
    origin.pin_workspace();
    let guard = Guard::new(runner, invocation, origin);
    if !startup::admit(guard)? {
        return Ok(BLOCKED);
    }
    // The check comes after the set-up, so that it sees the user's aliases and functions.
    whole::run_asking(
        guard,
        index,
        [setup.as_ref(), rest.as_ref()],
        command.clone().as_bytes(),
        move |caller, shell| {
            let environment = Snapshot(caller.environment);
            let admission = admit_text(&Caller { environment: &environment, ..*caller }, command.as_bytes(), shell);
            admission.with_relay(caller.relay)
        },
    )
}

/// Returns only with the cause of a failure.
fn become_shell(invocation: &Invocation) -> io::Result<i32> {
    crate::sys::set_ignored(libc::SIGXFSZ, false);
    Err(invocation.command()?.args(&invocation.args).exec())
}

/// The shell once it has loaded Claude Code's snapshot.
struct Snapshot<'a>(&'a dyn Environment);

impl Environment for Snapshot<'_> {
    fn variable(&self, name: &str) -> Option<Variable> {
        self.0.variable(name)
    }

    fn function(&self, name: &str) -> Option<String> {
        self.0.function(name).filter(|body| !shell::stands_in_for_program(body))
    }

    fn alias(&self, name: &str) -> Option<String> {
        self.0.alias(name)
    }
}
