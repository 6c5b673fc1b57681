//! `install`, `uninstall` and `doctor` for the agents whose settings are JSON.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::jail::jailed;
use crate::support::run::{Ran, feed, groundstop, run};
use crate::support::world;

const CLAUDE: &str = "/home/dev/.claude/settings.json";
const GEMINI: &str = "/home/dev/.gemini/settings.json";
const CURSOR: &str = "/home/dev/.cursor/hooks.json";
/// Each agent, its file, and its event before a shell command.
const AGENTS: [(&str, &str, &str); 3] =
    [("claude", CLAUDE, "PreToolUse"), ("gemini", GEMINI, "BeforeTool"), ("cursor", CURSOR, "beforeShellExecution")];

fn settings(path: &str) -> Value {
    serde_json::from_str(&world::read(path)).unwrap()
}

fn change(path: &str, edit: impl FnOnce(&mut Value)) {
    let mut settings = settings(path);
    edit(&mut settings);
    world::write(path, format!("{settings:#}\n"));
}

fn with_variable(name: &str, value: &str, args: &[&str]) -> Ran {
    feed(Command::new("groundstop").env(name, value).args(args), b"")
}

#[track_caller]
fn assert_doctor_names(agent: &str, cause: &str) {
    let report = groundstop(&["doctor", agent]).exits(1).stdout;
    assert!(report.lines().any(|line| line.starts_with("FAILED") && line.contains(cause)), "{report}");
}

#[test]
fn files_come_back_byte_for_byte_however_they_were_saved() {
    jailed(|| {
        let layouts = [
            "",
            "{}",
            "{ }\n",
            "// Only a comment\n",
            r#"{"hooks":{"EVENT":[]},"env":{},"version":1}"#,
            "{\n\t// Mine\n\t\"theme\": \"d\\u00e9\", /* dark */\n\t\"hooks\": {\n\t\t\"EVENT\": [{\"command\": \"mine\"},],\n\t},\n}",
            "{\n    \"env\": {\"CLAUDE_CODE_SHELL\": \"\\/bin\\/bash\"},\n    \"disableAllHooks\": true, // for now\n    \"n\": 1.50\n}\n\n",
        ];
        for (agent, path, event) in AGENTS {
            for text in layouts.map(|layout| layout.replace("EVENT", event)) {
                for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
                    world::write(path, &text);
                    groundstop(&["install", agent]).success();
                    let installed = world::read(path);
                    assert!(installed.contains(&format!(" hook {agent}")), "{installed}");
                    assert_eq!(installed.starts_with('\u{feff}'), text.starts_with('\u{feff}'));
                    assert!(!text.contains('\r') || !installed.replace("\r\n", "").contains('\n'), "{installed:?}");
                    for kept in ["// Mine", "/* dark */", "// for now", "// Only", "\"mine\"", "1.50", "d\\u00e9"] {
                        assert_eq!(installed.contains(kept), text.contains(kept), "{installed}");
                    }
                    assert!(groundstop(&["install", agent]).success().stdout.contains("Already installed"), "{text}");
                    groundstop(&["uninstall", agent]).success();
                    assert_eq!(world::read(path), text);
                }
            }
        }
    });
}

#[test]
fn nothing_is_left_where_nothing_was() {
    jailed(|| {
        for (agent, path, _) in AGENTS {
            assert!(groundstop(&["uninstall", agent]).success().stdout.contains("Not installed"));
            assert!(groundstop(&["install", agent, "--dry-run"]).success().stdout.contains(&format!(" hook {agent}")));
            assert!(!Path::new(path).parent().unwrap().exists());
            groundstop(&["install", agent]).success();
            groundstop(&["uninstall", agent]).success();
            assert_eq!(fs::read_dir(Path::new(path).parent().unwrap()).unwrap().count(), 0);
        }
        assert!(!Path::new("/home/dev/.claude.json").exists());
    });
}

#[test]
fn later_edits_a_link_and_the_mode_are_kept() {
    jailed(|| {
        for (agent, path, event) in AGENTS {
            let real = format!("/home/dev/dotfiles/{agent}.json");
            world::write(&real, r#"{"permissions": {"deny": ["Bash(curl *)"]}, "version": 1}"#);
            fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
            fs::create_dir(Path::new(path).parent().unwrap()).unwrap();
            symlink(&real, path).unwrap();
            let mut expected = settings(path);
            groundstop(&["install", agent]).success();
            assert_eq!(settings(path)["permissions"], expected["permissions"]);
            let later = json!({"hooks": [{"type": "command", "command": "later"}]});
            change(path, |settings| settings["hooks"][event].as_array_mut().unwrap().push(later.clone()));
            let edited = world::read(path);
            groundstop(&["install", agent]).success();
            assert_eq!(world::read(path), edited);
            groundstop(&["uninstall", agent]).success();
            expected["hooks"] = json!({event: [later]});
            assert_eq!(settings(path), expected);
            assert!(Path::new(path).is_symlink());
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o640);
        }
    });
}

