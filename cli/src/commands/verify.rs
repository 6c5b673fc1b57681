//! `groundstop log verify`.

use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_evidence::{Log, Verification};
use groundstop_preflight::printable;

use super::report::{self, Reported};

#[derive(clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, log: &Log, out: &mut dyn Write) -> Reported {
    let found = log.verify()?;
    // A closed pipe must not turn damage into success.
    report::unless_closed(if args.json { report::json_line(out, &found) } else { describe(out, &found) })?;
    Ok(if found.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(out: &mut dyn Write, found: &Verification) -> io::Result<()> {
    let entries = format!("{} {}", found.entries, if found.entries == 1 { "entry" } else { "entries" });
    writeln!(out, "The log is {}: {entries} checked.", if found.intact { "intact" } else { "DAMAGED" })?;
    for problem in &found.problems {
        let line = problem.line.map(|line| format!(":{line}")).unwrap_or_default();
        writeln!(out, "  {}{line}: {}", printable(&problem.file), problem.damage)?;
    }
    if let more @ 1.. = found.problem_count - found.problems.len() as u64 {
        writeln!(out, "  and {more} more")?;
    }
    if found.expired > 0 {
        writeln!(out, "The first {} entries have expired.", found.expired)?;
    }
    if found.forgotten > 0 {
        writeln!(out, "Entries erased by `groundstop forget`: {}.", found.forgotten)?;
    }
    if found.torn_last_line {
        writeln!(out, "The last line is unfinished. The next write removes it.")?;
    }
    found.head.as_ref().filter(|_| found.intact).map_or(Ok(()), |head| writeln!(out, "Head: {head}"))
}
