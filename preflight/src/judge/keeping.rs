//! Which files an action that may run puts at stake, one by one.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::names::Name;
use super::places::{Mark, Zone};
use super::stake::Stake;
use super::{Judge, Tally};
use crate::disk::{Disk, Kind};
use crate::file_name;
use crate::{Arrangement, AtStake, Change, Decision, EffectKind, Foresight, Verdict, text};

impl Judge<'_> {
    pub fn foresight(&self, verdict: &Verdict, mut arrangements: Vec<Arrangement>) -> Foresight {
        let mut seen = HashSet::new();
        arrangements.retain(|it| self.is_worth_undoing(it) && seen.insert(it.clone()));
        let disk = Disk::default();
        // What is moved can be moved back, unless it goes where nothing is saved.
        let (mut moved, mut parked) = (HashSet::new(), HashSet::new());
        for arrangement in &arrangements {
            if let Arrangement::Move { origin, to, .. } = arrangement {
                let is_parked = verdict.decision == Decision::Caution && self.is_expendable_place(&disk, to);
                if is_parked { &mut parked } else { &mut moved }.insert(origin);
            }
        }
        // A new name may be a hard link, through which the old file is then written.
        let may_write = verdict.opaque || arrangements.iter().any(|it| matches!(it, Arrangement::Create(_)));
        let mut found = BTreeMap::<PathBuf, (bool, bool)>::new();
        for Change { path, effect } in &verdict.changes {
            if *effect == EffectKind::Move && moved.contains(path) && !parked.contains(path) {
                continue;
            }
            let is_removal = *effect == EffectKind::Delete && !may_write;
            for (path, is_irreplaceable) in self.inventory(&disk, path, *effect, verdict.decision) {
                found.entry(path).or_insert((is_irreplaceable, true)).1 &= is_removal;
            }
        }
        let at_stake = found.into_iter().rev();
        let at_stake = at_stake.map(|(path, (is_irreplaceable, is_only_removed))| AtStake {
            path,
            is_irreplaceable,
            is_only_removed,
        });
        Foresight { at_stake: at_stake.collect(), arrangements: arrangements.into() }
    }

    fn is_worth_undoing(&self, arrangement: &Arrangement) -> bool {
        let is_known = |path: &Path| !path.to_string_lossy().contains(|c| text::is_hole(c) || c == text::FRESH);
        match arrangement {
            Arrangement::Create(path) => is_known(path) && !self.looks_like_litter(path),
            Arrangement::Move { origin, from, to } => {
                is_known(from) && is_known(to) && !(self.looks_like_litter(origin) && self.looks_like_litter(to))
            }
        }
    }

    /// Goes by names alone, which spares a command that only makes files from opening the repository.
    fn looks_like_litter(&self, path: &Path) -> bool {
        let files = &self.context.policy.files;
        let is_output = |path: &Path, is_dir| {
            let name = Name::of(path, is_dir);
            name.is_in(&files.disposable) || name.is_in(&files.build_output)
        };
        match self.places().zone(path) {
            Zone::Workspace(root) => {
                let mut folders = path.ancestors().take_while(|folder| *folder != root);
                is_output(path, false) || folders.any(|folder| is_output(folder, true) || folder.ends_with(".git"))
            }
            Zone::Settings | Zone::Outside => false,
            Zone::Disposable | Zone::Device | Zone::Sink | Zone::System => true,
        }
    }

    /// All that is worth keeping at and under `path`, each with whether it is irreplaceable.
    fn inventory(&self, disk: &Disk, path: &Path, effect: EffectKind, decision: Decision) -> Vec<(PathBuf, bool)> {
        let Some(kind) = disk.kind(path) else { return Vec::new() };
        let root = match self.places().zone(path) {
            Zone::Workspace(root) => Some(root),
            Zone::Settings | Zone::Outside => None,
            Zone::Disposable
                if kind == Kind::File && Name::of(path, false).is_in(&self.context.policy.files.precious) =>
            {
                return vec![(path.to_owned(), true)];
            }
            Zone::Disposable | Zone::Device | Zone::Sink | Zone::System => return Vec::new(),
        };
        let mut listed = Vec::new();
        if path.iter().any(|name| name == ".git") {
            if effect != EffectKind::DiscardGitState && path.extension().is_none_or(|it| it != "lock") {
                list_all(path, &mut listed);
            }
            return listed;
        }
        let tracks_anything = || self.repos.around(path).is_some_and(|repo| repo.tracks_anything_in(path));
        // The judge has been through it, and found nothing.
        if kind == Kind::Dir && decision == Decision::Allowed && self.looks_like_litter(path) && !tracks_anything() {
            return listed;
        }
        let stake = self.listing(disk, path, kind, root.as_deref());
        let Stake { committed, uncommitted, unversioned, precious, data, doubtful, folders, .. } = stake;
        for Tally { first, .. } in [uncommitted, unversioned, precious, data, doubtful] {
            listed.extend(first.into_iter().map(|path| (path, true)));
        }
        listed.extend(committed.first.into_iter().map(|path| (path, false)));
        if listed.is_empty() && kind == Kind::File && self.places().marks_on(path).any(|mark| mark == Mark::Precious) {
            listed.push((path.to_owned(), true));
        }
        if effect != EffectKind::Edit {
            for folder in folders.first {
                list_all(&folder.join(".git"), &mut listed);
                listed.push((folder, false));
            }
        }
        listed
    }

    pub fn irreplaceable(&self) -> Vec<PathBuf> {
        let (disk, mut ranks) = (Disk::default(), <[Vec<PathBuf>; 5]>::default());
        for root in &self.places().roots {
            for (name, kind) in disk.list(root).iter().filter(|(name, _)| name != ".git") {
                let stake = self.listing(&disk, &root.join(file_name::as_path(name)), *kind, Some(root));
                let tallies = [stake.uncommitted, stake.precious, stake.unversioned, stake.data, stake.doubtful];
                ranks.iter_mut().zip(tallies).for_each(|(rank, tally)| rank.extend(tally.first));
            }
        }
        ranks.concat()
    }

    /// Whether a file's content is to be kept from view, going by its name and place.
    pub fn is_confidential(&self, path: &Path) -> bool {
        let (files, name) = (&self.context.policy.files, Name::of(path, false));
        let mut folders = path.ancestors().skip(1).take_while(|at| !self.places().roots.iter().any(|root| root == at));
        name.is_in(&files.precious)
            || name.is_in(&files.keys)
            || self.places().marks_on(path).any(|mark| matches!(mark, Mark::Credentials | Mark::Precious))
            || folders.any(|folder| Name::of(folder, true).is_in(&files.precious))
    }
}

/// A repository's own files, which nothing else holds.
fn list_all(path: &Path, listed: &mut Vec<(PathBuf, bool)>) {
    let Ok(file) = fs::symlink_metadata(path) else { return };
    listed.push((path.to_owned(), true));
    if file.is_dir() {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| list_all(&entry.path(), listed));
    }
}
