//! Pathspecs, with their magic. Paths are relative to the working tree's root.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix::bstr::ByteSlice;
use gix::glob::wildmatch::Mode;
use path_clean::PathClean;

use super::{Args, Git};
use crate::arg::Arg;
use crate::effect::Scope;
use crate::file_name;
use crate::text;

struct Pattern {
    text: Vec<u8>,
    /// How many bytes at its start are matched exactly.
    plain: usize,
    mode: Mode,
    excludes: bool,
    named: bool,
}

/// With no pattern it matches everything.
#[derive(Default)]
pub struct Pathspec {
    /// Sorted, so that thousands of plain names can be searched.
    plain: Vec<Pattern>,
    magic: Vec<Pattern>,
    /// It may match less than it seems to.
    pub is_vague: bool,
}

impl Pattern {
    fn matches(&self, path: &[u8]) -> bool {
        let is_start = |start: &[u8]| {
            start == self.text || self.mode.contains(Mode::IGNORE_CASE) && start.eq_ignore_ascii_case(&self.text)
        };
        self.text.is_empty()
            || path
                .split_at_checked(self.text.len())
                .is_some_and(|(start, rest)| is_start(start) && matches!(rest, [] | [b'/', ..]))
            || self.plain < self.text.len() && gix::glob::wildmatch(self.text.as_bstr(), path.as_bstr(), self.mode)
    }

    fn fixed_start(&self) -> &[u8] {
        if self.mode.contains(Mode::IGNORE_CASE) { b"" } else { &self.text[..self.plain] }
    }
}

impl Pathspec {
    fn plain(&self, path: &Path) -> Option<&Pattern> {
        self.plain.binary_search_by(|it| it.text[..].cmp(path.as_os_str().as_bytes())).ok().map(|at| &self.plain[at])
    }

    fn including(&self) -> impl Iterator<Item = &Pattern> {
        self.plain.iter().chain(&self.magic).filter(|pattern| !pattern.excludes)
    }

    pub fn matches(&self, path: &Path) -> bool {
        let any =
            |excludes| self.magic.iter().any(|it| it.excludes == excludes && it.matches(path.as_os_str().as_bytes()));
        (self.including().next().is_none() || path.ancestors().any(|at| self.plain(at).is_some()) || any(false))
            && !any(true)
    }

    /// Whether it matches `folder` and all that is in it.
    pub fn covers(&self, folder: &Path) -> bool {
        let inside = [folder.as_os_str().as_bytes(), b"/"].concat();
        self.matches(folder) && !self.magic.iter().any(|it| it.excludes && overlaps(it.fixed_start(), &inside))
    }

    /// Whether it may match something in `folder`.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let inside = [folder.as_os_str().as_bytes(), b"/"].concat();
        self.matches(folder) || self.including().any(|pattern| overlaps(pattern.fixed_start(), &inside))
    }

    /// What every path that it matches starts with.
    pub fn prefix(&self) -> &[u8] {
        let starts = self.including().map(Pattern::fixed_start);
        starts
            .reduce(|one, other| &one[..one.iter().zip(other).take_while(|(a, b)| a == b).count()])
            .unwrap_or_default()
    }

    pub fn scope(&self, path: &Path) -> Scope {
        if self.plain(path).is_some_and(|pattern| pattern.named) { Scope::Named } else { Scope::Swept }
    }
}

fn overlaps(one: &[u8], other: &[u8]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// A pathspec's magic words, and the rest of it.
fn split_magic(text: &str) -> (Vec<&str>, &str) {
    if let Some((words, rest)) = text.strip_prefix(":(").and_then(|rest| rest.split_once(')')) {
        return (words.split(',').collect(), rest);
    }
    let Some(signs) = text.strip_prefix(':') else { return (Vec::new(), text) };
    let rest = signs.trim_start_matches(['/', '!', '^']);
    let words = signs[..signs.len() - rest.len()].chars().map(|sign| if sign == '/' { "top" } else { "exclude" });
    (words.collect(), rest.strip_prefix(':').unwrap_or(rest))
}

impl Git<'_, '_> {
    /// `operands`, and what `--pathspec-from-file` lists.
    pub(super) fn paths(&mut self, args: &Args<'_>, operands: &[Arg]) -> Vec<Arg> {
        let Some(file) = args.value("--pathspec-from-file") else { return operands.to_vec() };
        let source = if file.text == "-" { file.clone() } else { self.path_arg(file) };
        let listed = self.process.run.read(self.process.state, &source);
        listed.split(['\n', '\r', '\0']).filter(|line| !line.is_empty()).map(|line| file.with(line).swept()).collect()
    }

    /// With no operand, it is all that is under the current folder.
    pub(super) fn pathspec_or_here(&mut self, operands: &[Arg]) -> Pathspec {
        let here = [Arg::new(".", self.process.spelling)];
        self.pathspec(if operands.is_empty() { &here } else { operands })
    }

    pub(super) fn pathspec(&mut self, operands: &[Arg]) -> Pathspec {
        let mut spec = Pathspec::default();
        let global = self.process.parsed;
        let here = if self.cwd.starts_with(&self.root) { self.cwd.clone() } else { self.root.clone() };
        for arg in operands {
            let is_literal = global.has("--literal-pathspecs");
            let (magic, rest) = if is_literal { (Vec::new(), arg.text.as_str()) } else { split_magic(&arg.text) };
            let has = |word: &str| magic.contains(&word) || global.has(&format!("--{word}-pathspecs"));
            let is_vague = !text::is_definite(rest) || magic.iter().any(|word| word.starts_with("attr:"));
            spec.is_vague |= is_vague;
            if is_vague && (self.process.run.need_detail() || has("exclude")) {
                continue;
            }
            let from = if has("top") || rest.starts_with(text::is_open) { &self.root } else { &here };
            let mut path =
                from.join(file_name::as_path(&rest.replace(|c| text::is_hole(c) && c != text::FRESH, "*"))).clean();
            if !path.starts_with(&self.root) {
                path = self.disk().resolve(from, &file_name::as_text(&path), false).unwrap_or(path);
            }
            // Git refuses a path outside the working tree, and no path inside is absolute.
            let text = path.strip_prefix(&self.root).unwrap_or(&path).as_os_str().as_bytes().to_vec();
            let is_literal = !is_vague && (has("literal") || has("noglob") && !has("glob"));
            let wild = text.iter().position(|byte| b"*?[\\".contains(byte)).filter(|_| !is_literal);
            let mut mode = Mode::empty();
            mode.set(Mode::NO_MATCH_SLASH_LITERAL, has("glob"));
            mode.set(Mode::IGNORE_CASE, has("icase"));
            let (plain, named) = (wild.unwrap_or(text.len()), arg.scope == Scope::Named);
            let list = if wild.is_some() || has("icase") || has("exclude") { &mut spec.magic } else { &mut spec.plain };
            list.push(Pattern { text, plain, mode, excludes: has("exclude"), named });
        }
        spec.plain.sort_by(|one, other| one.text.cmp(&other.text));
        spec
    }
}
