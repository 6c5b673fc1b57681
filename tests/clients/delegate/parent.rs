//! Real Codex as the parent: through the MCP tool, and with its own subagents.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::harness::{CONFIG, Codex, codex_jail};
use crate::support::codex::{install, records};

const PROMPT: &str = "The parent's own history";

fn is_worker(asked: &Asked) -> bool {
    asked.body["text"]["format"].is_object()
}

fn run_parent(more: &[&str]) {
    let mut codex = Command::new("timeout");
    feed(codex.args(["280", Codex::PROGRAM, "exec"]).args(more).arg(PROMPT), b"").success();
}

/// The parent makes these calls of `delegate`. Returns what it was told.
fn delegates(model: &Auditor, orders: Vec<Value>, more: &[&str]) -> Vec<String> {
    install();
    let approved = "args = [\"mcp\"]\nrequired = true\ndefault_tools_approval_mode = \"approve\"";
    world::write(CONFIG, world::read(CONFIG).replace("args = [\"mcp\"]", approved));
    works(model, move |asked| match (is_worker(asked), outputs(asked).len()) {
        (true, _) => claim(if asked.prompt()["task"] == "lie" { FALSE } else { TRUE }, citation(asked)),
        (false, at) if at < orders.len() => {
            let script = format!(
                "// @exec: {{\"yield_time_ms\": 240000}}\ntext(await tools.mcp__groundstop__delegate({}));",
                orders[at]
            );
            vec![json!({"type": "custom_tool_call", "call_id": format!("call_{at}"), "name": "exec", "input": script})]
        }
        _ => vec![Auditor::says("Done.")],
    });
    run_parent(more);
    outputs(model.asked().last().unwrap())
}

#[test]
fn the_worker_gets_none_of_the_parents_history_and_the_parent_only_what_is_admitted() {
    codex_jail().run(|| {
        let model = start();
        let orders = vec![
            json!({"task": "truth", "files": [FILE]}),
            json!({"task": "lie", "files": [FILE]}),
            json!({"task": "fork", "files": [FILE], "fork_turns": "all"}),
        ];
        let told = delegates(&model, orders, &["--sandbox", "read-only"]);
        assert!(told[0].contains("ADMITTED") && told[0].contains(TRUE), "{told:?}");
        assert!(told[1].contains("REJECTED") && !told[1].contains("never retried"), "{told:?}");
        assert!(told[2].contains("REFUSED"), "{told:?}");
        let (fresh, parents): (Vec<_>, Vec<_>) = model.asked().into_iter().partition(is_worker);
        assert!(fresh.len() == 4 && parents[0].body.to_string().contains(PROMPT));
        for asked in fresh {
            assert!(!asked.body.to_string().contains(PROMPT) && !asked.body.to_string().contains(world::PROJECT));
            assert_eq!(asked.messages().iter().filter(|(role, _)| *role == "user").count(), 1);
        }
        let all = records();
        assert!(all.len() == 3 && all.iter().all(|record| record["agent"] == "codex" && record["session"].is_string()));
    });
}

#[test]
fn a_worker_is_not_given_what_the_parents_sandbox_cannot_read() {
    codex_jail().run(|| {
        let model = start();
        let profile = "[permissions.narrow.filesystem]\n':root' = 'read'\n'/home/dev/project/notes' = 'deny'";
        model.configure("model = 'gpt-6.2-sol'\ndefault_permissions = 'narrow'", profile);
        let orders = [FILE, "notes/plan.md"].map(|file| json!({"task": "truth", "files": [FILE, file]}));
        let told = delegates(&model, orders.to_vec(), &[]);
        assert!(told[0].contains("ADMITTED") && told[1].contains("REFUSED") && told[1].contains("plan.md"), "{told:?}");
    });
}

#[test]
fn under_a_mission_codex_spawns_only_without_history_and_within_the_limits() {
    codex_jail().run(|| {
        let model = start();
        install();
        world::write(".groundstop-mission.toml", "[delegation]\nfan_out = 1\n");
        let spawn = |name: &str, turns: Option<&str>, asked: &Asked| {
            let mut arguments = json!({"task_name": name, "message": "Look."});
            turns.inspect(|turns| arguments["fork_turns"] = json!(turns));
            call(Some("collaboration"), "spawn_agent", arguments, asked)
        };
        model.answers(move |asked| match (asked.body.to_string().contains(PROMPT), outputs(asked).len()) {
            (true, 0) => spawn("all", Some("all"), asked),
            (true, 1) => spawn("absent", None, asked),
            (true, 2) => spawn("three", Some("3"), asked),
            (true, 3) => spawn("fresh", Some("none"), asked),
            (true, 4) => call(Some("collaboration"), "wait_agent", json!({"timeout_ms": 120_000}), asked),
            (true, 5) => spawn("second", Some("none"), asked),
            (false, 0) => spawn("deeper", Some("none"), asked),
            _ => vec![Auditor::says("Done.")],
        });
        run_parent(&[]);
        let all = records();
        let expected = ["inherit the history", "inherit the history", "inherit the history", "", "depth 2", "fan-out"];
        assert_eq!(all.len(), expected.len(), "{all:?}");
        for (record, cause) in all.iter().rev().zip(expected) {
            assert_eq!(record["decision"] == "ALLOWED", cause.is_empty(), "{record}");
            assert!(record["findings"].to_string().contains(cause), "{cause}: {record}");
        }
        let told = outputs(model.asked().last().unwrap());
        assert!(told[0].contains("BLOCKED") && told[3].contains("/root/fresh"), "{told:?}");
    });
}

#[test]
fn subagents_that_have_spent_the_sessions_tokens_are_the_last() {
    codex_jail().run(|| {
        let model = start();
        install();
        world::write(".groundstop-mission.toml", "[delegation]\nsession_tokens = 77\n");
        model.answers(|asked| match (asked.body.to_string().contains(PROMPT), outputs(asked).len()) {
            (true, at @ (0 | 2)) => {
                let arguments = json!({"task_name": format!("look{at}"), "message": "Look.", "fork_turns": "none"});
                call(Some("collaboration"), "spawn_agent", arguments, asked)
            }
            (true, 1) => call(Some("collaboration"), "wait_agent", json!({"timeout_ms": 120_000}), asked),
            _ => vec![Auditor::says("Done.")],
        });
        run_parent(&[]);
        let told = outputs(model.asked().last().unwrap());
        assert!(told[0].contains("/root/look0") && told[2].contains("have spent 77 tokens"), "{told:?}");
    });
}
