//! What the commands that report on the log share.

use std::error::Error;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use groundstop_evidence::{Log, Places, Record};
use groundstop_preflight::printable;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub type Reported = Result<ExitCode, Box<dyn Error>>;

/// Runs `report` on the log and standard output. A reader that stops reading is no error.
pub fn on_log(report: impl FnOnce(&Log, &mut dyn Write) -> Reported) -> ExitCode {
    on_output(|out| report(&Log::new(&Places::find()?), out))
}

pub fn on_output(report: impl FnOnce(&mut dyn Write) -> Reported) -> ExitCode {
    let run = || -> Reported {
        let mut out = BufWriter::new(io::stdout().lock());
        let code = report(&mut out)?;
        unless_closed(out.flush())?;
        Ok(code)
    };
    run().unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        note(&error.to_string());
        ExitCode::FAILURE
    })
}

pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Goes to standard error, so that it is never taken for a record.
pub fn note(text: &str) {
    writeln!(io::stderr(), "groundstop: {}", printable(text)).ok();
}

/// JSON lets some characters stand that can steer a terminal. They are escaped too.
pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    let mut from = 0;
    for (at, character) in json.match_indices(|c: char| c >= '\x7f').filter(|(_, c)| printable(c) != *c) {
        out.write_all(&json.as_bytes()[from..at])?;
        character.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        from = at + character.len();
    }
    writeln!(out, "{}", &json[from..])
}

pub fn local_time(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// What became of the action, in a word or two.
pub fn ending(record: &Record) -> String {
    match (record.exit_status, record.signal, &record.stopped) {
        (Some(status), ..) => format!("exit {status}"),
        (_, Some(signal), _) => format!("signal {signal}"),
        (.., Some(stopped)) if record.verdict.executed => printable(stopped).into_owned(),
        _ => record.verdict.execution.to_string(),
    }
}
