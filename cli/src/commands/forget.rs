//! `groundstop forget`: erase one record and its saved files.

use std::process::ExitCode;

use groundstop_evidence::{Approvals, Places, Record, Store};
use groundstop_missions::delegate::Delegations;
use groundstop_missions::learn::dispatch;
use groundstop_shim::approve::Person;

use super::{report, show};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop forget 3fa9c1")]
pub struct Args {
    /// The record's id, or enough of its start to be unique
    #[arg(value_parser = show::id_prefix)]
    id: String,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|log, out| {
        let person = Person::find()?;
        let (id, entries) = show::find(log, &args.id)?;
        // First, since on a full disk this is what makes room for the log's entry.
        let places = Places::find()?;
        Store::new(&places).remove(id)?;
        Delegations::new(&places).remove(id)?;
        Approvals::new(&places).forget(id)?;
        Record::fold(entries).map_or(Ok(()), |record| dispatch::forget(&person, &places, &record))?;
        log.forget(id)?;
        if args.json {
            report::json_line(out, &serde_json::json!({"erased": id}))?;
        } else {
            writeln!(out, "Erased {id} and the files that it saved.")?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
