//! What the auditor must not see: the content of secret files, wherever it turns up, and the guard's own findings.

use std::collections::BTreeSet;

use groundstop_evidence::{Mask, REDACTED, redact};

/// Each costs a search of all that is sent.
const MAX_KNOWN: usize = 5_000;
const STATUSES: [&str; 8] = ["PASS", "WARN", "FAIL", "NOT_RUN", "SIMULATED", "SUPPORTS", "CONTRADICTS", "INSUFFICIENT"];
/// From each form of a report, an audit and a refusal.
const MARKS: [&str; 14] = [
    "\"groundstop\":",
    "\"name\":\"Groundstop\"",
    "\"name\": \"Groundstop\"",
    "HONOURED",
    "VIOLATED",
    "NEEDS REVIEW",
    "NEEDS_REVIEW",
    "HUMAN REVIEW REQUIRED",
    "HUMAN_REVIEW_REQUIRED",
    "log+git",
    "[log-only]",
    "[git-only]",
    "groundstop allow ",
    "groundstop mission review accept",
];

pub struct Screen {
    mask: Mask,
    /// Lines and values of secret files, the longest first.
    known: Vec<String>,
}

impl Screen {
    pub fn new(mask: Mask, secret_files: &[String]) -> Self {
        let found: BTreeSet<_> =
            secret_files.iter().flat_map(|text| text.lines()).flat_map(telling).take(MAX_KNOWN).collect();
        let mut known: Vec<_> = found.into_iter().map(str::to_owned).collect();
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { mask, known }
    }

    pub fn path(&self, path: &str) -> String {
        self.mask.text(path)
    }

    /// Comes before any cut within a line, since half a secret would not be recognised.
    pub fn text(&self, text: &str) -> String {
        self.mask.text(&self.without_secrets(text))
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let hide =
            |text: String, secret: &String| if text.contains(secret) { text.replace(secret, REDACTED) } else { text };
        redact_source(&self.known.iter().fold(text.to_owned(), hide))
    }
}

/// Also where a type or another operator stands between a secret's name and its value: `KEY: &str = "…"`, `key := "…"`.
pub fn redact_source(text: &str) -> String {
    const NAMES_TRIED: usize = 5;
    let declared = |line: &str| {
        let (left, right) = line.split_once('=')?;
        let right = right.trim_start_matches(['>', ' ', '\t', 'b', 'r']);
        let quote = right.chars().next().filter(|c| "\"'`".contains(*c))?;
        let value = right[1..].split(quote).next().filter(|value| !value.is_empty())?;
        let names = left.rsplit(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty());
        let is_secret = |name: &str| redact(&format!("{name}=\"{value}\"")) == format!("{name}=\"{REDACTED}\"");
        let (before, after) = (&line[..=line.len() - right.len()], &right[1 + value.len()..]);
        names.take(NAMES_TRIED).any(is_secret).then(|| format!("{before}{REDACTED}{after}"))
    };
    redact(text).split_inclusive('\n').map(|line| declared(line).unwrap_or_else(|| line.to_owned())).collect()
}

/// The parts of a secret file's line that would give it away. A value such as `true` or `localhost` does not.
fn telling(line: &str) -> Vec<&str> {
    let line = line.trim_start_matches(['\u{feff}', '#', ' ', '\t']).trim_end();
    let is_distinctive = |value: &&str| {
        let is_word =
            value.bytes().all(|byte| byte.is_ascii_lowercase()) || value.bytes().all(|byte| byte.is_ascii_digit());
        value.len() >= if is_word { 12 } else { 6 }
            && value.contains(char::is_alphanumeric)
            && !REDACTED.contains(value)
    };
    let Some((_, value)) = line.split_once(['=', ':']) else {
        return Some(line).filter(|line| !line.contains(' ')).filter(is_distinctive).into_iter().collect();
    };
    let value = value.split(" #").next().unwrap_or(value).trim_matches([' ', '\t', '"', '\'', ',']);
    let whole = Some(line).filter(|line| line.len() >= 6 && !matches!(value, "" | "{" | "["));
    whole.into_iter().chain(Some(value).filter(is_distinctive)).collect()
}

/// Whether `text` may quote what the guard found, as a saved report does.
pub fn tells_findings(text: &str) -> bool {
    let names_check = |line: &str| {
        let is_numbered = |(at, kind): (usize, &str)| line[at + kind.len()..].starts_with(|c: char| c.is_ascii_digit());
        ["rule-", "test-"].iter().any(|kind| line.match_indices(kind).any(is_numbered))
    };
    MARKS.iter().any(|mark| text.contains(mark))
        || text.lines().any(|line| names_check(line) && STATUSES.iter().any(|status| line.contains(status)))
}

/// Whether a command's exit status may be the guard's verdict.
pub fn asks_the_guard(command: &str) -> bool {
    let words: Vec<_> = words(command).collect();
    words
        .windows(2)
        .any(|pair| pair[0].ends_with("groundstop") && ["verify", "audit", "check", "mission"].contains(&pair[1]))
}

/// Roughly: whatever may be a name.
pub fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,:{}[]\\".contains(c)).filter(|word| !word.is_empty())
}
