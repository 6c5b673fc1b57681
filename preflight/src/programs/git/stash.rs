//! `stash`.

use std::path::PathBuf;

use super::files::Ignoring;
use super::{Args, Git, Subcommand};
use crate::arg::Arg;
use crate::disk::{Entry, Kind, Origin};
use crate::eval::Status;
use crate::repo::{self, Slot, Stash, Stashed};
use crate::{EffectKind, text};

pub const STASH: Subcommand = (
    &[
        "-m --message=",
        "-u --include-untracked",
        "-a --all",
        "-k --keep-index",
        "-S --staged",
        "-p --patch",
        "--pathspec-from-file=",
    ],
    stash,
);

fn stash(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let Some(action) = args.word(0).filter(|_| args.dashes != Some(0)) else { return push(git, args, &args.operands) };
    match action {
        "push" => return push(git, args, &args.operands[1..]),
        "save" => return push(git, args, &[]),
        "apply" | "pop" | "branch" => git.open_if_known()?,
        "drop" | "clear" => git.open()?,
        _ => return None,
    }
    let mut stashes = git.stashes();
    let name = args.word(if action == "branch" { 2 } else { 1 }).unwrap_or("0");
    let number =
        name.trim_start_matches("refs/").trim_start_matches("stash").trim_start_matches("@{").trim_end_matches('}');
    let position = if number.is_empty() { Some(0) } else { number.parse::<usize>().ok() };
    if matches!(action, "drop" | "clear") {
        if git.story.lost_track {
            git.unresolved("which stash it is");
        }
        let chosen = position.filter(|_| action == "drop");
        let is_chosen = |at: usize| chosen.is_none_or(|chosen| chosen == at);
        let lost = stashes.iter().enumerate().filter(|(at, _)| is_chosen(*at));
        let lost: Vec<_> = lost.flat_map(|(at, stash)| git.forget_stash(at, stash)).collect();
        git.lose_history("git-stash", &lost);
        let kept = stashes.into_iter().enumerate().filter(|(at, _)| !is_chosen(*at)).map(|(_, stash)| stash);
        git.story.stashes.insert(git.common_dir.clone(), kept.collect());
        return None;
    }
    // A program that cannot be read may have stashed something.
    if stashes.is_empty() && !git.disk().may_have_more {
        return Some(Status::Failure);
    }
    git.may_add_files();
    let position = position.filter(|at| *at < stashes.len())?;
    let is_sure = git.apply_stash(&mut stashes[position]);
    if action != "apply" {
        git.forget_stash(position, &stashes.remove(position));
    }
    git.story.stashes.insert(git.common_dir.clone(), stashes);
    if is_sure { git.done() } else { git.all_or_nothing() }
}

fn push(git: &mut Git<'_, '_>, args: &Args<'_>, operands: &[Arg]) -> Option<Status> {
    (!args.has("--patch")).then(|| git.open_if_known())??;
    let paths = git.paths(args, operands);
    let spec = git.pathspec(&paths);
    (!spec.is_vague).then_some(())?;
    let changes = git.changes(&spec)?;
    let is_taken = |it: &&super::files::Changed| !args.has("--staged") || !it.edited;
    let mut taken: Vec<_> = changes.iter().filter(is_taken).map(|it| (it.path.clone(), it.edited)).collect();
    if args.has_any(&["--include-untracked", "--all"]) {
        let found =
            git.untracked(&spec, &Ignoring::standard(args.has("--all")), |git, folder, _| git.is_expendable(folder))?;
        taken.extend(found.into_iter().filter(|it| !it.is_repository).map(|it| (it.path, true)));
    }
    // Git stashes nothing if it does not know one of the names.
    let is_unknown = |git: &mut Git<'_, '_>, path: &Arg| {
        let spec = git.pathspec(std::slice::from_ref(path));
        git.tracked(&spec).is_empty() && !taken.iter().any(|(path, _)| spec.matches(path))
    };
    let is_stuck = |(path, _): &(PathBuf, bool)| {
        git.index.as_ref().and_then(|repo| repo.indexed(path)).is_some_and(|it| it.conflicted || it.content.is_none())
    };
    if taken.iter().any(is_stuck) || git.head_tip().is_none() || paths.iter().any(|path| is_unknown(git, path)) {
        return None;
    }
    let mut files = Vec::new();
    for (path, edited) in taken {
        let (at, slot) = (git.root.join(&path), git.slot(&path));
        let keeps_index = args.has("--keep-index") && slot.staged;
        let work = git.work_at(&path).or(slot.work.clone());
        files.push(Stashed { path: at.clone(), entry: git.disk().entry(&at), slot: slot.clone(), work });
        if keeps_index && !edited {
            // The stash has it too, so the index is no longer its only place.
            git.story.committed.extend(slot.work.clone().map(|work| (work, true)));
            git.story.slots.insert(at, Slot { work: None, ..slot });
            continue;
        }
        let tracked = if keeps_index { slot.tracked } else { git.is_in_head(&path) };
        git.change(&at, if tracked { EffectKind::Overwrite } else { EffectKind::Delete });
        let same_as = tracked.then(|| Entry::new(Kind::File, Some(&text::unknown())));
        git.process.state.disk.set(&at, same_as.clone());
        git.set_slot(&path, Slot { tracked, staged: keeps_index, work: None, same_as });
    }
    if !files.is_empty() {
        let stashes = [vec![Stash::Made { files: files.into(), on: git.head_tip() }], git.stashes()].concat();
        git.story.stashes.insert(git.common_dir.clone(), stashes);
    }
    git.done()
}

