//! What the commands that report on the log share.

use std::error::Error;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use groundstop_evidence::{Log, Places, Record};
use groundstop_preflight::{Decision, printable};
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
        let cause = error.to_string();
        note(&cause);
        if let Ok(places) = Places::find()
            && cause.contains(&*places.state_dir.to_string_lossy())
            && !cause.contains("repair")
            && !places.defects().is_empty()
        {
            note("the state folder is damaged; the user can mend that with `groundstop repair`");
        }
        ExitCode::FAILURE
    })
}

/// The working directory.
pub fn here() -> io::Result<PathBuf> {
    std::env::current_dir().map_err(|error| {
        io::Error::other(format!("the working directory is gone or cannot be read ({error}); `cd` to one that exists"))
    })
}

pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Goes to standard error, so that it is never taken for a record.
pub fn note(text: &str) {
    writeln!(io::stderr(), "groundstop: {}", printable(text)).ok();
}

pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", groundstop_evidence::printable_json(value)?)
}

/// Printable, but its tabs stay, as a table or code needs.
pub fn with_tabs(line: &str) -> String {
    line.split('\t').map(printable).collect::<Vec<_>>().join("\t")
}

/// The start of a text, without its secrets and on one line.
pub fn excerpt(text: &str) -> String {
    const SHOWN: usize = 100;
    let line = groundstop_evidence::redact(text).split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(SHOWN).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

pub fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

pub fn decision(decision: Decision) -> String {
    let word = decision.to_string();
    match decision {
        Decision::Allowed => reassuring(&word),
        Decision::Caution => cautioning(&word),
        Decision::Blocked => alarming(&word),
    }
}

pub fn reassuring(text: &str) -> String {
    painted(text, AnsiColor::Green.on_default())
}

pub fn cautioning(text: &str) -> String {
    painted(text, AnsiColor::Yellow.on_default())
}

pub fn alarming(text: &str) -> String {
    painted(text, AnsiColor::Red.on_default().bold())
}

/// For standard output, which has colour only on a terminal and without `NO_COLOR`.
fn painted(text: &str, style: Style) -> String {
    static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
    if *HAS_COLOUR { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

pub fn local_time(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// What became of the action, in a word or two.
pub fn ending(record: &Record) -> String {
    if let Some(delegation) = &record.delegation {
        return printable(&delegation.outcome).into_owned();
    }
    match (record.exit_status, record.signal, &record.stopped) {
        (Some(status), ..) => format!("exit {status}"),
        (_, Some(signal), _) => format!("signal {signal}"),
        (.., Some(stopped)) if record.verdict.executed => printable(stopped).into_owned(),
        _ => record.verdict.execution.to_string(),
    }
}

/// What the user had to do with it, if anything.
pub fn users_say(record: &Record) -> Option<&'static str> {
    match (record.approval, &record.allowed_by) {
        _ if record.overridden => Some("overridden"),
        (Some(approval), _) if approval.id == record.id => Some("approval"),
        (_, Some(_)) if !record.verdict.is_blocked() => Some("allowed by the user"),
        (Some(_), _) => Some("approved since"),
        (None, _) => None,
    }
}
