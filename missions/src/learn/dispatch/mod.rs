//! `groundstop run`: a request is split and routed, and each part runs in a thread of its own, on the record.

mod handover;
mod plan;

use std::path::{Path, PathBuf};

use groundstop_evidence::{Outcome, Places, Ran, Record, RecordId};
use groundstop_preflight::Workspace;
use groundstop_shim::approve::Person;
use groundstop_shim::mission::{close_record, open_record};
pub use handover::Handover;
use jiff::Timestamp;
pub use plan::{Part, Why, Wish};

use super::book::{Book, Error};
use super::enclosure::{self, Binding, Choices, Progress, Turn};
use super::run::{Ending, Run};
use super::runs::{Kept, Runs, kept_prompt};
use super::scope::Observation;

const COMMAND: &str = "groundstop run";
const UNFINISHED: &str = "it has not ended, or was killed";

/// The contracts and runs of the workspace around one folder.
pub struct Desk<'a> {
    places: &'a Places,
    folder: PathBuf,
    pub book: Book<'a>,
    pub runs: Runs<'a>,
}

pub struct Done {
    pub kept: Kept,
    /// The agent's last message. It is not stored.
    pub answer: Option<String>,
    /// Why the end of it could not be stored or recorded.
    pub unkept: Option<String>,
}

impl<'a> Desk<'a> {
    pub fn at(places: &'a Places, folder: &Path) -> Self {
        let root = Workspace::begun_in(folder).root;
        Self { places, folder: folder.to_owned(), book: Book::new(places, &root), runs: Runs::new(places, &root) }
    }

    fn open_record(&self, person: &Person, prompt: &str) -> Result<RecordId, String> {
        open_record(person, &self.book.root, &format!("{COMMAND} {}", shell_words::quote(&kept_prompt(prompt))))
    }

    /// Records a request that is not run at all.
    pub fn record_refusal(&self, person: &Person, request: &str, cause: &str) {
        if let Ok(id) = self.open_record(person, request) {
            close_record(id, None, Outcome::NotStarted(cause.to_owned())).ok();
        }
    }

    /// Fails only if nothing was sent to the model. It takes the process for itself, as [`enclosure::run`] does.
    ///
    /// It is a person's alone. An agent could leave its own contract this way, or plant runs to be learned from.
    pub fn run(
        &self,
        person: &Person,
        part: &Part,
        choices: &Choices,
        handover: &mut Handover,
        tell: &mut dyn FnMut(Progress),
    ) -> Result<Done, Error> {
        let (id, began) = (self.open_record(person, &part.prompt)?, Timestamp::now());
        let (follows, resume) = match &part.why {
            Why::Continues { follows, thread } => (Some(*follows), Some(thread.as_str())),
            _ => (None, None),
        };
        let mut run = Run {
            id,
            prompt: part.prompt.clone(),
            thread: resume.map(str::to_owned),
            follows,
            contract: part.contract.clone(),
            ending: Ending::Failed(UNFINISHED.to_owned()),
            observation: Observation { gap: Some(UNFINISHED.to_owned()), ..Observation::default() },
        };
        let (mut answer, mut secrets) = (None, Default::default());
        let mut turn = || -> Result<_, Error> {
            // Otherwise, if this one were killed, `--continue` would go on with an earlier run under other terms.
            self.runs.store(&Kept::new(began, run.clone()))?;
            // It may have been retired or narrowed while an earlier part ran.
            let in_force = part.contract.as_ref().map(|(name, _)| self.in_force(name)).transpose()?;
            run.contract = in_force.as_ref().map(|(revision, terms)| (terms.name.clone(), *revision));
            let terms = in_force.as_ref().map(|(_, terms)| terms);
            secrets = terms.map(|terms| terms.scope.secrets.clone()).unwrap_or_default();
            let contract = terms.map(|it| Binding { name: &it.name, brief: &it.brief, scope: &it.scope });
            let turn =
                Turn { id, folder: &self.folder, prompt: &handover.with(&part.prompt), resume, contract, choices };
            let outcome = enclosure::run(&turn, &mut |progress| {
                if let Progress::Said(text) = &progress {
                    answer = Some(text.clone());
                }
                tell(progress);
            });
            Ok(outcome.map_err(|error| error.to_string())?)
        };
        let outcome = match turn() {
            Ok(outcome) => outcome,
            Err(error) => {
                close_record(id, None, Outcome::NotStarted(error.to_string())).ok();
                self.runs.store(&Kept::new(began, Run { ending: Ending::Failed(error.to_string()), ..run })).ok();
                return Err(error);
            }
        };
        (run.thread, run.ending, run.observation) =
            (outcome.thread.or(run.thread), outcome.ending, outcome.observation);
        let given = secrets.iter().chain(&run.observation.secrets_given).chain(&run.observation.secrets_used);
        let values = handover::values_of(given, &self.book.root, &self.places.home);
        handover.add(&part.prompt, answer.as_deref().unwrap_or_default(), &values);

        let kept = Kept::new(began, run);
        // It is gone if the person has forgotten it meanwhile.
        let stored = if self.runs.has(id) { self.runs.store(&kept).map_err(|it| it.to_string()) } else { Ok(()) };
        let recorded = record(&kept.run).map_err(|error| format!("the log cannot be written: {error}"));
        Ok(Done { kept, answer, unkept: stored.and(recorded).err() })
    }
}

fn record(run: &Run) -> std::io::Result<()> {
    let ((contract, revision), seen) = (run.contract.clone().unzip(), &run.observation);
    let (thread, ending) = (run.thread.clone(), run.ending.to_string());
    let ran = Ran { contract, revision, thread, ending, tokens: seen.tokens, refusals: seen.refusals.len() };
    let outcome =
        if run.ending == Ending::Interrupted { Outcome::Cancelled } else { Outcome::Exit(run.status().into()) };
    close_record(run.id, Some(ran), outcome)
}

/// In the state folder, since whoever could change the vectors would choose the contract.
pub fn vector_cache(places: &Places) -> PathBuf {
    places.state_dir.join("embeddings")
}

/// If `record` is a run's, takes its prompt out of the runs and the contracts.
pub fn forget(person: &Person, places: &Places, record: &Record) -> Result<(), Error> {
    let quoted = record.command.strip_prefix(COMMAND).filter(|_| record.agent == "person");
    let Some((quoted, root)) = quoted.zip(record.workspace.as_deref().map(Path::new)) else { return Ok(()) };
    let runs = Runs::new(places, root);
    // The run may have made room for newer ones.
    let prompt =
        runs.read(record.id).map(|kept| kept.run.prompt).ok().or_else(|| shell_words::split(quoted).ok()?.pop());
    if let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) {
        Book::new(places, root).forget(person, record.id, &prompt)?;
    }
    // A vector tells much of its text, and the others are soon worked out again.
    std::fs::remove_dir_all(vector_cache(places)).ok();
    runs.remove(record.id)
}
