//! Reports on the review page, over plain HTTP. `tests/clients/review` has them in a browser.

use super::*;
use crate::support::review::{Review, values};

fn short_id(report: &Value) -> &str {
    &report["id"].as_str().unwrap()[..16]
}

fn path_of(id: &str) -> String {
    format!("{}/reports/{id}.json", codex::STATE)
}

fn listed(review: &Review, query: &str) -> Vec<String> {
    values(&review.get(&format!("/reports?{query}")).is(200), r#"data-id=""#).into_iter().map(str::to_owned).collect()
}

/// What a button sends, as the report is now.
fn form(review: &Review, id: &str, accept: bool) -> String {
    let html = review.get(&format!("/report?id={id}")).is(200);
    format!("id={id}&shown={}&accept={accept}", values(&html, r#"name="shown" value=""#)[0])
}

fn decisions() -> Vec<Value> {
    codex::records().into_iter().map(|it| it["review"]["accepted"].clone()).filter(|it| !it.is_null()).collect()
}

#[test]
fn violations_stand_among_the_compactions_and_names_stay_text() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let mut session = Rollout::begin("shown", true);
        session.run("sed -i s/a/b/ billing/auth/a.py # <b>");
        (0..2).for_each(|_| session.compact());
        world::write("billing/auth/<img src=x>\u{202e}.py", "");
        pause();
        session.compact();
        let (report, review) = (session.verify(1), Review::unlocked());
        let html = review.get(&format!("/report?id={}", short_id(&report))).is(200);
        let in_order = [
            "VIOLATED",
            "#/records?show=all&#38;session=shown",
            "Signature holds",
            ">log+git<",
            "Compactions 1 to 2 of 3",
            ">git-only<",
            "Compaction 3 of 3",
            ">rule-1<",
            &format!("{} of 100", report["governance"]["score"]),
            report["repository"]["head"].as_str().unwrap(),
            report["signature"]["key"].as_str().unwrap(),
        ];
        in_order
            .iter()
            .fold(&html[..], |rest, text| rest.split_once(text).unwrap_or_else(|| panic!("{text}: {html}")).1);
        for check in report["checks"].as_array().unwrap() {
            assert!(html.contains(&format!("<code>{}</code>", check["id"].as_str().unwrap())), "{check}");
        }
        assert!(!html.contains("<img") && !html.contains("<b>") && !html.contains('\u{202e}'), "{html}");
        assert_eq!(listed(&review, "session=shown"), [short_id(&report)]);
        assert_eq!(listed(&review, "session=other"), [""; 0]);
        assert!(review.get("/overview?session=shown").is(200).contains("#/reports?session=shown"));
    });
}

#[test]
fn a_button_decides_as_the_command_does_and_only_on_what_was_shown() {
    jailed(|| {
        project_with(&[("AGENTS.md", "Never log card numbers.\n")]);
        let mut session = Rollout::begin("gate", true);
        session.patch("src/clean.rs", "one");
        let (report, review) = (session.verify(1), Review::unlocked());
        let id = short_id(&report);
        let accept = form(&review, id, true);
        assert!(review.post("/report", &accept).is(200).contains(">ACCEPTED<"));
        assert!(review.get("/reports").is(200).contains(">ACCEPTED<"));
        assert!(review.post("/report", &accept).is(200).contains("has changed since it was shown"));
        let record = codex::records().remove(0);
        assert_eq!(record["review"], json!({"report": report["id"], "accepted": true}));
        let html = review.get(&format!("/record?id={}", record["id"].as_str().unwrap())).is(200);
        assert!(html.contains(&format!("#/reports?id={id}\"")), "{html}");

        // Verifying the same facts again changes nothing that was shown.
        let reject = form(&review, id, false);
        assert_eq!(session.verify(0)["outcome"], "ACCEPTED");
        assert!(review.post("/report", &reject).is(200).contains(">REJECTED<"));
        assert_eq!(session.verify(1)["outcome"], "REJECTED");

        let before_audit = form(&review, id, true);
        groundstop(&["audit"]).exits(4);
        let html = review.post("/report", &before_audit).is(200);
        assert!(html.contains("has changed since it was shown") && html.contains("NOT_RUN: "), "{html}");
        assert_eq!(decisions(), [false, true]);
    });
}

#[test]
fn a_damaged_report_shows_as_such_and_cannot_be_accepted() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let review = Review::unlocked();
        let (mut session, version) = (Rollout::begin("damage", true), review.get("/version").is(200));
        let older = session.verify(0);
        session.patch("billing/auth/a.py", "changed");
        let newer = session.verify(1);
        assert_ne!(review.get("/version").is(200), version);
        let (older, id) = (short_id(&older), short_id(&newer));
        let (accept, whole) = (form(&review, id, true), world::read(path_of(id)));
        for damage in [&whole.replace("VIOLATED", "HONOURED"), &whole[..200], "", "{}\n", &world::read(path_of(older))]
        {
            world::write(path_of(id), damage);
            assert_eq!(listed(&review, ""), [id, older]);
            let list = review.get("/reports").is(200);
            assert_eq!([">DAMAGED<", ">HONOURED<"].map(|label| list.matches(label).count()), [1, 1], "{list}");
            for html in [review.get(&format!("/report?id={id}")).is(200), review.post("/report", &accept).is(200)] {
                assert!(html.contains(">DAMAGED<") && !html.contains("<form") && !html.contains("HONOURED"), "{html}");
            }
        }
        assert!(decisions().is_empty());
        assert!(review.get("/report?id=../absent").is(200).contains("is not kept"));
        world::write(format!("{}/reports/{older}/audit-1.json", codex::STATE), "{");
        assert!(review.get("/reports").is(200).contains("DAMAGED AUDIT"));
        assert!(review.get(&format!("/report?id={older}")).is(200).contains("DAMAGED AUDIT"));
    });
}
