//! Draws rules from what the user has written: instruction files such as AGENTS.md, prompts and CODEOWNERS.
//!
//! A path is frozen only by a plain, unconditional prohibition. Every other prohibition is listed for review.

mod markdown;
mod owners;
mod prompts;
mod sentence;
mod tree;

use groundstop_policies::{MissionRule, RuleSource};

pub use owners::{OWNERS_FILES, from_codeowners};
pub use prompts::{add_prompt, from_prompts};
pub use tree::Tree;

/// What agents read as standing instructions, in any folder.
const INSTRUCTION_FILES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"];

/// Whether `path` is that of an instruction file.
pub fn is_instruction_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    INSTRUCTION_FILES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The rules in an instruction file. `file` is its path from the top of the workspace, which gives its folder.
pub fn from_instructions(file: &str, text: &str, tree: &Tree) -> Vec<MissionRule> {
    let is_personal = file.starts_with(['/', '~']);
    let folder = file.rsplit_once('/').filter(|_| !is_personal).map_or("", |(folder, _)| folder);
    let folder = folder.strip_suffix(".claude").unwrap_or(folder).trim_end_matches('/');
    let drawn = sentence::rules(&markdown::blocks(text), folder, tree).into_iter();
    drawn
        .map(|(line, text, kind)| MissionRule::new(text, RuleSource::File { path: file.to_owned(), line }, kind))
        .collect()
}
