//! `groundstop hook AGENT`, and the relay that it starts.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::ValueEnum;
use groundstop_agents::client::Client;
use groundstop_agents::hook::Protocol;
use groundstop_agents::{claude, codex, cursor, gemini};
use groundstop_shim::{hook, relay};

use super::report;

#[derive(Clone, Copy, ValueEnum)]
pub enum Agent {
    Codex,
    Claude,
    Gemini,
    Cursor,
}

impl Agent {
    /// `None` for Codex, whose settings are of another kind.
    pub fn client(self, home: &Path) -> Option<Box<dyn Client>> {
        match self {
            Self::Codex => None,
            Self::Claude => Some(Box::new(claude::Claude::find(home))),
            Self::Gemini => Some(Box::new(gemini::Gemini::find(home))),
            Self::Cursor => Some(Box::new(cursor::Cursor::find(home))),
        }
    }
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
    match args.agent {
        Agent::Codex => answer::<codex::Hooks>(),
        Agent::Claude => answer::<claude::Hooks>(),
        Agent::Gemini => answer::<gemini::Hooks>(),
        Agent::Cursor => answer::<cursor::Hooks>(),
    }
}

fn answer<P: Protocol>() -> ExitCode {
    let go_on = |output: Option<&str>| {
        output.map(|output| writeln!(io::stdout(), "{output}"));
        ExitCode::SUCCESS
    };
    let denial = match hook::answer::<P>(io::stdin().lock(), groundstop_missions::verify::at_milestone) {
        Some(hook::Answer::Denial(denial)) => denial,
        Some(hook::Answer::Reply(reply)) => return go_on(Some(&reply)),
        None => return go_on(P::CONSENT),
    };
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
