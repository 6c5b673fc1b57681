//! `groundstop repair`: mend the state folder.

use std::process::ExitCode;

use groundstop_evidence::Places;
use groundstop_preflight::printable;
use groundstop_shim::approve::Person;

use super::report;

/// Opening a folder shows what is in it, and nothing that is mended lies deeper than this.
const ROUNDS: usize = 6;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop repair --dry-run
  groundstop repair")]
pub struct Args {
    /// List what is damaged, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|out| {
        let places = Places::find()?;
        let mut defects = places.defects();
        if defects.is_empty() {
            writeln!(out, "Nothing in {} needs repair.", printable(&places.state_dir.to_string_lossy()))?;
        }
        if args.dry_run {
            defects.iter().try_for_each(|defect| writeln!(out, "{}", printable(&defect.to_string())))?;
            return Ok(if defects.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Person::find()?;
        for _ in 0..ROUNDS {
            for defect in &defects {
                let done = defect.mend().map_err(|error| format!("{defect}, and cannot be repaired: {error}"))?;
                writeln!(out, "{}", printable(&format!("{defect}: {done}.")))?;
            }
            if !defects.is_empty() {
                defects = places.defects();
            }
        }
        defects.first().map_or(Ok(ExitCode::SUCCESS), |defect| Err(format!("{defect}; move it away").into()))
    })
}
