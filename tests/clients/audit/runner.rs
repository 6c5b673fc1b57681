//! How Codex is run: the sign-in, the limits, and what is left afterwards.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::mpsc;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{AUDIT, TRUTH, assert_nothing_is_left, places, worked};
use crate::harness::{Auditor, codex_jail};
use crate::support::codex::CONFIG;
use crate::support::run::{feed, groundstop, run};
use crate::support::world;

const SIGN_IN: &str = "/home/dev/.codex/auth.json";
const MODEL: &str = "model = 'gpt-6.2-sol'";

fn head(auditor: &Auditor) -> String {
    auditor.asked().last().unwrap().head.to_lowercase()
}

/// Answers rightly, once it has seen that no file of the run holds `secret`.
fn judges_without_copy_of(auditor: &Auditor, secret: &'static str) {
    auditor.judges(TRUTH, move |_| {
        let [place] = &places()[..] else { panic!("not one place") };
        assert_eq!(fs::metadata(place).unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(fs::read_dir(format!("{place}/empty")).unwrap().count(), 0);
        assert_eq!(run("grep", &["-rl", secret, place]).stdout, "");
    });
}

#[test]
fn the_sign_in_is_linked_and_no_key_is_copied() {
    codex_jail().run(|| {
        let auditor = worked();
        auditor.configure(MODEL, "requires_openai_auth = true");
        assert!(auditor.audit(4)["detail"].as_str().unwrap().contains("not signed in"));
        auditor.configure("cli_auth_credentials_store = 'keyring'", "requires_openai_auth = true");
        assert!(auditor.audit(4)["detail"].as_str().unwrap().contains("keyring"));
        assert!(auditor.asked().is_empty());

        judges_without_copy_of(&auditor, "made-up");
        feed(auditor.groundstop(&AUDIT).env("CODEX_API_KEY", "made-up-variable"), b"").success();
        assert!(head(&auditor).contains("bearer made-up-variable"));

        world::write(SIGN_IN, r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "made-up-file"}"#);
        auditor.audit(0);
        assert!(head(&auditor).contains("bearer made-up-file"));

        auditor.configure(
            MODEL,
            "experimental_bearer_token = 'made-up-token'\nhttp_headers = { api-key = 'made-up-header' }",
        );
        world::write(CONFIG, format!("\u{feff}{}", world::read(CONFIG).replace('\n', "\r\n")));
        auditor.audit(0);
        assert!(head(&auditor).contains("bearer made-up-token") && head(&auditor).contains("api-key: made-up-header"));

        auditor.configure(MODEL, "env_key = 'MY_KEY'");
        world::write("/home/dev/.codex/.env", "MY_KEY=made-up-dotenv\n");
        auditor.audit(0);
        assert!(head(&auditor).contains("bearer made-up-dotenv"));
        world::write("/home/dev/.codex/.env", "MY_KEY=made-up-dotenv\nexport RUST_LOG=off\n");
        assert!(auditor.audit(4)["detail"].as_str().unwrap().contains("sets RUST_LOG"));
    });
}

/// Puts a script named `codex` in front of the real one.
fn through_launcher(auditor: &Auditor, script: &str, args: &[&str]) -> std::process::Command {
    world::write("/tmp/bin/codex", format!("#!/bin/bash\n{script}\nexec /opt/codex/bin/codex \"$@\"\n"));
    fs::set_permissions("/tmp/bin/codex", fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = auditor.groundstop(args);
    command.env("PATH", "/tmp/bin:/opt/bin:/usr/bin:/bin");
    command
}

#[test]
fn a_refreshed_token_reaches_the_users_own_file() {
    codex_jail().run(|| {
        let auditor = worked();
        auditor.configure(MODEL, "requires_openai_auth = true");
        // Its claims are {"exp":1}.
        let expired = "e30.eyJleHAiOjF9.c2ln";
        let tokens = json!({"id_token": expired, "access_token": expired, "refresh_token": "first", "account_id": "a"});
        world::write(
            SIGN_IN,
            json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}).to_string(),
        );
        auditor.audit(0);
        assert!(head(&auditor).contains(Auditor::FRESH_TOKEN));
        let kept: Value = serde_json::from_str(&world::read(SIGN_IN)).unwrap();
        assert_eq!(kept["tokens"]["refresh_token"], "next");

        let replacing = r#"cd "$CODEX_HOME"; echo '{"OPENAI_API_KEY": "replaced"}' > new; mv new auth.json; cd - >&-"#;
        feed(&mut through_launcher(&auditor, replacing, &AUDIT), b"").success();
        assert!(world::read(SIGN_IN).contains("replaced"));
        assert_eq!(fs::metadata(SIGN_IN).unwrap().permissions().mode() & 0o777, 0o600);
        assert_nothing_is_left();
    });
}

#[test]
fn every_model_goes_without_tools() {
    codex_jail().run(|| {
        let auditor = worked();
        auditor.configure("", "");
        for model in [&[][..], &["--model", "gpt-5.5"], &["--model", "self-hosted"]] {
            auditor.run(&[&AUDIT, model].concat()).success();
            let body = auditor.asked().pop().unwrap().body;
            assert!(model.last().is_none_or(|name| body["model"] == *name));
            assert!(
                body["tools"].as_array().is_none_or(Vec::is_empty) && !body.to_string().contains("additional_tools"),
                "{body}"
            );
        }
    });
}

#[test]
fn a_time_limit_or_a_signal_ends_the_whole_tree_and_is_on_the_record() {
    codex_jail().run(|| {
        let (auditor, (asked, waiting)) = (worked(), mpsc::channel());
        let stray = "(trap '' TERM; setsid sleep 1000 &)";
        feed(&mut through_launcher(&auditor, stray, &AUDIT), b"").success();
        assert_nothing_is_left();

        auditor.answers(move |_| {
            asked.send(()).ok();
            loop {
                thread::park();
            }
        });
        for signal in ["-INT", "-TERM"] {
            let audit = through_launcher(&auditor, stray, &AUDIT).stdout(Stdio::null()).spawn().unwrap();
            waiting.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
            run("bash", &["-c", &format!("kill {signal} {}", audit.id())]).success();
            assert_eq!(audit.wait_with_output().unwrap().status.code(), Some(130));
            assert_nothing_is_left();
        }
        let late = feed(through_launcher(&auditor, stray, &AUDIT).args(["--timeout", "3"]), b"").exits(4);
        assert_eq!(late.json_lines()[0]["cause"], "timed_out");
        assert_nothing_is_left();
        assert_eq!(groundstop(&["log", "--json"]).json_lines()[0]["audit"]["outcome"], "NOT_RUN");
    });
}

#[test]
fn a_provider_that_fails_or_broken_settings_give_no_opinion() {
    codex_jail().run(|| {
        let auditor = worked();
        world::write(CONFIG, world::read(CONFIG).replace("/v1", "/nowhere"));
        let audit = auditor.audit(4);
        assert!(audit["cause"] == "codex_failed" && audit["detail"].as_str().unwrap().contains("404"), "{audit}");
        for (settings, naming) in [("model = ", "line 1"), ("model_provider = 'absent'", "absent")] {
            world::write(CONFIG, settings);
            let audit = auditor.audit(4);
            assert!(audit["detail"].as_str().unwrap().contains(naming), "{audit}");
        }
    });
}
