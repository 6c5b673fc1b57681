//! Delegations: the list, and one with its reasons, claims and citations.

use askama::Template;
use groundstop_evidence::RecordId;
use groundstop_missions::delegate::{Delegation, Delegations, Outcome};

use super::record::{self, Which};
use super::text::{self, Code};
use super::{App, Nothing, Rendered};

#[derive(Template)]
#[template(path = "delegations.html")]
struct Page;

#[derive(Template)]
#[template(path = "delegation_rows.html")]
struct Rows<'a> {
    app: &'a App,
    rows: Vec<Delegation>,
    unreadable: usize,
}

#[derive(Template)]
#[template(path = "delegation.html")]
struct Full<'a> {
    app: &'a App,
    result: Delegation,
    agent: String,
}

fn tone(result: &Delegation) -> &'static str {
    match result.outcome {
        Outcome::Admitted => "sound",
        Outcome::Rejected | Outcome::Refused => "blocked",
        Outcome::NotRun => "caution",
    }
}

fn link(id: &RecordId) -> String {
    format!("#/delegations?id={id}")
}

pub fn page(_: &App, _: Nothing) -> Rendered {
    Ok(Page.render()?)
}

pub fn list(app: &App, _: Nothing) -> Rendered {
    let store = Delegations::new(&app.places);
    let ids = store.list();
    let rows: Vec<_> = ids.iter().flat_map(|id| store.glance(*id)).collect();
    Ok(Rows { app, unreadable: ids.len() - rows.len(), rows }.render()?)
}

pub fn render(app: &App, which: Which) -> Rendered {
    let record = record::find(app, which.id)?;
    Ok(Full { app, result: Delegations::new(&app.places).of(&record)?, agent: record.agent }.render()?)
}
