//! Which files hold private keys and credentials.

use std::path::{Path, PathBuf};

use super::Judge;
use super::names::Name;
use super::places::{self, Mark};
use crate::disk::{Disk, Kind};
use crate::file_name;
use crate::repo::FileState;

/// The two folders in the guard's state folder that no agent may read.
pub const SAVED_FOLDER: &str = "saved";
pub const KEYS_FOLDER: &str = "keys";
const SEALED: [&str; 2] = [SAVED_FOLDER, KEYS_FOLDER];
/// In each is one folder with this and a secret number for a name.
pub const SEALED_PREFIX: &str = "sealed.v1.";

/// `text` without those numbers.
pub fn without_seals(text: &str) -> String {
    let mut parts = text.split(SEALED_PREFIX);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |shown, part| {
        let rest = part.strip_prefix('*').unwrap_or(part).trim_start_matches(|c: char| c.is_ascii_hexdigit());
        format!("{shown}{SEALED_PREFIX}*{rest}")
    })
}

impl Judge<'_> {
    pub(super) fn is_public(&self, path: &Path) -> bool {
        let public = &self.context.policy.files.public;
        let credentials = &self.context.policy.paths.credentials;
        let is_listed_itself =
            || credentials.iter().any(|place| place.strip_prefix("~/").is_some_and(|place| path.ends_with(place)));
        let mut folders = path.ancestors().take_while(|folder| places::spelt_as_credentials(folder, self.context));
        !is_listed_itself()
            && (Name::of(path, false).is_in(public) || folders.any(|folder| Name::of(folder, true).is_in(public)))
    }

    /// Whether `path` is among the guard's saved files or keys, or is the folder that holds them.
    pub(super) fn is_saved_file(&self, path: &Path) -> bool {
        let is_in = |guarded: &PathBuf| {
            path.strip_prefix(guarded).is_ok_and(|rest| {
                SEALED.iter().any(|name| rest.starts_with(name) || path == guarded && path.join(name).is_dir())
            })
        };
        !self.context.by_person && self.context.guard_paths.iter().any(is_in)
    }

    /// Whether the file at `path`, reached by the name `spelt`, is a secret.
    pub fn is_secret(&self, disk: &Disk, path: &Path, spelt: &Path) -> bool {
        let Some(entry) = disk.entry(path).filter(|entry| matches!(entry.kind, Kind::File | Kind::Hidden)) else {
            return false;
        };
        let Some(real) = entry.origin.path() else { return false };
        if self.is_saved_file(real) || self.is_saved_file(spelt) {
            return true;
        }
        if [real, spelt].iter().any(|path| places::spelt_as_credentials(path, self.context)) {
            return !self.is_public(real);
        }
        // A key that is committed is a test's, and no secret.
        let is_committed = || {
            real.parent()
                .and_then(|folder| self.repos.around(folder))
                .is_some_and(|repo| repo.file_state(real) == FileState::Clean)
        };
        Name::of(real, false).is_in(&self.context.policy.files.keys)
            && disk
                .read_start(path, 16 << 10)
                .is_some_and(|text| text.contains("PRIVATE KEY") || text.contains("PuTTY-User-Key"))
            && !is_committed()
    }

    /// Whether the folder `path`, reached by the name `spelt`, is itself among the credentials.
    pub fn is_credentials_folder(&self, path: &Path, spelt: &Path) -> bool {
        [path, spelt].iter().any(|path| self.is_saved_file(path) || places::spelt_as_credentials(path, self.context))
    }

    /// A secret among the credentials at or under `folder`.
    pub fn secret_in(&self, disk: &Disk, folder: &Path) -> Option<PathBuf> {
        let real = disk.entry(folder)?.origin.path()?.to_owned();
        let mut stores = self.context.guard_paths.iter().flat_map(|guarded| SEALED.map(|name| guarded.join(name)));
        let store = stores.find(|store| store.starts_with(&real) && store.is_dir());
        if let Some(saved) = store.or_else(|| Some(real.clone())).filter(|path| self.is_saved_file(path)) {
            return Some(saved);
        }
        let places = self.places();
        let own = places.marks_on(&real).map(|mark| (real.clone(), mark));
        let marked = own.chain(places.marks_below(&real)).filter(|(_, mark)| *mark == Mark::Credentials);
        let (mut pending, disk): (Vec<_>, _) = (marked.map(|(path, _)| path).collect(), Disk::default());
        while let Some(path) = pending.pop() {
            match disk.kind(&path) {
                Some(Kind::File | Kind::Hidden) if !self.is_public(&path) => return Some(path),
                Some(Kind::Dir) => {
                    pending.extend(disk.list(&path).iter().map(|(name, _)| path.join(file_name::as_path(name))))
                }
                _ => {}
            }
        }
        None
    }
}
