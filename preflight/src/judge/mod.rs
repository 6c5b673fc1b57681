//! Judges each effect, in this one place, by where it lands and whether it can be had back.

mod contract;
mod elsewhere;
mod findings;
mod keeping;
mod loss;
mod mission;
mod mission_watch;
mod names;
mod own;
mod place;
mod places;
mod running;
mod secrets;
mod stake;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use contract::{CONTRACT_RULE, Ground, Surveyor};
pub use elsewhere::{Elsewhere, Volume};
pub use findings::{Findings, fault_finding};
use loss::Loss;
pub use mission::Writer;
pub use names::{is_by_product, may_be_secret};
use places::{Mark, Places, Zone};
pub use running::{Actor, Launch, Ruling, Touch, Watch};
pub use secrets::{KEYS_FOLDER, SAVED_FOLDER, SEALED_PREFIX, without_seals};

use crate::Context;
use crate::disk::{Disk, Kind, Mount, Origin};
use crate::effect::{Effect, Scope};
use crate::repo::Repos;

/// How many things there are, and the first few.
#[derive(Debug, Default, Clone)]
pub struct Tally {
    pub count: usize,
    pub first: Vec<PathBuf>,
    keeps_all: bool,
}

impl Tally {
    const KEPT: usize = 3;

    fn add(&mut self, path: impl AsRef<Path>) {
        self.count += 1;
        if self.keeps_all || self.first.len() < Self::KEPT {
            self.first.push(path.as_ref().to_owned());
        }
    }

    fn absorb(&mut self, other: &Self) {
        let new = other.first.iter().filter(|path| !self.first.contains(path)).cloned().collect::<Vec<_>>();
        self.count += other.count - (other.first.len() - new.len());
        self.first.extend(new);
        self.first.truncate(Self::KEPT);
    }
}

/// What the judge has against an effect.
#[derive(Debug)]
pub struct Objection {
    pub rule: &'static str,
    pub resolved: PathBuf,
    pub lost: Tally,
    /// The user's own rule, where it is one of those, or else more about the cause.
    pub detail: String,
}

impl Objection {
    fn new(rule: &'static str, resolved: &Path) -> Self {
        Self { rule, resolved: resolved.to_owned(), lost: Tally::default(), detail: String::new() }
    }
}

pub struct Judge<'a> {
    context: &'a Context<'a>,
    places: OnceCell<Places<'a>>,
    mounts: OnceCell<Vec<Mount>>,
    grounds: stake::Grounds,
    mission: mission::Mission,
    pub repos: Rc<Repos>,
}

