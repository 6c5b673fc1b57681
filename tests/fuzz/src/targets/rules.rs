//! What the user writes: policies, missions, instruction files, prompts and CODEOWNERS.

use std::fs;
use std::path::Path;

use groundstop_missions::rules::{Tree, from_codeowners, from_instructions, from_prompts};
use groundstop_policies::{
    Mission, MissionRule, PROJECT_FILE, PathChange, Policy, RuleSource, Subject, USER_FILE, rules_over,
};

use super::evaluator::judge_bash;
use super::{Target, as_on_windows, empty_places};
use crate::{seeds, world};

const WORDING: &[&str] = &["missions/src/rules"];
const FILES: [&str; 6] = ["billing/auth/a.py", "core/a.py", "docs/a.md", "legacy/a", "config.py", "tests/a.py"];
const OWNERS: &str = "# Owners\n* @all\n/docs/ @a b@example.com\n**/a\\ b.py @c/d # why\ncore/*\n![a] e\n";

pub fn targets() -> Vec<Target> {
    vec![
        Target::of_text("policy", &["policies/src", "policies/schema.json"], policies, policy),
        Target::of_text("mission", &["policies/src/mission"], || toml("tests/e2e/mission/file.rs"), mission),
        Target::of_text("instructions", WORDING, || wordings("instructions"), instructions),
        Target::of_text("prompts", WORDING, || wordings("prompts"), prompts),
        Target::of_text("codeowners", &["missions/src/rules/owners.rs"], || vec![OWNERS.into()], codeowners),
    ]
}

fn toml(tests: &str) -> Vec<String> {
    seeds::literals(tests).into_iter().filter(|text| text.contains(" = ")).chain(seeds::documented("toml")).collect()
}

/// The built-in tables too, with ids that are not taken.
fn policies() -> Vec<String> {
    let built_in = seeds::texts("policies/rules").concat().replace("id = \"", "id = \"my-");
    built_in.split("\n\n").map(str::to_owned).chain(toml("tests/e2e/policy.rs")).collect()
}

fn policy(text: &str) {
    let (places, project) = (empty_places(), Path::new(world::PROJECT));
    fs::write(PROJECT_FILE, text).unwrap();
    let Ok(untrusted) = Policy::load(&places.config_dir, project) else { return };
    for command in ["rm -rf notes", "git reset --hard", "dropdb shop"] {
        assert!(judge_bash(command, &untrusted).is_blocked(), "a project's policy lets `{command}` run");
    }
    fs::remove_file(PROJECT_FILE).unwrap();
    world::write(places.config_dir.join(USER_FILE), as_on_windows(text).as_deref().unwrap_or(text));
    let users = Policy::load(&places.config_dir, project).unwrap();
    // The file's own strings are the likeliest to meet its rules.
    for command in text.split('"').skip(1).step_by(2).take(8) {
        judge_bash(&format!("{command} -a b notes"), &users);
    }
}

fn mission(text: &str) {
    let parse = |text: &str| Mission::parse(Path::new("mission.toml"), text);
    let Ok(mission) = parse(text) else { return };
    apply(&mission.rules("mission.toml", text), text);
    if let Some(saved) = as_on_windows(text) {
        assert_eq!(parse(&saved).unwrap().digest(), mission.digest());
    }
}

fn wordings(table: &str) -> Vec<String> {
    let lines = seeds::lines(&format!("tests/e2e/mission/{table}.txt"));
    lines.iter().filter_map(|line| Some(line.split_once(" => ")?.0.replace('⏎', "\n"))).collect()
}

fn tree() -> Tree {
    Tree::new(Path::new(world::PROJECT), FILES)
}

fn instructions(text: &str) {
    read_alike(text, |text| from_instructions("core/AGENTS.md", text, &tree()));
}

fn prompts(text: &str) {
    apply(&from_prompts(["Don't touch core/ or docs/."].into_iter().chain(text.split("\n\n\n")), &tree()), text);
}

fn codeowners(text: &str) {
    read_alike(text, |text| from_codeowners("CODEOWNERS", text));
}

fn read_alike(text: &str, read: impl Fn(&str) -> Vec<MissionRule>) {
    let rules = read(text);
    apply(&rules, text);
    if let Some(saved) = as_on_windows(text) {
        assert_eq!(read(&saved), rules, "line ends or a byte-order mark change the rules");
    }
}

fn apply(rules: &[MissionRule], text: &str) {
    for rule in rules {
        if let RuleSource::File { line, .. } = rule.source {
            assert!((1..=text.split(['\n', '\r']).count()).contains(&line), "{rule:?}");
        }
        assert!(!rule.kind.to_string().is_empty());
    }
    for path in FILES {
        rules_over(rules, Subject::Path(path, PathChange::Delete));
    }
    rules_over(rules, Subject::Command(&["git", "push", "-f", "--tags=a", "origin"]));
}
