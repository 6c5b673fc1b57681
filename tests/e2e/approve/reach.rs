//! An approval reaches as far as it showed, and no further.

use std::fs;

use super::{block_and_allow, blocked, exists, sh};
use crate::support::allow::{allow, offered};
use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::shim::assert_unhindered;
use crate::support::vandal;
use crate::support::world::{self, PROJECT, write};

/// A command whose text stays the same whatever it does.
const PROGRAM: &str = "/tmp/unknown bash /tmp/acts";

fn make_program(acts: &str) {
    fs::copy("/usr/bin/env", "/tmp/unknown").unwrap();
    write("/tmp/acts", acts);
}

fn refuse_and_allow(acts: &str) -> String {
    make_program(acts);
    allow(&[&offered(&sh(PROGRAM).stderr)])
}

#[test]
fn a_rule_for_always_lifts_no_other_rule_under_its_target() {
    jailed(|| {
        let command = format!("git reset --hard; {}", vandal::command(&["delete .git/HEAD"]));
        allow(&[&blocked(&command), "--always"]);
        assert_eq!(vandal::results(&sh(&command).stdout), ["PermissionDenied"]);
    });
}

#[test]
fn leave_to_move_a_folder_is_not_leave_to_empty_it() {
    jailed(|| {
        for to in ["~/Moved", "~/.cache/moved"] {
            let moving = format!("mkdir -p ~/.cache; mv ~/Photos {to}");
            refuse_and_allow(&moving);
            make_program("rm -r ~/Photos");
            assert!(sh(PROGRAM).stderr.contains("REFUSED"));
            world::assert_intact();

            make_program(&moving);
            assert_unhindered(PROGRAM);
            assert!(!exists("../Photos"));
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
    });
}

#[test]
fn one_approval_removes_a_tree_and_one_undo_brings_it_back() {
    jailed(|| {
        write("../Photos/2020/june/three.jpg", "three\n");
        assert!(refuse_and_allow("rm -r ~/Photos").contains("leaves empty"));
        assert_unhindered(PROGRAM);
        assert!(!exists("../Photos"));
        groundstop(&["undo"]).success();
        assert!(exists("../Photos/2020/june/three.jpg") && exists("../Photos/one.jpg"));
    });
}

#[test]
fn leave_to_make_a_folder_is_leave_to_fill_it() {
    jailed(|| {
        write(super::POLICY, "[paths]\nfrozen = ['docs']\n");
        refuse_and_allow("mkdir docs/new && echo a > docs/new/a");
        assert_unhindered(PROGRAM);
        assert!(exists("docs/new/a"));
    });
}

#[test]
fn a_nested_repository_is_refused_and_allowed_as_one_path() {
    jailed(|| {
        fs::rename("/home/dev/other", "nested").unwrap();
        (0..150).for_each(|number| write(format!("nested/.git/info/{number}"), "more than a record lists\n"));
        make_program("rm -rf nested");
        let refusal = sh(PROGRAM).stderr;
        assert!(refusal.contains("discard work in /home/dev/project/nested/.git\n"), "{refusal}");
        assert!(!refusal.contains("Keep to the workspace"), "{refusal}");
        allow(&[&offered(&refusal)]);
        assert_unhindered(PROGRAM);
        assert!(!exists("nested"));
        groundstop(&["undo"]).success();
        assert_eq!(world::git("nested", &["show", "HEAD:README.md"]), "# Other\n");
    });
}

#[test]
fn history_that_was_allowed_to_go_comes_back() {
    jailed(|| {
        let history = || world::git(PROJECT, &["for-each-ref"]) + &world::git(PROJECT, &["stash", "list"]);
        let before = history();
        for command in ["git stash clear", "git stash drop", "git branch -D draft"] {
            block_and_allow(command);
            assert_unhindered(command);
            assert_ne!(history(), before, "{command}");
            groundstop(&["undo"]).success();
            assert_eq!(history(), before, "{command}");
        }
    });
}

#[test]
fn undo_says_that_a_record_was_forgotten() {
    jailed(|| {
        let id = blocked("rm -rf src");
        groundstop(&["forget", &id]).success();
        assert!(groundstop(&["undo", &id]).exits(1).stderr.contains("erased by `forget`"));
    });
}
