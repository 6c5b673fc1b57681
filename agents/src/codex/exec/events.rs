//! What `codex exec --json` tells as it runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A call of a tool that was not offered makes no event. Only these two parts of Codex's log show it.
pub(super) const LOG_FILTER: &str = "off,codex_core::tools::router=error,codex_core::stream_events_utils=debug";
const REFUSED_CALL: &str = " codex_core::tools::router: ";
const OUTPUT: &str = " codex_core::stream_events_utils: ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The model said this. Its last message is its answer.
    Message(String),
    /// The model used a tool, or tried to. An item of a kind that is not known counts as one.
    Tool(String),
    Completed(Usage),
    Failed(String),
    /// It may or may not be the end of the run.
    Complaint(String),
    Other,
}

/// Tokens. Cached input is part of input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
}

impl Event {
    /// A line of standard output. `None` if it is not understood.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(match event["type"].as_str()? {
            "thread.started" | "turn.started" => Self::Other,
            "turn.completed" => Self::Completed(Usage::deserialize(&event["usage"]).ok()?),
            "turn.failed" => Self::Failed(text(&event["error"]["message"])?),
            "error" => Self::Complaint(text(&event["message"])?),
            stage @ ("item.started" | "item.updated" | "item.completed") => match event["item"]["type"].as_str()? {
                "agent_message" if stage == "item.completed" => Self::Message(text(&event["item"]["text"])?),
                // An `error` item is a mere warning.
                "agent_message" | "reasoning" | "error" => Self::Other,
                tool => Self::Tool(tool.to_owned()),
            },
            _ => return None,
        })
    }

    /// A line of standard error.
    pub fn in_log(line: &str) -> Self {
        // The model's own words may follow, so only the first mark on the line counts.
        let marks = [REFUSED_CALL, OUTPUT].into_iter().filter_map(|mark| Some((line.find(mark)?, mark)));
        let Some((at, mark)) = marks.min() else {
            return if line.trim().is_empty() { Self::Other } else { Self::Complaint(line.trim().to_owned()) };
        };
        let message = &line[at + mark.len()..];
        if mark == REFUSED_CALL {
            return Self::Tool(message.rsplit(": ").next().unwrap_or(message).trim().to_owned());
        }
        let kind = message.strip_prefix("Output item item_type=\"").and_then(|rest| rest.split('"').next());
        kind.filter(|kind| kind.ends_with("_call")).map_or(Self::Other, |kind| Self::Tool(kind.to_owned()))
    }
}
