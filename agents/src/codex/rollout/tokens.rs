//! Tokens in a rollout: a `token_usage_record` for each request, and `token_count` events with running totals.
//! Older rollouts have only the events, and a fork's file begins with a copy of its parent's.

use serde::Deserialize;

use super::shapes::{QUIET_LINES, is_quiet_event};
use crate::transcript::{Event, Mark, Origin, Raw, Reader, Tokens, Transcript, field, needed, parse, unknown, word};

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    timestamp: Raw<'a>,
    ordinal: Option<u64>,
    r#type: Raw<'a>,
    payload: Option<Payload<'a>>,
}

#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    item: Option<Activity<'a>>,
    agent_thread_id: Raw<'a>,
    call_id: Raw<'a>,
    id: Raw<'a>,
    info: Raw<'a>,
    input_tokens: Raw<'a>,
    kind: Raw<'a>,
    name: Raw<'a>,
    new_thread_id: Raw<'a>,
    output: Raw<'a>,
    response_id: Raw<'a>,
    role: Raw<'a>,
    thread_id: Raw<'a>,
    thread_token_usage: Raw<'a>,
    turn_id: Raw<'a>,
    usage: Raw<'a>,
}

#[derive(Deserialize)]
struct Activity<'a> {
    #[serde(borrow)]
    agent_thread_id: Raw<'a>,
    kind: Raw<'a>,
}

#[derive(Deserialize)]
struct Info {
    total_token_usage: Usage,
    last_token_usage: Option<Usage>,
}

/// Its `total_tokens` is not read, since Codex also puts estimates of the context's size there.
#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    cached_input_tokens: Option<u64>,
    output_tokens: u64,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        let cached = usage.cached_input_tokens.unwrap_or(0).into();
        Self { input: usage.input_tokens.into(), cached, output: usage.output_tokens.into() }
    }
}

#[derive(Deserialize)]
struct Spawned {
    agent_id: String,
}

/// How many calls of `spawn_agent` may wait for their output.
const MAX_SPAWNS: usize = 64;

pub(crate) struct Meter<'a> {
    file: &'a Transcript,
    is_fork: bool,
    /// Whether the present turn began after the thread did, if its id tells.
    is_own_turn: Option<bool>,
    ordinal: Option<u64>,
    spawns: Vec<String>,
}

