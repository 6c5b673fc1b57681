//! Tokens in Claude Code's transcripts: each block of a message is a line, and each repeats the message's usage.

use serde::Deserialize;

use super::transcript::QUIET_LINES;
use crate::transcript::{Event, Mark, Origin, Raw, Reader, Tokens, field, needed, parse, unknown, word};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow)]
    r#type: Raw<'a>,
    message: Raw<'a>,
    request_id: Raw<'a>,
    forked_from: Raw<'a>,
    tool_use_result: Raw<'a>,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    usage: Usage,
}

/// The three kinds of input do not overlap.
#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    agent_id: String,
}

pub(crate) struct Meter;

impl Reader<Mark> for Meter {
    fn line(&mut self, number: u64, text: &str, events: &mut Vec<Event<Mark>>) -> Result<(), String> {
        let line: Line<'_> = parse(text)?;
        let is_copy = line.forked_from.is_some();
        let mark = match word(line.r#type) {
            "assistant" => {
                let Message { id, usage } = needed(line.message, "message")?;
                let [written, cached] = [usage.cache_creation_input_tokens, usage.cache_read_input_tokens]
                    .map(|count| u128::from(count.unwrap_or(0)));
                let input = u128::from(usage.input_tokens) + written + cached;
                let used = Tokens { input, cached, output: usage.output_tokens.into() };
                Some(Mark::Request { key: format!("{id} {}", word(line.request_id)), used, running: None, is_copy })
            }
            "user" if !is_copy => {
                field(line.tool_use_result).map(|it: Started| Mark::Subagent(it.agent_id, Origin::Own))
            }
            name if name == "user" || QUIET_LINES.contains(&name) => None,
            name => return Err(unknown("type", name)),
        };
        events.extend(mark.map(|kind| Event { line: number, time: None, kind }));
        Ok(())
    }
}
