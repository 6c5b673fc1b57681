//! Starts the pinned Gemini CLI against a scripted model.

use std::env;
use std::process::Command;

use serde_json::{Value, json};

use super::turns::{Reply, Script, Told, Turn, elements};
use super::{http, package_jail};
use crate::support::jail::{self, Jail};
use crate::support::{run, world};

/// A jail with the pinned client, and the Node that is on `PATH`.
pub fn gemini_jail() -> Jail {
    let jail = package_jail("@google/gemini-cli", "/opt/gemini");
    if jail::is_inside() {
        return jail;
    }
    let node =
        env::split_paths(&env::var_os("PATH").unwrap()).map(|folder| folder.join("node")).find(|it| it.is_file());
    jail.show(node.expect("Gemini CLI needs Node 20 or later").to_str().unwrap(), "/opt/bin/node")
}

pub struct Gemini {
    script: Script,
    port: u16,
}

impl Gemini {
    /// Starts the model, writes the user's settings, and runs `groundstop install gemini`.
    pub fn guarded() -> Self {
        let settings = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "tools": {"useRipgrep": false},
        });
        world::write("/home/dev/.gemini/settings.json", format!("// Mine.\n{settings:#}\n"));
        run::groundstop(&["install", "gemini"]).success();
        let script = Script::default();
        let played = script.clone();
        let answer = move |path: &str, request: &Value| {
            path.ends_with(":streamGenerateContent").then(|| vec![answer(&played, request)])
        };
        Self { script, port: http::listen(answer) }
    }

    pub fn shell(command: &str) -> Turn {
        Turn::tool("run_shell_command", json!({"command": command}))
    }

    /// Plays `turns` in one session in the project, with more arguments.
    pub fn run(&self, args: &[&str], turns: impl IntoIterator<Item = Turn>) -> Vec<Told> {
        let mut gemini = Command::new("timeout");
        gemini.args(["--kill-after=5", "280", "node", "/opt/gemini/bundle/gemini.js", "--model", "gemini-2.5-pro"]);
        gemini.env("GOOGLE_GEMINI_BASE_URL", format!("http://127.0.0.1:{}", self.port)).env("GEMINI_API_KEY", "unused");
        gemini.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        self.script.perform(gemini.args(args).args(["-p", "go"]), turns)
    }
}

fn answer(script: &Script, request: &Value) -> Value {
    let part = match script.reply(request, |_| last_result(request)) {
        Reply::Call { id, name, input } => json!({"functionCall": {"id": id, "name": name, "args": input}}),
        Reply::Text(text) => json!({"text": text}),
    };
    let usage = json!({"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2});
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage})
}

fn last_result(request: &Value) -> Option<Told> {
    let parts = elements(&request["contents"]).iter().flat_map(|content| elements(&content["parts"]));
    let response = parts.map(|part| &part["functionResponse"]["response"]).rfind(|it| it.is_object())?;
    let text = [&response["error"], &response["output"]].into_iter().filter_map(Value::as_str).collect();
    Some(Told { text, is_error: !response["error"].is_null() })
}
