//! The interfaces that read or write the log, as it grows to a million records.

use std::fs;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Backstop, Entry, Event, Judgement, Layer, Log, Outcome, Places, Protection, RecordId};
use groundstop_preflight::{Execution, Fault, Verdict};

use super::hooks::{HOOK_GOAL, codex_hook};
use crate::measure::Subject;
use crate::place::Place;
use crate::row::{Goal, Row};

const COMMANDS: [&str; 4] = [
    "git status --short",
    "cargo test --quiet 2>&1 | tail -20",
    "sed -n '1,120p' src/main.rs",
    "rg -n 'fn parse' src tests",
];

pub fn rows() -> Vec<Row> {
    let of_length = |(label, records): (&str, u64)| {
        let row = |name, subject, goal| {
            Row::new(format!("{label} records, {name}"), subject).goal(goal).after(move |place| use_log(place, records))
        };
        let (log, quick) =
            (|args: &[&str]| Subject::groundstop(&[&["log", "-n50"], args].concat()), Goal::within(100.0));
        [
            row("log", log(&[]), quick),
            row("log --blocked", log(&["--blocked"]), quick),
            row("review page", Subject::first_view(), quick),
            row("oldest session", log(&["--session", "session-0."]), quick),
            row("show the oldest", Subject::groundstop(&["show", &id(0).to_string()[..10]]), quick),
            row("search in vain", log(&["--search", "absent"]), Goal::default()),
            row("log verify", Subject::groundstop(&["log", "verify"]), Goal::within(5000.0)),
            row("hook", codex_hook(COMMANDS[0]), HOOK_GOAL),
        ]
    };
    [("1,000", 1000), ("10,000", 10_000), ("1M", 1_000_000)].into_iter().flat_map(of_length).collect()
}

/// A million records take a minute and 1.5 GB to make, so each log is kept in the target folder.
fn use_log(place: &mut Place, records: u64) {
    let state_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("log-{records}"));
    if !state_dir.exists() {
        let draft = state_dir.with_extension("draft");
        fs::remove_dir_all(&draft).ok();
        fill(
            &Log::new(&Places { home: PathBuf::new(), config_dir: PathBuf::new(), state_dir: draft.clone() }),
            records,
        );
        fs::rename(draft, &state_dir).unwrap();
    }
    place.variables.push((Places::STATE_VARIABLE, state_dir.into()));
}

fn id(number: u64) -> RecordId {
    RecordId::of_call("codex", "", &number.to_string())
}

/// As the shim writes them: a decision, the protection and the outcome. One in 5,000 is blocked.
fn fill(log: &Log, records: u64) {
    for number in 0..records {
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
