//! The JSON that Claude Code hands to a hook, and the answer that blocks a call.

use std::env;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Places, Session};
use groundstop_preflight::{Environment, Variable, Workspace};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{AGENT, Claude, PROJECT_VARIABLE, TITLE, shell};
use crate::client::message::{self, Inherited, absolute, argument};
use crate::client::{Client, folder_in};
use crate::hook::{Call, Denial, Event, Message, Milestone, Moment, Protocol, Tool, added_context};

/// Other agents' words come as prompts too, inside these.
const RELAYED: [&str; 3] = ["<task-notification", "<teammate-message", "<agent-message"];

pub struct Hooks;

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    source: Option<String>,
    permission_mode: Option<String>,
    /// What `/add-dir` added.
    directory: Option<PathBuf>,
    prompt: Option<String>,
    agent_id: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
    /// Cursor runs Claude Code's hooks too, with messages of its own.
    cursor_version: Option<IgnoredAny>,
}

pub struct HookMessage {
    input: Input,
    claude: Claude,
    /// Where the session began.
    project: PathBuf,
    /// The command that does what a tool without one does.
    equivalent: Option<String>,
}

impl Protocol for Hooks {
    const AGENT: &'static str = AGENT;
    type Message = HookMessage;

    fn read(input: &[u8]) -> Result<HookMessage, String> {
        let input: Input = message::parse(input, TITLE)?;
        let project = folder_in(PROJECT_VARIABLE).or_else(|| input.cwd.clone()).or_else(|| env::current_dir().ok());
        let (claude, equivalent) = (Claude::of_this_process(), worktree_removal(&input));
        Ok(HookMessage { input, claude, project: project.unwrap_or_default(), equivalent })
    }

    fn denial(reason: &str) -> Denial {
        Denial::of_tool_use(reason, false)
    }
}

/// Without `discard_changes`, Claude Code itself refuses to remove a worktree that has any.
fn worktree_removal(input: &Input) -> Option<String> {
    let discards = input.tool_input["action"] == "remove" && input.tool_input["discard_changes"] == true;
    let cwd = input.cwd.as_deref().filter(|_| discards && input.tool_name.as_deref() == Some("ExitWorktree"))?;
    Some(shell_words::join(["git", "worktree", "remove", "--force", Workspace::begun_in(cwd).root.to_str()?]))
}

impl Message for HookMessage {
    fn session(&self) -> Option<&str> {
        self.input.session_id.as_deref().filter(|id| !id.is_empty())
    }

