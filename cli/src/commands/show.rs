//! `groundstop show`: one record in full.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_evidence::{Approval, Entry, Event, Log, Outcome, Places, Record, RecordId, SavedFile, Store};
use groundstop_preflight::{Finding, printable};
use jiff::tz::TimeZone;

use super::report;

const MAX_CANDIDATES: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  groundstop show 3fa9c1
  groundstop show --json 3fa9c1")]
pub struct Args {
    /// The record's id, or enough of its start to be unique
    #[arg(value_parser = id_prefix)]
    id: String,
    /// Print the record as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn id_prefix(text: &str) -> Result<String, &'static str> {
    let well_formed = (1..=RecordId::DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    well_formed.then(|| text.to_owned()).ok_or("an id is up to 16 hexadecimal digits, as `groundstop log` prints it")
}

/// The one id that starts with `prefix`, and its entries.
pub(super) fn find(log: &Log, prefix: &str) -> Result<(RecordId, Vec<Entry>), Box<dyn Error>> {
    let mut found = log.find(prefix, MAX_CANDIDATES)?;
    if found.len() > 1 {
        let ids: Vec<_> = found.keys().map(RecordId::to_string).collect();
        return Err(format!("several ids start with {prefix}, such as {}", ids.join(", ")).into());
    }
    Ok(found.pop_first().ok_or(format!("no record has an id that starts with {prefix}"))?)
}

pub fn find_record(log: &Log, prefix: &str) -> Result<(Record, Vec<Entry>), Box<dyn Error>> {
    let (id, entries) = find(log, prefix)?;
    let Some(record) = Record::fold(entries.clone()) else {
        let forgotten = entries.iter().find(|entry| matches!(entry.event, Event::Forgotten { .. }));
        let when = forgotten.map(|entry| report::local_time(entry.time, &TimeZone::system()));
        let fate = when.map_or("has expired".to_owned(), |when| format!("was erased by `forget` at {when}"));
        return Err(format!("the record {id} {fate}").into());
    };
    Ok((record, entries))
}

pub fn run(args: &Args) -> ExitCode {
    report::on_log(|log, out| {
        let (record, entries) = find_record(log, &args.id)?;
        if args.json {
            report::json_line(out, &record)?;
        } else {
            describe(out, &record, &entries)?;
            describe_saves(out, record.id)?;
            super::delegate::describe(out, &record)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// An agent's shell cannot read the store, and is shown the rest all the same.
fn describe_saves(out: &mut dyn Write, id: RecordId) -> io::Result<()> {
    let files = Places::find().and_then(|places| Store::new(&places).files(id)).unwrap_or_default();
    if !files.is_empty() {
        writeln!(out, "\nSaved, for `groundstop undo {id}`:")?;
    }
    files.iter().try_for_each(|SavedFile { path, bytes }| {
        let size = bytes.map_or("a link".to_owned(), |bytes| format!("{bytes} bytes"));
        writeln!(out, "  {} ({size})", printable(&groundstop_preflight::file_name::displayed(path)))
    })
}

fn describe(out: &mut dyn Write, record: &Record, entries: &[Entry]) -> io::Result<()> {
    let (verdict, zone) = (&record.verdict, TimeZone::system());
    writeln!(out, "{}, {} (executed: {})\n", report::decision(verdict.decision), verdict.execution, verdict.executed)?;
    quote(out, &record.command)?;
    for text in &record.also_seen {
        writeln!(out, "Another layer saw:\n")?;
        quote(out, text)?;
    }
    for finding in &verdict.findings {
        describe_finding(out, finding)?;
    }
    field(out, "id", Some(&record.id.to_string()))?;
    field(out, "agent", Some(&record.agent))?;
    field(out, "session", record.session.as_deref())?;
    field(out, "call", record.call_id.as_deref())?;
    field(out, "folder", record.cwd.as_deref())?;
    field(out, "workspace", record.workspace.as_deref())?;
    field(out, "policy", record.policy_digest.as_deref())?;
    field(out, "opaque", verdict.opaque.then_some("runs code that preflight cannot read"))?;
    field(out, "backstop", protection(record).as_deref())?;
    writeln!(out)?;
    for entry in entries {
        writeln!(out, "{}  {}", report::local_time(entry.time, &zone), printable(&happening(&entry.event)))?;
    }
    Ok(())
}

/// Each line is marked, so that a command cannot pass for the rest of the report.
fn quote(out: &mut dyn Write, command: &str) -> io::Result<()> {
    command.split_terminator('\n').try_for_each(|line| writeln!(out, "  | {}", printable(line)))?;
    writeln!(out)
}

fn describe_finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    field(out, "finding", Some(&format!("{} {} ({})", finding.decision, finding.effect, finding.rule)))?;
    field(out, "requested", Some(&finding.requested))?;
    field(out, "resolved", finding.resolved.as_deref())?;
    field(out, "boundary", finding.boundary.map(|boundary| format!("<{boundary}>")).as_deref())?;
    field(out, "via", finding.via.as_deref())?;
    field(out, "reason", Some(&finding.reason))?;
    field(out, "next step", Some(&finding.next_step))?;
    writeln!(out)
}

fn field(out: &mut dyn Write, name: &str, value: Option<&str>) -> io::Result<()> {
    value.filter(|value| !value.is_empty()).map_or(Ok(()), |value| writeln!(out, "{name:10} {}", printable(value)))
}

/// How much of the backstop was in force, unless the action never got that far.
pub fn protection(record: &Record) -> Option<String> {
    let words = || record.protection.as_ref().map_or_else(|| "none; preflight only".to_owned(), ToString::to_string);
    (!record.verdict.is_blocked() || record.overridden).then(words)
}

pub fn happening(event: &Event) -> String {
    match event {
        Event::Decision(judgement) => format!("{}: {}", judgement.layer, judgement.verdict.decision),
        Event::Override {} => "a person overrode the block".to_owned(),
        Event::Approval(Approval { id, of, given, until }) => {
            let once = until.map(|until| format!("once, until {}", report::local_time(until, &TimeZone::system())));
            format!("approval {id}, given {given}: the command of {of} may run {}", once.as_deref().unwrap_or("always"))
        }
        Event::Allowed(leave) => format!("let through by {leave}"),
        Event::Outcome(Outcome::Exit(status)) => format!("exit {status}"),
        Event::Outcome(Outcome::Signal(signal)) => format!("ended by signal {signal}"),
        Event::Outcome(Outcome::TimedOut) => "timed out".to_owned(),
        Event::Outcome(Outcome::Cancelled) => "cancelled".to_owned(),
        Event::Outcome(Outcome::NotStarted(cause)) => format!("could not start: {cause}"),
        Event::Saved { files } => format!("files saved so far: {files}"),
        Event::SavesExpired {} => "the saved files expired".to_owned(),
        Event::Audit(audit) => format!("the audit of report {}: {}", audit.report, audit.outcome),
        Event::Delegation(delegation) => format!("the delegation: {}", delegation.outcome),
        Event::Run(run) => format!("the run: {run}"),
        Event::Review(review) => {
            format!("a person {} report {}", if review.accepted { "accepted" } else { "rejected" }, review.report)
        }
        Event::Forgotten { .. } => "earlier entries were erased".to_owned(),
        Event::Undoes { records } if records.is_empty() => "undoes single paths".to_owned(),
        Event::Undoes { records } => records.iter().fold("undoes".to_owned(), |text, id| format!("{text} {id}")),
        Event::Protection(protection) => format!("backstop: {protection}"),
        Event::Refused(refused) => format!("refused: {refused}"),
        Event::MoreRefused { count } => format!("refused {count} more calls"),
        Event::Made { paths } => format!("made outside the workspace: {}", paths.join(", ")),
        Event::Expired { .. } | Event::HeadLost {} => "the log's own housekeeping".to_owned(),
    }
}
