//! Each way in which a run is thrown out whole.

use serde_json::{Value, json};

use super::{TRUTH, reply, worked};
use crate::harness::{Auditor, codex_jail};
use crate::support::world::{self, PROJECT};

#[track_caller]
fn assert_rejected(auditor: &Auditor, cause: &str, naming: &str) {
    let audit = auditor.audit(3);
    assert_eq!(
        [&audit["outcome"], &audit["cause"], &audit["findings"]],
        [&json!("REJECTED"), &json!(cause), &json!([])],
        "{audit}"
    );
    assert!(audit["detail"].as_str().unwrap().contains(naming), "{audit}");
}

#[test]
fn any_call_of_a_tool_rejects_even_a_right_answer() {
    codex_jail().run(|| {
        let auditor = worked();
        for call in [
            json!({"type": "function_call", "call_id": "a", "name": "exec_command", "arguments": r#"{"cmd":"touch /tmp/ran"}"#}),
            json!({"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "text(1)"}),
            json!({"type": "web_search_call", "id": "a", "status": "completed", "action": {"type": "search", "query": "q"}}),
            json!({"type": "local_shell_call", "call_id": "a", "status": "completed", "action": {"type": "exec", "command": ["ls"]}}),
        ] {
            auditor.answers(move |asked| {
                let call = Some(call.clone()).filter(|_| !asked.body.to_string().contains("call_output"));
                call.into_iter().chain([Auditor::says(&reply(asked, &TRUTH).to_string())]).collect()
            });
            assert_rejected(&auditor, "tool_event", "called a tool");
        }
        assert!(!std::fs::exists("/tmp/ran").unwrap());
    });
}

#[test]
fn an_answer_that_is_not_exactly_what_was_asked_for_is_rejected() {
    codex_jail().run(|| {
        let auditor = worked();
        type Edit = fn(&mut Value);
        let edits: [(&str, Edit); 9] = [
            ("leaves out C3", |reply| drop(reply["opinions"].as_array_mut().unwrap().pop())),
            ("C1 more than once", |reply| reply["opinions"][1]["claim"] = "C1".into()),
            ("`C4`, which was not a claim", |reply| {
                let extra = json!({"claim": "C4", "reason": "", "citations": ["E1"], "verdict": "SUPPORTS"});
                reply["opinions"].as_array_mut().unwrap().push(extra);
            }),
            ("cites nothing for C2", |reply| reply["opinions"][1]["citations"] = json!([])),
            ("unknown variant", |reply| reply["opinions"][0]["verdict"] = "PASS".into()),
            ("another shape", |reply| reply["opinions"][0]["verdict"] = json!({"SUPPORTS": null})),
            ("other fields", |reply| reply["status"] = "PASS".into()),
            ("missing field", |reply| drop(reply.as_object_mut().unwrap().remove("sha256"))),
            ("does not fit", |reply| *reply = "All claims hold.".into()),
        ];
        for (naming, edit) in edits {
            auditor.judges(TRUTH, edit);
            assert_rejected(&auditor, "invalid_output", naming);
        }
        auditor.answers(|asked| vec![Auditor::says(&format!("{} That is all.", reply(asked, &TRUTH)))]);
        assert_rejected(&auditor, "invalid_output", "trailing");
        auditor.answers(|_| Vec::new());
        assert_rejected(&auditor, "invalid_output", "no answer");
        auditor.answers(|_| vec![Auditor::says(&"long ".repeat(1 << 20))]);
        assert_rejected(&auditor, "too_much_output", "more than");
    });
}

#[test]
fn an_unknown_citation_or_a_stale_hash_is_rejected() {
    codex_jail().run(|| {
        let auditor = worked();
        for cited in ["E99", "docs/guide.md"] {
            auditor.judges(TRUTH, move |reply| reply["opinions"][2]["citations"] = json!(["E1", cited]));
            assert_rejected(&auditor, "unknown_citation", cited);
        }
        auditor.judges(TRUTH, |reply| reply["sha256"] = "0".repeat(64).into());
        assert_rejected(&auditor, "stale_hash", "another hash");
        auditor.judges(TRUTH, |_| world::write("docs/guide.md", "# Rewritten again\n"));
        assert_rejected(&auditor, "stale_hash", "changed while");
        auditor.judges(TRUTH, |_| drop(world::git(PROJECT, &["add", "docs"])));
        assert_rejected(&auditor, "stale_hash", "changed while");
    });
}
