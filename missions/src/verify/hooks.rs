//! What happens in an agent's hooks: a baseline when a session starts, and a word of warning when a turn stops.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use groundstop_agents::hook::Milestone;
use groundstop_evidence::{Places, Session};
use groundstop_preflight::printable;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::git::{Baseline, Repository};
use super::rulebook::text_on_disk;
use super::store::replace;
use super::{Error, Reports, Request, Violation, show, verify};
use crate::mission::personal_files;

const MAX_TOLD_AT_ONCE: usize = 5;

/// What the Stop hook has already said in a session.
#[derive(Serialize, Deserialize)]
struct Told {
    v: u32,
    hashes: BTreeSet<String>,
}

/// Beside the session's own file, and removed with it.
fn path(places: &Places, agent: &str, session: &str, kind: &str) -> PathBuf {
    places.state_dir.join("sessions").join(format!("{}.{kind}", Session::key(agent, session)))
}

fn write(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    replace(path, &serde_json::to_string(value)?).map_err(|cause| Error::Report(format!("{}: {cause}", path.display())))
}

/// One that cannot be read is none, and the report then says that the start was inferred.
pub(super) fn baseline(places: &Places, agent: &str, session: &str) -> Option<Baseline> {
    let baseline: Baseline = serde_json::from_slice(&fs::read(path(places, agent, session, "baseline")).ok()?).ok()?;
    (baseline.v == Baseline::VERSION).then_some(baseline)
}

/// Returns what the user is to be shown. A baseline that cannot be taken is only missed, and the report says so.
pub fn at_milestone(agent: &str, session: &str, milestone: &Milestone<'_>) -> Option<String> {
    let places = Places::find().ok()?;
    match milestone {
        Milestone::Fresh => at_session_start(&places, agent, session).ok().and(None),
        Milestone::Stop { transcript } => at_stop(&places, agent, session, &std::env::current_dir().ok()?, *transcript),
    }
}

/// Only for a session that has done nothing yet: a later baseline would excuse what came before it.
fn at_session_start(places: &Places, agent: &str, session: &str) -> Result<(), Error> {
    let path = path(places, agent, session, "baseline");
    let Some(session) = Session::find(places, agent, session)?.filter(|_| !path.exists()) else { return Ok(()) };
    let mut baseline = Baseline::take(&Repository::open(&session.workspace.root)?)?;
    baseline.rules.extend(personal_files(&places.home).filter_map(|(name, path)| Some((name, text_on_disk(&path)?))));
    write(&path, &baseline)
}

/// Verifies the session so far, and returns what to tell the user that they have not been told.
fn at_stop(places: &Places, agent: &str, session: &str, cwd: &Path, transcript: Option<&Path>) -> Option<String> {
    let file = transcript.filter(|file| file.exists()).map(Path::to_owned);
    let request = Request { file, unwritten: Some((agent.to_owned(), session.to_owned())), ..Request::default() };
    let path = path(places, agent, session, "told");
    let read = || serde_json::from_slice::<Told>(&fs::read(&path).ok()?).ok();
    let mut told = read().unwrap_or(Told { v: 1, hashes: BTreeSet::new() });
    let mut is_new = |key: String| told.hashes.insert(hex::encode(&Sha256::digest(key)[..8]));
    let message = match verify(places, cwd, &request) {
        Err(Error::NoRepository(_) | Error::NoSession(_)) => None,
        Err(error) => is_new(error.to_string())
            .then(|| format!("Groundstop cannot verify this session: {}", printable(&error.to_string()))),
        Ok(mut report) => {
            let new: Vec<_> =
                report.facts.violations.iter().filter(|it| is_new(identity(it))).map(show::one_line).collect();
            let reports = Reports::new(places);
            // A report on every turn would push the ones that matter out of the store.
            if !new.is_empty() && reports.seal(&mut report).is_ok() && report.signature.is_some() {
                reports.keep(&report).ok();
            }
            (!new.is_empty()).then(|| warning(&new))
        }
    }?;
    places.make_state_folder("sessions").ok().and_then(|_| write(&path, &told).ok());
    Some(message)
}

/// The same file under the same rule is one violation, however often it is changed. Each run of a command is its own.
fn identity(violation: &Violation) -> String {
    let Violation { source, rule, path, time, status, .. } = violation;
    format!("{source}\0{rule}\0{status}\0{}", path.clone().unwrap_or_else(|| format!("{time:?}")))
}

fn warning(new: &[String]) -> String {
    let mut lines = vec![format!(
        "Groundstop: {} new {} of your rules.",
        new.len(),
        if new.len() == 1 { "violation" } else { "violations" }
    )];
    lines.extend(new.iter().take(MAX_TOLD_AT_ONCE).cloned());
    lines.push("Run `groundstop verify` for the whole report.".to_owned());
    lines.join("\n")
}
