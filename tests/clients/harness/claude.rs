//! Starts the pinned Claude Code against a scripted model.

use std::process::Command;

use serde_json::{Value, json};

use super::turns::{Reply, Script, Told, Turn, elements};
use super::{http, package_jail};
use crate::support::jail::Jail;
use crate::support::{run, world};

pub const CLAUDE_SETTINGS: &str = "/home/dev/.claude/settings.json";

/// A jail in which [`Claude::PROGRAM`] is the pinned client.
pub fn claude_jail() -> Jail {
    package_jail("@anthropic-ai/claude-code-linux-ARCH", "/opt/claude")
}

pub struct Claude {
    pub script: Script,
    port: u16,
}

impl Claude {
    pub const PROGRAM: &str = "/opt/claude/claude";

    /// Starts the model, and writes the user's `settings`.
    pub fn configured(settings: &Value) -> Self {
        world::write(CLAUDE_SETTINGS, format!("{settings:#}\n"));
        let script = Script::default();
        let played = script.clone();
        Self {
            script,
            port: http::listen(move |path, request| (path == "/v1/messages").then(|| answer(&played, request))),
        }
    }

    /// The same, followed by `groundstop install claude`.
    pub fn guarded(settings: &Value) -> Self {
        let claude = Self::configured(settings);
        run::groundstop(&["install", "claude"]).success();
        claude
    }

    pub fn bash(command: &str) -> Turn {
        Turn::tool("Bash", json!({"command": command}))
    }

    /// The client without arguments, pointed at the model.
    pub fn command(&self) -> Command {
        let mut claude = Command::new("timeout");
        claude.args(["--foreground", "--kill-after=5", "240", Self::PROGRAM]);
        claude.env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{}", self.port)).env("ANTHROPIC_API_KEY", "unused");
        claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("DISABLE_AUTOUPDATER", "1");
        claude
    }

    /// Plays `turns` in one `claude -p` session in the project, in which Claude Code itself permits everything.
    pub fn run(&self, turns: impl IntoIterator<Item = Turn>) -> Vec<Told> {
        self.run_with(turns, |claude| claude.args(["-p", "go", "--dangerously-skip-permissions"]))
    }

    /// The same, with all arguments, `-p` and the prompt too, of the caller's choice.
    pub fn run_with(
        &self,
        turns: impl IntoIterator<Item = Turn>,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Vec<Told> {
        self.script.perform(adjust(&mut self.command()), turns)
    }
}

fn answer(script: &Script, request: &Value) -> Vec<Value> {
    // The client also asks for such things as a title, without tools.
    let is_turn = !elements(&request["tools"]).is_empty();
    let reply = if is_turn { script.reply(request, |id| result(request, id)) } else { Reply::Text("Done.".to_owned()) };
    let (block, delta, stop_reason) = match reply {
        Reply::Call { id, name, input } => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = format!("msg_{}", fastrand::u64(..));
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn result(request: &Value, id: &str) -> Option<Told> {
    let mut blocks = elements(&request["messages"]).iter().flat_map(|message| elements(&message["content"]));
    let block = blocks.find(|block| block["tool_use_id"] == id)?;
    let texts = elements(&block["content"]).iter().map(|part| &part["text"]).chain([&block["content"]]);
    Some(Told { text: texts.filter_map(Value::as_str).collect(), is_error: block["is_error"] == true })
}
