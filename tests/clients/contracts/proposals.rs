//! What is proposed, and what is not proposed again. The runs are written straight into the store.

use groundstop_missions::learn::scope::Refusal;

use super::*;
use crate::support::contracts::past_run;

pub fn sales_run(prompt: &str, week: usize) -> String {
    let run = past_run(prompt, |run| {
        let seen = &mut run.observation;
        (seen.written, seen.hosts) =
            ([format!("reports/sales-{week}.md")].into(), ["sales.example:443".to_owned()].into());
        seen.secrets_used = ["SALES_TOKEN".to_owned()].into();
        seen.secrets_given = ["SALES_TOKEN", "DEPLOY_TOKEN"].map(str::to_owned).into();
    });
    run.id.to_string()
}

pub fn proposed_sales() -> String {
    (1..).zip(SALES).for_each(|(week, prompt)| drop(sales_run(prompt, week)));
    name_with(&propose(), "sales")
}

pub fn refused_twice(name: &str, host: &str) {
    for _ in 0..2 {
        past_run(SALES[0], |run| {
            run.contract = Some((name.to_owned(), 1));
            run.observation.refusals.insert(Refusal::Host(host.to_owned()));
        });
    }
}

#[test]
fn a_proposal_follows_its_runs_until_a_person_edits_or_rejects_it() {
    jail().run(|| {
        let name = proposed_sales();
        assert!(propose().is_empty());
        sales_run("Write the sales report for week 4", 4);
        let [renewed] = propose().try_into().unwrap();
        assert!(renewed["name"] == name && renewed["runs"].as_array().unwrap().len() == 4, "{renewed}");

        contract(&["edit", &name, "--tokens", "777"]).success();
        sales_run("Write the sales report for week 5", 5);
        assert!(propose().is_empty() && shown(&name)["proposal"]["terms"]["scope"]["tokens"] == 777);
        contract(&["reject", &name]).success();
        (6..10).for_each(|week| drop(sales_run(&format!("Write the sales report for week {week}"), week)));
        assert!(propose().is_empty());
        assert_eq!(contract(&["propose", "--again", "--json"]).success().json_lines()[0]["name"], name);
    });
}

#[test]
fn a_rejected_widening_does_not_come_back_with_the_next() {
    jail().run(|| {
        let name = proposed_sales();
        contract(&["approve", &name]).success();
        refused_twice(&name, "tracker.example:443");
        assert_eq!(propose()[0]["changes"][0]["text"], "tracker.example:443");
        contract(&["reject", &name]).success();
        refused_twice(&name, "tracker.example:443");
        assert!(propose().is_empty());
        refused_twice(&name, "mail.example:25");
        assert_eq!(
            propose()[0]["changes"],
            json!([{"part": "host", "added": true, "text": "mail.example:25", "widens": true}])
        );
    });
}

#[test]
fn what_a_brief_took_from_a_forgotten_prompt_goes_too() {
    jail().run(|| {
        let clients = ["swordfish", "Acme", "Initech"];
        let ids = clients.map(|client| sales_run(&format!("Write the sales report for {client} and file it"), 1));
        let name = name_with(&propose(), "sales");
        contract(&["approve", &name]).success();
        assert!(shown(&name)["terms"]["brief"].as_str().unwrap().contains("swordfish"));
        groundstop(&["forget", &ids[0]]).success();
        run("grep", &["-r", "swordfish", STATE]).exits(1);
        assert_eq!(shown(&name)["revision"], 1);
    });
}
