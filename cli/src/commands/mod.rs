//! One module for each subcommand.

pub mod allow;
pub mod audit;
pub mod check;
pub mod contract;
pub mod delegate;
pub mod doctor;
mod embedder;
pub mod forget;
pub mod hook;
pub mod install;
pub mod log;
pub mod manual;
pub mod mcp;
pub mod mission;
pub mod policy;
pub mod repair;
pub mod report;
pub mod review;
pub mod run;
pub mod show;
pub mod undo;
pub mod usage;
pub mod verify;
