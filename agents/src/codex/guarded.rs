//! One `codex exec` with the user's own settings, and with a guard of its own laid over them by flags.
//!
//! It is the same whether or not the guard is installed: the installed hooks are switched off for its length.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value as Json;
use shell_words::quote;
use toml_edit::Value;

use super::config::{Config, ENVIRONMENT_POLICY};
pub use super::exec::events::USAGE_FILTER;
use super::exec::{PROGRAM, VARIABLES, names_in};
use super::install::{HOOK_SWITCHES, INCLUDE_ONLY, SERVER, TTY_SWITCH, hook_command, read_files};
use super::receipt::Receipt;
use super::registration::{EVENTS, HookFiles, STATE};
use super::{CALL_VARIABLE, Home, SESSION_VARIABLE};
use crate::route::{self, Route};
use crate::setup::{Error, Guard, Plan, as_text};

pub const LOG_VARIABLE: &str = "RUST_LOG";
/// Codex sets this for commands whose sandbox has no network.
pub const NO_NETWORK_VARIABLE: &str = "CODEX_SANDBOX_NETWORK_DISABLED";
/// What Codex calls the file that its flags make.
const FLAGS_FILE: &str = "/<session-flags>/config.toml";
const SYSTEM_FILE: &str = "/etc/codex/config.toml";
/// These give the model ways to act that are not commands or patches.
const OTHER_WAYS: [&str; 11] = [
    "apps",
    "browser_use",
    "browser_use_external",
    "computer_use",
    "config_tools",
    "image_generation",
    "memories",
    "plugins",
    "remote_plugin",
    "skill_mcp_dependency_install",
    "tool_suggest",
];
/// They belong to a session that we may have been started in, or keep bash from its start-up file.
const DROPPED: [&str; 5] =
    [CALL_VARIABLE, SESSION_VARIABLE, "CODEX_THREAD_ID", route::CALL_VARIABLE, "POSIXLY_CORRECT"];

pub struct Guarded {
    folder: PathBuf,
    route: PathBuf,
    flags: Config,
    disabled: &'static [&'static str],
    has_own_proxy: bool,
}

impl Guarded {
    /// Codex will start in `folder`. The route is written under `scratch`. The hook and the shim get `variables`.
    pub fn lay_out(
        home: &Home,
        guard: &Guard,
        folder: &Path,
        scratch: &Path,
        variables: &[(&str, String)],
    ) -> Result<Self, Error> {
        let own_variables = home.path().join(VARIABLES);
        if names_in(&fs::read_to_string(&own_variables).unwrap_or_default()).any(|name| name == LOG_VARIABLE) {
            return Err(Error::unusable(&own_variables, "it sets RUST_LOG, which hides the tokens that are spent"));
        }
        let assignments: String = variables.iter().map(|(name, value)| format!("{name}={} ", quote(value))).collect();
        let mut ours = HookFiles::new(Config::parse(Path::new(FLAGS_FILE), "")?, PathBuf::new(), None);
        let hook = format!("{assignments}{}", hook_command(guard)?);
        EVENTS.iter().try_for_each(|event| ours.register(event, &hook))?;

        let (mut flags, installed) = (ours.config, read_files(home)?);
        for (event, hook) in EVENTS.iter().flat_map(|it| installed.registered(it).into_iter().map(move |at| (it, at))) {
            flags.set(&[STATE[0], STATE[1], &installed.trust_key(event, &hook), "enabled"], false.into())?;
        }
        let (users, others) = (installed.config, other_layers(home, folder));
        let layers = || others.iter().chain([&users]);
        flags.set(&HOOK_SWITCHES[0], true.into())?;
        if layers().any(|layer| layer.item(&HOOK_SWITCHES[1]).is_some()) {
            flags.set(&HOOK_SWITCHES[1], true.into())?;
        }
        if guard.strict {
            flags.set(&TTY_SWITCH, false.into())?;
        }
        // Its tools would act where the run does not look.
        if users.item(&SERVER).is_some() {
            flags.set(&[SERVER[0], SERVER[1], "enabled"], false.into())?;
        }
        let route = lead_to_shim(&mut flags, home, guard, Home::at(scratch.to_owned()).route_folder(), &users)?;
        for layer in &others {
            if let Some(name) = route::VARIABLES.into_iter().find(|name| !layer.lets_through(name)) {
                return Err(Error::unusable(&layer.path, format!("it filters {name} out, so commands miss the shim")));
            }
        }
        let (mut plan, bash) = (Plan::default(), on_path("bash").next().unwrap_or_else(|| "/bin/bash".into()));
        for (path, text) in route.files_for_run(&format!("export {assignments}\n"), as_text(&bash)?)? {
            plan.generate(path, Some(text))?;
        }
        plan.generate(route.folder.join(route::REAL_SH), Some(String::new()))?;
        plan.apply()?;
        let has_own_proxy = layers()
            .map(|layer| layer.json(&["features", "network_proxy"]))
            .any(|feature| feature == true || feature["enabled"] == true);
        Ok(Self { folder: folder.to_owned(), route: route.folder, flags, disabled: &[], has_own_proxy })
    }

