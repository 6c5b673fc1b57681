//! The user's own rules, held against one operation of a running program.

use std::fs;
use std::path::Path;

use groundstop_policies::PathChange;

use super::contract::CONTRACT_RULE;
use super::mission::Attempt;
use super::{Actor, Judge, Objection, Touch};
use crate::pattern;
use crate::programs::is_named;

/// These put the files of some commit in place. Refusing one of them would leave half a checkout.
const CHECKING_OUT: [&str; 11] =
    ["switch", "checkout", "pull", "merge", "rebase", "reset", "stash", "bisect", "worktree", "clone", "submodule"];
/// What `sed -i`, `perl -i`, `ln -f`, cargo, rsync and editors call a file or folder before they rename it.
pub(super) const DRAFTS: [&str; 11] = [
    "sed??????",
    "XX??????",
    "Cu??????",
    "target??????",
    ".*.??????",
    "tmp*",
    ".tmp*",
    "*.tmp",
    "*.tmp.*",
    "*~",
    ".*.sw?",
];

impl Judge<'_> {
    /// `touch` is `None` for something new. `is_made` says whether the command itself made a path.
    pub(super) fn running_breach(
        &self,
        path: &Path,
        touch: Option<Touch>,
        is_new_dir: bool,
        actor: &dyn Actor,
        is_made: impl Fn(&Path) -> bool,
    ) -> Option<Objection> {
        self.has_path_rules(path).then_some(())?;
        let goes = matches!(touch, Some(Touch::Delete | Touch::MoveAway));
        let is_dir = if touch.is_some() { fs::symlink_metadata(path).ok()?.is_dir() } else { is_new_dir };
        let is_own = |at: &Path| is_made(at) || at == path && touch.is_none();
        let is_drafted = |at: &Path| {
            DRAFTS.iter().any(|it| pattern::matches(it, &at.file_name().unwrap_or_default().to_string_lossy()))
        };
        let is_draft = goes && is_made(path) || path.ancestors().take_while(|at| is_own(at)).any(is_drafted);
        // An empty folder holds nothing to lose.
        let is_removal = goes && !(is_dir && touch == Some(Touch::Delete));
        let change = if is_removal { PathChange::Delete } else { PathChange::Write };
        let attempt = Attempt { path, change, is_dir, is_draft };
        let objection = if is_removal { self.breach_at_or_below(attempt) } else { self.breach(attempt) }?;
        let is_git = objection.rule != CONTRACT_RULE && is_named(&self.context.policy.backstop.git, actor.name());
        // Git rewrites a file by deleting it first.
        (!(is_git && (objection.rule == "mission-deletion" || is_checking_out(actor)))).then_some(objection)
    }
}

fn is_checking_out(git: &dyn Actor) -> bool {
    let arguments = git.lineage().into_iter().next().map(|launch| launch.words).unwrap_or_default();
    let mut words = arguments.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-C" | "-c" | "--git-dir" | "--work-tree" => drop(words.next()),
            _ if word.starts_with('-') => {}
            // With paths, it is told to change those files.
            "checkout" => {
                let operands: Vec<_> = words.skip_while(|word| *word != "--" && word.starts_with('-')).collect();
                let is_branching = arguments.iter().any(|word| ["-b", "-B", "--orphan"].contains(&word.as_str()));
                let named = operands.iter().filter(|word| !word.starts_with('-') || **word == "--").count();
                return is_branching || named <= 1;
            }
            _ => return CHECKING_OUT.contains(&word),
        }
    }
    false
}
