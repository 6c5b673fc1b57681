//! The rules as they stood at the start, and when each held. An agent's edit of a file with rules frees nothing.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use groundstop_evidence::{ApprovedMission, Places};
use groundstop_policies::{MISSION_FILE, Mission, MissionRule, RuleKind, RuleSource};
use jiff::Timestamp;

use super::Error;
use super::git::{Comparison, Was, changed_at};
use crate::mission::{OVERRIDE, personal_files};
use crate::rules::{self, OWNERS_FILES, Tree};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINKS: usize = 8;

pub struct Rulebook {
    pub rules: Vec<MissionRule>,
    pub required_tests: Vec<String>,
    /// When each prompt was given.
    pub prompts: Vec<Timestamp>,
    /// Files whose text at the start could not be had.
    pub lost: Vec<String>,
    /// The rules, by index, of files that came or changed later, and when.
    late: Vec<(usize, Timestamp)>,
    /// Those that a person took out of the mission, and when.
    ended: Vec<(usize, Timestamp)>,
    tree: Tree,
}

pub fn is_rule_file(path: &str) -> bool {
    rules::is_instruction_file(path) || OWNERS_FILES.contains(&path) || path == MISSION_FILE
}

pub fn text_on_disk(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(Some(path).filter(|path| path.is_file())?)
        .ok()?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    (bytes.len() as u64 <= MAX_FILE_BYTES).then(|| decoded(&bytes))?
}

/// UTF-16 would read as no rule at all.
fn decoded(bytes: &[u8]) -> Option<String> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned())
}

enum Text {
    Absent,
    Lost,
    Was(String),
}

fn text_at_start(comparison: &Comparison<'_>, path: &str, links_left: usize) -> Text {
    if let Some(text) = comparison.start.baseline.as_ref().and_then(|baseline| baseline.rules.get(path)) {
        return Text::Was(text.clone());
    }
    let place = comparison.scan.place(path);
    let (bytes, is_link) = match comparison.was(path) {
        Was::Known(None) => return Text::Absent,
        Was::AsNow if !place.exists() => return Text::Absent,
        Was::AsNow => return text_on_disk(&place).map_or(Text::Lost, Text::Was),
        Was::Known(Some(version)) => (comparison.scan.repository.blob(version.id, MAX_FILE_BYTES), version.is_link()),
        Was::Other => (None, false),
    };
    match bytes.as_deref().and_then(decoded) {
        Some(target) if is_link && links_left > 0 => {
            let target = path_clean::clean(Path::new(path).with_file_name(target));
            text_at_start(comparison, &target.to_string_lossy(), links_left - 1)
        }
        text => text.map_or(Text::Lost, Text::Was),
    }
}

impl Rulebook {
    pub fn at_start(places: &Places, comparison: &Comparison<'_>) -> Result<Self, Error> {
        let paths = comparison.paths();
        let tree = Tree::new(&comparison.scan.repository.root, &paths);
        let (rules, required_tests, prompts, lost, late, ended) = Default::default();
        let mut book = Self { rules, required_tests, prompts, lost, late, ended, tree };
        let is_overridden = |path: &str| {
            let other = |folder| text_at_start(comparison, &format!("{folder}{OVERRIDE}"), MAX_LINKS);
            matches!(path.strip_suffix("AGENTS.md").map(other), Some(Text::Was(text)) if !text.is_empty())
        };
        let is_instructions = |path: &&str| rules::is_instruction_file(path) && !is_overridden(path);
        let instructions = paths.iter().map(|path| path.as_str()).filter(is_instructions);
        // GitHub reads only the first of these that it finds.
        let has_text = |path: &&str| !matches!(text_at_start(comparison, path, MAX_LINKS), Text::Absent);
        for path in [MISSION_FILE].into_iter().chain(instructions).chain(OWNERS_FILES.into_iter().find(has_text)) {
            let then = match text_at_start(comparison, path, MAX_LINKS) {
                Text::Was(text) => Some(text),
                Text::Absent => None,
                Text::Lost => {
                    book.lost.push(path.to_owned());
                    None
                }
            };
            then.iter().try_for_each(|text| book.add_file(path, text))?;
            // The user may write a mission while the session runs. What is added can only narrow, from then on.
            let may_add = comparison.start.time.is_some() && (then.is_none() || path == MISSION_FILE);
            let now = may_add.then(|| text_on_disk(&comparison.scan.place(path))).flatten();
            if let Some(text) = now.filter(|now| Some(now) != then.as_ref()) {
                let (earlier, since) = (book.rules.len(), comparison.last_change(path));
                if book.add_file(path, &text).is_err() {
                    book.lost.push(path.to_owned());
                }
                book.late.extend((earlier..book.rules.len()).map(|index| (index, since)));
            }
        }
        if let Some(start) = comparison.start.time {
            book.add_personal(places, comparison, start)?;
            book.add_approved(places, &comparison.scan.repository.root, start)?;
        }
        Ok(book)
    }

