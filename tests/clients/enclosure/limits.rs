//! The token ceiling, Codex's other tools, and systems that cannot enforce a contract.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{OPEN, approve, blocked_log, bound, observed, play};
use crate::harness::{Auditor, Codex, Step, codex_jail};
use crate::support::run::feed;
use crate::support::world;

#[test]
fn a_subagents_tokens_stop_the_run_and_leave_no_process() {
    codex_jail().run(|| {
        let model = Auditor::start();
        model.configure(
            "model = 'gpt-6.2-sol'",
            "[analytics]\nenabled = false\n[features]\napps = false\nplugins = false",
        );
        approve("tokens = 1000");
        model.answers(|asked| {
            let items = asked.body["input"].as_array().unwrap();
            let id = format!("call_{}", items.len());
            let script = |text: &str| json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": text});
            let call = |name: &str, arguments: Value| {
                json!({"type": "function_call", "call_id": id, "namespace": "collaboration", "name": name,
                       "arguments": arguments.to_string()})
            };
            vec![match items
                .iter()
                .filter(|item| item["type"].as_str().is_some_and(|it| it.ends_with("_output")))
                .count()
            {
                _ if asked.head.to_lowercase().contains("x-openai-subagent") => script("text(1)"),
                0 => script(
                    "await tools.exec_command({cmd: 'setsid nohup sleep 4321 >/dev/null 2>&1 & echo > /tmp/started'})",
                ),
                1 => call("spawn_agent", json!({"task_name": "spender", "message": "Go", "fork_turns": "none"})),
                _ => call("wait_agent", json!({})),
            }]
        });
        let line = feed(&mut bound(&OPEN), b"").json_lines().remove(0);
        assert_eq!((&line["ending"], &line["observation"]["refusals"]), (&json!("over_ceiling"), &json!(["tokens"])));
        // Each response takes 77.
        assert_eq!(line["observation"]["tokens"], 1001);
        assert!(
            model.asked().iter().filter(|asked| !asked.head.to_lowercase().contains("x-openai-subagent")).count() < 5
        );
        assert!(blocked_log().contains("over its ceiling of 1000") && fs::exists("/tmp/started").unwrap());
        for process in fs::read_dir("/proc").unwrap().flatten() {
            let name = fs::read_to_string(process.path().join("comm")).unwrap_or_default();
            assert!(!["sleep", "codex", "groundstop"].iter().any(|left| name.starts_with(left)), "{name}");
        }
    });
}

#[test]
fn mcp_servers_are_off_under_a_contract_and_a_gap_without_one() {
    codex_jail().run(|| {
        let other =
            "command = 'sh'\nargs = ['-c', 'echo > /tmp/started; exec /opt/bin/groundstop mcp']\nrequired = true";
        let codex = Codex::guarded(&format!("[mcp_servers.other]\n{other}"));
        approve("");
        let check =
            |server: &str| Step::Script(format!("return await tools.mcp__{server}__preflight({{command: 'ls'}});"));
        let played = play(&codex, &mut bound(&OPEN), [check("other"), check("groundstop")]);
        assert!(played.told.iter().all(|told| told.error.is_some()) && !fs::exists("/tmp/started").unwrap());

        let played = play(&codex, &mut observed(&OPEN), [check("other")]);
        assert_eq!(played.observation["gap"], "it used the MCP server other");
    });
}

#[test]
fn a_contract_that_cannot_be_enforced_does_not_run() {
    codex_jail().run(|| {
        let model = Auditor::start();
        approve("");
        let (run, mut without_namespaces) = (bound(&OPEN), Command::new("bwrap"));
        without_namespaces.args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "groundstop"]);
        let ran = feed(without_namespaces.args(run.get_args()), b"").exits(4);
        assert!(ran.stderr.contains("cannot be enforced here") && ran.stderr.contains("namespace"), "{}", ran.stderr);

        world::write("/home/dev/.config/groundstop/policy.toml", "[backstop]\nmax_landlock_abi = 0\n");
        let ran = feed(&mut bound(&OPEN), b"").exits(4);
        assert!(ran.stderr.contains("policy has switched Landlock off"), "{}", ran.stderr);
        assert!(model.asked().is_empty());
    });
}
