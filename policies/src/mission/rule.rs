//! One of the user's rules: its words, where they are written, and what falls under it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{PathSet, command, paths};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissionRule {
    /// The user's words, on one line.
    pub text: String,
    pub source: RuleSource,
    #[serde(flatten)]
    pub kind: RuleKind,
    /// The number of the prompt from which it holds, or 0 if it held from the start.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub since_prompt: usize,
    /// The number of the prompt that lifted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted_by_prompt: Option<usize>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// Lines and prompts count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RuleSource {
    File { path: String, line: usize },
    Prompt { prompt: usize, line: usize },
}

impl fmt::Display for RuleSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(out, "{path}:{line}"),
            Self::Prompt { prompt, line } => write!(out, "prompt {prompt}, line {line}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RuleKind {
    /// Nothing there is changed, made or removed.
    Frozen(PathSet),
    /// Only the tool that makes these files may write them.
    NoDirectEdits(PathSet),
    /// They may be edited, but not deleted or moved away.
    NoDeletion(PathSet),
    /// The set is the writable scope. The rest of the workspace falls under the rule.
    OutsideScope(PathSet),
    /// The set is a contract's writable scope. All else falls under the rule, outside the workspace too.
    OutsideContract(PathSet),
    ForbiddenCommand {
        command: String,
    },
    /// A line of CODEOWNERS, with its pattern as it is written there.
    OwnerReview {
        pattern: String,
        owners: Vec<String>,
    },
    /// It has a condition, or is not about changing a path. The set holds the paths that it names, if any.
    Unchecked(PathSet),
}

/// What was done to a path. A move deletes one path and writes another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PathChange {
    /// The agent itself wrote the content, as with a patch, `sed -i` or `echo >`.
    DirectEdit,
    /// It was written or made in some other way, or it is not known how.
    Write,
    Delete,
}

/// Something that may fall under a rule.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    /// Relative to the top of the workspace, if it is in it.
    Path(&'a str, PathChange),
    /// One program and its arguments.
    Command(&'a [&'a str]),
}

/// Where the judge gets the rules that it enforces. Each is asked only when it matters, and fails with the cause.
pub trait Rulebook: Send + Sync {
    /// At least the forbidden commands. This is asked before any program runs, so it must be quick.
    fn on_commands(&self) -> Result<Vec<MissionRule>, String>;

    fn on_paths(&self) -> Result<Vec<MissionRule>, String>;
}

impl fmt::Display for RuleKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frozen(set) => write!(out, "frozen: {set}"),
            Self::NoDirectEdits(set) => write!(out, "no direct edits: {set}"),
            Self::NoDeletion(set) => write!(out, "no deletion: {set}"),
            Self::OutsideScope(set) | Self::OutsideContract(set) => write!(out, "writable: only {set}"),
            Self::ForbiddenCommand { command } => write!(out, "forbidden: {command}"),
            Self::OwnerReview { .. } if self.flags_nothing() => write!(out, "flags nothing"),
            Self::OwnerReview { owners, .. } => write!(out, "review by {}", owners.join(", ")),
            Self::Unchecked(_) => write!(out, "cannot be checked"),
        }
    }
}

impl RuleKind {
    pub fn paths(&self) -> Option<&PathSet> {
        match self {
            Self::Frozen(set)
            | Self::NoDirectEdits(set)
            | Self::NoDeletion(set)
            | Self::OutsideScope(set)
            | Self::OutsideContract(set)
            | Self::Unchecked(set) => Some(set),
            Self::ForbiddenCommand { .. } | Self::OwnerReview { .. } => None,
        }
    }

    /// Whether breaking the rule is a violation, as opposed to a reason for review.
    pub fn is_enforced(&self) -> bool {
        !matches!(self, Self::OwnerReview { .. } | Self::Unchecked(_))
    }

    /// A line of CODEOWNERS that flags nothing: it has no owner, or it singles no file out.
    pub fn flags_nothing(&self) -> bool {
        matches!(self, Self::OwnerReview { pattern, owners }
            if owners.is_empty() || matches!(pattern.as_str(), "*" | "**" | "/**" | "**/*" | "/**/*" | "/"))
    }
}

impl MissionRule {
    pub fn new(text: String, source: RuleSource, kind: RuleKind) -> Self {
        let since_prompt = match source {
            RuleSource::Prompt { prompt, .. } => prompt,
            RuleSource::File { .. } => 0,
        };
        Self { text, source, kind, since_prompt, lifted_by_prompt: None }
    }

    /// Whether the rule held for what was done after this many prompts, and before the next.
    pub fn holds_after(&self, prompts: usize) -> bool {
        self.since_prompt <= prompts && self.lifted_by_prompt.is_none_or(|lifted| prompts < lifted)
    }

    /// Whether `subject` falls under this rule taken alone. [`rules_over`] also knows which owner's line wins.
    pub fn covers(&self, subject: Subject<'_>) -> bool {
        match (&self.kind, subject) {
            (RuleKind::Frozen(set) | RuleKind::Unchecked(set), Subject::Path(path, _))
            | (RuleKind::NoDirectEdits(set), Subject::Path(path, PathChange::DirectEdit))
            | (RuleKind::NoDeletion(set), Subject::Path(path, PathChange::Delete)) => set.contains(path),
            (RuleKind::OutsideScope(scope), Subject::Path(path, _)) => {
                paths::start(path).is_empty() && !scope.contains(path)
            }
            (RuleKind::OutsideContract(scope), Subject::Path(path, _)) => !scope.contains(path),
            (RuleKind::OwnerReview { pattern, .. }, Subject::Path(path, _)) => paths::is_owned(pattern, path),
            (RuleKind::ForbiddenCommand { command }, Subject::Command(words)) => command::matches(command, words),
            _ => false,
        }
    }
}

/// The rules that `subject` falls under. Of CODEOWNERS, only the last line that matches counts.
pub fn rules_over<'r>(rules: impl IntoIterator<Item = &'r MissionRule>, subject: Subject<'_>) -> Vec<&'r MissionRule> {
    let covering = rules.into_iter().filter(|rule| rule.covers(subject));
    let (owned, mut found): (Vec<_>, Vec<_>) =
        covering.partition(|rule| matches!(rule.kind, RuleKind::OwnerReview { .. }));
    found.extend(owned.last().filter(|rule| !rule.kind.flags_nothing()));
    found
}
