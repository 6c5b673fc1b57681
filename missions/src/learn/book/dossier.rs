//! All that a person needs in order to decide on a contract. The terminal, JSON and the page show the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use groundstop_evidence::RecordId;
use groundstop_policies::PathSet;
use serde::Serialize;

use super::changes::{self, Change, Part};
use super::{Book, Contract, Decision, Document, Ruling, Status};
use crate::learn::contract::Terms;
use crate::learn::runs::Kept;
use crate::learn::scope::Observation;

#[derive(Debug, Serialize)]
pub struct Dossier {
    pub name: String,
    pub workspace: String,
    pub status: Status,
    /// The one in force.
    pub revision: Option<u32>,
    /// Why it is damaged.
    pub fault: Option<String>,
    /// As they stand, or last stood.
    pub terms: Option<Terms>,
    pub proposal: Option<Pending>,
    /// What approving would change. Empty if there is no approved revision to compare with.
    pub changes: Vec<Change>,
    /// If what was last signed cannot be known, the code with which a person accepts the terms as they are shown.
    pub accept: Option<String>,
    /// Each item of the proposal's scope, or else of the contract's.
    pub needs: Vec<Need>,
    /// The most that one of its runs used.
    pub most_tokens: u64,
    /// Its runs were given these, and none was seen to use them.
    pub unused_secrets: BTreeSet<String>,
    pub refusals: Vec<Refused>,
    /// Those that it was learned from or has bound, newest first.
    pub runs: Vec<Kept>,
    /// Newest first.
    pub history: Vec<Step>,
}

#[derive(Debug, Serialize)]
pub struct Pending {
    pub file: PathBuf,
    pub terms: Option<Terms>,
    pub mistake: Option<String>,
    /// Why it was learned, unless a person wrote it.
    pub reason: Option<String>,
    /// A person has written or changed it.
    pub edited: bool,
}

#[derive(Debug, Serialize)]
pub struct Need {
    pub part: Part,
    pub item: String,
    /// The runs that used it, or were refused it.
    pub runs: Vec<RecordId>,
    pub widens: bool,
}

#[derive(Debug, Serialize)]
pub struct Refused {
    pub part: Part,
    pub item: String,
    pub runs: Vec<RecordId>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub revision: u32,
    pub file: PathBuf,
    /// Only if its signature holds.
    pub decision: Option<Decision>,
    pub fault: Option<String>,
}

impl Dossier {
    /// The proposal's if it has any, since those are what there is to decide on.
    pub fn shown_terms(&self) -> Option<&Terms> {
        self.proposal.as_ref().and_then(|proposal| proposal.terms.as_ref()).or(self.terms.as_ref())
    }

    pub fn shows_proposal(&self) -> bool {
        self.proposal.as_ref().is_some_and(|proposal| proposal.terms.is_some())
    }

    pub fn needs_of(&self, part: Part) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(move |need| need.part == part)
    }

    /// What its status does not say.
    pub fn news(&self) -> Option<&'static str> {
        match self.proposal.as_ref()? {
            Pending { mistake: Some(_), .. } => Some("its proposal has a mistake"),
            _ if self.widens() => Some("a wider scope is proposed"),
            _ => (self.status != Status::Proposed).then_some("a change is proposed"),
        }
    }

    /// What a person must know before they give [`Self::accept`].
    pub fn doubt(&self) -> Option<String> {
        let earlier = if self.changes.is_empty() { "" } else { " The changes listed are from an earlier revision." };
        let doubt = "What was last signed cannot be known, so these terms may allow more. Read all of them.";
        self.accept.as_ref().map(|_| format!("{doubt}{earlier}"))
    }

    pub fn widens(&self) -> bool {
        self.changes.iter().any(|change| change.widens)
    }
}

