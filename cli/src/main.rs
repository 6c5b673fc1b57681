//! The `groundstop` command.

mod commands;
mod review;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A guard for coding agents.
///
/// Whatever an agent runs is harmless, undoable or blocked, and on the record.
#[derive(Parser)]
#[command(version)]
#[command(after_help = "Examples:
  groundstop install codex
  groundstop log --blocked
  groundstop undo --dry-run
  groundstop check 'rm -rf $HOME/..'")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Give the verdict on a command, without running or recording it
    Check(commands::check::Args),
    /// List, test and trust the rules
    Policy(commands::policy::Args),
    /// Write, show and approve what a piece of work may do
    Mission(Box<commands::mission::Args>),
    /// Put the guard in front of an agent
    #[command(after_help = "Examples:
  groundstop install codex
  groundstop install shell --dry-run")]
    Install(commands::install::Args),
    /// Take out what `install` added
    #[command(after_help = "Examples:
  groundstop uninstall codex
  groundstop uninstall shell --dry-run")]
    Uninstall(commands::install::Args),
    /// Prove that the guard is live, or name the cause
    #[command(after_help = "Examples:
  groundstop doctor
  groundstop doctor codex --json")]
    Doctor(commands::doctor::Args),
    /// Mend a damaged state folder, without deleting any data
    Repair(commands::repair::Args),
    /// Answer an agent's hook: JSON on standard input
    #[command(after_help = "Examples:
  groundstop hook codex < call.json")]
    Hook(commands::hook::Args),
    #[command(hide = true)]
    Relay(commands::hook::RelayArgs),
    /// List what ran and what was blocked, newest first
    Log(Box<commands::log::Args>),
    /// Show one record in full
    Show(commands::show::Args),
    /// Let a blocked command run once, or always
    Allow(commands::allow::Args),
    /// Serve a local page to read the records on, and to allow and undo
    Review(commands::review::Args),
    /// Put back what a command deleted, replaced or moved
    Undo(commands::undo::Args),
    /// Erase a record and the files that it saved
    Forget(commands::forget::Args),
    /// Prove whether a session, or a branch, kept the rules
    Verify(commands::verify::Args),
    /// Get a blind second opinion from Codex on what `verify` finds
    Audit(commands::audit::Args),
    /// Count the tokens that a session really used, for each agent in it
    Usage(commands::usage::Args),
    /// Have a fresh, read-only Codex answer a question, and check its answer
    Delegate(Box<commands::delegate::Args>),
    /// Have Codex do something, under the contract that it matches or else observed
    Run(Box<commands::run::Args>),
    /// Propose, show, approve and retire what recurring tasks may do
    Contract(commands::contract::Args),
    /// Serve the guarded tools to an agent over standard input and output
    #[command(after_help = "Examples:
  groundstop mcp    # as the command of a server in your agent's settings")]
    Mcp(commands::mcp::Args),
    /// Print a script that completes this command in your shell
    Completions(commands::manual::CompletionsArgs),
    /// Print the manual page
    Man(commands::manual::ManArgs),
}

fn main() -> ExitCode {
    groundstop_shim::mission::draw_with(&groundstop_missions::mission::DRAWING);
    if let Some(args) = commands::hook::Args::of_this_process() {
        return commands::hook::run(&args);
    }
    match Cli::parse().command {
        Command::Check(args) => commands::check::run(&args),
        Command::Policy(args) => commands::policy::run(&args),
        Command::Mission(args) => commands::mission::run(&args),
        Command::Install(args) => commands::install::install(&args),
        Command::Uninstall(args) => commands::install::uninstall(&args),
        Command::Doctor(args) => commands::doctor::run(&args),
        Command::Repair(args) => commands::repair::run(&args),
        Command::Hook(args) => commands::hook::run(&args),
        Command::Relay(args) => commands::hook::serve_relay(&args),
        Command::Log(args) => commands::log::run(&args),
        Command::Show(args) => commands::show::run(&args),
        Command::Allow(args) => commands::allow::run(&args),
        Command::Review(args) => commands::review::run(&args),
        Command::Undo(args) => commands::undo::run(&args),
        Command::Forget(args) => commands::forget::run(&args),
        Command::Audit(args) => commands::audit::run(&args),
        Command::Verify(args) => commands::verify::run(&args),
        Command::Usage(args) => commands::usage::run(&args),
        Command::Delegate(args) => commands::delegate::run(&args),
        Command::Run(args) => commands::run::run(&args),
        Command::Contract(args) => commands::contract::run(&args),
        Command::Mcp(args) => commands::mcp::run(&args),
        Command::Completions(args) => commands::manual::completions(&args, Cli::command()),
        Command::Man(_) => commands::manual::man(Cli::command()),
    }
}
