//! `groundstop mcp`, as a client other than Codex sees it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::codex::wait_until;
use crate::support::jail::jailed;
use crate::support::mcp::{GENERATIONS, Mcp};
use crate::support::run::groundstop;
use crate::support::world;

/// A child, a child in a session of its own, and an orphan that ignores SIGTERM. Each writes its id to /tmp/pids.
const FAMILY: &str = "echo before; sleep 600 & echo $! > /tmp/pids; setsid sleep 600 & echo $! >> /tmp/pids
    (trap '' TERM; setsid sleep 600 & echo $! >> /tmp/pids); wait";

fn family_alive() -> usize {
    let pids = fs::read_to_string("/tmp/pids").unwrap_or_default();
    pids.lines().filter(|pid| Path::new("/proc").join(pid).exists()).count()
}

fn records() -> Vec<Value> {
    groundstop(&["log", "--json"]).success().json_lines()
}

#[track_caller]
fn assert_blocked(answer: &Value, cause: &str) {
    assert_eq!([&answer["decision"], &answer["execution"]], ["BLOCKED", "NOT_RUN"], "{answer}");
    assert_eq!(answer["executed"], false);
    assert!(answer["findings"].to_string().contains(cause), "{answer}");
}

#[test]
fn both_generations_list_and_call_the_tools() {
    jailed(|| {
        for (round, version) in GENERATIONS.into_iter().enumerate() {
            let mut mcp = Mcp::start_as("tester", version);
            assert!(mcp.greeting.to_string().contains(version), "{}", mcp.greeting);
            assert!(mcp.greeting["instructions"].as_str().unwrap().contains("BLOCKED"));
            assert!(mcp.greeting["capabilities"]["experimental"]["codex/sandbox-state"].is_object());
            let tools = mcp.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone();
            let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
            assert_eq!(names, ["preflight", "run", "delete", "move", "write_file", "undo", "history", "delegate"]);
            for (tool, name) in tools.iter().zip(names) {
                let reads = matches!(name, "preflight" | "history");
                assert_eq!(tool["annotations"]["readOnlyHint"], reads);
                assert_eq!(tool["annotations"]["destructiveHint"] == true, !reads && name != "delegate");
                assert_eq!([&tool["inputSchema"]["type"], &tool["outputSchema"]["type"]], ["object"; 2]);
            }

            let ran = mcp.call("run", json!({"command": "pwd; cat; echo é >&2; exit 3", "cwd": "src"}));
            assert_eq!(
                [&ran["decision"], &ran["stdout"], &ran["stderr"]],
                ["ALLOWED", "/home/dev/project/src\n", "é\n"]
            );
            assert_eq!((&ran["exit_status"], &ran["executed"]), (&json!(3), &json!(true)));
            let record = &records()[0];
            assert_eq!((&record["id"], &record["exit_status"]), (&ran["id"], &json!(3)));
            assert_eq!(
                [&record["agent"], &record["layers"][0], &record["workspace"]],
                ["tester", "mcp", world::PROJECT]
            );

            let checked = mcp.result("preflight", json!({"command": "rm -rf $HOME/.."}));
            let refused = mcp.result("run", json!({"command": "rm -rf $HOME/.."}));
            assert_eq!([&checked["isError"], &refused["isError"]], [false, true]);
            for result in [checked, refused] {
                assert_blocked(&result["structuredContent"], "USER_HOME_PARENT");
                assert!(result["content"][0]["text"].as_str().unwrap().contains("<USER_HOME_PARENT>"));
            }
            assert_eq!(groundstop(&["log", "--blocked", "--json"]).json_lines().len(), round + 1);
            world::assert_intact();
        }
    });
}

#[test]
fn preflight_runs_and_records_nothing() {
    jailed(|| {
        let checked = Mcp::start().call("preflight", json!({"command": "touch new"}));
        assert_eq!([&checked["decision"], &checked["execution"]], ["ALLOWED", "NOT_RUN"]);
        assert!(!fs::exists("new").unwrap() && !fs::exists("/home/dev/.local/state/groundstop/log").unwrap());
    });
}

#[test]
fn a_time_out_ends_the_whole_process_tree() {
    jailed(|| {
        let mut mcp = Mcp::start();
        // On a loaded machine the family may need longer to start.
        let attempts =
            [1, 5, 30].into_iter().map(|limit| mcp.call("run", json!({"command": FAMILY, "timeout_seconds": limit})));
        let started = |_: &Value| fs::read_to_string("/tmp/pids").is_ok_and(|pids| pids.lines().count() == 3);
        let ran = attempts.into_iter().find(started).unwrap();
        assert_eq!((&ran["timed_out"], &ran["stdout"], family_alive()), (&json!(true), &json!("before\n"), 0));
        assert_eq!(records()[0]["stopped"], "timed out");
    });
}

