//! The server's side of a worker.

use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use groundstop_evidence::{Outcome, RawPath};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::{Job, Probe, Report, Task, Variables};

/// How long a worker gets to start, and to stop.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it closes the worker's input, and the worker ends.
pub(crate) struct Worker {
    pub variables: Variables,
    input: ChildStdin,
    replies: Replies,
}

struct Replies {
    child: Child,
    output: BufReader<ChildStdout>,
    complaints: JoinHandle<String>,
}

impl Worker {
    pub async fn start(mut command: Command) -> Result<Self, String> {
        // Not killed: Codex's sandbox tidies up its mount points in the project when it ends by itself.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(false);
        let program = command.as_std().get_program().display().to_string();
        let mut child = command.spawn().map_err(|error| format!("{program}: {error}"))?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("it has no pipes".to_owned());
        };
        let complaints = tokio::spawn(async {
            let mut capture = Capture::default();
            capture.read(errors).await;
            capture.into_text()
        });
        let mut replies = Replies { child, output: BufReader::new(output), complaints };
        match timeout(PATIENCE, replies.next()).await {
            Ok(variables) => Ok(Self { variables: variables?, input, replies }),
            Err(_) => Err(replies.give_up()),
        }
    }

    pub async fn probe(self, paths: Vec<RawPath>) -> Result<(), String> {
        self.ask(&Probe { paths }).await
    }

    /// For what is sent in place of a job.
    pub async fn ask<T: DeserializeOwned>(mut self, question: &impl Serialize) -> Result<T, String> {
        let line = serde_json::to_string(question).map_err(|error| error.to_string())? + "\n";
        self.input.write_all(line.as_bytes()).await.map_err(|error| error.to_string())?;
        timeout(PATIENCE, self.replies.next()).await.unwrap_or_else(|_| Err(self.replies.give_up()))?
    }

    pub async fn perform(self, job: &Job, cancelled: &CancellationToken) -> Report {
        let Self { mut input, mut replies, .. } = self;
        if cancelled.is_cancelled() {
            return Outcome::NotStarted("it was cancelled".to_owned()).into();
        }
        let sent = async { input.write_all((serde_json::to_string(job)? + "\n").as_bytes()).await };
        if let Err(error) = sent.await {
            return Outcome::NotStarted(format!("the guard's worker has gone: {error}")).into();
        }
        // The worker keeps the time limit itself. This one is in case it cannot.
        let limit = if let Task::Run { timeout, .. } = job.task { timeout + PATIENCE } else { Duration::MAX };
        let report = {
            let mut report = pin!(replies.next());
            tokio::select! {
                report = &mut report => Ok(report),
                _ = timeout(limit, cancelled.cancelled()) => {
                    drop(input);
                    timeout(PATIENCE, report).await
                }
            }
        };
        let report = report.unwrap_or_else(|_| Err(replies.give_up()));
        tokio::select! {
            _ = replies.child.wait() => {}
            () = sleep(PATIENCE) => drop(replies.give_up()),
        }
        let unknown = |cause| Report { error: Some(format!("how it ended is unknown: {cause}")), ..Report::default() };
        report.unwrap_or_else(unknown)
    }
}

impl Replies {
    /// Lines that are not the reply are the launcher's own.
    async fn next<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        let mut line = Vec::new();
        while self.output.read_until(b'\n', &mut line).await.map_err(|error| error.to_string())? > 0 {
            if let Ok(reply) = serde_json::from_slice(&line) {
                return Ok(reply);
            }
            line.clear();
        }
        let status = self.child.wait().await.map_err(|error| error.to_string())?;
        let complaints = (&mut self.complaints).await.unwrap_or_default();
        Err(format!("the worker ended with {status}. {complaints}").trim_end().to_owned())
    }

    fn give_up(&mut self) -> String {
        self.child.start_kill().ok();
        "the worker does not answer".to_owned()
    }
}
