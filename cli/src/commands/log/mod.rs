//! `groundstop log`: what ran and what did not.

mod export;
mod selection;
pub mod verify;
mod verify_file;

use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_evidence::{Change, Log, Record};
use groundstop_preflight::printable;
use jiff::tz::TimeZone;
use rustix::event::{PollFd, PollFlags, Timespec};

use self::selection::Selection;
use super::report::{self, Reported};

const DEFAULT_LIMIT: usize = 50;
const FOLLOW_BACKLOG: usize = 10;
const FOLLOW_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
const SHORT_ID: usize = 8;
const COMMAND_WIDTH: usize = 160;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  groundstop log --blocked\n  groundstop log --project . --since 2h\n  groundstop log --follow"
)]
pub struct Args {
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
    #[command(flatten)]
    selection: Selection,
    /// The newest N records [default: 50, or all with --json, or 10 with --follow]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Every record that matches
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print oldest first, and go on printing records as they are written
    #[arg(short, long, conflicts_with_all = ["until", "all"])]
    follow: bool,
    /// Print one JSON record a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Check that no record was edited, removed, reordered or cut off, or check a signed file
    Verify(verify::Args),
    /// Write records to a signed file that can be checked on another machine
    Export(export::Args),
    /// Print the public key that checks this machine's exports and reports
    Key(export::KeyArgs),
}

pub fn run(args: &Args) -> ExitCode {
    match &args.subcommand {
        Some(Subcommand::Verify(args)) => verify::run(args),
        Some(Subcommand::Export(args)) => report::on_output(|out| export::run(args, out)),
        Some(Subcommand::Key(args)) => report::on_output(|out| export::print_key(args, out)),
        None if args.follow => report::on_log(|log, out| follow(args, log, out)),
        None => report::on_log(|log, out| list(args, log, out)),
    }
}

impl Args {
    fn print(&self, out: &mut dyn Write, record: &Record, zone: &TimeZone) -> io::Result<()> {
        if self.json { report::json_line(out, record) } else { writeln!(out, "{}", summary(record, zone)) }
    }
}

fn list(args: &Args, log: &Log, out: &mut dyn Write) -> Reported {
    let by_default = args.limit.is_none() && !args.all && !args.json;
    let limit = args.limit.unwrap_or(if by_default { DEFAULT_LIMIT } else { usize::MAX });
    let (mut records, zone, mut shown) = (log.newest_first(&args.selection.filter()?)?, TimeZone::system(), 0);
    for record in records.by_ref().take(limit) {
        args.print(out, &record?, &zone)?;
        shown += 1;
    }
    out.flush()?;
    if shown == 0 && by_default {
        report::note("no records");
    } else if by_default && records.next().is_some() {
        report::note(&format!("these are the newest {shown} records; --all shows the rest"));
    }
    if records.unreadable_lines() > 0 {
        report::note("some lines of the log cannot be read; run `groundstop log verify`");
    }
    Ok(ExitCode::SUCCESS)
}

fn follow(args: &Args, log: &Log, out: &mut dyn Write) -> Reported {
    let (filter, zone) = (args.selection.filter()?, TimeZone::system());
    // Started before the backlog is read, so that nothing falls between the two.
    let mut follower = log.follow()?;
    let backlog = log.newest_first(&filter)?.take(args.limit.unwrap_or(FOLLOW_BACKLOG));
    for record in backlog.collect::<Result<Vec<_>, _>>()?.into_iter().rev() {
        args.print(out, &record, &zone)?;
        follower.remember(record);
    }
    loop {
        for Change { before, record } in follower.poll()? {
            let gist = |record: &Record| (record.verdict.decision, record.overridden, record.refused.is_empty());
            let is_news = before.is_none_or(|before| args.json || gist(&before) != gist(&record));
            if is_news && filter.matches(&record) {
                args.print(out, &record, &zone)?;
            }
        }
        out.flush()?;
        // The pause ends early only if the reader has gone.
        if rustix::event::poll(&mut [PollFd::new(&io::stdout(), PollFlags::empty())], Some(&FOLLOW_PAUSE)) == Ok(1) {
            return Ok(ExitCode::SUCCESS);
        }
    }
}

fn summary(record: &Record, zone: &TimeZone) -> String {
    let mut command = printable(record.command.trim()).into_owned();
    if let Some((cut, _)) = command.char_indices().nth(COMMAND_WIDTH) {
        command.replace_range(cut.., "…");
    }
    let cause = match record.verdict.findings.first().filter(|_| record.verdict.is_blocked()) {
        Some(finding) => format!("<{}>  ", finding.boundary.map_or(finding.rule.clone(), |it| it.to_string())),
        None if record.refused.is_empty() => String::new(),
        None => format!("({} refused)  ", record.refused.len() as u64 + record.more_refused.unwrap_or(0)),
    };
    let saved = match record.saved {
        Some(_) if record.saves_expired => "(saves expired)  ".to_owned(),
        Some(files @ 1..) => format!("({files} saved)  "),
        _ => String::new(),
    };
    format!(
        "{}  {}  {}  {:9}  {}  {}{saved}{}{command}",
        &record.id.to_string()[..SHORT_ID],
        report::local_time(record.time, zone),
        report::decision(record.verdict.decision),
        report::ending(record),
        printable(&record.agent),
        report::users_say(record).map(|say| format!("({say})  ")).unwrap_or_default(),
        printable(&cause),
    )
}
