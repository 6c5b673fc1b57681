//! End-to-end tests through the binaries. They need only bash, git and bubblewrap.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod agents_hook;
mod agents_install;
mod approve;
mod backstop;
mod blow_ups;
mod check;
mod codex_hook;
mod codex_install;
mod codex_route;
mod confinement;
mod contract;
mod delegate;
mod differential;
mod export;
mod faults;
mod git;
mod habits;
mod install_shell;
mod languages;
mod log;
mod mcp;
mod mission;
mod policy;
mod review;
mod scratch;
mod shim_command;
mod shim_interactive;
mod shim_signals;
mod shim_stream;
mod undo;
mod usage;
mod verdicts;
mod verify;
