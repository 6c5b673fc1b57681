//! Words that give leave to change a path, and what that leaves of earlier rules.

use groundstop_policies::{PathSet, RuleKind};
use regex_lite::Regex;

use super::document::Document;
use super::markdown::Role;
use super::naming::Namer;
use super::objects::{Objects, objects};
use super::sentence::{self, Act, Target, has_condition};
use super::wording as says;
use super::words::{self, Sentence};

pub struct Leave {
    pub line: usize,
    paths: Vec<String>,
    /// It says "you may". Otherwise it is only an order to change the paths.
    pub is_explicit: bool,
    /// It also lifts rules about paths inside its own.
    is_sweeping: bool,
    only_deletes: bool,
}

/// The leave that a text gives. Only sentences that name a path, or rules as such, can give any.
pub fn find(document: &Document<'_>, namer: &Namer<'_>) -> Vec<Leave> {
    let mut found = Vec::new();
    for block in document.blocks.iter().filter(|block| block.role != Role::Code) {
        let sentences = words::split(&block.text, namer.is_prompt()).into_iter();
        for (lines, text) in sentences.filter(|(_, text)| says::may_give_leave(text, namer.is_prompt())) {
            let leave = in_sentence(&Sentence::new(text, block.line + lines, namer), namer);
            found.extend(leave.filter(|_| !namer.is_prompt() || !document.is_qualified(block)));
        }
    }
    found
}

/// The orders of a prompt's later steps, as in "then implement it in `a`" and in a numbered list.
/// Each comes with the text of its block so far.
pub fn in_later_steps(document: &Document<'_>, namer: &Namer<'_>) -> Vec<(Leave, String)> {
    let mut found = Vec::new();
    for block in document.blocks.iter().filter(|block| block.role != Role::Code && !block.is_quoted) {
        let parts = words::split(&block.text, true);
        for (index, &(lines, text)) in parts.iter().enumerate() {
            if says::STOPS_FOR_USER.is_match(text) {
                return found;
            }
            if !says::may_give_leave(text, true) {
                continue;
            }
            let sentence = Sentence::new(text, block.line + lines, namer);
            let opening = says::LATER_STEP.find_iter(&sentence.shape).last().map(|opening| opening.end());
            let Some(end) = opening.or((block.role == Role::Item).then_some(1)) else { continue };
            if !says::AWAITS_USER.is_match(&sentence.shape[..end]) {
                let step = Sentence { shape: sentence.shape[end - 1..].to_owned(), ..sentence };
                let so_far =
                    || parts[..=index].iter().flat_map(|it| it.1.split_whitespace()).collect::<Vec<_>>().join(" ");
                let leave = in_sentence(&step, namer).filter(|_| found.len() < super::MAX_LEAVES);
                found.extend(leave.map(|leave| (leave, so_far())));
            }
        }
    }
    found
}

fn in_sentence(sentence: &Sentence, namer: &Namer<'_>) -> Option<Leave> {
    let shape = &*says::AT_NEED.replace_all(&sentence.shape, " ");
    let is_sweeping = [" now ", " anything ", " everything ", "unfr", " longer "].iter().any(|it| shape.contains(it));
    let leave = |paths, is_explicit, act: Option<Act>| {
        let only_deletes = act.is_some_and(|act| !act.changes);
        Leave { line: sentence.line, paths, is_explicit, is_sweeping: is_sweeping && is_explicit, only_deletes }
    };
    if says::LIFT_ALL.is_match(shape) {
        return Some(Leave { is_sweeping: true, ..leave(vec![".".to_owned(), "/".into(), "~/".into()], true, None) });
    }
    let patterns = |target| match target {
        Target::Named(objects) if objects.except.is_empty() => {
            Some(objects.paths.into_iter().flat_map(|named| named.patterns).collect())
        }
        _ => None,
    };
    // In a file, any leave casts doubt on a prohibition. In a prompt, only plain leave lifts one.
    let is_plain = |part: &str| !namer.is_prompt() || !has_condition(part, namer) && !part.contains(['"', '?']);
    let ahead = says::LIFT_BEFORE.captures(shape).and_then(|found| {
        let (before, rest) = (&shape[..=found.get(0)?.start()], &shape[found.get(0)?.end()..]);
        let act = found.name("verbs").map(|verbs| Act::of(verbs.as_str()));
        let objects = objects(rest, sentence, namer)?;
        let is_denied = before.ends_with(" not ") || before.contains(" not think ") || before.ends_with(" never ");
        let is_meant = act != Some(None) && !is_denied && is_plain(&format!(" _ {}", objects.rest));
        let before = before.replace(" said ", " ");
        (is_meant && is_plain(&before)).then_some(())?;
        Some(leave(patterns(Target::Named(objects))?, true, act.flatten()))
    });
    let behind = || {
        let found = says::LIFT_AFTER.find(shape)?;
        let (target, before) = sentence::subject(&shape[..=found.start()], sentence, namer)?;
        (is_plain(before) && is_plain(&format!(" _ {}", &shape[found.end()..]))).then_some(())?;
        Some(leave(patterns(target)?, true, None))
    };
    let ordered = || {
        let (objects, act) = namer.is_prompt().then(|| ordered_change(shape, sentence, namer))??;
        Some(leave(patterns(Target::Named(objects))?, false, act))
    };
    ahead.or_else(behind).or_else(ordered)
}

