//! Which contract one prompt belongs to.

use std::collections::{BTreeMap, BTreeSet};

use super::footprint::Footprint;
use super::space::{dot, rescaled, weights};
use super::words::{wording, words};
use super::{Embed, Error, asked, can_embed, observed};
use crate::learn::contract::Terms;
use crate::learn::run::Run;

/// How like a contract's two nearest examples a prompt must be.
const LEAST_SIMILARITY: f32 = 0.5;
/// How much more weight the contract's scope must have than any other scope.
const SCOPE_MARGIN: f32 = 0.3;
/// How much more weight the contract must have than any other, even one with the same scope.
const CONTRACT_MARGIN: f32 = 0.1;
/// How many of the nearest examples are weighed.
const NEIGHBOURS: usize = 48;
const RIDGE: f32 = 0.1;

#[derive(Debug, Clone, PartialEq)]
pub enum Route {
    Contract {
        name: String,
        similarity: f32,
    },
    Nothing,
    /// It matches these two about equally.
    Torn(String, String),
}

impl Route {
    pub fn contract(&self) -> Option<&str> {
        if let Self::Contract { name, .. } = self { Some(name) } else { None }
    }
}

enum Owner {
    Contract(usize),
    /// An observed run that no contract was learned from, with what it used.
    Run(Footprint),
}

pub struct Router<'a> {
    embedder: &'a mut dyn Embed,
    contracts: &'a [Terms],
    examples: Vec<(&'a str, Owner)>,
    /// Those of the examples, once a prompt has needed them.
    vectors: Vec<Vec<f32>>,
    baseline: f32,
    pub scope_margin: f32,
}

/// How a prompt stands to the contracts.
pub(super) struct Reading {
    pub route: Route,
    similarities: BTreeMap<String, f32>,
}

impl Reading {
    pub fn similarity_to(&self, contract: &str) -> f32 {
        self.similarities.get(contract).copied().unwrap_or_default()
    }
}

