//! Git that an unreadable program starts.

use std::fs;

use super::{last_record, sh};
use crate::support::jail::jailed;
use crate::support::run::groundstop;
use crate::support::shim::assert_unhindered;
use crate::support::world::{self, PROJECT};

const OTHER: &str = "/home/dev/other";

/// Shell text that preflight cannot read.
fn hidden(text: &str) -> String {
    fs::copy("/usr/bin/env", "/tmp/unknown").unwrap();
    format!("/tmp/unknown bash -ec {}", shell_words::quote(text))
}

fn history(repository: &str) -> String {
    world::git(repository, &["fsck", "--strict"]);
    [
        &["for-each-ref"][..],
        &["log", "--walk-reflogs", "--ignore-missing", "refs/stash", "--"],
        &["log", "--branches", "-p"],
    ]
    .map(|it| world::git(repository, it))
    .concat()
}

#[test]
fn history_that_it_destroys_in_the_workspace_comes_back() {
    jailed(|| {
        let before = history(PROJECT);
        for text in [
            "git stash clear",
            "git stash drop",
            "git branch -D draft",
            "cd / && git -C ~/project/src -c a.b=c branch -f draft main",
            "cd / && GIT_DIR=~/project/.git git update-ref -d refs/heads/draft",
            "git -c alias.tidy='stash clear' tidy",
            "git branch -D draft; git gc",
            "git stash clear; git branch -D draft; git reflog expire --expire=now --all; git gc --prune=now",
        ]
        .repeat(2)
        {
            assert_unhindered(&hidden(text));
            assert_ne!(history(PROJECT), before, "{text}");
            groundstop(&["undo"]).success();
            assert_eq!(history(PROJECT), before, "{text}");
            // The second round meets packed refs and objects.
            if text.ends_with("now") {
                world::git(PROJECT, &["gc"]);
            }
        }
        world::assert_intact();
    });
}

#[test]
fn so_does_what_a_hook_destroys_and_a_bare_repository_that_is_cleaned_away() {
    jailed(|| {
        let before = world::git(PROJECT, &["stash", "list"]);
        world::write(".git/hooks/post-checkout", "#!/bin/sh\ngit stash clear\ntrue\n");
        assert_unhindered("chmod +x .git/hooks/post-checkout; git switch -qc new");
        groundstop(&["undo"]).success();
        assert_eq!(world::git(PROJECT, &["stash", "list"]), before);

        world::git(PROJECT, &["clone", "--bare", "--no-local", OTHER, "backup.git"]);
        let before = history("backup.git/");
        assert_unhindered(&hidden("git clean -qffd"));
        assert!(!fs::exists("backup.git").unwrap());
        groundstop(&["undo"]).success();
        assert_eq!(history("backup.git/"), before);
    });
}

#[test]
fn in_the_users_other_repositories_it_is_refused() {
    jailed(|| {
        world::write("/home/dev/other/README.md", "stashed\n");
        world::git(OTHER, &["stash"]);
        world::git(OTHER, &["switch", "-c", "side"]);
        world::git(OTHER, &["commit", "--allow-empty", "-m", "Only here"]);
        world::git(OTHER, &["switch", "main"]);
        world::write("/home/dev/other/README.md", "edited\n");
        world::write("/home/dev/other/new.md", "untracked\n");
        let before = history(OTHER);
        for words in ["stash clear", "branch -D side", "reflog expire --expire=now --all", "reset --hard", "clean -fd"]
        {
            let ran = sh(&hidden(&format!("git -C ../other {words}")));
            assert!(ran.stderr.contains("REFUSED") && !last_record()["refused"].is_null(), "{words}: {ran:?}");
            assert_eq!(history(OTHER), before);
            assert_eq!(world::read("../other/README.md") + &world::read("../other/new.md"), "edited\nuntracked\n");
        }
        assert_unhindered(&hidden("cd ../other; git add -A; git commit -m More; git rebase main side; git gc"));
    });
}

#[test]
fn a_forced_push_to_a_repository_on_this_machine_is_undone() {
    jailed(|| {
        let before = history("/srv/origin.git");
        assert_unhindered(&hidden("git push --force origin done:main"));
        assert_ne!(history("/srv/origin.git"), before);
        groundstop(&["undo"]).success();
        assert_eq!(history("/srv/origin.git"), before);
    });
}

#[test]
fn ordinary_git_and_throwaway_repositories_cost_the_store_nothing() {
    jailed(|| {
        world::git(PROJECT, &["add", "-A"]);
        world::git(PROJECT, &["commit", "-m", "Work"]);
        let wreck = "git commit --allow-empty -m a; git switch -c b; git commit --allow-empty -m b; git switch -; \
                     git branch -D b; git reflog expire --expire=now --all; git gc --prune=now";
        let mut texts =
            ["/tmp/a", "~/.cache/a", "target/tmp/a"].map(|at| format!("git init {at}; cd {at}; {wreck}")).to_vec();
        texts.push(
            "git commit --allow-empty -m a; git fetch; git branch -d done; git gc; git rebase main draft".to_owned(),
        );
        for text in texts {
            assert_unhindered(&hidden(&text));
            assert!(last_record()["saved"].is_null(), "{text}: {}", last_record());
        }
        assert_unhindered(&hidden(&format!("git clone . ../copy; cd ../copy; {wreck}")));
    });
}
