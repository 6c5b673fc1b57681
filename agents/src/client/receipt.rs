//! What `install` changed in each JSON file, so that `uninstall` can take out exactly that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Settings, Syntax, elements};
use crate::setup::{Error, Original, RECEIPT_VERSION, digest};

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    v: u32,
    pub files: BTreeMap<PathBuf, Edits>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Edits {
    pub made_file: bool,
    pub made: BTreeSet<Vec<String>>,
    pub values: Vec<Value>,
    /// Only where taking our part out would not give back the same bytes.
    pub original: Option<Original>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Value {
    pub path: Vec<String>,
    pub ours: Json,
    pub before: Option<Json>,
}

impl Default for Receipt {
    fn default() -> Self {
        Self { v: RECEIPT_VERSION, files: BTreeMap::new() }
    }
}

impl Edits {
    /// Sets a value, and remembers the user's.
    pub fn set(&mut self, settings: &mut Settings, path: Vec<String>, ours: Json) -> Result<(), Error> {
        let present = settings.get(&path);
        let earlier = self.values.iter().position(|value| value.path == path).map(|at| self.values.remove(at));
        let before = match earlier {
            Some(earlier) if present.as_ref() == Some(&earlier.ours) => earlier.before,
            _ => present,
        };
        settings.set(&path, &ours)?;
        self.values.push(Value { path, ours, before });
        self.values.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(())
    }

    /// The file without the guard's part. A value that the user has changed since stays.
    pub fn undone(&self, agent: &str, path: &Path, text: Option<&str>) -> Result<Option<String>, Error> {
        let Some(text) = text else { return Ok(None) };
        if let Some(original) = self.original.as_ref().filter(|original| original.installed == digest(text)) {
            return Ok(Some(original.text.clone()));
        }
        let mut settings = Settings::parse(path, text, Syntax::ANY)?;
        let json = settings.json();
        for event in json["hooks"].as_object().into_iter().flat_map(|events| events.keys()) {
            unregister(&settings, agent, event);
        }
        for Value { path, ours, before } in &self.values {
            match before {
                _ if settings.get(path).as_ref() != Some(ours) => {}
                Some(before) => settings.set(path, before)?,
                // Cursor's own hooks need the version too.
                None if path == &["version"] && has_hooks(&settings.json()) => {}
                None => drop(settings.remove(path)),
            }
        }
        // Innermost first.
        for path in self.made.iter().rev() {
            if settings.get(path).is_some_and(|left| left == json!({}) || left == json!([])) {
                settings.remove(path);
            }
        }
        let text = settings.text();
        let is_bare = text.split_whitespace().collect::<String>() == "{}";
        Ok((!(self.made_file && is_bare)).then_some(text))
    }
}

fn has_hooks(settings: &Json) -> bool {
    settings["hooks"].as_object().is_some_and(|events| events.values().any(|list| !elements(list).is_empty()))
}

/// The command of the guard's hook in an element of an event's list, which is a handler or a group of them.
pub(super) fn our_command<'a>(entry: &'a Json, agent: &str) -> Option<&'a str> {
    let is_ours = |command: &&str| command.contains("groundstop") && command.contains(&format!(" hook {agent}"));
    let handlers = std::iter::once(entry).chain(elements(&entry["hooks"]));
    handlers.filter_map(|handler| handler["command"].as_str()).find(is_ours)
}

/// Takes the guard's hooks out of an event's list. The user's in the same group stay.
pub(super) fn unregister(settings: &Settings, agent: &str, event: &str) {
    let is_ours = |node: &jsonc_parser::cst::CstNode| {
        node.to_serde_value().is_some_and(|entry| our_command(&entry, agent).is_some())
    };
    let entries = settings.node(&["hooks", event]).and_then(|list| list.as_array()).map(|list| list.elements());
    for entry in entries.into_iter().flatten().filter(is_ours) {
        let handlers = entry.as_object().and_then(|group| group.array_value("hooks")).map(|list| list.elements());
        match handlers.filter(|handlers| !handlers.iter().all(is_ours)) {
            Some(handlers) => handlers.into_iter().filter(is_ours).for_each(|handler| handler.remove()),
            None => entry.remove(),
        }
    }
}
