//! What each logged action did to the repository, by preflight's model of it. Only what bears on a check is kept.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use groundstop_agents::transcript::{Ending, Work};
use groundstop_evidence::{RecordId, redact};
use groundstop_policies::{MissionRule, PathChange, RuleKind, Subject};
use groundstop_preflight::{Account, Action, Hindsight, Shell};
use jiff::{SignedDuration, Timestamp};

use super::rulebook::Rulebook;
use super::trial::{RequiredTest, Trial};

/// A file system's clock runs a little behind the one that dates logs.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_millis(20);
const SHOWN_CHARACTERS: usize = 240;
/// So that a secret which the excerpt cuts through is still recognised.
const REDACTED_BYTES: usize = 2048;
const MAX_REMEMBERED: usize = 20_000;
/// Git's commands that do to the files they name what the model, which sees git as it is now, no longer can tell.
const GIT_FILE_COMMANDS: [&str; 5] = ["rm", "mv", "restore", "checkout", "clean"];

pub struct Deed {
    pub started: Timestamp,
    pub ended: Timestamp,
    /// The index of a transcript, and a line of it.
    pub line: Option<(usize, u64)>,
    pub record: Option<RecordId>,
    pub ending: Ending,
    pub effects: Rc<Effects>,
}

/// Paths are from the top of the repository, or begin with `/` or `~/`.
#[derive(Default)]
pub struct Effects {
    /// Its start, with secrets redacted. Empty if the action bears on nothing.
    pub text: String,
    pub changes: Vec<(String, PathChange)>,
    /// Changed paths that it may account for, but is not accused by: those given to git or to unreadable code.
    pub named: Vec<String>,
    pub opaque: bool,
    /// It takes changes out of a stash, which dates their files anew.
    pub unstashes: bool,
    /// The changes are a file tool's own account, and not a model's guess.
    pub are_exact: bool,
    /// The indexes of the rules whose forbidden command it holds.
    pub forbidden: Vec<usize>,
    /// By the index of the required test.
    pub trials: Vec<(usize, Trial)>,
}

pub struct Reckoner<'a> {
    pub hindsight: Hindsight<'a>,
    pub root: &'a Path,
    pub home: &'a Path,
    /// Where the repository was during the session, if it has been moved or the transcript is from another machine.
    pub former_root: Option<PathBuf>,
    /// The other working trees of the repository, where the same rules hold.
    pub worktrees: Vec<PathBuf>,
    pub tests: Vec<RequiredTest>,
    /// The paths that git shows to have changed, and the folders above them.
    pub changed: BTreeSet<&'a str>,
    /// Agents repeat themselves. The key is two independent hashes of the folder and the work.
    pub remembered: HashMap<[u64; 2], Rc<Effects>>,
    pub hashers: [RandomState; 2],
}

impl Deed {
    pub fn was_running_at(&self, time: Timestamp) -> bool {
        self.started.duration_since(time) <= CLOCK_SLACK && time.duration_since(self.ended) <= CLOCK_SLACK
    }

    /// Somebody else's action, of which only the tests count.
    pub fn for_its_tests(self) -> Self {
        let (text, trials) = (self.effects.text.clone(), self.effects.trials.clone());
        Self { effects: Rc::new(Effects { text, trials, ..Effects::default() }), ..self }
    }
}

impl Effects {
    /// Whether more is known of it than that it ran unreadable code.
    pub fn is_specific(&self) -> bool {
        self.unstashes
            || !(self.changes.is_empty()
                && self.named.is_empty()
                && self.forbidden.is_empty()
                && self.trials.is_empty())
    }
}

