//! An audit for a terminal. The model's words stay text.

use groundstop_preflight::printable;

use super::{Agreement, Audit, Outcome};
use crate::verify::{Report, show};

/// Not escaped.
pub fn headline(audit: &Audit) -> String {
    let detail = audit.detail.as_deref().unwrap_or_default();
    let open = audit.findings.iter().filter(|finding| finding.agreement.needs_review()).count();
    match audit.outcome {
        Outcome::Agrees => "AGREES: the blind audit finds what the report does".to_owned(),
        Outcome::HumanReviewRequired => {
            format!("HUMAN REVIEW REQUIRED: the blind audit leaves {open} of {} claims in doubt", audit.findings.len())
        }
        Outcome::Rejected => format!("REJECTED, so nothing of the audit counts: {detail}"),
        Outcome::NotRun => format!("NOT_RUN: {detail}"),
    }
}

impl Agreement {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Agrees => "they agree",
            Self::Disagrees => "they DISAGREE",
            Self::Unconfirmed => "UNCONFIRMED",
            Self::SupportedByAuditOnly => "kept, in the auditor's opinion alone",
            Self::ContradictedByAuditOnly => "BROKEN, in the auditor's opinion alone",
        }
    }
}

pub fn text(audit: &Audit, report: &Report) -> String {
    let mut lines = vec![format!("{}.", headline(audit).trim_end_matches('.'))];
    let mut findings: Vec<_> = audit.findings.iter().collect();
    findings.sort_by_key(|finding| !finding.agreement.needs_review());
    for finding in findings {
        let agreement = finding.agreement.in_words();
        let verdict = finding.opinion.as_ref().map_or("not asked".to_owned(), |it| it.verdict.to_string());
        lines.push(String::new());
        lines.push(format!("{}: {}", finding.check, finding.claim));
        lines.push(format!("  report {}, audit {verdict}: {agreement}", finding.status));
        if let Some(opinion) = &finding.opinion {
            lines.push(format!("  the auditor says: \"{}\"", opinion.reason));
            let sources: Vec<_> = opinion.citations.iter().map(|it| it.source.as_str()).collect();
            lines.extend((!sources.is_empty()).then(|| format!("  citing: {}", sources.join("; "))));
        }
    }
    lines.push(String::new());
    lines.push(format!("Report {} stands. {}.", report.short_id(), show::headline(report)));
    lines.extend(audit.record.map(|id| format!("This audit is record {id}.")));
    if audit.outcome == Outcome::HumanReviewRequired {
        lines.push(format!(
            "Once you have looked, record it: groundstop mission review accept {} (or reject)",
            report.short_id()
        ));
    }
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}
