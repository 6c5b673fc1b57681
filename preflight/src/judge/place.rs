//! One place that the policy names, and whether a path is in it. Every judged path meets all of them, so this is quick.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use groundstop_policies::Texts;
use path_clean::PathClean;

use crate::disk::spelling::{plain, rest};
use crate::disk::{Disk, Kind};
use crate::file_name;
use crate::{Context, pattern};

/// A place from the policy: a folder, and the patterns for the names below it.
#[derive(Debug, Clone)]
pub struct Place {
    /// Spelt plainly.
    pub base: PathBuf,
    pub patterns: Vec<String>,
}

impl Place {
    pub fn at(base: &Path) -> Self {
        Self { base: plain(base).into_owned().into(), patterns: Vec::new() }
    }

    /// How many of the [`plain`] path's components this place takes up, if the path is in it.
    pub fn depth_in(&self, path: &OsStr) -> Option<usize> {
        debug_assert!(*plain(&self.base) == *self.base.as_os_str() && *plain(Path::new(path)) == *path);
        let rest = rest(path, self.base.as_os_str())?;
        let taken = if self.patterns.is_empty() {
            0
        } else {
            names_taken(&self.patterns, &rest.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>())?
        };
        Some(self.base.iter().count() + taken)
    }

    /// Whether this place may be one of the entries of `folder`.
    pub fn may_be_in(&self, folder: &Path) -> bool {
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

/// The places of a policy list as they are written, with no link followed.
pub fn expand<'a>(list: &'a Texts, context: &'a Context<'a>) -> impl Iterator<Item = Place> + 'a {
    list.iter().filter_map(|text| {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let value;
        let (start, rest) = match first.strip_prefix('$') {
            Some(name) => {
                value = context.environment.variable(name)?.values.into_iter().next()?;
                (value.starts_with('/').then(|| Path::new(&value))?, rest)
            }
            None if first == "~" => (context.home, rest),
            None if first.is_empty() => (Path::new("/"), rest),
            None => (context.workspace.root.as_path(), &**text),
        };
        let wild = rest.bytes().position(|byte| matches!(byte, b'*' | b'?'));
        let (tame, wild) = rest.split_at(wild.map_or(rest.len(), |at| rest[..at].rfind('/').unwrap_or(0)));
        let mut base = PathBuf::with_capacity(start.as_os_str().len() + tame.len() + 1);
        base.extend([start, Path::new(tame.trim_start_matches('/'))]);
        if base
            .as_os_str()
            .as_encoded_bytes()
            .split(|&byte| byte == b'/')
            .skip(1)
            .any(|name| matches!(name, b"" | b"." | b".."))
        {
            base = base.clean();
        }
        // Brackets are common in route folders' names, and rare as classes.
        let escaped = |name: &str| name.replace('[', "\\[").replace('(', "\\(");
        Some(Place { base, patterns: wild.split('/').filter(|name| !name.is_empty()).map(escaped).collect() })
    })
}

pub fn resolved(path: &Path, follow: bool) -> PathBuf {
    Disk::default()
        .resolve(Path::new("/"), &file_name::as_text(path), follow)
        .unwrap_or_else(|| plain(path).into_owned().into())
}

/// `path` with every link resolved but its last, and whether its folder exists. Places share few folders, so `folders`
/// remembers that for each.
pub fn in_resolved_folder(path: &Path, folders: &mut HashMap<OsString, (PathBuf, bool)>) -> (PathBuf, bool) {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return (resolved(path, false), true) };
    if let Some((real, exists)) = folders.get(folder.as_os_str()) {
        return (real.join(name), *exists);
    }
    let (link, may_exist) = in_resolved_folder(folder, folders);
    let kind = may_exist.then(|| Disk::default().kind(&link)).flatten();
    let real = if kind == Some(Kind::Link) { resolved(&link, true) } else { link };
    let found = (real.join(name), kind.is_some());
    folders.insert(folder.as_os_str().to_owned(), (real, kind.is_some()));
    found
}
