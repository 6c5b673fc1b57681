//! Delegations in a real browser. The screenshots are left in `target/tmp/review-delegations`.

use super::*;
use crate::harness::codex_jail;
use crate::review::browser::Browser;
use crate::review::looks::look;
use crate::support::review::Review;

#[test]
fn results_appear_as_they_come_and_lead_to_their_records() {
    codex_jail().collect(concat!(env!("CARGO_TARGET_TMPDIR"), "/review-delegations"), "/shots").run(|| {
        let (model, review) = (start(), Review::start());
        let mut browser = Browser::open(&review.link());
        browser.resize(1280, 850);
        browser.see(".empty", "Nothing has been blocked");
        browser.click("nav a", "Delegations");
        browser.see(".empty", "No delegations yet");

        works(&model, |asked| claim(&format!("{FALSE} <img src=x>"), citation(asked)));
        answer(&model, &[], 1);
        browser.see("article", &format!("{FALSE} <img src=x>"));
        works(&model, |asked| claim(TRUE, citation(asked)));
        answer(&model, &[], 0);
        answer(&model, &["--history"], 3);
        browser.expect_all("#rows .cause", &["REFUSED", "ADMITTED", "REJECTED"]);
        look(&mut browser, "rejected");

        browser.press("k");
        browser.see("article h2", "ADMITTED");
        look(&mut browser, "admitted");
        browser.click(".context a", "");
        browser.click("article a", "See the result");
        browser.see("article", TRUE);
        browser.resize(390, 800);
        look(&mut browser, "narrow");
        browser.close();
    });
}
