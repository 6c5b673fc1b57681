//! What is settled before any worker runs. There is no Codex here, so a request that is granted is `NOT_RUN`.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::codex::{event, hook, hook_output, records, with};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::{feed, groundstop, run};
use crate::support::world;

const MISSION: &str = ".groundstop-mission.toml";

#[track_caller]
fn refused(arguments: &[&str], cause: &str) {
    let printed = groundstop(&[&["delegate", "Why?", "--file"], arguments].concat()).exits(3).stdout;
    let record = &records()[0];
    assert!(printed.contains(cause) && printed.contains(record["id"].as_str().unwrap()), "{printed}");
    assert_eq!([&record["decision"], &record["execution"]], ["BLOCKED", "NOT_RUN"]);
}

fn spawn(id: &str, turns: Value) -> Value {
    let input = json!({"task_name": "look", "message": "Look.", "fork_turns": turns});
    with(event("PreToolUse"), json!({"tool_name": "collaborationspawn_agent", "tool_input": input, "tool_use_id": id}))
}

#[test]
fn history_secrets_and_ways_out_are_refused_on_the_record() {
    jailed(|| {
        symlink("/home/dev/Documents", "out").unwrap();
        symlink(".env", "harmless.txt").unwrap();
        run("mkfifo", &["pipe"]).success();
        world::write("deploy.txt", "-----BEGIN PRIVATE KEY-----\nabc\n");
        world::write(".env", "SHOP=Zq81mmPlx0vvTr\n");
        world::write("src/shop.py", "connect('db', 'Zq81mmPlx0vvTr')\n");
        world::write("large.txt", "a".repeat(2 << 20));
        world::write(MISSION, "goal = 'Look'\n");
        for (arguments, cause) in [
            (&["src", "--history"][..], "history"),
            (&["src", "--fork-turns", "3"], "history"),
            (&["../Documents/thesis.md"], "outside the workspace"),
            (&["out/thesis.md"], "outside the workspace"),
            (&["out/*.md"], "outside the workspace"),
            (&["*/../../Documents"], "covers no file"),
            (&[".env"], "secrets"),
            (&["harmless.txt"], "secrets"),
            (&["deploy.txt"], "a key"),
            (&[".git/config"], "git's own"),
            (&[MISSION], "the guard's"),
            (&["pipe"], "not a regular file"),
            (&["large.txt"], "larger than"),
            (&["missing.rs"], "cannot be read"),
            (&["src", "--depth", "5"], "above the 4"),
            (&["src", "--tokens", "0"], "at least 1"),
            (&["src", "--assert", "It is", "README.md", "a"], "not given"),
            (&["src", "--assert", "It is", "src/shop.py", "Zq81"], "hidden secret"),
            (&["src", "--assert", "It is", "src/shop.py", "REDACTED"], "hidden secret"),
            (&["src", "--assert", "It is", "src/clean.rs", "("], "regular expression"),
        ] {
            refused(arguments, cause);
        }
        let printed = groundstop(&["delegate", "Why?", "--file", ".", "src/*.rs", "--history=none"]).exits(4).stdout;
        assert!(printed.contains("no `codex`") && printed.contains("Left out: deploy.txt"), "{printed}");

        world::write("/home/dev/loose/notes/a.md", "a\n");
        world::write("/home/dev/loose/notes/.env", "A=1\n");
        let mut outside_git = Command::new("groundstop");
        outside_git.args(["delegate", "Why?", "--file", "notes", "*/*.md"]).current_dir("/home/dev/loose");
        assert!(feed(&mut outside_git, b"").exits(4).stdout.contains("Left out: notes/.env"));

        let result = Mcp::start().result("delegate", json!({"task": "Why?", "files": ["src"], "messages": []}));
        assert!(result["isError"] == true && records()[0]["findings"].to_string().contains("messages"), "{result}");
    });
}

#[test]
fn a_mission_caps_files_and_limits_and_its_approval_covers_them() {
    jailed(|| {
        world::write(MISSION, "goal = 'Look'\n");
        let approved = groundstop(&["mission", "approve", "--json"]).success().json_lines().remove(0);
        // Of `[1,"Look",[],[],[],[],[]]`: without the table, delegation is no part of what is signed.
        assert_eq!(
            approved["mission"]["approval"]["digest"],
            "49c66d4fc184522c9e21655b5c37f80e9a5564ea1acffcf5d83d232b44e2c0c3"
        );
        world::write(MISSION, world::read(MISSION) + "\n[delegation]\nfiles = ['src']\ntokens = 900\n");
        groundstop(&["mission", "check"]).exits(1);
        refused(&["src", "README.md"], "only src");
        assert!(groundstop(&["mission", "approve"]).success().stdout.contains("900 tokens"));
        world::write(MISSION, "goal = 'Look'\n");
        refused(&["src", "--tokens", "901"], "above the 900");
        groundstop(&["delegate", "Why?", "--file", "src"]).exits(4);
        world::write(MISSION, "[delegation]\ndepth = 0\n");
        refused(&["src"], "no depth left");
        world::write(MISSION, "[delegation]\nfiles = ['../x']\n");
        refused(&["src"], "top of the workspace");
    });
}

#[test]
fn spawning_is_governed_only_by_a_mission_that_says_so() {
    jailed(|| {
        world::write(MISSION, "goal = 'Look'\n");
        assert_eq!((hook(&spawn("0", json!("all"))), records()), (None, vec![]));
        world::write(MISSION, "[delegation]\ndepth = 2\nfan_out = 2\n");
        assert!(hook_output(&event("SessionStart")).to_string().contains("fork_turns"));
        // The session keeps the limits that it has seen.
        std::fs::remove_file(MISSION).unwrap();
        for (id, turns) in [json!("all"), json!(null), json!(""), json!("1"), json!(0)].into_iter().enumerate() {
            assert!(hook(&spawn(&format!("forked-{id}"), turns)).unwrap().contains("history"));
        }
        assert_eq!([hook(&spawn("1", json!("none"))), hook(&spawn("2", json!(" NONE ")))], [None, None]);
        assert!(hook(&spawn("3", json!("none"))).unwrap().contains("fan-out"));
        let by = |agent: &str| hook(&with(spawn(agent, json!("none")), json!({"agent_id": agent})));
        assert_eq!(by("child"), None);
        assert!(by("grandchild").unwrap().contains("depth 3"));
        assert_eq!(records().len(), 10);
        let older = |input: Value| {
            let call = json!({"tool_name": "spawn_agent", "tool_input": input, "tool_use_id": input.to_string()});
            hook(&with(event("PreToolUse"), call)).unwrap()
        };
        assert!(older(json!({"message": "Look.", "fork_context": true})).contains("history"));
        assert!(older(json!({"message": "Look."})).contains("fan-out"));
    });
}
