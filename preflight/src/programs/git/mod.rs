//! `git`, judged against the real tree, index and refs, and what earlier steps did to them.
//!
//! Reads never open the repository. Steps that lose nothing, such as `add` and `commit`, are worked out only when
//! something later in the command depends on them.

mod branches;
mod checkout;
mod clean;
mod discard;
mod files;
mod history;
mod output;
mod pathspec;
mod place;
mod push;
mod record;
mod refs;
mod settings;
mod stash;
mod trees;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Parsed, Process};
use crate::arg::Arg;
use crate::disk::Disk;
use crate::effect::Effect;
use crate::eval::Status;
use crate::file_name;
use crate::repo::{Repo, Story};
use crate::{EffectKind, text};

/// One run of git. The fields about the repository are filled in when it is opened.
struct Git<'r, 'a> {
    process: Process<'r, 'a>,
    cwd: PathBuf,
    /// Of the working tree.
    root: PathBuf,
    /// The folder that holds the refs.
    common_dir: PathBuf,
    /// `None` for a repository that the command makes.
    history: Option<Rc<Repo>>,
    /// The same, unless the command makes this working tree.
    index: Option<Rc<Repo>>,
    /// The repository was there before the command, and is no copy.
    is_original: bool,
    story: Story,
    /// The disk before this run, once the repository is open.
    before: Option<Disk>,
}

/// A subcommand's arguments.
struct Args<'s> {
    name: &'s str,
    parsed: Parsed,
    /// How many operands come before `--`, if it is there.
    dashes: Option<usize>,
}

impl std::ops::Deref for Args<'_> {
    type Target = Parsed;

    fn deref(&self) -> &Parsed {
        &self.parsed
    }
}

impl Args<'_> {
    fn word(&self, position: usize) -> Option<&str> {
        self.operands.get(position).map(|arg| arg.text.as_str())
    }

    fn is_dry_run(&self) -> bool {
        self.last_of(&["--dry-run", "--no-dry-run"]) == Some("--dry-run")
    }
}

