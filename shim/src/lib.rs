//! The one guarded way to run a command.

mod execute;
pub mod gate;
mod origin;
pub mod shell;
#[doc(hidden)]
pub mod sys;
