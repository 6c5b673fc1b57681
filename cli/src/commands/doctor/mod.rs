//! `groundstop doctor`: proves that the guard is live, or names the cause.

mod canary;
mod conversation;
mod servers;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use groundstop_agents::codex::{self, Installed, REINSTALL};
use groundstop_agents::setup::{Check, Status};
use groundstop_evidence::{Backstop, Places};
use groundstop_policies::Policy;
use groundstop_preflight::{Workspace, printable};
use rustix::fs::Access;
use serde_json::json;

use super::hook::Agent;
use super::{install, report};

#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = "codex")]
    agent: Agent,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|_, out| {
        let places = Places::find()?;
        let (agent, checks) = match args.agent {
            Agent::Codex => (codex::AGENT, check_codex(&places)),
        };
        let live = checks.iter().all(|check| check.status != Status::Failed);
        report::unless_closed(if args.json {
            report::json_line(out, &json!({"agent": agent, "live": live, "checks": checks}))
        } else {
            describe(out, agent, live, &checks)
        })?;
        Ok(if live { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

fn describe(out: &mut dyn io::Write, agent: &str, live: bool, checks: &[Check]) -> io::Result<()> {
    for Check { name, status, detail, fix } in checks {
        let status = match status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
        };
        writeln!(out, "{status:8}{name:10}{}", printable(detail))?;
        fix.iter().try_for_each(|fix| writeln!(out, "{:18}{}", "", printable(fix)))?;
    }
    writeln!(out, "\nThe guard is {} for {agent}.", if live { "live" } else { "NOT working" })
}

fn check_codex(places: &Places) -> Vec<Check> {
    let (mut checks, installed) = codex::diagnose(&codex::Home::find(&places.home), places);
    let Some(installed) = installed else { return checks };
    let settings_are_right = checks.iter().all(|check| check.status != Status::Failed);
    let basics = [binaries(&installed), policy(&installed), log_folder(&installed.places, places)];
    // Trying the guard without these would only repeat their failure in other words.
    let can_try = basics.iter().all(|check| check.status != Status::Failed);
    checks.extend(basics);
    if can_try {
        checks.extend(canary::run(&installed));
        checks.push(backstop(&installed));
        checks.push(servers::mcp(installed.server.as_ref()));
    }
    if settings_are_right {
        checks.push(servers::codex_itself(&installed));
    }
    checks
}

fn binaries(installed: &Installed) -> Check {
    let programs = [installed.groundstop.clone(), installed.groundstop.with_file_name("groundstop-sh")];
    for program in &programs {
        if let Err(error) = rustix::fs::access(program, Access::EXEC_OK) {
            let cause = format!("{} has been moved, removed or cannot be run: {error}", program.display());
            return Check::failed("binaries", cause, REINSTALL);
        }
    }
    let real = |path: &Path| path.canonicalize().ok();
    if env::current_exe().ok().and_then(|own| real(&own)) != real(&installed.groundstop) {
        let detail = format!("Codex uses another copy than this one: {}", installed.groundstop.display());
        return Check::warning("binaries", detail, REINSTALL);
    }
    Check::ok("binaries", installed.groundstop.display())
}

fn policy(installed: &Installed) -> Check {
    let here = Workspace::begun_in(&env::current_dir().unwrap_or_default());
    if let Err(error) = Policy::load(&installed.places.config_dir, &here.root) {
        return Check::failed("policy", error, "Mend the file. Until then every command is blocked.");
    }
    if installed.has_terminals && install::users_policy(&installed.places).is_ok_and(|policy| policy.strict) {
        return Check::warning("policy", "it is strict, but Codex's commands can still have a terminal", REINSTALL);
    }
    Check::ok("policy", "no mistakes")
}

fn backstop(installed: &Installed) -> Check {
    let here = Workspace::begun_in(&env::current_dir().unwrap_or_default());
    let protection =
        groundstop_shim::backstop::probe(&Policy::load(&installed.places.config_dir, &here.root).unwrap_or_default());
    let fix = match protection.backstop {
        Backstop::Full | Backstop::Inherited => return Check::ok("backstop", protection),
        Backstop::Narrowed => "Calls that the supervisor cannot see are not stopped.",
        Backstop::None => {
            "What a running program destroys is neither refused nor saved. `strict = true` blocks such programs."
        }
    };
    Check::warning("backstop", protection, fix)
}

fn log_folder(pinned: &Places, here: &Places) -> Check {
    let folder = pinned.state_dir.display();
    if let Err(error) = canary::lay(pinned) {
        let fix = "Make the folder writable. Until then every command is blocked.";
        return Check::failed("log", format!("the log in {folder} cannot be written: {error}"), fix);
    }
    if pinned != here {
        let detail = format!(
            "Codex's guard uses {folder} and {}, but this shell would use {} and {}",
            pinned.config_dir.display(),
            here.state_dir.display(),
            here.config_dir.display()
        );
        return Check::warning("log", detail, REINSTALL);
    }
    Check::ok("log", folder)
}
