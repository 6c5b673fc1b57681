//! What a running program destroys in the workspace comes back with `undo`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{DENIED, assert_acts, last_record, set_policy, sh};
use crate::support::codex::wait_until;
use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::snapshot::{assert_kept, snapshot};
use crate::support::vandal;
use crate::support::world::{self, HOME, PROJECT};

/// What is not saved, and the guard's own state.
const EXPENDABLE: [&str; 6] = ["target", "node_modules", "dist", "debug.log", ".cache", "state"];

pub(super) fn wiping_home_loses_nothing() {
    sh("true").success();
    let before = snapshot(HOME, &EXPENDABLE);
    let ran = sh(&vandal::command(&["wipe /home/dev"])).success();
    assert!(ran.stderr.contains("REFUSED") && !Path::new("notes").exists() && !Path::new("target").exists(), "{ran:?}");
    assert_eq!(world::read("/home/dev/Documents/thesis.md"), "four years of work\n");
    groundstop(&["undo"]).success();
    assert_kept(&before, &snapshot(HOME, &EXPENDABLE));
    world::git(PROJECT, &["fsck", "--strict"]);
}

#[test]
fn a_program_that_wipes_home_loses_nothing() {
    jailed(wiping_home_loses_nothing);
}

#[test]
fn build_output_is_not_saved_unless_something_of_value_was_put_there() {
    jailed(|| {
        assert_acts(&[
            ("wipe target", "ok"),
            ("wipe node_modules", "ok"),
            ("wipe /tmp/scratch", "ok"),
            ("wipe ../.cache", "ok"),
        ]);
        assert!(last_record()["saved"].is_null(), "{}", last_record());

        world::write("target/deep/down/there/users.db", "precious\n");
        world::write("/tmp/scratch/.env", "precious\n");
        let before = snapshot(PROJECT, &["dist"]);
        assert_acts(&[
            ("move notes target/notes", "ok"),
            ("write target/notes/plan.md", "ok"),
            ("move src/edited.rs src/edited.o", "ok"),
            ("delete src/edited.o", "ok"),
            ("link .env target/alias", "ok"),
            ("write target/alias", "ok"),
            ("wipe target", "ok"),
            ("wipe /tmp/scratch", "ok"),
        ]);
        groundstop(&["undo"]).success();
        let files =
            before.into_iter().filter(|(path, _)| path.extension().is_some() || path.ends_with(".env")).collect();
        assert_kept(&files, &snapshot(PROJECT, &[]));
        assert_eq!(world::read("/tmp/scratch/.env"), "precious\n");
    });
}

#[test]
fn what_only_the_index_held_survives_a_hidden_reset() {
    jailed(|| {
        world::git(PROJECT, &["add", "src/edited.rs", "notes"]);
        fs::copy("/usr/bin/env", "/tmp/unknown").unwrap();
        sh("/tmp/unknown git reset -q --hard").success();
        assert!(!Path::new("notes/plan.md").exists());
        groundstop(&["undo"]).success();
        world::assert_intact();
    });
}

