//! The options that choose records, which `log` and `log export` share.

use std::io;
use std::path::PathBuf;

use groundstop_evidence::Filter;
use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, Zoned};

#[derive(clap::Args)]
pub struct Selection {
    /// Only what was blocked
    #[arg(long)]
    blocked: bool,
    /// Only what the backstop stopped while it ran. With --blocked, both
    #[arg(long)]
    refused: bool,
    /// Only from this time on: 30m, 2h, 7d, today, yesterday, 2027-01-31, '2027-01-31 14:00'
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, Time::MIN))]
    since: Option<Timestamp>,
    /// Only up to this time. A date includes that whole day
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, Time::MAX))]
    until: Option<Timestamp>,
    /// Only this session: its id, or the start of it
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only what was done in or under this folder [default: the current one]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Only records with all these words in the command, its folder or a finding
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
}

impl Selection {
    pub fn filter(&self) -> io::Result<Filter> {
        // A project may be gone, and its records still wanted.
        let project = self.project.as_ref().map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)));
        let (agent, session) = (self.agent.clone(), self.session.clone());
        let Self { blocked, refused, since, until, .. } = *self;
        Ok(Filter {
            blocked,
            refused,
            since,
            until,
            agent,
            session,
            text: self.search.clone(),
            project: project.transpose()?,
        })
    }
}

/// A time in the past. A bare date is taken at `time_of_day`, local time.
fn moment(text: &str, time_of_day: Time) -> Result<Timestamp, String> {
    let now = Zoned::now();
    let local = |time: DateTime| now.time_zone().to_timestamp(time);
    let day = |date: Date| local(date.to_datetime(time_of_day));
    let found = match text {
        "today" => day(now.date()),
        "yesterday" => now.date().yesterday().and_then(day),
        _ if !text.contains([' ', 'T']) && text.contains('-') => text.parse().and_then(day),
        _ => (text.parse::<Timestamp>()).or_else(|_| text.parse().and_then(local)).or_else(|_| {
            text.parse::<Span>().and_then(|span| now.checked_sub(span.abs())).map(|then| then.timestamp())
        }),
    };
    found.map_err(|_| "give a time such as 30m, 2h, 7d, today, 2027-01-31 or '2027-01-31 14:00'".to_owned())
}
