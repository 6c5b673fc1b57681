//! `branch`, `tag`, `update-ref` and `fetch`.

use super::{Args, Git, Subcommand, output};
use crate::eval::Status;
use crate::repo::Head;
use crate::text;

pub const BRANCH: Subcommand = (
    &[
        "-d --delete",
        "-f --force",
        "-m --move",
        "-c --copy",
        "-r --remotes",
        "-a --all",
        "-l --list",
        "-v --verbose",
        "-u --set-upstream-to=",
        "-t --track=?",
        "--format=",
        "--sort=",
        "--points-at=",
        "--merged=?",
        "--no-merged=?",
    ],
    branch,
);

fn branch(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let forces = args.has_any(&["--force", "-D", "-M", "-C"]);
    let (deletes, moves) = (args.has_any(&["--delete", "-D"]), args.has_any(&["--move", "-M"]));
    let lists = args.has_any(&[
        "--list",
        "--all",
        "--remotes",
        "--merged",
        "--no-merged",
        "--contains",
        "--no-contains",
        "--points-at",
    ]);
    if !deletes && (lists || args.operands.is_empty()) {
        return output::branches(git, args);
    }
    (!args.has_any(&["--set-upstream-to", "--unset-upstream", "--edit-description"])).then_some(())?;
    if forces { git.open() } else { git.open_for_step() }?;
    let full = |name: &str| format!("refs/{}/{name}", if args.has("--remotes") { "remotes" } else { "heads" });
    if deletes {
        for operand in &args.operands {
            let name =
                if matches!(operand.text.as_str(), "-" | "@{-1}") { text::unknown() } else { operand.text.clone() };
            for name in git.refs_like(&full(&name)) {
                // Git keeps the current branch, and without force one that is not merged.
                let is_merged = || git.tip(&name).is_some_and(|tip| git.unkept(&tip, &name).is_empty());
                if git.head() != Head::Branch(name.clone()) && (forces || is_merged()) {
                    git.update_ref(&name, None);
                }
            }
        }
        return None;
    }
    let current = if let Head::Branch(name) = git.head() { name } else { String::new() };
    let (name, old) = match (moves || args.has_any(&["--copy", "-C"]), args.word(1)) {
        (true, Some(new)) => (full(new), full(args.word(0)?)),
        (true, None) => (full(args.word(0)?), current.clone()),
        (false, start) => (full(args.word(0)?), start.unwrap_or("HEAD").to_owned()),
    };
    let tip = git.revision(&old);
    if git.tip(&name).is_some() && (!forces || name == old || name == current) {
        return None;
    }
    for name in if forces { git.refs_like(&name) } else { vec![name.clone()] } {
        git.update_ref(&name, Some(tip.clone().unwrap_or_default()));
    }
    if moves {
        git.set_ref(&old, None);
        git.story.heads.extend((old == current).then(|| (git.root.clone(), (Head::Branch(name), None))));
    }
    if tip.is_some() { git.done() } else { git.all_or_nothing() }
}

pub const TAG: Subcommand = (
    &[
        "-d --delete",
        "-f --force",
        "-l --list",
        "-m --message=",
        "-F --file=",
        "-u --local-user=",
        "--sort=",
        "--format=",
        "--points-at=",
        "--contains=",
        "--merged=",
        "-n=?",
        "-v --verify",
    ],
    |git, args| {
        if args.operands.is_empty()
            || args.has_any(&["--list", "--verify", "--points-at", "--contains", "--merged", "-n"])
        {
            return output::tags(git, args);
        }
        if args.has_any(&["--delete", "--force"]) { git.open() } else { git.open_for_step() }?;
        let tip = (!args.has("--delete")).then(|| git.revision(args.word(1).unwrap_or("HEAD")).unwrap_or_default());
        for operand in args.operands.iter().take(if tip.is_some() { 1 } else { usize::MAX }) {
            let name = format!("refs/tags/{}", operand.text);
            if args.has_any(&["--delete", "--force"]) {
                git.refs_like(&name).iter().for_each(|name| git.update_ref(name, tip.clone()));
            } else if git.tip(&name).is_none() {
                git.set_ref(&name, tip.clone());
                return git.done();
            }
        }
        None
    },
);

pub const UPDATE_REF: Subcommand = (&["-m="], |git, args| {
    git.open()?;
    let input = if args.has("--stdin") { git.process.input() } else { String::new() };
    let mut updates = Vec::from_iter(args.word(0).map(|name| (name, args.word(1).filter(|_| !args.has("-d")))));
    for line in input.split(['\n', '\0']) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["delete", name, ..] | ["update", name] => updates.push((name, None)),
            ["update", name, new, ..] => updates.push((name, Some(new))),
            _ if line.starts_with(text::is_hole) => git.unresolved("which refs it changes"),
            _ => {}
        }
    }
    for (name, new) in updates {
        let tip = new.filter(|new| new.contains(|c| c != '0')).map(|new| git.revision(new).unwrap_or_default());
        let name = if let ("HEAD", Head::Branch(current)) = (name, git.head()) { current } else { name.to_owned() };
        for name in git.refs_like(&name) {
            if name == "refs/stash" && tip.is_none() { git.lose_stashes() } else { git.update_ref(&name, tip.clone()) }
        }
    }
    None
});

/// A forced refspec can overwrite local branches.
pub const FETCH: Subcommand = (&["-f --force", "--dry-run", "--depth=", "-j --jobs=", "-p --prune"], |git, args| {
    for refspec in args.operands.iter().skip(1).filter(|_| !args.is_dry_run()) {
        let forced = refspec.text.strip_prefix('+').or(args.has("--force").then_some(&refspec.text));
        let Some((from, to)) = forced.and_then(|refspec| refspec.split_once(':')) else { continue };
        if to.starts_with("refs/") && !to.starts_with("refs/heads/") || to.contains('*') && !args.has("--prune") {
            continue;
        }
        git.open()?;
        let from = from.trim_start_matches("refs/heads/");
        let tip =
            git.revision(&if args.word(0)? == "." { from.to_owned() } else { format!("{}/{from}", args.word(0)?) });
        for name in git
            .refs_like(&format!("refs/heads/{}", to.trim_start_matches("refs/heads/").replace('*', &text::unknown())))
        {
            git.update_ref(&name, Some(tip.clone().unwrap_or_default()));
        }
    }
    None
});
