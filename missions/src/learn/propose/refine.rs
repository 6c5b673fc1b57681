//! New revisions of a contract, from the corrections and refusals that recur under it.

use std::collections::{BTreeMap, BTreeSet};

use groundstop_policies::PathSet;
use groundstop_preflight::Surveyor;

use super::brief::{SAME_INSTRUCTION, one_line};
use super::{Proposal, ceiling, paths};
use crate::learn::contract::Terms;
use crate::learn::meaning::cluster::{Group, merge};
use crate::learn::meaning::footprint::grantable;
use crate::learn::meaning::space::Similarities;
use crate::learn::meaning::words::{FUNCTION_WORDS, is_one_of, wording, words};
use crate::learn::meaning::{Embed, Error};
use crate::learn::run::{Ending, Run};
use crate::learn::scope::Refusal;

const HEADING: &str = "Corrections that the user has had to make more than once. Follow them from the start:";
/// A longer follow-up is new work.
const MAX_CORRECTION_BYTES: usize = 500;
const MAX_FOLLOW_UPS: usize = 500;
/// A follow-up of only these corrects nothing.
const ACKNOWLEDGING: &str = "yes yeah yep sure fine good great nice perfect excellent cheers lot much very looks sounds \
    lgtm work job well done go ahead on continue proceed carry keep going try again retry finish finished right stop";

/// At most two: one with a new brief, and one with a wider scope. Only the runs bound by that revision count.
pub fn refinements(
    embedder: &mut dyn Embed,
    terms: &Terms,
    revision: u32,
    runs: &[Run],
) -> Result<Vec<Proposal>, Error> {
    let is_bound =
        |run: &&Run| run.contract.as_ref().is_some_and(|(name, its)| *name == terms.name && *its == revision);
    let runs: Vec<_> = runs.iter().filter(is_bound).collect();
    Ok(corrected(embedder, terms, &runs)?.into_iter().chain(widened(terms, &runs)).collect())
}

fn corrected(embedder: &mut dyn Embed, terms: &Terms, runs: &[&Run]) -> Result<Option<Proposal>, Error> {
    let corrections: Vec<_> = runs.iter().rev().filter(|run| is_correction(run)).take(MAX_FOLLOW_UPS).collect();
    let threads = |members: &[usize]| members.iter().map(|&at| corrections[at].follows).collect::<BTreeSet<_>>().len();
    if threads(&Vec::from_iter(0..corrections.len())) < 2 {
        return Ok(None);
    }
    let prompts: Vec<_> = corrections.iter().map(|run| &*run.prompt).collect();
    let similarities = Similarities::of(embedder, &prompts)?;
    let known = wording(&terms.brief);
    let mut groups = merge((0..prompts.len()).map(Group::of).collect(), &similarities, SAME_INSTRUCTION);
    groups.retain(|group| threads(&group.members) > 1);
    let lines =
        groups.iter().map(|group| (one_line(prompts[similarities.most_typical(&group.members)]), &group.members));
    let lines: BTreeMap<_, _> = lines.filter(|(line, _)| !known.contains(&wording(line))).collect();
    if lines.is_empty() {
        return Ok(None);
    }
    let mut brief = vec![terms.brief.trim_end().to_owned()];
    brief.extend((!terms.brief.contains(HEADING)).then(|| HEADING.to_owned()));
    brief.extend(lines.keys().map(|line| format!("- {line}")));
    let reasons =
        lines.iter().map(|(line, members)| format!("\"{line}\" was asked for in {} threads.", threads(members)));
    let ids: BTreeSet<_> = lines.values().copied().flatten().map(|&at| corrections[at].id).collect();
    Ok(Some(Proposal {
        terms: Terms { brief: brief.join("\n"), ..terms.clone() },
        reason: reasons.collect::<Vec<_>>().join(" "),
        runs: runs.iter().map(|run| run.id).filter(|id| ids.contains(id)).collect(),
    }))
}

/// A follow-up that was refused something asked for other work, which the brief must not ask for every time.
fn is_correction(run: &Run) -> bool {
    run.follows.is_some()
        && run.observation.refusals.is_empty()
        && run.prompt.len() <= MAX_CORRECTION_BYTES
        && words(&run.prompt).any(|word| !is_one_of(FUNCTION_WORDS, &word) && !is_one_of(ACKNOWLEDGING, &word))
}

fn widened(terms: &Terms, runs: &[&Run]) -> Option<Proposal> {
    let mut refused: BTreeMap<&Refusal, BTreeSet<usize>> = BTreeMap::new();
    let mut unwritten = vec![BTreeSet::new(); runs.len()];
    let writable = PathSet::of(&terms.scope.writable);
    for (at, run) in runs.iter().enumerate() {
        for refusal in
            run.observation.refusals.iter().chain((run.ending == Ending::OverCeiling).then_some(&Refusal::Tokens))
        {
            match refusal {
                Refusal::Write(path) => {
                    unwritten[at].extend((!Surveyor::covers(&writable, path)).then(|| path.clone()))
                }
                _ => refused.entry(refusal).or_default().extend([at]),
            }
        }
    }
    let (mut scope, mut reasons, mut grounds) = (terms.scope.clone(), Vec::new(), BTreeSet::new());
    let mut note = |what: String, runs: BTreeSet<usize>| {
        reasons.push(format!("{what} in {} runs.", runs.len()));
        grounds.extend(runs);
    };
    let unwritten: Vec<_> = unwritten.iter().map(grantable).collect();
    for pattern in paths::patterns(&unwritten.iter().collect::<Vec<_>>()) {
        let set = PathSet::of([&pattern]);
        let runs = (0..runs.len()).filter(|&at| unwritten[at].iter().any(|path| Surveyor::covers(&set, path)));
        note(format!("Writing {pattern} was refused"), runs.collect());
        scope.writable.insert(pattern);
    }
    for (refusal, runs) in refused.into_iter().filter(|(_, runs)| runs.len() > 1) {
        match refusal {
            Refusal::Host(host) if scope.hosts.insert(host.clone()) => {
                note(format!("The host {host} was refused"), runs)
            }
            Refusal::Secret(name) if scope.secrets.insert(name.clone()) => {
                note(format!("The secret {name} was withheld"), runs)
            }
            Refusal::Tokens => {
                note(format!("The ceiling of {} tokens was reached", scope.tokens), runs);
                scope.tokens = ceiling(scope.tokens);
            }
            _ => {}
        }
    }
    let runs = grounds.into_iter().map(|at| runs[at].id).collect();
    (!reasons.is_empty()).then(|| Proposal { terms: Terms { scope, ..terms.clone() }, reason: reasons.join(" "), runs })
}
