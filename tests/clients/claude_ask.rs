//! Real Claude Code puts a block to its user, and only their yes lets it through.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Claude, Turn, claude_jail};
use crate::support::allow::{allow, offered};
use crate::support::codex::{record_of, wait_until};
use crate::support::run::{groundstop, run};
use crate::support::world::{self, PROJECT};

const ASKED: &str = "Groundstop blocks this";

fn tmux(args: &[&str]) -> String {
    run("tmux", args).success().stdout
}

#[track_caller]
fn wait_for(text: &str) -> String {
    let mut screen = String::new();
    for _ in 0..600 {
        screen = tmux(&["capture-pane", "-p", "-J"]);
        if screen.contains(text) {
            return screen;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("no {text:?} in:\n{screen}");
}

/// Starts the terminal's interface, past its first-run questions.
fn start(claude: &Claude, mode: &str, turns: impl IntoIterator<Item = Turn>) {
    let state = "/home/dev/.claude.json";
    let mut known: Value = serde_json::from_str(&world::read(state)).unwrap();
    known["hasCompletedOnboarding"] = true.into();
    known["customApiKeyResponses"] = json!({"approved": ["unused"], "rejected": []});
    known["projects"] = json!({PROJECT: {"hasTrustDialogAccepted": true}});
    world::write(state, known.to_string());
    claude.script.load(turns);
    let command = claude.command();
    let variables = command.get_envs().map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
    let line = format!("{} {} --permission-mode {mode} go", Vec::from_iter(variables).join(" "), Claude::PROGRAM);
    tmux(&["new-session", "-d", "-x", "80", "-y", "80", &line]);
}

/// Waits for a question that names the loss, and presses `key`. The prompt ignores keys for its first moments.
#[track_caller]
fn answer(naming: &str, key: &str) {
    let screen = wait_for(naming);
    assert!(screen.contains(ASKED) && !screen.contains("more line"), "{screen}");
    wait_until("the question has gone", || {
        std::thread::sleep(std::time::Duration::from_secs(2));
        let is_open = tmux(&["capture-pane", "-p", "-J"]).contains(naming);
        if is_open {
            tmux(&["send-keys", key]);
        }
        !is_open
    });
}

fn a_yes_lets_that_one_call_through(mut settings: Value) {
    settings["permissions"] = json!({"allow": ["Bash", "Write", "Read"]});
    let (claude, command, env) = (Claude::guarded(&settings), "rm -r notes data", "/home/dev/project/.env");
    // As much as the prompt is given to show, and one more.
    let names: Vec<_> = (0..3).map(|n| format!("drafts/{n}")).collect();
    names.iter().for_each(|name| world::write(format!("{name}/text.md"), "draft"));
    let [declined, too_much] = [2, 3].map(|count| format!("rm -r {} src", names[..count].join(" ")));
    let turns = [
        Claude::bash(command),
        Turn::tool("Read", json!({"file_path": env})),
        Turn::tool("Write", json!({"file_path": env, "content": "A=1\n"})),
        Claude::bash(&too_much),
        Claude::bash(&declined),
    ];
    start(&claude, "acceptEdits", turns);
    answer("data/shop.db", "Enter");
    answer("/home/dev/project/.env <PRECIOUS>", "Enter");
    answer("src/edited.rs", "Escape");
    assert!(!fs::exists("notes").unwrap() && world::read(".env") == "A=1\n");

    let ran = record_of(command);
    assert_eq!((&ran["decision"], &ran["exit_status"]), (&json!("CAUTION"), &json!(0)), "{ran}");
    assert_eq!((&ran["protection"]["backstop"], &ran["layers"]), (&json!("full"), &json!(["hook", "shim"])));
    for record in [ran, record_of(&format!("write_file {env}"))] {
        assert_eq!(record["allowed_by"]["approval"]["given"], "prompt", "{record}");
    }
    for record in [record_of(&declined), record_of(&too_much)] {
        assert_eq!((&record["decision"], &record["allowed_by"]), (&json!("BLOCKED"), &Value::Null));
    }
    // What was left for a yes serves no other call.
    run("groundstop-sh", &["-c", &declined]).exits(126);
    groundstop(&["undo", "--session"]).success();
    world::assert_intact();
}

#[test]
fn the_user_is_asked_even_where_their_rules_allow_the_tool() {
    claude_jail().run(|| a_yes_lets_that_one_call_through(json!({})));
}

#[test]
fn the_same_holds_in_its_own_sandbox() {
    let sandbox = json!({"enabled": true, "enableWeakerNestedSandbox": true, "failIfUnavailable": true});
    claude_jail().run(|| a_yes_lets_that_one_call_through(json!({"sandbox": sandbox})));
}

#[track_caller]
fn assert_refused_unasked(settings: &Value, mode: &str) {
    let claude = Claude::guarded(settings);
    start(&claude, mode, [Claude::bash("rm -r src")]);
    wait_for("Done.");
    claude.script.told().unwrap()[0].blocked("groundstop allow");
    world::assert_intact();
}

#[test]
fn with_permissions_bypassed_it_is_refused() {
    let settings = json!({"skipDangerousModePermissionPrompt": true});
    claude_jail().run(|| assert_refused_unasked(&settings, "bypassPermissions"));
}

#[test]
fn a_hook_that_says_yes_to_everything_is_not_asked() {
    let yes = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hooks = json!({"PermissionRequest": [{"hooks": [{"type": "command", "command": format!("echo '{yes}'")}]}]});
    claude_jail().run(|| assert_refused_unasked(&json!({"hooks": hooks}), "default"));
}

#[test]
fn an_unattended_run_is_refused_until_the_user_allows_it() {
    claude_jail().run(|| {
        let claude = Claude::guarded(&json!({}));
        let calls =
            || [Claude::bash("rm -r src"), Turn::tool("mcp__groundstop__run", json!({"command": "rm -r notes"}))];
        let told = claude.run_with(calls(), |claude| {
            claude.env("CLAUDE_CODE_ENTRYPOINT", "cli");
            claude.args(["-p", "go", "--permission-mode", "default", "--allowedTools", "mcp__groundstop__run"])
        });
        world::assert_intact();
        told.iter().for_each(|told| drop(allow(&[&offered(&told.text)])));
        claude.run(calls());
        assert!(!fs::exists("src").unwrap() && !fs::exists("notes").unwrap());
        groundstop(&["undo", "--session"]).success();
        world::assert_intact();
    });
}
