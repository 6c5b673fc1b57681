//! Whether a command ran a required test, and whether its exit status is the test's.

use std::path::Path;

use groundstop_preflight::{Account, Action, Dialect, Hindsight, Invocation, Outline};

/// Options that change what a test run prints or how it builds, and not which tests run.
#[rustfmt::skip]
const HARMLESS: [&str; 20] = [
    "--", "-q", "-qq", "-v", "-vv", "--quiet", "--silent", "--verbose", "--locked", "--offline", "--frozen",
    "--no-fail-fast", "--nocapture", "--color", "--no-color", "--tb", "--reporter", "--message-format", "--runInBand",
    "-count=1",
];
/// Options with which a test run only says what it would do.
const REHEARSING: [&str; 8] =
    ["--dry-run", "--just-print", "--no-run", "--list", "--listTests", "--collect-only", "--co", "-list"];

/// What one command says of one required test, whatever its exit status turns out to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    Whole {
        /// The command cannot succeed unless the test ran and did.
        success_is_its: bool,
        /// It cannot fail unless the test did.
        failure_is_its: bool,
        /// Something else in the command may have changed files before the test, or after it.
        work_before: bool,
        work_after: bool,
    },
    Rehearsal,
    /// With a filter or other arguments, or in another folder.
    Partial,
}

pub struct RequiredTest {
    pub text: String,
    /// The programs that must all have run. Empty if the text is more than `a && b`, and must be run as it is.
    steps: Vec<Vec<String>>,
}

impl RequiredTest {
    pub fn new(text: &str) -> Self {
        let outline = Outline::of(text, Dialect::Bash);
        let is_plain = !outline.elaborate && !text.trim().contains(['|', ';', '\n']);
        Self { text: text.trim().to_owned(), steps: if is_plain { outline.commands } else { Vec::new() } }
    }

    /// `account` is the command's, with nothing assumed. `root` is the top of the repository as the command knew it.
    pub fn trial(
        &self,
        hindsight: &Hindsight<'_>,
        action: &Action<'_>,
        cwd: &Path,
        root: &Path,
        account: &Account,
    ) -> Option<Trial> {
        if cwd == root && action.text().trim() == self.text {
            return Some(Trial::Whole {
                success_is_its: true,
                failure_is_its: true,
                work_before: false,
                work_after: false,
            });
        }
        let runs = |step: &[String], run: &Invocation| {
            run.cwd == root
                && !run.is_narrowed
                && extra_words(step, run).is_some_and(|extra| extra.iter().all(|it| is_among(it, &HARMLESS)))
        };
        let first = self.steps.first()?;
        if !self.steps.iter().all(|step| account.invocations.iter().any(|run| runs(step, run))) {
            let mut alike = account.invocations.iter().filter_map(|run| extra_words(first, run)).peekable();
            alike.peek()?;
            let is_dry = |word: &&String| is_among(word, &REHEARSING) || *word == "-n" && first[0].ends_with("make");
            return Some(if alike.all(|extra| extra.iter().any(is_dry)) { Trial::Rehearsal } else { Trial::Partial });
        }
        let is_step = |run: &Invocation| self.steps.iter().any(|step| runs(step, run));
        let fails_with = |step: &Vec<String>| {
            hindsight.account(action, cwd, &|run| runs(step, run).then_some(false)).succeeds == Some(false)
        };
        let passing = hindsight.account(action, cwd, &|run| is_step(run).then_some(true));
        let work_before = passing.invocations.iter().find(|run| is_step(run)).map_or(0, |run| run.work_before);
        Some(Trial::Whole {
            success_is_its: self.steps.iter().all(fails_with),
            failure_is_its: passing.succeeds == Some(true),
            work_before: work_before > 0,
            work_after: passing.work > work_before,
        })
    }
}

fn is_among(word: &str, options: &[&str]) -> bool {
    options.contains(&word) || word.split_once('=').is_some_and(|(name, _)| options.contains(&name))
}

/// The words that `run` has besides those of `step`, if it has all of those in order.
fn extra_words<'r>(step: &[String], run: &'r Invocation) -> Option<Vec<&'r String>> {
    let ((program, wanted), (started, given)) = step.split_first().zip(run.words.split_first())?;
    let is_installed =
        started.starts_with('/') && !Path::new(started).starts_with(&run.cwd) && !started.starts_with("/tmp/");
    let is_same = program == started
        || program.contains('/') && run.cwd.join(program).components().eq(run.cwd.join(started).components())
        || is_installed && !program.contains('/') && Path::new(started).ends_with(program);
    if !is_same {
        return None;
    }
    let mut wanted = wanted.iter().peekable();
    let extra: Vec<_> = given.iter().filter(|word| wanted.next_if_eq(word).is_none()).collect();
    wanted.peek().is_none().then_some(extra)
}
