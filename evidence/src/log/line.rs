//! One line of the log: `{"v":1,"seq":7,"prev":"…","digest":"…",` and then `"salt":"…","entry":{…}}`.
//!
//! `digest` is the SHA-256 of the second part, the content. The next line's `prev` is the SHA-256 of the first part,
//! the seal. So content can be erased with the chain left whole, and its salt goes with it, so it cannot be guessed.

use std::ops::Range;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::{Entry, RecordId};

/// Room for the longest command with every byte escaped, and its findings.
pub const MAX_BYTES: usize = 16 << 20;

/// SHA-256 in hexadecimal.
pub type Hash = [u8; 64];

/// The first line's `prev`.
pub const NO_HASH: Hash = [b'0'; 64];

pub fn hash(bytes: &[u8]) -> Hash {
    let mut hex = NO_HASH;
    // It fails only for a wrong length.
    hex::encode_to_slice(Sha256::digest(bytes), &mut hex).ok();
    hex
}

const ERASED: &[u8] = br#""erased":true"#;

/// What takes the place of `length` bytes of content.
pub fn erased(length: usize) -> Vec<u8> {
    let mut content = ERASED.to_vec();
    content.resize(length.saturating_sub(1), b' ');
    content.push(b'}');
    content
}

/// The line of `bytes` that holds the offset `at`.
pub fn around(bytes: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

/// An entry made ready before the lock is taken.
pub struct Content {
    bytes: Vec<u8>,
    digest: Hash,
}

impl Content {
    pub fn new(entry: &Entry) -> serde_json::Result<Self> {
        let mut bytes = format!(r#""salt":"{}","entry":"#, RecordId::random()).into_bytes();
        serde_json::to_writer(&mut bytes, entry)?;
        bytes.push(b'}');
        Ok(Self { digest: hash(&bytes), bytes })
    }

    /// The most that its line can take.
    pub fn line_bytes(&self) -> usize {
        self.bytes.len() + 200
    }

    /// The whole line, and the `prev` of the one after it.
    pub fn seal(&self, seq: u64, prev: &Hash) -> (Vec<u8>, Hash) {
        let start = format!(r#"{{"v":1,"seq":{seq},"prev":""#);
        let seal = [start.as_bytes(), prev, br#"","digest":""#, &self.digest, br#"","#].concat();
        ([&seal[..], &self.bytes, b"\n"].concat(), hash(&seal))
    }
}

pub struct Line<'a> {
    pub seq: u64,
    pub prev: &'a Hash,
    digest: &'a Hash,
    seal: &'a [u8],
    content: &'a [u8],
}

impl<'a> Line<'a> {
    /// The layout is fixed, so that no byte is outside the hashes.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = line.trim_ascii_end();
        let rest = line.strip_prefix(br#"{"v":1,"seq":"#)?;
        let (digits, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
        let (prev, rest) = rest.strip_prefix(br#","prev":""#)?.split_first_chunk()?;
        let (digest, rest) = rest.strip_prefix(br#"","digest":""#)?.split_first_chunk()?;
        let content = rest.strip_prefix(br#"","#)?;
        let seq = str::from_utf8(digits).ok()?.parse().ok().filter(|&seq| 0 < seq && seq < u64::MAX)?;
        Some(Self { seq, prev, digest, seal: &line[..line.len() - content.len()], content })
    }

    pub fn link(&self) -> Hash {
        hash(self.seal)
    }

    pub fn is_intact(&self) -> bool {
        hash(self.content) == *self.digest
    }

    pub fn is_erased(&self) -> bool {
        self.content.starts_with(ERASED) && self.content == erased(self.content.len())
    }

    pub fn content_range(&self) -> Range<usize> {
        self.seal.len()..self.seal.len() + self.content.len()
    }

    pub fn entry(&self) -> Option<RawEntry<'a>> {
        let salted = self.content.strip_prefix(br#""salt":""#)?.get(RecordId::DIGITS..)?;
        salted.strip_prefix(br#"","entry":"#)?.strip_suffix(b"}").map(RawEntry)
    }
}

/// An entry's JSON. Its id and kind can be had without parsing the rest.
#[derive(Clone, Copy)]
pub struct RawEntry<'a>(pub &'a [u8]);

impl<'a> RawEntry<'a> {
    pub fn id(self) -> Option<RecordId> {
        str::from_utf8(self.0.strip_prefix(br#"{"id":""#)?.get(..RecordId::DIGITS)?).ok()?.parse().ok()
    }

    pub fn kind(self) -> &'a [u8] {
        let event = self.0.get(1..).and_then(|rest| rest.get(memchr::memchr(b'{', rest)? + 2..)).unwrap_or_default();
        &event[..memchr::memchr(b'"', event).unwrap_or(0)]
    }

    pub fn time(self) -> Option<Timestamp> {
        let rest = self.0.get(br#"{"id":""#.len() + RecordId::DIGITS..)?.strip_prefix(br#"","time":""#)?;
        str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()?.parse().ok()
    }

    /// `None` for a damaged entry, or a kind that only a later release knows.
    pub fn parse(self) -> Option<Entry> {
        serde_json::from_slice(self.0).ok()
    }
}
