//! Rules from a session's prompts.

use groundstop_evidence::redact;
use groundstop_policies::{MissionRule, RuleSource};

use super::{Tree, markdown, sentence};

/// Every rule that the user's prompts gave, lifted ones too: see [`MissionRule::holds_after`]. Secrets are redacted.
pub fn from_prompts(prompts: impl IntoIterator<Item = impl AsRef<str>>, tree: &Tree) -> Vec<MissionRule> {
    let mut rules = Vec::new();
    for (index, prompt) in prompts.into_iter().enumerate() {
        add_prompt(&mut rules, index + 1, prompt.as_ref(), tree);
    }
    rules
}

/// Takes in one more prompt. `number` counts from 1.
pub fn add_prompt(rules: &mut Vec<MissionRule>, number: usize, prompt: &str, tree: &Tree) {
    for (line, text, kind) in sentence::rules(&markdown::blocks(&redact(prompt)), "", tree) {
        rules.push(MissionRule::new(text, RuleSource::Prompt { prompt: number, line }, kind));
    }
}
