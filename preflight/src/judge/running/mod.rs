//! The judge at run time: what becomes of one operation of a running program on one path.
//!
//! Preflight blocks a wholesale loss in the workspace. Here files come one at a time, so each is saved instead.

mod existing;
mod launches;
mod sites;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::launches::Launch;
use self::launches::Launches;
use super::Judge;
use super::names::Name;
use super::places::{Mark, Zone};
use super::stake::Footing;
use crate::disk::{Disk, Kind};
use crate::programs::is_named;
use crate::repo;
use crate::{Change, Context, Leeway, Need};

/// A larger file is not copied for each command that appends to it, or opens it in temp or a cache.
const MAX_ROUTINE_COPY_BYTES: u64 = 16 << 20;
/// Some tools that keep credentials are scripts, and run under these names.
const INTERPRETERS: [&str; 2] = ["python*", "node"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Append,
    /// Opening it to write in place.
    Edit,
    Overwrite,
    /// Renaming its own `.lock` file onto it, as git's libraries do.
    Update,
    /// Renaming something else onto it.
    Replace,
    /// Of a folder, only the empty folder itself.
    Delete,
    /// Of a folder, with all that is in it.
    MoveAway,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Go,
    /// Git holds it, or little is at risk, so it is saved only to make undo complete. If that fails, the operation goes ahead.
    SaveIfPossible,
    /// Save it first. Of a creation or a move, note it.
    Save,
    /// With the id of the rule.
    Refuse(&'static str),
}

/// The running program. It is asked about only where that matters.
pub trait Actor {
    /// The file name of its executable.
    fn name(&self) -> &str;
    /// Its working folder, if that can be seen.
    fn folder(&self) -> Option<PathBuf>;
    /// A number that no other thread has had.
    fn key(&self) -> Option<u64>;
    /// Its process, that one's parent, and so on, as far as they belong to the command.
    fn lineage(&self) -> Vec<Launch>;
}

#[derive(Clone)]
struct Site {
    zone: Zone,
    marks: Vec<Mark>,
}

struct Folder {
    site: Site,
    /// Every file in it has the same site.
    is_uniform: bool,
    footing: Option<Footing>,
    git_dir: Option<PathBuf>,
}

pub struct Watch<'a> {
    judge: Judge<'a>,
    disk: Disk,
    folders: HashMap<OsString, Rc<Folder>>,
    /// Whether each nested repository holds work that is nowhere else, as it was before anything was taken from it.
    unpushed: HashMap<PathBuf, bool>,
    /// What preflight saw the command change, and allowed.
    foreseen: BTreeSet<PathBuf>,
    made: BTreeSet<PathBuf>,
    needs: Vec<Need>,
    /// Whether the command runs code that preflight could not read.
    pub is_opaque: bool,
    launches: Launches,
    /// Where the hidden links in the home folder lead, and the links.
    aliases: OnceCell<Vec<(PathBuf, PathBuf)>>,
    /// The last refusal by one of the user's own rules.
    breach: Option<super::Objection>,
}

