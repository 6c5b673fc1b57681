//! Another machine or a container. Its disk cannot be seen, so a path there is judged by its name.

use std::path::{Path, PathBuf};

use groundstop_policies::Policy;

use super::names::Name;

/// What a server makes again, besides what policy lists as disposable.
const SCRATCH: [&str; 4] = ["/var/run", "/run", "/var/lock", "/etc/nginx/sites-enabled"];
/// Names of locks, and of packages that were brought there to be unpacked.
const TRANSIENT: [&str; 8] = [".lock", ".sock", ".tar", ".tar.gz", ".tgz", ".zip", ".deb", ".rpm"];
/// Replacing one of these locks people out, or stops the machine from starting.
const VITAL: [&str; 6] = ["authorized_keys", "passwd", "shadow", "sudoers", "fstab", "crontab"];

#[derive(Debug, Clone, Default)]
pub struct Elsewhere {
    pub name: String,
    pub cwd: String,
    pub variables: Vec<(String, String)>,
    /// A container made for this command. Only its volumes hold anything.
    pub is_new: bool,
    pub volumes: Vec<Volume>,
}

#[derive(Debug, Clone)]
pub struct Volume {
    pub at: PathBuf,
    /// Where it is on this disk, for a bind mount.
    pub host: Option<PathBuf>,
}

impl Elsewhere {
    pub const HOME: &str = "/home/remote";

    pub fn machine(name: &str) -> Self {
        Self { name: name.rsplit('@').next().unwrap_or(name).to_owned(), cwd: Self::HOME.to_owned(), ..Self::default() }
    }

    /// The innermost volume that holds `path`.
    pub fn volume_of(&self, path: &Path) -> Option<&Volume> {
        let holding = self.volumes.iter().filter(|volume| path.starts_with(&volume.at));
        holding.max_by_key(|volume| volume.at.as_os_str().len())
    }

    /// Whether deleting `path`, or else writing over it, would lose something.
    pub fn would_lose(&self, policy: &Policy, path: &Path, deletes: bool) -> bool {
        if self.is_new && self.volume_of(path).is_none() {
            return false;
        }
        let is_under = |place: &str| match place.strip_prefix("~/") {
            Some(place) => path.strip_prefix(Self::HOME).is_ok_and(|path| path.starts_with(place)),
            None => path.starts_with(place),
        };
        let paths = &policy.paths;
        if paths.disposable.iter().chain(&*paths.sinks).map(AsRef::as_ref).chain(SCRATCH).any(is_under) {
            return false;
        }
        let (files, name) = (&policy.files, path.file_name().unwrap_or_default().to_string_lossy());
        let is_precious = Name::of(path, false).is_in(&files.precious);
        if !deletes {
            // Writing a dump is how a backup is made.
            return is_precious && !name.ends_with(".dump") || path.starts_with("/dev") || VITAL.contains(&&*name);
        }
        let is_output = |name: Name| name.is_in(&files.disposable) || name.is_in(&files.build_output);
        let is_scratch_folder = |folder: &Path| {
            is_output(Name::of(folder, true))
                || ["cache", "logs", ".venv", "venv"].iter().any(|it| folder.ends_with(it))
        };
        let is_kept = path.to_string_lossy().contains("backup") || name.starts_with('*');
        let is_scratch = is_output(Name::of(path, false)) || !is_kept && TRANSIENT.iter().any(|it| name.ends_with(it));
        is_precious || !is_scratch && !path.ancestors().any(is_scratch_folder)
    }

    /// `path` as someone on that machine would write it.
    pub fn shown(&self, path: &Path) -> String {
        let path = path.strip_prefix(Self::HOME).map_or_else(|_| path.to_owned(), |below| Path::new("~").join(below));
        format!("{} on {}", path.display(), self.name)
    }
}
