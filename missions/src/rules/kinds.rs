//! How strongly a prohibition binds each of its paths.

use groundstop_policies::{PathSet, RuleKind};

use super::naming::{Maker, Named, Namer};
use super::sentence::Act;

/// A pattern for files anywhere does not mean those that tools install or build.
const TOOLS_FOLDERS: [&str; 7] = [".git", "node_modules", ".venv", "venv", "target", "build", "dist"];
/// Every command reads the session's rules, so a rule does not list more files than this.
const MAX_EXISTING: usize = 500;

pub struct Reach {
    pub paths: Vec<Named>,
    pub except: Vec<String>,
    pub act: Act,
    /// The text says that a tool writes them.
    pub by_tool: bool,
    /// It is about the files that are there, and new ones may join them.
    pub are_existing: bool,
}

fn is_program(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| super::wording::is_one_of("sh py js mjs ts rb go rs ps1 sql", extension))
}

pub fn of(reach: &Reach, namer: &Namer<'_>) -> Vec<RuleKind> {
    let Reach { act, by_tool, .. } = *reach;
    let (mut frozen, mut indirect, mut kept, mut unchecked) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for named in &reach.paths {
        let is_tools = by_tool || named.maker == Maker::Tools || named.maker == Maker::Locking && act.only_edits;
        for pattern in &named.patterns {
            // Old migrations stay as they are so that new ones can be added.
            let grows = !named.is_one_file
                && (reach.are_existing || act.only_existing || !act.adds && pattern.contains("migrat"));
            let existing = grows.then(|| namer.tree.entries_of(pattern));
            let list = match &existing {
                _ if act.is_loose && is_program(pattern) => &mut unchecked,
                _ if named.is_guess && pattern.contains("**") => &mut unchecked,
                Some(existing) if existing.len() > MAX_EXISTING => &mut unchecked,
                _ if !act.changes && (is_tools || named.maker != Maker::People) => &mut unchecked,
                _ if !act.changes => &mut kept,
                _ if is_tools => &mut indirect,
                _ => &mut frozen,
            };
            match existing {
                Some(existing) if existing.is_empty() => unchecked.push(pattern.clone()),
                Some(existing) if existing.len() <= MAX_EXISTING => list.extend(existing),
                _ => list.push(pattern.clone()),
            }
        }
    }
    let set = |paths: Vec<String>, binds_tools: bool| {
        let is_anywhere = binds_tools && paths.iter().any(|pattern| pattern.contains("**"));
        let tools = TOOLS_FOLDERS.iter().filter(|_| is_anywhere).map(|name| format!("**/{name}"));
        (!paths.is_empty()).then(|| PathSet { paths, except: reach.except.iter().cloned().chain(tools).collect() })
    };
    let kinds = [
        set(frozen, true).map(RuleKind::Frozen),
        set(indirect, false).map(RuleKind::NoDirectEdits),
        set(kept, true).map(RuleKind::NoDeletion),
        set(unchecked, false).map(RuleKind::Unchecked),
    ];
    kinds.into_iter().flatten().collect()
}
