//! What a hook is told, in terms that are the same for every agent.

use std::path::PathBuf;

use groundstop_preflight::{Dialect, Environment, Workspace};

/// How one agent talks to its hooks.
pub trait Protocol {
    /// The agent's name in the log and on the command line.
    const AGENT: &'static str;
    type Message: Message;

    /// Fails with the cause if `input` is not something that the agent would send.
    fn read(input: &[u8]) -> Result<Self::Message, String>;

    /// The output that stops a tool call and gives the model `reason`.
    fn denial(reason: &str) -> Denial;
}

pub struct Denial {
    /// For standard output.
    pub answer: String,
    pub reason: String,
    /// The answer may not be understood, so block by exit status 2 as well, with the reason on standard error.
    pub by_exit_status: bool,
}

pub trait Message {
    fn session(&self) -> Option<&str>;

    /// Fails with the cause if a part that the event needs is missing.
    fn event(&self) -> Result<Event<'_>, String>;

    /// Where the user set the session to work. This may be slow, so it is asked once for each session.
    fn workspace(&self) -> Workspace;

    /// The environment in which the agent will run the command, as far as it can be known from outside.
    fn environment(&self) -> impl Environment;

    /// The agent's settings that keep the guard in place.
    fn guard_paths(&self) -> Vec<PathBuf>;

    /// Whether the agent's commands go on to the shim, which then needs a relay.
    fn is_routed(&self) -> bool;
}

pub enum Event<'a> {
    SessionStarted,
    /// The user took up an earlier session again, perhaps with other folders.
    SessionResumed,
    SessionEnded,
    Call(Call<'a>),
    /// The tool call with this id has ended.
    CallEnded(&'a str),
    /// Nothing that the guard has a say in.
    Other,
}

pub struct Call<'a> {
    pub id: Option<&'a str>,
    pub cwd: &'a std::path::Path,
    pub text: &'a str,
    pub tool: Tool,
}

#[derive(Clone, Copy)]
pub enum Tool {
    Shell(Dialect),
    Patch,
}
