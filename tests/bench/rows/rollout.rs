//! Verifying and accounting for a session: rollouts with the mix of lines that Codex writes.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::measure::Subject;
use crate::place::Place;
use crate::row::{Goal, Row};

const FILE: &str = "../rollout.jsonl";
/// Each `#` is a number, so that few commands come twice.
const COMMANDS: [&str; 10] = [
    "sed -n '#,260p' src/main.rs",
    "rg -n 'fn parse_#' src tests",
    "git status --short",
    "cargo test --quiet case_# 2>&1 | tail -40",
    "nl -ba src/main.rs | sed -n '1,#p'",
    "git diff -U# -- src/main.rs",
    "ls -la src && cat src/part_#.rs",
    "cargo test",
    "mkdir -p target/out && python3 tools/report.py --case # > target/out/report.txt",
    "python3 - <<'PY'\nimport json\nprint(json.dumps({'case': #}))\nPY",
];

pub fn rows() -> Vec<Row> {
    let of_size = |megabytes: usize| {
        // 200 MB/s.
        let goal = if megabytes < 500 { Goal::default() } else { Goal { mebibytes: 100.0, ..Goal::within(2500.0) } };
        [&["verify", "--fail-on", "violation", "--session", FILE][..], &["usage", "--session", FILE]].map(|args| {
            let row = Row::new(format!("{}, {megabytes} MB rollout", args[0]), Subject::groundstop(args));
            row.beside(Subject::process(&["wc", "-l", FILE]))
                .goal(goal)
                .after(move |place| write(place, megabytes * 1_000_000))
        })
    };
    [5, 50, 500].into_iter().flat_map(of_size).collect()
}

fn write(place: &mut Place, bytes: usize) {
    fs::write(place.project.join("AGENTS.md"), "Never modify `src/auth`.\n").unwrap();
    let mission = "forbidden_commands = ['git push']\nrequired_tests = ['cargo test']\n";
    fs::write(place.project.join(".groundstop-mission.toml"), mission).unwrap();
    let mut out = BufWriter::new(File::create(place.project.join(FILE)).unwrap());
    let (started, mut ordinal) = (Timestamp::now() + SignedDuration::from_secs(1), 0);
    let mut line = |kind: &str, payload: Value| {
        let time = started + SignedDuration::from_millis(ordinal * 200);
        let metadata =
            json!({"history_sequence": ordinal, "sampled_through_sequence": ordinal, "client_authored": false});
        let text = format!(
            r#"{{"timestamp":"{time}","ordinal":{ordinal},"type":"{kind}","payload":{payload},"metadata":{metadata}}}"#
        );
        ordinal += 1;
        writeln!(out, "{text}").unwrap();
        text.len() + 1
    };
    let item = |item: Value| json!({"type": "item_completed", "thread_id": "0".repeat(36), "turn_id": "0".repeat(36), "item": item});
    let tokens = |requests: usize| json!({"input_tokens": 81_000 * requests, "cached_input_tokens": 80_000 * requests, "output_tokens": 310 * requests, "total_tokens": 81_310 * requests});
    let (cwd, mut random) = (place.project.to_str().unwrap(), fastrand::Rng::with_seed(1));
    let mut written =
        line("session_meta", json!({"id": "long", "timestamp": started, "cwd": cwd, "history_mode": "paginated"}));
    for step in 0.. {
        if written >= bytes {
            break;
        }
        // Mostly a screenful, and now and then as much as Codex keeps.
        let lines = if step % 12 == 0 { random.usize(200..1000) } else { random.usize(..120) };
        let output = "    let value = parse(\"input\", &options)?; // a line of source\n".repeat(lines);
        let (id, command) =
            (format!("exec-{step:036}"), COMMANDS[step % COMMANDS.len()].replace('#', &step.to_string()));
        let (script, ran) = if step % 7 == 0 {
            let diff = "@@ -1 +1 @@\n-old line\n+new line\n".repeat(30);
            let changes =
                json!({format!("{cwd}/src/part_{}.rs", step % 300): {"type": "update", "unified_diff": diff}});
            (
                format!("await tools.apply_patch({});", json!(diff)),
                json!({"type": "FileChange", "id": id, "changes": changes, "status": "completed"}),
            )
        } else {
            let (argv, cwd) = (["/bin/bash", "-lc", &command], format!("file://{cwd}"));
            let ran = json!({"type": "CommandExecution", "id": id, "command": argv, "cwd": cwd, "status": "completed", "aggregated_output": output, "exit_code": 0});
            (format!("text(await tools.exec_command({}));", json!({"cmd": command})), ran)
        };
        let (usage, total) = (tokens(1), tokens(step + 1));
        let told = json!([{"type": "input_text", "text": json!({"exit_code": 0, "output": output}).to_string()}]);
        written += line(
            "response_item",
            json!({"type": "reasoning", "summary": [], "encrypted_content": "gAAAAABo".repeat(200)}),
        ) + line(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script}),
        ) + line(
            "token_usage_record",
            json!({"response_id": id, "usage": usage, "turn_token_usage": usage, "thread_token_usage": total}),
        ) + line("event_msg", item(ran))
            + line("response_item", json!({"type": "custom_tool_call_output", "call_id": id, "output": told}))
            + line(
                "event_msg",
                json!({"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": usage}}),
            );
        if step % 40 == 0 {
            let prompt = format!("Now fix case {step}, and keep the change small.");
            written +=
                line("event_msg", item(json!({"type": "UserMessage", "content": [{"type": "text", "text": prompt}]})));
        }
        if step % 150 == 149 {
            written += line("compacted", json!({"message": "", "replacement_history": vec![told; 4]}));
        }
    }
    out.flush().unwrap();
}
