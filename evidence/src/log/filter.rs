//! Which records a reader wants.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::index::Summary;
use crate::Record;
use crate::json::as_in_json;

/// The default is all of them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// Commands of which the backstop refused a part. With `blocked`, either will do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// A session's id, or the start of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Records whose workspace or working directory is this folder or is under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// Words that must each be in the command, its folder, a finding, a refused call or a path that it made, in either ASCII case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Filter {
    pub fn matches(&self, record: &Record) -> bool {
        let under = |project: &Path| {
            [&record.workspace, &record.cwd].into_iter().flatten().any(|folder| Path::new(folder).starts_with(project))
        };
        let has = |word: String| searched(record).any(|text| text.to_ascii_lowercase().contains(&word));
        let is_stopped = self.blocked && record.verdict.is_blocked() || self.refused && !record.refused.is_empty();
        (is_stopped || !self.blocked && !self.refused)
            && self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time <= until)
            && self.agent.as_ref().is_none_or(|agent| record.agent == *agent)
            && self.session.as_ref().is_none_or(|start| record.session.as_ref().is_some_and(|id| id.starts_with(start)))
            && self.project.as_deref().is_none_or(under)
            && self.words().all(has)
    }

    /// False if none of a segment's decisions can open a record that matches.
    pub(super) fn may_match(&self, summary: &Summary) -> bool {
        self.until.zip(summary.earliest).is_none_or(|(until, earliest)| earliest <= until.as_second())
            && summary.names.as_ref().is_none_or(|names| self.names().all(|name| names.contains(&name)))
    }

    /// Lower-case text that a matching record's lines must hold. Looking for it is far cheaper than parsing.
    pub(super) fn needles(&self) -> Vec<String> {
        let words = self.words().map(|word| as_in_json(&word));
        words.chain(self.names().map(|name| name.to_ascii_lowercase())).collect()
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let project = self.project.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
        [self.session.as_deref(), project, self.agent.as_deref()].into_iter().flatten().map(as_in_json)
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.text.iter().flat_map(|text| text.split_whitespace()).map(str::to_ascii_lowercase)
    }
}

fn searched(record: &Record) -> impl Iterator<Item = String> {
    let findings = record.verdict.findings.iter().flat_map(|finding| {
        let boundary = finding.boundary.map(|boundary| boundary.to_string());
        [&finding.rule, &finding.reason].into_iter().chain(&finding.resolved).cloned().chain(boundary)
    });
    let refused = record.refused.iter().flat_map(|refused| [&refused.program, &refused.path, &refused.rule]);
    [&record.command]
        .into_iter()
        .chain(&record.also_seen)
        .chain(&record.cwd)
        .chain(refused)
        .chain(&record.made)
        .cloned()
        .chain(findings)
}