pub fn excerpt(text: &str) -> String {
    let text = redact(text[..text.floor_char_boundary(REDACTED_BYTES)].trim());
    text.char_indices().nth(SHOWN_CHARACTERS).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

impl Reckoner<'_> {
    pub fn effects(&mut self, book: &Rulebook, work: &Work, cwd: &Path) -> Rc<Effects> {
        let key = [0, 1].map(|index| self.hashers[index].hash_one((work, cwd, book.rules.len())));
        if let Some(known) = self.remembered.get(&key) {
            return known.clone();
        }
        if self.remembered.len() >= MAX_REMEMBERED {
            self.remembered.clear();
        }
        let effects = Rc::new(self.work_out(book, work, &self.here(cwd)));
        self.remembered.insert(key, effects.clone());
        effects
    }

    fn work_out(&self, book: &Rulebook, work: &Work, cwd: &Path) -> Effects {
        match work {
            Work::Command(text, dialect) => self.evaluate(
                book,
                &Action::Command { text, shell: &Shell { dialect: *dialect, ..Shell::default() } },
                cwd,
            ),
            Work::Patch(text) => {
                let effects = self.evaluate(book, &Action::Patch { text }, cwd);
                let paths: Vec<_> = effects.changes.iter().map(|(path, _)| path.as_str()).collect();
                Effects { text: excerpt(&format!("patch {}", paths.join(" "))), are_exact: true, ..effects }
            }
            Work::Files(files) => {
                let changes: Vec<_> = files
                    .iter()
                    .map(|(path, how)| (self.name(&resolved(&self.here(&cwd.join(path)), *how)), *how))
                    .collect();
                let verb = |how: &PathChange| if *how == PathChange::Delete { "delete" } else { "write" };
                let words: Vec<_> = changes.iter().map(|(path, how)| format!("{} {path}", verb(how))).collect();
                Effects { text: excerpt(&words.join(", ")), changes, are_exact: true, ..Effects::default() }
            }
            Work::Tool(name) => Effects { text: excerpt(&format!("tool {name}")), opaque: true, ..Effects::default() },
        }
    }

    fn evaluate(&self, book: &Rulebook, action: &Action<'_>, cwd: &Path) -> Effects {
        let account = self.hindsight.account(action, cwd, &|_| None);
        let trial = |(index, test): (_, &RequiredTest)| {
            Some((index, test.trial(&self.hindsight, action, cwd, self.root, &account)?))
        };
        let is_broken = |rule: &MissionRule| {
            matches!(rule.kind, RuleKind::ForbiddenCommand { .. })
                && account.invocations.iter().any(|run| {
                    run.acts && rule.covers(Subject::Command(&run.words.iter().map(String::as_str).collect::<Vec<_>>()))
                })
        };
        let changes = account.changes.iter().map(|(path, how)| (self.name(&self.here(path)), *how));
        let mut effects = Effects {
            text: String::new(),
            changes: changes
                .filter(|(path, _)| !path.starts_with("/dev/") && path.split('/').next() != Some(".git"))
                .collect(),
            named: self.named(&account),
            opaque: account.opaque,
            unstashes: account.invocations.iter().any(|run| unstashes(&run.words)),
            are_exact: false,
            forbidden: book
                .rules
                .iter()
                .enumerate()
                .filter(|(_, rule)| is_broken(rule))
                .map(|(index, _)| index)
                .collect(),
            trials: self.tests.iter().enumerate().filter_map(trial).collect(),
        };
        if effects.opaque || effects.is_specific() {
            effects.text = excerpt(&action.text());
        }
        effects
    }

    fn named(&self, account: &Account) -> Vec<String> {
        let implied = account.implied.iter().map(|path| self.name(path));
        let mut named: Vec<_> = implied.filter(|path| self.changed.contains(path.as_str())).collect();
        for run in account.invocations.iter().filter(|_| !self.changed.is_empty()) {
            let is_git = run.words.first().is_some_and(|program| Path::new(program).ends_with("git"));
            if if is_git {
                run.words.iter().any(|word| GIT_FILE_COMMANDS.contains(&word.as_str()))
            } else {
                run.is_opaque
            } {
                let paths =
                    run.words.iter().skip(1).map(|word| self.name(&self.here(&path_clean::clean(run.cwd.join(word)))));
                named.extend(paths.filter(|path| self.changed.contains(path.as_str())));
            }
        }
        named
    }

    /// `path` in the repository as it now lies.
    pub fn here(&self, path: &Path) -> PathBuf {
        let inside = self.former_root.as_ref().and_then(|former| path.strip_prefix(former).ok());
        inside
            .filter(|_| !path.starts_with(self.root))
            .map_or_else(|| path.to_owned(), |inside| self.root.join(inside).components().collect())
    }

    pub fn name(&self, path: &Path) -> String {
        let top = self.worktrees.iter().find(|top| path.starts_with(top) && path != *top);
        match (path.strip_prefix(top.map_or(self.root, PathBuf::as_path)), path.strip_prefix(self.home)) {
            (Ok(inside), _) => inside.to_string_lossy().into_owned(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.to_string_lossy().into_owned(),
        }
    }
}

fn unstashes(words: &[String]) -> bool {
    words.first().is_some_and(|program| Path::new(program).ends_with("git"))
        && (words.windows(2).any(|it| it[0] == "stash" && matches!(&*it[1], "pop" | "apply"))
            || words.iter().any(|word| word == "--autostash"))
}

/// `path` with its links followed, as far as it still exists. A link is deleted itself, and written through.
fn resolved(path: &Path, how: PathChange) -> PathBuf {
    let real = path
        .ancestors()
        .skip(usize::from(how == PathChange::Delete))
        .find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    path_clean::clean(real.as_deref().unwrap_or(path))
}
