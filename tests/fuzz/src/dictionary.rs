//! A target's dictionary is made of the words that its reader's source quotes, so it never goes stale.

use std::collections::BTreeSet;

use crate::seeds::literals;

/// Syntax that the parsing libraries know, and characters whose length or case misleads.
#[rustfmt::skip]
const SIGNS: &[&str] = &[
    "$(", "${", "$((", "))", "[[ ", " ]]", "<(", "<<E\n", "\nE\n", "<<<", " && ", " || ", "; ", " | ", "\\\n", "$'", "${x:", "${x/",
    "${x[", "${#", "${!", "${(", "\"$@\"", "{1..3}", "{a,b}", "@(", "**/", "f() { ", "; }", "if ", "; then ", "; fi", "while ",
    "for x in ", "; do ", "; done", "case ", ";; esac", "x=(", "\r\n", "é", "İ", "ß", "…", "\u{a0}", "\u{2003}", "\u{feff}",
    "\u{1f600}", "\u{fdd0}", "\u{fdd3}", "\u{fdd4}", "-1", "99999999999", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615",
];

pub fn of(sources: &[&str]) -> String {
    let literals: Vec<_> = sources.iter().flat_map(|source| literals(source)).collect();
    // The long ones are mostly messages.
    let words = literals.iter().flat_map(|text| text.split(['|', '\n'])).filter(|word| (1..=24).contains(&word.len()));
    let words: BTreeSet<_> = words.collect();
    // A word is drawn at random, so the signs are repeated until they make up a third.
    let signs = SIGNS.iter().copied().cycle().take(SIGNS.len().max(words.len() / 2));
    let entry = |word: &str| word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    words.into_iter().chain(signs).map(|word| format!("\"{}\"\n", entry(word))).collect()
}
