//! One tool call from start to end: put the caller's sandbox back, judge, record, act, record the outcome.

use std::env;
use std::path::Path;
use std::time::Duration;

use groundstop_evidence::{Entry, Event, Outcome, Session};
use groundstop_preflight::{Action, Execution, Fault, Refusal, Shell, Verdict};
use groundstop_shim::admitted::Warrant;
use groundstop_shim::gate::{self, Admission, Caller, Relay};
use groundstop_shim::relay::Channel;
use rmcp::ErrorData;
use rmcp::model::CallToolResult;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::codex::Codex;
use crate::tools::{self, Answer, DeleteArgs, MoveArgs, PreflightArgs, RunArgs, WriteFileArgs};
use crate::worker::{Job, Report, Task, Variables, Worker};
use crate::{delegate, history, undo};

pub async fn answer(
    client: &Client,
    tool: &str,
    arguments: &Value,
    cancelled: &CancellationToken,
) -> Result<CallToolResult, ErrorData> {
    if tool == "history" {
        return Ok(history::answer(client, arguments));
    }
    if tool == "undo" {
        return Ok(undo::answer(client, arguments, cancelled).await);
    }
    if tool == "delegate" {
        return Ok(delegate::answer(client, arguments, cancelled).await);
    }
    let acts = tool != "preflight";
    let answer = match read_job(tool, arguments, client.folder()) {
        Ok(Some(job)) if acts => carry_out(client, job, cancelled).await,
        Ok(Some(job)) => check(client, job).await,
        Ok(None) => return Err(ErrorData::invalid_params(format!("there is no tool named {tool:?}"), None)),
        Err(cause) => {
            let cause = format!("the arguments of `{tool}` are wrong: {cause}");
            let text = arguments["command"].as_str().unwrap_or(tool);
            if acts {
                let caller = Caller { cwd: Some(client.folder()), ..client.caller() };
                refused(&gate::refuse(&caller, text, Fault::BadInput, cause))
            } else {
                checked(Verdict::fault(Fault::BadInput, cause), text)
            }
        }
    };
    Ok(answer.into_result(acts))
}

fn read_job(tool: &str, arguments: &Value, folder: &Path) -> Result<Option<Job>, Box<dyn std::error::Error>> {
    let (cwd, task) = match tool {
        "preflight" => {
            let PreflightArgs { command, cwd } = PreflightArgs::deserialize(arguments)?;
            (cwd, Task::Run { command: without_nul(command)?, timeout: Duration::ZERO })
        }
        "run" => {
            let RunArgs { command, cwd, timeout_seconds } = RunArgs::deserialize(arguments)?;
            let seconds = timeout_seconds.unwrap_or(tools::DEFAULT_TIMEOUT_SECONDS);
            if seconds <= 0.0 || seconds > tools::MAX_TIMEOUT_SECONDS {
                return Err(
                    format!("timeout_seconds must be above 0 and at most {}", tools::MAX_TIMEOUT_SECONDS).into()
                );
            }
            (cwd, Task::Run { command: without_nul(command)?, timeout: Duration::from_secs_f64(seconds) })
        }
        "delete" => {
            let DeleteArgs { path, recursive, cwd } = DeleteArgs::deserialize(arguments)?;
            (cwd, Task::Delete { path: read_path(path)?, recursive })
        }
        "move" => {
            let MoveArgs { from, to, cwd } = MoveArgs::deserialize(arguments)?;
            (cwd, Task::Move { from: read_path(from)?, to: read_path(to)? })
        }
        "write_file" => {
            let WriteFileArgs { path, content, append, cwd } = WriteFileArgs::deserialize(arguments)?;
            (cwd, Task::Write { path: read_path(path)?, content, append })
        }
        _ => return Ok(None),
    };
    let cwd = match cwd.filter(|cwd| !cwd.is_empty()) {
        Some(cwd) => folder.join(read_path(cwd)?),
        None => folder.to_owned(),
    };
    // The shell is told the folder's real name, so `cd ..` must be judged from there too.
    Ok(Some(Job { cwd: cwd.canonicalize().unwrap_or(cwd), more_variables: Vec::new(), task, warrant: None }))
}

fn without_nul(text: String) -> Result<String, &'static str> {
    if text.contains('\0') { Err("a command or a path cannot hold a NUL character") } else { Ok(text) }
}

/// Paths are literal, except for the home folder: one named `~` in the project is an accident waiting to happen.
pub fn read_path(path: String) -> Result<String, &'static str> {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    if path.is_empty() {
        Err("a path is empty")
    } else if ["~", "$HOME", "${HOME}"].contains(&first) {
        let home = env::home_dir().and_then(|home| home.into_os_string().into_string().ok());
        without_nul(home.ok_or("the home folder is unknown")? + rest)
    } else {
        without_nul(path)
    }
}

fn action<'a>(task: &'a Task, shell: &'a Shell) -> Action<'a> {
    match task {
        Task::Run { command, .. } => Action::Command { text: command, shell },
        Task::Delete { path, recursive } => Action::Delete { path, recursive: *recursive },
        Task::Move { from, to } => Action::Move { from, to },
        Task::Write { path, append, .. } => Action::Write { path, append: *append },
    }
}

