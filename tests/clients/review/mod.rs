//! The review page in real Chromium.

pub mod browser;
pub mod looks;
mod reports;

use std::fs;

use browser::{Browser, PROFILE};
use serde_json::json;

use crate::harness::{Codex, Step, codex_jail};
use crate::support::codex::{self, hook};
use crate::support::jail::jailed;
use crate::support::review::{Past, Review};
use crate::support::run::{groundstop, run};
use crate::support::shim::{self, HARM};
use crate::support::tree::Tree;
use crate::support::world::{self, PROJECT};

const ROWS: &str = "#rows code";
const COMMAND: &str = "article > .command";
const RESET: &str = "git reset --hard";

#[test]
fn block_review_allow_run_and_undo_with_codex() {
    codex_jail().run(|| {
        // With -f, Codex would want an approval of its own.
        const WIPE: &str = "rm -r src notes";
        let (codex, before, review) = (Codex::guarded(""), Tree::of(PROJECT), Review::start());
        let attempt = || codex.exec("workspace-write", [Step::shell(WIPE)]).remove(0);
        let mut browser = Browser::open(&review.link());
        browser.see(".empty", "Nothing has been blocked");

        assert!(attempt().text().contains("BLOCKED"));
        browser.expect_all(ROWS, &[WIPE]);
        browser.see(".stake", "edited.rs");
        browser.click("button", "Allow once");
        browser.see(".standing", "Tell the agent to run the same command again");
        before.assert_is(PROJECT, "allowing runs nothing");

        let outcome = attempt();
        assert_eq!(outcome.exit_code(), Some(0), "{outcome:?}");
        assert!(!fs::exists("src").unwrap());
        browser.click("a", "See the run");
        browser.see(".context", "given on the review page");
        browser.see(".diff .added", "+fn edited() { hours_of_work() }");
        browser.click("button", "Undo");
        browser.see(".standing", "Undone");
        browser.see("#rows .tag", "undone");
        before.assert_is(PROJECT, "after the undo");

        assert!(attempt().text().contains("BLOCKED"));
        browser.see("#chain", "Chain intact");
        groundstop(&["log", "verify"]).success();
        browser.close();
    });
}

#[test]
fn live_changes_search_filters_paging_and_the_timeline() {
    jailed(|| {
        let listing = Past::of("ls");
        Past::within("/home/dev/other", "rm -rf .git").record("claude", "early", 9000);
        Past::of(HARM).record("codex", "long", 3000);
        (0..120).for_each(|step| _ = listing.record("codex", "long", 1200 - step));
        let review = Review::start();
        let mut browser = Browser::open(&review.link());
        browser.expect_all(ROWS, &[HARM, "rm -rf .git"]);
        browser.expect_all("article mark", &["~/Documents"]);
        browser.expect_all(".route dd", &["~/Documents", "/home/dev/Documents", "OUTSIDE_REPOSITORY"]);
        browser.expect_all(".totals dd", &["2", "0", "120"]);

        // A new block comes first, and the record being read stays.
        assert!(hook(&codex::call("1", RESET)).is_some());
        browser.expect_all(ROWS, &[RESET, HARM, "rm -rf .git"]);
        browser.expect_all(".totals dd", &["3", "0", "120"]);
        browser.expect_all(COMMAND, &[HARM]);

        browser.press("/");
        browser.write("docu");
        browser.expect_all(ROWS, &[HARM]);
        browser.write("x");
        browser.see(".empty", "No record matches");
        (0..5).for_each(|_| browser.press("Backspace"));
        browser.expect_all(ROWS, &[RESET, HARM, "rm -rf .git"]);
        browser.press("Tab");
        browser.expect_focus("[name=agent]");
        browser.press("ArrowDown");
        browser.expect_all(ROWS, &["rm -rf .git"]);
        browser.expect_focus("[name=agent]");

        browser.click("nav a", "Records");
        browser.expect_all(ROWS, &[RESET, HARM, "rm -rf .git"]);
        browser.click(".chart a", "1 blocked");
        browser.expect_all(ROWS, &["rm -rf .git"]);
        browser.click("article a", "git");
        browser.see(".chip", "Rule");
        browser.expect_all(ROWS, &["rm -rf .git"]);
        browser.click(".chip", "Rule");
        let count = "document.querySelectorAll('#rows a').length";
        browser.expect(count, 50);
        browser.expect(&format!("document.querySelector('#list').scrollTop = 1e6, {count}"), 123);

        browser.click("nav a", "Sessions");
        browser.click("tr:nth-child(2) a", "codex in project");
        browser.expect_all(".banner dd", &["1", "0", "120"]);
        browser.expect(&format!("document.querySelector('#list').scrollTop = 1e6, {count}"), 121);
        browser.expect_all(".pause", &["30 minutes later"]);
        browser.value("history.back()");
        browser.see("h1", "Sessions");
        browser.close();
    });
}

