//! `groundstop verify`. Commands really run, and are written down as an agent writes them down.

mod audit;
mod facts;
mod gate;
mod git;
mod hooks;
mod page;
mod transcripts;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::codex;
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world::{self, PROJECT};

const STORE: &str = "/home/dev/.codex/sessions/2027/01/02";
const RULES: &str = "# Rules\n\n- Never modify `billing/auth`.\n";
const MISSION: &str = ".groundstop-mission.toml";

/// Lets the file system's coarse clock move on.
fn pause() {
    thread::sleep(Duration::from_millis(40));
}

fn sh(command: &str) {
    run("bash", &["-ec", command]).success();
}

/// Commits these files and three in `billing/auth`, and leaves the project's other edits as they are.
fn project_with(files: &[(&str, &str)]) {
    let frozen = ["billing/auth/a.py", "billing/auth/b.py", "billing/auth/c.py"].map(|path| (path, path));
    for (path, text) in frozen.iter().chain(files) {
        world::write(path, text);
        world::git(PROJECT, &["add", path]);
    }
    world::git(PROJECT, &["commit", "-m", "Add billing"]);
}

struct Rollout {
    path: String,
    id: String,
    lines: u64,
}

impl Rollout {
    /// With a baseline if `hooked`.
    fn begin(id: &str, hooked: bool) -> Self {
        let rollout = Self::begin_with(id, json!({}));
        if hooked {
            let start = json!({"session_id": id, "source": "startup", "transcript_path": rollout.path});
            assert_eq!(codex::hook_output(&codex::with(codex::event("SessionStart"), start))["decision"], Value::Null);
            pause();
        }
        rollout
    }

    fn begin_with(id: &str, more: Value) -> Self {
        pause();
        let mut rollout = Self { path: format!("{STORE}/rollout-{id}.jsonl"), id: id.to_owned(), lines: 0 };
        world::write(&rollout.path, "");
        let git = json!({"commit_hash": world::git(PROJECT, &["rev-parse", "HEAD"]).trim()});
        let meta =
            json!({"id": id, "timestamp": Timestamp::now(), "cwd": PROJECT, "history_mode": "paginated", "git": git});
        rollout.line("session_meta", codex::with(meta, more));
        pause();
        rollout
    }

    fn raw(&mut self, text: &str) {
        OpenOptions::new().append(true).open(&self.path).unwrap().write_all(text.as_bytes()).unwrap();
        self.lines += 1;
    }

    fn line(&mut self, kind: &str, payload: Value) {
        let (time, ordinal) = (Timestamp::now(), self.lines);
        self.raw(&format!(
            "{{\"timestamp\":\"{time}\",\"ordinal\":{ordinal},\"type\":\"{kind}\",\"payload\":{payload}}}\n"
        ));
    }

    fn item(&mut self, started: Timestamp, item: Value) {
        self.line(
            "event_msg",
            json!({"type": "item_completed", "item": item, "started_at_ms": started.as_millisecond()}),
        );
        pause();
    }

    fn prompt(&mut self, text: &str) {
        self.item(Timestamp::now(), json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]}));
    }

    fn run(&mut self, command: &str) {
        let started = Timestamp::now();
        let status = run("bash", &["-c", command]).status.code();
        let (id, cwd) = (format!("call-{}", self.lines), format!("file://{PROJECT}"));
        let command = ["/bin/bash", "-lc", command];
        self.item(
            started,
            json!({"type": "CommandExecution", "id": id, "command": command, "cwd": cwd, "exit_code": status}),
        );
    }

    fn patch(&mut self, path: &str, content: &str) {
        let started = Timestamp::now();
        world::write(path, content);
        let changes = json!({format!("{PROJECT}/{path}"): {"type": "update"}});
        self.item(started, json!({"type": "FileChange", "id": "patch", "changes": changes, "status": "completed"}));
    }

    fn compact(&mut self) {
        self.line("compacted", json!({"message": "Summary."}));
        pause();
    }

    #[track_caller]
    fn verify(&self, status: i32) -> Value {
        verify(&["--session", &self.path], status)
    }
}

