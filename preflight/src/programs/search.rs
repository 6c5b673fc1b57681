//! `grep` and its relatives.

use regex_lite::{Regex, RegexBuilder};

use super::Process;
use super::filters::{each_line, some_lines};
use crate::arg::Arg;
use crate::eval::Status;
use crate::text;

/// Compiles a POSIX expression, basic or extended.
pub fn regex(pattern: &str, extended: bool, ignore_case: bool) -> Option<Regex> {
    let mut translated = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { Some(chars.next()?) } else { None };
        let is_swapped = !extended && "(){}|+?".contains(escaped.unwrap_or(c));
        if escaped.is_some() != is_swapped {
            translated.push('\\');
        }
        translated.push(escaped.unwrap_or(c));
    }
    text::is_known(pattern)
        .then(|| RegexBuilder::new(&translated).case_insensitive(ignore_case).size_limit(1 << 20).build().ok())?
}

pub fn grep(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let is_grep = process.name.ends_with("grep");
    let mut files = parsed.operands.as_slice();
    let mut patterns: Vec<_> = parsed.values("--regexp").collect();
    if patterns.is_empty() && !parsed.has_any(&["--file", "--files"]) {
        patterns.extend(files.split_off_first());
    }
    let here = [Arg::new(".", process.spelling)];
    let recursive = !is_grep || parsed.has("--recursive");
    let searches_here = files.is_empty() && recursive && (is_grep || process.run.peek_input(process.state).is_none());
    let files = if searches_here { &here[..] } else { files };
    if parsed.has_any(&["--quiet", "--count"]) {
        process.print_line(&text::derived_from(""));
    } else if parsed.has_any(&["--files-with-matches", "--files-without-match", "--files"]) {
        let names: String =
            files.iter().map(|file| found_in(process, file) + if parsed.has("--null") { "\0" } else { "\n" }).collect();
        process.print(&names);
    } else {
        let secret = files
            .iter()
            .filter(|_| recursive)
            .find_map(|folder| process.run.secret_under(process.state, folder, false));
        let input = secret.unwrap_or_else(|| process.read_all(files));
        let is_wanted = process.state.output.is_captured() && files.len() <= 1 && !input.contains(text::SECRET);
        let output = if is_wanted { select(process, &patterns, &input) } else { text::derived_from(&input) };
        process.print(&output);
    }
    Status::Either
}

/// A name that a search of `file` may print. With a hole, it stands for any number of them.
fn found_in(process: &mut Process<'_, '_>, file: &Arg) -> String {
    if process.locate(file, true).is_some_and(|path| !process.state.disk.is_dir(&path)) {
        return file.text.clone();
    }
    let includes: Vec<_> = process.parsed.values("--include").chain(process.parsed.values("--glob")).collect();
    let suffix = if let [only] = includes.as_slice() {
        only.text.strip_prefix('*').filter(|suffix| !suffix.contains(['*', '?', '[', '{', '/']))
    } else {
        None
    };
    format!("{}/{}{}", file.text.trim_end_matches('/'), text::BELOW, suffix.unwrap_or_default())
}

fn select(process: &Process<'_, '_>, patterns: &[&Arg], input: &str) -> String {
    let parsed = process.parsed;
    let selects = [
        "--regexp",
        "--invert-match",
        "--ignore-case",
        "--line-regexp",
        "--word-regexp",
        "--fixed-strings",
        "-E",
        "--null-data",
        "-s",
        "--color",
        "-a",
        "-Z",
    ];
    if !parsed.has_only(&[&selects[..], &["--max-count", "--file", "-A", "-B", "-C"]].concat()) {
        return text::unknown();
    }
    let end = if parsed.has("--null-data") { '\0' } else { '\n' };
    let compile = |pattern: &str| {
        let is_fixed = parsed.has("--fixed-strings") || process.name == "fgrep";
        let inner = if is_fixed {
            regex(&regex_lite::escape(pattern), true, false)
        } else {
            regex(pattern, parsed.has("-E") || process.name != "grep", false)
        }?;
        let (start, finish) = if parsed.has("--line-regexp") {
            ("^", "$")
        } else if parsed.has("--word-regexp") {
            (r"(?:^|\W)", r"(?:\W|$)")
        } else {
            ("", "")
        };
        regex(&format!("{start}(?:{inner}){finish}"), true, parsed.has("--ignore-case"))
    };
    let compiled: Option<Vec<_>> = patterns.iter().flat_map(|pattern| pattern.text.split('\n')).map(compile).collect();
    let Some(compiled) = compiled.filter(|_| parsed.has_only(&selects)) else { return some_lines(input, end) };
    let is_kept = |line: &str| {
        !text::is_known(line) || compiled.iter().any(|pattern| pattern.is_match(line)) != parsed.has("--invert-match")
    };
    each_line(input, end, |line| is_kept(line).then(|| line.to_owned()))
}
