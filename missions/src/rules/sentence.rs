//! The prohibitions in one sentence.

use regex_lite::Captures;

use super::naming::{Named, Namer};
use super::objects::{Objects, objects, pointer};
use super::wording::{self as says, is_one_of};
use super::words::Sentence;

/// What the verbs of a prohibition come to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Act {
    /// Otherwise it forbids only deleting.
    pub changes: bool,
    pub only_edits: bool,
    /// It plainly forbids new files too.
    pub adds: bool,
    pub by_hand: bool,
    /// It calls them read-only or immutable, which may also describe what a program does.
    pub is_loose: bool,
    /// What is there stays as it is, and more may come.
    pub only_existing: bool,
}

impl Act {
    pub const ANY: Self =
        Self { changes: true, only_edits: false, adds: true, by_hand: false, is_loose: false, only_existing: false };

    pub fn of(verbs: &str) -> Option<Self> {
        let has = |list| verbs.split(' ').any(|verb| is_one_of(list, verb));
        let changes = has(says::CHANGING);
        (changes || has(says::DELETING)).then(|| Self {
            changes,
            only_edits: !verbs.split(' ').any(|verb| is_one_of(says::CHANGING, verb) && !verb.contains("edit")),
            adds: has(says::ADDING) || verbs.contains("touch"),
            by_hand: ["manual", "direct", "hand"].iter().any(|word| verbs.contains(word)),
            ..Self::ANY
        })
    }

    /// By the first of these groups that matched.
    pub fn matched(found: &Captures<'_>) -> Option<Self> {
        let verbs = ["verbs", "gerunds", "nouns", "acts"].iter().find_map(|name| found.name(name));
        let state = found.name("state").map_or("", |state| state.as_str().trim_end());
        let (is_loose, only_existing) = (is_one_of("read-only immutable", state), state == "immutable");
        verbs.map_or(Some(Self { is_loose, only_existing, ..Self::ANY }), |verbs| Self::of(verbs.as_str()))
    }
}

pub enum Target<'s> {
    Named(Objects<'s>),
    /// Words such as "it" or "the following files", or none.
    Pointed(&'s str),
}

pub struct Ban<'s> {
    pub act: Act,
    pub target: Target<'s>,
    /// The shape before the prohibition, and after it.
    pub before: &'s str,
    pub after: &'s str,
}

/// Whether the clause after `before` speaks to the agent, and not of what something else does.
pub fn starts_clause(before: &str) -> bool {
    says::CLAUSE_START.captures(before).is_some_and(|start| start.name("joined").is_none() || is_order(before))
}

/// "Never change `a` and forget the tests" and "… so that they pass" forbid less than a change.
fn ends_clause(rest: &str) -> bool {
    let joined = rest.strip_prefix("and ").and_then(|rest| rest.split(' ').next());
    let is_apart =
        joined.is_none_or(|word| is_one_of(says::ORDERS, word) || is_one_of("must should it is are i we", word));
    says::CLAUSE_END.is_match(rest)
        && is_apart
        && !["so that ", "so they ", "so it ", "instead of "].iter().any(|it| rest.starts_with(it))
}

pub fn is_order(shape: &str) -> bool {
    let clauses = shape.split([';', ':', '—']).map(|clause| clause.split_whitespace());
    let openers = "ok okay now next then first and but so can could would i want need to ,";
    let mut firsts = clauses.map(|mut words| words.find(|word| !is_one_of(openers, word)));
    firsts.any(|first| first.is_none_or(|first| is_one_of(says::ORDERS, first) || first.starts_with('P')))
}

/// What follows a prohibition's verb, if that is a list of paths or a pointer, and the clause ends there.
pub fn target<'s>(shape: &'s str, sentence: &Sentence, namer: &Namer<'_>) -> Option<(Target<'s>, &'s str)> {
    let (target, rest) = match objects(shape, sentence, namer) {
        Some(objects) => {
            let rest = objects.rest;
            (Target::Named(objects), rest)
        }
        None => {
            let (words, rest) = pointer(shape);
            (Target::Pointed(words), rest)
        }
    };
    let has_purpose = says::PURPOSE.is_match(rest) && !says::NEW_CLAUSE.is_match(rest);
    let is_part = matches!(target, Target::Named(_)) && says::PART.is_match(rest) || has_purpose;
    let is_scene = namer.is_prompt() && says::SCENE.find(&format!(" {rest}")).is_some_and(|it| it.start() == 0);
    ((ends_clause(rest) || is_scene) && !is_part).then_some((target, rest))
}

/// The paths with which the last clause of `before` starts, if they reach to its end or to an aside.
pub fn subject<'s>(before: &'s str, sentence: &Sentence, namer: &Namer<'_>) -> Option<(Target<'s>, &'s str)> {
    let starts = before.match_indices(' ').map(|(at, _)| at + 1);
    let is_start =
        |at: &usize| [" ; ", " : ", " — ", " , ", " | ", " but ", " and "].iter().any(|it| before[..*at].ends_with(it));
    // After a comma or "and", the paths may be only the end of a longer subject.
    let is_whole =
        |at: &usize| !before[..*at].ends_with(" and ") && !before[..*at].ends_with(" , ") || is_order(&before[..*at]);
    [1].into_iter().chain(starts.filter(is_start).filter(is_whole)).take(8).find_map(|at| {
        let (target, rest) = target(before.get(at..)?, sentence, namer)?;
        let is_aside = rest.starts_with("( ") && rest.ends_with(") ");
        let is_empty = matches!(target, Target::Pointed(""));
        (!is_empty && (rest.is_empty() || is_aside)).then(|| (target, &before[..at]))
    })
}