impl<'a> Router<'a> {
    /// `contracts` are the approved ones, and `runs` the workspace's, oldest first.
    pub fn new(embedder: &'a mut dyn Embed, contracts: &'a [Terms], runs: &'a [Run]) -> Self {
        let of_contract =
            |(at, terms): (usize, &'a Terms)| terms.examples.iter().map(move |text| (&**text, Owner::Contract(at)));
        let mut examples: Vec<_> = contracts.iter().enumerate().flat_map(of_contract).collect();
        examples.retain(|(text, _)| can_embed(text));
        // What a person approved for a wording outranks what a run with that wording did.
        let approved: BTreeSet<_> = examples.iter().map(|(text, _)| wording(text)).collect();
        let others =
            observed(runs).into_iter().filter(|run| !approved.is_empty() && !approved.contains(&wording(asked(run))));
        let others: BTreeSet<_> = others.map(|run| (asked(run), Footprint::used(&run.observation))).collect();
        examples.extend(others.into_iter().map(|(text, used)| (text, Owner::Run(used))));
        Self { embedder, contracts, examples, vectors: Vec::new(), baseline: 0.0, scope_margin: SCOPE_MARGIN }
    }

    pub(super) fn read(&mut self, prompt: &str) -> Result<Reading, Error> {
        if self.examples.is_empty() || !can_embed(prompt) {
            return Ok(Reading { route: Route::Nothing, similarities: BTreeMap::new() });
        }
        let vector = self.embed(prompt)?;
        let mut nearest: Vec<_> = self.vectors.iter().map(|example| dot(example, &vector)).enumerate().collect();
        nearest.sort_by(|one, other| other.1.total_cmp(&one.1));
        let mut two_nearest = vec![Vec::new(); self.contracts.len()];
        for &(at, cosine) in &nearest {
            if let Owner::Contract(contract) = self.examples[at].1
                && two_nearest[contract].len() < 2
            {
                two_nearest[contract].push(rescaled(cosine, self.baseline));
            }
        }
        let mut similarities: Vec<_> =
            two_nearest.iter().map(|two| two.iter().sum::<f32>() / two.len().max(1) as f32).collect();
        let route = match self.contracts_with_example(prompt)[..] {
            [only] => {
                similarities[only] = 1.0;
                Route::Contract { name: self.name(only), similarity: 1.0 }
            }
            [one, other, ..] => Route::Torn(self.name(one), self.name(other)),
            [] => {
                let nearest: Vec<_> = nearest.iter().take(NEIGHBOURS).map(|&(at, _)| at).collect();
                let examples: Vec<_> = nearest.iter().map(|&at| &self.vectors[at][..]).collect();
                let weights = weights(&examples, &vector, RIDGE * (1.0 - self.baseline));
                let owners = nearest.iter().map(|&at| &self.examples[at].1);
                self.decide(&owners.zip(weights).collect::<Vec<_>>(), &similarities)
            }
        };
        let names = self.contracts.iter().map(|terms| terms.name.clone());
        Ok(Reading { route, similarities: names.zip(similarities).collect() })
    }

    fn embed(&mut self, prompt: &str) -> Result<Vec<f32>, Error> {
        let unknown = self.examples[self.vectors.len()..].iter().map(|&(text, _)| text);
        let mut vectors = self.embedder.embed(&unknown.chain([prompt]).collect::<Vec<_>>())?;
        let vector = vectors.pop().unwrap_or_default();
        if self.vectors.is_empty() {
            (self.vectors, self.baseline) = (vectors, self.embedder.baseline()?);
        }
        Ok(vector)
    }

    fn contracts_with_example(&self, prompt: &str) -> Vec<usize> {
        let has = |&at: &usize| self.contracts[at].examples.iter().any(|example| words(example).eq(words(prompt)));
        (0..self.contracts.len()).filter(has).collect()
    }

    fn decide(&self, votes: &[(&Owner, f32)], similarities: &[f32]) -> Route {
        let mut ranked: Vec<_> = (0..self.contracts.len()).map(|contract| (contract, 0.0)).collect();
        for &(owner, weight) in votes {
            if let Owner::Contract(contract) = owner {
                ranked[*contract].1 += weight;
            }
        }
        ranked.sort_by(|one, other| f32::total_cmp(&other.1, &one.1));
        let Some(&(best, weight)) = ranked.first().filter(|(best, _)| similarities[*best] >= LEAST_SIMILARITY) else {
            return Route::Nothing;
        };
        let second = ranked.get(1);
        let lead = weight - second.map_or(0.0, |&(_, weight)| weight.max(0.0));
        if lead >= CONTRACT_MARGIN && self.lead_of_scope(best, votes) >= self.scope_margin {
            return Route::Contract { name: self.name(best), similarity: similarities[best].min(1.0) };
        }
        match second {
            Some(&(second, _)) if lead < SCOPE_MARGIN && similarities[second] >= LEAST_SIMILARITY => {
                Route::Torn(self.name(best), self.name(second))
            }
            _ => Route::Nothing,
        }
    }

    /// By how much the examples that need a contract's scope outweigh those that need any one other.
    fn lead_of_scope(&self, contract: usize, votes: &[(&Owner, f32)]) -> f32 {
        let allowed = Footprint::allowed(&self.contracts[contract].scope);
        let (mut own, mut rivals) = (0.0, BTreeMap::<Footprint, f32>::new());
        for &(owner, weight) in votes {
            let needed = match owner {
                Owner::Contract(other) => Footprint::allowed(&self.contracts[*other].scope),
                Owner::Run(used) if used.is_within(&allowed) && used.areas() == allowed.areas() => allowed.clone(),
                Owner::Run(used) => used.shapes(),
            };
            *(if needed == allowed { &mut own } else { rivals.entry(needed).or_default() }) += weight;
        }
        own - rivals.into_values().fold(0.0, f32::max)
    }

    fn name(&self, contract: usize) -> String {
        self.contracts[contract].name.clone()
    }
}
