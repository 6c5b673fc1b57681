//! What a later part of a request is told of the earlier ones: their answers, and nothing that their scopes guard.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use groundstop_evidence::{REDACTED, redact};
use groundstop_policies::read_file;

use crate::runner::shortened;

const MAX_ANSWER_BYTES: usize = 16 << 10;
/// Shorter values are mostly ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// Each costs a search of the answer.
const MAX_VALUES: usize = 2000;

#[derive(Default)]
pub struct Handover(String);

impl Handover {
    /// `values` are those of the secrets that the part was given.
    pub(super) fn add(&mut self, prompt: &str, answer: &str, values: &BTreeSet<String>) {
        let mut values: Vec<_> = values.iter().filter(|value| value.len() >= MIN_SECRET_BYTES).collect();
        // One may be a part of another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let hidden = values.into_iter().fold(answer.to_owned(), |text, value| text.replace(value, REDACTED));
        let answer = shortened(redact(&hidden), MAX_ANSWER_BYTES);
        // No rule is drawn from a quotation, or lifted by one.
        let quoted = |text: &str| text.split(['\n', '\r']).map(|line| format!("> {line}\n")).collect::<String>();
        self.0 += &format!("\nAsked:\n\n{}\nAnswered:\n\n{}", quoted(&redact(prompt)), quoted(&answer));
    }

    pub(super) fn with(&self, prompt: &str) -> String {
        if self.0.is_empty() {
            return prompt.to_owned();
        }
        let lead =
            "This is one part of a request. The earlier parts are done, and are quoted below for reference only.";
        format!("{prompt}\n\n{lead}\n{}", self.0)
    }
}

/// A variable's value, or each value and line of a file.
pub(super) fn values_of<'a>(secrets: impl Iterator<Item = &'a String>, root: &Path, home: &Path) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    for secret in secrets {
        if !secret.contains('/') {
            values.extend(env::var(secret));
            continue;
        }
        let path = secret.strip_prefix("~/").map_or_else(|| root.join(secret), |rest| home.join(rest));
        let text = read_file(&path).ok().flatten().unwrap_or_default();
        let pieces = text.lines().flat_map(|line| [line, line.split_once(['=', ':']).map_or("", |(_, value)| value)]);
        values.extend(pieces.map(|it| it.trim().trim_matches(['"', '\'', ',']).to_owned()).take(MAX_VALUES));
    }
    values
}
