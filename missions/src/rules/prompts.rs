//! Rules from a session's prompts, where a later one can lift an earlier one's.

use std::collections::HashSet;

use groundstop_policies::{MissionRule, RuleKind, RuleSource};

use super::document::{Document, Drawn};
use super::naming::Namer;
use super::{Tree, leave, markdown, wording as says};

/// Every rule that the user's prompts gave, lifted ones too: see [`MissionRule::holds_after`]. Secrets are redacted.
pub fn from_prompts(prompts: impl IntoIterator<Item = impl AsRef<str>>, tree: &Tree) -> Vec<MissionRule> {
    let mut rules = Vec::new();
    for (index, prompt) in prompts.into_iter().enumerate() {
        add_prompt(&mut rules, index + 1, prompt.as_ref(), tree);
    }
    rules
}

/// Takes in one more prompt. `number` counts from 1. Rules from files are left as they are.
pub fn add_prompt(rules: &mut Vec<MissionRule>, number: usize, prompt: &str, tree: &Tree) {
    let blocks = markdown::blocks(prompt.trim_start_matches([' ', '\t']));
    let namer = Namer { tree, folder: "", file: "" };
    let document = Document::new(&blocks, namer);
    let source = |line| RuleSource::Prompt { prompt: number, line };
    lift_unnamed(rules, number, &document, &namer);
    rules.extend(
        super::fit_to_keep(lasting_rules(&document, &namer))
            .map(|it| MissionRule::new(it.text, source(it.line), it.kind)),
    );
    for leave in leave::find(&document, &namer).iter().take(super::MAX_LEAVES) {
        let mut narrowed = Vec::new();
        for rule in rules.iter_mut().filter(|rule| rule.lifted_by_prompt.is_none()) {
            let RuleSource::Prompt { prompt, line } = rule.source else { continue };
            let may_end_it = prompt < number || leave.is_explicit && line < leave.line;
            let Some(left) = leave.applied_to(&rule.kind, may_end_it) else { continue };
            narrowed.extend(left.map(|kind| MissionRule { kind, since_prompt: number, ..rule.clone() }));
            rule.lifted_by_prompt = Some(number);
        }
        rules.retain(|rule| rule.lifted_by_prompt != Some(rule.since_prompt));
        rules.extend(narrowed);
    }
}

/// A path that a later step is to change is frozen for an earlier step only, and no program can tell when that ends.
fn lasting_rules(document: &Document<'_>, namer: &Namer<'_>) -> Vec<Drawn> {
    let mut drawn = document.rules();
    let is_any_frozen = drawn.iter().any(|rule| matches!(rule.kind, RuleKind::Frozen(_)));
    let steps = if is_any_frozen { leave::in_later_steps(document, namer) } else { Vec::new() };
    for (step, so_far) in steps {
        for rule in &mut drawn {
            if let RuleKind::Frozen(set) = &rule.kind
                && step.names_any(set)
                && (rule.line < step.line || so_far.contains(&rule.text))
                && let Some(left) = step.applied_to(&rule.kind, true)
            {
                rule.kind = left.unwrap_or_else(|| RuleKind::Unchecked(set.clone()));
            }
        }
    }
    drawn
}

/// "Go ahead" ends "don't edit it, just explain", and "you can edit it now" or "never mind, go ahead" ends the one
/// rule of the prompt before.
fn lift_unnamed(rules: &mut [MissionRule], number: usize, document: &Document<'_>, namer: &Namer<'_>) {
    let is_live = |rule: &&mut MissionRule| {
        matches!(rule.source, RuleSource::Prompt { .. }) && rule.lifted_by_prompt.is_none() && rule.kind.is_enforced()
    };
    let mut live: Vec<_> = rules.iter_mut().filter(is_live).collect();
    let is_latest = |rule: &MissionRule| rule.since_prompt + 1 == number;
    let latest_paths: usize =
        live.iter().filter(|it| is_latest(it)).filter_map(|it| it.kind.paths()).map(|it| it.paths.len()).sum();
    let means_it = latest_paths == 1 && leave::is_said(&says::LIFT_IT, document, namer);
    let is_one_rule = live.iter().filter(|it| is_latest(it)).map(|it| &it.text).collect::<HashSet<_>>().len() == 1;
    let means_it = means_it || is_one_rule && leave::is_said(&says::RETRACTION, document, namer);
    live.retain(|rule| {
        means_it && is_latest(rule)
            || says::ONLY_TALK.is_match(&rule.text) && leave::is_said(&says::GO_AHEAD, document, namer)
    });
    live.into_iter().for_each(|rule| rule.lifted_by_prompt = Some(number));
}
