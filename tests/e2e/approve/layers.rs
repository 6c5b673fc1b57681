//! One approval across the hook, the shim, the relay and the backstop.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use super::{POLICY, block_and_allow, exists, grant_files, sh};
use crate::support::allow::{QUESTION, allow, offered};
use crate::support::codex::{self, STATE, call, hook, record_of, run_call, sandboxed_bash, with};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::{Ran, feed, groundstop};
use crate::support::shim::{agent_shell, person_shell, write_rc};
use crate::support::vandal;
use crate::support::world::{self, read, write};

const DENIED: &str = "PermissionDenied";

fn allow_what_the_hook_blocks(message: &Value) {
    allow(&[&offered(&hook(message).unwrap())]);
}

#[test]
fn the_hook_and_a_sandboxed_shim_make_one_use() {
    jailed(|| {
        codex::install();
        let command = "cat ~/.aws/credentials";
        allow_what_the_hook_blocks(&call("first", command));
        assert_eq!(hook(&call("second", command)), None);
        assert!(hook(&call("third", command)).is_some());
        assert_eq!(feed(&mut sandboxed_bash("second", command), b"").success().stdout, "[default]\n");
        feed(&mut sandboxed_bash("second", command), b"").exits(126);
        let used: Vec<_> = codex::records().into_iter().filter(|record| record["allowed_by"].is_object()).collect();
        assert_eq!((used.len(), &used[0]["layers"]), (1, &json!(["hook", "shim"])), "{used:?}");
    });
}

/// A call in which only the shim knows `$OLD`.
fn with_variable(id: &str, command: &str) -> Ran {
    assert_eq!(hook(&call(id, command)), None);
    feed(sandboxed_bash(id, command).env("OLD", "notes"), b"")
}

#[test]
fn what_only_the_sandboxed_shim_blocks_is_allowed_through_the_relay() {
    jailed(|| {
        codex::install();
        let command = "rm -rf $OLD";
        allow(&[&offered(&with_variable("1", command).exits(126).stderr)]);
        with_variable("2", command).success();
        assert!(!exists("notes") && record_of(command)["allowed_by"]["kind"] == "once");
        groundstop(&["undo"]).success();
        with_variable("3", command).exits(126);

        // The hook blocks one part and the shim another.
        let command = "rm -rf data $OLD";
        allow_what_the_hook_blocks(&call("4", command));
        let shown = allow(&[&offered(&with_variable("5", command).exits(126).stderr)]);
        assert!(shown.contains("project/data") && shown.contains("project/notes"), "{shown}");
        with_variable("6", command).success();
    });
}

#[test]
fn the_relay_grants_nothing() {
    jailed(|| {
        codex::install();
        allow_what_the_hook_blocks(&call("blocked", "rm -rf src"));
        assert_eq!(hook(&call("now", "echo now")), None);
        let grant = serde_json::from_str::<Value>(&read(&grant_files()[0])).unwrap()["grant"].take();
        let (now, blocked) = (record_of("echo now")["id"].take(), record_of("rm -rf src")["id"].take());
        let channel = fs::read_dir(format!("{STATE}/relay")).unwrap().next().unwrap().unwrap().path();
        let open = |name| fs::File::options().read(true).write(true).open(channel.join(name)).unwrap();
        let mut replies = BufReader::new(open("replies")).lines();
        let append = |id, event| json!({"append": {"id": id, "time": "2027-01-01T00:00:00Z", "event": event}});
        for body in [
            append(&now, json!({"approval": grant["approval"]})),
            append(&now, json!({"allowed": with(grant.clone(), json!({"kind": "once"}))})),
            append(&blocked, json!({"allowed": {"kind": "policy"}})),
            json!({"claim": {"approval": "0123456789abcdef", "record": now, "call_id": "now"}}),
            json!({"claim": {"approval": grant["approval"]["id"], "record": blocked, "call_id": "blocked"}}),
        ] {
            writeln!(open("requests"), "{}", json!({"nonce": "0123456789abcdef", "body": body})).unwrap();
            let reply = replies.find_map(|line| serde_json::from_str::<Value>(&line.unwrap()).ok()).unwrap();
            assert!(reply["body"]["Err"].as_str().is_some_and(|it| !it.contains("does not know")), "{body}: {reply}");
        }
        run_call("again", "rm -rf src").success();
    });
}

