//! A contract's name, from the words that its prompts share.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::learn::meaning::words::{FUNCTION_WORDS, is_one_of, words};

const MAX_WORDS: usize = 3;
const MAX_WORD_BYTES: usize = 16;
const PASSING_WORDS: &str = "today yesterday tomorrow tonight now new latest last next redacted";

/// Lower-case ASCII words with hyphens between them, and a number if those are `taken`.
pub fn name(typical: &str, prompts: &[&str], taken: &BTreeSet<String>) -> String {
    let prompts: Vec<BTreeSet<_>> = prompts.iter().map(|prompt| words(prompt).collect()).collect();
    let mut seen = BTreeSet::new();
    let mut counted: Vec<_> = words(typical)
        .filter(|word| word.len() <= MAX_WORD_BYTES && word.bytes().all(|byte| byte.is_ascii_lowercase()))
        .filter(|word| !is_one_of(FUNCTION_WORDS, word) && !is_one_of(PASSING_WORDS, word) && seen.insert(word.clone()))
        .enumerate()
        .map(|(at, word)| (Reverse(prompts.iter().filter(|prompt| prompt.contains(&word)).count()), at, word))
        .collect();
    counted.sort();
    let recurring = counted.iter().filter(|(Reverse(count), ..)| *count > 1).count();
    counted.truncate(recurring.clamp(2, MAX_WORDS));
    counted.sort_by_key(|&(_, at, _)| at);
    let words: Vec<_> = counted.into_iter().map(|(.., word)| word).collect();
    let plain = if words.is_empty() { "task".to_owned() } else { words.join("-") };
    let numbered = (2..taken.len() + 2).map(|number| format!("{plain}-{number}"));
    [plain.clone()].into_iter().chain(numbered).find(|name| !taken.contains(name)).unwrap_or_else(|| plain.clone())
}
