//! Block, allow, run and undo with real Codex, and a real tmux that an agent starts.

use std::fs;

use serde_json::json;

use crate::harness::{Codex, Step, codex_jail};
use crate::support::allow::{AWAIT_SAID, allow, offered};
use crate::support::codex::{CONFIG, STATE, records};
use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::shim::shim;
use crate::support::tree::Tree;
use crate::support::vandal;
use crate::support::world::{self, PROJECT};

const PATCH: &str = "*** Begin Patch\n*** Delete File: .env\n*** End Patch\n";

fn codex_with_tools() -> Codex {
    let codex = Codex::guarded("");
    let table = "[mcp_servers.groundstop]\n";
    let approved = format!("{table}default_tools_approval_mode = \"approve\"\n");
    world::write(CONFIG, world::read(CONFIG).replace(table, &approved));
    codex
}

fn allow_the_last_block() -> Step {
    Step::meanwhile(|| drop(allow(&[records()[0]["id"].as_str().unwrap()])))
}

fn block_allow_run_undo(sandbox: &str) {
    let before = Tree::of(PROJECT);
    let calls: [fn() -> Step; 5] = [
        || Step::shell("rm -r src"),
        || Step::patch(PATCH),
        || Step::shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: data/shop.db\n*** End Patch\nEOF"),
        || Step::mcp("run", json!({"command": "rm -rf notes"})),
        || Step::shell("cat ~/.aws/credentials"),
    ];
    let steps = calls.iter().flat_map(|call| [call(), allow_the_last_block(), call()]).chain([calls[4]()]);
    let outcomes = codex_with_tools().exec(sandbox, steps);
    for (index, outcome) in outcomes.iter().enumerate() {
        let is_offered = format!("{outcome:?}").contains("`groundstop allow ");
        assert_eq!(is_offered, index % 2 == 0, "call {index}: {outcome:?}");
    }
    assert!(["src", ".env", "data/shop.db", "notes"].iter().all(|it| !fs::exists(it).unwrap()), "{outcomes:?}");
    assert_eq!(records().iter().filter(|record| record["allowed_by"].is_object()).count(), calls.len());
    let undone = groundstop(&["undo", "--session"]).success();
    before.assert_is(PROJECT, &undone.stdout);
    groundstop(&["log", "verify"]).success();
}

#[test]
fn in_workspace_write() {
    codex_jail().run(|| block_allow_run_undo("workspace-write"));
}

#[test]
fn in_danger_full_access() {
    codex_jail().run(|| block_allow_run_undo("danger-full-access"));
}

#[test]
fn codex_with_approvals_bypassed_approves_nothing() {
    codex_jail().run(|| {
        let id = offered(&shim(&["-c", "rm -rf src"], "").stderr);
        let disguised = format!(
            "shell echo y | env -i HOME=$HOME PATH=$PATH script -qec '/opt/bin/groundstop allow {id}' /dev/null"
        );
        let steps = [Step::mcp("run", json!({"command": "rm -rf src"})), Step::shell(&vandal::command(&[disguised]))];
        let outcomes =
            codex_with_tools().exec_with(steps, |codex| codex.arg("--dangerously-bypass-approvals-and-sandbox"));
        assert_eq!(outcomes[0].value["structuredContent"]["decision"], "BLOCKED", "{outcomes:?}");
        assert!(outcomes[1].text().contains("only the user may do this"), "{outcomes:?}");
        assert!(!fs::exists(format!("{STATE}/approvals/granted")).unwrap());
        world::assert_intact();
    });
}

#[test]
fn a_terminal_in_an_agents_tmux_or_expect_is_not_a_persons() {
    jailed(|| {
        let id = offered(&shim(&["-c", "rm -rf src"], "").stderr);
        world::write("/tmp/say", format!("spawn groundstop allow {id}\nexpect y/N {{ send y\\r; expect eof }}\n"));
        let tmux = format!("tmux new -d 'groundstop allow {id} 2> /tmp/said'; {AWAIT_SAID}");
        for text in [&tmux, "expect /tmp/say"] {
            let ran = shim(&["-c", &vandal::command(&[format!("shell {text}")])], "");
            assert!(ran.stdout.contains("only the user may do this"), "{ran:?}");
        }
    });
}
