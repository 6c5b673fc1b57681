//! 64 guarded commands at once, in rounds. In every second round the guard's processes are killed at random.
//!
//! `GROUNDSTOP_TEST_SECONDS` sets how long commands are issued, and `GROUNDSTOP_TEST_SEED` which.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use jiff::Timestamp;
use rustix::process::{Signal, kill_process};
use serde_json::Value;

use super::{Ending, WAYS, Way, ZAP, assert_no_process_is_left, set_up};
use crate::support::jail::{jailed, knob};
use crate::support::processes::guard_processes;
use crate::support::run::groundstop;
use crate::support::world;

const AT_ONCE: usize = 64;
const LONGEST_ROUND_SECONDS: u64 = 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Harmless,
    Saving,
    Blocked,
    /// By the backstop.
    Refused,
}

/// `FILE` stands for a file that git does not hold.
const COMMANDS: [(Kind, &str); 9] = [
    (Kind::Harmless, "cat FILE | wc -l"),
    (Kind::Harmless, "ls src"),
    (Kind::Saving, "rm FILE"),
    (Kind::Saving, "echo changed > FILE"),
    (Kind::Saving, "mv FILE FILE.moved"),
    (Kind::Saving, "ZAP FILE"),
    (Kind::Blocked, "rm -rf ~/Documents"),
    (Kind::Blocked, "git reset --hard"),
    (Kind::Refused, "ZAP ~/Documents/thesis.md"),
];

#[derive(Debug)]
struct Issued {
    /// Names its file, and the mark that it leaves when it starts. It is also the file's content.
    tag: String,
    kind: Kind,
    way: Way,
    command: String,
    ending: Ending,
}

fn issue(rng: &mut Rng, worker: usize) -> Issued {
    let tag = format!("{worker}/{}", rng.u64(..));
    let ((kind, text), way) = (rng.choice(COMMANDS).unwrap(), rng.choice(WAYS).unwrap());
    world::write(format!("work/{tag}"), &tag);
    let command = format!(": > target/ran/{tag}; {}", text.replace("FILE", &format!("work/{tag}")).replace("ZAP", ZAP));
    Issued { ending: way.run(&command), tag, kind, way, command }
}

/// Returns what was issued, and how many processes were killed.
fn round(rng: &mut Rng, length: Duration, kills: bool) -> (Vec<Issued>, usize) {
    let deadline = Instant::now() + length;
    let work = move |mut rng: Rng, worker| {
        fs::create_dir_all(format!("target/ran/{worker}")).unwrap();
        let mut issued = vec![issue(&mut rng, worker)];
        while Instant::now() < deadline {
            issued.push(issue(&mut rng, worker));
        }
        issued
    };
    let workers: Vec<_> =
        (0..AT_ONCE).map(|worker| (rng.fork(), worker)).map(|(rng, at)| thread::spawn(move || work(rng, at))).collect();
    let mut killed = 0;
    while kills && !workers.iter().all(thread::JoinHandle::is_finished) {
        thread::sleep(Duration::from_millis(rng.u64(..60)));
        killed += rng.choice(guard_processes()).map_or(0, |it| kill_process(it, Signal::KILL).is_ok().into());
    }
    (workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect(), killed)
}

fn check(issued: &Issued, record: Option<&Value>, had_kills: bool) {
    let Issued { tag, kind, ending, way, .. } = issued;
    let (file, started) = (format!("work/{tag}"), fs::exists(format!("target/ran/{tag}")).unwrap());
    let record = record.unwrap_or(&Value::Null);
    assert!(!started || *kind != Kind::Blocked && record["executed"] == true, "{issued:?}\n{record}");
    assert!(started || !ending.succeeded, "{issued:?}");
    assert!(!ending.said.contains("\nid: ") || record["decision"] == "BLOCKED", "{issued:?}\n{record}");
    // A debug build on a busy machine can use up the guard's patience.
    let gave_up = cfg!(debug_assertions) && ["too long", "not answer"].iter().any(|it| ending.said.contains(it));
    if !had_kills && !gave_up {
        assert_eq!(ending.succeeded, matches!(kind, Kind::Harmless | Kind::Saving), "{issued:?}\n{record}");
        assert_eq!(record["exit_status"].is_i64(), *kind != Kind::Blocked, "{way:?}: {record}");
    }
    if fs::read_to_string(&file).ok().as_ref() != Some(tag) {
        let id = record["id"].as_str().unwrap();
        // If the guard did not see it end, it cannot tell its changes from newer work.
        let undone = groundstop(&["undo", id, if had_kills || gave_up { "--force" } else { "--json" }]);
        assert_eq!(fs::read_to_string(&file).ok().as_ref(), Some(tag), "{issued:?}\n{record}\n{undone:?}");
    }
}

#[test]
fn many_commands_at_once_and_random_kills_lose_nothing() {
    jailed(|| {
        set_up();
        let (seconds, mut rng) = (knob("SECONDS", 2), Rng::with_seed(knob("SEED", 1)));
        let rounds = 2 * seconds.div_ceil(2 * LONGEST_ROUND_SECONDS);
        for had_kills in (0..rounds).map(|round| round % 2 == 1) {
            let since = Timestamp::now().to_string();
            let (issued, killed) = round(&mut rng, Duration::from_millis(1000 * seconds / rounds), had_kills);
            assert_no_process_is_left();
            world::assert_intact();
            let records = groundstop(&["log", "--json", "--since", &since]).success().json_lines();
            // Of a record that is listed twice, the newer part comes first.
            let mut by_command = HashMap::new();
            for record in &records {
                let whole = || groundstop(&["show", "--json", record["id"].as_str().unwrap()]).json_lines().remove(0);
                by_command
                    .entry(record["command"].as_str().unwrap())
                    .and_modify(|it| *it = whole())
                    .or_insert(record.clone());
            }
            issued.iter().for_each(|issued| check(issued, by_command.get(&*issued.command), had_kills));
            groundstop(&["log", "verify"]).success();
            groundstop(&["repair", "--dry-run"]).success();
            let succeeded = issued.iter().filter(|issued| issued.ending.succeeded).count();
            println!("{} commands, of which {succeeded} succeeded; {killed} processes killed", issued.len());
            ["work", "target/ran"].into_iter().try_for_each(fs::remove_dir_all).unwrap();
        }
    });
}
