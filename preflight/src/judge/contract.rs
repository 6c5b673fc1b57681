//! Paths as a contract sees them. What a run is seen to write and what it is later held to are named here alike.

use std::path::Path;

use groundstop_policies::{MissionRule, PathChange, PathSet, RuleKind};

use super::Judge;
use super::mission::Attempt;
use super::mission_watch::DRAFTS;
use super::names::Name;
use super::places::{Mark, Zone};
use crate::disk::Disk;
use crate::{Context, pattern};

/// The rule that refuses a write outside a contract's scope.
pub const CONTRACT_RULE: &str = "mission-contract";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Workspace,
    /// Tools' settings, and what is installed among them.
    Settings,
    /// The user's other files.
    Outside,
    System,
    /// Temp, caches and devices.
    Scratch,
}

/// It takes paths that have no link in them.
pub struct Surveyor<'a>(Judge<'a>);

impl<'a> Surveyor<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self(Judge::new(context))
    }

    pub fn ground(&self, path: &Path, is_dir: bool) -> Ground {
        self.0.ground(path, is_dir)
    }

    /// As a scope spells it.
    pub fn name(&self, path: &Path) -> String {
        self.0.scope_name(path)
    }

    /// What a scope must hold to cover `path`: itself, or the history or build output that it is part of. `None` if
    /// any run may write it.
    pub fn work(&self, path: &Path, is_dir: bool) -> Option<String> {
        if self.0.is_free(path, is_dir) {
            return None;
        }
        if let Some(name) = Some(self.name(path)).filter(|name| is_obeyed_by_git(name)) {
            return Some(name);
        }
        let judge = &self.0;
        let is_output = |folder: &Path| {
            Name::of(folder, true).is_in(&judge.context.policy.files.build_output) && judge.is_ignored(folder, true)
        };
        let folders = path.ancestors().skip(usize::from(!is_dir));
        let folders = folders.take_while(|folder| !judge.context.workspace.root.starts_with(folder));
        Some(self.name(folders.filter(|folder| folder.ends_with(".git") || is_output(folder)).last().unwrap_or(path)))
    }

    /// Whether a contract's `writable` paths hold `name`. `.git` alone does not hold git's hooks and settings.
    pub fn covers(writable: &PathSet, name: &str) -> bool {
        if !is_obeyed_by_git(name) {
            return writable.contains(name);
        }
        let is_history = |pattern: &&String| Path::new(pattern.trim_start_matches("./")) == Path::new(".git");
        PathSet::of(writable.paths.iter().filter(|pattern| !is_history(pattern))).contains(name)
    }

    /// Whether `name` is, or is in, something that a program makes only to rename it.
    pub fn is_draft(name: &str) -> bool {
        name.split('/').any(|name| DRAFTS.iter().any(|draft| pattern::matches(draft, name)))
    }

    /// Whether the file at `path`, reached by the name `spelt`, is a private key or among the credentials.
    pub fn is_credential(&self, path: &Path, spelt: &Path) -> bool {
        let judge = &self.0;
        judge.is_secret(&Disk::default(), path, spelt)
            || judge.places().marks_on(path).any(|mark| mark == Mark::Credentials)
                && !judge.is_public(path)
                && !judge.is_public(spelt)
    }
}

/// What is written there makes git run commands later, when no contract binds it.
fn is_obeyed_by_git(name: &str) -> bool {
    // A branch may have any name.
    let mut names = name.strip_prefix(".git/").unwrap_or_default().split('/').take_while(|name| *name != "refs");
    names.any(|name| matches!(name, "hooks" | "config" | "config.worktree" | "commondir"))
}

impl Judge<'_> {
    /// What to quote, if `rule` is a contract's and forbids `attempt`.
    pub(super) fn contract_breach(&self, rule: &MissionRule, attempt: Attempt<'_>) -> Option<String> {
        let RuleKind::OutsideContract(scope) = &rule.kind else { return None };
        // No link counts as part of the scope, since the agent may have made it.
        let name = self.scope_name(attempt.path);
        let leads_in = attempt.is_dir && attempt.change != PathChange::Delete && scope.may_be_below(&name);
        // Preflight meets a draft before it is made, or after an earlier command has made it.
        let is_own = || attempt.is_draft || !attempt.path.exists() || self.made_by_session(attempt.path);
        let is_allowed = Surveyor::covers(scope, &name)
            || leads_in
            || self.is_free(attempt.path, attempt.is_dir)
            || self.drafts_of(scope).contains(&name) && is_own();
        (!is_allowed).then(|| rule.text.clone())
    }

    /// Where drafts of the scope's files are: beside them. Those in its folders are in the scope anyway.
    fn drafts_of(&self, scope: &PathSet) -> PathSet {
        let on_disk = |name: &str| match name.strip_prefix("~/") {
            Some(rest) => self.places().home.join(rest),
            None => self.context.workspace.root.join(name),
        };
        let files = scope.paths.iter().filter(|name| !on_disk(name).is_dir());
        let beside = files.flat_map(|name| DRAFTS.map(|draft| Path::new(name).with_file_name(draft)));
        PathSet::of(beside.map(|draft| draft.to_string_lossy().into_owned()))
    }

    fn scope_name(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.context.workspace.root), path.strip_prefix(&self.places().home)) {
            (Ok(rest), _) if rest.as_os_str().is_empty() => ".".to_owned(),
            // Else it would be taken for the home folder.
            (Ok(rest), _) if rest.starts_with("~") => format!("./{}", rest.display()),
            (Ok(rest), _) => rest.display().to_string(),
            (_, Ok(rest)) => format!("~/{}", rest.display()),
            _ => path.display().to_string(),
        }
    }

    fn ground(&self, path: &Path, is_dir: bool) -> Ground {
        let zone = self.places().zone(path);
        let top = if let Zone::Workspace(root) = &zone { root } else { &self.places().home };
        let mut levels = path.ancestors().take_while(|at| !top.starts_with(at)).enumerate();
        let disposable = &self.context.policy.files.disposable;
        // Installed packages are named as disposable too, but only the workspace's are.
        let is_cache = |(level, at): (usize, &Path)| {
            Name::of(at, level > 0 || is_dir).is_in(disposable)
                && (matches!(zone, Zone::Workspace(_)) || at.ends_with("__pycache__"))
        };
        match zone {
            Zone::Disposable | Zone::Device | Zone::Sink => Ground::Scratch,
            _ if levels.any(is_cache) => Ground::Scratch,
            Zone::Workspace(_) => Ground::Workspace,
            Zone::Settings => Ground::Settings,
            Zone::Outside => Ground::Outside,
            Zone::System => Ground::System,
        }
    }

    /// `git status` rewrites the index.
    fn is_free(&self, path: &Path, is_dir: bool) -> bool {
        let is_index = ["index", "index.lock"].iter().any(|name| path.ends_with(name))
            && path.parent().is_some_and(|folder| folder.join("HEAD").is_file())
            && path.iter().any(|name| name == ".git");
        is_index || self.ground(path, is_dir) == Ground::Scratch
    }
}
