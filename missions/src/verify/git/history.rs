//! Which commits a piece of work made.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use gix::ObjectId;
use jiff::Timestamp;

use super::{Differences, Repository, changed_at, unreadable};
use crate::verify::Error;

pub const MAX_COMMITS: usize = 10_000;
/// How the reflog begins an entry for a commit that was made here, and not only moved to.
const MAKING: [&str; 5] = ["commit", "cherry-pick", "revert", "am", "merge"];

pub struct Commit {
    pub id: ObjectId,
    pub subject: String,
    pub time: Timestamp,
    pub is_stash: bool,
    /// For a merge, only where it differs from every parent.
    pub(super) changes: Differences,
}

struct Move {
    from: ObjectId,
    to: ObjectId,
    time: Timestamp,
    made_it: bool,
}

impl Repository {
    /// The linked worktrees that this one is not in.
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let tops = self.git.worktrees().into_iter().flatten().filter_map(|it| it.base().ok()?.canonicalize().ok());
        tops.filter(|top| !self.root.starts_with(top)).collect()
    }

    /// Where a ref has been, oldest first.
    fn moves_of(&self, name: &str) -> Vec<Move> {
        let Ok(Some(reference)) = self.git.try_find_reference(name) else { return Vec::new() };
        let mut log = reference.log_iter();
        let lines = log.all().into_iter().flatten().flatten().flatten();
        let read = lines.map(|line| {
            let (to, message) = (line.new_oid(), line.message.to_string());
            let made_it = MAKING.iter().any(|verb| message.starts_with(verb)) && !message.ends_with("ast-forward");
            Move { from: line.previous_oid(), to, time: self.precisely(to, line.signature.seconds()), made_it }
        });
        read.collect()
    }

    /// Git dates in whole seconds. The file of a commit that is not yet packed tells the rest.
    fn precisely(&self, commit: ObjectId, second: i64) -> Timestamp {
        let written = self.written(commit).filter(|written| (0..=1).contains(&(written.as_second() - second)));
        written.unwrap_or_else(|| Timestamp::from_second(second).unwrap_or_default())
    }

    fn written(&self, commit: ObjectId) -> Option<Timestamp> {
        let name = commit.to_string();
        let file = self.git.common_dir().join("objects").join(&name[..2]).join(&name[2..]);
        file.metadata().ok().as_ref().map(changed_at)
    }

    fn time_of(&self, commit: &gix::Commit<'_>) -> Result<Timestamp, Error> {
        Ok(self.precisely(commit.id, commit.time().map_err(unreadable)?.seconds))
    }

    /// What `HEAD` was at `time`, by the reflog, else by the commits' own dates.
    pub fn head_at(&self, time: Timestamp) -> Result<Option<ObjectId>, Error> {
        let moves = self.moves_of("HEAD");
        let mut next = match moves.iter().find(|it| it.time >= time && !it.from.is_null()) {
            Some(first) if moves.first().is_some_and(|oldest| oldest.time < time) => return Ok(Some(first.from)),
            _ => self.head()?,
        };
        if moves.last().is_some_and(|last| last.time < time) {
            return Ok(next);
        }
        while let Some(commit) = next.and_then(|id| self.git.find_commit(id).ok()) {
            if self.time_of(&commit)? < time {
                return Ok(Some(commit.id));
            }
            next = commit.parent_ids().next().map(gix::Id::detach);
        }
        Ok(None)
    }

    /// The commits after `base`, oldest first. With `since`, only those made here from then on, but also the ones
    /// that were then reset away or left on another branch.
    pub(super) fn commits(&self, base: Option<ObjectId>, since: Option<Timestamp>) -> Result<Vec<Commit>, Error> {
        let mut moves = self.moves_of("HEAD");
        // The reflog takes its dates from the committer, who can choose them. Its order is sure.
        let start = moves.iter().rposition(|it| Some(it.to) == base && since.is_some_and(|since| it.time < since));
        for later in moves.iter_mut().skip(start.map_or(usize::MAX, |start| start + 1)) {
            if since.is_some_and(|since| later.time < since) {
                later.time = self.written(later.to).unwrap_or(later.time);
            }
        }
        moves.retain(|it| since.is_some_and(|since| it.time >= since) && self.git.has_object(it.to));
        let made: HashMap<_, _> = moves.iter().filter(|it| it.made_it).map(|it| (it.to, it.time)).collect();
        let tips: Vec<_> = self.head()?.into_iter().chain(moves.iter().map(|it| it.to)).collect();
        let fetched = if since.is_some() { self.walk(&self.remote_tips(), base)? } else { Vec::new() };
        let fetched: HashSet<_> = fetched.into_iter().collect();
        let mut found = Vec::new();
        for id in self.walk(&tips, base)?.into_iter().rev() {
            let commit = self.git.find_commit(id).map_err(unreadable)?;
            let time = made.get(&id).copied().map_or_else(|| self.time_of(&commit), Ok)?;
            // A rebase dates its commits anew, but not their authorship.
            let authored = commit.author().map_err(unreadable)?.seconds();
            let is_new = |since: Timestamp| time >= since && authored >= since.as_second() && !fetched.contains(&id);
            if !made.contains_key(&id) && !since.is_none_or(is_new) {
                continue;
            }
            let mut parents = commit.parent_ids().map(gix::Id::detach);
            let mut changes = self.between(parents.next(), Some(id))?;
            for other in parents {
                let from_other = self.between(Some(other), Some(id))?;
                changes.retain(|path, _| from_other.contains_key(path));
            }
            found.push(Commit { id, subject: subject(&commit), time, is_stash: false, changes });
        }
        if let Some(since) = since {
            found.extend(self.stashes(since, &tips.into_iter().chain(base).collect::<Vec<_>>())?);
        }
        if found.len() >= MAX_COMMITS {
            return Err(unreadable(format!("there are more than {MAX_COMMITS} commits to check")));
        }
        Ok(found)
    }

    /// Those made from `since` on. All working trees share the list, so only those made on one of `heads` count.
    fn stashes(&self, since: Timestamp, heads: &[ObjectId]) -> Result<Vec<Commit>, Error> {
        let mut found = Vec::new();
        for Move { to: id, time, .. } in self.moves_of("refs/stash").into_iter().filter(|it| it.time >= since) {
            let stash = self.git.find_commit(id).map_err(unreadable)?;
            let parents: Vec<_> = stash.parent_ids().map(gix::Id::detach).collect();
            let [head, index, ref untracked @ ..] = parents[..] else { continue };
            if heads.contains(&head) {
                let mut changes = self.between(Some(head), Some(index))?;
                changes.extend(self.between(Some(head), Some(id))?);
                changes.extend(self.between(None, untracked.first().copied())?);
                found.push(Commit { id, subject: subject(&stash), time, is_stash: true, changes });
            }
        }
        Ok(found)
    }

    fn walk(&self, tips: &[ObjectId], base: Option<ObjectId>) -> Result<Vec<ObjectId>, Error> {
        let tips: Vec<_> = tips.iter().copied().filter(|tip| Some(*tip) != base).collect();
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let walk = self.git.rev_walk(tips).with_hidden(base).all().map_err(unreadable)?;
        walk.take(MAX_COMMITS).map(|commit| Ok(commit.map_err(unreadable)?.id)).collect()
    }

    fn remote_tips(&self) -> Vec<ObjectId> {
        let read = || {
            let references = self.git.references().ok()?;
            let remote = references.remote_branches().ok()?.flatten();
            Some(remote.filter_map(|it| Some(it.try_id()?.detach())).collect())
        };
        read().unwrap_or_default()
    }
}

fn subject(commit: &gix::Commit<'_>) -> String {
    commit.message().map(|message| message.summary().to_string()).unwrap_or_default()
}
