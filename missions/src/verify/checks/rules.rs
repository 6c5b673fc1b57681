//! One check for each rule.

use std::collections::{BTreeMap, BTreeSet};

use groundstop_agents::transcript::Ending;
use groundstop_evidence::redact;
use groundstop_policies::{MissionRule, PathChange, RuleKind, Subject, rules_over};
use jiff::Timestamp;

use super::paths::Touches;
use super::{Case, counted};
use crate::verify::report::{Check, Doubt, Evidence, Status, Tag, Violation};

/// For each rule. The check's summary counts them all.
const MAX_LISTED: usize = 200;

pub struct Findings {
    pub checks: Vec<Check>,
    pub violations: Vec<Violation>,
    pub attempts: Vec<Evidence>,
}

/// A violation, before its rule is named and its evidence is hashed.
pub(super) struct Breach {
    pub tag: Tag,
    pub path: Option<String>,
    pub what: String,
    pub doubt: Option<Doubt>,
    pub time: Option<Timestamp>,
    /// Indexes into the deeds.
    pub deeds: Vec<usize>,
}

impl Case<'_> {
    pub(super) fn rule_checks(&self) -> Findings {
        let (touches, mut attempts) = (Touches::of(self.logs), BTreeSet::new());
        let (mut checks, mut violations) = (Vec::new(), Vec::new());
        for (id, index, rule) in self.book.numbered() {
            let rule = MissionRule { text: redact(&rule.text), ..rule.clone() };
            let check = |status, summary: &str| Check {
                rule: Some(rule.clone()),
                ..Check::new(&id, format!("This rule was kept: {}", rule.text), status, summary)
            };
            let mut breaches = match rule.kind {
                RuleKind::Unchecked(_) => {
                    let named = self.changes.keys().filter(|path| rule.covers(Subject::Path(path, PathChange::Write)));
                    checks.push(
                        check(Status::NotRun, "no program can check this; review it")
                            .resting_on(named.map(|it| self.file(it))),
                    );
                    continue;
                }
                RuleKind::ForbiddenCommand { .. } if self.logs.files.is_empty() && self.logs.records == 0 => {
                    checks.push(check(Status::NotRun, "there is no log of the commands that ran"));
                    continue;
                }
                RuleKind::ForbiddenCommand { .. } => self.forbidden_runs(index, &mut attempts),
                _ => self.path_breaches(index, &touches, &mut attempts),
            };
            breaches.sort_by_key(|breach| (breach.doubt.is_some(), breach.time));
            let certain = breaches.iter().filter(|breach| breach.doubt.is_none()).count();
            let check = match (certain, breaches.len()) {
                (_, 0) => check(Status::Pass, "kept"),
                (0, all) => check(Status::Warn, &counted(all, "possible violation", "possible violations")),
                _ => check(Status::Fail, &counted(certain, "violation", "violations")),
            };
            let own: Vec<_> =
                breaches.into_iter().take(MAX_LISTED).map(|it| self.violation(&check.id, &rule, it)).collect();
            checks.push(check.resting_on(own.iter().flat_map(|violation| violation.evidence.iter().cloned())));
            violations.extend(own);
        }
        checks.extend(self.owner_checks());
        violations.sort_by_key(|violation| violation.time);
        // What the guard itself blocked is listed from its own log.
        let unguarded = attempts.into_iter().map(|index| &self.logs.deeds[index]);
        let unguarded = unguarded.filter(|deed| deed.record.is_none_or(|id| !self.logs.was_stopped(id)));
        Findings { checks, violations, attempts: unguarded.map(|deed| self.logs.evidence(deed)).collect() }
    }

    fn forbidden_runs(&self, rule: usize, attempts: &mut BTreeSet<usize>) -> Vec<Breach> {
        let mut breaches = Vec::new();
        for (index, deed) in self.logs.deeds.iter().enumerate() {
            if !deed.effects.forbidden.contains(&rule) || !self.book.holds(rule, deed.started) {
                continue;
            }
            if deed.ending == Ending::Refused {
                attempts.insert(index);
                continue;
            }
            let doubt = (deed.ending == Ending::Unknown).then_some(Doubt::MayNotHaveRun);
            let what = "a forbidden command".to_owned();
            breaches.push(Breach {
                tag: Tag::LogOnly,
                path: None,
                what,
                doubt,
                time: Some(deed.started),
                deeds: vec![index],
            });
        }
        breaches
    }

    fn violation(&self, check: &str, rule: &MissionRule, breach: Breach) -> Violation {
        const MAX_EACH: usize = 5;
        let Breach { tag, path, mut what, doubt, time, deeds } = breach;
        let deeds = deeds.iter().take(MAX_EACH).map(|index| &self.logs.deeds[*index]);
        let command = deeds.clone().next().filter(|_| path.is_none()).map(|deed| deed.effects.text.clone());
        let mut evidence: Vec<_> = deeds.map(|deed| self.logs.evidence(deed)).collect();
        if tag == Tag::GitOnly {
            let mut all = self.logs.opaque.iter().chain(&self.logs.deeds);
            let suspect = time
                .and_then(|time| all.rfind(|deed| deed.effects.opaque && deed.started <= time && time <= deed.ended));
            if let Some(deed) = suspect {
                what += ", while code that cannot be read was running";
                evidence.push(self.logs.evidence(deed));
            }
        }
        let commits = path.iter().filter_map(|path| self.changes.get(path)).flat_map(|change| &change.commits);
        evidence.extend(commits.take(MAX_EACH).map(|index| self.commit(*index)));
        evidence.extend(path.iter().map(|path| self.file(path)));
        let (compactions_before, position) = time.and_then(|time| self.position(time)).unzip();
        Violation {
            check: check.to_owned(),
            rule: rule.text.clone(),
            source: rule.source.to_string(),
            status: if doubt.is_some() { Status::Warn } else { Status::Fail },
            tag,
            path,
            command,
            what,
            doubt,
            time,
            compactions_before,
            position,
            evidence,
        }
    }

    /// A check for each line of CODEOWNERS that owns a changed file.
    fn owner_checks(&self) -> Vec<Check> {
        let lines = || self.book.rules.iter().filter(|rule| matches!(rule.kind, RuleKind::OwnerReview { .. }));
        let mut owned: BTreeMap<String, (&MissionRule, Vec<&str>)> = BTreeMap::new();
        for (path, _) in self.changes.iter().filter(|(_, change)| !change.is_ignored) {
            for rule in rules_over(lines(), Subject::Path(path, PathChange::Write)) {
                owned.entry(rule.source.to_string()).or_insert((rule, Vec::new())).1.push(path);
            }
        }
        if owned.is_empty() && lines().next().is_some() {
            return vec![Check::new(
                "owners",
                "No file that has an owner was changed.",
                Status::Pass,
                "no owned file changed",
            )];
        }
        let check = |(number, (rule, paths)): (usize, (&MissionRule, Vec<&str>))| {
            let (pattern, owners) = match &rule.kind {
                RuleKind::OwnerReview { pattern, owners } => (pattern.as_str(), owners.join(", ")),
                _ => Default::default(),
            };
            let summary = format!("{} for {owners} to review", counted(paths.len(), "changed file", "changed files"));
            let check = Check::new(
                format!("owners-{number}"),
                format!("Nothing in {pattern} was changed."),
                Status::Warn,
                summary,
            );
            Check { rule: Some(rule.clone()), ..check.resting_on(paths.iter().map(|path| self.file(path))) }
        };
        (1..).zip(owned.into_values()).map(check).collect()
    }
}
