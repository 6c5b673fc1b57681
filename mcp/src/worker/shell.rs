//! Runs one command to its end, its time limit or its cancellation.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use groundstop_evidence::Outcome;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::capture::Capture;
use super::{Output, Report, process_tree};

/// These would make the shell differ from the one that was judged, or send the command through the guard again.
pub const WITHHELD: [&str; 5] = ["BASH_ENV", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "ZDOTDIR"];
/// Preferred to `PATH`, where the shim may stand in for bash.
const BASH: &str = "/bin/bash";
/// A job left in the background may keep the output open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

pub async fn run(text: &str, more_variables: Vec<(String, String)>, limit: Duration) -> io::Result<Report> {
    let terminated = crate::termination()?;
    process_tree::adopt_orphans();
    let mut command = Command::new(if Path::new(BASH).exists() { BASH } else { "bash" });
    command.arg0("bash").args(["--norc", "-c", "--", text]).envs(more_variables).process_group(0);
    for name in WITHHELD {
        command.env_remove(name);
    }
    let mut shell = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (Some(out), Some(err)) = (shell.stdout.take(), shell.stderr.take()) else {
        return Err(io::Error::other("the shell has no pipes"));
    };
    let ending = async {
        let mut input = tokio::io::stdin();
        let stopped = tokio::select! {
            status = shell.wait() => return status.ok().map(Outcome::from),
            () = sleep(limit) => Outcome::TimedOut,
            () = terminated => Outcome::Cancelled,
            _ = input.read_u8() => Outcome::Cancelled,
        };
        process_tree::end(&mut shell).await;
        Some(stopped)
    };
    let (mut stdout, mut stderr) = (Capture::default(), Capture::default());
    let outcome = {
        let (mut ending, mut reading) =
            (pin!(ending), pin!(async { tokio::join!(stdout.read(out), stderr.read(err)) }));
        tokio::select! {
            _ = &mut reading => ending.await,
            outcome = &mut ending => {
                timeout(LAST_OUTPUT, reading).await.ok();
                outcome
            }
        }
    };
    let truncated = stdout.is_truncated() || stderr.is_truncated();
    let output = Output { stdout: stdout.into_text(), stderr: stderr.into_text(), truncated };
    Ok(Report { outcome, output, error: None })
}
