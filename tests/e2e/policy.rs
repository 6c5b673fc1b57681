//! Policy files: layers, trust, mistakes, the schema and rules' own examples.

use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world;

const USER: &str = "/home/dev/.config/groundstop/policy.toml";
const PROJECT: &str = "/home/dev/project/.groundstop.toml";

fn verdict(command: &str) -> Value {
    groundstop(&["check", "--json", command]).json_lines().remove(0)
}

#[track_caller]
fn assert_rule(command: &str, rule: &str) {
    let verdict = verdict(command);
    assert_eq!((&verdict["decision"], &verdict["findings"][0]["rule"]), (&"BLOCKED".into(), &rule.into()), "{verdict}");
}

#[track_caller]
fn assert_runs(command: &str) {
    let verdict = verdict(command);
    assert_ne!(verdict["decision"], "BLOCKED", "{verdict}");
}

#[test]
fn every_built_in_example_holds() {
    jailed(|| assert!(groundstop(&["policy", "test"]).success().stdout.ends_with("examples hold, 0 do not\n")));
}

#[test]
fn the_published_schema_is_the_one_in_force() {
    jailed(|| {
        let published = include_str!("../../policies/schema.json");
        assert_eq!(groundstop(&["policy", "schema"]).success().stdout, published, "run: groundstop policy schema");
    });
}

#[test]
fn frozen_paths_hold_against_every_kind_of_change() {
    jailed(|| {
        world::write("app/[id]/page.ts", "");
        world::write("deep/er/Cargo.lock", "");
        world::write(PROJECT, "[paths]\nfrozen = [\"docs\", \"**/*.lock\", \"app/[id]\"]\n");
        for command in [
            "rm docs/guide.md",
            "echo x >> docs/guide.md",
            "touch docs/new.md",
            "mv docs manual",
            "chmod +x docs/guide.md",
            "ln -s docs/guide.md link; sed -i --follow-symlinks s/a/b/ link",
            "mv deep other",
            "echo x > new.lock",
            "rm app/*/page.ts",
        ] {
            assert_rule(command, "frozen");
        }
        assert_runs("cat docs/guide.md > docs.txt; cp -r docs /tmp/");
    });
}

#[test]
fn a_project_only_tightens_until_that_version_is_trusted() {
    jailed(|| {
        world::write(USER, "strict = true\n");
        let text = "strict = false\ndisable = [\"erase-disk\"]\n[paths]\ndisposable = [\"~/Photos\"]\nprecious = [\"README.md\"]\n\
                    [files]\nprecious = [\"!.env\"]\n[[program]]\nnames = [\"rm\"]\n";
        world::write(PROJECT, text);
        let assert_held_back = || {
            assert_rule("rm README.md", "precious");
            assert_rule("shred ~/Photos/one.jpg", "outside-repository");
            assert_rule("rm .env", "precious");
            assert_rule("nvme format /dev/nvme0", "erase-disk");
            assert_eq!(groundstop(&["policy", "--json"]).json_lines()[0]["strict"], true);
            assert!(groundstop(&["policy"]).success().stdout.contains("policy trust"));
        };
        assert_held_back();
        let before = groundstop(&["policy", "--json"]).json_lines()[0]["digest"].clone();
        groundstop(&["policy", "trust"]).success();
        assert_runs("shred ~/Photos/one.jpg .env; nvme format /dev/nvme0");
        assert_ne!(groundstop(&["policy", "--json"]).json_lines()[0]["digest"], before);
        world::write(PROJECT, format!("{text}# changed\n"));
        assert_held_back();
    });
}

#[test]
fn a_user_adds_places_programs_and_rules() {
    jailed(|| {
        let text = "[paths]\nwritable = [\"~/other\"]\n[shell]\nsetup = [\"mytool env\"]\n\
            [[program]]\nnames = [\"zap\"]\noptions = [\"-o --out=\"]\ntouches = [{ effect = \"delete\", at = \"*\" }, { effect = \"overwrite\", at = \"-o\" }]\n\
            [[rule]]\nid = \"mydb-wipe\"\ncommands = [\"mydb wipe\"]\nmatch = [\"mydb wipe\"]\nnot_match = [\"mydb list\"]\n";
        world::write(USER, text);
        assert_runs("rm ~/other/README.md; eval \"$(mytool env)\"; zap target");
        assert_rule("rm -rf ~/other", "repository-root");
        assert_rule("sudo zap src", "uncommitted-work");
        assert_rule("zap --out=.env", "precious");
        assert_rule("timeout 5 mydb --quiet wipe", "mydb-wipe");
        groundstop(&["policy", "test"]).success();
        world::write(USER, text.replace("mydb list", "mydb wipe all"));
        assert!(groundstop(&["policy", "test"]).exits(1).stdout.contains("mydb-wipe: should not match: mydb wipe all"));
    });
}

#[test]
fn a_mistake_is_named_with_its_line_and_blocks_until_mended() {
    jailed(|| {
        for (text, line, words) in [
            ("# mine\nstrict = yes\n", 2, ""),
            ("\n[paths]\nfrozen = []\nfrozn = []\n", 4, "frozn"),
            ("[paths]\nfrozen = \"docs\"\n", 2, "sequence"),
            ("[paths]\nfrozen = [\n  \"docs\",\n  \"\",\n]\n", 4, "empty"),
            ("[files]\nprecious = [\"a/b\"]\n", 2, "[paths]"),
            ("version = 2\n", 1, "version 1"),
            ("\ndisable = [\"home\"]\n", 2, "cannot be disabled"),
            ("disable = [\"no-such\"]\n", 1, "no rule"),
            ("\n\n[[rule]]\nid = \"mine\"\n", 3, "commands"),
            ("[[rule]]\ncommands = [\"x\"]\nid = \"home\"\n", 3, "another rule"),
            ("[[program]]\nnames = [\"x\"]\ntouches = [{ at = \"-o\" }]\n", 1, "-o"),
        ] {
            for path in [USER, PROJECT] {
                world::write(path, text);
                let refusal = run("groundstop-sh", &["-c", "touch ran"]).exits(126).stderr;
                assert!(refusal.contains(&format!("{path}:{line}: ")) && refusal.contains(words), "{text}\n{refusal}");
                world::write(path, "");
            }
        }
        assert!(!std::fs::exists("ran").unwrap());
        run("groundstop-sh", &["-c", "touch ran"]).success();
    });
}

#[test]
fn a_policy_saved_on_windows_reads_the_same_and_one_that_cannot_be_read_blocks() {
    jailed(|| {
        world::write(PROJECT, "\u{feff}[paths]\r\nfrozen = [\r\n  \"./docs/\",\r\n]\r\n");
        assert_rule("rm docs/guide.md", "frozen");
        world::write(PROJECT, b"# caf\xe9\n");
        assert_rule("ls", "broken-policy");
        for make in
            ["mkfifo .groundstop.toml", "ln -s gone .groundstop.toml", "head -c 2M /dev/zero > .groundstop.toml"]
        {
            run("bash", &["-c", &format!("rm .groundstop.toml; {make}")]).success();
            assert_rule("ls", "broken-policy");
        }
    });
}
