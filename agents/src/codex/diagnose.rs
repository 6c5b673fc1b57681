//! What can be told from Codex's settings about whether the guard is live.

use std::path::{Path, PathBuf};
use std::{env, fs};

use groundstop_evidence::Places;

use super::config::{Config, ENVIRONMENT_POLICY};
use super::install::{HOOK_SWITCHES, SERVER, TTY_SWITCH, read_files};
use super::registration::{EVENTS, HookEvent, HookFiles, STATE};
use super::{AGENT, Home, REINSTALL};
use crate::route;
use crate::setup::{Check, Error, Installed, Server};

/// `Installed` is there if a hook is, live or not.
pub fn diagnose(home: &Home, places: &Places) -> (Vec<Check>, Option<Installed>) {
    let files = match read_files(home) {
        Ok(files) => files,
        Err(error) => return (vec![Check::failed("settings", error, "Mend the file.")], None),
    };
    let Some(hook) = files.registered(&EVENTS[0]).pop() else {
        let cause = format!("not installed: no groundstop hook that Codex can read in {}", home.path().display());
        return (vec![Check::failed("hooks", cause, REINSTALL)], None);
    };
    let config = &files.config;
    let mut checks: Vec<_> = EVENTS.iter().filter_map(|event| hook_fault(&files, event)).collect();
    checks.extend(switched_off(config).map(|cause| Check::failed("hooks", cause, REINSTALL)));
    checks.extend(overriding_files(home, config));
    if checks.is_empty() {
        checks.push(Check::ok("hooks", "registered, trusted and blocking on failure"));
    }
    checks.extend(route_fault(home, config).map(|cause| Check::failed("route", cause, REINSTALL)));

    let route_variables = route::VARIABLES.into_iter().filter(|name| config.lets_through(name));
    let installed = Installed {
        route_variables: route_variables
            .filter_map(|name| Some((name, config.string(&[ENVIRONMENT_POLICY, "set", name])?.to_owned())))
            .collect(),
        server: server(config),
        has_terminals: config.boolean(&TTY_SWITCH) != Some(false),
        ..Installed::new(AGENT, "Codex", hook.command(), places)
    };
    (checks, Some(installed))
}

fn hook_fault(files: &HookFiles, event: &HookEvent) -> Option<Check> {
    let fault = match files.registered(event).first() {
        None => "is missing",
        Some(hook) => {
            let state = files.config.json(&[STATE[0], STATE[1], &files.trust_key(event, hook)]);
            match state["trusted_hash"].as_str() {
                _ if state["enabled"] == false => "is switched off (enabled = false)",
                None => "is untrusted, so Codex skips it",
                _ if !hook.is_unedited(event) => {
                    "has been edited or is an earlier release's, so it is untrusted or does not block as it must"
                }
                Some(hash) if hash != hook.hash(event) => {
                    "is untrusted since it was edited or moved, so Codex skips it"
                }
                Some(_) => return None,
            }
        }
    };
    Some(Check::failed("hooks", format!("the {} hook {fault}", event.name), REINSTALL))
}

fn switched_off(config: &Config) -> Option<String> {
    let switch = HOOK_SWITCHES.iter().find(|switch| config.boolean(*switch) == Some(false))?;
    Some(format!("hooks are switched off: {} = false in {}", switch.join("."), config.path.display()))
}

/// A trusted project's settings, and a profile's, are laid over the user's.
fn overriding_files(home: &Home, config: &Config) -> Vec<Check> {
    let cwd = env::current_dir().unwrap_or_default();
    let is_trusted =
        |folder: &Path| config.string(&["projects", &folder.to_string_lossy(), "trust_level"]) == Some("trusted");
    let projects = cwd.ancestors().filter(|folder| folder.ancestors().any(is_trusted));
    let projects = projects.map(|folder| folder.join(".codex/config.toml")).filter(|path| *path != config.path);
    let profiles = fs::read_dir(home.path()).into_iter().flatten().flatten().map(|entry| entry.path());
    let profiles = profiles.filter(|path| path.to_string_lossy().ends_with(".config.toml"));
    let fault = |path: PathBuf| {
        let layer = Config::read_file(&path).ok()?;
        switched_off(&layer).or_else(|| {
            let mut names = route::VARIABLES.into_iter();
            let name = names
                .find(|name| !layer.lets_through(name) || layer.item(&[ENVIRONMENT_POLICY, "set", name]).is_some())?;
            Some(format!("{} overrides {name}, which leads commands to the shim", path.display()))
        })
    };
    let fix = "Take that setting out.";
    let projects = projects.filter_map(fault).map(|cause| Check::failed("project", cause, fix));
    projects.chain(profiles.filter_map(fault).map(|cause| Check::warning("profile", cause, fix))).collect()
}

fn route_fault(home: &Home, config: &Config) -> Option<String> {
    let folder = home.route_folder();
    let variables = route::variables(&folder).map_err(|error: Error| error.to_string());
    for (name, value) in variables.iter().flatten() {
        if config.string(&[ENVIRONMENT_POLICY, "set", name]) != Some(value) {
            return Some(format!("{ENVIRONMENT_POLICY}.set.{name} does not lead to the shim"));
        }
        if !config.lets_through(name) {
            return Some(format!("{ENVIRONMENT_POLICY} filters {name} out, so commands miss the shim"));
        }
    }
    variables.err().or_else(|| {
        route::paths(&folder).find(|path| !path.is_file()).map(|path| format!("{} is missing", path.display()))
    })
}

fn server(config: &Config) -> Option<Server> {
    let [servers, name] = SERVER;
    let program = config.string(&[servers, name, "command"]);
    let program = program.filter(|_| config.boolean(&[servers, name, "enabled"]) != Some(false))?;
    let variables = config.entries(&[servers, name, "env"]);
    Some(Server {
        argv: [program].into_iter().chain(config.strings(&[servers, name, "args"])).map(str::to_owned).collect(),
        variables: variables.filter_map(|(name, item)| Some((name.to_owned(), item.as_str()?.to_owned()))).collect(),
    })
}
