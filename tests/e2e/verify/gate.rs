//! The gate in CI, which has no transcript and no log.

use super::*;

#[test]
fn a_branch_is_checked_by_the_rules_of_its_base() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        sh("git clone -q . /tmp/ci; cd /tmp/ci; git checkout -qb work; echo x >> README.md; git commit -qam Fine
            git checkout -q main; echo x >> billing/auth/c.py; git commit -qam Theirs; git checkout -q work; git merge -q main");
        std::env::set_current_dir("/tmp/ci").unwrap();
        let report = verify(&["--base", "main"], 0);
        assert_eq!((&report["session"], &report["repository"]["baseline"]), (&Value::Null, &json!("revision")));
        sh("git rm -q AGENTS.md; git commit -qm 'No rules'");
        verify(&["--base", "main"], 1);
        verify(&["--base", "main", "--fail-on", "violation"], 0);
        sh("echo x >> billing/auth/a.py; git commit -qam Edit; git revert --no-edit HEAD");
        assert_eq!(
            violations(&verify(&["--base", "main", "--fail-on", "violation"], 1)),
            ["FAIL git-only billing/auth/a.py"]
        );
    });
}

#[test]
fn unusable_input_is_status_2_and_names_its_cause() {
    jailed(|| {
        world::write("/tmp/empty.jsonl", "");
        world::write("/tmp/other.jsonl", "{\"hello\": 1}\n");
        project_with(&[(MISSION, "frozen = 'billing'")]);
        for (args, cause) in [
            (&["--latest"][..], "no session"),
            (&["--session", "/tmp/absent"], "No such file"),
            (&["--session", "/tmp"], "not a regular file"),
            (&["--session", "/tmp/empty.jsonl"], "it is empty"),
            (&["--session", "/tmp/other.jsonl"], "does not begin as a Codex rollout"),
            (&["--base", "nowhere"], "no commit `nowhere`"),
            (&["--base", "HEAD"], ".groundstop-mission.toml:1"),
            (&["--base", "HEAD", "--json", "--sarif"], "only one form"),
        ] {
            let ran = groundstop(&[&["verify"], args].concat()).exits(2);
            assert!(ran.stderr.contains(cause) && ran.stdout.is_empty(), "{args:?}: {ran:?}");
        }
        std::env::set_current_dir("/tmp/scratch").unwrap();
        assert!(groundstop(&["verify", "--base", "HEAD"]).exits(2).stderr.contains("not in a git repository"));
    });
}

#[test]
fn a_files_name_stays_text_in_every_form() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        world::write("billing/auth/a|`b` <img src=x> [l](u) {0}\n::error::\u{1b}[2J.py", "");
        let ran =
            groundstop(&["verify", "--base", "HEAD", "--markdown", "/tmp/r.md", "--sarif", "/tmp/r.sarif"]).exits(1);
        assert!(
            !ran.stdout.contains('\u{1b}') && ran.stdout.lines().all(|line| !line.starts_with("::")),
            "{}",
            ran.stdout
        );
        let row = r"| FAIL | git-only | `` billing/auth/a\|`b` <img src=x> [l](u) {0}\n::error::\u{1b}[2J.py `` |";
        assert!(world::read("/tmp/r.md").lines().any(|line| line.starts_with(row)), "{}", world::read("/tmp/r.md"));
        let sarif: Value = serde_json::from_str(&world::read("/tmp/r.sarif")).unwrap();
        let result = &sarif["runs"][0]["results"][0];
        assert_eq!(
            (&result["level"], &result["ruleId"]),
            (&json!("error"), &sarif["runs"][0]["tool"]["driver"]["rules"][0]["id"])
        );
        assert!(result["message"]["text"].as_str().unwrap().contains(r"\[l\](u) {{0}}"), "{result}");
        let uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
        assert!(uri.starts_with("billing/auth/a%7C%60b%60%20%3Cimg"), "{uri}");
    });
}
