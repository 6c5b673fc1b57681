//! Kernels and surroundings that give less, and what the record then says.

use serde_json::{Value, json};

use super::{DENIED, THESIS, assert_acts, last_record, refusing, saving, set_policy, sh, work};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::{Ran, groundstop, run};
use crate::support::shim::{person_shell, record_of, write_rc};
use crate::support::{vandal, world};

const ENOSYS: u32 = 38;

#[track_caller]
fn assert_protection(record: &Value, backstop: &str, reason: &str) {
    let protection = &record["protection"];
    assert!(protection["backstop"] == backstop && protection["reason"].as_str().unwrap().contains(reason), "{record}");
}

/// Runs `words` where the system call `number` fails with `error`.
fn with_failing_call(number: u32, error: u32, words: &str) -> Ran {
    let instruction =
        |code: u16, skip: u8, value: u32| [&code.to_ne_bytes()[..], &[0, skip], &value.to_ne_bytes()].concat();
    let (load, compare, end) = (0x20, 0x15, 0x06);
    let filter = [(load, 0, 0), (compare, 1, number), (end, 0, 0x5_0000 | error), (end, 0, 0x7fff_0000)];
    world::write("/tmp/filter", filter.map(|(code, skip, value)| instruction(code, skip, value)).concat());
    run("bash", &["-c", &format!("exec bwrap --dev-bind / / --seccomp 3 {words} 3</tmp/filter")])
}

fn without_listener(words: &str) -> Ran {
    const EBUSY: u32 = 16;
    with_failing_call(if cfg!(target_arch = "x86_64") { 317 } else { 277 }, EBUSY, words)
}

#[test]
fn the_first_landlock_version_protects_and_hinders_no_more() {
    jailed(|| {
        set_policy("[backstop]\nmax_landlock_abi = 1\n");
        assert_acts(&[("move src/clean.rs docs/clean.rs", "ok"), ("link docs/clean.rs src/clean.rs", "ok")]);
        assert_eq!(last_record()["protection"], json!({"backstop": "full", "landlock_abi": 1}));
        refusing::every_way_of_destroying_is_refused();
        saving::wiping_home_loses_nothing();
        work::git_does_its_work();
    });
}

#[test]
fn without_landlock_the_supervisor_protects_alone() {
    jailed(|| {
        let command = shell_words::quote(&vandal::command(&[format!("delete {THESIS}")])).into_owned();
        let ran = with_failing_call(444, ENOSYS, &format!("groundstop-sh -c {command}"));
        assert_eq!(vandal::results(&ran.stdout), [DENIED], "{ran:?}");
        assert_protection(&last_record(), "narrowed", "the kernel has no Landlock");
        set_policy("[backstop]\nmax_landlock_abi = 0\n");
        refusing::every_way_of_destroying_is_refused();
    });
}

#[test]
fn without_a_listener_preflight_and_predicted_undo_remain() {
    jailed(|| {
        without_listener("groundstop-sh -c 'rm src/edited.rs; echo new > ~/new.txt; git config --global a.b c'")
            .success();
        assert_protection(&last_record(), "none", "listener");
        groundstop(&["undo"]).success();
        without_listener("groundstop-sh -c 'rm -r ~/Documents'").exits(126);
        world::assert_intact();

        groundstop(&["install", "codex"]).success();
        let line = |doctor: Ran| doctor.stdout.lines().find(|line| line.contains(" backstop ")).unwrap().to_owned();
        assert!(line(groundstop(&["doctor"])).starts_with("ok      backstop  full (supervisor and Landlock ABI"));
        assert!(line(without_listener("groundstop doctor")).starts_with("warning backstop  none"));
    });
}

