//! `groundstop audit`.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use groundstop_evidence::{Places, printable_json};
use groundstop_missions::audit::blind::{INSTRUCTIONS, Packet};
use groundstop_missions::audit::{self, Audit, Audits, Brief, Cause, Outcome};
use groundstop_missions::runner::Options;
use groundstop_missions::verify::Reports;
use serde_json::json;

use super::report;
use super::verify::Work;

#[derive(clap::Args)]
#[command(after_help = "This sends the rules, the commands that ran and the changes to your Codex's model provider.

Exit status: 0 the auditor agrees with the report, 1 HUMAN REVIEW REQUIRED, 2 unusable input, 3 rejected, 4 NOT_RUN,
130 interrupted. Whether the rules were kept is the exit status of `groundstop verify`.

Examples:
  groundstop audit
  groundstop audit --dry-run
  groundstop audit --base origin/main --json > audit.json")]
pub struct Args {
    #[command(flatten)]
    work: Work,
    /// Print exactly what would be sent, and send and record nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the signed audit as JSON
    #[arg(long)]
    json: bool,
    /// In place of the model in Codex's settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How long Codex may take
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().time_limit.as_secs(),
          value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub fn run(args: &Args) -> ExitCode {
    ExitCode::from(audited(args).unwrap_or_else(|error| {
        report::note(&error.to_string());
        2
    }))
}

fn audited(args: &Args) -> Result<u8, Box<dyn Error>> {
    let (places, cwd, request) = (Places::find()?, report::here()?, args.work.request());
    let examine = || Brief::of(&places, &cwd, &request);
    let mut brief = examine()?;
    if args.dry_run {
        print(&preview(&brief.packet, args.json)?)?;
        return Ok(0);
    }
    let (reports, audits) = (Reports::new(&places), Audits::new(&places));
    reports.seal(&mut brief.report)?;
    if let Some(cause) = &brief.report.unsigned {
        return Err(format!("an audit must be signed, and {cause}; run it in your own terminal").into());
    }
    reports.keep(&brief.report)?;
    let earlier = audits.warning(&brief.report);
    let options =
        Options { model: args.model.clone(), time_limit: Duration::from_secs(args.timeout), ..Options::default() };
    let mut audit = brief.audit(&places, &options, examine);
    let status = status(&audit);
    let kept = audits.keep(&mut audit, &brief.report, &cwd, status);
    print(&if args.json { printable_json(&audit)? + "\n" } else { audit::text(&audit, &brief.report) })?;
    if let Some(warning) = earlier.filter(|_| audit.outcome != Outcome::HumanReviewRequired) {
        report::note(&format!("an earlier audit of the same facts still stands: {warning}"));
    }
    kept?;
    Ok(status)
}

fn status(audit: &Audit) -> u8 {
    match audit.outcome {
        Outcome::Agrees => 0,
        Outcome::HumanReviewRequired => 1,
        Outcome::Rejected => 3,
        Outcome::NotRun if audit.cause == Some(Cause::Interrupted) => 130,
        Outcome::NotRun => 4,
    }
}

/// The prompt is JSON in which nothing can steer a terminal.
fn preview(packet: &Packet, as_json: bool) -> serde_json::Result<String> {
    let (prompt, schema) = (packet.prompt(), packet.schema());
    if as_json {
        return Ok(printable_json(&json!({"instructions": INSTRUCTIONS, "prompt": prompt, "schema": schema}))? + "\n");
    }
    Ok(format!("# Instructions\n\n{INSTRUCTIONS}\n# Prompt\n\n{prompt}\n# Schema of the answer\n\n{schema}\n"))
}

/// A closed pipe must not change the exit status.
fn print(text: &str) -> io::Result<()> {
    report::unless_closed(io::stdout().write_all(text.as_bytes()))
}
