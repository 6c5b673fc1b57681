//! Proves afterwards whether the rules were kept, from an agent's transcripts, the guard's log and git.
//!
//! An agent's account of itself is no evidence, so nothing that it says is read: only what it did.

mod checks;
mod deeds;
pub(crate) mod git;
mod hooks;
mod logs;
pub(crate) mod material;
mod report;
mod review;
mod rulebook;
pub mod show;
mod store;
mod trial;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use checks::Case;
use deeds::Reckoner;
use git::{Comparison, Repository, Scan, Start, upwards};
use groundstop_agents::transcript::Transcript;
use groundstop_evidence::{Filter, Log, Mask, Places, Purpose, Session};
use groundstop_policies::{Policy, PolicyError};
use groundstop_preflight::{Context, Hindsight, ProcessEnvironment, Workspace};
pub use hooks::at_milestone;
use jiff::Timestamp;
use logs::Logs;
use material::{Journal, Material};
pub use report::*;
pub use review::{decide, heed_decisions};
use rulebook::Rulebook;
use sha2::{Digest, Sha256};
pub use store::{Reports, Stored};
pub(crate) use store::{replace, sign};
use trial::RequiredTest;

/// How many entries of ignored folders are looked through for frozen files.
const MAX_IGNORED_ENTRIES: usize = 100_000;

/// The input is unusable, so there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the session {}: {cause}", path.display())]
    Transcript { path: PathBuf, cause: io::Error },
    #[error("no session of Codex or Claude Code was found for {}; give --session FILE or --base REVISION", .0.display())]
    NoSession(PathBuf),
    #[error("{} is not in a git repository, so there is nothing to compare with", .0.display())]
    NoRepository(PathBuf),
    #[error("the repository has no commit `{0}` that HEAD shares history with; in CI, fetch the whole history")]
    NoBase(String),
    #[error("the session began in {} at commit {commit}, which this repository does not have", folder.display())]
    OtherRepository { folder: PathBuf, commit: String },
    #[error("cannot read the repository: {0}")]
    Git(String),
    #[error(transparent)]
    Mission(#[from] PolicyError),
    #[error(transparent)]
    Evidence(#[from] groundstop_evidence::Error),
    #[error("cannot write the report: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Report(String),
}

/// Which work to verify. With none of these, the latest session of the repository.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A transcript.
    pub file: Option<PathBuf>,
    /// An agent and its id for a session that has no transcript, so that only the guard's log tells of it.
    pub unwritten: Option<(String, String)>,
    /// Everything that differs from where `HEAD` parted from this revision counts, and the rules are those there.
    pub base: Option<String>,
    /// With `base`, also read the latest session.
    pub latest: bool,
}

/// The session under examination.
struct Examined {
    agent: String,
    id: String,
    started: Timestamp,
    folder: Option<PathBuf>,
    transcript: Option<Transcript>,
}

/// Reads, and writes nothing. The report is unsigned until [`Reports::seal`] has it. `cwd` is in the repository.
pub fn verify(places: &Places, cwd: &Path, request: &Request) -> Result<Report, Error> {
    Ok(examine(places, cwd, request, None, |_, _| ())?.0)
}

/// The same, with the raw evidence from the same reading.
pub(crate) fn with_material(places: &Places, cwd: &Path, request: &Request) -> Result<(Report, Material), Error> {
    let gather = |case: &Case<'_>, is_whole| {
        Policy::load(&places.config_dir, &case.comparison.scan.repository.root)
            .map(|policy| Material::of(case, policy, is_whole))
    };
    let (report, material) = examine(places, cwd, request, Some(Journal::default()), gather)?;
    Ok((report, material?))
}

