//! What the guard costs, as whole processes: `cargo bench --bench overhead`. Add `-- WORD` to choose rows by name.
//!
//! Each row takes turns with its baseline, so that load on the machine falls on both. `GROUNDSTOP_BENCH_RUNS` sets
//! how often. Everything happens in a throwaway home, and nothing that is executed reaches outside it.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a benchmark fails by panicking")]

mod first_view;
mod long_log;
mod measure;
mod place;
mod rollout;
mod workloads;

use std::env;

use measure::{Subject, Times};
use place::{Bulk, Place};

const GROUNDSTOP: &str = env!("CARGO_BIN_EXE_groundstop");
const SHIM: &str = env!("CARGO_BIN_EXE_groundstop-sh");
const DEFAULT_RUNS: usize = 500;

struct Row {
    name: &'static str,
    subject: Subject,
    baseline: Subject,
    goal: Option<Goal>,
    bulk: Vec<Bulk>,
    /// Whatever else the place needs. It is not timed.
    setup: fn(&mut Place),
}

impl Row {
    fn new(name: &'static str, subject: Subject, baseline: Subject, goal: Option<Goal>) -> Self {
        Self { name, subject, baseline, goal, bulk: Vec::new(), setup: |_| {} }
    }
}

#[derive(Clone, Copy)]
struct Goal {
    ratio: f64,
    /// Milliseconds on top of that.
    slack: f64,
    mebibytes: Option<f64>,
}

fn rows() -> Vec<Row> {
    let hook = |command: &str| Subject::Hook { command: command.to_owned(), blocked: false };
    let check = |command: &str| Subject::process(&[GROUNDSTOP, "check", command]);
    let mcp = |command: &str| Subject::Preflight { command: command.to_owned() };
    let against_true = |name, subject, goal| Row::new(name, subject, Subject::process(&["/bin/true"]), goal);
    let shim = |name, args: &[&str], goal| {
        Row::new(name, Subject::process(&[&[SHIM], args].concat()), Subject::process(&[&["bash"], args].concat()), goal)
    };
    let hook_goal = Some(Goal { ratio: 3.0, slack: 0.0, mebibytes: Some(8.0) });
    let shim_goal = Some(Goal { ratio: 3.0, slack: 0.0, mebibytes: None });

    // Judged, never executed.
    let small = "git status --short";
    let pipeline = "cd src && grep -rn 'fn main' . | sort | head -20 > /tmp/found.txt; cargo test --quiet 2>&1 | tail";
    let deletion = "rm -rf target && rm src/main.rs";
    let blocked = Subject::Hook { command: "rm -rf $HOME/..".to_owned(), blocked: true };
    // Executed: builtins that touch nothing.
    let large: String =
        (0..1000).map(|step| format!("name=\"step {step}\"; [ -n \"$name\" ] && : \"$name\"\n")).collect();

    let against_status = |name, command, bulk: &[Bulk], goal| Row {
        bulk: bulk.to_vec(),
        ..Row::new(name, hook(command), Subject::process(&["git", "status"]), goal)
    };
    let status_goal = Some(Goal { ratio: 1.0, slack: 10.0, mebibytes: None });
    let tracked = Bulk(50_000, |n| format!("src/{}/{}/{n}.rs", n % 50, n % 1000));
    let wide = Bulk(100_000, |n| format!("node_modules/package-{}/{n}.js", n % 2000));
    let deep = Bulk(100_000, |n| format!("node_modules/package-{}/lib/{}/{}/{n}.js", n % 100, n % 7, n % 11));
    let found = Bulk(20_000, |n| format!("src/{}/{n}.txt", n % 200));
    // Executed, on the throwaway repository's own files.
    let deleting = |shell: &str| Subject::Work {
        argv: [shell, "-c", "rm -rf src"].map(str::to_owned).into(),
        prepare: "git checkout -q .".to_owned(),
    };
    let saving = Row {
        name: "large, rm saves 20,000 files",
        subject: deleting(SHIM),
        baseline: deleting("bash"),
        goal: Some(Goal { ratio: 4.0, slack: 0.0, mebibytes: None }),
        bulk: vec![found],
        setup: |_| {},
    };

    vec![
        against_true("hook, small command", hook(small), hook_goal),
        Row {
            setup: |place| assert!(place.command(GROUNDSTOP).args(["install", "codex"]).status().unwrap().success()),
            ..against_true("hook, with Codex's settings", hook("ls \"$HOME\"; cat src/main.rs"), hook_goal)
        },
        against_true("hook, pipeline", hook(pipeline), hook_goal),
        against_true("hook, deletion in a repository", hook(deletion), hook_goal),
        against_true("hook, blocked", blocked, hook_goal),
        against_true("hook, 1000 lines", hook(&large), None),
        against_status("large, reset of 50,000 files", "git reset --hard", &[tracked], status_goal),
        against_status("large, wide node_modules", "rm -rf node_modules", &[wide], status_goal),
        against_status("large, deep node_modules", "rm -rf node_modules", &[deep], status_goal),
        against_status("large, node_modules and index", "rm -rf node_modules", &[wide, tracked], status_goal),
        against_status("large, 20,000 files one by one", "find src -name '*.txt' -exec rm {} ';'", &[found], None),
        saving,
        against_true("hook, saving an edit", hook("sed -i s/main/start/ src/main.rs"), None),
        shim("shim, -c true", &["-c", "true"], shim_goal),
        Row {
            subject: Subject::Work {
                argv: [SHIM, "-c", "true"].map(str::to_owned).into(),
                prepare:
                    "mkdir -p ~/.config/groundstop; echo 'backstop.enabled = false' > ~/.config/groundstop/policy.toml"
                        .into(),
            },
            ..shim(
                "shim, -c true, no backstop",
                &["-c", "true"],
                Some(Goal { ratio: 2.0, slack: 0.0, mebibytes: None }),
            )
        },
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
    println!(
        "{runs} runs of each (of a large job, as many as fit in {} s), in {build}.\n",
        measure::ROW_TIME.as_secs()
    );
    println!("| {:<32} | Baseline  | Median ms |  Ratio | p99 ms | p99 ratio | Peak MiB | Goal |", "Case");
    println!("|{:-<34}|-----------|----------:|-------:|-------:|----------:|---------:|------|", "");
    for row in [rows(), workloads::rows(), long_log::rows(), rollout::rows()]
        .iter()
        .flatten()
        .filter(|row| words.iter().all(|word| row.name.contains(*word)))
    {
        report(row, runs);
    }
}

fn report(row: &Row, runs: usize) {
    let mut place = Place::new(&row.bulk);
    (row.setup)(&mut place);
    let (mut subject, mut baseline) = (row.subject.start(&place), row.baseline.start(&place));
    let [ours, theirs] = Times::interleaved([&mut subject, &mut baseline], runs);
    let (ratio, mebibytes) = (ours.median() / theirs.median(), subject.peak_mebibytes());
    let goal = row.goal.map_or_else(String::new, |goal| {
        let met = ours.median() <= theirs.median() * goal.ratio + goal.slack
            && goal.mebibytes.is_none_or(|limit| mebibytes < limit);
        let memory = goal.mebibytes.map_or_else(String::new, |limit| format!(", {limit} MiB"));
        let terms = [(goal.ratio, "x"), (goal.slack, " ms")].into_iter().filter(|(amount, _)| *amount > 0.0);
        let time = terms.map(|(amount, unit)| format!("{amount}{unit}")).collect::<Vec<_>>().join(" + ");
        format!("{time}{memory}: {}", if met { "met" } else { "MISSED" })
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
