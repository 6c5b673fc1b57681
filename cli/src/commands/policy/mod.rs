//! `groundstop policy`: the rules in force, their examples, the schema, and trust in a project's file.

mod sample;

use std::io::Write;
use std::process::ExitCode;

use groundstop_evidence::Places;
use groundstop_policies::{Policy, Rule};
use groundstop_preflight::{Workspace, printable};
use groundstop_shim::approve::Person;
use serde_json::json;

use super::report::{self, Reported};
use sample::Sample;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop policy
  groundstop policy test
  groundstop policy trust")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the policy files and rules in force (the default)
    List,
    /// Check every rule's examples on a sample machine. Nothing is run
    Test,
    /// Print the JSON Schema of a policy file
    Schema,
    /// Let this project's .groundstop.toml, as it is now, loosen the rules too
    Trust,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|out| {
        if let Some(Action::Schema) = args.action {
            writeln!(out, "{:#}", groundstop_policies::schema())?;
            return Ok(ExitCode::SUCCESS);
        }
        let (places, workspace) = (Places::find()?, Workspace::begun_in(&report::here()?));
        let policy = Policy::load(&places.config_dir, &workspace.root)?;
        match args.action {
            Some(Action::Test) => test(&policy, args.json, out),
            Some(Action::Trust) => {
                Person::find()?;
                let path = groundstop_policies::trust(&places.config_dir, &workspace.root)?;
                if args.json {
                    report::json_line(out, &json!({"trusted": path.to_string_lossy()}))?;
                } else {
                    writeln!(
                        out,
                        "Trusted {} as it is now. A change to it ends that.",
                        printable(&path.to_string_lossy())
                    )?;
                }
                Ok(ExitCode::SUCCESS)
            }
            _ => list(&policy, args.json, out),
        }
    })
}

fn list(policy: &Policy, as_json: bool, out: &mut dyn Write) -> Reported {
    if as_json {
        let files: Vec<_> = policy
            .layers
            .iter()
            .map(|layer| json!({"path": layer.path.to_string_lossy(), "held_back": layer.held_back}))
            .collect();
        let describe = |rule: &Rule| json!({"id": rule.id, "decision": rule.decision, "boundary": rule.boundary(), "summary": rule.summary, "commands": rule.commands, "next_step": rule.next_step});
        let rules: Vec<_> = policy.rules_in_force().map(describe).collect();
        report::json_line(
            out,
            &json!({"digest": policy.digest(), "strict": policy.strict, "files": files, "rules": rules}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(out, "Policy {}{}\n  built-in rules", policy.digest(), if policy.strict { ", strict" } else { "" })?;
    for layer in &policy.layers {
        let note = if layer.held_back {
            " (only what tightens is in force; `groundstop policy trust` admits the rest)"
        } else {
            ""
        };
        writeln!(out, "  {}{note}", printable(&layer.path.to_string_lossy()))?;
    }
    writeln!(out)?;
    for rule in policy.rules_in_force() {
        let boundary = rule.boundary().map(|boundary| format!("<{boundary}>")).unwrap_or_default();
        writeln!(
            out,
            "{:28} {:8} {boundary:21} {}",
            printable(&rule.id),
            rule.decision.to_string(),
            printable(&rule.summary)
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn test(policy: &Policy, as_json: bool, out: &mut dyn Write) -> Reported {
    let sample = Sample::build().map_err(|error| format!("cannot make the sample machine: {error}"))?;
    let (mut passed, mut failed) = (0, 0);
    for rule in policy.rules_in_force() {
        let examples = rule.matches.iter().map(|it| (it, true)).chain(rule.not_match.iter().map(|it| (it, false)));
        for (command, must_match) in examples {
            if sample.check(policy, command).findings.iter().any(|finding| finding.rule == rule.id) == must_match {
                passed += 1;
                continue;
            }
            failed += 1;
            if as_json {
                report::json_line(out, &json!({"rule": rule.id, "command": command, "must_match": must_match}))?;
            } else {
                writeln!(
                    out,
                    "{}: should {}match: {}",
                    printable(&rule.id),
                    if must_match { "" } else { "not " },
                    printable(command)
                )?;
            }
        }
    }
    if as_json {
        report::json_line(out, &json!({"passed": passed, "failed": failed}))?;
    } else {
        writeln!(out, "{passed} examples hold, {failed} do not")?;
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}