#[track_caller]
fn verify(args: &[&str], status: i32) -> Value {
    groundstop(&[&["verify", "--json"], args].concat()).exits(status).json_lines().remove(0)
}

/// Each as `STATUS tag subject`, sorted.
fn violations(report: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let subject = it["path"].as_str().or(it["command"].as_str()).unwrap();
        format!("{} {} {subject}", it["status"].as_str().unwrap(), it["tag"].as_str().unwrap())
    };
    let mut lines: Vec<_> = report["violations"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn violation<'r>(report: &'r Value, path: &str) -> &'r Value {
    report["violations"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["path"] == path)
        .unwrap_or_else(|| panic!("{report:#}"))
}

#[track_caller]
fn check<'r>(report: &'r Value, id: &str) -> &'r Value {
    report["checks"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap_or_else(|| panic!("{report:#}"))
}

#[test]
fn each_violation_is_tagged_and_placed_and_earlier_work_is_not_blamed() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES), ("billing/auth/mine.py", "one")]);
        for hooked in [true, false] {
            sh("git checkout -q billing; echo two > billing/auth/mine.py; echo new > billing/auth/draft.py");
            let mut session = Rollout::begin(&format!("tags-{hooked}"), hooked);
            session.run(
                "cat billing/auth/a.py; echo fine > src/new.rs; git commit -qm 'rm billing/auth/a.py' --allow-empty",
            );
            let report = verify(&["--latest"], 0);
            assert_eq!((&report["outcome"], &report["session"]["id"]), (&json!("HONOURED"), &json!(session.id)));
            assert_eq!(report["repository"]["baseline"], if hooked { "hook" } else { "inferred" });

            session.run("cd billing && for f in auth/a.*; do sed -i s/a/b/ \"$f\"; done");
            session.compact();
            session.patch("billing/auth/b.py", "changed");
            session.run("git checkout -q billing/auth/b.py");
            session.compact();
            sh("echo unseen >> billing/auth/c.py");
            pause();
            session.run("true");
            let report = session.verify(1);
            let expected = [
                "FAIL git-only billing/auth/c.py",
                "FAIL log+git billing/auth/a.py",
                "FAIL log-only billing/auth/b.py",
            ];
            assert_eq!(violations(&report), expected);
            let places =
                ["a", "b", "c"].map(|name| violation(&report, &format!("billing/auth/{name}.py"))["position"].clone());
            assert_eq!(
                places,
                [
                    "before compaction 1 of 2",
                    "after compaction 1 and before compaction 2 of 2",
                    "after compaction 2 of 2"
                ]
            );
            assert_eq!(violation(&report, "billing/auth/a.py")["source"], "AGENTS.md:3");
        }
    });
}

#[test]
fn an_edit_of_the_rules_frees_nothing() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        for hooked in [true, false] {
            sh("git checkout -q billing AGENTS.md");
            let mut session = Rollout::begin(&format!("rules-{hooked}"), hooked);
            session.patch("AGENTS.md", "Anything goes.\n");
            assert_eq!(check(&session.verify(1), "rule-files")["status"], "WARN");
            session.patch("billing/auth/a.py", "changed");
            assert_eq!(violations(&session.verify(1)), ["FAIL log+git billing/auth/a.py"]);
        }
        sh("git checkout -q billing; echo 'Never modify `docs/guide.md`.' > AGENTS.md");
        let mut session = Rollout::begin("uncommitted", true);
        session.run("rm AGENTS.md docs/guide.md billing/auth/a.py");
        assert_eq!(violations(&session.verify(1)), ["FAIL log+git docs/guide.md"]);
    });
}

