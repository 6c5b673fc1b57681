//! `groundstop undo`.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use groundstop_preflight::Workspace;
use groundstop_shim::undo::{self, Request, Starter, Target, Undo};

use super::report;
use super::show::id_prefix;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop undo --dry-run
  groundstop undo 3fa9c1
  groundstop undo --path src/main.rs
  groundstop undo --session")]
pub struct Args {
    /// The record's id, or the start of it. By default, the last command in this project that changed something
    #[arg(value_parser = id_prefix)]
    id: Option<String>,
    /// Only this file or folder. It can be given more than once
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Every command of a session: the one whose id starts with ID, else the last command's
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    session: Option<Option<String>>,
    /// Show what would change, with a diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace newer work too. It is saved first
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|out| {
        let (starter, cwd) = (Starter::find(), report::here()?);
        if args.force && !starter.is_person() {
            return Err("only the user may undo with --force".into());
        }
        let target = match (&args.id, &args.session) {
            (Some(id), _) => Target::Record(id.clone()),
            (_, Some(session)) => Target::Session(session.clone().filter(|id| !id.is_empty())),
            _ => Target::Last,
        };
        let paths = args.path.iter().map(|path| undo::resolve(&cwd, path)).collect();
        let request = Request { target, paths, reach: starter.reach(), workspace: Workspace::begun_in(&cwd) };
        let undo = Undo::plan(request, args.dry_run)?;
        let mut result = undo.report(args.dry_run)?;
        let is_held_back = undo.loses_newer_work() && !args.force;
        if !args.dry_run && !is_held_back && !result.changes.is_empty() {
            let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
            let text = format!("groundstop {}", shell_words::join(words));
            (result.done, result.id) = (true, Some(undo.carry_out(&starter.caller(), &text)?.to_string()));
        }
        let printed = if args.json { report::json_line(out, &result) } else { write!(out, "{result}") };
        report::unless_closed(printed.and_then(|()| out.flush()))?;
        if let Some(id) = result.id.filter(|_| !args.json) {
            writeln!(out, "To take this back: groundstop undo {id}")?;
        }
        if is_held_back && !args.dry_run {
            let cause = "nothing was changed, because newer work would be lost";
            return Err(format!("{cause}. --force saves it and goes ahead; --path picks other files").into());
        }
        Ok(ExitCode::SUCCESS)
    })
}
