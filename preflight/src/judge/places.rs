//! Where a path is: in which zone, and under which marks.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use groundstop_policies::Texts;
use path_clean::PathClean;

use crate::context::is_worktree;
use crate::disk::{Disk, GlobOptions};
use crate::{Context, pattern, repo};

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

/// A place from the policy: a folder, and the patterns for the names below it.
#[derive(Debug, Clone)]
struct Place {
    base: PathBuf,
    patterns: Vec<String>,
}

impl Place {
    fn at(base: &Path) -> Self {
        Self { base: base.to_owned(), patterns: Vec::new() }
    }

    /// How many of `path`'s components this place takes up, if `path` is in it.
    fn depth_in(&self, path: &Path) -> Option<usize> {
        let rest = path.strip_prefix(&self.base).ok()?;
        let taken = if self.patterns.is_empty() {
            0
        } else {
            names_taken(&self.patterns, &rest.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>())?
        };
        Some(self.base.iter().count() + taken)
    }

    /// Whether this place may be one of the entries of `folder`.
    fn may_be_in(&self, folder: &Path) -> bool {
        if self.patterns.is_empty() {
            return self.base.parent() == Some(folder);
        }
        folder.strip_prefix(&self.base).is_ok_and(|rest| {
            rest.iter().count() + 1 == self.patterns.len() || self.patterns.iter().any(|name| name == "**")
        })
    }
}

fn names_taken(patterns: &[String], names: &[std::borrow::Cow<'_, str>]) -> Option<usize> {
    match patterns.split_first() {
        None => Some(0),
        Some((first, [])) if first == "**" => Some(0),
        Some((first, rest)) if first == "**" => {
            (0..names.len()).find_map(|skip| Some(skip + names_taken(rest, &names[skip..])?))
        }
        Some((first, rest)) => {
            let (name, names) = names.split_first()?;
            pattern::matches(first, name).then(|| Some(1 + names_taken(rest, names)?))?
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

/// The places of a policy list as they are written, with no link followed.
fn expand<'a>(list: &'a Texts, context: &'a Context<'a>) -> impl Iterator<Item = Place> + 'a {
    list.iter().filter_map(|text| {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let (start, rest) = match first.strip_prefix('$') {
            Some(name) => {
                let value = context.environment.variable(name)?.values.into_iter().next()?;
                (value.starts_with('/').then(|| PathBuf::from(value))?, rest)
            }
            None if first == "~" => (context.home.to_owned(), rest),
            None if first.is_empty() => (PathBuf::from("/"), rest),
            None => (context.workspace.root.clone(), &**text),
        };
        let names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).collect();
        let plain = names.iter().take_while(|name| !name.contains(['*', '?'])).count();
        let base = names[..plain].iter().fold(start, |path, name| path.join(name));
        // Brackets are common in route folders' names, and rare as classes.
        let patterns = names[plain..].iter().map(|name| name.replace('[', "\\[").replace('(', "\\(")).collect();
        Some(Place { base: base.clean(), patterns })
    })
}

/// Whether `path` is among the credentials, going by its spelling alone. This is cheap enough for every read.
pub fn spelt_as_credentials(path: &Path, context: &Context<'_>) -> bool {
    expand(&context.policy.paths.credentials, context).any(|place| place.depth_in(path).is_some())
}

fn resolved(path: &Path, follow: bool) -> PathBuf {
    Disk::default().resolve(Path::new("/"), &path.to_string_lossy(), follow).unwrap_or_else(|| path.to_owned())
}

impl<'a> Places<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let paths = &context.policy.paths;
        let home = resolved(context.home, true);
        let mut zones = vec![(Place::at(&home), Zone::Outside), (Place::at(Path::new("/dev")), Zone::Device)];
        for (list, zone) in [
            (&paths.settings, Zone::Settings),
            (&paths.system, Zone::System),
            (&paths.sinks, Zone::Sink),
            (&paths.disposable, Zone::Disposable),
        ] {
            for mut place in expand(list, context) {
                place.base = match place.base.strip_prefix(context.home) {
                    Ok(rest) => home.join(rest).components().collect(),
                    // macOS reaches /tmp and /var through links.
                    Err(_) if zone == Zone::Disposable => resolved(&place.base, true),
                    Err(_) => place.base,
                };
                // TMPDIR=~ does not make home expendable.
                let holds = |inner: &Path| place.patterns.is_empty() && inner == place.base;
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
            self.zones
                .retain(|(other, _)| other.depth_in(&root) != Some(root.iter().count()) || !other.patterns.is_empty());
            self.zones.push((place, Zone::Workspace(root.clone())));
            self.roots.push(root);
        }
    }

    fn plain_zone(&self, path: &Path) -> (Zone, usize) {
        let found = self
            .zones
            .iter()
            .filter_map(|(place, zone)| Some((place.depth_in(path)?, place.patterns.is_empty(), zone)))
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
        places.any(|place| place.depth_in(as_named.as_deref().unwrap_or(path)).is_some())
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
            let disk = Disk::default();
            let both = |(place, mark): (Place, Mark)| {
                let (from, rest) = match place.base.strip_prefix(context.home) {
                    Ok(rest) => (self.home.as_path(), Path::new(".").join(rest)),
                    Err(_) => (Path::new("/"), place.base.clone()),
                };
                let link = disk.resolve(from, &rest.to_string_lossy(), false).unwrap_or_else(|| place.base.clone());
                let target = disk.link_target(&link).map(|_| resolved(&link, true));
                let bases = std::iter::once(link).chain(target.filter(|target| !target.starts_with("/dev")));
                bases.map(move |base| (Place { base, patterns: place.patterns.clone() }, mark))
            };
            marks.into_iter().flat_map(both).collect()
        })
    }

    pub fn marks_on(&self, path: &Path) -> impl Iterator<Item = Mark> {
        self.marks().iter().filter(move |(place, _)| place.depth_in(path).is_some()).map(|&(_, mark)| mark)
    }

    /// The marked things that really exist strictly below `folder`.
    pub fn marks_below(&self, folder: &Path) -> Vec<(PathBuf, Mark)> {
        let (disk, mut found) = (Disk::default(), Vec::new());
        for (place, mark) in self.marks() {
            if place.patterns.is_empty() {
                if place.base.starts_with(folder) && place.base != folder && disk.kind(&place.base).is_some() {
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
