//! What a command that has already run did, by the same model that foresees it. Nothing is judged.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use groundstop_policies::PathChange;

use super::{Detail, Run, State, Status};
use crate::arg::{Arg, Source, Spelling};
use crate::disk::{Disk, Entry, Kind, Origin};
use crate::effect::Effect;
use crate::judge::{Judge, Writer};
use crate::repo::Repos;
use crate::{Action, Context, Environment, MAX_COMMAND_BYTES, Variable, text};

const MAX_INVOCATIONS: usize = 2000;
/// The shell sets these itself.
const SHELLS_OWN: [&str; 4] = ["PWD", "OLDPWD", "IFS", "BASH_SOURCE"];
/// A command that sets one of these changes which tests run.
const NARROWING: [&str; 7] =
    ["PYTEST_ADDOPTS", "GOFLAGS", "MAKEFLAGS", "TESTS", "TEST", "SPEC_OPTS", "npm_config_ignore_scripts"];

/// Looks back at many actions in one workspace, and opens each repository only once.
pub struct Hindsight<'a> {
    context: &'a Context<'a>,
    repos: Rc<Repos>,
    disk: Disk,
}

#[derive(Debug, Default)]
pub struct Account {
    /// What it may have changed, with all that is under it.
    pub changes: Vec<(PathBuf, PathChange)>,
    /// What it would change if it ran now, as `git stash` would whatever is edited. That proves nothing of then.
    pub implied: Vec<PathBuf>,
    /// The programs that it may have started, in order.
    pub invocations: Vec<Invocation>,
    /// It ran code that cannot be read, and may have changed more.
    pub opaque: bool,
    /// Its exit status: zero, not zero, or `None` if that cannot be told.
    pub succeeds: Option<bool>,
    /// How many steps may have changed something.
    pub work: usize,
}

#[derive(Debug)]
pub struct Invocation {
    pub words: Vec<String>,
    pub cwd: PathBuf,
    /// The command set a variable that chooses among tests.
    pub is_narrowed: bool,
    /// It does more than print its help or say what it would do.
    pub acts: bool,
    /// What it does cannot be read.
    pub is_opaque: bool,
    /// The [`Account::work`] that came before it.
    pub work_before: usize,
}

/// What is taken to become of a program, which is then not looked into. `None` leaves it to the model.
pub type Assumption<'a> = &'a dyn Fn(&Invocation) -> Option<bool>;

pub(super) struct Notes<'a> {
    account: Account,
    assumed: Assumption<'a>,
}

/// The environment that a command had is not on record, so the variables that it reads may have held anything.
struct Unrecorded<'a> {
    text: &'a str,
    home: &'a Path,
}

impl Environment for Unrecorded<'_> {
    fn variable(&self, name: &str) -> Option<Variable> {
        let is_read = |(at, _): (usize, &str)| self.text[..at].trim_end_matches('{').ends_with('$');
        match name {
            "HOME" => Some(Variable::exported(self.home.to_string_lossy().into_owned())),
            _ if SHELLS_OWN.contains(&name) => None,
            _ => self.text.match_indices(name).any(is_read).then(|| Variable::exported(text::unknown())),
        }
    }
}

impl<'a> Hindsight<'a> {
    /// `gone` are files that were there for the actions, and are not now.
    pub fn new(context: &'a Context<'a>, gone: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut disk = Disk::default();
        for path in gone {
            let missing: Vec<_> = path.ancestors().take_while(|it| disk.kind(it).is_none()).collect();
            for at in missing.into_iter().rev() {
                let file =
                    Entry { origin: Origin::Real(path.clone()), ..Entry::new(Kind::File, Some(&text::unknown())) };
                disk.set(at, Some(if at == path { file } else { Entry::new(Kind::Dir, None) }));
            }
        }
        // What was made and removed again has left no trace.
        disk.may_have_more = true;
        Self { context, repos: Rc::default(), disk }
    }