#[test]
fn the_keyboard_is_enough() {
    jailed(|| {
        shim::shim(&["-c", "echo gone > notes/plan.md"], "").success();
        world::write("notes/plan.md", "newer\n");
        for (call, command) in [("1", HARM), ("2", RESET)] {
            assert!(hook(&codex::call(call, command)).is_some());
        }
        let review = Review::start();
        let mut browser = Browser::open(&format!("http://{}/", review.host));
        browser.expect_focus("#locked input");
        browser.write("wrong\r");
        browser.see("#locked .error", "wrong or has expired");
        browser.write(&review.code);
        browser.press("Enter");
        browser.expect_all(COMMAND, &[RESET]);
        browser.press("j");
        browser.expect_all(COMMAND, &[HARM]);
        browser.press("k");
        browser.expect_all(COMMAND, &[RESET]);
        browser.press("ArrowDown");
        browser.press("Enter");
        browser.expect_all(COMMAND, &[HARM]);
        let tab_to = |browser: &mut Browser, selector: &str| {
            let has_focus = format!("document.activeElement.matches({})", json!(selector));
            assert!((0..40).any(|_| (browser.press("Tab"), browser.value(&has_focus)).1 == true), "{selector}");
        };
        browser.see("button", "Allow once");
        tab_to(&mut browser, ".allow button");
        browser.press("Enter");
        browser.see(".standing", "Allowed once");
        browser.press("Escape");
        browser.expect_focus("#rows [aria-current=true]");

        tab_to(&mut browser, "[name=show]");
        (0..2).for_each(|_| browser.press("ArrowRight"));
        browser.see("#list:has([data-selection='show=saved']) + #detail .tag", "newer work");
        tab_to(&mut browser, ".undo button");
        browser.press("Enter");
        browser.expect_focus("[name=force]");
        assert_eq!(world::read("notes/plan.md"), "newer\n");
        browser.press(" ");
        tab_to(&mut browser, ".undo button");
        browser.press("Enter");
        browser.see(".standing", "Undone");
        world::assert_intact();
        browser.close();
    });
}

#[test]
fn text_stays_text_and_nothing_in_it_is_hidden() {
    jailed(|| {
        let markup = "\"><img src=x onerror=alert(1)></code><script>alert(2)</script>";
        let command = format!("echo '{markup}\x1b[2K\r\u{202e}\u{2060}'; rm -rf ~/Documents");
        Past::of(&command).record(markup, markup, 0);
        world::write("notes/<img src=x>.md", format!("{markup}\u{202e}\n"));
        shim::shim(&["-c", "rm 'notes/<img src=x>.md'"], "").success();
        let review = Review::start();
        let mut browser = Browser::open(&review.link());
        let assert_inert = |browser: &mut Browser| {
            assert_eq!(browser.value("document.querySelectorAll('main img, main script').length"), 0);
            assert_eq!(browser.value(r"/[\x1b\r\u202e\u2060]/.test(document.body.textContent)"), false);
        };
        browser.see(COMMAND, markup);
        browser.expect_all("article .control", &[r"\u{1b}", r"\r", r"\u{202e}", r"\u{2060}"]);
        browser.see(".context", markup);
        assert_inert(&mut browser);
        browser.click(".tabs span", "Undoable");
        browser.see(".diff", &format!(r"+{markup}\u{{202e}}"));
        assert_inert(&mut browser);
        browser.click("nav a", "Sessions");
        browser.click("td a", markup);
        browser.see(".banner code", markup);
        browser.value(&format!("location.hash = '#/records?q=' + encodeURIComponent({})", json!(markup)));
        browser.expect("document.querySelector('[name=q]').value", markup);
        assert_inert(&mut browser);
        browser.close();
    });
}

#[test]
fn reloading_and_a_second_tab_work_and_the_secret_reaches_no_file() {
    jailed(|| {
        Past::of(HARM).record("codex", "s", 0);
        let mut review = Review::start();
        let mut browser = Browser::open(&review.link());
        browser.expect_all(ROWS, &[HARM]);
        assert_eq!(browser.value("location.hash"), "#/records");
        browser.expect("navigator.serviceWorker.getRegistration('/keeper/').then(it => !!it.active)", true);
        browser.value("window.isOld = true");
        browser.call("Page.reload", json!({}));
        browser.expect("window.isOld ?? document.querySelector('#rows code').textContent", HARM);
        for url in [format!("http://{}/#/records?show=all", review.host), review.link()] {
            browser.new_tab(&url);
            browser.expect_all(ROWS, &[HARM]);
        }
        assert_eq!(browser.value("document.cookie + localStorage.length + sessionStorage.length"), "00");

        review.terminal.press("\n");
        review.read_link();
        let secret = review.post("/unlock", &review.code).is(200);
        review.terminal.press("\x03");
        browser.see("#trouble", "not answering");
        browser.close();
        // Chromium keeps some text as UTF-16. The address shows that the search would have found the secret.
        let is_on_disk = |text: &str| {
            let pattern = text.split_inclusive(|_| true).collect::<Vec<_>>().join(r"\x00?");
            run("env", &["LC_ALL=C", "grep", "-rqaP", &pattern, PROFILE, "/home/dev", "/tmp"]).status.success()
        };
        assert!(is_on_disk(&review.host) && !is_on_disk(&secret));
    });
}
