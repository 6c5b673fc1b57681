//! Puts the guard into an agent's JSON settings, and takes it out.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::receipt::{Edits, Receipt, Value, our_command, unregister};
use super::{Client, HookEvent, Settings, Syntax, elements};
use crate::setup::{Error, Guard, Original, Plan, RECEIPT, as_text, digest, owned, read_receipt, read_text};

/// An installation that is being worked out.
pub struct Installation<'a> {
    pub(crate) guard: &'a Guard,
    pub(crate) plan: Plan,
    agent: &'static str,
    receipt: Receipt,
    drafts: BTreeMap<PathBuf, Draft>,
}

struct Draft {
    before: Option<String>,
    /// As it would be without the guard.
    pristine: Option<String>,
    settings: Settings,
    edits: Edits,
}

pub fn install(client: &dyn Client, guard: &Guard) -> Result<Plan, Error> {
    let (agent, file) = (client.name(), client.hooks_file());
    let mut installation =
        Installation { guard, plan: Plan::default(), agent, receipt: receipt(client)?, drafts: BTreeMap::new() };
    client.complete(&mut installation)?;
    let (pins, program) = (guard.assignments()?, shell_words::quote(as_text(&guard.groundstop)?));
    for event in client.events() {
        installation.register(&file, event, &client.entry(event, &pins, &program))?;
    }

    let Installation { mut plan, mut receipt, drafts, .. } = installation;
    let mut changed = Vec::new();
    for (path, Draft { before, pristine, settings, mut edits }) in drafts {
        let after = settings.text();
        if let Err(error) = Settings::parse(&path, &after, client.syntax()) {
            plan.notes.push(format!("{} cannot read its settings until you mend this: {error}", client.title()));
        }
        edits.made.extend(settings.made);
        edits.made_file = pristine.is_none();
        edits.original = None;
        if edits.undone(agent, &path, Some(&after))? != pristine {
            edits.original = pristine.map(|text| Original { installed: digest(&after), text });
        }
        receipt.files.insert(path.clone(), edits);
        changed.push((path, before, after));
    }
    let note = serde_json::to_string_pretty(&receipt).map_err(|error| Error::unusable(&file, error))?;
    plan.generate(client.own_folder().join(RECEIPT), Some(note + "\n"))?;
    changed.into_iter().for_each(|(path, before, after)| plan.edit(path, before, Some(after)));
    Ok(plan)
}

pub fn uninstall(client: &dyn Client) -> Result<Plan, Error> {
    let mut plan = Plan::default();
    for (path, edits) in receipt(client)?.files {
        let before = read_text(&path)?;
        let after = edits.undone(client.name(), &path, before.as_deref())?;
        plan.edit(path, before, after);
    }
    let folder = client.own_folder();
    for file in fs::read_dir(&folder).into_iter().flatten().flatten() {
        if [RECEIPT, "bash", "zsh"].iter().any(|ours| file.file_name() == *ours) {
            plan.generate(file.path(), None)?;
        }
    }
    plan.spare_folders = vec![folder];
    Ok(plan)
}

/// The stored receipt. If that is lost, one that claims what is plainly the guard's.
fn receipt(client: &dyn Client) -> Result<Receipt, Error> {
    let (folder, file) = (client.own_folder(), client.hooks_file());
    let mut receipt: Receipt = read_receipt(&folder.join(RECEIPT))?.unwrap_or_default();
    // The folder may since have been copied, or be reached by another path.
    let mut stored = std::mem::take(&mut receipt.files);
    for path in client.edited_files() {
        let noted = stored.keys().find(|noted| noted.file_name() == path.file_name()).cloned();
        receipt.files.extend(noted.and_then(|noted| stored.remove(&noted)).map(|edits| (path.clone(), edits)));
        let Entry::Vacant(free) = receipt.files.entry(path) else { continue };
        let settings = super::read_json(free.key());
        let events = settings["hooks"].as_object().into_iter().flatten().filter(|_| *free.key() == file);
        let has_ours = |list: &Json| elements(list).iter().any(|entry| our_command(entry, client.name()).is_some());
        let mut edits = Edits::default();
        for (event, _) in events.filter(|(_, list)| has_ours(list)) {
            edits.made.extend([owned(&["hooks"]), owned(&["hooks", event])]);
        }
        for path in client.traces(&settings) {
            let ours = path.iter().fold(&settings, |value, key| &value[key]).clone();
            edits.made.insert(owned(&path[..1]));
            edits.values.push(Value { path: owned(path), ours, before: None });
        }
        free.insert(edits);
    }
    Ok(receipt)
}

impl Installation<'_> {
    fn draft(&mut self, file: &Path) -> Result<&mut Draft, Error> {
        Ok(match self.drafts.entry(file.to_owned()) {
            Entry::Occupied(draft) => draft.into_mut(),
            Entry::Vacant(free) => {
                let (before, edits) = (read_text(file)?, self.receipt.files.remove(file).unwrap_or_default());
                let settings = Settings::parse(file, before.as_deref().unwrap_or_default(), Syntax::ANY)?;
                let pristine = edits.undone(self.agent, file, before.as_deref())?;
                free.insert(Draft { before, pristine, settings, edits })
            }
        })
    }

    /// The value as the user has it, without the guard's edits.
    pub(crate) fn users(&mut self, file: &Path, path: &[&str]) -> Result<Option<Json>, Error> {
        let pristine = self.draft(file)?.pristine.as_deref().unwrap_or_default();
        Ok(Settings::parse(file, pristine, Syntax::ANY)?.get(path))
    }

    pub(crate) fn set(&mut self, file: &Path, path: &[&str], value: Json) -> Result<(), Error> {
        let draft = self.draft(file)?;
        draft.edits.set(&mut draft.settings, owned(path), value)
    }

    /// Turns round the switch for all hooks, if it stands at `off`.
    pub(crate) fn switch_hooks_on(&mut self, file: &Path, switch: &[&str], off: bool) -> Result<(), Error> {
        if self.draft(file)?.settings.get(switch) != Some(json!(off)) {
            return Ok(());
        }
        self.plan.notes.push("Hooks were switched off. They are now on, your own included.".to_owned());
        self.set(file, switch, json!(!off))
    }

    /// Leaves exactly one of the guard's hooks in the event's list.
    fn register(&mut self, file: &Path, event: &HookEvent, entry: &Json) -> Result<(), Error> {
        let (agent, path) = (self.agent, owned(&["hooks", event.name]));
        let settings = &mut self.draft(file)?.settings;
        let list = settings.get(&path).unwrap_or_default();
        if elements(&list).iter().filter(|present| our_command(present, agent).is_some()).eq([entry]) {
            return Ok(());
        }
        unregister(settings, agent, event.name);
        settings.push(&path, entry)
    }
}
