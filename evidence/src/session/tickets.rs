//! Joins the parts of one tool call where an agent does not give the call's id to every layer.
//!
//! The hook leaves a ticket with the call's text and id. The shim, or a later hook, claims it by the text.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::{Places, RecordId, session};

/// Each line is a verb, which carries the format's version, the text's digest and the call's id.
const LEFT: &str = "left/1";
const CLAIMED: &str = "claimed/1";
/// Hundreds of calls, and no call waits for its turn as long as that.
const SEARCHED_BYTES: u64 = 64 << 10;

/// One session's tickets. They expire with it.
pub struct Tickets(PathBuf);

#[derive(Debug, PartialEq, Eq)]
pub enum Ticket {
    /// The newest unclaimed call with this text.
    Call(String),
    /// No call has this text, and this was the last one.
    After(String),
}

impl Tickets {
    pub fn new(places: &Places, agent: &str, session: &str) -> Self {
        Self(session::path(places, agent, session).with_extension("calls"))
    }

    /// The session must have begun.
    pub fn leave(&self, text: &str, call: &str) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.0)?;
        file.write_all(line(LEFT, &digest(text), call).as_bytes())
    }

    /// In a sandbox the claim cannot be noted, so there two calls that run the same text at once get the same id.
    pub fn claim(&self, text: &str) -> Option<Ticket> {
        let writable = File::options().read(true).append(true).open(&self.0);
        let mut file = writable.or_else(|_| File::open(&self.0)).ok()?;
        file.lock().ok();
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(SEARCHED_BYTES))).ok()?;
        let mut tail = Vec::new();
        file.read_to_end(&mut tail).ok()?;
        let (tail, wanted) = (String::from_utf8_lossy(&tail), digest(text));
        let (mut claimed, mut last) = (Vec::new(), None);
        for (verb, digest, call) in tail.lines().rev().filter_map(fields) {
            match verb {
                CLAIMED if digest == wanted => claimed.push(call),
                LEFT if digest == wanted && !claimed.contains(&call) => {
                    file.write_all(line(CLAIMED, digest, call).as_bytes()).ok();
                    return Some(Ticket::Call(call.to_owned()));
                }
                LEFT => last = last.or(Some(call)),
                _ => {}
            }
        }
        last.map(|call| Ticket::After(call.to_owned()))
    }

    pub fn discard(&self) {
        fs::remove_file(&self.0).ok();
    }
}

fn digest(text: &str) -> String {
    RecordId::of_call("", "", text).to_string()
}

fn line(verb: &str, digest: &str, call: &str) -> String {
    // The first newline ends whatever a full disk left half written.
    format!("\n{verb} {digest} {call}\n")
}

fn fields(line: &str) -> Option<(&str, &str, &str)> {
    let mut fields = line.splitn(3, ' ');
    Some((fields.next()?, fields.next()?, fields.next()?))
}
