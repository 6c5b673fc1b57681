//! A proposal in words, for the terminal and for a client's form.

use std::fmt;

use groundstop_evidence::Scope;
use groundstop_policies::{Boundary, UNREAD_RULES, UNSAVED_RULES};
use groundstop_preflight::{EffectKind, Finding, printable};

use super::Proposal;

impl fmt::Display for Proposal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Scope { command, folder, findings, refused, .. } = &self.scope;
        writeln!(out, "In {}:\n", printable(folder))?;
        // Each line is marked, so that a command cannot pass for the rest.
        command.split_terminator('\n').try_for_each(|line| writeln!(out, "  | {}", printable(line)))?;
        writeln!(out, "\nAt stake:")?;
        for (what, why) in findings.iter().map(describe) {
            if !what.is_empty() {
                writeln!(out, "  {what}")?;
            }
            writeln!(out, "    {why}")?;
        }
        refused.iter().try_for_each(|refused| writeln!(out, "  {}", printable(&refused.to_string())))?;
        if refused.iter().any(|refused| refused.operation == "delete") {
            writeln!(out, "  Folders that this leaves empty may be deleted too.")?;
        }
        if self.still_refused > 0 {
            writeln!(out, "  The backstop refused {} more calls, and would again.", self.still_refused)?;
        }
        writeln!(out, "\n{}", self.undo_note())
    }
}

/// The target, and what is wrong with it.
fn describe(finding: &Finding) -> (String, String) {
    let Finding { effect, requested, resolved, boundary, reason, rule, via, extent, .. } = finding;
    let mut what = resolved.as_ref().unwrap_or(requested).clone();
    if let Some(effect) = effect.in_words() {
        what = format!("{effect} {what}");
    }
    if !extent.is_single() {
        what += &format!(" and {} more", extent.targets.saturating_sub(1));
    }
    what.extend(extent.within.iter().map(|folder| format!(" in {folder}")));
    what.extend(boundary.iter().map(|boundary| format!(" <{boundary}>")));
    what.extend(via.iter().map(|via| format!(" (in {via})")));
    (printable(&what).into_owned(), printable(&format!("{reason} [{rule}]")).into_owned())
}

impl Proposal {
    /// For a prompt that shows the command itself, and cuts a long text short. `None` if a loss might go unseen.
    pub(super) fn in_brief(&self) -> Option<String> {
        const MOST_ROWS: usize = 10;
        // What is left of 80 columns after the prompt's frame and wrapping between words.
        const ROW_BYTES: usize = 64;
        let losses = self.scope.findings.iter().map(describe).map(|(what, why)| format!("{what}: {why}\n"));
        let text =
            format!("Groundstop blocks this unless you say yes.\n{}{}", String::from_iter(losses), self.undo_note());
        (text.lines().map(|line| line.len().div_ceil(ROW_BYTES)).sum::<usize>() <= MOST_ROWS).then_some(text)
    }

    /// What `undo` could give back, in a sentence.
    pub fn undo_note(&self) -> &'static str {
        let Scope { findings, refused, .. } = &self.scope;
        let is_for_good = |finding: &Finding| {
            matches!(finding.boundary, Some(Boundary::RemoteData | Boundary::Device))
                || matches!(finding.effect, EffectKind::ExposeSecret | EffectKind::ChangePermissions)
        };
        let mut rules = findings.iter().map(|it| &*it.rule).chain(refused.iter().map(|it| &*it.rule));
        if findings.iter().any(is_for_good) || rules.any(|rule| UNSAVED_RULES.contains(&rule)) {
            "This cannot be undone."
        } else if findings.iter().any(|finding| UNREAD_RULES.contains(&&*finding.rule)) {
            "The guard has not read this code. Only the backstop, where it is in force, would watch it."
        } else if findings.iter().any(|finding| finding.effect == EffectKind::DiscardGitState) {
            "Files are saved first where possible, for `groundstop undo`. Branches and stashes may not be."
        } else {
            "Files are saved first where possible, for `groundstop undo`. It runs even if one cannot be."
        }
    }
}
