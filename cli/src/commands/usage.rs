//! `groundstop usage`.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_agents::transcript::Transcript;
use groundstop_evidence::Places;
use groundstop_missions::usage::{Naive, Report, Tally, usage};
use groundstop_missions::verify;
use groundstop_preflight::{Workspace, printable};

use super::report;
use super::verify::Which;

const HEADINGS: [&str; 7] = ["Agent", "Requests", "Fresh input", "Cached input", "Output", "Total", "Naive"];
const MAX_NAME_CHARS: usize = 48;
const MAX_INDENT: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 complete, 1 incomplete, 2 unusable input.

Examples:
  groundstop usage
  groundstop usage --session ~/.codex/sessions/2027/01/02/rollout-….jsonl --json")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print the account as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    accounted(args).unwrap_or_else(|error| {
        report::note(&error.to_string());
        ExitCode::from(2)
    })
}

fn accounted(args: &Args) -> Result<ExitCode, Box<dyn Error>> {
    let root = match &args.which.session {
        Some(path) => {
            let opened = path.canonicalize().and_then(|path| Transcript::open(&path));
            opened.map_err(|cause| verify::Error::Transcript { path: path.clone(), cause })?
        }
        None => {
            let here = Workspace::begun_in(&report::here()?).root;
            Transcript::latest(&Places::find()?.home, &here).ok_or_else(|| {
                format!("no session of Codex or Claude Code was found for {}; give --session FILE", here.display())
            })?
        }
    };
    let found = usage(&root).map_err(|cause| verify::Error::Transcript { path: root.path.clone(), cause })?;
    let out = &mut io::stdout().lock();
    report::unless_closed(if args.json { report::json_line(out, &found) } else { describe(out, &found) })?;
    Ok(if found.complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(out: &mut dyn Write, found: &Report) -> io::Result<()> {
    writeln!(out, "Session {} ({})\n", printable(&found.session), found.agent)?;
    table(out, found)?;
    let state = if found.complete { String::new() } else { format!(" ({})", report::alarming("INCOMPLETE")) };
    let requests = report::counted(found.used.requests, "request", "requests");
    writeln!(out, "\nTrue total:    {} tokens in {requests}{state}", grouped(found.used.total))?;
    writeln!(out, "Naive total:   {}", inflated(found.naive))?;
    if found.every_counter.total > found.naive.total {
        writeln!(out, "Every counter: {}", inflated(found.every_counter))?;
    }
    if !found.complete {
        writeln!(out, "\nThe total is incomplete:")?;
    }
    for gap in &found.gaps {
        let line = gap.line.map(|line| format!(":{line}")).unwrap_or_default();
        writeln!(out, "  {}{line}: {}", printable(&gap.file), printable(&gap.problem))?;
    }
    match found.gap_count - found.gaps.len() as u64 {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more"),
    }
}

fn table(out: &mut dyn Write, found: &Report) -> io::Result<()> {
    let row = |name: String, used: Tally, naive| -> Vec<String> {
        let counts = [used.requests.into(), used.fresh_input, used.cached_input, used.output, used.total, naive];
        [name].into_iter().chain(counts.map(grouped)).collect()
    };
    let mut rows = vec![HEADINGS.map(str::to_owned).to_vec()];
    for agent in &found.agents {
        let name = agent.name.as_deref().unwrap_or(if agent.depth == 0 { "main" } else { &agent.thread });
        let name: String = printable(name).chars().take(MAX_NAME_CHARS).collect();
        rows.push(row("  ".repeat(agent.depth.min(MAX_INDENT)) + &name, agent.used, agent.naive));
    }
    rows.push(row("All".to_owned(), found.used, found.naive.total));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..HEADINGS.len()).map(width).collect();
    for row in &rows {
        write!(out, "{:<1$}", row[0], widths[0])?;
        row.iter().zip(&widths).skip(1).try_for_each(|(cell, &width)| write!(out, "  {cell:>width$}"))?;
        writeln!(out)?;
    }
    Ok(())
}

fn inflated(naive: Naive) -> String {
    let factor = naive.factor.map(|factor| format!(", {factor:.2}x the true total")).unwrap_or_default();
    format!("{} tokens{factor}", grouped(naive.total))
}

fn grouped(number: u128) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
