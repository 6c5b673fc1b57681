//! Which files a prohibition binds and how, going by the words round it.

use super::{Document, Passage};
use crate::rules::kinds::Reach;
use crate::rules::markdown::Role;
use crate::rules::naming::{Named, Namer};
use crate::rules::sentence::{self, Ban, Target, has_condition};
use crate::rules::wording as says;
use crate::rules::words::Sentence;

impl Document<'_> {
    /// `None` unless it holds at all times.
    pub(super) fn reach(&self, ban: &Ban<'_>, passage: &Passage<'_>) -> Option<Reach> {
        let Passage { block, over, this, next, .. } = *passage;
        let after = format!(" {}", ban.after);
        // A later prohibition in the sentence has its own conditions and tools.
        let own_end = says::BAN_BEFORE.find(&after).filter(|later| after[later.end()..].contains('P'));
        let own = &after[..own_end.map_or(after.len(), |later| later.start() + 1)];
        let shared = if own.trim_end().ends_with([';', '—']) { own } else { &after };
        let before = ban.before.rsplit_once("; ").filter(|(first, _)| says::FORBIDS.is_match(first));
        let before = before.map_or_else(|| ban.before.to_owned(), |(_, last)| format!(" {last}"));
        let label = before.rsplit_once(": ").map_or("", |(label, _)| label);
        let is_question = this.shape.ends_with("? ") && !this.shape.contains(" you ");
        if has_condition(&before, &self.namer)
            || has_condition(&format!(" _{shared}"), &self.namer)
            || says::OCCASION.is_match(label) && !label.contains('P')
            || is_question
            || before.contains('"')
            || next.is_some_and(|next| says::BUT_THEN.is_match(&next.shape))
            || self.is_not_meant(ban, &after, passage)
        {
            return None;
        }
        let (paths, except, are_existing, described) = match &ban.target {
            Target::Named(objects) => {
                let start = this.shape.len().saturating_sub(ban.after.len());
                let words = this.shape.get(ban.before.len().saturating_sub(1)..start).unwrap_or(&this.shape);
                // "or generated files" at the end of a list says nothing of the paths before it.
                let words =
                    if objects.has_others { words.rsplit_once('P').map_or(words, |(lead, _)| lead) } else { words };
                (objects.paths.clone(), objects.except.clone(), objects.are_existing, words.to_owned())
            }
            Target::Pointed(words) => {
                let (paths, described) = self.pointed_at(words, ban, passage)?;
                (paths, Vec::new(), words.contains("existing"), format!("{described}{words}"))
            }
        };
        if paths.iter().any(is_where_work_is) && self.is_for_one_task(passage) {
            return None;
        }
        let is_pointed = matches!(ban.target, Target::Pointed(_));
        let is_about_them = |other: &Sentence| other.paths.iter().any(|named| paths.contains(named));
        let is_note = |other: &Sentence| block.role != Role::Paragraph && other.paths.is_empty();
        let points_back = |next: &Sentence| {
            let bans = sentence::bans(next, &self.namer);
            !bans.is_empty() && bans.iter().all(|it| matches!(it.target, Target::Pointed("" | "it " | "them ")))
        };
        let goes_on = next.filter(|next| says::GOES_ON.is_match(&next.shape) || is_note(next));
        let goes_on = goes_on.filter(|next| !says::FORBIDS.is_match(&next.shape) || points_back(next));
        let introduced = passage.previous.filter(|it| is_note(it) || is_about_them(it));
        let introduced =
            introduced.filter(|it| is_pointed || !it.shape.contains(" not ") && !it.shape.contains(" never "));
        let before = if says::FORBIDS.is_match(&before) && !is_pointed { "" } else { &before };
        let own = if list_goes_on(ban.after) { "" } else { own };
        let mut around =
            [before, &described, own].into_iter().chain(goes_on.into_iter().chain(introduced).map(|it| &*it.shape));
        let by_heading =
            over.is_some_and(|it| it.by_tool) || self.above(block).take(2).any(|at| self.heading(at).by_tool);
        let by_hand = [&described, own].into_iter().any(|shape| says::BY_HAND.is_match(shape))
            || goes_on.is_some_and(|next| points_back(next) && says::BY_HAND.is_match(&next.shape));
        let wants_new_ones = around.clone().any(|shape| says::NEW_ONES.is_match(shape))
            || !ban.act.adds && paths.iter().any(|named| self.is_added_to(named));
        let by_tool = ban.act.by_hand || by_hand || by_heading || around.any(|shape| says::BY_TOOL.is_match(shape));
        Some(Reach { paths, except, act: ban.act, by_tool, are_existing: are_existing || wants_new_ones })
    }

    /// Whether the words round it show that it describes something, or ask for a change to the same file.
    fn is_not_meant(&self, ban: &Ban<'_>, after: &str, passage: &Passage<'_>) -> bool {
        let (shape, next) = (&passage.this.shape, passage.next.map_or("", |next| &next.shape));
        let is_state = ban.act.is_loose || shape.contains(" is frozen ") && !shape.contains(" not ");
        let is_fault = || [shape, next].iter().any(|it| says::TROUBLE.is_match(it));
        let is_changed = || {
            let orders = [(after, Some(passage.this)), (next, passage.next)];
            orders.iter().any(|(order, sentence)| {
                // Without such a word it is simply the task, as in "add a table for orders".
                let is_exception = || sentence.is_some_and(|it| says::MAKES_EXCEPTION.is_match(&it.text));
                says::CHANGE_ALL_THE_SAME.is_match(order) || changes_part(ban, shape, order) && is_exception()
            })
        };
        ban.act.is_loose && says::BEHAVIOUR.is_match(shape)
            || self.namer.is_prompt() && (is_state && is_fault() || is_changed())
    }

    /// Whether a heading or the sentence before ties a standing instruction to one kind of work.
    fn is_for_one_task(&self, passage: &Passage<'_>) -> bool {
        let is_set = |it: &Sentence| says::SETS_OCCASION.is_match(&it.shape) && has_condition(&it.shape, &self.namer);
        !self.namer.is_prompt()
            && (passage.previous.is_some_and(is_set)
                || self.above(passage.block).any(|at| self.heading(at).is_for_one_task))
    }

    /// Whether the text speaks anywhere of a new one of what the folder is named for, as in "a new archive entry".
    fn is_added_to(&self, folder: &Named) -> bool {
        let new_things = self.new_things.get_or_init(|| {
            let after_new = self.blocks.iter().flat_map(|block| block.text.split(" a new ").skip(1));
            let words = after_new.filter_map(|rest| rest.split(|c: char| !c.is_alphabetic()).next());
            words.map(str::to_lowercase).collect()
        });
        let mut names = folder.patterns.iter().filter_map(|pattern| pattern.rsplit('/').next());
        names.any(|name| new_things.contains(name.trim_end_matches('s')))
    }

    /// What "it" or "this folder" means, and the shape that says so.
    fn pointed_at(&self, words: &str, ban: &Ban<'_>, passage: &Passage<'_>) -> Option<(Vec<Named>, String)> {
        let Passage { block, previous, this, .. } = *passage;
        let from = |shape: &str, sentence: &Sentence| {
            let is_plain = !has_condition(shape, &self.namer);
            Some((sentence::topic(shape, words, sentence, &self.namer).filter(|_| is_plain)?, shape.to_owned()))
        };
        if words.contains("following") || ban.after == ": " {
            return None;
        } else if ban.before.contains('P') {
            return from(ban.before, this);
        } else if let Some(previous) = previous.filter(|previous| !previous.paths.is_empty()) {
            return from(&previous.shape, previous);
        }
        let parent = block.parent.map(|at| Sentence::new(&self.heading(at).text, 0, &self.namer));
        if let Some(parent) = parent.filter(|it| !it.paths.is_empty() && !it.text.contains("AGENTS.md")) {
            let is_about_it = previous.is_none() && ban.before == " " || words.contains("this ");
            return from(&parent.shape, &parent).filter(|_| is_about_it);
        }
        let Namer { folder, file, .. } = self.namer;
        let is_first = block.parent.is_none_or(|at| matches!(self.blocks[at].role, Role::Heading(1)));
        let own = match words.rsplit_once("this ")?.1 {
            "directory " | "folder " | "package " if !folder.is_empty() => self.namer.named(folder.to_owned(), true),
            "file " if is_first && !file.is_empty() && !file.starts_with(['/', '~']) => {
                self.namer.named(file.to_owned(), false)
            }
            _ => return None,
        };
        Some((vec![own], previous.map_or(" ", |previous| &previous.shape).to_owned()))
    }
}