impl Book<'_> {
    /// `runs` are the workspace's, oldest first.
    pub fn dossier(&self, contract: &Contract, runs: &[Kept]) -> Dossier {
        let (name, waiting) = (&contract.name, contract.proposal.iter().flatten().next());
        let adopted = contract.revisions.iter().filter(|it| it.ruling != Ok(Ruling::Rejected));
        let documents = adopted.filter_map(|it| it.document.as_ref()).chain(waiting).chain(contract.latest());
        let cited: BTreeSet<_> = documents.flat_map(Document::runs).collect();
        let is_bound = |kept: &Kept| kept.run.contract.as_ref().is_some_and(|(bound, _)| bound == name);
        let runs: Vec<_> = runs.iter().rev().filter(|it| is_bound(it) || cited.contains(&it.run.id)).cloned().collect();
        let seen = || runs.iter().map(|kept| (kept.run.id, &kept.run.observation));

        let compared = contract.baseline().zip(contract.candidate().ok());
        let changes = compared.map_or_else(Vec::new, |(old, new)| changes::between(old, &new.terms));
        let wider: BTreeSet<_> = changes.iter().filter(|it| it.widens).map(|it| (it.part, &it.text)).collect();
        let lists = waiting.or(contract.latest()).into_iter().flat_map(|it| changes::lists(&it.terms.scope));
        let needs = lists.flat_map(|(part, items)| items.iter().map(move |item| (part, item))).map(|(part, item)| {
            let runs = seen().filter(|(_, seen)| has_needed(seen, part, item)).map(|(id, _)| id).collect();
            Need { part, item: item.clone(), runs, widens: wider.contains(&(part, item)) }
        });
        let mut refusals = BTreeMap::<_, Vec<_>>::new();
        for (id, seen) in seen() {
            seen.refusals.iter().for_each(|refusal| refusals.entry(Part::refused(refusal)).or_default().push(id));
        }
        let refusals = refusals.into_iter().map(|((part, item), runs)| Refused { part, item: item.to_owned(), runs });
        let given = seen().flat_map(|(_, seen)| &seen.secrets_given);
        let used: BTreeSet<_> = seen().flat_map(|(_, seen)| &seen.secrets_used).collect();

        let proposal = contract.proposal.as_ref().map(|proposal| Pending {
            file: self.proposal_path(name),
            terms: waiting.map(|it| it.terms.clone()),
            mistake: proposal.as_ref().err().cloned(),
            reason: waiting.and_then(|it| Some(it.learned.as_ref()?.reason.clone())),
            edited: !waiting.is_some_and(Document::is_as_learned),
        });
        let history = contract.revisions.iter().rev().map(|it| Step {
            revision: it.number,
            file: self.revision_path(name, it.number),
            decision: it.document.as_ref().filter(|_| it.ruling.is_ok()).and_then(|it| it.decision.clone()),
            fault: it.ruling.clone().err(),
        });
        Dossier {
            name: name.clone(),
            workspace: self.root.to_string_lossy().into_owned(),
            status: contract.status(),
            revision: contract.in_force().ok().flatten().map(|(number, _)| number),
            fault: contract.deciding().and_then(|revision| revision.ruling.clone().err()),
            terms: contract.latest().map(|document| document.terms.clone()),
            proposal,
            accept: contract.acceptance(),
            needs: needs.collect(),
            most_tokens: seen().map(|(_, seen)| seen.tokens).max().unwrap_or_default(),
            unused_secrets: given.filter(|secret| !used.contains(secret)).cloned().collect(),
            refusals: refusals.collect(),
            history: history.collect(),
            changes,
            runs,
        }
    }
}

fn has_needed(seen: &Observation, part: Part, item: &str) -> bool {
    let refused = seen.refusals.iter().map(Part::refused).filter(|(of, _)| *of == part).map(|(_, item)| item);
    let used = match part {
        Part::Write => &seen.written,
        Part::Host => &seen.hosts,
        _ => &seen.secrets_used,
    };
    let pattern = PathSet::of([item]);
    used.iter().map(String::as_str).chain(refused).any(|it| it == item || part == Part::Write && pattern.contains(it))
}
