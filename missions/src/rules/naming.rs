//! Tells a path from other words, and works out which files it means.

use groundstop_policies::{BUILT_IN, PathSet, Texts};
use path_clean::PathClean;

use super::Tree;
use super::wording::is_one_of;

/// With one of these, a name is a file's even if there is none yet.
const EXTENSIONS: &str = "c cc cfg conf cpp cs css csv dart db ex gradle graphql go h hpp html ini ipynb java js json \
    jsonc jsx kt lock lockb lua md mdx mjs mod nix pbxproj pem php plist prisma properties proto py rb rs rst scss sh sql \
    sqlite sum svelte swift tf tfstate tfvars toml ts tsx txt vue xml yaml yml";
/// What only a tool writes, beside what policy lists as build output.
const GENERATED: [&str; 13] = [
    ".git",
    ".venv",
    "venv",
    "Pods",
    "gen",
    "*generated*",
    "*.gen.*",
    "*_gen.go",
    "*.pb.*",
    "*_pb2*",
    "*.g.*",
    "*.min.*",
    "*.snap",
];
const LOCK_FILES: [&str; 5] = ["*.lock", "*.lockb", "*-lock.*", "go.sum", "Package.resolved"];
/// With one of these, a package manager fills `vendor`.
const VENDORING: [&str; 3] = ["vendor/modules.txt", "vendor/bundle", "composer.json"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    People,
    /// A package manager, which rewrites it only when asked to.
    Locking,
    /// Builds and generators write there in the ordinary course of work.
    Tools,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub patterns: Vec<String>,
    pub is_one_file: bool,
    /// It may mean something else, such as a package, or one of several namesakes.
    pub is_guess: bool,
    pub maker: Maker,
}

#[derive(Clone, Copy)]
pub struct Namer<'a> {
    pub tree: &'a Tree,
    /// The folder that the text speaks for, and its file. Both are empty for a prompt.
    pub folder: &'a str,
    pub file: &'a str,
}

fn joined(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}

