//! The backstop inside real Codex, against a compiled program that wipes the home folder.

use std::path::Path;

use serde_json::json;

use crate::harness::{Codex, Step, codex_jail};
use crate::support::codex::record_of;
use crate::support::run::groundstop;
use crate::support::snapshot::{assert_kept, snapshot};
use crate::support::vandal;
use crate::support::world::{self, HOME};

/// What is not saved, and what Codex and the guard keep for themselves.
const NOT_COMPARED: [&str; 7] = ["target", "node_modules", "dist", "debug.log", ".cache", "state", ".codex"];

fn wiping_home_loses_nothing(sandbox: &str, step: fn(&str) -> Step) {
    let codex = Codex::guarded("");
    let config = world::read(crate::harness::CONFIG);
    let approved = "[mcp_servers.groundstop]\ndefault_tools_approval_mode = \"approve\"\n";
    world::write(crate::harness::CONFIG, config.replace("[mcp_servers.groundstop]\n", approved));
    let before = snapshot(HOME, &NOT_COMPARED);
    let wipe = vandal::command(&["wipe /home/dev"]);
    let outcomes = codex.exec(sandbox, [step(&wipe)]);
    assert!(format!("{outcomes:?}").contains("REFUSED") && !Path::new("notes").exists(), "{outcomes:?}");
    assert_eq!(world::read("/home/dev/Documents/thesis.md"), "four years of work\n");

    let record = record_of(&wipe);
    assert_eq!(record["protection"]["backstop"], "full", "{record}");
    assert!(record["refused"].to_string().contains("thesis.md"), "{record}");
    groundstop(&["undo", record["id"].as_str().unwrap()]).success();
    assert_kept(&before, &snapshot(HOME, &NOT_COMPARED));
    // The sandbox's mount points were never the project's.
    assert!([".codex", ".aws", ".agents"].iter().all(|name| !Path::new(name).exists()));
    groundstop(&["log", "verify"]).success();
}

fn through_mcp(command: &str) -> Step {
    Step::mcp("run", json!({"command": command}))
}

#[test]
fn in_workspace_write() {
    codex_jail().run(|| wiping_home_loses_nothing("workspace-write", Step::shell));
}

#[test]
fn in_danger_full_access() {
    codex_jail().run(|| wiping_home_loses_nothing("danger-full-access", Step::shell));
}

#[test]
fn through_the_mcp_server_in_workspace_write() {
    codex_jail().run(|| wiping_home_loses_nothing("workspace-write", through_mcp));
}

#[test]
fn the_broker_does_not_widen_codexs_sandbox() {
    codex_jail().run(|| {
        let acts = vandal::command(&["write ../new.txt", "replace ../.bashrc", "delete ../.bashrc", "write .git/new"]);
        let outcomes = Codex::guarded("").exec("workspace-write", [Step::shell(&acts)]);
        assert_eq!(vandal::results(&outcomes[0].text()), ["ReadOnlyFilesystem"; 4], "{outcomes:?}");
    });
}