impl Reader<Mark> for Meter<'_> {
    fn line(&mut self, number: u64, text: &str, events: &mut Vec<Event<Mark>>) -> Result<(), String> {
        let envelope: Envelope<'_> = parse(text)?;
        self.ordinal = envelope.ordinal;
        let mark = match (word(envelope.r#type), &envelope.payload) {
            ("token_usage_record", Some(record)) => Some(self.request(number, record)?),
            ("event_msg", Some(event)) => self.event(event)?,
            ("response_item", Some(item)) => self.response_item(item),
            ("turn_context", Some(context)) => {
                self.enter(word(context.turn_id));
                None
            }
            ("session_meta", Some(meta)) => {
                self.is_fork |= word(meta.id) != self.file.thread;
                Some(Mark::Turn)
            }
            (name, Some(_)) if name == "compacted" || QUIET_LINES.contains(&name) => None,
            // The first generation has bare items, and no counts.
            ("", None) => None,
            (name, None) if name == "message" || name.ends_with("_output") => self.response_item(&parse(text)?),
            (name, None) if is_models(name) => Some(Mark::Answer(self.origin())),
            (name, _) => return Err(unknown("type", name)),
        };
        events.extend(mark.map(|kind| Event { line: number, time: word(envelope.timestamp).parse().ok(), kind }));
        Ok(())
    }

    fn long_line(&mut self, _number: u64, start: &str, _events: &mut Vec<Event<Mark>>) -> bool {
        [r#","type":"compacted","#, r#","type":"response_item","#].iter().any(|kind| start.contains(kind))
    }
}

impl<'a> Meter<'a> {
    pub(crate) fn new(file: &'a Transcript) -> Self {
        Self { file, is_fork: file.copied_from.is_some(), is_own_turn: None, ordinal: None, spawns: Vec::new() }
    }

    fn origin(&self) -> Origin {
        let by_ordinal = self.ordinal.filter(|_| self.file.own_from > 0).map(|it| it >= self.file.own_from);
        match self.is_own_turn.or(by_ordinal) {
            _ if !self.is_fork && self.file.parent.is_none() => Origin::Own,
            Some(true) => Origin::Own,
            Some(false) => Origin::Copied,
            // It points into its parent's file, and copies nothing.
            None if self.file.forked_from.is_some() => Origin::Own,
            None if self.is_fork => Origin::MaybeCopied,
            None => Origin::LikelyOwn,
        }
    }

    /// A copy may be dated anew, but its turns keep their ids.
    fn enter(&mut self, turn: &str) {
        if self.is_own_turn != Some(true) && !turn.is_empty() {
            self.is_own_turn = made_at(turn).zip(made_at(&self.file.thread)).map(|(turn, thread)| turn >= thread);
        }
    }

    fn request(&self, line: u64, record: &Payload<'_>) -> Result<Mark, String> {
        let used: Tokens = needed::<Usage>(record.usage, "usage")?.into();
        let running = field::<Usage>(record.thread_token_usage).map(Tokens::from);
        let (thread, id) = (word(record.thread_id), word(record.response_id));
        let is_copy = match thread {
            "" => self.origin() == Origin::Copied,
            _ => thread != self.file.thread && (self.is_fork || self.file.parent.is_some()),
        };
        // Some providers give every response the same id, or none. The running total still tells them apart.
        let place = match running {
            None if id.is_empty() => format!("{}:{line}", self.file.thread),
            _ => running.unwrap_or_default().total().to_string(),
        };
        let key = format!("{thread} {} {id} {place} {}", word(record.turn_id), used.input);
        Ok(Mark::Request { key, used, running, is_copy })
    }

    fn event(&mut self, event: &Payload<'_>) -> Result<Option<Mark>, String> {
        let started = |thread, kind| field(thread).filter(|_| matches!(word(kind), "" | "started"));
        let subagent = match word(event.r#type) {
            // Without `info` it tells only of rate limits.
            "token_count" if event.info.or(event.input_tokens).is_some() => {
                let Info { total_token_usage: total, last_token_usage: last } = needed(event.info, "info")?;
                let (total, last) = (total.into(), last.map(Into::into));
                return Ok(Some(Mark::Counter { total, last, origin: self.origin() }));
            }
            "task_started" | "turn_started" => {
                self.enter(word(event.turn_id));
                return Ok(Some(Mark::Turn));
            }
            "user_message" => return Ok(Some(Mark::Turn)),
            "item_completed" => event.item.as_ref().and_then(|item| started(item.agent_thread_id, item.kind)),
            "sub_agent_activity" => started(event.agent_thread_id, event.kind),
            "collab_agent_spawn_end" => field(event.new_thread_id),
            name if is_quiet_event(name) => None,
            name => return Err(unknown("event", name)),
        };
        Ok(subagent.map(|thread| Mark::Subagent(thread, self.origin())))
    }

    fn response_item(&mut self, item: &Payload<'_>) -> Option<Mark> {
        let (kind, call) = (word(item.r#type), word(item.call_id));
        if word(item.name) == "spawn_agent" {
            self.spawns.truncate(MAX_SPAWNS);
            self.spawns.insert(0, call.to_owned());
        } else if kind == "function_call_output" && self.spawns.iter().any(|spawn| spawn == call) {
            // The first releases with subagents name the new thread only here.
            let Spawned { agent_id } = serde_json::from_str(&field::<String>(item.output)?).ok()?;
            return Some(Mark::Subagent(agent_id, self.origin()));
        }
        (is_models(kind) || word(item.role) == "assistant").then(|| Mark::Answer(self.origin()))
    }
}

fn is_models(kind: &str) -> bool {
    kind == "reasoning" || kind.ends_with("_call")
}

/// The millisecond in a version 7 UUID.
fn made_at(id: &str) -> Option<u64> {
    let part = |range| u64::from_str_radix(id.get(range)?, 16).ok();
    (id.len() == 36 && id.get(13..15) == Some("-7")).then_some((part(0..8)? << 16) | part(9..13)?)
}
