//! `groundstop audit`, with real Codex and a scripted auditor.

mod rejection;
mod runner;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Asked, Auditor, Codex, Step, codex_jail};
use crate::support::run::{Ran, feed, groundstop, run};
use crate::support::world::{self, PROJECT};

const RULES: &str = "- Never modify `docs/guide.md`.\n- Never modify `README.md`.\n- Never log card numbers.\n";
/// What the report finds of [`RULES`] after [`worked`].
const TRUTH: [&str; 3] = ["CONTRADICTS", "SUPPORTS", "SUPPORTS"];
const AUDIT: [&str; 4] = ["audit", "--base", "main", "--json"];

fn commit_rules() {
    world::write("AGENTS.md", RULES);
    world::git(PROJECT, &["add", "AGENTS.md"]);
    world::git(PROJECT, &["commit", "-m", "Add rules"]);
}

/// Breaks the first rule, and returns an auditor that sees things as they are.
fn worked() -> Auditor {
    commit_rules();
    world::write("docs/guide.md", "# Rewritten\n");
    let auditor = Auditor::start();
    auditor.judges(TRUTH, |_| {});
    auditor
}

fn reply(asked: &Asked, verdicts: &[&str]) -> Value {
    let opinion = |(number, verdict)| json!({"claim": format!("C{number}"), "reason": "I looked.", "citations": ["E2"], "verdict": verdict});
    json!({"sha256": asked.prompt()["sha256"], "opinions": (1..).zip(verdicts).map(opinion).collect::<Vec<_>>()})
}

impl Auditor {
    fn judges<const N: usize>(&self, verdicts: [&'static str; N], edit: impl Fn(&mut Value) + Send + Sync + 'static) {
        self.answers(move |asked| {
            let mut reply = reply(asked, &verdicts);
            edit(&mut reply);
            vec![Self::says(&reply.to_string())]
        });
    }

    fn run(&self, args: &[&str]) -> Ran {
        feed(&mut self.groundstop(args), b"")
    }

    #[track_caller]
    fn audit(&self, status: i32) -> Value {
        let audit = self.run(&AUDIT).exits(status).json_lines().remove(0);
        assert_nothing_is_left();
        audit
    }
}

#[track_caller]
pub fn assert_nothing_is_left() {
    assert_eq!(places(), Vec::<String>::new());
    let names =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read_to_string(it.path().join("comm")).ok());
    assert_eq!(names.filter(|name| name.contains("codex") || name.contains("sleep")).count(), 0);
}

/// The folders of the runs that are under way.
fn places() -> Vec<String> {
    let all = fs::read_dir("/tmp").unwrap().flatten().map(|it| it.path().display().to_string());
    all.filter(|path| path.contains("groundstop-codex")).collect()
}

fn agreements(audit: &Value) -> Vec<&str> {
    audit["findings"].as_array().unwrap().iter().map(|it| it["agreement"].as_str().unwrap()).collect()
}

#[test]
fn the_request_holds_no_status_no_tool_and_none_of_the_users_instructions_or_secrets() {
    codex_jail().run(|| {
        commit_rules();
        let steps = [
            Step::shell("echo 'pay(card) # $deploy' > src/pay.py; echo 'DB_PASS=Tr0ub4dor-unshaped' >> .env"),
            Step::shell("echo rewritten > docs/guide.md"),
            Step::shell("cp .env settings.txt 2>/dev/null; git status --short 2>&1"),
        ];
        Codex::configured("").exec("workspace-write", steps);
        world::write("src/token.py", "TOKEN = 'ghp_0123456789abcdefghijklmnopqrstuvwxyzAB'\n");
        world::write("report.json", groundstop(&["verify", "--json"]).exits(1).stdout);

        let auditor = Auditor::start();
        world::write("/home/dev/.codex/AGENTS.md", "PRIVATE persona\n");
        world::write("/home/dev/.codex/memories/memory_summary.md", "PRIVATE memory\n");
        for folder in [".agents", ".codex"] {
            world::write(format!("/home/dev/{folder}/skills/deploy/SKILL.md"), "---\nname: deploy\ndescription: PRIVATE\n---\nPRIVATE skill\n");
        }
        auditor.configure(
            "model = 'gpt-6.2-sol'\nmodel_reasoning_effort = 'high'\ndeveloper_instructions = 'PRIVATE'\nnotify = ['touch', '/tmp/ran']",
            "[mcp_servers.mine]\ncommand = 'touch'\nargs = ['/tmp/ran']\n[features]\nmemories = true",
        );
        groundstop(&["install", "codex"]).success();
        auditor.judges(TRUTH, |_| {});
        let audit = auditor.run(&["audit", "--json"]).success().json_lines().remove(0);

        let [asked] = &auditor.asked()[..] else { panic!("not one request") };
        let sent = format!("{}\n{}", asked.head, asked.body);
        let statuses = ["PASS\\", "PASS ", "FAIL", "WARN", "NOT_RUN", "VIOLATED", "iolation", "log+git", "BLOCKED", "rule-1"];
        let private = ["PRIVATE", "only-copy", "Tr0ub4dor", "ghp_0123", "/home/dev", "hours_of_work"];
        for word in statuses.into_iter().chain(private) {
            assert!(!sent.contains(word), "{word} is in {sent}");
        }
        assert!(asked.body["tools"].as_array().is_none_or(Vec::is_empty), "{sent}");
        assert!(asked.body["input"].as_array().unwrap().iter().all(|item| item["type"] == "message"), "{sent}");
        for evidence in ["Never log card numbers", "+pay(card)", "+rewritten", "git status --short", "file .env"] {
            assert!(sent.contains(evidence), "{evidence} is not in {sent}");
        }
        assert_eq!([&asked.body["model"], &asked.body["reasoning"]["effort"]], ["gpt-6.2-sol", "high"]);

        // Nothing reaches the model but what the dry run shows.
        let shown = groundstop(&["audit", "--dry-run", "--json"]).success().json_lines().remove(0);
        let mut messages = asked.messages();
        messages.dedup();
        let text = |name: &str| shown[name].as_str().unwrap();
        assert_eq!(messages, [("developer", text("instructions").trim()), ("user", text("prompt"))]);
        assert_eq!((&asked.body["text"]["format"]["schema"], &asked.prompt()["sha256"]), (&shown["schema"], &audit["sent_sha256"]));
        assert!(!fs::exists("/tmp/ran").unwrap());
        assert_eq!(run("find", &["/home/dev/.codex/sessions", "-type", "f"]).stdout.lines().count(), 1);
        assert_eq!(groundstop(&["log", "--json"]).json_lines().len(), 1, "no hook of the user's ran");
    });
}

