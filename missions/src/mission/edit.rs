//! Changing the mission file, with its comments and layout kept.

use std::path::Path;

use groundstop_evidence::Places;
use groundstop_policies::{MISSION_FILE, Mission};
use groundstop_shim::mission::tell_sessions;
use toml_edit::{Array, DocumentMut, value};

use super::Error;

/// Each list is added to the mission's own. Paths are from the top of the workspace.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub goal: Option<String>,
    pub writable: Vec<String>,
    pub frozen: Vec<String>,
    pub forbidden_commands: Vec<String>,
    pub risks: Vec<String>,
    pub required_tests: Vec<String>,
    /// Entries to take out of whichever list has them.
    pub remove: Vec<String>,
}

pub(super) fn document(path: &Path, text: &str) -> Result<DocumentMut, Error> {
    text.parse().map_err(|error| format!("{}: {error}", path.display()).into())
}

/// Makes the mission if there is none. Nothing is written unless the result is sound.
pub fn edit(places: &Places, root: &Path, edit: &Edit) -> Result<(), Error> {
    let path = root.join(MISSION_FILE);
    let new = || format!("version = {}\n", Mission::default().version);
    let text = Mission::read_text(&path)?.unwrap_or_else(new);
    let mut document = document(&path, &text)?;
    if let Some(goal) = &edit.goal {
        document["goal"] = value(goal);
    }
    let mut unfound: Vec<_> = edit.remove.iter().collect();
    let is_same = |one: &str, other: &str| one.trim_end_matches('/') == other.trim_end_matches('/');
    for (key, more) in [
        ("writable", &edit.writable),
        ("frozen", &edit.frozen),
        ("forbidden_commands", &edit.forbidden_commands),
        ("risks", &edit.risks),
        ("required_tests", &edit.required_tests),
    ] {
        if !more.is_empty() {
            document.entry(key).or_insert(value(Array::new()));
        }
        let Some(list) = document.get_mut(key).and_then(|list| list.as_array_mut()) else { continue };
        let has = |list: &Array, entry: &str| list.iter().any(|it| it.as_str().is_some_and(|it| is_same(it, entry)));
        unfound.retain(|entry| !has(list, entry));
        list.retain(|it| !edit.remove.iter().any(|entry| it.as_str().is_some_and(|it| is_same(it, entry))));
        for entry in more {
            if !has(list, entry) {
                list.push(entry);
            }
        }
    }
    if let Some(entry) = unfound.first() {
        return Err(format!("the mission has no entry `{entry}` to remove").into());
    }
    write(&path, &document, &text)?;
    Ok(tell_sessions(places, root, None)?)
}

/// Keeps the line ends of the text `before`, and returns what it wrote.
pub(super) fn write(path: &Path, document: &DocumentMut, before: &str) -> Result<String, Error> {
    let text = document.to_string();
    let text = if before.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
    Mission::parse(path, &text).map_err(|error| format!("{}; the mission is unchanged", error.message))?;
    groundstop_policies::replace_file(path, &text).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text)
}
