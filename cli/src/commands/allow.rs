//! `groundstop allow`: let one blocked command run.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::ExitCode;

use groundstop_evidence::{Approval, Approvals, Places};
use groundstop_policies::{Allow, USER_FILE};
use groundstop_preflight::printable;
use groundstop_shim::approve::{self, Given, Person, Proposal, Term};
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{report, show};

#[derive(clap::Args)]
#[command(after_help = "It shows what would be lost, and asks at the terminal. It runs nothing: the agent tries again.

Examples:
  groundstop log --blocked          # Find the id
  groundstop allow 3fa9             # Allow one run, within 10 minutes
  groundstop allow 3fa9 --always    # Add this command, folder and target to your policy")]
pub struct Args {
    /// The record's id, or enough of its start to be unique
    #[arg(value_parser = show::id_prefix)]
    id: String,
    /// Add the narrowest rule that allows it to your policy, instead of allowing one run
    #[arg(long)]
    always: bool,
    /// Print the result as JSON. The question still goes to the terminal
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    allowed: bool,
    approval: Option<Approval>,
    #[serde(flatten)]
    proposal: &'a Proposal,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|log, out| {
        let person = Person::find()?;
        let (record, _) = show::find_record(log, &args.id)?;
        let id = record.id;
        let proposal = approve::propose(&record).map_err(|why| format!("{id} cannot be allowed: {why}"))?;
        let rules = args.always.then(|| proposal.rules()).transpose();
        let rules = rules.map_err(|why| format!("{id} can be allowed once, but not always: {why}"))?;
        let term = if args.always { Term::Always } else { Term::Once };
        let is_yes = ask(&proposal, rules.as_deref())?;
        let approval = is_yes.then(|| approve::grant(&person, &proposal, term, Given::Terminal)).transpose()?;
        let printed = match approval {
            _ if args.json => report::json_line(out, &Report { allowed: is_yes, approval, proposal: &proposal }),
            Some(Approval { id, until: Some(until), .. }) => {
                let until = report::local_time(until, &TimeZone::system());
                writeln!(out, "Allowed once, until {until}. Tell the agent to run the same command again.\nid: {id}")
            }
            Some(Approval { id, .. }) => {
                writeln!(out, "Allowed always. To take that back, delete the rule from your policy.\nid: {id}")
            }
            None => writeln!(out, "Nothing was allowed."),
        };
        report::unless_closed(printed)?;
        Ok(ExitCode::from(u8::from(!is_yes)))
    })
}

/// Both go by the terminal itself, so that no pipe can answer, and no redirection can hide what is asked.
fn ask(proposal: &Proposal, rules: Option<&[Allow]>) -> Result<bool, Box<dyn Error>> {
    let terminal = File::options().read(true).write(true).open("/dev/tty");
    let mut terminal =
        terminal.map_err(|error| format!("there is no terminal to ask at, so run this in one of your own: {error}"))?;
    writeln!(terminal, "{proposal}")?;
    if let Some(rules) = rules {
        let policy = Places::find()?.config_dir.join(USER_FILE);
        writeln!(terminal, "{} would let this command, in this folder, past:", printable(&policy.to_string_lossy()))?;
        rules.iter().try_for_each(|rule| writeln!(terminal, "  {}", printable(&reach(rule))))?;
        write!(terminal, "Allow it always? [y/N] ")?;
    } else {
        write!(terminal, "Allow it once, within {} minutes? [y/N] ", Approvals::LIFETIME.as_mins())?;
    }
    let answer = BufReader::new(terminal).lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// What a rule of `--always` lets a command past, and where.
pub fn reach(Allow { rule, target, within, .. }: &Allow) -> String {
    let at = target.as_ref().map(|path| format!(" at {path}, whatever it holds by then"));
    let place = at.or(within.as_ref().map(|folder| format!(" anywhere in {folder}"))).unwrap_or_default();
    format!("{rule}{place}")
}
