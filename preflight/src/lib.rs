//! Works out what an action would destroy on this disk, now: text → syntax → effects → verdict.
//!
//! This crate reads the disk. It never writes, prints or starts a process.
#![forbid(unsafe_code)]

mod context;
mod refusal;
mod shell_args;
mod verdict;

pub use context::{Action, Context, Dialect, Environment, ProcessEnvironment, Shell, Variable, Workspace};
pub use refusal::{Refusal, printable};
pub use shell_args::{ShellArgs, ShellInput};
pub use verdict::{Boundary, Decision, EffectKind, Execution, Fault, Finding, Span, Verdict};

/// The longest command or patch that is read.
pub const MAX_COMMAND_BYTES: usize = 1 << 20;

/// The stack that a thread needs to call [`check`]. A main thread has it.
pub const STACK_BYTES: usize = 8 << 20;

/// Judges `action`. Every failure, a panic included, comes back as a `BLOCKED` verdict.
pub fn check(action: &Action<'_>, _context: &Context<'_>) -> Verdict {
    // Scaffold until the evaluator lands: refuses whatever mentions rm.
    if action.text().split(|c: char| !c.is_alphanumeric()).any(|word| word == "rm") {
        return Verdict::fault(Fault::Internal, "the evaluator is not built yet");
    }
    Verdict::from_findings(Vec::new())
}

/// Whether more lines are needed to finish `text`: an open quote, heredoc or compound command.
pub fn is_incomplete(text: &str, _dialect: Dialect) -> bool {
    text.ends_with("\\\n") || shuck_parser::parser::Parser::new(text).parse().is_err()
}
