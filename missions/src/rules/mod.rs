//! Draws rules from what the user has written: instruction files such as AGENTS.md, prompts and CODEOWNERS.
//!
//! A path is frozen only by a plain, unconditional prohibition. Every other prohibition is listed for review.

mod document;
mod kinds;
mod leave;
mod markdown;
mod naming;
mod objects;
mod owners;
mod prompts;
mod sentence;
mod tree;
mod wording;
mod words;

use groundstop_evidence::redact;
use groundstop_policies::{MissionRule, RuleKind, RuleSource};

use document::{Document, Drawn};
use naming::Namer;

pub use owners::{OWNERS_FILES, from_codeowners};
pub use prompts::{add_prompt, from_prompts};
pub use tree::Tree;
pub(crate) use wording::is_one_of;
pub(crate) use words::split as sentences;

/// What agents read as standing instructions, in any folder.
const INSTRUCTION_FILES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"];

const MAX_TEXT_CHARS: usize = 400;
/// Each is held against every rule. Those past this many lift nothing.
const MAX_LEAVES: usize = 100;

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
    let (blocks, namer) = (markdown::blocks(text), Namer { tree, folder, file });
    let document = Document::new(&blocks, namer);
    let mut drawn = document.rules();
    for leave in leave::find(&document, &namer).iter().take(MAX_LEAVES) {
        for rule in &mut drawn {
            // Where a file both forbids and allows, a person must say which holds.
            if let RuleKind::Frozen(set) = &rule.kind
                && let Some(left) = leave.applied_to(&rule.kind, rule.line != leave.line)
            {
                rule.kind = left.unwrap_or_else(|| RuleKind::Unchecked(set.clone()));
            }
        }
    }
    let source = |line| RuleSource::File { path: file.to_owned(), line };
    fit_to_keep(drawn).map(|rule| MissionRule::new(rule.text, source(rule.line), rule.kind)).collect()
}

/// With secrets redacted, and each rule's words cut to a length that can be quoted.
fn fit_to_keep(drawn: Vec<Drawn>) -> impl Iterator<Item = Drawn> {
    drawn.into_iter().map(|Drawn { line, text: written, mut kind }| {
        let mut text = redact(&written);
        // A secret with a slash in it may have been taken for a path.
        if let RuleKind::Unchecked(set) = &mut kind {
            set.paths.retain(|path| text == written || text.contains(path));
        }
        if let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS) {
            text.replace_range(end.., "…");
        }
        Drawn { line, text, kind }
    })
}
