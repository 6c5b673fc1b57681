//! Pathname expansion.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use super::{Disk, Kind};
use crate::file_name;
use crate::limits::{MAX_ENTRIES, MAX_WORDS};
use crate::pattern::Pattern;

#[derive(Debug, Clone, Copy, Default)]
pub struct GlobOptions {
    /// Wildcards match a leading dot.
    pub dot: bool,
    /// `**` is any number of folders.
    pub star_star: bool,
    pub ignore_case: bool,
}

/// The glob has more matches, or needs more entries looked at, than the limits allow.
#[derive(Debug)]
pub struct TooMany;

/// A match so far: as the shell would spell it, and the folder that this resolves to.
type Partial = (String, PathBuf);

struct Search<'a> {
    disk: &'a Disk,
    options: GlobOptions,
    visited: &'a mut usize,
}

impl Disk {
    /// The matches of `pattern`, sorted, spelt as the shell spells them. `visited` counts the entries looked at.
    pub fn glob(
        &self,
        cwd: &Path,
        pattern: &str,
        options: GlobOptions,
        visited: &mut usize,
    ) -> Result<Vec<String>, TooMany> {
        let mut search = Search { disk: self, options, visited };
        let mut found =
            vec![(String::new(), if pattern.starts_with('/') { PathBuf::from("/") } else { cwd.to_owned() })];
        let mut components = pattern.split('/').peekable();
        while let Some(component) = components.next() {
            let is_last = components.peek().is_none();
            let compiled =
                Pattern::new(&if options.ignore_case { component.to_lowercase() } else { component.to_owned() });
            let literal = Pattern::new(component).literal();
            let mut next = Vec::new();
            // Links and `..` can lead to one folder in countless ways. It is read once, and counted each time.
            let mut read = HashMap::<PathBuf, (Vec<Partial>, usize)>::new();
            for (text, folder) in found {
                let below = match read.entry(folder) {
                    Entry::Occupied(known) => {
                        search.count(known.get().1)?;
                        &known.into_mut().0
                    }
                    Entry::Vacant(new) => {
                        let (start, mut below, before) =
                            ((String::new(), new.key().clone()), Vec::new(), *search.visited);
                        match &literal {
                            Some(name) => below.extend(search.step(&start, name, is_last, true)),
                            None if component == "**" && options.star_star => {
                                search.descend(start, is_last, &mut below)?
                            }
                            None => search.matching(&start, &compiled, is_last, &mut below)?,
                        }
                        &new.insert((below, *search.visited - before)).0
                    }
                };
                next.extend(below.iter().map(|(rest, path)| ([text.as_str(), rest].concat(), path.clone())));
                if is_last && next.len() > MAX_WORDS {
                    return Err(TooMany);
                }
            }
            found = next;
        }
        let mut matches: Vec<_> = found.into_iter().map(|(text, _)| text).filter(|text| !text.is_empty()).collect();
        matches.sort_unstable();
        matches.dedup();
        Ok(matches)
    }
}

impl Search<'_> {
    fn step(&self, (text, folder): &Partial, name: &str, is_last: bool, must_check: bool) -> Option<Partial> {
        let relative = if name.is_empty() { "." } else { name };
        if is_last {
            let exists = !must_check || self.disk.kind(&self.disk.resolve(folder, relative, false)?).is_some();
            return exists.then(|| (format!("{text}{name}"), PathBuf::new()));
        }
        let may_be_folder = |path: &PathBuf| self.disk.is_dir(path) || self.disk.is_out_of_sight(path);
        let path = self.disk.resolve(folder, relative, true).filter(may_be_folder)?;
        Some((format!("{text}{name}/"), path))
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<(String, Kind)>, TooMany> {
        let names = self.disk.list(folder);
        self.count(names.len() + 1).map(|()| names)
    }

    fn count(&mut self, entries: usize) -> Result<(), TooMany> {
        *self.visited += entries;
        if *self.visited > MAX_ENTRIES { Err(TooMany) } else { Ok(()) }
    }

    fn matching(
        &mut self,
        partial: &Partial,
        pattern: &Pattern,
        is_last: bool,
        found: &mut Vec<Partial>,
    ) -> Result<(), TooMany> {
        for (name, kind) in self.list(&partial.1)? {
            let visible = !name.starts_with('.') || self.options.dot || pattern.names_dot();
            let matches = || {
                if self.options.ignore_case { pattern.matches(&name.to_lowercase()) } else { pattern.matches(&name) }
            };
            if visible && (is_last || kind != Kind::File) && matches() {
                found.extend(self.step(partial, &name, is_last, false));
            }
        }
        Ok(())
    }

    /// `**`, which does not follow links.
    fn descend(&mut self, start: Partial, is_last: bool, found: &mut Vec<Partial>) -> Result<(), TooMany> {
        found.push(start.clone());
        let mut pending = vec![start];
        while let Some(partial) = pending.pop() {
            for (name, kind) in self.list(&partial.1)? {
                if name.starts_with('.') && !self.options.dot {
                    continue;
                }
                if kind == Kind::Dir {
                    pending.push((format!("{}{name}/", partial.0), partial.1.join(file_name::as_path(&name))));
                }
                if is_last || kind != Kind::File {
                    found.extend(self.step(&partial, &name, is_last, false));
                }
            }
        }
        Ok(())
    }
}
