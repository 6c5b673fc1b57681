//! A verdict in words, for an agent and for the person who reads over its shoulder.

use std::borrow::Cow;
use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::{Finding, Span, Verdict};

/// Prints the verdict, the part at fault, what would be lost, one next step and the record's id.
pub struct Refusal<'a> {
    pub verdict: &'a Verdict,
    /// The text that the findings' spans point into.
    pub command: &'a str,
    pub id: Option<&'a str>,
}

/// Findings beyond these are only counted.
const SHOWN_FINDINGS: usize = 3;
/// Characters of a long line that are shown before the part at fault, and of that part and what follows it.
const CONTEXT_CHARS: usize = 40;
const SHOWN_CHARS: usize = 100;

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verdict { decision, execution, executed, opaque, .. } = self.verdict;
        write!(out, "groundstop: {decision}, {execution} (executed: {executed})")?;
        let mut deciding: Vec<_> = self.verdict.deciding().collect();
        // What a program sends to a database is judged anew with each statement that it adds.
        deciding.dedup_by(|next, first| next.via.is_some() && next.resolved.is_none() && next.reason == first.reason);
        for finding in deciding.iter().take(SHOWN_FINDINGS) {
            self.explain(finding, out)?;
        }
        if deciding.len() > SHOWN_FINDINGS {
            write!(out, "\n  and {} more", deciding.len() - SHOWN_FINDINGS)?;
        }
        if let Some(first) = deciding.first().filter(|_| self.verdict.is_blocked()) {
            write!(out, "\nNext step: {}", printable(&first.next_step))?;
        } else if *opaque {
            write!(out, "\n  opaque: it runs code that cannot be read beforehand")?;
        }
        self.id.map_or(Ok(()), |id| write!(out, "\nid: {id}"))
    }
}

impl Refusal<'_> {
    fn explain(&self, finding: &Finding, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((before, at_fault, after)) = finding.span.and_then(|span| self.line_around(span)) {
            let underline = "^".repeat(at_fault.width().max(1));
            write!(out, "\n  {before}{at_fault}{after}\n  {:indent$}{underline}", "", indent = before.width())?;
        }
        let boundary = finding.boundary.map(|boundary| format!("<{boundary}>"));
        let requested =
            finding.requested.lines().next().filter(|_| finding.resolved.is_some() || finding.via.is_some());
        // These are no names for the target, and are underlined above.
        let is_no_name = |it: &&str| finding.via.is_none() && (*it == "-delete" || it.starts_with("git "));
        let requested = requested.filter(|it| !is_no_name(it));
        let steps: Vec<_> =
            [requested, finding.resolved.as_deref(), boundary.as_deref()].into_iter().flatten().collect();
        if !steps.is_empty() {
            let steps = steps.iter().enumerate().filter(|&(index, step)| index == 0 || steps[index - 1] != *step);
            let steps: Vec<_> = steps.map(|(_, step)| printable(step)).collect();
            let effect = finding.effect.in_words().map(|effect| effect + " ").unwrap_or_default();
            write!(out, "\n  {effect}{}", steps.join(" → "))?;
            finding.via.iter().try_for_each(|via| write!(out, " (in {})", printable(via)))?;
        }
        write!(out, "\n  {} [{}]", printable(&finding.reason), printable(&finding.rule))
    }

    /// The line that `span` starts on, cut to a readable length: before the span, the span, and after it.
    fn line_around(&self, span: Span) -> Option<(String, String, String)> {
        let before = self.command.get(..span.start)?.rsplit('\n').next()?;
        let rest = self.command.get(span.start..)?.split('\n').next()?;
        let (at_fault, after) = rest.split_at_checked(span.end.checked_sub(span.start)?.min(rest.len()))?;
        let start = |text: &str, most: usize| match text.char_indices().nth(most) {
            Some((end, _)) => format!("{}…", printable(&text[..end])),
            None => printable(text).into_owned(),
        };
        let cut = before.char_indices().rev().nth(CONTEXT_CHARS).map(|(at, _)| format!("…{}", &before[at..]));
        Some((
            printable(cut.as_deref().unwrap_or(before)).into_owned(),
            start(at_fault, SHOWN_CHARS),
            start(after, CONTEXT_CHARS),
        ))
    }
}

/// `text` with every character that could steer a terminal, or hide from a reader, spelt out. Newlines too.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
            || matches!(c, '\u{ad}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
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
