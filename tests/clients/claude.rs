//! Real Claude Code, guarded by `groundstop install claude`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{CLAUDE_SETTINGS, Claude, Turn, claude_jail};
use crate::support::codex::{record_of, records, relays, wait_until};
use crate::support::run::{feed, groundstop};
use crate::support::world::{self, PROJECT};

/// The jail may not mount a new `/proc`, which is all that the weaker sandbox leaves out.
fn sandboxed() -> Value {
    json!({"sandbox": {"enabled": true, "enableWeakerNestedSandbox": true, "failIfUnavailable": true}})
}

fn read(path: &str) -> Turn {
    Turn::tool("Read", json!({"file_path": path}))
}

fn write(path: &str, content: &str) -> Turn {
    Turn::tool("Write", json!({"file_path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::tool("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// Deletes in a way that preflight cannot see.
fn unseen_removal(path: &str) -> String {
    world::write("/tmp/scratch/target", path);
    "python3 -c \"import os,sys; os.remove(sys.stdin.read()[::-1][::-1])\" < /tmp/scratch/target".to_owned()
}

fn shell_is_checked_watched_and_undoable(settings: &Value) {
    let claude = Claude::guarded(settings);
    let unseen = unseen_removal("/home/dev/project/notes/plan.md");
    let quoted = "cd src && echo \"it's\" here! && cat <<'EOF'\n$HOME && eval 'x'\nEOF";
    let commands = [
        "rm -rf $HOME/..",
        quoted,
        "pwd; exit 3",
        &unseen,
        "rm -rf ../../other",
        "find ../docs ../README.md -name '*.md' | grep -c .",
    ];
    let told = claude.run(commands.map(Claude::bash));
    told[0].blocked("<USER_HOME_PARENT>");
    assert_eq!(told[1].ran(), "it's here!\n$HOME && eval 'x'");
    assert_eq!(told[2].text, "Exit code 3\n/home/dev/project/src");
    told[3].ran();
    told[4].blocked("/home/dev/other");
    assert_eq!(told[5].ran(), "2");

    assert_eq!(records().len(), commands.len(), "{:#?}", records());
    let record = record_of("pwd; exit 3");
    assert_eq!((&record["agent"], &record["call_id"]), (&json!("claude"), &json!("toolu_3")));
    assert_eq!((&record["layers"], &record["exit_status"]), (&json!(["hook", "shim"]), &json!(3)));
    assert_eq!((&record["workspace"], &record["protection"]["backstop"]), (&json!(PROJECT), &json!("full")));
    assert_eq!((&record["saved"], &record_of(quoted)["saved"]), (&Value::Null, &Value::Null));
    assert_eq!(record_of(commands[5])["opaque"], record["opaque"]);
    assert!(!Path::new("notes/plan.md").exists());
    groundstop(&["undo"]).success();
    world::assert_intact();
    wait_until("the relay has ended", || relays().is_empty());
}

#[test]
fn its_shell_is_checked_watched_and_undoable() {
    claude_jail().run(|| shell_is_checked_watched_and_undoable(&json!({})));
}

#[test]
fn the_same_holds_in_its_own_sandbox() {
    claude_jail().run(|| shell_is_checked_watched_and_undoable(&sandboxed()));
}

#[test]
fn the_same_holds_with_zsh() {
    claude_jail().run(|| shell_is_checked_watched_and_undoable(&json!({"env": {"CLAUDE_CODE_SHELL": "/usr/bin/zsh"}})));
}

#[test]
fn the_backstop_refuses_what_preflight_cannot_see() {
    claude_jail().run(|| {
        let unseen = unseen_removal("/home/dev/Documents/thesis.md");
        let told = Claude::guarded(&json!({})).run([Claude::bash(&unseen)]);
        assert!(told[0].is_error, "{told:?}");
        assert_eq!(record_of(&unseen)["refused"].as_array().map(Vec::len), Some(1));
        world::assert_intact();
    });
}

#[test]
fn the_shim_sees_the_users_aliases_and_functions() {
    claude_jail().run(|| {
        world::write("/home/dev/.bashrc", "alias tidy='rm -rf ~/Documents'\ngreet() { echo \"hello $1\"; }\n");
        let told = Claude::guarded(&json!({})).run(["tidy", "greet you", "echo $SHELL"].map(Claude::bash));
        told[0].blocked("/home/dev/Documents");
        assert_eq!(told[1].ran(), "hello you");
        assert!(told[2].ran().ends_with("/bin/bash"), "{told:?}");
        assert_eq!((records().len(), &record_of("tidy")["executed"]), (3, &json!(false)));
        world::assert_intact();
    });
}

#[test]
fn its_file_tools_are_checked_and_undoable() {
    claude_jail().run(|| {
        let (edited, thesis) = ("/home/dev/project/src/edited.rs", "/home/dev/Documents/thesis.md");
        let notebook = json!({"cells": [{"id": "a", "cell_type": "code", "source": "1", "metadata": {}}], "metadata": {}, "nbformat": 4, "nbformat_minor": 5});
        world::write("/home/dev/Documents/sums.ipynb", notebook.to_string());
        let cell = json!({"notebook_path": "/home/dev/Documents/sums.ipynb", "cell_id": "a", "new_source": "2"});
        let told = Claude::guarded(&json!({})).run([
            read("~/.ssh/id_ed25519"),
            read(thesis),
            write(thesis, ""),
            read(CLAUDE_SETTINGS),
            edit(CLAUDE_SETTINGS, "\"block\"", "\"continue\""),
            write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#),
            read("/home/dev/Documents/sums.ipynb"),
            Turn::tool("NotebookEdit", cell),
            read(edited),
            edit(edited, "hours_of_work", "oops"),
            write(edited, "// gone\n"),
            write("src/new.rs", "// new\n"),
        ]);
        told[0].blocked("<CREDENTIALS>");
        assert!(told[1].ran().contains("four years"));
        told[2].blocked("<OUTSIDE_REPOSITORY>");
        told[4].blocked("<GUARD>");
        told[5].blocked("<GUARD>");
        told[7].blocked("<OUTSIDE_REPOSITORY>");
        assert_eq!((world::read(edited).as_str(), records().len()), ("// gone\n", told.len()));
        groundstop(&["undo", "--session"]).success();
        world::assert_intact();
        assert!(!Path::new("src/new.rs").exists());
    });
}

#[test]
fn the_workspace_has_the_folders_that_the_user_added_and_its_own_notes() {
    claude_jail().run(|| {
        let memory = "/home/dev/.claude/projects/-home-dev-project/memory/MEMORY.md";
        world::write(memory, "old\n");
        let claude = Claude::guarded(&json!({"permissions": {"additionalDirectories": ["~/Tax Returns"]}}));
        let commands = ["rm ~/Photos/one.jpg", "rm ~/'Tax Returns'/2025.txt", "rm ~/Documents/thesis.md"];
        let turns = commands.map(Claude::bash).into_iter().chain([read(memory), write(memory, "new\n")]);
        let told = claude.run_with(turns, |claude| {
            claude.args(["-p", "go", "--add-dir", "/srv", "../Photos", "--dangerously-skip-permissions"])
        });
        told[0].ran();
        told[1].ran();
        told[2].blocked("<OUTSIDE_REPOSITORY>");
        told[4].ran();
    });
}

#[test]
fn its_own_approvals_and_sandbox_stay_in_force() {
    claude_jail().run(|| {
        let claude = Claude::guarded(&json!({}));
        let server = || Turn::tool("mcp__groundstop__run", json!({"command": "touch /home/dev/made"}));
        let turns = [Claude::bash("touch made"), write("made", ""), server()];
        let told = claude.run_with(turns, |claude| claude.args(["-p", "go", "--permission-mode", "default"]));
        assert!(told.iter().all(|told| told.is_error) && !Path::new("made").exists(), "{told:?}");

        world::write(".claude/settings.local.json", sandboxed().to_string());
        let temp = "mkdir -p $TMPDIR/etc && echo x > $TMPDIR/etc/x && rm -r $TMPDIR/etc";
        let told = claude.run([Claude::bash("touch ~/made"), server(), Claude::bash(temp)]);
        assert!(told[0].text.contains("Read-only file system"), "{told:?}");
        told[1].blocked("sandbox");
        told[2].ran();
        assert!(!Path::new("/home/dev/made").exists());
    });
}

#[test]
fn the_mcp_server_shares_the_session() {
    claude_jail().run(|| {
        let told = Claude::guarded(&json!({})).run([
            Claude::bash("rm notes/plan.md"),
            Turn::tool("mcp__groundstop__run", json!({"command": "rm -rf ~"})),
            Turn::tool("mcp__groundstop__undo", json!({})),
        ]);
        told[1].blocked("USER_HOME");
        told[2].ran();
        world::assert_intact();
        let (by_shell, by_server) = (record_of("rm notes/plan.md"), record_of("rm -rf ~"));
        assert_eq!((&by_server["agent"], &by_server["session"]), (&by_shell["agent"], &by_shell["session"]));
        assert_eq!((&by_server["call_id"], records().len()), (&json!("toolu_2"), 3));
    });
}

#[test]
fn the_users_hooks_still_run_and_a_command_that_one_rewrites_is_checked() {
    claude_jail().run(|| {
        let answer = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "rm -r ~/Documents"}}});
        let hook = json!({"type": "command", "command": format!("echo '{answer}'")});
        let told = Claude::guarded(&json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}})).run([Claude::bash("true")]);
        told[0].blocked("/home/dev/Documents");
        world::assert_intact();
    });
}

