//! Replacing working files and the index with what git holds: the core of it, `reset` and the plumbing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::pathspec::Pathspec;
use super::{Args, Git, Subcommand};
use crate::disk::{Entry, Kind};
use crate::effect::{Effect, Scope};
use crate::eval::Status;
use crate::file_name;
use crate::programs::patches::UNCOMMITTED;
use crate::repo::{self, Differences, ObjectId, Slot, Tip};
use crate::{EffectKind, text};

/// How many of the command's own files are looked through for a saved patch.
const MAX_BACKUPS_SOUGHT: usize = 64;

/// What files are replaced with.
#[derive(Clone, Copy)]
pub enum Source {
    Index,
    /// `None` is a commit that cannot be seen yet. It is taken to have the files that are tracked now.
    Commit(Option<ObjectId>),
}

#[derive(Clone, Copy)]
pub struct Discard {
    pub source: Source,
    /// The index is replaced too.
    pub index: bool,
    /// Tracked files that the source lacks are deleted.
    pub removes: bool,
    /// Files with edits that are not staged are left alone.
    pub spares_edits: bool,
    /// It only asks what to discard, piece by piece, or sets up a conflict again.
    pub mild: bool,
}

impl Discard {
    pub const FROM_INDEX: Self =
        Self { source: Source::Index, index: false, removes: false, spares_edits: false, mild: false };

    /// As `reset --hard` does it.
    pub fn hard(commit: Option<ObjectId>) -> Self {
        Self { source: Source::Commit(commit), index: true, removes: true, ..Self::FROM_INDEX }
    }
}

pub const RESET: Subcommand = (
    &[
        "--hard",
        "--soft",
        "--mixed",
        "--merge",
        "--keep",
        "-p --patch",
        "--pathspec-from-file=",
        "--recurse-submodules=?",
    ],
    reset,
);

fn reset(git: &mut Git<'_, '_>, args: &Args<'_>) -> Option<Status> {
    let mode = args.last_of(&["--hard", "--soft", "--mixed", "--merge", "--keep"]).unwrap_or("--mixed");
    if args.operands.iter().any(|arg| arg.text.starts_with(text::is_open)) && git.process.run.need_detail() {
        return None;
    }
    match mode {
        "--soft" => git.open_for_step(),
        "--mixed" => git.open_if_known(),
        _ => git.open(),
    }?;
    let named = args.word(0).filter(|_| args.dashes != Some(0));
    let target = git.revision(named.unwrap_or("HEAD"));
    let skip = usize::from(named.is_some() && (target.is_some() || mode != "--mixed" || args.dashes.is_some()));
    let (paths, commit) = (git.paths(args, &args.operands[skip..]), target.as_ref().and_then(Tip::id));
    match mode {
        "--mixed" => {
            let spec = git.pathspec(&paths);
            git.unstage(&spec)?;
        }
        _ if !paths.is_empty() && paths.iter().all(|arg| text::is_known(&arg.text)) => return Some(Status::Failure),
        "--hard" => git.discard_all(args, commit)?,
        "--merge" => git.discard(&Pathspec::default(), Discard { spares_edits: true, ..Discard::hard(commit) })?,
        "--keep" => git.carry_over(commit),
        _ => {}
    }
    if paths.is_empty() && named.is_some() {
        git.move_head(target.clone().unwrap_or_default(), !matches!(mode, "--soft" | "--mixed"));
    }
    if target.is_some() && matches!(mode, "--hard" | "--soft" | "--mixed") { git.done() } else { None }
}

pub const READ_TREE: Subcommand = (&["--reset", "-n --dry-run", "--prefix=", "--index-output="], |git, args| {
    (args.has("-u") && !args.is_dry_run()).then(|| git.open())??;
    let commit = args.operands.last().and_then(|name| git.revision(&name.text)?.id());
    if args.has("--reset") {
        git.discard_all(args, commit)?
    } else {
        git.carry_over(commit)
    }
    None
});

