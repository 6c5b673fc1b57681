//! What the agents that keep their hooks in a JSON file have in common: Claude Code, Gemini CLI and Cursor.

mod diagnose;
mod install;
pub(crate) mod message;
mod receipt;
mod settings;

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

pub use diagnose::diagnose;
pub(crate) use install::Installation;
pub use install::{install, uninstall};
pub(crate) use settings::{Settings, Syntax, elements, read_json};

use crate::setup::{Check, Error, Installed};

/// An event for which `install` registers the hook.
pub struct HookEvent {
    pub name: &'static str,
    /// The tools for which it fires.
    pub matcher: Option<&'static str>,
    pub seconds: u32,
    /// If the hook fails, the call must not run.
    pub blocks: bool,
}

impl HookEvent {
    pub(crate) const fn gate(name: &'static str, matcher: Option<&'static str>) -> Self {
        Self { name, matcher, seconds: 30, blocks: true }
    }

    pub(crate) const fn notice(name: &'static str, matcher: Option<&'static str>) -> Self {
        Self { name, matcher, seconds: 30, blocks: false }
    }

    pub(crate) fn matching(&self, mut entry: Json) -> Json {
        if let Some(matcher) = self.matcher {
            entry["matcher"] = matcher.into();
        }
        entry
    }

    pub(crate) fn group(&self, handler: Json) -> Json {
        self.matching(json!({"hooks": [handler]}))
    }
}

/// One agent's settings on this machine.
pub trait Client {
    /// Its name in the log and on the command line.
    fn name(&self) -> &'static str;

    fn title(&self) -> &'static str;

    /// The first is the one before a shell command.
    fn events(&self) -> &'static [HookEvent];

    /// The user's settings file that holds the hooks. The guard's own folder is beside it.
    fn hooks_file(&self) -> PathBuf;

    fn syntax(&self) -> Syntax;

    /// The element of the event's list that runs `program`, shell text, with the assignments `pins`.
    fn entry(&self, event: &HookEvent, pins: &str, program: &str) -> Json;

    /// Installs what it needs besides the hooks.
    fn complete(&self, installation: &mut Installation<'_>) -> Result<(), Error>;

    /// Every file, the user's or the project's, that can keep the guard in place or put it out.
    fn layers(&self, project: &Path) -> Vec<PathBuf>;

    /// How one of those switches the guard off, if it does.
    fn fault_in(&self, layer: &Json) -> Option<&'static str>;

    /// Checks what [`Self::complete`] installed, and adds to `installed` what is needed to try it.
    fn examine(&self, _settings: &Json, _installed: &mut Installed) -> Vec<Check> {
        Vec::new()
    }

    fn edited_files(&self) -> Vec<PathBuf> {
        vec![self.hooks_file()]
    }

    /// The keys in one of those that [`Self::complete`] has plainly set, for when the note of that is lost.
    fn traces(&self, _settings: &Json) -> Vec<&'static [&'static str]> {
        Vec::new()
    }

    /// What it tells the hook before a shell command, but for the session and the folder.
    fn shell_call(&self, id: &str, command: &str) -> Json;

    fn own_folder(&self) -> PathBuf {
        self.hooks_file().with_file_name("groundstop")
    }

    fn guard_paths(&self, project: &Path) -> Vec<PathBuf> {
        let mut paths = self.layers(project);
        paths.push(self.own_folder());
        paths
    }

    fn reinstall(&self) -> String {
        crate::setup::reinstall(self.name(), self.title())
    }
}

/// The folder that `variable` names.
pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}
