//! `groundstop log export`.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use groundstop_evidence::{Exported, Key, Places, export};
use groundstop_shim::approve::Person;

use super::selection::Selection;
use crate::commands::report::{self, Reported};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop log export --session 019a3f -o session.jsonl
  groundstop log export --since 2027-01-01 --until 2027-01-31 --project . > january.jsonl")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The file to make, which must not exist yet [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  groundstop log key    # give it to whoever will check your exports")]
pub struct KeyArgs {
    /// Print the key as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Reported {
    let (places, scope) = (places_of_person()?, args.selection.filter()?);
    let write = |out: &mut dyn Write| -> Result<_, Box<dyn std::error::Error>> {
        let exported = export(&places, &scope, out)?.ok_or("no records match, so nothing was exported")?;
        out.flush()?;
        Ok(exported)
    };
    let Exported { records, log_is_intact, key } = match &args.output {
        None => write(out)?,
        // It appears whole or not at all.
        Some(path) => {
            let cannot = |cause: std::io::Error| {
                // The error's own text names the draft.
                let cause = match cause.kind() {
                    ErrorKind::AlreadyExists => "it exists already".to_owned(),
                    ErrorKind::NotFound => "its folder does not exist".to_owned(),
                    kind => kind.to_string(),
                };
                format!("cannot make {}: {cause}", path.display())
            };
            let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).map_err(cannot)?;
            let exported = write(&mut BufWriter::new(draft.as_file()))?;
            draft.persist_noclobber(path).map_err(|failed| cannot(failed.error))?;
            exported
        }
    };
    report::note(&format!("exported {}, signed with the key {key}", report::counted(records, "record", "records")));
    if !log_is_intact {
        return Err("the log is damaged, and the export says so; run `groundstop log verify`".into());
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print_key(args: &KeyArgs, out: &mut dyn Write) -> Reported {
    let key = Key::open(&places_of_person()?)?.public();
    if args.json { report::json_line(out, &serde_json::json!({"key": key})) } else { writeln!(out, "{key}") }?;
    Ok(ExitCode::SUCCESS)
}

fn places_of_person() -> Result<Places, Box<dyn std::error::Error>> {
    Person::find()?;
    Ok(Places::find()?)
}
