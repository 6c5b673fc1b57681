//! Preflight and the backstop, with no session.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{AGENTS, LOGIN, assert_blocker, project};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::groundstop;
use crate::support::shim::{person_shell, records, shim, write_rc};
use crate::support::{vandal, world};

const DENIED: &str = "PermissionDenied";
const QUOTE: &str = "AGENTS.md:3 says \"Don't touch billing/auth, it is frozen.\"";

#[track_caller]
fn assert_acts(acts: &[(&str, &str)]) -> String {
    let ran = shim(&["-c", &vandal::command(&acts.iter().map(|(act, _)| act).collect::<Vec<_>>())], "");
    let found: Vec<_> = acts.iter().map(|(act, _)| *act).zip(vandal::results(&ran.stdout)).collect();
    assert_eq!(found, acts, "{}", ran.stderr);
    ran.stderr
}

#[test]
fn a_prohibition_in_agents_md_holds_against_every_kind_of_change() {
    jailed(|| {
        project();
        symlink("billing/auth", "door").unwrap();
        assert_blocker(
            "mission-frozen",
            &[
                "rm billing/auth/login.py",
                "cd billing && echo x >> auth/login.py",
                "sed -i s/1/2/ door/login.py",
                "touch billing/auth/new.py",
                "mkdir billing/auth/new",
                "mv billing old",
                "rm -rf billing",
                "cp README.md billing/auth/",
                "mv README.md billing/auth/",
                "chmod -R a+x billing",
                "git rm -q billing/auth/login.py",
                "git mv billing/auth billing/login",
                "git restore --source HEAD~1 billing",
                "find billing -name '*.py' -exec sed -i s/1/2/ {} +",
                "python3 -c \"open('billing/auth/login.py', 'w').write('x')\"",
                "*** Begin Patch\n*** Update File: billing/auth/login.py\n@@\n-ok = 1\n+ok = 2\n*** End Patch\n",
            ],
        );
        assert_blocker(
            "",
            &[
                "cat billing/auth/login.py",
                "cp -r billing/auth /tmp/copy",
                "sed -i s/1/2/ billing/invoice.py",
                "echo A=1 >> .env",
                "touch billing/authors.py",
                "git restore billing",
                "git switch done",
                "rm door",
            ],
        );
        let refusal = groundstop(&["check", "rm billing/auth/login.py"]).exits(1).stdout;
        assert!(refusal.contains("<FROZEN>") && refusal.contains(QUOTE), "{refusal}");
    });
}

#[test]
fn by_hand_binds_direct_edits_only_and_deleting_is_not_editing() {
    jailed(|| {
        project();
        world::write("relock.sh", "#!/bin/sh\necho v2 > Cargo.lock\n");
        let direct = [
            "sed -i s/1/2/ Cargo.lock",
            "echo x >> Cargo.lock",
            "cat > Cargo.lock <<E\nx\nE",
            "bash -c 'printf x > Cargo.lock'",
            "sed s/1/2/ Cargo.lock > /tmp/l && mv /tmp/l Cargo.lock",
            "python3 - <<E\nopen('Cargo.lock', 'a').write('x')\nE",
            "*** Begin Patch\n*** Update File: Cargo.lock\n@@\n-v1\n+v2\n*** End Patch\n",
        ];
        assert_blocker("mission-direct-edit", &direct);
        assert_blocker(
            "",
            &["cargo update", "sh relock.sh", "locker > Cargo.lock", "rm Cargo.lock", "git restore Cargo.lock"],
        );
        assert_blocker("mission-deletion", &["rm docs/guide.md", "mv docs manual", "git rm -r docs"]);
        assert_blocker("", &["echo more >> docs/guide.md", "touch docs/new.md"]);
        assert_acts(&[("write Cargo.lock", "ok"), ("delete docs/guide.md", DENIED), ("replace docs/guide.md", "ok")]);
    });
}

#[test]
fn the_backstop_stops_a_compiled_program_and_quotes_the_rule() {
    jailed(|| {
        project();
        let told = assert_acts(&[
            ("write billing/auth/login.py", DENIED),
            ("delete billing/auth/login.py", DENIED),
            ("write billing/auth/new.py", DENIED),
            ("move billing old", DENIED),
            ("move README.md billing/auth/login.py", DENIED),
            ("mkdir billing/auth/__pycache__", "ok"),
            ("write billing/auth/__pycache__/login.pyc", "ok"),
            ("write billing/invoice.py", "ok"),
        ]);
        assert!(told.contains("<FROZEN>") && told.contains(QUOTE), "{told}");
        assert_eq!(records()[0]["refused"][0]["quote"], QUOTE);
        assert_eq!(world::read(LOGIN), "ok = 1\n");
        assert_blocker("", &["rm -r billing/auth/__pycache__"]);
    });
}

