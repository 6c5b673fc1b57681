//! `groundstop forget`: erase one record and its saved files.

use std::process::ExitCode;

use groundstop_evidence::{Places, Store};
use groundstop_shim::undo::Starter;

use super::{report, show};

#[derive(clap::Args)]
pub struct Args {
    /// The record's id, or enough of its start to be unique
    #[arg(value_parser = show::id_prefix)]
    id: String,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|log, out| {
        if !Starter::find().is_person() {
            return Err("only the user may erase a record".into());
        }
        let (id, _) = show::find(log, &args.id)?;
        // First, since on a full disk this is what makes room for the log's entry.
        Store::new(&Places::find()?).remove(id)?;
        log.forget(id)?;
        writeln!(out, "Erased {id} and the files that it saved.")?;
        Ok(ExitCode::SUCCESS)
    })
}
