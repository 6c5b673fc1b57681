//! Codex starts MCP servers outside its sandbox and its rules. This puts both back.

mod rules;
mod variables;

use std::env;
use std::path::{Path, PathBuf};

use groundstop_agents::codex::{self, Home};
use rmcp::model::JsonObject;
use serde_json::Value;
use tokio::process::Command;
pub use variables::LastVariables;

/// A server that declares these capabilities gets the sandbox's state with each call, under the same keys.
pub const STATE_KEYS: [&str; 2] = ["codex/sandbox-state", "codex/sandbox-state-meta"];
const LAUNCHER_KEY: &str = "codex/sandbox-launcher";
const CLIENT_NAME: &str = "codex-mcp-client";

pub struct Codex {
    /// Handed back to Codex whole. Null if the call brought none.
    state: Value,
    program: Option<PathBuf>,
    home: Home,
    thread: Option<String>,
    folder: Option<PathBuf>,
}

impl Codex {
    /// `None` if nothing about the call says that it comes from Codex.
    pub fn calling(client_name: Option<&str>, meta: &JsonObject) -> Option<Self> {
        let is_codex_key = |key: &String| key.starts_with("codex/") || key.starts_with("x-codex-");
        if client_name != Some(CLIENT_NAME) && !meta.keys().any(is_codex_key) {
            return None;
        }
        let state = STATE_KEYS.iter().find_map(|key| meta.get(*key)).cloned().unwrap_or_default();
        let program = meta.get(LAUNCHER_KEY).and_then(|launcher| launcher["codexExecutable"].as_str());
        let folder = state["sandboxCwd"].as_str().and_then(|url| url.strip_prefix("file://"));
        let folder = folder.and_then(|path| percent_encoding::percent_decode_str(path).decode_utf8().ok());
        Some(Self {
            program: program.map(PathBuf::from).filter(|program| program.is_absolute()),
            home: Home::at(home(&state)),
            thread: meta.get("threadId").and_then(Value::as_str).map(str::to_owned),
            folder: folder.map(|path| PathBuf::from(&*path)).filter(|path| path.is_absolute()),
            state,
        })
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The folders that the user gave the session by name.
    pub fn writable_folders(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.state["permissionProfile"]["file_system"]["entries"].as_array().into_iter().flatten();
        let paths =
            entries.filter(|entry| entry["access"] == "write").filter_map(|entry| entry["path"]["path"].as_str());
        paths.filter_map(|path| Path::new(path).canonicalize().ok())
    }

    pub fn guard_paths(&self) -> Vec<PathBuf> {
        self.home.guard_paths()
    }

    /// A server inherits only a few variables. Codex's own commands also get these.
    pub fn shell_variables(&self) -> Vec<(String, String)> {
        self.thread.as_ref().map(|thread| codex::shell_variables(&self.home, thread)).unwrap_or_default()
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn is_subagent_of(&self, session: &str) -> bool {
        self.thread.as_ref().is_some_and(|thread| thread != session)
    }

    /// Lets `command` start a Codex with the same settings and keys as this one.
    pub fn lend_to(&self, command: &mut Command) {
        command.envs(self.shell_variables().into_iter().filter(|(name, _)| env::var_os(name).is_none()));
        command.env(Home::VARIABLE, self.home.path());
        let path = env::var_os("PATH").unwrap_or_default();
        let own = self.program.as_deref().and_then(Path::parent).map(Path::to_owned);
        command.env("PATH", env::join_paths(env::split_paths(&path).chain(own)).unwrap_or(path));
    }

    /// Runs `program` in the caller's sandbox, with the environment that its `shell_environment_policy` gives.
    pub fn sandboxed(&self, program: &Path) -> Result<Command, String> {
        if !self.state.is_object() {
            return Err("Codex sent no sandbox state with this call, so its sandbox cannot be put back".to_owned());
        }
        let mut command = self.command()?;
        command.args(["sandbox", "--sandbox-state-json", &self.state.to_string(), "--"]).arg(program);
        Ok(command)
    }

    fn command(&self) -> Result<Command, String> {
        let program = self.program.as_ref();
        let mut command = Command::new(program.ok_or("Codex did not say which program puts its sandbox back")?);
        command.env(Home::VARIABLE, self.home.path()).kill_on_drop(true);
        Ok(command)
    }
}

/// Codex does not pass `CODEX_HOME` on to servers, but it keeps its helpers in `CODEX_HOME/tmp/arg0…/codex-arg0…/`,
/// names one in the state, and puts their folder on `PATH`.
fn home(state: &Value) -> PathBuf {
    let helper_folder = state["codexLinuxSandboxExe"].as_str().and_then(|helper| Path::new(helper).parent());
    let path = env::var_os("PATH").unwrap_or_default();
    let around = |folder: PathBuf| {
        let tmp = folder.parent()?.parent().filter(|tmp| tmp.ends_with("tmp"))?;
        folder.file_name()?.to_str()?.starts_with("codex-arg0").then_some(tmp.parent()?.to_owned())
    };
    (helper_folder.map(Path::to_owned).and_then(around))
        .or_else(|| env::var_os(Home::VARIABLE).filter(|home| !home.is_empty()).map(PathBuf::from))
        .or_else(|| env::split_paths(&path).find_map(around))
        .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".codex"))
}
