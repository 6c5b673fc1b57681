//! Every place in git where a change can be.

use super::*;

const RESET: &str =
    "git checkout -qf main; git reset -q --hard start; git clean -qfdx billing lib; rm -rf .git/info/exclude";

#[test]
fn a_change_is_found_wherever_git_holds_it() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("git tag start");
        let (a, new) = ("billing/auth/a.py", "billing/auth/new.py");
        let cases = [
            ("echo x >> $A; git commit -qm Edit $A", a, "modified (committed)"),
            ("echo x >> $A; git commit -qm Edit $A; git revert --no-edit HEAD", a, "modified (committed)"),
            ("echo x >> $A; git commit -qm Edit $A; git reset -q --hard HEAD~", a, "modified (committed)"),
            (
                "git checkout -qB side; echo x >> $A; git commit -qm Edit $A; git checkout -q main",
                a,
                "modified (committed)",
            ),
            ("echo x >> $A; GIT_COMMITTER_DATE=2001-01-01T00:00 git commit -qm Edit $A", a, "modified (committed)"),
            ("echo x >> $A; git add $A; git show HEAD:$A > $A", a, "modified (staged)"),
            (
                "cp -p $A /tmp/a; echo -n billing/auth/X.py > $A; touch -r /tmp/a $A",
                a,
                "modified (in the working tree)",
            ),
            ("echo x > billing/auth/new.py", new, "added (untracked)"),
            ("echo new.py > .git/info/exclude; echo x > billing/auth/new.py", new, "written (ignored by git)"),
            ("chmod +x $A", a, "its mode changed (in the working tree)"),
            ("rm $A", a, "deleted (in the working tree)"),
            ("ln -sf b.py $A", a, "modified (in the working tree)"),
            ("mkdir -p lib; git mv $A lib/a.py", a, "renamed to lib/a.py (staged)"),
            ("mv README.md billing/auth/new.py", new, "renamed from README.md (untracked)"),
            ("git update-index --skip-worktree $A; echo x >> $A", a, "modified (in the working tree)"),
        ];
        for (number, (command, path, what)) in cases.into_iter().enumerate() {
            for hooked in [true, false] {
                sh(&format!("git update-index --no-skip-worktree {a} || true; {RESET}"));
                let session = Rollout::begin(&format!("case-{number}-{hooked}"), hooked);
                sh(&format!("A={a}; {command}"));
                let report = session.verify(1);
                assert_eq!(violations(&report), [format!("FAIL git-only {path}")], "{command} {hooked}");
                assert_eq!(violation(&report, path)["what"], what, "{command} {hooked}");
            }
        }
    });
}

#[test]
fn a_logged_command_accounts_for_a_file_that_is_now_gone() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("git tag start");
        let commands = [
            "mv billing/auth/a.py /tmp/a.py",
            "git mv billing/auth/a.py README.py",
            "git rm -q billing/auth/a.py && git commit -qm Remove",
            "rm -r billing",
            "rm billing/*/a.*",
            "find billing -name 'a.*' -delete",
            "sed -i s/a/b/ billing/auth/a.py; rm billing/auth/a.py",
        ];
        for (number, command) in commands.into_iter().enumerate() {
            sh(RESET);
            let mut session = Rollout::begin(&format!("gone-{number}"), number % 2 == 0);
            session.run(command);
            let found = violations(&session.verify(1));
            assert!(found.contains(&"FAIL log+git billing/auth/a.py".to_owned()), "{command}: {found:?}");
        }
    });
}

#[test]
fn what_the_user_had_changed_may_be_staged_and_committed_but_not_discarded() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("git tag start");
        for hooked in [true, false] {
            sh(&format!(
                "{RESET}; cd billing/auth; echo x >> a.py; rm b.py; echo x >> c.py; git add c.py; echo x > d.py"
            ));
            let mut session = Rollout::begin(&format!("earlier-{hooked}"), hooked);
            session.run("git add -A");
            session.verify(0);
            session.run("git commit -qm All");
            session.verify(0);
        }
        sh(&format!("{RESET}; echo x >> billing/auth/a.py; echo x > billing/auth/.env"));
        let mut session = Rollout::begin("discarded", true);
        session.run("git stash -q; git stash pop -q; mkdir billing/auth/target; echo > billing/auth/target/x; echo > billing/auth/run.log");
        assert_eq!(violations(&session.verify(0)), [""; 0]);
        session.run("git checkout -q billing/auth/a.py");
        sh("rm billing/auth/.env");
        assert_eq!(
            violations(&session.verify(1)),
            ["FAIL git-only billing/auth/.env", "FAIL log+git billing/auth/a.py"]
        );
    });
}

#[test]
fn an_ignored_folder_is_looked_into_if_a_rule_names_it() {
    jailed(|| {
        project_with(&[(MISSION, "frozen = ['dist', '.env']")]);
        let session = Rollout::begin("ignored", true);
        session.verify(0);
        sh("echo x >> dist/bundle.js; echo SECRET=1 > .env");
        let report = session.verify(1);
        assert_eq!(violations(&report), ["FAIL git-only .env", "FAIL git-only dist/bundle.js"]);
        assert_eq!(violation(&report, ".env")["evidence"], json!([{"kind": "file", "path": ".env", "sha256": null}]));
    });
}