/// Gives `work` the caller as the gate must know it.
fn as_caller<T>(
    client: &Client,
    (cwd, variables): (&Path, &Variables),
    session: Option<Session>,
    objection: Option<&Verdict>,
    work: impl FnOnce(&Caller<'_>) -> T,
) -> T {
    let workspace = session.map_or_else(|| client.workspace(), |session| session.workspace);
    let guard_paths = client.guard_paths();
    work(&Caller {
        cwd: Some(cwd),
        workspace: Some(&workspace),
        environment: variables,
        guard_paths: &guard_paths,
        objection,
        ..client.caller()
    })
}

async fn check(client: &Client, Job { cwd, task, .. }: Job) -> Answer {
    let (mut variables, objection) = match variables_for_a_check(client, &task).await {
        Ok(variables) => (variables, None),
        Err(objection) => (Variables::of_this_process(), Some(objection)),
    };
    variables.complete(&cwd, Vec::new());
    let shell = Shell::default();
    let action = action(&task, &shell);
    let judge = |caller: &Caller<'_>| gate::judge(caller, &action);
    checked(as_caller(client, (&cwd, &variables), client.stored_session(), objection.as_ref(), judge), &action.text())
}

/// A worker is started only if nothing else can tell what its environment would be.
async fn variables_for_a_check(client: &Client, task: &Task) -> Result<Variables, Verdict> {
    let Some(codex) = &client.codex else {
        return client.worker_command().map(|_| Variables::of_this_process()).map_err(objection);
    };
    let circumstances = codex.circumstances();
    if let Some(variables) = client.last_variables().under(&circumstances) {
        return codex.permits(task).await.map(|()| variables).map_err(objection);
    }
    let mut variables = start_worker(client, task).await?.variables;
    variables.complete(client.folder(), codex.shell_variables());
    client.last_variables().keep(circumstances, &variables);
    Ok(variables)
}

async fn carry_out(client: &Client, mut job: Job, cancelled: &CancellationToken) -> Answer {
    let shell = Shell::default();
    let action = action(&job.task, &shell);
    let session = client.begin_session().ok();
    // The worker starts first: only it knows the environment that Codex's policy leaves to a command.
    let worker = start_worker(client, &job.task).await;
    let mut variables =
        worker.as_ref().map_or_else(|_| Variables::of_this_process(), |worker| worker.variables.clone());
    job.more_variables = variables.complete(&job.cwd, client.codex.iter().flat_map(Codex::shell_variables).collect());
    let admit = |caller: &Caller<'_>| {
        let admission = gate::admit(caller, &action);
        (Warrant::new(caller, &admission), admission.with_relay(None))
    };
    let (warrant, admission) = as_caller(client, (&job.cwd, &variables), session, worker.as_ref().err(), admit);
    match worker {
        Ok(worker) if !admission.is_blocked() => {
            job.warrant = Some(warrant);
            // Without a relay, a sandboxed command's saves fail, and so what it would destroy is refused.
            let relay =
                matches!(job.task, Task::Run { .. }).then(|| client.open_relay(admission.record_id())).flatten();
            let report = worker.perform(&job, cancelled).await;
            reported(&admission, relay.as_ref(), &job.task, report)
        }
        _ => refused(&admission),
    }
}

fn objection(cause: String) -> Verdict {
    Verdict::fault(Fault::CallerRules, cause)
}

async fn start_worker(client: &Client, task: &Task) -> Result<Worker, Verdict> {
    let command = client.worker_command().map_err(objection)?;
    let Some(codex) = &client.codex else {
        let failure = |cause| Verdict::fault(Fault::Internal, format!("the guard's worker did not start: {cause}"));
        return Worker::start(command).await.map_err(failure);
    };
    let (permitted, worker) = tokio::join!(codex.permits(task), Worker::start(command));
    permitted.map_err(objection)?;
    worker.map_err(|cause| objection(format!("Codex's sandbox could not be put back: {cause}")))
}

fn checked(verdict: Verdict, command: &str) -> Answer {
    let message = Refusal { verdict: &verdict, command, id: None }.to_string();
    Answer::new(verdict, None, message)
}

fn refused(admission: &Admission<'_>) -> Answer {
    Answer::new(admission.verdict.clone(), admission.id(), admission.refusal().to_string())
}

fn reported(
    admission: &Admission<'_>,
    relay: Option<&Channel>,
    task: &Task,
    Report { outcome, output, error }: Report,
) -> Answer {
    let mut answer = Answer { output, error, ..Answer::new(admission.verdict.clone(), admission.id(), String::new()) };
    let ending = match &outcome {
        Some(Outcome::Exit(status)) => {
            answer.exit_status = Some(*status);
            if matches!(task, Task::Run { .. }) { format!("exit status {status}") } else { "done".to_owned() }
        }
        Some(Outcome::Signal(signal)) => {
            answer.signal = Some(*signal);
            format!("ended by signal {signal}")
        }
        Some(Outcome::TimedOut) => {
            answer.timed_out = true;
            "timed out, and was ended with every process that it started".to_owned()
        }
        Some(Outcome::Cancelled) => answer.error.insert("it was cancelled".to_owned()).clone(),
        Some(Outcome::NotStarted(cause)) => {
            answer.verdict.set_execution(Execution::NotRun);
            answer.error.insert(cause.clone()).clone()
        }
        None => String::new(),
    };
    let ending = answer.error.as_ref().map_or(ending, |error| format!("failed: {error}"));
    answer.message = format!("groundstop: {}, {ending}", answer.verdict.decision);
    // The relay finishes the saves that it holds when the outcome passes through it.
    let record = |outcome: Outcome| {
        let entry = Entry::now(admission.record_id(), Event::Outcome(outcome.clone()));
        if relay.is_some_and(|relay| relay.send(&entry).is_ok()) { Ok(()) } else { admission.record_outcome(outcome) }
    };
    if let Some(Err(error)) = outcome.map(record) {
        answer.message += &format!(" (this could not be added to the record: {error})");
    }
    answer
}
