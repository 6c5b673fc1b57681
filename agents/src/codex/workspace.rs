//! Where a session began, and the folders that the user added to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};

use groundstop_preflight::Workspace;
use serde::Deserialize;
use serde_json::Value;

use super::Home;
use super::config::Config;
use crate::client::message;

#[derive(Deserialize)]
struct Roots {
    cwd: PathBuf,
    runtime_workspace_roots: Vec<PathBuf>,
}

/// The transcript knows best, since `folder` may be no more than one call's working directory.
pub(super) fn find(home: &Home, transcript: Option<&Path>, folder: &Path) -> Workspace {
    let Roots { cwd, runtime_workspace_roots: mut given } = transcript
        .and_then(latest_roots)
        .unwrap_or_else(|| Roots { cwd: folder.to_owned(), runtime_workspace_roots: added_on_command_line() });
    given.extend(writable_roots(home));
    message::workspace(&cwd, given)
}

fn latest_roots(transcript: &Path) -> Option<Roots> {
    let lines = BufReader::new(File::open(transcript).ok()?).lines().map_while(Result::ok);
    lines.filter(|line| line.contains("\"runtime_workspace_roots\":")).filter_map(|line| roots_in(&line)).last()
}

fn roots_in(line: &str) -> Option<Roots> {
    let line: Value = serde_json::from_str(line).ok()?;
    let settings = match (line["type"].as_str()?, line["payload"]["type"].as_str()) {
        ("session_meta", _) => &line["payload"],
        ("event_msg", Some("thread_settings_applied")) => &line["payload"]["thread_settings"],
        _ => return None,
    };
    Roots::deserialize(settings).ok()
}

/// An `--ephemeral` session has no transcript, but there the hook's parent is the `codex` that the user started.
fn added_on_command_line() -> Vec<PathBuf> {
    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", parent_id())).unwrap_or_default();
    let mut args = command_line.split('\0').take_while(|&arg| arg != "--");
    let mut added = Vec::new();
    while let Some(arg) = args.next() {
        let folder = if arg == "--add-dir" { args.next() } else { arg.strip_prefix("--add-dir=") };
        added.extend(folder.map(PathBuf::from));
    }
    added
}

fn writable_roots(home: &Home) -> Vec<PathBuf> {
    let Ok(config) = Config::read(home) else { return Vec::new() };
    let resolved = |root: &str| match root.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, user_home)) => user_home.join(rest),
        None => home.path().join(root),
    };
    config.strings(&["sandbox_workspace_write", "writable_roots"]).map(resolved).collect()
}
