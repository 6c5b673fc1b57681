//! What agents write down of a session, as one stream of events that is the same for every agent.
//!
//! [`Lines`] streams a file and [`Transcript`] finds a session's files. Neither interprets what happened.

mod files;
mod lines;
mod tokens;

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

pub(crate) use files::transcripts_in;
pub use files::{Relatives, Transcript};
use groundstop_policies::PathChange;
use groundstop_preflight::Dialect;
use jiff::Timestamp;
pub use lines::{Line, Lines, MAX_LINE_BYTES};
use serde::Deserialize;
use serde_json::value::RawValue;
pub use tokens::{Mark, Origin, Tokens};

use crate::{claude, codex};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event<K = Kind> {
    /// Counted from 1.
    pub line: u64,
    /// The oldest formats date only their first line.
    pub time: Option<Timestamp>,
    pub kind: K,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// What the user typed. In a subagent's file, what its parent asked.
    Prompt(String),
    Act(Act),
    Compaction,
    /// The thread with this id was started, and has a file of its own.
    Subagent(String),
    /// Why the line could not be understood. It may hide anything.
    Unreadable(String),
}

/// One tool call, from start to end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Act {
    /// As a hook is told it.
    pub call_id: Option<String>,
    /// `None` is the session's own folder.
    pub cwd: Option<PathBuf>,
    pub started: Option<Timestamp>,
    pub work: Work,
    pub ending: Ending,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Work {
    Command(String, Dialect),
    /// In Codex's `apply_patch` format.
    Patch(String),
    /// The agent's own tool wrote, deleted or moved these.
    Files(Vec<(PathBuf, PathChange)>),
    /// A tool whose effects are not known, by name.
    Tool(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit(i32),
    /// It failed with no status, perhaps half done.
    Failed,
    /// A hook, a rule or the user kept it from starting.
    Refused,
    /// It was asked for. Whether it ran, or how it ended, is not written down.
    Unknown,
}

/// Turns one agent's lines into events.
pub(crate) trait Reader<K = Kind> {
    /// Fails with the cause if the line is not understood.
    fn line(&mut self, number: u64, text: &str, events: &mut Vec<Event<K>>) -> Result<(), String>;

    /// The start of a line that is too long to hold. False unless that is enough to know what it is.
    fn long_line(&mut self, _number: u64, _start: &str, _events: &mut Vec<Event<K>>) -> bool {
        false
    }

    /// The calls that never ended.
    fn finish(&mut self, _events: &mut Vec<Event<K>>) {}
}

impl Transcript {
    /// Streams the file's own events to `each`, and returns how many of its bytes were read.
    /// With `before`, it stops at that ordinal, where a fork left it.
    pub fn read(&self, before: Option<u64>, each: impl FnMut(Event)) -> io::Result<u64> {
        let mut reader: Box<dyn Reader> = if self.agent == codex::AGENT {
            Box::new(codex::rollout::Rollout::new(self.own_from..before.unwrap_or(u64::MAX)))
        } else {
            Box::new(claude::transcript::Conversation::default())
        };
        self.stream(&mut *reader, Kind::Unreadable, each)
    }

    fn stream<K>(
        &self,
        reader: &mut dyn Reader<K>,
        unreadable: fn(String) -> K,
        mut each: impl FnMut(Event<K>),
    ) -> io::Result<u64> {
        let (mut lines, mut events) = (Lines::open(&self.path)?, Vec::new());
        loop {
            let (line, understood) = match lines.next_line() {
                Ok(Some(line)) => (line.number, interpret(&mut *reader, &line, &mut events)),
                Ok(None) => break,
                Err(error) => (lines.number(), Err(format!("the file cannot be read from here on: {error}"))),
            };
            events.extend(understood.err().map(|cause| Event { line, time: None, kind: unreadable(cause) }));
            events.drain(..).for_each(&mut each);
        }
        reader.finish(&mut events);
        events.into_iter().for_each(each);
        Ok(lines.file_bytes())
    }
}

fn interpret<K>(reader: &mut dyn Reader<K>, line: &Line<'_>, events: &mut Vec<Event<K>>) -> Result<(), String> {
    if !line.is_whole {
        let start = String::from_utf8_lossy(&line.bytes[..line.bytes.len().min(256)]);
        let is_known = reader.long_line(line.number, &start, events);
        return if is_known { Ok(()) } else { Err(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20)) };
    }
    reader.line(line.number, str::from_utf8(line.bytes).map_err(|_| "it is not UTF-8")?, events)
}

/// A field that is left unparsed until the line's type says what it is.
pub(crate) type Raw<'a> = Option<&'a RawValue>;

/// The line as `T`, or why it is not one. Nothing of the line is quoted, since it may hold a secret.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| match error.classify() {
        serde_json::error::Category::Eof => "it is cut off".to_owned(),
        serde_json::error::Category::Data => format!("it has an unknown shape at column {}", error.column()),
        _ => format!("it is not JSON at column {}", error.column()),
    })
}

pub(crate) fn field<'a, T: Deserialize<'a>>(raw: Raw<'a>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

/// A field that the line makes no sense without.
pub(crate) fn needed<'a, T: Deserialize<'a>>(raw: Raw<'a>, name: &str) -> Result<T, String> {
    field(raw).ok_or_else(|| format!("its `{name}` is missing or has an unknown shape"))
}

/// A field that is a plain word, such as a type.
pub(crate) fn word(raw: Raw<'_>) -> &str {
    raw.map_or("", |raw| raw.get().trim_matches('"'))
}

pub(crate) fn unknown(what: &str, name: &str) -> String {
    format!("its {what} is unknown: {:?}", name.chars().take(60).collect::<String>())
}

/// A message's text, whether it is one string or a list of parts.
pub(crate) fn text_of(content: Raw<'_>) -> Option<String> {
    #[derive(Deserialize)]
    struct Part<'a> {
        #[serde(borrow)]
        text: Option<Cow<'a, str>>,
    }
    let parts = || field::<Vec<Part<'_>>>(content).map(|parts| parts.into_iter().filter_map(|part| part.text));
    field(content).or_else(|| Some(parts()?.collect::<Vec<_>>().join("\n")))
}

/// The number that follows `label` at the start of a line.
pub(crate) fn number_after(text: &str, label: &str) -> Option<i32> {
    text.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}
