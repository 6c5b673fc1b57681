//! The rules that a makefile gives, and finding the one for a target.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::expand::outside_references;
use super::functions::{folder_and_name, stem};
use super::read::Assignment;
use super::variables::Origin;
use super::{Make, Place};
use crate::text;

#[derive(Clone)]
pub struct Line {
    pub text: Rc<str>,
    pub place: Place,
    pub in_doubt: bool,
}

/// Shared by the targets of one rule, and filled as its lines are read.
#[derive(Clone, Default)]
pub struct Recipe {
    pub lines: Rc<RefCell<Vec<Line>>>,
    pub times_run: Rc<Cell<usize>>,
}

impl Recipe {
    pub fn add(&self, text: &str, place: &Place, in_doubt: bool) {
        self.lines.borrow_mut().push(Line { text: text.into(), place: place.clone(), in_doubt });
    }

    pub fn is_empty(&self) -> bool {
        self.lines.borrow().is_empty()
    }
}

#[derive(Clone, Default)]
pub struct Rule {
    pub prerequisites: Rc<[String]>,
    pub order_only: Rc<[String]>,
    pub recipe: Recipe,
    pub stem: String,
    /// It does not replace an earlier recipe: it has two colons, or may not have been reached.
    pub adds: bool,
}

impl Rule {
    fn for_stem(&self, folder: &str, stem: &str) -> Self {
        let fill = |names: &[String]| {
            let fill = |name: &String| format!("{folder}{}", name.replacen('%', stem, 1));
            names.iter().map(|name| if name.contains('%') { fill(name) } else { name.clone() }).collect()
        };
        let (prerequisites, order_only) = (fill(&self.prerequisites), fill(&self.order_only));
        Self { prerequisites, order_only, stem: format!("{folder}{stem}"), ..self.clone() }
    }
}

pub struct Rules {
    explicit: HashMap<String, Vec<Rule>>,
    patterns: Vec<(String, Rule)>,
    /// Target-specific variables, each with its target or pattern.
    pub settings: Vec<(String, Assignment)>,
    pub phony: HashSet<String>,
    pub recipe_prefix: char,
    pub missing_includes: Vec<Rc<str>>,
    /// Lists of headers were left unread, so a target that seems up to date may not be.
    pub lacks_prerequisites: bool,
}

impl Default for Rules {
    fn default() -> Self {
        let (explicit, patterns, settings, phony, missing_includes) = Default::default();
        Self { explicit, patterns, settings, phony, recipe_prefix: '\t', missing_includes, lacks_prerequisites: false }
    }
}

impl Rules {
    pub fn has(&self, target: &str) -> bool {
        self.explicit.contains_key(target)
    }

    pub fn has_recipe(&self, target: &str) -> bool {
        self.explicit.get(target).is_some_and(|rules| rules.iter().any(|rule| !rule.recipe.is_empty()))
    }
}

fn split_at_byte(text: &str, wanted: u8) -> Option<(&str, &str)> {
    outside_references(text, false).find(|&(_, byte)| byte == wanted).map(|(at, _)| (&text[..at], &text[at + 1..]))
}

pub fn plain_name(name: &str) -> &str {
    name.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(name)
}

impl Make<'_, '_> {
    /// Reads a rule's first line, and gives the recipe that later lines add to. `whole` is the line with its comment.
    pub(super) fn rule(&mut self, line: &str, whole: &str) -> Option<Recipe> {
        let expanded;
        let (targets, rest) = match split_at_byte(line, b':') {
            Some((targets, rest)) => (self.expand(targets), rest),
            None => {
                expanded = self.expand(line);
                self.variables.unsure |= expanded.contains(text::is_open);
                expanded.split_once(':').map(|(targets, rest)| (targets.to_owned(), rest))?
            }
        };
        let targets = self.names(targets.trim_end_matches('&'));
        let (rest, has_two_colons) = rest.strip_prefix(':').map_or((rest, false), |rest| (rest, true));
        if let Some(mut setting) = Assignment::parse(rest) {
            if self.in_doubt {
                setting.value = text::unknown();
            } else if setting.operator.starts_with(':') {
                setting.value = self.expand(&setting.value).replace('$', "$$");
            }
            self.run.spend(targets.len() * (setting.name.len() + setting.value.len()) / 128).then_some(())?;
            self.rules.settings.extend(targets.iter().map(|target| (target.clone(), setting.clone())));
            return None;
        }
        let recipe = Recipe::default();
        let needs = split_at_byte(rest, b';').map_or(rest, |(needs, inline)| {
            recipe.add(split_at_byte(whole, b';').map_or(inline, |(_, inline)| inline), &self.place, self.in_doubt);
            needs
        });
        let needs = self.expand(needs);
        let (pattern, needs) = needs.split_once(':').map_or((None, &*needs), |(it, rest)| (Some(it.trim()), rest));
        // With a pattern, each target gets a list of its own.
        self.run.spend(pattern.map_or(0, |_| targets.len() * needs.len() / 64)).then_some(())?;
        let (needs, order_only) = needs.split_once('|').unwrap_or((needs, ""));
        let (prerequisites, order_only) = (self.names(needs).into(), self.names(order_only).into());
        let adds = has_two_colons || self.in_doubt;
        let rule = Rule { prerequisites, order_only, recipe: recipe.clone(), stem: String::new(), adds };
        for target in targets {
            match pattern.and_then(|pattern| stem(plain_name(pattern), &target)) {
                Some(stem) => self.add_rule(&target, rule.for_stem("", stem)),
                None => self.add_rule(&target, rule.clone()),
            }
        }
        Some(recipe)
    }

