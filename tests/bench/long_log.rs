//! The interfaces that read or write the log, when it holds a million records.

use std::fs;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Backstop, Entry, Event, Judgement, Layer, Log, Outcome, Places, Protection, RecordId};
use groundstop_preflight::{Execution, Fault, Verdict};

use crate::measure::Subject;
use crate::place::Place;
use crate::{GROUNDSTOP, Goal, Row};

const RECORDS: u64 = 1_000_000;
const COMMANDS: [&str; 4] = [
    "git status --short",
    "cargo test --quiet 2>&1 | tail -20",
    "sed -n '1,120p' src/main.rs",
    "rg -n 'fn parse' src tests",
];

pub fn rows() -> Vec<Row> {
    let row = |name, subject, goal| Row {
        setup: use_long_log,
        ..Row::new(name, subject, Subject::process(&["/bin/true"]), goal)
    };
    let command = |args: &[&str]| Subject::process(&[&[GROUNDSTOP], args].concat());
    let within = |slack| Some(Goal { ratio: 0.0, slack, mebibytes: None });
    let hook = Subject::Hook { command: COMMANDS[0].to_owned(), blocked: false };
    vec![
        row("1M records, log", command(&["log", "-n50"]), within(100.0)),
        row("1M records, log --blocked", command(&["log", "-n50", "--blocked"]), within(100.0)),
        row("1M records, review page", Subject::FirstView, within(100.0)),
        row("1M records, oldest session", command(&["log", "-n50", "--session", "session-0."]), within(100.0)),
        row("1M records, show the oldest", command(&["show", &id(0).to_string()[..10]]), within(100.0)),
        row("1M records, search in vain", command(&["log", "-n50", "--search", "absent"]), None),
        row("1M records, log verify", command(&["log", "verify"]), within(5000.0)),
        row("1M records, hook", hook, Some(Goal { ratio: 3.0, slack: 0.0, mebibytes: Some(8.0) })),
    ]
}

/// It takes a minute and 1.5 GB to make, so it is kept in the target folder.
pub fn use_long_log(place: &mut Place) {
    let state_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("long-log");
    if !state_dir.exists() {
        let draft = state_dir.with_extension("draft");
        fs::remove_dir_all(&draft).ok();
        fill(&Log::new(&Places { home: PathBuf::new(), config_dir: PathBuf::new(), state_dir: draft.clone() }));
        fs::rename(draft, &state_dir).unwrap();
    }
    place.variables.push((Places::STATE_VARIABLE, state_dir.into()));
}

fn id(number: u64) -> RecordId {
    RecordId::of_call("codex", "", &number.to_string())
}

/// As the shim writes them: a decision, the protection and the outcome. One in 5,000 is blocked.
fn fill(log: &Log) {
    for number in 0..RECORDS {
        let is_blocked = number % 5000 == 0;
        let mut verdict = Verdict::from_findings(Vec::new());
        verdict.set_execution(Execution::Run);
        let folder = Some(format!("/home/dev/project-{}", number / 500 % 7));
        let decision = Event::Decision(Box::new(Judgement {
            layer: Layer::Shim,
            agent: "codex".to_owned(),
            session: Some(format!("session-{}.", number / 500)),
            call_id: Some(format!("exec-{number:036}")),
            cwd: folder.clone(),
            workspace: folder,
            command: COMMANDS[number as usize % COMMANDS.len()].to_owned(),
            policy_digest: Some("0123456789abcdef".to_owned()),
            seal: None,
            verdict: if is_blocked { Verdict::fault(Fault::Limit, "it is nested too deeply") } else { verdict },
        }));
        let protection = Protection { backstop: Backstop::Full, landlock_abi: Some(6), reason: None, snapshot: None };
        let events = [decision, Event::Protection(protection), Event::Outcome(Outcome::Exit(0))];
        for event in events.into_iter().take(if is_blocked { 1 } else { 3 }) {
            log.append(&Entry::now(id(number), event)).unwrap();
        }
    }
}
