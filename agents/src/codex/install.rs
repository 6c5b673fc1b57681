//! Puts the hooks, the MCP server and the route to the shim into Codex's settings, and takes them out.

use serde_json::json;
use toml_edit::{Item, Value};

use super::Home;
use super::config::{Config, ENVIRONMENT_POLICY};
use super::hook::SHELL_VARIABLE;
use super::receipt::Receipt;
use super::registration::{COMMAND_ENDING, EVENTS, HookFiles, STATE};
use crate::route::{self, Route};
use crate::setup::{Error, Guard, Original, Plan, as_text, digest, owned, read_text};

pub(super) const SERVER: [&str; 2] = ["mcp_servers", "groundstop"];
/// Codex starts an MCP server with few variables, unless it is told to pass these on.
const SERVER_VARIABLES: [&str; 2] = [Home::VARIABLE, "SSH_AUTH_SOCK"];
/// The second is the older name.
pub(super) const HOOK_SWITCHES: [[&str; 2]; 2] = [["features", "hooks"], ["features", "codex_hooks"]];
pub(super) const TTY_SWITCH: [&str; 2] = ["features", "unified_exec_tty"];
pub(super) const INCLUDE_ONLY: [&str; 2] = [ENVIRONMENT_POLICY, "include_only"];
const FILE_NAMES: [&str; 2] = ["config.toml", "hooks.json"];

/// The texts of [`FILE_NAMES`].
type Texts = [Option<String>; 2];

pub fn install(home: &Home, guard: &Guard) -> Result<Plan, Error> {
    let before = read(home)?;
    let mut files = parse(home, &before)?;
    let mut receipt = receipt(home, &files)?.unwrap_or_else(Receipt::new);
    let pristine = restored(home, &before, &receipt)?;
    receipt.made_config |= pristine[0].is_none();

    let mut plan = Plan::default();
    add_server(&mut files.config, &mut receipt, guard)?;
    let route = add_route(&mut files.config, &mut receipt, home, guard)?;
    set_features(&mut files.config, &mut receipt, guard, &mut plan.notes)?;
    let command = hook_command(guard)?;
    EVENTS.iter().try_for_each(|event| files.register(event, &command))?;
    receipt.made_tables.append(&mut files.config.made);
    receipt.made_tables.sort();
    receipt.made_tables.dedup();

    let after = texts(&files, &before);
    receipt.originals.clear();
    let undone = restored(home, &after, &receipt)?;
    for (at, name) in FILE_NAMES.into_iter().enumerate().filter(|&(at, _)| undone[at] != pristine[at]) {
        if let (Some(text), Some(installed)) = (pristine[at].clone(), after[at].as_deref()) {
            receipt.originals.insert(name.to_owned(), Original { installed: digest(installed), text });
        }
    }

    for (path, text) in route.files()? {
        plan.generate(path, Some(text))?;
    }
    plan.generate(Receipt::path(home), Some(format!("{:#}\n", json!(receipt))))?;
    edit(&mut plan, home, before, after);
    Ok(plan)
}

pub fn uninstall(home: &Home) -> Result<Plan, Error> {
    let before = read(home)?;
    let mut plan = Plan::default();
    if let Some(receipt) = receipt(home, &parse(home, &before)?)? {
        let after = restored(home, &before, &receipt)?;
        edit(&mut plan, home, before, after);
    }
    let folder = home.route_folder();
    for path in route::paths(&folder).chain([Receipt::path(home)]) {
        plan.generate(path, None)?;
    }
    plan.spare_folders = vec![folder.join(route::PROGRAMS), folder];
    Ok(plan)
}

fn read(home: &Home) -> Result<Texts, Error> {
    Ok([read_text(&home.config())?, read_text(&home.hooks_json())?])
}

pub(super) fn read_files(home: &Home) -> Result<HookFiles, Error> {
    parse(home, &read(home)?)
}

fn parse(home: &Home, [config, json]: &Texts) -> Result<HookFiles, Error> {
    let config = Config::parse(&home.config(), config.as_deref().unwrap_or_default())?;
    Ok(HookFiles::new(config, home.hooks_json(), json.as_deref()))
}

fn texts(files: &HookFiles, [_, json]: &Texts) -> Texts {
    [Some(files.config.text()), files.json_text().or_else(|| json.clone())]
}

fn edit(plan: &mut Plan, home: &Home, before: Texts, after: Texts) {
    for (name, (before, after)) in FILE_NAMES.into_iter().zip(before.into_iter().zip(after)) {
        plan.edit(home.path().join(name), before, after);
    }
}

/// `exec` makes the hook Codex's own child, which is how the relay knows when Codex has gone.
pub(super) fn hook_command(guard: &Guard) -> Result<String, Error> {
    let pins = guard.assignments()?;
    let program = shell_words::quote(as_text(&guard.groundstop)?);
    Ok(format!("{pins} {SHELL_VARIABLE}=\"$0\" exec {program}{COMMAND_ENDING}"))
}

