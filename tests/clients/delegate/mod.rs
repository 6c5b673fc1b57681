//! Delegation with real Codex. One scripted model plays the worker, the auditor and the parent.

mod admission;
mod limits;
mod page;
mod parent;

use serde_json::{Value, json};

use crate::audit::assert_nothing_is_left;
use crate::harness::{Asked, Auditor};
use crate::support::run::{Ran, feed};
use crate::support::world;

const FILE: &str = "app/retry.toml";
const TRUE: &str = "Payments are retried 3 times.";
const FALSE: &str = "Payments are never retried.";

fn start() -> Auditor {
    world::write(format!("{}/{FILE}", world::PROJECT), "\u{feff}[payments]\r\nretry = true\r\nattempts = 3\r\n");
    Auditor::start()
}

/// `groundstop delegate`, for [`FILE`].
fn delegate(model: &Auditor, task: &str, more: &[&str]) -> Ran {
    let ran = feed(&mut model.groundstop(&[&["delegate", task, "--file", FILE], more].concat()), b"");
    assert_nothing_is_left();
    ran
}

#[track_caller]
fn answer(model: &Auditor, more: &[&str], status: i32) -> Value {
    delegate(model, "How are payments retried?", &[more, &["--json"]].concat()).exits(status).json_lines().remove(0)
}

fn causes(answer: &Value) -> Vec<&str> {
    answer["reasons"].as_array().unwrap().iter().map(|reason| reason["cause"].as_str().unwrap()).collect()
}

fn citation(asked: &Asked) -> Value {
    let prompt = asked.prompt();
    let file = prompt["files"].as_array().unwrap().iter().find(|file| file["path"] == FILE).unwrap();
    json!({"path": FILE, "sha256": file["sha256"], "start_line": 2, "end_line": 3, "excerpt": "retry = true\nattempts = 3"})
}

fn claim(text: &str, citation: Value) -> Vec<Value> {
    vec![Auditor::says(&json!({"assertions": [], "claims": [{"text": text, "citations": [citation]}]}).to_string())]
}

fn call(namespace: Option<&str>, name: &str, arguments: Value, asked: &Asked) -> Vec<Value> {
    // No two requests of a session are equally long, even a parent's and its subagent's.
    let (id, arguments) = (format!("call_{}", asked.body.to_string().len()), arguments.to_string());
    vec![json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments})]
}

fn tool(name: &str, arguments: Value, asked: &Asked) -> Vec<Value> {
    call(Some("mcp__packet"), name, arguments, asked)
}

/// What the model has been told of its calls so far.
fn outputs(asked: &Asked) -> Vec<String> {
    let items = asked.body["input"].as_array().unwrap().iter();
    let outputs = items.filter(|item| item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")));
    outputs.map(|item| item["output"].to_string()).collect()
}

fn is_audit(asked: &Asked) -> bool {
    asked.body["text"]["format"]["schema"]["properties"]["opinions"].is_object()
}

/// Goes by the evidence that it is sent.
fn audit(asked: &Asked) -> Vec<Value> {
    let prompt = asked.prompt();
    let shows_retries = prompt["evidence"][0]["text"].as_str().unwrap().contains("1: [payments]\n2: retry = true");
    let opinion = |claim: &Value| {
        let verdict = match claim["text"].as_str().unwrap() {
            text if shows_retries && text.starts_with(TRUE) => "SUPPORTS",
            text if shows_retries && text.starts_with(FALSE) => "CONTRADICTS",
            _ => "INSUFFICIENT",
        };
        json!({"claim": claim["id"], "reason": format!("It says: {}", claim["text"]), "citations": ["E1"], "verdict": verdict})
    };
    let opinions: Vec<_> = prompt["claims"].as_array().unwrap().iter().map(opinion).collect();
    vec![Auditor::says(&json!({"sha256": prompt["sha256"], "opinions": opinions}).to_string())]
}

/// `script` plays all but the auditor.
fn works(model: &Auditor, script: impl Fn(&Asked) -> Vec<Value> + Send + Sync + 'static) {
    model.answers(move |asked| if is_audit(asked) { audit(asked) } else { script(asked) });
}
