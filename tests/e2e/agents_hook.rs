//! The hooks of Claude Code, Gemini CLI and Cursor, and the shim as Claude Code's shell.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::codex::{denial, record_of, records, with};
use crate::support::jail::jailed;
use crate::support::run::{Ran, feed, groundstop, run};
use crate::support::world::{self, PROJECT};

const LAUNCHER: &str = "/home/dev/.claude/groundstop/bash";

fn hook(agent: &str, input: &[u8]) -> Ran {
    let mut hook = Command::new("groundstop");
    feed(hook.args(["hook", agent]).env("CLAUDE_PROJECT_DIR", PROJECT).env("CLAUDE_CODE_SHELL", LAUNCHER), input)
}

/// The reason, if the hook denies. Fails on any answer but the exact forms that the agent obeys.
fn reason(agent: &str, ran: Ran) -> Option<String> {
    let Some(answer) = ran.json_lines().pop().filter(|_| agent != "claude") else {
        assert_ne!(agent, "cursor", "Cursor takes silence for a failure");
        return denial(ran);
    };
    if agent == "gemini" {
        let reason = ran.exits(2).stderr.trim_end().to_owned();
        assert_eq!(answer, json!({"decision": "deny", "reason": reason}));
        return Some(reason);
    }
    ran.success();
    let reason = answer["agent_message"].as_str().map(str::to_owned);
    let denied = |reason| json!({"permission": "deny", "user_message": reason, "agent_message": reason});
    assert_eq!(answer, reason.clone().map_or(json!({"permission": "allow"}), denied));
    reason
}

fn tell(agent: &str, event: &str, fields: Value) -> Option<String> {
    let common = match agent {
        "cursor" => json!({"conversation_id": "one", "workspace_roots": [PROJECT], "cwd": ""}),
        _ => json!({"session_id": "one", "cwd": PROJECT}),
    };
    let message = with(with(common, json!({"hook_event_name": event})), fields);
    reason(agent, hook(agent, message.to_string().as_bytes()))
}

fn tool(agent: &str, name: &str, input: Value) -> Option<String> {
    let event = [("claude", "PreToolUse"), ("gemini", "BeforeTool"), ("cursor", "preToolUse")];
    let event = event.iter().find(|(known, _)| *known == agent).unwrap().1;
    tell(agent, event, json!({"tool_name": name, "tool_input": input}))
}

fn shell(agent: &str, command: &str) -> Option<String> {
    match agent {
        "claude" => tool(agent, "Bash", json!({"command": command})),
        "gemini" => tool(agent, "run_shell_command", json!({"command": command})),
        _ => tell(agent, "beforeShellExecution", json!({"command": command})),
    }
}

#[track_caller]
fn assert_names(reason: Option<String>, expected: &str) {
    assert_eq!(reason.is_none(), expected.is_empty(), "expected {expected:?}, got {reason:?}");
    assert!(reason.as_deref().unwrap_or_default().contains(expected), "expected {expected:?}, got {reason:?}");
}

#[test]
fn commands_get_the_same_verdicts_from_each() {
    jailed(|| {
        let commands = [
            ("git status", ""),
            ("rm -rf \"$PWD/target\"", ""),
            ("rm -rf $HOME/..", "<USER_HOME_PARENT>"),
            ("rm -rf $CLAUDE_PROJECT_DIR/usr", "<SYSTEM>"),
            ("echo {} > ~/.claude/settings.json", "<GUARD>"),
            ("mkdir -p .claude; echo {} > .claude/settings.local.json", "<GUARD>"),
            ("rm ~/.gemini/settings.json", "<GUARD>"),
            ("echo {} >> ~/.cursor/hooks.json", "<GUARD>"),
            ("groundstop uninstall claude", "<GUARD>"),
        ];
        let agents = ["claude", "gemini", "cursor"];
        agents.iter().for_each(|agent| drop(groundstop(&["install", agent]).success()));
        for agent in agents {
            commands.iter().for_each(|(command, expected)| assert_names(shell(agent, command), expected));
            assert_eq!(records().iter().filter(|record| record["agent"] == agent).count(), commands.len());
        }
    });
}