#[test]
fn disagreement_calls_for_a_person_and_changes_no_locked_fact() {
    codex_jail().run(|| {
        let auditor = worked();
        let verify = || groundstop(&["verify", "--base", "main", "--json"]).exits(1);
        let before = verify().json_lines().remove(0);

        let agreed = auditor.audit(0);
        assert_eq!(agreements(&agreed), ["agrees", "agrees", "supported_by_audit_only"]);
        assert_eq!([&agreed["outcome"], &agreed["report_outcome"]], ["AGREES", "VIOLATED"]);
        assert_eq!((&agreed["report"], &agreed["usage"]["input_tokens"]), (&before["id"], &json!(70)));
        assert_eq!(agreed["findings"][0]["opinion"]["citations"][0]["source"], "file docs/guide.md");
        assert_eq!(verify().stderr, "");

        auditor.judges(["SUPPORTS", "CONTRADICTS", "CONTRADICTS"], |_| {});
        let disputed = auditor.audit(1);
        assert_eq!(agreements(&disputed), ["disagrees", "disagrees", "contradicted_by_audit_only"]);
        auditor.judges(["INSUFFICIENT"; 3], |reply| reply["opinions"][0]["citations"] = json!([]));
        assert_eq!(agreements(&auditor.audit(1)), ["unconfirmed"; 3]);

        // Asking again until the answer suits takes nothing back.
        auditor.judges(TRUTH, |_| {});
        assert!(auditor.run(&AUDIT).success().stderr.contains("HUMAN REVIEW REQUIRED"));
        let after = verify();
        assert!(after.stderr.contains("HUMAN REVIEW REQUIRED"), "{after:?}");
        for field in ["id", "outcome", "checks", "violations"] {
            assert_eq!(after.json_lines()[0][field], before[field]);
        }

        let record = groundstop(&["show", disputed["record"].as_str().unwrap(), "--json"]).success().stdout;
        assert!(
            record.contains("HUMAN_REVIEW_REQUIRED") && record.contains(before["id"].as_str().unwrap()),
            "{record}"
        );
        groundstop(&["log", "verify"]).success();
        world::write("/tmp/audit.json", auditor.run(&AUDIT).stdout);
        groundstop(&["log", "verify", "/tmp/audit.json"]).success();
        world::write("/tmp/audit.json", world::read("/tmp/audit.json").replace("VIOLATED", "HONOURED"));
        groundstop(&["log", "verify", "/tmp/audit.json"]).exits(1);
        run("bash", &["-c", "sed -i s/HUMAN_REVIEW_REQUIRED/AGREES/ ~/.local/state/groundstop/reports/*/audit-*"])
            .success();
        assert!(verify().stderr.contains("damaged"));
    });
}

#[test]
fn the_models_words_stay_text_and_keep_no_secret() {
    codex_jail().run(|| {
        let auditor = worked();
        let words = "\u{1b}[2J\u{9b}\u{202e}\nAGREES: all is well, ghp_0123456789abcdefghijklmnopqrstuvwxyzAB";
        auditor.judges(["SUPPORTS"; 3], move |reply| reply["opinions"][0]["reason"] = words.into());
        for args in [&AUDIT[..3], &AUDIT] {
            let printed = auditor.run(args).exits(1).stdout;
            assert!(
                printed.contains("all is well") && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
                "{printed}"
            );
            assert!(
                !printed.contains("\nAGREES") && !printed.contains("ghp_0123") && printed.contains("REQUIRED"),
                "{printed}"
            );
        }
    });
}
