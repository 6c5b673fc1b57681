//! Contracts of every workspace: the list, one with its evidence, and the decisions on it.

use std::error::Error;

use askama::Template;
use groundstop_evidence::{RecordId, workspace_key};
use groundstop_missions::learn::book::{Book, Contract, Dossier, Part, Ruling, Status};
use groundstop_missions::learn::run::Ending;
use groundstop_missions::learn::runs::Runs;
use serde::Deserialize;

use super::text::{self, Code};
use super::{App, Nothing, Rendered, fingerprint};

const SHOWN_RUNS: usize = 50;
const SHOWN_IDS: usize = 5;
const CHANGED: &str = "the contract has changed since it was shown. Read it again";

#[derive(Template)]
#[template(path = "contracts.html")]
struct Page;

#[derive(Template)]
#[template(path = "contract_rows.html")]
struct Rows {
    rows: Vec<Dossier>,
    faults: Vec<String>,
}

#[derive(Template)]
#[template(path = "contract.html")]
struct Full<'a> {
    app: &'a App,
    it: Dossier,
    shown: u64,
    can_be_approved: bool,
    /// Why the button that was pressed did nothing.
    notice: Option<String>,
}

fn tone(it: &Dossier) -> &'static str {
    match it.status {
        Status::Damaged => "blocked",
        _ if it.proposal.is_some() => "caution",
        Status::Approved => "sound",
        _ => "allowed",
    }
}

fn id_of(workspace: &str, name: &str) -> String {
    format!("{}.{name}", workspace_key(workspace.as_ref()))
}

pub fn link_of(workspace: &str, name: &str) -> String {
    format!("#/contracts?{}", serde_urlencoded::to_string([("id", id_of(workspace, name))]).unwrap_or_default())
}

fn record_link(id: &RecordId) -> String {
    format!("#/records?show=all&id={id}")
}

/// A proposal adds nothing to the log, so open pages learn of it from this.
pub fn version(app: &App) -> u64 {
    fingerprint(&format!("{:?}", Book::all(&app.places).iter().map(Book::changed).collect::<Vec<_>>()))
}

/// All that a decision would be about. More runs do not change that.
fn shown(contract: &Contract) -> u64 {
    let revisions: Vec<_> = contract.revisions.iter().map(|it| (it.number, &it.ruling)).collect();
    fingerprint(&format!("{revisions:?} {:?}", contract.candidate().map(|document| &document.terms)))
}

pub fn page(_: &App, _: Nothing) -> Rendered {
    Ok(Page.render()?)
}

pub fn list(app: &App, _: Nothing) -> Rendered {
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for book in Book::all(&app.places) {
        match book.contracts().and_then(|all| Ok((all, Runs::new(&app.places, &book.root).all()?))) {
            Ok((all, runs)) => rows.extend(all.iter().map(|contract| book.dossier(contract, &runs))),
            Err(error) => faults.push(error.to_string()),
        }
    }
    // What waits for the person comes first.
    rows.sort_by_key(|it| (it.status != Status::Damaged, it.proposal.is_none(), it.status, it.workspace.clone()));
    Ok(Rows { rows, faults }.render()?)
}

#[derive(Deserialize)]
pub struct Which {
    id: String,
}

fn find<'a, 'b>(app: &'a App, id: &'b str) -> Result<(Book<'a>, &'b str), Box<dyn Error>> {
    let (key, name) = id.split_once('.').unwrap_or_default();
    let book = Book::all(&app.places).into_iter().find(|book| workspace_key(&book.root) == key);
    Ok((book.ok_or("there is no such contract")?, name))
}

pub fn render(app: &App, Which { id }: Which) -> Rendered {
    full(app, &id, None)
}

fn full(app: &App, id: &str, notice: Option<String>) -> Rendered {
    let (book, name) = find(app, id)?;
    let contract = book.contract(name)?;
    let it = book.dossier(&contract, &Runs::new(&app.places, &book.root).all()?);
    Ok(Full { app, it, shown: shown(&contract), can_be_approved: contract.candidate().is_ok(), notice }.render()?)
}

#[derive(Deserialize)]
pub struct Order {
    id: String,
    shown: u64,
    ruling: Ruling,
    accept: Option<String>,
}

pub fn decide(app: &App, order: Order) -> Rendered {
    let (book, name) = find(app, &order.id)?;
    let agrees = |contract: &Contract| (shown(contract) == order.shown).then_some(()).ok_or_else(|| CHANGED.to_owned());
    let notice = book
        .decide(&app.person, name, order.ruling, order.accept.as_deref(), agrees)
        .err()
        .map(|error| error.to_string());
    full(app, &order.id, notice)
}
