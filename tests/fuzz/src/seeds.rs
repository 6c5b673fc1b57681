//! First inputs, drawn from the tests, rules and docs in the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use groundstop_policies::Policy;

use crate::jail::CHECKOUT;
use crate::support::table::entries;

/// The file at `path`, or all that are under it.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(folder) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut all: Vec<_> = folder.flat_map(|entry| files(&entry.unwrap().path())).collect();
    all.sort();
    all
}

pub fn texts(source: &str) -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).expect(source)).into_owned();
    files(&Path::new(CHECKOUT).join(source)).iter().map(read).collect()
}

pub fn lines(source: &str) -> Vec<String> {
    texts(source).iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

/// The strings in Rust or TOML source, roughly.
pub fn literals(source: &str) -> Vec<String> {
    let mut found = Vec::new();
    for text in texts(source) {
        let text = text.replace("'\"'", "");
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('"') {
            let is_raw = before.ends_with("r#");
            let is_end = |&at: &usize| {
                let backslashes = after[..at].bytes().rev().take_while(|&byte| byte == b'\\').count();
                if is_raw { after[at..].starts_with("\"#") } else { backslashes % 2 == 0 }
            };
            let Some(end) = after.match_indices('"').map(|(at, _)| at).find(is_end) else { break };
            let unescaped = serde_json::from_str(&format!("\"{}\"", &after[..end])).ok().filter(|_| !is_raw);
            found.push(unescaped.unwrap_or_else(|| after[..end].to_owned()));
            rest = &after[end + 1..];
        }
    }
    found
}

/// The docs' code blocks in a language.
pub fn documented(language: &str) -> Vec<String> {
    let docs = texts("docs").concat();
    docs.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

/// Each word of the tables of verdicts, with its text.
fn table_entries() -> Vec<(String, String)> {
    let tables = files(&Path::new(CHECKOUT).join("tests/e2e/verdicts"));
    let tables = tables.iter().filter(|path| path.extension().is_some_and(|it| it == "txt"));
    let owned = |table: String| entries(&table).into_iter().map(|(word, text)| (word.into(), text)).collect::<Vec<_>>();
    tables.flat_map(|path| owned(fs::read_to_string(path).unwrap())).collect()
}

/// The commands of the tables and of the rules' own examples.
pub fn commands() -> Vec<String> {
    let cases = table_entries().into_iter().filter(|(word, _)| word.starts_with(char::is_uppercase) || word == "setup");
    let policy = Policy::default();
    let examples = policy.rules.iter().filter_map(|rule| rule.matches.first()).map(|example| example.to_string());
    cases.map(|(_, text)| text).chain(examples).collect()
}

/// Inputs for a reader of code: a line of arguments, then the code. They come from the tables' files whose names end in
/// `ending`, and from the cases that start with one of `programs`.
pub fn code(ending: &str, programs: &[&str]) -> Vec<String> {
    let (mut seeds, mut file) = (Vec::new(), None);
    for (word, text) in table_entries() {
        let (first_line, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let (program, arguments) = first_line.split_once(' ').unwrap_or((first_line, ""));
        if word == "file" && first_line.ends_with(ending) {
            seeds.push(format!("\n{rest}\n"));
            file = Some(rest.to_owned());
        } else if programs.contains(&program) {
            let heredoc = rest.rsplit_once('\n').map(|(body, _)| body.to_owned());
            let inline =
                shell_words::split(&text).unwrap_or_default().into_iter().filter(|word| word.contains([' ', '(']));
            let code = heredoc.or_else(|| inline.max_by_key(String::len)).map(|code| format!("notes\n{code}\n"));
            seeds.extend(code.or_else(|| Some(format!("{arguments}\n{}\n", file.as_ref()?))));
        }
    }
    seeds
}
