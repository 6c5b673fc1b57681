//! `groundstop usage`, on rollouts of simulated sessions whose true use is known.

mod simulation;

use std::{env, fs};

use serde_json::{Value, json};
use simulation::{Shape, Tree, Used, sum};

use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::world::{self, PROJECT};

const SHAPES: [Shape; 4] = [Shape::Current, Shape::Older, Shape::OlderWithoutTurns, Shape::OlderWithDatesKept];
const SAME: Used = [100, 40, 10];

#[track_caller]
fn usage(path: &str, status: i32) -> Value {
    groundstop(&["usage", "--json", "--session", path]).exits(status).json_lines().remove(0)
}

fn tally(requests: &[Used]) -> Value {
    let [input, cached, output] = sum(requests);
    json!({"requests": requests.len(), "fresh_input": input - cached, "cached_input": cached, "output": output, "total": input + output})
}

/// A parent, its fork and the fork's fork, which make two equal requests each.
fn family(shape: Shape) -> Tree {
    let mut tree = Tree::new(shape);
    for at in 0..3 {
        (0..2).for_each(|_| tree.request(at, SAME));
        if at < 2 {
            tree.spawn(at, true);
        }
    }
    tree
}

#[test]
fn four_hundred_forks_reconcile_to_what_was_used() {
    jailed(|| {
        let mut tree = Tree::new(Shape::Older);
        (0..15).for_each(|_| tree.request(0, [91_500, 80_000, 800]));
        for fork in 1..=400 {
            if fork == 400 {
                tree.request(0, [7_000, 6_000, 379]);
            }
            tree.spawn(0, true);
            tree.request(fork, [230, 100, 20]);
        }
        tree.request(0, [700, 0, 42]);
        let total = |all: Vec<Used>| all.iter().map(|[input, _, output]| input + output).sum::<u64>();
        assert_eq!(total(tree.threads.iter().map(|it| it.counter).collect()), 555_300_000);
        assert_eq!(total(tree.threads.iter().flat_map(|it| it.requests.clone()).collect()), 1_492_621);

        let paths = tree.write("/home/dev/.codex/sessions/2026/03/01");
        let found = usage(&paths[0], 0);
        assert_eq!(found["used"]["total"], 1_492_621);
        assert_eq!(found["naive"], json!({"total": 555_300_000, "factor": 372.03}));
        let printed = groundstop(&["usage", "--latest"]).success().stdout;
        assert!(printed.contains("True total:    1,492,621 tokens in 417 requests\n"), "{printed}");
        assert!(printed.contains("Naive total:   555,300,000 tokens, 372.03x the true total\n"), "{printed}");
    });
}

#[test]
fn random_trees_are_counted_exactly_in_every_shape() {
    jailed(|| {
        let cases = env::var("GROUNDSTOP_TEST_CASES").map_or(200, |cases| cases.parse().unwrap());
        for seed in 0..cases {
            let (mut random, mut tree) = (fastrand::Rng::with_seed(seed), Tree::new(SHAPES[seed as usize % 4]));
            let equal_in_four = random.u8(1..=4);
            for _ in 0..random.usize(1..60) {
                let (at, input) = (random.usize(..tree.threads.len()), random.u64(1..200_000));
                let is_equal = random.u8(..4) < equal_in_four;
                let used = if is_equal { SAME } else { [input, random.u64(..=input), random.u64(..5_000)] };
                match random.u8(..20) {
                    0..=2 => _ = tree.spawn(at, random.u8(..4) > 0),
                    3..=5 => tree.repeat(at),
                    6 => tree.compact(at, used),
                    7 | 8 => tree.resume(at, random.bool()),
                    9 => tree.overflow_context(at),
                    _ => tree.request(at, used),
                }
            }
            let found = usage(&tree.write(&format!("/tmp/{seed}"))[0], 0);
            for thread in &tree.threads {
                let agent = found["agents"].as_array().unwrap().iter().find(|it| it["thread"] == thread.id).unwrap();
                assert_eq!(agent["used"], tally(&thread.requests), "seed {seed}, {:?}, {}", tree.shape, thread.id);
            }
            let all: Vec<_> = tree.threads.iter().flat_map(|it| it.requests.clone()).collect();
            assert_eq!(found["used"], tally(&all), "seed {seed}");
        }
    });
}

#[test]
fn a_fork_leaves_out_what_it_inherited_with_or_without_its_parents_file() {
    jailed(|| {
        for shape in SHAPES {
            let paths = family(shape).write(&format!("/tmp/{shape:?}"));
            assert_eq!(usage(&paths[1], 0)["used"], tally(&[SAME; 4]), "{shape:?}");
            fs::remove_file(&paths[1]).unwrap();
            let is_marked = matches!(shape, Shape::Current | Shape::Older);
            let orphan = usage(&paths[2], i32::from(!is_marked));
            assert_eq!(orphan["used"], tally(&[SAME; 2]), "{shape:?}");
            assert_eq!(orphan["gaps"].to_string().contains("an estimate"), !is_marked);

            // Only a current rollout names its session, and so is found without its parent.
            let root = usage(&paths[0], 1);
            assert_eq!(root["used"], tally(&vec![SAME; if shape == Shape::Current { 4 } else { 2 }]));
            assert!(root["gaps"][0]["problem"].as_str().unwrap().contains("file of subagent"), "{root}");
        }
    });
}