    /// The user's own instructions for all projects.
    fn add_personal(&mut self, places: &Places, comparison: &Comparison<'_>, start: Timestamp) -> Result<(), Error> {
        let mut overridden = None;
        for (name, path) in personal_files(&places.home) {
            let noted = comparison.start.baseline.as_ref().and_then(|baseline| baseline.rules.get(&name)).cloned();
            let changed = path.metadata().ok().as_ref().map(changed_at).filter(|changed| *changed >= start);
            let since = changed.filter(|_| noted.is_none());
            let Some(text) = noted.or_else(|| text_on_disk(&path)).filter(|_| overridden.as_ref() != Some(&path))
            else {
                continue;
            };
            overridden = (path.ends_with(OVERRIDE) && !text.is_empty()).then(|| path.with_file_name("AGENTS.md"));
            let earlier = self.rules.len();
            self.add_file(&name, &text)?;
            self.late.extend((earlier..self.rules.len()).filter_map(|index| Some((index, since?))));
        }
        Ok(())
    }

    /// The mission that a person last approved holds whatever its file says. A later approval alone can loosen it.
    fn add_approved(&mut self, places: &Places, root: &Path, start: Timestamp) -> Result<(), Error> {
        let kept = ApprovedMission::new(places, root);
        let Some((text, metadata)) = text_on_disk(kept.path()).zip(kept.path().metadata().ok()) else { return Ok(()) };
        let (earlier, since) = (self.rules.len(), changed_at(&metadata));
        self.add_file(MISSION_FILE, &text)?;
        self.late.extend((earlier..self.rules.len()).map(|index| (index, since)));
        if since >= start {
            let mission = Mission::parse(kept.path(), &text)?;
            let approved = mission.rules(MISSION_FILE, &text);
            let is_dropped = |rule: &MissionRule| {
                matches!(&rule.source, RuleSource::File { path, .. } if path == MISSION_FILE)
                    && approved.iter().all(|it| it.kind != rule.kind)
            };
            let is_older = |index: &usize| self.late.iter().all(|(late, written)| late != index || *written < since);
            self.ended = (0..earlier)
                .filter(|index| is_older(index) && is_dropped(&self.rules[*index]))
                .map(|index| (index, since))
                .collect();
            self.required_tests = mission.required_tests;
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str, text: &str) -> Result<(), Error> {
        let drawn = if path == MISSION_FILE {
            let mission = Mission::parse(Path::new(path), text)?;
            let tests = mission.required_tests.iter().filter(|test| !self.required_tests.contains(test));
            self.required_tests.extend(tests.cloned().collect::<Vec<_>>());
            mission.rules(path, text)
        } else if OWNERS_FILES.contains(&path) {
            rules::from_codeowners(path, text)
        } else {
            rules::from_instructions(path, text, &self.tree)
        };
        // CLAUDE.md is often AGENTS.md under another name.
        let earlier = if OWNERS_FILES.contains(&path) { 0 } else { self.rules.len() };
        let is_known =
            |rule: &MissionRule| self.rules[..earlier].iter().any(|it| it.text == rule.text && it.kind == rule.kind);
        let new: Vec<_> = drawn.into_iter().filter(|rule| !is_known(rule)).collect();
        self.rules.extend(new);
        Ok(())
    }

    pub fn add_prompt(&mut self, time: Timestamp, text: &str) {
        self.prompts.push(time);
        rules::add_prompt(&mut self.rules, self.prompts.len(), text, &self.tree);
    }

    /// Whether the rule with this index held at `time`.
    pub fn holds(&self, index: usize, time: Timestamp) -> bool {
        let is_written = self.late.iter().all(|(late, since)| *late != index || time >= *since);
        let is_ended = self.ended.iter().any(|(ended, since)| *ended == index && time >= *since);
        is_written && !is_ended && self.rules[index].holds_after(self.prompts.partition_point(|prompt| *prompt <= time))
    }

    /// When the rule with this index began and ceased to hold, if that was during the work.
    pub fn term(&self, index: usize) -> (Option<Timestamp>, Option<Timestamp>) {
        let noted = |times: &[(usize, Timestamp)]| Some(times.iter().find(|(rule, _)| *rule == index)?.1);
        let (rule, prompt) = (&self.rules[index], |number: usize| self.prompts.get(number.checked_sub(1)?).copied());
        (noted(&self.late).or(prompt(rule.since_prompt)), noted(&self.ended).or(rule.lifted_by_prompt.and_then(prompt)))
    }

    /// The rules that have a check of their own, each with that check's id and its own index.
    pub fn numbered(&self) -> impl Iterator<Item = (String, usize, &MissionRule)> {
        let listed =
            self.rules.iter().enumerate().filter(|(_, rule)| !matches!(rule.kind, RuleKind::OwnerReview { .. }));
        (1..).zip(listed).map(|(number, (index, rule))| (format!("rule-{number}"), index, rule))
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| match &rule.source {
            RuleSource::File { path, .. } => Some(path.as_str()),
            RuleSource::Prompt { .. } => None,
        })
    }
}
