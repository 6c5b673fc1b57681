//! One module for each subcommand.

pub mod doctor;
pub mod hook;
pub mod install;
pub mod log;
pub mod mcp;
mod report;
pub mod show;
mod verify;
