//! The buttons that let a blocked command run, and what has come of an approval.

use askama::Template;
use groundstop_evidence::{Approval, Approvals, Record, RecordId};
use groundstop_shim::approve::{self, Given, Obstacle, Proposal, Term};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::record::{self, Which};
use super::{App, Rendered, fingerprint, text};
use crate::commands::allow::reach;

#[derive(Template)]
#[template(path = "allow.html")]
struct Panel<'a> {
    record: &'a Record,
    proposal: Result<Proposal, Obstacle>,
    standing: Standing,
    zone: &'a TimeZone,
    /// The button did nothing.
    has_changed: bool,
}

/// Of the record's latest approval.
enum Standing {
    None,
    Waiting(Timestamp),
    UsedBy(RecordId),
    Lapsed,
    Always,
}

fn render(app: &App, record: &Record, has_changed: bool) -> Rendered {
    let standing = match record.approval {
        None => Standing::None,
        Some(Approval { until: None, .. }) => Standing::Always,
        Some(Approval { id, until: Some(until), .. }) => match app.watch.seen().tally.uses.get(&id) {
            Some(run) => Standing::UsedBy(*run),
            None if Timestamp::now() < until => Standing::Waiting(until),
            None => Standing::Lapsed,
        },
    };
    Ok(Panel { record, proposal: approve::propose(record), standing, zone: &app.zone, has_changed }.render()?)
}

pub fn offer(app: &App, Which { id }: Which) -> Rendered {
    render(app, &record::find(app, id)?, false)
}

#[derive(Deserialize)]
pub struct Order {
    id: RecordId,
    shown: u64,
    #[serde(default)]
    always: bool,
}

pub fn grant(app: &App, Order { id, shown, always }: Order) -> Rendered {
    let record = record::find(app, id)?;
    let proposal = approve::propose(&record).map_err(|why| format!("{id} cannot be allowed: {why}"))?;
    if fingerprint(&proposal) != shown {
        return render(app, &record, true);
    }
    let approval = approve::grant(&app.person, &proposal, if always { Term::Always } else { Term::Once }, Given::Page)?;
    render(app, &Record { approval: Some(approval), ..record }, false)
}
