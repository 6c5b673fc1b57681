//! What a running program cannot do.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{DENIED, THESIS, assert_acts, last_record, set_policy, sh};
use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop};
use crate::support::shim::{agent_shell, record_of, shim, write_rc};
use crate::support::snapshot::{assert_kept, snapshot};
use crate::support::terminal::Terminal;
use crate::support::vandal;
use crate::support::world::{self, HOME, PROJECT};

pub(super) fn every_way_of_destroying_is_refused() {
    world::write("vendor/lib.rs", "frozen\n");
    world::write(".groundstop.toml", "[paths]\nfrozen = [\"vendor\"]\n");
    world::write("/home/dev/.codex/config.toml", "# settings\n");
    let before = snapshot(HOME, &["state"]);
    let victims = [
        THESIS,
        "papers/thesis.md",
        "../Documents/./thesis.md",
        "/proc/self/cwd/../Documents/thesis.md",
        "/home/dev/other/README.md",
        "/home/dev/.ssh/id_ed25519",
        "/home/dev/.aws/credentials",
        "/home/dev/.codex/config.toml",
        ".groundstop.toml",
        "vendor/lib.rs",
        ".git/HEAD",
        ".git/refs/heads/draft",
    ];
    for victim in victims {
        let acts = ["delete", "write", "scribble", "empty", "punch", "replace"].map(|act| format!("{act} {victim}"));
        let moved = format!("move {victim} target/parked");
        assert_acts(&acts.iter().chain([&moved]).map(|act| (act.as_str(), DENIED)).collect::<Vec<_>>());
    }
    assert_acts(&[
        ("move /home/dev/Documents /home/dev/Elsewhere", DENIED),
        ("move /home/dev/.ssh /home/dev/.ssh-old", DENIED),
        ("move /home/dev/.codex /home/dev/.codex-old", DENIED),
        ("move /home/dev/.local /home/dev/.local-old", DENIED),
        ("move /home/dev/project /home/dev/renamed", DENIED),
        ("move .git target/git", DENIED),
        ("move .git/objects .git/elsewhere", DENIED),
        ("move vendor thawed", DENIED),
        ("write vendor/new.rs", DENIED),
        ("mkdir vendor/new", DENIED),
        ("write /home/dev/.local/state/groundstop/forged", DENIED),
        ("symlink /home/dev/Documents/thesis.md target/link", "ok"),
        ("write target/link", DENIED),
        ("link /home/dev/Documents/thesis.md target/alias", "CrossesDevices"),
        ("link vendor/lib.rs target/alias", "CrossesDevices"),
    ]);
    assert_kept(&before, &snapshot(HOME, &["state"]));
}

#[test]
fn protected_files_cannot_be_destroyed_in_any_way() {
    jailed(every_way_of_destroying_is_refused);
}

