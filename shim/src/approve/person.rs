//! Whether a person started this process, or an agent.

use std::os::unix::process::parent_id;
use std::{env, fs, iter};

use groundstop_agents::route::CALL_VARIABLE;
use groundstop_policies::BUILT_IN;

use crate::backstop;
use crate::origin::{AGENT_MARKS, AGENT_VARIABLE};

/// Stands for the user. Only [`Person::find`] and the agents' own ways of asking make one.
#[derive(Debug, Clone, Copy)]
pub struct Person(());

/// The sign that an agent started this process.
#[derive(Debug, thiserror::Error)]
#[error("only the user may do this, from a terminal of their own, and {0}")]
pub struct NotAPerson(String);

impl Person {
    /// The one check for every command that is the user's alone. It needs no terminal.
    pub fn find() -> Result<Self, NotAPerson> {
        let own = || marks().find(|name| env::var_os(name).is_some_and(|value| !value.is_empty()));
        let sign = is_in_guarded_command()
            .then(|| "this is part of a guarded command".to_owned())
            .or_else(|| own().map(|name| format!("an agent has set {name} here")))
            .or_else(|| ancestors().find_map(sign_in));
        sign.map_or(Ok(Self(())), |sign| Err(NotAPerson(sign)))
    }

    /// For a hook or an MCP server, which an agent rightly starts: the user whom that client asks. There is none if
    /// the client is itself one of an agent's commands, since that agent could answer.
    pub fn behind_client() -> Option<Self> {
        let is_command = |process| environment(process).any(|(name, _)| name == CALL_VARIABLE);
        let mut from_client = ancestors().skip_while(|&process| !name_of(process).is_some_and(|it| is_agent(&it)));
        let is_nested = ancestors().any(is_command) || from_client.any(|process| mark_on(process).is_some());
        (!is_in_guarded_command() && !is_nested).then_some(Self(()))
    }
}

/// The kernel passes the backstop on to every descendant, whatever it does to its variables, session or terminal.
fn is_in_guarded_command() -> bool {
    backstop::is_inherited() || env::var_os(CALL_VARIABLE).is_some()
}

fn marks() -> impl Iterator<Item = &'static str> {
    AGENT_MARKS.iter().map(|(name, _)| *name).chain([AGENT_VARIABLE, CALL_VARIABLE, "CURSOR_AGENT"])
}

/// Nearest first, as far as `/proc` shows them. The first process is left out: all of a container descends from it.
fn ancestors() -> impl Iterator<Item = u32> {
    let parent = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    iter::successors(Some(parent_id()), parent).take_while(|&process| process > 1).take(1024)
}

/// The variables that `process` was started with, which `env -u` further down does not change.
fn environment(process: u32) -> impl Iterator<Item = (String, String)> {
    let bytes = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let variables = text.split('\0').filter_map(|it| it.split_once('=')).map(|(name, it)| (name.into(), it.into()));
    variables.collect::<Vec<_>>().into_iter()
}

fn mark_on(process: u32) -> Option<String> {
    environment(process).find(|(name, value)| !value.is_empty() && marks().any(|mark| mark == name)).map(|it| it.0)
}

fn name_of(process: u32) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{process}/comm")).ok()?.trim_end().to_owned())
}

fn is_agent(name: &str) -> bool {
    BUILT_IN.backstop.agents.iter().any(|agent| agent == name)
}

fn sign_in(process: u32) -> Option<String> {
    let name = name_of(process)?;
    if is_agent(&name) {
        return Some(format!("{name} (process {process}) started this"));
    }
    Some(format!("an agent has set {} for {name} (process {process}), which started this", mark_on(process)?))
}
