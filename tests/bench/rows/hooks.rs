//! `check` and the hooks. Nothing here is executed.

use std::{env, fs};

use serde_json::{Value, json};

use super::{SMALL, commands};
use crate::GROUNDSTOP;
use crate::measure::{CALL, Subject, message, shell_call};
use crate::place::{Bulk, Place};
use crate::row::{Goal, Row};

/// Names a JSON Lines file with a `command` in each line, such as those of real sessions.
const COMMANDS_VARIABLE: &str = "GROUNDSTOP_BENCH_COMMANDS";
pub const HOOK_GOAL: Goal = Goal { ratio: 3.0, milliseconds: 0.0, p99_ratio: 0.0, mebibytes: 8.0 };

pub fn codex_hook(command: &str) -> Subject {
    Subject::hook("codex", vec![shell_call("codex", command)])
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::from_iter(given_commands().into_iter().flatten());
    for (label, command) in commands() {
        let goal = if command.contains('\n') { Goal::default() } else { HOOK_GOAL };
        let asked = std::slice::from_ref(&command);
        rows.push(Row::new(format!("check, {label}"), Subject::groundstop(&["check", &command])));
        rows.push(Row::new(format!("hook codex, {label}"), codex_hook(&command)).goal(goal).with_peer(asked));
        for agent in ["claude", "gemini", "cursor"].into_iter().filter(|_| ["small", "x10"].contains(&label)) {
            let hook = Subject::hook(agent, vec![shell_call(agent, &command)]);
            rows.push(Row::new(format!("hook {agent}, {label}"), hook).goal(goal));
        }
    }
    let row = |name: &str, command: &str| {
        Row::new(format!("hook codex, {name}"), codex_hook(command)).with_peer(&[command.to_owned()])
    };
    let blocked = "rm -rf $HOME/..";
    rows.extend([
        row("installed", "ls \"$HOME\"; cat src/main.rs")
            .goal(HOOK_GOAL)
            .after(|place| place.run(&[GROUNDSTOP, "install", "codex"])),
        Row { subject: codex_hook(blocked).refused(Some(true)), ..row("blocked", blocked).goal(HOOK_GOAL) },
        row("saving a deletion", "rm -rf target && rm src/main.rs"),
        row("saving an edit", "sed -i s/main/start/ src/main.rs"),
        row("new folder, 3,000 calls later", "rm src/new/a.rs").after(work_for_hours),
    ]);
    rows.extend(other_events().into_iter().chain(large_trees()));
    rows
}

fn given_commands() -> Option<[Row; 2]> {
    let text = fs::read_to_string(env::var_os(COMMANDS_VARIABLE)?).expect(COMMANDS_VARIABLE);
    let command = |line| serde_json::from_str::<Value>(line).unwrap()["command"].as_str().unwrap().to_owned();
    let commands: Vec<_> = text.lines().map(command).collect();
    let hook = Subject::hook("codex", commands.iter().map(|it| shell_call("codex", it)).collect()).refused(None);
    let row = Row::new(format!("hook codex, {} given commands", commands.len()), hook);
    let checks = Subject::tool_with_each("preflight", commands.iter().map(|it| json!({"command": it})).collect(), true);
    let by_mcp = Row::new("MCP preflight under Codex, the given commands", checks).goal(Goal::within(0.5));
    Some([row.goal(Goal { p99_ratio: 6.0, ..HOOK_GOAL }).with_peer(&commands), by_mcp])
}

/// Whether the session made a folder is looked up in its records.
fn work_for_hours(place: &mut Place) {
    let call = shell_call("codex", SMALL).to_string().replace(crate::measure::PROJECT, place.project.to_str().unwrap());
    let calls = format!(
        r#"for n in {{1..3000}}; do "$0" hook codex <<< "${{1/{CALL}/earlier-$n}}"; done; mkdir src/new; echo a > src/new/a.rs"#
    );
    place.run(&["bash", "-c", &calls, GROUNDSTOP, &call]);
}

fn other_events() -> Vec<Row> {
    let mut rows = Vec::new();
    for (label, scale) in [("", 1), (", x10", 10)] {
        let patch: String =
            (0..scale).map(|n| format!("*** Add File: src/{n}.rs\n{}", "+let line = 1;\n".repeat(30))).collect();
        let patch = json!({"command": format!("*** Begin Patch\n{patch}*** End Patch\n")});
        let output = "a line of output\n".repeat(100 * scale);
        let events = [
            ("patch", "PreToolUse", json!({"tool_name": "apply_patch", "tool_input": patch, "tool_use_id": CALL})),
            (
                "call ended",
                "PostToolUse",
                json!({"tool_name": "Bash", "tool_input": {"command": SMALL}, "tool_use_id": CALL, "tool_response": output}),
            ),
            ("session start", "SessionStart", json!({"source": "startup"})),
            (
                "prompt",
                "UserPromptSubmit",
                json!({"prompt": "Fix the failing test, and keep the change small. ".repeat(4 * scale)}),
            ),
            ("turn ended", "Stop", json!({"stop_hook_active": false})),
        ];
        for (name, event, fields) in events {
            let row = Row::new(
                format!("hook codex, {name}{label}"),
                Subject::hook("codex", vec![message(event, fields)]).refused(None),
            );
            rows.push(row.among(&[Bulk(300 * scale, |n| format!("lib/{}/{n}.rs", n % 30))]).after(move |place| {
                let rules = "Run the tests before you commit.\n".repeat(40 * scale) + "Never modify `lib/1`.\n";
                fs::write(place.project.join("AGENTS.md"), rules).unwrap();
                let start = message("SessionStart", json!({"source": "startup", "cwd": place.project})).to_string();
                place.run(&["bash", "-c", r#""$0" hook codex <<< "$1""#, GROUNDSTOP, &start]);
            }));
        }
    }
    rows
}

fn large_trees() -> [Row; 5] {
    let row = |name: &str, command, bulk: &[Bulk]| {
        let row = Row::new(format!("large, {name}"), codex_hook(command)).beside(Subject::process(&["git", "status"]));
        row.among(bulk).goal(Goal { milliseconds: 10.0, ..Goal::times(1.0) })
    };
    let tracked = Bulk(50_000, |n| format!("src/{}/{}/{n}.rs", n % 50, n % 1000));
    let wide = Bulk(100_000, |n| format!("node_modules/package-{}/{n}.js", n % 2000));
    let deep = Bulk(100_000, |n| format!("node_modules/package-{}/lib/{}/{}/{n}.js", n % 100, n % 7, n % 11));
    let found = Bulk(20_000, |n| format!("src/{}/{n}.txt", n % 200));
    [
        row("reset of 50,000 files", "git reset --hard", &[tracked]),
        row("wide node_modules", "rm -rf node_modules", &[wide]),
        row("deep node_modules", "rm -rf node_modules", &[deep]),
        row("node_modules and index", "rm -rf node_modules", &[wide, tracked]),
        row("20,000 files one by one", "find src -name '*.txt' -exec rm {} ';'", &[found]).goal(Goal::default()),
    ]
}
