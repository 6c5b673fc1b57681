//! The process outside the sandbox: reads requests on standard input and answers on standard output.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use groundstop_evidence::{Approvals, Claim, Entry, Event, Leave, Log, Places};
use rustix::event::PollFlags;
use rustix::process::{Pid, test_kill_process};
use serde::de::IgnoredAny;

use super::admit::Admitter;
use super::keeper::Release;
use super::saving::Saving;
use super::{Channel, Envelope, MAX_MESSAGE_BYTES, RELEASED, Reply, Request, wait_for};
use crate::saves::Errand;

/// How often an idle server looks whether its agent is still there.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// When a channel without a server counts as left over from a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

struct Server<'a> {
    log: Log,
    approvals: Approvals,
    admitter: Admitter<'a>,
    saving: Saving<'a>,
    released: BufReader<File>,
    partial_release: Vec<u8>,
    owner: Option<Pid>,
}

/// Serves one session until it ends, or its agent does.
pub fn serve(agent: &str, session: &str) -> io::Result<()> {
    let places = Places::find().map_err(io::Error::other)?;
    let channel = Channel::new(&places, agent, session);
    let released = File::open(channel.folder.join(RELEASED))?;
    // Hooks run at the same time, so each may have started a server.
    if released.try_lock().is_err() {
        return Ok(());
    }
    if let Some(channels) = channel.folder.parent() {
        sweep(channels);
    }
    let mut server = Server {
        log: Log::new(&places),
        approvals: Approvals::new(&places),
        admitter: Admitter::new(agent, session),
        saving: Saving::new(&places, agent, session),
        released: BufReader::new(released),
        partial_release: Vec::new(),
        owner: None,
    };
    let mut requests = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut replies = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut line = Vec::new();
    // Once a file of the channel has been removed, a new server is needed for the one that takes its place.
    let is_there = |file: &File| file.metadata().is_ok_and(|file| file.nlink() > 0);
    while is_there(server.released.get_ref()) {
        let room = MAX_MESSAGE_BYTES - line.len();
        match requests.by_ref().take(room as u64).read_until(b'\n', &mut line) {
            Ok(0) if room > 0 => break,
            // A line that is too long is cut into pieces, none of which is a request.
            Ok(_) => {
                if let Some(reply) = server.answer(&std::mem::take(&mut line)) {
                    // The FIFO is full only if nobody is waiting for an answer.
                    replies.write_all(reply.as_bytes()).ok();
                }
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) if server.is_orphan() => return channel.close(),
            Err(_) if !is_there(requests.get_ref()) || !is_there(&replies) => break,
            Err(_) => wait_for(requests.get_ref(), PollFlags::IN, WATCH_INTERVAL)?,
        }
    }
    Ok(())
}

impl Server<'_> {
    fn answer(&mut self, line: &[u8]) -> Option<String> {
        let (nonce, body) = match serde_json::from_slice::<Envelope<Request<Entry, Errand>>>(line) {
            Ok(Envelope { nonce, body: Request::Append(entry) }) => (nonce, self.append(entry, line.len())),
            Ok(Envelope { nonce, body: Request::Save(errand) }) => (nonce, self.save(&errand)),
            Ok(Envelope { nonce, body: Request::Claim(claim) }) => (nonce, self.claim(&claim)),
            Err(_) => {
                let nonce = serde_json::from_slice::<Envelope<IgnoredAny>>(line).ok()?.nonce;
                (nonce, Err("it does not know this request; restart the agent after an upgrade".to_owned()))
            }
        };
        serde_json::to_string(&Envelope { nonce, body }).ok().map(|reply| format!("\n{reply}\n"))
    }

    fn append(&mut self, entry: Entry, bytes: usize) -> Reply {
        self.read_releases();
        if let Event::Allowed(Leave::Once(grant)) = &entry.event
            && !(self.approvals.live().contains(grant)
                && self.approvals.user(grant.approval.id).is_ok_and(|user| user == Some(entry.id)))
        {
            return Err("this command has no such approval".to_owned());
        }
        let entry = self.admitter.admit(entry, bytes)?;
        match entry.event {
            Event::Outcome(_) => self.saving.finish(entry.id),
            Event::Decision(_) => self.saving.start(entry.id),
            _ => {}
        }
        self.log.append(&entry).map_err(|error| error.to_string())
    }

    fn save(&mut self, errand: &Errand) -> Reply {
        self.read_releases();
        self.saving.save(self.admitter.running(errand.id)?, errand)
    }

    /// A sender can only use up what the user has granted. Whether it fits the command is for the shim to say.
    fn claim(&mut self, Claim { approval, record, call_id }: &Claim) -> Reply {
        self.read_releases();
        self.admitter.running(*record).map(drop).or_else(|_| self.admitter.expected(*record, call_id.as_deref()))?;
        let is_granted = self.approvals.live().iter().any(|grant| grant.approval.id == *approval);
        let is_ours = is_granted && self.approvals.claim(*approval, *record).map_err(|error| error.to_string())?;
        is_ours.then_some(()).ok_or_else(|| "there is no such approval left".to_owned())
    }

    fn read_releases(&mut self) {
        while self.released.read_until(b'\n', &mut self.partial_release).is_ok()
            && self.partial_release.ends_with(b"\n")
        {
            let line = std::mem::take(&mut self.partial_release);
            if let Some(Release { id, owner }) = Release::parse(&String::from_utf8_lossy(&line)) {
                self.admitter.expect(id);
                self.owner = i32::try_from(owner).ok().and_then(Pid::from_raw);
            }
        }
    }

    fn is_orphan(&mut self) -> bool {
        self.read_releases();
        self.owner.is_some_and(|owner| test_kill_process(owner) == Err(rustix::io::Errno::SRCH))
    }
}

fn sweep(channels: &Path) {
    for folder in fs::read_dir(channels).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(released) = File::open(folder.join(RELEASED)) else { continue };
        let age = released.metadata().and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(ABANDONED_AFTER) && released.try_lock().is_ok() {
            fs::remove_dir_all(folder).ok();
        }
    }
}
