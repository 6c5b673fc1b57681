//! Talking to a program that may hang.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(30);

/// The program is ended when this is dropped.
pub struct Conversation {
    child: Child,
    /// Each line, and whether it came on standard error.
    lines: Receiver<(String, bool)>,
    deadline: Instant,
    complaints: String,
}

impl Conversation {
    pub fn start(command: &mut Command) -> Result<Self, String> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| format!("{} cannot be started: {error}", command.get_program().display()))?;
        let (sender, lines) = mpsc::channel();
        forward(child.stdout.take(), sender.clone(), false);
        forward(child.stderr.take(), sender, true);
        Ok(Self { child, lines, deadline: Instant::now() + PATIENCE, complaints: String::new() })
    }

    /// A program that has gone shows that by not answering.
    pub fn say(&mut self, message: &Value) {
        self.child.stdin.as_mut().map(|input| writeln!(input, "{message}"));
    }

    /// Sends a JSON-RPC request and returns its result.
    pub fn ask(&mut self, request: &Value) -> Result<Value, String> {
        self.say(request);
        while let Some(line) = self.next_line()? {
            let mut reply: Value = serde_json::from_str(&line).unwrap_or_default();
            if reply["id"] == request["id"] && reply["method"].is_null() {
                return if reply["error"].is_null() {
                    Ok(reply["result"].take())
                } else {
                    Err(reply["error"].to_string())
                };
            }
        }
        Err(format!("it ended without an answer: {}", self.complaints.trim()))
    }

    /// Closes the program's input, and returns all its output and errors.
    pub fn finish(mut self) -> Result<(String, String), String> {
        drop(self.child.stdin.take());
        let mut output = String::new();
        while let Some(line) = self.next_line()? {
            output += &(line + "\n");
        }
        Ok((output, self.complaints.trim().to_owned()))
    }

    fn next_line(&mut self) -> Result<Option<String>, String> {
        loop {
            match self.lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
                Ok((line, false)) => return Ok(Some(line)),
                Ok((line, true)) => self.complaints += &(line + " "),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => return Err(format!("it did not answer in {PATIENCE:?}")),
            }
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // A launcher's own child ends when its input does.
        drop(self.child.stdin.take());
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn forward(stream: Option<impl Read + Send + 'static>, sender: Sender<(String, bool)>, is_error: bool) {
    let Some(stream) = stream else { return };
    let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
    let mut lines = lines.map(move |line| (String::from_utf8_lossy(&line).into_owned(), is_error));
    thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
}
