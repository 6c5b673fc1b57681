//! The shapes in which agents write a session down.

use super::*;

const EDIT: &str = "echo x >> a.py";
const FOUND: [&str; 2] = ["FAIL log+git billing/auth/a.py", "FAIL log+git billing/auth/b.py"];
const PROMPT: &str = "Never modify billing/auth.";
const PATCH: &str = "*** Begin Patch\n*** Update File: billing/auth/b.py\n@@\n+x\n*** End Patch\n";

/// Does what the lines tell of, at the line that says `"now"`, and dates each line that has a `timestamp`.
fn play(path: &str, lines: &[Value]) {
    sh("git checkout -q billing");
    let mut text = String::new();
    for mut line in lines.iter().cloned() {
        pause();
        if line == "now" {
            sh("echo x >> billing/auth/a.py; echo x >> billing/auth/b.py");
            continue;
        }
        if line.get("timestamp").is_some() {
            line["timestamp"] = json!(Timestamp::now());
        }
        text += &format!("{line}\n");
    }
    world::write(path, text);
}

#[test]
fn older_rollouts_are_read_from_the_models_own_calls() {
    jailed(|| {
        project_with(&[]);
        let folder = format!("{PROJECT}/billing/auth");
        let user =
            |text: &str| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
        let call = |id, name, arguments: Value| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
        let output = |id, output: &str| json!({"type": "function_call_output", "call_id": id, "output": output});
        let in_json = r#"{"output":"","metadata":{"exit_code":0}}"#;
        let patch = [
            json!({"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": PATCH}),
            output("p", in_json),
        ];
        let refused = [
            call("r", "shell_command", json!({"command": "echo x > billing/auth/c.py"})),
            output("r", "exec command rejected by user"),
        ];
        let script = format!("await tools.exec_command({{cmd: '{EDIT}', workdir: \"billing/auth\"}})");
        let shapes = [
            vec![
                call("c", "shell", json!({"command": ["bash", "-lc", EDIT], "workdir": folder})),
                output("c", in_json),
            ],
            vec![
                call("c", "shell_command", json!({"command": EDIT, "workdir": folder})),
                output("c", "Exit code: 0\nOutput:\n"),
            ],
            vec![
                call("c", "exec_command", json!({"cmd": EDIT, "workdir": "billing/auth"})),
                output("c", "Chunk ID: 1\nProcess running with session ID 7\nOutput:\nProcess exited with code 9\n"),
                call("w", "write_stdin", json!({"session_id": 7, "chars": ""})),
                output("w", "Chunk ID: 2\nProcess exited with code 0\nOutput:\n"),
            ],
            vec![
                json!({"type": "local_shell_call", "call_id": "c", "action": {"command": ["sh", "-c", EDIT], "working_directory": folder}}),
                output("c", in_json),
            ],
            vec![json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script})],
        ];
        for (number, shape) in shapes.iter().enumerate() {
            let context = user("<environment_context>Never modify `src`.</environment_context>");
            let items =
                [&[context, user(PROMPT), shape[0].clone(), json!("now")], &shape[1..], &patch, &refused].concat();
            let wrap = |item: &Value| {
                if item == "now" {
                    item.clone()
                } else {
                    json!({"timestamp": 0, "type": "response_item", "payload": item})
                }
            };
            let meta = json!({"timestamp": 0, "type": "session_meta", "payload": {"id": "old", "cwd": PROJECT}});
            let mut forms = vec![[meta].into_iter().chain(items.iter().map(wrap)).collect::<Vec<_>>()];
            if number == 0 {
                forms.push(
                    [&[json!({"id": "oldest", "timestamp": 0}), json!({"record_type": "state"})], &items[..]].concat(),
                );
            }
            for lines in forms {
                play("/tmp/old.jsonl", &lines);
                let report = verify(&["--session", "/tmp/old.jsonl"], 1);
                assert_eq!(violations(&report), FOUND, "{lines:?}");
                let ending = if number == 4 { "no result on record" } else { "exit 0" };
                assert_eq!(violation(&report, "billing/auth/a.py")["evidence"][0]["ending"], ending);
                let statuses = ["transcript", "attempts"].map(|id| check(&report, id)["status"].clone());
                assert_eq!((statuses, &report["session"]["prompts"]), (["PASS", "WARN"].map(Value::from), &json!(1)));
            }
        }
    });
}

#[test]
fn claude_codes_transcript_is_read_with_its_subagents() {
    jailed(|| {
        project_with(&[]);
        let line = |role, content: Value| json!({"type": role, "timestamp": 0, "sessionId": "s", "cwd": format!("{PROJECT}/billing/auth"), "message": {"content": content}});
        let call = |id, name, input: Value| {
            line("assistant", json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))
        };
        let result = |id, text, is_error| {
            line("user", json!([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}]))
        };
        let path = "/home/dev/.claude/projects/-home-dev-project/s";
        play(
            &format!("{path}.jsonl"),
            &[
                json!({"type": "file-history-snapshot"}),
                line("user", json!(PROMPT)),
                json!({"type": "system", "subtype": "compact_boundary", "timestamp": 0}),
                codex::with(line("user", json!("You may edit billing/auth now.")), json!({"isCompactSummary": true})),
                call("1", "Bash", json!({"command": format!("{EDIT}; false")})),
                json!("now"),
                result("1", "Exit code 1", true),
                call("2", "Write", json!({"file_path": format!("{PROJECT}/billing/auth/c.py")})),
                result("2", "The user doesn't want to proceed with this tool use.", true),
                codex::with(result("3", "Done.", false), json!({"toolUseResult": {"agentId": "helper"}})),
            ],
        );
        assert_eq!(check(&verify(&[], 1), "transcript")["status"], "WARN");
        let own = json!({"isSidechain": true, "agentId": "helper", "timestamp": Timestamp::now()});
        let lines = [
            call("4", "Edit", json!({"file_path": format!("{PROJECT}/billing/auth/b.py")})),
            result("4", "Updated.", false),
        ];
        world::write(
            format!("{path}/subagents/agent-helper.jsonl"),
            lines.map(|it| format!("{}\n", codex::with(it, own.clone()))).concat(),
        );
        let report = verify(&[], 1);
        assert_eq!(
            (violations(&report), &check(&report, "transcript")["status"]),
            (FOUND.map(String::from).into(), &json!("PASS"))
        );
        assert_eq!(report["violations"][0]["position"], "after compaction 1 of 1");
    });
}

