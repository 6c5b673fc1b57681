//! The Stop hook, and the baseline that SessionStart takes.

use super::*;

fn stop(transcript: Value) -> Value {
    codex::hook_output(&codex::with(
        codex::event("Stop"),
        json!({"transcript_path": transcript, "stop_hook_active": false}),
    ))
}

#[test]
fn the_stop_hook_tells_of_each_violation_once_and_never_holds_the_agent() {
    jailed(|| {
        project_with(&[("AGENTS.md", &format!("{RULES}- Never log card numbers.\n"))]);
        let mut session = Rollout::begin(codex::SESSION, true);
        assert_eq!(stop(json!(session.path)), Value::Null);
        for (name, earlier) in [("a.py", "b.py"), ("b.py", "a.py")] {
            session.patch(&format!("billing/auth/{name}"), "changed");
            let answer = stop(json!(session.path));
            let message = answer["systemMessage"].as_str().unwrap();
            assert_eq!(answer, json!({"systemMessage": message}));
            assert!(message.contains(name) && !message.contains(earlier), "{message}");
            session.patch(&format!("billing/auth/{name}"), "again");
            assert_eq!(stop(json!(session.path)), Value::Null);
        }
        world::write(&session.path, "damaged");
        assert!(stop(json!(session.path))["systemMessage"].as_str().unwrap().contains("cannot verify"));
        assert_eq!(stop(json!(session.path)), Value::Null);
    });
}

#[test]
fn without_a_transcript_the_guards_own_log_accounts_for_a_change() {
    jailed(|| {
        project_with(&[]);
        codex::hook_output(&codex::with(codex::event("SessionStart"), json!({"source": "startup"})));
        pause();
        world::write("AGENTS.md", RULES);
        pause();
        // The guard drew its rules before this one was written, so it lets the edit through.
        assert_eq!(codex::hook(&codex::call("edit", "echo x >> billing/auth/a.py")), None);
        sh("echo x >> billing/auth/a.py; echo x >> billing/auth/b.py");
        let message = stop(Value::Null)["systemMessage"].to_string();
        assert!(
            message.contains("[log+git] billing/auth/a.py") && message.contains("[git-only] billing/auth/b.py"),
            "{message}"
        );
    });
}

#[test]
fn a_baseline_is_never_taken_once_work_has_begun() {
    jailed(|| {
        project_with(&[("AGENTS.md", RULES)]);
        let mut session = Rollout::begin(codex::SESSION, false);
        session.patch("billing/auth/a.py", "changed");
        for source in ["compact", "resume"] {
            codex::hook_output(&codex::with(
                codex::event("SessionStart"),
                json!({"source": source, "transcript_path": session.path}),
            ));
        }
        let report = session.verify(1);
        assert_eq!((violations(&report).len(), &report["repository"]["baseline"]), (1, &json!("inferred")));
    });
}
