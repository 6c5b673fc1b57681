//! Where a path is, worked out once for each folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Folder, Site, Watch, rebased};
use crate::judge::places::Zone;
use crate::judge::stake::{Footing, Grounds};

/// What is known of folders is forgotten when there are this many.
const MAX_FOLDERS: usize = 50_000;

impl Watch<'_> {
    /// The folder that holds `path`, and where `path` itself is.
    pub(super) fn locate(&mut self, path: &Path) -> (Rc<Folder>, Site) {
        let folder = self.folder(path.parent().unwrap_or(path));
        let site = if folder.is_uniform { folder.site.clone() } else { self.site(path) };
        (folder, site)
    }

    fn site(&self, path: &Path) -> Site {
        let places = self.judge.places();
        let mut zone = places.zone(path);
        // A cache or a tool's folder that was moved to another disk and linked back is still that.
        if matches!(zone, Zone::Outside | Zone::System)
            && let Some(named) = self.aliases().iter().find_map(|(real, link)| rebased(path, real, link))
        {
            zone = places.zone(&named);
        }
        if zone == Zone::Settings && places.is_in_use(path) {
            zone = Zone::Outside;
        }
        Site { zone, marks: places.marks_on(path).collect() }
    }

    fn aliases(&self) -> &[(PathBuf, PathBuf)] {
        self.aliases.get_or_init(|| {
            let home = &self.judge.places().home;
            let links = fs::read_dir(home).into_iter().flatten().flatten().filter(|entry| {
                entry.file_name().as_encoded_bytes().starts_with(b".")
                    && entry.file_type().is_ok_and(|it| it.is_symlink())
            });
            let aliases = links.filter_map(|link| Some((link.path().canonicalize().ok()?, link.path())));
            aliases.filter(|(real, _)| !home.starts_with(real)).collect()
        })
    }

    pub(super) fn forget_folders(&mut self) {
        self.folders.clear();
        self.judge.grounds = Grounds::default();
    }

    fn folder(&mut self, path: &Path) -> Rc<Folder> {
        if let Some(known) = self.folders.get(path.as_os_str()) {
            return known.clone();
        }
        let outer = path.parent().map(|parent| self.folder(parent));
        let site = self.site(path);
        let is_uniform = self.judge.places().is_uniform(path);
        let footing = match &site.zone {
            Zone::Workspace(root) => Some(self.judge.footing(&self.disk, path, Some(root))),
            Zone::Disposable | Zone::Device | Zone::Sink if is_uniform => None,
            _ => Some(self.judge.footing(&self.disk, path, None)),
        };
        let is_bare = || site.zone != Zone::Disposable && path.join("objects").is_dir() && path.join("HEAD").is_file();
        let git_dir = outer.and_then(|outer| outer.git_dir.clone());
        let is_output = footing.as_ref().is_some_and(Footing::is_output);
        let git_dir = git_dir.or_else(|| (path.ends_with(".git") || !is_output && is_bare()).then(|| path.to_owned()));
        let folder = Rc::new(Folder { is_uniform, site, footing, git_dir });
        if self.folders.len() >= MAX_FOLDERS {
            self.forget_folders();
        }
        self.folders.insert(path.into(), folder.clone());
        folder
    }
}
