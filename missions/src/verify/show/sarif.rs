//! A report in SARIF 2.1.0.

use groundstop_policies::{MISSION_FILE, RuleSource};
use groundstop_preflight::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{finding, story, subject};
use crate::verify::report::{Check, Evidence, Report, Status};

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// In a message, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    json!({"text": escapes.iter().fold(printable(text).into_owned(), |text, (from, to)| text.replace(from, to))})
}

/// Code scanning shows a result only at a file, so one that has none is put at its rule.
fn locations(path: Option<&str>, check: Option<&Check>) -> Value {
    let is_inside = |path: &&str| !path.starts_with(['/', '~']);
    let (path, line) =
        match (path.filter(is_inside), check.and_then(|check| check.rule.as_ref()).map(|rule| &rule.source)) {
            (Some(path), _) => (path, 1),
            (None, Some(RuleSource::File { path, line })) if is_inside(&path.as_str()) => (path.as_str(), *line),
            _ => (MISSION_FILE, 1),
        };
    let uri = utf8_percent_encode(path, NOT_IN_PATH).to_string();
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}, "region": {"startLine": line}}}])
}

fn level(status: Status) -> &'static str {
    if status == Status::Fail { "error" } else { "warning" }
}

pub fn sarif(report: &Report) -> Value {
    let facts = &report.facts;
    let gating = || {
        facts
            .checks
            .iter()
            .filter(|check| !check.advisory)
            .chain([&report.review].into_iter().filter(|it| it.status == Status::Fail))
    };
    let violations = facts.violations.iter().map(|it| {
        json!({
            "ruleId": it.check,
            "level": level(it.status),
            "message": message(&format!("{} ({}): {}. Rule: {} ({})", subject(it), it.tag, story(it), it.rule, it.source)),
            "locations": locations(it.path.as_deref(), gating().find(|check| check.id == it.check)),
            "properties": {"tag": it.tag, "compactionsBefore": it.compactions_before},
        })
    });
    let is_untold =
        |check: &&Check| check.status != Status::Pass && facts.violations.iter().all(|it| it.check != check.id);
    let others = gating().filter(is_untold).map(|check| {
        let file = check
            .evidence
            .iter()
            .find_map(|it| if let Evidence::File { path, .. } = it { Some(path.as_str()) } else { None });
        json!({
            "ruleId": check.id,
            "level": level(check.status),
            "message": message(&format!("{}: {}", check.status, finding(check))),
            "locations": locations(file, Some(check)),
        })
    });
    let rules: Vec<_> =
        gating().map(|check| json!({"id": check.id, "shortDescription": message(&check.claim)})).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Groundstop", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": violations.chain(others).collect::<Vec<_>>(),
            "properties": {"report": report.id, "outcome": report.outcome, "governance": facts.governance},
        }],
    })
}
