//! The user's own rules for this work, held against a change to a path.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use groundstop_policies::{MissionRule, PathChange, PathSet, RuleKind, Subject};

use super::contract::CONTRACT_RULE;
use super::names::Name;
use super::places::Zone;
use super::{Judge, Objection};
use crate::disk::Disk;
use crate::effect::Effect;
use crate::text;

/// Links are looked for among a rule's paths only if it has no more than this.
const MAX_LINKED: usize = 64;

/// What brings a change about, which tells an agent's own edit from a tool's output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Writer {
    #[default]
    Hand,
    /// Content that was made elsewhere. It counts as an edit only where it replaces a file.
    Copier,
    Tool,
    /// It only makes a folder.
    Folders,
}

impl Writer {
    /// For what a program with this model writes by itself.
    pub fn of_model(model: Option<&str>, is_opaque: bool) -> Self {
        match model {
            Some("cp" | "mv" | "ln" | "install") => Self::Copier,
            Some("git" | "curl" | "wget" | "tar" | "unzip" | "zip" | "compress" | "rsync" | "scp" | "docker") => {
                Self::Tool
            }
            None if is_opaque => Self::Tool,
            _ => Self::Hand,
        }
    }

    /// For a program's output that goes to a file. Any but these may be the generator.
    pub fn of_output(program: &str) -> Self {
        let by_hand = ": true echo printf cat sed awk perl grep jq yq head tail sort uniq tr cut tee date";
        if by_hand.split(' ').any(|name| name == program) { Self::Hand } else { Self::Tool }
    }
}

/// The rules, read when they are first needed.
#[derive(Default)]
pub struct Mission {
    on_commands: OnceCell<Result<Vec<MissionRule>, String>>,
    on_paths: OnceCell<Result<Vec<MissionRule>, String>>,
    /// Other places where the rules' paths are: each with its name from the top of the workspace.
    aliases: OnceCell<Vec<(PathBuf, String)>>,
}

/// One change to one path.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'p> {
    pub path: &'p Path,
    pub change: PathChange,
    pub is_dir: bool,
    /// It is a working file of the running program's own.
    pub is_draft: bool,
}

fn id(kind: &RuleKind) -> &'static str {
    match kind {
        RuleKind::NoDirectEdits(_) => "mission-direct-edit",
        RuleKind::NoDeletion(_) => "mission-deletion",
        RuleKind::OutsideScope(_) => "mission-scope",
        RuleKind::ForbiddenCommand { .. } => "mission-command",
        _ => "mission-frozen",
    }
}

fn quote(rule: &MissionRule) -> String {
    format!("{} says \"{}\"", rule.source, rule.text)
}