    pub fn account(&self, action: &Action<'_>, cwd: &Path, assumed: Assumption<'_>) -> Account {
        let text = action.text();
        let unread = || Account { opaque: true, work: 1, ..Account::default() };
        if text.len() > MAX_COMMAND_BYTES {
            return unread();
        }
        let environment = Unrecorded { text: &text, home: self.context.home };
        let context = Context { cwd, environment: &environment, ..*self.context };
        let source = Rc::new(Source { text: (*text).into(), anchor: None, file: None, line: None, followed: false });
        let mut judge = Judge::new(&context);
        judge.repos = self.repos.clone();
        let attempt = |detail| {
            let mut run = Run::new(&context, &judge, source.clone(), detail);
            run.notes = Some(Notes { account: Account::default(), assumed });
            let mut state = State { disk: self.disk.clone(), ..run.first_state() };
            let status = match *action {
                Action::Command { shell, .. } => {
                    run.start_shell(&mut state, shell);
                    run.child(&mut state, Run::evaluate_source)
                }
                _ => {
                    crate::evaluate(action, &mut run, state, &Spelling::whole(source.clone()));
                    Status::Either
                }
            };
            (run.detail != Detail::Needed).then(|| run.into_account(status))
        };
        let worked_out = AssertUnwindSafe(|| attempt(Detail::NotYetSkipped).or_else(|| attempt(Detail::Full)));
        panic::catch_unwind(worked_out).ok().flatten().unwrap_or_else(unread)
    }
}

impl Run<'_> {
    fn into_account(self, status: Status) -> Account {
        let mut account = self.notes.map(|notes| notes.account).unwrap_or_default();
        account.work += usize::from(!self.changes.is_empty());
        account.implied = self.changes.into_iter().map(|change| change.path).collect();
        let mut seen = BTreeSet::new();
        account.changes.retain(|(path, how)| seen.insert((path.clone(), *how as u8)));
        Account { succeeds: status.decided().filter(|_| !self.halted), ..account }
    }

    pub fn is_looking_back(&self) -> bool {
        self.notes.is_some()
    }

    /// Notes an effect, in place of judging it.
    pub(super) fn look_back_at(&mut self, effect: &Effect<'_>) {
        if matches!(effect, Effect::Uncertain { .. }) && self.need_detail() {
            return;
        }
        let written = match (self.present_writer(), effect) {
            // Git keeps no folders.
            (Writer::Folders, _) => return,
            (Writer::Tool, _) | (Writer::Copier, Effect::Create { .. }) => PathChange::Write,
            _ => PathChange::DirectEdit,
        };
        let Some(Notes { account, .. }) = &mut self.notes else { return };
        let mut change = |path: &Path, how| account.changes.push((text::shown(&path.to_string_lossy()).into(), how));
        match *effect {
            Effect::Delete { path, .. } => change(path, PathChange::Delete),
            Effect::Overwrite { path, .. } | Effect::Edit { path, .. } | Effect::Create { path } => {
                change(path, written)
            }
            Effect::Permissions { path, .. } => change(path, PathChange::Write),
            Effect::Move { from, to } => {
                change(from, PathChange::Delete);
                change(to, written);
            }
            Effect::RunOpaque { .. } | Effect::Uncertain { .. } => {
                account.opaque = true;
                account.invocations.last_mut().into_iter().for_each(|last| last.is_opaque = true);
            }
            _ => return,
        }
        account.work += 1;
    }

    /// Notes that the program which has just started is not inert.
    pub(super) fn look_back_at_act(&mut self) {
        let last = self.notes.as_mut().and_then(|notes| notes.account.invocations.last_mut());
        last.filter(|_| self.visit.is_none()).into_iter().for_each(|last| last.acts = true);
    }

    /// Notes that a program starts, and gives its status if that is assumed.
    pub fn look_back_at_program(&mut self, state: &mut State, command: &[Arg]) -> Option<Status> {
        let work_before = self.notes.as_ref().filter(|_| self.visit.is_none())?.account.work;
        let invocation = Invocation {
            words: command.iter().map(|word| text::shown(&word.text)).collect(),
            cwd: text::shown(&self.cwd(state)).into(),
            is_narrowed: NARROWING.iter().any(|name| self.exported(state, name).is_some()),
            acts: false,
            is_opaque: false,
            work_before,
        };
        let Notes { account, assumed } = self.notes.as_mut()?;
        let succeeds = assumed(&invocation);
        if account.invocations.len() < MAX_INVOCATIONS {
            account.invocations.push(invocation);
        } else {
            account.opaque = true;
        }
        succeeds.inspect(|_| state.output.push(&text::unknown())).map(|succeeds| Some(succeeds).into())
    }
}
