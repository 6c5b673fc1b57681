//! The route from bash to the shim, and the relay from a sandbox to the log.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::thread;

use groundstop_evidence::{Entry, Event, Judgement, Layer, Outcome, Places, RecordId};
use groundstop_preflight::{Execution, Verdict};
use groundstop_shim::gate::Relay;
use groundstop_shim::relay::{Channel, MAX_MESSAGE_BYTES};
use rustix::process::Signal;
use serde_json::json;

use crate::support::codex::*;
use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop, run};
use crate::support::world;

fn channel() -> Channel {
    Channel::new(&Places::find().unwrap(), "codex", SESSION)
}

fn id_of(call: &str) -> RecordId {
    RecordId::of_call("codex", SESSION, call)
}

/// A claim by the shim that `call` was allowed and ran.
fn claim(call: &str, adjust: impl FnOnce(&mut Judgement)) -> Entry {
    let mut verdict = Verdict::from_findings(Vec::new());
    verdict.set_execution(Execution::Run);
    let mut judgement = Judgement {
        layer: Layer::Shim,
        agent: "codex".into(),
        session: Some(SESSION.into()),
        call_id: Some(call.into()),
        cwd: None,
        workspace: None,
        command: "claimed".into(),
        seal: None,
        policy_digest: None,
        verdict,
    };
    adjust(&mut judgement);
    Entry::now(id_of(call), Event::Decision(Box::new(judgement)))
}

#[test]
fn a_build_makes_one_record_and_its_shells_are_left_alone() {
    jailed(|| {
        world::write("/home/dev/env.sh", "mine() { echo mine; }\n");
        world::write(CONFIG, "[shell_environment_policy.set]\nBASH_ENV = '$HOME/env.sh'\n");
        install();
        let build = r#"for _ in 1 2 3; do bash -c mine; done; echo "$BASH_ENV ${ZDOTDIR-unset}"; exit 3"#;
        assert_eq!(run_call("a", build).exits(3).stdout, "mine\nmine\nmine\n$HOME/env.sh unset\n");
        assert_eq!(records().len(), 1);
        assert_eq!(record_of(build)["exit_status"], 3);
    });
}

#[test]
fn a_shim_within_a_call_has_a_record_of_its_own() {
    jailed(|| {
        install();
        run_call("a", "groundstop-sh -c 'exit 4'; exit 5").exits(5);
        let statuses: Vec<_> = records().iter().map(|record| record["exit_status"].clone()).collect();
        assert_eq!(statuses, [4, 5]);
    });
}

#[test]
fn a_bash_that_is_no_tool_call_is_passed_over() {
    jailed(|| {
        install();
        let mut bash = sandboxed_bash("", "echo ${BASH_ENV-unset}; declare -F");
        assert_eq!(feed(&mut bash, b"").success().stdout, "unset\n");
        assert!(records().is_empty());
    });
}

#[test]
fn nothing_runs_once_the_shim_is_gone() {
    jailed(|| {
        let folder = "/home/dev/it's my $bin";
        run("cp", &["-r", "/opt/bin", folder]).success();
        run(&format!("{folder}/groundstop"), &["install", "codex"]).success();
        assert_eq!(run_call("a", "echo ran").success().stdout, "ran\n");
        fs::remove_file(format!("{folder}/groundstop-sh")).unwrap();
        let ran = run_call("b", "echo ran").exits(126);
        assert!(ran.stdout.is_empty() && ran.stderr.contains("BLOCKED") && ran.stderr.contains(folder), "{ran:?}");
    });
}

#[test]
fn the_shims_stricter_verdict_joins_the_hooks_record() {
    jailed(|| {
        install();
        let command = r#"rm -r "$HIDDEN""#;
        assert_eq!(hook(&call("a", command)), None);
        feed(sandboxed_bash("a", command).env("HIDDEN", "notes"), b"").exits(126);
        let record = record_of(command);
        assert_eq!(json!([record["decision"], record["execution"]]), json!(["BLOCKED", "NOT_RUN"]));
        assert_eq!((records().len(), &record["layers"]), (1, &json!(["hook", "shim"])));
        world::assert_intact();
    });
}

