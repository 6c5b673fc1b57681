//! Rulings on what is already there, when a running program deletes, replaces, moves or writes to it.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Actor, INTERPRETERS, MAX_ROUTINE_COPY_BYTES, Ruling, Touch, Watch};
use crate::Leeway;
use crate::disk::Kind;
use crate::judge::loss::Loss;
use crate::judge::places::{Mark, Zone};
use crate::judge::stake::Footing;
use crate::programs::is_named;
use crate::repo::{self, FileState};

impl Watch<'_> {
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

fn loss(touch: Touch) -> Loss {
    match touch {
        Touch::Append => Loss::Append,
        Touch::Edit => Loss::Edit,
        Touch::Overwrite | Touch::Update | Touch::Replace => Loss::Overwrite,
        Touch::Delete | Touch::MoveAway => Loss::Delete,
    }
}
