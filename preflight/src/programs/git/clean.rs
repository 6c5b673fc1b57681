//! `clean`, `rm` and `mv`, which are judged as deleting and moving files.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::Ignoring;
use super::{Args, Git, Subcommand};
use crate::EffectKind;
use crate::arg::Arg;
use crate::disk::Kind;
use crate::effect::{Effect, Scope};
use crate::eval::Status;
use crate::file_name;
use crate::repo::Slot;

pub const CLEAN: Subcommand = (&["-f --force", "-n --dry-run", "-i --interactive", "-e --exclude="], clean);
pub const RM: Subcommand = (&["-f --force", "-n --dry-run", "--cached", "--pathspec-from-file="], rm);
pub const MV: Subcommand = (&["-f --force", "-n --dry-run"], mv);

fn clean(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    (!args.is_dry_run()).then(|| git.open())??;
    let forces = args.in_order().filter(|(spellings, _)| spellings.ends_with(" --force")).count();
    if forces == 0 && !args.has("--interactive") && git.switch_setting("clean.requireForce") != Some(false) {
        return Some(Status::Failure);
    }
    if git.index.as_ref().is_some_and(|repo| repo.staged().is_none()) {
        git.unreadable();
    }
    let (only_ignored, folders) = (args.has("-X"), args.has("-d") || !args.operands.is_empty());
    let patterns =
        gix::ignore::Search::from_overrides(args.values("--exclude").map(|arg| &arg.text), Default::default());
    let ignoring = Ignoring { standard: !args.has("-x"), patterns, listed: only_ignored, whole_folders: only_ignored };
    let spec = git.pathspec_or_here(&args.operands);
    let takes_all = args.has("-x") && !args.has("--exclude");
    let found = git.untracked(&spec, &ignoring, |git, folder, ignored| {
        let is_output = || takes_all && git.is_ignored(folder, true, &Ignoring::standard(true));
        ignored || !only_ignored && (!folders || (is_output() || !args.has("--exclude")) && git.is_expendable(folder))
    })?;
    // Git takes a folder with nothing but ignored files in it for an ignored folder.
    let mixed: BTreeSet<_> = found.iter().filter(|it| !it.ignored).flat_map(|it| it.path.ancestors()).collect();
    for it in &found {
        let is_reached = folders
            || it.kind != Kind::Dir
                && (it.within.is_none()
                    || it
                        .path
                        .parent()
                        .is_some_and(|folder| mixed.contains(folder) || git.root.join(folder) == git.cwd));
        if it.ignored == only_ignored && is_reached && (!it.is_repository || forces > 1) {
            let scope = match spec.scope(&it.path) {
                Scope::Swept if args.operands.iter().all(|it| it.text == ".") => Scope::WholeFolder,
                _ if it.kind == Kind::Dir => Scope::Swept,
                scope => scope,
            };
            git.delete(&it.path, scope);
        }
    }
    git.done()
}

fn rm(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let paths = git.paths(args, &args.operands);
    (!args.is_dry_run() && !paths.is_empty()).then_some(())?;
    if args.has("--cached") { git.open_if_known() } else { git.open() }?;
    let spec = git.pathspec(&paths);
    let Some(changes) = git.changes(&spec) else {
        git.unreadable();
        return None;
    };
    let is_there = |path: &Path| git.disk().kind(&git.root.join(path)).is_some();
    let refuses =
        !args.has_any(&["--force", "--cached"]) && changes.iter().any(|it| it.slot.tracked && is_there(&it.path));
    // Something unseen may have committed them, but then they are no loss.
    if refuses {
        return None;
    }
    for path in git.tracked(&spec) {
        let staged = git.slot(&path).work.filter(|_| !is_deleted_anyway(git, &path));
        git.set_slot(&path, Slot { staged: git.is_in_head(&path), ..Slot::default() });
        git.process.state.disk.git.stories = vec![git.story.clone().into()];
        if !args.has("--cached") {
            staged.iter().for_each(|_| git.change_index());
            git.lose_files("git-discard", staged.as_slice());
            git.delete(&path, spec.scope(&path));
        }
    }
    None
}

fn is_deleted_anyway(git: &Git<'_, '_>, path: &Path) -> bool {
    git.disk().kind(&git.root.join(path)).is_some()
}

fn mv(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let (destination, sources) = args.operands.split_last().filter(|_| !args.is_dry_run())?;
    if args.has("--force") { git.open() } else { git.open_if_known() }?;
    let folder = git.locate(&destination.text).filter(|path| git.disk().is_dir(path));
    let (mut moves, mut all_tracked) = (Vec::new(), true);
    for source in sources {
        let spec = git.pathspec(std::slice::from_ref(source));
        let from = git.locate(&source.text);
        let to =
            folder.as_ref().map(|folder| folder.join(source.file_name())).or_else(|| git.locate(&destination.text));
        let tracked = git.tracked(&spec);
        all_tracked &= !tracked.is_empty();
        for path in tracked {
            let inside = from.as_ref().and_then(|from| Some(git.root.join(&path).strip_prefix(from).ok()?.to_owned()));
            let new =
                to.as_ref().zip(inside).map(|(to, inside)| to.iter().chain(&inside).collect::<std::path::PathBuf>());
            moves.extend(new.map(|new| (git.slot(&path), path, new)));
        }
    }
    let mode = Arg::new(if args.has("--force") { "-f" } else { "-n" }, git.process.spelling);
    let mut command = vec![mode.with("mv"), mode.clone(), mode.with("--")];
    command.extend(args.operands.iter().map(|arg| git.path_arg(arg)));
    let status = git.process.spawn(&command);
    for (slot, old, new) in moves {
        if git.disk().kind(&git.root.join(&old)).is_none() {
            git.set_slot(&old, Slot { staged: true, ..Slot::default() });
            git.story.slots.insert(new, Slot { staged: true, ..slot });
        }
    }
    if all_tracked { Some(status) } else { git.all_or_nothing() }
}

impl Git<'_, '_> {
    pub(super) fn is_expendable(&self, folder: &Path) -> bool {
        self.process.run.judge.is_expendable(self.disk(), &self.root.join(folder))
    }

    /// `path` is absolute, or relative to the root.
    pub(super) fn delete(&mut self, path: &Path, scope: Scope) {
        let path = self.root.join(path);
        if file_name::may_be_garbled(&path) && self.disk().kind(&path).is_none() {
            let spelling = self.process.spelling;
            self.process.run.uncertain("bad-input", EffectKind::Delete, "a file's name is not UTF-8", spelling);
        }
        if self.process.run.spend(1) {
            self.emit(Effect::Delete { path: &path, scope });
            self.process.state.disk.set(&path, None);
        }
    }
}
