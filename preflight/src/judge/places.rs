//! Where a path is: in which zone, and under which marks.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::place::{Place, expand, in_resolved_folder, resolved};
use crate::context::is_worktree;
use crate::disk::spelling::{plain, rest};
use crate::disk::{Disk, GlobOptions, Kind};
use crate::{Context, repo};

/// Every path is in one zone: the most specific. Among equals, the later here wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    /// With the root of that part of it.
    Workspace(PathBuf),
    Settings,
    /// The user's other files.
    Outside,
    System,
    Device,
    Sink,
    Disposable,
}

/// A protection that holds in any zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Guard,
    Frozen,
    Credentials,
    Precious,
}

impl Mark {
    /// The rule, if nothing may be written under this mark.
    pub fn forbidding_rule(self) -> Option<&'static str> {
        match self {
            Self::Guard => Some("guard"),
            Self::Frozen => Some("frozen"),
            Self::Credentials | Self::Precious => None,
        }
    }
}

pub struct Places<'a> {
    context: &'a Context<'a>,
    pub home: PathBuf,
    /// The folders of the workspace.
    pub roots: Vec<PathBuf>,
    /// Where a session began, if that is too wide a place to be expendable.
    wide: Vec<PathBuf>,
    zones: Vec<(Place, Zone)>,
    marks: OnceCell<Vec<(Place, Mark)>>,
}

/// Whether `path` is among the credentials, going by its spelling alone. This is cheap enough for every read.
pub fn spelt_as_credentials(path: &Path, context: &Context<'_>) -> bool {
    let path = plain(path);
    expand(&context.policy.paths.credentials, context).any(|place| place.depth_in(&path).is_some())
}

