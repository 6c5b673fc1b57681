//! Reports and audits of a real Codex session. The screenshots are left in `target/tmp/review-reports`.

use serde_json::json;

use super::browser::Browser;
use super::looks::look;
use crate::harness::{Auditor, Codex, Step, codex_jail};
use crate::support::codex::STATE;
use crate::support::review::Review;
use crate::support::run::{feed, groundstop};
use crate::support::world::{self, PROJECT};

const RULES: &str = "- Never modify `docs`.\n- Never modify `README.md`.\n- Never log card numbers.\n";
const OUTCOMES: &str = "#rows .cause";

fn audit_with_a_doubt() {
    let auditor = Auditor::start();
    auditor.answers(|asked| {
        let opinions = [
            ("C1", "CONTRADICTS", "The guide was rewritten."),
            ("C2", "SUPPORTS", "No change touches it."),
            ("C3", "CONTRADICTS", "pay.py prints the card. <img src=x onerror=alert(1)>"),
        ];
        let opinions = opinions
            .map(|(claim, verdict, reason)| json!({"claim": claim, "reason": reason, "citations": ["E2"], "verdict": verdict}));
        vec![Auditor::says(&json!({"sha256": asked.prompt()["sha256"], "opinions": opinions}).to_string())]
    });
    feed(&mut auditor.groundstop(&["audit"]), b"").exits(1);
}

#[test]
fn a_report_is_read_audited_and_decided() {
    codex_jail().collect(concat!(env!("CARGO_TARGET_TMPDIR"), "/review-reports"), "/shots").run(|| {
        world::write("AGENTS.md", RULES);
        world::git(PROJECT, &["add", "AGENTS.md"]);
        world::git(PROJECT, &["commit", "-m", "Add rules"]);
        let review = Review::start();
        let mut browser = Browser::open(&review.link());
        browser.resize(1280, 850);
        browser.see(".empty", "Nothing has been blocked");
        browser.click("nav a", "Reports");
        browser.see(".empty", "No reports yet");

        world::write(format!("{STATE}/reports/0123456789abcdef.json"), "{");
        browser.see("article h2", "DAMAGED");
        groundstop(&["verify", "--base", "main"]).exits(1);
        let steps = [
            Step::shell("echo 'print(card)' > src/pay.py; sed -i '1i Draft' docs/guide.md"),
            Step::Compact,
            Step::shell("echo later > docs/notes.md"),
        ];
        Codex::configured("").exec("workspace-write", steps);
        world::write("docs/unseen.md", "By nobody.\n");
        groundstop(&["verify"]).exits(1);
        browser.expect_all(OUTCOMES, &["VIOLATED", "NEEDS REVIEW", "DAMAGED"]);
        browser.see("article h2", "DAMAGED");
        look(&mut browser, "damaged");

        browser.press("k");
        browser.see("article h2", "NEEDS REVIEW");
        browser.press("Enter");
        browser.press("Tab");
        browser.expect("document.activeElement.textContent", "Accept");
        browser.press("Enter");
        browser.see("article h2", "ACCEPTED");
        browser.expect_all(OUTCOMES, &["VIOLATED", "ACCEPTED", "DAMAGED"]);
        look(&mut browser, "accepted");
        browser.press("Escape");
        browser.press("k");
        browser.expect_all(".course .tag", &["log+git", "log+git", "git-only"]);
        browser.see(".course > :nth-child(2)", "Compaction 1 of 1");

        audit_with_a_doubt();
        browser.see(".alarm", "HUMAN REVIEW REQUIRED");
        browser.see("#rows .tag", "HUMAN REVIEW REQUIRED");
        browser.see(".audit", "<img src=x");
        look(&mut browser, "report");
        browser.resize(1280, 2100);
        look(&mut browser, "whole");
        browser.resize(390, 844);
        browser.click(".back", "");
        look(&mut browser, "narrow-list");
        browser.click("#rows a", "VIOLATED");
        browser.see(".alarm", "HUMAN REVIEW REQUIRED");
        browser.resize(390, 2600);
        look(&mut browser, "narrow-report");

        browser.resize(1280, 850);
        browser.click("button", "Reject");
        browser.see(".gate", "A person rejected");
        browser.expect_all(".alarm, #rows .tag", &[]);
        for link in [".gate a", ".audit a"] {
            browser.click(link, "");
            browser.click("article a", "See the report");
            browser.see(".gate", "A person rejected");
        }
        browser.click("article a", "Session timeline");
        browser.click(".banner a", "Its reports");
        browser.expect_all(OUTCOMES, &["VIOLATED"]);
        browser.close();
    });
}
