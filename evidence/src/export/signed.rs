//! A signed file: JSON Lines whose first line says what it is, and whose last signs all the others.

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Key, Purpose, Signature};

pub const VERSION: u32 = 1;
/// Room for a record whose every layer saw the longest command.
const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LastLine {
    signature: Signature,
}

pub struct SignedWriter<'a> {
    out: &'a mut dyn Write,
    digest: Sha256,
}

impl<'a> SignedWriter<'a> {
    /// The first line must be an object with `"groundstop"`, the [`Purpose`], and `"v"`.
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, digest: Sha256::new() }
    }

    pub fn line(&mut self, json: &str) -> io::Result<()> {
        self.digest.update(json);
        self.digest.update("\n");
        writeln!(self.out, "{json}")
    }

    pub fn sign(self, key: &Key, purpose: Purpose) -> io::Result<()> {
        let signature = key.sign(purpose, &self.digest.finalize().into());
        writeln!(self.out, "{}", serde_json::to_string(&LastLine { signature })?)
    }
}

/// A file whose signature holds.
pub struct SignedFile {
    pub purpose: Purpose,
    pub first_line: Value,
    /// How many lines are between the first and the signature.
    pub other_lines: u64,
    pub key: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not an export or a report of Groundstop's")]
    Foreign,
    #[error("a newer release of Groundstop wrote it")]
    Newer,
    #[error("a line of it is longer than {} MiB", MAX_LINE_BYTES >> 20)]
    LineTooLong,
    #[error("it does not end in a signature, so it was cut off or added to")]
    Unsigned,
    #[error("its signature does not match, so it was changed after it was signed")]
    Changed,
}

impl SignedFile {
    /// Line endings, blank lines and a byte-order mark are not signed, since mail and editors change them.
    pub fn check(mut file: impl BufRead) -> Result<Self, Flaw> {
        let mut next_line = || loop {
            let mut line = Vec::new();
            match (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
                0 => return Ok(None),
                MAX_LINE_BYTES => return Err(Flaw::LineTooLong),
                _ => line.truncate(line.trim_ascii_end().len()),
            }
            if !line.is_empty() {
                return Ok(Some(line));
            }
        };
        let first = next_line()?.unwrap_or_default();
        let mut line = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first).to_vec();
        let first_line: Value = serde_json::from_slice(&line).map_err(|_| Flaw::Foreign)?;
        let purpose = Purpose::deserialize(&first_line["groundstop"]).map_err(|_| Flaw::Foreign)?;
        if first_line["v"].as_u64().ok_or(Flaw::Foreign)? > VERSION.into() {
            return Err(Flaw::Newer);
        }
        let (mut digest, mut signed_lines) = (Sha256::new(), 0);
        // A report is one JSON value, so its signature is its last field and not a line of its own.
        let field = memchr::memmem::rfind(&line, br#","signature":"#)
            .filter(|_| matches!(purpose, Purpose::Report | Purpose::Audit));
        let mut own_last_line = field.map(|at| [&b"{"[..], &line.split_off(at)[1..]].concat());
        line.extend(field.map(|_| b'}'));
        while let Some(next) = own_last_line.take().map_or_else(&mut next_line, |line| Ok(Some(line)))? {
            digest.update(std::mem::replace(&mut line, next));
            digest.update("\n");
            signed_lines += 1;
        }
        let LastLine { signature } = serde_json::from_slice(&line).map_err(|_| Flaw::Unsigned)?;
        if !signature.holds(purpose, &digest.finalize().into()) {
            return Err(Flaw::Changed);
        }
        Ok(Self { purpose, first_line, other_lines: signed_lines - 1, key: signature.key.to_ascii_lowercase() })
    }
}
