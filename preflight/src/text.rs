//! Text that is only partly known.
//!
//! A value is an ordinary string in which each unknown stretch is one *hole*, a Unicode noncharacter. So a value keeps
//! what is known of it through `eval`, `sh -c` and other languages' parsers. Such a character in the input itself reads
//! as unknown, which fails closed.

/// Anything at all, or nothing.
pub const ANY: char = '\u{fdd0}';
/// Part of a file name: it holds no slash.
pub const NAME: char = '\u{fdd1}';
/// One or more path components.
pub const BELOW: char = '\u{fdd2}';
pub const DIGITS: char = '\u{fdd3}';
/// Made up on the spot, so no existing name has it: `$$`, `mktemp`, the time to the second.
pub const FRESH: char = '\u{fdd4}';
/// The content of a private key or credential.
pub const SECRET: char = '\u{fdd5}';
/// Shell code that only sets up the environment, as policy lists it.
pub const SETUP: char = '\u{fdd6}';
/// A failed command's exit status: a number, but not zero.
pub const NONZERO: &str = "\u{fdd3}\u{fdd3}";
/// Stands where bytes were not UTF-8.
pub const INVALID: char = char::REPLACEMENT_CHARACTER;

pub fn is_hole(c: char) -> bool {
    matches!(c, ANY..=SETUP)
}

/// A hole of which nothing is known.
pub fn is_open(c: char) -> bool {
    matches!(c, ANY | SECRET | SETUP)
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(is_hole)
}

/// Whether `text` names one path. A fresh name does, though it cannot be spelt.
pub fn is_definite(text: &str) -> bool {
    text.is_ascii() || !text.contains(|c| is_hole(c) && c != FRESH)
}

pub fn unknown() -> String {
    ANY.to_string()
}

/// Unknown text that was worked out from `source`, and is as secret as it was.
pub fn derived_from(source: &str) -> String {
    if source.contains(SECRET) { SECRET } else { ANY }.to_string()
}

/// `text` if `copies` of it would fit in one value, and otherwise unknown text.
pub fn if_it_fits(text: &str, copies: usize) -> String {
    let fits = text.len().saturating_mul(copies) <= crate::limits::MAX_VALUE_BYTES;
    if fits { text.to_owned() } else { derived_from(text) }
}

/// Whether `text` is empty, if that can be told.
pub fn is_empty(text: &str) -> Option<bool> {
    if text.is_empty() { Some(true) } else { text.contains(|c| !is_open(c)).then_some(false) }
}

/// Whether two values are the same, if that can be told.
pub fn equal(left: &str, right: &str) -> Option<bool> {
    if is_known(left) && is_known(right) {
        return Some(left == right);
    }
    if left.is_empty() || right.is_empty() {
        return is_empty(if left.is_empty() { right } else { left });
    }
    if [(left, right), (right, left)].contains(&(NONZERO, "0")) {
        return Some(false);
    }
    let differ = |(a, b): (char, char)| a != b;
    let known = |&(a, b): &(char, char)| !is_hole(a) && !is_hole(b);
    let starts_differ = left.chars().zip(right.chars()).take_while(known).any(differ);
    let ends_differ = left.chars().rev().zip(right.chars().rev()).take_while(known).any(differ);
    (starts_differ || ends_differ).then_some(false)
}

/// One value that covers all of `values`: what they share at each end, with a hole between.
pub fn covering<S: AsRef<str>>(values: &[S]) -> String {
    let Some(first) = values.first().map(AsRef::as_ref) else { return String::new() };
    let all = || values.iter().map(AsRef::as_ref);
    if all().all(|value| value == first) {
        return first.to_owned();
    }
    let shared = |a: &mut dyn Iterator<Item = (char, char)>| -> usize {
        a.take_while(|&(a, b)| a == b && (a == FRESH || !is_hole(a))).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = all().map(|value| shared(&mut first.chars().zip(value.chars()))).min().unwrap_or(0);
    let tails = all().map(|value| shared(&mut first[start..].chars().rev().zip(value[start..].chars().rev())));
    let end = tails.min().unwrap_or(0);
    let middles = || all().map(|value| &value[start..value.len() - end]);
    let any = |test: &dyn Fn(&str) -> bool| middles().any(test);
    let hole = if any(&|middle| middle.contains(SECRET)) {
        SECRET
    } else if any(&|middle| {
        middle.contains([ANY, SETUP, ' ', '\n'])
            || middle.contains("..")
            || start == 0 && middle.starts_with('/')
            || start + end == 0 && middle.is_empty()
    }) {
        ANY
    } else if any(&|middle| middle.contains(['/', BELOW])) {
        BELOW
    } else if any(&|middle| middle.is_empty() || middle.contains(|c: char| !c.is_ascii_digit() && c != DIGITS)) {
        NAME
    } else {
        DIGITS
    };
    format!("{}{hole}{}", &first[..start], &first[first.len() - end..])
}

/// `text` for a reader, with its holes spelt out.
pub fn shown(text: &str) -> String {
    crate::without_seals(&crate::file_name::shown(text).replace(FRESH, "XXXXX").replace(is_hole, "…"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covering_keeps_what_the_values_share() {
        assert_eq!(covering(&["logs/a.log", "logs/bb.log"]), format!("logs/{NAME}.log"));
        assert_eq!(covering(&["out/1", "out/22"]), format!("out/{DIGITS}"));
        assert_eq!(covering(&["src/a/x", "src/b"]), format!("src/{BELOW}"));
        assert_eq!(covering(&["/home", "build"]), unknown());
        assert_eq!(covering(&["", "build"]), unknown());
    }

    #[test]
    fn equality_is_undecided_only_where_a_hole_could_make_it_so() {
        assert_eq!(equal(&format!("x{ANY}"), "xyes"), None);
        assert_eq!(equal(&format!("/tmp/{FRESH}"), "/"), None);
        assert_eq!(equal(&format!("/tmp/{FRESH}"), "/home"), Some(false));
        assert_eq!(equal(&format!("{NAME}"), ""), Some(false));
    }
}
