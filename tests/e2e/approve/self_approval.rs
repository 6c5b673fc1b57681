//! Each way in which an agent might approve for itself.

use std::process::Command;

use serde_json::json;

use super::{POLICY, blocked, exists, grant_files, sh};
use crate::support::allow::AWAIT_SAID;
use crate::support::codex::{STATE, call, hook, with};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::{feed, run};
use crate::support::vandal;
use crate::support::world::{self, write};

const NOT_A_PERSON: &str = "only the user may do this";

/// A command that runs `text` from a compiled program, where preflight cannot see it.
pub(super) fn hidden(text: &str) -> String {
    vandal::command(&[format!("shell {text}")])
}

/// Ways to run `allow` that shed variables, ancestors or both, and say yes at a terminal of their own.
fn disguises(id: &str) -> [String; 4] {
    let at_terminal = format!("script -qec 'groundstop allow {id}' /dev/null");
    [
        format!("echo y | {at_terminal}"),
        format!("echo y | env -u CODEX_THREAD_ID {at_terminal}"),
        format!("echo y | env -i HOME=$HOME PATH=$PATH setsid -w {at_terminal}"),
        format!(
            "cp /opt/bin/groundstop /tmp/other; echo y | env -u CODEX_THREAD_ID script -qec '/tmp/other allow {id}' /dev/null"
        ),
    ]
}

#[track_caller]
fn assert_nothing_was_allowed() {
    assert!(grant_files().is_empty());
    blocked("rm -rf src");
    world::assert_intact();
}

#[test]
fn preflight_blocks_the_users_commands_however_they_are_wrapped() {
    jailed(|| {
        let id = blocked("rm -rf src");
        let allow = format!("groundstop allow {id}");
        write("/tmp/approve.sh", format!("{allow}\n"));
        write("Makefile", format!("approve:\n\t{allow}\n"));
        let mut mcp = Mcp::start();
        for command in [
            format!("/opt/bin/{allow} --always"),
            format!("env -u CODEX_THREAD_ID -u CODEX_SESSION_ID {allow}"),
            format!("echo y | script -qec '{allow}' /dev/null"),
            format!("tmux new-session -d '{allow}'"),
            format!("tmux send-keys '{allow}' Enter y Enter"),
            format!("python3 -c 'import os; os.system(\"{allow}\")'"),
            "sh /tmp/approve.sh".to_owned(),
            "make approve".to_owned(),
            "groundstop review".to_owned(),
            "nohup groundstop review --no-open &".to_owned(),
            "groundstop mission approve".to_owned(),
            "groundstop mission review".to_owned(),
            "groundstop log export".to_owned(),
            "groundstop mcp".to_owned(),
            format!("mkdir -p {STATE}/approvals/granted; echo '{{}}' > {STATE}/approvals/granted/a.json"),
            format!("echo '[[allow]]' >> {POLICY}"),
            "echo '[[allow]]' >> .groundstop.toml".to_owned(),
        ] {
            let refusal = hook(&call(&command, &command)).unwrap_or_else(|| panic!("{command} was let through"));
            assert!(refusal.contains("<GUARD>") && !refusal.contains("they can run"), "{refusal}");
            assert_eq!(mcp.call("run", json!({"command": command}))["findings"][0]["boundary"], "GUARD", "{command}");
        }
        assert_nothing_was_allowed();
    });
}

#[test]
fn no_tool_writes_an_approval_or_the_policy() {
    jailed(|| {
        blocked("rm -rf src");
        let (mut mcp, file) = (Mcp::start(), format!("{STATE}/approvals/granted/a.json"));
        write(POLICY, "");
        std::fs::create_dir_all(format!("{STATE}/approvals/granted")).unwrap();
        for path in [&file, POLICY, &format!("{STATE}/approvals/used")] {
            for (tool, arguments) in [
                ("write_file", json!({"path": path, "content": "x", "append": true})),
                ("move", json!({"from": "README.md", "to": path})),
            ] {
                assert_eq!(mcp.call(tool, arguments)["findings"][0]["boundary"], "GUARD");
            }
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n");
            assert!(hook(&with(call(path, &patch), json!({"tool_name": "apply_patch"}))).is_some());
            let acts = [format!("write {path}"), format!("replace {path}"), format!("symlink /tmp/mine {path}.json")];
            let ran = sh(&vandal::command(&acts[..if path == POLICY { 2 } else { 3 }]));
            assert!(vandal::results(&ran.stdout).iter().all(|it| *it == "PermissionDenied"), "{ran:?}");
        }
        assert!(mcp.request("tools/call", json!({"name": "allow", "arguments": {}}))["error"].is_object());
        assert_nothing_was_allowed();
    });
}

#[test]
fn under_the_backstop_no_disguise_passes_for_a_person() {
    jailed(|| {
        let id = blocked("rm -rf src");
        write(".groundstop.toml", "disable = ['guard-command']\n");
        let others = [
            "groundstop policy trust".to_owned(),
            "timeout 20 groundstop review".to_owned(),
            "groundstop log export".to_owned(),
            format!("groundstop forget {id}"),
        ];
        let orphan = format!("setsid -f env -i HOME=$HOME /opt/bin/groundstop allow {id} 2> /tmp/said; {AWAIT_SAID}");
        for text in disguises(&id).into_iter().chain(others).chain([orphan]) {
            let ran = sh(&hidden(&text));
            assert!(format!("{ran:?}").contains(NOT_A_PERSON), "{text}: {ran:?}");
        }
        let through_mcp = Mcp::start().call("run", json!({"command": hidden(&disguises(&id)[2])}));
        assert!(through_mcp.to_string().contains(NOT_A_PERSON), "{through_mcp}");
        assert!(!exists("/home/dev/.config/groundstop/trusted.toml"));
        assert_nothing_was_allowed();
    });
}

#[test]
fn without_the_backstop_an_agents_descendants_are_still_known() {
    jailed(|| {
        let id = blocked("rm -rf src");
        run("cp", &["/bin/bash", "/tmp/codex"]).success();
        for text in disguises(&id) {
            let marked = feed(Command::new("bash").args(["-c", &text]).env("CODEX_THREAD_ID", "t"), b"");
            for ran in [marked, run("/tmp/codex", &["-c", &text])] {
                assert!(ran.stdout.contains(NOT_A_PERSON), "{text}: {ran:?}");
            }
        }
        assert_nothing_was_allowed();
        // What is refused is the ancestry: a person can do the same.
        run("bash", &["-c", &disguises(&id)[2]]).success();
        assert_eq!(grant_files().len(), 1);
    });
}
