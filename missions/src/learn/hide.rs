//! Takes secrets out of what is kept or sent on: those that look like one, and the values of the user's variables.

use std::cmp::Reverse;
use std::env;
use std::sync::LazyLock;

use groundstop_evidence::{REDACTED, is_secret_variable, redact};

/// In small letters, as a host's name is kept. The longest is first, since one may be a part of another.
static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let secret = variables.filter(|(name, value)| is_secret_variable(name, value) && is_unmistakable(value));
    let mut values: Vec<_> = secret.map(|(_, value)| value.to_ascii_lowercase()).collect();
    values.sort_by_key(|value| Reverse(value.len()));
    values
});

/// Words, paths and the names of variables are also what scopes are made of.
fn is_unmistakable(value: &str) -> bool {
    let is_mixed = value.contains(|it: char| it.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() >= if is_mixed { 8 } else { 24 } && !value.starts_with(['/', '~']) && env::var_os(value).is_none()
}

pub(super) fn holds_a_value(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    VALUES.iter().any(|value| text.contains(value))
}

pub(super) fn hide(text: &str) -> String {
    redact(&without_values(text))
}

pub(super) fn without_values(text: &str) -> String {
    let without = |text: String, value: &String| {
        let (mut clean, mut from) = (String::new(), 0);
        for (at, _) in text.to_ascii_lowercase().match_indices(value) {
            clean.extend([&text[from..at], REDACTED]);
            from = at + value.len();
        }
        clean + &text[from..]
    };
    VALUES.iter().fold(text.to_owned(), without)
}
