//! The review page over plain HTTP. `tests/clients/review` has it in a browser.

mod access;

use std::fs;

use crate::support::codex::{self, STATE, wait_until};
use crate::support::jail::jailed;
use crate::support::review::{HIDDEN_DELETION, Past, Review, values};
use crate::support::run::groundstop;
use crate::support::shim::{self, HARM};
use crate::support::world;

fn id_of(command: &str) -> String {
    shim::record_of(command)["id"].as_str().unwrap().to_owned()
}

/// The id of a block that can be allowed.
fn harm() -> String {
    assert!(codex::hook(&codex::call("harm", HARM)).is_some());
    id_of(HARM)
}

/// What the first form in `html` sends.
fn form_of(html: &str) -> String {
    format!("id={}&shown={}", values(html, r#"name="id" value=""#)[0], values(html, r#"name="shown" value=""#)[0])
}

/// The ids in a list, read to its end as the browser does.
fn listed(review: &Review, query: &str) -> Vec<String> {
    let (mut ids, mut next) = (Vec::new(), Some(format!("/pages/records?{query}")));
    while let Some(path) = next {
        let html = review.get(&path).is(200);
        ids.extend(values(&html, r#"data-id=""#).into_iter().map(str::to_owned));
        next = values(&html, r#"data-more=""#).pop().map(str::to_owned);
    }
    ids
}

#[track_caller]
fn wait_for(review: &Review, path: &str, text: &str) -> String {
    wait_until(text, || review.get(path).is(200).contains(text));
    review.get(path).is(200)
}

#[test]
fn a_long_log_is_read_a_piece_at_a_time_and_counted_whole() {
    jailed(|| {
        let [allowed, caution, blocked] = ["ls", "rm notes/plan.md", HARM].map(Past::of);
        let oldest = caution.record("codex", "one", 9000).to_string();
        let mut ids = vec![oldest.clone()];
        for step in 0..2500 {
            let past = if step % 20 == 0 { &blocked } else { &allowed };
            ids.insert(0, past.record("codex", "two", 8000 - step).to_string());
        }
        let review = Review::unlocked();
        assert!(!review.get("/pages/records?show=caution").is(200).contains(&oldest));
        assert_eq!(listed(&review, "show=caution"), [oldest.as_str()]);
        assert_eq!(listed(&review, "show=all"), ids);
        assert_eq!(listed(&review, "").len(), 125);
        assert_eq!(listed(&review, "show=all&q=PLAN.md"), [oldest.as_str()]);
        assert_eq!(listed(&review, "show=all&session=one"), [oldest]);
        assert_eq!(listed(&review, "show=all&hours=1"), [""; 0]);
        let overview = wait_for(&review, "/overview", "its own scale");
        for total in ["Blocked</dt><dd>125<", "Caution</dt><dd>1<", "Allowed</dt><dd>2,375<", "<b>125</b>"] {
            assert!(overview.contains(total), "{overview}");
        }
    });
}

#[test]
fn what_the_backstop_stopped_is_among_the_blocks_until_it_is_forgotten() {
    jailed(|| {
        let older = harm();
        shim::shim(&["-c", HIDDEN_DELETION], "");
        let (stopped, newer) =
            (id_of(HIDDEN_DELETION), Past::of("git reset --hard").record("codex", "s", 0).to_string());
        let review = Review::unlocked();
        wait_for(&review, "/overview", "Blocked</dt><dd>3<");
        assert_eq!(listed(&review, ""), [&*newer, &*stopped, &*older]);
        assert_eq!(listed(&review, "q=one.jpg"), [&*stopped]);
        let html = review.get(&format!("/record?id={stopped}")).is(200);
        for wanted in ["Stopped", "Tried to delete", "/home/dev/Photos/one.jpg", "Backstop: full"] {
            assert!(html.contains(wanted), "{html}");
        }
        groundstop(&["forget", &stopped]).success();
        assert_eq!(listed(&review, ""), [newer, older]);
        assert!(review.get(&format!("/record?id={stopped}")).is(422).contains("erased"));
    });
}

#[test]
fn diffs_leave_out_secrets_and_undo_does_only_what_was_shown() {
    jailed(|| {
        world::write("notes/setup.md", "API_TOKEN=abcdef0123456789\n");
        let command = "echo new > notes/plan.md; sed -i s/only/one/ .env; rm notes/setup.md";
        shim::shim(&["-c", command], "").success();
        let (review, path) = (Review::unlocked(), format!("/undo?id={}", id_of(command)));
        let html = review.get(&path).is(200);
        assert!(html.contains(">+untracked<") && html.contains(">-new<"), "{html}");
        assert_eq!(html.matches("it may hold secrets").count(), 2, "{html}");
        assert!(!html.contains("-copy") && !html.contains("abcdef0123456789"), "{html}");

        world::write("notes/plan.md", "newer\n");
        let html = review.post("/undo", &(form_of(&html) + "&force=on")).is(200);
        assert!(html.contains("have changed since") && html.contains("Replace newer work in 1 file"), "{html}");
        assert!(review.post("/undo", &form_of(&html)).is(200).contains("Nothing was undone"));
        assert_eq!(world::read("notes/plan.md"), "newer\n");
        let done = review.post("/undo", &(form_of(&html) + "&force=on")).is(200);
        world::assert_intact();
        wait_for(&review, "/pages/records?show=saved", ">undone<");

        let back = review.get(&format!("/undo?id={}", values(&done, "&amp;id=")[0])).is(200);
        review.post("/undo", &form_of(&back)).is(200);
        assert_eq!(world::read("notes/plan.md"), "newer\n");
    });
}

#[test]
fn allowing_is_held_to_what_was_shown_and_to_what_can_be_allowed() {
    jailed(|| {
        let (id, review) = (harm(), Review::unlocked());
        let home = Past::of("rm -rf $HOME/..").record("codex", "s", 0);
        let offer = review.get(&format!("/allow?id={home}")).is(200);
        assert!(offer.contains("cannot be allowed") && !offer.contains("<form"), "{offer}");
        assert!(review.post("/allow", &format!("id={home}&shown=0")).is(422).contains("cannot be allowed"));
        assert!(review.post("/allow", &format!("id={id}&shown=0")).is(200).contains("Nothing was allowed"));
        assert!(codex::hook(&codex::call("before", HARM)).is_some());

        let form = form_of(&review.get(&format!("/allow?id={id}")).is(200));
        assert!(review.post("/allow", &(form + "&always=true")).is(200).contains("Allowed always"));
        assert!(world::read("/home/dev/.config/groundstop/policy.toml").contains(HARM));
        assert_eq!(codex::hook(&codex::call("after", HARM)), None);
        assert_eq!(codex::record_of(&format!("groundstop allow {id} --always"))["approval"]["given"], "page");
    });
}

#[test]
fn damage_to_the_chain_is_shown() {
    jailed(|| {
        harm();
        let review = Review::unlocked();
        wait_for(&review, "/chain/badge", "Chain intact");
        let segment = format!("{STATE}/log/000000000001.jsonl");
        fs::write(&segment, world::read(&segment).replace("Documents", "Downloads")).unwrap();
        review.post("/chain", "").is(200);
        wait_for(&review, "/chain/badge", "Chain damaged");
        assert!(review.get("/pages/chain").is(200).contains("entry 1 was edited"));
    });
}
