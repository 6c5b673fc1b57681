//! One turn of Codex, watched from outside the model and held to a scope.

mod driving;
mod files;
mod network;
mod proxy;
mod secrets;
mod system;
mod upstream;
mod witness;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use groundstop_agents::codex::Home;
use groundstop_agents::codex::guarded::Guarded;
use groundstop_evidence::{Places, RecordId};
use groundstop_policies::{PathSet, Policy};
use groundstop_preflight::{Context, ProcessEnvironment, Surveyor, Workspace};
use groundstop_shim::enclosure::Enclosure;
use tempfile::TempDir;

use self::witness::Witness;
use super::run::Ending;
use super::scope::{Observation, Refusal, Scope};

/// In the state folder. It holds a folder for each turn while that lasts.
const FOLDER: &str = "enclosures";

pub struct Turn<'a> {
    /// Of the run's own record, which the caller writes.
    pub id: RecordId,
    /// Where Codex starts. The workspace is the repository around it, or else itself.
    pub folder: &'a Path,
    pub prompt: &'a str,
    /// The thread to go on with. Without one, a fresh thread is made.
    pub resume: Option<&'a str>,
    /// Without one, the turn is only observed.
    pub contract: Option<Binding<'a>>,
    pub choices: &'a Choices,
}

#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub name: &'a str,
    pub brief: &'a str,
    pub scope: &'a Scope,
}

/// What the person chose for Codex on the command line. The rest is as their own settings have it.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    pub model: Option<String>,
    /// `read-only`, `workspace-write` or `danger-full-access`.
    pub sandbox: Option<String>,
    /// Opens the network in Codex's `workspace-write` sandbox.
    pub network: bool,
}

/// What happens meanwhile. The text is the agent's or a program's, and is not escaped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// The last of these is the answer.
    Said(String),
    Running(String),
    /// A patch changed this path.
    Changed(String),
    Refused(Refusal),
    /// For the person, from Codex or the guard.
    Notice(String),
}

#[derive(Debug)]
pub struct Outcome {
    pub thread: Option<String>,
    pub ending: Ending,
    pub observation: Observation,
}

/// Why the turn did not start. Nothing was sent to the model.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotRun(pub String);

fn not_run(cause: impl ToString) -> NotRun {
    NotRun(cause.to_string())
}

/// However it ends, no process of it is left. This process must have no other child meanwhile. From now on SIGINT,
/// SIGTERM and SIGHUP end a turn, and not it.
pub fn run(turn: &Turn<'_>, tell: &mut dyn FnMut(Progress)) -> Result<Outcome, NotRun> {
    let mut setting = Setting::lay_out(turn.folder, turn.contract)?;
    let mut gap = None;
    match turn.contract {
        Some(contract) => setting.check_for(contract.scope)?,
        None => gap = system::cannot_observe(&setting),
    }
    if turn.choices.network {
        setting.codex.open_network().map_err(not_run)?;
    }
    let Setting { places, policy, workspace, guard_paths, home, enclosure, codex, scratch } = &mut setting;
    let context = Context {
        policy,
        environment: &ProcessEnvironment,
        cwd: &workspace.root,
        home: &places.home,
        workspace,
        guard_paths,
        session: None,
        by_person: false,
    };
    let files = files::Files::new(Surveyor::new(&context), places, guard_paths, home, scratch.path());
    let mut witness = Witness::new(turn, places, workspace, files, tell)?;
    let has_proxy = gap.is_none();
    gap.into_iter().for_each(|cause| witness.miss(cause));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(not_run)?;
    let ending = runtime.block_on(driving::drive(turn, codex, enclosure, &mut witness, has_proxy));
    // A name that is being looked up cannot be cancelled.
    runtime.shutdown_background();
    Ok(witness.conclude(ending?))
}

/// Whether this system can hold a turn in the working directory to a contract. [`run`] asks this itself.
pub fn can_enforce() -> Result<(), NotRun> {
    let (folder, scope) = (std::env::current_dir().map_err(not_run)?, Scope::default());
    Setting::lay_out(&folder, Some(Binding { name: "trial", brief: "", scope: &scope }))?.check_for(&scope)
}

/// All that is made ready for a turn.
struct Setting {
    places: Places,
    policy: Policy,
    workspace: Workspace,
    guard_paths: Vec<std::path::PathBuf>,
    home: Home,
    enclosure: Enclosure,
    codex: Guarded,
    scratch: TempDir,
}

impl Setting {
    fn lay_out(folder: &Path, contract: Option<Binding<'_>>) -> Result<Self, NotRun> {
        let places = Places::find().map_err(not_run)?;
        let (workspace, home) = (Workspace::begun_in(folder), Home::find(&places.home));
        let policy = Policy::load(&places.config_dir, &workspace.root).map_err(not_run)?;
        let guard = system::guard(&places, &policy)?;
        let unprepared = |error| NotRun(format!("cannot prepare a place for the run: {error}"));
        let all = places.make_state_folder(FOLDER).map_err(not_run)?.canonicalize().map_err(unprepared)?;
        let scratch =
            tempfile::Builder::new().prefix("run-").permissions(Permissions::from_mode(0o700)).tempdir_in(all);
        let scratch = scratch.map_err(unprepared)?;
        let terms = contract.map(|it| (format!("the contract {}", it.name), PathSet::of(&it.scope.writable)));
        let terms = terms.as_ref().map(|(name, writable)| (name.as_str(), writable.clone()));
        let enclosure = Enclosure::make(scratch.path(), terms).map_err(unprepared)?;
        let codex = Guarded::lay_out(&home, &guard, folder, scratch.path(), &enclosure.variables()).map_err(not_run)?;
        let guard_paths = vec![places.state_dir.clone(), places.config_dir.clone(), guard.groundstop, guard.shim];
        Ok(Self { places, policy, workspace, guard_paths, home, enclosure, codex, scratch })
    }

    fn check_for(&self, scope: &Scope) -> Result<(), NotRun> {
        let refusal = |cause| Err(NotRun(format!("a contract cannot be enforced here: {cause}")));
        system::cannot_enforce(self, scope).map_or(Ok(()), refusal)
    }
}
