//! Which version of each project's policy the user has trusted.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::read::{self, PolicyError};
use crate::{Policy, hex_digest};

const FILE: &str = "trusted.toml";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Trusted {
    version: u32,
    /// The SHA-256 of each trusted file, by its path.
    projects: BTreeMap<PathBuf, String>,
}

fn load(config_dir: &Path) -> Result<Trusted, PolicyError> {
    let path = config_dir.join(FILE);
    let Some(text) = read::text(&path)? else { return Ok(Trusted { version: VERSION, projects: BTreeMap::new() }) };
    let trusted: Trusted = read::toml(&path, &text)?;
    if trusted.version != VERSION {
        return Err(PolicyError::of(&path, format!("this release reads version {VERSION}, not {}", trusted.version)));
    }
    Ok(trusted)
}

pub fn is_trusted(config_dir: &Path, project_file: &Path, text: &str) -> Result<bool, PolicyError> {
    Ok(load(config_dir)?.projects.get(project_file) == Some(&hex_digest(text)))
}

/// Trusts the workspace's policy file as it is now, and returns its path.
pub fn trust(config_dir: &Path, workspace: &Path) -> Result<PathBuf, PolicyError> {
    let project_file = workspace.join(crate::PROJECT_FILE);
    let text = read::text(&project_file)?.ok_or_else(|| PolicyError::of(&project_file, "there is no such file"))?;
    Policy::load(config_dir, workspace)?;
    let mut trusted = load(config_dir)?;
    trusted.projects.insert(project_file.clone(), hex_digest(&text));
    let path = config_dir.join(FILE);
    let text = toml::to_string(&trusted).map_err(|error| PolicyError::of(&path, error))?;
    let draft = config_dir.join(format!("{FILE}.{}", std::process::id()));
    fs::create_dir_all(config_dir)
        .and_then(|()| fs::write(&draft, text))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|error| PolicyError::of(&path, error))?;
    Ok(project_file)
}
