//! `groundstop mcp`.

use std::process::ExitCode;

use super::report;

#[derive(clap::Args)]
pub struct Args {
    /// Act for the server, inside the caller's sandbox
    #[arg(long, hide = true)]
    worker: bool,
}

pub fn run(args: &Args) -> ExitCode {
    let served = if args.worker { groundstop_mcp::worker::main() } else { groundstop_mcp::serve() };
    served.inspect_err(|error| report::note(&error.to_string())).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