impl Git<'_, '_> {
    pub(super) fn stashes(&self) -> Vec<Stash> {
        let real = self.history.iter().flat_map(|repo| repo.reflog("refs/stash"));
        let told = self.story.stashes.get(&self.common_dir).cloned();
        told.unwrap_or_else(|| real.map(|commit| Stash::Real { commit, applied: false }).collect())
    }

    /// Whether it is sure to apply.
    fn apply_stash(&mut self, stash: &mut Stash) -> bool {
        match stash {
            Stash::Made { files, on } => {
                for file in files.iter() {
                    self.process.state.disk.set(&file.path, file.entry.clone());
                    let slot = Slot { tracked: file.slot.tracked, ..Slot::default() };
                    self.story.slots.insert(file.path.clone(), slot);
                    self.story.committed.extend(file.work.clone().map(|work| (work, false)));
                }
                *on == self.head_tip()
            }
            Stash::Real { commit, applied } => {
                *applied = true;
                for path in self.history.as_ref().and_then(|repo| repo.stashed(*commit)).unwrap_or_default().into_keys()
                {
                    self.change(&self.root.join(&path), EffectKind::Edit);
                    self.set_slot(&path, Slot { same_as: None, ..self.slot(&path) });
                }
                false
            }
        }
    }

    /// Names what is in `stash` and nowhere else. What it has put in the working tree is from now on only there.
    pub(super) fn forget_stash(&mut self, position: usize, stash: &Stash) -> Vec<String> {
        match stash {
            Stash::Made { files, .. } => {
                let is_back = |file: &Stashed, work: &PathBuf| {
                    self.disk().entry(&file.path).is_some_and(|entry| entry.origin == Origin::Real(work.clone()))
                };
                let lost = files.iter().filter_map(|file| file.work.as_ref().filter(|work| !is_back(file, work)));
                lost.map(|work| work.to_string_lossy().into_owned()).collect()
            }
            Stash::Real { commit, applied } => {
                let Some(repo) = self.history.clone() else { return Vec::new() };
                let mut lost = Vec::new();
                let files = repo.stashed(*commit);
                for (path, blob) in files.iter().flatten().filter_map(|(path, blob)| Some((path, (*blob)?))) {
                    let at = self.root.join(path);
                    let is_applied = *applied && self.story.slots.get(&at).is_some_and(|slot| slot.same_as.is_none());
                    if is_applied {
                        let origin = Origin::Real(at.clone());
                        self.process
                            .state
                            .disk
                            .set(&at, Some(Entry { origin, ..Entry::new(Kind::File, Some(&text::unknown())) }));
                        self.story.committed.insert(at, false);
                    } else if !(self.disk().is_in_place(&at) && repo::has_content(&at, blob)) {
                        lost.push(format!("{} in stash@{{{position}}}", path.display()));
                    }
                }
                lost.extend(files.is_none().then(|| format!("stash@{{{position}}}")));
                if !lost.is_empty() && self.unkept(&repo::Tip::at(*commit), "").is_empty() { Vec::new() } else { lost }
            }
        }
    }
}
