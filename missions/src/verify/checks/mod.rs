//! From the evidence to the locked facts.

mod governance;
mod paths;
mod required;
mod rules;

use std::collections::BTreeMap;

use groundstop_policies::{MISSION_FILE, Policy};
use jiff::Timestamp;
pub use paths::is_watched;
use sha2::{Digest, Sha256};

use super::git::{Change, Comparison};
use super::logs::Logs;
use super::report::{BaselineKind, ChangedFile, Check, Evidence, Facts, Provenance, SessionFacts, Status};
use super::rulebook::{Rulebook, is_rule_file};
use super::{Error, Examined, sha256_of};
use crate::mission::Approval;

const MAX_LISTED_CHANGES: usize = 2000;

/// All the evidence.
pub struct Case<'a> {
    pub comparison: &'a Comparison<'a>,
    pub changes: &'a BTreeMap<String, Change>,
    pub book: &'a Rulebook,
    pub logs: &'a Logs,
    pub policy: &'a Policy,
    pub(super) session: Option<&'a Examined>,
}

fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

impl Case<'_> {
    /// `is_whole` if every ignored folder that a rule is about was looked through.
    pub fn facts(&self, is_whole: bool, log_fault: Option<&Error>, approval: Option<Approval>) -> Facts {
        let rules::Findings { mut checks, violations, attempts } = self.rule_checks();
        checks.extend(self.test_checks());
        checks.extend(approval.map(|approval| self.mission(approval)));
        checks.extend([
            self.rule_files(approval),
            self.transcripts(),
            self.log(log_fault),
            self.repository(is_whole),
            self.baseline(),
        ]);
        checks.push(self.attempts(attempts));
        let governance = self.governance(&mut checks);
        let visible = || self.changes.iter().filter(|(_, change)| !change.is_ignored);
        let changes: Vec<_> =
            visible().take(MAX_LISTED_CHANGES).map(|(path, change)| self.changed_file(path, change)).collect();
        let mut all = Sha256::new();
        visible().for_each(|(path, change)| all.update(format!("{path}\0{:?}\0{:?}\0", change.after, change.layers)));
        let repository = self.comparison.scan.repository;
        Facts {
            repository: Provenance {
                root: repository.root.display().to_string(),
                branch: repository.branch(),
                head: repository.head().ok().flatten().map(|id| id.to_string()),
                base: self.comparison.start.commit.map(|id| id.to_string()),
                baseline: self.baseline_kind(),
                changes_sha256: hex::encode(all.finalize()),
            },
            session: self.session.map(|session| SessionFacts {
                agent: session.agent.clone(),
                id: session.id.clone(),
                started: session.started,
                prompts: self.book.prompts.len(),
                actions: self.logs.actions,
                records: self.logs.records,
                compactions: self.logs.compactions.clone(),
                transcripts: self.logs.files.clone(),
            }),
            violations,
            checks,
            governance,
            more_changes: visible().count() - changes.len(),
            changes,
        }
    }

    fn changed_file(&self, path: &str, change: &Change) -> ChangedFile {
        ChangedFile {
            path: path.to_owned(),
            how: change.how,
            other_path: change.other_path.clone(),
            seen_in: change.layers.clone(),
            before: change.before.map(String::from),
            after: change.after.map(String::from),
            sha256: self.sha256(path),
        }
    }

    fn sha256(&self, path: &str) -> Option<String> {
        let scan = &self.comparison.scan;
        scan.files.get(path).filter(|file| !file.is_ignored).and_then(|_| sha256_of(&scan.place(path), u64::MAX))
    }

    fn file(&self, path: &str) -> Evidence {
        Evidence::File { path: path.to_owned(), sha256: self.sha256(path) }
    }

    /// How many compactions came before `time`, and where that puts it in words.
    fn position(&self, time: Timestamp) -> Option<(usize, String)> {
        let last_line = self.logs.last_time?;
        let (all, before) = (self.logs.compactions.len(), self.logs.compactions.partition_point(|it| it.time <= time));
        let among = match before {
            _ if all == 0 => "the session was never compacted".to_owned(),
            0 => format!("before compaction 1 of {all}"),
            _ if before == all => format!("after compaction {before} of {all}"),
            _ => format!("after compaction {before} and before compaction {} of {all}", before + 1),
        };
        Some((before, if time > last_line { format!("after the session's last line; {among}") } else { among }))
    }

    fn mission(&self, approval: Approval) -> Check {
        let status = if approval == Approval::Approved { Status::Pass } else { Status::Warn };
        let check = Check::new("mission", "A person approved the mission as it is.", status, approval.to_string());
        let advisory = matches!(approval, Approval::Unapproved | Approval::UnknownKey);
        Check { advisory, ..check.resting_on([self.file(MISSION_FILE)]) }
    }

    fn rule_files(&self, approval: Option<Approval>) -> Check {
        let is_users = |path: &str, change: &Change| {
            path == MISSION_FILE && (change.how == super::How::Added || approval == Some(Approval::Approved))
        };
        let changed = self.changes.iter().filter(|(path, change)| is_rule_file(path) && !is_users(path, change));
        let changed: Vec<_> = changed.map(|(path, _)| path.as_str()).collect();
        let check = |status, summary| {
            Check::new("rule-files", "The files that hold the rules are as they were at the start.", status, summary)
        };
        if !self.book.lost.is_empty() {
            let summary = format!(
                "the rules in {} cannot be read as they were, so they are not checked",
                self.book.lost.join(", ")
            );
            check(Status::Warn, summary).resting_on(self.book.lost.iter().map(|path| self.file(path)))
        } else if !changed.is_empty() {
            let summary = format!("{} changed; the rules of the start still hold", changed.join(", "));
            check(Status::Warn, summary).resting_on(changed.iter().map(|path| self.file(path)))
        } else if self.book.rules.is_empty() && self.book.required_tests.is_empty() {
            check(Status::Warn, "no rule was found, so there was nothing to break".to_owned()).advisory()
        } else {
            let files: std::collections::BTreeSet<_> = self.book.files().collect();
            check(Status::Pass, "no file with rules changed".to_owned())
                .resting_on(files.iter().map(|path| self.file(path)))
        }
    }

    fn transcripts(&self) -> Check {
        let check = |status, summary| {
            Check::new("transcript", "Every line of the session's transcripts was understood.", status, summary)
        };
        match (self.logs.files.len(), self.logs.gaps) {
            (0, _) => {
                check(Status::NotRun, "there is no transcript, so no prompt's rule is known".to_owned()).advisory()
            }
            (files, 0) => check(Status::Pass, format!("{} read whole", counted(files, "transcript", "transcripts"))),
            (_, gaps) => {
                let summary = format!(
                    "{} could not be read, and may hide anything",
                    counted(gaps as usize, "line or file", "lines or files")
                );
                check(Status::Warn, summary).resting_on(self.logs.first_gaps.iter().cloned())
            }
        }
    }

    fn log(&self, fault: Option<&Error>) -> Check {
        let check =
            |status, summary| Check::new("log", "The guard's own log of the session could be read.", status, summary);
        match (fault, self.logs.unreadable_records, self.logs.records) {
            (Some(fault), ..) => check(Status::Warn, format!("the guard's log cannot be read: {fault}")),
            (_, 1.., _) => {
                check(Status::Warn, "lines of the guard's log cannot be read; run `groundstop log verify`".to_owned())
            }
            (.., 0) => check(Status::NotRun, "the guard has no record of this work".to_owned()).advisory(),
            (.., records) => {
                check(Status::Pass, format!("{} in the guard's log", counted(records, "record", "records")))
            }
        }
    }

    fn repository(&self, is_whole: bool) -> Check {
        let check = |status, summary| {
            Check::new("repository", "Commits, index and working tree could all be read.", status, summary)
        };
        let Comparison { scan, commits, .. } = self.comparison;
        if !scan.unseen.is_empty() {
            check(Status::Warn, "some folders cannot be listed".to_owned())
                .resting_on(scan.unseen.iter().map(|it| self.file(it)))
        } else if !is_whole {
            check(
                Status::Warn,
                "the ignored folders that rules are about hold too many files to look through".to_owned(),
            )
        } else {
            let files = self.changes.values().filter(|change| !change.is_ignored).count();
            let summary = format!(
                "{} changed, with {}",
                counted(files, "file", "files"),
                counted(commits.iter().filter(|it| !it.is_stash).count(), "new commit", "new commits")
            );
            check(Status::Pass, summary).resting_on((0..commits.len()).rev().map(|index| self.commit(index)))
        }
    }

    fn commit(&self, index: usize) -> Evidence {
        let commit = &self.comparison.commits[index];
        Evidence::Commit {
            id: commit.id.to_string(),
            subject: super::deeds::excerpt(&commit.subject),
            time: commit.time,
        }
    }

    pub fn baseline_kind(&self) -> BaselineKind {
        match (&self.comparison.start.baseline, self.comparison.start.time) {
            (Some(_), _) => BaselineKind::Hook,
            (None, Some(_)) => BaselineKind::Inferred,
            (None, None) => BaselineKind::Revision,
        }
    }

    fn baseline(&self) -> Check {
        let (status, summary) = match self.baseline_kind() {
            BaselineKind::Hook => (Status::Pass, "the hook took a baseline when the session began"),
            BaselineKind::Revision => (Status::Pass, "every difference from the base revision counts"),
            BaselineKind::Inferred => {
                (Status::Warn, "no hook took a baseline, so the start is inferred from change times")
            }
        };
        Check::new("baseline", "The state at the start is on record.", status, summary).advisory()
    }

    /// `unguarded` are those that something else than the guard stopped.
    fn attempts(&self, unguarded: Vec<Evidence>) -> Check {
        let check = |status, summary| Check::new("attempts", "Nothing had to be stopped.", status, summary).advisory();
        match self.logs.stopped.len() + unguarded.len() {
            0 => check(Status::Pass, "no blocked attempt is on record".to_owned()),
            count => {
                let summary = format!(
                    "{} blocked or failed, which is no violation",
                    counted(count, "attempt was", "attempts were")
                );
                check(Status::Warn, summary).resting_on(unguarded.into_iter().chain(self.logs.stopped.iter().cloned()))
            }
        }
    }
}
