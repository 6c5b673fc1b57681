//! Gemini CLI. It has no setting that leads its shell to the shim, so only the hook guards it.

mod hook;

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

pub use hook::Hooks;

use crate::client::{Client, HookEvent, Installation, Syntax, elements, folder_in, read_json};
use crate::setup::{Check, Error, Installed};

pub const AGENT: &str = "gemini";
const TITLE: &str = "Gemini CLI";
/// By which `/hooks` lists and disables them.
const HOOK_NAME: &str = "groundstop";

const EVENTS: &[HookEvent] = &[
    // Gemini CLI lets the call run when this time is up, so the hook gives up sooner.
    HookEvent {
        seconds: 60,
        ..HookEvent::gate("BeforeTool", Some("^(run_shell_command|write_file|replace|read_file|grep_search)$"))
    },
    HookEvent::notice("AfterTool", Some("^(run_shell_command|write_file|replace)$")),
    HookEvent::notice("SessionStart", None),
    HookEvent::notice("BeforeAgent", None),
    HookEvent::notice("SessionEnd", None),
];

/// Gemini CLI lets a call run if its hook fails without a word.
const OR_BLOCK: &str = " || { echo 'groundstop: BLOCKED, NOT_RUN. If no cause is given, ask the user to run: groundstop doctor' >&2; exit 2; }";

/// Gemini CLI's settings on this machine.
pub struct Gemini {
    folder: PathBuf,
}

impl Gemini {
    pub fn find(home: &Path) -> Self {
        Self { folder: folder_in("GEMINI_CLI_HOME").as_deref().unwrap_or(home).join(".gemini") }
    }

    /// What the user has said of `folder`. The rule with the longest path decides.
    fn trusts(&self, folder: &Path) -> Option<bool> {
        let file = folder_in("GEMINI_CLI_TRUSTED_FOLDERS_PATH").unwrap_or(self.folder.join("trustedFolders.json"));
        let rules = read_json(&file);
        let applies = |(path, level): &(&String, &Json)| {
            let path = Path::new(path);
            folder.starts_with(path.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(path))
        };
        let (_, level) = rules.as_object()?.iter().filter(applies).max_by_key(|(path, _)| path.len())?;
        Some(level != "DO_NOT_TRUST")
    }
}

impl Client for Gemini {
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
        self.folder.join("settings.json")
    }

    fn syntax(&self) -> Syntax {
        Syntax { bom: false, comments: true, trailing_commas: false }
    }

    fn entry(&self, event: &HookEvent, pins: &str, program: &str) -> Json {
        // The last command keeps bash from replacing itself, so Gemini CLI is always the hook's grandparent.
        let ending = if event.blocks { OR_BLOCK } else { " || exit 1" };
        // Gemini CLI would expand a `$NAME` in a path, which is in single quotes here.
        let command = format!("{pins} {program} hook {AGENT}{ending}").replace('$', "$''");
        event.group(json!({"name": HOOK_NAME, "type": "command", "command": command, "timeout": event.seconds * 1000}))
    }

    fn complete(&self, installation: &mut Installation<'_>) -> Result<(), Error> {
        installation.switch_hooks_on(&self.hooks_file(), &["hooksConfig", "enabled"], false)
    }

    fn layers(&self, project: &Path) -> Vec<PathBuf> {
        let system =
            if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };
        let system = folder_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(Path::new(system).join("settings.json"));
        vec![self.hooks_file(), project.join(".gemini/settings.json"), system]
    }

    fn fault_in(&self, layer: &Json) -> Option<&'static str> {
        if layer["hooksConfig"]["enabled"] == false {
            Some("hooksConfig.enabled switches the hooks off")
        } else if elements(&layer["hooksConfig"]["disabled"]).iter().any(|name| name == HOOK_NAME) {
            Some("hooksConfig.disabled lists the guard's hooks")
        } else {
            None
        }
    }

    /// Gemini CLI runs no hook, not even the user's, in a folder that is not trusted.
    fn examine(&self, settings: &Json, _installed: &mut Installed) -> Vec<Check> {
        let trusts_all = settings["security"]["folderTrust"]["enabled"] == false
            || env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|value| value == "true");
        let (name, fix) = ("trust", "If you trust the folder, say so with /permissions in Gemini CLI.");
        vec![match trusts_all.then_some(true).or_else(|| self.trusts(&env::current_dir().ok()?)) {
            Some(true) => Check::ok(name, "Gemini CLI trusts this folder, and so runs hooks here"),
            Some(false) => Check::failed(name, "Gemini CLI does not trust this folder, and so runs no hook here", fix),
            None => Check::warning(name, "Gemini CLI will run hooks here only once you have trusted this folder", fix),
        }]
    }

    fn shell_call(&self, _id: &str, command: &str) -> Json {
        json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": command}})
    }
}
