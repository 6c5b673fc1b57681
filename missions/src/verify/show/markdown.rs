//! A report in GitHub's Markdown.

use groundstop_preflight::printable;

use super::{finding, headline, listed_checks, provenance, story, subject};
use crate::verify::report::Report;

/// GitHub shows at most 1 MiB of a job's summary.
const MAX_ROWS: usize = 300;

/// A code span is the one place where GitHub makes no link, mention, emoji or formula of text.
fn code(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // A table ends its cell at a pipe, even in a code span, and readers disagree about backslashes before one.
    format!("{fence} {} {fence}", text.replace("\\|", "\\ |").replace('|', "\\|"))
}

pub fn markdown(report: &Report) -> String {
    let mut lines = vec![format!("## Groundstop: {}", headline(report)), String::new()];
    let violations = &report.facts.violations;
    if !violations.is_empty() {
        lines.extend(["| Status | Tag | Where | What | Rule |", "|---|---|---|---|---|"].map(str::to_owned));
        lines.extend(violations.iter().take(MAX_ROWS).map(|it| {
            let rule = code(&format!("{} ({})", it.rule, it.source));
            format!("| {} | {} | {} | {} | {rule} |", it.status, it.tag, code(subject(it)), code(&story(it)))
        }));
        lines.push(String::new());
        lines.extend((violations.len() > MAX_ROWS).then(|| format!("And {} more.\n", violations.len() - MAX_ROWS)));
    }
    lines.extend(["| Status | Check | Finding |", "|---|---|---|"].map(str::to_owned));
    lines.extend(
        listed_checks(report).map(|check| format!("| {} | {} | {} |", check.status, check.id, code(&finding(check)))),
    );
    lines.push(String::new());
    lines.extend(provenance(report).into_iter().map(|(label, value)| format!("- {label}: {}", code(&value))));
    lines.join("\n") + "\n"
}
