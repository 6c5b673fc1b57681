//! A verdict in words, for an agent and for the person who reads over its shoulder.

use std::borrow::Cow;
use std::fmt;

use crate::Verdict;

/// Prints the verdict, the part at fault, what would be lost, one next step and the record's id.
pub struct Refusal<'a> {
    pub verdict: &'a Verdict,
    /// The text that the findings' spans point into.
    pub command: &'a str,
    pub id: Option<&'a str>,
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verdict { decision, execution, executed, findings, .. } = self.verdict;
        write!(out, "groundstop: {decision}, {execution} (executed: {executed})")?;
        findings.iter().try_for_each(|finding| write!(out, "\n{}", printable(&finding.reason)))?;
        self.id.map_or(Ok(()), |id| write!(out, "\nid: {id}"))
    }
}

/// `text` with every character that could steer a terminal, or hide from a reader, spelt out. Newlines too.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe.into()
}
