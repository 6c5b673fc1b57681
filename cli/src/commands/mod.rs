//! One module for each subcommand.

pub mod allow;
pub mod check;
pub mod doctor;
pub mod forget;
pub mod hook;
pub mod install;
pub mod log;
pub mod mcp;
pub mod policy;
mod report;
pub mod show;
pub mod undo;
mod verify;
