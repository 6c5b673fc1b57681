//! A report for a terminal.

use groundstop_preflight::printable;

use super::{cited, finding, headline, listed_checks, provenance, story, subject};
use crate::verify::report::{Evidence, Outcome, Report, Status};

const MAX_VIOLATIONS: usize = 30;
const MAX_EVIDENCE: usize = 5;

pub fn text(report: &Report) -> String {
    let mut lines = vec![format!("{}.", headline(report))];
    let violations = &report.facts.violations;
    for violation in violations.iter().take(MAX_VIOLATIONS) {
        lines.push(String::new());
        lines.push(format!("{} [{}] {}", violation.status, violation.tag, subject(violation)));
        lines.push(format!("  {}", story(violation)));
        lines.push(format!("  rule: \"{}\" ({})", violation.rule, violation.source));
        let beyond_the_file = violation.evidence.iter().filter(|it| !matches!(it, Evidence::File { .. }));
        lines.extend(beyond_the_file.map(|evidence| format!("  {}", cited(evidence))));
    }
    if violations.len() > MAX_VIOLATIONS {
        lines.push(format!("and {} more, which --json lists", violations.len() - MAX_VIOLATIONS));
    }
    lines.push(String::new());
    for check in listed_checks(report) {
        lines.push(format!("{:<9} {:<10} {}", check.status.to_string(), check.id, finding(check)));
        if check.status != Status::Pass && violations.iter().all(|violation| violation.check != check.id) {
            lines.extend(
                check.evidence.iter().take(MAX_EVIDENCE).map(|evidence| format!("{:22} {}", "", cited(evidence))),
            );
        }
    }
    lines.push(String::new());
    lines.extend(provenance(report).into_iter().map(|(label, value)| format!("{label:<10} {value}")));
    if report.outcome == Outcome::NeedsReview && report.signature.is_some() {
        lines.push(format!("Once you have looked, record it: groundstop mission review accept {}", report.short_id()));
    }
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}
