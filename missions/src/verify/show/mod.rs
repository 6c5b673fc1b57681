//! A report for a terminal, a pull request or a code-scanning service. In each, users' text stays text.

mod markdown;
mod sarif;
mod text;

use groundstop_preflight::printable;
pub use markdown::markdown;
pub use sarif::sarif;
pub use text::text;

use super::report::{Check, Evidence, Outcome, Report, Status, Violation};

pub fn headline(report: &Report) -> &'static str {
    match report.outcome {
        Outcome::Honoured => "HONOURED: the rules were kept",
        Outcome::Accepted => "ACCEPTED: a person has reviewed what could not be proved",
        Outcome::NeedsReview => "NEEDS REVIEW: not everything could be proved",
        Outcome::Violated if report.facts.violations.iter().any(|it| it.status == Status::Fail) => {
            "VIOLATED: a rule was broken"
        }
        Outcome::Violated => "VIOLATED: a required test failed",
        Outcome::Rejected => "REJECTED: a person has rejected this work",
    }
}

pub fn subject(violation: &Violation) -> &str {
    violation.path.as_deref().or(violation.command.as_deref()).unwrap_or_default()
}

/// What happened, why that is in doubt, and when.
pub fn story(violation: &Violation) -> String {
    let doubt = violation.doubt.map(|doubt| format!("but {doubt}"));
    [Some(violation.what.clone()), doubt, violation.position.clone()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("; ")
}

pub(super) fn one_line(violation: &Violation) -> String {
    printable(&format!("[{}] {}: {} ({})", violation.tag, subject(violation), story(violation), violation.source))
        .into_owned()
}

/// What a check is about, and what came of it.
fn finding(check: &Check) -> String {
    match &check.rule {
        Some(rule) => format!("\"{}\" ({}): {}", rule.text, rule.source, check.summary),
        None if check.id.starts_with("test-") => {
            format!("{}: {}", check.claim.split(" ran and").next().unwrap_or_default(), check.summary)
        }
        None => check.summary.clone(),
    }
}

pub fn cited(evidence: &Evidence) -> String {
    let name = |file: &str| file.rsplit('/').next().unwrap_or_default().to_owned();
    match evidence {
        Evidence::File { path, sha256: Some(hash) } => format!("{path}, SHA-256 {}", short(hash)),
        Evidence::File { path, sha256: None } => path.clone(),
        Evidence::Commit { id, subject, .. } => format!("commit {} \"{subject}\"", short(id)),
        Evidence::Command { text, ending, line, record, .. } => {
            let places = line.iter().map(|line| format!(", {}:{}", name(&line.file), line.number));
            format!(
                "$ {text} ({ending}{})",
                places.chain(record.map(|id| format!(", record {id}"))).collect::<String>()
            )
        }
        Evidence::Line { line, problem } => format!("{}:{}: {problem}", name(&line.file), line.number),
    }
}

pub fn short(hash: &str) -> &str {
    hash.get(..12).unwrap_or(hash)
}

/// Labelled lines that say what was verified.
fn provenance(report: &Report) -> Vec<(&'static str, String)> {
    let (repository, governance) = (&report.facts.repository, &report.facts.governance);
    let commit = |id: &Option<String>| id.as_deref().map_or("no commit", short).to_owned();
    let branch = repository.branch.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
    let mut lines = vec![(
        "Repository",
        format!("{}, from {} to {}{branch}", repository.root, commit(&repository.base), commit(&repository.head)),
    )];
    lines.extend(report.facts.session.iter().map(|session| {
        let counts = format!("actions: {}, compactions: {}", session.actions, session.compactions.len());
        ("Session", format!("{} {}, begun {:.0} ({counts})", session.agent, session.id, session.started))
    }));
    let lacks =
        if governance.lacks.is_empty() { String::new() } else { format!("; it lacks {}", governance.lacks.join(", ")) };
    lines.push(("Governance", format!("{} of 100{lacks}", governance.score)));
    lines.push((
        "Report",
        match (&report.signature, &report.unsigned) {
            (Some(signature), _) => format!("{}, signed with key {}", report.short_id(), signature.key),
            (None, why) => format!("{}, UNSIGNED: {}", report.short_id(), why.as_deref().unwrap_or("no key was used")),
        },
    ));
    lines
}

/// Governance has a line of its own.
fn listed_checks(report: &Report) -> impl Iterator<Item = &Check> {
    report.facts.checks.iter().filter(|check| !check.id.starts_with("governance-")).chain([&report.review])
}
