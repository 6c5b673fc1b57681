//! A folder that guarded programs cannot reach, although they have its owner's rights.
//!
//! Its name is random and is written nowhere but in the folder around it, which the backstop does not let them list.
//! The name also changes, so a path that has been given away soon leads nowhere.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use groundstop_preflight::{KEYS_FOLDER, SAVED_FOLDER, SEALED_PREFIX};

use crate::error::{At, Error, if_present};
use crate::log::lock;
use crate::places::{make_private_folder, open_private, random_bytes};
use crate::{Places, RecordId, reserve};

#[derive(Debug)]
pub(crate) struct Vault {
    pub folder: PathBuf,
    /// A shared lock on the folder around it, which keeps the name as it is.
    hold: File,
}

impl Vault {
    /// The vault in the state folder's `name`, if that exists. What belongs in the vault and lies beside it is moved in.
    pub fn find(places: &Places, name: &str) -> Result<Option<Self>, Error> {
        let outer = places.state_dir.join(name);
        let Some(hold) = if_present(File::open(&outer).at(&outer))? else { return Ok(None) };
        lock(&outer, || hold.try_lock_shared())?;
        let names = list(&outer)?;
        let made = || reserve::drawing_on(&places.state_dir, |_| make(&outer));
        let folder = match sealed(&outer, &names).map_or_else(made, Ok) {
            // From a sandbox, things can only be read where they are.
            Err(error) if error.is_read_only() => return Ok(Some(Self { folder: outer, hold })),
            folder => folder?,
        };
        for stray in names.iter().filter(|it| it.parse::<RecordId>().is_ok() || *it == crate::signing::FILE) {
            fs::rename(outer.join(stray), folder.join(stray)).ok();
        }
        Ok(Some(Self { folder, hold }))
    }

    pub fn open(places: &Places, name: &str) -> Result<Self, Error> {
        let outer = places.make_state_folder(name)?;
        Self::find(places, name)?.ok_or_else(|| std::io::Error::from(std::io::ErrorKind::NotFound)).at(&outer)
    }
}

impl Places {
    /// The folders that hold a vault, and so must not be listed.
    pub fn sealed_folders(&self) -> [PathBuf; 2] {
        [SAVED_FOLDER, KEYS_FOLDER].map(|name| self.state_dir.join(name))
    }

    /// Gives each vault a new name, unless it is in use or this is a sandbox.
    pub fn reseal(&self) {
        for name in [SAVED_FOLDER, KEYS_FOLDER] {
            if let Ok(Some(Vault { folder, hold })) = Vault::find(self, name)
                && hold.try_lock().is_ok()
                && let outer = self.state_dir.join(name)
                && folder != outer
                && let Ok(fresh) = fresh_name(&outer)
            {
                fs::rename(folder, fresh).ok();
            }
        }
    }
}

fn list(outer: &Path) -> Result<Vec<String>, Error> {
    let names = fs::read_dir(outer).at(outer)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<std::io::Result<_>>().at(outer)
}

fn sealed(outer: &Path, names: &[String]) -> Option<PathBuf> {
    names.iter().find(|name| name.starts_with(SEALED_PREFIX)).map(|name| outer.join(name))
}

/// Of several that come at once, the first makes it.
fn make(outer: &Path) -> Result<PathBuf, Error> {
    let path = outer.join("lock");
    let turn = open_private(&path)?;
    lock(&path, || turn.try_lock())?;
    let folder = sealed(outer, &list(outer)?).map_or_else(|| fresh_name(outer), Ok)?;
    make_private_folder(&folder).map(|()| folder)
}

fn fresh_name(outer: &Path) -> Result<PathBuf, Error> {
    Ok(outer.join(format!("{SEALED_PREFIX}{}", hex::encode(&random_bytes()?[..16]))))
}
