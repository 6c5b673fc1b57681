//! `groundstop log verify`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use groundstop_evidence::{Log, Verification};
use groundstop_preflight::printable;

use crate::commands::report::{self, Reported};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop log verify
  groundstop log verify session.jsonl")]
pub struct Args {
    /// An export or a report to check, instead of this machine's log
    file: Option<PathBuf>,
    /// The public key that FILE must be signed with, as `groundstop log key` prints it
    #[arg(long, requires = "file", value_parser = public_key)]
    key: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn public_key(text: &str) -> Result<String, &'static str> {
    let key = text.trim();
    let well_formed = key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    well_formed.then(|| key.to_owned()).ok_or("a key is 64 hexadecimal digits")
}

pub fn run(args: &Args) -> ExitCode {
    match &args.file {
        Some(file) => report::on_output(|out| super::verify_file::run(file, args.key.as_deref(), args.json, out)),
        None => report::on_log(|log, out| check_log(args, log, out)),
    }
}

fn check_log(args: &Args, log: &Log, out: &mut dyn Write) -> Reported {
    let found = log.verify()?;
    // A closed pipe must not turn damage into success.
    report::unless_closed(if args.json { report::json_line(out, &found) } else { describe(out, &found) })?;
    Ok(if found.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(out: &mut dyn Write, found: &Verification) -> io::Result<()> {
    let entries = report::counted(found.entries, "entry", "entries");
    let state = if found.intact { report::reassuring("intact") } else { report::alarming("DAMAGED") };
    writeln!(out, "The log is {state}: {entries} checked.")?;
    particulars(out, found)?;
    if !found.intact {
        writeln!(
            out,
            "The guard works on. To start a fresh log, move both `log/` and `head` out of the state folder."
        )?;
    }
    Ok(())
}

/// Each problem, what has expired or been erased, and the head.
pub fn particulars(out: &mut dyn Write, found: &Verification) -> io::Result<()> {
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