/// "Do not modify `src/`" under "Writing tests" is not for all work. "… `tests/golden/`" there is.
fn is_where_work_is(named: &Named) -> bool {
    let is_usual =
        |name| says::is_one_of("src source lib app packages crates tests test spec docs Cargo.toml package.json", name);
    named.patterns.iter().filter_map(|pattern| pattern.rsplit('/').next()).any(is_usual)
}

/// Whether more is forbidden than was read, as in "never edit `a` or push to main".
pub(super) fn list_goes_on(after: &str) -> bool {
    let after = after.trim_start_matches("manually ").trim_start_matches("directly ");
    let clause = after.split([';', '—']).next().unwrap_or_default();
    after.starts_with("or ") || after.starts_with(", ") && !says::NEW_CLAUSE.is_match(after) && clause.contains(" or ")
}

/// Whether `order` can only be meant for the one file that `ban` is about: "keep `a.md` as is, but add a section".
fn changes_part(ban: &Ban<'_>, shape: &str, order: &str) -> bool {
    let Target::Named(objects) = &ban.target else { return false };
    let [Named { is_one_file: true, patterns, .. }] = &objects.paths[..] else { return false };
    let Some(found) = says::CHANGE_OF_PART.captures(order) else { return false };
    let is_prose = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
        says::is_one_of("md mdx rst adoc", extension) || says::is_one_of(says::DOCUMENTS, stem)
    };
    // "Don't touch `a.py`, but add a function" may mean one in another file.
    let only_keeps = shape.contains(" keep ") || shape.contains(" leave ") && !shape.contains(" alone ");
    let fits = match patterns.iter().all(is_prose) {
        true => found.name("code").is_none(),
        false => found.name("prose").is_none() && only_keeps && (order.contains(" but ") || order.contains(" only ")),
    };
    fits && !says::OTHER_PLACE.is_match(&says::SAME_PLACE.replace_all(&format!(" {}", &found["rest"]), " "))
}
