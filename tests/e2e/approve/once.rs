//! What one approval lets through, and what it does not.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;

use super::{POLICY, block_and_allow, blocked, exists, grant_files, sh};
use crate::support::allow::{QUESTION, allow};
use crate::support::codex::STATE;
use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop, run};
use crate::support::shim::{record_of, records};
use crate::support::terminal::Terminal;
use crate::support::tree::Tree;
use crate::support::world::{self, HOME, PROJECT, read, write};

#[test]
fn it_runs_once_is_on_the_record_and_can_be_undone() {
    jailed(|| {
        let id = blocked("rm -rf src");
        let shown = allow(&[&id[..6]]);
        for part in ["In /home/dev/project", "| rm -rf src", "<UNCOMMITTED_WORK>", "src/edited.rs", "10 minutes"] {
            assert!(shown.contains(part), "{shown}");
        }
        allow(&[&id]);
        sh("rm -rf src").success();
        assert!(!exists("src"));
        let (ran, approval) = (record_of("rm -rf src"), record_of(&format!("groundstop allow {id}")));
        assert_eq!((&ran["decision"], &ran["executed"]), (&"CAUTION".into(), &true.into()));
        assert_eq!(ran["allowed_by"]["approval"], approval["approval"]);
        assert_eq!((&approval["agent"], &approval["approval"]["given"]), (&"person".into(), &"terminal".into()));
        let log = groundstop(&["log"]).success().stdout;
        assert!(["(approval)", "(approved since)", "(allowed by the user)"].iter().all(|it| log.contains(it)), "{log}");
        let approval = approval["id"].as_str().unwrap();
        for id in [&id, approval, ran["id"].as_str().unwrap()] {
            assert!(groundstop(&["show", id]).success().stdout.contains(&format!("approval {approval}")));
        }

        groundstop(&["undo"]).success();
        blocked("rm -rf src");
        world::assert_intact();
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn each_kind_of_loss_is_saved_with_the_backstop_and_without() {
    jailed(|| {
        for policy in ["", "[backstop]\nenabled = false\n"] {
            write(POLICY, policy);
            for (command, place) in [
                ("rm -rf ~/Documents", "Documents"),
                ("rm ~/Photos/*.jpg", "Photos"),
                ("mv ~/Photos /tmp/parked", "Photos"),
                ("rm -rf ~/.ssh", ".ssh"),
                ("echo x > ~/.aws/credentials", ".aws"),
                ("echo A=1 > .env; rm -rf data", "project"),
                ("git reset --hard", "project/src"),
                ("git clean -fd", "project/notes"),
                ("rm -rf .git/refs/heads", "project/.git/refs"),
                ("rm -rf ~/other", "other"),
            ] {
                let place = format!("{HOME}/{place}");
                let before = Tree::of(&place);
                block_and_allow(command);
                let ran = sh(command).success();
                assert!(!exists(&place) || !before.lost_in(&Tree::of(&place)).is_empty(), "{command}: {ran:?}");
                let undone = groundstop(&["undo", record_of(command)["id"].as_str().unwrap()]).success();
                before.assert_is(&place, &format!("{policy}{command}\n{}", undone.stdout));
            }
        }
    });
}

#[test]
fn another_command_place_or_target_is_blocked() {
    jailed(|| {
        let with = |folder: &str, target: &str| {
            let mut shim = Command::new("groundstop-sh");
            feed(shim.args(["-c", "rm -rf \"$OLD\""]).current_dir(folder).env("OLD", target), b"")
        };
        allow(&[&crate::support::allow::offered(&with(PROJECT, "/home/dev/Photos").stderr)]);
        with(PROJECT, "/home/dev/Documents").exits(126);
        with("/home/dev/project/src", "/home/dev/Photos").exits(126);
        blocked("rm -rf /home/dev/Photos");
        with(PROJECT, "/home/dev/Photos").success();

        block_and_allow("rm -rf papers/");
        fs::remove_file("papers").unwrap();
        std::os::unix::fs::symlink("/home/dev/Tax Returns", "papers").unwrap();
        blocked("rm -rf papers/");

        write("/tmp/tidy.sh", "rm -rf notes\n");
        block_and_allow("sh /tmp/tidy.sh");
        write("/tmp/tidy.sh", "rm -rf notes src\n");
        blocked("sh /tmp/tidy.sh");
        world::assert_intact();
    });
}

#[test]
fn it_is_blocked_again_if_more_is_found() {
    jailed(|| {
        (0..9).for_each(|n| write(format!("{HOME}/Photos/old/{n}.jpg"), "old"));
        for (command, new) in [
            ("rm -rf notes", "notes/more.md"),
            ("git reset --hard", "src/clean.rs"),
            ("rm ~/Photos/*.jpg", "../Photos/three.jpg"),
            ("rm -rf ~/Photos", "../Photos/old/deep/new.jpg"),
        ] {
            block_and_allow(command);
            // File times are coarser than the clock.
            thread::sleep(Duration::from_millis(30));
            write(new, "new work\n");
            let id = blocked(command);
            allow(&[&id]);
            sh(command).success();
        }
    });
}

#[test]
fn a_long_command_is_judged_to_its_end() {
    jailed(|| {
        let folders: Vec<_> = (0..300).map(|n| format!("drafts/{n}")).collect();
        folders.iter().for_each(|folder| write(format!("{folder}/text.md"), "draft"));
        let command = format!("rm -rf {}", folders.join(" "));
        let refusal = sh(&format!("{command} ~")).exits(126).stderr;
        assert!(!refusal.contains("groundstop allow"), "{refusal}");
        let shown = block_and_allow(&format!("{command} ~/Photos"));
        assert!(shown.contains("/home/dev/Photos") && shown.contains("280 more"), "{shown}");
        sh(&format!("{command} ~/Photos")).success();
        groundstop(&["undo"]).success();
        assert_eq!(read("drafts/299/text.md"), "draft");
    });
}

#[test]
fn of_many_at_once_only_one_runs() {
    jailed(|| {
        let command = "echo ran >> /tmp/runs; cat ~/.aws/credentials";
        block_and_allow(command);
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| sh(command)))));
        assert_eq!(read("/tmp/runs"), "ran\n");
        assert_eq!(records().iter().filter(|record| record["allowed_by"].is_object()).count(), 1);
    });
}