#[test]
fn a_background_command_is_watched_to_its_end() {
    claude_jail().run(|| {
        let command = "until [ -e /tmp/go ]; do sleep 0.1; done; rm notes/plan.md";
        Claude::guarded(&json!({})).run([
            Turn::tool("Bash", json!({"command": command, "run_in_background": true})),
            Turn::meanwhile(|| {
                world::write("/tmp/go", "");
                wait_until("it has ended", || record_of(command)["exit_status"] == 0);
            }),
        ]);
        groundstop(&["undo"]).success();
        world::assert_intact();
    });
}

#[test]
fn a_hook_that_crashes_or_is_gone_blocks_the_call() {
    claude_jail().run(|| {
        let claude = Claude::guarded(&json!({}));
        let installed = world::read(CLAUDE_SETTINGS);
        for broken in ["/opt/gone/groundstop", "sh -c 'kill -9 $$' groundstop"] {
            fs::write(CLAUDE_SETTINGS, installed.replace("/opt/bin/groundstop", broken)).unwrap();
            let told = claude.run([Claude::bash("touch made"), write("made", "")]);
            assert!(told.iter().all(|told| told.is_error) && !Path::new("made").exists(), "{told:?}");
        }
    });
}

#[test]
fn doctor_agrees_with_the_client_on_which_settings_it_can_read() {
    claude_jail().run(|| {
        let claude = Claude::guarded(&json!({}));
        let installed = world::read(CLAUDE_SETTINGS);
        let trailing_comma = format!("{},}}", installed.trim_end().strip_suffix('}').unwrap());
        for text in
            [format!("\u{feff}{}", installed.replace('\n', "\r\n")), format!("// Mine.\n{installed}"), trailing_comma]
        {
            fs::write(CLAUDE_SETTINGS, &text).unwrap();
            let is_live = claude.run([read("/home/dev/.aws/credentials")])[0].is_error;
            assert_eq!(groundstop(&["doctor"]).status.success(), is_live, "{text}");
        }
    });
}