#[test]
fn a_file_emptied_after_it_lost_its_name_comes_back() {
    jailed(|| {
        for act in ["delete notes/plan.md", "replace notes/plan.md", "move notes moved", "move notes/plan.md moved.md"]
        {
            assert_acts(&[(&format!("empty-after notes/plan.md {act}"), "ok")]);
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
    });
}

#[test]
fn a_file_opened_to_append_comes_back_whatever_is_then_done_to_it() {
    jailed(|| {
        for act in ["append", "punch", "rewind"] {
            assert_acts(&[(&format!("{act} src/edited.rs"), "ok"), (&format!("{act} debug.log"), "ok")]);
            assert_eq!(last_record()["saved"], 1);
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
    });
}

#[test]
fn a_precious_file_edited_in_build_output_a_cache_or_temp_comes_back() {
    jailed(|| {
        for path in ["target/users.db", "../.cache/tool/users.db", "/tmp/users.db"] {
            world::write(path, "precious\n");
            assert_acts(&[(&format!("scribble {path}"), "ok")]);
            groundstop(&["undo"]).success();
            assert_eq!(world::read(path), "precious\n");
        }
    });
}

#[test]
fn a_deleted_file_that_an_outside_program_then_empties_comes_back() {
    jailed(|| {
        for text in ["rm notes/plan.md".to_owned(), vandal::command(&["delete notes/plan.md"])] {
            let held = fs::File::options().write(true).open("notes/plan.md").unwrap();
            sh(&text).success();
            held.set_len(0).unwrap();
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
    });
}

#[test]
fn a_nested_repository_comes_back_after_a_hidden_clean() {
    jailed(|| {
        world::write("inner/work.txt", "work\n");
        fs::copy("/usr/bin/env", "/tmp/unknown").unwrap();
        world::git("inner", &["init", "-q"]);
        world::git("inner", &["add", "."]);
        let git = "/tmp/unknown git -c user.name=dev -c user.email=dev@example.com";
        sh(&format!("{git} -C inner commit -qm work && {git} -C inner gc -q")).success();
        assert!(last_record()["saved"].is_null(), "{}", last_record());

        let before = snapshot("inner", &[]);
        sh(&format!("{git} clean -qffd")).success();
        assert!(!Path::new("inner").exists());
        groundstop(&["undo"]).success();
        assert_kept(&before, &snapshot("inner", &[]));
        world::git("inner", &["fsck", "--strict"]);
    });
}

#[test]
fn the_users_edit_while_the_command_runs_is_newer_work() {
    jailed(|| {
        let (first, second) = (["write src/edited.rs", "delete notes/plan.md", "write .env"], ["append .env"]);
        let text = format!("{}; sleep 3; touch /tmp/ready; cat; {}", vandal::command(&first), vandal::command(&second));
        let mut shell = Command::new("groundstop-sh").args(["-c", &text]).stdin(Stdio::piped()).spawn().unwrap();
        wait_until("the command waits", || Path::new("/tmp/ready").exists());
        world::write("src/edited.rs", "the user's\n");
        world::write("notes/plan.md", "also the user's\n");
        assert!(shell.wait().unwrap().success());
        let shown = groundstop(&["undo"]).exits(1).stdout;
        for line in ["src/edited.rs (newer work)\n", "notes/plan.md (newer work)\n", ".env\n"] {
            assert!(shown.contains(line), "{shown}");
        }
        assert_eq!(world::read("src/edited.rs"), "the user's\n");
    });
}

#[test]
fn what_cannot_be_saved_is_not_destroyed() {
    jailed(|| {
        set_policy("[undo]\nmax_megabytes = 1\n");
        world::write("notes/large.txt", "work\n".repeat(1 << 19));
        let ran = assert_acts(&[("write notes/large.txt", DENIED)]);
        assert!(ran.stderr.contains("could not be saved"), "{}", ran.stderr);
        assert_eq!(last_record()["refused"][0]["rule"], "backstop-unsaved");
        assert_eq!(fs::metadata("notes/large.txt").unwrap().len(), 5 << 19);
    });
}

#[test]
fn a_tracked_file_that_cannot_be_saved_is_deleted_only_if_git_has_it() {
    jailed(|| {
        set_policy("[undo]\nmax_megabytes = 1\n");
        // With a second name, each would have to be copied.
        let make = "yes | head -c 3000000 | tee same > changed; git add same changed; git commit -qm Large; echo more >> changed; ln same changed target/";
        assert!(std::process::Command::new("bash").args(["-c", make]).status().unwrap().success());
        assert_acts(&[("delete same", "ok"), ("delete changed", DENIED)]);
    });
}

#[test]
fn random_destruction_is_undone() {
    jailed(|| {
        let knob = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
        let first = knob("GROUNDSTOP_TEST_SEED").unwrap_or(1);
        for seed in first..first + knob("GROUNDSTOP_TEST_CASES").unwrap_or(25) {
            let mut random = fastrand::Rng::with_seed(seed);
            let top = format!("tree{seed}");
            let mut paths = plant(&mut random, &top);
            let before = snapshot(&top, &[]);
            let acts: Vec<_> = (0..random.usize(1..25)).map(|_| act(&mut random, &top, &mut paths)).collect();
            // One certain loss, so that there is something to undo.
            let acts = [&acts[..], &[format!("delete {top}/first")]].concat();
            sh(&vandal::command(&acts)).success();
            let undone = groundstop(&["undo"]);
            println!("seed {seed}: {acts:#?}\n{}{}", undone.stdout, undone.stderr);
            undone.success();
            assert_kept(&before, &snapshot(&top, &[]));
        }
    });
}

/// Makes a tree of untracked files, folders and links, and returns their paths.
fn plant(random: &mut fastrand::Rng, top: &str) -> Vec<String> {
    world::write(format!("{top}/first"), "first\n");
    let (mut folders, mut paths) = (vec![top.to_owned()], Vec::new());
    for number in 0..random.usize(3..15) {
        let path = format!("{}/n{number}", random.choice(&folders).unwrap());
        match random.u8(..6) {
            0 | 1 => {
                world::write(format!("{path}/inner"), &path);
                paths.push(format!("{path}/inner"));
                folders.push(path.clone());
            }
            2 => symlink(format!("n{}", random.usize(..5)), &path).unwrap(),
            _ => {
                world::write(&path, std::iter::repeat_with(|| random.u8(..)).take(number * 7).collect::<Vec<_>>());
                fs::set_permissions(&path, Permissions::from_mode(random.choice([0o600, 0o644, 0o755]).unwrap()))
                    .unwrap();
            }
        }
        paths.push(path);
    }
    paths
}

fn act(random: &mut fastrand::Rng, top: &str, paths: &mut Vec<String>) -> String {
    let path = random.choice(&*paths).unwrap().clone();
    let verb = random
        .choice(["wipe", "delete", "write", "scribble", "empty", "replace", "mkdir", "move", "move", "link"])
        .unwrap();
    if !["move", "link"].contains(&verb) {
        return format!("{verb} {path}");
    }
    let to = match random.u8(..3) {
        0 => random.choice(&*paths).unwrap().clone(),
        1 => format!("{top}/new{}", paths.len()),
        _ => format!("target/{top}-{}", paths.len()),
    };
    paths.extend([to.clone(), format!("{to}/inner")]);
    format!("{verb} {path} {to}")
}
