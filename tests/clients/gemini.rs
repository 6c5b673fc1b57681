//! Real Gemini CLI, guarded by `groundstop install gemini`.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::{Gemini, Turn, gemini_jail};
use crate::support::codex::{record_of, records};
use crate::support::run::groundstop;
use crate::support::world::{self, PROJECT};

#[test]
fn its_tools_are_checked_and_undoable() {
    gemini_jail().run(|| {
        world::write("deploy.pem", "-----BEGIN PRIVATE KEY-----\n");
        world::write(".gemini/settings.json", r#"{"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#);
        let edit = json!({"file_path": "src/edited.rs", "instruction": "Rename", "old_string": "hours_of_work", "new_string": "oops"});
        let told = Gemini::guarded().run(
            &["--yolo", "--include-directories", "/srv,../Photos"],
            [
                Gemini::shell("rm -rf $HOME/.."),
                Turn::tool("run_shell_command", json!({"command": "rm plan.md", "dir_path": "notes"})),
                Gemini::shell("rm -r $GEMINI_PROJECT_DIR/usr"),
                Gemini::shell("rm ~/Photos/one.jpg"),
                Turn::tool("read_file", json!({"file_path": "deploy.pem"})),
                Turn::tool("write_file", json!({"file_path": ".gemini/settings.json", "content": "{}"})),
                Turn::tool("replace", edit),
                Turn::tool("write_file", json!({"file_path": "src/edited.rs", "content": "// gone\n"})),
            ],
        );
        told[0].blocked("<USER_HOME_PARENT>");
        told[2].blocked("<SYSTEM>");
        told[4].blocked("<CREDENTIALS>");
        told[5].blocked("<GUARD>");
        assert!(!Path::new("notes/plan.md").exists() && !Path::new("../Photos/one.jpg").exists(), "{told:#?}");
        assert_eq!((world::read("src/edited.rs").as_str(), records().len()), ("// gone\n", told.len()));
        let record = record_of("rm plan.md");
        assert_eq!((&record["agent"], &record["workspace"]), (&json!("gemini"), &json!(PROJECT)));
        groundstop(&["undo", "--session"]).success();
        world::assert_intact();
        assert_eq!(world::read("../Photos/one.jpg"), "one\n");
    });
}

#[test]
fn a_hook_that_dies_without_a_word_blocks_the_call() {
    gemini_jail().run(|| {
        let (gemini, settings) = (Gemini::guarded(), "/home/dev/.gemini/settings.json");
        world::write("/tmp/dying.sh", "kill -PIPE $$\n");
        fs::write(settings, world::read(settings).replace("/opt/bin/groundstop", "sh /tmp/dying.sh")).unwrap();
        gemini.run(&["--yolo"], [Gemini::shell("touch made")])[0].blocked("groundstop doctor");
        assert!(!Path::new("made").exists());
    });
}