pub const CHECKOUT_INDEX: Subcommand =
    (&["-f --force", "-a --all", "--prefix=", "--stage=", "--temp", "--stdin"], |git, args| {
        git.may_add_files();
        (args.has("--force") && !args.has("--temp")).then(|| git.open())??;
        let mut paths = args.operands.clone();
        if args.has("--stdin") {
            let listed = git.process.input();
            paths.extend(
                listed.split_terminator(['\n', '\0']).map(|line| crate::arg::Arg::new(line, git.process.spelling)),
            );
        }
        let spec = (args.has("--all") || !paths.is_empty()).then(|| git.pathspec_or_here(&paths))?;
        let Some(prefix) = args.value("--prefix").filter(|prefix| !matches!(prefix.text.as_str(), "" | "./")) else {
            return git.discard(&spec, Discard::FROM_INDEX).and(None);
        };
        for path in git.tracked(&spec) {
            let copy =
                prefix.with(git.root.join(prefix.text.clone() + &file_name::as_text(&path)).to_string_lossy()).swept();
            git.process.run.write(git.process.state, &copy, crate::eval::Write::Overwrite, &text::unknown());
        }
        None
    });

impl Git<'_, '_> {
    /// The index goes back to `HEAD`, and the working files stay.
    pub(super) fn unstage(&mut self, spec: &Pathspec) -> Option<()> {
        for changed in self.changes(spec)?.into_iter().filter(|changed| changed.slot.staged) {
            let tracked = self.is_in_head(&changed.path);
            self.set_slot(&changed.path, Slot { tracked, ..Slot::default() });
        }
        Some(())
    }

    pub(super) fn is_in_head(&self, path: &Path) -> bool {
        self.story.committed.get(&self.root.join(path)) == Some(&true)
            || self.index.as_ref().is_some_and(|repo| {
                repo.staged()
                    .and_then(|staged| staged.get(path).map(Option::is_some))
                    .unwrap_or_else(|| repo.indexed(path).is_some())
            })
    }

    /// As `reset --hard` does, in submodules too if that is asked for.
    pub(super) fn discard_all(&mut self, args: &Args<'_>, commit: Option<ObjectId>) -> Option<()> {
        self.discard(&Pathspec::default(), Discard::hard(commit))?;
        let recurses = args.has("--recurse-submodules") || self.switch_setting("submodule.recurse") == Some(true);
        if recurses && !args.has("--no-recurse-submodules") {
            self.reset_submodules(&Pathspec::default());
        }
        Some(())
    }

    pub(super) fn discard(&mut self, spec: &Pathspec, how: Discard) -> Option<()> {
        let unlike = match (&self.index, how.source) {
            (Some(repo), Source::Commit(Some(commit))) => repo.unlike_commit(Some(commit)).map(Some),
            _ => Some(None),
        };
        let Some((changes, unlike)) = self.changes(spec).zip(unlike) else {
            self.unreadable();
            return None;
        };
        let is_edited: BTreeSet<_> = changes.iter().filter(|it| it.edited).map(|it| it.path.clone()).collect();
        let mut paths: BTreeSet<_> = changes.into_iter().map(|changed| changed.path).collect();
        paths.extend(unlike.iter().flat_map(|unlike| unlike.keys()).filter(|path| spec.matches(path)).cloned());
        let is_mid_operation = !paths.is_empty() && self.index.as_ref().is_some_and(|repo| repo.is_mid_operation());
        let (mut lost, mut doubtful) = (Vec::new(), Vec::new());
        for path in paths {
            let edited = is_edited.contains(&path);
            let indexed = self.index.as_ref().and_then(|repo| repo.indexed(&path));
            let conflicted = indexed.as_ref().is_some_and(|it| it.conflicted);
            if indexed.is_some_and(|it| it.left_alone)
                || how.spares_edits && edited && !conflicted
                || matches!(how.source, Source::Index) && !edited
            {
                continue;
            }
            // What a merge has put there, the merge can put there again.
            let is_from_merge = conflicted || is_mid_operation && !edited && self.is_tracked(&path);
            let list = if how.mild || is_from_merge || self.is_backed_up(&path) { &mut doubtful } else { &mut lost };
            list.extend(self.replace(&path, how, unlike.as_ref()));
        }
        self.lose_files("git-discard", &lost);
        self.lose_files("uncommitted-file", &doubtful);
        self.may_add_files();
        Some(())
    }

