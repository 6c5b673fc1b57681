//! One module for each subcommand.

pub mod log;
mod report;
pub mod show;
mod verify;
