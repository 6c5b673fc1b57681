//! What the agent is told before each prompt of a task, so that its output keeps one structure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::learn::meaning::cluster::{Group, merge};
use crate::learn::meaning::footprint::HISTORY;
use crate::learn::meaning::space::Similarities;
use crate::learn::meaning::words::{is_about_form, pattern, wording};
use crate::learn::meaning::{Embed, Error};
use crate::learn::scope::Scope;
use crate::rules::sentences;

/// Two instructions this alike are one.
pub const SAME_INSTRUCTION: f32 = 0.6;
const MAX_QUOTED_WORDS: usize = 120;
const MAX_VALUES: usize = 3;
const MAX_PLACES: usize = 8;

/// A wish about form inside a sentence.
static FORM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)\b(?: (?:as|in)\s+(?:an?\s+)?(?:(?:markdown|numbered|bulleted|short|plain)\s+)?
                        (?:table|list|bullet\s+points|bullets|checklist|json|csv|yaml|markdown|html|text|paragraph)
                   | (?:in|under|at\s+most|no\s+more\s+than)\s+\w+\s+(?:words|sentences?|lines?|bullets|paragraphs?)
                   | (?:sorted|grouped|ordered)\s+by\s+\w+ | (?:newest|oldest|largest|smallest)\s+first )\b",
    )
});

pub fn brief(embedder: &mut dyn Embed, typical: &str, prompts: &[&str], scope: &Scope) -> Result<String, Error> {
    let mut lines = how_it_is_asked(typical, prompts);
    lines.push("The request below decides what is to be done this time. Unless it says otherwise:".to_owned());
    let form = form(embedder, prompts)?;
    lines.extend(form.iter().map(|instruction| format!("- {instruction}")));
    let outputs: Vec<_> = scope.writable.iter().filter(|place| place.split('/').next() != Some(HISTORY)).collect();
    if !outputs.is_empty() {
        let mut places: Vec<_> = outputs.iter().take(MAX_PLACES).map(|place| format!("`{place}`")).collect();
        places.extend((outputs.len() > MAX_PLACES).then(|| "the other writable paths".to_owned()));
        lines.push(format!("- The output goes to {}.", places.join(", ")));
        lines.push("- Keep to the naming, headings and order of what is already there.".to_owned());
    }
    if form.is_empty() {
        lines.push("- Answer in three parts: the result, what you changed, and what you could not do.".to_owned());
    }
    Ok(lines.join("\n"))
}

/// The typical prompt, with a slot wherever the others differ. If they differ all over, it is only an example.
fn how_it_is_asked(typical: &str, prompts: &[&str]) -> Vec<String> {
    let words = quoted(typical);
    let others: Vec<_> = prompts.iter().map(|prompt| quoted(prompt)).collect();
    let places: Vec<_> = others.iter().map(|other| places(&words, other)).collect();
    let is_common = |at: usize| places.iter().filter(|places| places[at].is_some()).count() * 3 > prompts.len() * 2;
    let common: Vec<_> = (0..words.len()).map(|at| (at, is_common(at))).collect();
    let cut = if typical.split_whitespace().count() > words.len() { " …" } else { "" };
    if common.iter().filter(|(_, is_common)| *is_common).count() * 5 < words.len() * 3 {
        return vec![format!("This is a recurring task. One way it was asked: {}{cut}", words.join(" "))];
    }
    let (mut template, mut slots) = (Vec::new(), Vec::new());
    for stretch in common.chunk_by(|one, other| one.1 == other.1) {
        let (start, end) = (stretch[0].0, stretch[0].0 + stretch.len());
        if stretch[0].1 {
            template.push(words[start..end].join(" "));
            continue;
        }
        let value = |(other, places): (&Vec<&str>, &Vec<Option<usize>>)| {
            let from = start.checked_sub(1).map_or(Some(0), |before| Some(places[before]? + 1))?;
            let to = places.get(end).map_or(Some(other.len()), |&after| after)?;
            (from < to).then(|| other[from..to].join(" ").trim_end_matches(['.', ',', '?']).to_owned())
        };
        let values: BTreeSet<_> = others.iter().zip(&places).filter_map(value).collect();
        let slot = format!("<{}>", slots.len() + 1);
        let values = Vec::from_iter(values.into_iter().take(MAX_VALUES));
        slots.push(format!("{slot} varies. It has been: {}", values.join(" | ")));
        template.push(slot);
    }
    slots.insert(0, format!("This is a recurring task, usually asked as: {}{cut}", template.join(" ")));
    slots
}

fn quoted(prompt: &str) -> Vec<&str> {
    prompt.split_whitespace().take(MAX_QUOTED_WORDS).collect()
}

/// Where each of `words` is in `other`.
fn places(words: &[&str], other: &[&str]) -> Vec<Option<usize>> {
    let bare = |words: &[&str]| -> Vec<_> {
        words.iter().map(|word| word.trim_matches(|mark: char| mark.is_ascii_punctuation()).to_lowercase()).collect()
    };
    let mut places = vec![None; words.len()];
    for step in capture_diff_slices(Algorithm::Myers, &bare(words), &bare(other)) {
        if let DiffOp::Equal { old_index, new_index, len } = step {
            (0..len).for_each(|offset| places[old_index + offset] = Some(new_index + offset));
        }
    }
    places
}

/// The instructions on form that half of the prompts give.
fn form(embedder: &mut dyn Embed, prompts: &[&str]) -> Result<Vec<String>, Error> {
    const MAX_PER_PROMPT: usize = 10;
    let recurs = |prompts_with: &BTreeSet<usize>| prompts_with.len() * 2 >= prompts.len().max(3).min(prompts.len() * 2);
    let (mut said, mut phrases) = (Vec::new(), BTreeMap::<String, BTreeSet<usize>>::new());
    for (at, prompt) in prompts.iter().enumerate() {
        let later = sentences(prompt, true).into_iter().skip(1).map(|(_, sentence)| sentence.trim());
        let later = later.map(|sentence| sentence.trim_start_matches(['-', '*', ' ']));
        said.extend(
            later.filter(|sentence| is_about_form(sentence)).take(MAX_PER_PROMPT).map(|sentence| (sentence, at)),
        );
        for phrase in FORM.find_iter(prompt) {
            phrases.entry(one_line(&phrase.as_str().to_lowercase())).or_default().insert(at);
        }
    }
    let similarities = Similarities::of(embedder, &said.iter().map(|&(sentence, _)| sentence).collect::<Vec<_>>())?;
    let mut groups = merge((0..said.len()).map(Group::of).collect(), &similarities, SAME_INSTRUCTION);
    groups.retain(|group| recurs(&group.members.iter().map(|&at| said[at].1).collect()));
    groups.sort_by_key(|group| group.members.iter().min().copied());
    let mut form: Vec<_> =
        groups.iter().map(|group| one_line(said[similarities.most_typical(&group.members)].0)).collect();
    for (phrase, _) in phrases.iter().filter(|(_, prompts_with)| recurs(prompts_with)) {
        if !form.iter().any(|sentence| wording(sentence).contains(&wording(phrase))) {
            form.push(format!("Give the result {phrase}."));
        }
    }
    Ok(form)
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
