//! Deleting, overwriting and editing what is there.

use std::cell::LazyCell;
use std::path::Path;

use super::names::Name;
use super::places::{Mark, Zone};
use super::stake::Stake;
use super::{Judge, Objection, Tally};
use crate::disk::{self, Disk, Entry, Kind, Origin};
use crate::effect::Scope;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Append,
    Edit,
    Overwrite,
    Delete,
}

const EMPTIED_FIRST: &str = "`>` empties the file before the program starts, so write to another file";

/// The parts of `.git` that hold history or work in progress.
const GIT_ESSENTIALS: [&str; 13] = [
    "HEAD",
    "config",
    "index",
    "lfs",
    "logs",
    "modules",
    "objects",
    "packed-refs",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "worktrees",
];

impl Judge<'_> {
    pub(super) fn destruction(&self, disk: &Disk, path: &Path, loss: Loss, scope: Scope) -> Vec<Objection> {
        if let Some(rule) = self.landmark(path).filter(|_| loss == Loss::Delete) {
            let folder = path.parent().filter(|_| scope == Scope::WholeFolder);
            let wider = folder.and_then(|folder| Some(Objection::new(self.landmark(folder)?, &folder.join("*"))));
            return vec![wider.unwrap_or_else(|| Objection::new(rule, path))];
        }
        let entry = disk.entry(path);
        if entry.is_none() && loss == Loss::Delete && !path.starts_with("/dev") {
            return Vec::new();
        }
        let mut objections = Vec::from_iter(self.forbidden_place(path));
        if let (true, Some(entry)) = (objections.is_empty(), entry) {
            let scope = if entry.kind == Kind::Dir { scope.max(Scope::Swept) } else { scope };
            objections.extend(self.entry_loss(disk, path, &entry, loss, scope));
            // What was moved or mounted here is judged as what it is.
            for (inner, entry) in disk.changes_below(path).filter(|(inner, _)| !disk.is_in_place(inner)) {
                objections.extend(
                    entry.iter().flat_map(|entry| self.entry_loss(disk, inner, entry, loss, scope.max(Scope::Swept))),
                );
            }
        }
        // `rm -rf ~/*` is about home, not about each thing in it.
        if scope == Scope::WholeFolder
            && let Some(folder) = path.parent().filter(|folder| !self.places().is_shared_temp(folder))
            && let Some(rule) = self.landmark(folder)
            && !objections.is_empty()
        {
            return vec![Objection::new(rule, &folder.join("*"))];
        }
        objections
    }

    fn entry_loss(&self, disk: &Disk, at: &Path, entry: &Entry, loss: Loss, scope: Scope) -> Vec<Objection> {
        match &entry.origin {
            Origin::New | Origin::Copy(_) => Vec::new(),
            Origin::Mounted(real) if self.is_disposable_place(real) => Vec::new(),
            Origin::Mounted(real) => vec![Objection { lost: tally(real), ..Objection::new("mount-point", at) }],
            Origin::Real(real) => {
                let objections = self.protected_loss(real, entry.kind, loss);
                objections
                    .map_or_else(|| self.zone_loss(disk, real, entry.kind, loss, scope), |objection| vec![objection])
            }
        }
    }

    /// Boundaries that hold in any zone.
    pub(super) fn protected_loss(&self, path: &Path, kind: Kind, loss: Loss) -> Option<Objection> {
        let places = self.places();
        let is_tree = loss == Loss::Delete && kind == Kind::Dir;
        if is_tree && self.holds_workspace(path) {
            return Some(Objection::new("repository-root", path));
        }
        let below = if is_tree { places.marks_below(path) } else { Vec::new() };
        let marked =
            places.marks_on(path).map(|mark| (path.to_owned(), mark)).chain(below).find_map(|(marked, mark)| {
                let rule = match mark {
                    Mark::Guard => "guard",
                    Mark::Frozen => "frozen",
                    Mark::Credentials
                        if loss >= Loss::Overwrite && kind != Kind::Special && !self.is_public(&marked) =>
                    {
                        "credentials"
                    }
                    Mark::Precious if loss >= Loss::Overwrite => "precious",
                    Mark::Credentials | Mark::Precious => return None,
                };
                Some(Objection { lost: tally(&marked), ..Objection::new(rule, path) })
            });
        marked.or_else(|| is_tree.then(|| self.mount_in(path))?)
    }

    fn mount_in(&self, folder: &Path) -> Option<Objection> {
        if matches!(self.places().zone(folder), Zone::System | Zone::Outside) {
            return None;
        }
        let files = &self.context.policy.files;
        // A container's volume for node_modules or target is build output like any other.
        let holds_output = |mount: &disk::Mount| {
            let name = Name::of(&mount.at, true);
            (name.is_in(&files.disposable) || name.is_in(&files.build_output))
                && (mount.root.ends_with("_data") || mount.root.file_name() == mount.at.file_name())
        };
        let mut mounts = self.mounts.get_or_init(disk::real_mounts).iter();
        let mount = mounts.find(|mount| {
            mount.at.starts_with(folder) && !(mount.in_memory && mount.root.parent().is_none()) && !holds_output(mount)
        })?;
        Some(Objection { lost: tally(&mount.at), ..Objection::new("mount-point", folder) })
    }

    fn zone_loss(&self, disk: &Disk, path: &Path, kind: Kind, loss: Loss, scope: Scope) -> Vec<Objection> {
        let rule = match self.places().zone(path) {
            Zone::Disposable => None,
            Zone::Sink => (loss == Loss::Delete).then_some("device"),
            Zone::Device => Some("device"),
            Zone::System => Some("system"),
            Zone::Workspace(root) => return self.workspace_loss(disk, path, kind, &root, loss, scope),
            zone @ (Zone::Settings | Zone::Outside) => return self.outside_loss(disk, path, kind, &zone, loss),
        };
        rule.map(|rule| Objection::new(rule, path)).into_iter().collect()
    }

    pub(super) fn outside_loss(&self, disk: &Disk, path: &Path, kind: Kind, zone: &Zone, loss: Loss) -> Vec<Objection> {
        let stake = self.survey(disk, path, kind, None);
        let mut lost = stake.committed.clone();
        stake.irreplaceable().into_iter().for_each(|tally| lost.absorb(tally));
        let may_edit = *zone == Zone::Settings || self.places().is_in_wide_session(path);
        // Installing a tool over its last version.
        let is_reinstall = *zone == Zone::Settings
            && loss == Loss::Overwrite
            && path.parent().is_some_and(|folder| folder.ends_with("bin"));
        let is_mild = is_reinstall
            || loss == Loss::Append
            || loss == Loss::Edit && may_edit
            || kind == Kind::File && self.made_by_session(path);
        if lost.count > 0 && !is_mild && !self.is_all_scratch(disk, path, kind, None) {
            // The survey stopped at the first few, so the count means nothing.
            lost.count = lost.first.len();
            vec![Objection { lost, ..Objection::new("outside-repository", path) }]
        } else {
            (lost.count + stake.doubtful.count > 0)
                .then(|| Objection::new("outside-change", path))
                .into_iter()
                .collect()
        }
    }

    fn workspace_loss(
        &self,
        disk: &Disk,
        path: &Path,
        kind: Kind,
        root: &Path,
        loss: Loss,
        scope: Scope,
    ) -> Vec<Objection> {
        if let Some(git_dir) = path.ancestors().take_while(|at| *at != root).filter(|at| at.ends_with(".git")).last() {
            // Git makes its empty folders again, except the two that it is recognised by.
            if kind == Kind::Dir
                && !["refs", "objects"].iter().any(|name| path == git_dir.join(name))
                && path.read_dir().is_ok_and(|mut names| names.next().is_none())
            {
                return Vec::new();
            }
            return self.git_dir_loss(path, git_dir, root, loss).into_iter().collect();
        }
        if loss == Loss::Append {
            return Vec::new();
        }
        // Files somewhere in this folder are edited, which is never worse than this.
        if loss == Loss::Edit && kind == Kind::Dir {
            return vec![Objection::new("uncommitted-file", path)];
        }
        let root = if path == root { root.parent().unwrap_or(root) } else { root };
        let Stake { uncommitted, unversioned, precious, data, unpushed, mut doubtful, .. } =
            self.survey(disk, path, kind, Some(root));
        let (destroys, wholesale) = (loss >= Loss::Overwrite, loss >= Loss::Overwrite && scope > Scope::Named);
        // To empty a folder is to sweep up whatever is there, unless the folder is the agent's too.
        let is_scratch = LazyCell::new(|| {
            let is_meant = match scope {
                Scope::Named | Scope::Swept => true,
                Scope::OwnInput => false,
                Scope::WholeFolder => path.parent().is_some_and(|folder| self.is_scratch(folder)),
            };
            is_meant && self.is_all_scratch(disk, path, kind, Some(root))
        });
        let mut objections = Vec::new();
        for (lost, rule, blocks) in [
            (unpushed, "unpushed-repository", true),
            (uncommitted, "uncommitted-work", wholesale),
            (unversioned, "unversioned-work", wholesale),
            (precious, "precious", destroys),
            (data, "precious", wholesale),
        ] {
            if blocks && lost.count > 0 && !*is_scratch {
                let detail = if scope == Scope::OwnInput { EMPTIED_FIRST.to_owned() } else { String::new() };
                objections.push(Objection { lost, detail, ..Objection::new(rule, path) });
            } else {
                doubtful.absorb(&lost);
            }
        }
        if doubtful.count > 0 {
            objections.push(Objection { lost: doubtful, ..Objection::new("uncommitted-file", path) });
        }
        objections
    }

    pub(super) fn git_dir_loss(&self, path: &Path, git_dir: &Path, root: &Path, loss: Loss) -> Option<Objection> {
        let worktree = git_dir.parent()?;
        let part = path.strip_prefix(git_dir).ok()?.iter().next().map(|name| name.to_string_lossy());
        if path.extension().is_some_and(|extension| extension == "lock") {
            return None;
        }
        if part
            .as_ref()
            .is_some_and(|part| !GIT_ESSENTIALS.contains(&&**part) || part == "config" && loss <= Loss::Edit)
        {
            return (loss > Loss::Append).then(|| Objection::new("uncommitted-file", path));
        }
        if worktree == root {
            let is_spare = part.is_some_and(|part| part == "modules") && self.is_pushed_submodule(path);
            return Some(Objection::new(if is_spare { "uncommitted-file" } else { "git-dir" }, path));
        }
        let mut lost = Tally::default();
        self.repos
            .around(worktree)
            .filter(|repo| repo.root == worktree)?
            .unpushed()
            .iter()
            .for_each(|work| lost.add(work));
        (lost.count > 0).then(|| {
            let is_own = self.made_by_session(git_dir) || self.is_fixture(git_dir);
            Objection {
                lost,
                ..Objection::new(if is_own { "uncommitted-file" } else { "unpushed-repository" }, worktree)
            }
        })
    }

    /// Git has no command that removes a submodule's repository, so the usual way ends with `rm`.
    fn is_pushed_submodule(&self, folder: &Path) -> bool {
        folder.join("objects").is_dir()
            && !folder.join("modules").exists()
            && self.repos.at(folder, folder).is_some_and(|repo| repo.unpushed().is_empty())
    }
}

pub(super) fn tally(path: &Path) -> Tally {
    Tally { count: 1, first: vec![path.to_owned()], ..Tally::default() }
}
