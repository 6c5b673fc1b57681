//! The `history` tool. An agent sees its own project's records, and no other's.

use std::error::Error;

use groundstop_evidence::{Filter, Log, Places, Record};
use groundstop_preflight::printable;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::Client;
use crate::tools;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;
const MAX_COMMAND_BYTES: usize = 1000;
const MAX_FINDINGS: usize = 3;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryArgs {
    /// Only what was blocked.
    #[serde(default)]
    blocked: bool,
    /// Include the project's other sessions.
    #[serde(default)]
    all_sessions: bool,
    /// By default 20.
    #[schemars(range(max = MAX_LIMIT))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct History {
    /// Newest first. Long commands and lists of findings are shortened.
    records: Vec<Record>,
    /// There are older ones too.
    more: bool,
}

pub fn answer(client: &Client, arguments: &Value) -> CallToolResult {
    match read(client, arguments) {
        Ok(history) => {
            let lines: Vec<_> = history.records.iter().map(line).collect();
            tools::result(&history, if lines.is_empty() { "no records".to_owned() } else { lines.join("\n") }, false)
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("groundstop: {error}"))]),
    }
}

fn read(client: &Client, arguments: &Value) -> Result<History, Box<dyn Error>> {
    let HistoryArgs { blocked, all_sessions, limit } = HistoryArgs::deserialize(arguments)?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    let root = client.stored_session().map_or_else(|| client.workspace(), |session| session.workspace).root;
    let mut filter = Filter { blocked, ..Filter::default() };
    if all_sessions {
        filter.project = Some(root.clone());
    } else {
        filter.session = Some(client.session.clone());
    }
    // The filter alone would show every project to a session begun in the home folder.
    let is_ours = |record: &Record| {
        record.session.as_ref() == Some(&client.session) || all_sessions && record.workspace.as_deref() == root.to_str()
    };
    let records = Log::new(&Places::find()?).newest_first(&filter)?;
    let records = records.filter(|record| record.as_ref().map_or(true, is_ours)).take(limit + 1);
    let mut records = records.map(|record| record.map(shortened)).collect::<Result<Vec<_>, _>>()?;
    let more = records.len() > limit;
    records.truncate(limit);
    Ok(History { records, more })
}

fn shortened(mut record: Record) -> Record {
    record.also_seen.clear();
    record.verdict.findings.truncate(MAX_FINDINGS);
    if record.command.len() > MAX_COMMAND_BYTES {
        let end = record.command.floor_char_boundary(MAX_COMMAND_BYTES);
        record.command.replace_range(end.., "…");
        for finding in &mut record.verdict.findings {
            finding.span.take_if(|span| span.end > end);
        }
    }
    record
}

fn line(record: &Record) -> String {
    let status = record.exit_status.map_or(record.verdict.execution.to_string(), |status| format!("exit {status}"));
    format!("{} {:.0} {} {status}: {}", record.id, record.time, record.verdict.decision, printable(&record.command))
}
