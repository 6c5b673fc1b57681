//! What is at stake at a path: which of the things there could not be had back.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::names::Name;
use super::{Judge, Tally};
use crate::context::is_worktree;
use crate::disk::{Disk, Kind};
use crate::repo::{self, FileState, Repo};

/// How far below a folder of build output to look for things that no build makes.
const OUTPUT_DEPTH: usize = 2;
/// Entries of build output to list. After that, the second level is only probed for a repository and for [`PROBED`].
const OUTPUT_ENTRIES: usize = 4000;
const PROBED: &str = ".env";
/// After this many entries, an installed package is only probed for a repository. Its files are the package's own.
const PACKAGE_ENTRIES: usize = 200;
/// With this many irreplaceable things found, more would change nothing but the count.
const ENOUGH: usize = 1000;

#[derive(Debug, Default)]
pub struct Stake {
    /// Git has exactly this.
    pub committed: Tally,
    /// Edited or untracked.
    pub uncommitted: Tally,
    /// In no repository.
    pub unversioned: Tally,
    pub precious: Tally,
    /// Ignored, in a folder that usually holds data.
    pub data: Tally,
    /// Nested repositories with commits that are nowhere else.
    pub unpushed: Tally,
    /// Probably expendable: unlisted ignored files, untracked output, links, what this session made.
    pub doubtful: Tally,
    /// The folders that are not build output.
    pub folders: Tally,
}

impl Stake {
    /// One that names everything, however much there is.
    fn listing() -> Self {
        let [committed, uncommitted, unversioned, precious, data, unpushed, doubtful, folders] =
            std::array::from_fn(|_| Tally { keeps_all: true, ..Tally::default() });
        Self { committed, uncommitted, unversioned, precious, data, unpushed, doubtful, folders }
    }

    pub fn irreplaceable(&self) -> [&Tally; 5] {
        [&self.uncommitted, &self.unversioned, &self.precious, &self.data, &self.unpushed]
    }
}

/// What the folders above a path say about it.
#[derive(Clone, Default)]
struct Ground {
    repo: Option<Rc<Repo>>,
    /// How many levels below a folder of build output.
    output_depth: Option<usize>,
    ignored: bool,
    /// Under a folder named like build output, which holds no tracked file (`true`) or some.
    named_output: Option<bool>,
    named_data: bool,
    made_by_session: bool,
}

/// The ground in each folder seen so far, by the length of the survey's root and its kind. Files that are judged one by
/// one share it.
#[derive(Default)]
pub struct Grounds(RefCell<HashMap<(OsString, usize, bool), Ground>>);

struct Survey<'a, 'j> {
    judge: &'a Judge<'j>,
    disk: &'a Disk,
    /// A repository that counts as lost only with its `.git`.
    root: &'a Path,
    /// Stop at the first thing that is not expendable, committed or not.
    first_only: bool,
    stake: Stake,
    output_listed: usize,
}

/// What holds for everything directly in one folder.
pub(super) struct Footing {
    top: PathBuf,
    in_workspace: bool,
    ground: Ground,
}

impl Footing {
    /// Whether the folder is build output, or inside some.
    pub fn is_output(&self) -> bool {
        self.ground.output_depth.is_some()
    }

    pub fn repo(&self) -> Option<&Repo> {
        self.ground.repo.as_deref()
    }
}

impl<'j> Judge<'j> {
    /// What is at and under the real `path`, leaving out what the command has already taken from it.
    /// `root` is the part of the workspace that holds it, if one does.
    pub(super) fn survey(&self, disk: &Disk, path: &Path, kind: Kind, root: Option<&Path>) -> Stake {
        self.survey_on(&self.footing(disk, path.parent().unwrap_or(path), root), disk, path, kind)
    }

    /// The same, with everything named.
    pub(super) fn listing(&self, disk: &Disk, path: &Path, kind: Kind, root: Option<&Path>) -> Stake {
        let footing = self.footing(disk, path.parent().unwrap_or(path), root);
        let mut survey = Survey { stake: Stake::listing(), ..self.start_survey(&footing, disk) };
        survey.visit(path, kind, &footing.ground);
        survey.stake
    }

    /// The same, given the footing of the folder that holds `path`.
    pub(super) fn survey_on(&self, footing: &Footing, disk: &Disk, path: &Path, kind: Kind) -> Stake {
        let mut survey = self.start_survey(footing, disk);
        survey.visit(path, kind, &footing.ground);
        survey.stake
    }

    pub(super) fn footing(&self, disk: &Disk, folder: &Path, root: Option<&Path>) -> Footing {
        // Names above the repository or the workspace say nothing: a project may live in ~/build.
        let top = match root {
            Some(root) => root.to_owned(),
            None => self.repos.around(folder).map_or_else(|| "/".into(), |repo| repo.root.clone()),
        };
        let mut footing = Footing { top, in_workspace: root.is_some(), ground: Ground::default() };
        footing.ground = self.start_survey(&footing, disk).ground_in(folder);
        footing
    }