/// `gather` is also told whether the guard's log and the ignored folders could all be read.
fn examine<T>(
    places: &Places,
    cwd: &Path,
    request: &Request,
    journal: Option<Journal>,
    gather: impl FnOnce(&Case<'_>, bool) -> T,
) -> Result<(Report, T), Error> {
    let here = Workspace::begun_in(cwd).root;
    let session = examined(places, &here, request)?;
    let folder = session.as_ref().and_then(|session| session.folder.as_deref());
    let own_root =
        folder.filter(|folder| folder.is_dir() && request.base.is_none()).map(|it| Workspace::begun_in(it).root);
    let root = own_root.filter(|root| root.join(".git").exists()).unwrap_or(here);
    let repository = Repository::open(&root)?;
    let former_root = folder.filter(|folder| !folder.starts_with(&root)).map(|folder| top_above(folder, &root));
    let has_moved = former_root.as_ref().is_some_and(|former| former.canonicalize().ok().as_ref() != Some(&root));
    let start = start(places, &repository, session.as_ref(), request, has_moved)?;
    let mut comparison = Comparison::new(Scan::new(&repository, None)?, start)?;
    let mut book = Rulebook::at_start(places, &comparison)?;

    // The model of commands is the built-in one, so that no policy file has a say in what is found.
    let (policy, log, mut changes) = (Policy::default(), Log::new(places), comparison.changes());
    let context = Context {
        policy: &policy,
        environment: &ProcessEnvironment,
        cwd: &root,
        home: &places.home,
        workspace: &Workspace { root: root.clone(), added: Vec::new() },
        guard_paths: &[],
        session: None,
        by_person: false,
    };
    let gone = changes.iter().filter(|(_, change)| change.is_removal()).map(|(path, _)| root.join(path));
    let mut reckoner = Reckoner {
        hindsight: Hindsight::new(&context, gone),
        root: &root,
        home: &places.home,
        former_root,
        worktrees: repository.other_worktrees(),
        tests: book.required_tests.iter().map(|text| RequiredTest::new(text)).collect(),
        changed: changes.keys().flat_map(|path| upwards(path)).collect(),
        remembered: HashMap::new(),
        hashers: Default::default(),
    };
    let (mut logs, mut log_fault) = (Logs::default(), None);
    logs.journal = journal;
    if let Some(session) = &session {
        let filter =
            Filter { agent: Some(session.agent.clone()), session: Some(session.id.clone()), ..Filter::default() };
        log_fault = logs.read_records(&log, &filter).err();
        session.transcript.iter().try_for_each(|file| logs.read_transcripts(file, &mut reckoner, &mut book))?;
    }
    logs.finish(&mut reckoner, &book);
    if !reckoner.tests.is_empty() {
        let filter = Filter { project: Some(root.clone()), since: comparison.start.time, ..Filter::default() };
        log_fault = log_fault.or(logs.read_test_runs(&log, &filter, &mut reckoner, &book).err());
    }
    drop(reckoner);

    // Only now are the prompts' rules known, and with them the ignored folders that matter.
    let seen = comparison.scan.files.len();
    let is_whole =
        comparison.scan.open_folders(MAX_IGNORED_ENTRIES, |folder| checks::is_watched(&book, &policy, folder));
    if comparison.scan.files.len() > seen {
        changes = comparison.changes();
    }
    let case = Case {
        comparison: &comparison,
        changes: &changes,
        book: &book,
        logs: &logs,
        policy: &policy,
        session: session.as_ref(),
    };
    let mission =
        crate::mission::find(places, &root, &[]).ok().filter(|it| it.mission.is_some() || it.last_approved.is_some());
    let facts = case.facts(is_whole, log_fault.as_ref(), mission.map(|found| found.approval));

    let masked = Mask::new(&places.home).json(&facts)?;
    let (id, facts) = (hex::encode(Sha256::digest(&masked)), serde_json::from_str::<Facts>(&masked)?);
    let review = review::gate(&log, &id, comparison.start.time);
    let (outcome, created) = (Outcome::of(&facts.checks, review.status), Timestamp::now());
    let report = Report {
        groundstop: Purpose::Report,
        v: Report::VERSION,
        id,
        created,
        outcome,
        facts,
        review,
        unsigned: None,
        signature: None,
    };
    Ok((report, gather(&case, is_whole && log_fault.is_none())))
}

fn examined(places: &Places, here: &Path, request: &Request) -> Result<Option<Examined>, Error> {
    let transcript = match (&request.file, &request.unwritten) {
        (Some(path), _) => {
            let opened = path.canonicalize().and_then(|path| Transcript::open(&path));
            opened.map_err(|cause| Error::Transcript { path: path.clone(), cause })?
        }
        (None, Some((agent, id))) => {
            let session = Session::find(places, agent, id)?.ok_or_else(|| Error::NoSession(here.to_owned()))?;
            let (started, folder) = (session.started.try_into().unwrap_or_default(), Some(session.workspace.root));
            return Ok(Some(Examined { agent: agent.clone(), id: id.clone(), started, folder, transcript: None }));
        }
        _ if request.base.is_some() && !request.latest => return Ok(None),
        _ => Transcript::latest(&places.home, here).ok_or_else(|| Error::NoSession(here.to_owned()))?,
    };
    let Transcript { agent, session, started, cwd, .. } = transcript.clone();
    Ok(Some(Examined { agent: agent.to_owned(), id: session, started, folder: cwd, transcript: Some(transcript) }))
}

/// Where the top of the repository at `root` was, when `folder` was in it.
fn top_above(folder: &Path, root: &Path) -> PathBuf {
    let has_same_folder = |top: &&Path| folder.strip_prefix(top).is_ok_and(|inside| root.join(inside).is_dir());
    folder.ancestors().filter(has_same_folder).last().unwrap_or(folder).to_owned()
}

fn start(
    places: &Places,
    repository: &Repository,
    session: Option<&Examined>,
    request: &Request,
    has_moved: bool,
) -> Result<Start, Error> {
    let (Some(session), None) = (session, &request.base) else {
        let name = request.base.clone().unwrap_or_default();
        let fork_point = repository
            .commit_named(&name)
            .zip(repository.head()?)
            .and_then(|(base, head)| repository.merge_base(base, head));
        return Ok(Start { commit: Some(fork_point.ok_or(Error::NoBase(name))?), time: None, baseline: None });
    };
    let baseline = hooks::baseline(places, &session.agent, &session.id).filter(|_| !has_moved);
    let noted = match &baseline {
        Some(baseline) => baseline.head.as_ref(),
        None => session.transcript.as_ref().and_then(|file| file.commit.as_ref()),
    };
    let time = baseline.as_ref().map_or(session.started, |baseline| baseline.taken);
    let commit = match (noted, noted.and_then(|id| repository.commit_named(id))) {
        (_, Some(commit)) => Some(commit),
        (None, _) if baseline.is_some() => None,
        (Some(commit), _) if has_moved => {
            return Err(Error::OtherRepository {
                folder: session.folder.clone().unwrap_or_default(),
                commit: commit.clone(),
            });
        }
        _ => repository.head_at(time)?,
    };
    // A baseline is only a difference from its commit.
    let baseline = baseline.filter(|baseline| baseline.head == commit.map(|id| id.to_string()));
    Ok(Start { commit, time: Some(time), baseline })
}

/// Of at most the first `bytes` bytes of a regular file.
fn sha256_of(path: &Path, bytes: u64) -> Option<String> {
    let file = File::open(Some(path).filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()))?).ok()?;
    let (mut file, mut digest, mut buffer) = (file.take(bytes), Sha256::new(), vec![0; 128 << 10]);
    while let read @ 1.. = file.read(&mut buffer).ok()? {
        digest.update(&buffer[..read]);
    }
    Some(hex::encode(digest.finalize()))
}