impl<'a> Places<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let paths = &context.policy.paths;
        let (home, home_as_named) = (resolved(context.home, true), plain(context.home));
        let mut zones = vec![(Place::at(&home), Zone::Outside), (Place::at(Path::new("/dev")), Zone::Device)];
        for (list, zone) in [
            (&paths.settings, Zone::Settings),
            (&paths.system, Zone::System),
            (&paths.sinks, Zone::Sink),
            (&paths.disposable, Zone::Disposable),
        ] {
            for mut place in expand(list, context) {
                place.base = match rest(place.base.as_os_str(), &home_as_named) {
                    Some(_) if home.as_os_str() == context.home.as_os_str() => place.base,
                    Some(rest) => home.join(rest).components().collect(),
                    // macOS reaches /tmp and /var through links.
                    None if zone == Zone::Disposable => resolved(&place.base, true),
                    None => place.base,
                };
                // TMPDIR=~ does not make home expendable.
                let holds = |inner: &Path| place.patterns.is_empty() && inner.as_os_str() == place.base.as_os_str();
                if !(holds(&home)
                    || holds(Path::new("/"))
                    || holds(&context.workspace.root) && is_worktree(&place.base))
                {
                    zones.push((place, zone.clone()));
                }
            }
        }
        let mut places = Self { context, home, roots: Vec::new(), wide: Vec::new(), zones, marks: OnceCell::new() };
        let added = context.workspace.added.iter().map(|folder| resolved(folder, true));
        let writable =
            expand(&paths.writable, context).map(|place| Place { base: resolved(&place.base, true), ..place });
        places.add_workspace(Place::at(&context.workspace.root));
        for place in added.map(|folder| Place::at(&folder)).chain(writable) {
            // Leave to write in a cache does not make it a project.
            if !(place.base.starts_with(&places.home) && places.plain_zone(&place.base).0 == Zone::Disposable) {
                places.add_workspace(place);
            }
        }
        places
    }

    fn add_workspace(&mut self, place: Place) {
        let root = place.base.clone();
        let is_shared = |(zone, depth): (Zone, usize)| {
            matches!(zone, Zone::System | Zone::Device | Zone::Disposable) && depth == root.iter().count()
        };
        if !place.patterns.is_empty() {
            self.zones.push((place, Zone::Workspace(root)));
        } else if self.home.starts_with(&root) || is_shared(self.plain_zone(&root)) && !is_worktree(&root) {
            self.wide.push(root);
        } else {
            let depth = root.iter().count();
            self.zones
                .retain(|(other, _)| other.depth_in(root.as_os_str()) != Some(depth) || !other.patterns.is_empty());
            self.zones.push((place, Zone::Workspace(root.clone())));
            self.roots.push(root);
        }
    }

    fn plain_zone(&self, path: &Path) -> (Zone, usize) {
        let path = plain(path);
        let found = self
            .zones
            .iter()
            .filter_map(|(place, zone)| Some((place.depth_in(&path)?, place.patterns.is_empty(), zone)))
            .max();
        found.map_or((Zone::Outside, 0), |(depth, _, zone)| (zone.clone(), depth))
    }

    pub fn zone(&self, path: &Path) -> Zone {
        let (zone, depth) = self.plain_zone(path);
        if !matches!(zone, Zone::Outside | Zone::Settings | Zone::Disposable) {
            return zone;
        }
        let below_place = path.ancestors().take(path.iter().count().saturating_sub(depth.max(1)));
        let Some(worktree) = below_place.into_iter().find(|folder| is_worktree(folder)) else { return zone };
        let linked = repo::common_dir(worktree)
            .is_some_and(|common| self.roots.iter().any(|root| repo::common_dir(root).as_ref() == Some(&common)));
        if linked || zone == Zone::Outside && self.is_in_wide_session(path) {
            Zone::Workspace(worktree.to_owned())
        } else {
            zone
        }
    }

    /// Whether `path` is where an agent keeps its state.
    pub fn is_in_use(&self, path: &Path) -> bool {
        let as_named = path.strip_prefix(&self.home).map(|rest| self.context.home.join(rest));
        let mut places = expand(&self.context.policy.backstop.in_use, self.context);
        let path = plain(as_named.as_deref().unwrap_or(path));
        places.any(|place| place.depth_in(&path).is_some())
    }

    /// Whether every file directly in `folder` has the folder's own zone and marks.
    pub fn is_uniform(&self, folder: &Path) -> bool {
        let mut places = self.zones.iter().map(|(place, _)| place).chain(self.marks().iter().map(|(place, _)| place));
        !places.any(|place| place.may_be_in(folder))
    }

    /// The places of the zones that `is_wanted` picks, except those given by a pattern.
    pub fn bases(&self, is_wanted: impl Fn(&Zone) -> bool) -> impl Iterator<Item = &Path> {
        let wanted = self.zones.iter().filter(move |(place, zone)| place.patterns.is_empty() && is_wanted(zone));
        wanted.map(|(place, _)| place.base.as_path())
    }

    /// Whether the session began in a folder such as `~` that holds `path`.
    pub fn is_in_wide_session(&self, path: &Path) -> bool {
        self.wide.iter().any(|root| path.starts_with(root))
    }

    /// Whether `path` is a temp folder that all users share, as opposed to something in one.
    pub fn is_shared_temp(&self, path: &Path) -> bool {
        ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp"].iter().any(|temp| path == Path::new(temp))
    }

    fn marks(&self) -> &[(Place, Mark)] {
        self.marks.get_or_init(|| {
            let (context, paths) = (self.context, &self.context.policy.paths);
            let mut marks = Vec::new();
            if !context.by_person {
                let own = context.guard_paths.iter().map(|path| Place::at(path));
                marks.extend(own.chain(expand(&paths.guard, context)).map(|place| (place, Mark::Guard)));
            }
            for (list, mark) in [
                (&paths.frozen, Mark::Frozen),
                (&paths.credentials, Mark::Credentials),
                (&paths.precious, Mark::Precious),
            ] {
                marks.extend(expand(list, context).map(|place| (place, mark)));
            }
            // Dotfiles are often links. Both the link and what it leads to are protected.
            let (disk, mut folders) = (Disk::default(), HashMap::new());
            folders.insert(context.home.as_os_str().to_owned(), (self.home.clone(), true));
            let both = |(place, mark): (Place, Mark)| {
                let (link, may_exist) = in_resolved_folder(&place.base, &mut folders);
                let target = (may_exist && disk.kind(&link) == Some(Kind::Link)).then(|| resolved(&link, true));
                let bases = std::iter::once(link).chain(target.filter(|target| !target.starts_with("/dev")));
                bases.map(move |base| (Place { base, patterns: place.patterns.clone() }, mark))
            };
            marks.into_iter().flat_map(both).collect()
        })
    }

    pub fn marks_on(&self, path: &Path) -> impl Iterator<Item = Mark> {
        let path = plain(path);
        self.marks().iter().filter(move |(place, _)| place.depth_in(&path).is_some()).map(|&(_, mark)| mark)
    }

    /// The marked things that really exist strictly below `folder`.
    pub fn marks_below(&self, folder: &Path) -> Vec<(PathBuf, Mark)> {
        let (disk, mut found, spelt) = (Disk::default(), Vec::new(), plain(folder));
        for (place, mark) in self.marks() {
            if place.patterns.is_empty() {
                if rest(place.base.as_os_str(), &spelt).is_some()
                    && place.base != folder
                    && disk.kind(&place.base).is_some()
                {
                    found.push((place.base.clone(), *mark));
                }
            } else if place.base.starts_with(folder) || folder.starts_with(&place.base) {
                let options = GlobOptions { dot: true, star_star: true, ..GlobOptions::default() };
                let from =
                    if place.patterns[0] == "**" && folder.starts_with(&place.base) { folder } else { &place.base };
                // A search past the limit may have missed a match, so the whole folder counts.
                let matches = disk.glob(from, &place.patterns.join("/"), options, &mut 0);
                let paths = matches.map_or_else(
                    |_| vec![folder.to_owned()],
                    |matches| matches.iter().map(|name| from.join(name)).collect(),
                );
                found.extend(paths.into_iter().filter(|path| path.starts_with(folder)).map(|path| (path, *mark)));
            }
        }
        found
    }
}
