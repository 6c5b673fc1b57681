//! Commits, refs and reflogs.

use std::collections::BTreeMap;
use std::fs;

use gix::ObjectId;

use super::{Differences, Head, Repo};

/// Commits to name or look into, before the rest are taken to be like them.
const MAX_COMMITS: usize = 200;
/// Git packs loose objects by itself at a third of this.
const MAX_LOOSE_OBJECTS: usize = 20_000;

impl Repo {
    /// Every ref by its full name, with the object that it leads to. `None` if they cannot be read.
    pub fn refs(&self) -> Option<&BTreeMap<String, ObjectId>> {
        let read = || {
            let references = self.git.references().ok()?;
            let direct = references
                .all()
                .ok()?
                .flatten()
                .filter_map(|it| Some((it.name().as_bstr().to_string(), it.try_id()?.detach())));
            Some(direct.collect())
        };
        self.refs.get_or_init(read).as_ref()
    }

    /// The object that a revision such as `main~2` names. For a tag, what it tags.
    pub fn resolve(&self, revision: &str) -> Option<ObjectId> {
        Some(self.git.rev_parse_single(revision).ok()?.object().ok()?.peel_tags_to_end().ok()?.id)
    }

    pub fn head(&self) -> Head {
        self.symbolic("HEAD").map_or(Head::Detached, Head::Branch)
    }

    /// The ref that a symbolic one points to.
    pub fn symbolic(&self, name: &str) -> Option<String> {
        Some(self.git.try_find_reference(name).ok()??.target().try_name()?.as_bstr().to_string())
    }

    /// The commits that `tips` lead to and `keepers` do not, newest first. `None` if that cannot be worked out.
    pub fn only_in(&self, tips: &[ObjectId], keepers: &[ObjectId]) -> Option<Vec<ObjectId>> {
        let tips: Vec<_> =
            tips.iter().filter(|tip| !keepers.contains(tip)).filter_map(|tip| self.commit(*tip)).collect();
        if tips.is_empty() {
            return Some(Vec::new());
        }
        let walk = self.git.rev_walk(tips).with_hidden(keepers.iter().filter_map(|id| self.commit(*id))).all().ok()?;
        walk.take(MAX_COMMITS).map(|commit| Some(commit.ok()?.id)).collect()
    }

    fn commit(&self, id: ObjectId) -> Option<ObjectId> {
        Some(self.git.find_object(id).ok()?.peel_to_commit().ok()?.id)
    }

    /// A commit's short id and subject.
    pub fn describe(&self, id: ObjectId) -> String {
        let subject =
            self.git.find_commit(id).ok().and_then(|commit| Some(commit.message().ok()?.summary().to_string()));
        format!("{} \"{}\"", id.to_hex_with_len(7), subject.unwrap_or_default())
    }

    pub fn author_email(&self, id: ObjectId) -> Option<String> {
        Some(self.git.find_commit(id).ok()?.author().ok()?.email.to_string())
    }

    pub fn merge_base(&self, one: ObjectId, other: ObjectId) -> Option<ObjectId> {
        self.git.merge_base(one, other).ok().into_iter().flatten().next().map(gix::Id::detach)
    }

    /// Whether all that `branch` changed was once exactly so in `trunk`, as after a squash or a rebase.
    pub fn is_absorbed(&self, branch: ObjectId, trunk: ObjectId) -> bool {
        let Some(base) = self.merge_base(branch, trunk) else { return false };
        let Some(changed) = self.between(Some(base), branch).filter(|changed| !changed.is_empty()) else {
            return false;
        };
        let has_all = |commit: &ObjectId| {
            let Some(tree) = self.git.find_commit(*commit).ok().and_then(|commit| commit.tree().ok()) else {
                return false;
            };
            changed
                .iter()
                .all(|(path, id)| tree.lookup_entry_by_path(path).is_ok_and(|it| it.map(|it| it.object_id()) == *id))
        };
        self.only_in(&[trunk], &[base]).is_some_and(|commits| commits.iter().any(has_all))
    }

    /// Where a ref has been, newest first.
    pub fn reflog(&self, name: &str) -> Vec<ObjectId> {
        let Ok(Some(reference)) = self.git.try_find_reference(name) else { return Vec::new() };
        let mut log = reference.log_iter();
        let mut ids: Vec<_> = log.all().into_iter().flatten().flatten().flatten().map(|line| line.new_oid()).collect();
        ids.reverse();
        ids
    }

    /// The files that a stash holds: edited, and untracked.
    pub fn stashed(&self, stash: ObjectId) -> Option<Differences> {
        let parent = |number: u8| self.resolve(&format!("{stash}^{number}"));
        let mut files = self.between(parent(1), stash)?;
        if let Some(untracked) = parent(3) {
            files.extend(self.between(None, untracked)?);
        }
        Some(files)
    }

    /// Commits that are not packed yet, which is how recent ones are kept.
    pub fn loose_commits(&self) -> Vec<ObjectId> {
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        let names = list(self.common_dir().join("objects")).flat_map(|folder| {
            list(folder.path())
                .map(move |file| format!("{}{}", folder.file_name().display(), file.file_name().display()))
        });
        let ids = names.take(MAX_LOOSE_OBJECTS).filter_map(|name| ObjectId::from_hex(name.as_bytes()).ok());
        ids.filter(|id| self.git.find_header(*id).is_ok_and(|it| it.kind() == gix::objs::Kind::Commit)).collect()
    }

    /// The branches, and the stash, that hold commits which no remote-tracking branch has.
    pub fn unpushed(&self) -> Vec<String> {
        let Some(refs) = self.refs() else { return vec!["refs that cannot be read".to_owned()] };
        let pushed: Vec<_> =
            refs.iter().filter(|(name, _)| name.starts_with("refs/remotes/")).map(|(_, id)| *id).collect();
        let branches = refs.iter().filter_map(|(name, id)| Some((name.strip_prefix("refs/heads/")?, *id)));
        let ahead = branches.filter(|(_, id)| self.only_in(&[*id], &pushed).is_none_or(|commits| !commits.is_empty()));
        let stash = refs.contains_key("refs/stash").then(|| "a stash".to_owned());
        ahead.map(|(name, _)| format!("branch {name}")).chain(stash).collect()
    }
}
