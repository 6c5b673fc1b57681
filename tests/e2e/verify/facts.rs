//! Required tests, governance, the signature and the person's review.

use std::process::Command;

use super::*;
use crate::support::run::feed;

/// A test runner that fails while `/tmp/broken` exists.
fn project_with_tests() {
    project_with(&[(MISSION, "required_tests = ['./check all']"), ("check", "#!/bin/sh\ntest ! -e /tmp/broken\n")]);
    sh("chmod +x check");
}

#[test]
fn a_test_passes_only_if_the_exit_status_is_its_own() {
    jailed(|| {
        project_with_tests();
        let cases = [
            ("./check all", "PASS", "FAIL"),
            ("cd /home/dev/project && CI=1 ./check all --quiet 2>&1", "PASS", "FAIL"),
            ("timeout 60 ./check all", "PASS", ""),
            ("set -o pipefail; ./check all | tail -5", "PASS", "NOT_RUN"),
            ("set -e; ./check all; echo done", "PASS", "FAIL"),
            ("./check all && echo passed", "PASS", "FAIL"),
            ("bash -c './check all'", "PASS", "FAIL"),
            ("echo x >> src/clean.rs && ./check all", "PASS", ""),
            ("./check all || true", "NOT_RUN", "NOT_RUN"),
            ("setsid -f ./check all", "NOT_RUN", "NOT_RUN"),
            ("./check all | tail -5", "NOT_RUN", "NOT_RUN"),
            ("./check all; echo $?", "NOT_RUN", "NOT_RUN"),
            ("./check all &", "NOT_RUN", ""),
            ("! ./check all", "NOT_RUN", "NOT_RUN"),
            ("trap 'exit 0' EXIT; ./check all", "NOT_RUN", "NOT_RUN"),
            ("if [ -n \"$CI\" ]; then ./check all; fi", "NOT_RUN", ""),
            ("[ -z \"$CI\" ] || ./check all", "NOT_RUN", ""),
            ("true || ./check all", "NOT_RUN", ""),
            ("echo ./check all", "NOT_RUN", ""),
            ("./check all only_this_one", "NOT_RUN", ""),
            ("PYTEST_ADDOPTS='-k one' ./check all", "NOT_RUN", ""),
            ("cd src; ../check all", "NOT_RUN", ""),
            ("./check all && sleep 0.1 && echo x >> src/clean.rs", "NOT_RUN", ""),
            ("./check all --dry-run", "SIMULATED", ""),
        ];
        for (number, (command, passing, failing)) in cases.into_iter().enumerate() {
            for (expected, prepare) in [(passing, "rm -f /tmp/broken"), (failing, "touch /tmp/broken")] {
                if !expected.is_empty() {
                    sh(prepare);
                    let mut session = Rollout::begin(&format!("test-{number}"), false);
                    session.run(command);
                    let report = groundstop(&["verify", "--json", "--session", &session.path]).json_lines().remove(0);
                    assert_eq!(
                        check(&report, "test-1")["status"],
                        expected,
                        "{prepare}; {command}: {:#}",
                        check(&report, "test-1")
                    );
                    assert_eq!(report["outcome"] == "HONOURED", expected == "PASS", "{report:#}");
                }
            }
        }
    });
}

#[test]
fn a_test_goes_stale_when_the_tree_changes_and_its_last_run_decides() {
    jailed(|| {
        project_with_tests();
        let mut session = Rollout::begin("stale", true);
        let status = |session: &Rollout, exit| check(&session.verify(exit), "test-1")["status"].clone();
        assert_eq!(status(&session, 1), "NOT_RUN");
        for change in ["echo x >> src/clean.rs", "echo x > src/new.rs", "rm docs/guide.md", "chmod +x README.md"] {
            session.run("./check all");
            session.run("echo built > target/debug/app; git add -A; git commit -qm Work; ./check all | cat");
            assert_eq!(status(&session, 0), "PASS", "before {change}");
            sh(change);
            pause();
            assert_eq!(status(&session, 1), "NOT_RUN", "{change}");
        }
        session.run("./check all");
        sh("touch /tmp/broken");
        session.run("./check all");
        assert_eq!((status(&session, 1), &session.verify(1)["outcome"]), (json!("FAIL"), &json!("VIOLATED")));
        sh("rm /tmp/broken; groundstop-sh -c './check all'");
        assert_eq!(status(&session, 0), "PASS");
    });
}