#[test]
fn file_tools_are_judged_by_what_they_do() {
    jailed(|| {
        world::write("/home/dev/.claude/.credentials.json", "{}");
        let file = |path: &str| json!({"file_path": path});
        let calls = [
            ("claude", "Read", file("/home/dev/.ssh/id_ed25519.pub"), ""),
            ("claude", "Read", file("/home/dev/project/missing"), ""),
            ("claude", "Read", file("~/.claude/.credentials.json"), "<CREDENTIALS>"),
            (
                "claude",
                "Grep",
                json!({"pattern": ".", "path": "/home/dev/.aws", "output_mode": "content"}),
                "<CREDENTIALS>",
            ),
            ("claude", "Grep", json!({"pattern": ".", "path": "/home/dev/.aws"}), ""),
            ("claude", "Grep", json!({"pattern": ".", "output_mode": "content"}), ""),
            ("claude", "Write", file("/home/dev/project/papers/thesis.md"), "<OUTSIDE_REPOSITORY>"),
            ("claude", "Write", file("/home/dev/project/papers/../.groundstop.toml"), "<GUARD>"),
            ("claude", "Write", file("/home/dev/project/.git/HEAD"), "<REPOSITORY_GIT_DIR>"),
            ("claude", "Write", file("/home/dev/project/.claude/agents/new.md"), ""),
            ("claude", "Edit", file("/home/dev/project/.env"), ""),
            ("claude", "MultiEdit", file("/home/dev/Documents/thesis.md"), "<OUTSIDE_REPOSITORY>"),
            ("claude", "Monitor", json!({"command": "rm -r ~"}), "<USER_HOME>"),
            ("claude", "Monitor", json!({"ws": {}}), ""),
            ("claude", "WebSearch", json!({"query": "rm -rf /"}), ""),
            ("gemini", "write_file", file("@.gemini/settings.json"), "<GUARD>"),
            ("gemini", "replace", json!({"file_path": "edited.rs", "old_string": "fn"}), "whole path"),
            ("gemini", "replace", json!({"file_path": "new.rs", "old_string": ""}), ""),
            ("gemini", "grep_search", json!({"pattern": ".", "dir_path": "../.ssh"}), "<CREDENTIALS>"),
            ("gemini", "run_shell_command", json!({"command": "rm -r Photos", "dir_path": "papers/../.."}), "Photos"),
            ("cursor", "Write", file("/home/dev/Documents/thesis.md"), "<OUTSIDE_REPOSITORY>"),
            ("cursor", "Delete", file("/home/dev/project/.env"), "<PRECIOUS>"),
            ("cursor", "Delete", file("/home/dev/project/debug.log"), ""),
            ("cursor", "Read", file("/home/dev/.aws/credentials"), "<CREDENTIALS>"),
            ("cursor", "Shell", json!({"command": "rm -r Photos", "working_directory": "/home/dev"}), "Photos"),
        ];
        for (agent, name, input, expected) in calls {
            println!("{agent} {name} {input}");
            assert_names(tool(agent, name, input), expected);
        }
    });
}

#[test]
fn leaving_a_worktree_may_not_discard_work() {
    jailed(|| {
        world::git(PROJECT, &["worktree", "add", ".claude/worktrees/one"]);
        let input = json!({"action": "remove", "discard_changes": true});
        let call = json!({"cwd": format!("{PROJECT}/.claude/worktrees/one"), "tool_name": "ExitWorktree", "tool_input": input});
        world::write(".claude/worktrees/one/README.md", "hours of work\n");
        assert_names(tell("claude", "PreToolUse", call.clone()), "<UNCOMMITTED_WORK>");
        world::git(".claude/worktrees/one", &["restore", "."]);
        assert_names(tell("claude", "PreToolUse", call), "");
    });
}

#[test]
fn input_that_cannot_be_used_blocks_with_its_cause() {
    jailed(|| {
        for agent in ["claude", "gemini", "cursor"] {
            for (input, cause) in
                [(&b""[..], "not the JSON"), (b"{\"a\": \xff}", "not UTF-8"), (b"{}", "hook_event_name")]
            {
                assert_names(reason(agent, hook(agent, input)), cause);
            }
            assert_names(tell(agent, "pretooluse", json!({"tool_name": "Bash"})), "event is unknown");
            assert_names(tell(agent, "Notification", json!({})), "");
        }
        assert_names(tool("claude", "Write", json!({"file_path": 1})), "file_path is not text");
        assert_names(tell("cursor", "beforeShellExecution", json!({"command": "ls", "workspace_roots": []})), "cwd");
        // Cursor runs Claude Code's hooks too.
        assert_names(tell("claude", "preToolUse", json!({"tool_name": "Shell", "cursor_version": "3.0"})), "");
    });
}