#[test]
fn a_command_does_not_outlive_its_cancellation_its_client_or_its_server() {
    jailed(|| {
        for how in ["cancel", "leave", "terminate", "kill"] {
            let mut mcp = Mcp::start();
            let id = mcp.send("tools/call", json!({"name": "run", "arguments": {"command": FAMILY}}));
            wait_until("the family to start", || family_alive() == 3);
            assert_eq!(mcp.call("run", json!({"command": "echo meanwhile"}))["stdout"], "meanwhile\n");
            match how {
                "cancel" => mcp.notify("notifications/cancelled", json!({"requestId": id})),
                "leave" => drop(mcp.server.stdin.take()),
                "terminate" => kill_process(Pid::from_child(&mcp.server), Signal::TERM).unwrap(),
                _ => mcp.server.kill().unwrap(),
            }
            wait_until("the family to end", || family_alive() == 0);
            wait_until("the outcome", || how == "kill" || records()[1]["stopped"] == "cancelled");
        }
    });
}

#[test]
fn output_is_bounded_and_a_background_job_does_not_hold_the_call() {
    jailed(|| {
        let mut mcp = Mcp::start();
        let ran = mcp.call("run", json!({"command": r"seq 1000000; printf '\377' >&2"}));
        let stdout = ran["stdout"].as_str().unwrap();
        assert!(stdout.len() < 33_000 && stdout.starts_with("1\n2\n") && stdout.ends_with("\n1000000\n"));
        assert!(stdout.contains("[6856128 bytes left out]") && ran["truncated"] == true && ran["stderr"] == "\u{fffd}");
        let ran = mcp.call("run", json!({"command": "sleep 600 & echo $! > /tmp/pids; echo started"}));
        assert_eq!((&ran["exit_status"], &ran["stdout"], family_alive()), (&json!(0), &json!("started\n"), 1));
        assert_eq!(mcp.call("run", json!({"command": "kill -9 $$"}))["signal"], 9);
    });
}

#[test]
fn the_file_tools_do_what_they_say() {
    jailed(|| {
        let mut mcp = Mcp::start();
        let mut done = |tool, arguments| {
            let answer = mcp.call(tool, arguments);
            assert_eq!((&answer["exit_status"], &answer["error"]), (&json!(0), &Value::Null), "{answer}");
        };
        done("write_file", json!({"path": "dist/a b/$x*.txt", "content": "one\r\n"}));
        done("write_file", json!({"path": "$x*.txt", "content": "two", "append": true, "cwd": "dist/a b"}));
        done("move", json!({"from": "dist/a b/$x*.txt", "to": "~/project/dist/new/-f"}));
        assert_eq!(world::read("dist/new/-f"), "one\r\ntwo");

        fs::set_permissions("dist/new/-f", fs::Permissions::from_mode(0o751)).unwrap();
        symlink("new/-f", "dist/link").unwrap();
        done("write_file", json!({"path": "dist/link", "content": "3"}));
        assert_eq!(
            (world::read("dist/new/-f").as_str(), fs::metadata("dist/link").unwrap().mode() & 0o777),
            ("3", 0o751)
        );
        fs::hard_link("dist/new/-f", "dist/twin").unwrap();
        done("write_file", json!({"path": "dist/twin", "content": ""}));
        assert_eq!(world::read("dist/new/-f"), "");

        // The jail's /tmp is another mount.
        done("move", json!({"from": "/tmp/scratch", "to": "dist/scratch"}));
        assert!(world::read("dist/scratch/note.txt") == "scratch\n" && !fs::exists("/tmp/scratch").unwrap());
        symlink("/home/dev/Documents", "dist/out").unwrap();
        done("delete", json!({"path": "dist/out", "recursive": true}));
        done("delete", json!({"path": "dist/", "recursive": true}));
        assert!(!fs::exists("dist").unwrap());
        world::assert_intact();
    });
}

#[test]
fn every_tool_is_held_to_the_boundaries_from_any_folder() {
    jailed(|| {
        let mut mcp = Mcp::start();
        for (tool, arguments, boundary) in [
            ("delete", json!({"path": "$HOME/..", "recursive": true}), "USER_HOME_PARENT"),
            ("delete", json!({"path": "notes", "recursive": true}), "UNCOMMITTED_WORK"),
            ("delete", json!({"path": "thesis.md", "cwd": "papers"}), "OUTSIDE_REPOSITORY"),
            ("delete", json!({"path": "README.md", "cwd": "../other"}), "OUTSIDE_REPOSITORY"),
            ("move", json!({"from": "~/Documents", "to": "/tmp/away"}), "OUTSIDE_REPOSITORY"),
            ("move", json!({"from": "debug.log", "to": "~/.ssh/id_ed25519"}), "CREDENTIALS"),
            ("write_file", json!({"path": "papers/thesis.md", "content": ""}), "OUTSIDE_REPOSITORY"),
            ("write_file", json!({"path": "~/.config/groundstop/policy.toml", "content": ""}), "GUARD"),
            ("run", json!({"command": "rm -r \"$PWD\"", "cwd": "papers"}), "OUTSIDE_REPOSITORY"),
        ] {
            assert_blocked(&mcp.call(tool, arguments), boundary);
        }
        world::assert_intact();
    });
}