    /// Whether Codex sends its commands' traffic through a proxy of its own, from which no other can be reached.
    pub fn has_own_proxy(&self) -> bool {
        self.has_own_proxy
    }

    /// Files to mount, each over another, so that Codex can start no shell that misses the shim.
    pub fn covers(&self) -> Vec<(PathBuf, PathBuf)> {
        let places = |name: &'static str| {
            let usual = ["/bin", "/usr/local/bin"].map(|folder| Path::new(folder).join(name));
            let found = on_path(name).chain(usual).filter(|path| path.is_file());
            let real = found.filter_map(|path| Some(path.parent()?.canonicalize().ok()?.join(name)));
            real.collect::<std::collections::BTreeSet<_>>()
        };
        let mut covers = vec![("/bin/sh".into(), self.route.join(route::REAL_SH))];
        covers.extend(places("sh").into_iter().map(|sh| (self.route.join(route::SH_STAND_IN), sh)));
        let others = ["pwsh", "powershell", "cmd"].into_iter().flat_map(places);
        covers.extend(others.map(|shell| ("/dev/null".into(), shell)));
        covers
    }

    /// Leaves the model only commands, patches and subagents, once [`Self::switch_off_servers`] has been called too.
    pub fn close_other_ways(&mut self) -> Result<(), Error> {
        self.disabled = &OTHER_WAYS;
        self.flags.set(&["web_search"], "disabled".into())
    }

    /// Prints the MCP servers of every layer of settings.
    pub fn list_servers(&self) -> Command {
        self.codex(&["mcp", "list", "--json"])
    }

    pub fn switch_off_servers(&mut self, listing: &[u8]) -> Option<()> {
        for server in serde_json::from_slice::<Vec<Json>>(listing).ok()? {
            self.flags.set(&[SERVER[0], server["name"].as_str()?, "enabled"], false.into()).ok()?;
        }
        Some(())
    }

    pub fn open_network(&mut self) -> Result<(), Error> {
        self.flags.set(&["sandbox_workspace_write", "network_access"], true.into())
    }

    /// Reads its prompt on standard input, and writes [`Event`](super::exec::Event)s on both other streams.
    pub fn exec(&self, model: Option<&str>, sandbox: Option<&str>, thread: Option<&str>) -> Command {
        let mut codex = self.codex(&["exec", "--json", "--skip-git-repo-check"]);
        codex.args(model.map(|model| format!("--model={model}"))).args(sandbox.map(|it| format!("--sandbox={it}")));
        codex.args(thread.into_iter().flat_map(|thread| ["resume", thread])).arg("-");
        codex.env(LOG_VARIABLE, format!("off,{USAGE_FILTER}"));
        codex
    }

    fn codex(&self, arguments: &[&str]) -> Command {
        let mut codex = Command::new(PROGRAM);
        codex.args(arguments).current_dir(&self.folder);
        // Codex parts a flag's key at every dot, and a hook's key has some.
        for (key, item) in self.flags.entries(&[]) {
            codex.args(item.clone().into_value().ok().into_iter().flat_map(|it| ["-c".into(), format!("{key}={it}")]));
        }
        codex.args(self.disabled.iter().flat_map(|feature| ["--disable", feature]));
        for name in DROPPED {
            codex.env_remove(name);
        }
        codex
    }
}

fn lead_to_shim<'a>(
    flags: &mut Config,
    home: &Home,
    guard: &'a Guard,
    folder: PathBuf,
    settings: &Config,
) -> Result<Route<'a>, Error> {
    let (receipt, mut users) = (Receipt::read(home)?, Vec::new());
    for (name, value) in route::variables(&folder)? {
        let path = [ENVIRONMENT_POLICY, "set", name];
        flags.set(&path, value.into())?;
        let configured = settings.string(&path).filter(|text| !route::is_ours(text)).map(str::to_owned);
        users.extend(configured.or_else(|| receipt.as_ref()?.users_text(&path)).map(|text| (name, text)));
        if settings.lets_through(name) {
            continue;
        }
        if settings.item(&INCLUDE_ONLY).is_some() {
            flags.set(&INCLUDE_ONLY, Value::from_iter(settings.strings(&INCLUDE_ONLY).chain(route::VARIABLES)))?;
        } else {
            flags.set(&[ENVIRONMENT_POLICY, "filters", name], "include".into())?;
        }
    }
    Ok(Route { folder, guard, users })
}

/// The system's settings and the project's. Codex itself complains of one that cannot be read.
fn other_layers(home: &Home, folder: &Path) -> Vec<Config> {
    let projects = folder.ancestors().map(|at| at.join(".codex/config.toml"));
    let is_users = |path: &PathBuf| path.canonicalize().ok() == home.config().canonicalize().ok();
    let files = projects.chain([SYSTEM_FILE.into()]).filter(|path| !is_users(path));
    files.filter_map(|path| Config::read_file(&path).ok()).collect()
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_absolute() && path.is_file())
}
