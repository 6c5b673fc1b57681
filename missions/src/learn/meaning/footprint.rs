//! What a run used, in a form that can be compared with other runs and with scopes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use groundstop_policies::{PathSet, Policy};
use groundstop_preflight::Surveyor;
use regex_lite::{Captures, Regex};

use super::words::pattern;
use crate::learn::scope::{Observation, Scope};

/// What a run that commits is seen to write.
pub const HISTORY: &str = ".git";
/// `git push -u` writes this, which [`HISTORY`] does not cover.
const GIT_SETTINGS: &str = ".git/config";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Footprint {
    pub paths: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub secrets: BTreeSet<String>,
}

impl Footprint {
    pub fn used(observation: &Observation) -> Self {
        let paths = grantable(&observation.written);
        Self { paths, hosts: observation.hosts.clone(), secrets: observation.secrets_used.clone() }
    }

    pub fn allowed(scope: &Scope) -> Self {
        Self { paths: scope.writable.clone(), hosts: scope.hosts.clone(), secrets: scope.secrets.clone() }
    }

    /// The same for runs whose files differ only in numbers.
    pub fn shapes(&self) -> Self {
        self.with_paths(shape)
    }

    /// The same for runs that write under the same top folders.
    pub fn areas(&self) -> Self {
        self.with_paths(area)
    }

    pub fn is_within(&self, allowed: &Self) -> bool {
        let writable = PathSet::of(&allowed.paths);
        self.hosts.is_subset(&allowed.hosts)
            && self.secrets.is_subset(&allowed.secrets)
            && self.paths.iter().all(|path| Surveyor::covers(&writable, path))
    }

    fn with_paths(&self, change: fn(&str) -> String) -> Self {
        let paths = self.paths.iter().map(|path| change(path)).collect();
        Self { paths, hosts: self.hosts.clone(), secrets: self.secrets.clone() }
    }
}

/// Those of `paths` that a scope may name. A folder that was made on the way to a file is left out, as it would stand
/// for all that is under it.
pub fn grantable(paths: &BTreeSet<String>) -> BTreeSet<String> {
    let paths: BTreeSet<_> = paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/')).collect();
    let leads_on = |path: &str| {
        let folder = format!("{path}/");
        paths.range(folder.as_str()..).next().is_some_and(|next| next.starts_with(&folder))
    };
    // A file that is called `*` must not become a pattern for its whole folder.
    let files = paths.iter().filter(|path| **path == HISTORY || !leads_on(path)).map(|path| path.replace('*', "?"));
    files.filter(|path| !reaches_boundary(path)).collect()
}

/// Whether a pattern would take in the workspace, home, a top folder, or what the guard protects everywhere.
pub fn reaches_boundary(pattern: &str) -> bool {
    static PLACES: LazyLock<[PathSet; 3]> = LazyLock::new(|| {
        let paths = &Policy::default().paths;
        let protected = paths.credentials.iter().chain(paths.guard.iter()).map(|path| &**path).chain([HISTORY]);
        [PathSet::of(protected), PathSet::of(paths.system.iter()), PathSet::of(paths.disposable.iter())]
    });
    if [HISTORY, GIT_SETTINGS].contains(&pattern) {
        return false;
    }
    let [protected, system, disposable] = &*PLACES;
    let names: Vec<_> = pattern.split('/').collect();
    let (top, rest) = names.split_at(top_length(pattern).min(names.len()));
    // Just below the top, `*` and `*.md` are too much.
    let is_open = |name: &&str| name.starts_with('*') && name.split('.').next() == Some("*") || name.starts_with(".*");
    let this = PathSet::of([pattern]);
    pattern.is_empty()
        || names.iter().any(|name| matches!(*name, "." | ".."))
        || top.iter().any(|name| name.contains('*'))
        || rest.first().is_none_or(|name| is_open(name) || *name == "**")
        || protected.contains(pattern)
        || protected.paths.iter().any(|place| this.contains(place))
        || system.contains(pattern) && !disposable.contains(pattern)
}

/// How many names lead to where a path may start: none in the workspace, `~`, or `/tmp`.
fn top_length(path: &str) -> usize {
    match path.split('/').next() {
        Some("") => 2,
        Some("~") => 1,
        _ => 0,
    }
}

/// With a `?` for each digit of a date, so that it holds tomorrow.
pub fn undated(path: &str) -> String {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let (year, month, day) = (r"20\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])");
        let dates = format!(r"{year}[-_./]{month}(?:[-_./]{day})?|{year}{month}{day}|{day}[-_.]{day}[-_.]{year}");
        pattern(&format!(r"(?:{dates}|{year}-[WQ]\d\d?)\d*|\d+"))
    });
    if !path.contains("20") {
        return path.to_owned();
    }
    // A longer number is matched whole, so that no date is found inside it.
    let is_date = |text: &str| {
        let is_day = text.len() == 8 && text.starts_with("20") && matches!(text[4..6].parse(), Ok(1..=12));
        is_day || !text.bytes().all(|byte| byte.is_ascii_digit())
    };
    let dates: Vec<_> = DATE.find_iter(path).map(|found| found.as_str()).filter(|text| is_date(text)).collect();
    let mask = |found: &Captures<'_>| {
        let text = &found[0];
        // As in `2027/sales-2027-01-04.md`.
        let is_its_year = text.len() == 4 && dates.iter().any(|date| date.starts_with(text) || date.ends_with(text));
        if is_date(text) || is_its_year {
            text.replace(|mark: char| mark.is_ascii_digit(), "?")
        } else {
            text.to_owned()
        }
    };
    DATE.replace_all(path, mask).into_owned()
}

/// With one `#` for each number.
pub fn shape(path: &str) -> String {
    let mut marks: Vec<_> =
        path.chars().map(|mark| if mark.is_ascii_digit() || mark == '?' { '#' } else { mark }).collect();
    marks.dedup_by(|one, other| (*one, *other) == ('#', '#'));
    marks.into_iter().collect()
}

/// The first folder of a path, in the workspace or outside it.
pub fn area(path: &str) -> String {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    shape(&folders.split('/').take(top_length(path) + 1).collect::<Vec<_>>().join("/"))
}
