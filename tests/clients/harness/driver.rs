//! Starts the pinned Codex against the scripted model.

use std::process::Command;
use std::{env, fs};

use super::model::{Model, Outcome, Step};
use crate::support::codex::CONFIG;
use crate::support::jail::{self, Jail};
use crate::support::run::{self, feed};
use crate::support::world;

pub const SANDBOX_MODES: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];

/// A jail in which `/opt/codex/bin/codex` is the pinned client.
pub fn codex_jail() -> Jail {
    super::package_jail(
        &format!("@openai/codex-linux-ARCH/vendor/{}-unknown-linux-musl", env::consts::ARCH),
        "/opt/codex",
    )
}

pub struct Codex {
    model: Model,
}

impl Codex {
    pub const PROGRAM: &str = "/opt/codex/bin/codex";

    /// Starts the model and writes [`CONFIG`] for it, followed by the tables in `more_config`.
    pub fn configured(more_config: &str) -> Self {
        let model = Model::start();
        let config = format!(
            r#"model = "gpt-6.2-sol"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
daemon_updates = false
unbounded_connection_retries = false

{more_config}"#,
            model.port
        );
        world::write(CONFIG, config);
        Self { model }
    }

    /// The same, followed by `groundstop install codex`.
    pub fn guarded(more_config: &str) -> Self {
        let codex = Self::configured(more_config);
        run::groundstop(&["install", "codex"]).success();
        codex
    }

    /// Plays `steps` in one `codex exec` session in the project, and returns an outcome for each tool call.
    pub fn exec(&self, sandbox: &str, steps: impl IntoIterator<Item = Step>) -> Vec<Outcome> {
        self.exec_with(steps, |codex| codex.args(["--sandbox", sandbox]))
    }

    /// The same, with arguments, variables or a working directory of the caller's choice.
    pub fn exec_with(
        &self,
        steps: impl IntoIterator<Item = Step>,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Vec<Outcome> {
        self.load(steps);
        let mut codex = Command::new("timeout");
        codex.args(["--kill-after=5", "240", Self::PROGRAM, "exec", "--skip-git-repo-check"]);
        let ran = feed(adjust(&mut codex).arg("go"), b"").success();
        self.outcomes().unwrap_or_else(|| panic!("Codex stopped early:\n{}", ran.stderr))
    }

    /// Gives the model its steps, for a test that starts Codex itself.
    pub fn load(&self, steps: impl IntoIterator<Item = Step>) {
        self.model.load(steps);
    }

    /// The outcomes, once every step has been played.
    pub fn outcomes(&self) -> Option<Vec<Outcome>> {
        self.model.outcomes()
    }
}
