//! Undo from start to end, for the command and the MCP tool: choose the records, plan, record, carry out.

mod choose;
mod report;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use choose::{Reach, Target};
use groundstop_evidence::{Act, Event, Layer, Log, Outcome, Places, Plan, Record, RecordId, Store};
use groundstop_policies::Policy;
use groundstop_preflight::{Context, ProcessEnvironment, Workspace};
pub use report::{Action, Change, Report, Undone};

use crate::approve::Person;
use crate::gate::{self, Caller};
use crate::origin::Origin;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Evidence(#[from] groundstop_evidence::Error),
    #[error(transparent)]
    Policy(#[from] groundstop_policies::PolicyError),
    #[error("{0}")]
    Refused(String),
}

pub struct Request {
    pub target: Target,
    /// Absolute, and resolved but for the last name. Without any, everything is undone.
    pub paths: Vec<PathBuf>,
    pub reach: Reach,
    pub workspace: Workspace,
}

/// An undo that is worked out. No other runs until it is dropped.
pub struct Undo {
    request: Request,
    places: Places,
    /// The plan has paths into it.
    store: Store,
    /// Newest first.
    records: Vec<Record>,
    plan: Plan,
    _turn: Option<File>,
}

impl Undo {
    /// A dry run writes nothing.
    pub fn plan(request: Request, dry_run: bool) -> Result<Self, Error> {
        let places = Places::find()?;
        let store = Store::new(&places);
        let planned = || {
            let turn = (!dry_run).then(|| store.take_undo_turn()).transpose()?;
            Ok((turn, choose::choose(&Log::new(&places), &store, &request)?))
        };
        match planned() {
            Err(Error::Evidence(error)) if error.is_read_only() && request.reach != Reach::Everything => {
                Err(Error::Refused(format!("{error}; from an agent's shell, use the MCP tool `undo` or ask the user")))
            }
            planned => planned.map(|(_turn, (records, plan))| Self { request, places, store, records, plan, _turn }),
        }
    }

    pub fn loses_newer_work(&self) -> bool {
        self.plan.steps.iter().any(|step| step.loses_newer_work)
    }

    /// Every path that it changes.
    pub fn paths(&self) -> Vec<&Path> {
        let sources = self.plan.steps.iter().filter_map(|step| match &step.act {
            Act::MoveBack { from } => Some(from.as_path()),
            _ => None,
        });
        self.plan.steps.iter().map(|step| step.path.as_path()).chain(sources).collect()
    }

    /// What it would do, with a diff for each file if `with_diffs`.
    pub fn report(&self, with_diffs: bool) -> Result<Report, Error> {
        let mut report = Report::of(&self.records, &self.plan);
        if with_diffs {
            let workspace = self.workspace();
            let policy = Policy::load(&self.places.config_dir, &workspace.root)?;
            let context = Context {
                policy: &policy,
                environment: &ProcessEnvironment,
                cwd: &workspace.root,
                home: &self.places.home,
                workspace: &workspace,
                guard_paths: &[],
                session: None,
                by_person: false,
            };
            report.add_diffs(&self.plan, groundstop_preflight::confidential(&context));
        }
        Ok(report)
    }

    /// Newer work that it replaces is saved like the rest, under the undo's own record, whose id is returned.
    pub fn carry_out(&self, caller: &Caller<'_>, text: &str) -> Result<RecordId, Error> {
        let workspace = self.workspace();
        let admission = gate::announce(&Caller { workspace: Some(&workspace), ..*caller }, text);
        let id = admission.id().and_then(|id| id.parse().ok());
        let id =
            id.ok_or_else(|| Error::Refused(admission.verdict.deciding().map(|it| it.reason.as_str()).collect()))?;
        let whole = self.records.iter().filter(|_| self.request.paths.is_empty());
        let unrecorded = |error| Error::Refused(format!("the log cannot be written: {error}"));
        admission.add(Event::Undoes { records: whole.map(|record| record.id).collect() }).map_err(unrecorded)?;
        let done = self.store.open(id, SystemTime::now()).and_then(|mut saves| saves.carry_out(&self.plan));
        let recorded = admission.record_outcome(Outcome::Exit(done.is_err().into()));
        done.map_err(|error| Error::Refused(format!("{error}; mend that and run the same undo again")))?;
        recorded.map_err(unrecorded)?;
        if self.plan.cut_short.is_empty() {
            return Ok(id);
        }
        let paths: Vec<_> = self.plan.cut_short.iter().map(|path| path.to_string_lossy()).collect();
        Err(Error::Refused(format!("{}: {}; all else was undone, as {id}", paths.join(", "), report::CUT_SHORT)))
    }

    fn workspace(&self) -> Workspace {
        let root = self.records.first().and_then(|record| record.workspace.as_ref());
        root.map_or_else(|| self.request.workspace.clone(), |root| Workspace { root: root.into(), added: Vec::new() })
    }
}

/// Whoever started this process: a person, or an agent through its shell.
pub struct Starter(Origin);

impl Starter {
    pub fn find() -> Self {
        Self(Origin::find(Person::find().is_ok()))
    }

    pub fn is_person(&self) -> bool {
        self.0.by_person
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller { layer: Layer::Cli, own_record: true, relay: None, ..self.0.caller() }
    }

    pub fn reach(&self) -> Reach {
        let Caller { agent, session, .. } = self.caller();
        if self.is_person() {
            Reach::Everything
        } else {
            Reach::Session { agent: agent.to_owned(), session: session.map(str::to_owned) }
        }
    }
}

/// `path` as journals spell it: absolute, with links resolved in all but the last name. It need not exist.
pub fn resolve(cwd: &Path, path: &Path) -> PathBuf {
    let path = cwd.join(path);
    let existing = path.ancestors().skip(usize::from(path.file_name().is_some()));
    let resolved = existing.into_iter().find_map(|at| Some((at.canonicalize().ok()?, path.strip_prefix(at).ok()?)));
    resolved.map_or_else(|| path.clone(), |(real, rest)| real.components().chain(rest.components()).collect())
}
