//! The log through the binaries: `log`, `show` and `log verify`.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::support::jail::jailed;
use crate::support::run::{Ran, feed, groundstop, run};
use crate::support::world;

const STATE: &str = "/home/dev/.local/state/groundstop";
const SEGMENT: &str = "/home/dev/.local/state/groundstop/log/000000000001.jsonl";

fn shim(command: &str) -> Ran {
    run("groundstop-sh", &["-c", command])
}

fn commands(filters: &[&str]) -> Vec<String> {
    let records = groundstop(&[&["log", "--json"], filters].concat()).success().json_lines();
    records.iter().map(|record| record["command"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_record_is_written_before_the_command_runs_and_gains_its_outcome() {
    jailed(|| {
        let during = shim("groundstop log --json; exit 7").exits(7).json_lines().remove(0);
        let after = groundstop(&["log", "--json"]).json_lines().remove(0);
        assert_eq!((&during["id"], during["exit_status"].is_null()), (&after["id"], true));
        assert_eq!([&after["decision"], &after["execution"], &after["cwd"]], ["ALLOWED", "RUN", world::PROJECT]);
        assert!(after["exit_status"] == 7 && after["executed"] == true && after["policy_digest"].is_string());
    });
}

#[test]
fn filters_choose_records_newest_first() {
    jailed(|| {
        assert_eq!(groundstop(&["log"]).success().stderr, "groundstop: no records\n");
        shim("echo one").success();
        shim("rm -rf $HOME/..").exits(126);
        let mut elsewhere = Command::new("groundstop-sh");
        elsewhere.args(["-c", "echo two"]).current_dir("/home/dev/other").env("CODEX_SESSION_ID", "s-123");
        feed(&mut elsewhere, b"").success();
        let all = ["echo two", "rm -rf $HOME/..", "echo one"];
        let middle = groundstop(&["log", "--json"]).json_lines()[1]["time"].as_str().unwrap().to_owned();
        for (filters, expected) in [
            (&[][..], &all[..]),
            (&["--blocked"], &all[1..2]),
            (&["-n", "2"], &all[..2]),
            (&["--session", "s-1"], &all[..1]),
            (&["--agent", "codex"], &all[..1]),
            (&["--project"], &all[1..]),
            (&["--project", "../other/"], &all[..1]),
            (&["--project", "/home/dev/oth"], &[]),
            (&["--since", "1h"], &all),
            (&["--since", "yesterday", "--until", "2999-01-31 14:00"], &all),
            (&["--since", &middle], &all[..2]),
            (&["--until", &middle], &all[1..]),
            (&["--until", "7d"], &[]),
            (&["--since", "2999-01-31"], &[]),
        ] {
            assert_eq!(commands(filters), expected, "{filters:?}");
        }
        assert!(groundstop(&["log", "--since", "soon"]).exits(2).stderr.contains("such as 30m"));
        let listed = groundstop(&["log", "--blocked"]).success().stdout;
        assert!(
            listed.lines().count() == 1 && listed.contains("BLOCKED  NOT_RUN") && listed.contains(all[1]),
            "{listed}"
        );
    });
}

#[test]
fn show_takes_any_unique_start_of_an_id() {
    jailed(|| {
        let refusal = shim("rm -rf $HOME/..").exits(126).stderr;
        let record = groundstop(&["log", "--json"]).json_lines().remove(0);
        let id = record["id"].as_str().unwrap();
        assert!(refusal.contains(&id[..8]), "{refusal}");
        assert_eq!(groundstop(&["show", "--json", &id[..3]]).success().json_lines()[0], record);
        let shown = groundstop(&["show", id]).success().stdout;
        assert!(shown.starts_with("BLOCKED, NOT_RUN (executed: false)\n\n  | rm -rf $HOME/..\n"), "{shown}");
        assert!(shown.contains("requested  $HOME/..\nresolved   /home\nboundary   <USER_HOME_PARENT>\n"), "{shown}");
        assert!(groundstop(&["show", "0000000000000000"]).exits(1).stderr.contains("no record"));
        groundstop(&["show", "../head"]).exits(2);
        (0..16).for_each(|_| drop(shim("true")));
        let mut answers = (0..16).map(|digit| groundstop(&["show", &format!("{digit:x}")]));
        assert!(answers.any(|answer| answer.stderr.contains("several ids") && !answer.status.success()));
    });
}

#[test]
fn no_secret_reaches_the_disk_and_no_command_steers_the_terminal() {
    jailed(|| {
        let ran = shim("DB_PASSWORD=Tr0ub4dor printenv DB_PASSWORD # \x1b[2J\u{9b}\u{202e}\r\n:");
        assert_eq!(ran.success().stdout, "Tr0ub4dor\n");
        shim("API_TOKEN=Tr0ub4dor; rm -rf ~ /home/$API_TOKEN").exits(126);
        run("grep", &["-r", "Tr0ub4dor", STATE]).exits(1);
        let id = groundstop(&["log", "--json"]).json_lines()[1]["id"].as_str().unwrap().to_owned();
        for args in [&["log"][..], &["log", "--json"], &["show", &id]] {
            let printed = groundstop(args).success().stdout;
            assert!(printed.contains("[2J") && !printed.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{printed:?}");
        }
    });
}

#[test]
fn verify_names_the_damage_and_fails() {
    jailed(|| {
        groundstop(&["log", "verify"]).success();
        shim("echo one").success();
        assert!(groundstop(&["log", "verify"]).success().stdout.starts_with("The log is intact: 3 entries"));
        fs::write(SEGMENT, world::read(SEGMENT).replace("echo one", "echo two")).unwrap();
        assert!(groundstop(&["log", "verify"]).exits(1).stdout.contains(&format!("{SEGMENT}:1: entry 1 was edited")));
        fs::remove_file(SEGMENT).unwrap();
        let found = groundstop(&["log", "verify", "--json"]).exits(1).json_lines().remove(0);
        assert!(found["intact"] == false && found["problems"][0]["kind"] == "cut_off", "{found}");
    });
}

#[test]
fn writers_that_are_killed_lose_nothing_that_ran() {
    jailed(|| {
        fs::create_dir("/tmp/ran").unwrap();
        thread::scope(|scope| {
            for writer in 0..6 {
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(writer);
                    for round in 0..30 {
                        let command = format!(": > /tmp/ran/{writer}-{round}");
                        let mut shim = Command::new("groundstop-sh").args(["-c", &command]).spawn().unwrap();
                        if round % 3 > 0 {
                            thread::sleep(Duration::from_micros(random.u64(..12_000)));
                            shim.kill().unwrap();
                        }
                        assert!(shim.wait().unwrap().success() || round % 3 > 0);
                    }
                });
            }
        });
        let ran: Vec<_> = fs::read_dir("/tmp/ran").unwrap().map(|file| file.unwrap().path()).collect();
        let recorded: HashSet<_> = commands(&[]).into_iter().collect();
        assert!(ran.len() >= 60 && ran.iter().all(|file| recorded.contains(&format!(": > {}", file.display()))));
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn follow_prints_new_records_and_ends_with_its_reader() {
    jailed(|| {
        shim("rm -rf ~ # before").exits(126);
        let mut command = Command::new("groundstop");
        let mut follow = command.args(["log", "--follow", "--blocked"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().ends_with("# before"));
        shim("true").success();
        shim("rm -rf ~ # after").exits(126);
        assert!(lines.next().unwrap().ends_with("# after"));
        drop(lines);
        assert!(follow.wait().unwrap().success());
    });
}

#[test]
fn a_closed_pipe_is_no_error() {
    jailed(|| {
        shim("true").success();
        for args in [&["log"][..], &["log", "--json"], &["log", "verify"]] {
            let (_, writer) = std::io::pipe().unwrap();
            let ended = Command::new("groundstop").args(args).stdout(writer).output().unwrap();
            assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
        }
    });
}

#[test]
fn a_full_disk_does_not_block_the_clean_up() {
    jailed(|| {
        let script = "export GROUNDSTOP_STATE_DIR=/tmp/small/state
            groundstop-sh -c true || exit 10
            for round in $(seq 20); do
                cat /dev/zero >> /tmp/small/junk 2> /dev/null
                groundstop-sh -c \"true $round\" || exit 11
            done
            cat /dev/zero >> /tmp/small/junk 2> /dev/null
            groundstop-sh -c 'truncate -s 0 /tmp/small/junk' && groundstop log verify > /dev/null || exit 12
            stat -c %s /tmp/small/junk /tmp/small/state/reserve";
        let small_disk = ["--dev-bind", "/", "/", "--size", "4194304", "--tmpfs", "/tmp/small", "bash", "-c", script];
        assert_eq!(run("bwrap", &small_disk).success().stdout, "0\n524288\n");
    });
}

#[test]
fn what_keeps_a_record_from_being_right_blocks_the_command() {
    jailed(|| {
        for (setup, cause) in [
            ("export GROUNDSTOP_STATE_DIR=/usr/state", "the log cannot be written: /usr/state"),
            ("export GROUNDSTOP_STATE_DIR=state", "GROUNDSTOP_STATE_DIR must be an absolute path"),
            ("export GROUNDSTOP_CONFIG_DIR=/tmp; echo 'strict = maybe' > /tmp/policy.toml", "/tmp/policy.toml"),
            ("export HOME=relative", "cannot find the home folder"),
            ("mkdir /tmp/gone && cd /tmp/gone && rmdir /tmp/gone", "working directory"),
            (r"mkdir $'/tmp/\377' && cd $'/tmp/\377'", "not UTF-8"),
        ] {
            let ran = run("bash", &["-c", &format!("{setup}; groundstop-sh -c 'touch /tmp/ran'")]).exits(126);
            assert!(ran.stderr.contains("BLOCKED") && ran.stderr.contains(cause), "{}", ran.stderr);
        }
        assert!(!fs::exists("/tmp/ran").unwrap());
    });
}