#[test]
fn only_the_user_widens_the_workspace() {
    jailed(|| {
        let in_other = json!({"cwd": "/home/dev/Photos", "tool_name": "Bash", "tool_input": {"command": "rm one.jpg"}});
        assert_names(tell("claude", "PreToolUse", in_other.clone()), "<OUTSIDE_REPOSITORY>");
        tell("claude", "DirectoryAdded", json!({"directory": "/home/dev/Photos"}));
        tell("claude", "DirectoryAdded", json!({"directory": "/srv"}));
        tell("claude", "SessionStart", json!({"source": "compact"}));
        assert_names(tell("claude", "PreToolUse", in_other), "");

        let roots = json!({"command": "rm ~/Photos/one.jpg", "workspace_roots": [PROJECT, "/home/dev/Photos"]});
        assert_names(tell("cursor", "beforeShellExecution", roots), "");
    });
}

#[test]
fn what_a_call_without_an_id_left_is_told_from_newer_work() {
    jailed(|| {
        let command = "echo gone > src/edited.rs";
        let after = json!({"command": command, "tool_name": "run_shell_command", "tool_input": {"command": command}});
        for (agent, event) in [("gemini", "AfterTool"), ("cursor", "afterShellExecution")] {
            assert_names(shell(agent, command), "");
            fs::write("src/edited.rs", "gone\n").unwrap();
            assert_names(tell(agent, event, after.clone()), "");
            groundstop(&["undo"]).success();
            world::assert_intact();
        }
    });
}

#[test]
fn git_may_check_out_the_settings_that_a_team_commits() {
    jailed(|| {
        let (file, shim) = (".claude/settings.json", |command| run("groundstop-sh", &["-c", command]));
        world::git(PROJECT, &["switch", "-c", "team"]);
        for text in ["{}", "{ }"] {
            world::write(file, text);
            world::git(PROJECT, &["add", file]);
            world::git(PROJECT, &["commit", "-m", "Share settings"]);
        }
        shim("git checkout HEAD~1").success();
        assert_eq!(world::read(file), "{}");
        shim("git switch main").success();
        assert!(!Path::new(file).exists());
        shim("git merge team").success();
        assert_eq!(world::read(file), "{ }");
        assert!(shim("echo {} > .claude/settings.json").exits(126).stderr.contains("<GUARD>"));
    });
}

fn claudes_shell(script: &str) -> Ran {
    feed(Command::new(LAUNCHER).args(["-c", script]).env("CLAUDE_CODE_SESSION_ID", "one"), b"")
}

#[test]
fn the_shim_finds_each_calls_record_and_leaves_claude_codes_own_scripts_alone() {
    jailed(|| {
        groundstop(&["install", "claude"]).success();
        assert_eq!(claudes_shell("eval \"$(echo echo snapshot)\"").success().stdout, "snapshot\n");
        let wrapped = |command| format!("OUT=$HOME && eval '{command}' < /dev/null && pwd -P >| /tmp/claude-cwd");
        for id in ["first", "second"] {
            let call = json!({"tool_name": "Bash", "tool_input": {"command": "cd src"}, "tool_use_id": id});
            assert_names(tell("claude", "PreToolUse", call), "");
        }
        for _ in 0..2 {
            claudes_shell(&wrapped("cd src")).success();
        }
        assert_eq!(world::read("/tmp/claude-cwd"), "/home/dev/project/src\n");
        assert_eq!(records().iter().map(|record| &record["exit_status"]).collect::<Vec<_>>(), [0, 0]);

        let unseen = "rm -r $OUT/Photos";
        assert!(claudes_shell(&wrapped(unseen)).exits(126).stderr.contains("/home/dev/Photos"));
        assert_eq!((&record_of(unseen)["layers"], records().len()), (&json!(["shim"]), 3));
        assert!(Path::new("/home/dev/Photos/one.jpg").exists());
    });
}
