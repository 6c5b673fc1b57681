//! Which records a page is about, as its address says.

use std::collections::BTreeSet;

use askama::Template;
use groundstop_evidence::{Filter, Record};
use groundstop_preflight::Decision;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{App, Rendered, tally, text};

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    #[serde(skip_serializing_if = "is_default")]
    pub show: Show,
    /// Text to search for.
    pub q: Option<String>,
    pub agent: Option<String>,
    pub project: Option<String>,
    /// How far back from now.
    pub hours: Option<u16>,
    pub session: Option<String>,
    pub rule: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

fn is_default(show: &Show) -> bool {
    *show == Show::default()
}

#[derive(Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Show {
    #[default]
    Blocked,
    Caution,
    Saved,
    All,
}

/// Each with its name in an address, and its label.
pub const SHOWS: [(Show, &str, &str); 4] = [
    (Show::Blocked, "blocked", "Blocked"),
    (Show::Caution, "caution", "Caution"),
    (Show::Saved, "saved", "Undoable"),
    (Show::All, "all", "All"),
];
pub const PERIODS: [(u16, &str); 4] =
    [(1, "Last hour"), (24, "Last 24 hours"), (168, "Last 7 days"), (720, "Last 30 days")];

/// A filter that has no control of its own, and is shown so that it can be taken off.
pub struct Chip {
    pub name: &'static str,
    pub value: String,
    pub label: String,
}

impl Selection {
    pub fn of_session(id: &str) -> Self {
        Self { show: Show::All, session: Some(id.to_owned()), ..Self::default() }
    }

    pub fn of_rule(rule: &str) -> Self {
        Self { show: Show::All, rule: Some(rule.to_owned()), ..Self::default() }
    }

    pub fn query(&self) -> String {
        serde_urlencoded::to_string(self).unwrap_or_default()
    }

    pub fn link(&self) -> String {
        format!("#/records?{}", self.query())
    }

    pub fn widened(&self) -> Self {
        Self { show: Show::All, ..self.clone() }
    }

    pub fn is_narrowed(&self) -> bool {
        !Self { show: Show::default(), ..self.clone() }.query().is_empty()
    }

    pub fn start(&self) -> Option<Timestamp> {
        let back = |hours: u16| Timestamp::now().checked_sub(SignedDuration::from_hours(hours.into())).ok();
        self.hours.and_then(back).max(self.since)
    }

    /// As much of it as the log can apply by itself.
    pub fn filter(&self) -> Filter {
        Filter {
            since: self.start(),
            until: self.until,
            agent: self.agent.clone(),
            session: self.session.clone(),
            project: self.project.clone().map(Into::into),
            text: self.q.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned),
            ..Filter::default()
        }
    }

    /// The rest of it.
    pub fn keeps(&self, record: &Record) -> bool {
        let is_shown = match self.show {
            Show::Blocked => tally::decision(record) == Decision::Blocked,
            Show::Caution => tally::decision(record) == Decision::Caution,
            Show::Saved => record.saved.is_some() && !record.saves_expired,
            Show::All => true,
        };
        is_shown && self.rule.as_deref().is_none_or(|rule| tally::rules(record).contains_key(rule))
    }

    pub(super) fn chips(&self, app: &App) -> Vec<Chip> {
        let time = |word, time: Timestamp| (time.to_string(), format!("{word} {}", text::moment(time, &app.zone)));
        let chips = [
            ("session", self.session.as_ref().map(|id| (id.clone(), "This session".to_owned()))),
            ("rule", self.rule.as_ref().map(|rule| (rule.clone(), format!("Rule {rule}")))),
            ("since", self.since.map(|since| time("From", since))),
            ("until", self.until.map(|until| time("To", until))),
        ];
        chips.into_iter().filter_map(|(name, chip)| chip.map(|(value, label)| Chip { name, value, label })).collect()
    }
}

/// The menus of agents and projects, which fill up as the log is read.
#[derive(Template)]
#[template(path = "choices.html")]
struct Choices<'a> {
    selection: &'a Selection,
    agents: BTreeSet<&'a str>,
    /// Each with its label.
    projects: Vec<(&'a str, &'a str)>,
}

pub fn choices(app: &App, selection: Selection) -> Rendered {
    let seen = app.watch.seen();
    let agents = seen.tally.agents.iter().chain(&selection.agent).map(String::as_str).collect();
    let paths: BTreeSet<_> = seen.tally.projects.iter().chain(&selection.project).map(String::as_str).collect();
    let mut projects: Vec<_> = paths.into_iter().map(|path| (path, text::folder_name(path))).collect();
    projects.sort_by_key(|(_, name)| *name);
    for namesakes in projects.chunk_by_mut(|one, other| one.1 == other.1).filter(|group| group.len() > 1) {
        namesakes.iter_mut().for_each(|(path, label)| *label = path);
    }
    Ok(Choices { selection: &selection, agents, projects }.render()?)
}
