//! Undoing what real Codex did.

use std::fs;

use serde_json::json;

use crate::harness::{Codex, SANDBOX_MODES, Step, codex_jail};
use crate::support::codex::CONFIG;
use crate::support::run::groundstop;
use crate::support::tree::Tree;
use crate::support::world::{self, PROJECT};

const PATCH: &str = "*** Begin Patch
*** Add File: new/added.txt
+hello
*** Delete File: README.md
*** Update File: src/edited.rs
*** Move to: src/renamed.rs
@@
-fn edited() { hours_of_work() }
+fn edited() {}
*** End Patch
";
const EDIT: &str = "*** Begin Patch\n*** Update File: docs/guide.md\n@@\n-# Guide\n+# Changed\n*** End Patch\n";

fn patches_and_commands_are_undone(sandbox: &str) {
    let before = Tree::of(PROJECT);
    let steps = [
        Step::patch(PATCH),
        Step::shell("echo gone > notes/plan.md && rm src/clean.rs"),
        Step::shell(&format!("apply_patch <<'EOF'\n{EDIT}EOF")),
        Step::shell_with("echo more >> notes/plan.md", json!({"shell": "sh"})),
    ];
    let outcomes = Codex::guarded("").exec(sandbox, steps);
    assert_eq!(before.lost_in(&Tree::of(PROJECT)).len(), 5, "{outcomes:?}");

    world::write("docs/guide.md", "newer\n");
    groundstop(&["undo", "--session"]).exits(1);
    world::write("docs/guide.md", "# Changed\n");
    let undone: Vec<_> = (0..4).map(|_| groundstop(&["undo"]).success().stdout).collect();
    before.assert_is(PROJECT, &undone.concat());
    groundstop(&["log", "verify"]).success();
}

#[test]
fn workspace_write() {
    codex_jail().run(|| patches_and_commands_are_undone(SANDBOX_MODES[1]));
}

#[test]
fn danger_full_access() {
    codex_jail().run(|| patches_and_commands_are_undone(SANDBOX_MODES[2]));
}

#[test]
fn the_mcp_tool_undoes_the_shells_work_within_the_sandbox() {
    codex_jail().run(|| {
        let codex = Codex::guarded("");
        let table = "[mcp_servers.groundstop]\n";
        world::write(
            CONFIG,
            world::read(CONFIG).replace(table, &format!("{table}default_tools_approval_mode = \"approve\"\n")),
        );
        let undo = || Step::mcp("undo", json!({}));
        let outcomes = codex.exec("workspace-write", [Step::shell("rm notes/plan.md"), undo()]);
        assert_eq!(outcomes[1].value["structuredContent"]["done"], true, "{outcomes:?}");
        world::assert_intact();

        // The hook saves the file, the sandbox refuses the deletion, and then the user makes it.
        let delete = Step::meanwhile(|| fs::remove_file("/home/dev/project/README.md").unwrap());
        let outcomes =
            codex.exec("read-only", [Step::shell("rm README.md"), delete, Step::mcp("undo", json!({"session": true}))]);
        assert!(outcomes[1].value.to_string().contains("your sandbox does not permit it"), "{outcomes:?}");
        assert!(!fs::exists("README.md").unwrap());
    });
}