    fn start_survey<'a>(&'a self, footing: &'a Footing, disk: &'a Disk) -> Survey<'a, 'j> {
        let first_only = !footing.in_workspace;
        Survey { judge: self, disk, root: &footing.top, first_only, stake: Stake::default(), output_listed: 0 }
    }
}

impl Survey<'_, '_> {
    fn is_done(&self) -> bool {
        let found: usize = self.stake.irreplaceable().iter().map(|tally| tally.count).sum();
        !self.stake.folders.keeps_all
            && if self.first_only { found + self.stake.committed.count >= 3 } else { found >= ENOUGH }
    }

    /// The ground inside `folder`, by way of all the folders from the root down.
    fn ground_in(&self, folder: &Path) -> Ground {
        let Some(parent) = folder.parent().filter(|parent| parent.starts_with(self.root)) else {
            return Ground { repo: self.judge.repos.around(self.root), ..Ground::default() };
        };
        let key = (folder.into(), self.root.as_os_str().len(), self.first_only);
        if let Some(known) = self.judge.grounds.0.borrow().get(&key) {
            return known.clone();
        }
        let mut ground = self.enter(folder, &self.ground_in(parent));
        if self.first_only && ground.repo.is_none() {
            ground.named_output = None;
        }
        self.judge.grounds.0.borrow_mut().insert(key, ground.clone());
        ground
    }

    /// The ground inside `folder`.
    fn enter(&self, folder: &Path, outer: &Ground) -> Ground {
        // This may read the log, and says nothing about build output.
        let made_by_session = || {
            outer.output_depth.is_none()
                && if outer.made_by_session {
                    self.judge.changed_in_session(folder)
                } else {
                    self.judge.made_by_session(folder)
                }
        };
        if outer.output_depth.is_none_or(|depth| depth <= OUTPUT_DEPTH)
            && is_worktree(folder)
            && !self.is_installed(folder, outer)
        {
            return Ground {
                repo: self.judge.repos.around(folder),
                made_by_session: made_by_session(),
                ..Ground::default()
            };
        }
        let mut ground = outer.clone();
        if let Some(depth) = &mut ground.output_depth {
            *depth += 1;
            return ground;
        }
        let files = &self.judge.context.policy.files;
        let name = Name::of(folder, true);
        let tracked = ground.repo.as_ref().is_some_and(|repo| repo.tracks_anything_in(folder));
        ground.ignored =
            !tracked && (ground.ignored || ground.repo.as_ref().is_some_and(|repo| repo.is_ignored(folder, true)));
        if name.is_in(&files.build_output) {
            (ground.named_output, ground.named_data) = (Some(!tracked), false);
        } else if name.is_in(&files.precious) {
            (ground.named_output, ground.named_data) = (None, true);
        }
        let is_output = ground.ignored && (ground.named_output.is_some() || name.is_in(&files.ignored_output));
        let is_marked = || files.disposable_markers.iter().any(|marker| folder.join(&**marker).is_file());
        if !tracked && (is_output || name.is_in(&files.disposable) || is_marked()) {
            ground.output_depth = Some(1);
        }
        ground.made_by_session = ground.output_depth.is_none() && made_by_session();
        ground
    }

    /// A dependency that a tool checked out has no branch of its own, and nobody works in it.
    fn is_installed(&self, worktree: &Path, outer: &Ground) -> bool {
        let head = || fs::read_to_string(worktree.join(".git/HEAD"));
        outer.output_depth.is_some() && head().is_ok_and(|head| !head.starts_with("ref:"))
    }

    fn visit(&mut self, path: &Path, kind: Kind, ground: &Ground) {
        match kind {
            Kind::Dir => self.folder(path, ground),
            Kind::Hidden => self.stake.unversioned.add(path),
            Kind::Special => {}
            Kind::File | Kind::Link => self.file(path, kind, ground),
        }
    }

    fn folder(&mut self, folder: &Path, outer: &Ground) {
        if outer.output_depth.is_some_and(|depth| depth >= OUTPUT_DEPTH)
            && (self.output_listed > OUTPUT_ENTRIES || !is_worktree(folder))
        {
            return;
        }
        if outer.output_depth == Some(1)
            && self.output_listed > PACKAGE_ENTRIES
            && is_package(folder)
            && !is_worktree(folder)
        {
            return;
        }
        let ground = self.enter(folder, outer);
        if ground.output_depth.is_none() {
            self.stake.folders.add(folder);
        }
        if let Some(repo) = ground.repo.as_ref().filter(|repo| repo.root == folder) {
            self.history(repo, ground.made_by_session);
        }
        if ground.output_depth == Some(OUTPUT_DEPTH) && self.output_listed > OUTPUT_ENTRIES {
            let probed = Some(folder.join(PROBED)).filter(|path| path.is_file());
            return probed.into_iter().for_each(|path| self.file(&path, Kind::File, &ground));
        }
        let Ok(entries) = fs::read_dir(folder) else { return self.stake.unversioned.add(folder) };
        for entry in entries.flatten() {
            let path = entry.path();
            self.output_listed += usize::from(ground.output_depth.is_some());
            if self.is_done() {
                return;
            }
            if self.disk.is_in_place(&path)
                && !(entry.file_name() == ".git" && ground.repo.as_ref().is_some_and(|repo| repo.root == folder))
            {
                self.visit(&path, entry.file_type().map_or(Kind::Hidden, Kind::from), &ground);
            }
        }
    }

