//! `groundstop hook AGENT`, and the relay that it starts.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use groundstop_agents::codex;
use groundstop_shim::{hook, relay};

use super::report;

#[derive(Clone, Copy, ValueEnum)]
pub enum Agent {
    Codex,
}

#[derive(clap::Args)]
pub struct Args {
    agent: Agent,
}

#[derive(clap::Args)]
pub struct RelayArgs {
    agent: String,
    session: String,
}

impl Args {
    /// The hook runs before every command, so it is recognised without building the whole command line's parser.
    pub fn of_this_process() -> Option<Self> {
        let mut args = std::env::args_os().skip(1);
        let agent = args.next().filter(|first| first == "hook").and(args.next()).filter(|_| args.len() == 0)?;
        Some(Self { agent: Agent::from_str(agent.to_str()?, false).ok()? })
    }
}

pub fn run(args: &Args) -> ExitCode {
    let denial = match args.agent {
        Agent::Codex => hook::answer::<codex::Hooks>(io::stdin().lock()),
    };
    let Some(denial) = denial else { return ExitCode::SUCCESS };
    if writeln!(io::stdout(), "{}", denial.answer).is_ok() && !denial.by_exit_status {
        return ExitCode::SUCCESS;
    }
    writeln!(io::stderr(), "{}", denial.reason).ok();
    ExitCode::from(2)
}

pub fn serve_relay(args: &RelayArgs) -> ExitCode {
    relay::serve(&args.agent, &args.session).map_or_else(
        |error| {
            report::note(&format!("only the hook can start the relay: {error}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
