//! Plays Codex's part towards the hook and the route, and looks at what came of it.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::processes::processes;
use super::run::{Ran, feed, groundstop};
use super::world;

pub const CONFIG: &str = "/home/dev/.codex/config.toml";
pub const ROUTE: &str = "/home/dev/.codex/groundstop";
pub const STATE: &str = "/home/dev/.local/state/groundstop";
pub const SESSION: &str = "session-1";

pub fn install() {
    groundstop(&["install", "codex"]).success();
}

pub fn event(name: &str) -> Value {
    json!({"hook_event_name": name, "session_id": SESSION, "cwd": world::PROJECT, "transcript_path": null})
}

pub fn call(id: &str, command: &str) -> Value {
    with(event("PreToolUse"), json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}))
}

pub fn with(mut message: Value, fields: Value) -> Value {
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

/// The hook's reason, if it denies.
pub fn hook(message: &Value) -> Option<String> {
    denial(feed(Command::new("groundstop").args(["hook", "codex"]), message.to_string().as_bytes()))
}

/// What the hook prints at an event that it cannot block, or null.
pub fn hook_output(message: &Value) -> Value {
    let ran = feed(Command::new("groundstop").args(["hook", "codex"]), message.to_string().as_bytes());
    ran.success().json_lines().pop().unwrap_or_default()
}

/// Fails on any answer but silence or the exact form that Codex obeys.
pub fn denial(ran: Ran) -> Option<String> {
    let answer = ran.success().json_lines().pop()?;
    let reason = answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().to_owned();
    let expected =
        json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
    assert_eq!(answer, json!({"hookSpecificOutput": expected}));
    assert!(reason.contains("BLOCKED"), "{reason}");
    Some(reason)
}

/// Bash as Codex starts it for a call, in a sandbox in which only the project can be written.
pub fn sandboxed_bash(id: &str, command: &str) -> Command {
    let mut bash = Command::new("bwrap");
    bash.args([
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--bind",
        world::PROJECT,
        world::PROJECT,
        "bash",
        "-c",
        command,
    ]);
    bash.env("BASH_ENV", format!("{ROUTE}/bash_env")).env("ZDOTDIR", ROUTE).env("SHLVL", "1");
    bash.env("CODEX_SESSION_ID", SESSION).env("CODEX_TOOL_CALL_ID", id);
    bash
}

/// A whole tool call that the hook lets through.
pub fn run_call(id: &str, command: &str) -> Ran {
    assert_eq!(hook(&call(id, command)), None);
    feed(&mut sandboxed_bash(id, command), b"")
}

/// Newest first.
pub fn records() -> Vec<Value> {
    groundstop(&["log", "--json"]).success().json_lines()
}

#[track_caller]
pub fn record_of(command: &str) -> Value {
    let all = records();
    all.iter().find(|record| record["command"] == command).cloned().unwrap_or_else(|| panic!("not in {all:#?}"))
}

/// The relays in this jail, which has process ids of its own.
pub fn relays() -> Vec<Pid> {
    processes().into_iter().filter(|(_, line)| line.contains("groundstop relay ")).map(|(pid, _)| pid).collect()
}

pub fn signal_relay(signal: Signal) {
    wait_until("one relay runs", || relays().len() == 1);
    kill_process(relays()[0], signal).unwrap();
}

pub fn kill_relays() {
    signal_relay(Signal::KILL);
    wait_until("the relay is dead", || relays().is_empty());
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}
