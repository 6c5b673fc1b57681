//! The one guarded way to run a command.

pub mod admitted;
pub mod approve;
pub mod backstop;
pub mod enclosure;
mod execute;
pub mod gate;
pub mod hook;
pub mod mission;
mod origin;
pub mod relay;
pub mod saves;
pub mod shell;
#[doc(hidden)]
pub mod sys;
pub mod undo;
