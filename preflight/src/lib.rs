//! Works out what an action would destroy on this disk, now: text → syntax → effects → verdict.
//!
//! This crate reads the disk. It never writes, prints or starts a process.
#![forbid(unsafe_code)]

mod arg;
mod context;
mod disk;
mod effect;
mod eval;
pub mod file_name;
mod foresight;
mod judge;
mod languages;
mod limits;
mod needs;
mod outline;
mod patch;
mod pattern;
mod programs;
mod refusal;
mod repo;
mod shell_args;
mod syntax;
mod text;
mod verdict;
mod waiver;

use std::panic::{self, AssertUnwindSafe};

pub use context::{
    Action, Context, Dialect, Environment, ProcessEnvironment, SessionFacts, Shell, Variable, Workspace,
};
pub use effect::Change;
pub use eval::{Account, Hindsight, Invocation};
pub use foresight::{Arrangement, AtStake, Foresight};
pub use judge::{Actor, KEYS_FOLDER, Launch, Ruling, SAVED_FOLDER, SEALED_PREFIX, Touch, Watch, without_seals};
pub use judge::{CONTRACT_RULE, Ground, Surveyor, is_by_product, may_be_secret};
pub use limits::MAX_COMMAND_BYTES;
pub use needs::{Leeway, Need};
pub use outline::Outline;
pub use refusal::{Refusal, printable};
pub use repo::staged_entries;
pub use shell_args::{ShellArgs, ShellInput};
pub use syntax::is_incomplete;
pub use verdict::{Boundary, Decision, EffectKind, Execution, Fault, Finding, Span, Verdict};
pub use waiver::Extent;

use arg::{Arg, Spelling};
use eval::{Run, State, Write};

/// The stack that a thread needs to call [`check`]. A main thread has it.
pub const STACK_BYTES: usize = 8 << 20;

/// Judges `action`. Every failure, a panic included, comes back as a `BLOCKED` verdict.
pub fn check(action: &Action<'_>, context: &Context<'_>) -> Verdict {
    judged(action, context, false)
}

/// As [`check`], and says what to keep before the action runs.
pub fn check_to_run(action: &Action<'_>, context: &Context<'_>) -> Verdict {
    judged(action, context, true)
}

/// Tells the files whose content is not to be shown: credentials, keys and precious files.
pub fn confidential<'a>(context: &'a Context<'a>) -> impl Fn(&std::path::Path) -> bool {
    let judge = judge::Judge::new(context);
    move |path| judge.is_confidential(path)
}

/// The workspace's files that git could not give back, those of most value first.
pub fn irreplaceable(context: &Context<'_>) -> Vec<std::path::PathBuf> {
    judge::Judge::new(context).irreplaceable()
}

fn judged(action: &Action<'_>, context: &Context<'_>, will_run: bool) -> Verdict {
    let text = action.text();
    if text.len() > MAX_COMMAND_BYTES {
        return Verdict::fault(Fault::Limit, "it is longer than 1 MiB");
    }
    if text.contains('\0') && !matches!(action, Action::Patch { .. }) {
        return Verdict::fault(Fault::BadInput, "it holds a NUL byte");
    }
    let judged = panic::catch_unwind(AssertUnwindSafe(|| {
        eval::verdict(context, &text, will_run, |run, state, whole| evaluate(action, run, state, whole))
    }));
    judged.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Verdict::fault(Fault::Internal, format!("preflight panicked: {}", message.unwrap_or("no message")))
    })
}

fn evaluate(action: &Action<'_>, run: &mut Run<'_>, mut state: State, whole: &Spelling) {
    let arg = |text: &str| Arg::new(text, whole);
    match *action {
        Action::Command { shell, .. } => {
            run.start_shell(&mut state, shell);
            run.subshell(state, Run::evaluate_source);
        }
        Action::Script { path, shell } => {
            run.start_shell(&mut state, shell);
            run.subshell(state, |run, state| run.evaluate_given_script(state, &arg(path)));
        }
        Action::Patch { .. } => patch::apply(run, &mut state, whole),
        Action::Delete { path, recursive } => drop(run.delete(&mut state, &arg(path), recursive)),
        Action::Move { from, to } => patch::move_file(run, &mut state, &arg(from), &arg(to)),
        Action::Edit { path } => patch::write_file(run, &mut state, &arg(path), Write::Edit),
        Action::Read { path } => {
            let secret = run.secret_at(&mut state, &arg(path)).unwrap_or_default();
            run.expose(&state, &secret);
        }
        Action::Write { path, append } => {
            patch::write_file(run, &mut state, &arg(path), if append { Write::Append } else { Write::Overwrite })
        }
    }
}