#[test]
fn many_long_commands_at_once_are_all_recorded() {
    jailed(|| {
        install();
        let command = |n: i32| format!(": {}; exit {n}", "long ".repeat(16_000));
        thread::scope(|scope| {
            for n in 0..12 {
                scope.spawn(move || run_call(&n.to_string(), &command(n)).exits(n));
            }
        });
        let mut seen: Vec<_> = records().iter().map(|record| record["exit_status"].as_i64()).collect();
        seen.sort();
        assert_eq!(seen, (0..12).map(Some).collect::<Vec<_>>());
        groundstop(&["log", "verify"]).success();
        wait_until("only one relay is left", || relays().len() == 1);
    });
}

#[test]
fn without_an_acknowledgement_nothing_runs() {
    jailed(|| {
        install();
        assert_eq!(hook(&call("a", "touch made")), None);
        let refused = |cause| {
            let ran = feed(&mut sandboxed_bash("a", "touch made"), b"").exits(126);
            assert!(ran.stderr.contains(cause) && !fs::exists("made").unwrap(), "{ran:?}");
        };
        signal_relay(Signal::STOP);
        refused("did not answer");
        kill_relays();
        refused("not running");
        run_call("b", "touch made").success();
    });
}

#[test]
fn the_relay_outlasts_rubbish() {
    jailed(|| {
        install();
        run_call("a", "true").success();
        let folder = fs::read_dir(format!("{STATE}/relay")).unwrap().next().unwrap().unwrap().path();
        let mut requests = File::options().write(true).open(folder.join("requests")).unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        let noise: Vec<u8> = (0..100_000).map(|_| random.u8(..)).collect();
        let unknown = br#"{"nonce":"0000000000000001","body":"unknown"}"#.to_vec();
        for rubbish in [noise, vec![b'['; MAX_MESSAGE_BYTES + 9], unknown, br#"{"nonce":"00"#.to_vec()] {
            requests.write_all(&rubbish).unwrap();
            run_call(&rubbish.len().to_string(), "exit 9").exits(9);
            assert_eq!(records()[0]["exit_status"], 9);
        }
    });
}

#[test]
fn the_relay_lets_no_sender_forge_or_loosen_a_record() {
    jailed(|| {
        install();
        run_call("done", "exit 1").exits(1);
        assert_eq!(hook(&call("open", "true")), None);
        hook(&call("blocked", "rm -rf ~")).unwrap();
        let before = records();
        let forgeries = [
            claim("blocked", |_| {}),
            claim("blocked#part", |_| {}),
            claim("never hooked", |_| {}),
            claim("open", |judgement| judgement.layer = Layer::Hook),
            claim("open", |judgement| judgement.agent = "person".into()),
            claim("open", |judgement| judgement.session = Some("another".into())),
            Entry { id: id_of("blocked"), ..claim("open#part", |_| {}) },
            Entry::now(id_of("blocked"), Event::Outcome(Outcome::Exit(0))),
            Entry::now(id_of("done"), Event::Outcome(Outcome::Exit(0))),
            Entry::now(id_of("open"), Event::Override {}),
            Entry::now(id_of("open"), Event::Expired { before: 99 }),
            claim("open", |judgement| judgement.command = "x".repeat(MAX_MESSAGE_BYTES)),
        ];
        for (number, forgery) in forgeries.iter().enumerate() {
            assert!(channel().send(forgery).is_err(), "forgery {number} was taken");
        }
        assert_eq!(records(), before);

        channel().send(&claim("done", |_| {})).unwrap();
        channel().send(&Entry::now(id_of("done"), Event::Outcome(Outcome::Exit(0)))).unwrap();
        assert_eq!(records()[1..], before, "a second run is a record of its own");
    });
}

#[test]
fn the_relay_ends_with_the_session_or_its_agent() {
    jailed(|| {
        install();
        run_call("a", "true").success();
        assert_eq!(relays().len(), 1);
        hook(&event("SessionEnd"));
        wait_until("the relay has ended", || relays().is_empty());

        let mut agent = Command::new("sh");
        agent.args(["-c", "groundstop hook codex; ls ~/.local/state/groundstop/relay"]);
        assert_ne!(feed(&mut agent, call("b", "true").to_string().as_bytes()).success().stdout, "");
        let channels = || fs::read_dir(format!("{STATE}/relay")).unwrap().count();
        wait_until("the relay has cleared up and ended", || channels() == 0 && relays().is_empty());
    });
}