/// A subcommand's table of options, and its model. `None` from a model is a status that is not known.
type Subcommand = (&'static [&'static str], fn(&mut Git<'_, '_>, &Args<'_>) -> Option<Status>);

fn subcommand(name: &str) -> Option<Subcommand> {
    Some(match name {
        "add" | "stage" => record::ADD,
        "am" | "cherry-pick" | "merge" | "pull" | "rebase" | "revert" => record::INTEGRATE,
        "apply" => record::APPLY,
        "archive" | "format-patch" => output::ARCHIVE,
        "bisect" => trees::BISECT,
        "branch" => branches::BRANCH,
        "checkout" => checkout::CHECKOUT,
        "checkout-index" => discard::CHECKOUT_INDEX,
        "clean" => clean::CLEAN,
        "clone" => trees::CLONE,
        "commit" => record::COMMIT,
        "config" => settings::CONFIG,
        "describe" | "hash-object" | "merge-base" | "rev-list" | "write-tree" | "commit-tree" => output::NAME,
        "diff" | "diff-files" | "diff-index" => output::DIFF,
        "fetch" => branches::FETCH,
        "filter-branch" | "filter-repo" => history::FILTER,
        "for-each-ref" => output::FOR_EACH_REF,
        "gc" | "prune" | "repack" => history::PRUNE,
        "grep" => output::GREP,
        "init" => trees::INIT,
        "log" | "show" => output::LOG,
        "ls-files" => output::LS_FILES,
        "mv" => clean::MV,
        "push" => push::PUSH,
        "read-tree" => discard::READ_TREE,
        "reflog" => history::REFLOG,
        "remote" => settings::REMOTE,
        "reset" => discard::RESET,
        "restore" => checkout::RESTORE,
        "rev-parse" => output::REV_PARSE,
        "rm" => clean::RM,
        "stash" => stash::STASH,
        "status" => output::STATUS,
        "submodule" => trees::SUBMODULE,
        "switch" => checkout::SWITCH,
        "symbolic-ref" => output::SYMBOLIC_REF,
        "tag" => branches::TAG,
        "update-ref" => branches::UPDATE_REF,
        "worktree" => trees::WORKTREE,
        "annotate" | "blame" | "bundle" | "cat-file" | "check-attr" | "check-ignore" | "check-ref-format"
        | "cherry" | "count-objects" | "diff-tree" | "fsck" | "help" | "ls-remote" | "ls-tree" | "merge-tree"
        | "name-rev" | "notes" | "patch-id" | "range-diff" | "shortlog" | "show-branch" | "show-ref"
        | "update-index" | "var" | "verify-commit" | "verify-pack" | "verify-tag" | "version" | "whatchanged" => {
            (&[], |_, _| None)
        }
        _ => return None,
    })
}

pub fn git(process: &mut Process<'_, '_>) -> Status {
    let Some((name, rest)) = process.parsed.operands.split_first() else { return process.print_unknown() };
    if let Some(failed) = process.state.disk.if_failed.take() {
        process.state.disk.join(&failed);
    }
    let mut git = Git {
        process: Process { run: &mut *process.run, state: &mut *process.state, ..*process },
        cwd: PathBuf::new(),
        root: PathBuf::new(),
        common_dir: PathBuf::new(),
        history: None,
        index: None,
        is_original: false,
        story: Story::default(),
        before: None,
    };
    let Some((options, model)) = subcommand(&name.text) else { return git.alias(name, rest) };
    let dashes = rest.iter().position(|arg| arg.text == "--");
    let dashes = dashes.map(|at| Parsed::new(options, false, &rest[..at]).operands.len());
    let args = Args { name: &name.text, parsed: Parsed::new(options, false, rest), dashes };
    let is_help = args.has("--help") || matches!(rest, [only] if only.text == "-h");
    let status = if is_help { None } else { model(&mut git, &args) };
    if git.before.is_some() {
        git.process.state.disk.git.stories = vec![Rc::new(git.story)];
    }
    status.unwrap_or_else(|| process.print_unknown())
}

impl Git<'_, '_> {
    fn disk(&self) -> &Disk {
        &self.process.state.disk
    }

    fn emit(&mut self, effect: Effect<'_>) {
        self.process.run.emit(&self.process.state.disk, effect, self.process.spelling);
    }

    /// Reports that `lost` could not be had back from this repository.
    fn lose_history(&mut self, rule: &'static str, lost: &[String]) {
        if self.is_original && !lost.is_empty() {
            let folder = self.common_dir.clone();
            let repository = folder.parent().filter(|_| folder.ends_with(".git")).unwrap_or(&folder);
            self.emit(Effect::DiscardGitState { rule, repository, lost });
        }
    }

    /// Reports that what these real files hold would be lost.
    fn lose_files(&mut self, rule: &'static str, files: &[PathBuf]) {
        let judge = self.process.run.judge;
        // Work that was moved into a throwaway repository is still work.
        let is_throwaway = !files.is_empty() && judge.is_disposable_place(&self.root);
        let moved_in =
            files.iter().find(|file| is_throwaway && !file.starts_with(&self.root) && !judge.is_disposable_place(file));
        let repository = moved_in.unwrap_or(&self.root).clone();
        let lost: Vec<_> = files.iter().map(|file| file.to_string_lossy().into_owned()).collect();
        if !lost.is_empty() {
            self.emit(Effect::DiscardGitState { rule, repository: &repository, lost: &lost });
        }
    }

    /// Git changes the file at `path`, whether or not that loses anything.
    fn change(&mut self, path: &Path, effect: EffectKind) {
        let judge = &self.process.run.judge;
        if judge.forbidden_place(path).is_some() && !judge.follows_the_branch(path) {
            self.emit(Effect::Overwrite { path, scope: crate::effect::Scope::Swept });
        }
        self.process.run.spend(1);
        self.process.run.predict_below(&self.process.state.disk, path, effect);
    }

    /// The index loses what was staged, so undo needs the index too.
    fn change_index(&mut self) {
        if let Some(index) = self.index.as_ref().and_then(|repo| repo.git_dir().join("index").canonicalize().ok()) {
            self.process.run.predict(index, EffectKind::Overwrite);
        }
    }

    /// For a file that git is told to replace or remove, and not one that only follows a change of branch.
    fn keep_to_mission(&mut self, path: &Path, stays: bool) {
        let scope = crate::effect::Scope::Swept;
        let effect = if stays { Effect::Overwrite { path, scope } } else { Effect::Delete { path, scope } };
        if self
            .process
            .run
            .judge
            .mission_objection(&self.process.state.disk, &effect, crate::judge::Writer::Tool)
            .is_some()
        {
            self.emit(effect);
        }
    }

    fn unresolved(&mut self, cause: &str) {
        self.process.run.uncertain("unresolved-target", EffectKind::DiscardGitState, cause, self.process.spelling);
    }

    /// Hooks may run, or files appear that we do not see.
    fn may_add_files(&mut self) {
        self.process.state.disk.may_have_more = true;
    }

    /// It did what the model says, and printed something.
    fn done(&mut self) -> Option<Status> {
        Some(self.process.print(&text::unknown()))
    }

    /// It did what the model says, or failed and did none of it.
    fn all_or_nothing(&mut self) -> Option<Status> {
        let mut before = self.before.clone()?;
        before.may_have_more |= self.disk().may_have_more;
        self.process.state.disk.if_failed = Some(Rc::new(before));
        None
    }

    /// Runs a command in `folder`, as git runs hooks and aliases.
    fn spawn_in(&mut self, folder: &Path, words: &[&str], variables: &[(&str, &str)]) -> Status {
        if self.before.take().is_some() {
            self.process.state.disk.git.stories = vec![Rc::new(self.story.clone())];
        }
        let command: Vec<_> = words.iter().map(|word| Arg::new(*word, self.process.spelling)).collect();
        self.process.spawn_with(&command, |run, mut state| {
            variables.iter().for_each(|(name, value)| state.variables.export(name, value));
            run.enter(state, &file_name::as_text(folder), true)
        })
    }
}