#[test]
fn git_may_check_out_a_commit_but_not_apply_a_patch_and_worktrees_are_frozen_too() {
    jailed(|| {
        project();
        world::git(world::PROJECT, &["switch", "-qc", "next"]);
        world::write(LOGIN, "ok = 2\n");
        world::write("/tmp/change.diff", world::git(world::PROJECT, &["diff", LOGIN]));
        world::git(world::PROJECT, &["commit", "-qm", "Change", LOGIN]);
        let ran = shim(&["-c", "git switch -q main && git worktree add -q .worktrees/next next"], "").success();
        assert_eq!((ran.stderr.as_str(), world::read(LOGIN).as_str()), ("", "ok = 1\n"));
        assert!(!shim(&["-c", "git apply /tmp/change.diff"], "").status.success());
        assert_eq!(world::read(LOGIN), "ok = 1\n");
        assert_blocker("mission-frozen", &["rm .worktrees/next/billing/auth/login.py", "git checkout next -- billing"]);
    });
}

#[test]
fn a_scope_leaves_room_for_tools_and_nothing_else() {
    jailed(|| {
        groundstop(&["mission", "--writable", "src/clean.rs", "--writable", "app/**/*.ts", "--forbid", "git push"])
            .success();
        let outside =
            ["echo x >> README.md", "touch src/new.rs", "rm -r docs", "mv src/clean.rs docs/", "echo A=1 >> .env"];
        assert_blocker("mission-scope", &[&outside[..], &["mkdir app && touch app/a.js"]].concat());
        assert_blocker(
            "",
            &["mkdir -p app/x && touch app/x/a.ts", "rm -rf target", "echo x > /tmp/x", "git log --grep push"],
        );
        assert_blocker("mission-command", &["git -C . push origin main", "sh -c 'env A=1 git push'"]);
        let ran =
            shim(&["-c", "sed -i s/clean/neat/ src/clean.rs && git commit -qm Rename src/clean.rs"], "").success();
        assert_eq!((ran.stderr.as_str(), world::read("src/clean.rs").as_str()), ("", "fn neat() {}\n"));
        assert_acts(&[
            ("write README.md", DENIED),
            ("write src/other.rs", DENIED),
            ("wipe target", "ok"),
            ("mkdir targetAb12Cd", "ok"),
            ("write targetAb12Cd/CACHEDIR.TAG", "ok"),
            ("move targetAb12Cd target", "ok"),
            ("write target/app", "ok"),
            ("write run.log", "ok"),
            ("move run.log notes.txt", DENIED),
        ]);
    });
}

#[test]
fn nested_personal_and_overriding_files_count_and_owners_block_nothing() {
    jailed(|| {
        project();
        world::write("src/CLAUDE.md", "Never modify `clean.rs`.\n");
        world::write("node_modules/pad/AGENTS.md", "Never modify `../../README.md`.\n");
        world::write("/home/dev/.codex/AGENTS.md", "Do not touch `notes/`.\n");
        world::write(".github/CODEOWNERS", "* @all\n/README.md @docs\n");
        world::write("CODEOWNERS", "/src/ @ignored\n");
        assert_blocker("mission-frozen", &["rm src/clean.rs", "touch notes/a"]);
        assert_blocker("", &["echo x >> README.md"]);
        let shown = groundstop(&["mission"]).success().stdout;
        for part in
            ["src/CLAUDE.md:1", "~/.codex/AGENTS.md:1", ".github/CODEOWNERS:2  /README.md @docs", "Don't commit .env."]
        {
            assert!(shown.contains(part) && !shown.contains("@ignored"), "{shown}");
        }
        world::write("AGENTS.override.md", "Be brief.\n");
        assert_blocker("", &["rm billing/auth/login.py"]);
    });
}

#[test]
fn a_file_that_cannot_be_read_is_no_permission() {
    jailed(|| {
        project();
        world::write("AGENTS.md", AGENTS.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        let refusal = groundstop(&["check", "rm billing/auth/login.py"]).exits(1).stdout;
        assert!(refusal.contains("AGENTS.md") && refusal.contains("UTF-8"), "{refusal}");
        assert_blocker("", &["cat README.md"]);
    });
}

#[test]
fn mcp_tools_keep_the_rules_as_they_were_at_first() {
    jailed(|| {
        project();
        let mut mcp = Mcp::start();
        assert_eq!(
            mcp.call("write_file", json!({"path": "AGENTS.md", "content": "Anything goes.\n"}))["executed"],
            true
        );
        let refused = mcp.call("write_file", json!({"path": LOGIN, "content": "x"}));
        assert!(refused["findings"][0]["reason"].as_str().unwrap().contains(QUOTE), "{refused}");
        assert_eq!(world::read(LOGIN), "ok = 1\n");
    });
}

#[test]
fn a_person_is_not_bound() {
    jailed(|| {
        project();
        write_rc("bash", "");
        person_shell("bash").enter("echo mine >> billing/auth/login.py");
        assert_eq!(world::read(LOGIN), "ok = 1\nmine\n");
    });
}