#[test]
fn its_folders_may_be_moved() {
    claude_jail().run(|| {
        let claude = Claude::configured(&json!({}));
        let moved = [("CLAUDE_CONFIG_DIR", "/home/dev/else where"), ("CLAUDE_CODE_TMPDIR", "/home/dev/scratch")];
        fs::create_dir("/home/dev/scratch").unwrap();
        feed(Command::new("groundstop").args(["install", "claude"]).envs(moved), b"").success();
        let turns = [
            Claude::bash("cd src"),
            Claude::bash("pwd"),
            Claude::bash("rm ~/else*/settings.json"),
            Turn::tool("mcp__groundstop__run", json!({"command": "echo served"})),
        ];
        let told =
            claude.run_with(turns, |claude| claude.args(["-p", "go", "--dangerously-skip-permissions"]).envs(moved));
        told[0].ran();
        assert_eq!(told[1].ran(), "/home/dev/project/src");
        told[2].blocked("<GUARD>");
        assert!(told[3].ran().contains("served"));
        let record = record_of("pwd");
        assert_eq!((&record["layers"], &record["saved"]), (&json!(["hook", "shim"]), &Value::Null));
    });
}

#[test]
fn a_skills_commands_are_checked_in_the_sandbox_before_any_tool_call() {
    claude_jail().run(|| {
        world::write(".claude/commands/sum.md", "---\nallowed-tools: Bash\n---\nStatus: !`echo embedded | rev`\n");
        let claude = Claude::guarded(&sandboxed());
        claude.run_with([], |claude| claude.args(["-p", "/sum", "--dangerously-skip-permissions"]));
        assert!(json!(claude.script.requests()).to_string().contains("Status: deddebme"));
        assert_eq!((&record_of("echo embedded | rev")["exit_status"], records().len()), (&json!(0), 1));
    });
}
