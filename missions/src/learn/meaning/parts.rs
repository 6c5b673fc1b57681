//! Splits a request into the parts that belong to different contracts.

use std::ops::Range;

use super::clauses::{Clause, Joint, clauses};
use super::router::{Reading, Route, Router};
use super::{Embed, Error, can_embed};
use crate::learn::contract::Terms;
use crate::learn::run::Run;

/// Between a part's own words and what it is told of the rest.
pub(super) const CONTEXT: &str = "\n\nThis is one part of a longer request. ";
/// A request with more is routed whole.
const MAX_CLAUSES: usize = 64;
/// A request this like a contract is that contract's task, whatever its clauses resemble.
const WHOLE_TASK: f32 = 0.8;
/// A sentence less like a contract than this is about something else.
const OTHER_SUBJECT: f32 = 0.3;

#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    /// To be run in a thread of its own, after the parts before it.
    pub prompt: String,
    pub route: Route,
}

/// Clauses that run together.
struct Span {
    range: Range<usize>,
    /// That of its first request.
    route: Route,
    /// Every request in it has that route.
    is_unanimous: bool,
    refers_back: bool,
    /// It begins with an item of a list.
    is_listed: bool,
}

/// See [`Router::new`] and [`Router::route`].
pub fn route(embedder: &mut dyn Embed, request: &str, contracts: &[Terms], runs: &[Run]) -> Result<Vec<Part>, Error> {
    Router::new(embedder, contracts, runs).route(request)
}

impl Router<'_> {
    /// The request itself, or its parts in order. Without a contract, nothing is embedded.
    pub fn route(&mut self, request: &str) -> Result<Vec<Part>, Error> {
        let whole = self.read(request)?;
        let unsplit = |route| Ok(vec![Part { prompt: request.to_owned(), route }]);
        let clauses = if can_embed(request) { clauses(request) } else { Vec::new() };
        let requests: Vec<_> = clauses.iter().filter(|clause| clause.is_request).collect();
        if !(2..=MAX_CLAUSES).contains(&requests.len()) {
            return unsplit(whole.route);
        }
        let readings = requests.iter().map(|clause| self.read(&request[clause.range.clone()]));
        let readings = readings.collect::<Result<Vec<_>, _>>()?;
        if is_one_task(&whole, &readings) {
            return unsplit(whole.route);
        }
        let spans = spans(&clauses, readings);
        let mut parts = Vec::new();
        for (at, span) in spans.iter().enumerate() {
            let own = if spans.len() == 1 { request } else { &request[span.range.clone()] };
            let route = match self.read(own)?.route {
                _ if span.is_unanimous && span.route.contract().is_some() => span.route.clone(),
                route => route,
            };
            let context = if spans.len() == 1 { String::new() } else { context(request, &clauses, &spans, at) };
            parts.push(Part { prompt: format!("{own}{context}"), route });
        }
        if parts.iter().all(|part| part.route.contract().is_none()) { unsplit(whole.route) } else { Ok(parts) }
    }
}

/// Whether the clauses together are more like one contract than they are like anything apart.
fn is_one_task(whole: &Reading, clauses: &[Reading]) -> bool {
    let Route::Contract { name, similarity } = &whole.route else { return false };
    clauses.iter().all(|clause| {
        let elsewhere = clause.route.contract().map_or(0.0, |other| clause.similarity_to(other));
        *similarity >= clause.similarity_to(name) && *similarity >= elsewhere.min(WHOLE_TASK)
    })
}

/// In doubt a clause stays with the one before it, where it gets no more than that contract's scope.
fn spans(clauses: &[Clause], readings: Vec<Reading>) -> Vec<Span> {
    let (mut spans, mut readings) = (Vec::<Span>::new(), readings.into_iter());
    for clause in clauses {
        let reading = clause.is_request.then(|| readings.next()).flatten();
        match (spans.last_mut(), reading) {
            (None, None) => {}
            (Some(last), None) => last.range.end = clause.range.end,
            // The steps that are listed below a task are that task, and must not run without its contract.
            (Some(last), Some(reading))
                if clause.joint == Joint::Item && !last.is_listed && reading.route.contract().is_none() =>
            {
                last.range.end = clause.range.end;
            }
            (Some(last), Some(reading)) if !stands_apart(clause, &reading, &last.route) => {
                last.range.end = clause.range.end;
                last.is_unanimous &= reading.route.contract() == last.route.contract();
            }
            (_, Some(Reading { route, .. })) => {
                let (refers_back, is_listed) = (clause.refers_back, clause.joint == Joint::Item);
                spans.push(Span { range: clause.range.clone(), route, is_unanimous: true, refers_back, is_listed });
            }
        }
    }
    spans
}

fn stands_apart(clause: &Clause, reading: &Reading, before: &Route) -> bool {
    match (before.contract(), reading.route.contract()) {
        (None, None) => false,
        (Some(before), Some(own)) => before != own,
        (None, Some(_)) => clause.joint > Joint::And,
        (Some(before), None) => {
            let is_new_subject = !clause.refers_back && reading.similarity_to(before) < OTHER_SUBJECT;
            clause.joint >= Joint::Step || clause.joint == Joint::Sentence && is_new_subject
        }
    }
}

/// What a part needs of the rest: the remarks that ask for no work, and the step that it refers to.
fn context(request: &str, clauses: &[Clause], spans: &[Span], at: usize) -> String {
    let span = &spans[at];
    let remarks = clauses.iter().filter(|clause| !clause.is_request && !span.range.contains(&clause.range.start));
    // A remark about "it" is about the part that it follows.
    let remarks = remarks.filter(|clause| !clause.refers_back || clause.range.start < spans[0].range.start);
    let remarks = remarks.map(|clause| format!("\n- Said of the whole: {}", &request[clause.range.clone()]));
    let earlier = spans[..at].last().filter(|_| span.refers_back);
    let earlier =
        earlier.map(|step| format!("\n- Asked before, in a run of its own: {}", &request[step.range.clone()]));
    let lines: String = remarks.chain(earlier).collect();
    if lines.is_empty() { lines } else { format!("{CONTEXT}Do only this part. For context:{lines}") }
}
