//! `log export`, and checking what it wrote as someone else would.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::{Ran, feed, groundstop, run};
use crate::support::world;

const BUNDLE: &str = "/tmp/bundle.jsonl";

fn in_session(session: &str, command: &str) -> Ran {
    feed(Command::new("groundstop-sh").args(["-c", command]).env("CODEX_SESSION_ID", session), b"")
}

/// As a user who has never run the guard.
fn verify_elsewhere(text: &str, options: &[&str]) -> Ran {
    world::write("/tmp/received.jsonl", text);
    let mut command = Command::new("groundstop");
    feed(command.args(["log", "verify", "/tmp/received.jsonl"]).args(options).env("HOME", "/tmp/nobody"), b"")
}

fn exported() -> String {
    in_session("one", "ls /home/dev/project; rm -rf /home/dev/Documents").exits(126);
    in_session("two", "echo other").success();
    in_session("one", "API_TOKEN=s3cr3t-Value echo '\u{202e}'").success();
    groundstop(&["log", "export", "--session", "one", "-o", BUNDLE]).success();
    world::read(BUNDLE)
}

#[test]
fn an_export_holds_its_scope_with_home_masked_and_checks_on_another_machine() {
    jailed(|| {
        let text = exported();
        assert!(!["/home/dev", "s3cr3t", "\u{202e}", "echo other"].iter().any(|it| text.contains(it)), "{text}");
        let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let [cover, _, blocked, _signature] = &lines[..] else { panic!("{text}") };
        assert_eq!(cover["log"]["head"], groundstop(&["log", "verify", "--json"]).json_lines()[0]["head"]);
        let at = |end: &str| blocked["findings"][0]["span"][end].as_u64().unwrap() as usize;
        assert_eq!(&blocked["command"].as_str().unwrap()[at("start")..at("end")], "<USER_HOME>/Documents");

        let key = groundstop(&["log", "key"]).success().stdout;
        let said = verify_elsewhere(&text, &[]).success().stdout;
        assert!(said.contains("2 records") && said.contains(&key) && said.contains("Anyone can sign"), "{said}");
        let pinned = verify_elsewhere(&text, &["--json", "--key", &key]).success().json_lines().remove(0);
        assert!(pinned["key_is_known"] == true && pinned["cover"]["scope"]["session"] == "one", "{pinned}");
        assert!(verify_elsewhere(&text, &["--key", &"a".repeat(64)]).exits(1).stdout.contains("another key"));
        verify_elsewhere(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), &[]).success();
        assert!(!groundstop(&["log", "verify", BUNDLE]).success().stdout.contains("Anyone"));
        assert!(!fs::exists("/tmp/nobody").unwrap());
    });
}

#[test]
fn any_change_to_an_export_is_found() {
    jailed(|| {
        let text = exported();
        let lines: Vec<_> = text.lines().collect();
        for order in
            [&[0, 1, 3][..], &[0, 2, 1, 3], &[0, 1, 1, 2, 3], &[0, 1, 2], &[0, 1, 2, 3, 1], &[1, 2, 3], &[0], &[]]
        {
            verify_elsewhere(&order.iter().map(|&at| lines[at]).collect::<Vec<_>>().join("\n"), &[]).exits(1);
        }
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..40 {
            let (mut bytes, at) = (text.clone().into_bytes(), random.usize(..text.len()));
            bytes[at] = if bytes[at] == b'7' { b'8' } else { b'7' };
            verify_elsewhere(&String::from_utf8_lossy(&bytes), &[]).exits(1);
        }
        let newer = verify_elsewhere(&text.replacen("\"v\":1", "\"v\":2", 1), &[]).exits(1);
        assert!(newer.stderr.contains("a newer release"), "{newer:?}");
    });
}

#[test]
fn an_export_hides_no_damage_replaces_no_file_and_is_not_an_agents_to_sign() {
    jailed(|| {
        let text = exported();
        assert!(groundstop(&["log", "export", "-o", BUNDLE]).exits(1).stderr.contains("exists"));
        assert_eq!(world::read(BUNDLE), text);
        let empty = groundstop(&["log", "export", "--session", "three"]).exits(1);
        assert!(empty.stdout.is_empty() && empty.stderr.contains("no records match"));
        let by_agent = run("env", &["CODEX_SESSION_ID=one", "groundstop", "log", "export"]).exits(1);
        assert!(by_agent.stdout.is_empty());

        let segment = "/home/dev/.local/state/groundstop/log/000000000001.jsonl";
        world::write(segment, world::read(segment).replace("echo other", "echo OTHER"));
        let of_damaged = groundstop(&["log", "export"]).exits(1).stdout;
        assert!(verify_elsewhere(&of_damaged, &[]).exits(1).stdout.contains("already damaged"));
    });
}

#[test]
fn a_file_that_cannot_be_made_is_named_with_the_cause() {
    jailed(|| {
        exported();
        for (path, cause) in [(BUNDLE, "it exists already"), ("/tmp/none/a", "its folder does not exist")] {
            let said = groundstop(&["log", "export", "--session", "one", "-o", path]).exits(1).stderr;
            assert!(said.contains(&format!("{path}: {cause}")), "{said}");
        }
    });
}
