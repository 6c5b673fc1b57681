//! The JSON that Codex hands to a hook, and the answer that blocks a call.

use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use groundstop_preflight::{Dialect, Environment, Workspace};
use serde::Deserialize;
use serde_json::Value;

use super::environment::CommandEnvironment;
use super::{Home, workspace};
use crate::client::message::{self, absolute, argument};
use crate::hook::{Call, Denial, Event, Message, Milestone, Moment, Protocol, Spawn, Tool, added_context};

/// The installed hook command sets this to its own `$0`, since Codex runs hooks and commands with the same shell.
pub(super) const SHELL_VARIABLE: &str = "GROUNDSTOP_AGENT_SHELL";

pub struct Hooks;

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: Option<String>,
    /// A subagent's thread.
    agent_id: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    workspace_cwd: Option<PathBuf>,
    source: Option<String>,
    prompt: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
    /// A patch that was sent as a shell heredoc comes a second time, naming the first call here.
    parent_tool_use_id: Option<String>,
}

pub struct HookMessage {
    input: Input,
    home: Home,
}

impl Protocol for Hooks {
    const AGENT: &'static str = super::AGENT;
    type Message = HookMessage;

    fn read(input: &[u8]) -> Result<HookMessage, String> {
        let input = message::parse(input, "Codex")?;
        Ok(HookMessage { input, home: Home::find(&env::home_dir().unwrap_or_default()) })
    }

    fn denial(reason: &str) -> Denial {
        // If a start-up file of the hook's shell has printed anything, Codex takes the whole output for consent.
        let is_set = |name| env::var_os(name).is_some();
        let may_print = dialect() == Dialect::Zsh || is_set("BASH_ENV") || is_set("SSH_CLIENT");
        Denial::of_tool_use(reason, is_set(SHELL_VARIABLE) && may_print)
    }
}

impl Message for HookMessage {
    fn session(&self) -> Option<&str> {
        self.input.session_id.as_deref().filter(|id| !id.is_empty())
    }

    fn event(&self) -> Result<Event<'_>, String> {
        Ok(match self.input.hook_event_name.as_str() {
            "PreToolUse" => return self.call(),
            "SessionStart" if self.input.source.as_deref() == Some("resume") => Event::SessionResumed,
            "SessionStart" => Event::SessionStarted,
            "SessionEnd" => Event::SessionEnded,
            "PostToolUse" => self.call_id().map_or(Event::Other, Event::CallEnded),
            "PermissionRequest" => Event::Other,
            name if self.input.tool_name.is_some() => return Err(message::unknown_event(name)),
            _ => Event::Other,
        })
    }

    fn moment(&self) -> Option<Moment<'_>> {
        let Input { hook_event_name, source, prompt, agent_id, .. } = &self.input;
        Moment::of_event(hook_event_name, source.as_deref(), prompt.as_deref(), agent_id.is_some())
    }

    fn reply(&self, briefing: Option<&str>) -> Option<String> {
        briefing.map(|text| added_context(&self.input.hook_event_name, text))
    }

    fn workspace(&self) -> Workspace {
        let Input { cwd, workspace_cwd, transcript_path, .. } = &self.input;
        let folder = workspace_cwd.clone().or_else(|| cwd.clone()).or_else(|| env::current_dir().ok());
        workspace::find(&self.home, transcript_path.as_deref(), &folder.unwrap_or_default())
    }

    fn environment(&self) -> impl Environment {
        let thread = self.input.agent_id.as_deref().or(self.session());
        CommandEnvironment::new(&self.home, self.session(), thread, self.call_id(), self.input.cwd.as_deref())
    }

    fn milestone(&self) -> Option<Milestone<'_>> {
        let Input { hook_event_name, source, transcript_path, .. } = &self.input;
        Milestone::of_event(hook_event_name, source.as_deref(), transcript_path.as_deref())
    }

    fn guard_paths(&self) -> Vec<PathBuf> {
        self.home.guard_paths()
    }

    fn is_routed(&self) -> bool {
        env::var_os(crate::route::RUN_VARIABLE).is_some() || self.home.route_folder().is_dir()
    }
}

impl HookMessage {
    fn call_id(&self) -> Option<&str> {
        self.input.parent_tool_use_id.as_deref().or(self.input.tool_use_id.as_deref())
    }

    fn call(&self) -> Result<Event<'_>, String> {
        let tool = match self.input.tool_name.as_deref().ok_or("the hook's input has no tool_name")? {
            "Bash" => Tool::Shell(dialect()),
            "apply_patch" => Tool::Patch,
            "collaborationspawn_agent" | "spawn_agent" => return Ok(Event::Spawn(self.spawn())),
            _ => return Ok(Event::Other),
        };
        let (text, cwd) = (argument(&self.input.tool_input, "command")?, absolute(self.input.cwd.as_deref())?);
        Ok(Event::Call(Call { id: self.call_id(), cwd, text, tool }))
    }

    fn spawn(&self) -> Spawn<'_> {
        let Input { tool_input, agent_id, transcript_path, .. } = &self.input;
        // Some models get an older tool, which starts afresh unless it is told otherwise.
        let is_older = self.input.tool_name.as_deref() == Some("spawn_agent")
            && ["task_name", "fork_turns"].iter().all(|name| tool_input.get(name).is_none());
        // A number of turns copies all of them, and so does an empty value.
        let is_fresh = is_older
            || tool_input["fork_turns"].as_str().is_some_and(|turns| turns.trim().eq_ignore_ascii_case("none"));
        let shown = |name| Some(format!(" {name}={}", shell_words::quote(tool_input.get(name)?.as_str()?)));
        Spawn {
            id: self.call_id(),
            text: format!(
                "spawn_agent{}",
                ["task_name", "fork_turns"].into_iter().filter_map(shown).collect::<String>()
            ),
            copies_history: !is_fresh || !matches!(tool_input["fork_context"], Value::Null | Value::Bool(false)),
            by: agent_id.as_deref(),
            transcript: transcript_path.as_deref(),
            depth: if agent_id.is_some() { transcript_path.as_deref().and_then(depth_in) } else { Some(0) },
        }
    }
}

fn depth_in(transcript: &Path) -> Option<u64> {
    let first = BufReader::new(File::open(transcript).ok()?).lines().next()?.ok()?;
    serde_json::from_str::<Value>(&first).ok()?.pointer("/payload/source/subagent/thread_spawn/depth")?.as_u64()
}

/// Codex runs commands with the user's login shell if it knows that one, and with bash otherwise.
fn dialect() -> Dialect {
    let shell = env::var_os(SHELL_VARIABLE).or_else(|| env::var_os("SHELL")).unwrap_or_default();
    match Path::new(&shell).file_name().and_then(|name| name.to_str()) {
        Some("zsh") => Dialect::Zsh,
        Some("sh") => Dialect::Sh,
        _ => Dialect::Bash,
    }
}
