//! The rules in words, for an agent that has yet to hear them or has forgotten them.

use groundstop_evidence::{SessionRules, redact};
use groundstop_policies::{MissionRule, RuleKind, RuleSource};
use groundstop_preflight::printable;

/// Agents cut or set aside a hook's text at about 10,000 characters.
const MAX_BYTES: usize = 8_000;

/// `has_forgotten` adds what is only listed from files, which an agent that is starting reads for itself.
pub(super) fn briefing(all: &SessionRules, has_forgotten: bool) -> Option<String> {
    let live = || all.rules.iter().filter(|rule| rule.lifted_by_prompt.is_none() && !rule.kind.flags_nothing());
    let is_prompts = |rule: &MissionRule| matches!(rule.source, RuleSource::Prompt { .. });
    let is_unchecked = |rule: &&MissionRule| matches!(rule.kind, RuleKind::Unchecked(_));
    let mut lines = Vec::new();
    if let Some(mission) = &all.mission {
        lines.extend((!mission.goal.is_empty()).then(|| format!("Goal: {}", mission.goal)));
        lines.extend(mission.risks.iter().map(|risk| format!("Risk: {risk}")));
        lines.extend(mission.required_tests.iter().map(|test| format!("Must pass on the finished work: {test}")));
    }
    let governed = |rules| format!("Subagents get no history (fork_turns \"none\"). Delegation is limited: {rules}");
    lines.extend(all.delegation.iter().map(governed));
    // The least dispensable come first.
    let enforced = live().filter(|rule| rule.kind.is_enforced());
    let said = live().filter(is_unchecked).filter(|rule| is_prompts(rule));
    let written = live().filter(is_unchecked).filter(|rule| has_forgotten && !is_prompts(rule));
    let owned = live().filter(|rule| has_forgotten && matches!(rule.kind, RuleKind::OwnerReview { .. }));
    lines.extend(enforced.chain(said.rev()).chain(written).chain(owned).map(line));
    lines.extend(all.fault.iter().map(|fault| format!("Commands are blocked until the user mends this: {fault}")));
    let mut text = String::from("Groundstop: the user's rules for this work still hold.");
    let mut left_out = 0;
    for line in &lines {
        let line = format!("\n- {}", printable(&redact(line)));
        if text.len() + line.len() <= MAX_BYTES { text += &line } else { left_out += 1 }
    }
    if left_out > 0 {
        text += &format!("\n- And {left_out} more. `groundstop mission` lists those from files.");
    }
    (!lines.is_empty()).then_some(text)
}

fn line(rule: &MissionRule) -> String {
    let MissionRule { text, source, kind, .. } = rule;
    let effect = match kind {
        RuleKind::Unchecked(_) => String::new(),
        RuleKind::OwnerReview { .. } => " Changes there need the owner's review.".to_owned(),
        _ => format!(" Enforced, {kind}."),
    };
    format!("{source}: \"{text}\"{effect}")
}
