//! A block that the user has lifted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use groundstop_policies::{Allow, UNREAD_RULES, why_final};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::judge::Judge;
use crate::{Context, Decision, Finding, Verdict, text};

/// All that a blocking finding stands for, where its other fields name only the first target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    /// How many targets there are, if there are several.
    pub targets: usize,
    /// The deepest folder that holds them all, if they are paths.
    pub within: Option<String>,
    /// Differs if any target does.
    pub digest: String,
    /// Each target that is a path, even if there is only one. They are not recorded.
    #[serde(skip)]
    pub paths: Vec<PathBuf>,
}

impl Extent {
    pub(crate) fn of(paths: BTreeSet<PathBuf>, details: &BTreeSet<String>) -> Self {
        let (targets, paths) = (paths.len() + details.len(), Vec::from_iter(paths));
        if targets < 2 {
            return Self { paths, ..Self::default() };
        }
        let mut hasher = Sha256::new();
        let names = paths.iter().map(|path| path.as_os_str().as_encoded_bytes());
        names.chain(details.iter().map(String::as_bytes)).for_each(|name| hasher.update([name, b"\0"].concat()));
        let digest = hasher.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        // They are in order, so what holds the first and the last holds all.
        let within =
            paths.first().zip(paths.last()).and_then(|(first, last)| first.ancestors().find(|at| last.starts_with(at)));
        Self { targets, within: within.map(|folder| text::shown(&crate::file_name::as_text(folder))), digest, paths }
    }

    pub fn is_single(&self) -> bool {
        self.targets == 0
    }
}

impl Finding {
    /// Why the user cannot lift this block, if that is so.
    pub fn why_final(&self) -> Option<&'static str> {
        why_final(&self.rule, self.boundary).filter(|_| self.decision == Decision::Blocked)
    }

    /// Whether it is within what a policy's `[[allow]]` names, given that the command and the folder are.
    pub fn is_within(&self, allow: &Allow) -> bool {
        let reach = self.extent.within.as_deref().or(self.resolved.as_deref());
        allow.rule == self.rule
            && match &allow.within {
                Some(folder) => reach.is_some_and(|reach| Path::new(reach).starts_with(&**folder)),
                None => self.extent.within.is_none() && reach == allow.target.as_deref(),
            }
    }
}

impl Verdict {
    pub fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.decision == Decision::Blocked)
    }

    /// Whether it is `BLOCKED`, and only for reasons that the user may set aside.
    pub fn can_be_allowed(&self) -> bool {
        self.is_blocked() && self.findings.iter().all(|finding| finding.why_final().is_none())
    }

    /// Turns a block that the user has lifted into `CAUTION`.
    pub fn waive(&mut self) {
        for finding in self.findings.iter_mut().filter(|finding| finding.decision == Decision::Blocked) {
            self.opaque |= UNREAD_RULES.contains(&&*finding.rule);
            (finding.decision, finding.next_step) = (Decision::Caution, "None needed: the user allowed it.".to_owned());
        }
        self.decision = self.decision.min(Decision::Caution);
    }

    /// Works out what to keep, for a block from [`check_to_run`](crate::check_to_run) that has been waived.
    pub fn foresee(&mut self, context: &Context<'_>) {
        let arrangements = std::mem::take(&mut self.foresight.arrangements).into();
        self.foresight = Judge::new(context).foresight(self, arrangements);
    }
}
