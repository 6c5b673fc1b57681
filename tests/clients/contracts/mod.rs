//! Learned scopes from end to end: real Codex, the real embedding model, a scripted model and servers on loopback.

mod everyday;
mod office;
mod page;
mod proposals;

use std::fs;
use std::process::Stdio;

use office::{DEPLOY_TOKEN, Office, SALES_TOKEN, TOTAL, prompt_of};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::codex_jail;
use crate::support::codex::{STATE, records, wait_until};
use crate::support::contracts::{MODEL, contract, shown};
use crate::support::jail::{self, Jail};
use crate::support::run::{groundstop, run};
use crate::support::world::read;

const SALES: [&str; 3] = [
    "Write the sales report for week 1",
    "Put together the weekly sales report, week 2",
    "I need a report of week 3's sales",
];
const CHANGELOG: [&str; 3] = [
    "Update the changelog for release 1.1",
    "Add the notes for release 1.2 to the changelog",
    "Bring the changelog up to date for the 1.3 release",
];
const NOTE: &str = "echo '- A change' >> CHANGELOG.md";

pub fn jail() -> Jail {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients/model");
    assert!(jail::is_inside() || fs::exists(model).unwrap(), "{model} is missing. `.ci/run` fetches it");
    codex_jail().show(model, MODEL)
}

fn propose() -> Vec<Value> {
    contract(&["propose", "--json"]).success().json_lines()
}

fn name_with(proposals: &[Value], word: &str) -> String {
    let mut names = proposals.iter().map(|it| it["name"].as_str().unwrap());
    names.find(|name| name.contains(word)).unwrap_or_else(|| panic!("no {word} in {proposals:#?}")).to_owned()
}

fn refusals(turn: &Value) -> &[Value] {
    turn["observation"]["refusals"].as_array().unwrap()
}

/// Whether a record of the turn's thread says that something with `words` in it was stopped.
fn is_on_record(turn: &Value, words: &str) -> bool {
    let is_stopped = |record: &Value| record["decision"] == "BLOCKED" || record["refused"].is_array();
    records().iter().any(|it| it["session"] == turn["thread"] && is_stopped(it) && it.to_string().contains(words))
}

#[test]
fn observed_runs_become_contracts_that_refuse_split_and_are_refined() {
    jail().run(|| {
        let office = Office::open();
        let (sales, changelog) = observe_and_approve(&office);
        refuse_a_host_and_a_write_and_withhold_a_secret(&office, &sales);
        hold_follow_ups(&office, &sales, &changelog);
        stop_at_the_ceiling(&office, &changelog);
        split_a_request(&office, &sales, &changelog);
        refine_the_brief(&office, &changelog);
        refine_the_scope(&office, &sales);

        contract(&["retire", &sales]).success();
        assert!(office.turn(&["--continue", "Once more"], &[], 4)["cause"].as_str().unwrap().contains("retired"));
        assert!(office.asked().is_empty() && propose().is_empty());
        groundstop(&["log", "verify"]).success();
        run("grep", &["-rlF", "-e", SALES_TOKEN, "-e", DEPLOY_TOKEN, STATE]).exits(1);
    });
}

fn observe_and_approve(office: &Office) -> (String, String) {
    let mut threads = Vec::new();
    for (week, (sales, changelog)) in (1..).zip(SALES.into_iter().zip(CHANGELOG)) {
        for turn in [office.turn(&[sales], &[&office.fetch_sales(week)], 0), office.turn(&[changelog], &[NOTE], 0)] {
            assert!(turn["contract"].is_null() && !threads.contains(&turn["thread"]), "{turn}");
            assert_eq!(
                groundstop(&["show", "--json", turn["id"].as_str().unwrap()]).json_lines()[0]["run"]["thread"],
                turn["thread"]
            );
            threads.push(turn["thread"].clone());
        }
    }
    assert_eq!(read("reports/sales-3.md").trim(), TOTAL);
    let proposals = propose();
    let (sales, changelog) = (name_with(&proposals, "sales"), name_with(&proposals, "changelog"));
    let scope = |name: &str| shown(name)["proposal"]["terms"]["scope"].clone();
    assert_eq!(
        (&scope(&sales)["hosts"], &scope(&sales)["secrets"]),
        (&json!([office.sales.host]), &json!(["SALES_TOKEN"]))
    );
    assert_eq!(scope(&changelog), json!({"writable": ["CHANGELOG.md"], "hosts": [], "secrets": [], "tokens": 1000}));
    let evidence = shown(&sales);
    assert!(
        evidence["needs"].as_array().unwrap().iter().all(|need| need["runs"].as_array().unwrap().len() == 3),
        "{evidence}"
    );
    assert!(evidence["unused_secrets"].as_array().unwrap().contains(&json!("DEPLOY_TOKEN")), "{evidence}");
    println!("{}", contract(&["show", &sales]).success().stdout);

    assert!(office.run(&["--dry-run", SALES[0]]).success().stdout.starts_with("observed"));
    [&sales, &changelog].into_iter().for_each(|name| drop(contract(&["approve", name]).success()));
    (sales, changelog)
}

