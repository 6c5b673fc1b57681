//! The user's rules for the work in hand: drawn once, kept with the session, and given to the judge.

mod briefing;
mod delegation;
mod hook;

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use delegation::judge_spawn;
pub use delegation::{announce_delegation, delegation_rules, record_cancelled, record_delegation};
use groundstop_evidence::{Error, Event, Layer, Outcome, Places, Ran, RecordId, RulesFile, SessionRules};
use groundstop_policies::{DelegationRules, MISSION_FILE, Mission, MissionRule, RuleSource, Rulebook};
use groundstop_preflight::Workspace;
pub(crate) use hook::follow;

use crate::approve::Person;
use crate::enclosure::Enclosure;
use crate::gate::{self, Caller};

/// How rules are drawn from text. The crate that knows is above this one, so each binary hands it in as it starts.
pub struct Drawing {
    /// From all of a workspace's files.
    pub standing: fn(&Places, &Path) -> Result<Standing, String>,
    /// From its mission alone, which is quick.
    pub mission: fn(&Places, &Path) -> Result<Standing, String>,
    /// Adds the prompt with this number to the rules for a workspace.
    pub prompt: fn(&mut Vec<MissionRule>, usize, &str, &Path),
    /// What all subagents have used in the session that this transcript is part of.
    pub subagent_tokens: fn(&Path) -> std::io::Result<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Standing {
    pub mission: Option<Mission>,
    pub rules: Vec<MissionRule>,
    /// The file's, and those last approved.
    pub delegation: Vec<DelegationRules>,
}

static DRAWING: OnceLock<&Drawing> = OnceLock::new();

pub fn draw_with(drawing: &'static Drawing) {
    DRAWING.set(drawing).ok();
}

fn drawing() -> Result<&'static Drawing, String> {
    DRAWING.get().copied().ok_or_else(|| "this program cannot read the user's rules".to_owned())
}

fn standing(places: &Places, root: &Path) -> Result<Standing, String> {
    gate::caught(|| (drawing()?.standing)(places, root)).flatten()
}

struct Book {
    places: Places,
    root: PathBuf,
    session: Option<RulesFile>,
}

/// It reads nothing until it is asked. A person is bound by none of it.
pub(crate) fn rulebook(caller: &Caller<'_>, places: &Places, root: &Path) -> Option<Arc<dyn Rulebook>> {
    let session = caller.session.map(|id| RulesFile::new(places, caller.agent, id, root));
    let book = Book { places: places.clone(), root: root.to_owned(), session };
    (!caller.by_person).then(|| Arc::new(book) as _)
}

impl Book {
    /// The stored rules, if there is a session and they have been drawn.
    fn stored(&self) -> Result<Option<Vec<MissionRule>>, String> {
        self.session.as_ref().map_or(Ok(None), RulesFile::enforced).map_err(|error| match error {
            Error::Io { .. } => format!("{error}; the user can mend that with `groundstop repair`"),
            _ => error.to_string(),
        })
    }
}

impl Rulebook for Book {
    fn on_commands(&self) -> Result<Vec<MissionRule>, String> {
        self.stored()?.map_or_else(|| Ok((drawing()?.mission)(&self.places, &self.root)?.rules), Ok)
    }

    fn on_paths(&self) -> Result<Vec<MissionRule>, String> {
        let mut rules = self.users_on_paths()?;
        // It is not kept with the session, where a prompt could lift it.
        rules.extend(Enclosure::find().map_or(Ok(None), Enclosure::rule)?);
        Ok(rules)
    }
}

