//! The narrowest patterns for the paths that recur in some runs.

use std::collections::{BTreeMap, BTreeSet};

use groundstop_policies::PathSet;

use crate::learn::meaning::footprint::{area, reaches_boundary, shape, undated};

/// With more patterns than this below it, a folder is named instead: nobody would read the list.
const MAX_IN_FOLDER: usize = 40;
/// How far from the end of a path a name may vary.
const MAX_VARYING_DEPTH: usize = 4;

/// A path's names, and the run that wrote it.
type Written<'p> = (Vec<&'p str>, usize);

/// Every pattern rests on two runs or more. Each step is wider than the last, and sees only the paths still left.
pub fn patterns(runs: &[&BTreeSet<String>]) -> BTreeSet<String> {
    let paths = runs.iter().enumerate().flat_map(|(run, paths)| paths.iter().map(move |path| (undated(path), run)));
    let paths: Vec<_> = paths.collect();
    let mut left: Vec<Written<'_>> = paths.iter().map(|(path, run)| (path.split('/').collect(), *run)).collect();
    let mut found = take(&mut left, |names| names.join("/"), name_by_name);
    found.extend(take(&mut left, |names| shape(&names.join("/")), name_by_name));
    for from_end in 0..MAX_VARYING_DEPTH {
        found.extend(take(&mut left, |names| all_but_one(names, from_end), name_by_name));
    }
    let kind = |names: &[&str]| format!("{}//{}", area(&names.join("/")), extension(names));
    found.extend(take(&mut left, kind, at_any_depth));
    without_covered(gathered(found))
}

/// A pattern for each group of paths with one `key` that several runs wrote. Those paths leave `left`.
fn take(
    left: &mut Vec<Written<'_>>,
    key: impl Fn(&[&str]) -> String,
    pattern: fn(&[Written<'_>]) -> String,
) -> BTreeSet<String> {
    let mut groups: BTreeMap<String, Vec<Written<'_>>> = BTreeMap::new();
    for written in left.drain(..) {
        groups.entry(key(&written.0)).or_default().push(written);
    }
    let mut found = BTreeSet::new();
    for group in groups.into_values() {
        let recurs = group.iter().any(|(_, run)| *run != group[0].1);
        match recurs.then(|| pattern(&group)).filter(|pattern| !reaches_boundary(pattern)) {
            Some(pattern) => found.extend([pattern]),
            None => left.extend(group),
        }
    }
    found
}

fn all_but_one(names: &[&str], from_end: usize) -> String {
    let name = |(at, name): (usize, &&str)| if at == from_end { "*".to_owned() } else { shape(name) };
    names.iter().rev().enumerate().map(name).collect::<Vec<_>>().join("/") + extension(names)
}

/// With its dot.
fn extension<'p>(names: &[&'p str]) -> &'p str {
    let name = names.last().copied().unwrap_or_default();
    name.rfind('.').map(|dot| &name[dot..]).filter(|extension| extension.len() <= 6).unwrap_or_default()
}

/// For paths of one depth.
fn name_by_name(group: &[Written<'_>]) -> String {
    let name = |at: usize| common(&group.iter().map(|(names, _)| names[at]).collect::<Vec<_>>());
    (0..group[0].0.len()).map(name).collect::<Vec<_>>().join("/")
}

fn at_any_depth(group: &[Written<'_>]) -> String {
    let first = &group[0].0;
    let is_shared = |&at: &usize| group.iter().all(|(names, _)| at + 1 < names.len() && names[at] == first[at]);
    let name = common(&group.iter().filter_map(|(names, _)| names.last().copied()).collect::<Vec<_>>());
    let mut names: Vec<_> = (0..first.len()).take_while(is_shared).map(|at| first[at]).collect();
    names.extend(["**", &name]);
    names.join("/")
}

/// The words that names start and end with, around a `*`.
fn common(names: &[&str]) -> String {
    if names.iter().all(|name| *name == names[0]) {
        return names[0].to_owned();
    }
    let words: Vec<_> = names.iter().map(|name| words(name)).collect();
    let (first, fewest) = (&words[0], words.iter().map(Vec::len).min().unwrap_or_default());
    let start = (0..fewest).take_while(|&at| words.iter().all(|name| name[at] == first[at])).count();
    let is_shared = |&back: &usize| words.iter().all(|name| name[name.len() - back] == first[first.len() - back]);
    let end = (1..=fewest - start).take_while(is_shared).count();
    format!("{}*{}", first[..start].concat(), first[first.len() - end..].concat())
}

/// Runs of letters, runs of digits, and single other marks.
fn words(name: &str) -> Vec<String> {
    let marks: Vec<_> = name.chars().collect();
    let go_together = |one: &char, other: &char| {
        one.is_alphabetic() && other.is_alphabetic() || one.is_numeric() && other.is_numeric()
    };
    marks.chunk_by(go_together).map(String::from_iter).collect()
}

/// Names the deepest folders that hold too many patterns.
fn gathered(mut patterns: BTreeSet<String>) -> BTreeSet<String> {
    let deepest = patterns.iter().map(|pattern| pattern.matches('/').count()).max().unwrap_or_default();
    for depth in (0..deepest).rev() {
        let mut folders: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for pattern in &patterns {
            if let Some((end, _)) = pattern.match_indices('/').nth(depth) {
                folders.entry(pattern[..end].to_owned()).or_default().push(pattern.clone());
            }
        }
        for (folder, below) in
            folders.into_iter().filter(|(folder, below)| below.len() > MAX_IN_FOLDER && !reaches_boundary(folder))
        {
            for pattern in &below {
                patterns.remove(pattern);
            }
            patterns.insert(folder);
        }
    }
    patterns
}

fn without_covered(patterns: BTreeSet<String>) -> BTreeSet<String> {
    let wide = PathSet::of(patterns.iter().filter(|pattern| pattern.contains('*')));
    patterns.into_iter().filter(|pattern| pattern.contains('*') || !wide.contains(pattern)).collect()
}
