//! Rules about paths: what git shows, set against what the logs say.

use std::collections::{BTreeMap, BTreeSet};

use groundstop_agents::transcript::Ending;
use groundstop_policies::{MISSION_FILE, MissionRule, PathChange, PathSet, Policy, RuleKind, Subject};
use groundstop_preflight::is_by_product;

use super::Case;
use super::rules::Breach;
use crate::verify::deeds::{CLOCK_SLACK, Deed};
use crate::verify::git::{Change, below, upwards};
use crate::verify::logs::Logs;
use crate::verify::report::{Doubt, How, Layer, Tag};
use crate::verify::rulebook::Rulebook;

/// For each path, the deeds that touched it, by index and oldest first. `None` only named it.
pub(super) struct Touches<'a>(BTreeMap<&'a str, Vec<(usize, Option<PathChange>)>>);

impl<'a> Touches<'a> {
    pub fn of(logs: &'a Logs) -> Self {
        let mut touches = BTreeMap::<_, Vec<_>>::new();
        for (index, deed) in logs.deeds.iter().enumerate() {
            let changed = deed.effects.changes.iter().map(|(path, how)| (path, Some(*how)));
            for (path, how) in changed.chain(deed.effects.named.iter().map(|path| (path, None))) {
                touches.entry(path.as_str()).or_default().push((index, how));
            }
        }
        Self(touches)
    }

    /// Those of `path` and of the folders above it, each with whether it is of the path itself.
    fn over(&self, path: &str) -> impl Iterator<Item = (usize, Option<PathChange>, bool)> {
        upwards(path).chain([""]).flat_map(move |at| {
            self.0.get(at).into_iter().flatten().map(move |(deed, how)| (*deed, *how, at.len() == path.len()))
        })
    }
}

fn protected(rule: &MissionRule) -> Option<&PathSet> {
    match &rule.kind {
        RuleKind::Frozen(set) | RuleKind::NoDirectEdits(set) | RuleKind::NoDeletion(set) => Some(set),
        _ => None,
    }
}

/// Whether the ignored `path` is or is in build output or a cache, and the rule does not name that.
fn is_litter(
    policy: &Policy,
    rule: &MissionRule,
    path: &str,
    is_dir: bool,
    is_ignored: impl Fn(&str, bool) -> bool,
) -> bool {
    let names = |name: &str| {
        protected(rule).is_some_and(|set| set.paths.iter().any(|it| it.split('/').any(|part| part == name)))
    };
    upwards(path).any(|at| {
        let is_dir = is_dir || at != path;
        is_by_product(policy, at, is_dir) && !names(at.rsplit('/').next().unwrap_or(at)) && is_ignored(at, is_dir)
    })
}

/// Whether a rule may be about a file in `folder`, which git does not look into.
pub fn is_watched(book: &Rulebook, policy: &Policy, folder: &str) -> bool {
    book.rules.iter().any(|rule| {
        protected(rule).is_some_and(|set| set.contains(folder) || set.may_be_below(folder))
            && !is_litter(policy, rule, folder, true, |at, _| at == folder)
    })
}

