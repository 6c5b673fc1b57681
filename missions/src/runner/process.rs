//! Runs Codex within limits of time and output, and ends all that it started.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::pin::{Pin, pin};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::sleep;

use super::warden::{Sweeper, Warden};
use super::{Failure, process_tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Log,
}

/// The clock and the signals, over all the processes of a run. It is spent once one of them fails.
pub struct Watch(Pin<Box<dyn Future<Output = Failure>>>, Option<Sweeper>);

impl Watch {
    pub fn begin(limit: Duration) -> io::Result<Self> {
        let (terminated, expired) = (process_tree::termination()?, sleep(limit));
        process_tree::adopt_orphans();
        Ok(Self(
            Box::pin(async move {
                tokio::select! {
                    () = terminated => Failure::Interrupted,
                    () = expired => Failure::TimedOut(limit),
                }
            }),
            None,
        ))
    }

    /// If this process is killed outright, the one that it runs is ended and then `folder` is removed.
    pub fn remove_if_killed(&mut self, folder: &Path) -> io::Result<()> {
        self.1 = Some(Sweeper::post(folder)?);
        Ok(())
    }

    /// Whether the process succeeded. `each` gets every line, and stops it by failing.
    pub async fn run(
        &mut self,
        command: std::process::Command,
        input: &str,
        max_bytes: u64,
        each: impl FnMut(Stream, &[u8]) -> Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let mut command = Command::from(command);
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut warden = Warden::post().map_err(super::cannot_prepare)?;
        let mut child = command.spawn().map_err(|error| {
            Failure::Unavailable(match error.kind() {
                ErrorKind::NotFound => "there is no `codex` on PATH".to_owned(),
                _ => format!("`codex` cannot be started: {error}"),
            })
        })?;
        let (leader, each) = (child.id(), RefCell::new(each));
        warden.watch(leader);
        let warden = Cell::new(Some(warden));
        let end = async || {
            warden.take();
            process_tree::end(leader).await;
        };
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feeding = async {
            // If it stops reading, its exit status tells why.
            stdin?.write_all(input.as_bytes()).await.ok()
        };
        let ending = async {
            let (_, status) = tokio::join!(feeding, child.wait());
            // What it left running may hold the streams open.
            end().await;
            Ok(status.is_ok_and(|status| status.success()))
        };
        let output = lines(stdout, max_bytes, |line| each.borrow_mut()(Stream::Output, line));
        let log = lines(stderr, max_bytes, |line| each.borrow_mut()(Stream::Log, line));
        let mut all = pin!(async { tokio::try_join!(ending, output, log) });
        let ended = tokio::select! {
            ended = &mut all => ended.map(|(succeeded, ..)| succeeded),
            failure = &mut self.0 => Err(failure),
        };
        if ended.is_err() {
            end().await;
        }
        ended
    }
}

async fn lines(
    stream: Option<impl AsyncRead + Unpin>,
    max_bytes: u64,
    mut each: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let Some(stream) = stream else { return Ok(()) };
    let (mut reader, mut line) = (BufReader::new(stream).take(max_bytes.saturating_add(1)), Vec::new());
    while reader.read_until(b'\n', &mut line).await.map_err(|error| Failure::Failed(error.to_string()))? > 0 {
        if reader.limit() == 0 {
            return Err(Failure::TooMuchOutput(max_bytes));
        }
        each(&line)?;
        line.clear();
    }
    Ok(())
}
