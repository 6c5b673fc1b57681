//! Claude Code.

mod asking;
mod hook;
mod setup;
pub mod shell;
pub(crate) mod tokens;
pub(crate) mod transcript;

use std::env;
use std::path::{Path, PathBuf};

use groundstop_preflight::Workspace;

pub use hook::Hooks;

use crate::client::{Client, folder_in, message, read_json};

pub const AGENT: &str = "claude";
const TITLE: &str = "Claude Code";
/// Claude Code gives this to every command and MCP server.
pub const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";
/// Where the session began. Hooks and MCP servers get it, and commands do not.
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// Claude Code's settings on this machine.
pub struct Claude {
    folder: PathBuf,
    /// Its own state, which also lists the user's MCP servers.
    state_file: PathBuf,
}

impl Claude {
    pub fn find(home: &Path) -> Self {
        let moved = folder_in("CLAUDE_CONFIG_DIR");
        let state_file = moved.as_deref().unwrap_or(home).join(".claude.json");
        Self { folder: moved.unwrap_or_else(|| home.join(".claude")), state_file }
    }

    /// As the Claude Code that started this process has them.
    pub fn of_this_process() -> Self {
        Self::find(&env::home_dir().unwrap_or_default())
    }

    /// Whether the settings for a session in `project` put commands into Claude Code's sandbox.
    pub fn is_sandboxed(&self, project: &Path) -> bool {
        let in_force = |layer: PathBuf| read_json(&layer)["sandbox"]["enabled"].as_bool();
        let [.., managed] = self.settings_files(project);
        in_force(managed)
            .or_else(|| given_settings()?["sandbox"]["enabled"].as_bool())
            .or_else(|| self.settings_files(project).into_iter().rev().find_map(in_force))
            .unwrap_or(false)
    }

    /// For a hook or MCP server of a session that began in `project`.
    pub fn workspace(&self, project: &Path) -> Workspace {
        let listed = message::listed_folders(&self.layers(project), ["permissions", "additionalDirectories"]);
        let given = message::option_values("--add-dir", 1).into_iter().map(PathBuf::from);
        message::workspace(project, listed.into_iter().chain(given))
    }

    /// The later overrides the earlier.
    fn settings_files(&self, project: &Path) -> [PathBuf; 4] {
        let managed =
            if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
        [
            self.hooks_file(),
            project.join(".claude/settings.json"),
            project.join(".claude/settings.local.json"),
            Path::new(managed).join("managed-settings.json"),
        ]
    }
}

/// The settings on the command line of the Claude Code that started this process.
fn given_settings() -> Option<serde_json::Value> {
    let given = message::option_values("--settings", 1).into_iter().next()?;
    Some(serde_json::from_str(&given).unwrap_or_else(|_| read_json(Path::new(&given))))
}