fn add_server(config: &mut Config, receipt: &mut Receipt, guard: &Guard) -> Result<(), Error> {
    let [servers, name] = SERVER;
    receipt.set(config, &[servers, name, "command"], as_text(&guard.groundstop)?.into())?;
    receipt.set(config, &[servers, name, "args"], Value::from_iter(["mcp"]))?;
    if config.item(&[servers, name, "env_vars"]).is_none() {
        receipt.set(config, &[servers, name, "env_vars"], Value::from_iter(SERVER_VARIABLES))?;
    }
    guard.pins()?.into_iter().try_for_each(|(pin, path)| receipt.set(config, &[servers, name, "env", pin], path.into()))
}

fn add_route<'a>(
    config: &mut Config,
    receipt: &mut Receipt,
    home: &Home,
    guard: &'a Guard,
) -> Result<Route<'a>, Error> {
    let folder = home.route_folder();
    let mut users = Vec::new();
    for (name, value) in route::variables(&folder)? {
        let path = [ENVIRONMENT_POLICY, "set", name];
        receipt.set(config, &path, value.into())?;
        users.extend(receipt.users_text(&path).map(|text| (name, text)));
        if config.lets_through(name) {
            continue;
        }
        if let Some(kept) = config.item_mut(&INCLUDE_ONLY).and_then(Item::as_array_mut) {
            kept.push(name);
            receipt.included.push(name.to_owned());
        } else {
            receipt.set(config, &[ENVIRONMENT_POLICY, "filters", name], "include".into())?;
        }
    }
    Ok(Route { folder, guard, users })
}

fn set_features(
    config: &mut Config,
    receipt: &mut Receipt,
    guard: &Guard,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    for switch in &HOOK_SWITCHES {
        if config.boolean(switch) == Some(false) {
            receipt.set(config, switch, true.into())?;
            notes.push("Hooks were switched off in Codex. They are now on, your own included.".to_owned());
        }
    }
    if !guard.strict {
        return receipt.restore(config, &TTY_SWITCH);
    }
    if config.boolean(&TTY_SWITCH) != Some(false) {
        notes.push("Your policy is strict, so Codex's commands get no terminal.".to_owned());
    }
    receipt.set(config, &TTY_SWITCH, false.into())
}

/// The stored receipt. If that is lost but the guard's settings are there, one that claims them.
fn receipt(home: &Home, files: &HookFiles) -> Result<Option<Receipt>, Error> {
    if let Some(stored) = Receipt::read(home)? {
        return Ok(Some(stored));
    }
    let (config, mut receipt) = (&files.config, Receipt::new());
    let mut installed = EVENTS.iter().any(|event| !files.registered(event).is_empty());
    for name in route::VARIABLES {
        let path = [ENVIRONMENT_POLICY, "set", name];
        if config.string(&path).is_some_and(|value| route::is_ours(value) || installed && value == route::SHELL_LEVEL) {
            receipt.claim(config, &path);
            installed = true;
        }
    }
    let tables = [SERVER, STATE, [ENVIRONMENT_POLICY, "set"]];
    receipt.made_tables = tables.iter().flat_map(|path| [owned(&path[..1]), owned(path)]).collect();
    Ok(installed.then_some(receipt))
}

/// The files without the guard's part.
fn restored(home: &Home, installed: &Texts, receipt: &Receipt) -> Result<Texts, Error> {
    let untouched = parse(home, installed)?;
    let (mut files, mut receipt) = (parse(home, installed)?, receipt.clone());
    EVENTS.iter().for_each(|event| files.unregister(event));
    let config = &mut files.config;
    receipt.restore_all(config)?;
    if let Some(kept) = config.item_mut(&INCLUDE_ONLY).and_then(Item::as_array_mut) {
        kept.retain(|name| !receipt.included.iter().any(|ours| name.as_str() == Some(ours)));
    }
    // Innermost first. Codex would not start with the remains of a server that has no command.
    for table in receipt.made_tables.iter().rev() {
        if *table == SERVER || config.json(table) == json!({}) {
            config.remove(table);
        }
    }
    let mut restored = texts(&files, installed);
    if files.config.text() == untouched.config.text() {
        restored[0].clone_from(&installed[0]);
    }
    restored[0].take_if(|text| text.is_empty() && receipt.made_config);
    for (at, name) in FILE_NAMES.into_iter().enumerate() {
        let unchanged =
            |original: &Original| installed[at].as_deref().map(digest).as_ref() == Some(&original.installed);
        if let Some(original) = receipt.originals.remove(name).filter(unchanged) {
            restored[at] = Some(original.text);
        }
    }
    Ok(restored)
}
