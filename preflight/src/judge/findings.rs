//! Objections gathered into findings, one for each rule and part of the command.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use groundstop_policies::{BUILT_IN, Rule};

use super::{Objection, Tally};
use crate::arg::Spelling;
use crate::file_name;
use crate::{Decision, EffectKind, Extent, Finding, Span, text};

/// More findings of one decision than this would tell a reader nothing new. Further blocks join one of their rule.
const MAX_FINDINGS: usize = 20;
const MAX_QUOTED_CHARS: usize = 300;

#[derive(Default)]
pub struct Findings {
    found: Vec<Found>,
    by_place: HashMap<(String, usize, usize), usize>,
    is_final: bool,
}

pub struct Found {
    finding: Finding,
    lost: Tally,
    /// Of a block, every target: the user may come to allow exactly these.
    paths: BTreeSet<PathBuf>,
    details: BTreeSet<String>,
}

/// One of the judge's own rules. An id that the rules lack blocks, like any other failure.
fn built_in(id: &'static str) -> Rule {
    let rule = BUILT_IN.rules.iter().find(|rule| rule.id == id);
    rule.cloned().unwrap_or_else(|| Rule { id: id.into(), ..Rule::default() })
}

fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => text::shown(&text[..end]) + "…",
        None => text::shown(text),
    }
}

/// A statement's span takes in the operator that ends it.
fn without_operator(written: &str) -> &str {
    let bare = [" &&", " ||", ";"].iter().find_map(|operator| written.strip_suffix(operator));
    bare.filter(|bare| !bare.ends_with('\\')).map_or(written, str::trim_end)
}

/// A next step that keeps the first of several targets would leave the command blocked.
fn widen_next_step(finding: &mut Finding) {
    let (Some(first), Some(within)) = (&finding.resolved, &finding.extent.within) else { return };
    let all = match &finding.extent.paths {
        paths if paths.len() <= Tally::KEPT => shell_words::join(paths.iter().map(|it| quoted(&it.to_string_lossy()))),
        _ => shell_words::quote(within).into_owned(),
    };
    finding.next_step = finding.next_step.replace(&format!("-- {}`", shell_words::quote(first)), &format!("-- {all}`"));
}

fn finding(rule: &Rule, effect: EffectKind, detail: &str) -> Finding {
    let summary = if rule.summary.is_empty() { &rule.id } else { &rule.summary };
    let next_step = if rule.next_step.is_empty() { "Ask the user to run this themselves." } else { &rule.next_step };
    Finding {
        rule: rule.id.to_string(),
        decision: rule.decision,
        effect,
        requested: String::new(),
        resolved: None,
        boundary: rule.boundary(),
        reason: if detail.is_empty() { summary.to_string() } else { format!("{summary}: {}", text::shown(detail)) },
        next_step: next_step.to_owned(),
        span: None,
        via: None,
        extent: Extent::default(),
    }
}

pub fn fault_finding(id: &'static str, cause: &str) -> Finding {
    finding(&built_in(id), EffectKind::Unknown, cause)
}

impl Findings {
    pub fn is_blocked(&self) -> bool {
        self.found.iter().any(|found| found.finding.decision == Decision::Blocked)
    }

    /// Whether there is a block that the user cannot lift.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    pub fn add_objection(&mut self, objection: &Objection, effect: EffectKind, spelling: &Spelling) {
        let resolved = file_name::as_text(&objection.resolved);
        if let Some(found) = self.add(&built_in(objection.rule), effect, spelling, Some(&resolved), &objection.detail) {
            found.lost.absorb(&objection.lost);
            found.paths.extend((found.finding.decision == Decision::Blocked).then(|| objection.resolved.clone()));
        }
    }

    pub fn add_built_in(&mut self, id: &'static str, effect: EffectKind, spelling: &Spelling, detail: &str) {
        self.add(&built_in(id), effect, spelling, None, detail);
    }

    /// Returns the finding, which grows when the same word is at fault again.
    pub fn add(
        &mut self,
        rule: &Rule,
        effect: EffectKind,
        spelling: &Spelling,
        resolved: Option<&str>,
        detail: &str,
    ) -> Option<&mut Found> {
        let span: Span = spelling.in_command();
        let key = (rule.id.to_string(), span.start, spelling.span.start);
        let is_block = rule.decision == Decision::Blocked;
        let mut index = self.by_place.get(&key).copied();
        if index.is_none()
            && self.found.iter().filter(|found| found.finding.decision == rule.decision).count() >= MAX_FINDINGS
        {
            is_block.then_some(())?;
            index =
                self.found.iter().rposition(|found| found.finding.rule == rule.id && found.finding.effect == effect);
        }
        if index.is_none() {
            let mut finding = finding(rule, effect, &quoted(detail));
            let written = without_operator(spelling.written());
            finding.requested = quoted(written);
            let span = if span == spelling.span { Span { end: span.start + written.len(), ..span } } else { span };
            finding.resolved = resolved.map(quoted);
            if finding.next_step.contains("{path}") {
                let word = file_name::as_word(resolved.unwrap_or("."));
                finding.next_step = finding.next_step.replace("{path}", &text::shown(&word));
            }
            (finding.span, finding.via) = (Some(span), spelling.via());
            self.is_final |= finding.why_final().is_some();
            self.by_place.insert(key, self.found.len());
            self.found.push(Found {
                finding,
                lost: Tally::default(),
                paths: BTreeSet::new(),
                details: BTreeSet::new(),
            });
        }
        let index = index.unwrap_or(self.found.len() - 1);
        let found = self.found.get_mut(index)?;
        found.details.extend((is_block && resolved.is_none()).then(|| detail.to_owned()));
        Some(found)
    }

    /// Names what would be lost, relative to `workspace` where it is inside.
    pub fn finish(self, workspace: &Path) -> Vec<Finding> {
        let finish = |Found { mut finding, mut lost, paths, details }| {
            finding.extent = Extent::of(paths, &details);
            widen_next_step(&mut finding);
            lost.first.sort();
            let is_only_the_target =
                lost.count == 1 && lost.first.first().map(|path| quoted(&file_name::as_text(path))) == finding.resolved;
            if lost.count > 0 && !is_only_the_target {
                let names =
                    lost.first.iter().map(|path| file_name::as_text(path.strip_prefix(workspace).unwrap_or(path)));
                let names = quoted(&names.collect::<Vec<_>>().join(", "));
                write!(finding.reason, ": {names}").ok();
                if lost.count > lost.first.len() {
                    write!(finding.reason, " and {} more", lost.count - lost.first.len()).ok();
                }
            }
            finding
        };
        self.found.into_iter().map(finish).collect()
    }
}
