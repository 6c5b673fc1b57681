//! Where Codex keeps its rollouts, and how one names the others of its session.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::codex::AGENT;
use crate::transcript::{Relatives, Transcript, transcripts_in};

const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
/// Year, month and day.
const DEPTH: usize = 3;
const MAX_ANCESTORS: usize = 64;

/// What `line` says of the file, if it is a rollout's first.
pub(crate) fn head(path: &Path, line: &str) -> Option<Transcript> {
    let line: Value = serde_json::from_str(line).ok()?;
    let meta = match line["type"].as_str() {
        Some("session_meta") => &line["payload"],
        None => &line,
        Some(_) => return None,
    };
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let thread = text(&meta["id"])?;
    let spawned_by = &meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
    let base = &meta["history_base"];
    Some(Transcript {
        agent: AGENT,
        path: path.to_owned(),
        session: text(&meta["session_id"]).unwrap_or_else(|| thread.clone()),
        parent: text(&meta["parent_thread_id"]).or_else(|| text(spawned_by)).or_else(|| {
            // A reviewer's thread names no parent, and is no session of the user's.
            meta["source"].get("subagent").map(|_| String::new())
        }),
        thread,
        cwd: text(&meta["cwd"]).map(PathBuf::from),
        started: meta["timestamp"].as_str().or(line["timestamp"].as_str())?.parse().ok()?,
        commit: text(&meta["git"]["commit_hash"]),
        own_from: meta["subagent_history_start_ordinal"].as_u64().unwrap_or(0),
        forked_from: text(&base["thread_id"]).zip(base["end_ordinal_exclusive"].as_u64()),
        copied_from: text(&meta["forked_from_id"]),
        name: text(&meta["agent_path"]).or_else(|| text(&meta["agent_nickname"])),
    })
}

pub(crate) fn stored(home: &Path) -> Vec<(PathBuf, SystemTime)> {
    FOLDERS.iter().flat_map(|name| transcripts_in(&home.join(name), DEPTH)).collect()
}

/// They are looked for in the Codex folder that holds `root`, or beside a copy of it.
fn neighbours(root: &Transcript) -> Vec<(PathBuf, SystemTime)> {
    let path = std::path::absolute(&root.path).unwrap_or_else(|_| root.path.clone());
    let is_store = |folder: &&Path| FOLDERS.iter().any(|name| folder.ends_with(name));
    match path.ancestors().take(DEPTH + 2).find(is_store).and_then(Path::parent) {
        Some(home) => stored(home),
        None => transcripts_in(path.parent().unwrap_or(&path), 0),
    }
}

fn find(files: &[(PathBuf, SystemTime)], thread: &str) -> Option<Transcript> {
    let named = files.iter().filter(|(path, _)| path.to_string_lossy().contains(thread));
    named.chain(files).filter_map(|(path, _)| Transcript::open(path).ok()).find(|it| it.thread == thread)
}

pub(crate) fn relative(root: &Transcript, thread: &str) -> Option<Transcript> {
    find(&neighbours(root), thread)
}

pub(crate) fn relatives(root: &Transcript) -> Relatives {
    let (files, mut found) = (neighbours(root), Relatives::default());

    let began = SystemTime::from(root.started) - Duration::from_secs(2);
    let is_recent = |written: &SystemTime| *written >= began.min(SystemTime::now() - Duration::from_secs(3600));
    let recent = files.iter().filter(|(_, written)| is_recent(written));
    let mut others: Vec<_> = recent.filter_map(|(path, _)| Transcript::open(path).ok()).collect();
    let mut parents = vec![root.thread.clone()];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |it| it.parent.as_ref() == Some(&parent)) {
            if found.subagents.iter().all(|known| known.thread != child.thread) {
                parents.push(child.thread.clone());
                found.subagents.push(child);
            }
        }
    }
    found.strays = others.into_iter().filter(|it| it.parent.is_some() && it.session == root.thread).collect();

    let mut next = root.forked_from.clone();
    while let Some((thread, left_at)) = next.take() {
        match find(&files, &thread).filter(|_| found.ancestors.len() < MAX_ANCESTORS) {
            Some(base) => {
                next = base.forked_from.clone();
                found.ancestors.insert(0, (base, left_at));
            }
            None => found.missing.push(thread),
        }
    }
    found
}
