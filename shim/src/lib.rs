//! The one guarded way to run a command.

pub mod gate;
