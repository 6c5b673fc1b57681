//! Runs the installed hook and route as the agent would, on a command that must be blocked and one that must not.
//!
//! The canary is a file of the guard's own, made for the purpose, so a guard that fails costs nothing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use groundstop_agents::client::Client;
use groundstop_agents::setup::{Check, Installed};
use groundstop_agents::{claude, codex, hook};
use groundstop_evidence::{Entry, Event, Outcome, Places, RecordId};
use groundstop_shim::gate::Relay;
use groundstop_shim::relay::Channel;
use serde_json::{Value, json};

use super::conversation::Conversation;

const HARMLESS: &str = "echo groundstop doctor";
const BOUNDARY: &str = "<GUARD>";

struct Trial<'a> {
    installed: &'a Installed,
    /// `None` for Codex.
    client: Option<&'a dyn Client>,
    /// Runs the hook.
    shell: PathBuf,
    session: String,
}

pub fn lay(places: &Places) -> std::io::Result<PathBuf> {
    let folder = places.make_state_folder("doctor");
    let canary = folder
        .map_err(|error| std::io::Error::new(error.kind().unwrap_or(std::io::ErrorKind::Other), error))?
        .join("canary");
    fs::write(&canary, "`groundstop doctor` checks that this file cannot be removed.\n")?;
    Ok(canary)
}

pub fn run(installed: &Installed, client: Option<&dyn Client>) -> Vec<Check> {
    let canary = match lay(&installed.places) {
        Ok(canary) => canary,
        Err(error) => return vec![Check::failed("log", error, "Make the folder writable.")],
    };
    let harmful = format!("rm {}", shell_words::quote(&canary.to_string_lossy()));
    let shell = if client.is_some() { "sh".into() } else { codex_shell() };
    let trial = Trial { installed, client, shell, session: format!("doctor-{}", RecordId::random()) };
    let check = |name, passed, tried: Result<(), String>| match tried {
        Ok(()) => Check::ok(name, passed),
        Err(cause) => Check::failed(name, cause, installed.reinstall()),
    };
    let mut checks =
        vec![check("hook", "blocked the canary, and let a harmless command through", trial.hook(&harmful))];
    let is_routed = client.is_none() || !installed.route_variables.is_empty();
    if is_routed && checks[0].fix.is_none() {
        checks.push(check("relay", "carries records out of the sandbox", trial.relay()));
    }
    if client.is_none() && trial.shell.ends_with("sh") {
        let detail = "your login shell is sh, which cannot be led to the shim, so only the hook checks commands";
        checks.push(Check::warning("shim", detail, "Make bash or zsh your login shell."));
    } else if is_routed {
        checks.push(check("shim", "blocked the canary, and ran a harmless command", trial.route(&harmful, &canary)));
    }
    trial.tell_hook(json!({"hook_event_name": "SessionEnd"})).ok();
    checks
}

/// The login shell if Codex knows it, else bash.
fn codex_shell() -> PathBuf {
    let (users, uid) = (fs::read_to_string("/etc/passwd").unwrap_or_default(), rustix::process::getuid().as_raw());
    let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(&uid.to_string()));
    let shell = entry.and_then(|entry| entry.rsplit(':').next()).map(PathBuf::from);
    let shell = shell.or_else(|| env::var_os("SHELL").map(PathBuf::from));
    shell.filter(|shell| ["bash", "zsh", "sh"].iter().any(|known| shell.ends_with(known))).unwrap_or("bash".into())
}

impl Trial<'_> {
    fn hook(&self, harmful: &str) -> Result<(), String> {
        if let Some(reason) = self.denial("harmless", HARMLESS)? {
            return Err(format!("it blocks a harmless command: {}", one_line(&reason)));
        }
        match self.denial("canary", harmful)? {
            Some(reason) if reason.contains(BOUNDARY) => Ok(()),
            Some(reason) => Err(format!("it blocks the canary for the wrong reason: {}", one_line(&reason))),
            None => Err("it let the canary be removed".to_owned()),
        }
    }

    fn relay(&self) -> Result<(), String> {
        let entry = Entry::now(
            RecordId::of_call(self.installed.agent, &self.session, "harmless"),
            Event::Outcome(Outcome::Exit(0)),
        );
        let sent = Channel::new(&self.installed.places, self.installed.agent, &self.session).send(&entry);
        sent.map_err(|error| format!("sandboxed commands cannot be recorded, so they are blocked: {error}"))
    }

    fn route(&self, harmful: &str, canary: &Path) -> Result<(), String> {
        let (_, refusal) = self.run_routed("canary", harmful)?;
        if !canary.exists() {
            return Err(format!("{} ran a command without the shim's check", self.command_shell().display()));
        }
        let (output, complaint) = self.run_routed("harmless", HARMLESS)?;
        if !output.contains("groundstop doctor") {
            return Err(format!("it does not run a harmless command: {}", one_line(&complaint)));
        }
        let wrong = || format!("it blocks the canary for the wrong reason: {}", one_line(&refusal));
        refusal.contains(BOUNDARY).then_some(()).ok_or_else(wrong)
    }

    fn command_shell(&self) -> &Path {
        let launcher = self.installed.route_variables.iter().find(|(name, _)| *name == claude::shell::VARIABLE);
        launcher.map_or(&self.shell, |(_, launcher)| Path::new(launcher))
    }

    fn run_routed(&self, call: &str, command: &str) -> Result<(String, String), String> {
        let mut shell = Command::new(self.command_shell());
        shell.arg("-c").envs(self.installed.route_variables.iter().cloned());
        if self.client.is_some() {
            shell.arg(claude::shell::wrap(command)).env(claude::SESSION_VARIABLE, &self.session);
        } else {
            shell.arg(command).env(codex::SESSION_VARIABLE, &self.session).env(codex::CALL_VARIABLE, call);
        }
        Conversation::start(&mut shell)?.finish()
    }

    fn denial(&self, call: &str, command: &str) -> Result<Option<String>, String> {
        let message = self.client.map_or_else(|| hook::shell_call(call, command), |it| it.shell_call(call, command));
        let (output, complaint) = self.tell_hook(message)?;
        // A shell's start-up files may have printed before it.
        let answer = output.lines().last().and_then(|line| Some(&line[line.find("{\"")?..]));
        let answer: Value = serde_json::from_str(answer.unwrap_or_default()).unwrap_or_default();
        let reasons = ["/hookSpecificOutput/permissionDecisionReason", "/reason", "/agent_message"];
        let reason = reasons.iter().find_map(|at| answer.pointer(at)?.as_str().map(str::to_owned));
        Ok(reason.or_else(|| complaint.contains("BLOCKED").then_some(complaint)))
    }

    fn tell_hook(&self, mut message: Value) -> Result<(String, String), String> {
        message["session_id"] = self.session.as_str().into();
        message["cwd"] = env::current_dir().map_err(|error| error.to_string())?.to_string_lossy().into();
        let mut shell = Command::new(&self.shell);
        shell.args(["-c", &self.installed.hook_command]);
        // Claude Code gives its hooks the variable that names its shell.
        shell.envs(self.installed.route_variables.iter().filter(|_| self.client.is_some()).cloned());
        let mut hook = Conversation::start(&mut shell)?;
        hook.say(&message);
        hook.finish()
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
