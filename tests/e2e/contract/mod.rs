//! Contracts as files and decisions. What needs Codex or the embedding model is in `tests/clients/contracts`.

mod damage;
mod runs;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::codex::{STATE, call, hook, record_of};
use crate::support::contracts::{contract, shown};
use crate::support::jail::jailed;
use crate::support::review::{Review, values};
use crate::support::run::{Ran, feed, groundstop};
use crate::support::world::{read, write};

const REPORT: &str = r#"version = 1
name = "report"
# Agreed with finance.
brief = """
One table.
No prose."""
examples = ["Write the sales report"]

[scope]
writable = ["reports"]
hosts = ["Sales.Example:443"]
secrets = ["SALES_TOKEN", "./.env"]
tokens = 5000
"#;

fn add(text: &str) -> Ran {
    write("/tmp/report.toml", text);
    contract(&["add", "/tmp/report.toml"])
}

fn approved() {
    add(REPORT).success();
    contract(&["approve", "report"]).success();
}

fn file_of(revision: u32) -> String {
    let history = shown("report")["history"].as_array().unwrap().clone();
    history.iter().find(|step| step["revision"] == revision).unwrap()["file"].as_str().unwrap().to_owned()
}

fn dry_run(more: &[&str]) -> Ran {
    groundstop(
        &[&["run", "--dry-run", "--json", "--embedder", "/tmp/no-model", "Write the sales report"], more].concat(),
    )
}

#[track_caller]
fn in_force() -> Value {
    dry_run(&["--contract", "report"]).success().json_lines()[0]["revision"].clone()
}

#[track_caller]
fn says(ran: Ran, status: i32, words: &str) {
    let ran = ran.exits(status);
    assert!(ran.stderr.contains(words) || ran.stdout.contains(words), "{ran:?}");
}

