//! Which blocks the user may lift, and adding an `[[allow]]` table to their policy.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::read::{self, PolicyError};
use crate::{Allow, BUILT_IN, Boundary, USER_FILE};

const KEY: &str = "allow";
/// What these block could not be saved, and the user may do without that.
pub const UNSAVED_RULES: [&str; 2] = ["unsaved", "backstop-unsaved"];
/// These leave code unread and nothing else in doubt. Once allowed, it is as opaque as any compiled program.
pub const UNREAD_RULES: [&str; 2] = ["unreadable-code", "strict-opaque"];

/// Why nobody can lift a block by this rule, if that is so.
pub fn why_final(rule: &str, boundary: Option<Boundary>) -> Option<&'static str> {
    match boundary {
        _ if UNSAVED_RULES.contains(&rule) || UNREAD_RULES.contains(&rule) => None,
        Some(Boundary::FilesystemRoot | Boundary::UserHomeParent | Boundary::UserHome) => {
            Some("the filesystem root, the home folder and its parent are never open to an agent")
        }
        Some(Boundary::Guard) => Some("the guard's own files and commands are never open to an agent"),
        Some(Boundary::UnresolvedTarget) => {
            Some("the guard could not tell what it would reach, and that may be anything")
        }
        None => Some("the cause is a fault in the set-up, which must be mended first"),
        Some(_) => None,
    }
}

pub(crate) fn mistake(allow: &Allow) -> Option<String> {
    let mut paths = [&allow.folder].into_iter().chain(&allow.target).chain(&allow.within);
    if allow.command.is_empty() || allow.folder.is_empty() || allow.rule.is_empty() {
        Some("an `allow` needs a `command`, a `folder` and a `rule`".to_owned())
    } else if let Some(path) = paths.find(|path| !path.starts_with('/')) {
        Some(format!("`{path}`: write the whole path, from `/`"))
    } else if allow.target.is_some() && allow.within.is_some() {
        Some("an `allow` has a `target` or `within`, not both".to_owned())
    } else {
        let rule = BUILT_IN.rules.iter().find(|rule| rule.id == allow.rule)?;
        why_final(&rule.id, rule.boundary()).map(|why| format!("`{}` cannot be allowed: {why}", rule.id))
    }
}

/// Adds to the user's policy those of `allows` that it lacks, leaves the rest of the file as it is, and returns its path.
pub fn allow_always(config_dir: &Path, allows: &[Allow], comment: &str) -> Result<PathBuf, PolicyError> {
    let path = config_dir.join(USER_FILE);
    let failed = |error: io::Error| PolicyError::of(&path, error);
    fs::create_dir_all(config_dir).map_err(failed)?;
    let turn = File::open(config_dir).map_err(failed)?;
    turn.lock().map_err(failed)?;
    let text = read::text(&path)?.unwrap_or_default();
    let present = read::parse(&path, &text, &BUILT_IN)?.allows;
    let tables: Vec<_> = allows.iter().filter(|allow| !present.contains(allow)).map(table).collect();
    if !tables.is_empty() {
        let text = with_tables(&text, tables, comment).map_err(|error| PolicyError::of(&path, error))?;
        read::parse(&path, &text, &BUILT_IN)?;
        replace(&path, &text).map_err(failed)?;
    }
    Ok(path)
}

fn table(allow: &Allow) -> Table {
    let Allow { command, folder, rule, target, within } = allow;
    let needed = [("command", command), ("folder", folder), ("rule", rule)];
    let reach = [("target", target), ("within", within)].into_iter().filter_map(|(key, it)| Some((key, it.as_ref()?)));
    needed.into_iter().chain(reach).map(|(key, text)| (key, on_one_line(text))).collect()
}

/// A line break in a string of several lines would change with the file's line ends. JSON's escapes are TOML's too.
fn on_one_line(text: &str) -> Item {
    let quoted = serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f");
    quoted.parse::<toml_edit::Value>().map_or_else(|_| value(text), Item::Value)
}

fn with_tables(text: &str, mut tables: Vec<Table>, comment: &str) -> Result<String, String> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| error.to_string())?;
    let whole = if let Some(list) = document.get_mut(KEY).and_then(Item::as_array_mut) {
        list.extend(tables.into_iter().map(Table::into_inline_table));
        document.to_string()
    } else {
        let gap = if text.is_empty() { "" } else { "\n" };
        tables.iter_mut().take(1).for_each(|first| first.decor_mut().set_prefix(format!("{gap}# {comment}\n")));
        let mut addition = DocumentMut::new();
        addition[KEY] = Item::ArrayOfTables(ArrayOfTables::from_iter(tables));
        let line_end = if text.ends_with('\n') { "" } else { gap };
        let addition = format!("{line_end}{addition}");
        text.to_owned() + &if text.contains("\r\n") { addition.replace('\n', "\r\n") } else { addition }
    };
    // A policy past the limit would block every command.
    if whole.len() as u64 > read::MAX_FILE_BYTES { Err("it would be larger than 1 MiB".to_owned()) } else { Ok(whole) }
}

/// A hook that reads meanwhile gets the old text or the new. A link into a folder of dotfiles stays one.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = path.with_extension(std::process::id().to_string());
    let write = || {
        let mut file = File::create(&draft)?;
        fs::metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}
