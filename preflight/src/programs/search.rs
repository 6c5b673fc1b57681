//! `grep` and its relatives.

use regex_lite::{Regex, RegexBuilder};

use super::Process;
use super::filters::{each_line, some_lines};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::eval::Status;
use crate::file_name;
use crate::limits::MAX_MATCH_WORK;
use crate::{pattern, text};

/// With more than this to read, what a search finds is left open.
const MAX_SEARCHED_BYTES: usize = 32 << 20;
const MAX_EXPRESSIONS: usize = 256;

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
        .then(|| RegexBuilder::new(&translated).case_insensitive(ignore_case).size_limit(1 << 17).build().ok())?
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
        let end = if parsed.has("--null") { "\0" } else { "\n" };
        let is_wanted = process.state.output.is_captured() && process.run.wants_detail();
        let matcher = is_wanted.then(|| Matcher::new(process, &patterns)).flatten();
        let mut names = String::new();
        for file in files {
            let found = matcher.as_ref().and_then(|matcher| matching_files(process, file, matcher));
            found.unwrap_or_else(|| vec![found_in(process, file)]).iter().for_each(|name| names.extend([name, end]));
        }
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

/// The files under `start` that a search for names prints. `None` if that would take too long to find out.
fn matching_files(process: &mut Process<'_, '_>, start: &Arg, matcher: &Matcher) -> Option<Vec<String>> {
    let parsed = process.parsed;
    let is_plain = !parsed.has_any(&["--files-without-match", "--invert-match", "--file", "-U", "--null-data"]);
    let mut pending = vec![(start.text.clone(), process.locate(start, true).filter(|_| is_plain)?)];
    let (disk, repos) = (&process.state.disk, &process.run.judge.repos);
    // Unlike grep, the others pass over hidden and ignored files unless told.
    let is_choosy = !process.name.ends_with("grep") && !parsed.has_any(&["-u", "--hidden", "-.", "--no-ignore"]);
    let globs = |option| {
        parsed
            .values(option)
            .map(|glob| glob.text.as_str())
            .filter(|glob| !glob.contains(['/', '{']) && text::is_known(glob))
    };
    let includes: Vec<_> = parsed
        .values("--include")
        .chain(parsed.values("--glob"))
        .map(|glob| glob.text.as_str())
        .filter(|glob| !glob.starts_with('!'))
        .collect();
    let is_included = |name: &str| {
        includes.is_empty() || includes.iter().any(|glob| glob.contains(['/', '{']) || pattern::matches(glob, name))
    };
    let (mut found, mut bytes_left) = (Vec::new(), MAX_SEARCHED_BYTES / (1 + matcher.work_per_byte / 64));
    while let Some((spelt, path)) = pending.pop() {
        if !disk.is_dir(&path) {
            let content = disk.read(&path);
            bytes_left = bytes_left.checked_sub(content.as_ref().map_or(0, |content| content.len()) + 4096)?;
            let is_binary = parsed.has("-I") && content.as_ref().is_some_and(|content| content.contains('\0'));
            let matches = content
                .is_none_or(|content| parsed.has("--files") || !text::is_known(&content) || matcher.finds(&content));
            found.extend((matches && !is_binary).then_some(spelt));
            continue;
        }
        for (name, kind) in disk.list(&path) {
            let (inner, is_dir) = (path.join(file_name::as_path(&name)), kind == Kind::Dir);
            let mut exclusions = globs(if is_dir { "--exclude-dir" } else { "--exclude" })
                .chain(globs("--glob").filter_map(|glob| glob.strip_prefix('!')));
            let is_passed_over = is_choosy
                && (name.starts_with('.') || repos.around(&path).is_some_and(|repo| repo.is_ignored(&inner, is_dir)));
            if (is_dir || kind == Kind::File && is_included(&name))
                && !is_passed_over
                && !exclusions.any(|glob| pattern::matches(glob, &name))
            {
                pending.push((format!("{}/{name}", spelt.trim_end_matches('/')), inner));
            }
        }
    }
    Some(found)
}

/// The patterns of one search. A fixed string is looked for as it is, which is far quicker.
struct Matcher {
    strings: Vec<String>,
    expressions: Vec<Regex>,
    work_per_byte: usize,
}

impl Matcher {
    fn new(process: &Process<'_, '_>, patterns: &[&Arg]) -> Option<Self> {
        let parsed = process.parsed;
        let ignore_case = parsed.has_any(&["--ignore-case", "-S", "--smart-case"]);
        let (start, finish) = match (parsed.has("--line-regexp"), parsed.has("--word-regexp")) {
            (true, _) => ("(?m:^)", "(?m:$)"),
            (_, true) => (r"(?:^|\W)", r"(?:\W|$)"),
            _ => ("", ""),
        };
        let mut matcher = Self { strings: Vec::new(), expressions: Vec::new(), work_per_byte: 0 };
        for pattern in patterns.iter().flat_map(|pattern| pattern.text.split('\n')) {
            let is_fixed =
                parsed.has("--fixed-strings") || process.name == "fgrep" || regex_lite::escape(pattern) == pattern;
            if is_fixed && !ignore_case && start.is_empty() && text::is_known(pattern) {
                matcher.strings.push(pattern.to_owned());
                matcher.work_per_byte += 1;
                continue;
            }
            matcher.work_per_byte += 1 + pattern.len();
            (matcher.expressions.len() < MAX_EXPRESSIONS).then_some(())?;
            let is_extended = is_fixed || parsed.has("-E") || process.name != "grep";
            let inner =
                regex(&if is_fixed { regex_lite::escape(pattern) } else { pattern.to_owned() }, is_extended, false)?;
            matcher.expressions.push(regex(&format!("{start}(?m:{inner}){finish}"), true, ignore_case)?);
        }
        Some(matcher)
    }

    fn finds(&self, text: &str) -> bool {
        self.strings.iter().any(|string| text.contains(string))
            || self.expressions.iter().any(|regex| regex.is_match(text))
    }
}

fn select(process: &mut Process<'_, '_>, patterns: &[&Arg], input: &str) -> String {
    let parsed = process.parsed;
    let selects = ["-e", "-v", "-i", "-x", "-w", "-F", "-E", "--null-data", "-s", "--color", "-a", "-Z"];
    if !parsed.has_only(&[&selects[..], &["--max-count", "--file", "-A", "-B", "-C"]].concat()) {
        return text::unknown();
    }
    let end = if parsed.has("--null-data") { '\0' } else { '\n' };
    let matcher = Matcher::new(process, patterns).filter(|_| parsed.has_only(&selects));
    let work = matcher.as_ref().map_or(0, |matcher| matcher.work_per_byte * input.len());
    let Some(matcher) = matcher.filter(|_| work <= MAX_MATCH_WORK && process.run.spend(work / 1024)) else {
        return some_lines(input, end);
    };
    let is_kept = |line: &str| !text::is_known(line) || matcher.finds(line) != parsed.has("--invert-match");
    each_line(input, end, |line| is_kept(line).then(|| line.to_owned()))
}