/// "You never updated `a`" complains, and "git says: no changes to `a`" reports.
fn only_tells(found: &Captures<'_>, before: &str, namer: &Namer<'_>) -> bool {
    let verb = found.name("verbs").and_then(|verbs| verbs.as_str().split(' ').next()).unwrap_or_default();
    let is_habit = ["you do not ", "you never "].iter().any(|it| found[0][1..].starts_with(it)) && verb != "touch";
    let is_labelled = |first| is_one_of("important note remember rule rules constraint constraints scope ok", first);
    let is_ordered = before.split_whitespace().next().is_none_or(|it| is_one_of(says::ORDERS, it) || is_labelled(it));
    let is_ordered = is_ordered || before.starts_with(" P") || namer.is_prompt() && before.ends_with(" , ");
    verb.ends_with("ed") || namer.is_prompt() && is_habit || found.name("nouns").is_some() && !is_ordered
}

pub fn bans<'s>(sentence: &'s Sentence, namer: &Namer<'_>) -> Vec<Ban<'s>> {
    let shape = sentence.shape.as_str();
    let around = |found: &Captures<'_>| found.get(0).map(|all| (&shape[..=all.start()], &shape[all.end()..]));
    let ahead = says::BAN_BEFORE.captures_iter(shape).filter_map(|found| {
        let (before, rest) = around(&found)?;
        // "The build is red, fix it but don't touch `a`" gives its order after the comma.
        let last = before.rfind(", ").map(|at| &before[at + 1..]).filter(|_| namer.is_prompt());
        let is_own = |last: &&str| last.split_whitespace().next().is_some_and(|it| is_one_of(says::ORDERS, it));
        let clause = last.filter(is_own).unwrap_or(before);
        let is_meant = match found.name("soft").map(|word| word.as_str()) {
            Some("without ") => namer.is_prompt() && is_order(clause) && !says::ABILITY.is_match(before),
            Some(_) => namer.is_prompt() && starts_clause(before),
            None => starts_clause(clause) && !only_tells(&found, before, namer),
        };
        let (target, after) = target(rest, sentence, namer).filter(|_| is_meant)?;
        let is_empty = found.name("order").is_some() && !matches!(target, Target::Named(_));
        Some(Ban { act: Act::matched(&found).filter(|_| !is_empty)?, target, before, after })
    });
    let split = says::BAN_AROUND.captures_iter(shape).filter_map(|found| {
        let (before, after) = around(&found)?;
        let inner = ["kept", "treated", "changed"].iter().find_map(|name| found.name(name))?;
        let (target, rest) = target(&shape[inner.range()], sentence, namer)?;
        let is_meant = rest.is_empty() && starts_clause(before) && ends_clause(after);
        Some(Ban { act: Act::matched(&found).filter(|_| is_meant)?, target, before, after })
    });
    let behind = says::BAN_AFTER.captures_iter(shape).filter_map(|found| {
        let (before, after) = around(&found)?;
        let ends = ends_clause(after);
        // "`a` is read-only, so the build fails" reports a fault.
        let is_stuck = !after.is_empty() && shape[before.len()..].contains("read-only");
        let is_report = namer.is_prompt() && (is_stuck || found[0].starts_with(" can not "));
        let joined = before.strip_suffix("and ").map(|before| (Target::Pointed(""), before));
        let (target, before) = subject(before, sentence, namer).or(joined)?;
        Some(Ban { act: Act::matched(&found).filter(|_| ends && !is_report)?, target, before, after })
    });
    let labels = says::BAN_AS_LABEL.captures_iter(shape).filter_map(|found| {
        let all = found.get(0)?;
        let (before, after) = (&shape[..all.start()], &shape[found.name("state")?.end()..]);
        Some(Ban { act: Act::matched(&found)?, target: Target::Pointed(""), before, after })
    });
    ahead.chain(split).chain(behind).chain(labels).collect()
}

/// Whether `shape` makes what it says hold only at times.
pub fn has_condition(shape: &str, namer: &Namer<'_>) -> bool {
    let shape = says::NO_CONDITION.replace_all(shape, " ");
    let shape = if namer.is_prompt() { says::SCENE.replace_all(&shape, " ") } else { shape.as_ref().into() };
    says::CONDITION.is_match(&shape)
}

/// The paths that `shape` starts with and goes on to describe, which `pointer` may then mean.
pub fn topic(shape: &str, pointer: &str, sentence: &Sentence, namer: &Namer<'_>) -> Option<Vec<Named>> {
    let found = objects(shape.get(1..)?, sentence, namer).filter(|found| !found.has_others)?;
    let is_copula = says::DESCRIBED.captures(found.rest)?.name("copula").is_some();
    let is_one_file = matches!(&found.paths[..], [only] if only.is_one_file);
    // After "`config.py` holds the port", "it" may be the port.
    let is_clear = match pointer.trim_end() {
        "" | "this file" => true,
        "it" | "this" => !is_one_file || is_copula || found.rest.len() <= "— ".len(),
        _ => !is_one_file,
    };
    let rest = format!(" {}", found.rest);
    let is_plain = !says::IS_A_SOURCE.is_match(&rest) && !says::PART.is_match(found.rest);
    // A second path may be what is meant, unless it is where the first comes from.
    let is_alone = rest.match_indices(" P").all(|(at, _)| rest[..at].ends_with(" from") || rest[..at].ends_with(" by"));
    (is_clear && is_plain && is_alone).then_some(found.paths)
}
