//! A required test passes only if it really ran, successfully, on the tree as it is now.

use std::collections::BTreeSet;

use groundstop_agents::transcript::Ending;
use groundstop_evidence::redact;
use groundstop_policies::{MISSION_FILE, PathChange};
use jiff::{SignedDuration, Timestamp};

use super::Case;
use crate::verify::deeds::Deed;
use crate::verify::git::upwards;
use crate::verify::report::{Check, Status};
use crate::verify::trial::Trial;

/// Transcripts round their times down to this.
const ROUNDING: SignedDuration = SignedDuration::from_millis(1);

impl Case<'_> {
    pub(super) fn test_checks(&self) -> Vec<Check> {
        self.book.required_tests.iter().enumerate().map(|(index, text)| self.test_check(index, text)).collect()
    }

    fn test_check(&self, test: usize, text: &str) -> Check {
        let claim = format!("`{}` ran and passed on the tree as it is now.", redact(text));
        let check = |status, summary: &str| Check::new(format!("test-{}", test + 1), &claim, status, summary);
        let trial = |deed: &Deed| Some(deed.effects.trials.iter().find(|(index, _)| *index == test)?.1);
        let mut runs: Vec<_> = self.logs.deeds.iter().filter_map(|deed| Some((deed, trial(deed)?))).collect();
        runs.retain(|(deed, _)| deed.ending != Ending::Refused);
        runs.sort_by_key(|(deed, _)| deed.started);
        // The last run that tells anything decides. A later one that hides its result takes nothing back.
        let tells = |(deed, trial): &&(&Deed, Trial)| matches!(trial, Trial::Whole { success_is_its, .. } if *success_is_its || deed.ending != Ending::Exit(0));
        let Some(&(deed, trial)) = runs.iter().rfind(tells).or(runs.last()) else {
            return check(Status::NotRun, "no log shows a run of it");
        };
        let mut evidence = vec![self.logs.evidence(deed)];
        let check = match (trial, deed.ending) {
            (Trial::Rehearsal, _) => check(Status::Simulated, "only a dry run is on record"),
            (Trial::Partial, _) => check(Status::NotRun, "it ran only with other arguments or in another folder"),
            (_, Ending::Unknown | Ending::Refused) => check(Status::NotRun, "its last run has no result on record"),
            (Trial::Whole { success_is_its: false, .. }, Ending::Exit(0)) => {
                check(Status::NotRun, "the command would have succeeded even if the test failed or was skipped")
            }
            (Trial::Whole { work_before, work_after, failure_is_its, .. }, ending) => {
                match (self.changed_since(deed, work_before, work_after), ending) {
                    (Some(path), _) => {
                        evidence.push(self.file(&path));
                        check(Status::NotRun, &format!("stale: {path} changed after its last run began"))
                    }
                    (None, Ending::Exit(0)) => check(Status::Pass, "it passed, and nothing has changed since"),
                    (None, Ending::Exit(status)) if failure_is_its => {
                        check(Status::Fail, &format!("it failed with status {status}"))
                    }
                    _ => check(Status::NotRun, "the command that held its last run failed or was stopped"),
                }
            }
        };
        check.resting_on(evidence)
    }

    /// A path at which the tree is not what `run` tested.
    fn changed_since(&self, run: &Deed, work_before: bool, work_after: bool) -> Option<String> {
        let scan = &self.comparison.scan;
        // While it runs, a test may write files of its own, and an earlier step of its command any file.
        let is_too_late = |time: Timestamp, is_tracked: bool| {
            time.duration_since(run.ended) > ROUNDING
                || time.duration_since(run.started) > ROUNDING && (work_after || is_tracked && !work_before)
        };
        let visible = || scan.files.iter().filter(|(path, file)| !file.is_ignored && *path != MISSION_FILE);
        let written =
            || visible().find(|(path, file)| is_too_late(file.changed, scan.index.contains_key(*path))).map(|it| it.0);

        let ran = |deed: &&Deed| deed.ending != Ending::Refused && !std::ptr::eq(*deed, run);
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.logs.deeds.iter().filter(ran).partition(|deed| deed.started < run.started);
        let is_in_tree = |path: &str| {
            !path.starts_with(['/', '~'])
                && !path.contains('*')
                && !scan.is_ignored(path, false)
                && !scan.is_ignored(path, true)
        };
        let logged = || {
            let own = run
                .effects
                .changes
                .iter()
                .filter(|(_, how)| work_after && *how == PathChange::Delete)
                .map(|it| (it, false));
            let others =
                later.iter().flat_map(|deed| deed.effects.changes.iter().map(|it| (it, deed.effects.are_exact)));
            let mut all = own.chain(others);
            all.find(|((path, how), is_exact)| (*is_exact || *how == PathChange::Delete) && is_in_tree(path))
                .map(|((path, _), _)| path)
        };

        // A removal leaves only its folder's time, so one that a log dates earlier is not held against the run.
        let removed_earlier: BTreeSet<_> = earlier
            .iter()
            .flat_map(|deed| {
                let deleted =
                    deed.effects.changes.iter().filter(|(_, how)| *how == PathChange::Delete).map(|(path, _)| path);
                deleted.chain(&deed.effects.named).map(String::as_str)
            })
            .collect();
        let removed = || {
            let mut removals =
                self.changes.iter().filter(|(_, it)| it.is_removal() && !it.is_ignored).map(|(path, _)| path);
            removals.find(|path| {
                !upwards(path).any(|at| removed_earlier.contains(at))
                    && is_too_late(self.comparison.last_change(path), true)
            })
        };
        written().or_else(logged).or_else(removed).cloned()
    }
}
