//! Codex's rollout files, in three generations: bare items; items and events in an envelope; and paginated history,
//! in which `item_completed` says what ran.

mod calls;
mod files;
mod shapes;
mod tokens;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::PathBuf;

use calls::Output;
pub(crate) use files::{head, relative, relatives, stored};
use groundstop_policies::PathChange;
use groundstop_preflight::Dialect;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use shapes::{Envelope, Item, Payload};
pub(crate) use tokens::Meter;

use crate::transcript::{Act, Ending, Event, Kind, Raw, Reader, Work, field, needed, parse, text_of, unknown, word};

/// How many calls may wait for their end. Past this, the oldest is given out without one.
const MAX_WAITING: usize = 64;

pub(crate) struct Rollout {
    ordinals: Range<u64>,
    is_paginated: bool,
    cwd: Option<PathBuf>,
    line: u64,
    time: Option<Timestamp>,
    waiting: VecDeque<Waiting>,
    /// Calls that only ask after a running process.
    polls: VecDeque<(String, i32)>,
    /// Older rollouts hold a prompt twice.
    last_prompt: String,
}

/// A call that the model made, and of which no item has told yet.
struct Waiting {
    line: u64,
    /// The call whose output ends it. For a script's command, the script's.
    call: String,
    process: Option<i32>,
    act: Act,
}

impl Waiting {
    fn into_event(self) -> Event {
        Event { line: self.line, time: self.act.started, kind: Kind::Act(self.act) }
    }
}

