//! The JSON that Cursor hands to a hook, and its answers.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};

use groundstop_evidence::RecordId;
use groundstop_preflight::{Environment, Workspace};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AGENT, Cursor, TITLE};
use crate::client::Client;
use crate::client::message::{self, Inherited, absolute, argument};
use crate::hook::{Call, Denial, Event, Message, Moment, Protocol, Tool};

const HOOK_VARIABLES: &[&str] = &["CURSOR_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "CURSOR_TRANSCRIPT_PATH"];

pub struct Hooks;

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    conversation_id: Option<String>,
    session_id: Option<String>,
    #[serde(default)]
    workspace_roots: Vec<PathBuf>,
    cwd: Option<String>,
    command: Option<String>,
    file_path: Option<String>,
    prompt: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
}

pub struct HookMessage {
    input: Input,
    /// Where the call works. Cursor leaves that out, or empty, for the project's own folder.
    folder: Option<PathBuf>,
    /// Only the tool events give a call's id.
    id: OnceCell<Option<String>>,
}

impl Protocol for Hooks {
    const AGENT: &'static str = AGENT;
    /// With `failClosed`, silence counts as a failure.
    const CONSENT: Option<&'static str> = Some(r#"{"permission":"allow"}"#);
    type Message = HookMessage;

    fn read(input: &[u8]) -> Result<HookMessage, String> {
        let input: Input = message::parse(input, TITLE)?;
        let given = [input.tool_input["working_directory"].as_str(), input.tool_input["cwd"].as_str()];
        let given = given.into_iter().chain([input.cwd.as_deref()]).flatten().find(|folder| !folder.is_empty());
        let project = input.workspace_roots.first().cloned();
        let folder = given.map(|folder| project.clone().unwrap_or_default().join(folder)).or(project);
        Ok(HookMessage { input, folder, id: OnceCell::new() })
    }

    fn denial(reason: &str) -> Denial {
        let answer = json!({"permission": "deny", "user_message": reason, "agent_message": reason}).to_string();
        Denial { answer, reason: reason.to_owned(), by_exit_status: false }
    }
}

impl Message for HookMessage {
    fn session(&self) -> Option<&str> {
        [&self.input.conversation_id, &self.input.session_id]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .find(|id| !id.is_empty())
    }

    fn event(&self) -> Result<Event<'_>, String> {
        let Input { command, file_path, tool_input, tool_name, tool_use_id, .. } = &self.input;
        let shell = || Tool::Shell(message::dialect_of(Path::new(&env::var_os("SHELL").unwrap_or_default())));
        let file = || tool_input["path"].as_str().map_or_else(|| argument(tool_input, "file_path"), Ok);
        let (tool, text) = match self.input.hook_event_name.as_str() {
            "beforeShellExecution" => (shell(), command.as_deref().ok_or("the hook's input has no command")?),
            "beforeReadFile" => (Tool::Read, file_path.as_deref().ok_or("the hook's input has no file_path")?),
            "preToolUse" => match tool_name.as_deref().ok_or("the hook's input has no tool_name")? {
                "Shell" => (shell(), argument(tool_input, "command")?),
                // Cursor reports an edit as a write of the whole file.
                "Write" => (Tool::Edit, file()?),
                "Delete" => (Tool::Delete, file()?),
                "Read" => (Tool::Read, file()?),
                "Grep" => (Tool::Read, file().unwrap_or(".")),
                _ => return Ok(Event::Other),
            },
            "afterShellExecution" => {
                let claim = || message::claim_ticket(AGENT, self.session(), command.as_deref()?);
                return Ok(self.id.get_or_init(claim).as_deref().map_or(Event::Other, Event::CallEnded));
            }
            "postToolUse" | "postToolUseFailure" => {
                return Ok(tool_use_id.as_deref().map_or(Event::Other, Event::CallEnded));
            }
            "sessionEnd" => return Ok(Event::SessionEnded),
            "beforeMCPExecution" | "afterMCPExecution" => return Ok(Event::Other),
            name if tool_name.is_some() || command.is_some() => return Err(message::unknown_event(name)),
            _ => return Ok(Event::Other),
        };
        let id = self.id.get_or_init(|| Some(tool_use_id.clone().unwrap_or_else(|| RecordId::random().to_string())));
        Ok(Event::Call(Call { id: id.as_deref(), cwd: absolute(self.folder.as_deref())?, text, tool }))
    }

    fn moment(&self) -> Option<Moment<'_>> {
        match self.input.hook_event_name.as_str() {
            "sessionStart" => Some(Moment::Start),
            "beforeSubmitPrompt" => Some(Moment::Prompt { text: self.input.prompt.as_deref()?, reminds: false }),
            _ => None,
        }
    }

    fn reply(&self, briefing: Option<&str>) -> Option<String> {
        let answer = match briefing {
            Some(text) if self.input.hook_event_name == "sessionStart" => json!({"additional_context": text}),
            _ => json!({"continue": true}),
        };
        Some(answer.to_string())
    }

    fn workspace(&self) -> Workspace {
        let mut roots = self.input.workspace_roots.iter().cloned();
        message::workspace(&roots.next().or_else(|| self.folder.clone()).unwrap_or_default(), roots)
    }

    fn environment(&self) -> impl Environment {
        Inherited { cwd: self.folder.as_deref(), hidden: HOOK_VARIABLES }
    }

    fn guard_paths(&self) -> Vec<PathBuf> {
        Cursor::find(&env::home_dir().unwrap_or_default()).guard_paths(Path::new(""))
    }

    fn is_routed(&self) -> bool {
        false
    }

    fn needs_ticket(&self, call: &Call<'_>) -> bool {
        matches!(call.tool, Tool::Shell(_))
    }
}
