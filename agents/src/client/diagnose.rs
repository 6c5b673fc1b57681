//! What can be told from an agent's JSON settings about whether the guard is live.

use std::env;

use groundstop_evidence::Places;
use groundstop_preflight::Workspace;
use serde_json::Value as Json;

use super::receipt::our_command;
use super::{Client, HookEvent, Settings, Syntax, elements, read_json};
use crate::setup::{Check, Installed, read_text};

/// `Installed` is there if a hook is, live or not.
pub fn diagnose(client: &dyn Client, places: &Places) -> (Vec<Check>, Option<Installed>) {
    let (file, reinstall) = (client.hooks_file(), client.reinstall());
    let read = |syntax| Settings::parse(&file, &read_text(&file)?.unwrap_or_default(), syntax);
    let settings = match read(Syntax::ANY) {
        Ok(settings) => settings.json(),
        Err(error) => return (vec![Check::failed("settings", error, "Mend the file.")], None),
    };
    let registered = |event: &HookEvent| -> Option<(&Json, &str)> {
        let mut entries = elements(&settings["hooks"][event.name]).iter();
        entries.find_map(|entry| Some((entry, our_command(entry, client.name())?)))
    };
    let Some((_, command)) = client.events().iter().find_map(registered) else {
        let cause = format!("not installed: no groundstop hook in {}", file.display());
        return (vec![Check::failed("hooks", cause, reinstall)], None);
    };
    let mut installed = Installed::new(client.name(), client.title(), command, places);

    let mut checks = Vec::new();
    if let Err(error) = read(client.syntax()) {
        checks.push(Check::failed("settings", format!("{} cannot read {error}", client.title()), "Mend the file."));
    }
    for event in client.events() {
        let fault = match registered(event) {
            None => "is missing",
            Some((entry, _)) if without_command(entry) != without_command(&client.entry(event, "", "")) => {
                "has been edited, so it may not see or block all that it must"
            }
            Some(_) => continue,
        };
        checks.push(Check::failed("hooks", format!("the {} hook {fault}", event.name), &reinstall));
    }
    let here = env::current_dir().unwrap_or_default();
    let mut layers = [client.layers(&Workspace::begun_in(&here).root), client.layers(&here)].concat();
    layers.sort();
    layers.dedup();
    for path in layers {
        if let Some(fault) = client.fault_in(&read_json(&path)) {
            let name = if path == file { "hooks" } else { "project" };
            checks.push(Check::failed(name, format!("{}: {fault}", path.display()), "Take that setting out."));
        }
    }
    if checks.is_empty() {
        checks.push(Check::ok("hooks", "registered and blocking on failure"));
    }
    checks.extend(client.examine(&settings, &mut installed));
    (checks, Some(installed))
}

/// The command is tried instead.
fn without_command(entry: &Json) -> Json {
    match entry {
        Json::Array(values) => values.iter().map(without_command).collect(),
        Json::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "command").map(|(key, it)| (key, without_command(it))).collect()
        }
        other => other.clone(),
    }
}