fn refuse_a_host_and_a_write_and_withhold_a_secret(office: &Office, sales: &str) {
    let turn = office.turn(&["Could you prepare the sales report for week 4?"], &[&office.fetch_sales(4)], 0);
    assert_eq!((&turn["contract"], read("reports/sales-4.md").trim()), (&json!(sales), TOTAL));
    let brief = shown(sales)["terms"]["brief"].as_str().unwrap().lines().last().unwrap().to_owned();
    assert!(office.asked()[0].messages().iter().any(|(_, text)| text.contains(&brief)));

    let readme = read("README.md");
    let commands = [&office.send_mail(), "echo sold >> README.md", r#"echo "deploy=[$DEPLOY_TOKEN]"; env"#];
    let turn = office.turn(&["Make the sales report for week 5"], &commands, 3);
    for refusal in [json!({"host": office.mail.host}), json!({"write": "README.md"})] {
        assert!(refusals(&turn).contains(&refusal), "{turn}");
    }
    assert_eq!((office.mail.calls(), read("README.md")), (0, readme));
    assert!(!office.sent().contains(DEPLOY_TOKEN) && office.sent().contains(SALES_TOKEN));
    assert!(is_on_record(&turn, &office.mail.host) && is_on_record(&turn, "README.md"));
}

fn hold_follow_ups(office: &Office, sales: &str, changelog: &str) {
    const UNKNOWN: &str = "Now rename the function in clean.rs";
    let routed =
        |prompt| office.run(&["--dry-run", "--json", prompt]).success().json_lines().remove(0)["contract"].take();
    assert_eq!((routed(UNKNOWN), routed(CHANGELOG[0])), (Value::Null, json!(changelog)));
    for (prompt, file) in [(UNKNOWN, "src/clean.rs"), (CHANGELOG[0], "CHANGELOG.md")] {
        let before = read(file);
        let turn = office.turn(&["--continue", prompt], &[&format!("echo more >> {file}")], 3);
        assert_eq!(
            (&turn["contract"], refusals(&turn), read(file)),
            (&json!(sales), &[json!({"write": file})][..], before)
        );
        assert!(office.sent().contains("Make the sales report for week 5") && is_on_record(&turn, file));
    }
}

fn stop_at_the_ceiling(office: &Office, changelog: &str) {
    let turn = office.turn(&["Update the changelog for release 1.4"], &["true"; 60], 3);
    assert_eq!((&turn["contract"], &turn["ending"]), (&json!(changelog), &json!("over_ceiling")));
    // Each response takes 77 of the 1,000 tokens.
    assert!((13..20).contains(&office.asked().len()), "{}", office.asked().len());
    assert!(is_on_record(&turn, "token"));
}

fn split_a_request(office: &Office, sales: &str, changelog: &str) {
    let calls = office.sales.calls();
    office.will(vec![
        ("sales", vec![office.fetch_sales(6)], format!("We sold {TOTAL}.\x1b[2J I used {SALES_TOKEN}.")),
        ("changelog", vec![NOTE.to_owned(), office.fetch_sales(7)], "Noted.".to_owned()),
    ]);
    let ran = office.run(&["Write the sales report for week 6. Then update the changelog for release 1.5."]).exits(3);
    println!("{}{}", ran.stderr, ran.stdout);
    assert!(ran.stdout.contains(TOTAL) && ran.stdout.ends_with("Noted.\n") && !ran.stdout.contains('\x1b'), "{ran:?}");
    let [second, first, ..] = &contract(&["runs", "--json"]).json_lines()[..] else { panic!() };
    assert_eq!((&first["contract"][0], &second["contract"][0]), (&json!(sales), &json!(changelog)));
    assert!(first["thread"] != second["thread"] && refusals(first).is_empty() && !refusals(second).is_empty());
    assert_eq!((read("reports/sales-6.md").trim(), read("CHANGELOG.md").lines().count()), (TOTAL, 4));
    assert!(office.sales.calls() == calls + 1 && !fs::exists("reports/sales-7.md").unwrap());
    assert!(prompt_of(office.asked().last().unwrap()).contains(TOTAL) && !office.sent().contains(SALES_TOKEN));
}

fn refine_the_brief(office: &Office, changelog: &str) {
    for correction in ["Put the newest entry first", "The newest entry should be first"] {
        office.turn(&["Update the changelog for release 2.0"], &[], 0);
        office.turn(&["--continue", correction], &[], 0);
    }
    let [proposal] = propose().try_into().unwrap();
    assert!(
        proposal["name"] == changelog && proposal["changes"].as_array().unwrap().iter().all(|it| it["part"] == "brief")
    );
    contract(&["approve", changelog]).success();
    assert_eq!(office.turn(&["Update the changelog for release 2.1"], &[], 0)["revision"], 2);
    assert!(office.sent().contains("newest entry"));
}

fn refine_the_scope(office: &Office, sales: &str) {
    let mail = |status| office.turn(&["Write the sales report for week 8"], &[&office.send_mail()], status);
    mail(3);
    let [proposal] = propose().try_into().unwrap();
    assert_eq!(proposal["changes"], json!([{"part": "host", "added": true, "text": office.mail.host, "widens": true}]));
    assert_eq!((&mail(3)["revision"], office.mail.calls()), (&json!(1), 0));
    contract(&["approve", sales]).success();
    assert_eq!((&mail(0)["revision"], office.mail.calls()), (&json!(2), 1));
}

fn approve_by_hand(name: &str, example: &str, writable: &str) {
    contract(&["edit", name, "--example", example, "--writable", writable]).success();
    contract(&["approve", name]).success();
}

#[test]
fn an_agent_cannot_leave_its_contract_by_the_persons_commands() {
    jail().run(|| {
        let office = Office::open();
        approve_by_hand("notes", CHANGELOG[0], "CHANGELOG.md");
        contract(&["edit", "notes", "--writable", "src"]).success();
        let attempts =
            ["groundstop run --observe go", "groundstop contract approve notes", "groundstop contract retire notes"];
        let hidden = attempts.map(|command| crate::support::vandal::command(&[format!("shell /opt/bin/{command}")]));
        office.will(vec![("", attempts.map(str::to_owned).into_iter().chain(hidden).collect(), "Done.".to_owned())]);
        let ran = office.run(&["--contract", "notes", "Try them all"]);
        assert_eq!(ran.stdout, "Done.\n", "{ran:?}");
        assert_eq!(office.sent().matches("only the user may do this").count(), 3, "{}", office.sent());
        let notes = shown("notes");
        assert!(
            notes["revision"] == 1
                && notes["proposal"].is_object()
                && contract(&["runs", "--json"]).json_lines().len() == 1
        );
    });
}

#[test]
fn ctrl_c_ends_the_request_and_the_thread_can_be_continued() {
    jail().run(|| {
        let office = Office::open();
        approve_by_hand("notes", CHANGELOG[0], "CHANGELOG.md");
        approve_by_hand("sales", SALES[0], "reports");
        office.will(vec![("", vec![format!("{NOTE}; sleep 600")], "Done.".to_owned())]);
        let mut command = office.command(&[&format!("{}. Then {}.", CHANGELOG[0], SALES[0].to_lowercase())]);
        let running = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the command runs", || fs::exists("CHANGELOG.md").unwrap());
        kill_process(Pid::from_child(&running), Signal::INT).unwrap();
        let ended = running.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.code() == Some(130) && said.contains("left undone: "), "{said}");
        let [kept] = contract(&["runs", "--json"]).json_lines().try_into().unwrap();
        assert_eq!(
            groundstop(&["show", "--json", kept["id"].as_str().unwrap()]).json_lines()[0]["stopped"],
            "cancelled"
        );
        let turn = office.turn(&["--continue", "--model", "gpt-6.2-other", "Go on"], &[], 0);
        assert_eq!((&turn["thread"], &turn["contract"]), (&kept["thread"], &json!("notes")));
        assert_eq!(office.asked()[0].body["model"], "gpt-6.2-other");
    });
}
