//! The paths that a rule is about.

use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// Patterns, each covering all that is under it. `*` and `?` match within a name, and `**` any number of folders.
/// A pattern is relative to the top of the workspace unless it starts with `/` or `~/`, and so is a path.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathSet {
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
}

impl PathSet {
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { paths: paths.into_iter().map(|path| path.as_ref().to_owned()).collect(), except: Vec::new() }
    }

    pub fn contains(&self, path: &str) -> bool {
        let covers = |pattern: &String| start(pattern) == start(path) && fit(pattern, path).is_within;
        self.paths.iter().any(covers) && !self.except.iter().any(covers)
    }

    /// Whether something below `folder` could be in the set.
    pub fn may_be_below(&self, folder: &str) -> bool {
        self.paths.iter().any(|pattern| start(pattern) == start(folder) && fit(pattern, folder).is_above)
    }
}

impl fmt::Display for PathSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 10;
        let list = |paths: &[String]| match paths.split_at_checked(SHOWN).filter(|(_, more)| !more.is_empty()) {
            Some((first, more)) => format!("{} and {} more", first.join(", "), more.len()),
            None => paths.join(", "),
        };
        let except = if self.except.is_empty() { String::new() } else { format!(", except {}", list(&self.except)) };
        write!(out, "{}{except}", list(&self.paths))
    }
}

/// Empty for the top of the workspace.
pub(super) fn start(path: &str) -> &str {
    ["/", "~/"].into_iter().find(|start| path.starts_with(start)).unwrap_or_default()
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

pub(super) fn name_matches(pattern: &str, name: &str) -> bool {
    if pattern.contains(['*', '?']) { WildMatch::new(pattern).matches(name) } else { pattern == name }
}

/// How a path lies to a pattern.
#[derive(Default)]
struct Fit {
    /// The pattern matches the path or a folder above it.
    is_within: bool,
    /// It matches the path itself.
    is_exact: bool,
    /// It could match something below the path.
    is_above: bool,
}

fn fit(pattern: &str, path: &str) -> Fit {
    // Most paths part from a pattern at its first name.
    if names(pattern).zip(names(path)).next().is_some_and(|(first, name)| !name_matches(first, name)) {
        return Fit::default();
    }
    let parts: Vec<_> = names(pattern).collect();
    let over_stars = |reached: &mut Vec<bool>| {
        for (at, part) in parts.iter().enumerate() {
            reached[at + 1] |= reached[at] && *part == "**";
        }
    };
    // How many parts of the pattern can have been used up by the names so far.
    let mut reached = vec![false; parts.len() + 1];
    reached[0] = true;
    over_stars(&mut reached);
    let mut is_within = reached[parts.len()];
    for name in names(path) {
        let mut next = vec![false; reached.len()];
        for (at, part) in parts.iter().enumerate().filter(|&(at, _)| reached[at]) {
            next[at + usize::from(*part != "**")] |= name_matches(part, name);
        }
        over_stars(&mut next);
        reached = next;
        is_within |= reached[parts.len()];
    }
    Fit { is_within, is_exact: reached[parts.len()], is_above: reached[..parts.len()].contains(&true) }
}

/// Whether a CODEOWNERS pattern matches the file at `path`, by GitHub's rules.
pub(super) fn is_owned(pattern: &str, path: &str) -> bool {
    let bare = pattern.trim_end_matches('/');
    let anywhere = if bare.contains('/') || bare.is_empty() { "" } else { "**/" };
    // These name only what is inside a folder.
    let inside = if pattern.ends_with('/') || bare.ends_with("/**") { "/*" } else { "" };
    let fit = fit(&format!("{anywhere}{bare}{inside}"), path);
    // `docs/*` does not reach into the folders in docs.
    start(path).is_empty() && if pattern.ends_with("/*") { fit.is_exact } else { fit.is_within }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_is_under_it_and_no_namesake() {
        for (pattern, inside, outside) in [
            ("billing/auth", "billing/auth/a/b.rs", "billing/authors"),
            ("./docs/", "docs", "src/docs"),
            ("**/*.lock", "Cargo.lock", "a.lock.txt"),
            ("**/*.lock", "a/b/c.lock", "/tmp/c.lock"),
            ("src/**/gen", "src/gen/x", "gen/x"),
            ("src/*.rs", "src/a.rs", "src/b/a.rs"),
            ("app/[id]", "app/[id]/page.tsx", "app/i"),
            ("~/notes", "~/notes/a", "notes/a"),
            (".", "a", "/a"),
        ] {
            let set = PathSet::of([pattern]);
            assert!(set.contains(inside) && !set.contains(outside), "{pattern}");
        }
        let set = PathSet::of(["src/*/api"]);
        assert!(set.may_be_below("src/a") && !set.may_be_below("src/a/b") && !set.may_be_below("lib"));
    }

    #[test]
    fn owners_patterns_match_as_on_github() {
        for (pattern, owned, other) in [
            ("*.js", "a/b.js", "a/b.jsx"),
            ("/build/logs/", "build/logs/a/b", "x/build/logs/a"),
            ("docs/*", "docs/a.md", "docs/deep/a.md"),
            ("apps/", "x/apps/a", "x/apps"),
            ("**/logs", "a/b/logs/c", "a/logs.txt"),
            ("/apps/github", "apps/github/a", "x/apps/github/a"),
            ("src/**", "src/a/b", "src"),
            ("/*", "a", "a/b"),
        ] {
            assert!(is_owned(pattern, owned) && !is_owned(pattern, other), "{pattern}");
        }
    }
}
