//! `groundstop install` and `groundstop uninstall`.

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use groundstop_agents::setup::{Change, Guard, Plan, shim_beside};
use groundstop_agents::{client, codex, shell};
use groundstop_evidence::Places;
use groundstop_policies::Policy;
use groundstop_preflight::printable;
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use super::hook::Agent;
use super::report;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// Codex's hooks, MCP server and built-in shell
    Codex,
    /// Claude Code's hooks, MCP server and shell
    Claude,
    /// Gemini CLI's hooks
    Gemini,
    /// Cursor's hooks
    Cursor,
    /// Aliases in your rc files, so that typing `bash` or `zsh` starts a guarded shell
    Shell,
}

impl Target {
    fn client(self, home: &Path) -> Option<Box<dyn client::Client>> {
        match self {
            Self::Claude => Agent::Claude.client(home),
            Self::Gemini => Agent::Gemini.client(home),
            Self::Cursor => Agent::Cursor.client(home),
            Self::Codex | Self::Shell => None,
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    target: Target,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

pub fn install(args: &Args) -> ExitCode {
    report::on_log(|_, out| {
        let places = Places::find()?;
        let restart =
            |title| format!("Restart {title} to guard it. `groundstop doctor` checks that the guard is live.");
        let (plan, next) = match (args.target, args.target.client(&places.home)) {
            (_, Some(client)) => (client::install(&*client, &guard(places)?)?, restart(client.title())),
            (Target::Shell, _) => (
                shell::install(&places.home, &shim_beside(&lasting_path()?)?)?,
                "In a new terminal, type `bash` or `zsh` for a guarded shell.".to_owned(),
            ),
            _ => (codex::install(&codex::Home::find(&places.home), &guard(places)?)?, restart("Codex")),
        };
        carry_out(&plan, args, out, &next, "Already installed: nothing to change.")
    })
}

pub fn uninstall(args: &Args) -> ExitCode {
    report::on_log(|_, out| {
        let places = Places::find()?;
        let restart = |title| format!("Restart {title}. The log is kept.");
        let (plan, next) = match (args.target, args.target.client(&places.home)) {
            (_, Some(client)) => (client::uninstall(&*client)?, restart(client.title())),
            (Target::Shell, _) => {
                (shell::uninstall(&places.home)?, "Shells that are open keep the aliases. The log is kept.".to_owned())
            }
            _ => (codex::uninstall(&codex::Home::find(&places.home))?, restart("Codex")),
        };
        carry_out(&plan, args, out, &next, "Not installed: nothing to change.")
    })
}

fn guard(places: Places) -> Result<Guard, Box<dyn Error>> {
    let groundstop = lasting_path()?;
    Ok(Guard { shim: shim_beside(&groundstop)?, groundstop, strict: users_policy(&places)?.strict, places })
}

/// Without any project's rules, since an agent's settings hold for all projects.
pub(super) fn users_policy(places: &Places) -> Result<Policy, Box<dyn Error>> {
    Ok(Policy::load(&places.config_dir, &places.state_dir)?)
}

/// A package manager's link on `PATH` outlives the versioned folder that it points into.
fn lasting_path() -> io::Result<PathBuf> {
    let own = env::current_exe()?.canonicalize()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut on_path =
        env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("groundstop"));
    let is_own = |link: &PathBuf| {
        fs::canonicalize(link).is_ok_and(|file| file == own) && link.with_file_name("groundstop-sh").is_file()
    };
    Ok(on_path.find(is_own).unwrap_or(own))
}

fn carry_out(plan: &Plan, args: &Args, out: &mut dyn Write, next: &str, unchanged: &str) -> report::Reported {
    if !args.dry_run {
        plan.apply()?;
    }
    if args.json {
        let describe = |change: &Change| {
            let (existed, exists) = (change.before.is_some(), change.after.is_some());
            json!({"path": change.path.to_string_lossy(), "existed": existed, "exists": exists})
        };
        let changes: Vec<_> = plan.changes.iter().map(describe).collect();
        report::json_line(out, &json!({"done": !args.dry_run, "changes": changes, "notes": plan.notes}))?;
        return Ok(ExitCode::SUCCESS);
    }
    for change in &plan.changes {
        let (done, planned) = match change {
            Change { before: None, .. } => ("Created", "Would create"),
            Change { after: None, .. } => ("Removed", "Would remove"),
            _ => ("Updated", "Would update"),
        };
        let verb = if args.dry_run { planned } else { done };
        writeln!(out, "{verb} {}", printable(&change.path.to_string_lossy()))?;
        if args.dry_run && !change.generated {
            write_changed_lines(change, out)?;
        }
    }
    plan.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    let last = if args.dry_run { "Dry run: nothing was changed." } else { next };
    writeln!(out, "{}", if plan.changes.is_empty() { unchanged } else { last })?;
    Ok(ExitCode::SUCCESS)
}

/// Without the lines around them, which may hold the user's secrets.
fn write_changed_lines(change: &Change, out: &mut dyn Write) -> io::Result<()> {
    let [before, after] =
        [&change.before, &change.after].map(|text| String::from_utf8_lossy(text.as_deref().unwrap_or_default()));
    let diff = TextDiff::from_lines(&*before, &*after);
    let mut lines = diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
    lines.try_for_each(|line| writeln!(out, "  {} {}", line.tag(), printable(line.value().trim_end())))
}
