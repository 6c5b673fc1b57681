//! One record: in brief for a row, and in full.

use std::error::Error;

use askama::Template;
use groundstop_evidence::{Record, RecordId};
use groundstop_preflight::{Decision, Execution, Finding};
use serde::Deserialize;

use super::selection::Selection;
use super::text::{self, Code};
use super::{App, Rendered, reports, tally};
use crate::commands::{report, show};

/// Findings beyond these are folded away, unless they block: nothing is allowed unseen.
const OPEN_FINDINGS: usize = 3;

/// What a row and the head of the full view both say.
pub struct Summary<'a> {
    pub record: &'a Record,
    /// `blocked`, `caution` or `allowed`.
    pub tone: String,
    pub label: String,
    /// The boundary, or else the rule, that held it back.
    pub cause: Option<String>,
    pub time: String,
    is_undone: bool,
}

impl<'a> Summary<'a> {
    pub(super) fn of(app: &App, record: &'a Record) -> Self {
        let tone = tally::decision(record).to_string().to_lowercase();
        let found = record.verdict.deciding().next().map(|finding| (finding.boundary, &finding.rule));
        let refused = record.refused.first().map(|refused| (refused.boundary, &refused.rule));
        let cause = refused.or(found.filter(|_| record.verdict.decision != Decision::Allowed));
        Self {
            record,
            label: if refused.is_some() { "Stopped".to_owned() } else { text::capitalised(&tone) },
            tone,
            cause: cause.map(|(boundary, rule)| boundary.map_or_else(|| rule.clone(), |it| it.to_string())),
            time: text::moment(record.time, &app.zone),
            is_undone: app.watch.seen().tally.undone_by(record.id).is_some(),
        }
    }

    /// What else a row should say of it.
    pub fn marks(&self) -> Vec<String> {
        let record = self.record;
        let saved = match record.saved {
            _ if self.is_undone => Some("undone".to_owned()),
            Some(_) if record.saves_expired => Some("saves expired".to_owned()),
            saved => saved.filter(|files| *files > 0).map(|files| format!("{files} saved")),
        };
        let has_failed = record.verdict.executed && record.exit_status != Some(0);
        let ending = Some(report::ending(record)).filter(|ending| has_failed && *ending != Execution::Run.to_string());
        [report::users_say(record).map(str::to_owned), saved, ending].into_iter().flatten().collect()
    }
}

#[derive(Deserialize)]
pub struct Which {
    pub id: RecordId,
}

pub(super) fn find(app: &App, id: RecordId) -> Result<Record, Box<dyn Error>> {
    Ok(show::find_record(&app.log, &id.to_string())?.0)
}

#[derive(Template)]
#[template(path = "record.html")]
struct Full<'a> {
    summary: Summary<'a>,
    record: &'a Record,
    time: String,
    findings: Vec<&'a Finding>,
    more_findings: Vec<&'a Finding>,
}

impl Full<'_> {
    /// What became of it, in a sentence.
    fn fate(&self) -> String {
        let record = self.record;
        let ending = Some(report::ending(record)).filter(|ending| *ending != record.verdict.execution.to_string());
        let ending = ending.map(|ending| format!(" ({ending})")).unwrap_or_default();
        match record.verdict.execution {
            Execution::NotRun => "None of it ran".to_owned(),
            Execution::Released => "Handed back to the agent to run".to_owned(),
            Execution::Run if record.overridden => format!("A person ran it anyway{ending}"),
            Execution::Run if !record.refused.is_empty() => {
                format!("It ran, and the backstop refused part of it{ending}")
            }
            Execution::Run => format!("It ran{ending}"),
        }
    }
}

/// Neighbours that differ only in their targets are explained once.
fn alike<'a>(findings: &'a [&'a Finding]) -> impl Iterator<Item = &'a [&'a Finding]> {
    let words = |it: &'a Finding| (it.decision, &it.rule, &it.reason, &it.via, &it.next_step);
    findings.chunk_by(move |one, next| words(one) == words(next))
}

pub fn render(app: &App, which: Which) -> Rendered {
    let record = &find(app, which.id)?;
    let most = if record.verdict.is_blocked() { usize::MAX } else { OPEN_FINDINGS };
    let findings: Vec<_> = record.verdict.deciding().take(most).collect();
    let more_findings = record.verdict.findings.iter().filter(|finding| !findings.contains(finding)).collect();
    let time = report::local_time(record.time, &app.zone);
    Ok(Full { summary: Summary::of(app, record), record, time, findings, more_findings }.render()?)
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    /// When, and what.
    events: Vec<(String, String)>,
}

pub fn history(app: &App, which: Which) -> Rendered {
    let (_, entries) = show::find_record(&app.log, &which.id.to_string())?;
    let events = entries.iter().map(|entry| (report::local_time(entry.time, &app.zone), show::happening(&entry.event)));
    Ok(History { events: events.collect() }.render()?)
}
