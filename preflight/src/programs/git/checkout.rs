//! `checkout`, `switch` and `restore`.

use std::path::Path;

use super::discard::{Discard, Source};
use super::{Args, Git, Subcommand};
use crate::arg::Arg;
use crate::eval::Status;
use crate::repo::{Head, ObjectId, Tip};
use crate::text;

pub const CHECKOUT: Subcommand = (
    &[
        "-b --create=",
        "-B --force-create=",
        "--orphan=",
        "-f --force",
        "-d --detach",
        "-p --patch",
        "-m --merge",
        "-t --track=?",
        "--conflict=",
        "--pathspec-from-file=",
        "--recurse-submodules=?",
        "--no-overlay",
    ],
    checkout,
);

pub const SWITCH: Subcommand = (
    &[
        "-c --create=",
        "-C --force-create=",
        "--orphan=",
        "-f --force",
        "--discard-changes",
        "-d --detach",
        "-m --merge",
        "-t --track=?",
        "--conflict=",
        "--recurse-submodules=?",
    ],
    switch,
);

pub const RESTORE: Subcommand = (
    &[
        "-s --source=",
        "-S --staged",
        "-W --worktree",
        "-p --patch",
        "-m --merge",
        "--conflict=",
        "--pathspec-from-file=",
        "--overlay",
    ],
    restore,
);

fn checkout(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let has_paths =
        args.dashes.is_some_and(|at| at < args.operands.len()) || args.has_any(&["--patch", "--pathspec-from-file"]);
    if !has_paths
        && (args.operands.is_empty()
            || args.has_any(&["--create", "--force-create", "--orphan", "--detach", "--track"]))
    {
        return switch(git, args);
    }
    // `git checkout NAME` in a folder that cannot be told is nearly always a change of branch.
    let may_be_branch = !has_paths && matches!(&args.operands[..], [only] if !only.text.starts_with(['.', ':', '*']));
    git.may_add_files();
    if may_be_branch && !args.has("--force") { git.open_if_known() } else { git.open() }?;
    let first = args.operands.first().filter(|_| args.dashes != Some(0));
    if first.is_some_and(|first| !text::is_known(&first.text)) && git.process.run.need_detail() {
        return None;
    }
    let commit = first.and_then(|first| git.revision(&first.text));
    let is_revision = first.is_some_and(|first| {
        commit.is_some() || args.dashes.is_some() || first.text.chars().all(text::is_hole) && may_be_branch || {
            let spec = git.pathspec(std::slice::from_ref(first));
            git.tracked(&spec).is_empty()
        }
    });
    let paths = git.paths(args, &args.operands[usize::from(is_revision)..]);
    if paths.is_empty() && !args.has("--patch") {
        return switch(git, args);
    }
    let how = Discard {
        source: if is_revision { Source::Commit(commit.as_ref().and_then(Tip::id)) } else { Source::Index },
        index: is_revision,
        removes: args.has("--no-overlay"),
        ..Discard::FROM_INDEX
    };
    restore_paths(git, args, &paths, how)
}

fn restore_paths(git: &mut Git<'_, '_>, args: &Args<'_>, paths: &[Arg], how: Discard) -> Option<Status> {
    let spec = git.pathspec(paths);
    // With answers piped in, nobody is asked.
    let mild = args.has("--patch") && git.process.run.peek_input(git.process.state).is_none();
    git.discard(&spec, Discard { mild, ..how })?;
    if args.has("--recurse-submodules") {
        git.reset_submodules(&spec);
    }
    None
}

fn restore(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let (index, paths) = (args.has("--staged"), git.paths(args, &args.operands));
    if paths.is_empty() && !args.has("--patch") {
        return None;
    }
    if index && !args.has("--worktree") {
        git.open_if_known()?;
        let spec = git.pathspec(&paths);
        return git.unstage(&spec).and(None);
    }
    git.open()?;
    let source = match args.text("--source").or(index.then_some("HEAD")) {
        Some(name) => Source::Commit(git.revision(name).and_then(|tip| tip.id())),
        None => Source::Index,
    };
    restore_paths(git, args, &paths, Discard { source, index, removes: !args.has("--overlay"), ..Discard::FROM_INDEX })
}

/// Git then refuses, unless it is forced.
fn would_replace_untracked(git: &Git<'_, '_>, commit: Option<ObjectId>) -> bool {
    let Some((repo, unlike)) = git.index.as_ref().and_then(|repo| Some((repo, repo.unlike_commit(Some(commit?))?)))
    else {
        return false;
    };
    let is_there = |path: &Path| git.disk().exists(&git.root.join(path)) == Some(true);
    unlike
        .iter()
        .any(|(path, blob)| blob.is_some() && !git.is_tracked(path) && is_there(path) && !repo.is_ignored(path, false))
}

fn switch(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    git.may_add_files();
    match args.word(0) {
        _ if args.has_any(&["--force", "--discard-changes", "--force-create"]) => git.open(),
        Some(_) => git.open_if_known(),
        None => git.open_for_step(),
    }?;
    let name = args.word(0).unwrap_or("HEAD");
    let name = if name == "-" { "@{-1}" } else { name };
    let tracking = || {
        git.all_refs()
            .into_iter()
            .find(|(it, _)| it.starts_with("refs/remotes/") && it.splitn(4, '/').nth(3) == Some(name))
    };
    let known = git.revision(name);
    let target = known.clone().or_else(|| tracking().map(|(_, tip)| tip));
    let commit = target.as_ref().and_then(Tip::id);
    let discards = args.has("--force") || args.has("--discard-changes") && !would_replace_untracked(git, commit);
    if discards {
        git.discard_all(args, commit)?
    } else {
        git.carry_over(commit)
    }
    let tracked = name.split_once('/').filter(|_| args.has("--track")).map(|(_, branch)| branch);
    let created = ["--create", "--force-create", "--orphan"].iter().find_map(|option| args.text(option)).or(tracked);
    let branch = format!("refs/heads/{}", created.unwrap_or(name));
    let exists = git.tip(&branch).is_some();
    let head = if !text::is_known(&branch) || created.is_none() && name.starts_with("@{") {
        Head::Unknown
    } else if created.is_some() || known.is_none() {
        if exists && !args.has("--force-create") {
            return Some(Status::Failure);
        }
        let start = target.clone().filter(|_| !args.has("--orphan")).unwrap_or_default();
        git.update_ref(&branch, Some(start));
        Head::Branch(branch)
    } else if exists && !args.has("--detach") {
        Head::Branch(branch)
    } else if name == "HEAD" && !args.has("--detach") {
        git.head()
    } else {
        Head::Detached
    };
    git.story.heads.insert(git.root.clone(), (head, target));
    if name == "HEAD" || discards && commit.is_some() { git.done() } else { git.all_or_nothing() }
}
