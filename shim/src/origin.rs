//! Who started this shim: which agent, session and call, or nobody that we know.

use std::env;
use std::path::{Path, PathBuf};

use groundstop_agents::client::Client;
use groundstop_agents::{claude, codex, route};
use groundstop_evidence::{Layer, Places, Session, Ticket, Tickets};
use groundstop_preflight::Workspace;

use crate::gate::{Caller, Relay};
use crate::relay::Channel;

/// Names the agent where nothing else does. It also makes an interactive shell refuse instead of asking.
pub(crate) const AGENT_VARIABLE: &str = "GROUNDSTOP_AGENT";
/// The folder where work began, for a shell that an agent starts from another guarded shell.
pub(crate) const WORKSPACE_VARIABLE: &str = "GROUNDSTOP_WORKSPACE";

/// Variables that agents set for the commands that they run.
pub(crate) const AGENT_MARKS: [(&str, &str); 4] =
    [("CODEX_THREAD_ID", "codex"), ("CODEX_SESSION_ID", "codex"), ("CLAUDECODE", "claude"), ("GEMINI_CLI", "gemini")];

pub(crate) struct Origin {
    agent: Option<String>,
    session: Option<String>,
    call_id: Option<String>,
    /// The tool call is another process, which started this one.
    nested: bool,
    relay: Option<Channel>,
    guard_paths: Vec<PathBuf>,
    /// A person is at the terminal, so the shim asks instead of refusing.
    pub(crate) by_person: bool,
    /// `None` for a person, whose workspace is wherever they are.
    pub(crate) workspace: Option<Workspace>,
}

impl Origin {
    /// `attended` says that a terminal is there and that a person, if it is no agent, would expect to be asked.
    pub(crate) fn find(attended: bool) -> Self {
        let marked = AGENT_MARKS.iter().find(|(name, _)| variable(name).is_some());
        let agent = marked.map(|(_, agent)| (*agent).to_owned()).or_else(|| variable(AGENT_VARIABLE));
        let by_person = attended && agent.is_none();
        let session = variable(codex::SESSION_VARIABLE);
        let relay = session.as_deref().and_then(|id| Some(Channel::new(&Places::find().ok()?, codex::AGENT, id)));
        let settings = route::folder().map(|folder| codex::Home::around(&folder));
        Self {
            agent,
            session,
            call_id: variable(codex::CALL_VARIABLE),
            nested: route::is_nested(),
            relay,
            guard_paths: settings.map(|home| home.guard_paths()).unwrap_or_default(),
            by_person,
            workspace: None,
        }
    }

    /// Claude Code does not tell its shell which tool call `command` is, so the hook has left a ticket.
    pub(crate) fn of_claude_call(command: &str) -> Self {
        let (session, places) = (variable(claude::SESSION_VARIABLE), Places::find().ok());
        let known = places.as_ref().zip(session.as_deref());
        let (call_id, nested) = match known.and_then(|(at, id)| Tickets::new(at, claude::AGENT, id).claim(command)) {
            Some(Ticket::Call(id)) => (Some(id), false),
            // Another hook has rewritten the command, or the user has typed it.
            Some(Ticket::After(id)) => (Some(id), true),
            None => (None, false),
        };
        let relay = known.map(|(places, id)| Channel::new(places, claude::AGENT, id));
        let agent = Some(claude::AGENT.to_owned());
        let guard_paths = claude::Claude::of_this_process().guard_paths(&env::current_dir().unwrap_or_default());
        Self { agent, session, call_id, nested, relay, guard_paths, by_person: false, workspace: None }
    }

    /// Whether this is a tool call that the hook has seen.
    pub(crate) fn is_call(&self) -> bool {
        self.call_id.is_some() && !self.nested
    }

    /// Fixes the workspace now, for a shell that may change its working directory before a check.
    pub(crate) fn pin_workspace(&mut self) {
        if self.by_person {
            return;
        }
        let session = || Session::find(&Places::find().ok()?, self.agent(), self.session.as_deref()?).ok()?;
        let began_in = || variable(WORKSPACE_VARIABLE).map(Into::into).or_else(|| env::current_dir().ok());
        self.workspace = Some(session().map_or_else(
            || Workspace::begun_in(began_in().as_deref().unwrap_or(Path::new("/"))),
            |session| session.workspace,
        ));
    }

    /// The name under which decisions are recorded.
    pub(crate) fn agent(&self) -> &str {
        self.agent.as_deref().unwrap_or(if self.by_person { "person" } else { "shell" })
    }

    pub(crate) fn caller(&self) -> Caller<'_> {
        Caller {
            session: self.session.as_deref(),
            call_id: self.call_id.as_deref(),
            own_record: self.nested,
            relay: self.relay.as_ref().map(|channel| channel as &dyn Relay),
            guard_paths: &self.guard_paths,
            workspace: self.workspace.as_ref(),
            by_person: self.by_person,
            ..Caller::new(self.agent(), Layer::Shim)
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
