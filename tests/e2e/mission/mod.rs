//! Missions, the rules drawn from what the user wrote, and their enforcement.

mod drawing;
mod enforcing;
mod file;
mod sessions;

use serde_json::Value;

use crate::support::run::groundstop;
use crate::support::world;

const MISSION: &str = ".groundstop-mission.toml";
const LOGIN: &str = "billing/auth/login.py";
const AGENTS: &str = "# Rules\n\nDon't touch billing/auth, it is frozen.\n\n\
    - Never edit Cargo.lock by hand.\n- Don't commit .env.\n- Never delete `docs/`.\n";

/// Commits [`AGENTS`] and what it names.
fn project() {
    for (path, text) in
        [("AGENTS.md", AGENTS), (LOGIN, "ok = 1\n"), ("billing/invoice.py", "n = 1\n"), ("Cargo.lock", "v1\n")]
    {
        world::write(format!("{}/{path}", world::PROJECT), text);
        world::git(world::PROJECT, &["add", path]);
    }
    world::git(world::PROJECT, &["commit", "-qm", "Add billing"]);
}

/// The first rule that blocks `command`, or nothing.
fn blocker(command: &str) -> String {
    let verdict: Value = groundstop(&["check", "--json", command]).json_lines().remove(0);
    let first = &verdict["findings"][0];
    first["rule"].as_str().filter(|_| first["decision"] == "BLOCKED").unwrap_or_default().to_owned()
}

#[track_caller]
fn assert_blocker(rule: &str, commands: &[&str]) {
    let wrong: Vec<_> = commands.iter().map(|it| (it, blocker(it))).filter(|(_, found)| found != rule).collect();
    assert!(wrong.is_empty(), "not `{rule}`: {wrong:#?}");
}
