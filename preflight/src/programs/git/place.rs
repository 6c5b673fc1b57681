//! Finding and opening the repository that a git command is about.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Git;
use crate::arg::Arg;
use crate::disk::{Kind, Origin};
use crate::{EffectKind, text};

pub enum Missing {
    /// There is no repository, so git fails.
    Nothing,
    /// Where it is cannot be told.
    Unresolved,
}

impl Git<'_, '_> {
    /// The folder that git works in, after each `-C`. It may have holes.
    pub(super) fn folder(&mut self) -> String {
        let start = self.process.run.cwd(self.process.state);
        self.process.parsed.values("-C").fold(start, |folder, next| joined(&folder, &next.text))
    }

    /// `arg`, which git reads from its own folder, as the shell's folder would have it.
    pub(super) fn path_arg(&mut self, arg: &Arg) -> Arg {
        if self.process.parsed.has("-C") { arg.with(joined(&self.folder(), &arg.text)) } else { arg.clone() }
    }

    pub(super) fn locate(&mut self, text: &str) -> Option<PathBuf> {
        let path = joined(&self.folder(), text);
        self.process.run.locate(self.process.state, &path, true)
    }

    fn chosen(&mut self, option: &str, variable: &str) -> Result<Option<PathBuf>, Missing> {
        let given = self.process.parsed.text(option).map(str::to_owned);
        let given = given.or_else(|| self.process.run.exported(self.process.state, variable));
        given.map(|text| self.locate(&text).ok_or(Missing::Unresolved)).transpose()
    }

    pub(super) fn has_repository(&self, folder: &Path) -> bool {
        let (disk, dot_git) = (self.disk(), folder.join(".git"));
        disk.entry(&dot_git).is_some_and(|entry| {
            entry.kind != Kind::Dir || entry.origin == Origin::New || disk.kind(&dot_git.join("HEAD")).is_some()
        })
    }

    /// Finds the working tree's root, and gives the git folder. Nothing is opened.
    pub(super) fn discover(&mut self) -> Result<PathBuf, Missing> {
        self.cwd = self.locate(".").ok_or(Missing::Unresolved)?;
        if self.disk().exists(&self.cwd) == Some(false) {
            return Err(Missing::Nothing);
        }
        let is_bare =
            |folder: &Path| ["HEAD", "objects", "refs"].iter().all(|it| self.disk().kind(&folder.join(it)).is_some());
        let found = self.cwd.ancestors().find_map(|folder| {
            let git_dir = if self.has_repository(folder) {
                folder.join(".git")
            } else {
                is_bare(folder).then(|| folder.to_owned())?
            };
            Some((git_dir, folder.to_owned()))
        });
        let (git_dir, root) = match self.chosen("--git-dir", "GIT_DIR")? {
            Some(git_dir) => self.disk().kind(&git_dir).map(|_| (git_dir, self.cwd.clone())),
            None => found,
        }
        .ok_or(Missing::Nothing)?;
        self.root = self.chosen("--work-tree", "GIT_WORK_TREE")?.unwrap_or(root);
        Ok(git_dir)
    }

    /// Opens the repository for a step that loses nothing, if the rest of the command turns out to depend on it.
    pub(super) fn open_for_step(&mut self) -> Option<()> {
        if self.before.is_none() && !self.process.run.wants_detail() {
            self.process.state.disk.git.skipped = true;
            return None;
        }
        self.open_if_known()
    }

    /// Opens the repository to work out what a read prints, if that turns out to matter.
    pub(super) fn open_for_output(&mut self) -> Option<()> {
        (self.process.state.output.is_captured() && self.process.run.wants_detail()).then(|| self.open_if_known())?
    }

    /// Opens the repository, for something that is harmless where there is no telling which one is meant.
    pub(super) fn open_if_known(&mut self) -> Option<()> {
        self.try_open().ok()
    }

    /// Opens the repository for something that may lose work.
    pub(super) fn open(&mut self) -> Option<()> {
        match self.try_open() {
            Err(Missing::Unresolved) if self.root.as_os_str().is_empty() => self.unresolved("which repository it is"),
            Err(Missing::Unresolved) => self.unreadable(),
            opened => return opened.ok(),
        }
        None
    }

    pub(super) fn unreadable(&mut self) {
        if !self.process.run.judge.is_disposable_place(&self.root) {
            let cause = self.root.to_string_lossy();
            self.process.run.uncertain("git-unreadable", EffectKind::DiscardGitState, &cause, self.process.spelling);
        }
    }

    fn try_open(&mut self) -> Result<(), Missing> {
        if self.before.is_some() {
            return Ok(());
        }
        if self.disk().git.skipped && self.process.run.need_detail() || !self.process.run.spend(100) {
            return Err(Missing::Nothing);
        }
        let git_dir = self.discover()?;
        let entry = self.disk().entry(&git_dir).ok_or(Missing::Nothing)?;
        let repos = &self.process.run.judge.repos;
        if let Some(real) = entry.origin.path() {
            let root = self.disk().entry(&self.root).and_then(|entry| entry.origin.path().map(Path::to_owned));
            let root = root.as_deref().unwrap_or(&self.root);
            self.history = Some(repos.at(real, root).ok_or(Missing::Unresolved)?);
            self.index.clone_from(&self.history);
            // A copy of a linked working tree still shares the original's refs.
            self.is_original = !matches!(entry.origin, Origin::Copy(_)) || entry.kind == Kind::File;
        } else if let Some(main) = entry.written.as_deref().and_then(|text| text.strip_prefix(super::trees::LINK)) {
            self.history = repos.around(Path::new(main)).filter(|repo| repo.root == Path::new(main));
            self.is_original = self.history.is_some();
        }
        self.common_dir = self.history.as_ref().filter(|_| self.is_original).map_or(git_dir, |repo| repo.common_dir());
        let count = self.disk().git.stories.len();
        if count > 0 {
            let chosen = self.process.run.choose(count);
            let steps = &mut self.process.state.disk.git;
            self.story = chosen.map_or_else(|| steps.blurred(), |index| (*steps.stories[index]).clone());
            steps.stories = vec![Rc::new(self.story.clone())];
        }
        self.before = Some(self.disk().clone());
        Ok(())
    }
}

fn joined(folder: &str, path: &str) -> String {
    if path.starts_with(|c| c == '/' || text::is_open(c)) { path.to_owned() } else { format!("{folder}/{path}") }
}