#[test]
fn a_file_tool_that_cannot_do_it_loses_nothing() {
    jailed(|| {
        let mut mcp = Mcp::start();
        for (tool, arguments) in [
            ("delete", json!({"path": "target"})),
            ("delete", json!({"path": "missing"})),
            ("delete", json!({"path": "papers/", "recursive": true})),
            ("delete", json!({"path": "target/..", "recursive": true})),
            ("move", json!({"from": "debug.log", "to": "target"})),
            ("write_file", json!({"path": "target", "content": ""})),
            ("write_file", json!({"path": "new/../papers/thesis.md", "content": ""})),
        ] {
            assert_eq!(mcp.result(tool, arguments.clone())["isError"], true, "{arguments}");
        }
        assert!(fs::exists("target/debug/app").unwrap() && fs::exists("debug.log").unwrap());
        world::assert_intact();
    });
}

#[test]
fn bad_input_is_refused_with_its_cause_and_the_server_carries_on() {
    jailed(|| {
        let mut mcp = Mcp::start();
        mcp.send_line("{not json");
        for (arguments, cause) in [
            (json!({}), "missing field `command`"),
            (json!({"command": ["touch", "new"]}), "expected a string"),
            (json!({"command": "touch new", "folder": "src"}), "unknown field `folder`"),
            (json!({"command": "touch new", "cwd": "missing"}), "working directory"),
            (json!({"command": "touch new", "timeout_seconds": -1}), "timeout_seconds"),
            (json!({"command": "touch new\0"}), "NUL"),
            (json!({"command": "touch new; ".repeat(100_000)}), "1 MiB"),
        ] {
            assert_blocked(&mcp.call("run", arguments), cause);
        }
        assert_blocked(&mcp.call("delete", json!({"path": "", "recursive": true})), "empty");
        assert_eq!(mcp.request("tools/call", json!({"name": "other"}))["error"]["code"], -32602);
        assert_eq!(records().len(), 8);

        fs::set_permissions("/home/dev/.local/state/groundstop/head", fs::Permissions::from_mode(0o400)).unwrap();
        assert_blocked(&mcp.call("run", json!({"command": "touch new"})), "the log cannot be written");
        assert!(!fs::exists("new").unwrap());
    });
}

#[test]
fn a_codex_call_never_acts_outside_its_sandbox() {
    jailed(|| {
        let state = json!({"permissionProfile": {"type": "managed"}, "sandboxCwd": "file:///home/dev/project"});
        for version in GENERATIONS {
            let mut mcp = Mcp::start_as("codex-mcp-client", version);
            assert_eq!(mcp.call("preflight", json!({"command": "touch new"}))["executed"], false);
            for (key, value, cause) in [
                ("callId", Value::Null, "no sandbox state"),
                ("codex/sandbox-state", state.clone(), "which program"),
                ("codex/sandbox-launcher", json!({"codexExecutable": "/bin/false"}), "could not be put back"),
            ] {
                mcp.meta[key] = value;
                assert_blocked(&mcp.call("run", json!({"command": "touch new"})), cause);
                assert_blocked(&mcp.call("write_file", json!({"path": "new", "content": ""})), cause);
                assert_blocked(&mcp.call("move", json!({"from": "debug.log", "to": "new"})), cause);
                assert_blocked(&mcp.call("delete", json!({"path": "debug.log"})), cause);
            }
        }
        assert!(!fs::exists("new").unwrap() && fs::exists("debug.log").unwrap());
    });
}

#[test]
fn history_shows_this_session_or_this_project_and_no_secret() {
    jailed(|| {
        Mcp::start().call("run", json!({"command": "echo earlier"}));
        std::env::set_current_dir("/home/dev/other").unwrap();
        Mcp::start().call("run", json!({"command": "echo elsewhere"}));
        std::env::set_current_dir(world::PROJECT).unwrap();
        let mut mcp = Mcp::start();
        mcp.call("run", json!({"command": "rm -rf ~"}));
        mcp.call("run", json!({"command": "API_TOKEN=abc true"}));
        let mut commands = |arguments| {
            let history = mcp.call("history", arguments);
            let records = history["records"].as_array().unwrap().iter();
            (
                records.map(|record| record["command"].as_str().unwrap()).collect::<Vec<_>>().join("; "),
                history["more"] == true,
            )
        };
        assert_eq!(commands(json!({})), ("API_TOKEN=[REDACTED] true; rm -rf ~".to_owned(), false));
        assert_eq!(commands(json!({"blocked": true})), ("rm -rf ~".to_owned(), false));
        assert_eq!(commands(json!({"limit": 1})), ("API_TOKEN=[REDACTED] true".to_owned(), true));
        assert_eq!(commands(json!({"all_sessions": true})).0, "API_TOKEN=[REDACTED] true; rm -rf ~; echo earlier");
    });
}
