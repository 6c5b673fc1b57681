//! The `undo` tool: this session's commands only, and only where the caller's own sandbox may write.

use std::error::Error;
use std::path::Path;

use groundstop_evidence::RawPath;
use groundstop_shim::gate::Caller;
use groundstop_shim::undo::{self, Reach, Report, Request, Target, Undo};
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::worker::Worker;
use crate::{call, tools};

const MAX_CHANGES: usize = 200;
const MAX_DIFF_BYTES: usize = 32 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoArgs {
    /// A record of this session, by its id or the start of it. By default, the last that changed something.
    id: Option<String>,
    /// Only this file or folder.
    path: Option<String>,
    /// Undo every command of this session.
    #[serde(default)]
    session: bool,
    /// Say what would change, with diffs, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct UndoAnswer {
    #[serde(flatten)]
    report: Report,
    /// How many more changes there are than are listed.
    more: usize,
    /// Why nothing was changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

type Failure = Box<dyn Error + Send + Sync>;

pub async fn answer(client: &Client, arguments: &Value, cancelled: &CancellationToken) -> CallToolResult {
    match carry_out(client, arguments, cancelled).await {
        Ok(answer) => {
            let more = if answer.more > 0 { format!("  and {} more\n", answer.more) } else { String::new() };
            let own_id = answer.report.id.as_ref().map(|id| format!("This undo's id is {id}.")).unwrap_or_default();
            let text = format!("{}{more}{own_id}{}", answer.report, answer.error.unwrap_or_default());
            tools::result(&answer, text, answer.error.is_some())
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("groundstop: {error}"))]),
    }
}

async fn carry_out(client: &Client, arguments: &Value, cancelled: &CancellationToken) -> Result<UndoAnswer, Failure> {
    let UndoArgs { id, path, session, dry_run } = UndoArgs::deserialize(arguments)?;
    let target = match (id.filter(|id| !id.is_empty()), session) {
        (Some(_), true) => return Err("give `id` or `session`, not both".into()),
        (Some(id), false) => Target::Record(id),
        (None, true) => Target::Session(None),
        (None, false) => Target::Last,
    };
    let path = path.map(call::read_path).transpose()?;
    let request = Request {
        target,
        paths: path.iter().map(|path| undo::resolve(client.folder(), Path::new(path))).collect(),
        reach: Reach::Session { agent: client.agent.clone(), session: Some(client.session.clone()) },
        workspace: client.stored_session().map_or_else(|| client.workspace(), |session| session.workspace),
    };
    let undo = tokio::task::spawn_blocking(move || Undo::plan(request, dry_run)).await??;
    let mut report = undo.report(dry_run)?;
    let is_held_back = undo.loses_newer_work() && !dry_run;
    if !dry_run && !is_held_back && !report.changes.is_empty() {
        within_sandbox(client, undo.paths()).await?;
        if cancelled.is_cancelled() {
            return Err("it was cancelled".into());
        }
        let caller = Caller { cwd: Some(client.folder()), ..client.caller() };
        (report.done, report.id) = (true, Some(undo.carry_out(&caller, &format!("undo {arguments}"))?.to_string()));
    }
    let more = report.changes.len().saturating_sub(MAX_CHANGES);
    report.changes.truncate(MAX_CHANGES);
    let mut room = MAX_DIFF_BYTES;
    for change in &mut report.changes {
        if change.diff.take_if(|diff| diff.len() > room).is_some() {
            change.not_shown = Some("the result has no room for it");
        }
        room -= change.diff.as_ref().map_or(0, String::len);
    }
    let error = is_held_back.then_some("Nothing was changed, because newer work would be lost. Ask the user.");
    Ok(UndoAnswer { report, more, error })
}

/// The saved files are out of a worker's reach, so it only proves that it could make the same changes.
async fn within_sandbox(client: &Client, paths: Vec<&Path>) -> Result<(), Failure> {
    let worker = Worker::start(client.worker_command()?).await?;
    let probed = worker.probe(paths.into_iter().map(RawPath::from).collect()).await;
    Ok(probed.map_err(|cause| format!("nothing was changed, because your sandbox does not permit it: {cause}"))?)
}
