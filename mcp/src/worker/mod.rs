//! The process that acts, one for each call. It is started inside the caller's sandbox and decides nothing.
//!
//! It speaks in JSON lines. It says what its environment is, which also proves that the sandbox is up; it is sent one
//! job; it answers with a report. When its input closes, because the call was cancelled or the server died, it ends
//! all that it started.

mod capture;
mod files;
mod handle;
mod shell;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use groundstop_evidence::{Outcome, RawPath};
use groundstop_missions::delegate::Selection;
use groundstop_preflight::{Environment, Variable};
use groundstop_shim::admitted::Warrant;
pub(crate) use handle::Worker;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use shell::stand_in;

/// What makes the `groundstop` binary call [`main`].
pub(crate) const ARGUMENTS: [&str; 2] = ["mcp", "--worker"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub cwd: PathBuf,
    /// For a command, beyond the worker's own. They take effect only inside the sandbox.
    pub more_variables: Vec<(String, String)>,
    pub task: Task,
    /// Given once the task is admitted. No command runs without it.
    pub warrant: Option<Warrant>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Run { command: String, timeout: Duration },
    Delete { path: String, recursive: bool },
    Move { from: String, to: String },
    Write { path: String, content: String, append: bool },
}

/// Sent in place of a job, to learn whether the sandbox lets these paths be changed.
#[derive(Serialize, Deserialize)]
struct Probe {
    paths: Vec<RawPath>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Report {
    /// `None` if it could not be found out.
    pub outcome: Option<Outcome>,
    pub output: Output,
    pub error: Option<String>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome: Some(outcome), ..Self::default() }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Output {
    pub stdout: String,
    pub stderr: String,
    /// The middle of a long stream was left out.
    pub truncated: bool,
}

/// The environment that a command will get.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Variables {
    variables: BTreeMap<String, String>,
}

impl Variables {
    pub fn of_this_process() -> Self {
        let all = env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        let mut variables: BTreeMap<String, String> = all.collect();
        variables.retain(|name, _| !shell::WITHHELD.contains(&name.as_str()));
        Self { variables }
    }

    /// Adds `cwd` and what is new in `offered`, and returns the additions. The launcher's own settings stand.
    pub fn complete(&mut self, cwd: &Path, mut offered: Vec<(String, String)>) -> Vec<(String, String)> {
        offered.retain(|(name, _)| {
            name == "PATH" || !self.variables.contains_key(name) && !shell::WITHHELD.contains(&name.as_str())
        });
        offered.push(("PWD".to_owned(), cwd.to_string_lossy().into_owned()));
        self.variables.extend(offered.clone());
        offered
    }
}

impl Environment for Variables {
    fn variable(&self, name: &str) -> Option<Variable> {
        self.variables.get(name).cloned().map(Variable::exported)
    }

    fn function(&self, name: &str) -> Option<String> {
        self.variables.get(&format!("BASH_FUNC_{name}%%"))?.strip_prefix("() ").map(str::to_owned)
    }
}

pub fn main() -> io::Result<()> {
    // Away from the client's terminal, and from a signal to its group that would leave the command behind.
    rustix::process::setsid().ok();
    say(&Variables::of_this_process())?;
    let mut line = String::new();
    if io::stdin().lock().read_line(&mut line)? == 0 {
        return Ok(());
    }
    if let Ok(Probe { paths }) = serde_json::from_str(&line) {
        return say(&files::probe(&paths).map_err(|error| error.to_string()));
    }
    if let Ok(selection) = serde_json::from_str::<Selection>(&line) {
        return say(&selection.project());
    }
    let Job { cwd, more_variables, task, warrant } = serde_json::from_str(&line)?;
    let not_started = |error: io::Error| Report::from(Outcome::NotStarted(error.to_string()));
    let done = |result: io::Result<()>| Report {
        error: result.as_ref().err().map(io::Error::to_string),
        ..Outcome::Exit(result.is_err().into()).into()
    };
    say(&match (env::set_current_dir(&cwd), task) {
        (Err(error), _) => not_started(io::Error::other(format!("{}: {error}", cwd.display()))),
        (_, Task::Run { command, timeout }) => {
            let warrant = warrant.ok_or_else(|| io::Error::other("the command was not admitted"))?;
            crate::on_runtime(shell::run(&command, &warrant, more_variables, timeout)).unwrap_or_else(not_started)
        }
        (_, Task::Delete { path, recursive }) => done(files::delete(&path, recursive)),
        (_, Task::Move { from, to }) => done(files::rename(Path::new(&from), Path::new(&to))),
        (_, Task::Write { path, content, append }) => done(files::write(Path::new(&path), &content, append)),
    })
}

fn say(message: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(message)?)
}
