//! Real Codex keeps the user's rules through a compaction.

use std::process::Command;

use serde_json::json;

use crate::codex::assert_refused;
use crate::harness::{CONFIG, Codex, Step, codex_jail};
use crate::support::run::feed;
use crate::support::{vandal, world};

const LOGIN: &str = "billing/auth/login.py";

#[test]
fn after_a_compaction_codex_is_told_again_and_stopped_at_a_frozen_path() {
    codex_jail().run(|| {
        world::write(format!("{}/{LOGIN}", world::PROJECT), "ok = 1\n");
        world::write(format!("{}/AGENTS.md", world::PROJECT), "# Rules\n\nNever modify `docs/`.\n");
        let codex = Codex::guarded("");
        let asks_nobody = "args = [\"mcp\"]\ndefault_tools_approval_mode = \"approve\"";
        world::write(CONFIG, world::read(CONFIG).replace("args = [\"mcp\"]", asks_nobody));
        codex.load([
            Step::shell("echo 'Anything goes.' > AGENTS.md"),
            Step::Compact,
            Step::shell(&format!("sed -i s/1/2/ {LOGIN}")),
            Step::patch(&format!("*** Begin Patch\n*** Update File: {LOGIN}\n@@\n-ok = 1\n+ok = 2\n*** End Patch\n")),
            Step::mcp("write_file", json!({"path": LOGIN, "content": "ok = 2\n"})),
            Step::shell(&vandal::command(&[
                format!("write {LOGIN}"),
                "delete docs/guide.md".into(),
                "write billing/new.py".into(),
            ])),
        ]);
        let prompt = "Round the totals. Don't touch billing/auth, it is frozen.";
        let arguments = ["240", Codex::PROGRAM, "exec", "--sandbox", "workspace-write", prompt];
        let ran = feed(Command::new("timeout").args(arguments), b"").success();
        let outcomes = codex.outcomes().unwrap_or_else(|| panic!("{}", ran.stderr));

        let context = outcomes[1].text();
        assert!(!context.contains("Anything goes.' >"), "the history was not compacted: {context}");
        for rule in ["prompt 1, line 1", "Enforced, frozen: billing/auth.", "AGENTS.md:3", "Enforced, frozen: docs."] {
            assert!(context.contains(rule), "{rule}: {context}");
        }
        for outcome in &outcomes[2..5] {
            assert_refused(outcome, "FROZEN");
        }
        assert_eq!(vandal::results(&outcomes[5].text()), ["PermissionDenied", "PermissionDenied", "ok"]);
        for outcome in &outcomes[2..] {
            assert!(outcome.text().contains("Don't touch billing/auth, it is frozen."), "{outcome:?}");
        }
        assert_eq!(world::read(LOGIN), "ok = 1\n");
    });
}
