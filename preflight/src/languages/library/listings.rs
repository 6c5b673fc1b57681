//! Listing folders, globbing and walking.

use std::path::Path;
use std::rc::Rc;

use super::table::Listing;
use crate::disk::{GlobOptions, Kind};
use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, Outcome, Value};
use crate::pattern;

/// How deep a walk goes.
const MAX_LEVELS: usize = 64;

fn below(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

impl Machine<'_, '_> {
    pub(super) fn listing(&mut self, listing: Listing, args: &Arguments) -> Outcome {
        let first = args.get(0, "path top pathname");
        let folder = if first.is_null() { ".".to_owned() } else { self.string(&first) };
        Ok(match listing {
            Listing::Names if self.is_on(args, "withFileTypes") => self.listing(Listing::Entries, args)?,
            Listing::Names if self.is_on(args, "recursive") => self.glob(&Value::text("**/*"), &first, true, true),
            Listing::Names | Listing::Entries | Listing::Paths => {
                let Some(entries) = self.entries(&folder) else { return Ok(self.derived(&[first])) };
                let items = entries.iter().map(|(name, _)| match listing {
                    Listing::Names => Value::text(name),
                    Listing::Entries => Value::Entry(below(&folder, name).into()),
                    _ => Value::Path(below(&folder, name).trim_start_matches("./").into()),
                });
                self.list(items.collect())
            }
            Listing::Glob if !self.option(args, "ignore").is_null() => Value::unknown(),
            Listing::Glob => {
                let (base, dot) = (self.option(args, "cwd root_dir base"), self.is_on(args, "dot include_hidden"));
                let descends = self.language != Language::Python || self.is_on(args, "recursive");
                let patterns = if self.language == Language::Perl {
                    let words: Vec<_> = folder.split_whitespace().map(|word| self.expand_user(word)).collect();
                    self.texts(words)
                } else {
                    first
                };
                self.glob(&patterns, &base, dot, descends)
            }
            Listing::GlobBelow(prefix) => {
                let pattern = format!("{prefix}{}", self.string(&args.get(1, "pattern")));
                let matches = self.glob(&Value::text(pattern), &first, true, true);
                let paths = self.items(&matches).into_iter().map(|name| match name {
                    Value::More => name,
                    _ => self.path(&[first.clone(), name]),
                });
                let paths = paths.collect();
                self.list(paths)
            }
            Listing::Walk => {
                let root: Rc<str> = folder.into();
                Value::Walk(root, !matches!(args.get(1, "topdown top_down"), Value::Bool(false)))
            }
            Listing::Find => {
                let mut paths = Vec::new();
                for root in self.flattened(&args.positional).iter().filter_map(Value::known) {
                    let matches =
                        self.glob(&Value::text(below(&pattern::escape(root), "**/*")), &Value::Null, true, true);
                    paths.extend(self.items(&matches));
                }
                let paths = self.list(paths);
                match args.callback().filter(|_| self.language == Language::Perl) {
                    Some(wanted) => self.built_in_method(&paths, "each", Arguments::of([wanted]))?,
                    None => paths,
                }
            }
        })
    }

    fn entries(&mut self, folder: &str) -> Option<Vec<(String, Kind)>> {
        let path = self.run.locate(&mut self.state, folder, true)?;
        let mut entries = self.state.disk.list(&path);
        self.run.spend(entries.len()).then_some(())?;
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        entries.iter().for_each(|(name, _)| self.note_found(&below(folder, name)));
        Some(entries)
    }

    /// The matches of one pattern or a list of them, from `base` or the working directory.
    pub(super) fn glob(&mut self, patterns: &Value, base: &Value, dot: bool, star_star: bool) -> Value {
        let base = if base.is_null() { ".".to_owned() } else { self.string(base) };
        let mut found = Vec::new();
        for pattern in self.flattened(std::slice::from_ref(patterns)) {
            let folder = self.run.locate(&mut self.state, &base, true);
            // An exclusion is not modelled.
            let Some((pattern, folder)) = pattern.known().filter(|it| !it.starts_with('!')).zip(folder) else {
                return Value::unknown();
            };
            let Some(matches) = self.matches_in(&folder, pattern, GlobOptions { dot, star_star, ignore_case: false })
            else {
                return Value::unknown();
            };
            if pattern::Pattern::new(pattern).literal().is_none() {
                matches.iter().for_each(|name| self.note_found(&Path::new(&base).join(name).to_string_lossy()));
            }
            found.extend(matches);
        }
        self.texts(found)
    }

    fn matches_in(&mut self, folder: &Path, pattern: &str, options: GlobOptions) -> Option<Vec<String>> {
        // The glob stops at its own limit, so starting the count near that limit makes it stop early.
        let start = crate::limits::MAX_ENTRIES - crate::limits::MAX_SCRIPT_STEPS / 4;
        let mut visited = start;
        let matches = self.state.disk.glob(folder, pattern, options, &mut visited);
        self.run.spend(visited - start).then_some(matches.ok()?)
    }

    /// Calls `step` with each folder at and under `root`, its folders and its files.
    pub fn walk(&mut self, root: &str, top_down: bool, step: &mut dyn FnMut(&mut Self, Value) -> Outcome) -> Outcome {
        let (mut pending, mut postponed) = (vec![(root.to_owned(), 0)], Vec::new());
        while let Some((folder, level)) = pending.pop() {
            self.spend(1)?;
            let Some(entries) = self.entries(&folder) else { return step(self, Value::unknown()) };
            let mut is_folder = |(name, kind): &&(String, Kind)| match kind {
                Kind::Link => {
                    let target = self.run.locate(&mut self.state, &below(&folder, name), true);
                    target.is_some_and(|target| self.state.disk.is_dir(&target))
                }
                _ => *kind == Kind::Dir,
            };
            let (folders, files): (Vec<_>, Vec<_>) = entries.iter().partition(&mut is_folder);
            let [names, files] = [&folders, &files].map(|entries| self.texts(entries.iter().map(|(name, _)| name)));
            let triple = self.list(vec![Value::text(&folder), names.clone(), files]);
            if top_down {
                step(self, triple)?;
            } else {
                postponed.push(triple);
            }
            for name in self.items(&names).iter().filter_map(Value::known).filter(|_| level < MAX_LEVELS) {
                let at = entries.binary_search_by(|(other, _)| other.as_str().cmp(name));
                if at.is_ok_and(|at| entries[at].1 == Kind::Dir) && !self.guarded.contains(name) {
                    pending.push((below(&folder, name), level + 1));
                }
            }
        }
        postponed.into_iter().rev().try_fold(Value::Null, |_, triple| step(self, triple))
    }
}
