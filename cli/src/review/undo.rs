//! A record's saved files as diffs, and the button that puts them back.

use std::error::Error;
use std::path::Path;

use askama::Template;
use groundstop_evidence::{Record, RecordId, SavedFile, Store};
use groundstop_preflight::Workspace;
use groundstop_shim::undo::{Change, Reach, Report, Request, Starter, Target, Undo};
use serde::Deserialize;

use super::record::{self, Which};
use super::text::{self, Code};
use super::{App, Rendered, fingerprint};

/// An undo of more paths than this is shown without diffs, and only this many are named.
const MAX_CHANGES: usize = 200;
const MAX_DIFF_LINES: usize = 400;
/// Diffs after this many files start folded.
const OPEN_DIFFS: usize = 5;

#[derive(Template)]
#[template(path = "undo.html")]
struct Preview<'a> {
    record: &'a Record,
    report: Report,
    saved: Vec<SavedFile>,
    undone_by: Option<RecordId>,
    /// Why the button did nothing.
    notice: Option<&'a str>,
}

impl Preview<'_> {
    fn newer_work(&self) -> usize {
        self.report.changes.iter().filter(|change| change.newer_work).count()
    }

    fn short(&self, path: impl AsRef<Path>) -> String {
        let inside = self.record.workspace.as_ref().and_then(|root| path.as_ref().strip_prefix(root).ok());
        inside.filter(|rest| *rest != Path::new("")).unwrap_or(path.as_ref()).display().to_string()
    }
}

/// The first lines of a change's diff with the class of each, and how many are left.
fn diff_lines(change: &Change) -> (Vec<(&'static str, &str)>, usize) {
    let mut lines = change.diff.iter().flat_map(|diff| diff.split_terminator('\n'));
    let class = |line: &str| match line.as_bytes().first() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b' ') => "same",
        _ => "hunk",
    };
    (lines.by_ref().take(MAX_DIFF_LINES).map(|line| (class(line), line)).collect(), lines.count())
}

fn plan(app: &App, record: &Record, dry_run: bool) -> Result<(Undo, Report), Box<dyn Error>> {
    let (target, workspace) = (Target::Record(record.id.to_string()), Workspace::begun_in(&app.places.home));
    let undo = Undo::plan(Request { target, paths: Vec::new(), reach: Reach::Everything, workspace }, dry_run)?;
    let report = undo.report(undo.paths().len() <= MAX_CHANGES)?;
    Ok((undo, report))
}

fn render(app: &App, record: &Record, report: Report, notice: Option<&str>) -> Rendered {
    let undone_by = report.id.as_deref().and_then(|id| id.parse().ok());
    let undone_by = undone_by.or_else(|| app.watch.seen().tally.undone_by(record.id));
    Ok(Preview { record, report, saved: Store::new(&app.places).files(record.id)?, undone_by, notice }.render()?)
}

pub fn preview(app: &App, which: Which) -> Rendered {
    let record = record::find(app, which.id)?;
    render(app, &record, plan(app, &record, true)?.1, None)
}

#[derive(Deserialize)]
pub struct Order {
    id: RecordId,
    shown: u64,
    /// Present if newer work may be replaced.
    force: Option<String>,
}

pub fn carry_out(app: &App, order: Order) -> Rendered {
    let record = record::find(app, order.id)?;
    let (undo, report) = plan(app, &record, false)?;
    if fingerprint(&report) != order.shown {
        let notice =
            "Nothing was undone, because the files have changed since they were shown. This is how they are now.";
        return render(app, &record, report, Some(notice));
    }
    if undo.loses_newer_work() && order.force.is_none() {
        return render(app, &record, report, Some("Nothing was undone, because newer work would be replaced."));
    }
    let command = format!("groundstop undo {}{}", record.id, if undo.loses_newer_work() { " --force" } else { "" });
    let id = undo.carry_out(&Starter::find().caller(), &command)?;
    render(app, &record, Report { done: true, id: Some(id.to_string()), changes: Vec::new(), ..report }, None)
}
