//! Asking through the MCP client, in both generations of the protocol.

use serde_json::{Value, json};

use super::{exists, grant_files, sh};
use crate::support::jail::jailed;
use crate::support::mcp::{GENERATIONS, Mcp};
use crate::support::shim::records;
use crate::support::world::{self, write};

fn client(version: &str) -> Mcp {
    Mcp::start_with("tester", version, json!({"elicitation": {}}))
}

fn running(command: &str) -> Value {
    json!({"name": "run", "arguments": {"command": command}})
}

fn yes(form: &Value) -> Value {
    json!({"action": "accept", "content": {"allow": form["requestedSchema"]["properties"]["allow"]["enum"][1]}})
}

/// `call` again, with the reply to the form in `asked`.
fn replying(mut call: Value, asked: &Value, reply: impl FnOnce(&Value) -> Value) -> Value {
    let (name, request) = asked["inputRequests"].as_object().expect("a form").iter().next().unwrap();
    assert_eq!(request["method"], "elicitation/create");
    call["inputResponses"] = json!({name: reply(&request["params"])});
    call["requestState"] = asked["requestState"].clone();
    call
}

/// Makes a call that must bring up a form, and returns its structured result.
fn call_and_reply(mcp: &mut Mcp, version: &str, command: &str, reply: impl FnOnce(&Value) -> Value) -> Value {
    let mut response = if version == GENERATIONS[0] {
        mcp.send("tools/call", running(command));
        let asked = mcp.receive(|_| true);
        assert_eq!(asked["method"], "elicitation/create", "{asked}");
        mcp.send_line(&json!({"jsonrpc": "2.0", "id": asked["id"], "result": reply(&asked["params"])}).to_string());
        mcp.receive(|_| true)
    } else {
        let asked = mcp.request("tools/call", running(command));
        mcp.request("tools/call", replying(running(command), &asked["result"], reply))
    };
    response["result"]["structuredContent"].take()
}

#[test]
fn only_an_explicit_yes_runs_it() {
    jailed(|| {
        for version in GENERATIONS {
            let mut mcp = client(version);
            let accept = |content| json!({"action": "accept", "content": content});
            for reply in [
                json!({"action": "decline"}),
                json!({"action": "cancel", "content": {"allow": "Yes, run it once"}}),
                json!({"action": "accept"}),
                accept(json!({})),
                accept(json!({"allow": true})),
                accept(json!({"allow": "No"})),
                json!({}),
            ] {
                let answer = call_and_reply(&mut mcp, version, "rm -rf src", |_| reply.clone());
                assert_eq!(answer["decision"], "BLOCKED", "{version} {reply}");
            }
            world::assert_intact();

            let answer = call_and_reply(&mut mcp, version, "rm -rf src", |form| {
                let field = &form["requestedSchema"]["properties"]["allow"];
                assert!(field["default"].is_null() && field["enum"][0] == "No", "{form}");
                assert!(form["message"].as_str().unwrap().contains("src/edited.rs"), "{form}");
                yes(form)
            });
            assert!(answer["exit_status"] == 0 && !exists("src"), "{answer}");
            assert_eq!(records().pop().unwrap()["allowed_by"]["approval"]["given"], "form");
            assert_eq!(mcp.call("undo", json!({}))["done"], true);
        }
    });
}

#[test]
fn a_call_with_an_id_makes_one_record() {
    jailed(|| {
        let mut mcp = client(GENERATIONS[0]);
        mcp.meta = json!({"callId": "call-1"});
        call_and_reply(&mut mcp, GENERATIONS[0], "rm -rf src", yes);
        let all = records();
        assert_eq!((all.len(), &all[0]["decision"], &all[0]["exit_status"]), (2, &"CAUTION".into(), &0.into()));
    });
}

#[test]
fn a_yes_is_for_what_the_form_showed() {
    jailed(|| {
        for version in GENERATIONS {
            let answer = call_and_reply(&mut client(version), version, "rm -rf notes", |form| {
                write(format!("notes/{version}.md"), "written while the form was open");
                yes(form)
            });
            assert_eq!(answer["decision"], "BLOCKED");
        }
        world::assert_intact();
    });
}

#[test]
fn echoed_state_cannot_be_made_up_moved_or_used_twice() {
    jailed(|| {
        let mut mcp = client(GENERATIONS[1]);
        let command = "cat ~/.aws/credentials";
        let asked = mcp.request("tools/call", running(command))["result"].take();
        let honest = replying(running(command), &asked, yes);
        let mut made_up = honest.clone();
        made_up["requestState"] = records()[0]["id"].take();
        let moved = replying(running("rm -rf src"), &asked, yes);
        for (call, executed) in [(made_up, false), (moved, false), (honest.clone(), true), (honest, false)] {
            assert_eq!(mcp.request("tools/call", call)["result"]["structuredContent"]["executed"], executed);
        }
    });
}

#[test]
fn nobody_is_asked_what_they_cannot_allow_or_cannot_be_shown() {
    jailed(|| {
        for version in GENERATIONS {
            let mut mcp = client(version);
            assert_eq!(mcp.call("run", json!({"command": "rm -rf ~"}))["decision"], "BLOCKED");
            assert_eq!(mcp.call("preflight", json!({"command": "rm -rf src"}))["decision"], "BLOCKED");
            let mut mcp = Mcp::start_with("tester", version, json!({"elicitation": {"url": {}}}));
            assert_eq!(mcp.call("run", json!({"command": "rm -rf src"}))["decision"], "BLOCKED");
        }
    });
}

#[test]
fn a_form_that_nobody_answers_ends_in_a_refusal() {
    jailed(|| {
        let answer = client(GENERATIONS[0]).call("run", json!({"command": "rm -rf src"}));
        assert!(answer["message"].as_str().unwrap().contains("groundstop allow"), "{answer}");
        world::assert_intact();
    });
}

#[test]
fn an_agent_that_starts_a_server_of_its_own_gets_no_form() {
    jailed(|| {
        let mut call = running("rm -rf src");
        call["_meta"] = client(GENERATIONS[1]).meta.clone();
        write("/tmp/call", format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})));
        let serve = super::self_approval::hidden(
            "(cat /tmp/call; until [ -s /tmp/out ]; do sleep 0.1; done) | groundstop mcp > /tmp/out",
        );
        sh(&serve).success();
        let response: Value = serde_json::from_str(&world::read("/tmp/out")).unwrap();
        assert_eq!(response["result"]["structuredContent"]["decision"], "BLOCKED", "{response}");
        assert!(grant_files().is_empty());
    });
}