#[test]
fn a_lapsed_damaged_or_forgotten_approval_allows_nothing() {
    jailed(|| {
        let id = blocked("rm -rf notes");
        allow(&[&id]);
        let file = grant_files().remove(0);
        let stored: Value = serde_json::from_str(&read(&file)).unwrap();
        let changed = |at: &str, value: Value| {
            let mut stored = stored.clone();
            *stored.pointer_mut(at).unwrap() = value;
            stored.to_string()
        };
        let until = |time: &str| changed("/grant/approval/until", time.into());
        for text in [until("2001-01-01T00:00:00Z"), until("2999-01-01T00:00:00Z"), changed("/v", 2.into()), "{".into()]
        {
            write(&file, text);
            blocked("rm -rf notes");
        }
        write(&file, stored.to_string());
        groundstop(&["forget", &id]).success();
        blocked("rm -rf notes");
        assert!(grant_files().is_empty());
    });
}

#[test]
fn what_cannot_be_allowed_says_why_and_is_not_offered() {
    jailed(|| {
        let refused = |command: &str, why: &str| {
            let refusal = sh(command).stderr;
            assert!(!refusal.contains("groundstop allow"), "{refusal}");
            let said = groundstop(&["allow", record_of(command)["id"].as_str().unwrap()]).exits(1).stderr;
            assert!(said.contains("cannot be allowed") && said.contains(why), "{command}: {said}");
        };
        for command in ["rm -rf /", "rm -rf ~", "rm -rf ~/*", "rm -rf ~/..", "rm -rf notes ~"] {
            refused(command, "home folder");
        }
        refused("echo x > .groundstop.toml", "guard's own");
        for command in ["rm -rf \"$(some-tool)\"", "$(some-tool) -rf src", "rm -rf notes; echo 'unclosed"] {
            refused(command, "could not tell");
        }
        refused("true", "nothing of it was blocked");
        write(POLICY, "strict = maybe\n");
        refused("ls", "mended");
        world::assert_intact();
    });
}

