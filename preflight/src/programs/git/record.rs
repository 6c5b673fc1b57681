//! Steps that record work or bring it in: `add`, `commit`, merges of every kind, and `apply`.

use std::path::Path;

use super::discard::Discard;
use super::files::Ignoring;
use super::pathspec::Pathspec;
use super::{Args, Git, Subcommand};
use crate::eval::{Status, Write};
use crate::repo::{FileState, Slot, Tip};
use crate::text;

pub const ADD: Subcommand = (
    &[
        "-A --all",
        "-u --update",
        "-f --force",
        "-n --dry-run",
        "-N --intent-to-add",
        "-p --patch",
        "-i --interactive",
        "-e --edit",
        "--chmod=",
        "--pathspec-from-file=",
    ],
    add,
);

pub const COMMIT: Subcommand = (
    &[
        "-a --all",
        "-m --message=",
        "-F --file=",
        "-C --reuse-message=",
        "-c --reedit-message=",
        "-t --template=",
        "--author=",
        "--date=",
        "--fixup=",
        "--squash=",
        "--trailer=",
        "--cleanup=",
        "--pathspec-from-file=",
        "-n --no-verify",
        "-i --include",
        "-p --patch",
        "-S --gpg-sign=?",
        "-u --untracked-files=?",
        "--amend",
        "--dry-run",
        "--allow-empty",
    ],
    commit,
);

pub const INTEGRATE: Subcommand = (
    &[
        "-x --exec=",
        "--onto=",
        "-m --message --mainline=",
        "-F --file=",
        "-s --strategy=",
        "-X --strategy-option=",
        "-S --gpg-sign=?",
        "--abort",
        "--skip",
        "--squash",
    ],
    integrate,
);

pub const APPLY: Subcommand = (&["-R --reverse", "-p=", "-C=", "--directory=", "--exclude=", "--include="], apply);

fn add(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    (!args.is_dry_run() && !args.has_any(&["--patch", "--interactive", "--edit"])).then(|| git.open_for_step())??;
    let paths = git.paths(args, &args.operands);
    (!paths.is_empty() || args.has_any(&["--all", "--update"])).then_some(())?;
    let spec = git.pathspec(&paths);
    let mut added: Vec<_> = git.changes(&spec)?.into_iter().filter(|it| it.edited).map(|it| it.path).collect();
    if !args.has("--update") {
        let ignoring = Ignoring { standard: !args.has("--force"), ..Ignoring::default() };
        let found = git.untracked(&spec, &ignoring, |_, _, _| false)?;
        added.extend(found.into_iter().filter(|it| !it.is_repository).map(|it| it.path));
    }
    for path in added {
        if spec.is_vague || args.has("--intent-to-add") {
            git.story.slots.insert(git.root.join(&path), Slot { tracked: true, same_as: None, ..git.slot(&path) });
        } else {
            git.stage(&path);
        }
    }
    // Git adds nothing if one of the names matches nothing.
    let is_missing = |path: &crate::arg::Arg| {
        let spec = git.pathspec(std::slice::from_ref(path));
        git.tracked(&spec).is_empty()
    };
    if paths.iter().any(is_missing) { git.all_or_nothing() } else { git.done() }
}

fn commit(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    (!args.is_dry_run() && !args.has_any(&["--patch", "--interactive", "--short", "--porcelain"])).then_some(())?;
    git.may_add_files();
    git.open_for_step()?;
    let paths = git.paths(args, &args.operands);
    let (named, mut tip) = (git.pathspec(&paths), git.head_tip().unwrap_or_default());
    (!named.is_vague).then_some(())?;
    let mut is_empty = true;
    for changed in git.changes(&Pathspec::default())? {
        let is_named = !paths.is_empty() && named.matches(&changed.path);
        if changed.edited && (args.has("--all") || is_named) {
            git.stage(&changed.path);
        }
        let (slot, at) = (git.slot(&changed.path), git.root.join(&changed.path));
        if !slot.staged || !(paths.is_empty() || is_named || args.has("--include")) {
            continue;
        }
        // What was staged before the command may be an older version than the working file.
        let is_file = |work: &Path| {
            git.story.slots.contains_key(&at)
                || git.index.as_ref().is_some_and(|repo| repo.file_state(work) == FileState::Clean)
        };
        if let Some(work) = slot.work.clone().filter(|work| is_file(work)) {
            git.story.committed.insert(work, true);
        }
        tip.work.extend(slot.work.clone());
        git.story.slots.insert(at, Slot { staged: false, work: None, ..slot });
        is_empty = false;
    }
    if args.has("--amend") && tip.exact {
        tip.commits = git.revision("HEAD^").map_or_else(Vec::new, |parent| parent.commits);
    }
    if args.operands.is_empty() {
        tip.copied.append(&mut tip.staged_copies);
    }
    git.move_head(Tip { exact: false, ..tip }, false);
    let hooks =
        git.setting("core.hooksPath").map_or_else(|| git.common_dir.join("hooks"), |folder| git.root.join(folder));
    let has_hook = ["pre-commit", "commit-msg"].iter().any(|name| git.disk().kind(&hooks.join(name)).is_some());
    let may_be_refused = has_hook && !args.has("--no-verify") || git.switch_setting("commit.gpgSign") == Some(true);
    let has_message = args.has_any(&["--message", "--file", "--reuse-message", "--no-edit", "--fixup"]);
    if is_empty || may_be_refused || !has_message { git.all_or_nothing() } else { git.done() }
}

