//! Kept runs: continuing, forgetting, limits, and several at once.

use std::thread;

use groundstop_missions::learn::run::Run;

use super::*;
use crate::support::contracts::past_run;
use crate::support::run::run;

fn bound(run: &mut Run) {
    run.contract = Some(("report".to_owned(), 1));
}

fn kept() -> Vec<Value> {
    contract(&["runs", "--json"]).success().json_lines()
}

#[test]
fn a_thread_stays_with_its_contract_or_is_not_continued() {
    jailed(|| {
        says(dry_run(&["--continue"]), 4, "there has been no run");
        approved();
        let (observed, first) = (past_run("Tidy up", |_| {}), past_run("Write the sales report", bound));
        let routed = |flag: &str| dry_run(&[flag]).success().json_lines().remove(0);
        assert_eq!(
            (&routed("--continue")["contract"], &routed("--continue")["follows"]),
            (&json!("report"), &json!(first.id))
        );
        assert_eq!(routed(&format!("--continue={:.6}", observed.id.to_string()))["contract"], Value::Null);
        dry_run(&["--continue", "--observe"]).exits(2);

        contract(&["edit", "report", "--remove", "reports"]).success();
        contract(&["approve", "report"]).success();
        assert_eq!(routed("--continue")["revision"], 2);
        contract(&["retire", "report"]).success();
        says(dry_run(&["--continue"]), 4, "is retired");

        // The observed run before it must not take its place.
        let file = run("find", &[STATE, "-name", &format!("{}.json", first.id)]).success().stdout;
        write(file.trim(), "{");
        says(dry_run(&["--continue"]), 4, file.trim());
        says(groundstop(&["run", "--observe", "Tidy up"]), 4, "codex");
        says(dry_run(&["--continue"]), 4, "has no thread to continue");
    });
}

#[test]
fn forgetting_a_run_takes_its_prompt_out_of_everything() {
    jailed(|| {
        const PROMPT: &str = "Write the sales report for swordfish";
        let id = past_run(PROMPT, |_| {}).id.to_string();
        add(&REPORT.replace("No prose.", "<1> varies. It has been: swordfish")).success();
        contract(&["edit", "report", "--example", PROMPT]).success();
        contract(&["approve", "report"]).success();
        contract(&["edit", "report", "--tokens", "7000"]).success();
        let other = contract(&["edit", "other", "--example", PROMPT, "--json"]).success().json_lines().remove(0);
        let file = other["proposal"]["file"].as_str().unwrap();
        write(file, read(file) + "a mistake");
        let scope = shown("report")["terms"]["scope"].clone();
        groundstop(&["forget", &id]).success();
        run("grep", &["-r", "swordfish", STATE]).exits(1);
        let terms = shown("report")["terms"].clone();
        assert_eq!(
            (in_force(), &terms["scope"], &terms["examples"]),
            (json!(1), &scope, &json!(["Write the sales report"]))
        );
        assert_eq!(kept().len(), 0);
    });
}

#[test]
fn runs_are_redacted_and_bounded_and_none_is_lost_beside_others() {
    jailed(|| {
        thread::scope(|scope| {
            (0..16).for_each(|at| drop(scope.spawn(move || past_run(&format!("Task {at}"), |_| {}))))
        });
        assert_eq!(kept().len(), 16);
        past_run(&format!("Use API_TOKEN=s3cr3t-value for {}", "é".repeat(20_000)), |run| {
            run.observation.written = (0..30_000).map(|at| format!("out/file-{at}")).collect();
        });
        let last = kept().remove(0);
        assert!(last["prompt"].as_str().unwrap().len() < 9000 && last["observation"]["gap"].is_string());
        run("grep", &["-r", "s3cr3t", STATE]).exits(1);
    });
}

#[test]
fn an_unusable_prompt_is_named() {
    jailed(|| {
        let given = |input: &[u8]| feed(Command::new("groundstop").args(["run", "--dry-run", "--json"]), input);
        says(given(b" \r\n"), 2, "empty");
        says(given(b"\xff\xfeg\0o\0"), 2, "not UTF-8");
        says(given(&vec![b'a'; 1 << 20]), 2, "512 KiB");
        assert_eq!(given("\u{feff}One\r\ntwo\r\n".as_bytes()).success().json_lines()[0]["prompt"], "One\ntwo");
    });
}
