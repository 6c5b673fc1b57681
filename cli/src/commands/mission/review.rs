//! `groundstop mission review`: the person's decision on a report of `verify`.

use std::io::Write;
use std::process::ExitCode;

use clap::ValueEnum;
use groundstop_evidence::{Log, Places};
use groundstop_missions::audit::Audits;
use groundstop_missions::verify::{Outcome, Reports, decide, heed_decisions, show};
use groundstop_preflight::Workspace;
use groundstop_shim::approve::Person;

use crate::commands::report::{Reported, note};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop mission review
  groundstop mission review accept 3f2a9c1e")]
pub struct Args {
    /// Without one, the report is only shown
    decision: Option<Decision>,
    /// The report's id, or the start of it. By default, this repository's latest
    report: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Decision {
    Accept,
    Reject,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Reported {
    let decided = args.decision.map(|decision| Person::find().map(|person| (person, decision))).transpose()?;
    let (places, cwd) = (Places::find()?, crate::commands::report::here()?);
    let reports = Reports::new(&places);
    let latest = || {
        reports.latest(&Workspace::begun_in(&cwd).root).ok_or("there is no report here yet; run `groundstop verify`")
    };
    let mut report = match &args.report {
        Some(id) => reports.load(id)?,
        None => latest()?,
    };
    let Some((person, decision)) = decided else {
        heed_decisions(&Log::new(&places), vec![&mut report]);
        write!(out, "{}", show::text(&report))?;
        Audits::new(&places).warning(&report).inspect(|warning| note(warning));
        return Ok(ExitCode::SUCCESS);
    };
    let is_accepted = decision == Decision::Accept;
    let record = decide(&person, &cwd, &report, is_accepted)?;
    let verb = if is_accepted { "Accepted" } else { "Rejected" };
    writeln!(out, "{verb} report {}, as record {record}. That holds until its facts change.", report.short_id())?;
    if is_accepted && report.outcome == Outcome::Violated {
        writeln!(out, "What failed has still failed: a review changes no fact.")?;
    }
    Ok(ExitCode::SUCCESS)
}
