//! Codex CLI.

mod config;
mod diagnose;
mod environment;
pub mod exec;
pub mod guarded;
mod hook;
mod install;
mod receipt;
mod registration;
pub(crate) mod rollout;
mod snapshot;
mod workspace;

use std::env;
use std::path::{Path, PathBuf};

pub use diagnose::diagnose;
pub use environment::shell_variables;
pub use hook::Hooks;
pub use install::{install, uninstall};

pub const AGENT: &str = "codex";
pub const REINSTALL: &str = "Run `groundstop install codex`, then restart Codex.";
/// Codex gives these two to every command.
pub const SESSION_VARIABLE: &str = "CODEX_SESSION_ID";
pub const CALL_VARIABLE: &str = "CODEX_TOOL_CALL_ID";

/// Codex's own folder.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub const VARIABLE: &str = "CODEX_HOME";

    /// Spelt as Codex spells it, since the path is part of a hook's trust key: only the variable is resolved.
    pub fn find(user_home: &Path) -> Self {
        match env::var_os(Self::VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from) {
            Some(path) => Self(path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)),
            None => Self(user_home.join(".codex")),
        }
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// The home that holds this route folder.
    pub fn around(route_folder: &Path) -> Self {
        Self(route_folder.parent().unwrap_or(route_folder).to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// When neither of these has changed, a command's environment has not.
    pub fn variable_sources(&self) -> [PathBuf; 2] {
        [self.config(), self.snapshots()]
    }

    fn snapshots(&self) -> PathBuf {
        self.path().join("shell_snapshots")
    }

    fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    fn hooks_json(&self) -> PathBuf {
        self.0.join("hooks.json")
    }

    /// Holds the route's start-up files and the note of what `install` changed.
    pub fn route_folder(&self) -> PathBuf {
        self.0.join("groundstop")
    }

    pub fn guard_paths(&self) -> Vec<PathBuf> {
        vec![self.config(), self.hooks_json(), self.route_folder()]
    }
}
