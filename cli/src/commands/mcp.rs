//! `groundstop mcp`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::report;

#[derive(clap::Args)]
pub struct Args {
    /// Act for the server, inside the caller's sandbox
    #[arg(long, hide = true)]
    worker: bool,
    /// Carry out one delegation for the server
    #[arg(long, hide = true)]
    delegation: bool,
    /// Serve a delegated worker the files in this brief
    #[arg(long, hide = true)]
    brief: Option<PathBuf>,
    /// Run this for the worker, under the backstop
    #[arg(last = true, hide = true, requires = "worker")]
    command: Option<OsString>,
}

pub fn run(args: &Args) -> ExitCode {
    if let Some(command) = &args.command {
        let ran = groundstop_mcp::worker::stand_in(command).inspect_err(|error| report::note(&error.to_string()));
        return ExitCode::from(ran.map_or(126, |code| code as u8));
    }
    let served = match &args.brief {
        Some(brief) => groundstop_mcp::packet::serve(brief),
        None if args.delegation => groundstop_mcp::delegate::main(),
        None if args.worker => groundstop_mcp::worker::main(),
        None => groundstop_mcp::serve(),
    };
    served.inspect_err(|error| report::note(&error.to_string())).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
