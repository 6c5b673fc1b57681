//! `install`, `uninstall` and `doctor` for Codex, on settings as people keep them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::codex::{CONFIG, ROUTE, STATE, install};
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world::{read, write};

const HOOKS_JSON: &str = "/home/dev/.codex/hooks.json";
const POLICY: &str = "/home/dev/.config/groundstop/policy.toml";
const TOP: &str = "# Mine\nmodel   =  'gpt'   # the good one\napproval_policy = \"on-request\"\n";
const TABLES: [&str; 12] = [
    "",
    "\n[features]\nhooks = false # off for now\n",
    "[shell_environment_policy]\ninclude_only = [\n  'PATH', # needed\n]\n",
    "[shell_environment_policy.filters]\n\"HOME\" = \"include\"\n",
    "[shell_environment_policy.set]\n",
    "[shell_environment_policy]\nset = { BASH_ENV = '/etc/mine' , A = \"1\" }\n",
    "shell_environment_policy.inherit = 'core'\nmodel_x.y = 1\nshell_environment_policy.set.ZDOTDIR = '/z'\n",
    "mcp_servers = {}\nhooks = { PreCompact = [] }\n",
    "[mcp_servers.groundstop]\ncommand = \"groundstop\"\nargs = [ 'mcp' ]\n\n[mcp_servers.other]\ncommand = 'x'\n# end\n",
    "[hooks]\nPreToolUse = [{ hooks = [{ type = 'command', command = 'mine' }] }]\n",
    "[[hooks.PreToolUse]]\n# my hook\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'mine'\n",
    "[hooks.state.\"/home/dev/.codex/config.toml:pre_tool_use:0:0\"]\nenabled = false\ntrusted_hash = 'stale'\n",
];

fn uninstall() {
    groundstop(&["uninstall", "codex"]).success();
}

fn doctor() -> Value {
    let ran = groundstop(&["doctor", "--json"]);
    let report = ran.json_lines().remove(0);
    ran.exits(if report["live"] == true { 0 } else { 1 });
    report
}

#[track_caller]
fn assert_fails(name: &str, cause: &str) {
    let report = doctor();
    let names_it = |check: &Value| {
        check["status"] == "failed" && check["name"] == name && check["detail"].as_str().unwrap().contains(cause)
    };
    assert!(report["checks"].as_array().unwrap().iter().any(names_it), "{report:#}");
}

#[test]
fn repeats_harmlessly_and_uninstalls_byte_for_byte() {
    jailed(|| {
        for clean in TABLES.map(|tables| format!("{TOP}{tables}")) {
            let crlf = clean.replace('\n', "\r\n");
            let mixed = clean.replacen('\n', "\r\n", 1);
            for original in [format!("\u{feff}{crlf}"), mixed, clean.trim_end().to_owned(), crlf, clean] {
                write(CONFIG, &original);
                install();
                let installed = read(CONFIG);
                assert!(installed.contains("model   =  'gpt'   # the good one"), "{installed}");
                assert_eq!(installed.matches("approv").count(), 1, "{installed}");
                assert_eq!(installed.starts_with('\u{feff}'), original.starts_with('\u{feff}'));
                assert!(!original.contains('\r') || !installed.replace("\r\n", "").contains('\n'), "{installed:?}");
                assert!(groundstop(&["install", "codex"]).success().stdout.starts_with("Already"), "{installed}");
                uninstall();
                assert_eq!(read(CONFIG), original);
                assert!(!fs::exists(ROUTE).unwrap());
            }
        }
    });
}

#[test]
fn is_live_whatever_the_settings_were_and_keeps_later_edits() {
    jailed(|| {
        let later = "\n[projects.\"/home/dev/project\"] # added later\ntrust_level = \"trusted\"\n";
        for tables in TABLES {
            write(CONFIG, format!("{TOP}{tables}"));
            install();
            let report = doctor();
            assert_eq!(report["live"], true, "{tables}\n{report:#}");
            write(CONFIG, read(CONFIG) + later);
            uninstall();
            let left = read(CONFIG);
            let words = |text: &str| {
                let mut words: Vec<_> = text.split([' ', '\n']).filter(|word| !word.is_empty()).collect();
                words.sort_unstable();
                words.join(" ")
            };
            // Trust in a hook that is not there goes with ours.
            let kept = if tables.contains("stale") { "" } else { tables };
            assert_eq!(words(&left), words(&format!("{TOP}{kept}{later}")), "{left}");
        }
    });
}

#[test]
fn a_missing_config_is_made_and_taken_away_again() {
    jailed(|| {
        assert_fails("hooks", "not installed");
        let shown = groundstop(&["install", "codex", "--dry-run"]).success().stdout;
        assert!(shown.contains("+ onFailure = \"block\"") && !fs::exists("/home/dev/.codex").unwrap(), "{shown}");
        install();
        groundstop(&["uninstall", "codex", "--dry-run"]).success();
        assert_eq!(doctor()["live"], true);
        uninstall();
        assert_eq!(fs::read_dir("/home/dev/.codex").unwrap().count(), 0);
        assert!(groundstop(&["uninstall", "codex"]).success().stdout.starts_with("Not installed"));
    });
}

