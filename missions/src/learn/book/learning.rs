//! Turns what the runs show into proposals, without undoing a person's work or asking again what they have answered.

use groundstop_policies::PathSet;
use groundstop_preflight::Surveyor;
use groundstop_shim::approve::Person;

use super::{Book, Contract, Document, Error, Ruling, Status};
use crate::learn::contract::Terms;
use crate::learn::meaning::Embed;
use crate::learn::propose::{self, Proposal};
use crate::learn::run::Run;
use crate::learn::runs::Runs;
use crate::learn::scope::Refusal;

impl Contract {
    /// Its proposal, if that is as it was learned and may be brought up to date.
    fn learned_proposal(&self) -> Option<&Document> {
        self.proposal.iter().flatten().find(|proposal| proposal.is_as_learned())
    }

    fn has_persons_proposal(&self) -> bool {
        self.proposal.is_some() && self.learned_proposal().is_none()
    }

    /// Whether a newly learned contract may take its place. With `again`, so may one that was turned down.
    fn is_open(&self, again: bool) -> bool {
        match self.status() {
            Status::Proposed => !self.has_persons_proposal() && (again || self.revisions.is_empty()),
            Status::Retired | Status::Rejected => again,
            Status::Approved | Status::Damaged => false,
        }
    }
}

impl Book<'_> {
    /// Returns the name of each contract whose proposal is new or has changed, or why that one could not be kept.
    pub fn propose(
        &self,
        _: &Person,
        embedder: &mut dyn Embed,
        again: bool,
    ) -> Result<Vec<Result<String, String>>, Error> {
        let _turn = self.turn()?;
        let runs: Vec<_> = Runs::new(self.places, &self.root).all()?.into_iter().map(|kept| kept.run).collect();
        let contracts = self.contracts()?;
        let mut found = new_contracts(embedder, &contracts, &runs, again)?;
        for contract in contracts.iter().filter(|contract| !contract.has_persons_proposal()) {
            found.extend(refinement(embedder, contract, &runs, again)?);
        }
        let found = found.into_iter().map(|Proposal { terms, reason, runs }| Document::learned(terms, reason, runs));
        let is_waiting = |new: &Document| {
            contracts.iter().filter_map(Contract::learned_proposal).any(|it| it.learned == new.learned)
        };
        let keep = |new: Document| match self.write(&new) {
            Ok(()) => Ok(new.terms.name),
            Err(error) => Err(format!("`{}` cannot be proposed: {error}", new.terms.name)),
        };
        Ok(found.filter(|new| !is_waiting(new)).map(keep).collect())
    }
}

fn new_contracts(
    embedder: &mut dyn Embed,
    contracts: &[Contract],
    runs: &[Run],
    again: bool,
) -> Result<Vec<Proposal>, String> {
    let (mut open, settled): (Vec<_>, Vec<_>) = contracts.iter().partition(|contract| contract.is_open(again));
    let terms = |contract: &&Contract| Some(contract.latest().or(contract.candidate().ok())?.terms.clone());
    let existing: Vec<_> = settled.iter().filter_map(terms).collect();
    let mut found = propose::contracts(embedder, runs, &existing).map_err(|error| error.to_string())?;
    let mut taken: Vec<_> = contracts.iter().map(|contract| contract.name.clone()).collect();
    for Proposal { terms, .. } in &mut found {
        let is_same_task = |it: &Document| it.terms.examples.iter().any(|example| terms.examples.contains(example));
        terms.name = match open.iter().position(|contract| contract.candidate().is_ok_and(is_same_task)) {
            Some(at) => open.remove(at).name.clone(),
            None => {
                let numbered = (2..).map(|number| format!("{}-{number}", terms.name));
                [terms.name.clone()].into_iter().chain(numbered).find(|it| !taken.contains(it)).unwrap_or_default()
            }
        };
        taken.push(terms.name.clone());
    }
    Ok(found)
}

/// Changes of brief and of scope make one proposal, since a contract has room for one.
fn refinement(
    embedder: &mut dyn Embed,
    contract: &Contract,
    runs: &[Run],
    again: bool,
) -> Result<Option<Proposal>, String> {
    let Ok(Some((revision, terms))) = contract.in_force() else { return Ok(None) };
    let rejected = contract.revisions.iter().filter(|it| !again && it.ruling == Ok(Ruling::Rejected));
    let rejected: Vec<_> = rejected.filter(|it| it.number > revision).filter_map(|it| it.document.as_ref()).collect();
    let is_answered = |run: &Run| run.follows.is_some() && rejected.iter().any(|it| it.runs().contains(&run.id));
    let mut runs: Vec<_> = runs.iter().filter(|run| !is_answered(run)).cloned().collect();
    for run in &mut runs {
        run.observation.refusals.retain(|refusal| !rejected.iter().any(|it| would_allow(&it.terms, terms, refusal)));
    }
    let mut whole = Proposal { terms: terms.clone(), reason: String::new(), runs: Vec::new() };
    for mut found in propose::refinements(embedder, terms, revision, &runs).map_err(|error| error.to_string())? {
        if rejected.iter().any(|it| would_allow(&it.terms, terms, &Refusal::Tokens)) {
            found.terms.scope.tokens = terms.scope.tokens;
        }
        if found.terms.brief != terms.brief && rejected.iter().all(|it| it.terms.brief != found.terms.brief) {
            whole.terms.brief = found.terms.brief;
        } else if found.terms.scope != terms.scope {
            whole.terms.scope = found.terms.scope;
        } else {
            continue;
        }
        whole.reason += if whole.reason.is_empty() { "" } else { "\n" };
        whole.reason += &found.reason;
        whole.runs.extend(found.runs);
    }
    Ok((whole.terms != *terms).then_some(whole))
}

fn would_allow(proposed: &Terms, in_force: &Terms, refusal: &Refusal) -> bool {
    match refusal {
        Refusal::Write(path) => Surveyor::covers(&PathSet::of(&proposed.scope.writable), path),
        Refusal::Host(host) => proposed.scope.hosts.contains(host),
        Refusal::Secret(secret) => proposed.scope.secrets.contains(secret),
        Refusal::Tokens => proposed.scope.tokens > in_force.scope.tokens,
    }
}
