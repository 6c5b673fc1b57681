//! The mission file: the mission and the person's approval of it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{DelegationRules, MissionRule, PathSet, RuleKind, RuleSource, command};
use crate::read::{self, Mistake, PolicyError};

/// At the top of the workspace.
pub const MISSION_FILE: &str = ".groundstop-mission.toml";
const VERSION: u32 = 1;

/// A mission only ever narrows what policy allows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Mission {
    pub version: u32,
    pub goal: String,
    /// If there are any, nothing else in the workspace may change.
    pub writable: Vec<String>,
    pub frozen: Vec<String>,
    /// Each is a program, then words in order and options in any order.
    pub forbidden_commands: Vec<String>,
    pub risks: Vec<String>,
    /// Commands that must have passed on the finished work.
    pub required_tests: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation: Option<DelegationRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<MissionApproval>,
}

/// What the file says of its approval. It means nothing until the signature has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MissionApproval {
    pub by: String,
    pub at: String,
    /// The id of the approval's record in the log.
    pub record: String,
    /// The [`Mission::digest`] of what was approved.
    pub digest: String,
    pub key: String,
    pub signature: String,
}

impl Default for Mission {
    fn default() -> Self {
        Self {
            version: VERSION,
            goal: String::new(),
            writable: Vec::new(),
            frozen: Vec::new(),
            forbidden_commands: Vec::new(),
            risks: Vec::new(),
            required_tests: Vec::new(),
            delegation: None,
            approval: None,
        }
    }
}

impl Mission {
    /// The text of a mission file, or `None` if there is no such file.
    pub fn read_text(path: &Path) -> Result<Option<String>, PolicyError> {
        read::text(path)
    }

    /// `path` is only for the error.
    pub fn parse(path: &Path, text: &str) -> Result<Self, PolicyError> {
        read::versioned(path, text, VERSION, Self::first_mistake)
    }

    fn first_mistake(&self) -> Option<Mistake> {
        let blank = |test: &String| test.trim().is_empty().then(|| "a test is empty".to_owned());
        read::within("writable", &self.writable, |path| path_mistake(path))
            .or_else(|| read::within("frozen", &self.frozen, |path| path_mistake(path)))
            .or_else(|| read::within("forbidden_commands", &self.forbidden_commands, |it| command::mistake(it)))
            .or_else(|| read::within("required_tests", &self.required_tests, blank))
            .or_else(|| read::within("delegation.files", &self.delegation.as_ref()?.files, |path| path_mistake(path)))
    }

    /// The SHA-256 of what the mission says. Comments, layout and line ends do not count, and nor does the approval.
    pub fn digest(&self) -> String {
        let Self {
            version,
            goal,
            writable,
            frozen,
            forbidden_commands,
            risks,
            required_tests,
            delegation,
            approval: _,
        } = self;
        let content = serde_json::json!([version, goal, writable, frozen, forbidden_commands, risks, required_tests]);
        let content = delegation.iter().fold(content, |content, rules| serde_json::json!([content, rules]));
        crate::hex_digest(&content.to_string().replace("\\r\\n", "\\n"))
    }

    /// The rules of the mission that was parsed from `text`, which is in the file called `file`.
    pub fn rules(&self, file: &str, text: &str) -> Vec<MissionRule> {
        let offset = read::offsets(text);
        let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let rule = |keys: String, words: String, kind| {
            let start = offset(&keys);
            let source = RuleSource::File { path: file.to_owned(), line: ends.partition_point(|&end| end < start) + 1 };
            MissionRule::new(words, source, kind)
        };
        let frozen = self.frozen.iter().enumerate().map(|(index, path)| {
            rule(format!("frozen.{index}"), format!("{path} is frozen"), RuleKind::Frozen(PathSet::of([path])))
        });
        let scope = (!self.writable.is_empty()).then(|| {
            let words = format!("Change only {}", self.writable.join(", "));
            rule("writable".to_owned(), words, RuleKind::OutsideScope(PathSet::of(&self.writable)))
        });
        let forbidden = self.forbidden_commands.iter().enumerate().map(|(index, command)| {
            let kind = RuleKind::ForbiddenCommand { command: command.clone() };
            rule(format!("forbidden_commands.{index}"), format!("Never run `{command}`"), kind)
        });
        frozen.chain(scope).chain(forbidden).collect()
    }
}

/// The file is shared between machines, so its paths stay within the workspace.
fn path_mistake(path: &str) -> Option<String> {
    let leaves = path.starts_with('/') || path.split('/').next() == Some("~");
    pattern_mistake(path).or_else(|| leaves.then(|| from_the_top(path)))
}

/// What is wrong with one pattern of a [`PathSet`].
pub fn pattern_mistake(path: &str) -> Option<String> {
    let is_unclear = path.starts_with('$') || path.split('/').any(|name| name == "..");
    let has_braces = path.split_once('{').is_some_and(|(_, rest)| rest.contains(',') && rest.contains('}'));
    read::path_mistake(path)
        .or_else(|| is_unclear.then(|| from_the_top(path)))
        .or_else(|| has_braces.then(|| format!("`{path}`: braces are not expanded; list each path")))
}

fn from_the_top(path: &str) -> String {
    format!("`{path}`: write a path from the top of the workspace, as in `src/api`")
}
