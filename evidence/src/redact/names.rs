//! Names of variables, fields, headers and options that hold secrets.

use super::values::looks_random;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Name {
    /// Whatever it holds is a secret.
    Password,
    /// Usually a secret, but the word has other uses in code.
    Token,
    /// A secret only if the value looks like one.
    Possible,
    /// A header whose value follows a scheme such as `Bearer`.
    Authorization,
    Cookie,
}

/// By how the name ends, in any case and with any punctuation.
const ENDINGS: &[(&str, Name)] = &[
    ("password", Name::Password),
    ("passwd", Name::Password),
    ("passphrase", Name::Password),
    ("sshpass", Name::Password),
    ("storepass", Name::Password),
    ("keypass", Name::Password),
    ("requirepass", Name::Password),
    ("secret", Name::Password),
    ("secretkey", Name::Password),
    ("secretkeybase", Name::Password),
    ("secretstring", Name::Password),
    ("accesskey", Name::Password),
    ("accountkey", Name::Password),
    ("apikey", Name::Password),
    ("token", Name::Token),
    ("privatekey", Name::Token),
    ("signingkey", Name::Token),
    ("encryptionkey", Name::Token),
    ("masterkey", Name::Token),
    ("authorization", Name::Authorization),
    ("cookie", Name::Cookie),
];
/// These count only as the last of several words: `DB_PASS`, but not `PWD` or `bypass`.
const LAST_WORDS: &[&str] = &["pass", "pwd", "pw"];
/// Anywhere in the name, these make it [`Name::Possible`].
const HINTS: &[&str] = &[
    "password",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "auth",
    "pat",
    "credential",
    "credentials",
    "sig",
    "signature",
];
/// These say that the value is about a secret, or is a key of another sort.
const HARMLESS: &[&str] = &[
    "file",
    "path",
    "dir",
    "url",
    "uri",
    "name",
    "id",
    "type",
    "public",
    "pub",
    "sock",
    "cache",
    "sort",
    "primary",
    "foreign",
    "partition",
    "idempotency",
    "env",
    "stdin",
    "count",
    "length",
    "limit",
];
/// An option that starts with one of these takes no value.
const SWITCHES: &[&str] = &["no", "ask", "with", "show", "skip", "prompt", "has", "is", "use"];
const MAX_BYTES: usize = 96;

impl Name {
    pub fn may_hold(self, value: &str) -> bool {
        self != Self::Possible || looks_random(value)
    }
}

pub fn classify(name: &str) -> Option<Name> {
    if name.len() > MAX_BYTES {
        return None;
    }
    let words = || name.split(['_', '-', '.']).filter(|word| !word.is_empty());
    let is_in = |list: &[&str], word: &str| list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    if is_in(SWITCHES, words().next()?) {
        return None;
    }
    let letters = || name.bytes().rev().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase());
    if let Some((_, kind)) = ENDINGS.iter().find(|(ending, _)| letters().take(ending.len()).eq(ending.bytes().rev())) {
        return Some(*kind);
    }
    if words().nth(1).is_some() && is_in(LAST_WORDS, words().next_back()?) {
        return Some(Name::Token);
    }
    (words().any(|word| is_in(HINTS, word)) && !words().any(|word| is_in(HARMLESS, word))).then_some(Name::Possible)
}