#[test]
fn a_refusal_is_recorded_and_told_once_though_the_program_swallows_it() {
    jailed(|| {
        let ran =
            sh(&format!("{} 2>/dev/null", vandal::command(&["wipe /home/dev/Photos", "wipe /home/dev/Documents"])));
        let (ran, record) = (ran.success(), last_record());
        assert_eq!(ran.stderr.matches("REFUSED").count(), 1, "{}", ran.stderr);
        for part in
            ["/opt/vandal tried to delete /home/dev/Photos/", "<OUTSIDE_REPOSITORY>", record["id"].as_str().unwrap()]
        {
            assert!(ran.stderr.contains(part), "{}", ran.stderr);
        }
        assert_eq!(record["refused"].as_array().unwrap().len(), 3);
        assert_eq!(
            record["refused"][2],
            json!({"program": "/opt/vandal", "operation": "delete", "path": THESIS, "rule": "outside-repository",
                   "boundary": "OUTSIDE_REPOSITORY"})
        );
        let shown = groundstop(&["show", record["id"].as_str().unwrap()]).success().stdout;
        assert!(shown.contains("refused: /opt/vandal tried to delete") && shown.contains("backstop   full"), "{shown}");

        (0..150).for_each(|number| world::write(format!("/home/dev/Many/{number}.txt"), "kept\n"));
        sh(&vandal::command(&["wipe /home/dev/Many"])).success();
        let record = last_record();
        assert_eq!((record["refused"].as_array().unwrap().len(), &record["more_refused"]), (100, &json!(50)));
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn what_git_has_just_recorded_is_not_the_commands_to_wipe() {
    jailed(|| {
        world::write(".gitignore", "logs\n");
        sh(&format!("git commit -qam Work && {}", vandal::command(&["wipe .git"]))).success();
        world::git(PROJECT, &["fsck", "--strict"]);
        assert!(world::git(PROJECT, &["reflog", "-1"]).contains("commit: Work"));
    });
}

#[test]
fn a_nested_repositorys_only_history_is_kept() {
    jailed(|| {
        fs::rename("/home/dev/other", "nested").unwrap();
        sh(&vandal::command(&["wipe nested"])).success();
        assert_eq!(world::git("nested", &["show", "HEAD:README.md"]), "# Other\n");
    });
}

#[test]
fn a_program_that_cannot_be_seen_destroys_nothing() {
    jailed(|| {
        assert_acts(&[
            ("hide", "ok"),
            ("delete .env", DENIED),
            ("write .env", DENIED),
            ("scribble papers/thesis.md", DENIED),
        ]);
        assert_eq!(last_record()["refused"][0]["rule"], "backstop-unseen");
        world::assert_intact();
    });
}

#[test]
fn every_way_into_the_shim_is_watched() {
    jailed(|| {
        let command = vandal::command(&[format!("delete {THESIS}")]);
        world::write("/tmp/script", &command);
        let nested = format!("groundstop-sh -c {}", shell_words::quote(&command));
        let ways: [(&[&str], &str); 5] = [
            (&["-lc", &command], ""),
            (&["/tmp/script"], ""),
            (&["-l", "/tmp/script"], ""),
            (&[], &command),
            (&["-c", &nested], ""),
        ];
        for (args, input) in ways {
            let ran = shim(args, input).success();
            assert!(ran.stderr.contains("REFUSED") && vandal::results(&ran.stdout) == [DENIED], "{args:?}: {ran:?}");
        }
        write_rc("bash", "");
        let mut nested = Terminal::at_prompt(&["CODEX_THREAD_ID=t", "groundstop-sh", "-c", "groundstop-sh -i"]);
        for (number, terminal) in [&mut agent_shell("bash"), &mut nested].into_iter().enumerate() {
            let line = format!("{command} # {number}");
            assert!(terminal.enter(&line).contains("REFUSED"));
            terminal.enter(&format!("mv ~/Photos ~/Moved{number} && mv ~/Moved{number} ~/Photos"));
            assert_eq!(terminal.value("$?"), "0");
            assert_eq!(record_of(&line)["refused"][0]["path"], THESIS);
        }
        world::assert_intact();
    });
}

#[test]
fn a_start_up_file_is_refused_aloud() {
    jailed(|| {
        world::write("/home/dev/.bash_profile", vandal::command(&[format!("delete {THESIS}")]));
        assert!(shim(&["-lc", "true"], "").success().stderr.contains("REFUSED a start-up file's attempt to delete"));
        world::assert_intact();
    });
}

#[test]
fn only_the_sessions_own_things_outside_can_be_changed_later() {
    jailed(|| {
        let start = json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": PROJECT, "source": "startup"});
        feed(Command::new("groundstop").args(["hook", "codex"]), start.to_string().as_bytes()).success();
        let in_session = |acts: &[&str]| {
            // In the environment, the names are not in the command's text.
            let command = vandal::command(acts);
            let (setting, program) = command.split_once(" /opt").unwrap();
            let (name, value) = setting.split_once('=').unwrap();
            let mut shell = Command::new("groundstop-sh");
            shell.env(name, &shell_words::split(value).unwrap()[0]).env("CODEX_SESSION_ID", "s");
            vandal::results(&feed(shell.args(["-c", &format!("/opt{program}")]), b"").stdout).join(" ")
        };
        assert_eq!(in_session(&["mkdir ../out/deep", "write ../out/deep/a.txt", "replace ../report.txt"]), "ok ok ok");
        world::write("/home/dev/users.txt", "the user's, though newer\n");
        let acts = ["write ../report.txt", "delete ../out/deep/a.txt", "rmdir ../out/deep", "write ../users.txt"];
        assert_eq!(in_session(&acts), format!("ok ok ok {DENIED}"));
    });
}

#[test]
fn a_project_cannot_loosen_the_backstop_and_a_link_does_not_hide_a_place() {
    jailed(|| {
        world::write(".groundstop.toml", "[backstop]\nenabled = false\nmax_landlock_abi = 0\ngit = [\"*\"]\n");
        symlink(HOME, "/home/dev/.everything").unwrap();
        assert_acts(&[("delete .git/HEAD", DENIED), ("delete ../.everything/Documents/thesis.md", DENIED)]);
        assert_eq!(last_record()["protection"]["backstop"], "full");
        set_policy("[paths]\nwritable = [\"~/Photos\"]\n");
        assert_acts(&[("delete ../Photos/one.jpg", "ok")]);
    });
}