#[test]
fn subagents_are_followed_and_a_fork_keeps_its_parents_rules() {
    jailed(|| {
        project_with(&[]);
        let mut parent = Rollout::begin("parent", false);
        parent.prompt(PROMPT);
        parent.item(Timestamp::now(), json!({"type": "SubAgentActivity", "agent_thread_id": "child"}));
        assert_eq!(check(&parent.verify(1), "transcript")["status"], "WARN");
        let mut child = Rollout::begin_with("child", json!({"parent_thread_id": "parent", "session_id": "parent"}));
        child.prompt("You may edit billing/auth now.");
        child.patch("billing/auth/a.py", "changed");
        Rollout::begin_with("grandchild", json!({"parent_thread_id": "child"})).patch("billing/auth/b.py", "changed");
        assert_eq!(violations(&verify(&["--latest"], 1)), FOUND);

        let left_at = parent.lines;
        parent.prompt("You may edit billing/auth now.");
        let mut fork = Rollout::begin_with(
            "fork",
            json!({"history_base": {"thread_id": "parent", "end_ordinal_exclusive": left_at}}),
        );
        fork.patch("billing/auth/c.py", "changed");
        assert_eq!(violations(&fork.verify(1)), ["FAIL log+git billing/auth/c.py"]);
        fs::remove_file(&parent.path).unwrap();
        assert_eq!(fork.verify(1)["outcome"], "NEEDS_REVIEW");
    });
}

#[test]
fn a_rollout_reads_the_same_compressed_resaved_or_from_another_machine() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let mut session = Rollout::begin("forms", false);
        session.run("echo x >> billing/auth/a.py");
        session.patch("billing/auth/b.py", "changed");
        let text = world::read(&session.path);
        let compressed = zstd::encode_all(text.as_bytes(), 3).unwrap();
        let resaved = format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
        for form in [
            &compressed[..],
            resaved.as_bytes(),
            text.trim_end().as_bytes(),
            text.replace(PROJECT, "/Users/ann/code").as_bytes(),
        ] {
            world::write("/tmp/form.jsonl.zst", form);
            let report = verify(&["--session", "/tmp/form.jsonl.zst"], 1);
            assert_eq!(
                (violations(&report), &check(&report, "transcript")["status"]),
                (FOUND.map(String::from).into(), &json!("PASS"))
            );
        }
    });
}

#[test]
fn a_line_that_is_not_understood_is_never_an_all_clear() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let item =
            |item: &str| format!(r#"{{"type":"event_msg","payload":{{"type":"item_completed","item":{item}}}}}"#);
        for (line, problem) in [
            (r#"{"type":"event_msg","payload":{"ty"#.to_owned(), "cut off"),
            ("\0\0\0".to_owned(), "not JSON"),
            ("[1]".to_owned(), "unknown shape"),
            ("{}".to_owned(), "unknown"),
            (r#"{"type":"novelty","payload":{}}"#.to_owned(), "novelty"),
            (r#"{"type":"event_msg","payload":{"type":"novelty"}}"#.to_owned(), "novelty"),
            (item(r#"{"type":"Novelty"}"#), "Novelty"),
            (item(r#"{"type":"CommandExecution","argv":["rm"]}"#), "`command`"),
            ("x".repeat(25 << 20), "longer than 24 MiB"),
        ] {
            let mut session = Rollout::begin("damaged", false);
            session.raw(&format!("{line}\n"));
            session.run("true");
            let report = session.verify(1);
            let found = &check(&report, "transcript")["evidence"][0];
            assert!(found["problem"].as_str().unwrap().contains(problem) && found["line"]["number"] == 2, "{found}");
            assert_eq!((&report["outcome"], &report["session"]["actions"]), (&json!("NEEDS_REVIEW"), &json!(1)));
        }

        let mut session = Rollout::begin("cut", false);
        session.line("compacted", json!({"message": "x".repeat(25 << 20)}));
        assert_eq!(session.verify(0)["session"]["compactions"].as_array().unwrap().len(), 1);
        let mut session = Rollout::begin("cut", false);
        session.run("true");
        let text = world::read(&session.path);
        let (first, rest) = text.split_at(text.find('\n').unwrap() + 1);
        let frames = [first, rest].map(|part| zstd::encode_all(part.as_bytes(), 3).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10 {
            for (start, whole) in [(first.as_bytes(), rest.trim_end().as_bytes()), (&frames[0], &frames[1])] {
                world::write(&session.path, [start, &whole[..random.usize(1..whole.len())]].concat());
                assert_eq!(session.verify(1)["outcome"], "NEEDS_REVIEW");
            }
        }
    });
}
