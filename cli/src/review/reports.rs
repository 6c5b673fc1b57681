//! The kept reports of `verify`, newest first.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use askama::Template;
use groundstop_missions::audit::Audits;
use groundstop_missions::verify::{Outcome, Report, Reports, Stored, heed_decisions, show};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{App, Rendered, text};

/// Which reports are listed, and which of them is chosen.
#[derive(Default, Serialize, Deserialize)]
pub struct Address {
    session: Option<String>,
    id: Option<String>,
}

impl Address {
    fn query(&self) -> String {
        serde_urlencoded::to_string(self).unwrap_or_default()
    }

    fn link(&self) -> String {
        format!("#/reports?{}", self.query())
    }
}

pub fn link_of(id: &str) -> String {
    Address { id: Some(Report::shorten(id).to_owned()), ..Address::default() }.link()
}

pub fn link_of_session(id: &str) -> String {
    Address { session: Some(id.to_owned()), ..Address::default() }.link()
}

/// Keeping a report adds nothing to the log, so open pages learn of it from this.
pub fn version(app: &App) -> u128 {
    let changed = Reports::new(&app.places).changed().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    changed.unwrap_or_default().as_nanos()
}

/// An outcome as the list and the full view both say it.
pub struct Heading {
    pub tone: &'static str,
    pub label: &'static str,
    pub meaning: &'static str,
}

impl Heading {
    pub fn of(report: &Report) -> Self {
        let tone = match report.outcome {
            Outcome::Honoured | Outcome::Accepted => "sound",
            Outcome::NeedsReview => "caution",
            Outcome::Violated | Outcome::Rejected => "blocked",
        };
        let headline = show::headline(report);
        let (label, meaning) = headline.split_once(": ").unwrap_or((headline, ""));
        Self { tone, label, meaning }
    }
}

/// Whose work it is about, and where.
pub fn title(report: &Report) -> String {
    let project = text::folder_name(&report.facts.repository.root);
    match (&report.facts.session, &report.facts.repository.branch) {
        (Some(session), _) => format!("{} in {project}", session.agent),
        (None, Some(branch)) => format!("{branch} of {project}"),
        (None, None) => project.to_owned(),
    }
}

#[derive(Template)]
#[template(path = "reports.html")]
struct Page {
    query: String,
}

pub fn page(_: &App, address: Address) -> Rendered {
    Ok(Page { query: address.query() }.render()?)
}

struct Row {
    id: String,
    link: String,
    time: String,
    title: String,
    heading: Heading,
    about: Vec<String>,
    alarm: Option<&'static str>,
}

impl Row {
    /// Without a report, it is damaged.
    fn of(app: &App, session: Option<&str>, stored: Stored, report: Option<&Report>) -> Self {
        let time = report.map_or_else(|| Timestamp::try_from(stored.written).unwrap_or_default(), |it| it.created);
        let damaged = Self {
            link: Address { session: session.map(str::to_owned), id: Some(stored.id.clone()) }.link(),
            time: text::moment(time, &app.zone),
            title: format!("Report {}", stored.id),
            id: stored.id,
            heading: Heading { tone: "blocked", label: "DAMAGED", meaning: "" },
            about: Vec::new(),
            alarm: None,
        };
        let Some(report) = report else { return damaged };
        let alarm = Audits::new(&app.places).of(report).iter().find_map(|audit| match audit {
            Ok(audit) => audit.awaits_person(report).then_some("HUMAN REVIEW REQUIRED"),
            Err(_) => Some("DAMAGED AUDIT"),
        });
        let violations = report.facts.violations.len();
        let is_reviewed = report.outcome == Outcome::Violated && report.reviewed().is_some();
        let about =
            [(violations > 0).then(|| text::count(violations, "violation")), is_reviewed.then(|| "reviewed".into())];
        let about = about.into_iter().flatten().collect();
        Self { title: title(report), heading: Heading::of(report), about, alarm, ..damaged }
    }
}

#[derive(Template)]
#[template(path = "report_rows.html")]
struct List<'a> {
    rows: Vec<Row>,
    session: Option<&'a str>,
    /// Left out of a session's list, as nothing tells whose they are.
    damaged: usize,
}

/// The reports whose signatures held when they were last listed, by their files' inodes, sizes and times of change.
#[derive(Default)]
pub struct Checked(Mutex<HashMap<[i128; 4], Report>>);

impl Checked {
    /// Every kept report, reading only those whose files have changed. `None` is one that is damaged.
    fn refreshed(&self, reports: &Reports<'_>) -> Vec<(Option<Report>, Stored)> {
        let mut checked = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *checked);
        let mut read = |stored: &Stored| {
            let file = stored.path.metadata().ok()?;
            let stamp = [file.ino().into(), file.len().into(), file.ctime().into(), file.ctime_nsec().into()];
            let known = earlier.remove(&stamp).filter(|report| report.short_id() == stored.id);
            let report = known.or_else(|| reports.read(stored).ok())?;
            checked.insert(stamp, report.clone());
            Some(report)
        };
        reports.list().into_iter().map(|stored| (read(&stored), stored)).collect()
    }
}

pub fn list(app: &App, address: Address) -> Rendered {
    let (reports, session) = (Reports::new(&app.places), address.session.as_deref());
    let mut found = app.checked_reports.refreshed(&reports);
    let damaged = found.iter().filter(|(report, _)| report.is_none()).count();
    if let Some(id) = session {
        found.retain(|(report, _)| report.iter().flat_map(|it| &it.facts.session).any(|it| it.id == id));
    }
    heed_decisions(&app.log, found.iter_mut().filter_map(|(report, _)| report.as_mut()).collect());
    let rows = found.into_iter().map(|(report, stored)| Row::of(app, session, stored, report.as_ref())).collect();
    Ok(List { rows, session, damaged }.render()?)
}
