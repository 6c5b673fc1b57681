//! What `codex exec --json` tells as it runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A call of a tool that was not offered makes no event. Only these two parts of Codex's log show it.
pub(super) const LOG_FILTER: &str = "off,codex_core::tools::router=error,codex_core::stream_events_utils=debug";
/// Events tell of tokens only when the turn has ended. This part of the log does after each response.
pub const USAGE_FILTER: &str = "codex_otel.trace_safe=info";
const TELEMETRY: &str = " codex_otel.trace_safe: ";
const REFUSED_CALL: &str = " codex_core::tools::router: ";
const OUTPUT: &str = " codex_core::stream_events_utils: ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The thread has this id.
    Thread(String),
    /// The model said this. Its last message is its answer.
    Message(String),
    /// The model used a tool, or tried to. An item of a kind that is not known counts as one.
    Tool(String),
    /// It called a tool of the MCP server with this name.
    ServerCall(String),
    /// What one response took.
    Responded(Usage),
    /// What the whole turn took.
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

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    fn in_telemetry(message: &str) -> Option<Self> {
        let fields = message.strip_prefix("event.name=\"codex.sse_event\" event.kind=response.completed ")?;
        let count = |name: &str| fields.split(' ').find_map(|field| field.strip_prefix(name)?.parse().ok());
        Some(Self {
            input_tokens: count("input_token_count=")?,
            cached_input_tokens: count("cached_token_count=").unwrap_or(0),
            output_tokens: count("output_token_count=")?,
        })
    }
}

impl Event {
    /// A line of standard output. `None` if it is not understood.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(match event["type"].as_str()? {
            "thread.started" => text(&event["thread_id"]).map_or(Self::Other, Self::Thread),
            "turn.started" => Self::Other,
            "turn.completed" => Self::Completed(Usage::deserialize(&event["usage"]).ok()?),
            "turn.failed" => Self::Failed(text(&event["error"]["message"])?),
            "error" => Self::Complaint(text(&event["message"])?),
            stage @ ("item.started" | "item.updated" | "item.completed") => match event["item"]["type"].as_str()? {
                "agent_message" if stage == "item.completed" => Self::Message(text(&event["item"]["text"])?),
                // An `error` item is a mere warning.
                "agent_message" | "reasoning" | "error" => Self::Other,
                "mcp_tool_call" => Self::ServerCall(text(&event["item"]["server"])?),
                tool => Self::Tool(tool.to_owned()),
            },
            _ => return None,
        })
    }

    /// The call of any thread that a line of standard error tells of, if it does.
    pub fn call_in_log(line: &str) -> Option<Self> {
        let fields = line.split_once(TELEMETRY)?.1.strip_prefix("event.name=\"codex.tool_call_received\" ")?;
        let field = |name: &str| fields.split(' ').find_map(|it| Some(it.strip_prefix(name)?.trim_matches('"')));
        Some(match field("tool_namespace=").and_then(|space| space.strip_prefix("mcp__")) {
            Some(server) => Self::ServerCall(server.to_owned()),
            None => Self::Tool(field("tool_name=")?.to_owned()),
        })
    }

    /// The id of a call whose command has been started, if the line tells of one.
    pub fn command_in_log(line: &str) -> Option<&str> {
        let fields = line.split_once(TELEMETRY)?.1.strip_prefix("event.name=\"codex.tool_result\" ")?;
        let field = |name: &str| fields.split(' ').find_map(|it| it.strip_prefix(name));
        field("call_id=").filter(|_| field("tool_name=") == Some("exec_command") && field("success=") == Some("true"))
    }

    /// A line of standard error.
    pub fn in_log(line: &str) -> Self {
        // The model's own words may follow, so only the first mark on the line counts.
        let marks = [REFUSED_CALL, OUTPUT, TELEMETRY].into_iter().filter_map(|mark| Some((line.find(mark)?, mark)));
        let Some((at, mark)) = marks.min() else {
            return if line.trim().is_empty() { Self::Other } else { Self::Complaint(line.trim().to_owned()) };
        };
        let message = &line[at + mark.len()..];
        if mark == TELEMETRY {
            return Usage::in_telemetry(message).map_or(Self::Other, Self::Responded);
        }
        if mark == REFUSED_CALL {
            return Self::Tool(message.rsplit(": ").next().unwrap_or(message).trim().to_owned());
        }
        let kind = message.strip_prefix("Output item item_type=\"").and_then(|rest| rest.split('"').next());
        kind.filter(|kind| kind.ends_with("_call")).map_or(Self::Other, |kind| Self::Tool(kind.to_owned()))
    }
}
