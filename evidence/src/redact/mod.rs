//! Takes secrets out of an entry before it is written. The rest of the command stays readable: it is the evidence.

mod names;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;
use std::path::Path;

use groundstop_preflight::{Environment, Finding, MAX_COMMAND_BYTES};
use memchr::memmem;

use crate::{Entry, Event, Judgement, Outcome};

/// Stands where a secret was.
pub const MARK: &str = "[REDACTED]";
/// How much is kept of a command that was too long to be judged, and of any other text.
const EXCERPT_BYTES: usize = 4096;
const MAX_FINDINGS: usize = 100;
/// How many secrets are also looked for away from where they were found. Each costs a search.
const MAX_KNOWN: usize = 32;

/// `text` without its secrets.
pub fn redact(text: &str) -> String {
    let mut text = text.to_owned();
    clean(&mut text, &[]);
    text
}

/// Whether a variable's name or its value says that it holds a secret.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    // In text these also name other things, but a variable that ends so rarely does.
    let last_word = name.rsplit('_').next().unwrap_or_default().to_ascii_lowercase();
    let is_key = ["key", "pat", "auth", "credentials"].contains(&last_word.as_str()) && !value.starts_with(['/', '~']);
    let is_named = names::classify(name).is_some_and(|kind| is_key || kind.may_hold(value));
    !value.is_empty() && (is_named || !scan::secrets(value).is_empty())
}

impl Entry {
    /// The entry as it may be stored: no secrets, and of a bounded size.
    pub(crate) fn redacted(&self, state_dir: &Path) -> Self {
        let mut entry = self.clone();
        match &mut entry.event {
            Event::Decision(judgement) => judgement.redact_and_seal(state_dir),
            Event::Outcome(Outcome::NotStarted(cause)) => clean_excerpt(cause, &[]),
            Event::Refused(refused) => {
                [&mut refused.program, &mut refused.path].into_iter().for_each(|text| clean_excerpt(text, &[]));
            }
            Event::Made { paths } => paths.iter_mut().for_each(|path| clean_excerpt(path, &[])),
            _ => {}
        }
        entry
    }
}

impl Judgement {
    /// Findings show what variables came to. Takes out the values of those that the command names and are secrets.
    pub fn hide_variables(&mut self, environment: &dyn Environment) {
        if self.verdict.findings.is_empty() {
            return;
        }
        let words = self.command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let variables = words.filter_map(|name| Some((names::classify(name)?, environment.variable(name)?)));
        let known: Vec<_> = variables
            .flat_map(|(name, variable)| variable.values.into_iter().filter(move |value| name.may_hold(value)))
            .filter(|value| is_distinctive(value))
            .take(MAX_KNOWN)
            .collect();
        self.verdict.findings.iter_mut().flat_map(texts).for_each(|text| clean(text, &known));
    }

    pub(crate) fn redact(&mut self) {
        if self.command.len() > MAX_COMMAND_BYTES {
            cut(&mut self.command);
        }
        let found = scan::secrets(&self.command);
        let values = found.iter().map(|range| &self.command[range.clone()]);
        let known: Vec<_> = values.filter(|value| is_distinctive(value)).take(MAX_KNOWN).map(str::to_owned).collect();
        let ranges = with_known(&self.command, found, &known);
        self.verdict.findings.truncate(MAX_FINDINGS);
        for finding in &mut self.verdict.findings {
            texts(finding).for_each(|text| clean_excerpt(text, &known));
            let inside = finding.span.filter(|span| self.command.get(span.start..span.end).is_some());
            finding.span = inside.map(|mut span| {
                (span.start, span.end) = (moved(span.start, &ranges, 0), moved(span.end, &ranges, MARK.len()));
                span
            });
        }
        replace(&mut self.command, &ranges);
        let others = [&mut self.session, &mut self.call_id, &mut self.cwd, &mut self.workspace];
        others.into_iter().flatten().chain([&mut self.agent]).filter(|text| text.len() > EXCERPT_BYTES).for_each(cut);
    }
}

fn texts(finding: &mut Finding) -> impl Iterator<Item = &mut String> {
    let Finding { requested, resolved, reason, next_step, via, extent, .. } = finding;
    [requested, reason, next_step].into_iter().chain(resolved).chain(via).chain(&mut extent.within)
}

/// A password such as `postgres` is also an ordinary word, which must stay wherever else it appears.
fn is_distinctive(value: &str) -> bool {
    value.len() >= 6 && !value.bytes().all(|byte| byte.is_ascii_lowercase()) && value != MARK
}

fn clean_excerpt(text: &mut String, known: &[String]) {
    clean(text, known);
    if text.len() > EXCERPT_BYTES {
        cut(text);
    }
}

fn clean(text: &mut String, known: &[String]) {
    let ranges = with_known(text, scan::secrets(text), known);
    replace(text, &ranges);
}

/// Cuts between words where it can, since half a secret would not be recognised.
fn cut(text: &mut String) {
    let length = text.len();
    let start = &text[..text.floor_char_boundary(EXCERPT_BYTES - 64)];
    text.truncate(start.rfind(char::is_whitespace).filter(|&at| at + 512 > start.len()).unwrap_or(start.len()));
    text.push_str(&format!(" [cut from {length} bytes]"));
}

/// `ranges` and each place where a known secret appears, in order and not overlapping.
fn with_known(text: &str, mut ranges: Vec<Range<usize>>, known: &[String]) -> Vec<Range<usize>> {
    for secret in known {
        ranges.extend(memmem::find_iter(text.as_bytes(), secret).map(|at| at..at + secret.len()));
    }
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn replace(text: &mut String, ranges: &[Range<usize>]) {
    if ranges.is_empty() {
        return;
    }
    let (mut clean, mut from) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        clean.extend([&text[from..range.start], MARK]);
        from = range.end;
    }
    *text = clean + &text[from..];
}

/// Where `offset` is once `ranges` are replaced. If it was within one, it goes `into_mark` bytes into the mark.
fn moved(offset: usize, ranges: &[Range<usize>], into_mark: usize) -> usize {
    ranges.iter().take_while(|range| range.start < offset).fold(offset, |moved, range| {
        if range.end <= offset { moved + MARK.len() - range.len() } else { moved + into_mark - (offset - range.start) }
    })
}
