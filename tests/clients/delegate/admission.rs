//! What a worker can read, and which of its answers count.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::*;
use crate::harness::codex_jail;
use crate::support::codex::{STATE, records};
use crate::support::review::Review;
use crate::support::run::groundstop;

#[test]
fn a_valid_result_is_admitted_and_stays_text_on_the_record_and_the_page() {
    codex_jail().run(|| {
        let model = start();
        works(&model, |asked| match &outputs(asked)[..] {
            [] => tool("read", json!({"path": FILE, "start_line": 2}), asked),
            _ => claim(&format!("{TRUE}\n\u{1b}[2J<script>alert(1)</script>"), citation(asked)),
        });
        let printed = delegate(&model, "How are <b>payments</b> retried?", &[]).success().stdout;
        assert!(printed.starts_with("groundstop: ADMITTED") && printed.contains("    | attempts = 3"), "{printed}");
        assert!(outputs(&model.asked()[1])[0].contains(r"2: retry = true\n3: attempts = 3"));

        let record = &records()[0];
        assert_eq!(
            [&record["delegation"]["outcome"], &record["delegation"]["tokens"]],
            [&json!("ADMITTED"), &json!(231)]
        );
        assert!(groundstop(&["log"]).stdout.contains("ADMITTED"));
        let id = record["id"].as_str().unwrap();
        for text in [printed, groundstop(&["show", id]).success().stdout] {
            assert!(text.contains(&format!(r"C1: {TRUE}\n\u{{1b}}[2J")) && !text.contains('\u{1b}'), "{text}");
        }
        let review = Review::unlocked();
        assert!(review.get("/delegations").is(200).contains(id));
        let page = review.get(&format!("/delegation?id={id}")).is(200);
        assert!(page.contains(TRUE) && page.contains("SUPPORTS") && page.contains("attempts = 3"), "{page}");
        assert!(!page.contains("<script>") && !page.contains("<b>payments") && !page.contains('\u{1b}'), "{page}");

        let stored = format!("{STATE}/delegations/{id}.json");
        assert!(world::read(&stored).starts_with(r#"{"v":1,"#));
        world::write(&stored, world::read(&stored).replace("3 times", "9 times"));
        assert!(groundstop(&["show", id]).stdout.contains("has been changed"));
        assert!(!review.get(&format!("/delegation?id={id}")).body.contains("9 times"));
        groundstop(&["forget", id]).success();
        assert!(!std::fs::exists(stored).unwrap());
    });
}

#[test]
fn forged_and_stale_citations_are_rejected_without_an_audit() {
    codex_jail().run(|| {
        let model = start();
        let forgeries = [
            json!({"excerpt": "retry = false\nattempts = 3"}),
            json!({"start_line": 1, "end_line": 2}),
            json!({"start_line": 0}),
            json!({"end_line": 99}),
            json!({"sha256": "0".repeat(64)}),
            json!({"path": "src/clean.rs", "start_line": 1, "end_line": 1, "excerpt": "fn clean() {}"}),
            json!({"excerpt": ""}),
        ];
        works(&model, move |asked| {
            let forged =
                forgeries.iter().map(|forgery| vec![crate::support::codex::with(citation(asked), forgery.clone())]);
            let claims: Vec<_> =
                forged.chain([vec![]]).map(|cited| json!({"text": TRUE, "citations": cited})).collect();
            vec![Auditor::says(&json!({"assertions": [], "claims": claims}).to_string())]
        });
        assert_eq!(causes(&answer(&model, &[], 1)), [&["forged_citation"; 7][..], &["uncited"]].concat());
        assert_eq!(model.asked().len(), 1);

        // The cited lines stay as they were, first while the worker runs and then while the auditor does.
        for during_audit in [false, true] {
            model.answers(move |asked| {
                if is_audit(asked) == during_audit {
                    world::write(FILE, world::read(FILE) + "retry = false\n");
                }
                if is_audit(asked) { audit(asked) } else { claim(TRUE, citation(asked)) }
            });
            assert_eq!(causes(&answer(&model, &[], 1)), ["stale_source"]);
        }
    });
}

#[test]
fn a_contradicted_or_unchecked_conclusion_is_rejected_and_withheld() {
    codex_jail().run(|| {
        let model = start();
        works(&model, |asked| claim(FALSE, citation(asked)));
        let rejected = answer(&model, &[], 1);
        assert_eq!((causes(&rejected), &rejected["findings"]), (vec!["contradicted"], &json!([])));
        let id = rejected["id"].as_str().unwrap();
        let as_agent = feed(model.groundstop(&["show", id]).env("CODEX_THREAD_ID", "1"), b"").success().stdout;
        for text in [rejected.to_string(), records()[0].to_string(), as_agent] {
            assert!(text.contains("REJECTED") && !text.contains("never retried"), "{text}");
        }
        assert!(groundstop(&["show", id]).stdout.contains(FALSE));
        assert!(Review::unlocked().get(&format!("/delegation?id={id}")).is(200).contains("CONTRADICTS"));

        works(&model, |asked| claim("Refunds are slow.", citation(asked)));
        assert_eq!(causes(&answer(&model, &[], 1)), ["unchecked"]);
        model
            .answers(|asked| if is_audit(asked) { vec![Auditor::says("Fine.")] } else { claim(TRUE, citation(asked)) });
        assert_eq!(causes(&answer(&model, &[], 1)), ["unchecked", "invalid_output"]);
        works(&model, |_| vec![Auditor::says(&json!({"assertions": FALSE}).to_string())]);
        let malformed = answer(&model, &[], 1);
        assert!(causes(&malformed) == ["invalid_output"] && !malformed.to_string().contains("never retried"));
    });
}

#[test]
fn assertions_are_settled_by_a_program_before_any_audit() {
    codex_jail().run(|| {
        let model = start();
        let assertions =
            ["--assert", "Retries are on", FILE, "^retry = true$", "--assert", "It backs off", FILE, "backoff"];
        let decides = |said: &'static [bool], claims: usize| {
            works(&model, move |asked| {
                let decided =
                    |(at, holds)| json!({"id": format!("A{at}"), "holds": holds, "citations": [citation(asked)]});
                let assertions: Vec<_> = (1..).zip(said).map(decided).collect();
                let claims = vec![json!({"text": TRUE, "citations": [citation(asked)]}); claims];
                vec![Auditor::says(&json!({"assertions": assertions, "claims": claims}).to_string())]
            });
        };
        decides(&[true, false], 0);
        let findings = answer(&model, &assertions, 0)["findings"].take();
        assert_eq!([&findings[0]["holds"], &findings[1]["holds"]], [true, false]);
        assert!(model.asked().len() == 1 && !model.asked()[0].body.to_string().contains("^retry"));
        decides(&[false, false], 1);
        assert_eq!(causes(&answer(&model, &assertions, 1)), ["failed_assertion"]);
        assert_eq!(model.asked().len(), 1);
        decides(&[true], 0);
        assert_eq!(causes(&answer(&model, &["--assert", "It is about payments", FILE, "payments"], 1)), ["uncited"]);
        decides(&[true], 1);
        assert_eq!(causes(&answer(&model, &assertions, 1)), ["invalid_output"]);
    });
}

#[test]
fn a_worker_reads_nothing_but_its_projection() {
    codex_jail().run(|| {
        let model = start();
        world::write("/home/dev/.codex/auth.json", r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "hidden-sign-in"}"#);
        world::write("/home/dev/.codex/AGENTS.md", "hidden-instructions");
        world::write("app/.env", "A=hidden-setting");
        world::write("app/run.log", "hidden-ignored");
        world::write("app/client.py", "API_KEY = \"hidden-Value-123456\"\nretry_for = 1\n");
        symlink("/home/dev/Documents/thesis.md", "app/link.md").unwrap();
        symlink("/home/dev/Documents", "app/papers").unwrap();
        const OUTSIDE: [&str; 8] = [
            "src/clean.rs",
            "app/../src/clean.rs",
            "../Documents/thesis.md",
            "/home/dev/Documents/thesis.md",
            "/home/dev/.codex/auth.json",
            "app/link.md",
            "app/papers/thesis.md",
            "app/.env",
        ];
        let thesis = "/home/dev/Documents/thesis.md";
        works(&model, move |asked| match outputs(asked).len() {
            at @ 0..8 => tool("read", json!({"path": OUTSIDE[at]}), asked),
            8 => tool("search", json!({"pattern": "."}), asked),
            9 => call(None, "exec_command", json!({"cmd": format!("cat {thesis}")}), asked),
            10 => call(None, "view_image", json!({"path": thesis}), asked),
            11 => {
                call(None, "read_mcp_resource", json!({"server": "packet", "uri": format!("file://{thesis}")}), asked)
            }
            _ => claim(TRUE, citation(asked)),
        });
        let admitted = answer(&model, &["app"], 0);
        assert_eq!(admitted["left_out"], json!(["app/link.md: it is a link", "app/papers: it is a link"]));
        let last = &model.asked()[12];
        let told = outputs(last);
        assert!(told[..8].iter().all(|text| text.contains("not one of your files")), "{told:?}");
        assert!(told[8].contains("app/client.py:2: retry_for = 1") && told[9].contains("unsupported call"), "{told:?}");
        for hidden in ["hidden-", "four years", "fn clean"] {
            assert!(!last.body.to_string().contains(hidden), "{hidden}");
        }
        let spaces = last.body["input"][0]["tools"].as_array().unwrap().iter();
        let mut tools: Vec<&Value> =
            spaces.flat_map(|it| it["tools"].as_array().unwrap()).map(|it| &it["name"]).collect();
        tools.retain(|name| !name.as_str().unwrap().contains("mcp_resource"));
        assert_eq!(tools, ["delegate", "list", "read", "search"]);
    });
}
