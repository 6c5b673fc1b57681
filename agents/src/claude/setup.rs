//! What goes into Claude Code's settings: the hooks, the shim as its shell, and the MCP server.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::{AGENT, Claude, TITLE, shell};
use crate::client::{Client, HookEvent, Installation, Syntax, elements, read_json};
use crate::setup::{Check, Error, Installed, Server, as_text};

const CHANGING_TOOLS: Option<&str> = Some("Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree");
const JUDGED_TOOLS: Option<&str> = Some("Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|Read|Grep");

const EVENTS: &[HookEvent] = &[
    HookEvent::gate("PreToolUse", JUDGED_TOOLS),
    HookEvent::notice("PostToolUse", CHANGING_TOOLS),
    HookEvent::notice("PostToolUseFailure", CHANGING_TOOLS),
    HookEvent::notice("SessionStart", None),
    HookEvent::notice("UserPromptSubmit", None),
    HookEvent::notice("SubagentStart", None),
    HookEvent::notice("DirectoryAdded", None),
    HookEvent::notice("Stop", None),
    HookEvent::notice("SessionEnd", None),
];

const SHELL: &[&str] = &["env", shell::VARIABLE];
const SERVER: &[&str] = &["mcpServers", "groundstop"];

impl Client for Claude {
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

    fn edited_files(&self) -> Vec<PathBuf> {
        vec![self.hooks_file(), self.state_file.clone()]
    }

    fn syntax(&self) -> Syntax {
        Syntax { bom: true, comments: false, trailing_commas: false }
    }

    /// `exec` makes the hook Claude Code's own child, which is how the relay knows when that has gone.
    fn entry(&self, event: &HookEvent, pins: &str, program: &str) -> Json {
        let command = format!("{pins} exec {program} hook {AGENT}");
        let mut handler = json!({"type": "command", "command": command, "timeout": event.seconds});
        if event.blocks {
            handler["onFailure"] = "block".into();
        }
        event.group(handler)
    }

    fn complete(&self, installation: &mut Installation<'_>) -> Result<(), Error> {
        let (file, guard) = (self.hooks_file(), installation.guard);
        installation.switch_hooks_on(&file, &["disableAllHooks"], true)?;

        let configured = installation.users(&file, SHELL)?.and_then(|shell| shell.as_str().map(PathBuf::from));
        let (name, text) = shell::launcher(guard, configured)?;
        let launcher = self.own_folder().join(name);
        installation.set(&file, SHELL, as_text(&launcher)?.into())?;
        installation.plan.generate(launcher, Some(text))?;

        let pins: Json = guard.pins()?.into_iter().collect();
        let server = json!({"type": "stdio", "command": as_text(&guard.groundstop)?, "args": ["mcp"], "env": pins});
        installation.set(&self.state_file, SERVER, server)
    }

    fn traces(&self, settings: &Json) -> Vec<&'static [&'static str]> {
        let has_shell = settings["env"][shell::VARIABLE].as_str().is_some_and(|it| shell::is_launcher(Path::new(it)));
        let has_server = settings[SERVER[0]][SERVER[1]]["env"].to_string().contains("GROUNDSTOP_STATE_DIR");
        [has_shell.then_some(SHELL), has_server.then_some(SERVER)].into_iter().flatten().collect()
    }

    fn layers(&self, project: &Path) -> Vec<PathBuf> {
        self.settings_files(project).into()
    }

    fn fault_in(&self, layer: &Json) -> Option<&'static str> {
        if layer["disableAllHooks"] == true {
            Some("disableAllHooks switches the hooks off")
        } else if layer["allowManagedHooksOnly"] == true {
            Some("allowManagedHooksOnly switches the hooks off")
        } else if layer["env"][shell::VARIABLE].as_str().is_some_and(|it| !shell::is_launcher(Path::new(it))) {
            Some("env.CLAUDE_CODE_SHELL leads commands past the shim")
        } else {
            None
        }
    }

    fn examine(&self, settings: &Json, installed: &mut Installed) -> Vec<Check> {
        let server = &read_json(&self.state_file)[SERVER[0]][SERVER[1]];
        let words = [&server["command"]].into_iter().chain(elements(&server["args"]));
        let variables = server["env"].as_object().into_iter().flatten();
        installed.server = server.is_object().then(|| Server {
            argv: words.filter_map(|word| word.as_str().map(str::to_owned)).collect(),
            variables: variables.filter_map(|(name, it)| Some((name.clone(), it.as_str()?.to_owned()))).collect(),
        });

        let mut checks = Vec::new();
        let launcher = settings["env"][shell::VARIABLE].as_str().map(PathBuf::from);
        match launcher.filter(|launcher| shell::is_launcher(launcher) && launcher.is_file()) {
            Some(launcher) => installed.route_variables = vec![(shell::VARIABLE, launcher.to_string_lossy().into())],
            None => {
                let cause = "env.CLAUDE_CODE_SHELL does not lead to the shim";
                checks.push(Check::failed("route", cause, self.reinstall()));
            }
        }
        if !settings["env"][shell::PREFIX_VARIABLE].is_null() || env::var_os(shell::PREFIX_VARIABLE).is_some() {
            let detail = "CLAUDE_CODE_SHELL_PREFIX hides commands from the shim, so only the hook checks them";
            checks.push(Check::warning("route", detail, "Unset it to have the backstop."));
        }
        checks
    }

    fn shell_call(&self, id: &str, command: &str) -> Json {
        crate::hook::shell_call(id, command)
    }
}