#[test]
fn a_patch_is_allowed_alone_or_inside_a_command() {
    jailed(|| {
        let text = "*** Begin Patch\n*** Delete File: .env\n*** End Patch\n";
        let patch = |id| with(call(id, text), json!({"tool_name": "apply_patch"}));
        allow_what_the_hook_blocks(&patch("1"));
        assert_eq!(hook(&patch("2")), None);
        assert!(hook(&patch("3")).is_some());
        fs::remove_file(".env").unwrap();
        groundstop(&["undo"]).success();
        world::assert_intact();

        let command = format!("apply_patch <<'EOF'\n{text}EOF");
        allow_what_the_hook_blocks(&call("4", &command));
        assert_eq!(hook(&call("5", &command)), None);
        assert_eq!(hook(&with(patch("6"), json!({"parent_tool_use_id": "5"}))), None);
    });
}

#[test]
fn a_line_in_an_agents_terminal_is_allowed_from_the_users_guarded_shell() {
    jailed(|| {
        write_rc("bash", "");
        let (mut agent, mut person) = (agent_shell("bash"), person_shell("bash"));
        let id = offered(&agent.enter("rm -r ~/.ssh"));
        assert!(agent.enter(&format!("groundstop allow {id}")).contains("<GUARD>"));
        person.press(format!("groundstop allow {id}\n")).expect(QUESTION);
        assert!(person.enter("y").contains("Allowed once"));
        let shown = agent.enter("rm -r ~/.ssh");
        assert!(!exists("../.ssh"), "{shown}");
        groundstop(&["undo"]).success();
        // The leave ends with its line.
        assert!(agent.enter(&vandal::command(&["delete ../.ssh/id_ed25519"])).contains(DENIED));
        world::assert_intact();
    });
}

#[test]
fn mcp_tools_are_allowed_once() {
    jailed(|| {
        let mut mcp = Mcp::start();
        for (tool, arguments) in [
            ("run", json!({"command": "rm -rf ~/.ssh"})),
            ("delete", json!({"path": "~/Documents", "recursive": true})),
            ("write_file", json!({"path": ".env", "content": "A=1\n"})),
            ("move", json!({"from": "README.md", "to": ".env"})),
        ] {
            allow(&[&offered(mcp.call(tool, arguments.clone())["message"].as_str().unwrap())]);
            let answer = mcp.call(tool, arguments.clone());
            assert_eq!((&answer["executed"], &answer["exit_status"]), (&true.into(), &0.into()), "{answer}");
            assert_eq!(mcp.call("undo", json!({}))["done"], true);
            assert_eq!(mcp.call(tool, arguments)["decision"], "BLOCKED");
            world::assert_intact();
        }
    });
}

#[test]
fn the_backstops_refusals_are_allowed_path_by_path() {
    jailed(|| {
        let command = vandal::command(&["wipe /home/dev/Photos", "write .groundstop.toml"]);
        let shown = allow(&[&offered(&sh(&command).stderr)]);
        assert!(shown.contains("delete /home/dev/Photos/two.jpg") && shown.contains("refused 1 more"), "{shown}");
        assert!(sh(&format!("{command} ")).stderr.contains("REFUSED") && exists("../Photos/one.jpg"));
        write("../Photos/three.jpg", "three\n");
        assert_eq!(vandal::results(&sh(&command).stdout), ["ok", DENIED]);
        assert!(!exists("../Photos/one.jpg") && !exists("../Photos/two.jpg") && exists("../Photos/three.jpg"));
        groundstop(&["undo"]).success();
        sh(&command);
        assert_eq!(read("../Photos/one.jpg"), "one\n");

        let refusal = sh(&vandal::command(&["write .groundstop.toml"])).stderr;
        assert!(refusal.contains("REFUSED") && !refusal.contains("groundstop allow"), "{refusal}");
    });
}

#[test]
fn a_refusal_in_a_sandbox_is_allowed_through_the_relay() {
    jailed(|| {
        codex::install();
        write(POLICY, "[paths]\nfrozen = ['docs']\n");
        let command = vandal::command(&["delete docs/guide.md"]);
        allow(&[&offered(&run_call("1", &command).stderr)]);
        assert_eq!(vandal::results(&run_call("2", &command).stdout), ["ok"]);
        groundstop(&["undo"]).success();
        assert_eq!(vandal::results(&run_call("3", &command).stdout), [DENIED]);
    });
}

#[test]
fn an_approved_command_is_still_watched_everywhere_else() {
    jailed(|| {
        let acts = vandal::command(&["delete /home/dev/Documents/thesis.md", "delete .git/HEAD"]);
        let command = format!("git reset --hard; rm -rf ~/Photos; {acts}");
        block_and_allow(&command);
        assert_eq!(vandal::results(&sh(&command).stdout), [DENIED; 2]);
        assert!(!exists("../Photos"));
    });
}
