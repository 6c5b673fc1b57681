//! What the agent or a tool made itself, and so may clear away once it is saved. Paths are real ones.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use super::places::Zone;
use super::{Judge, Objection};
use crate::disk::{Disk, Kind};
use crate::effect::{Effect, Scope};

/// A repository with more refs and reflogs than this is no fixture.
const MAX_FIXTURE_REFS: usize = 1000;
const LINUX_BREW: &str = "/home/linuxbrew/.linuxbrew";

impl Judge<'_> {
    /// Whether the agent's session made `path`.
    pub(super) fn made_by_session(&self, path: &Path) -> bool {
        self.born_in_session(path).zip(self.context.session).is_some_and(|(born, session)| session.made(path, born))
    }

    /// False for an older file that was moved into one of the session's folders.
    pub(super) fn changed_in_session(&self, path: &Path) -> bool {
        self.born_in_session(path).is_some()
    }

    fn born_in_session(&self, path: &Path) -> Option<SystemTime> {
        let started = self.context.session?.started()?;
        fs::symlink_metadata(path).ok()?.created().ok().filter(|born| *born >= started)
    }

    /// Whether only the agent's commands have written `path`. This reads the log, so it is asked only before a block.
    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        let changed = || {
            let file = fs::symlink_metadata(path).ok()?;
            let born = file.created().ok()?;
            Some(if file.is_dir() { born } else { born.max(file.modified().ok()?) })
        };
        self.context.session.is_some_and(|session| changed().is_some_and(|changed| session.saw_made(path, changed)))
    }

    /// The same for `path` and all that is at stake in it. `root` is the part of the workspace that holds it.
    pub(super) fn is_all_scratch(&self, disk: &Disk, path: &Path, kind: Kind, root: Option<&Path>) -> bool {
        self.is_scratch(path) && {
            let stake = self.listing(disk, path, kind, root);
            let committed = root.is_none().then_some(&stake.committed);
            let mut files = stake.irreplaceable().into_iter().chain(committed).flat_map(|tally| &tally.first);
            stake.unpushed.count == 0 && files.all(|file| self.is_scratch(file))
        }
    }

    /// An installed script, such as a version manager, may look after what is inside a tool's folder, as a compiled
    /// program may. `script` is where the change is written: a file, or a function of the user's shell.
    pub fn excuse_tool(&self, disk: &Disk, script: &str, effect: &Effect<'_>, objection: &mut Objection) {
        let (places, path) = (self.places(), &objection.resolved);
        let is_installed = || script.starts_with("function ") || self.is_installed(disk, Path::new(script));
        // `versions/$empty/*` takes as much as `versions/$empty` does.
        let empties_folder = matches!(effect, Effect::Delete { scope: Scope::WholeFolder, .. });
        let is_inside = |below_home: &Path| {
            let tool = match below_home.iter().next().and_then(|name| name.to_str()) {
                Some(".local") => 3,
                Some(".config") => 2,
                Some(name) if name.starts_with('.') => 1,
                _ => return false,
            };
            // A whole part of it, such as `versions`, is what an empty variable leaves.
            below_home.iter().count() > tool + if path.is_dir() { 1 + usize::from(empties_folder) } else { 0 }
        };
        if objection.rule == "outside-repository"
            && path.strip_prefix(&places.home).is_ok_and(is_inside)
            && is_installed()
            && places.zone(path) == Zone::Settings
            && !places.is_in_use(path)
        {
            objection.rule = "outside-change";
        }
    }

    /// A download, another project's script and one that this command writes are no installed tools.
    fn is_installed(&self, disk: &Disk, script: &Path) -> bool {
        script.is_absolute()
            && (matches!(self.places().zone(script), Zone::System | Zone::Settings) || script.starts_with(LINUX_BREW))
            && disk.is_in_place(script)
            && disk.entry(script).is_some_and(|entry| entry.written.is_none())
            && !self.is_scratch(script)
    }

    /// Whether one command made a repository with all its history, as a test suite does each time that it runs.
    pub(super) fn is_fixture(&self, git_dir: &Path) -> bool {
        let is_fixture = || {
            let (session, born) = (self.context.session?, fs::symlink_metadata(git_dir).ok()?.created().ok()?);
            let mut pending = Vec::from(["HEAD", "logs", "packed-refs", "refs", "reftable"].map(|it| git_dir.join(it)));
            let mut changed = born;
            for _ in 0..MAX_FIXTURE_REFS {
                let Some(path) = pending.pop() else { return Some(session.saw_made_at_once(git_dir, born, changed)) };
                changed = changed.max(fs::symlink_metadata(&path).and_then(|it| it.modified()).unwrap_or(born));
                pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
            None
        };
        is_fixture() == Some(true)
    }
}
