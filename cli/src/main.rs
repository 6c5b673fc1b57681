//! The `groundstop` command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A guard for coding agents.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