#[test]
fn a_scope_widens_only_by_approval_and_every_revision_is_kept() {
    jailed(|| {
        says(contract(&[]), 0, "has no contracts");
        add(REPORT).success();
        says(dry_run(&["--contract", "report"]), 4, "is proposed, and not in force");
        says(contract(&["approve", "Report"]), 0, "Revision 1 is in force");
        let decision = shown("report")["history"][0]["decision"].clone();
        assert_eq!(record_of("groundstop contract approve report # revision 1")["id"], decision["record"]);
        assert_eq!(decision["key"], groundstop(&["log", "key", "--json"]).json_lines()[0]["key"]);
        says(contract(&["approve", "report"]), 1, "no change to it is proposed");

        let change = "edit report --host mail.example:25 --writable reports/2027 --remove SALES_TOKEN --tokens 9000";
        let printed = contract(&change.split(' ').collect::<Vec<_>>()).success().stdout;
        let marked: Vec<_> = printed.lines().filter(|line| line.contains("WIDENS")).map(str::trim).collect();
        assert_eq!(marked, ["WIDENS + host    mail.example:25", "WIDENS + tokens  9000"], "{printed}");
        assert_eq!(
            (in_force(), &shown("report")["terms"]["scope"]["hosts"]),
            (json!(1), &json!(["sales.example:443"]))
        );
        says(contract(&[]), 0, "a wider scope is proposed");
        says(contract(&["reject", "report"]), 0, "Revision 1 stays in force");
        assert_eq!(in_force(), 1);

        contract(&["edit", "report", "--writable", "docs"]).success();
        says(contract(&["approve", "report"]), 0, "WIDENS + write   docs");
        assert_eq!((in_force(), &shown("report")["terms"]["scope"]["tokens"]), (json!(3), &json!(5000)));
        says(contract(&["retire", "report"]), 0, "Retired");
        says(dry_run(&["--contract", "report"]), 4, "is retired");
        assert_eq!(dry_run(&[]).success().json_lines()[0]["why"], "no_contracts");
        for (revision, status) in (1..).zip(["approved", "rejected", "approved", "retired"]) {
            let text = contract(&["show", "report", &format!("--toml={revision}")]).success().stdout;
            assert!(
                text.contains(&format!("status = \"{status}\"")) && text.contains("# Agreed with finance."),
                "{text}"
            );
        }
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn a_mistake_is_reported_by_its_line_however_the_file_was_saved() {
    jailed(|| {
        for saved in [str::to_owned, |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            for (sound, wrong, line, cause) in [
                ("version = 1", "version = 2", 1, "reads version 1"),
                ("\"report\"", "\"../report\"", 2, "a name is"),
                ("examples", "exampels", 7, "unknown field"),
                ("\"reports\"", "\"../other\"", 10, "from the top of the workspace"),
                ("Sales.Example:443", "https://sales.example", 11, "host and its port"),
                ("Sales.Example:443", "*.example:443", 11, "host and its port"),
                ("SALES_TOKEN", "SALES_TOKEN=hunter2", 12, "never by its value"),
                ("5000", "0", 13, "at least 1"),
                ("5000", "\"many\"", 13, "invalid type"),
            ] {
                let said = add(&saved(&REPORT.replace(sound, wrong))).exits(1).stderr;
                assert!(said.contains(&format!("report.toml:{line}: ")) && said.contains(cause), "{said}");
                assert!(!said.contains("hunter2"));
            }
        }
        says(contract(&[]), 0, "has no contracts");
        add(&format!("\u{feff}{}", REPORT.replace('\n', "\r\n"))).success();
        contract(&["approve", "report"]).success();
        says(add(REPORT), 1, "already approved");
        write(file_of(1), format!("\u{feff}# Looked at.\r\n{}", read(file_of(1)).replace('\n', "\r\n")));
        assert_eq!(in_force(), 1);
    });
}

#[test]
fn an_editor_changes_only_the_proposal_and_a_mistake_loses_nothing() {
    jailed(|| {
        approved();
        let edit = |editor: &str| {
            feed(Command::new("groundstop").args(["contract", "edit", "report"]).env("EDITOR", editor), b"")
        };
        says(edit("true"), 1, "nothing was changed");
        assert_eq!(shown("report")["proposal"], Value::Null);
        says(edit("sed -i -e s/One/Two/ -e s/:443//"), 1, "proposal.toml:11: ");
        says(contract(&["approve", "report"]), 1, "proposal.toml:11: ");
        says(contract(&[]), 0, "its proposal has a mistake");
        assert_eq!(in_force(), 1);
        says(edit("sed -i s/sales.example/sales.example:443/"), 0, "+ brief   Two table.");
        contract(&["approve", "report"]).success();
        assert_eq!(in_force(), 2);
    });
}

#[test]
fn an_agent_neither_decides_nor_starts_a_run() {
    jailed(|| {
        approved();
        contract(&["edit", "report", "--writable", "."]).success();
        let before = shown("report");
        for words in [
            "approve report",
            "reject report",
            "retire report",
            "edit report --tokens 9",
            "add /tmp/report.toml",
            "propose",
        ] {
            let command = format!("groundstop contract {words}");
            assert!(hook(&call(&command, &command)).unwrap().contains("<GUARD>"), "{command}");
            let hidden = feed(Command::new("sh").args(["-c", &command]).env("CODEX_THREAD_ID", "one"), b"");
            says(hidden, 1, "only the user may do this");
        }
        for command in [
            "groundstop run --observe go".to_owned(),
            format!("sed -i s/5000/9/ {}", file_of(1)),
            format!("rm -r {STATE}/contracts"),
        ] {
            assert!(hook(&call(&command, &command)).unwrap().contains("<GUARD>"), "{command}");
        }
        let hidden =
            feed(Command::new("groundstop").args(["run", "--observe", "go"]).env("CODEX_THREAD_ID", "one"), b"");
        says(hidden, 4, "only the user may do this");
        assert_eq!(hook(&call("looking", "groundstop run --dry-run go")), None);
        assert_eq!(shown("report"), before);
    });
}

#[test]
fn the_page_decides_only_on_what_it_showed() {
    jailed(|| {
        add(&REPORT.replace("One table.", "<img src=x>\\u001b[2J")).success();
        assert!(!contract(&["show", "report"]).success().stdout.contains('\x1b'));
        let review = Review::unlocked();
        let id = values(&review.get("/contracts").is(200), "data-id=\"")[0].to_owned();
        let press = |html: &str, ruling: &str| {
            let shown = values(html, "name=\"shown\" value=\"")[0];
            review.post("/contract", &format!("id={id}&shown={shown}&ruling={ruling}")).is(200)
        };
        let (first, version) = (review.get(&format!("/contract?id={id}")).is(200), review.get("/version").is(200));
        assert!(!first.contains("<img") && !first.contains('\x1b'), "{first}");
        contract(&["edit", "report", "--writable", "."]).success();
        assert_ne!(review.get("/version").is(200), version);
        let second = press(&first, "approved");
        assert!(second.contains("has changed since it was shown") && shown("report")["status"] == "proposed");
        let third = press(&second, "approved");
        assert!(press(&second, "retired").contains("Nothing was done") && in_force() == 1);
        assert!(press(&third, "retired").contains("RETIRED"));
        write(file_of(2), read(file_of(2)).replace("5000", "9000"));
        let damaged = review.get(&format!("/contract?id={id}")).is(200);
        assert!(damaged.contains("What was last signed cannot be known"));
        assert!(press(&damaged, "approved").contains("must be read and accepted"));
        press(&damaged, &format!("approved&accept={}", values(&damaged, "name=\"accept\" value=\"")[0]));
        assert_eq!(in_force(), 3);
        review.get(&format!("/contract?id={}", id.replace("report", "../../keys"))).is(422);
    });
}
