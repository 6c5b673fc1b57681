//! The most recent sessions. Each leads to its timeline, which is the list of its records.

use std::cmp::Reverse;

use askama::Template;
use jiff::tz::TimeZone;

use super::selection::Selection;
use super::tally::Session;
use super::{App, Nothing, Rendered, text};

const MAX_SESSIONS: usize = 200;

#[derive(Template)]
#[template(path = "sessions.html", blocks = ["table"])]
struct Page<'a> {
    sessions: Vec<Session>,
    total: usize,
    is_complete: bool,
    zone: &'a TimeZone,
}

fn gather(app: &App) -> Page<'_> {
    let seen = app.watch.seen();
    let mut sessions: Vec<_> = seen.tally.sessions.values().collect();
    sessions.sort_unstable_by_key(|session| Reverse(session.last));
    let (total, sessions) = (sessions.len(), sessions.into_iter().take(MAX_SESSIONS).cloned().collect());
    Page { sessions, total, is_complete: seen.is_complete, zone: &app.zone }
}

pub fn page(app: &App, _: Nothing) -> Rendered {
    Ok(gather(app).render()?)
}

pub fn table(app: &App, _: Nothing) -> Rendered {
    Ok(gather(app).as_table().render()?)
}