#[test]
fn an_older_session_that_a_current_release_resumes_counts_once() {
    jailed(|| {
        let mut tree = family(Shape::Older);
        tree.shape = Shape::Current;
        tree.resume(0, false);
        tree.repeat(0);
        (0..2).for_each(|_| tree.request(0, SAME));
        let again = tree.threads[0].lines.last_chunk::<2>().unwrap().clone();
        tree.threads[0].lines.extend(again);
        assert_eq!(usage(&tree.write("/tmp/mixed")[0], 0)["used"], tally(&[SAME; 8]));
    });
}

#[test]
fn damage_is_named_and_marks_the_total_as_incomplete() {
    jailed(|| {
        let path = family(Shape::Current).write("/tmp/damaged").remove(0);
        let whole = world::read(&path);
        let negative = r#"{"type":"token_usage_record","payload":{"usage":{"input_tokens":-1,"output_tokens":1}}}"#;
        for (line, problem) in [
            (r#"{"type":"token_usage_record","payload":{"usa"#, "cut off"),
            (r#"{"type":"token_ledger","payload":{}}"#, "token_ledger"),
            (r#"{"type":"event_msg","payload":{"type":"tokens_spent"}}"#, "tokens_spent"),
            (negative, "`usage`"),
        ] {
            world::write(&path, format!("{whole}{line}"));
            let found = usage(&path, 1);
            assert_eq!((&found["used"], &found["complete"]), (&tally(&[SAME; 6]), &json!(false)));
            assert_eq!(found["gaps"][0]["line"], whole.lines().count() + 1);
            let printed = groundstop(&["usage", "--session", &path]).exits(1).stdout;
            assert!(printed.contains("INCOMPLETE") && printed.contains(problem), "{printed}");
        }
        // The counter still has what a lost record held.
        world::write(&path, whole.replacen("token_usage_record\"", "", 1));
        assert_eq!(usage(&path, 1)["used"], tally(&[SAME; 6]));

        let uncounted = whole.lines().filter(|line| !line.contains("input_tokens"));
        world::write(&path, uncounted.collect::<Vec<_>>().join("\n"));
        assert_eq!(usage(&path, 1)["gaps"][0]["problem"], "the model answered, but no tokens are written down");
        assert!(groundstop(&["usage"]).exits(2).stderr.contains("no session"));
        assert!(groundstop(&["usage", "--session", "README.md"]).exits(2).stderr.contains("does not begin as"));
    });
}

#[test]
fn saved_and_compressed_files_read_alike_and_names_stay_text() {
    jailed(|| {
        let mut tree = family(Shape::Older);
        tree.threads[1].lines[0]["payload"]["agent_path"] = json!("/root/\u{1b}[2J\nforged");
        let paths = tree.write("/tmp/saved");
        world::write(&paths[0], format!("\u{feff}{}", world::read(&paths[0]).replace('\n', "\r\n\r\n")));
        world::write(format!("{}.zst", paths[1]), zstd::encode_all(world::read(&paths[1]).as_bytes(), 3).unwrap());
        fs::remove_file(&paths[1]).unwrap();
        assert_eq!(usage(&paths[0], 0)["used"], tally(&[SAME; 6]));
        let printed = groundstop(&["usage", "--session", &paths[0]]).success().stdout;
        assert!(
            printed.contains("forged") && !printed.contains('\u{1b}') && !printed.contains("\nforged"),
            "{printed}"
        );
    });
}

#[test]
fn the_largest_counts_do_not_overflow() {
    jailed(|| {
        let mut tree = Tree::new(Shape::Current);
        for id in ["a", "b"] {
            let most = json!({"input_tokens": u64::MAX, "output_tokens": u64::MAX});
            tree.line(0, "token_usage_record", json!({"response_id": id, "usage": most}));
        }
        let printed = groundstop(&["usage", "--json", "--session", &tree.write("/tmp/huge")[0]]).success().stdout;
        assert!(printed.contains(&format!("\"total\":{}", u128::from(u64::MAX) * 4)), "{printed}");
    });
}

#[test]
fn a_claude_code_message_counts_once_with_its_final_output() {
    jailed(|| {
        let line = |agent: Option<&str>, id: &str, output: u64| {
            let used = json!({"input_tokens": 10, "cache_creation_input_tokens": 50, "cache_read_input_tokens": 40, "output_tokens": output});
            let line = json!({"type": "assistant", "sessionId": "s", "agentId": agent, "isSidechain": agent.is_some(), "cwd": PROJECT,
                "timestamp": "2026-03-01T09:00:00Z", "message": {"id": id, "content": [], "usage": used}});
            format!("{line}\n")
        };
        let folder = "/home/dev/.claude/projects/project";
        world::write(format!("{folder}/s.jsonl"), line(None, "a", 1) + &line(None, "a", 10) + &line(None, "b", 10));
        let forked = line(Some("x"), "b", 10) + &line(Some("x"), "c", 10);
        world::write(format!("{folder}/s/subagents/agent-x.jsonl"), forked);
        let found = groundstop(&["usage", "--json"]).success().json_lines().remove(0);
        assert_eq!([&found["agents"][0]["used"], &found["agents"][1]["used"]], [&tally(&[SAME; 2]), &tally(&[SAME])]);
        assert_eq!(found["naive"], json!({"total": 541, "factor": 1.64}));
    });
}
