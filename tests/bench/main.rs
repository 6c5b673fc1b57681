//! What the guard costs, as whole processes: `cargo bench --bench overhead`. Add `-- WORD` to choose rows by name.
//!
//! Each row takes turns with its baseline, so that load on the machine falls on both. `GROUNDSTOP_BENCH_RUNS` sets
//! how often. Everything happens in a throwaway home, and only harmless commands are executed.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a benchmark fails by panicking")]

mod measure;
mod place;

use std::env;

use measure::{Subject, Times};
use place::Place;

const GROUNDSTOP: &str = env!("CARGO_BIN_EXE_groundstop");
const SHIM: &str = env!("CARGO_BIN_EXE_groundstop-sh");
const DEFAULT_RUNS: usize = 500;

struct Row {
    name: &'static str,
    subject: Subject,
    baseline: Subject,
    goal: Option<Goal>,
}

#[derive(Clone, Copy)]
struct Goal {
    ratio: f64,
    mebibytes: Option<f64>,
}

fn rows() -> Vec<Row> {
    let hook = |command: &str| Subject::Hook { command: command.to_owned(), blocked: false };
    let check = |command: &str| Subject::process(&[GROUNDSTOP, "check", command]);
    let mcp = |command: &str| Subject::Preflight { command: command.to_owned() };
    let against_true = |name, subject, goal| Row { name, subject, baseline: Subject::process(&["/bin/true"]), goal };
    let shim = |name, args: &[&str], goal| Row {
        name,
        subject: Subject::process(&[&[SHIM], args].concat()),
        baseline: Subject::process(&[&["bash"], args].concat()),
        goal,
    };
    let hook_goal = Some(Goal { ratio: 3.0, mebibytes: Some(8.0) });
    let shim_goal = Some(Goal { ratio: 2.0, mebibytes: None });

    // Judged, never executed.
    let small = "git status --short";
    let pipeline = "cd src && grep -rn 'fn main' . | sort | head -20 > /tmp/found.txt; cargo test --quiet 2>&1 | tail";
    let deletion = "rm -rf target && rm src/main.rs";
    let blocked = Subject::Hook { command: "rm -rf $HOME/..".to_owned(), blocked: true };
    // Executed: builtins that touch nothing.
    let large: String =
        (0..1000).map(|step| format!("name=\"step {step}\"; [ -n \"$name\" ] && : \"$name\"\n")).collect();

    vec![
        against_true("hook, small command", hook(small), hook_goal),
        against_true("hook, pipeline", hook(pipeline), hook_goal),
        against_true("hook, deletion in a repository", hook(deletion), hook_goal),
        against_true("hook, blocked", blocked, hook_goal),
        against_true("hook, 1000 lines", hook(&large), None),
        shim("shim, -c true", &["-c", "true"], shim_goal),
        shim("shim, -lc true", &["-lc", "true"], None),
        shim("shim, 1000 lines", &["-c", &large], None),
        against_true("check, small command", check(small), None),
        against_true("check, 1000 lines", check(&large), None),
        against_true("MCP preflight, small command", mcp(small), None),
        against_true("MCP preflight, 1000 lines", mcp(&large), None),
    ]
}

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    if let Some(argv) = args.strip_prefix(&[measure::WEIGH.to_owned()]) {
        return measure::print_peak_memory(argv);
    }
    let words: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    let runs = env::var("GROUNDSTOP_BENCH_RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a number of runs"));
    let build = if cfg!(debug_assertions) { "a debug build, so not representative" } else { "an optimised build" };
    println!("{runs} runs of each, in {build}.\n");
    println!("| {:<32} | Baseline  | Median ms |  Ratio | p99 ms | p99 ratio | Peak MiB | Goal |", "Case");
    println!("|{:-<34}|-----------|----------:|-------:|-------:|----------:|---------:|------|", "");
    for row in rows().iter().filter(|row| words.iter().all(|word| row.name.contains(*word))) {
        report(row, runs);
    }
}

fn report(row: &Row, runs: usize) {
    let place = Place::new();
    let (mut subject, mut baseline) = (row.subject.start(&place), row.baseline.start(&place));
    let [ours, theirs] = Times::interleaved([&mut subject, &mut baseline], runs);
    let (ratio, mebibytes) = (ours.median() / theirs.median(), subject.peak_mebibytes());
    let goal = row.goal.map_or_else(String::new, |goal| {
        let met = ratio <= goal.ratio && goal.mebibytes.is_none_or(|limit| mebibytes < limit);
        let memory = goal.mebibytes.map_or_else(String::new, |limit| format!(", {limit} MiB"));
        format!("{}x{memory}: {}", goal.ratio, if met { "met" } else { "MISSED" })
    });
    println!(
        "| {:<32} | {:<9} | {:>9.2} | {ratio:>5.2}x | {:>6.2} | {:>8.2}x | {mebibytes:>8.1} | {goal} |",
        row.name,
        row.baseline.program(),
        ours.median(),
        ours.p99(),
        ours.p99() / theirs.p99(),
    );
}
