//! Where a value starts and ends, in shell, JSON, YAML and code alike.

use std::ops::Range;

const PLACEHOLDERS: &[&str] =
    &["true", "false", "null", "none", "nil", "undefined", "str", "string", "bytes", "required", "optional", "0", "1"];

pub struct Value<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
    pub quoted: bool,
}

/// The value that starts at `at`, inside its quotes if it has them. It ends before any command substitution, so that
/// redaction never hides what ran. No more than `most` bytes are read.
pub fn value_at(text: &str, at: usize, most: usize) -> Value<'_> {
    let rest = &text[at..text.floor_char_boundary(at + most)];
    let quotes = [("\\\"", "\\\""), ("\"", "\""), ("'", "'"), ("$'", "'")];
    let quote = quotes.into_iter().find(|(open, _)| rest.starts_with(open));
    let (open, close) = quote.unwrap_or_default();
    let inner = &rest.as_bytes()[open.len()..];
    let mut length = 0;
    while let Some(byte) = inner.get(length) {
        let here = &inner[length..];
        let substitutes = close != "'" && (*byte == b'`' || here.starts_with(b"$("));
        let ends = match quote {
            Some(_) => here.starts_with(close.as_bytes()) || *byte == b'\n',
            None => b" \t\r\n\"';&|<>()".contains(byte) || here.starts_with(b"\\\"") || here.starts_with(b"\\n"),
        };
        if substitutes || ends {
            break;
        }
        length += if *byte == b'\\' && close != "'" { 2 } else { 1 };
    }
    let start = at + open.len();
    let range = start..text.floor_char_boundary(start + length);
    Value { text: &text[range.clone()], range, quoted: quote.is_some() }
}

/// Whether this is a value itself, not a reference to one, a placeholder, or the text after a closing quote.
pub fn is_literal(value: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let is_reference = value.starts_with("${")
        || value.starts_with("{{")
        || value.trim_start_matches('\\').strip_prefix('$').is_some_and(|name| name.len() < 2 || is_name(name))
        || value.starts_with('{') && value.ends_with('}');
    !value.is_empty()
        && !is_reference
        && !value.starts_with([' ', '\t', ';', '|', ')', ','])
        && !PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Long, with digits among its letters, and not a path, a file name or an expression.
pub fn looks_random(value: &str) -> bool {
    let longest = value.split(['_', '-', '.', '/']).max_by_key(|part| part.len()).unwrap_or_default();
    value.len() >= 12
        && longest.len() >= 8
        && value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./+=%~".contains(&byte))
        && !value.starts_with(['/', '.', '~'])
        && !value.rsplit_once('.').is_some_and(|(_, extension)| (1..=4).contains(&extension.len()))
}
