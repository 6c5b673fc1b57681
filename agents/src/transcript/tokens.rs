//! What a transcript says of tokens, line by line. Repeats and copies are left in.

use std::io;
use std::ops::Add;

use super::{Event, Transcript};
use crate::{claude, codex};

/// A file's numbers have 64 bits, so no sum of them overflows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tokens {
    pub input: u128,
    /// Part of `input`.
    pub cached: u128,
    /// With reasoning.
    pub output: u128,
}

impl Tokens {
    pub fn total(self) -> u128 {
        self.input + self.output
    }

    /// What a counter has gained since `earlier`. `None` if any part of it fell.
    pub fn since(self, earlier: Self) -> Option<Self> {
        Some(Self {
            input: self.input.checked_sub(earlier.input)?,
            cached: self.cached.checked_sub(earlier.cached)?,
            output: self.output.checked_sub(earlier.output)?,
        })
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { input: self.input + more.input, cached: self.cached + more.cached, output: self.output + more.output }
    }
}

/// Whose history a line is, as far as its own file tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Own,
    Copied,
    /// The thread is a fork, and nothing marks where the copy ends.
    MaybeCopied,
    /// A subagent that shows no sign of being a fork. Some releases copied without one.
    LikelyOwn,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mark {
    /// One request. Lines with the same `key` tell of the same one, and the highest output is final.
    Request { key: String, used: Tokens, running: Option<Tokens>, is_copy: bool },
    /// The thread's running total, and the request that last raised it.
    Counter { total: Tokens, last: Option<Tokens>, origin: Origin },
    /// A turn began, perhaps in a new process.
    Turn,
    /// The model said or called something.
    Answer(Origin),
    /// The thread with this id was started.
    Subagent(String, Origin),
    /// Why the line could not be understood.
    Unreadable(String),
}

impl Transcript {
    /// Streams the whole file's marks to `each`.
    pub fn read_tokens(&self, each: impl FnMut(Event<Mark>)) -> io::Result<u64> {
        if self.agent == codex::AGENT {
            self.stream(&mut codex::rollout::Meter::new(self), Mark::Unreadable, each)
        } else {
            self.stream(&mut claude::tokens::Meter, Mark::Unreadable, each)
        }
    }
}