impl<'a> Watch<'a> {
    /// This reads nothing yet.
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            judge: Judge::new(context),
            disk: Disk::default(),
            folders: HashMap::new(),
            unpushed: HashMap::new(),
            foreseen: BTreeSet::new(),
            made: BTreeSet::new(),
            needs: Vec::new(),
            is_opaque: true,
            launches: Launches::default(),
            aliases: OnceCell::new(),
            breach: None,
        }
    }

    /// Takes in what preflight made of the next command. Jobs of earlier ones may still run, so theirs stands too.
    pub fn begin(&mut self, changes: &[Change], needs: &[Need]) {
        self.judge.mission = Default::default();
        self.judge.repos = Default::default();
        self.forget_folders();
        self.unpushed.clear();
        let earlier = std::mem::take(&mut self.made).into_iter().filter(|path| !self.judge.is_own_place(path));
        self.foreseen.extend(earlier.chain(changes.iter().map(|change| change.path.clone())));
        (self.needs, self.launches) = (needs.to_vec(), Launches::default());
    }

    pub fn has_leeway(&self, leeway: Leeway) -> bool {
        self.needs.iter().any(|need| need.leeway == leeway)
    }

    /// Where programs usually write: the workspace with its repositories, temp and caches.
    pub fn open_places(&self, with_system: bool) -> Vec<PathBuf> {
        let places = self.judge.places();
        let is_open = |zone: &Zone| match zone {
            Zone::Workspace(_) | Zone::Disposable => true,
            Zone::System => with_system,
            Zone::Settings | Zone::Outside | Zone::Device | Zone::Sink => false,
        };
        let linked = places.roots.iter().filter(|root| root.join(".git").is_file());
        places.bases(is_open).map(Path::to_owned).chain(linked.filter_map(|root| repo::common_dir(root))).collect()
    }

    /// Whether `path` is among the user's or the system's files, where later commands may change only what they know.
    pub fn is_outside(&mut self, path: &Path) -> bool {
        let (folder, site) = self.locate(path);
        matches!(site.zone, Zone::Outside | Zone::System) && folder.git_dir.is_none()
    }

    pub fn is_made(&self, path: &Path) -> bool {
        self.made.contains(path)
    }

    /// Rules on something new at `path`, and takes it to be the command's own from now on.
    pub fn create(&mut self, path: &Path, is_dir: bool, actor: &dyn Actor) -> Ruling {
        let (folder, site) = self.locate(path);
        let forbidden = self.forbidden(&site, path, actor);
        if let Some(rule) = forbidden.or_else(|| self.broken_rule(path, &site, None, is_dir, actor)) {
            return Ruling::Refuse(rule);
        }
        // What git adds to a repository is history, whoever comes to remove it.
        if let Some(git_dir) = folder.git_dir.as_ref().filter(|git_dir| !self.is_made(git_dir)) {
            if self.is_git(actor) {
                let kind = if is_dir { Kind::Dir } else { Kind::File };
                return self.by_git((path, kind), None, (git_dir, &site.zone), actor);
            }
            if !path.starts_with(git_dir.join("objects")) {
                self.made.insert(path.to_owned());
            }
            return Ruling::Go;
        }
        if site.zone == Zone::System && self.may_administer() {
            return Ruling::Go;
        }
        let is_expendable = self.is_expendable(path, is_dir);
        if !is_expendable || self.is_precious(path) {
            self.made.insert(path.to_owned());
        }
        let markers = &self.judge.context.policy.files.disposable_markers;
        if path.ends_with(".git/HEAD") || markers.iter().any(|marker| path.ends_with(&**marker)) {
            self.forget_folders();
        }
        // Undoing half of a checkout would help nobody. The note of a new repository tells later whose it is.
        if is_expendable || self.is_unwatched_git(actor) && !(is_dir && path.ends_with(".git")) {
            Ruling::Go
        } else {
            Ruling::Save
        }
    }

    pub fn removed(&mut self, file: &Path) {
        self.made.remove(file);
    }

    /// Carries what is known of `from` over to `to`.
    pub fn moved(&mut self, from: &Path, to: &Path, is_dir: bool) {
        if is_dir {
            self.forget_folders();
        }
        let is_history = self.locate(to).0.git_dir.as_ref().is_some_and(|git_dir| !self.is_made(git_dir));
        self.made.remove(to);
        let own = self.made.range::<Path, _>((Bound::Included(from), Bound::Unbounded));
        for path in own.take_while(|path| path.starts_with(from)).cloned().collect::<Vec<_>>() {
            self.made.remove(&path);
            self.made.extend(rebased(&path, from, to).filter(|_| !is_history));
        }
        if self.foreseen.contains(from) {
            self.foreseen.insert(to.to_owned());
        }
    }

    /// Whether a file at `path`, or an ordinary one in a folder there, could be destroyed without being saved.
    pub fn is_expendable(&mut self, path: &Path, is_dir: bool) -> bool {
        let file = if is_dir { &path.join("moved") } else { path };
        let (folder, site) = self.locate(file);
        match (&site.zone, &folder.footing) {
            (Zone::Disposable | Zone::Sink, _) => true,
            (Zone::System, _) | (_, None) => false,
            (_, Some(footing)) => footing.is_output() || self.by_stake(footing, file, Kind::File) == Ruling::Go,
        }
    }

    /// Which of the user's own rules this would break. The guard's come first, because nobody can lift those.
    fn broken_rule(
        &mut self,
        path: &Path,
        site: &Site,
        touch: Option<Touch>,
        is_dir: bool,
        actor: &dyn Actor,
    ) -> Option<&'static str> {
        (site.zone != Zone::Disposable && !site.marks.contains(&Mark::Guard)).then_some(())?;
        self.breach = self.judge.running_breach(path, touch, is_dir, actor, |path| self.is_made(path));
        self.breach.as_ref().map(|breach| breach.rule)
    }

    /// The user's words and their place, if they are why the last operation was refused by `rule`.
    pub fn quote(&self, rule: &str) -> Option<String> {
        self.breach.as_ref().filter(|breach| breach.rule == rule).map(|breach| breach.detail.clone())
    }

    fn by_stake(&self, footing: &Footing, path: &Path, kind: Kind) -> Ruling {
        let stake = self.judge.survey_on(footing, &self.disk, path, kind);
        if stake.doubtful.count > 0 || stake.irreplaceable().iter().any(|tally| tally.count > 0) {
            Ruling::Save
        } else if stake.committed.count > 0 {
            Ruling::SaveIfPossible
        } else {
            Ruling::Go
        }
    }

    fn is_git(&self, actor: &dyn Actor) -> bool {
        is_named(&self.judge.context.policy.backstop.git, actor.name())
    }

    fn forbidden(&self, site: &Site, path: &Path, actor: &dyn Actor) -> Option<&'static str> {
        let rule = site.marks.iter().find_map(|mark| mark.forbidding_rule());
        rule.filter(|_| !(self.judge.follows_the_branch(path) && self.is_git(actor)))
    }

    fn is_unwatched_git(&self, actor: &dyn Actor) -> bool {
        !self.launches.keeps_history && self.is_git(actor)
    }

    fn is_precious(&self, path: &Path) -> bool {
        Name::of(path, false).is_in(&self.judge.context.policy.files.precious)
    }

    fn is_foreseen(&self, path: &Path) -> bool {
        path.ancestors().any(|at| self.foreseen.contains(at))
    }
}

fn rebased(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}