#[test]
fn the_guard_comes_out_even_if_the_note_of_it_is_lost() {
    jailed(|| {
        world::write(CLAUDE, r#"{"model": "mine"}"#);
        world::write("/home/dev/.claude.json", r#"{"userID": "mine"}"#);
        groundstop(&["install", "claude"]).success();
        fs::remove_dir_all("/home/dev/.claude/groundstop").unwrap();
        assert_doctor_names("claude", "does not lead to the shim");
        groundstop(&["uninstall", "claude"]).success();
        assert_eq!(settings(CLAUDE), json!({"model": "mine"}));
        assert_eq!(settings("/home/dev/.claude.json"), json!({"userID": "mine"}));
    });
}

#[test]
fn a_file_that_cannot_be_edited_is_named_and_nothing_changes() {
    jailed(|| {
        let faults = [
            ("{\n\"key\": \"hunter2\" \"b\": 1}", "line 2"),
            ("[]", "must hold a JSON object"),
            (r#"{"hooks": []}"#, "`hooks` must be an object"),
            (r#"{"hooks": {"EVENT": {}}}"#, "must be a list"),
            (r#"{"hooks": {}, "hooks": {}}"#, "`hooks` is there twice"),
        ];
        for (agent, path, event) in AGENTS {
            for (text, cause) in faults {
                let text = text.replace("EVENT", event);
                world::write(path, &text);
                let ran = groundstop(&["install", agent]);
                assert!(!ran.status.success() && ran.stderr.contains(cause) && ran.stderr.contains(path), "{ran:?}");
                assert!(!ran.stderr.contains("hunter2") && !Path::new(path).with_file_name("groundstop").exists());
                assert_eq!(world::read(path), text);
            }
        }
    });
}

#[test]
fn the_agents_variables_move_their_settings() {
    jailed(|| {
        symlink("/home/dev/else where", "/home/dev/link").unwrap();
        let moved = [
            ("claude", "CLAUDE_CONFIG_DIR", "settings.json", "{\"disableAllHooks\": true}"),
            ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", "{\"hooksConfig\": {\"enabled\": false}}"),
        ];
        for (agent, variable, file, text) in moved {
            let path = format!("/home/dev/else where/{file}");
            world::write(&path, text);
            let said = with_variable(variable, "/home/dev/else where", &["install", agent]).success().stdout;
            assert!(said.contains("They are now on"), "{said}");
            with_variable(variable, "/home/dev/else where", &["doctor", agent]).success();
            assert_doctor_names(agent, "not installed");
            with_variable(variable, "/home/dev/link", &["uninstall", agent]).success();
            assert_eq!(world::read(path), text);
        }
    });
}

#[test]
fn the_binaries_may_be_at_any_path() {
    jailed(|| {
        let folder = "/home/dev/it's $HOME `here`";
        fs::create_dir(folder).unwrap();
        run("cp", &["/opt/bin/groundstop", "/opt/bin/groundstop-sh", folder]).success();
        let copy = format!("{folder}/groundstop");
        for (agent, ..) in AGENTS {
            run(&copy, &["install", agent]).success();
        }
        assert!(!world::read(GEMINI).contains("$HOME"), "Gemini CLI would expand it");
        run(&copy, &["doctor"]).success();
        fs::remove_dir_all(folder).unwrap();
        for (agent, ..) in AGENTS {
            assert_doctor_names(agent, "has been moved");
            groundstop(&["install", agent]).success();
        }
        groundstop(&["doctor"]).success();
    });
}

#[test]
fn doctor_checks_the_agents_that_are_installed() {
    jailed(|| {
        let checked = |ran: Ran| ran.json_lines().iter().map(|it| json!([it["agent"], it["live"]])).collect::<Value>();
        assert!(groundstop(&["doctor"]).exits(1).stdout.contains("groundstop install"));
        groundstop(&["install", "cursor"]).success();
        groundstop(&["install", "claude"]).success();
        assert_eq!(checked(groundstop(&["doctor", "--json"]).success()), json!([["claude", true], ["cursor", true]]));
        world::write(CLAUDE, "{}");
        assert_eq!(checked(groundstop(&["doctor", "--json"]).exits(1)), json!([["claude", false], ["cursor", true]]));
    });
}

#[test]
fn doctor_names_what_puts_the_guard_out() {
    jailed(|| {
        let edits = [
            ("claude", CLAUDE, "/hooks/PreToolUse/0/matcher", json!("Write"), "has been edited"),
            ("claude", CLAUDE, "/hooks/PreToolUse/0/hooks/0/onFailure", json!("continue"), "has been edited"),
            ("claude", CLAUDE, "/hooks/SessionStart", json!([]), "SessionStart hook is missing"),
            ("claude", CLAUDE, "/env/CLAUDE_CODE_SHELL", json!("/bin/bash"), "past the shim"),
            ("gemini", GEMINI, "/hooks/BeforeTool/0/hooks/0/timeout", json!(1), "has been edited"),
            ("cursor", CURSOR, "/hooks/preToolUse/0/failClosed", json!(false), "has been edited"),
        ];
        for (agent, path, key, value, cause) in edits {
            groundstop(&["install", agent]).success();
            change(path, |settings| *settings.pointer_mut(key).unwrap() = value);
            assert_doctor_names(agent, cause);
            groundstop(&["install", agent]).success();
            groundstop(&["doctor", agent]).success();
        }
        let files = [
            ("claude", ".claude/settings.json", json!({"disableAllHooks": true}), "disableAllHooks"),
            ("claude", ".claude/settings.local.json", json!({"env": {"CLAUDE_CODE_SHELL": "bash"}}), "past the shim"),
            ("gemini", ".gemini/settings.json", json!({"hooksConfig": {"enabled": false}}), "hooksConfig.enabled"),
            ("gemini", ".gemini/settings.json", json!({"hooksConfig": {"disabled": ["groundstop"]}}), "disabled"),
            (
                "gemini",
                "../.gemini/trustedFolders.json",
                json!({"/home": "TRUST_FOLDER", "/home/dev": "DO_NOT_TRUST"}),
                "trust",
            ),
        ];
        for (agent, path, layer, cause) in files {
            world::write(path, layer.to_string());
            assert_doctor_names(agent, cause);
            fs::remove_file(path).unwrap();
        }
    });
}
