//! Claude Code's transcripts: a tool call is a block of an `assistant` line, and its result one of a later `user` line.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use groundstop_policies::PathChange;
use groundstop_preflight::Dialect;
use jiff::Timestamp;
use serde::Deserialize;

use super::{AGENT, Claude};
use crate::transcript::{
    Act, Ending, Event, Kind, Raw, Reader, Relatives, Transcript, Work, field, needed, number_after, parse, text_of,
    transcripts_in, unknown, word,
};

/// How many calls may wait for their result. Past this, the oldest is given out without one.
const MAX_WAITING: usize = 64;
/// Lines that tell of no action.
#[rustfmt::skip]
pub(super) const QUIET_LINES: [&str; 29] = [
    "system", "summary", "attachment", "progress", "queue-operation", "file-history-snapshot", "file-history-delta",
    "last-prompt", "custom-title", "ai-title", "tag", "agent-name", "agent-color", "agent-setting", "permission-mode",
    "mode", "pr-link", "worktree-state", "content-replacement", "attribution-snapshot", "task-summary", "cost-state",
    "api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch", "call-started",
    "tools-used",
];
/// Tools that change no file.
#[rustfmt::skip]
const INERT: [&str; 15] = [
    "Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "TodoWrite", "Task", "Agent", "ToolSearch", "BashOutput",
    "TaskOutput", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode",
];
/// What Claude Code itself says in the user's name.
const INJECTED: [&str; 7] = [
    "<teammate-message",
    "<agent-message",
    "<local-command-",
    "<task-notification",
    "<system-reminder",
    "<bash-",
    "[Request interrupted",
];
const REFUSALS: [&str; 6] =
    ["hook", "BLOCKED", "Permission", "permission", "requires approval", "doesn't want to proceed"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    subtype: Raw<'a>,
    timestamp: Raw<'a>,
    session_id: Raw<'a>,
    agent_id: Raw<'a>,
    cwd: Raw<'a>,
    message: Raw<'a>,
    attachment: Raw<'a>,
    tool_use_result: Raw<'a>,
    is_meta: Option<bool>,
    is_sidechain: Option<bool>,
    is_compact_summary: Option<bool>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    id: Raw<'a>,
    name: Raw<'a>,
    input: Raw<'a>,
    tool_use_id: Raw<'a>,
    content: Raw<'a>,
    prompt: Raw<'a>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct Input {
    command: Option<String>,
    #[serde(alias = "notebook_path")]
    file_path: Option<PathBuf>,
    run_in_background: Option<bool>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Details {
    interrupted: Option<bool>,
    background_task_id: Option<String>,
    /// The status was not zero, and was taken for no error, as grep's 1 is.
    return_code_interpretation: Option<String>,
    agent_id: Option<String>,
}

#[derive(Default)]
pub(crate) struct Conversation {
    /// Each with its line, and whether its result comes before its end.
    waiting: VecDeque<(u64, bool, Act)>,
}

impl Reader for Conversation {
    fn line(&mut self, number: u64, text: &str, events: &mut Vec<Event>) -> Result<(), String> {
        let line: Line<'_> = parse(text)?;
        let time = word(line.timestamp).parse().ok();
        let mut emit = |kind| events.push(Event { line: number, time, kind });
        let is_users = [line.is_meta, line.is_sidechain, line.is_compact_summary].iter().all(|it| *it != Some(true));
        let prompt = |content| {
            let is_typed = |text: &String| !text.is_empty() && !INJECTED.iter().any(|it| text.starts_with(it));
            text_of(content).filter(|text| is_users && is_typed(text)).map(Kind::Prompt)
        };
        match word(line.r#type) {
            role @ ("user" | "assistant") => {
                let content = needed::<Block<'_>>(line.message, "message")?.content;
                let is_text = content.is_some_and(|content| content.get().starts_with('"'));
                let blocks: Vec<Block<'_>> = if is_text { Vec::new() } else { needed(content, "content")? };
                for block in &blocks {
                    match word(block.r#type) {
                        "tool_use" => self.ask(number, time, &line, block)?,
                        "tool_result" => self.answered(&line, block).into_iter().flatten().for_each(&mut emit),
                        _ => {}
                    }
                }
                if role == "user" && blocks.iter().all(|block| block.tool_use_id.is_none()) {
                    prompt(content).into_iter().for_each(emit);
                }
            }
            "system" if word(line.subtype) == "compact_boundary" => emit(Kind::Compaction),
            // What the user typed while the agent was working.
            "attachment" => {
                let queued = field::<Block<'_>>(line.attachment).filter(|it| word(it.r#type) == "queued_command");
                queued.and_then(|queued| prompt(queued.prompt)).into_iter().for_each(emit);
            }
            name if QUIET_LINES.contains(&name) => {}
            name => return Err(unknown("type", name)),
        }
        self.give_up(MAX_WAITING, events);
        Ok(())
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        self.give_up(0, events);
    }
}

impl Conversation {
    fn ask(&mut self, number: u64, time: Option<Timestamp>, line: &Line<'_>, call: &Block<'_>) -> Result<(), String> {
        let input = || needed::<Input>(call.input, "input");
        // A call that lacks its command or path is refused by Claude Code.
        let (work, in_background) = match word(call.name) {
            name @ ("Bash" | "Monitor") => {
                let Input { command, run_in_background, .. } = input()?;
                (
                    command.map(|text| Work::Command(text, Dialect::Bash)),
                    run_in_background == Some(true) || name == "Monitor",
                )
            }
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
                (input()?.file_path.map(|path| Work::Files(vec![(path, PathChange::DirectEdit)])), false)
            }
            name => ((!INERT.contains(&name)).then(|| Work::Tool(name.to_owned())), false),
        };
        if let Some(work) = work {
            let call_id = Some(word(call.id).to_owned());
            let act = Act { call_id, cwd: field(line.cwd), started: time, work, ending: Ending::Unknown };
            self.waiting.push_back((number, in_background, act));
        }
        Ok(())
    }

    fn answered(&mut self, line: &Line<'_>, result: &Block<'_>) -> [Option<Kind>; 2] {
        let details: Details = field(line.tool_use_result).unwrap_or_default();
        let at = self.waiting.iter().position(|(.., act)| act.call_id.as_deref() == Some(word(result.tool_use_id)));
        let ended = at.and_then(|at| self.waiting.remove(at)).map(|(_, in_background, act)| {
            let ending = if result.is_error == Some(true) {
                failure(&text_of(result.content).unwrap_or_default())
            } else if in_background || details.background_task_id.is_some() || details.interrupted == Some(true) {
                Ending::Unknown
            } else if details.return_code_interpretation.is_some() {
                Ending::Failed
            } else {
                Ending::Exit(0)
            };
            Kind::Act(Act { ending, ..act })
        });
        [ended, details.agent_id.map(Kind::Subagent)]
    }

    fn give_up(&mut self, kept: usize, events: &mut Vec<Event>) {
        let overdue = self.waiting.drain(..self.waiting.len().saturating_sub(kept));
        events.extend(overdue.map(|(line, _, act)| Event { line, time: act.started, kind: Kind::Act(act) }));
    }
}

