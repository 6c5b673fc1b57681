//! What a hook is told, in terms that are the same for every agent.

use std::path::PathBuf;

use groundstop_preflight::{Dialect, Environment, Workspace};

/// How one agent talks to its hooks.
pub trait Protocol {
    /// The agent's name in the log and on the command line.
    const AGENT: &'static str;
    /// What to print to let a call go on, if silence does not do that.
    const CONSENT: Option<&'static str> = None;
    /// For an agent that blocks a call if its hook dies, but not if it hangs.
    const GIVES_UP_AFTER_SECONDS: Option<u32> = None;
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

impl Denial {
    /// The form that Codex and Claude Code share.
    pub(crate) fn of_tool_use(reason: &str, by_exit_status: bool) -> Self {
        Self::deciding("deny", reason, by_exit_status)
    }

    /// Stops the call until the user has answered.
    pub fn question(text: &str) -> Self {
        Self::deciding("ask", text, false)
    }

    fn deciding(decision: &str, reason: &str, by_exit_status: bool) -> Self {
        let answer = serde_json::json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }});
        Self { answer: answer.to_string(), reason: reason.to_owned(), by_exit_status }
    }
}

/// What Codex and Claude Code tell a hook before a shell command, but for the session and the folder.
pub fn shell_call(id: &str, command: &str) -> serde_json::Value {
    serde_json::json!({
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id,
    })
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

    /// Whether `verify` has work at this event. It has only for agents whose transcripts it reads.
    fn milestone(&self) -> Option<Milestone<'_>> {
        None
    }

    /// Whether the agent's commands go on to the shim, which then needs a relay.
    fn is_routed(&self) -> bool;

    /// Whether a layer that sees the call later is not told its id, and must find that by the call's text.
    fn needs_ticket(&self, _call: &Call<'_>) -> bool {
        false
    }

    /// Whether this agent's user is ever asked. It spares the others a look for the answer after each call.
    fn may_have_asked(&self) -> bool {
        false
    }

    /// Whether [`Denial::question`] would be put to a person, so that the call runs only if they say yes.
    fn asks_a_person(&self, _call: &Call<'_>) -> bool {
        false
    }

    /// Whether the user's rules are drawn or given at this event.
    fn moment(&self) -> Option<Moment<'_>>;

    /// The output at such an event, which gives the model `briefing` if there is one.
    fn reply(&self, briefing: Option<&str>) -> Option<String>;
}

pub enum Moment<'a> {
    Start,
    /// The user's own words, never an agent's.
    Prompt {
        text: &'a str,
        /// The agent does not tell of compaction, so it gets the rules with every prompt.
        reminds: bool,
    },
    /// The context was compacted, or is a subagent's.
    Forgotten,
}

impl<'a> Moment<'a> {
    /// The events that Codex and Claude Code share. A subagent's prompt was written by its parent.
    pub(crate) fn of_event(
        name: &str,
        source: Option<&str>,
        prompt: Option<&'a str>,
        is_subagent: bool,
    ) -> Option<Self> {
        match name {
            "SessionStart" if source == Some("compact") => Some(Self::Forgotten),
            "SessionStart" => Some(Self::Start),
            "SubagentStart" => Some(Self::Forgotten),
            "UserPromptSubmit" if !is_subagent => Some(Self::Prompt { text: prompt?, reminds: false }),
            _ => None,
        }
    }
}

/// How Codex, Claude Code and Gemini CLI take text for the model.
pub(crate) fn added_context(event: &str, text: &str) -> String {
    serde_json::json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}).to_string()
}

pub enum Event<'a> {
    SessionStarted,
    /// The user took up an earlier session again, perhaps with other folders.
    SessionResumed,
    SessionEnded,
    Call(Call<'a>),
    Spawn(Spawn<'a>),
    /// The tool call with this id has ended.
    CallEnded(&'a str),
    /// Nothing that the guard has a say in.
    Other,
}

/// A call that would start a subagent.
pub struct Spawn<'a> {
    pub id: Option<&'a str>,
    /// The call, for the record.
    pub text: String,
    pub copies_history: bool,
    /// The subagent that is calling, unless it is the session itself.
    pub by: Option<&'a str>,
    /// How far below the session that is, if it is known.
    pub depth: Option<u64>,
    /// The caller's. An ephemeral session has none.
    pub transcript: Option<&'a std::path::Path>,
}

pub struct Call<'a> {
    pub id: Option<&'a str>,
    pub cwd: &'a std::path::Path,
    /// A command, a patch, or a file tool's path.
    pub text: &'a str,
    pub tool: Tool,
}

impl Call<'_> {
    /// A file tool's path as Node resolves it: `..` takes off a name, whether or not that is a link.
    pub fn path(&self) -> String {
        let path = self.cwd.join(crate::client::message::in_home(self.text.into()));
        path_clean::clean(path).to_string_lossy().into_owned()
    }
}

#[derive(Clone, Copy)]
pub enum Tool {
    Shell(Dialect),
    Patch,
    Write,
    Edit,
    Delete,
    /// Shows the model what is in a file, or under a folder.
    Read,
}

pub enum Milestone<'a> {
    /// A session that has done nothing yet.
    Fresh,
    /// The agent has ended its turn.
    Stop { transcript: Option<&'a std::path::Path> },
}

impl<'a> Milestone<'a> {
    /// The events that Codex and Claude Code share.
    pub(crate) fn of_event(name: &str, source: Option<&str>, transcript: Option<&'a std::path::Path>) -> Option<Self> {
        match name {
            "SessionStart" if !matches!(source, Some("compact" | "resume")) => Some(Self::Fresh),
            "Stop" => Some(Self::Stop { transcript }),
            _ => None,
        }
    }
}
