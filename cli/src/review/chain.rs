//! The chain's status. A check reads the whole log, so it runs on a thread of its own and views show the last result.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use askama::Template;
use groundstop_evidence::Verification;
use jiff::Timestamp;

use super::{App, Nothing, Rendered, lock, text};
use crate::commands::log::verify;

/// While a page is open the check is repeated, after a rest of at least this long and this many times its own length.
const LEAST_REST: Duration = Duration::from_secs(10);
const REST_FACTOR: u32 = 100;

#[derive(Default)]
pub struct Chain(Mutex<Status>);

#[derive(Default)]
struct Status {
    last: Option<Check>,
    is_running: bool,
    /// `None` if a check is due now.
    due: Option<Instant>,
}

struct Check {
    found: Result<Verification, String>,
    /// When it began, in words.
    time: String,
}

/// Starts a check if one is due.
pub fn keep_fresh(app: &App) {
    let mut status = lock(&app.chain.0);
    if status.is_running || status.due.is_some_and(|due| Instant::now() < due) {
        return;
    }
    status.is_running = true;
    let (chain, watch, log) = (Arc::clone(&app.chain), Arc::clone(&app.watch), app.log.clone());
    let time = text::moment(Timestamp::now(), &app.zone);
    thread::spawn(move || {
        let began = Instant::now();
        let last = Some(Check { found: log.verify().map_err(|error| error.to_string()), time });
        let due = Some(Instant::now() + LEAST_REST.max(began.elapsed() * REST_FACTOR));
        *lock(&chain.0) = Status { last, is_running: false, due };
        watch.advance();
    });
}

#[derive(Template)]
#[template(path = "chain.html", blocks = ["report"])]
struct Page<'a> {
    status: &'a Status,
}

fn particulars(found: &Verification) -> String {
    let mut text = Vec::new();
    verify::particulars(&mut text, found).map(|()| String::from_utf8_lossy(&text).into_owned()).unwrap_or_default()
}

pub fn page(app: &App, _: Nothing) -> Rendered {
    Ok(Page { status: &lock(&app.chain.0) }.render()?)
}

pub fn badge(app: &App, _: Nothing) -> Rendered {
    keep_fresh(app);
    Ok(Badge { status: &lock(&app.chain.0) }.render()?)
}

pub fn report(app: &App, _: Nothing) -> Rendered {
    keep_fresh(app);
    Ok(Page { status: &lock(&app.chain.0) }.as_report().render()?)
}

pub fn check_again(app: &App, nothing: Nothing) -> Rendered {
    lock(&app.chain.0).due = None;
    report(app, nothing)
}

#[derive(Template)]
#[template(path = "chain_badge.html")]
struct Badge<'a> {
    status: &'a Status,
}
