//! The end inside the sandbox.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::thread;
use std::time::{Duration, Instant};

use groundstop_evidence::{Claim, Entry, RecordId};
use rustix::event::PollFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Channel, Envelope, MAX_MESSAGE_BYTES, REPLIES, REQUESTS, Reply, Request, wait_for};
use crate::gate::Relay;
use crate::saves::Errand;

/// For the turn, the writing and the answer together. Longer than the log waits for its own lock.
const PATIENCE: Duration = Duration::from_secs(15);
const NOT_RUNNING: &str =
    "it is not running; the hook starts it with the agent's next command, if `groundstop doctor` passes";

impl Relay for Channel {
    fn send(&self, entry: &Entry) -> io::Result<()> {
        self.ask(&Request::Append(entry))
    }

    fn save(&self, errand: &Errand) -> io::Result<()> {
        self.ask(&Request::Save(errand))
    }

    fn claim(&self, claim: &Claim) -> io::Result<()> {
        self.ask(&Request::Claim(claim.clone()))
    }
}

impl Channel {
    fn ask(&self, request: &Request<&Entry, &Errand>) -> io::Result<()> {
        self.exchange(request).and_then(|reply: Reply| reply.map_err(io::Error::other)).map_err(|error| {
            let no_server = error.raw_os_error() == Some(libc::ENXIO)
                || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof);
            if no_server { io::Error::other(NOT_RUNNING) } else { error }
        })
    }

    pub(crate) fn exchange<R: DeserializeOwned>(&self, body: &impl Serialize) -> io::Result<R> {
        let deadline = Deadline(Instant::now() + PATIENCE);
        let nonce = RecordId::random();
        // The first newline ends whatever a sender that was killed left half written.
        let mut message = vec![b'\n'];
        serde_json::to_writer(&mut message, &Envelope { nonce, body })?;
        message.push(b'\n');
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(format!("the entry is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
        let _turn = self.take_turn(deadline)?;
        let requests = self.open(REQUESTS, File::options().write(true))?;
        let mut replies = BufReader::new(self.open(REPLIES, File::options().read(true))?);
        write_all(&requests, &message, deadline)?;
        loop {
            match serde_json::from_slice::<Envelope<R>>(&read_line(&mut replies, deadline)?) {
                Ok(reply) if reply.nonce == nonce => return Ok(reply.body),
                _ => drop(deadline.left()?),
            }
        }
    }

    /// The turn lasts until the file is closed, however the process ends.
    fn take_turn(&self, deadline: Deadline) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
        let mut pause = Duration::from_micros(50);
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => thread::sleep(pause.min(deadline.left()?)),
            }
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }
}

#[derive(Clone, Copy)]
struct Deadline(Instant);

impl Deadline {
    fn left(self) -> io::Result<Duration> {
        let late = || io::Error::new(ErrorKind::TimedOut, format!("it did not answer in {PATIENCE:?}"));
        self.0.checked_duration_since(Instant::now()).ok_or_else(late)
    }
}

fn write_all(mut fifo: &File, mut bytes: &[u8], deadline: Deadline) -> io::Result<()> {
    while !bytes.is_empty() {
        match fifo.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait_for(fifo, PollFlags::OUT, deadline.left()?)?,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn read_line(fifo: &mut BufReader<File>, deadline: Deadline) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    loop {
        match fifo.read_until(b'\n', &mut line) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(_) => return Ok(line),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                wait_for(fifo.get_ref(), PollFlags::IN, deadline.left()?)?;
            }
            Err(error) => return Err(error),
        }
    }
}
