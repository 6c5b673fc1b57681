//! Cursor. It has no setting that leads its shell to the shim, so only the hook guards it.

mod hook;

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

pub use hook::Hooks;

use crate::client::{Client, HookEvent, Installation, Syntax};
use crate::setup::Error;

pub const AGENT: &str = "cursor";
const TITLE: &str = "Cursor";

/// A shell command also passes `preToolUse`, but the matcher leaves it out, so that it makes one record.
const EVENTS: &[HookEvent] = &[
    HookEvent::gate("beforeShellExecution", None),
    HookEvent::gate("preToolUse", Some("^(Write|Delete|Read|Grep)$")),
    HookEvent::notice("afterShellExecution", None),
    HookEvent::notice("postToolUse", Some("^(Write|Delete)$")),
    HookEvent::notice("sessionStart", None),
    HookEvent::notice("beforeSubmitPrompt", None),
    HookEvent::notice("sessionEnd", None),
];

/// Cursor's settings on this machine.
pub struct Cursor {
    folder: PathBuf,
}

impl Cursor {
    pub fn find(home: &Path) -> Self {
        Self { folder: home.join(".cursor") }
    }
}

impl Client for Cursor {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn title(&self) -> &'static str {
        TITLE
    }

    fn events(&self) -> &'static [HookEvent] {
        EVENTS
    }

    fn hooks_file(&self) -> PathBuf {
        self.folder.join("hooks.json")
    }

    fn syntax(&self) -> Syntax {
        Syntax::ANY
    }

    fn entry(&self, event: &HookEvent, pins: &str, program: &str) -> Json {
        let mut entry = json!({"command": format!("env {pins} {program} hook {AGENT}"), "timeout": event.seconds});
        if event.blocks {
            entry["failClosed"] = true.into();
        }
        event.matching(entry)
    }

    fn complete(&self, installation: &mut Installation<'_>) -> Result<(), Error> {
        let file = self.hooks_file();
        match installation.users(&file, &["version"])? {
            Some(_) => Ok(()),
            None => installation.set(&file, &["version"], 1.into()),
        }
    }

    /// A project's hooks run as well as the user's, and cannot switch them off.
    fn layers(&self, _project: &Path) -> Vec<PathBuf> {
        vec![self.hooks_file()]
    }

    fn fault_in(&self, layer: &Json) -> Option<&'static str> {
        (!layer["version"].is_u64()).then_some("Cursor does not load hooks without a numeric `version`")
    }

    fn shell_call(&self, _id: &str, command: &str) -> Json {
        json!({"hook_event_name": "beforeShellExecution", "command": command})
    }
}
