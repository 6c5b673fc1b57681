//! `groundstop verify`.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use groundstop_evidence::{Places, printable_json};
use groundstop_missions::audit::Audits;
use groundstop_missions::verify::{Outcome, Report, Reports, Request, show, verify};

use super::report;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 honoured, 1 violated or in need of review, 2 unusable input.

Examples:
  groundstop verify
  groundstop verify --session ~/.codex/sessions/2027/01/02/rollout-….jsonl --json > report.json
  groundstop verify --base origin/main --markdown summary.md --sarif results.sarif")]
pub struct Args {
    #[command(flatten)]
    work: Work,
    /// Print the signed report as JSON
    #[arg(long)]
    json: bool,
    /// Write the report as Markdown to FILE as well, or without one, print it so
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    markdown: Option<PathBuf>,
    /// The same, as SARIF
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    sarif: Option<PathBuf>,
    /// The least that makes the exit status 1
    #[arg(long, value_name = "WHAT", default_value = "review")]
    fail_on: Threshold,
}

// Which session to read.
#[derive(clap::Args)]
pub struct Which {
    /// A Codex rollout or a Claude Code transcript
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    /// The latest session in this repository, which is the default if nothing else is named
    #[arg(long, conflicts_with = "session")]
    latest: bool,
}

// Which work to examine.
#[derive(clap::Args)]
pub struct Work {
    #[command(flatten)]
    which: Which,
    /// Check all that differs from this revision, by the rules that it has. Needs no session
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
}

impl Work {
    pub fn request(&self) -> Request {
        Request {
            file: self.which.session.clone(),
            base: self.base.clone(),
            latest: self.which.latest,
            unwritten: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Threshold {
    /// Anything that a person should look at
    Review,
    /// A violation, even a doubtful one, a failed test or a rejection
    Violation,
}

pub fn run(args: &Args) -> ExitCode {
    verified(args).unwrap_or_else(|error| {
        report::note(&error.to_string());
        ExitCode::from(2)
    })
}

fn verified(args: &Args) -> Result<ExitCode, Box<dyn Error>> {
    let is_printed = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.as_os_str() == "-");
    if [args.json, is_printed(&args.markdown), is_printed(&args.sarif)].into_iter().filter(|it| *it).count() > 1 {
        return Err("only one form can be printed; give --markdown or --sarif a FILE".into());
    }
    let request = args.work.request();
    let places = Places::find()?;
    let (mut found, reports) = (verify(&places, &report::here()?, &request)?, Reports::new(&places));
    reports.seal(&mut found)?;
    if let Some(Err(error)) = found.signature.is_some().then(|| reports.keep(&found)) {
        report::note(&error.to_string());
    }
    let mut printed = if args.json { printable_json(&found)? + "\n" } else { show::text(&found) };
    let markdown = args.markdown.as_ref().map(|path| (path, show::markdown(&found)));
    let sarif = args.sarif.as_ref().map(|path| printable_json(&show::sarif(&found)).map(|json| (path, json + "\n")));
    for (path, text) in markdown.into_iter().chain(sarif.transpose()?) {
        if path.as_os_str() == "-" {
            printed = text;
        } else {
            fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
    }
    // A closed pipe must not turn a violation into success.
    report::unless_closed(io::stdout().write_all(printed.as_bytes()))?;
    Audits::new(&places).warning(&found).inspect(|warning| report::note(warning));
    Ok(if passes(&found, args.fail_on) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn passes(found: &Report, threshold: Threshold) -> bool {
    found.outcome.is_clear()
        || threshold == Threshold::Violation
            && found.outcome == Outcome::NeedsReview
            && found.facts.violations.is_empty()
}