fn failure(message: &str) -> Ending {
    let first_line = message.lines().next().unwrap_or_default().trim_start_matches("Error: ");
    // A shell's own "Permission denied" comes of a command that ran.
    let is_refused = REFUSALS.iter().any(|it| first_line.contains(it)) && !first_line.contains("Permission denied");
    number_after(first_line, "Exit code ")
        .map_or(if is_refused { Ending::Refused } else { Ending::Failed }, Ending::Exit)
}

/// What `line` says of the file, if it is one of a conversation.
pub(crate) fn head(path: &Path, line: &str) -> Option<Transcript> {
    let line: Line<'_> = parse(line).ok()?;
    let session: String = field(line.session_id)?;
    let subagent = field::<String>(line.agent_id).filter(|_| line.is_sidechain == Some(true));
    Some(Transcript {
        agent: AGENT,
        path: path.to_owned(),
        parent: subagent.as_ref().map(|_| session.clone()),
        thread: subagent.unwrap_or_else(|| session.clone()),
        session,
        cwd: Some(field(line.cwd)?),
        started: word(line.timestamp).parse().ok()?,
        commit: None,
        own_from: 0,
        forked_from: None,
        copied_from: None,
        name: None,
    })
}

pub(crate) fn stored(user_home: &Path) -> Vec<(PathBuf, SystemTime)> {
    transcripts_in(&Claude::find(user_home).folder.join("projects"), 1)
}

/// Subagents' files are in a folder named after the session. Older releases put them beside its file.
pub(crate) fn relatives(root: &Transcript) -> Relatives {
    let path = std::path::absolute(&root.path).unwrap_or_else(|_| root.path.clone());
    let (folder, mut found) = (path.parent().unwrap_or(&path), Relatives::default());
    let own = transcripts_in(&folder.join(&root.session).join("subagents"), 2);
    let is_agents = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("agent-"));
    for (path, _) in own.iter().chain(&transcripts_in(folder, 0)).filter(|(path, _)| is_agents(path)) {
        match Transcript::open(path) {
            Ok(other) if other.parent.as_ref() == Some(&root.thread) => found.subagents.push(other),
            Err(_) if path.parent() != Some(folder) => found.missing.push(path.display().to_string()),
            _ => {}
        }
    }
    found
}
