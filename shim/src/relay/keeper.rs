//! The hook's part: keep a server running, and tell it which calls to expect.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, Stdio};
use std::{env, fmt};

use groundstop_evidence::RecordId;

use super::{Channel, RELEASED, REPLIES, REQUESTS};
use crate::sys;

/// A line of the [`RELEASED`] file.
pub(super) struct Release {
    pub id: RecordId,
    /// The agent's process, whose end is the session's.
    pub owner: u32,
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The first newline ends whatever a full disk or damage left half written.
        writeln!(out, "\n{} {}", self.id, self.owner)
    }
}

impl Release {
    pub fn parse(line: &str) -> Option<Self> {
        let (id, owner) = line.trim_end().split_once(' ')?;
        Some(Self { id: id.parse().ok()?, owner: owner.parse().ok()? })
    }
}

impl Channel {
    /// Makes the channel's files, unless they are there.
    pub fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        for fifo in [REQUESTS, REPLIES] {
            match sys::make_private_fifo(&self.folder.join(fifo)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        File::options().append(true).create(true).mode(0o600).open(self.folder.join(RELEASED)).map(drop)
    }

    /// Lets the shim report on a call, and starts the server if none runs. `NotFound` before [`Self::create`].
    pub fn expect(&self, call_id: &str) -> io::Result<()> {
        self.expect_record(RecordId::of_call(&self.agent, &self.session, call_id))
    }

    pub fn expect_record(&self, id: RecordId) -> io::Result<()> {
        let release = Release { id, owner: parent_id() };
        File::options().append(true).open(self.folder.join(RELEASED))?.write_all(release.to_string().as_bytes())?;
        match self.open(REQUESTS, File::options().write(true)) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => self.start_server(),
            opened => opened.map(drop),
        }
    }

    /// The server is handed its FIFOs open, so senders can write at once and the hook need not wait for it.
    fn start_server(&self) -> io::Result<()> {
        let both_ways = |fifo| self.open(fifo, File::options().read(true).write(true));
        Command::new(env::current_exe()?)
            .args(["relay", "--", &self.agent, &self.session])
            .stdin(both_ways(REQUESTS)?)
            .stdout(both_ways(REPLIES)?)
            .stderr(Stdio::null())
            .current_dir("/")
            .process_group(0)
            .spawn()
            .map(drop)
    }

    /// Removes the channel. The server notices, and ends.
    pub fn close(&self) -> io::Result<()> {
        let requests = self.open(REQUESTS, File::options().write(true));
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        requests.and_then(|mut requests| requests.write_all(b"\n")).ok();
        Ok(())
    }
}
