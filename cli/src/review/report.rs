//! One report of `verify` in full, with its audits and the buttons of its review gate.

use std::env;
use std::sync::Mutex;

use askama::Template;
use groundstop_missions::audit::{self, Audit, Audits};
use groundstop_missions::verify::{
    self, BaselineKind, ChangedFile, Check, Evidence, How, Report, Reports, Status, Tag, Violation, show,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::reports::{self, Heading};
use super::selection::Selection;
use super::text::{self, Code};
use super::{App, Rendered, fingerprint, lock};
use crate::commands::report::local_time;

const MAX_VIOLATIONS: usize = 500;

#[derive(Template)]
#[template(path = "report.html")]
struct Full<'a> {
    report: Report,
    audits: Vec<Result<Audit, audit::Error>>,
    zone: &'a TimeZone,
    /// Why the button did nothing.
    notice: Option<String>,
}

#[derive(Template)]
#[template(path = "report_unusable.html")]
struct Unusable {
    /// Without one, the report is not there.
    damage: Option<String>,
    was_pressed: bool,
}

/// Violations between the same two compactions.
struct Stretch<'a> {
    /// What parts them from the violations above.
    divider: Option<String>,
    violations: Vec<&'a Violation>,
}

impl<'a> Full<'a> {
    fn load(app: &'a App, id: &str) -> Result<Self, Option<String>> {
        let reports = Reports::new(&app.places);
        let stored = reports.list().into_iter().find(|stored| stored.id == id).ok_or(None)?;
        let mut report = reports.read(&stored).map_err(|error| Some(error.to_string()))?;
        verify::heed_decisions(&app.log, vec![&mut report]);
        Ok(Self { audits: Audits::new(&app.places).of(&report), report, zone: &app.zone, notice: None })
    }

    /// All that a decision answers: the facts, the decision before it and the audits.
    fn shown(&self) -> u64 {
        let audits: Vec<_> = self.audits.iter().map(|audit| audit.as_ref().ok().map(|it| &it.signature)).collect();
        fingerprint(&format!("{} {:?} {audits:?}", self.report.id, self.report.reviewed()))
    }

    fn heading(&self) -> Heading {
        Heading::of(&self.report)
    }

    fn date(&self, time: &Timestamp) -> String {
        local_time(*time, self.zone)
    }

    fn moment(&self, time: &Timestamp) -> String {
        text::moment(*time, self.zone)
    }

    /// The latest audit that waits for a person.
    fn doubt(&self) -> Option<&Audit> {
        self.audits.iter().flatten().find(|audit| audit.awaits_person(&self.report))
    }

    fn has_damaged_audit(&self) -> bool {
        self.audits.iter().any(Result::is_err)
    }

    fn checks(&self, of_governance: bool) -> Vec<&Check> {
        self.report.facts.checks.iter().filter(|check| check.id.starts_with("governance-") == of_governance).collect()
    }

    /// Its evidence is worth a look, and is not under Violations already.
    fn is_open(&self, check: &Check) -> bool {
        let is_told = || self.report.facts.violations.iter().any(|violation| violation.check == check.id);
        check.status != Status::Pass && !check.advisory && !check.evidence.is_empty() && !is_told()
    }

    /// The violations in the order of time, with the compactions between them.
    fn course(&self) -> Vec<Stretch<'_>> {
        let compactions = self.report.facts.session.as_ref().map_or(&[][..], |session| &session.compactions);
        let all = compactions.len();
        let divider = |passed: usize, reached: usize| {
            let time = self.moment(&compactions.get(passed..reached)?.last()?.time);
            Some(match passed + 1 {
                first if first == reached => format!("Compaction {first} of {all}, at {time}"),
                first => format!("Compactions {first} to {reached} of {all}, the last at {time}"),
            })
        };
        let mut violations: Vec<_> = self.report.facts.violations.iter().take(MAX_VIOLATIONS).collect();
        violations.sort_by_key(|violation| (violation.compactions_before, violation.time));
        let (placed, unplaced): (Vec<_>, Vec<_>) =
            violations.into_iter().partition(|it| it.compactions_before.is_some());
        let (mut course, mut passed) = (Vec::new(), 0);
        for stretch in placed.chunk_by(|one, next| one.compactions_before == next.compactions_before) {
            let reached = stretch[0].compactions_before.unwrap_or(passed);
            course.push(Stretch { divider: divider(passed, reached), violations: stretch.to_vec() });
            passed = reached;
        }
        course.push(Stretch { divider: divider(passed, all), violations: Vec::new() });
        let divider = (all > 0 && !unplaced.is_empty()).then(|| "At a time that is not known".to_owned());
        course.push(Stretch { divider, violations: unplaced });
        course
    }

    fn baseline(&self) -> &'static str {
        match self.report.facts.repository.baseline {
            BaselineKind::Hook => "Noted by the hook when the session began",
            BaselineKind::Inferred => "Inferred from change times",
            BaselineKind::Revision => "The revision that was given as the base",
        }
    }
}

fn tone(status: &Status) -> &'static str {
    match status {
        Status::Pass => "sound",
        Status::Fail => "blocked",
        Status::Warn | Status::NotRun | Status::Simulated => "caution",
    }
}

fn audit_tone(audit: &Audit) -> &'static str {
    match audit.outcome {
        audit::Outcome::Agrees => "sound",
        audit::Outcome::HumanReviewRequired => "blocked",
        audit::Outcome::Rejected | audit::Outcome::NotRun => "caution",
    }
}

fn meaning(tag: &Tag) -> &'static str {
    match tag {
        Tag::LogAndGit => "A log shows it, and so does git",
        Tag::LogOnly => "A log shows it, and git does not",
        Tag::GitOnly => "Git shows it, and nothing in any log accounts for it",
    }
}

fn how(change: &ChangedFile) -> String {
    let other = change.other_path.as_deref().unwrap_or_default();
    let what = match change.how {
        How::Added => "added".to_owned(),
        How::Modified => "modified".to_owned(),
        How::Mode => "mode changed".to_owned(),
        How::Deleted => "deleted".to_owned(),
        How::RenamedAway => format!("renamed to {other}"),
        How::RenamedHere => format!("renamed from {other}"),
    };
    change.seen_in.iter().fold(what, |words, layer| format!("{words}, {}", layer.in_words()))
}

#[derive(Deserialize)]
pub struct Which {
    id: String,
}

pub fn render(app: &App, Which { id }: Which) -> Rendered {
    Ok(match Full::load(app, &id) {
        Ok(full) => full.render()?,
        Err(damage) => Unusable { damage, was_pressed: false }.render()?,
    })
}

#[derive(Deserialize)]
pub struct Order {
    id: String,
    shown: u64,
    accept: bool,
}

pub fn decide(app: &App, Order { id, shown, accept }: Order) -> Rendered {
    // Of two presses at once, the second must see the first.
    static DECIDING: Mutex<()> = Mutex::new(());
    let _alone = lock(&DECIDING);
    let mut full = match Full::load(app, &id) {
        Ok(full) => full,
        Err(damage) => return Ok(Unusable { damage, was_pressed: true }.render()?),
    };
    full.notice = if full.shown() == shown {
        let cwd = env::current_dir().unwrap_or_else(|_| app.places.home.clone());
        verify::decide(&app.person, &cwd, &full.report, accept).err().map(|error| error.to_string())
    } else {
        Some("the report has changed since it was shown. Read it again".to_owned())
    };
    verify::heed_decisions(&app.log, vec![&mut full.report]);
    Ok(full.render()?)
}
