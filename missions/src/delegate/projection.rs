//! All that a worker can read: text held under names. No path that a worker gives ever reaches the disk.

use std::collections::BTreeMap;
use std::fmt::Write;

use groundstop_policies::PathSet;
use serde::{Deserialize, Serialize};

use super::request::expression;
use crate::runner::shortened;

/// Codex cuts the middle out of a longer result.
const MAX_REPLY_BYTES: usize = 24 << 10;
const MAX_MATCH_BYTES: usize = 300;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Projection {
    /// By path from the top of the workspace.
    pub(super) files: BTreeMap<String, Projected>,
    /// What a folder or a pattern covered but a worker may not have, each with the cause.
    pub(super) left_out: Vec<String>,
    /// The file that each of the request's assertions is about.
    pub(super) asserted: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Projected {
    /// Of the source's bytes.
    pub sha256: String,
    /// Line for line as the source, with plain line ends and without secrets.
    pub text: String,
}

impl Projection {
    /// The part of it that a worker hands on.
    pub fn narrowed(&self, request: &super::Request) -> Result<Self, String> {
        let mut files = BTreeMap::new();
        for entry in &request.files {
            let wanted = PathSet::of([entry]);
            let mut found = self.files.iter().filter(|(path, _)| wanted.contains(path)).peekable();
            found.peek().ok_or_else(|| format!("`{entry}` is not among the files of the worker that asks"))?;
            for (path, file) in found {
                files.entry(path.clone()).or_insert_with(|| file.clone());
            }
        }
        Ok(Self {
            files,
            left_out: Vec::new(),
            asserted: request.assertions.iter().map(|it| it.path.clone()).collect(),
        })
    }

    pub fn list(&self, under: Option<&str>) -> String {
        let row = |(path, file): (&String, &Projected)| {
            format!("{path} ({} lines, sha256 {})", file.text.lines().count(), file.sha256)
        };
        reply(self.under(under).map(row), "name a folder to list the rest")
    }

    pub fn read(&self, path: &str, start_line: Option<usize>, end_line: Option<usize>) -> Result<String, String> {
        let file = self.files.get(path).ok_or("that is not one of your files; `list` shows them")?;
        let head = format!("{path} ({} lines, sha256 {})", file.text.lines().count(), file.sha256);
        let wanted = start_line.unwrap_or(1)..=end_line.unwrap_or(usize::MAX);
        let lines = file.numbered().filter(|(number, _)| wanted.contains(number));
        let lines = lines.map(|(number, line)| format!("{number}: {line}"));
        Ok(reply([head].into_iter().chain(lines), "give a later start_line for the rest"))
    }

    pub fn search(&self, pattern: &str, under: Option<&str>) -> Result<String, String> {
        let expression = &expression(pattern)?;
        let found = self.under(under).flat_map(|(path, file)| {
            let lines = file.numbered().filter(|(_, line)| expression.is_match(line));
            lines.map(move |(number, line)| shortened(format!("{path}:{number}: {line}"), path.len() + MAX_MATCH_BYTES))
        });
        Ok(reply(found, "narrow the search for the rest"))
    }

    fn under(&self, under: Option<&str>) -> impl Iterator<Item = (&String, &Projected)> {
        let wanted = PathSet::of([under.unwrap_or(".")]);
        self.files.iter().filter(move |(path, _)| wanted.contains(path))
    }
}

impl Projected {
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines())
    }
}

fn reply(lines: impl Iterator<Item = String>, for_more: &str) -> String {
    let mut text = String::new();
    for line in lines {
        if text.len() > MAX_REPLY_BYTES {
            return format!("{text}(cut here; {for_more})");
        }
        writeln!(text, "{}", shortened(line, MAX_REPLY_BYTES / 2)).ok();
    }
    if text.is_empty() { "(nothing)".to_owned() } else { text }
}
