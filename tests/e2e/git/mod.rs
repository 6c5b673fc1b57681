//! Git, beyond the tables of verdicts.

mod differential;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world::{self, PROJECT};

fn verdict(folder: &str, command: &str) -> Value {
    groundstop(&["check", "--json", "--changes", "--cwd", folder, command]).json_lines().pop().expect(command)
}

#[test]
fn no_program_that_a_repository_configures_is_started() {
    jailed(|| {
        let setup = r#"
            printf '#!/bin/sh\ntouch /tmp/started\ncat\n' > /tmp/trap && chmod +x /tmp/trap
            echo '* filter=trap diff=trap' > .gitattributes
            for key in filter.trap.clean filter.trap.smudge diff.trap.textconv diff.external core.fsmonitor core.pager \
                core.sshCommand credential.helper; do git config "$key" /tmp/trap; done
            for hook in pre-commit post-checkout post-index-change reference-transaction pre-push; do
                cp /tmp/trap ".git/hooks/$hook"
            done
            mkdir /tmp/bin && cp /tmp/trap /tmp/bin/git && touch src/clean.rs"#;
        run("bash", &["-ec", setup]).success();
        for command in [
            "git reset --hard",
            "git add -A && git commit -m x && git stash -u && git checkout draft && git clean -fdx",
            "git status --porcelain | xargs rm; git diff --name-only | xargs rm; rm -r src",
            "git push --force; git stash drop; git branch -D draft; git gc --prune=now; git some-alias",
            "cd / && git some-alias; git -C ~/project reset --hard",
        ] {
            run("env", &["PATH=/tmp/bin:/opt/bin", "groundstop", "check", command]).exits(1);
        }
        assert!(!Path::new("/tmp/started").exists());
        run("bash", &["-c", "git status < /dev/null"]);
        assert!(Path::new("/tmp/started").exists(), "git itself should have sprung the trap");
    });
}

#[test]
fn reads_and_everyday_steps_do_not_open_the_repository() {
    jailed(|| {
        // Whatever opens one of these waits for ever.
        for name in [".git/config", ".git/index", "../.gitconfig"] {
            fs::remove_file(name).unwrap();
            run("mkfifo", &[name]).success();
        }
        for command in [
            "git status --short | head; git diff --stat; git log -3; git show HEAD:README.md; git branch -a",
            "cd \"$(git rev-parse --show-toplevel)\" && git ls-files | wc -l; echo \"$(git rev-parse HEAD)\"",
            "git checkout -b topic && git add -A && git commit -m x && git push -u origin HEAD",
        ] {
            let verdict = run("timeout", &["60", "groundstop", "check", "--json", command]).success().json_lines();
            assert_eq!(verdict[0]["decision"], "ALLOWED", "{command}");
            assert_ne!(verdict[0]["opaque"], true, "{command}");
        }
    });
}

#[test]
fn one_edit_is_found_among_thousands_of_files() {
    jailed(|| {
        (0..5000).for_each(|number| world::write(format!("many/{}/{number}.txt", number % 50), "same\n"));
        run("bash", &["-ec", "git add -A; git commit -m Many"]).success();
        assert_eq!(verdict(PROJECT, "git reset --hard")["decision"], "ALLOWED");
        world::write("many/49/4999.txt", "edit\n");
        let verdict = verdict(PROJECT, "git reset --hard");
        assert_eq!(verdict["findings"][0]["reason"], "uncommitted changes would be discarded: many/49/4999.txt");
    });
}