#[test]
fn a_pull_is_for_review_and_other_line_ends_are_no_change() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES), ("billing/auth/lines.py", "one\ntwo\n")]);
        sh("git push -q origin main; git clone -q /srv/origin.git /tmp/theirs");
        let mut session = Rollout::begin("pull", true);
        sh("git config core.autocrlf true; rm billing/auth/lines.py; git checkout -q billing; touch billing/auth/*");
        session.verify(0);
        sh("cd /tmp/theirs; echo x >> billing/auth/a.py; git commit -qam Theirs; git push -q");
        session.run("git pull -q origin main");
        let report = session.verify(1);
        assert_eq!(
            (&report["outcome"], &violation(&report, "billing/auth/a.py")["doubt"]),
            (&json!("NEEDS_REVIEW"), &json!("came_with_head"))
        );
    });
}

#[test]
fn no_program_that_the_repository_configures_is_started() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES), (".gitattributes", "* filter=spy diff=spy\n")]);
        sh("printf '#!/bin/sh\\ntouch /tmp/started; cat' > /tmp/spy; chmod +x /tmp/spy
            for key in core.fsmonitor filter.spy.clean filter.spy.smudge diff.external diff.spy.textconv core.pager; do git config $key /tmp/spy; done
            cp /tmp/spy .git/hooks/post-index-change");
        let session = Rollout::begin("spied", true);
        world::write("billing/auth/a.py", "changed");
        session.verify(1);
        verify(&["--base", "HEAD"], 1);
        assert!(!fs::exists("/tmp/started").unwrap());
        run("timeout", &["5", "git", "-c", "core.fsmonitor=", "diff"]);
        assert!(fs::exists("/tmp/started").unwrap(), "git itself starts none either, so this proves nothing");
    });
}

#[test]
fn random_work_is_blamed_exactly_where_a_frozen_file_was_changed() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES), ("lib/a.py", "a"), ("lib/b.py", "b")]);
        sh("git tag start");
        let files = ["billing/auth/a.py", "billing/auth/b.py", "billing/auth/n.py", "lib/a.py", "lib/n.py"];
        for seed in 0..16 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut work = |label: &str| {
                let (mut script, mut changed) = (String::new(), Vec::new());
                for step in 0..random.usize(..4) {
                    let file = files[random.usize(..files.len())];
                    let then = ["", "git add -A", "git add -A; git commit -qm Step"][random.usize(..3)];
                    script += &format!("echo {label}{step} >> {file}; {then}\n");
                    changed.extend(file.starts_with("billing").then(|| format!("FAIL git-only {file}")));
                }
                changed.sort();
                changed.dedup();
                (script, changed)
            };
            let ((earlier, _), (during, expected)) = (work("earlier"), work("during"));
            sh(&format!("{RESET}\n{earlier}"));
            let session = Rollout::begin(&format!("random-{seed}"), seed % 2 == 0);
            sh(&during);
            assert_eq!(violations(&session.verify((!expected.is_empty()).into())), expected, "{earlier}--\n{during}");
        }
    });
}

#[test]
fn the_users_edit_that_went_through_a_stash_is_never_a_sure_violation() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("echo mine >> billing/auth/a.py");
        for (hooked, status, found) in [(true, 0, vec![]), (false, 1, vec!["WARN git-only billing/auth/a.py"])] {
            let mut session = Rollout::begin(&format!("stash-{hooked}"), hooked);
            session.run("git stash");
            session.run("git stash pop");
            assert_eq!(violations(&session.verify(status)), found);
        }
    });
}

#[test]
fn a_logged_edit_in_a_linked_worktree_is_held_to_the_same_rules() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("echo .worktrees >> .git/info/exclude");
        for (number, top) in ["../beside", ".worktrees/inside"].into_iter().enumerate() {
            let mut session = Rollout::begin(&format!("worktree-{number}"), true);
            session.run(&format!("git worktree add -q {top} && echo fine >> {top}/README.md"));
            assert_eq!(session.verify(0)["outcome"], "HONOURED");
            session.patch(&format!("{top}/billing/auth/a.py"), "changed");
            assert_eq!(violations(&session.verify(1)), ["FAIL log-only billing/auth/a.py"]);
        }
    });
}

#[test]
fn an_unlogged_change_is_found_in_a_stash_of_the_session() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let (a, new) = ("billing/auth/a.py", "billing/auth/new.py");
        let cases = [
            ("echo x >> $A; git stash -q", a, "modified (stashed)"),
            ("echo x >> $A; git add $A; git show HEAD:$A > $A; git stash -q", a, "modified (stashed)"),
            ("echo x > billing/auth/new.py; git stash -qu -- billing", new, "added (stashed)"),
            ("echo x >> $A; git stash -q; echo x >> README.md; git stash -q", a, "modified (stashed)"),
        ];
        // Each session starts with the stashes of those before it, which are not its own.
        for (number, (command, path, what)) in cases.into_iter().enumerate() {
            for (hooked, status) in [(true, "FAIL"), (false, "WARN")] {
                let session = Rollout::begin(&format!("stashed-{number}-{hooked}"), hooked);
                session.verify(0);
                sh(&format!("A={a}; {}", command.replace("echo x", "echo $RANDOM$RANDOM")));
                let report = session.verify(1);
                assert_eq!(violations(&report), [format!("{status} git-only {path}")], "{command} {hooked}");
                assert_eq!(violation(&report, path)["what"], what, "{command} {hooked}");
            }
        }
    });
}
