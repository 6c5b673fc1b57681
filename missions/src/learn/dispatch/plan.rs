//! Which contract each part of a request is to run under.

use std::fmt;

use groundstop_evidence::RecordId;
use serde::Serialize;

use super::Desk;
use crate::learn::book::Error;
use crate::learn::contract::Terms;
use crate::learn::meaning::{self, Embed, Route};
use crate::learn::run::Run;

/// What the person asked for, beside the prompt.
#[derive(Debug, Clone)]
pub enum Wish {
    Route,
    Contract(String),
    Observe,
    /// The run whose id starts with this, or the last.
    Continue(Option<String>),
}

#[derive(Debug, Clone)]
pub struct Part {
    pub prompt: String,
    /// Its name and revision.
    pub contract: Option<(String, u32)>,
    pub why: Why,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Why {
    Matches {
        similarity: f32,
    },
    MatchesNothing,
    Torn {
        between: [String; 2],
    },
    NoContracts,
    Chosen,
    Continues {
        /// The run that began the thread.
        follows: RecordId,
        #[serde(skip)]
        thread: String,
    },
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.contract {
            Some((name, revision)) => write!(out, "bound by {name} (revision {revision}): ")?,
            None => out.write_str("observed: ")?,
        }
        match &self.why {
            Why::Matches { similarity } => write!(out, "it matches, with a similarity of {similarity:.2}"),
            Why::MatchesNothing => out.write_str("it matches no contract"),
            Why::Torn { between: [one, other] } => write!(out, "it matches {one} and {other} about equally"),
            Why::NoContracts => out.write_str("this workspace has no approved contract to match"),
            Why::Chosen => out.write_str("you asked for that"),
            Why::Continues { follows, .. } => write!(out, "it continues the thread of run {follows}"),
        }
    }
}

impl Desk<'_> {
    /// Whatever keeps it from knowing whether a contract applies is an error, and never an unbound run.
    pub fn plan(&self, request: &str, wish: &Wish, embedder: &mut dyn Embed) -> Result<Vec<Part>, Error> {
        let bound = |name: &str| self.in_force(name).map(|(revision, terms)| (terms.name, revision));
        let (contract, why) = match wish {
            Wish::Route => return self.route(request, embedder),
            Wish::Contract(name) => (Some(bound(name)?), Why::Chosen),
            Wish::Observe => (None, Why::Chosen),
            Wish::Continue(prefix) => {
                let Run { id, thread, follows, contract, .. } = self.runs.find(prefix.as_deref())?.run;
                let thread = thread.ok_or_else(|| format!("run {id} has no thread to continue"))?;
                let contract = contract.map(|(name, _)| bound(&name)).transpose();
                let contract = contract.map_err(|error| format!("run {id} cannot be continued: {error}"))?;
                (contract, Why::Continues { follows: follows.unwrap_or(id), thread })
            }
        };
        Ok(vec![Part { prompt: request.to_owned(), contract, why }])
    }

    pub(super) fn in_force(&self, name: &str) -> Result<(u32, Terms), Error> {
        let contract = self.book.contract(name)?;
        let not_in_force = || format!("the contract `{}` is {}, and not in force", contract.name, contract.status());
        let (revision, terms) = contract.in_force()?.ok_or_else(not_in_force)?;
        Ok((revision, terms.clone()))
    }

    fn route(&self, request: &str, embedder: &mut dyn Embed) -> Result<Vec<Part>, Error> {
        let (mut revisions, mut approved) = (Vec::new(), Vec::new());
        for contract in self.book.contracts()? {
            if let Some((revision, terms)) = contract.in_force()?.filter(|(_, terms)| !terms.examples.is_empty()) {
                revisions.push((terms.name.clone(), revision));
                approved.push(terms.clone());
            }
        }
        if approved.is_empty() {
            return Ok(vec![Part { prompt: request.to_owned(), contract: None, why: Why::NoContracts }]);
        }
        let runs: Vec<_> = self.runs.all()?.into_iter().map(|kept| kept.run).collect();
        let routed = meaning::route(embedder, request, &approved, &runs).map_err(|error| {
            format!("the prompt cannot be routed: {error}. To choose for yourself, give --contract NAME or --observe")
        })?;
        let part = |meaning::Part { prompt, route }| {
            let (contract, why) = match route {
                Route::Contract { name, similarity } => {
                    let contract = revisions.iter().find(|(known, _)| *known == name).cloned();
                    (
                        Some(contract.ok_or_else(|| format!("there is no contract `{name}`"))?),
                        Why::Matches { similarity },
                    )
                }
                Route::Nothing => (None, Why::MatchesNothing),
                Route::Torn(one, other) => (None, Why::Torn { between: [one, other] }),
            };
            Ok(Part { prompt, contract, why })
        };
        routed.into_iter().map(part).collect()
    }
}