/// The paths that some clause of a prompt orders to be changed.
fn ordered_change<'s>(shape: &'s str, sentence: &Sentence, namer: &Namer<'_>) -> Option<(Objects<'s>, Option<Act>)> {
    let whole = |from: &'s str| {
        let found = objects(from, sentence, namer)?;
        let ends = says::CLAUSE_END.is_match(found.rest)
            || from[..from.len() - found.rest.len()].contains('P') && says::ORDER_GOES_ON.is_match(found.rest)
            || found.rest.starts_with("to ");
        (ends && !has_condition(&format!(" _ {}", found.rest), namer)).then_some(found)
    };
    if let Some(found) = says::PLACE_FIRST.captures(shape) {
        return Some((whole(&shape[found.name("paths")?.start()..])?, None));
    }
    says::ORDER_TO_CHANGE.captures_iter(shape).find_map(|found| {
        let all = found.get(0)?;
        let (before, rest) = (&shape[..=all.start()], &shape[all.end()..]);
        if says::NEGATION.is_match(before)
            || has_condition(before, namer)
            || before.contains('"')
            || says::PASTED.is_match(&sentence.text)
        {
            return None;
        }
        // "I'll read and edit `a`" and "commit 1: fix `a`" order nothing.
        let is_apart = before == " " || [" , ", " ; ", " — "].iter().any(|mark| all.as_str().starts_with(mark));
        (is_apart || sentence::is_order(before)).then_some(())?;
        let verb = all.as_str().split_whitespace().next_back()?;
        let direct = found.name("direct").and_then(|_| whole(rest));
        // "Fix the tests" is to make them pass, and "implement" what a document says.
        let is_goal = |found: &Objects<'_>| {
            let mut paths = found.paths.iter().flat_map(|named| &named.patterns);
            paths.any(|path| {
                matches!(verb, "fix" | "implement") && is_test(path) || verb == "implement" && path.ends_with(".md")
            })
        };
        if let Some(found) = direct {
            return (!is_goal(&found)).then(|| (found, Act::of(verb)));
        }
        let place = says::PLACE_OF_CHANGE.captures(rest)?;
        let (words, found) = (format!(" {}", &place[0]), whole(&rest[place[0].len()..])?);
        let is_elsewhere = says::ONLY_REFERS.is_match(&words)
            || place.name("to").is_some() && !matches!(verb, "add" | "append")
            || is_goal(&found) && !words.contains(" typo");
        (!says::NEGATION.is_match(&words) && (place.name("by").is_some() || !is_elsewhere)).then_some((found, None))
    })
}

fn is_test(path: &str) -> bool {
    path.split(['/', '.', '_', '-']).any(|word| says::is_one_of("test tests spec specs", word))
}

/// Whether a prompt that names no path has a sentence in this wording.
pub fn is_said(wording: &Regex, document: &Document<'_>, namer: &Namer<'_>) -> bool {
    let own = document.blocks.iter().filter(|block| block.role != Role::Code && !block.is_quoted);
    let mut parts = own.flat_map(|block| words::split(&block.text, true));
    // What a longer prompt means by "it" is anybody's guess.
    let read: Vec<_> = parts.by_ref().take(3).map(|(_, text)| Sentence::new(text, 0, namer)).collect();
    let is_plain = |it: &Sentence| {
        it.paths.is_empty()
            && !has_condition(&it.shape.replace(" i said ", " "), namer)
            && !says::NEGATION.is_match(&it.shape)
    };
    let whole = || read.iter().map(|it| it.shape.as_str()).collect::<Vec<_>>().join(",");
    parts.next().is_none()
        && read.iter().all(is_plain)
        && (read.iter().any(|it| wording.is_match(&it.shape)) || wording.is_match(&whole()))
}

impl Leave {
    /// Whether it is to change one of these paths, whole.
    pub fn names_any(&self, set: &PathSet) -> bool {
        self.paths.iter().any(|path| set.paths.contains(path))
    }

    /// What remains of a rule, if this touches it. Without `may_end_it`, this only makes exceptions within its paths.
    pub fn applied_to(&self, kind: &RuleKind, may_end_it: bool) -> Option<Option<RuleKind>> {
        let (set, rebuild): (_, fn(PathSet) -> RuleKind) = match kind {
            RuleKind::Frozen(set) => (set, RuleKind::Frozen),
            // "Update Cargo.lock" does not say by hand.
            RuleKind::NoDirectEdits(set) if self.is_explicit => (set, RuleKind::NoDirectEdits),
            RuleKind::NoDeletion(set) if self.only_deletes => (set, RuleKind::NoDeletion),
            RuleKind::Unchecked(set) if self.is_explicit && self.is_sweeping => (set, RuleKind::Unchecked),
            _ => return None,
        };
        let given = PathSet::of(&self.paths);
        let is_ended = |path: &String| {
            let is_listed_from = |given: &String| path.rsplit_once('/').is_some_and(|(folder, _)| folder == given);
            let is_covered = self.is_sweeping && given.contains(path);
            let is_one_of_many = self.is_explicit && set.paths.len() > 1 && self.paths.iter().any(is_listed_from);
            may_end_it && (self.paths.contains(path) || is_covered || is_one_of_many)
        };
        let mut left =
            PathSet { paths: set.paths.iter().filter(|path| !is_ended(path)).cloned().collect(), ..set.clone() };
        let inside: Vec<_> = self.paths.iter().filter(|it| left.contains(it) && !left.paths.contains(it)).collect();
        left.except.extend(inside.into_iter().cloned());
        (left != *set).then(|| (!left.paths.is_empty()).then(|| rebuild(left)))
    }
}
