//! Which files make up a session.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use groundstop_preflight::Workspace;
use jiff::Timestamp;

use super::Lines;
use crate::{claude, codex};

/// A file says what it is within this many lines.
const HEAD_LINES: usize = 200;

/// One thread's file, as its first lines describe it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    pub agent: &'static str,
    pub path: PathBuf,
    pub thread: String,
    /// As hooks are told it. A subagent shares its root's.
    pub session: String,
    /// The thread that started this subagent.
    pub parent: Option<String>,
    pub cwd: Option<PathBuf>,
    pub started: Timestamp,
    /// `HEAD` when it began.
    pub commit: Option<String>,
    /// Lines with lower ordinals are copies of the parent's.
    pub own_from: u64,
    /// The thread that this one goes on from, and the ordinal at which it left.
    pub forked_from: Option<(String, u64)>,
    /// The thread whose history it began with.
    pub copied_from: Option<String>,
    /// What a subagent is called.
    pub name: Option<String>,
}

#[derive(Debug, Default)]
pub struct Relatives {
    /// At any depth.
    pub subagents: Vec<Transcript>,
    /// Threads of its session that no chain of parents leads to.
    pub strays: Vec<Transcript>,
    /// What it was forked from, oldest first, each with the ordinal at which it was left.
    pub ancestors: Vec<(Transcript, u64)>,
    /// Files that belong to it and are gone or unreadable, by thread or name.
    pub missing: Vec<String>,
}

impl Transcript {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut lines = Lines::open(path)?;
        for _ in 0..HEAD_LINES {
            let Some(line) = lines.next_line()? else { break };
            let Ok(text) = str::from_utf8(line.bytes) else { continue };
            if let Some(found) = codex::rollout::head(path, text).or_else(|| claude::transcript::head(path, text)) {
                return Ok(found);
            }
        }
        Err(io::Error::other(if lines.file_bytes() == 0 {
            "it is empty"
        } else {
            "it does not begin as a Codex rollout or a Claude Code transcript does (JSON Lines in UTF-8)"
        }))
    }

    /// The session in the workspace at `root` that was last written to, of any agent.
    pub fn latest(user_home: &Path, root: &Path) -> Option<Self> {
        let mut files = codex::rollout::stored(codex::Home::find(user_home).path());
        files.extend(claude::transcript::stored(user_home));
        files.sort_by_key(|(_, written)| Reverse(*written));
        let is_here = |cwd: &Path| Workspace::begun_in(cwd).root == root;
        let mut sessions = files.iter().filter_map(|(path, _)| Self::open(path).ok());
        sessions.find(|it| it.parent.is_none() && it.cwd.as_deref().is_some_and(is_here))
    }

    pub fn relatives(&self) -> Relatives {
        if self.agent == codex::AGENT { codex::rollout::relatives(self) } else { claude::transcript::relatives(self) }
    }

    /// The rollout of `thread`, if it is kept where this one is.
    pub fn relative(&self, thread: &str) -> Option<Self> {
        (self.agent == codex::AGENT).then(|| codex::rollout::relative(self, thread))?
    }
}

fn is_transcript(path: &Path) -> bool {
    path.to_str().is_some_and(|name| name.ends_with(".jsonl") || name.ends_with(".jsonl.zst"))
}

/// The transcripts in `folder` and up to `depth` levels below it, each with the time of its last write.
pub(crate) fn transcripts_in(folder: &Path, depth: usize) -> Vec<(PathBuf, SystemTime)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_transcript(&path) {
            found.extend(path.metadata().and_then(|it| it.modified()).ok().map(|written| (path, written)));
        } else if depth > 0 {
            found.extend(transcripts_in(&path, depth - 1));
        }
    }
    found.sort();
    found
}
