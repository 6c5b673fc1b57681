//! `groundstop doctor`: proves that the guard is live, or names the cause.

mod canary;
mod conversation;
mod servers;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use clap::ValueEnum;
use groundstop_agents::client::{self, Client};
use groundstop_agents::setup::{Check, Installed, Status};
use groundstop_agents::{claude, codex};
use groundstop_evidence::{Backstop, Places};
use groundstop_policies::Policy;
use groundstop_preflight::{Workspace, printable};
use rustix::fs::Access;
use serde_json::json;

use super::hook::Agent;
use super::{install, report};

const NO_BACKSTOP: &str =
    "What a running program destroys is neither refused nor saved. `strict = true` blocks such programs.";

#[derive(clap::Args)]
pub struct Args {
    /// By default, each agent for which the guard is installed
    agent: Option<Agent>,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|_, out| {
        let places = Places::find()?;
        report::here()?;
        let asked = args.agent.as_ref().map_or(Agent::value_variants(), std::slice::from_ref);
        let mut patients: Vec<_> = asked.iter().map(|agent| Patient::examine(*agent, &places)).collect();
        if patients.iter().any(|patient| patient.has_guard) {
            patients.retain(|patient| patient.has_guard);
        } else {
            patients.truncate(1);
        }
        let mut all_live = true;
        for (at, patient) in patients.into_iter().enumerate() {
            let (agent, checks) = (patient.agent, patient.try_out(&places));
            let live = checks.iter().all(|check| check.status != Status::Failed);
            all_live &= live;
            report::unless_closed(if args.json {
                report::json_line(out, &json!({"agent": agent, "live": live, "checks": checks}))
            } else {
                write!(out, "{}", if at > 0 { "\n" } else { "" }).and_then(|()| describe(out, agent, live, &checks))
            })?;
        }
        Ok(if all_live { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

fn describe(out: &mut dyn io::Write, agent: &str, live: bool, checks: &[Check]) -> io::Result<()> {
    for Check { name, status, detail, fix } in checks {
        let status = match status {
            Status::Ok => report::reassuring("ok     "),
            Status::Warning => report::cautioning("warning"),
            Status::Failed => report::alarming("FAILED "),
        };
        writeln!(out, "{status} {name:10}{}", printable(detail))?;
        fix.iter().try_for_each(|fix| writeln!(out, "{:18}{}", "", printable(fix)))?;
    }
    writeln!(out, "\nThe guard is {} for {agent}.", if live { "live" } else { "NOT working" })
}

/// What one agent's settings say.
struct Patient {
    agent: &'static str,
    /// `None` for Codex.
    client: Option<Box<dyn Client>>,
    checks: Vec<Check>,
    installed: Option<Installed>,
    /// The guard is installed, or was until something took the hooks out.
    has_guard: bool,
}

impl Patient {
    fn examine(agent: Agent, places: &Places) -> Self {
        let client = agent.client(&places.home);
        let (agent, folder, (checks, installed)) = match &client {
            Some(client) => (client.name(), client.own_folder(), client::diagnose(&**client, places)),
            None => {
                let home = codex::Home::find(&places.home);
                (codex::AGENT, home.route_folder(), codex::diagnose(&home, places))
            }
        };
        Self { agent, client, checks, has_guard: installed.is_some() || folder.is_dir(), installed }
    }

    fn try_out(self, places: &Places) -> Vec<Check> {
        let Self { agent, client, mut checks, installed, .. } = self;
        let Some(installed) = installed else {
            checks.extend(damage(places, places));
            return checks;
        };
        let settings_are_right = checks.iter().all(|check| check.status != Status::Failed);
        let basics = [binaries(&installed), policy(&installed), log_folder(&installed, places)];
        // Trying the guard without these would only repeat their failure in other words.
        let can_try = basics.iter().all(|check| check.status != Status::Failed);
        checks.extend(basics);
        if can_try {
            checks.extend(canary::run(&installed, client.as_deref()));
            if [codex::AGENT, claude::AGENT].contains(&agent) {
                checks.extend([backstop(&installed), servers::mcp(&installed)]);
            } else {
                let detail = format!("{} does not lead its commands to the shim, so there is none", installed.title);
                checks.push(Check::warning("backstop", detail, NO_BACKSTOP));
            }
        }
        if settings_are_right && client.is_none() {
            checks.push(servers::codex_itself(&installed));
        }
        checks
    }
}

fn binaries(installed: &Installed) -> Check {
    let programs = [installed.groundstop.clone(), installed.groundstop.with_file_name("groundstop-sh")];
    for program in &programs {
        if let Err(error) = rustix::fs::access(program, Access::EXEC_OK) {
            let cause = format!("{} has been moved, removed or cannot be run: {error}", program.display());
            return Check::failed("binaries", cause, installed.reinstall());
        }
    }
    let real = |path: &Path| path.canonicalize().ok();
    if env::current_exe().ok().and_then(|own| real(&own)) != real(&installed.groundstop) {
        let detail = format!("{} uses another copy than this one: {}", installed.title, installed.groundstop.display());
        return Check::warning("binaries", detail, installed.reinstall());
    }
    Check::ok("binaries", installed.groundstop.display())
}

fn policy(installed: &Installed) -> Check {
    let here = Workspace::begun_in(&env::current_dir().unwrap_or_default());
    if let Err(error) = Policy::load(&installed.places.config_dir, &here.root) {
        return Check::failed("policy", error, "Mend the file. Until then every command is blocked.");
    }
    if let Err(cause) = (groundstop_missions::mission::DRAWING.standing)(&installed.places, &here.root) {
        return Check::failed("rules", cause, "Mend the file. Until then agents' work here is blocked.");
    }
    if installed.has_terminals && install::users_policy(&installed.places).is_ok_and(|policy| policy.strict) {
        return Check::warning(
            "policy",
            "it is strict, but Codex's commands can still have a terminal",
            installed.reinstall(),
        );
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
        Backstop::None => NO_BACKSTOP,
    };
    Check::warning("backstop", protection, fix)
}

fn damage(pinned: &Places, here: &Places) -> Option<Check> {
    let defects = pinned.defects();
    let (first, rest) = defects.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
    let setting = format!("{}={} ", Places::STATE_VARIABLE, shell_words::quote(&pinned.state_dir.to_string_lossy()));
    let setting = if pinned.state_dir == here.state_dir { "" } else { &setting };
    Some(Check::failed("log", format!("{first}{more}"), format!("Run `{setting}groundstop repair`.")))
}

fn log_folder(installed: &Installed, here: &Places) -> Check {
    let pinned = &installed.places;
    let folder = pinned.state_dir.display();
    if let Some(damage) = damage(pinned, here) {
        return damage;
    }
    if let Err(error) = canary::lay(pinned) {
        let fix = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "Free some space on its disk: delete build output, or `groundstop forget` a record that saved much."
            }
            _ => "Make the folder writable. Until then every command is blocked.",
        };
        return Check::failed("log", format!("the log in {folder} cannot be written: {error}"), fix);
    }
    if pinned != here {
        let detail = format!(
            "{}'s guard uses {folder} and {}, but this shell would use {} and {}",
            installed.title,
            pinned.config_dir.display(),
            here.state_dir.display(),
            here.config_dir.display()
        );
        return Check::warning("log", detail, installed.reinstall());
    }
    Check::ok("log", folder)
}