impl Reader for Rollout {
    fn line(&mut self, number: u64, text: &str, events: &mut Vec<Event>) -> Result<(), String> {
        let envelope: Envelope<'_> = parse(text)?;
        if envelope.ordinal.is_some_and(|ordinal| !self.ordinals.contains(&ordinal)) {
            return Ok(());
        }
        (self.line, self.time) = (number, word(envelope.timestamp).parse().ok());
        let kind = match (word(envelope.r#type), &envelope.payload) {
            ("", None) if envelope.record_type.is_some() || envelope.timestamp.is_some() && number == 1 => None,
            (_, None) => self.response_item(&parse(text)?)?,
            ("response_item", Some(payload)) => self.response_item(payload)?,
            ("event_msg", Some(payload)) => self.event(payload)?,
            ("compacted", _) => Some(Kind::Compaction),
            ("session_meta" | "turn_context", Some(payload)) => {
                self.is_paginated |= word(payload.history_mode) == "paginated";
                self.cwd = field(payload.cwd).or(self.cwd.take());
                None
            }
            (name, _) if shapes::QUIET_LINES.contains(&name) => None,
            (name, _) => return Err(unknown("type", name)),
        };
        let overdue = self.waiting.len().saturating_sub(MAX_WAITING);
        events.extend(self.waiting.drain(..overdue).map(Waiting::into_event));
        events.extend(kind.map(|kind| Event { line: number, time: self.time, kind }));
        Ok(())
    }

    fn long_line(&mut self, line: u64, start: &str, events: &mut Vec<Event>) -> bool {
        // A compaction repeats the history, pictures and all.
        let Some((envelope, _)) = start.split_once(r#","type":"compacted","#) else { return false };
        let Ok(envelope) = serde_json::from_str::<Value>(&format!("{envelope}}}")) else { return false };
        let time = envelope["timestamp"].as_str().and_then(|time| time.parse().ok());
        events.push(Event { line, time, kind: Kind::Compaction });
        true
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        events.extend(self.waiting.drain(..).map(Waiting::into_event));
    }
}

impl Rollout {
    pub(crate) fn new(ordinals: Range<u64>) -> Self {
        Self {
            ordinals,
            is_paginated: false,
            cwd: None,
            line: 0,
            time: None,
            waiting: VecDeque::new(),
            polls: VecDeque::new(),
            last_prompt: String::new(),
        }
    }

    fn response_item(&mut self, item: &Payload<'_>) -> Result<Option<Kind>, String> {
        let call = word(item.call_id.or(item.id));
        match (word(item.r#type), word(item.name)) {
            ("message", _) if word(item.role) == "user" && !self.is_paginated => {
                let text = text_of(item.content).ok_or("its `content` has an unknown shape")?;
                return Ok(if shapes::is_injected(&text) { None } else { self.prompt(text) });
            }
            ("custom_tool_call", "exec") => {
                for (text, cwd) in calls::in_script(&needed::<String>(item.input, "input")?) {
                    self.wait(call, None, Work::Command(text, Dialect::Bash), cwd);
                }
            }
            ("custom_tool_call", name) => self.ask(call, name, &json!({"input": field::<String>(item.input)}))?,
            ("function_call", name) => {
                // A model may send arguments that are not JSON. Codex then runs nothing.
                if let Ok(arguments) = serde_json::from_str(&needed::<String>(item.arguments, "arguments")?) {
                    self.ask(call, name, &arguments)?;
                }
            }
            ("local_shell_call", _) => self.ask(call, "local_shell", &needed(item.action, "action")?)?,
            ("function_call_output" | "custom_tool_call_output", _) => return Ok(self.answered(call, item.output)),
            (name, _) if shapes::QUIET_RESPONSES.contains(&name) => {}
            (name, _) => return Err(unknown("type", name)),
        }
        Ok(None)
    }

    fn ask(&mut self, call: &str, name: &str, arguments: &Value) -> Result<(), String> {
        if let Some(process) = arguments["session_id"].as_i64().and_then(|id| id.try_into().ok()) {
            self.polls.truncate(MAX_WAITING);
            self.polls.push_front((call.to_owned(), process));
        }
        if let Some((work, cwd)) = calls::asked(name, arguments)? {
            // Typed text has no status of its own, just as a script's commands have none.
            self.wait(call, (name != "write_stdin").then(|| call.to_owned()), work, cwd);
        }
        Ok(())
    }

    fn wait(&mut self, call: &str, call_id: Option<String>, work: Work, cwd: Option<PathBuf>) {
        let act = Act { call_id, cwd: self.folder(cwd), started: self.time, work, ending: Ending::Unknown };
        self.waiting.push_back(Waiting { line: self.line, call: call.to_owned(), process: None, act });
    }

    fn folder(&self, given: Option<PathBuf>) -> Option<PathBuf> {
        match (&self.cwd, given) {
            (Some(cwd), Some(given)) => Some(cwd.join(given)),
            (cwd, given) => given.or_else(|| cwd.clone()),
        }
    }

    fn answered(&mut self, call: &str, output: Raw<'_>) -> Option<Kind> {
        for unconfirmed in self.waiting.iter_mut().filter(|it| it.call == call && it.act.call_id.is_none()) {
            if output.is_some_and(|output| output.get().contains(calls::HOOK_REFUSAL)) {
                unconfirmed.act.ending = Ending::Refused;
            }
        }
        let polled = self.polls.iter().find(|(poll, _)| poll == call).map(|(_, process)| *process);
        let is_answered =
            |it: &Waiting| it.act.call_id.as_deref() == Some(call) || polled.is_some() && it.process == polled;
        let at = self.waiting.iter().position(is_answered)?;
        match calls::output(output) {
            Output::Running(process) => {
                self.waiting[at].process = Some(process);
                None
            }
            Output::Ended(ending) => Some(Kind::Act(Act { ending, ..self.waiting.remove(at)?.act })),
        }
    }

    fn prompt(&mut self, text: String) -> Option<Kind> {
        (self.is_paginated || text != std::mem::take(&mut self.last_prompt)).then(|| {
            self.last_prompt.clone_from(&text);
            Kind::Prompt(text)
        })
    }

    fn event(&mut self, event: &Payload<'_>) -> Result<Option<Kind>, String> {
        let started = field(event.started_at_ms).and_then(|time| Timestamp::from_millisecond(time).ok());
        Ok(match word(event.r#type) {
            "item_completed" => return self.item(event.item.as_ref().ok_or("it has no `item`")?, started),
            "user_message" => self.prompt(needed(event.message, "message")?),
            "exec_command_end" if event.command.is_some() => {
                let work = calls::command(&needed(event.command, "command")?).ok_or("its command is unknown")?;
                let ending = ending(event.status, event.exit_code);
                Some(self.ran(word(event.call_id), field(event.cwd), started, work, ending))
            }
            "patch_apply_end" if event.changes.is_some() => {
                let ending = if field(event.success) == Some(true) { Ending::Exit(0) } else { Ending::Failed };
                Some(self.ran(word(event.call_id), None, started, changed(event.changes)?, ending))
            }
            "sub_agent_activity" => field(event.agent_thread_id).map(Kind::Subagent),
            name if shapes::is_quiet_event(name) => None,
            name => return Err(unknown("event", name)),
        })
    }

    fn item(&mut self, item: &Item<'_>, started: Option<Timestamp>) -> Result<Option<Kind>, String> {
        let work = match word(item.r#type) {
            "CommandExecution" => calls::command(&needed(item.command, "command")?).ok_or("its command is unknown")?,
            "FileChange" => changed(item.changes)?,
            "McpToolCall" | "DynamicToolCall" if field(item.read_only) != Some(true) => {
                Work::Tool(format!("{}.{}", word(item.server), word(item.tool)))
            }
            "UserMessage" => return Ok(self.prompt(text_of(item.content).ok_or("its `content` is unknown")?)),
            "SubAgentActivity" => return Ok(field(item.agent_thread_id).map(Kind::Subagent)),
            name if shapes::QUIET_ITEMS.contains(&name) => return Ok(None),
            name => return Err(unknown("item", name)),
        };
        // A command that has not ended has no status, whatever the item's own says.
        let ending = match (&work, ending(item.status, item.exit_code)) {
            (Work::Command(..), _) if item.exit_code.is_none() && word(item.status) == "completed" => Ending::Unknown,
            (_, ending) => ending,
        };
        Ok(Some(self.ran(word(item.id), field(item.cwd), started, work, ending)))
    }

    /// Codex's own account of a call, which takes the place of the model's request.
    fn ran(&mut self, id: &str, cwd: Option<String>, started: Option<Timestamp>, work: Work, ending: Ending) -> Kind {
        let is_same = |asked: &Act| match (&asked.call_id, &asked.work, &work) {
            (Some(call), ..) => call == id,
            (None, Work::Command(asked, _), Work::Command(ran, _)) => asked == ran,
            _ => false,
        };
        let asked = self.waiting.iter().rposition(|it| is_same(&it.act)).and_then(|at| self.waiting.remove(at));
        // An item's own start is when Codex noticed the process, by when a quick one is over.
        let started = asked.and_then(|asked| asked.act.started).into_iter().chain(started).min();
        let cwd = self.folder(cwd.map(|cwd| match cwd.strip_prefix("file://") {
            Some(encoded) => percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().into_owned().into(),
            None => cwd.into(),
        }));
        Kind::Act(Act { call_id: Some(id.to_owned()), cwd, started, work, ending })
    }
}

fn ending(status: Raw<'_>, exit_code: Raw<'_>) -> Ending {
    match (word(status), field(exit_code)) {
        ("declined", _) => Ending::Refused,
        // It was still running when Codex ended.
        (_, Some(-1)) => Ending::Unknown,
        (_, Some(code)) => Ending::Exit(code),
        ("completed", None) => Ending::Exit(0),
        ("failed", None) => Ending::Failed,
        _ => Ending::Unknown,
    }
}

fn changed(changes: Raw<'_>) -> Result<Work, String> {
    #[derive(Deserialize)]
    struct Change {
        r#type: Option<String>,
        move_path: Option<PathBuf>,
    }
    let changes: BTreeMap<PathBuf, Change> = needed(changes, "changes")?;
    let each = |(path, change): (PathBuf, Change)| {
        let is_gone = change.move_path.is_some() || change.r#type.as_deref() == Some("delete");
        let how = if is_gone { PathChange::Delete } else { PathChange::DirectEdit };
        [(path, how)].into_iter().chain(change.move_path.map(|to| (to, PathChange::DirectEdit)))
    };
    Ok(Work::Files(changes.into_iter().flat_map(each).collect()))
}
