//! Each limit fires, and leaves nothing running.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::*;
use crate::harness::codex_jail;
use crate::support::codex::{records, wait_until};
use crate::support::mcp::Mcp;
use crate::support::processes::guard_processes;

fn never_answers() -> Vec<Value> {
    thread::sleep(Duration::from_secs(600));
    Vec::new()
}

fn child(task: &str) -> Value {
    json!({"task": task, "files": [FILE]})
}

#[test]
fn time_output_and_tokens_end_a_worker() {
    codex_jail().run(|| {
        let model = start();
        works(&model, |_| never_answers());
        assert_eq!(causes(&answer(&model, &["--timeout", "2"], 1)), ["time_limit"]);
        works(&model, |asked| claim(TRUE, citation(asked)));
        assert_eq!(causes(&answer(&model, &["--output-bytes", "100"], 1)), ["output_limit"]);
        // The worker takes 77, and so does the audit.
        assert_eq!(causes(&answer(&model, &["--tokens", "153"], 1)), ["unchecked", "token_limit"]);
        assert_eq!(answer(&model, &["--tokens", "154"], 0)["tokens"], 154);

        // This turn never completes.
        works(&model, |asked| if outputs(asked).len() < 3 { tool("list", json!({}), asked) } else { never_answers() });
        let ended = answer(&model, &["--tokens", "200"], 1);
        assert_eq!((causes(&ended), &ended["tokens"]), (vec!["token_limit"], &json!(231)));
    });
}

#[test]
fn a_child_is_held_to_its_parents_files_limits_depth_and_fan_out() {
    codex_jail().run(|| {
        let model = start();
        let orders = [
            json!({"task": "wider", "files": ["src/clean.rs"]}),
            json!({"task": "richer", "files": [FILE], "limits": {"tokens": 5001}}),
            json!({"task": "forked", "files": [FILE], "history": "all"}),
            child(" how are PAYMENTS retried"),
            child("first"),
            child("second"),
        ];
        works(&model, move |asked| match (asked.prompt()["task"] == "first", outputs(asked).len()) {
            (true, 0) => tool("delegate", child("deeper"), asked),
            (false, at @ 0..6) => tool("delegate", orders[at].clone(), asked),
            _ => claim(TRUE, citation(asked)),
        });
        let admitted = answer(&model, &["--depth", "2", "--fan-out", "1", "--tokens", "5000"], 0);
        assert_eq!(admitted["tokens"], 77 * model.asked().len());
        let expected =
            ["not among the files", "above the 5000", "history", "cycle", "", "no depth left", "fan-out is 1"];
        let all = records();
        assert_eq!(all.len(), 8);
        for (record, cause) in all.iter().rev().skip(1).zip(expected) {
            let outcome = if cause.is_empty() { ["ALLOWED", "ADMITTED"] } else { ["BLOCKED", "REFUSED"] };
            assert_eq!([&record["decision"], &record["delegation"]["outcome"]], outcome, "{record}");
            assert!(record["findings"].to_string().contains(cause), "{cause}: {record}");
        }
        let first = model.asked().into_iter().find(|it| !is_audit(it) && it.prompt()["task"] == "first").unwrap();
        assert!(first.prompt()["limits"]["tokens"].as_u64().unwrap() <= 5000 - 4 * 77);
        assert!(!first.body.to_string().contains("How are payments"));
    });
}

#[test]
fn a_childs_tokens_and_a_signal_end_the_whole_tree() {
    codex_jail().run(|| {
        let model = start();
        works(&model, |asked| match asked.prompt()["task"] == "first" {
            true => tool("list", json!({}), asked),
            false => tool("delegate", child("first"), asked),
        });
        assert_eq!(causes(&answer(&model, &["--depth", "2", "--tokens", "300"], 1)), ["token_limit"]);

        let (arrived, arrival) = mpsc::channel();
        works(&model, move |asked| match asked.prompt()["task"] == "first" {
            true => arrived.send(()).map(|()| never_answers()).unwrap(),
            false => tool("delegate", child("first"), asked),
        });
        let mut root = model.groundstop(&["delegate", "Ask on", "--depth", "2", "--file", FILE]).spawn().unwrap();
        arrival.recv_timeout(Duration::from_secs(200)).unwrap();
        kill_process(Pid::from_child(&root), Signal::INT).unwrap();
        assert_eq!(root.wait().unwrap().code(), Some(130));
        assert_nothing_is_left();
        assert!(crate::support::codex::records().iter().take(2).all(|record| record["stopped"] == "cancelled"));
    });
}

#[test]
fn a_kill_leaves_no_codex_and_no_folder() {
    codex_jail().run(|| {
        let model = start();
        works(&model, |_| never_answers());
        let is_clear = || std::panic::catch_unwind(assert_nothing_is_left).is_ok();
        let mut alone = model.groundstop(&["delegate", "Ask", "--file", FILE]).spawn().unwrap();
        wait_until("the worker asks", || model.asked().len() == 1);
        alone.kill().and_then(|()| alone.wait()).unwrap();
        wait_until("nothing is left of the command", is_clear);

        let mut mcp = Mcp::start_from(model.groundstop(&[]), "tester", "2025-06-18", json!({}));
        mcp.send("tools/call", json!({"name": "delegate", "arguments": child("first")}));
        wait_until("the worker asks", || model.asked().len() == 2);
        for process in guard_processes() {
            kill_process(process, Signal::KILL).ok();
        }
        wait_until("nothing is left of the server", is_clear);
    });
}

#[test]
fn concurrent_calls_share_the_sessions_fan_out_and_tokens_and_can_be_cancelled() {
    codex_jail().run(|| {
        let model = start();
        world::write(".groundstop-mission.toml", "[delegation]\nfan_out = 1\nsession_tokens = 154\n");
        works(&model, |_| never_answers());
        let mut mcp = Mcp::start_from(model.groundstop(&[]), "tester", "2025-06-18", json!({}));
        let running = mcp.send("tools/call", json!({"name": "delegate", "arguments": child("first")}));
        wait_until("the worker asks", || !model.asked().is_empty());
        let refused = mcp.result("delegate", child("second"));
        assert!(refused["isError"] == true && refused["content"].to_string().contains("fan-out is 1"), "{refused}");
        mcp.notify("notifications/cancelled", json!({"requestId": running}));
        wait_until("it is on the record", || records()[1]["stopped"] == "cancelled");
        assert_nothing_is_left();

        works(&model, |asked| claim(TRUE, citation(asked)));
        assert_eq!(mcp.call("delegate", child("third"))["findings"][0]["text"], TRUE);
        assert!(mcp.call("delegate", child("fourth"))["reasons"].to_string().contains("no tokens are left"));
    });
}