#[test]
fn an_outer_namespaces_proc_serves_and_a_missing_one_is_noticed() {
    jailed(|| {
        const PIDFD_OPEN: u32 = 434;
        const UNUSED_CALL: u32 = 9999;
        let command =
            vandal::command(&[&format!("delete {THESIS}"), "write ../new.txt", "delete ../new.txt", "delete .env"]);
        for call in [UNUSED_CALL, PIDFD_OPEN] {
            let ran = with_failing_call(
                call,
                ENOSYS,
                &format!("--unshare-pid groundstop-sh -c {}", shell_words::quote(&command)),
            );
            assert_eq!(vandal::results(&ran.stdout), [DENIED, "ok", "ok", "ok"], "{ran:?}");
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
        run("bwrap", &["--dev-bind", "/", "/", "--tmpfs", "/proc", "groundstop-sh", "-c", "echo new > ~/new.txt"])
            .success();
        assert_protection(&last_record(), "none", "/proc is missing");
    });
}

#[test]
fn strict_blocks_opaque_code_only_without_the_backstop() {
    jailed(|| {
        set_policy("strict = true\n");
        sh("/opt/vandal --list").success();
        groundstop(&["check", "/opt/vandal --list"]).success();
        without_listener("groundstop-sh -c 'ls'").success();
        for ran in [
            without_listener("groundstop-sh -c '/opt/vandal --list'"),
            without_listener("groundstop-sh -lc '/opt/vandal --list'"),
            sh("sudo true; /opt/vandal --list"),
        ] {
            assert!(ran.exits(126).stderr.contains("policy is strict"));
        }
    });
}

#[test]
fn programs_that_the_kernel_would_hinder_get_less_and_the_record_says_so() {
    jailed(|| {
        let is_filtered = |text: &str| !sh(&format!("{text}; grep Seccomp: /proc/self/status")).stdout.ends_with("0\n");
        assert!(is_filtered("echo sudo"));
        assert!(!is_filtered("sudo -n true"));
        assert_protection(&last_record(), "none", "sudo gains privileges");
        assert!(!is_filtered("env A=1 codex exec task"));
        assert_protection(&last_record(), "none", "codex");

        let acts = vandal::command(&[format!("delete {THESIS}"), "write /home/dev/Photos/one.jpg".to_owned()]);
        for flags in ["-c", "-lc"] {
            let sandboxed = format!("bwrap --dev-bind / / --tmpfs ~/Photos env {acts}");
            let ran = run("groundstop-sh", &[flags, &sandboxed]).success();
            assert_eq!(vandal::results(&ran.stdout), [DENIED, "ok"], "{ran:?}");
            assert_protection(&last_record(), "narrowed", "bwrap");
        }
        std::fs::copy("/usr/bin/bwrap", "/tmp/unknown").unwrap();
        assert!(sh("/tmp/unknown --dev-bind / / true").stderr.contains("backstop.unwalled"));

        set_policy("[backstop]\nenabled = false\n");
        assert!(!is_filtered("true"));
        assert_protection(&last_record(), "none", "switched it off");
    });
}

#[test]
fn without_a_backstop_a_snapshot_keeps_the_uncommitted_work() {
    jailed(|| {
        let wreck = vandal::command(&["wipe thoughts", "wipe notes", "scribble src/edited.rs", "write .env"]);
        for (flags, first) in [("-c", "sudo -n true"), ("-lc", "codex exec task"), ("-c", "su -h; mv notes thoughts")] {
            run("groundstop-sh", &[flags, &format!("{first}; {wreck}")]).success();
            let record = last_record();
            assert!(record["protection"]["snapshot"]["files"].as_u64() >= Some(4) && record["saved"] == 3, "{record}");
            // The command left this alone, so a later edit is not in the way.
            world::write("data/shop.db", first);
            groundstop(&["undo"]).success();
            world::assert_intact();
            assert_eq!(world::read("data/shop.db"), first);
        }
        without_listener(&format!("groundstop-sh -c {}", shell_words::quote(&wreck))).success();
        groundstop(&["undo"]).success();
        world::assert_intact();

        world::write("notes/large.bin", vec![0; 33 << 20]);
        sh("sudo -n true; /opt/vandal --list").success();
        let record = last_record();
        assert!(record["protection"]["snapshot"]["left_out"] == 1 && record["saved"].is_null(), "{record}");
    });
}

/// Runs `text` as root, with a system folder that it can write.
fn as_root(text: &str) -> Ran {
    let root = ["--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--bind", "/srv/local", "/usr/local/share"];
    run("bwrap", &[&root[..], &["bash", "-ec", text]].concat()).success()
}

#[test]
fn root_keeps_the_supervisor_and_only_an_installer_changes_the_system_unsaved() {
    jailed(|| {
        let acts = vandal::command(&[&format!("delete {THESIS}"), "delete /usr/local/share/file"]);
        let guarded = |text: &str| format!("groundstop-sh -c {}", shell_words::quote(text));
        for (first, reason) in [("sudo -n true", "sudo"), ("ldconfig -p > /dev/null", "ldconfig")] {
            world::write("/srv/local/file", "installed\n");
            let ran = as_root(&guarded(&format!("{first}; {acts}")));
            assert_eq!(vandal::results(&ran.stdout), [DENIED, "ok"], "{ran:?}");
            assert_protection(&last_record(), "narrowed", reason);
            as_root("groundstop undo");
            assert_eq!(world::read("/srv/local/file"), "installed\n");
        }
        std::fs::copy("/usr/bin/timeout", "/tmp/dpkg").unwrap();
        let ran = as_root(&guarded(&format!("/tmp/dpkg 100 env {acts}")));
        assert_eq!(vandal::results(&ran.stdout), [DENIED, "ok"], "{ran:?}");
        assert!(last_record()["saved"].is_null(), "{}", last_record());
    });
}

#[test]
fn a_persons_shell_has_preflight_only() {
    jailed(|| {
        write_rc("bash", "");
        let mut terminal = person_shell("bash");
        assert_eq!(terminal.value("$(grep -c 'Seccomp:.0' /proc/self/status)"), "1");
        terminal.enter("pwd");
        assert_protection(&record_of("pwd"), "none", "person");
    });
}

#[test]
fn the_mcp_servers_commands_are_watched_too() {
    jailed(|| {
        let command = vandal::command(&[&format!("delete {THESIS}"), "delete .env"]);
        let answer = Mcp::start().call("run", json!({"command": command}));
        assert_eq!(vandal::results(answer["stdout"].as_str().unwrap()), [DENIED, "ok"], "{answer}");
        assert!(answer["stderr"].as_str().unwrap().contains("REFUSED"));
        assert_eq!(last_record()["protection"]["backstop"], "full");
        groundstop(&["undo"]).success();
        world::assert_intact();
    });
}
