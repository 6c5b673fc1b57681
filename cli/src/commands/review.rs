//! `groundstop review`: starts the review page, and hands its links to the person at the terminal.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use groundstop_evidence::Places;
use groundstop_shim::approve::Person;
use rustix::event::{PollFd, PollFlags, poll};

use super::report;
use crate::review::{self, Access};

#[derive(clap::Args)]
#[command(after_help = "It shows a link at the terminal, and runs until Ctrl-C.

Examples:
  groundstop review
  groundstop review --port 7411")]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|_| {
        let person = Person::find()?;
        // Links go to the terminal itself, because standard output may be a file.
        let terminal = File::options().read(true).write(true).open("/dev/tty");
        let terminal = terminal.map_err(|_| "the review page needs a terminal to show its link on")?;
        // Keeps the secret out of core dumps, and the user's other processes out of this one's memory.
        #[cfg(target_os = "linux")]
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;

        let port = args.port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener.map_err(|error| format!("cannot listen on 127.0.0.1:{port}: {error}"))?;
        let access = Arc::new(Access::new(listener.local_addr()?, terminal.try_clone()?)?);
        access.invite()?;
        let inviter = Arc::clone(&access);
        thread::spawn(move || invite_at_enter(&terminal, &inviter));
        review::serve(listener, access, person, Places::find()?)?;
        Ok(ExitCode::SUCCESS)
    })
}

/// Until the terminal is gone.
fn invite_at_enter(mut terminal: &File, access: &Access) -> io::Result<()> {
    loop {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(terminal, PollFlags::IN)], None))?;
        // A job that reads in the background is stopped, and the page would stop with it.
        if rustix::termios::tcgetpgrp(terminal)? != rustix::process::getpgrp() {
            thread::sleep(Duration::from_millis(200));
        } else if terminal.read(&mut [0; 4096])? > 0 {
            access.invite()?;
        }
    }
}
