//! The JSON that Gemini CLI hands to a hook, and the answer that blocks a call.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};

use groundstop_evidence::RecordId;
use groundstop_preflight::{Dialect, Environment, Workspace};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AGENT, Gemini, TITLE};
use crate::client::Client;
use crate::client::message::{self, Inherited, absolute, argument};
use crate::hook::{Call, Denial, Event, Message, Moment, Protocol, Tool, added_context};

const HOOK_VARIABLES: &[&str] =
    &["GEMINI_PROJECT_DIR", "GEMINI_PLANS_DIR", "GEMINI_CWD", "GEMINI_SESSION_ID", "CLAUDE_PROJECT_DIR"];

pub struct Hooks;

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: Option<String>,
    /// Where the session began.
    cwd: Option<PathBuf>,
    source: Option<String>,
    prompt: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
}

pub struct HookMessage {
    input: Input,
    gemini: Gemini,
    /// Where the call works.
    folder: Option<PathBuf>,
    /// Gemini CLI gives calls no id.
    id: OnceCell<Option<String>>,
}

impl Protocol for Hooks {
    const AGENT: &'static str = AGENT;
    const GIVES_UP_AFTER_SECONDS: Option<u32> = Some(30);
    type Message = HookMessage;

    fn read(input: &[u8]) -> Result<HookMessage, String> {
        let input: Input = message::parse(input, TITLE)?;
        let is_shell = input.tool_name.as_deref() == Some("run_shell_command");
        let within = input.tool_input["dir_path"].as_str().filter(|path| is_shell && !path.is_empty());
        let folder = input.cwd.as_ref().map(|cwd| within.map_or_else(|| cwd.clone(), |path| resolved(cwd, path)));
        Ok(HookMessage {
            input,
            gemini: Gemini::find(&env::home_dir().unwrap_or_default()),
            folder,
            id: OnceCell::new(),
        })
    }

    /// By exit status too: if a start-up file of the hook's shell has printed anything, the answer is not understood.
    fn denial(reason: &str) -> Denial {
        let answer = json!({"decision": "deny", "reason": reason}).to_string();
        Denial { answer, reason: reason.to_owned(), by_exit_status: true }
    }
}

/// As Node resolves a path: `..` takes off a name, whether or not that is a link.
fn resolved(folder: &Path, path: &str) -> PathBuf {
    path_clean::clean(folder.join(path))
}

impl Message for HookMessage {
    fn session(&self) -> Option<&str> {
        self.input.session_id.as_deref().filter(|id| !id.is_empty())
    }

    fn event(&self) -> Result<Event<'_>, String> {
        Ok(match self.input.hook_event_name.as_str() {
            "BeforeTool" => match self.tool()? {
                Some((tool, text)) => {
                    let id = self.id.get_or_init(|| Some(RecordId::random().to_string())).as_deref();
                    Event::Call(Call { id, cwd: absolute(self.folder.as_deref())?, text, tool })
                }
                None => Event::Other,
            },
            "AfterTool" => {
                let claim = || message::claim_ticket(AGENT, self.session(), self.tool().ok()??.1);
                self.id.get_or_init(claim).as_deref().map_or(Event::Other, Event::CallEnded)
            }
            "SessionStart" if self.input.source.as_deref() == Some("resume") => Event::SessionResumed,
            "SessionStart" => Event::SessionStarted,
            "SessionEnd" => Event::SessionEnded,
            name if self.input.tool_name.is_some() => return Err(message::unknown_event(name)),
            _ => Event::Other,
        })
    }

    fn moment(&self) -> Option<Moment<'_>> {
        let text = self.input.prompt.as_deref().filter(|_| self.input.hook_event_name == "BeforeAgent")?;
        Some(Moment::Prompt { text, reminds: true })
    }

    fn reply(&self, briefing: Option<&str>) -> Option<String> {
        briefing.map(|text| added_context(&self.input.hook_event_name, text))
    }

    fn workspace(&self) -> Workspace {
        let project = self.project();
        let listed = message::listed_folders(&self.gemini.layers(project), ["context", "includeDirectories"]);
        let given = message::option_values("--include-directories", 2);
        let given = given.iter().flat_map(|list| list.split(',')).map(|folder| PathBuf::from(folder.trim()));
        let plans = env::var_os("GEMINI_PLANS_DIR").map(PathBuf::from);
        message::workspace(project, listed.into_iter().chain(given).chain(plans))
    }

    fn environment(&self) -> impl Environment {
        Inherited { cwd: self.folder.as_deref(), hidden: HOOK_VARIABLES }
    }

    fn guard_paths(&self) -> Vec<PathBuf> {
        self.gemini.guard_paths(self.project())
    }

    fn is_routed(&self) -> bool {
        false
    }

    fn needs_ticket(&self, call: &Call<'_>) -> bool {
        !matches!(call.tool, Tool::Read)
    }
}

impl HookMessage {
    fn project(&self) -> &Path {
        self.input.cwd.as_deref().unwrap_or(Path::new("."))
    }

    fn tool(&self) -> Result<Option<(Tool, &str)>, String> {
        let input = &self.input.tool_input;
        let file = || argument(input, "file_path").map(|path| self.without_mention(path));
        Ok(Some(match self.input.tool_name.as_deref().ok_or("the hook's input has no tool_name")? {
            "run_shell_command" => (Tool::Shell(Dialect::Bash), argument(input, "command")?),
            "write_file" => (Tool::Write, file()?),
            "replace" if input["old_string"] != "" && self.is_left_to_guess(file()?) => {
                return Err(format!("there is no file {}; give its whole path", file()?));
            }
            "replace" => (Tool::Edit, file()?),
            "read_file" => (Tool::Read, file()?),
            "grep_search" if input["names_only"] != true => (Tool::Read, input["dir_path"].as_str().unwrap_or(".")),
            _ => return Ok(None),
        }))
    }

    /// Gemini CLI would edit some other file whose path ends like this, and the guard would not have saved that.
    fn is_left_to_guess(&self, path: &str) -> bool {
        Path::new(path).is_relative() && !resolved(self.project(), path).exists()
    }

    /// Gemini CLI takes `@name` for `name`, unless there is such a file or folder.
    fn without_mention<'a>(&self, path: &'a str) -> &'a str {
        let is_literal = || path.split('/').next().is_some_and(|first| self.project().join(first).exists());
        path.strip_prefix('@').filter(|_| !is_literal()).map_or(path, |rest| rest.trim_start_matches('/'))
    }
}