    fn names(&mut self, list: &str) -> Vec<String> {
        if !list.contains(['*', '?', '~']) {
            return list.split_whitespace().map(|name| plain_name(name).to_owned()).collect();
        }
        let mut names = Vec::new();
        for word in list.split_whitespace() {
            let found = if word.contains(['*', '?']) { self.wildcard(word) } else { String::new() };
            let found = if found.is_empty() { self.with_home(word) } else { found };
            names.extend(found.split_whitespace().map(|name| plain_name(name).to_owned()));
        }
        names
    }

    fn add_rule(&mut self, target: &str, rule: Rule) {
        self.run.spend(1);
        let suffixes = target.strip_prefix('.').and_then(|rest| rest.split_once('.'));
        match target {
            ".PHONY" => self.rules.phony.extend(rule.prerequisites.iter().cloned()),
            ".EXPORT_ALL_VARIABLES" => self.variables.export_all = true,
            _ if target.contains('%') => return self.rules.patterns.push((target.to_owned(), rule)),
            _ if !target.starts_with('.') || target.contains('/') => {
                if self.value_of(".DEFAULT_GOAL").is_empty() {
                    self.variables.bind(".DEFAULT_GOAL", target, Origin::File);
                }
            }
            _ => {
                if let Some((from, to)) = suffixes.filter(|_| rule.prerequisites.is_empty()) {
                    let prerequisites = [format!("%.{from}")].into();
                    self.rules.patterns.push((format!("%.{to}"), Rule { prerequisites, ..rule.clone() }));
                }
            }
        }
        self.rules.explicit.entry(target.to_owned()).or_default().push(rule);
    }

    /// The rules for `target`, with the one whose recipe counts first.
    pub(super) fn rules_for(&mut self, target: &str) -> Vec<Rule> {
        let mut rules = self.rules.explicit.get(target).cloned().unwrap_or_default();
        match rules.iter().rposition(|rule| !rule.recipe.is_empty() && !rule.adds) {
            Some(last) => {
                rules[..last].iter_mut().for_each(|rule| rule.recipe = Recipe::default());
                rules[..=last].rotate_right(1);
            }
            None if self.rules.has_recipe(target) || self.rules.phony.contains(target) => {}
            None => _ = rules.splice(..0, self.pattern_rule(target, true)),
        }
        if rules.is_empty() && self.rules.has(".DEFAULT") && !self.exists(target) {
            return self.rules_for(".DEFAULT");
        }
        rules
    }

    /// Of the pattern rules whose prerequisites can be had, the one with the shortest stem.
    fn pattern_rule(&mut self, target: &str, may_chain: bool) -> Option<Rule> {
        self.run.spend(self.rules.patterns.len() / 8);
        let usable =
            self.rules.patterns.iter().filter(|(it, rule)| !rule.recipe.is_empty() && (may_chain || it != "%"));
        let mut candidates: Vec<_> = usable
            .filter_map(|(pattern, rule)| {
                let (folder, name) = if pattern.contains('/') { ("", target) } else { folder_and_name(target) };
                stem(pattern, name).filter(|stem| !stem.is_empty()).map(|stem| rule.for_stem(folder, stem))
            })
            .collect();
        candidates.sort_by_key(|rule| rule.stem.len());
        candidates.into_iter().find(|rule| {
            rule.prerequisites.iter().all(|name| {
                self.rules.has(name)
                    || self.rules.phony.contains(name)
                    || self.exists(name)
                    || may_chain && self.pattern_rule(name, false).is_some()
            })
        })
    }
}
