//! The list of records: its first rows, older ones on request, and those that change.

use std::collections::VecDeque;
use std::error::Error;
use std::fmt;
use std::sync::Mutex;

use askama::Template;
use groundstop_evidence::{Filter, Record, RecordId, Records};
use jiff::Timestamp;
use serde::Deserialize;

use super::record::Summary;
use super::selection::{self, PERIODS, SHOWS, Selection, Show};
use super::text::{self, Code};
use super::{App, Rendered, lock};

const ROWS: usize = 50;
/// How many records are looked at for one answer. The browser asks for more until it has enough rows, so the first
/// view is quick however rare its records are, and a search that is given up costs little.
const FIRST_LOOK: usize = 2000;
const LATER_LOOK: usize = 50_000;
const KEPT_CURSORS: usize = 8;
/// A session's timeline says so when nothing happened for this many seconds.
const PAUSE_SECONDS: i64 = 300;

/// The browser has fallen too far behind, and must load the page again.
#[derive(Debug)]
pub struct OutOfDate;

impl fmt::Display for OutOfDate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the list is out of date")
    }
}

impl Error for OutOfDate {}

/// Where the most recent lists stopped reading.
#[derive(Default)]
pub struct Cursors(Mutex<VecDeque<Cursor>>);

struct Cursor {
    name: RecordId,
    selection: Selection,
    records: Records,
    /// The time of the last row so far.
    last: Option<Timestamp>,
}

struct Row<'a> {
    summary: Summary<'a>,
    /// How long it was until the row above.
    pause: Option<String>,
}

#[derive(Template)]
#[template(path = "rows.html")]
struct Rows<'a> {
    rows: Vec<Row<'a>>,
    selection: &'a Selection,
    /// The cursor for older rows, if there may be any.
    more: Option<RecordId>,
}

impl Cursor {
    fn open(app: &App, selection: Selection) -> Result<Self, Box<dyn Error>> {
        let blocked = selection.show == Show::Blocked;
        let records = app.log.newest_first(&Filter { blocked, refused: blocked, ..selection.filter() })?;
        Ok(Self { name: RecordId::random(), selection, records, last: None })
    }

    fn read(mut self, app: &App, mut look: usize) -> Rendered {
        let (mut found, mut is_at_end) = (Vec::new(), false);
        while look > 0 && !is_at_end && found.len() < ROWS {
            let record = self.records.next().transpose()?;
            (is_at_end, look) = (record.is_none(), look - 1);
            found.extend(record.filter(|record| self.selection.keeps(record)));
        }
        self.name = RecordId::random();
        let mut rows = Vec::new();
        for record in &found {
            let is_long = |later: &Timestamp| later.duration_since(record.time).as_secs() >= PAUSE_SECONDS;
            let later = self.last.replace(record.time).filter(|_| self.selection.session.is_some()).filter(is_long);
            let pause = later.map(|later| text::duration(record.time, later));
            rows.push(Row { summary: Summary::of(app, record), pause });
        }
        let html = Rows { rows, selection: &self.selection, more: (!is_at_end).then_some(self.name) }.render()?;
        if !is_at_end {
            let mut cursors = lock(&app.cursors.0);
            cursors.truncate(KEPT_CURSORS - 1);
            cursors.push_front(self);
        }
        Ok(html)
    }
}

#[derive(Template)]
#[template(path = "records.html")]
struct Page<'a> {
    selection: &'a Selection,
    chips: Vec<selection::Chip>,
    /// As HTML.
    choices: String,
    rows: String,
    version: u64,
}

pub fn page(app: &App, selection: Selection) -> Rendered {
    // Taken first, so that a record which is written meanwhile is sent twice and not never.
    let version = app.watch.version();
    let cursor = Cursor::open(app, selection.clone())?;
    let (rows, choices) = (cursor.read(app, FIRST_LOOK)?, selection::choices(app, selection.clone())?);
    Ok(Page { selection: &selection, chips: selection.chips(app), choices, rows, version }.render()?)
}

#[derive(Deserialize)]
pub struct Older {
    cursor: RecordId,
}

pub fn older(app: &App, Older { cursor }: Older) -> Rendered {
    let mut cursors = lock(&app.cursors.0);
    let found = cursors.iter().position(|it| it.name == cursor).and_then(|at| cursors.remove(at));
    drop(cursors);
    found.ok_or(OutOfDate)?.read(app, LATER_LOOK)
}

#[derive(Deserialize)]
pub struct Changed {
    /// The list's own query.
    selection: String,
    after: u64,
}

pub fn changed(app: &App, Changed { selection, after }: Changed) -> Rendered {
    let selection: Selection = serde_urlencoded::from_str(&selection)?;
    let filter = selection.filter();
    let is_wanted = |record: &&Record| filter.matches(record) && selection.keeps(record);
    let found: Vec<_> = app.watch.seen().changed_since(after).ok_or(OutOfDate)?.filter(is_wanted).cloned().collect();
    let rows = found.iter().map(|record| Row { summary: Summary::of(app, record), pause: None }).collect();
    Ok(Rows { rows, selection: &selection, more: None }.render()?)
}
