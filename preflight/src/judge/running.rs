//! The judge at run time: what becomes of one operation of a running program on one path.
//!
//! Preflight blocks a wholesale loss in the workspace. Here files come one at a time, so each is saved instead.

mod launches;
mod sites;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::launches::Launch;
use self::launches::Launches;
use super::Judge;
use super::loss::Loss;
use super::names::Name;
use super::places::{Mark, Zone};
use super::stake::Footing;
use crate::disk::{Disk, Kind};
use crate::programs::is_named;
use crate::repo::{self, FileState};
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

    /// Rules on what is at the resolved `path`. Where nothing is, the operation fails by itself.
    pub fn rule(&mut self, path: &Path, touch: Touch, actor: &dyn Actor) -> Ruling {
        self.ruling(path, touch, actor, false)
    }

    /// The same for a deletion, but any tracked file gets `SaveIfPossible`, since telling an edited one can mean reading
    /// it. If that save fails, ask [`Self::is_edited`].
    pub fn rule_on_deletion(&mut self, path: &Path, actor: &dyn Actor) -> Ruling {
        self.ruling(path, Touch::Delete, actor, true)
    }

    fn ruling(&mut self, path: &Path, touch: Touch, actor: &dyn Actor, is_hurried: bool) -> Ruling {
        let (folder, site) = self.locate(path);
        if let Some(rule) = self.broken_rule(path, &site, Some(touch), false, actor) {
            return Ruling::Refuse(rule);
        }
        let is_output = folder.git_dir.is_none() && folder.footing.as_ref().is_some_and(Footing::is_output);
        let is_litter = site.zone == Zone::Disposable || is_output;
        if is_litter && site.marks.is_empty() && site.zone != Zone::System && touch != Touch::MoveAway {
            return match touch {
                _ if touch == Touch::Append || !self.is_precious(path) || self.is_made(path) => Ruling::Go,
                Touch::Edit if site.zone == Zone::Disposable && is_small(path) => Ruling::SaveIfPossible,
                Touch::Edit if site.zone == Zone::Disposable => Ruling::Go,
                _ => Ruling::Save,
            };
        }
        let Ok(kind) = fs::symlink_metadata(path).map(|metadata| Kind::from(metadata.file_type())) else {
            return Ruling::Go;
        };
        if let Some(rule) = self.forbidden(&site, path, actor).or_else(|| self.held_by(path, kind, touch)) {
            return Ruling::Refuse(rule);
        }
        if self.is_made(path) {
            return Ruling::Go;
        }
        if site.marks.contains(&Mark::Credentials) && kind != Kind::Special {
            return self.credentials(path, touch, actor);
        }
        let git_dir = folder.git_dir.as_deref().or(path.ends_with(".git").then_some(path));
        let ruling = match (&site.zone, git_dir, &folder.footing) {
            (Zone::Disposable, ..) => Ruling::Go,
            (Zone::Device | Zone::Sink, ..) => Ruling::Refuse("device"),
            (Zone::System, ..) if self.may_administer() => self.in_system(path, touch, actor),
            // A socket or a FIFO holds nothing.
            _ if kind == Kind::Special => Ruling::Go,
            (Zone::Workspace(root), Some(git_dir), _)
                if touch == Touch::Delete && self.is_git(actor) && is_swept(git_dir, root, actor) =>
            {
                Ruling::Save
            }
            (zone, Some(git_dir), _) if self.is_git(actor) => {
                self.by_git((path, kind), Some(touch), (git_dir, zone), actor)
            }
            (Zone::System, ..) if self.is_foreseen(path) || self.judge.made_by_session(path) => Ruling::Save,
            (Zone::System, ..) | (.., None) => Ruling::Refuse("system"),
            (Zone::Workspace(root), Some(git_dir), _) if git_dir.ends_with(".git") => {
                self.in_git_dir(path, git_dir, root, touch)
            }
            // It can still be mapped, or written anywhere after a change of flags. Neither is trapped.
            (Zone::Workspace(_), _, Some(footing)) if touch == Touch::Append => {
                let is_kept = is_small(path) && self.by_stake(footing, path, kind) != Ruling::Go;
                if is_kept { Ruling::SaveIfPossible } else { Ruling::Go }
            }
            (zone @ (Zone::Workspace(_) | Zone::Settings), _, Some(footing)) => match kind {
                Kind::Dir if self.is_expendable(path, true) => Ruling::Go,
                Kind::Dir if touch == Touch::Delete => Ruling::SaveIfPossible,
                Kind::Dir => Ruling::Save,
                _ if is_hurried && !self.is_git(actor) && is_tracked(footing, path) => Ruling::SaveIfPossible,
                _ => match self.by_stake(footing, path, kind) {
                    Ruling::SaveIfPossible if self.is_unwatched_git(actor) && !is_only_staged(footing, path) => {
                        match (zone, footing.repo()) {
                            (Zone::Workspace(root), Some(repo)) if is_swept(&repo.root.join(".git"), root, actor) => {
                                Ruling::SaveIfPossible
                            }
                            _ => Ruling::Go,
                        }
                    }
                    ruling => ruling,
                },
            },
            (Zone::Outside, _, Some(footing)) => self.outside(footing, path, kind, touch, actor),
        };
        if ruling == Ruling::Go && site.marks.contains(&Mark::Precious) { Ruling::Save } else { ruling }
    }

    /// Whether a file that could not be saved differs from git's, and so must not be deleted after all.
    pub fn is_edited(&mut self, path: &Path) -> bool {
        let (folder, _) = self.locate(path);
        folder.footing.as_ref().and_then(Footing::repo).is_some_and(|repo| repo.file_state(path) == FileState::Edited)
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

    /// The rule that keeps a folder where it is, for its own sake or that of something in it.
    fn held_by(&self, path: &Path, kind: Kind, touch: Touch) -> Option<&'static str> {
        if kind != Kind::Dir || touch != Touch::MoveAway {
            return None;
        }
        let is_held = |rule: &&str| !["precious", "mount-point", "credentials"].contains(rule);
        let holds_keys = || {
            let mut below = self.judge.places().marks_below(path).into_iter();
            below.any(|(key, mark)| mark == Mark::Credentials && !self.is_made(&key)).then_some("credentials")
        };
        let protected = || Some(self.judge.protected_loss(path, kind, Loss::Delete)?.rule).filter(is_held);
        self.judge.landmark(path).or_else(protected).or_else(holds_keys)
    }

    fn credentials(&self, path: &Path, touch: Touch, actor: &dyn Actor) -> Ruling {
        let is_their_tool = is_named(&self.judge.context.policy.backstop.credential_tools, actor.name())
            || self.has_leeway(Leeway::Credentials) && is_named(&INTERPRETERS, actor.name());
        let is_mild =
            touch == Touch::Append || !matches!(touch, Touch::Delete | Touch::MoveAway) && self.judge.is_public(path);
        if is_mild
            || is_their_tool
            || self.foreseen.contains(path)
            || self.judge.is_public(path) && self.is_foreseen(path)
        {
            Ruling::Save
        } else {
            Ruling::Refuse("credentials")
        }
    }

    /// For a program other than git.
    fn in_git_dir(&mut self, path: &Path, git_dir: &Path, root: &Path, touch: Touch) -> Ruling {
        if git_dir.parent() != Some(root) {
            let is_fixture = git_dir.parent().and_then(Path::parent).is_some_and(|at| self.is_expendable(at, true));
            let is_meant = git_dir.ancestors().take_while(|at| *at != root).any(|at| self.foreseen.contains(at));
            let judge = &self.judge;
            let holds_work = || {
                judge.git_dir_loss(git_dir, git_dir, root, Loss::Delete).is_some_and(|it| it.rule != "uncommitted-file")
            };
            let is_safe =
                is_fixture || is_meant || !*self.unpushed.entry(git_dir.to_owned()).or_insert_with(holds_work);
            let is_mild = !matches!(touch, Touch::Delete | Touch::MoveAway);
            return if is_safe || is_mild { Ruling::Save } else { Ruling::Refuse("unpushed-repository") };
        }
        // Git hands these to an editor.
        let is_draft = path.file_name().is_some_and(|name| {
            let name = name.to_string_lossy();
            name.ends_with("MSG") || name == "git-rebase-todo"
        });
        let is_meant = || path.ancestors().take_while(|at| *at != git_dir).any(|at| self.foreseen.contains(at));
        match self.judge.git_dir_loss(path, git_dir, root, loss(touch)) {
            None => Ruling::Go,
            Some(objection) if objection.rule == "uncommitted-file" => Ruling::Save,
            Some(_) if is_draft || matches!(touch, Touch::Update | Touch::Append) => Ruling::Save,
            Some(_) if self.foreseen.contains(path) => Ruling::Save,
            Some(_) if path.starts_with(git_dir.join("modules")) && is_meant() => Ruling::Save,
            Some(objection) => Ruling::Refuse(objection.rule),
        }
    }

    fn outside(&self, footing: &Footing, path: &Path, kind: Kind, touch: Touch, actor: &dyn Actor) -> Ruling {
        match footing.repo().filter(|_| self.is_git(actor)).map(|repo| repo.file_state(path)) {
            Some(FileState::Clean) if !self.launches.keeps_history && !is_only_staged(footing, path) => {
                return Ruling::Go;
            }
            Some(FileState::Clean | FileState::Edited) => return Ruling::Save,
            Some(FileState::Untracked) if kind == Kind::Dir && touch == Touch::Delete => return Ruling::Go,
            _ => {}
        }
        let objections = self.judge.outside_loss(&self.disk, path, kind, &Zone::Outside, loss(touch));
        // An empty folder or a link is no loss to preflight, but one that was not asked for is part of a sweep.
        let is_structure =
            kind == Kind::Link || kind == Kind::Dir && !self.judge.footing(&self.disk, path, None).is_output();
        match objections.first() {
            None if !is_structure => Ruling::Go,
            Some(objection) if objection.rule == "outside-change" && !is_structure => Ruling::Save,
            _ if self.is_foreseen(path) || self.is_sessions(path) || self.judge.is_scratch(path) => Ruling::Save,
            _ => Ruling::Refuse("outside-repository"),
        }
    }

    /// Whether the session made `path`, or made it in a folder of its own.
    fn is_sessions(&self, path: &Path) -> bool {
        path.ancestors().take_while(|at| self.judge.changed_in_session(at)).any(|at| self.judge.made_by_session(at))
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

/// Whether `git_dir` is a nested repository's, and git is at work in another, as with `git clean -ff`.
/// Git moves to the top of the working tree that it works on.
fn is_swept(git_dir: &Path, root: &Path, actor: &dyn Actor) -> bool {
    let Some(nested) = git_dir.parent().filter(|top| *top != root && top.starts_with(root)) else { return false };
    let is_its_own = |folder: PathBuf| {
        folder.starts_with(nested)
            || repo::common_dir(&folder).and_then(|it| it.canonicalize().ok()).is_some_and(|it| it == git_dir)
    };
    git_dir.ends_with(".git") && !git_dir.is_file() && !actor.folder().is_some_and(is_its_own)
}

/// Git is about to take the file from the index too, which is then all that held it.
fn is_only_staged(footing: &Footing, path: &Path) -> bool {
    footing.repo().is_some_and(|repo| {
        repo.staged().is_none_or(|staged| staged.contains_key(path.strip_prefix(&repo.root).unwrap_or(path)))
    })
}

fn is_tracked(footing: &Footing, path: &Path) -> bool {
    footing.repo().is_some_and(|repo| repo.indexed(path).is_some())
}

fn is_small(file: &Path) -> bool {
    fs::symlink_metadata(file).is_ok_and(|it| it.len() <= MAX_ROUTINE_COPY_BYTES)
}

fn rebased(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

fn loss(touch: Touch) -> Loss {
    match touch {
        Touch::Append => Loss::Append,
        Touch::Edit => Loss::Edit,
        Touch::Overwrite | Touch::Update | Touch::Replace => Loss::Overwrite,
        Touch::Delete | Touch::MoveAway => Loss::Delete,
    }
}
