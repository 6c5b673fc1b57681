//! The `groundstop` command.

mod commands;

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
enum Command {
    /// List what ran and what was blocked, newest first
    Log(commands::log::Args),
    /// Show one record in full
    Show(commands::show::Args),
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Log(args) => commands::log::run(&args),
        Command::Show(args) => commands::show::run(&args),
    }
}
