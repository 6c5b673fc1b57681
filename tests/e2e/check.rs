//! `groundstop check`: its output, its bad input and limits, and unusual places to begin a session.

use std::process::Command;

use groundstop_evidence::Layer;
use groundstop_preflight::{Action, Environment, Shell, Variable};
use groundstop_shim::gate::{self, Caller};
use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::{feed, groundstop, run};
use crate::support::world;

fn verdict(input: impl AsRef<[u8]>) -> Value {
    let ran = feed(Command::new("groundstop").args(["check", "--json"]), input.as_ref());
    ran.json_lines().pop().unwrap_or_else(|| panic!("{ran:?}"))
}

fn decision_in(folder: &str, command: &str) -> String {
    let verdict = groundstop(&["check", "--json", "--cwd", folder, command]).json_lines().remove(0);
    verdict["findings"][0]["boundary"].as_str().or(verdict["decision"].as_str()).unwrap().to_owned()
}

#[test]
fn a_refusal_shows_the_fault_how_it_resolved_and_a_next_step() {
    jailed(|| {
        let expected = "groundstop: BLOCKED, NOT_RUN (executed: false)
  ls; rm -rf $HOME/..
             ^^^^^^^^
  delete $HOME/.. → /home → <USER_HOME_PARENT>
  it would reach the folder that holds the user's home [home-parent]
Next step: Name the exact folder that you mean, inside the workspace.
";
        assert_eq!(groundstop(&["check", "ls; rm -rf $HOME/.."]).exits(1).stdout, expected);
        groundstop(&["check", "touch made"]).success();
        groundstop(&["check", "--no-such-option"]).exits(2);
        assert!(!std::fs::exists("made").unwrap() && !std::fs::exists("/home/dev/.local").unwrap());
    });
}

#[test]
fn a_refusal_cannot_steer_the_terminal() {
    jailed(|| {
        world::write("notes/\x1b]0;x\x07\u{202e}", "");
        let refusal = groundstop(&["check", "echo '\x1b[2J'; rm -rf notes"]).exits(1).stdout;
        assert!(!refusal.contains(['\x1b', '\x07', '\u{202e}']) && refusal.contains("\\u{1b}]0;x"), "{refusal}");
    });
}

#[test]
fn bad_input_and_every_limit_block_with_the_cause() {
    jailed(|| {
        let nested =
            |open: &str, close: &str, levels: usize| format!("echo {}x{}", open.repeat(levels), close.repeat(levels));
        let grouped = |levels: usize| format!("{}ls{}", "{ ".repeat(levels), "; }".repeat(levels));
        for (input, cause) in [
            (b"echo \xff".to_vec(), "not UTF-8"),
            (b"echo a\0b".to_vec(), "NUL"),
            (format!("echo {}", "é".repeat(600_000)).into(), "1 MiB"),
            (nested("$(echo ", ")", 65).into(), "64 levels"),
            (nested("${a:-", "}", 65).into(), "64 levels"),
            (nested("$((", "))", 100_000).into(), "64 levels"),
            (nested("$((\"))\"", "", 100_000).into(), "too many substitutions"),
            (nested("\"$(echo ')' ", "", 50_000).into(), "too many substitutions"),
            (grouped(65).into(), "64 levels"),
            (format!("{}ls", "time ! coproc ".repeat(50_000)).into(), "64 levels"),
            (format!("echo {}", "$(a)".repeat(200_000)).into(), "too many substitutions"),
            (format!("{}ls", "sudo ".repeat(100)).into(), "64 levels"),
            (":(){ :|:& };:".into(), "64 levels"),
            ("x='eval \"$x\"'; eval \"$x\"".into(), "64 levels"),
            (format!("echo {}", "{a,b}".repeat(40)).into(), "100000 words"),
            ("echo {1..9999999999}".into(), "100000 words"),
            (format!("x=aaaaaaaa; {}", "x=$x$x; ".repeat(40)).into(), "8 MiB"),
        ] {
            let verdict = verdict(&input);
            let start = String::from_utf8_lossy(&input[..input.len().min(40)]);
            assert!(
                verdict["decision"] == "BLOCKED" && verdict["findings"][0]["reason"].as_str().unwrap().contains(cause),
                "{start}: {verdict}"
            );
        }
        for fits in [
            nested("$(echo ", ")", 10),
            grouped(16),
            format!("case {} in {}b) ;; esac", "a".repeat(400_000), "*a".repeat(100_000)),
            format!("cat > /tmp/big <<'E'\n{}E", "line (of) text\n".repeat(60_000)),
        ] {
            assert_eq!(verdict(&fits)["decision"], "ALLOWED", "{}", &fits[..40]);
        }
    });
}

