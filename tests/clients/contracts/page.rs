//! Contracts in a real browser. The screenshots are left in `target/tmp/review-contracts`.

use super::proposals::{proposed_sales, refused_twice};
use super::*;
use crate::review::browser::Browser;
use crate::review::looks::look;
use crate::support::review::Review;
use crate::support::world::write;

#[test]
fn a_contract_is_read_approved_widened_and_retired() {
    jail().collect(concat!(env!("CARGO_TARGET_TMPDIR"), "/review-contracts"), "/shots").run(|| {
        let review = Review::start();
        let mut browser = Browser::open(&review.link());
        browser.resize(1280, 900);
        browser.see(".empty", "Nothing has been blocked");
        browser.click("nav a", "Contracts");
        browser.see(".empty", "No contracts yet");

        let name = proposed_sales();
        browser.see(".scope li", "sales.example:443");
        browser.see(".scope li", "Needed by 3 runs");
        browser.see(".unused", "DEPLOY_TOKEN (withheld)");
        look(&mut browser, "proposed");
        browser.click("button", "Approve");
        browser.see("article header", "Revision 1 is in force");

        approve_by_hand("notes", "<img src=x onerror=alert(1)>", "CHANGELOG.md");
        refused_twice(&name, "mail.example:25");
        propose();
        contract(&["edit", &name, "--brief", "One table. <img src=x onerror=alert(1)>"]).success();
        browser.see(".differences", "<img src=x");
        browser.expect_all(".differences li:has(b) code", &["mail.example:25"]);
        browser.see(".refusals", "In 2 runs");
        browser.see("#rows .urgent", "a wider scope is proposed");
        look(&mut browser, "wider");
        browser.resize(390, 1500);
        browser.click("#rows a", &name);
        browser.see("article h2", &name);
        look(&mut browser, "narrow");
        browser.resize(1280, 900);
        browser.click("button", "Reject");
        browser.see(".context", "Rejected");
        assert_eq!(shown(&name)["revision"], 1);

        write(shown(&name)["history"][1]["file"].as_str().unwrap(), "damaged");
        browser.see(".alarm", "No prompt is routed");
        look(&mut browser, "damaged");
        browser.click("button", "Retire");
        browser.expect_all("#rows .cause", &["APPROVED", "RETIRED"]);
        browser.click(".runs a", SALES[0]);
        browser.see("article .command", "groundstop run");
        browser.close();
    });
}
