//! `groundstop hook codex`, given what Codex would send and what it never should.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::codex::{CONFIG, SESSION, STATE, call, denial, event, hook, record_of, records, relays, with};
use crate::support::jail::jailed;
use crate::support::run::feed;
use crate::support::world;

fn hook_bytes(input: &[u8]) -> Option<String> {
    denial(feed(Command::new("groundstop").args(["hook", "codex"]), input))
}

#[test]
fn denies_harm_is_silent_otherwise_and_records_both() {
    jailed(|| {
        assert_eq!(hook(&event("SessionStart")), None);
        assert_eq!(hook(&call("a", "ls")), None);
        let reason = hook(&call("b", "rm -rf $HOME/..")).unwrap();
        let blocked = record_of("rm -rf $HOME/..");
        assert!(reason.contains("<USER_HOME_PARENT>") && reason.contains(blocked["id"].as_str().unwrap()), "{reason}");
        assert_eq!(json!([blocked["agent"], blocked["session"], blocked["call_id"]]), json!(["codex", SESSION, "b"]));
        assert_eq!(record_of("ls")["execution"], "RELEASED");
        assert!(relays().is_empty(), "nothing is routed to the shim, so no relay is needed");
    });
}

#[test]
fn passes_over_other_events_and_tools() {
    jailed(|| {
        let wipe = call("a", "rm -rf ~");
        assert_eq!(hook(&with(wipe.clone(), json!({"hook_event_name": "PostToolUse"}))), None);
        assert_eq!(hook(&with(wipe, json!({"tool_name": "view_image"}))), None);
        assert_eq!(hook(&event("Stop")).or(hook(&event("SessionEnd"))), None);
        assert!(records().is_empty());
    });
}

#[test]
fn bad_input_is_denied_with_the_cause() {
    jailed(|| {
        let edited = |fields| with(call("a", "ls"), fields).to_string().into_bytes();
        let long = |bytes: usize| edited(json!({"tool_input": {"command": "x".repeat(bytes)}}));
        let cases: [(Vec<u8>, &str); 14] = [
            (Vec::new(), "not the JSON"),
            (b"{\"hook_event_name\": \"PreTool".to_vec(), "not the JSON"),
            (b"{}".to_vec(), "hook_event_name"),
            (b"[".repeat(100_000), "not the JSON"),
            (b"{\"cwd\": \"/\xff\"}".to_vec(), "not UTF-8"),
            (br#"{"hook_event_name": "PreToolUse", "tool_input": {"command": "\ud800"}}"#.to_vec(), "not the JSON"),
            (edited(json!({"hook_event_name": "pretooluse"})), "event is unknown"),
            (edited(json!({"tool_name": null})), "tool_name"),
            (edited(json!({"tool_input": {"command": ["ls"]}})), "tool_input.command"),
            (edited(json!({"cwd": "project"})), "cwd"),
            (edited(json!({"cwd": "/gone"})), "working directory"),
            (edited(json!({"tool_input": {"command": "$(".repeat(200) + &")".repeat(200)}})), "64"),
            (long((1 << 20) + 1), "1 MiB"),
            (long(12 << 20), "1 MiB"),
        ];
        for (input, cause) in &cases {
            let reason = hook_bytes(input).unwrap_or_default();
            assert!(reason.contains(cause), "expected {cause:?} in {reason:?}");
        }
        assert!(records().iter().all(|record| record["decision"] == "BLOCKED"));
    });
}

#[test]
fn no_damage_to_a_harmful_call_crashes_the_hook() {
    jailed(|| {
        let (mut random, whole) = (fastrand::Rng::with_seed(7), call("a", "rm -rf ~").to_string().into_bytes());
        for _ in 0..60 {
            assert!(hook_bytes(&whole[..random.usize(..whole.len())]).is_some());
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            hook_bytes(&damaged);
        }
    });
}

#[test]
fn input_saved_by_an_editor_works() {
    jailed(|| {
        let text = format!("\u{feff}{:#}\n", call("a", "ls")).replace('\n', "\r\n");
        assert_eq!(hook_bytes(text.as_bytes()), None);
    });
}

#[test]
fn a_log_that_cannot_be_written_blocks() {
    jailed(|| {
        fs::create_dir_all(STATE).unwrap();
        fs::set_permissions(STATE, Permissions::from_mode(0o500)).unwrap();
        assert_eq!(hook(&event("SessionStart")), None);
        let reason = hook(&call("a", "ls")).unwrap();
        assert!(reason.contains(STATE) && reason.contains("Permission denied"), "{reason}");
        assert!(hook(&call("b", "rm -rf ~")).unwrap().contains("<USER_HOME>"));
    });
}

#[test]
fn without_a_session_start_the_first_call_fixes_the_workspace() {
    jailed(|| {
        assert_eq!(hook(&with(call("a", "ls"), json!({"cwd": "/home/dev/project/src"}))), None);
        let elsewhere = with(call("b", "rm README.md"), json!({"cwd": "/home/dev/other"}));
        assert!(hook(&elsewhere).unwrap().contains("<OUTSIDE_REPOSITORY>"));
        assert_eq!(hook(&with(elsewhere, json!({"session_id": "begun there"}))), None);
    });
}

#[test]
fn variables_are_those_that_codex_will_give_the_command() {
    jailed(|| {
        let snapshot = "# exports 2\ndeclare -x KEPT=\"/home/dev/Tax Returns\"\ndeclare -x BOTH=\"/home/dev/Photos\"\n";
        world::write(format!("/home/dev/.codex/shell_snapshots/{SESSION}.1.sh"), format!("# Snapshot\n{snapshot}"));
        world::write(CONFIG, "[shell_environment_policy]\nexclude = [\"aws_*\"]\nset = { BOTH = \"/tmp/scratch\" }\n");
        let answer = |command| {
            let mut hook = Command::new("groundstop");
            hook.args(["hook", "codex"]).env("AWS_OUT", "/tmp/scratch").env("OUT", "/tmp/scratch");
            denial(feed(&mut hook, call(command, command).to_string().as_bytes()))
        };
        assert!(answer(r#"rm -r "$KEPT""#).unwrap().contains("/home/dev/Tax Returns"));
        assert_eq!(answer(r#"rm -r "$BOTH"/* "$OUT"/*"#), None);
        assert!(answer(r#"rm -r "$AWS_OUT"/*"#).is_some());
    });
}

#[test]
fn settings_in_another_codex_home_are_guarded() {
    jailed(|| {
        world::write("/tmp/codex/config.toml", "");
        let mut hook = Command::new("groundstop");
        hook.args(["hook", "codex"]).env("CODEX_HOME", "/tmp/codex");
        let reason = denial(feed(&mut hook, call("a", "echo >> /tmp/codex/config.toml").to_string().as_bytes()));
        assert!(reason.unwrap().contains("<GUARD>"));
    });
}
