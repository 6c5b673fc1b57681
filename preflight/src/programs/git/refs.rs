//! Refs as earlier steps have left them, and what moving one would lose.

use std::collections::BTreeMap;

use super::Git;
use crate::repo::{Head, Tip};
use crate::text;

impl Git<'_, '_> {
    pub(super) fn head(&self) -> Head {
        match (self.story.heads.get(&self.root), &self.index) {
            (Some((head, _)), _) => head.clone(),
            (None, Some(repo)) if !self.story.lost_track => repo.head(),
            _ => Head::Unknown,
        }
    }

    pub(super) fn head_tip(&self) -> Option<Tip> {
        match (self.head(), self.story.heads.get(&self.root)) {
            (Head::Branch(name), _) => self.tip(&name),
            (_, Some((_, tip))) => tip.clone(),
            (Head::Detached, None) => self.index.as_ref()?.resolve("HEAD").map(Tip::at),
            (Head::Unknown, None) => Some(Tip::default()),
        }
    }

    fn moved(&self, name: &str) -> Option<&Option<Tip>> {
        self.story.refs.get(&(self.common_dir.clone(), name.to_owned()))
    }

    /// `name` is a full name.
    pub(super) fn tip(&self, name: &str) -> Option<Tip> {
        self.moved(name).cloned().unwrap_or_else(|| self.history.as_ref()?.resolve(name).map(Tip::at))
    }

    pub(super) fn all_refs(&self) -> BTreeMap<String, Tip> {
        let real = self.history.iter().filter_map(|repo| repo.refs()).flatten();
        let mut all: BTreeMap<_, _> = real.map(|(name, id)| (name.clone(), Tip::at(*id))).collect();
        for ((_, name), tip) in self.story.refs.iter().filter(|((folder, _), _)| *folder == self.common_dir) {
            match tip {
                Some(tip) => all.insert(name.clone(), tip.clone()),
                None => all.remove(name),
            };
        }
        all
    }

    /// The refs that a full name with holes in it may be.
    pub(super) fn refs_like(&mut self, name: &str) -> Vec<String> {
        if text::is_definite(name) || self.process.run.need_detail() {
            return vec![name.to_owned()];
        }
        self.all_refs().into_keys().filter(|known| text::equal(known, name) != Some(false)).collect()
    }

    pub(super) fn revision(&self, revision: &str) -> Option<Tip> {
        let (name, steps) = revision.split_at(revision.find(['~', '^', ':']).unwrap_or(revision.len()));
        let moved = || {
            ["", "refs/tags/", "refs/heads/", "refs/remotes/"]
                .iter()
                .find_map(|kind| self.moved(&format!("{kind}{name}")))
        };
        let start = if matches!(name, "HEAD" | "@") { Some(self.head_tip()) } else { moved().cloned() };
        let repo = self.history.as_ref().filter(|_| text::is_known(revision));
        match start {
            None => repo?.resolve(revision).map(Tip::at),
            Some(tip) if steps.is_empty() => tip,
            Some(tip) => match tip?.id() {
                Some(id) => repo?.resolve(&format!("{id}{steps}")).map(Tip::at),
                None => Some(Tip::default()),
            },
        }
    }

    /// Names the commits and files in `tip` that no ref but `except` holds.
    pub(super) fn unkept(&self, tip: &Tip, except: &str) -> Vec<String> {
        let refs = self.all_refs().into_iter().filter(|(name, _)| name != except && name != "refs/stash");
        let detached = self.head_tip().filter(|_| !matches!(self.head(), Head::Branch(_)));
        let keepers: Vec<_> = refs.map(|(_, tip)| tip).chain(detached).collect();
        let is_kept = |work: &&std::path::PathBuf| keepers.iter().any(|keeper| keeper.work.contains(work));
        let files = tip.work.iter().filter(|work| !is_kept(work)).map(|work| work.to_string_lossy().into_owned());
        let ids: Vec<_> = keepers.iter().flat_map(|keeper| keeper.commits.clone()).collect();
        let commits = self.history.iter().flat_map(|repo| match repo.only_in(&tip.commits, &ids) {
            Some(commits) => commits.into_iter().map(|id| repo.describe(id)).collect(),
            None => vec!["commits that cannot be read".to_owned()],
        });
        files.chain(commits).collect()
    }

    pub(super) fn set_ref(&mut self, name: &str, tip: Option<Tip>) {
        self.story.refs.insert((self.common_dir.clone(), name.to_owned()), tip);
    }

    /// Moves or deletes a ref, and reports the commits that only it held.
    pub(super) fn update_ref(&mut self, name: &str, tip: Option<Tip>) {
        let is_current = tip.is_some() && self.head() == Head::Branch(name.to_owned());
        let old = self.tip(name).filter(|old| tip.as_ref() != Some(old));
        self.set_ref(name, tip);
        // A remote still has what its tracking branches held.
        let Some(old) = old.filter(|_| !name.starts_with("refs/remotes/")) else { return };
        let lost = self.unkept(&old, "");
        if lost.is_empty() {
            return;
        }
        let trunks = [self.head_tip(), self.tip("refs/remotes/origin/HEAD")];
        let is_absorbed = self.history.as_ref().zip(old.id()).is_some_and(|(repo, old)| {
            trunks.iter().flatten().any(|trunk| {
                trunk.copied.contains(&old) || trunk.commits.first().is_some_and(|trunk| repo.is_absorbed(old, *trunk))
            })
        });
        let is_logged = is_current && self.history.as_ref().is_some_and(|repo| !repo.reflog("HEAD").is_empty());
        self.lose_history(if is_absorbed || is_logged { "git-commits-left" } else { "git-unpushed" }, &lost);
    }

    /// Moves the current branch. Unless it `discards`, what it leaves behind is still in the working tree.
    pub(super) fn move_head(&mut self, tip: Tip, discards: bool) {
        match self.head() {
            Head::Branch(name) if discards => self.update_ref(&name, Some(tip)),
            Head::Branch(name) => self.set_ref(&name, Some(tip)),
            head => drop(self.story.heads.insert(self.root.clone(), (head, Some(tip)))),
        }
    }
}
