//! CODEOWNERS, as GitHub reads it.

use groundstop_policies::{MissionRule, PathSet, RuleKind, RuleSource};

/// Only the first of these that exists counts.
pub const OWNERS_FILES: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

/// One rule for each line, in order. `rules_over` picks the one that wins for a path.
pub fn from_codeowners(file: &str, text: &str) -> Vec<MissionRule> {
    let text = super::markdown::plain_lines(text);
    let rule = |(index, line): (usize, &str)| {
        // A backslash keeps a space in the pattern.
        let joined = line.replace("\\ ", "\0");
        let mut words = joined.split_whitespace().take_while(|word| !word.starts_with('#'));
        let pattern = words.next()?.replace('\0', " ");
        let owners: Vec<_> = words.map(str::to_owned).collect();
        let text = format!("{pattern} {}", owners.join(" ")).trim_end().to_owned();
        // GitHub passes over such a line, which its writer will not have meant.
        let is_unsound = pattern.starts_with(['!', '\\'])
            || pattern.contains(['[', ']'])
            || owners.iter().any(|owner| !owner.contains('@'));
        let pattern = pattern.replace('\\', "");
        let kind = if is_unsound {
            RuleKind::Unchecked(PathSet::default())
        } else {
            RuleKind::OwnerReview { pattern, owners }
        };
        Some(MissionRule::new(text, RuleSource::File { path: file.to_owned(), line: index + 1 }, kind))
    };
    text.lines().enumerate().filter_map(rule).collect()
}
