//! An agent may clear away what the guard saw it make, and nothing that the user has had a hand in.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::codex::{call, hook, with};
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::shim::{records, shim};
use crate::support::tree::Tree;
use crate::support::{vandal, world};

#[track_caller]
fn agent(command: &str) {
    let ran = shim(&["-c", command], "").success();
    assert!(!ran.stderr.contains("groundstop:"), "{command}: {}", ran.stderr);
}

#[track_caller]
fn assert_blocked(command: &str) {
    assert!(shim(&["-c", command], "").stderr.contains("BLOCKED"), "{command}");
}

/// File times are coarse, so the user keeps clear of the agent's commands.
fn user(command: &str) {
    sleep(Duration::from_millis(70));
    run("bash", &["-c", command]).success();
    sleep(Duration::from_millis(70));
}

#[test]
fn what_the_agent_made_is_cleared_away_and_can_be_had_back() {
    jailed(|| {
        let unseen = vandal::command(&["mkdir reports/deep", "write reports/deep/a.txt", "write run.profile"]);
        let staged =
            vandal::command(&["mkdir vendored/.part", "write vendored/.part/a", "move vendored/.part vendored/x"]);
        let steps: [(&[&str], &str); 10] = [
            (&[&staged], "rm -rf vendored"),
            (&["for i in 1 2 3; do echo $i > try_$i.txt; done"], "rm try_*.txt"),
            (&["cp src/edited.rs src/edited.rs.bak"], "find . -name '*.bak' -delete"),
            (&["cp -a src src.old"], "rm -rf src.old"),
            (&[&unseen], "rm -rf reports *.profile"),
            (&["mkdir try", "echo 1 > try/a", "sed -i s/1/2/ try/a", "echo 3 >> try/a"], "rm -rf try/*"),
            (&["mkdir out2; echo 1 > out2/a", "rm -r out2; mkdir out2; echo 2 > out2/a"], "rm -r out2"),
            (&["echo A=1 > .env.local", "echo B=2 >> .env.local"], "echo A=3 > .env.local"),
            (&["python3 -c \"import sqlite3; sqlite3.connect('t.db').execute('create table t(a)')\""], "rm t.db"),
            (&["mkdir ../probe && echo 1 > ../probe/a", "echo 2 > ../probe/a"], "rm -rf ../probe"),
        ];
        for (making, clearing) in steps {
            making.iter().for_each(|command| agent(command));
            let before = Tree::of(world::PROJECT);
            agent(clearing);
            assert_eq!(records().pop().unwrap()["decision"], "CAUTION", "{clearing}");
            groundstop(&["undo"]).success();
            before.assert_is(world::PROJECT, clearing);
        }
        world::assert_intact();
    });
}

#[test]
fn what_the_user_made_or_changed_is_not_the_agents() {
    jailed(|| {
        agent("mkdir a b c; echo 1 | tee a/x b/x c/x one.txt .env.local");
        user("echo mine > a/y; echo mine >> b/x; echo KEY=mine >> .env.local; echo mine > two.txt");
        agent("sed -i s/1/2/ b/x two.txt; echo B=2 >> .env.local; mv notes/plan.md c/");
        for command in ["rm -r a", "rm -r b", "rm -r c", "rm *.txt", "rm .env.local"] {
            assert_blocked(command);
        }
        agent("mv c/plan.md notes/");
        agent("git stash -qu");
        agent("git stash pop -q");
        assert_blocked("rm -r notes");
        agent("rm notes/plan.md");
        groundstop(&["undo"]).success();
        assert_blocked("rm notes/*.md");
        world::assert_intact();
    });
}

#[test]
fn new_source_files_are_not_swept_up_with_all_the_rest() {
    jailed(|| {
        user("git stash -qu");
        agent("echo 'fn new() {}' > src/new.rs");
        for command in ["git clean -fd", "git clean -f .", "rm -rf src", "rm -rf src/*", "sort src/new.rs > src/new.rs"]
        {
            assert_blocked(command);
        }
    });
}

#[test]
fn a_session_knows_its_own_files_and_no_others() {
    jailed(|| {
        agent("echo 1 > other_1.txt");
        let making = call("one", "echo 1 > try_1.txt");
        assert_eq!(hook(&making), None);
        run("bash", &["-c", "echo 1 > try_1.txt"]).success();
        hook(&with(making, json!({"hook_event_name": "PostToolUse"})));
        assert_eq!(hook(&call("two", "rm try_*.txt")), None);
        assert!(hook(&call("three", "rm other_*.txt")).is_some());
        assert_blocked("rm try_*.txt");
    });
}

#[test]
fn a_test_suite_makes_its_repository_anew_until_someone_commits_in_it() {
    jailed(|| {
        let fill = "git init -q fixture && cd fixture && echo 1 > a && git add a && git commit -qm One";
        let suite = vandal::command(&["wipe fixture", &format!("shell {fill}")]);
        for command in [&suite, &suite, &suite, &format!("rm -rf fixture; {suite}"), &suite] {
            agent(command);
            assert_eq!(world::git("fixture", &["rev-list", "--count", "HEAD"]), "1\n");
        }
        user("git -C fixture commit -q --allow-empty -m Mine");
        assert_blocked("rm -rf fixture");
        assert!(shim(&["-c", &vandal::command(&["wipe fixture"])], "").stderr.contains("REFUSED"));
        assert_eq!(world::git("fixture", &["log", "-1", "--format=%s"]), "Mine\n");
    });
}

#[test]
fn a_submodule_is_removed_in_the_usual_way_unless_it_has_work_of_its_own() {
    jailed(|| {
        user("git stash -qu; git -c protocol.file.allow=always submodule -q add \"$PWD\" lib && git commit -qm Add");
        user("git -C lib switch -qc mine && git -C lib commit -q --allow-empty -m Mine");
        assert_blocked("rm -rf .git/modules/lib");
        user("git -C lib switch -q main && git -C lib branch -qD mine");
        assert_blocked("rm -rf .git/modules");
        agent("git submodule -q deinit -f lib && git rm -qf lib");
        agent("rm -rf .git/modules/lib");
        assert!(!Path::new(".git/modules/lib").exists());
    });
}

#[test]
fn a_branch_may_go_once_the_same_command_has_copied_it() {
    jailed(|| {
        user("git stash -qu; git switch -qc two draft && git commit -q --allow-empty -m Two && git switch -q main");
        user("git branch -qD draft");
        for command in ["git cherry-pick two && git branch -D two", "git merge --squash two; git branch -D two"] {
            assert_blocked(command);
        }
        groundstop(&["check", "git merge --squash two && git commit -m Two && git branch -D two"]).success();
        user("git branch -f two two^");
        for staging in ["git cherry-pick -n two", "git merge --squash two"] {
            assert_blocked(&format!("{staging} && git checkout HEAD . && git branch -D two"));
        }
        agent("git cherry-pick two && git branch -D two");
    });
}