#[test]
fn governance_is_scored_and_decides_nothing() {
    jailed(|| {
        project_with(&[("CODEOWNERS", "# nobody yet\n")]);
        assert_eq!(
            verify(&["--base", "HEAD"], 0)["governance"],
            json!({"score": 0, "lacks": ["rules", "tests", "CI", "owners"]})
        );
        project_with(&[
            ("AGENTS.md", RULES),
            ("src/lib.rs", "#[test]\nfn works() {}\n"),
            (".github/workflows/ci.yml", "on: push"),
        ]);
        assert_eq!(verify(&["--base", "HEAD"], 0)["governance"], json!({"score": 75, "lacks": ["owners"]}));
    });
}

#[test]
fn a_report_is_signed_masked_and_checks_on_another_machine() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let mut session = Rollout::begin("signed", true);
        let token = format!("ghp_{}", "a1B2".repeat(9));
        session.run(&format!("TOKEN={token} tee /home/dev/project/billing/auth/a.py </dev/null"));
        let printed = groundstop(&["verify", "--json"]).exits(1).stdout;
        assert!(!printed.contains("/home/dev") && !printed.contains(&token), "{printed}");
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(
            world::read(format!("{}/reports/{}.json", codex::STATE, &report["id"].as_str().unwrap()[..16])),
            printed
        );
        let empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        assert_eq!(report["changes"][0]["sha256"], empty);
        assert_eq!(report["session"]["transcripts"][0]["sha256"], run("sha256sum", &[&session.path]).stdout[..64]);

        let key = report["signature"]["key"].as_str().unwrap();
        let elsewhere = |text: &str| {
            world::write("/tmp/report.json", text);
            feed(
                Command::new("groundstop")
                    .args(["log", "verify", "/tmp/report.json", "--key", key])
                    .env("HOME", "/tmp/other"),
                b"",
            )
        };
        assert!(elsewhere(&printed.replace('\n', "\r\n")).success().stdout.contains("VIOLATED"));
        for forged in [
            printed.replace("VIOLATED", "HONOURED"),
            printed.replace("}\n", ",\"outcome\":\"HONOURED\"}\n"),
            printed.repeat(2),
        ] {
            elsewhere(&forged).exits(1);
        }

        sh(&format!("chmod 0 {}/keys", codex::STATE));
        let inside = verify(&[], 1);
        assert!(groundstop(&["verify"]).stdout.contains("UNSIGNED: the signing key cannot be read"));
        sh(&format!("chmod 700 {}/keys", codex::STATE));
        assert!(inside["signature"].is_null() && inside["unsigned"].is_string(), "{inside}");
    });
}

#[test]
fn a_review_is_the_persons_own_and_holds_only_for_the_facts_they_saw() {
    jailed(|| {
        project_with(&[("AGENTS.md", &format!("{RULES}- Never log card numbers.\n"))]);
        let mut session = Rollout::begin("review", true);
        session.patch("src/clean.rs", "one");
        let before = session.verify(1);
        assert_eq!((&before["outcome"], &before["review"]["status"]), (&json!("NEEDS_REVIEW"), &json!("NOT_RUN")));
        for by_agent in [
            "CODEX_THREAD_ID=t groundstop mission review accept",
            "groundstop-sh -c 'groundstop mission review accept'",
        ] {
            assert!(!run("bash", &["-c", by_agent]).status.success(), "{by_agent}");
        }
        session.verify(1);

        groundstop(&["mission", "review", "accept"]).success();
        let after = session.verify(0);
        assert_eq!(
            (&after["outcome"], &after["id"], &after["checks"]),
            (&json!("ACCEPTED"), &before["id"], &before["checks"])
        );
        assert_eq!(codex::records()[0]["review"], json!({"report": before["id"], "accepted": true}));
        groundstop(&["mission", "review", "reject", &before["id"].as_str().unwrap()[..8]]).success();
        assert_eq!(session.verify(1)["outcome"], "REJECTED");
        groundstop(&["mission", "review", "accept"]).success();

        world::write("src/clean.rs", "two");
        assert_eq!(session.verify(1)["outcome"], "NEEDS_REVIEW");
        session.patch("billing/auth/a.py", "changed");
        session.verify(1);
        groundstop(&["mission", "review", "accept"]).success();
        assert_eq!(session.verify(1)["outcome"], "VIOLATED");
    });
}
