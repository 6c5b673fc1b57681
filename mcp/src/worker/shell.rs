//! Runs one command to its end, its time limit or its cancellation.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use groundstop_evidence::Outcome;
use groundstop_missions::runner::process_tree;
use groundstop_missions::runner::warden::Warden;
use groundstop_shim::admitted::Warrant;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::capture::Capture;
use super::{ARGUMENTS, Output, Report};

/// These would make the shell differ from the one that was judged, or send the command through the guard again.
pub const WITHHELD: [&str; 5] = ["BASH_ENV", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "ZDOTDIR"];
/// Preferred to `PATH`, where the shim may stand in for bash.
const BASH: &str = "/bin/bash";
const SIGKILL: i32 = rustix::process::Signal::KILL.as_raw();
/// A job left in the background may keep the output open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

/// Becomes the shim of one command: reads its warrant on standard input, and runs it under the backstop.
pub fn stand_in(text: &OsStr) -> io::Result<i32> {
    let warrant: Warrant = serde_json::from_reader(io::stdin().lock())?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut bash = std::process::Command::new(if Path::new(BASH).exists() { BASH } else { "bash" });
    bash.arg0("bash").args(["--norc", "-c", "--"]).arg(text);
    warrant.run(bash)
}

pub async fn run(
    text: &str,
    warrant: &Warrant,
    more_variables: Vec<(String, String)>,
    limit: Duration,
) -> io::Result<Report> {
    let terminated = crate::termination()?;
    process_tree::adopt_orphans();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(ARGUMENTS).args(["--", text]).envs(more_variables).process_group(0);
    for name in WITHHELD {
        command.env_remove(name);
    }
    let mut warden = Warden::post()?;
    let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let leader = shell.id();
    warden.watch(leader);
    let (Some(mut input), Some(out), Some(err)) = (shell.stdin.take(), shell.stdout.take(), shell.stderr.take()) else {
        return Err(io::Error::other("the shell has no pipes"));
    };
    input.write_all(&serde_json::to_vec(warrant)?).await?;
    drop(input);
    let ending = async {
        let mut input = tokio::io::stdin();
        let stopped = tokio::select! {
            status = shell.wait() => match status.ok().map(Outcome::from) {
                // The shim or its keeper may be what was killed, and then nothing watches the rest.
                Some(killed @ Outcome::Signal(SIGKILL)) => killed,
                ended => return ended,
            },
            () = sleep(limit) => Outcome::TimedOut,
            () = terminated => Outcome::Cancelled,
            _ = input.read_u8() => Outcome::Cancelled,
        };
        drop(warden);
        process_tree::end(leader).await;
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