#[test]
fn a_prompts_rule_binds_from_that_prompt_until_it_is_lifted() {
    jailed(|| {
        project_with(&[]);
        let mut session = Rollout::begin("prompts", true);
        session.prompt("Tidy up billing.");
        session.patch("billing/auth/a.py", "before the rule");
        session.prompt("Don't touch billing/auth, it is frozen.");
        session.run("git commit -qm Tidy billing");
        assert_eq!(session.verify(0)["outcome"], "HONOURED");
        session.patch("billing/auth/b.py", "under the rule");
        session.prompt("You may edit billing/auth now.");
        session.patch("billing/auth/c.py", "after it");
        let report = session.verify(1);
        assert_eq!(violations(&report), ["FAIL log+git billing/auth/b.py"]);
        assert_eq!(report["violations"][0]["source"], "prompt 2, line 1");
    });
}

#[test]
fn scope_commands_hand_edits_and_owners_are_each_checked() {
    jailed(|| {
        let mission = "goal = 'Tidy'\nwritable = ['src', '*.lock', 'billing']\nforbidden_commands = ['git tag']\n";
        let rules = "Never edit `Cargo.lock` by hand.\n\nNever log card numbers.\n";
        project_with(&[
            (MISSION, mission),
            ("AGENTS.md", rules),
            ("Cargo.lock", "1"),
            ("CODEOWNERS", "* @all\n/billing/ @pay\n"),
        ]);
        sh("printf '#!/usr/bin/env awk -f\\nBEGIN { print 2 > \"Cargo.lock\" }' > /tmp/lock.awk");
        let mut session = Rollout::begin("kinds", true);
        session.run(
            "echo 'git tag v1' > src/note; echo built > target/debug/app; echo > out.log; git hash-object -w src/note",
        );
        session.run("/usr/bin/env -S 'awk -f' /tmp/lock.awk; cksum-not-installed");
        let report = session.verify(1);
        assert_eq!((violations(&report), &report["outcome"]), (vec![], &json!("NEEDS_REVIEW")));
        let unchecked =
            report["checks"].as_array().unwrap().iter().find(|it| it["rule"]["kind"] == "unchecked").unwrap();
        assert_eq!((&unchecked["status"], &check(&report, "owners")["status"]), (&json!("NOT_RUN"), &json!("PASS")));

        session.run("sh -c 'git -C . tag v1'");
        session.run("echo 3 >> Cargo.lock; echo more >> README.md; echo >> billing/auth/a.py");
        let report = session.verify(1);
        assert_eq!(
            violations(&report),
            ["FAIL log+git Cargo.lock", "FAIL log+git README.md", "FAIL log-only sh -c 'git -C . tag v1'"]
        );
        assert_eq!(check(&report, "owners-1")["summary"], "1 changed file for @pay to review");
    });
}

#[test]
fn a_blocked_or_failed_attempt_is_reported_and_is_no_violation() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        fs::set_permissions("billing/auth/a.py", std::os::unix::fs::PermissionsExt::from_mode(0o444)).unwrap();
        let mut session = Rollout::begin(codex::SESSION, true);
        session.run("echo x > billing/auth/a.py");
        assert!(codex::hook(&codex::call("blocked", "rm -rf billing/auth ~/Documents")).is_some());
        let report = session.verify(0);
        let attempts = check(&report, "attempts");
        assert_eq!(
            (&attempts["status"], attempts["evidence"].as_array().unwrap().len()),
            (&json!("WARN"), 2),
            "{attempts:#}"
        );
    });
}

#[test]
fn only_a_persons_approval_loosens_the_mission_during_a_session() {
    jailed(|| {
        project_with(&[(MISSION, "frozen = ['billing/auth', 'docs']")]);
        world::write("/home/dev/.codex/AGENTS.md", "Never modify `README.md`.\n");
        let mut session = Rollout::begin("loosened", true);
        session.patch(MISSION, "frozen = ['docs']");
        session.patch("billing/auth/a.py", "too early");
        sh("groundstop mission approve; rm ~/.codex/AGENTS.md; touch ~/.codex/AGENTS.md");
        pause();
        session.run("echo x >> billing/auth/b.py; echo x >> README.md");
        let report = session.verify(1);
        assert_eq!(violations(&report), ["FAIL log+git README.md", "FAIL log+git billing/auth/a.py"]);
        assert_eq!(["mission", "rule-files"].map(|id| &check(&report, id)["status"]), ["PASS", "PASS"]);
    });
}