impl Book {
    fn users_on_paths(&self) -> Result<Vec<MissionRule>, String> {
        /// Without a session, the rules stay as this process first found them.
        static FIRST: Mutex<Option<(PathBuf, Vec<MissionRule>)>> = Mutex::new(None);
        if let Some(rules) = self.stored()? {
            return Ok(rules);
        }
        let Some(file) = &self.session else {
            let mut first = FIRST.lock().map_err(|error| error.to_string())?;
            if let Some((_, rules)) = first.as_ref().filter(|(root, _)| *root == self.root) {
                return Ok(rules.clone());
            }
            let mut rules = standing(&self.places, &self.root)?.rules;
            rules.retain(|rule| rule.kind.is_enforced());
            return Ok(first.insert((self.root.clone(), rules)).1.clone());
        };
        // No hook saw the session begin. This is the first change that it makes, so the files are still the user's.
        let drawn = standing(&self.places, &self.root);
        let all = file.update(&self.places, |all| take_in(all, drawn.clone())).or_else(|_| {
            let mut all = file.read()?;
            take_in(&mut all, drawn);
            Ok::<_, Error>(all)
        });
        all.map_err(|error| error.to_string())?.enforced()
    }
}

fn file_of(rule: &MissionRule) -> Option<&str> {
    match &rule.source {
        RuleSource::File { path, .. } => Some(path),
        RuleSource::Prompt { .. } => None,
    }
}

/// Adds what the files say now. What they used to enforce stays, because it may be the agent that has changed them.
fn take_in(all: &mut SessionRules, drawn: Result<Standing, String>) {
    all.fault = drawn.as_ref().err().cloned();
    let Ok(Standing { mission, rules, delegation }) = drawn else { return };
    all.delegation.retain(|known| !delegation.contains(known));
    all.delegation.extend(delegation);
    all.mission = mission.or(all.mission.take());
    all.rules.retain(|rule| rule.kind.is_enforced() || file_of(rule).is_none());
    let identity = |rule: &MissionRule| (file_of(rule).map(str::to_owned), rule.text.clone(), discriminant(&rule.kind));
    let known: std::collections::HashSet<_> = all.rules.iter().map(identity).collect();
    all.rules.extend(rules.into_iter().filter(|rule| !known.contains(&identity(rule))));
}

/// Tells the workspace's sessions that the mission has changed. Only a person's word takes any of it away from them.
pub fn tell_sessions(places: &Places, root: &Path, by: Option<&Person>) -> Result<(), Error> {
    let files = RulesFile::all_in(places, root);
    if files.is_empty() {
        return Ok(());
    }
    let drawn = standing(places, root);
    let update = |all: &mut SessionRules| {
        if by.is_some() {
            all.mission = None;
            all.delegation.clear();
            all.rules.retain(|rule| !file_of(rule).is_some_and(|file| file.starts_with(MISSION_FILE)));
        }
        take_in(all, drawn.clone());
    };
    files.iter().map(|file| file.update(places, update).map(drop)).fold(Ok(()), Result::and)
}

/// Puts a person's decision about a mission on the record, and then carries it out with `act`.
pub fn on_the_record<T, E: From<String>>(
    person: &Person,
    root: &Path,
    text: &str,
    act: impl FnOnce(RecordId) -> Result<T, E>,
) -> Result<T, E> {
    let id = open_record(person, root, text)?;
    let done = act(id);
    close_record(id, None, Outcome::Exit(done.is_err().into())).ok();
    done
}

/// Records what a person is about to have done. It must not be done if this fails.
pub fn open_record(_: &Person, root: &Path, text: &str) -> Result<RecordId, String> {
    let workspace = Workspace { root: root.to_owned(), added: Vec::new() };
    let caller = Caller { workspace: Some(&workspace), by_person: true, ..Caller::new("person", Layer::Cli) };
    let admission = gate::announce(&caller, text);
    if admission.is_blocked() { Err(admission.refusal().to_string()) } else { Ok(admission.record_id()) }
}

pub fn close_record(id: RecordId, run: Option<Ran>, outcome: Outcome) -> std::io::Result<()> {
    let mut events = run.map(Event::Run).into_iter().chain([Event::Outcome(outcome)]);
    events.try_for_each(|event| gate::add_to_record(id, None, event))
}
