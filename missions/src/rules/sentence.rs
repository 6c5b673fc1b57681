//! Prohibitions in blocks of text.

use groundstop_policies::{PathSet, RuleKind};

use super::Tree;
use super::markdown::{Block, Role};

pub fn rules(blocks: &[Block], folder: &str, tree: &Tree) -> Vec<(usize, String, RuleKind)> {
    let mut rules = Vec::new();
    for block in blocks.iter().filter(|block| block.role != Role::Code && !block.is_quoted) {
        let is_under_example = block.parent.is_some_and(|parent| blocks[parent].text.starts_with("Example"));
        for (offset, line) in block.text.lines().enumerate().filter(|_| !is_under_example) {
            for sentence in line.split_inclusive(". ").map(str::trim) {
                rules.extend(kind(sentence, folder, tree).map(|kind| (block.line + offset, sentence.to_owned(), kind)));
            }
        }
    }
    rules
}

fn kind(sentence: &str, folder: &str, tree: &Tree) -> Option<RuleKind> {
    let lower = sentence.to_ascii_lowercase();
    let start = ["do not ", "don't ", "never "].iter().find_map(|ban| Some(lower.find(ban)? + ban.len()))?;
    let words: Vec<_> = sentence[start..].split([',', ';']).next()?.trim_end_matches('.').split(' ').collect();
    let named = |word: &str| {
        let path = format!("{folder}/{}", word.trim_matches('`'));
        tree.find(path.trim_matches('/')).map(|path| PathSet::of([path]))
    };
    let kind = match words[..] {
        ["touch" | "edit" | "modify" | "change", path] => named(path).map(RuleKind::Frozen),
        ["edit" | "modify", path, "by", "hand"] => named(path).map(RuleKind::NoDirectEdits),
        _ => None,
    };
    Some(kind.unwrap_or(RuleKind::Unchecked(PathSet::default())))
}
