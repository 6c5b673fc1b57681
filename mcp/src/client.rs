//! Who is calling, and where their session began.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use groundstop_agents::claude::{self, Claude};
use groundstop_agents::client::Client as _;
use groundstop_agents::codex::AGENT;
use groundstop_evidence::{Error, Layer, Places, RecordId, Session};
use groundstop_preflight::Workspace;
use groundstop_shim::gate::Caller;
use groundstop_shim::relay::Channel;
use rmcp::model::JsonObject;
use tokio::process::Command;

use crate::codex::{Codex, LastVariables};
use crate::worker;

/// Fixed when the server starts.
pub struct Origin {
    program: PathBuf,
    folder: PathBuf,
    /// For a client that names no session, the server's life is one.
    session: String,
    last_variables: LastVariables,
}

impl Origin {
    pub fn here() -> io::Result<Self> {
        let folder = env::current_dir().map_err(|error| {
            io::Error::other(format!(
                "the working directory is gone or cannot be read ({error}); start the server in one that exists"
            ))
        })?;
        Ok(Self {
            program: env::current_exe()?,
            folder,
            session: RecordId::random().to_string(),
            last_variables: LastVariables::default(),
        })
    }
}

pub struct Client {
    origin: Arc<Origin>,
    pub agent: String,
    pub session: String,
    call_id: Option<String>,
    pub codex: Option<Codex>,
    claude: Option<Claude>,
}

impl Client {
    pub fn identify(origin: Arc<Origin>, name: Option<&str>, meta: &JsonObject) -> Self {
        let codex = Codex::calling(name, meta);
        let text = |key| meta.get(key)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let name = if codex.is_some() { AGENT } else { name.filter(|name| !name.is_empty()).unwrap_or("mcp") };
        let claude = (name == "claude-code").then(Claude::of_this_process);
        let (agent, session, call_id) = match claude {
            Some(_) => (claude::AGENT, env::var(claude::SESSION_VARIABLE).ok(), text("claudecode/toolUseId")),
            None => (name, text("sessionId"), text("callId")),
        };
        let session = session.unwrap_or_else(|| origin.session.clone());
        Self { origin, agent: agent.to_owned(), session, call_id, codex, claude }
    }

    /// The folder that the session works in. No argument of a call moves it.
    pub fn folder(&self) -> &Path {
        self.codex.as_ref().and_then(Codex::folder).unwrap_or(&self.origin.folder)
    }

    pub fn program(&self) -> &Path {
        &self.origin.program
    }

    pub fn last_variables(&self) -> &LastVariables {
        &self.origin.last_variables
    }

    pub fn workspace(&self) -> Workspace {
        if let Some(claude) = &self.claude {
            return claude.workspace(self.folder());
        }
        let mut workspace = Workspace::begun_in(self.folder());
        let writable = self.codex.iter().flat_map(Codex::writable_folders);
        workspace.added = writable.filter(|folder| !folder.starts_with(&workspace.root)).collect();
        workspace
    }

    pub fn guard_paths(&self) -> Vec<PathBuf> {
        let claudes = self.claude.iter().flat_map(|claude| claude.guard_paths(self.folder()));
        self.codex.iter().flat_map(Codex::guard_paths).chain(claudes).collect()
    }

    /// Whether the client has a sandbox that the server cannot put back.
    fn keeps_its_sandbox(&self) -> bool {
        self.claude.as_ref().is_some_and(|claude| claude.is_sandboxed(self.folder()))
    }

    /// Usually a hook has stored the session already.
    pub fn begin_session(&self) -> Result<Session, Error> {
        Session::begin(&Places::find()?, &self.agent, &self.session, || self.workspace())
    }

    pub fn stored_session(&self) -> Option<Session> {
        Session::find(&Places::find().ok()?, &self.agent, &self.session).ok()?
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller {
            session: Some(&self.session),
            call_id: self.call_id.as_deref(),
            ..Caller::new(&self.agent, Layer::Mcp)
        }
    }

    /// The way out of Codex's sandbox for the backstop of the command with this record.
    pub fn open_relay(&self, id: RecordId) -> Option<Channel> {
        let channel = Channel::new(&self.codex.as_ref().and_then(|_| Places::find().ok())?, &self.agent, &self.session);
        channel.create().and_then(|()| channel.expect_record(id)).ok().map(|()| channel)
    }

    /// The command that starts a worker with no more rights than the client's own commands have.
    pub fn worker_command(&self) -> Result<Command, String> {
        if self.keeps_its_sandbox() {
            return Err(
                "Claude Code's sandbox is on, and this server is outside it; Bash, Write and Edit are guarded too"
                    .into(),
            );
        }
        let mut command = match &self.codex {
            Some(codex) => codex.sandboxed(&self.origin.program)?,
            None => Command::new(&self.origin.program),
        };
        command.args(worker::ARGUMENTS);
        Ok(command)
    }
}
