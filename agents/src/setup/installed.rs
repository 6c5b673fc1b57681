//! The guard as an agent's settings describe it, for trying it out.

use std::path::PathBuf;

use groundstop_evidence::Places;

pub struct Installed {
    pub agent: &'static str,
    pub title: &'static str,
    /// For a shell to run.
    pub hook_command: String,
    pub groundstop: PathBuf,
    pub places: Places,
    /// What the agent sets to lead commands to the shim.
    pub route_variables: Vec<(&'static str, String)>,
    pub server: Option<Server>,
    pub has_terminals: bool,
}

pub struct Server {
    pub argv: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl Installed {
    /// As far as the hook's command tells. `places` stand in for those that it does not pin.
    pub(crate) fn new(agent: &'static str, title: &'static str, hook_command: &str, places: &Places) -> Self {
        let words = shell_words::split(hook_command).unwrap_or_default();
        let pinned =
            |name: &str| words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('=').map(PathBuf::from));
        let call = words.windows(3).find(|call| call[1] == "hook" && call[2] == agent);
        Self {
            agent,
            title,
            hook_command: hook_command.to_owned(),
            groundstop: call.map(|call| PathBuf::from(&call[0])).unwrap_or_default(),
            places: Places {
                home: places.home.clone(),
                state_dir: pinned(Places::STATE_VARIABLE).unwrap_or_else(|| places.state_dir.clone()),
                config_dir: pinned(Places::CONFIG_VARIABLE).unwrap_or_else(|| places.config_dir.clone()),
            },
            route_variables: Vec::new(),
            server: None,
            has_terminals: false,
        }
    }

    pub fn reinstall(&self) -> String {
        reinstall(self.agent, self.title)
    }
}

pub(crate) fn reinstall(agent: &str, title: &str) -> String {
    format!("Run `groundstop install {agent}`, then restart {title}.")
}
