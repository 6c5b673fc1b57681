//! Finds the files that hold a workspace's rules, and reads them.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use groundstop_evidence::Places;
use groundstop_policies::{MissionRule, PathSet, RuleKind, RuleSource};

use super::Error;
use crate::rules::{self, OWNERS_FILES, Tree};

const MAX_INSTRUCTION_BYTES: u64 = 1 << 20;
/// GitHub's own limit.
const MAX_OWNERS_BYTES: u64 = 3 << 20;
pub(crate) const OVERRIDE: &str = "AGENTS.override.md";

/// The rules in the workspace's instruction files and CODEOWNERS, and in the user's own instructions for all projects.
pub fn written_rules(places: &Places, root: &Path) -> Result<Vec<MissionRule>, Error> {
    let tree = Tree::read(root);
    let own = tree.files().filter(|file| rules::is_instruction_file(file));
    let mut files: Vec<_> = own.map(|file| (file.to_owned(), root.join(file))).collect();
    // A file comes before the links to it.
    files.sort_by_cached_key(|(name, path)| (name.matches('/').count(), path.is_symlink()));
    files.extend(personal_files(&places.home));
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (name, path) in &files {
        let is_overridden = path.ends_with("AGENTS.md")
            && path.with_file_name(OVERRIDE).metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        let is_new = |real| seen.insert((real, path.parent()));
        if !is_overridden && path.is_file() && path.canonicalize().is_ok_and(is_new) {
            found.extend(rules::from_instructions(name, &text(path, MAX_INSTRUCTION_BYTES)?, &tree));
        }
    }
    if let Some(file) = OWNERS_FILES.iter().find(|file| root.join(file).is_file()) {
        found.extend(rules::from_codeowners(file, &text(&root.join(file), MAX_OWNERS_BYTES)?));
    }
    if tree.is_cut {
        let text =
            "The workspace is too large to list whole, so instruction files deep in it were not read.".to_owned();
        let source = RuleSource::File { path: ".".to_owned(), line: 1 };
        found.push(MissionRule::new(text, source, RuleKind::Unchecked(PathSet::default())));
    }
    Ok(found)
}

pub(crate) fn personal_files(home: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let folder = |variable, usual| {
        env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute()).unwrap_or_else(|| home.join(usual))
    };
    let (codex, claude) = (folder("CODEX_HOME", ".codex"), folder("CLAUDE_CONFIG_DIR", ".claude"));
    let paths =
        [codex.join(OVERRIDE), codex.join("AGENTS.md"), claude.join("CLAUDE.md"), home.join(".gemini/GEMINI.md")];
    paths.into_iter().map(move |path| {
        let name = path.strip_prefix(home).map_or_else(|_| path.clone(), |rest| Path::new("~").join(rest));
        (name.to_string_lossy().into_owned(), path)
    })
}

/// A stray byte loses only its own letter. A file that cannot be read at all may hold any rule, so that is an error.
fn text(path: &Path, most: u64) -> Result<String, Error> {
    let failed = |cause: String| Error::Other(format!("{}: {cause}", path.display()));
    if fs::metadata(path).is_ok_and(|file| file.len() > most) {
        return Err(failed(format!("it is larger than the limit of {} MiB", most >> 20)));
    }
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(|it| failed(it.to_string()))?;
    if bytes.iter().take(64).any(|&byte| byte == 0) {
        return Err(failed("it is not UTF-8 text (it may be UTF-16); save it as UTF-8".to_owned()));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
