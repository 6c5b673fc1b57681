//! `groundstop log`: what ran and what did not.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_evidence::{Filter, Log, Places};
use groundstop_preflight::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Only what was blocked
    #[arg(long)]
    blocked: bool,
    /// Print one JSON record a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    list(args).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn list(args: &Args) -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout().lock();
    for record in Log::new(&Places::find()?).newest_first(&Filter { blocked: args.blocked, ..Filter::default() })? {
        let record = record?;
        if args.json {
            writeln!(out, "{}", serde_json::to_string(&record)?)?;
        } else {
            writeln!(out, "{} {} {}", record.id, record.verdict.decision, printable(&record.command))?;
        }
    }
    Ok(())
}