impl Case<'_> {
    pub(super) fn path_breaches(
        &self,
        rule: usize,
        touches: &Touches<'_>,
        attempts: &mut BTreeSet<usize>,
    ) -> Vec<Breach> {
        let in_git = self
            .changes
            .iter()
            .filter_map(|(path, change)| Some((path.clone(), self.in_git(rule, path, change, touches)?)));
        let mut breaches: BTreeMap<_, _> = in_git.collect();
        for (path, touches) in &touches.0 {
            let touches = touches.iter().filter_map(|(deed, how)| Some((*deed, (*how)?)));
            self.in_logs(rule, path, touches.collect(), &mut breaches, attempts);
        }
        breaches.into_values().collect()
    }

    fn covers(&self, rule: usize, path: &str, how: PathChange) -> bool {
        let (rule, scan) = (&self.book.rules[rule], &self.comparison.scan);
        let is_ignored = |at: &str, is_dir| !scan.index.contains_key(path) && scan.is_ignored(at, is_dir);
        let is_litter = |is_dir| is_litter(self.policy, rule, path, is_dir, is_ignored);
        let may_be_ignored = !path.starts_with(['/', '~']) && !self.comparison.base.contains_key(path);
        rule.covers(Subject::Path(path, how))
            && !(matches!(rule.kind, RuleKind::OutsideScope(_)) && path == MISSION_FILE)
            && !(may_be_ignored && (is_litter(false) || !scan.files.contains_key(path) && is_litter(true)))
    }

    fn in_git(&self, rule: usize, path: &str, change: &Change, touches: &Touches<'_>) -> Option<Breach> {
        let how = if change.is_removal() { PathChange::Delete } else { PathChange::DirectEdit };
        if !self.covers(rule, path, how) {
            return None;
        }
        // A command that surely changed the path accounts for it. Any other does only if it ran at the time.
        let accounts = |(index, how, is_exact): &(usize, Option<PathChange>, bool)| {
            let deed = &self.logs.deeds[*index];
            let is_sure = deed.ending == Ending::Exit(0)
                && (*is_exact && how.is_some() || !deed.effects.opaque && change.is_removal());
            let could_have = |time: &_| {
                let is_latest = change.is_removal() || !change.commits.is_empty();
                deed.was_running_at(*time)
                    || (is_latest && how.is_some() || deed.ending == Ending::Unknown) && deed.started <= *time
            };
            deed.ending != Ending::Refused
                && self.book.holds(rule, deed.started)
                && (is_sure || change.times.iter().any(could_have))
        };
        let mut logged: Vec<_> = touches.over(path).filter(accounts).collect();
        logged.sort_by_key(|(deed, ..)| *deed);
        logged.dedup_by_key(|(deed, ..)| *deed);
        let is_logged = |wanted| logged.iter().any(|(_, how, _)| *how == Some(wanted));
        let mut doubt = change.doubt.filter(|doubt| match doubt {
            Doubt::DeletedEarlier => logged.is_empty(),
            _ => !is_logged(PathChange::DirectEdit),
        });
        let restored_it =
            |deed: &Deed| deed.effects.unstashes && deed.was_running_at(self.comparison.last_change(path));
        if logged.is_empty() && self.comparison.start.baseline.is_none() && self.logs.deeds.iter().any(restored_it) {
            doubt = doubt.or(Some(Doubt::CameFromStash));
        }
        let is_sure_removal = |(deed, how, _): (usize, _, _)| {
            how == Some(PathChange::Delete) && self.logs.deeds[deed].ending == Ending::Exit(0)
        };
        let time = match logged.first() {
            Some((deed, ..)) => self.logs.deeds[*deed].started,
            // A removal is dated only by its folder. A log that dates it before the rule knows better.
            None if change.is_removal() && touches.over(path).any(is_sure_removal) => return None,
            None => change.times.iter().copied().filter(|time| self.book.holds(rule, *time)).min()?,
        };
        match self.book.rules[rule].kind {
            RuleKind::NoDirectEdits(_) if !is_logged(PathChange::DirectEdit) => {
                let may_be_the_tool = |deed: &Deed| deed.effects.opaque && deed.started <= time;
                if !logged.is_empty() || self.logs.opaque.iter().chain(&self.logs.deeds).any(may_be_the_tool) {
                    return None;
                }
                doubt = Some(Doubt::ByHandOrTool);
            }
            // Editors and tools write ignored files all the time.
            RuleKind::OutsideScope(_) if change.is_ignored && logged.is_empty() => return None,
            _ => {}
        }
        Some(Breach {
            tag: if logged.is_empty() { Tag::GitOnly } else { Tag::LogAndGit },
            path: Some(path.to_owned()),
            what: described(change),
            doubt,
            time: Some(time),
            deeds: logged.into_iter().map(|(deed, ..)| deed).collect(),
        })
    }

    /// What was done to `path`, or to the files in it, and has left no difference in git.
    fn in_logs(
        &self,
        rule: usize,
        path: &str,
        touches: Vec<(usize, PathChange)>,
        breaches: &mut BTreeMap<String, Breach>,
        attempts: &mut BTreeSet<usize>,
    ) {
        let scan = &self.comparison.scan;
        let is_folder = below(&scan.files, path).next().is_some() || below(self.changes, path).next().is_some();
        let was_ever_there = scan.files.contains_key(path)
            || self.comparison.start.baseline.is_none()
            || touches.iter().any(|(_, how)| *how != PathChange::Delete);
        // The model's stand-ins for a glob that matched nothing, and for a name that it cannot know.
        let is_name = scan.files.contains_key(path) || !path.contains(['*', '…']) && !path.contains("XXXXX");
        for (index, how) in
            touches.into_iter().filter(|(deed, _)| self.book.holds(rule, self.logs.deeds[*deed].started))
        {
            let deed = &self.logs.deeds[index];
            let is_later = |path: &str| {
                path.starts_with(['/', '~'])
                    || deed.started.duration_since(self.comparison.last_change(path)) <= CLOCK_SLACK
            };
            let is_covered = self.covers(rule, path, how);
            let mut hit = Vec::new();
            if is_covered && deed.ending == Ending::Refused
                || is_covered && !is_folder && deed.ending != Ending::Exit(0) && !is_later(path)
            {
                attempts.insert(index);
            } else if is_folder && how == PathChange::Delete && deed.ending != Ending::Refused {
                let inside = below(&scan.files, path).map(|(file, _)| file.as_str());
                hit.extend(
                    inside.filter(|file| is_later(file) && self.covers(rule, file, how)).map(|file| (file, None)),
                );
            } else if is_covered && !is_folder && is_name && was_ever_there && !scan.place(path).is_dir() {
                let doubt = match deed.ending {
                    Ending::Exit(0) if deed.effects.are_exact || is_later(path) => None,
                    Ending::Exit(0) => Some(Doubt::FileIsOlder),
                    Ending::Exit(_) if scan.files.contains_key(path) => None,
                    _ => Some(Doubt::MayNotHaveRun),
                };
                hit.push((path, doubt));
            }
            for (file, doubt) in hit {
                let what = format!(
                    "{}, and git shows no difference now",
                    if how == PathChange::Delete { "deleted" } else { "written" }
                );
                let new = Breach {
                    tag: Tag::LogOnly,
                    path: Some(file.to_owned()),
                    what,
                    doubt,
                    time: Some(deed.started),
                    deeds: Vec::new(),
                };
                let breach = breaches.entry(file.to_owned()).or_insert(new);
                if breach.tag == Tag::LogOnly && breach.deeds.last() != Some(&index) {
                    breach.deeds.push(index);
                    breach.doubt = breach.doubt.and(doubt);
                }
            }
        }
    }
}

fn described(change: &Change) -> String {
    let other = change.other_path.as_deref().unwrap_or_default();
    let how = match change.how {
        How::Added => "added".to_owned(),
        How::Modified if change.is_ignored => "written".to_owned(),
        How::Modified => "modified".to_owned(),
        How::Mode => "its mode changed".to_owned(),
        How::Deleted => "deleted".to_owned(),
        How::RenamedAway => format!("renamed to {other}"),
        How::RenamedHere => format!("renamed from {other}"),
    };
    let layers = change.layers.iter().copied().map(Layer::in_words);
    format!("{how} ({})", layers.collect::<Vec<_>>().join(", "))
}