    /// A linked worktree's or submodule's commits are kept elsewhere.
    fn history(&mut self, repo: &Repo, made_by_session: bool) {
        if repo::common_dir(&repo.root).is_none_or(|common| common.starts_with(&repo.root)) {
            let recorded = self.disk.git.has_recorded_work(&repo.common_dir()).then(|| "work just recorded".to_owned());
            let unpushed = repo.unpushed();
            let is_fixture = || recorded.is_none() && !unpushed.is_empty() && self.judge.is_fixture(&repo.common_dir());
            let tally =
                if made_by_session || is_fixture() { &mut self.stake.doubtful } else { &mut self.stake.unpushed };
            unpushed
                .iter()
                .chain(&recorded)
                .for_each(|work| tally.add(PathBuf::from(format!("{} ({work})", repo.root.display()))));
        }
    }

    fn file(&mut self, path: &Path, kind: Kind, ground: &Ground) {
        let files = &self.judge.context.policy.files;
        let name = Name::of(path, false);
        if let Some(depth) = ground.output_depth {
            // Packages ship sample databases and keys.
            let is_packaged = || {
                depth > 1
                    && path.with_file_name("package.json").exists()
                    && path.iter().any(|name| name == "node_modules")
            };
            if kind == Kind::File
                && depth <= OUTPUT_DEPTH
                && name.is_in(&files.precious)
                && !is_packaged()
                && !self.is_copied(path)
            {
                self.stake.precious.add(path);
            }
            return;
        }
        let state = ground.repo.as_ref().filter(|_| !ground.ignored).map_or(FileState::Untracked, |repo| {
            self.disk.git.file_state(path).unwrap_or_else(|| repo.file_state(path))
        });
        let is_sessions = || ground.made_by_session && self.judge.changed_in_session(path);
        // Outside the workspace, a committed file counts as the user's, unless the session checked it out.
        if state == FileState::Clean && !(self.first_only && is_sessions()) {
            return self.stake.committed.add(path);
        }
        if state == FileState::Untracked && name.is_in(&files.disposable) {
            return;
        }
        let ignored = state == FileState::Untracked
            && (ground.ignored || ground.repo.as_ref().is_some_and(|repo| repo.is_ignored(path, false)));
        let is_doubtful = state == FileState::Untracked && kind == Kind::Link || is_sessions();
        let stake = &mut self.stake;
        let tally = if is_doubtful {
            &mut stake.doubtful
        } else if name.is_in(&files.precious) {
            &mut stake.precious
        } else if state == FileState::Edited {
            &mut stake.uncommitted
        } else if ignored
            && (ground.named_output.is_some()
                || name.is_in(&files.build_output)
                || name.is_in(&files.ignored_output)
                || is_compiled(path))
        {
            return;
        } else if ignored && ground.named_data {
            &mut stake.data
        } else if (ignored || ground.named_output == Some(true)) && !self.first_only
            || name.is_in(&files.build_output)
            || is_compiled(path)
        {
            &mut stake.doubtful
        } else if ground.repo.is_some() {
            &mut stake.uncommitted
        } else {
            &mut stake.unversioned
        };
        tally.add(path);
    }

    /// Whether a build copied this from the project's top folder, as some do with `.env`.
    fn is_copied(&self, path: &Path) -> bool {
        let original = self.root.join(path.file_name().unwrap_or_default());
        let read = |path: &Path| Disk::default().read(path);
        read(&original).is_some_and(|text| Some(text) == read(path))
    }
}

/// Whether `folder` is directly in `node_modules`, and is neither a scope nor a tool's own.
fn is_package(folder: &Path) -> bool {
    folder.parent().is_some_and(|parent| parent.ends_with("node_modules"))
        && folder.file_name().is_some_and(|name| !matches!(name.as_encoded_bytes(), [b'@' | b'.', ..]))
}

/// Whether this is a program that a compiler made.
fn is_compiled(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let mut magic = [0; 4];
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o100 != 0)
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(&magic, b"\x7fELF" | b"\xcf\xfa\xed\xfe")
}
