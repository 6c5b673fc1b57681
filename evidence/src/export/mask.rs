//! Takes the user's home folder out of what is handed to others.

use std::path::Path;

use serde::Serialize;

use crate::Record;
use crate::json::{as_in_json, printable_json};

/// Not `~`, since a folder that is really called that is behind some accidents.
const MARK: &str = "<USER_HOME>";

pub struct Mask {
    /// The home folder with links resolved and as it is named, the longer first.
    homes: Vec<String>,
}

impl Mask {
    pub fn new(home: &Path) -> Self {
        let spellings = home.canonicalize().into_iter().chain([home.components().collect()]);
        let mut homes: Vec<_> =
            spellings.filter(|it| it.parent().is_some()).map(|it| it.to_string_lossy().into_owned()).collect();
        homes.sort_by_key(|home| std::cmp::Reverse(home.len()));
        homes.dedup();
        Self { homes }
    }

    pub fn text(&self, text: &str) -> String {
        self.encoded(self.homes.iter().fold(text.to_owned(), |text, home| replace(&text, home)))
    }

    /// `value` as one line of JSON, with every string in it masked.
    pub fn json(&self, value: &impl Serialize) -> serde_json::Result<String> {
        let json = self.homes.iter().fold(printable_json(value)?, |json, home| replace(&json, &as_in_json(home)));
        Ok(self.encoded(json))
    }

    /// Masks home in a URL's parameter, and in a folder named after a path, as Claude Code's are.
    fn encoded(&self, mut text: String) -> String {
        for home in &self.homes {
            let name = home.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            text = replace_word(&text, &format!("/{name}"), &format!("/{MARK}"));
            // `%2Froot` may be the end of `src%2Froot`.
            for slash in ["%2F", "%2f"].into_iter().filter(|_| home[1..].contains('/')) {
                text = replace_word(&text, &home.replace('/', slash), MARK);
            }
        }
        text
    }

    /// The same, with each finding still pointing at its part of the command.
    pub(super) fn record(&self, mut record: Record) -> serde_json::Result<String> {
        let moved = |offset: usize| record.command.get(..offset).map_or(offset, |before| self.text(before).len());
        for span in record.verdict.findings.iter_mut().filter_map(|finding| finding.span.as_mut()) {
            (span.start, span.end) = (moved(span.start), moved(span.end));
        }
        record.command = self.text(&record.command);
        self.json(&record)
    }
}

fn replace(text: &str, home: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let (mut masked, mut from) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(home) {
        let (before, after) = (&text[..at], &text[at + home.len()..]);
        let is_longer_name = after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name);
        // `/home/dev` names its user wherever it stands. `/root` may be the end of `src/root`, but not of `-I/root`.
        let (earlier, word) = before.split_at(before.trim_end_matches(is_in_name).len());
        let starts_path = word.is_empty() || word.starts_with('-') || earlier.ends_with('\\') && word.len() == 1;
        if !is_longer_name && (starts_path || home[1..].contains('/')) {
            masked.extend([&text[from..at], MARK]);
            from = at + home.len();
        }
    }
    masked + &text[from..]
}

/// Wherever no letter or digit follows.
fn replace_word(text: &str, word: &str, with: &str) -> String {
    let mut parts = text.split(word);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, rest| text + if rest.starts_with(char::is_alphanumeric) { word } else { with } + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_folder_itself_is_masked() {
        for (home, text, masked) in [
            ("/home/dev/", "cp /home/dev/a /home/dev2 /home/dev.old /home/dev.", "cp @/a /home/dev2 /home/dev.old @."),
            ("/home/dev", "/mnt/home/dev:/home/dev", "/mnt@:@"),
            ("/root", "cc -I/root/a src/root/b\n/root '/root'", "cc -I@/a src/root/b\n@ '@'"),
            ("/home/a\"b", "ls /home/a\"b/c", "ls @/c"),
            ("/home/a.b", "ls /tmp/c/-home-a-b-app /tmp/-home-a-b2", "ls /tmp/c/@-app /tmp/-home-a-b2"),
            ("/home/dev", "x?a=%2Fhome%2Fdev%2Fa&b=%2fhome%2fdev&c=%2Fhome%2Fdev2", "x?a=@%2Fa&b=@&c=%2Fhome%2Fdev2"),
            ("/", "ls /", "ls /"),
        ] {
            let (mask, masked) = (Mask::new(Path::new(home)), masked.replace('@', MARK));
            assert_eq!(mask.text(text), masked);
            assert_eq!(mask.json(&text).unwrap(), serde_json::to_string(&masked).unwrap());
        }
    }
}