#[test]
fn a_linked_config_stays_a_link_and_keeps_its_mode() {
    jailed(|| {
        let real = "/home/dev/dotfiles/codex.toml";
        write(real, TOP);
        fs::set_permissions(real, Permissions::from_mode(0o640)).unwrap();
        fs::create_dir("/home/dev/.codex").unwrap();
        symlink("../dotfiles/codex.toml", CONFIG).unwrap();
        install();
        assert!(read(real).contains("hook codex"));
        uninstall();
        assert!(fs::symlink_metadata(CONFIG).unwrap().is_symlink());
        assert_eq!((read(real).as_str(), fs::metadata(real).unwrap().permissions().mode() & 0o777), (TOP, 0o640));
    });
}

#[test]
fn settings_that_cannot_be_edited_are_left_as_they_are() {
    jailed(|| {
        let cases: [(&[u8], &str); 4] = [
            (b"model = 'x'\ntoken = \"secret\n", "line 2"),
            (b"hooks = 3\n", "`hooks` must be a table"),
            (b"# caf\xe9\n", "UTF-8"),
            (b"# read-only\n", "Permission denied"),
        ];
        for (text, cause) in cases {
            write(CONFIG, text);
            if cause == "Permission denied" {
                fs::set_permissions(CONFIG, Permissions::from_mode(0o444)).unwrap();
            }
            let said = groundstop(&["install", "codex"]).exits(1).stderr;
            assert!(said.contains(CONFIG) && said.contains(cause) && !said.contains("secret"), "{said}");
            assert_eq!(fs::read(CONFIG).unwrap(), text);
            assert!(!fs::exists(ROUTE).unwrap());
        }
    });
}

#[test]
fn joins_the_hooks_in_hooks_json() {
    jailed(|| {
        let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "mine"}]}]}});
        for original in [hooks.to_string(), format!("{hooks:#}\n").replace('\n', "\r\n")] {
            write(HOOKS_JSON, &original);
            install();
            assert!(read(CONFIG).contains("hooks.json:pre_tool_use:1:0") && !read(CONFIG).contains("hook codex"));
            assert_eq!(doctor()["live"], true);
            uninstall();
            assert_eq!(read(HOOKS_JSON), original);
        }
    });
}

#[test]
fn a_later_hook_keeps_its_trust_when_ours_goes() {
    jailed(|| {
        let later = |position| {
            format!(
                "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = 'mine'\n\
                 [hooks.state.\"{CONFIG}:pre_tool_use:{position}:0\"]\ntrusted_hash = 'of mine'\n"
            )
        };
        install();
        write(CONFIG, read(CONFIG) + &later(1));
        assert!(groundstop(&["install", "codex"]).success().stdout.contains("Already"));
        uninstall();
        assert_eq!(read(CONFIG), later(0));
    });
}

#[test]
fn uninstalls_after_its_own_folder_was_deleted() {
    jailed(|| {
        write(CONFIG, TOP);
        for reinstall in [false, true] {
            install();
            fs::remove_dir_all(ROUTE).unwrap();
            assert_fails("route", "is missing");
            reinstall.then(install);
            uninstall();
            assert_eq!(read(CONFIG), TOP);
        }
    });
}

#[test]
fn only_a_strict_policy_switches_terminals_off() {
    jailed(|| {
        for strict in [false, true, false] {
            write(POLICY, format!("strict = {strict}\n"));
            install();
            assert_eq!(read(CONFIG).contains("unified_exec_tty = false"), strict);
        }
    });
}

#[test]
fn doctor_names_each_fault_in_the_settings_and_install_mends_it() {
    jailed(|| {
        write(CONFIG, "[features]\nhooks = true\n[shell_environment_policy]\ninclude_only = []\n");
        install();
        let faults = [
            ("hooks = true", "hooks = false", "hooks", "switched off"),
            (":pre_tool_use:0:0\"]", ":pre_tool_use:0:0\"]\nenabled = false", "hooks", "switched off"),
            (":pre_tool_use:0:0", ":pre_tool_use:7:0", "hooks", "untrusted"),
            ("exec /opt", "exec  /opt", "hooks", "untrusted"),
            ("onFailure = \"block\"", "", "hooks", "edited"),
            ("include_only = []", "include_only = ['PATH']", "route", "filters BASH_ENV out"),
            ("BASH_ENV = ", "OTHER = ", "shim", "without the shim's check"),
            ("args = [\"mcp\"]", "args = ['--version']", "mcp", "does not work"),
        ];
        for (right, wrong, check, cause) in faults {
            write(CONFIG, read(CONFIG).replace(right, wrong));
            assert_fails(check, cause);
            install();
            assert_eq!(doctor()["live"], true, "after {wrong}");
        }
    });
}

#[test]
fn doctor_names_each_fault_outside_the_settings() {
    jailed(|| {
        write(CONFIG, "[projects.\"/home/dev/project\"]\ntrust_level = 'trusted'\n");
        run("cp", &["-r", "/opt/bin", "/home/dev/bin"]).success();
        run("/home/dev/bin/groundstop", &["install", "codex"]).success();
        write("/home/dev/bin/groundstop", "#!/bin/sh\n");
        assert_fails("hook", "let the canary be removed");
        fs::remove_file("/home/dev/bin/groundstop").unwrap();
        assert_fails("binaries", "/home/dev/bin/groundstop has been moved");
        install();
        assert!(groundstop(&["doctor"]).success().stdout.ends_with("The guard is live for codex.\n"));

        write("/home/dev/project/.codex/config.toml", "features.hooks = false\n");
        assert_fails("project", "switched off");
        write(POLICY, "strict = maybe\n");
        assert_fails("policy", "policy.toml");
        run("chmod", &["-R", "a-w", STATE]).success();
        assert_fails("log", "cannot be written");
    });
}
