//! `groundstop log verify FILE`: checking a signed file, on any machine.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::process::ExitCode;

use groundstop_evidence::{Cover, Flaw, Key, Places, Purpose, SignedFile};
use groundstop_missions::verify::{Report, show};
use groundstop_preflight::printable;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commands::report::{self, Reported};

#[derive(Default, Serialize)]
struct Finding {
    intact: bool,
    problem: Option<String>,
    /// Given only if the signature holds, as is the rest.
    key: Option<String>,
    /// It is the key that was asked for, or else this machine's own.
    key_is_known: bool,
    records: Option<u64>,
    cover: Option<Value>,
}

pub fn run(path: &Path, expected_key: Option<&str>, json: bool, out: &mut dyn Write) -> Reported {
    let found = match File::open(path).map_err(Flaw::from).and_then(|file| SignedFile::check(BufReader::new(file))) {
        Ok(file) => assess(file, expected_key),
        Err(flaw @ (Flaw::Unsigned | Flaw::Changed)) => {
            Finding { problem: Some(flaw.to_string()), ..Finding::default() }
        }
        Err(flaw) => return Err(format!("cannot check {}: {flaw}", path.display()).into()),
    };
    // A closed pipe must not turn damage into success.
    report::unless_closed(if json { report::json_line(out, &found) } else { describe(out, &found) })?;
    Ok(if found.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn assess(file: SignedFile, expected_key: Option<&str>) -> Finding {
    let own_key = || Some(Key::find(&Places::find().ok()?).ok()??.public());
    let key_is_known = expected_key.map(str::to_ascii_lowercase).or_else(own_key).is_some_and(|key| key == file.key);
    let is_export = matches!(file.purpose, Purpose::Export);
    let problem = if expected_key.is_some() && !key_is_known {
        Some("it was signed with another key")
    } else if is_export && !Cover::deserialize(&file.first_line).is_ok_and(|cover| cover.log.intact) {
        Some("the log was already damaged when it was exported")
    } else {
        None
    };
    Finding {
        intact: problem.is_none(),
        problem: problem.map(str::to_owned),
        key: Some(file.key),
        key_is_known,
        records: is_export.then_some(file.other_lines),
        cover: Some(file.first_line),
    }
}

fn describe(out: &mut dyn Write, found: &Finding) -> io::Result<()> {
    match &found.problem {
        Some(problem) => writeln!(out, "The file is {}: {problem}.", report::alarming("NOT TO BE TRUSTED"))?,
        None => writeln!(out, "The file is {}: it is as it was signed.", report::reassuring("intact"))?,
    }
    if let Some((Ok(cover), records)) = found.cover.as_ref().map(Cover::deserialize).zip(found.records) {
        let records = report::counted(records, "record", "records");
        writeln!(out, "It holds {records}, exported at {:.0}.", cover.created)?;
        writeln!(out, "Scope: {}", groundstop_evidence::printable_json(&cover.scope)?)?;
        if cover.log.expired > 0 || cover.log.forgotten > 0 {
            writeln!(
                out,
                "Of the log's entries, {} had expired and {} were erased.",
                cover.log.expired, cover.log.forgotten
            )?;
        }
        cover.log.head.iter().try_for_each(|head| writeln!(out, "Head: {}", printable(head)))?;
    }
    if let Some(Ok(report)) = found.cover.as_ref().map(Report::deserialize) {
        let summary = format!(
            "It is report {} on {}, made at {:.0}.",
            report.short_id(),
            report.facts.repository.root,
            report.created
        );
        writeln!(out, "{}\n{}.", printable(&summary), show::headline(&report))?;
    }
    let Some(key) = &found.key else { return Ok(()) };
    writeln!(out, "Key: {key}")?;
    if found.intact && !found.key_is_known {
        writeln!(
            out,
            "Anyone can sign with a key of their own. To know who did, ask for their key and give it with --key."
        )?;
    }
    Ok(())
}
