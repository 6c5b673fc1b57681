//! Asks the MCP server for its tools, and Codex for its own view of the hooks.

use std::env;
use std::process::Command;

use groundstop_agents::setup::{Check, Installed};
use serde_json::{Value, json};

use super::conversation::Conversation;

pub fn mcp(installed: &Installed) -> Check {
    let server = installed.server.as_ref();
    let Some((server, (program, args))) = server.and_then(|server| Some((server, server.argv.split_first()?))) else {
        return Check::warning(
            "mcp",
            "the server is not registered, or is switched off",
            "Commands are guarded without it.",
        );
    };
    let handshake = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client()});
    let mut command = Command::new(program);
    command.args(args).envs(server.variables.iter().cloned());
    match ask(&mut command, &handshake, "notifications/initialized", "tools/list", &json!({})) {
        Ok(result) => Check::ok("mcp", format!("the server offers {} tools", elements(&result["tools"]).len())),
        Err(cause) => Check::failed("mcp", format!("the server does not work: {cause}"), installed.reinstall()),
    }
}

/// Only Codex knows of every layer of its settings, an administrator's included.
pub fn codex_itself(installed: &Installed) -> Check {
    let cwds = json!({"cwds": [env::current_dir().unwrap_or_default().to_string_lossy()]});
    let mut codex = Command::new("codex");
    let listed =
        match ask(codex.arg("app-server"), &json!({"clientInfo": client()}), "initialized", "hooks/list", &cwds) {
            Ok(listed) => listed,
            Err(cause) => {
                let detail = format!("Codex was not asked whether it trusts the hooks: {cause}");
                return Check::warning("codex", detail, "Put a working `codex` on PATH.");
            }
        };
    let listed = &listed["data"][0];
    let ours: Vec<_> =
        elements(&listed["hooks"]).iter().filter(|hook| hook["command"] == *installed.hook_command).collect();
    let fix = "Review the hooks with /hooks in Codex.";
    if let Some(hook) = ours.iter().find(|hook| hook["enabled"] != true || hook["trustStatus"] != "trusted") {
        let (key, trust, enabled) = (&hook["key"], &hook["trustStatus"], &hook["enabled"]);
        return Check::failed("codex", format!("Codex skips the hook {key}: {trust}, enabled = {enabled}"), fix);
    }
    if !ours.iter().any(|hook| hook["eventName"] == "preToolUse") {
        let (errors, warnings) = (&listed["errors"], &listed["warnings"]);
        return Check::failed(
            "codex",
            format!("Codex does not load the hook here: errors {errors}, warnings {warnings}"),
            fix,
        );
    }
    Check::ok("codex", "Codex itself lists the hooks as trusted and switched on")
}

fn ask(command: &mut Command, handshake: &Value, ready: &str, method: &str, params: &Value) -> Result<Value, String> {
    let mut server = Conversation::start(command)?;
    server.ask(&json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": handshake}))?;
    server.say(&json!({"jsonrpc": "2.0", "method": ready}));
    server.ask(&json!({"jsonrpc": "2.0", "id": 2, "method": method, "params": params}))
}

fn client() -> Value {
    json!({"name": "groundstop-doctor", "version": env!("CARGO_PKG_VERSION")})
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