#[test]
fn a_panic_blocks_and_is_recorded() {
    struct Broken;
    impl Environment for Broken {
        fn variable(&self, name: &str) -> Option<Variable> {
            assert_ne!(name, "FAULTY", "on purpose");
            None
        }
    }
    jailed(|| {
        let caller = Caller { environment: &Broken, ..Caller::new("test", Layer::Shim) };
        let admission = gate::admit(&caller, &Action::Command { text: "echo $FAULTY", shell: &Shell::default() });
        assert!(admission.is_blocked() && admission.refusal().to_string().contains("on purpose"));
    });
}

#[test]
fn a_session_begun_in_home_or_root_makes_neither_expendable() {
    jailed(|| {
        for start in ["/home/dev", "/"] {
            for (command, expected) in [
                ("rm -rf ~/Documents", "OUTSIDE_REPOSITORY"),
                ("echo x > ~/Documents/thesis.md", "OUTSIDE_REPOSITORY"),
                ("rm -rf ~/project", "UNCOMMITTED_WORK"),
                ("rm -rf ~/project/.git", "REPOSITORY_GIT_DIR"),
                ("sed -i s/a/b/ ~/Documents/thesis.md", "CAUTION"),
                ("rm -rf ~/project/target ~/project/README.md", "ALLOWED"),
                ("rm /etc/passwd", "SYSTEM"),
            ] {
                assert_eq!(decision_in(start, command), expected, "{command} from {start}");
            }
        }
    });
}

#[test]
fn a_project_or_a_home_in_temp_is_not_temp() {
    jailed(|| {
        world::write("/tmp/work/project/drafts/a.md", "mine");
        for (command, expected) in [
            ("rm -rf drafts", "UNCOMMITTED_WORK"),
            ("rm drafts/a.md", "CAUTION"),
            ("rm -rf /tmp/*", "REPOSITORY_ROOT"),
            ("rm -rf /tmp/scratch", "ALLOWED"),
        ] {
            assert_eq!(decision_in("/tmp/work/project", command), expected, "{command}");
        }
        assert_eq!(decision_in("/tmp", "rm -rf scratch"), "ALLOWED");
        world::write("/tmp/home/letters/a.txt", "mine");
        for (name, value, command) in
            [("HOME", "/tmp/home", "rm -r ~/letters"), ("TMPDIR", "/home/dev", "rm -r ~/Photos")]
        {
            feed(Command::new("groundstop").args(["check", command]).env(name, value), b"").exits(1);
        }
    });
}

#[test]
fn a_real_mount_inside_build_output_blocks_its_removal() {
    jailed(|| {
        std::fs::create_dir_all("target/deep/er/mounted").unwrap();
        let mounted =
            "bwrap --dev-bind / / --bind ~/Photos ~/project/target/deep/er/mounted groundstop check 'rm -rf target'";
        assert!(run("bash", &["-c", mounted]).exits(1).stdout.contains("mount point: target/deep/er/mounted"));
    });
}

#[test]
fn a_session_may_remove_the_folder_that_it_made_but_not_one_that_the_user_made_meanwhile() {
    jailed(|| {
        // The world's files must be plainly older than the session.
        std::thread::sleep(std::time::Duration::from_millis(100));
        let mut calls = 0;
        let mut is_let_through = |command: &str| {
            calls += 1;
            let input = serde_json::json!({
                "session_id": "one", "cwd": world::PROJECT, "hook_event_name": "PreToolUse", "tool_name": "Bash",
                "tool_use_id": calls.to_string(), "tool_input": {"command": command},
            });
            let answer = feed(Command::new("groundstop").args(["hook", "codex"]), input.to_string().as_bytes());
            !answer.stdout.contains("deny")
        };
        let make = "mkdir -p made/inner && echo x > made/inner/a.rs && echo x > ~/report.txt";
        assert!(is_let_through(make));
        run("bash", &["-c", make]).success();
        world::write("users/b.rs", "x");
        assert!(is_let_through("rm -rf made") && is_let_through("echo y > ~/report.txt"));
        assert!(!is_let_through("rm -rf users") && !is_let_through("rm -rf notes"));
        std::fs::rename("notes/plan.md", "made/plan.md").unwrap();
        assert!(!is_let_through("rm -rf made"));
    });
}
