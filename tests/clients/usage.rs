//! `groundstop usage` against what a scripted model told real agents.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{CONFIG, Claude, Codex, Turn, claude_jail, codex_jail, http};
use crate::support::run::{groundstop, run};
use crate::support::world;

#[derive(Default)]
struct Model {
    /// The main agent's items to come, each with the input to report. Any other request gets a closing message.
    steps: VecDeque<(Value, u64)>,
    /// The input, cached input and output that were reported, by thread.
    reported: BTreeMap<String, Vec<[u64; 3]>>,
    compactions: usize,
}

impl Model {
    fn answer(&mut self, head: &[String], request: &Value) -> Vec<Value> {
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let metadata = request["client_metadata"]["x-codex-turn-metadata"].as_str();
        let metadata: Value = serde_json::from_str(metadata.or(header("x-codex-turn-metadata")).unwrap()).unwrap();
        let is_compaction = metadata["request_kind"] == "compaction";
        self.compactions += usize::from(is_compaction);
        let step = if is_compaction || header("x-openai-subagent").is_some() { None } else { self.steps.pop_front() };
        let done =
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]});
        let (item, input) = step.unwrap_or((done, 500));
        self.reported.entry(metadata["thread_id"].as_str().unwrap().to_owned()).or_default().push([input, 200, 30]);
        let usage = json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 30,
            "output_tokens_details": {"reasoning_tokens": 12}, "total_tokens": input + 30});
        // One id for all, as some providers have it.
        vec![
            json!({"type": "response.created", "response": {"id": "response"}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": "response", "usage": usage}}),
        ]
    }

    fn tallies(&self) -> Value {
        let tally = |requests: &[[u64; 3]]| {
            let [input, cached, output] = [0, 1, 2].map(|part| requests.iter().map(|it| it[part]).sum::<u64>());
            json!({"requests": requests.len(), "fresh_input": input - cached, "cached_input": cached, "output": output, "total": input + output})
        };
        self.reported.iter().map(|(thread, requests)| (thread.clone(), tally(requests))).collect()
    }
}

fn latest() -> Value {
    groundstop(&["usage", "--latest", "--json"]).success().json_lines().remove(0)
}

fn tallies(found: &Value) -> Value {
    let agents = found["agents"].as_array().unwrap().iter();
    agents.map(|agent| (agent["thread"].as_str().unwrap(), agent["used"].clone())).collect()
}

#[test]
fn codex_matches_the_model_across_forks_a_compaction_and_a_resume() {
    codex_jail().run(|| {
        let model = Arc::<Mutex<Model>>::default();
        let served = Arc::clone(&model);
        let port = http::listen_raw(move |path, head, request| {
            (path == "/v1/responses").then(|| http::streamed(&served.lock().unwrap().answer(head, request)))
        });
        Codex::configured("");
        let config = world::read(CONFIG);
        let address = config.lines().find(|line| line.starts_with("base_url")).unwrap();
        world::write(CONFIG, config.replace(address, &format!("base_url = 'http://127.0.0.1:{port}/v1'")));
        let exec = |args: &[&str]| run("timeout", &[&["240", Codex::PROGRAM, "exec"], args].concat()).success();

        let call = |id: &str, name: &str, arguments: Value| json!({"type": "function_call", "call_id": id, "namespace": "collaboration", "name": name, "arguments": arguments.to_string()});
        for (name, turns) in [("one", "all"), ("two", "all"), ("fresh", "none")] {
            let spawn = call(name, "spawn_agent", json!({"task_name": name, "message": "Look.", "fork_turns": turns}));
            let wait = call(&format!("wait_{name}"), "wait_agent", json!({"timeout_ms": 60_000}));
            model.lock().unwrap().steps.extend([(spawn, 1_000), (wait, 1_000)]);
        }
        model.lock().unwrap().steps.push_back((call("full", "list_agents", json!({})), 10_000_000));
        exec(&["go"]);
        let session = latest()["session"].as_str().unwrap().to_owned();
        exec(&["resume", &session, "go on"]);
        let found = latest();
        assert_eq!(tallies(&found), model.lock().unwrap().tallies(), "{found:#}");
        assert_eq!((found["agents"].as_array().unwrap().len(), model.lock().unwrap().compactions), (4, 1));
        assert_eq!(found["agents"][1]["name"], "/root/one");

        // The user's fork goes on from the session's counter.
        model.lock().unwrap().reported.clear();
        exec(&["fork", &session, "try again"]);
        let fork = latest();
        assert_eq!(tallies(&fork), model.lock().unwrap().tallies(), "{fork:#}");
        assert!(fork["naive"]["total"].as_u64().unwrap() > 10_000_000, "{fork:#}");

        // The same files, as a release without records would have them.
        for expected in [&found, &fork] {
            for agent in expected["agents"].as_array().unwrap() {
                let path = agent["file"].as_str().unwrap();
                let whole = world::read(path);
                let kept = whole.lines().filter(|line| !line.contains(r#""type":"token_usage_record""#));
                world::write(path, kept.collect::<Vec<_>>().join("\n"));
            }
            let older = groundstop(&["usage", "--json", "--session", expected["agents"][0]["file"].as_str().unwrap()]);
            assert_eq!(tallies(&older.success().json_lines()[0]), tallies(expected));
        }
    });
}

#[test]
fn claude_code_matches_the_model_across_a_subagent_and_a_resume() {
    claude_jail().run(|| {
        let claude = Claude::configured(&json!({}));
        claude.run([Claude::bash("true")]);
        let task = json!({"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose", "run_in_background": false});
        let turns = [Turn::tool("Agent", task), Claude::bash("true"), Turn::Say("Looked.".to_owned())];
        claude.run_with(turns, |claude| claude.args(["-p", "--continue", "go on", "--dangerously-skip-permissions"]));
        let found = latest();
        // The model reports one token each way.
        let tally = |requests: u64| json!({"requests": requests, "fresh_input": requests, "cached_input": 0, "output": requests, "total": 2 * requests});
        assert_eq!([&found["agents"][0]["used"], &found["agents"][1]["used"]], [&tally(4), &tally(2)], "{found:#}");
    });
}
