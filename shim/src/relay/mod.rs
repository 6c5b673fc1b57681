//! Carries entries and saves from a shim inside an agent's sandbox to the state folder outside it.
//!
//! In the sandbox the state folder is read-only and sockets are refused, but a FIFO that exists can be opened. So the
//! hook keeps a server for each session, with two FIFOs. Senders take turns by locking the folder. Each writes one
//! line of JSON and waits for the line that answers it.

mod admit;
mod keeper;
mod saving;
mod sender;
mod server;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use groundstop_evidence::{Claim, Places, RecordId, Session};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

pub use server::serve;

/// A command of the largest size, with every byte escaped, and its findings.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;

const FOLDER: &str = "relay";
pub(crate) const REQUESTS: &str = "requests";
pub(crate) const REPLIES: &str = "replies";
/// The hook's list of the calls that it let through. A sandbox cannot write it, so the server can believe it.
const RELEASED: &str = "released";

/// One session's way to the log.
#[derive(Debug, Clone)]
pub struct Channel {
    agent: String,
    session: String,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope<T> {
    /// Tells the answer from one that an earlier sender left unread.
    pub nonce: RecordId,
    pub body: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request<E, S> {
    Append(E),
    Save(S),
    Claim(Claim),
}

type Reply = Result<(), String>;

impl Channel {
    pub fn new(places: &Places, agent: &str, session: &str) -> Self {
        let folder = places.state_dir.join(FOLDER).join(Session::key(agent, session));
        Self { agent: agent.to_owned(), session: session.to_owned(), folder }
    }

    /// Two FIFOs in `folder`, for a server of another kind.
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { agent: String::new(), session: String::new(), folder }
    }

    /// Never blocks, in opening or in use.
    fn open(&self, fifo: &str, options: &mut OpenOptions) -> io::Result<File> {
        options.custom_flags(libc::O_NONBLOCK).open(self.folder.join(fifo))
    }
}

/// Returns when `file` may be ready, or after `patience`.
fn wait_for(file: &File, readiness: PollFlags, patience: Duration) -> io::Result<()> {
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(file, readiness)], Some(&patience)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