    fn event(&self) -> Result<Event<'_>, String> {
        Ok(match self.input.hook_event_name.as_str() {
            _ if self.input.cursor_version.is_some() => Event::Other,
            "PreToolUse" => return self.call(),
            "SessionStart" if self.input.source.as_deref() == Some("resume") => Event::SessionResumed,
            "SessionStart" => Event::SessionStarted,
            "DirectoryAdded" => Event::SessionResumed,
            "SessionEnd" => Event::SessionEnded,
            "PostToolUse" | "PostToolUseFailure" => {
                self.input.tool_use_id.as_deref().map_or(Event::Other, Event::CallEnded)
            }
            "PermissionRequest" | "PermissionDenied" => Event::Other,
            name if self.input.tool_name.is_some() => return Err(message::unknown_event(name)),
            _ => Event::Other,
        })
    }

    fn moment(&self) -> Option<Moment<'_>> {
        let Input { hook_event_name, source, prompt, agent_id, cursor_version, .. } = &self.input;
        let prompt = prompt.as_deref().filter(|text| !RELAYED.iter().any(|tag| text.trim_start().starts_with(tag)));
        Moment::of_event(hook_event_name, source.as_deref(), prompt, agent_id.is_some())
            .filter(|_| cursor_version.is_none())
    }

    fn reply(&self, briefing: Option<&str>) -> Option<String> {
        briefing.map(|text| added_context(&self.input.hook_event_name, text))
    }

    fn workspace(&self) -> Workspace {
        let stored = || Session::find(&Places::find().ok()?, AGENT, self.session()?).ok()?;
        let so_far = self.input.directory.as_ref().and_then(|_| stored()).map(|session| session.workspace);
        let Workspace { root, added } = so_far.unwrap_or_else(|| self.claude.workspace(&self.project));
        // Claude Code has the model keep its notes and plans in these.
        let memory = self.input.transcript_path.as_ref().map(|transcript| transcript.with_file_name("memory"));
        let notes = memory.filter(|memory| memory.is_absolute()).into_iter().chain([self.claude.folder.join("plans")]);
        message::workspace(&root, added.into_iter().chain(self.input.directory.clone()).chain(notes))
    }

    fn environment(&self) -> impl Environment {
        self
    }

    fn milestone(&self) -> Option<Milestone<'_>> {
        let Input { hook_event_name, source, transcript_path, .. } = &self.input;
        Milestone::of_event(hook_event_name, source.as_deref(), transcript_path.as_deref())
            .filter(|_| self.input.cursor_version.is_none())
    }

    fn guard_paths(&self) -> Vec<PathBuf> {
        self.claude.guard_paths(&self.project)
    }

    fn is_routed(&self) -> bool {
        shell::is_launcher(&shell::in_use()) && env::var_os(shell::PREFIX_VARIABLE).is_none()
    }

    fn needs_ticket(&self, call: &Call<'_>) -> bool {
        matches!(call.tool, Tool::Shell(_))
    }

    fn may_have_asked(&self) -> bool {
        true
    }

    /// No hook runs after a read, so a yes to one would be off the record.
    fn asks_a_person(&self, call: &Call<'_>) -> bool {
        !matches!(call.tool, Tool::Read)
            && self.claude.asks_a_person(self.input.permission_mode.as_deref(), &self.project)
    }
}

impl HookMessage {
    fn call(&self) -> Result<Event<'_>, String> {
        let input = &self.input.tool_input;
        let shell = Tool::Shell(message::dialect_of(&shell::in_use()));
        let (tool, text) = match self.input.tool_name.as_deref().ok_or("the hook's input has no tool_name")? {
            "Monitor" if input["command"].is_null() => return Ok(Event::Other),
            "Bash" | "Monitor" => (shell, argument(input, "command")?),
            "Write" => (Tool::Write, argument(input, "file_path")?),
            "Edit" | "MultiEdit" => (Tool::Edit, argument(input, "file_path")?),
            "NotebookEdit" => (Tool::Edit, argument(input, "notebook_path")?),
            "Read" => (Tool::Read, argument(input, "file_path")?),
            "Grep" if input["output_mode"] == "content" => (Tool::Read, input["path"].as_str().unwrap_or(".")),
            _ => match &self.equivalent {
                Some(command) => (shell, command.as_str()),
                None => return Ok(Event::Other),
            },
        };
        let cwd = absolute(self.input.cwd.as_deref())?;
        // Claude Code goes back to the project if a command has removed its working directory.
        let cwd = if cwd != self.project && !cwd.is_dir() { &self.project } else { cwd };
        Ok(Event::Call(Call { id: self.input.tool_use_id.as_deref(), cwd, text, tool }))
    }

    fn inherited(&self) -> Inherited<'_> {
        Inherited { cwd: self.input.cwd.as_deref(), hidden: &[PROJECT_VARIABLE] }
    }

    /// The folder that the sandbox gives to commands as `$TMPDIR`.
    fn sandbox_temp(&self) -> Option<Variable> {
        let base = folder_in("CLAUDE_CODE_TMPDIR").unwrap_or_else(|| Path::new("/tmp").to_owned());
        let folder = base.join(format!("claude-{}", rustix::process::getuid().as_raw()));
        self.claude.is_sandboxed(&self.project).then(|| Variable::exported(folder.to_string_lossy().into_owned()))
    }
}

impl Environment for &HookMessage {
    fn variable(&self, name: &str) -> Option<Variable> {
        (name == "TMPDIR").then(|| self.sandbox_temp()).flatten().or_else(|| self.inherited().variable(name))
    }

    fn function(&self, name: &str) -> Option<String> {
        self.inherited().function(name)
    }
}