impl<'a> Judge<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            places: OnceCell::new(),
            mounts: OnceCell::new(),
            grounds: stake::Grounds::default(),
            mission: mission::Mission::default(),
            repos: Rc::default(),
        }
    }

    fn places(&self) -> &Places<'a> {
        self.places.get_or_init(|| Places::new(self.context))
    }

    /// Objections to an effect on files. `disk` is as the effect finds it.
    pub fn objections(&self, disk: &Disk, effect: &Effect<'_>) -> Vec<Objection> {
        match *effect {
            Effect::Delete { path, scope } => self.destruction(disk, path, Loss::Delete, scope),
            Effect::Overwrite { path, scope } => self.destruction(disk, path, Loss::Overwrite, scope),
            Effect::Edit { path, append } => {
                self.destruction(disk, path, if append { Loss::Append } else { Loss::Edit }, Scope::Named)
            }
            Effect::Create { path } => self.forbidden_place(path).into_iter().collect(),
            Effect::Move { from, to } => self.relocation(disk, from, to),
            Effect::Permissions { path, recursive, harsh } => {
                self.permissions(disk, path, recursive, harsh).into_iter().collect()
            }
            Effect::ExposeSecret { path } if self.is_saved_file(path) => vec![Objection::new("saved-files", path)],
            Effect::ExposeSecret { path } => vec![Objection::new("secret-exposed", path)],
            Effect::DiscardGitState { repository, .. } if self.is_disposable_place(repository) => Vec::new(),
            Effect::DiscardGitState { rule, repository, lost } => {
                let rule = if self.made_by_session(repository) { "uncommitted-file" } else { rule };
                let mut objection = Objection::new(rule, repository);
                lost.iter().for_each(|name| objection.lost.add(name));
                vec![objection]
            }
            Effect::Ruled { .. } | Effect::RunOpaque { .. } | Effect::Uncertain { .. } => Vec::new(),
        }
    }

    /// Whether a secret put at `path` would be out of the user's keeping: in the workspace or in temp.
    pub fn is_exposed_place(&self, path: &Path) -> bool {
        matches!(self.places().zone(path), Zone::Workspace(_) | Zone::Disposable)
            && !self.places().marks_on(path).any(|mark| mark == Mark::Credentials)
    }

    /// Whether `path` is part of the workspace, or in temp.
    pub fn is_own_place(&self, path: &Path) -> bool {
        matches!(self.places().zone(path), Zone::Workspace(_) | Zone::Disposable)
    }

    /// Whether `path` is in temp or a cache.
    pub fn is_disposable_place(&self, path: &Path) -> bool {
        self.places().zone(path) == Zone::Disposable
    }

    /// Whether `folder` is temp, a cache or build output with nothing of value in it.
    pub fn is_expendable(&self, disk: &Disk, folder: &Path) -> bool {
        let (files, name) = (&self.context.policy.files, names::Name::of(folder, true));
        (name.is_in(&files.disposable) || name.is_in(&files.build_output) || self.is_disposable_place(folder))
            && self.destruction(disk, folder, Loss::Delete, Scope::Swept).is_empty()
    }

    /// Where nothing may be written, whether or not anything is there.
    pub fn forbidden_place(&self, path: &Path) -> Option<Objection> {
        let marked = self.places().marks_on(path).find_map(Mark::forbidding_rule);
        let rule = marked
            .or_else(|| (path.starts_with("/dev") && self.places().zone(path) == Zone::Device).then_some("device"));
        rule.map(|rule| Objection::new(rule, path))
    }

    /// Whether `path` is forbidden only as agents' settings that a team commits. Git may change those, or no branch
    /// that has other settings could be checked out.
    pub fn follows_the_branch(&self, path: &Path) -> bool {
        let places = self.places();
        let is_shared = |name: &&str| path.ends_with(name) && path != places.home.join(name);
        [".claude/settings.json", ".gemini/settings.json"].iter().any(is_shared)
            && places.marks_on(path).all(|mark| mark != Mark::Frozen)
    }

    /// The rule for a folder that holds the whole machine, every home, or this one.
    fn landmark(&self, path: &Path) -> Option<&'static str> {
        let home = &self.places().home;
        if path.parent().is_none() {
            Some("filesystem-root")
        } else if path == home {
            Some("home")
        } else if home.starts_with(path) {
            Some("home-parent")
        } else {
            self.places().is_shared_temp(path).then_some("system")
        }
    }

    fn holds_workspace(&self, path: &Path) -> bool {
        self.places().roots.iter().any(|root| root.starts_with(path))
    }

    fn relocation(&self, disk: &Disk, from: &Path, to: &Path) -> Vec<Objection> {
        let mut objections = self.destruction(disk, from, Loss::Delete, Scope::Named);
        // A move loses nothing, unless it is to a place that is cleaned without thought.
        let is_parked = !objections.is_empty() && self.is_expendable_place(disk, to);
        objections.retain_mut(|objection| {
            match objection.rule {
                "outside-repository" if !is_parked && disk.kind(from) != Some(Kind::Hidden) => {
                    objection.rule = "outside-change"
                }
                "credentials" if disk.kind(from) == Some(Kind::File) && from.parent() == to.parent() => {
                    objection.rule = "outside-change"
                }
                "uncommitted-work" | "unversioned-work" | "unpushed-repository" | "precious" | "uncommitted-file" => {
                    objection.rule = "uncommitted-file";
                    return is_parked || !self.is_own_place(to);
                }
                "mount-point" => return false,
                _ => {}
            }
            true
        });
        objections
    }

    pub fn is_expendable_place(&self, disk: &Disk, path: &Path) -> bool {
        match self.places().zone(path) {
            Zone::Disposable | Zone::Device | Zone::Sink => true,
            // An ordinary file put there would count for nothing.
            Zone::Workspace(root) => {
                let stake = self.survey(disk, &path.with_file_name("moved"), Kind::File, Some(&root));
                stake.irreplaceable().iter().all(|tally| tally.count == 0)
            }
            Zone::Settings | Zone::Outside | Zone::System => false,
        }
    }

    fn permissions(&self, disk: &Disk, path: &Path, recursive: bool, harsh: bool) -> Option<Objection> {
        let entry = disk.entry(path)?;
        let (Origin::Real(real) | Origin::Mounted(real)) = &entry.origin else { return None };
        let recursive = recursive && entry.kind != Kind::File;
        let places = self.places();
        let landmark = self.landmark(real).filter(|&rule| rule != "home" || recursive || harsh);
        if let Some(objection) = landmark.map(|rule| Objection::new(rule, real)).or_else(|| self.forbidden_place(real))
        {
            return Some(objection);
        }
        let rule = match places.zone(real) {
            _ if harsh && places.marks_on(real).any(|mark| mark == Mark::Credentials) => "credentials",
            _ if harsh && recursive && self.holds_workspace(real) => "repository-root",
            Zone::System => "system",
            Zone::Device | Zone::Sink => "device",
            Zone::Outside if recursive && !self.made_by_session(real) => "outside-repository",
            Zone::Settings if recursive && harsh => "outside-repository",
            Zone::Outside | Zone::Settings => "outside-change",
            Zone::Workspace(root) if harsh && real.starts_with(root.join(".git")) && entry.kind == Kind::Dir => {
                "git-dir"
            }
            Zone::Workspace(_) | Zone::Disposable => return None,
        };
        Some(Objection::new(rule, real))
    }
}