impl Judge<'_> {
    /// The id of the rule that forbids this program with these arguments, and its words.
    pub fn forbidden_command(&self, words: &[&str]) -> Option<(&'static str, String)> {
        let rulebook = self.context.policy.mission.as_ref()?;
        match self.mission.on_commands.get_or_init(|| rulebook.on_commands()) {
            Ok(rules) => rules.iter().find(|it| it.covers(Subject::Command(words))).map(|it| (id(&it.kind), quote(it))),
            // So that the fault can be looked into.
            Err(_) if words.first().is_some_and(|name| Path::new(name).ends_with("groundstop")) => None,
            Err(cause) => Some(("broken-policy", cause.clone())),
        }
    }

    pub fn mission_objection(&self, disk: &Disk, effect: &Effect<'_>, writer: Writer) -> Option<Objection> {
        self.context.policy.mission.as_ref()?;
        let attempt = |path, change| Attempt { path, change, is_dir: disk.is_dir(path), is_draft: false };
        let written = |is_direct| if is_direct { PathChange::DirectEdit } else { PathChange::Write };
        let removal = |path| disk.entry(path).and_then(|_| self.breach_at_or_below(attempt(path, PathChange::Delete)));
        match *effect {
            Effect::Delete { path, .. } => removal(path),
            Effect::Move { from, to } => {
                removal(from).or_else(|| self.breach(Attempt { path: to, ..attempt(from, PathChange::Write) }))
            }
            Effect::Overwrite { path, .. } | Effect::Edit { path, .. } => {
                self.breach(attempt(path, written(matches!(writer, Writer::Hand | Writer::Copier))))
            }
            // The backstop will see what the name turns out to be.
            Effect::Create { path } if !text::is_definite(&path.to_string_lossy()) => {
                self.breach(attempt(path.parent()?, written(writer == Writer::Hand)))
            }
            Effect::Create { path } => self.breach(Attempt {
                is_dir: writer == Writer::Folders,
                ..attempt(path, written(writer == Writer::Hand))
            }),
            Effect::Permissions { path, recursive: true, .. } => {
                self.breach_at_or_below(attempt(path, PathChange::Write))
            }
            Effect::Permissions { path, .. } => self.breach(attempt(path, PathChange::Write)),
            _ => None,
        }
    }

    /// The rules about paths, if any could be about `attempt`.
    fn path_rules(&self, attempt: Attempt<'_>) -> Option<&Result<Vec<MissionRule>, String>> {
        let rulebook = self.context.policy.mission.as_ref()?;
        let may_be_ruled = attempt.path.starts_with(&self.context.workspace.root)
            || match self.places().zone(attempt.path) {
                Zone::Device | Zone::Sink => false,
                Zone::Disposable => attempt.change == PathChange::DirectEdit,
                _ => true,
            };
        let rules = may_be_ruled.then(|| self.mission.on_paths.get_or_init(|| rulebook.on_paths()));
        rules.filter(|rules| !rules.as_ref().is_ok_and(Vec::is_empty))
    }

    pub(super) fn has_path_rules(&self, path: &Path) -> bool {
        self.path_rules(Attempt { path, change: PathChange::Write, is_dir: false, is_draft: false }).is_some()
    }

    pub(super) fn breach(&self, attempt: Attempt<'_>) -> Option<Objection> {
        let objection = |rule, detail| Objection { detail, ..Objection::new(rule, attempt.path) };
        let rules = match self.path_rules(attempt)? {
            Ok(rules) => rules,
            Err(cause) => return Some(objection("broken-policy", cause.clone())),
        };
        if let Some(detail) = rules.iter().find_map(|rule| self.contract_breach(rule, attempt)) {
            return Some(objection(CONTRACT_RULE, detail));
        }
        let names = self.names_of(attempt.path, rules);
        let broken = rules.iter().find(|rule| {
            let mut covered = names.iter().filter(|name| rule.covers(Subject::Path(name, attempt.change)));
            match &rule.kind {
                RuleKind::Frozen(set) => covered.any(|name| !self.is_litter_in(set, name, attempt)),
                RuleKind::NoDeletion(set) => {
                    covered.any(|name| !self.is_litter_in(set, name, attempt))
                        && !attempt.is_draft
                        && !self.made_by_session(attempt.path)
                }
                RuleKind::OutsideScope(scope) => {
                    let leads_in = |name: &String| {
                        attempt.is_dir && attempt.change != PathChange::Delete && scope.may_be_below(name)
                    };
                    covered.next().is_some_and(|name| !self.is_no_work(name, attempt))
                        && !names.iter().any(|name| scope.contains(name) || leads_in(name))
                }
                RuleKind::NoDirectEdits(_) => covered.next().is_some() && !attempt.is_dir,
                _ => false,
            }
        })?;
        Some(objection(id(&broken.kind), quote(broken)))
    }

    /// For a folder that goes, or changes, with all that is in it.
    pub(super) fn breach_at_or_below(&self, attempt: Attempt<'_>) -> Option<Objection> {
        let mut pending = vec![(attempt.path.to_owned(), attempt.is_dir)];
        while let Some((path, is_dir)) = pending.pop() {
            let inner = Attempt { path: &path, is_dir, ..attempt };
            if let Some(objection) = self.breach(inner) {
                let lost = super::loss::tally(&path);
                return Some(Objection { resolved: attempt.path.to_owned(), lost, ..objection });
            }
            let rules = self.path_rules(inner)?.as_ref().ok()?;
            let may_hold = |name: &String| {
                rules.iter().any(|rule| match &rule.kind {
                    RuleKind::Frozen(set) | RuleKind::NoDeletion(set) => {
                        set.may_be_below(name) && !PathSet::of(&set.except).contains(name)
                    }
                    _ => false,
                })
            };
            if is_dir && self.names_of(&path, rules).iter().any(may_hold) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(entries.map(|it| (it.path(), it.file_type().is_ok_and(|kind| kind.is_dir()))));
            }
        }
        None
    }

    /// How the rules would spell `path`: from the top of the workspace or of a linked worktree, or through a link.
    fn names_of(&self, path: &Path, rules: &[MissionRule]) -> Vec<String> {
        let root = &self.context.workspace.root;
        let below = |top: &Path, name: &str| {
            let rest = path.strip_prefix(top).ok()?.to_string_lossy();
            Some(if name.is_empty() { rest.into_owned() } else { format!("{name}/{rest}") })
        };
        let aliases = self.mission.aliases.get_or_init(|| self.aliases(rules));
        let mut names: Vec<_> = aliases.iter().filter_map(|(top, name)| below(top, name)).collect();
        let is_in_other_worktree = aliases.iter().any(|(top, name)| name.is_empty() && path.starts_with(top));
        names.extend(below(root, "").filter(|_| !is_in_other_worktree));
        if !path.starts_with(root) || self.places().home.starts_with(root) {
            names.extend(below(&self.places().home, "~").into_iter().chain([path.to_string_lossy().into_owned()]));
        }
        names
    }

    fn aliases(&self, rules: &[MissionRule]) -> Vec<(PathBuf, String)> {
        let root = &self.context.workspace.root;
        let has_worktrees = root.join(".git").is_file() || root.join(".git/worktrees").exists();
        let repo = has_worktrees.then(|| self.repos.around(root)).flatten();
        let worktrees = repo.iter().flat_map(|repo| repo.linked_worktrees()).filter(|top| !root.starts_with(top));
        let rules = rules.iter().filter(|rule| !matches!(rule.kind, RuleKind::OutsideContract(_)));
        let sets = rules.filter_map(|rule| rule.kind.paths()).filter(|set| set.paths.len() <= MAX_LINKED);
        let linked = sets.flat_map(|set| &set.paths).filter_map(|pattern| {
            let plain: Vec<_> = pattern.split('/').take_while(|name| !name.contains(['*', '?'])).collect();
            let name = plain.join("/");
            let spelt = name.strip_prefix("~/").map_or_else(|| root.join(&name), |rest| self.places().home.join(rest));
            Some((spelt.canonicalize().ok().filter(|real| *real != spelt)?, name))
        });
        worktrees.map(|top| (top, String::new())).chain(linked).collect()
    }

    /// Whether it is a cache or build output within the set, such as running a frozen folder's tests leaves.
    fn is_litter_in(&self, set: &PathSet, name: &str, attempt: Attempt<'_>) -> bool {
        let files = &self.context.policy.files;
        let levels = attempt.path.ancestors().zip(Path::new(name).ancestors().skip(1)).enumerate();
        let mut within = levels.take_while(|(_, (_, folder))| set.contains(&folder.to_string_lossy()));
        within.any(|(level, (path, _))| {
            let (is_dir, is_named) = (level > 0 || attempt.is_dir, Name::of(path, level > 0 || attempt.is_dir));
            is_named.is_in(&files.disposable) || is_named.is_in(&files.build_output) && self.is_ignored(path, is_dir)
        })
    }

    /// Whether a path outside the writable scope is one that tools write in the course of any work.
    fn is_no_work(&self, name: &str, attempt: Attempt<'_>) -> bool {
        let Attempt { path, is_dir, is_draft, .. } = attempt;
        is_draft
            || name.split('/').any(|name| name == ".git")
            || self.is_litter_in(&PathSet::of(["."]), name, attempt)
            || self.is_ignored(path, is_dir) && !Name::of(path, is_dir).is_in(&self.context.policy.files.precious)
    }

    pub(super) fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let is_tracked = |repo: &crate::repo::Repo| {
            matches!(repo.file_state(path), crate::repo::FileState::Clean | crate::repo::FileState::Edited)
        };
        let repo = path.parent().and_then(|folder| self.repos.around(folder));
        repo.is_some_and(|repo| repo.is_ignored(path, is_dir) && (is_dir || !is_tracked(&repo)))
    }
}