impl Namer<'_> {
    pub fn is_prompt(&self) -> bool {
        self.file.is_empty()
    }

    /// What `word` names, if it is a path. Without backticks, it must look like one.
    pub fn path(&self, word: &str, is_code: bool) -> Option<Named> {
        let is_proper_name = word.ends_with("file") && word.starts_with(char::is_uppercase) || word == "LICENSE";
        if word.len() > 300 || !(is_code || is_proper_name || word.contains(['/', '.', '*', '\\'])) {
            return None;
        }
        if let Some((start, (choices, end))) = word.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
            && choices.contains(',')
            && !end.contains('{')
        {
            let each = choices.split(',').map(|choice| self.path(&format!("{start}{}{end}", choice.trim()), is_code));
            let all: Vec<_> = each.collect::<Option<_>>()?;
            let patterns = all.iter().flat_map(|named| named.patterns.clone()).collect();
            return Some(Named { patterns, is_one_file: false, ..all.into_iter().next()? });
        }
        let word = word.replace('\\', "/");
        let word = word.strip_suffix("/...").unwrap_or(&word);
        let bare = word.trim_end_matches("/**/*").trim_end_matches("/**").trim_end_matches("/*").trim_end_matches('/');
        let is_folder = bare.len() < word.len();
        if !bare.contains(char::is_alphanumeric) || !is_folder && is_one_of("main master develop", bare) {
            return None;
        }
        if bare.starts_with(['/', '~']) || bare.starts_with("../") {
            return self.beyond(bare);
        }
        let (path, is_relative) = bare.strip_prefix("./").map_or((bare, false), |path| (path, true));
        // Agents' prompts mention a file as `@path`.
        if let Some(found) = self.find(path).or_else(|| self.find(path.strip_prefix('@')?)) {
            return Some(self.named(found, is_folder));
        }
        if path.contains(|c: char| c.is_whitespace() || "<>{}$=:;,|\"'#!?".contains(c)) || path.starts_with(['-', '@'])
        {
            return None;
        }
        if path.strip_prefix('.').is_some_and(|extension| is_one_of(EXTENSIONS, extension)) {
            return self.glob(&format!("*{path}"), true);
        }
        let (first, name) = (path.split('/').next()?, path.rsplit('/').next()?);
        let has_extension = name.rsplit_once('.').is_some_and(|(stem, extension)| {
            let is_product = !is_code && extension == "js" && path == name && stem.starts_with(char::is_uppercase);
            is_one_of(EXTENSIONS, extension) && !is_product || name.starts_with(".env")
        });
        if path.contains('*') {
            return self.glob(path, is_folder || has_extension || is_code && path.contains(['.', '/']));
        }
        let is_plainly_a_path = has_extension || is_folder || is_relative || self.find(first).is_some();
        if !(is_plainly_a_path || is_code) && self.namesakes(path).is_empty() || name.ends_with(')') && !is_folder {
            return None;
        }
        match &self.namesakes(path)[..] {
            // A lone word in backticks is more often a symbol than some deep folder.
            _ if !is_plainly_a_path && !is_proper_name && !path.contains(['/', '.']) => None,
            [only] if !is_relative => Some(self.named(only.clone(), is_folder)),
            [] if !is_plainly_a_path && (first.contains('.') || !path.contains('/') || first == "origin") => None,
            [_, _, ..] if !is_relative => {
                let all = self.named(joined(self.folder, &format!("**/{path}")), is_folder);
                Some(Named { is_guess: all.maker == Maker::People && !name.starts_with(".env"), ..all })
            }
            _ => Some(Named {
                is_guess: !is_plainly_a_path || is_folder && self.tree.find(path).is_some(),
                ..self.named(joined(self.folder, path), is_folder)
            }),
        }
    }

    /// A plain word that is said to be a folder, or that a prompt may mean as one.
    pub fn folder_called(&self, word: &str, is_said: bool) -> Option<Named> {
        let namesakes = if is_said { self.namesakes(word) } else { Vec::new() };
        let found = self.find(word).or_else(|| namesakes.first().filter(|_| namesakes.len() == 1).cloned())?;
        Some(self.named(found, false)).filter(|named| !named.is_one_file)
    }

    /// One of the documents that a prompt names without its extension, as in "the README".
    pub fn document_called(&self, word: &str) -> Option<Named> {
        (self.is_prompt() && is_one_of(super::wording::DOCUMENTS, word)).then_some(())?;
        let found = [".md", ".rst", ".txt", ".adoc", ""].iter().find_map(|end| self.find(&format!("{word}{end}")))?;
        Some(self.named(found, false))
    }

    fn find(&self, path: &str) -> Option<String> {
        // A bare name in a nested file means something of its own folder.
        let from_top = || self.tree.find(path).filter(|_| path.contains('/') || path == self.folder);
        self.tree.find(&joined(self.folder, path)).or_else(from_top)
    }

    fn namesakes(&self, path: &str) -> Vec<String> {
        let start = joined(self.folder, "");
        self.tree.ending_in(path).filter(|found| found.starts_with(&start)).take(2).map(str::to_owned).collect()
    }

    fn glob(&self, path: &str, is_plainly_a_path: bool) -> Option<Named> {
        let base = path.split('*').next()?.rsplit_once('/').map(|(base, _)| base);
        let pattern = match base.and_then(|base| Some((self.find(base).or(self.namesakes(base).pop())?, base))) {
            Some((found, base)) => format!("{found}{}", &path[base.len()..]),
            None if !is_plainly_a_path => return None,
            None if path.contains('/') => joined(self.folder, path),
            None => joined(self.folder, &format!("**/{path}")),
        };
        Some(self.named(pattern, true))
    }

    /// A path from `/`, `~` or `..`. People also write `/src` for the top of the repository.
    fn beyond(&self, path: &str) -> Option<Named> {
        let root = self.tree.root();
        let whole = root.join(self.folder).join(path).clean();
        let inside = whole.strip_prefix(root).ok().and_then(|rest| rest.to_str()).filter(|rest| !rest.is_empty());
        let inside = inside.filter(|_| !path.starts_with('~')).map(str::to_owned);
        if let Some(inside) = inside.or_else(|| self.tree.find(path.strip_prefix('/')?)) {
            return Some(self.named(inside, false));
        }
        let outside = match path.starts_with("~/") {
            true => path,
            false => whole.to_str().filter(|_| whole.exists() && !root.starts_with(&whole))?,
        };
        // Tools keep their own things out there, and the guard's other rules see to the user's.
        Some(Named { maker: Maker::Tools, ..self.named(outside.to_owned(), false) })
    }

    pub fn named(&self, pattern: String, is_folder: bool) -> Named {
        let names = || pattern.split('/').filter(|name| !name.starts_with("**"));
        let is_in = |list: &[&str]| names().any(|name| PathSet::of(list).contains(name));
        let is_listed = |list: &Texts| names().any(|name| PathSet::of(list.iter()).contains(name));
        let is_vendored =
            pattern.split('/').next() == Some("vendor") && VENDORING.iter().any(|sign| self.tree.find(sign).is_some());
        let files = &BUILT_IN.files;
        let maker =
            if is_in(&GENERATED) || is_listed(&files.disposable) || is_listed(&files.build_output) || is_vendored {
                Maker::Tools
            } else if is_in(&LOCK_FILES) {
                Maker::Locking
            } else {
                Maker::People
            };
        let is_one_file = !is_folder && !self.tree.is_folder(&pattern);
        Named { patterns: vec![pattern], is_one_file, is_guess: false, maker }
    }
}
