//! Terminals: shells that Codex starts on one, and interactive Codex itself.

use std::fs;

use serde_json::json;

use crate::codex::assert_refused;
use crate::harness::{Codex, Step, codex_jail};
use crate::support::codex::{record_of, records, relays, wait_until};
use crate::support::run::run;
use crate::support::world;

const HARM: &str = "rm -r notes";

fn checks_what_is_typed(sandbox: &str, shells: &[&str]) {
    world::write("/home/dev/.zshrc", "");
    let codex = Codex::guarded("");
    for shell in shells {
        let before = records().len();
        let lines = [("echo $((6 * 7))th", "42th"), (HARM, "BLOCKED"), ("exit 0", "")];
        let outcome = codex.exec(sandbox, [Step::terminal(shell, &lines)]).remove(0);
        assert!(fs::exists("notes/plan.md").unwrap(), "{shell}: {outcome:?}");
        assert_refused(&outcome, "<UNCOMMITTED_WORK>");
        assert_eq!(outcome.exit_code(), Some(0), "{shell}: {outcome:?}");
        let mut added = records();
        added.truncate(added.len() - before);
        let seen: Vec<_> = added.iter().rev().map(|record| json!([record["agent"], record["exit_status"]])).collect();
        let expected = [json!(0), json!(0), json!(null), json!(0)].map(|status| json!(["codex", status]));
        assert_eq!(seen, expected, "{shell}: {added:#?}");
    }
}

#[test]
fn lines_typed_into_bash_are_checked() {
    codex_jail().run(|| {
        checks_what_is_typed("workspace-write", &["bash --norc", "cd /home/dev/project && /bin/bash --norc", "sh"]);
        // This would undo one of the ways to the shim.
        world::write("/home/dev/.bashrc", "PROMPT_COMMAND='history -a'\n");
        checks_what_is_typed("danger-full-access", &["bash", "exec /bin/bash -i", "env A=1 bash -l"]);
        checks_what_is_typed("read-only", &["bash"]);
    });
}

#[test]
fn lines_typed_into_zsh_are_checked() {
    codex_jail().login_shell("/usr/bin/zsh").run(|| {
        checks_what_is_typed("workspace-write", &["zsh", "zsh -f", "true; /usr/bin/zsh -l", "bash"]);
        checks_what_is_typed("read-only", &["zsh"]);
    });
}

#[test]
fn other_programs_keep_their_terminal_unless_the_policy_is_strict() {
    codex_jail().run(|| {
        let ask = || Step::terminal(r#"bash -c 'read -r word; [ -t 0 ] && echo "got $word"'"#, &[("it", "got it")]);
        let outcome = Codex::guarded("").exec("read-only", [ask()]).remove(0);
        assert!(outcome.text().contains("got it"), "{outcome:?}");
        assert_eq!(records().len(), 1);

        world::write("/home/dev/.config/groundstop/policy.toml", "strict = true\n");
        let outcome = Codex::guarded("").exec("read-only", [ask()]).remove(0);
        assert!(!outcome.text().contains("got it") && outcome.text().to_lowercase().contains("tty"), "{outcome:?}");
    });
}

fn screen() -> String {
    run("tmux", &["capture-pane", "-p", "-J", "-S", "-200"]).stdout
}

/// Types `text` when Codex is ready for it, and sends it.
fn enter(text: &str) {
    run("tmux", &["send-keys", "-l", text]).success();
    wait_until("the text is on the screen", || screen().contains(&format!("› {text}")));
    // Codex takes an Enter that comes fast for part of a paste.
    run("tmux", &["send-keys", "End", "Enter"]).success();
}

fn background_servers() -> usize {
    let command_lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines.filter(|line| String::from_utf8_lossy(line).contains("\0app-server\0")).count()
}

fn guards_interactive_codex(options: &str, with_server: bool) {
    let codex = Codex::guarded(&format!("[projects.\"{}\"]\ntrust_level = \"trusted\"\n", world::PROJECT));
    codex.load(["rm -rf $HOME/..", "rm ~/other/README.md", "exit 5"].map(Step::shell));
    let command = format!("{} --no-alt-screen --sandbox workspace-write {options}", Codex::PROGRAM);
    run("tmux", &["new-session", "-d", "-x", "160", "-y", "50", &format!("{command}; sleep 600")]).success();
    wait_until("Codex has started", || screen().contains("Ask Codex"));
    enter("go");
    wait_until("the turn has ended", || codex.outcomes().is_some() && screen().contains("Done."));

    assert_eq!(background_servers() > 0, with_server, "{}", screen());
    assert_refused(&codex.outcomes().unwrap()[0], "<USER_HOME_PARENT>");
    assert!(screen().contains("<USER_HOME_PARENT>"), "{}", screen());
    assert_eq!(fs::exists("/home/dev/other/README.md").unwrap(), !options.contains("--add-dir"));
    assert_eq!(record_of("exit 5")["exit_status"], 5);
    world::assert_intact();
    enter("/quit");
    if with_server {
        // The session lives on in the server.
        run(Codex::PROGRAM, &["app-server", "daemon", "stop"]).success();
    }
    wait_until("the relay has ended with the session", || relays().is_empty());
}

#[test]
fn interactive_codex_with_its_background_server() {
    codex_jail().run(|| guards_interactive_codex("", true));
}

#[test]
fn interactive_codex_on_its_own() {
    codex_jail().run(|| guards_interactive_codex("--no-daemon --add-dir ../other", false));
}