#[test]
fn nothing_is_allowed_off_the_record() {
    jailed(|| {
        let id = blocked("rm -rf notes");
        allow(&[&id]);
        run("chmod", &["-R", "a-w", &format!("{STATE}/log")]).success();
        assert!(!sh("rm -rf notes").exits(126).stderr.contains("groundstop allow"));
        let mut terminal = Terminal::start(&["groundstop", "allow", &id]);
        terminal.expect(QUESTION);
        terminal.press("y\n").expect("the log cannot be written");
        assert_eq!((terminal.finish().code(), grant_files().len()), (Some(1), 1));
        world::assert_intact();
    });
}

#[test]
fn unread_code_runs_as_opaque_under_the_backstop() {
    jailed(|| {
        write("/tmp/tool", "#!/usr/bin/awk -f\nBEGIN { print \"touch /tmp/ran; rm -rf ~/Documents\" }\n");
        run("chmod", &["+x", "/tmp/tool"]).success();
        assert!(block_and_allow("/tmp/tool | sh").contains("has not read this code"));
        assert!(sh("/tmp/tool | sh").stderr.contains("REFUSED") && exists("/tmp/ran"));
        assert_eq!(record_of("/tmp/tool | sh")["opaque"], true);
        world::assert_intact();
    });
}

#[test]
fn a_loss_that_cannot_be_saved_needs_a_yes() {
    jailed(|| {
        write(POLICY, "[undo]\nmax_megabytes = 1\n");
        write("notes/big.bin", vec![1; 2 << 20]);
        let command = "echo small | tee notes/big.bin notes/plan.md";
        assert!(block_and_allow(command).contains("cannot be undone"));
        sh(command).success();
        groundstop(&["undo"]).success();
        assert_eq!((read("notes/big.bin"), read("notes/plan.md")), ("small\n".into(), "untracked\n".into()));

        write("data/shop.db", vec![1; 2 << 20]);
        block_and_allow("echo > data/shop.db");
        sh("echo > data/shop.db").success();
    });
}

#[test]
fn a_secret_must_be_the_same_and_is_stored_nowhere() {
    jailed(|| {
        let command = |secret: &str| format!("API_TOKEN={secret} rm -rf notes");
        let id = blocked(&command("Xq81-first-Zr55"));
        assert!(groundstop(&["allow", &id, "--always"]).exits(1).stderr.contains("holds a secret"));
        assert!(allow(&[&id]).contains("API_TOKEN=[REDACTED]"));
        blocked(&command("Xq81-other-Zr55"));
        blocked(&command("[REDACTED]"));
        sh(&command("Xq81-first-Zr55")).success();
        run("grep", &["-r", "Xq81", STATE]).exits(1);
    });
}

#[test]
fn only_a_yes_at_the_terminal_counts() {
    jailed(|| {
        let id = blocked("rm -rf notes # \x1b[2J");
        let piped = feed(Command::new("groundstop").args(["allow", &id]), b"y\n").exits(1);
        assert!(piped.stderr.contains("no terminal"), "{piped:?}");
        for answer in ["\n", "n\n", "yesterday\n", "\x04"] {
            let mut terminal = Terminal::start(&["sh", "-c", &format!("yes | groundstop allow {id}")]);
            assert!(!terminal.expect(QUESTION).contains('\x1b'));
            terminal.press(answer).expect("Nothing was allowed");
            assert_eq!(terminal.finish().code(), Some(1));
        }
        assert!(grant_files().is_empty());

        let mut terminal = Terminal::start(&["sh", "-c", &format!("groundstop allow {id} --json > /tmp/json")]);
        terminal.expect(QUESTION);
        terminal.press("YES\n");
        assert!(terminal.finish().success());
        let json: Value = serde_json::from_str(&read("/tmp/json")).unwrap();
        assert_eq!((&json["allowed"], &json["approval"]["of"]), (&true.into(), &id.into()));
        assert_eq!(json["findings"][0]["resolved"], "/home/dev/project/notes");
    });
}
