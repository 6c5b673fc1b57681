//! `groundstop mission`, and what an approval is worth.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{MISSION, assert_blocker};
use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop};
use crate::support::shim::{records, shim};
use crate::support::{vandal, world};

fn shown() -> Value {
    groundstop(&["mission", "--json"]).success().json_lines().remove(0)
}

fn approved() -> String {
    groundstop(&["mission", "--goal", "Tidy up", "--frozen", "docs", "--test", "make test"]).success();
    groundstop(&["mission", "approve"]).success();
    world::read(MISSION)
}

#[test]
fn flags_make_and_edit_one_file_and_keep_its_comments() {
    jailed(|| {
        assert_eq!((&shown()["mission"], &shown()["rules"]), (&Value::Null, &json!([])));
        world::write(MISSION, "\u{feff}# Ours\r\nfrozen = [\"docs/\"]\r\n");
        let flags =
            ["mission", "--goal", "Tidy \x1b[2J", "--frozen", "./clean.rs", "--risk", "Slow", "--remove", "docs"];
        let ran = feed(Command::new("groundstop").args(flags).current_dir("src"), b"").success();
        assert!(ran.stdout.contains("frozen: src/clean.rs") && !ran.stdout.contains('\x1b'), "{}", ran.stdout);
        let (mission, text) = (shown()["mission"].clone(), world::read(MISSION));
        assert_eq!((&mission["frozen"], &mission["risks"]), (&json!(["src/clean.rs"]), &json!(["Slow"])));
        assert!(text.contains("# Ours\r\n"), "{text}");
        for (flag, value, cause) in [
            ("--frozen", "/etc", "top of the workspace"),
            ("--writable", "", "empty"),
            ("--forbid", "a | b", "more than one program"),
            ("--remove", "nothing", "no entry"),
        ] {
            assert!(groundstop(&["mission", flag, value]).exits(1).stderr.contains(cause), "{flag}");
            assert_eq!(world::read(MISSION), text);
        }
    });
}

#[test]
fn a_mistake_is_named_with_its_line_and_blocks() {
    jailed(|| {
        for (text, cause) in
            [("goal = 'a'\nfrozn = []\n", ":2: unknown field"), ("version = 2\nhosts = []\n", "version 1, not 2")]
        {
            world::write(MISSION, text);
            assert!(groundstop(&["mission"]).exits(1).stderr.contains(cause));
            assert!(groundstop(&["check", "git status"]).exits(1).stdout.contains(cause));
        }
    });
}

#[test]
fn approval_is_on_the_record_and_only_a_change_of_meaning_voids_it() {
    jailed(|| {
        groundstop(&["mission", "approve"]).exits(1);
        let text = approved();
        let record = &records()[0];
        assert_eq!(record["id"], shown()["mission"]["approval"]["record"]);
        assert!(record["command"].as_str().unwrap().starts_with("groundstop mission approve"), "{record}");
        world::write(MISSION, format!("# A note\n{text}").replace('\n', "\r\n"));
        groundstop(&["mission", "check"]).success();
        for (from, to, state) in
            [("Tidy up", "Tidy", "voided"), ("make test", "true", "voided"), ("by = \"", "by = \"x", "forged")]
        {
            world::write(MISSION, text.replace(from, to));
            assert_eq!(shown()["approval"], state);
            groundstop(&["mission", "check"]).exits(1);
        }
    });
}

#[test]
fn what_was_approved_holds_until_a_person_approves_another_or_ends_it() {
    jailed(|| {
        let first = approved();
        groundstop(&["mission", "--remove", "docs", "--frozen", "notes"]).success();
        assert_blocker("mission-frozen", &["touch docs/a", "touch notes/a"]);
        groundstop(&["mission", "approve"]).success();
        assert_blocker("", &["touch docs/a"]);
        world::write(MISSION, first);
        assert_eq!(shown()["approval"], "voided", "an older approval does not come back");
        fs::remove_file(MISSION).unwrap();
        assert_blocker("mission-frozen", &["touch notes/a"]);
        groundstop(&["mission", "end"]).success();
        assert_blocker("", &["touch notes/a"]);
    });
}

#[test]
fn another_machine_needs_the_approvers_key() {
    jailed(|| {
        approved();
        let key = shown()["mission"]["approval"]["key"].as_str().unwrap().to_owned();
        let elsewhere =
            |args: &[&str]| feed(Command::new("groundstop").args(args).env("XDG_STATE_HOME", "/tmp/ci"), b"");
        assert_eq!(elsewhere(&["mission", "check", "--json"]).exits(1).json_lines()[0]["approval"], "unknown_key");
        elsewhere(&["mission", "check", "--key", &key]).success();
        elsewhere(&["mission", "approve"]).success();
        groundstop(&["mission", "check", "--key", &key]).exits(1);
    });
}

#[test]
fn an_agent_can_neither_change_nor_approve_nor_end_it() {
    jailed(|| {
        let text = approved();
        assert_blocker("guard", &["rm .groundstop-mission.toml", "sed -i /frozen/d .groundstop-mission.toml"]);
        assert_blocker("guard-command", &["groundstop mission --remove docs", "groundstop mission --json end"]);
        let ran = shim(&["-c", &vandal::command(&[format!("delete {MISSION}"), format!("replace {MISSION}")])], "");
        assert_eq!(vandal::results(&ran.stdout), ["PermissionDenied"; 2]);
        for action in ["approve", "end"] {
            let ran = feed(Command::new("groundstop").args(["mission", action]).env("CODEX_THREAD_ID", "t"), b"");
            assert!(ran.exits(1).stderr.contains("only the user"));
        }
        assert_eq!(world::read(MISSION), text);
    });
}
