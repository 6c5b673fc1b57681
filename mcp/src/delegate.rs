//! The `delegate` tool. Each delegation has a process of its own, since its clean-up ends every child of that process.

use std::error::Error;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::thread;

use groundstop_agents::codex::Home;
use groundstop_evidence::{Layer, Places};
use groundstop_missions::delegate::{self, Answer, Order, Origin, Outcome, Projection, Request, Selection};
use groundstop_missions::runner::process_tree::{ask_self_to_stop, insist_on_termination};
use groundstop_preflight::{Fault, printable};
use groundstop_shim::gate::{self, Caller};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::tools;
use crate::worker::Worker;

/// What makes the `groundstop` binary call [`main`].
const ARGUMENTS: [&str; 2] = ["mcp", "--delegation"];

pub(crate) async fn answer(client: &Client, arguments: &Value, cancelled: &CancellationToken) -> CallToolResult {
    let request = match read(&Caller { cwd: Some(client.folder()), ..client.caller() }, arguments) {
        Ok(request) => request,
        Err(refusal) => return failure(refusal),
    };
    let root = client.begin_session().map_or_else(|_| client.workspace(), |session| session.workspace).root;
    let projection = Some(project(client, &root, &request).await);
    let origin = Origin {
        agent: client.agent.clone(),
        layer: Layer::Mcp,
        session: Some(client.session.clone()),
        call_id: client.caller().call_id.map(str::to_owned),
        cwd: client.folder().to_owned(),
        root,
        is_subagent: client.codex.as_ref().is_some_and(|codex| codex.is_subagent_of(&client.session)),
        parent: None,
        model: None,
    };
    let mut command = Command::new(client.program());
    client.codex.iter().for_each(|codex| codex.lend_to(&mut command));
    hand_over(command, &Order { origin, request, projection }, cancelled).await
}

/// Fails with a refusal that is on the record.
pub(crate) fn read(caller: &Caller<'_>, arguments: &Value) -> Result<Request, String> {
    Request::deserialize(arguments).map_err(|cause| {
        let cause = format!("the arguments of `delegate` are wrong: {cause}");
        gate::refuse(caller, "groundstop delegate", Fault::Delegation, cause).refusal().to_string()
    })
}

/// The files are read inside the caller's sandbox, so a worker gets nothing that the caller could not read.
async fn project(client: &Client, root: &Path, request: &Request) -> Result<Projection, String> {
    request.check()?;
    let places = Places::find().map_err(|error| error.to_string())?;
    let home = client.codex.as_ref().map_or_else(|| Home::find(&places.home), |codex| codex.home().clone());
    let selection = Selection::new(&places, &home, root, client.folder(), request);
    Worker::start(client.worker_command()?).await?.ask(&selection).await
}

/// `command` starts the `groundstop` binary.
pub(crate) async fn hand_over(command: Command, order: &Order, cancelled: &CancellationToken) -> CallToolResult {
    match converse(command, order, cancelled).await {
        Ok(answer) => tools::result(&answer, answer.text(), answer.outcome != Outcome::Admitted),
        Err(error) => failure(format!("groundstop: {}", printable(&error.to_string()))),
    }
}

pub(crate) fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

async fn converse(
    mut command: Command,
    order: &Order,
    cancelled: &CancellationToken,
) -> Result<Answer, Box<dyn Error + Send + Sync>> {
    // Out of reach of a signal to the client's group, which would leave Codex behind.
    command.args(ARGUMENTS).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    let mut input = child.stdin.take().ok_or("the delegation has no input")?;
    let line = serde_json::to_string(order)? + "\n";
    input.write_all(line.as_bytes()).await?;
    let mut ended = pin!(child.wait_with_output());
    let output = tokio::select! {
        output = &mut ended => output,
        () = cancelled.cancelled() => {
            drop(input);
            ended.await
        }
    }?;
    let answer: Result<Answer, String> = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("the delegation ended with {}, and nothing is admitted", output.status))?;
    Ok(answer?)
}

/// Is sent one order, and answers it. When its input closes, because the call was cancelled or the server died, it stops.
pub fn main() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    insist_on_termination()?;
    thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        ask_self_to_stop();
    });
    let done = Places::find().map_err(Into::into).and_then(|places| delegate::run(&places, order));
    let answer = done.map(|result| result.answer()).map_err(|error| error.to_string());
    writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)
}
