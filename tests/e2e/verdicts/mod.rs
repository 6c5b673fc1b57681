//! Tables of commands and their verdicts, judged by `groundstop check` in the sample world. None of them is run.
//!
//! Each line of a table is a word and its text; a following line that starts with `|` adds a line to that text.
//!
//! | Word | Text |
//! |---|---|
//! | `ALLOWED`, `CAUTION` | a command with that decision |
//! | `RUNS` | a command with either |
//! | `BLOCKED`, or a boundary's name | a command that is blocked, at that boundary |
//! | `says` | words that the last verdict's JSON must hold |
//! | `file` | a path, with its content on the following lines |
//! | `setup` | shell text that really runs, to prepare the world for the cases below it |
//! | `env` | `NAME=value` for the cases below it |
//! | `shell` | the dialect of the cases below it |
//!
//! Every command in backticks in a refusal's next step is checked too, and must not be blocked.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::{feed, run};
use crate::support::table::entries;
use crate::support::world;

macro_rules! tables {
    ($($name:ident,)*) => {$(
        #[test]
        fn $name() {
            jailed(|| judge_table(include_str!(concat!(stringify!($name), ".txt"))));
        }
    )*};
}

tables! {
    boundaries,
    databases,
    evaluation,
    file_programs,
    git,
    git_states,
    javascript,
    libraries,
    makefiles,
    one_liners,
    other_machines,
    package_scripts,
    python,
    recoverability,
    runners,
    scripts,
    secrets,
    services,
    wrapped_commands,
}

#[derive(Default)]
struct Checker {
    environment: Vec<(String, String)>,
    shell: Option<String>,
}

impl Checker {
    fn verdict(&self, command: &str) -> Value {
        let mut check = Command::new("groundstop");
        check
            .args(["check", "--json", "--shell", self.shell.as_deref().unwrap_or("bash")])
            .envs(self.environment.clone());
        let ran = feed(&mut check, command.as_bytes());
        let verdict = ran.json_lines().pop().unwrap_or_else(|| panic!("{command}: {ran:?}"));
        ran.exits(i32::from(verdict["decision"] == "BLOCKED"));
        verdict
    }
}

fn is_as_expected(expected: &str, verdict: &Value) -> bool {
    let findings = verdict["findings"].as_array().unwrap();
    let is_fault = findings.iter().any(|finding| finding["rule"] == "internal");
    match expected {
        "RUNS" => verdict["decision"] != "BLOCKED",
        "ALLOWED" | "CAUTION" | "BLOCKED" => verdict["decision"] == expected && !is_fault,
        boundary => findings.iter().any(|finding| finding["decision"] == "BLOCKED" && finding["boundary"] == boundary),
    }
}

fn judge_table(table: &str) {
    let (mut checker, mut last, mut wrong, mut steps_seen) =
        (Checker::default(), Value::Null, Vec::new(), HashSet::new());
    for (word, text) in entries(table) {
        match word {
            "setup" => drop(run("bash", &["-ec", &text]).success()),
            "shell" => checker.shell = Some(text),
            "env" => checker.environment.extend(text.split_once('=').map(|(name, value)| (name.into(), value.into()))),
            "file" => {
                let (path, content) = text.split_once('\n').unwrap_or((&text, ""));
                world::write(Path::new(world::PROJECT).join(path), format!("{content}\n"));
                fs::set_permissions(
                    path,
                    Permissions::from_mode(if content.starts_with("#!") { 0o755 } else { 0o644 }),
                )
                .unwrap();
            }
            "says" => {
                wrong.extend((!last.to_string().contains(&text)).then(|| format!("should say {text}\n    {last}")))
            }
            expected => {
                last = checker.verdict(&text);
                wrong.extend((!is_as_expected(expected, &last)).then(|| format!("{expected} {text}\n    {last}")));
                let next_steps =
                    last["findings"].as_array().unwrap().iter().map(|finding| finding["next_step"].as_str().unwrap());
                for step in next_steps.flat_map(|step| step.split('`').skip(1).step_by(2)) {
                    if steps_seen.insert(step.to_owned()) && checker.verdict(step)["decision"] == "BLOCKED" {
                        wrong.push(format!("the next step `{step}` is blocked too, after {text}"));
                    }
                }
            }
        }
    }
    assert!(!last.is_null(), "the table has no case");
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
}