fn integrate(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    git.may_add_files();
    if args.has_any(&["--abort", "--skip"]) {
        git.open_if_known()?;
        git.index.as_ref().filter(|repo| repo.is_mid_operation())?;
        let how =
            Discard { spares_edits: args.name != "rebase", ..Discard::hard(git.head_tip().and_then(|tip| tip.id())) };
        return git.discard(&Pathspec::default(), how).and(None);
    }
    let commands: Vec<_> = args.values("--exec").filter(|_| args.name == "rebase").collect();
    if !commands.is_empty() {
        let folder = if git.discover().is_ok() { git.root.clone() } else { git.folder().into() };
        commands.iter().for_each(|command| _ = git.spawn_in(&folder, &["sh", "-c", &command.text], &[]));
    }
    if args.operands.is_empty() || args.name == "pull" { git.open_for_step() } else { git.open_if_known() }?;
    let mut tip = git.head_tip().unwrap_or_default();
    let here = tip.commits.first().copied();
    let upstream = ["@{upstream}".to_owned()];
    let names: Vec<_> = args.operands.iter().map(|arg| arg.text.clone()).collect();
    for name in if args.name == "pull" || names.is_empty() { &upstream[..] } else { &names } {
        let Some((repo, other)) = git.history.clone().zip(git.revision(name)) else { continue };
        let (id, parent) = (other.id(), git.revision(&format!("{name}^")).and_then(|tip| tip.id()));
        match args.name {
            "cherry-pick" => git.bring_in(parent, id),
            "revert" => git.bring_in(id, parent),
            _ => git.bring_in(here.zip(id).and_then(|(here, id)| repo.merge_base(here, id)), id),
        }
        let follows_on =
            || here.zip(parent).is_some_and(|(here, parent)| repo.merge_base(here, parent) == Some(parent));
        if args.name == "merge" && args.has("--squash") || args.name == "cherry-pick" && follows_on() {
            let is_committed = !args.has_any(&["--squash", "--no-commit", "-n"]);
            if is_committed { &mut tip.copied } else { &mut tip.staged_copies }.extend(id);
        }
        if args.name == "rebase" {
            tip.commits =
                if args.has_any(&["-i", "--interactive"]) || names.len() == 1 { other.commits } else { tip.commits };
        } else if args.name != "revert" && !args.has_any(&["--squash", "--no-commit", "-n"]) {
            tip.commits.extend(if args.name == "cherry-pick" { Vec::new() } else { other.commits });
            tip.work.extend(other.work);
        }
    }
    git.move_head(Tip { exact: false, ..tip }, false);
    git.all_or_nothing()
}

/// It edits the files that the patch names.
fn apply(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    (!args.has_any(&["--check", "--stat", "--numstat", "--summary", "--cached"]) || args.has("--apply"))
        .then_some(())?;
    git.may_add_files();
    let mut patch =
        if args.operands.is_empty() || args.word(0) == Some("-") { git.process.input() } else { String::new() };
    for file in args.operands.iter().filter(|file| file.text != "-") {
        patch +=
            &git.locate(&file.text).and_then(|path| git.disk().read(&path)).unwrap_or_else(|| text::unknown().into());
    }
    if patch.starts_with(text::is_open) {
        git.process.run.need_detail();
        return Some(git.process.opaque());
    }
    let is_piped = args.operands.iter().all(|file| file.text == "-");
    let discards = is_piped && crate::programs::patches::discards(&git.process, &patch, args.has("--reverse"));
    let is_from_root = patch.contains("diff --git ") && git.discover().is_ok();
    let folder = if is_from_root { git.root.to_string_lossy().into_owned() } else { git.folder() };
    let strip = args.text("-p").and_then(|count| count.parse().ok()).unwrap_or(1);
    let named = patch.lines().filter_map(|line| line.strip_prefix("+++ ").or_else(|| line.strip_prefix("--- ")));
    for name in named.filter_map(|name| name.split('\t').next()).filter(|name| *name != "/dev/null") {
        let Some(name) = name.trim_matches('"').splitn(strip + 1, '/').nth(strip) else { continue };
        let path = format!("{folder}/{}/{name}", args.text("--directory").unwrap_or("."));
        let file = crate::arg::Arg::new(path, git.process.spelling);
        let is_there = git.process.locate(&file, true).is_none_or(|path| git.disk().kind(&path).is_some());
        let (file, how) = match (discards, is_there) {
            (true, _) => (file.swept(), Write::Overwrite),
            (_, true) => (file, Write::Edit),
            _ => (file, Write::Append),
        };
        git.process.run.write(git.process.state, &file, how, &text::unknown());
    }
    None
}

impl Git<'_, '_> {
    fn stage(&mut self, path: &Path) {
        let same_as = self.disk().entry(&self.root.join(path));
        self.set_slot(path, Slot::default());
        self.set_slot(path, Slot { tracked: same_as.is_some(), staged: true, work: self.work_at(path), same_as });
    }
}
