//! Where a request could be cut, by its grammar alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::words::{FUNCTION_WORDS, VERBS, is_about_form, is_one_of, pattern, words};

/// How a clause is joined to the one before it, from the tightest to the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Joint {
    /// By "and" or a comma.
    And,
    Sentence,
    /// By "then", "also" or the like.
    Step,
    Item,
}

#[derive(Debug)]
pub struct Clause {
    pub range: Range<usize>,
    pub joint: Joint,
    /// It asks for work, and could be run without the clause before it.
    pub is_request: bool,
    /// It speaks of "it" or "the result".
    pub refers_back: bool,
}

const STEP_WORDS: &str = r"then|also|next,|finally|lastly|after\s+that|afterwards|separately|additionally|in\s+addition,|plus,|(?:when|once)\s+(?:that(?:'s|’s|\s+is)\s+|you(?:'re|’re|\s+are)\s+)?done";

static JOINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?ix) (?: (?P<item> (?:^|\s*\n)\x20?(?:[-*•]|\d{{1,2}}[.)])\x20+(?:\[\x20\]\x20)? | (?:^|,?\s+(?:and\s+)?)\(?\d\)\x20+ )
                  | (?P<sentence> [.!?;]\s+ | \s*\n\s* ) (?P<listed> (?:[-*•]|\d{{1,2}}[.)])\x20+(?:\[\x20\]\x20)? )?
                  | (?P<and> ,?\s+and\s+ | ,\s+ ) )
                (?P<step> (?:and\s+)? (?:(?:{STEP_WORDS}),?\s+)+ )?
              | (?P<then> \s+then\s+ )"
    ))
});
/// Quotations and code, which are never cut.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?s)```.*?(?:```|$)|`[^`]*`|"[^"]*"|“[^”]*”|\B['‘]\b.*?['’]\B|\([^()]{2,}\)|\b(?:e\.g|i\.e|vs)\."#)
});
/// What makes all that follows depend on it.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:if|unless|otherwise|else|whether|until|provided|in\s+case|as\s+long\s+as|for\s+(?:each|every)|depending)\b|^(?:when|whenever|once|after|before)\b|\bonly\s+(?:when|after|once)\b",
    )
});
static ASKING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:first,?\s+)?(?:please|do|(?:can|could|would|will)\s+you|(?:i|we)(?:\s+also)?\s+(?:need|want)|(?:i|we)['’]d\s+like|let['’]s)\b",
    )
});
static BACK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:it|its|them|they|their|those|these|that|him|her|there|same|above|the\s+(?:results?|output|answer|findings))\b|\bthis\s*(?:$|to\b|with\b)",
    )
});
/// An opening that only announces a list of jobs.
static ANNOUNCING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\bdo\b.*\b(?:following|these|this|both|all)\W*$|\b(?:things|tasks|jobs|steps|chores|to-?do)\b|^\W*please\W*$",
    )
});

pub fn clauses(request: &str) -> Vec<Clause> {
    let blanked = QUOTED.replace_all(request, |found: &Captures<'_>| "_".repeat(found[0].len()));
    let mut clauses: Vec<Clause> = Vec::new();
    let (mut in_condition, mut in_item, mut items_are_details) = (false, false, false);
    for (joint, range) in stretches(&blanked) {
        let text = &blanked[range.clone()];
        let is_conditional = CONDITION.is_match(text);
        let lead = &blanked[clauses.last().map_or(0, |last| last.range.end)..range.start];
        if joint == Joint::Item && !in_item {
            // Below "Write the report, with:" or "If the build passes:", the items belong to that sentence.
            let opening = clauses.last().map(|last| (last.is_request, blanked[last.range.clone()].trim_end()));
            items_are_details = in_condition
                || opening
                    .is_some_and(|(is_request, text)| is_request && text.ends_with(':') && !ANNOUNCING.is_match(text));
            if let Some(last) =
                clauses.last_mut().filter(|last| !items_are_details && blanked[last.range.clone()].ends_with(':'))
            {
                last.is_request = false;
            }
            in_item = true;
        }
        let starts_afresh = match joint {
            Joint::Item => !items_are_details && !is_indented(lead),
            Joint::Step => {
                lead.contains(['.', '!', '?', '\n'])
                    && words(lead).any(|word| is_one_of("also separately additionally", &word))
            }
            Joint::And | Joint::Sentence => false,
        };
        let first = words(text).next().unwrap_or_default();
        let answers_earlier = is_one_of("otherwise else", &first)
            || is_conditional && BACK.is_match(text)
            || ["if so", "if not"].iter().any(|start| text.to_lowercase().starts_with(start));
        let is_bound = if starts_afresh {
            answers_earlier && is_one_of("if otherwise else unless", &first)
        } else {
            in_condition || joint == Joint::Item || is_one_of("if otherwise else unless", &first)
        };
        in_condition = is_conditional || in_condition && !starts_afresh;
        let is_request = asks(text, &first, joint, blanked[range.end..].starts_with('?'));
        match clauses.last_mut() {
            Some(last) if is_bound || joint == Joint::And && !is_request => {
                last.range.end = range.end;
                last.is_request |= is_request && is_bound;
            }
            _ => clauses.push(Clause {
                range,
                joint,
                is_request: is_request || is_conditional && starts_afresh,
                refers_back: BACK.is_match(text),
            }),
        }
    }
    clauses
}

fn is_indented(lead: &str) -> bool {
    lead.rsplit_once('\n').is_some_and(|(_, line)| line.starts_with("  ") || line.starts_with('\t'))
}

fn asks(text: &str, first: &str, joint: Joint, is_question: bool) -> bool {
    let is_order = match joint {
        Joint::And => is_one_of(VERBS, first),
        Joint::Sentence | Joint::Step => !first.is_empty() && !is_one_of(FUNCTION_WORDS, first) || is_question,
        Joint::Item => true,
    };
    (is_order || ASKING.is_match(text)) && !is_about_form(text)
}

/// The text between joints, each with the joint before it.
fn stretches(text: &str) -> Vec<(Joint, Range<usize>)> {
    let (mut stretches, mut start, mut joint) = (Vec::new(), text.len() - text.trim_start().len(), Joint::Sentence);
    for found in JOINT.captures_iter(text) {
        let Some(whole) = found.get(0) else { continue };
        let has = |name| found.name(name).is_some();
        let next = match () {
            () if has("item") || has("listed") && whole.as_str().contains('\n') => Joint::Item,
            () if has("step") || has("then") || has("listed") => Joint::Step,
            () if has("sentence") => Joint::Sentence,
            () => Joint::And,
        };
        if whole.start() > start {
            stretches.push((joint, start..whole.start()));
        }
        (start, joint) = (whole.end(), next);
    }
    let end = text.trim_end().len();
    stretches.extend((end > start).then_some((joint, start..end)));
    stretches
}
