//! The tools as clients see them: arguments, results, descriptions and annotations.

use groundstop_missions::delegate;
use groundstop_preflight::Verdict;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{History, HistoryArgs};
use crate::undo::{UndoAnswer, UndoArgs};
use crate::worker::Output;

pub const INSTRUCTIONS: &str = "Groundstop checks what an action would destroy before it runs, and records it. \
    `preflight` only checks a shell command. `run`, `delete`, `move` and `write_file` check and then act. `history` \
    lists earlier decisions, and `undo` takes one back. `delegate` has a fresh, read-only worker answer a question \
    about some files. \
    BLOCKED means that no part of the action ran: take its next step or ask the user, and do \
    not reach the same effect another way.";

pub const DEFAULT_TIMEOUT_SECONDS: f64 = 120.0;
pub const MAX_TIMEOUT_SECONDS: f64 = 3600.0;

// A misspelt `cwd` must not run the action somewhere else, so unknown arguments are refused throughout.

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreflightArgs {
    /// Bash text.
    pub command: String,
    /// Where it would run. By default, the session's folder.
    #[serde(alias = "workdir")]
    pub cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunArgs {
    /// Bash text. It has no standard input and no terminal.
    pub command: String,
    /// Where to run it. By default, the session's folder.
    #[serde(alias = "workdir")]
    pub cwd: Option<String>,
    /// When to end it and every process that it started. By default 120.
    #[schemars(range(min = 0, max = MAX_TIMEOUT_SECONDS))]
    pub timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteArgs {
    /// One literal path: no globs. A symbolic link is removed, not followed.
    pub path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    pub recursive: bool,
    /// What a relative path starts from. By default, the session's folder.
    pub cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveArgs {
    /// One literal path: no globs.
    #[serde(alias = "source")]
    pub from: String,
    /// The whole new path, not a folder to move into. A file there is replaced.
    #[serde(alias = "destination")]
    pub to: String,
    /// What relative paths start from. By default, the session's folder.
    pub cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFileArgs {
    /// A literal path. Missing folders are made.
    pub path: String,
    pub content: String,
    /// Add to the end instead of replacing.
    #[serde(default)]
    pub append: bool,
    /// What a relative path starts from. By default, the session's folder.
    pub cwd: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The record's id in the log. A check has none.
    pub id: Option<String>,
    /// The verdict, or what came of the action, in words.
    pub message: String,
    /// Why an action that was admitted could not be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub exit_status: Option<i32>,
    pub signal: Option<i32>,
    pub timed_out: bool,
    #[serde(flatten)]
    pub output: Output,
}

impl Answer {
    pub fn new(verdict: Verdict, id: Option<&str>, message: String) -> Self {
        let (id, output) = (id.map(str::to_owned), Output::default());
        Self { verdict, id, message, error: None, exit_status: None, signal: None, timed_out: false, output }
    }

    /// A check that answers `BLOCKED` has done its job; an action that was blocked has not.
    pub fn into_result(self, acts: bool) -> CallToolResult {
        let mut text = self.message.clone();
        for (name, stream) in [("stdout", &self.output.stdout), ("stderr", &self.output.stderr)] {
            if !stream.is_empty() {
                text = format!("{}\n{name}:\n{stream}", text.trim_end_matches('\n'));
            }
        }
        result(&self, text, acts && (self.verdict.is_blocked() || self.error.is_some() || self.timed_out))
    }
}

/// Some clients show the model only the structured part and others only the text, so each is complete.
pub fn result(structured: &impl Serialize, text: String, failed: bool) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    let mut result = if failed { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = serde_json::to_value(structured).ok();
    result
}

pub fn list() -> Vec<Tool> {
    let reads = |title| ToolAnnotations::with_title(title).read_only(true).open_world(false);
    let acts = |title| ToolAnnotations::with_title(title).read_only(false).destructive(true).open_world(false);
    vec![
        tool::<PreflightArgs, Answer>(
            "preflight",
            "Say what a shell command would destroy, and whether `run` would refuse it. Runs and records nothing.",
            reads("Check a command"),
        ),
        tool::<RunArgs, Answer>(
            "run",
            "Run a bash command unless it would destroy something irreplaceable. Returns its exit status and output; \
             of long output, the start and the end.",
            acts("Run a command").open_world(true),
        ),
        tool::<DeleteArgs, Answer>(
            "delete",
            "Delete a file, link or folder, unless the guard blocks it.",
            acts("Delete a path").idempotent(true),
        ),
        tool::<MoveArgs, Answer>("move", "Move or rename a path, unless the guard blocks it.", acts("Move a path")),
        tool::<WriteFileArgs, Answer>(
            "write_file",
            "Create, replace or append to a text file, unless the guard blocks it.",
            acts("Write a file"),
        ),
        tool::<UndoArgs, UndoAnswer>(
            "undo",
            "Put back what a command, patch or file tool of this session deleted, replaced or moved, and remove the \
             files that it made. It changes nothing if newer work would be lost.",
            acts("Undo a command"),
        ),
        tool::<HistoryArgs, History>(
            "history",
            "List what ran and what was blocked in this session or project, newest first.",
            reads("List decisions"),
        ),
        tool::<delegate::Request, delegate::Answer>(
            "delegate",
            "Have a fresh Codex, with none of this conversation, answer a question from the files that you name. It can \
             read only those, and change nothing. You get its findings only if their citations and meaning check out.",
            acts("Delegate a question").destructive(false).open_world(true),
        ),
    ]
}

fn tool<Args: JsonSchema + 'static, Result: JsonSchema + 'static>(
    name: &'static str,
    description: &'static str,
    annotations: ToolAnnotations,
) -> Tool {
    let tool = Tool::new(name, description, serde_json::Map::new());
    tool.with_input_schema::<Args>().with_output_schema::<Result>().annotate(annotations)
}