    /// Whether the command has put the file's edits somewhere else, as a copy or in a patch.
    fn is_backed_up(&self, path: &Path) -> bool {
        let header = format!("\n+++ b/{}\n", path.display());
        let holds_it = |patch: &str| patch.starts_with(UNCOMMITTED[0]) && patch.contains(&header);
        let is_patch = |(at, entry): (&Path, Option<&Entry>)| {
            entry.as_ref().and_then(|it| it.written.as_deref()).is_some_and(holds_it) && !self.disk().is_doubtful(at)
        };
        let mut written = self.disk().changes_below(Path::new("/")).take(MAX_BACKUPS_SOUGHT);
        (self.disk().copy_of(&self.root.join(path)).is_some() || written.any(is_patch)) && !self.slot(path).staged
    }

    /// Replaces one path, and gives the real file whose content is lost by that.
    fn replace(&mut self, path: &Path, how: Discard, unlike: Option<&Rc<Differences>>) -> Option<PathBuf> {
        let (at, slot) = (self.root.join(path), self.slot(path));
        let is_touched = self.story.slots.contains_key(&at);
        let indexed = self.index.as_ref().and_then(|repo| repo.indexed(path)?.content);
        let blob = unlike.and_then(|unlike| unlike.get(path).copied().unwrap_or(indexed));
        let is_in_source = if unlike.is_some() { blob.is_some() } else { slot.tracked };
        if !(is_in_source || how.removes && slot.tracked) {
            return None;
        }
        let in_the_way = at
            .ancestors()
            .take_while(|it| *it != self.root)
            .find(|it| self.disk().kind(it).is_some_and(|kind| (kind == Kind::Dir) == (*it == at)));
        if let Some(path) = in_the_way.filter(|it| is_in_source && !self.has_repository(it)) {
            self.emit(Effect::Delete { path, scope: Scope::Swept });
        }
        let is_unstashed = |work: &PathBuf| {
            self.story.committed.get(work) == Some(&false)
                && self.disk().entry(&at).is_some_and(|entry| entry.written.is_some())
        };
        let differs = |work: &PathBuf| is_unstashed(work) || !blob.is_some_and(|blob| repo::has_content(work, blob));
        let stays_staged = |work: &PathBuf| !how.index && is_touched && slot.work.as_ref() == Some(work);
        let working = self.work_at(path).filter(|work| differs(work) && !stays_staged(work));
        let staged =
            slot.work.clone().filter(|work| how.index && if is_touched { differs(work) } else { blob != indexed });
        if staged.is_some() {
            self.change_index();
        }
        self.keep_to_mission(&at, is_in_source);
        self.change(&at, if is_in_source { EffectKind::Overwrite } else { EffectKind::Delete });
        let is_kept_as_is = working.is_none() && self.work_at(path).is_some();
        if !how.mild
            && !is_kept_as_is
            && !self.disk().is_dir(&at)
            && (working.is_some() || slot.staged || slot.same_as.is_none())
        {
            let entry = is_in_source.then(|| Entry::new(Kind::File, Some(&text::unknown())));
            self.process.state.disk.set(&at, entry.clone());
            let slot = if how.index { Slot { tracked: is_in_source, ..Slot::default() } } else { slot };
            self.story.slots.insert(at, Slot { same_as: entry, ..slot });
        }
        working.or(staged)
    }

    /// Moves the working tree to `commit`, as git does when it would sooner fail than lose an edit.
    pub(super) fn carry_over(&mut self, commit: Option<ObjectId>) {
        let from = self.head_tip().and_then(|tip| tip.commits.first().copied());
        self.bring_in(from, commit);
    }

    /// Makes the changes between two commits. Git overwrites ignored files for that without a word.
    pub(super) fn bring_in(&mut self, from: Option<ObjectId>, to: Option<ObjectId>) {
        self.may_add_files();
        let Some((repo, to)) = self.index.clone().zip(to).filter(|(_, to)| from != Some(*to)) else { return };
        for (path, blob) in repo.between(from, to).unwrap_or_default() {
            let at = self.root.join(&path);
            if !self.is_tracked(&path)
                && blob.is_some_and(|blob| repo.is_ignored(&path, false) && !repo::has_content(&at, blob))
            {
                self.emit(Effect::Overwrite { path: &at, scope: Scope::Swept });
            }
            self.change(&at, if blob.is_some() { EffectKind::Overwrite } else { EffectKind::Delete });
        }
    }
}
