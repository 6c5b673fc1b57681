//! The hook's, the shim's and the backstop's way to the `groundstop run` that they are part of.
//!
//! That process is outside the agent's sandbox. It notes all that it is asked, and alone knows a contract's hosts and
//! secrets. Outside a run, all that this costs is a look at one variable.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use groundstop_agents::hook::{Call, Tool};
use groundstop_agents::route::{RUN_VARIABLE, WRAPPER_START};
use groundstop_evidence::RawPath;
use groundstop_policies::{MissionRule, PathSet, RuleKind, RuleSource};
use groundstop_preflight::{Verdict, printable};
use serde::{Deserialize, Serialize};

use crate::relay::{Channel, Envelope, REPLIES, REQUESTS};
use crate::shell::say;
use crate::sys;

/// Set if a contract binds the run.
const BOUND_VARIABLE: &str = "GROUNDSTOP_BOUND";
/// The contract's rule about writing. It lasts only as long as the run, so it needs no version.
const RULE_FILE: &str = "rule.json";

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// The hook is live.
    Hooked,
    /// The hook is about to let a command run.
    Command(String),
    /// It is about to let a patch change these.
    Patch {
        call: Option<String>,
        paths: Vec<RawPath>,
    },
    /// The shim is about to start a command with these variables.
    Begin {
        command: String,
        variables: Vec<(String, String)>,
    },
    End,
    /// The program with this executable has started.
    Program(RawPath),
    /// `spelt` is the name by which it came to the file.
    Read {
        path: RawPath,
        spelt: RawPath,
        program: RawPath,
    },
    Wrote {
        path: RawPath,
        is_dir: bool,
        is_new: bool,
    },
    /// A program has begun to listen there, with the socket that has this inode.
    Listens(Endpoint, u64),
    Reach(Endpoint),
    /// What this program does cannot be seen.
    Unseen(RawPath),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Endpoint {
    Stream(SocketAddr),
    /// Programs also connect such a socket only to learn of a route, and send nothing.
    Datagram {
        to: SocketAddr,
        sends: bool,
    },
    Path(RawPath),
    Abstract(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Go,
    /// With what to tell the agent.
    Refuse(String),
    /// A connection fails as if nothing were there.
    Nobody,
    /// The program is to read this in the file's place.
    Instead {
        text: String,
        told: Option<String>,
    },
    /// The command is to run with these variables set or removed.
    Variables {
        changes: Vec<(String, Option<String>)>,
        told: Option<String>,
    },
}

pub struct Enclosure {
    folder: PathBuf,
    is_bound: bool,
}

pub(crate) fn is_bound() -> bool {
    Enclosure::find().is_some_and(Enclosure::is_bound)
}

impl Enclosure {
    /// Sets one up in an empty folder. `contract` is a name and the paths that may be written.
    pub fn make(folder: &Path, contract: Option<(&str, PathSet)>) -> io::Result<Self> {
        let enclosure = Self { folder: folder.to_owned(), is_bound: contract.is_some() };
        enclosure.fifos().iter().try_for_each(|fifo| sys::make_private_fifo(fifo))?;
        if let Some((name, writable)) = contract {
            let scope = if writable.paths.is_empty() { "nothing".to_owned() } else { format!("only {writable}") };
            let (text, source) = (format!("{name} may write {scope}"), RuleSource::File { path: name.into(), line: 1 });
            let rule = MissionRule::new(text, source, RuleKind::OutsideContract(writable));
            fs::write(folder.join(RULE_FILE), serde_json::to_vec(&rule)?)?;
        }
        Ok(enclosure)
    }

    /// What the hook and the shim find it by.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        let bound = if self.is_bound { "1" } else { "" };
        [(RUN_VARIABLE, self.folder.to_string_lossy().into_owned()), (BOUND_VARIABLE, bound.to_owned())]
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For questions, and for replies.
    pub fn fifos(&self) -> [PathBuf; 2] {
        [REQUESTS, REPLIES].map(|name| self.folder.join(name))
    }

    /// What to write back, if `line` is a question.
    pub fn answer(line: &[u8], reply: impl FnOnce(Question) -> Reply) -> Option<String> {
        let Envelope::<Question> { nonce, body } = serde_json::from_slice(line).ok()?;
        serde_json::to_string(&Envelope { nonce, body: reply(body) }).ok().map(|reply| format!("\n{reply}\n"))
    }

    pub(crate) fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Enclosure>> = OnceLock::new();
        let is_bound = || env::var_os(BOUND_VARIABLE).is_some_and(|value| !value.is_empty());
        FOUND.get_or_init(|| Some(Self { folder: env::var_os(RUN_VARIABLE)?.into(), is_bound: is_bound() })).as_ref()
    }

    pub(crate) fn is_bound(&self) -> bool {
        self.is_bound
    }

    pub(crate) fn rule(&self) -> Result<Option<MissionRule>, String> {
        let read = || Ok(serde_json::from_slice(&fs::read(self.folder.join(RULE_FILE))?)?);
        self.is_bound.then(read).transpose().map_err(|error: io::Error| format!("the run's contract is gone: {error}"))
    }

    pub(crate) fn ask(&self, question: &Question) -> io::Result<Reply> {
        let silent = |error| io::Error::other(format!("`groundstop run` does not answer: {error}"));
        Channel::at(self.folder.clone()).exchange(question).map_err(silent)
    }

    /// Tells of a call that the hook has been given. The error is why it must not run.
    pub(crate) fn announce(&self, call: &Call<'_>, judge: impl FnOnce() -> Verdict) -> Result<(), String> {
        let question = match call.tool {
            Tool::Shell(_) if call.text.starts_with(WRAPPER_START) => {
                return Err(format!("a command that starts with {WRAPPER_START} would miss the shim"));
            }
            Tool::Shell(_) => Question::Command(call.text.to_owned()),
            _ if judge().is_blocked() => return Ok(()),
            _ => Question::Patch { call: call.id.map(str::to_owned), paths: patched(call).map(RawPath).collect() },
        };
        match self.ask(&question).map_err(|error| error.to_string())? {
            Reply::Refuse(cause) => Err(cause),
            _ => Ok(()),
        }
    }

    /// Calls `run` with the variables that the command is to have. This process must have no other thread yet.
    pub(crate) fn around(&self, argv: &[OsString], run: impl FnOnce() -> io::Result<i32>) -> io::Result<i32> {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let variables = env::vars_os().map(|(name, value)| (text(&name), text(&value))).collect();
        let (changes, told) =
            match self.ask(&Question::Begin { command: argv.last().map(text).unwrap_or_default(), variables })? {
                Reply::Variables { changes, told } => (changes, told),
                Reply::Refuse(cause) => return Err(io::Error::other(cause)),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            };
        changes.iter().for_each(|(name, value)| sys::set_variable(name, value.as_deref()));
        told.as_deref().into_iter().for_each(tell);
        let ran = run();
        // Many programs do not show why a proxy has refused them.
        if let Ok(Reply::Refuse(told)) = self.ask(&Question::End) {
            tell(&told);
        }
        ran
    }
}

/// Says it on the command's standard error.
pub(crate) fn tell(text: &str) {
    text.lines().for_each(|line| say(printable(line)));
}

/// The files that a patch names.
fn patched<'a>(call: &'a Call<'a>) -> impl Iterator<Item = PathBuf> {
    let headers = call.text.lines().filter_map(|line| line.trim_start().strip_prefix("*** ")?.split_once(':'));
    let named = headers.filter(|(verb, _)| ["Add File", "Delete File", "Update File", "Move to"].contains(verb));
    named.map(|(_, path)| call.cwd.join(path.trim()))
}
