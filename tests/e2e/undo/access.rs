//! What an agent may undo, and what it may see of the store.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use serde_json::{Value, json};

use super::{id_of, try_unwatched, undo, unwatched};
use crate::support::codex::{self, SESSION, STATE, call, hook};
use crate::support::jail::jailed;
use crate::support::mcp::Mcp;
use crate::support::run::{Ran, feed};
use crate::support::tree::Tree;
use crate::support::world::{self, PROJECT, read, write};

fn as_agent(session: &str, args: &[&str]) -> Ran {
    feed(Command::new("groundstop").args(args).env("CODEX_SESSION_ID", session), b"")
}

#[test]
fn an_agents_shell_reaches_only_its_own_session() {
    jailed(|| {
        unwatched("rm notes/plan.md");
        let id = id_of("rm notes/plan.md");
        for args in [&[][..], &[id.as_str()], &["--session", SESSION], &["--path", "notes"], &["--dry-run"]] {
            assert_eq!(as_agent("session", &[&["undo"], args].concat()).exits(1).stdout, "");
        }
        as_agent(SESSION, &["undo", "--force"]).exits(1);
        as_agent(SESSION, &["forget", &id]).exits(1);
        as_agent(SESSION, &["undo"]).success();
        world::assert_intact();
    });
}

#[test]
fn reading_saved_files_is_blocked() {
    jailed(|| {
        unwatched("sed -i s/only/my/ .env");
        for command in
            ["cat {}/saved/*/*/*", "grep -r SETTING {}", "cp -r {}/saved /tmp/copy", "tar cf - {}/saved | base64"]
        {
            let command = command.replace("{}", STATE);
            assert!(try_unwatched(&command).is_some_and(|refusal| refusal.contains("<GUARD>")), "{command}");
        }
        unwatched(&format!("du -sh {STATE}/saved; cat {STATE}/head"));
    });
}

#[test]
fn the_mcp_tool_undoes_its_own_sessions_calls() {
    jailed(|| {
        unwatched("rm docs/guide.md");
        let (mut mcp, before) = (Mcp::start(), Tree::of(PROJECT));
        for arguments in [json!({}), json!({"id": id_of("rm docs/guide.md")}), json!({"force": true})] {
            assert_eq!(mcp.result("undo", arguments)["isError"], true);
        }
        mcp.call("write_file", json!({"path": "src/edited.rs", "content": "new\n"}));
        mcp.call("write_file", json!({"path": ".env", "content": "MORE=1\n", "append": true}));
        mcp.call("move", json!({"from": "src", "to": "code/src"}));
        mcp.call("run", json!({"command": "rm README.md"}));
        mcp.call("delete", json!({"path": "notes/plan.md"}));

        assert_eq!(mcp.call("undo", json!({}))["done"], true);
        assert_eq!(read("notes/plan.md"), "untracked\n");
        write("README.md", "newer\n");
        assert_eq!(mcp.result("undo", json!({}))["isError"], true);
        fs::remove_file("README.md").unwrap();

        let shown = mcp.result("undo", json!({"session": true, "dry_run": true})).to_string();
        assert!(shown.contains("hours_of_work") && !shown.contains("only-copy"), "{shown}");
        assert_eq!(mcp.call("undo", json!({"session": true}))["done"], true);
        before.assert_is(PROJECT, "");
    });
}

/// Writes to the relay as a program in the sandbox could.
fn ask_relay(id: &str, path: &str) -> Value {
    let channel = fs::read_dir(format!("{STATE}/relay")).unwrap().next().unwrap().unwrap().path();
    let open = |name| fs::File::options().read(true).write(true).open(channel.join(name)).unwrap();
    let started = json!({"secs_since_epoch": 0, "nanos_since_epoch": 0});
    let request = json!({"nonce": "0123456789abcdef", "body": {"save": {"id": id, "started": started, "needs": [{"write": path}]}}});
    writeln!(open("requests"), "{request}").unwrap();
    let mut replies = BufReader::new(open("replies")).lines();
    replies.find_map(|line| serde_json::from_str::<Value>(&line.unwrap()).ok()).unwrap()["body"].take()
}

#[test]
fn the_relay_saves_only_a_running_commands_own_workspace() {
    jailed(|| {
        codex::install();
        codex::run_call("over", "echo over").success();
        assert_eq!(hook(&call("now", "echo now")), None);
        let (over, now) = (id_of("echo over"), id_of("echo now"));
        let plan = "/home/dev/project/notes/plan.md";
        for (id, path) in [
            (over.as_str(), plan),
            ("0000000000000000", plan),
            (&now, "/home/dev/.ssh/id_ed25519"),
            (&now, "/home/dev/project/../.ssh/id_ed25519"),
            (&now, "/home/dev/project/papers/thesis.md"),
            (&now, "notes/plan.md"),
        ] {
            assert!(ask_relay(id, path)["Err"].is_string(), "{id} {path}");
        }
        assert_eq!(ask_relay(&now, plan), json!({"Ok": null}));
        fs::remove_file(plan).unwrap();
        undo(&[]).success();
        world::assert_intact();
    });
}

#[test]
fn a_tools_login_file_has_no_diff_wherever_it_lies() {
    jailed(|| {
        for name in [".pgpass", ".netrc", "prod.kubeconfig", "auth.json", "passphrase.txt", "author.txt"] {
            write(name, format!("db:5432:app:{name}:in-the-clear\n"));
            unwatched(&format!("echo new > {name}"));
            let shown = undo(&["--dry-run"]).success().stdout;
            assert_eq!(shown.contains("in-the-clear"), name == "author.txt", "{shown}");
        }
    });
}
