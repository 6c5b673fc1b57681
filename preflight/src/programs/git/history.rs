//! Destroying the ways back: reflogs, unreachable commits, and rewriting all of history.

use super::{Args, Git, Subcommand};
use crate::eval::Status;
use crate::repo::{ObjectId, Tip};

pub const REFLOG: Subcommand = (&["-n --dry-run", "--expire=", "--expire-unreachable=", "--all"], |git, args| {
    let expires_early =
        ["--expire", "--expire-unreachable"].iter().any(|option| args.text(option).is_some_and(is_recent));
    let destroys = matches!(args.word(0)?, "delete" | "drop") || args.word(0)? == "expire" && expires_early;
    (destroys && !args.is_dry_run()).then(|| git.open())??;
    let named = args.operands[1..].iter().filter_map(|arg| arg.text.split("@{").next()).map(str::to_owned);
    let names = if args.has("--all") { git.logged_refs() } else { named.collect() };
    git.lose_reflogs(&names);
    None
});

pub const PRUNE: Subcommand = (&["-n --dry-run", "--prune=?", "--expire=", "-k --keep-unreachable"], prune);

fn prune(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let given: Vec<_> = git.process.parsed.values("-c").filter_map(|arg| arg.text.split_once('=')).collect();
    let expires_logs = given.iter().any(|(key, value)| key.to_lowercase().contains("reflogexpire") && is_recent(value));
    let prunes = match args.name {
        "prune" => args.text("--expire").is_none_or(is_recent) && !args.is_dry_run(),
        "repack" => args.has("-a") && args.has("-d") && !args.has_any(&["--keep-unreachable", "--cruft"]),
        _ => args
            .text("--prune")
            .or_else(|| Some(given.iter().find(|it| it.0.eq_ignore_ascii_case("gc.pruneExpire"))?.1))
            .is_some_and(is_recent),
    };
    (prunes || expires_logs).then(|| git.open())??;
    if expires_logs {
        git.lose_reflogs(&git.logged_refs());
    }
    let repo = git.history.clone().filter(|_| prunes)?;
    // Repacking drops only what is packed already.
    let loose = if args.name == "repack" { Vec::new() } else { repo.loose_commits() };
    let mut keepers = git.logged_commits(&git.logged_refs());
    keepers.extend(git.all_refs().into_values().flat_map(|tip| tip.commits));
    let lost: Vec<_> =
        repo.only_in(&loose, &keepers).unwrap_or(loose).into_iter().map(|id| repo.describe(id)).collect();
    git.lose_history("git-recovery", &lost);
    git.lose_history("git-prune", &["objects that no ref leads to".to_owned()]);
    None
}

pub const FILTER: Subcommand = (&[], |git, args| {
    (!args.has_any(&["--analyze", "--dry-run", "--version"])).then(|| git.open())??;
    let branches =
        git.all_refs().into_keys().filter_map(|name| Some(format!("branch {}", name.strip_prefix("refs/heads/")?)));
    git.lose_history("git-rewrite", &branches.collect::<Vec<_>>());
    Some(git.process.opaque())
});

/// Whether an expiry date takes in the last two weeks, which git by itself would keep.
fn is_recent(date: &str) -> bool {
    let date = date.to_lowercase();
    let count: usize =
        date.split(|c: char| !c.is_ascii_digit()).next().and_then(|count| count.parse().ok()).unwrap_or(1);
    let days = [("day", 1), ("week", 7), ("month", 30), ("year", 365)].iter().find(|(unit, _)| date.contains(unit));
    !matches!(date.as_str(), "never" | "false") && days.is_none_or(|(_, days)| count.saturating_mul(*days) < 14)
}

impl Git<'_, '_> {
    fn logged_refs(&self) -> Vec<String> {
        self.all_refs().into_keys().filter(|name| !name.starts_with("refs/tags/")).chain(["HEAD".to_owned()]).collect()
    }

    fn logged_commits(&self, names: &[String]) -> Vec<ObjectId> {
        let mut commits: Vec<_> =
            self.history.iter().flat_map(|repo| names.iter().flat_map(|name| repo.reflog(name))).collect();
        commits.sort();
        commits.dedup();
        commits
    }

    pub(super) fn lose_stashes(&mut self) {
        let lost: Vec<_> =
            self.stashes().iter().enumerate().flat_map(|(at, stash)| self.forget_stash(at, stash)).collect();
        self.lose_history("git-stash", &lost);
    }

    /// The list of stashes is a reflog too.
    fn lose_reflogs(&mut self, names: &[String]) {
        let (stash, others): (Vec<_>, Vec<_>) =
            names.iter().cloned().partition(|name| name.trim_start_matches("refs/") == "stash");
        if !stash.is_empty() {
            self.lose_stashes();
        }
        let work = self.story.committed.iter().filter(|(_, committed)| **committed).map(|(path, _)| path.clone());
        let lost =
            self.unkept(&Tip { commits: self.logged_commits(&others), work: work.collect(), ..Tip::default() }, "");
        self.lose_history("git-recovery", &lost);
    }
}
