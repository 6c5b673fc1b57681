//! Reading a policy file, and saying where a mistake in it is.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::{BUILT_IN, Decision, FORMAT_VERSION, PLACEHOLDERS, PolicyFile, Program, Rule};

pub(crate) const MAX_FILE_BYTES: u64 = 1 << 20;

/// A mistake in a policy file, with its file and line.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct PolicyError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl PolicyError {
    pub(crate) fn of(path: &Path, message: impl ToString) -> Self {
        Self { path: path.to_owned(), line: None, message: message.to_string() }
    }

    pub(crate) fn at(path: &Path, text: &str, offset: usize, message: impl ToString) -> Self {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Self { line: Some(line), ..Self::of(path, message) }
    }
}

/// The file's text, or `None` if there is no such file.
pub fn text(path: &Path) -> Result<Option<String>, PolicyError> {
    let read = || {
        // Opening a FIFO would wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut text = String::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
        if text.len() as u64 > MAX_FILE_BYTES { Err(io::Error::other("larger than 1 MiB")) } else { Ok(text) }
    };
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        _ => read().map(Some).map_err(|error| PolicyError::of(path, error)),
    }
}

pub fn toml<T: serde::de::DeserializeOwned>(path: &Path, text: &str) -> Result<T, PolicyError> {
    toml::from_str(text)
        .map_err(|error| PolicyError::at(path, text, error.span().unwrap_or_default().start, error.message()))
}

/// Parses a format whose `version` is `known` or left out. `path` is only for the error.
pub fn versioned<T: serde::de::DeserializeOwned>(
    path: &Path,
    text: &str,
    known: u32,
    first_mistake: impl FnOnce(&T) -> Option<Mistake>,
) -> Result<T, PolicyError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    let at = |(keys, message): Mistake| PolicyError::at(path, text, offsets(text)(&keys), message);
    // A newer version may have other keys, so this comes first.
    if let Some(version) = toml::<Versioned>(path, text)?.version.filter(|&version| version != known) {
        return Err(at(("version".into(), format!("this release reads version {known}, not {version}"))));
    }
    let value = toml(path, text)?;
    first_mistake(&value).map(at).map_or(Ok(value), Err)
}

/// Parses a file that is to be laid over `beneath`.
pub fn parse(path: &Path, text: &str, beneath: &PolicyFile) -> Result<PolicyFile, PolicyError> {
    let file = toml(path, text)?;
    match first_mistake(&file, beneath) {
        Some((keys, message)) => Err(PolicyError::at(path, text, offsets(text)(&keys), message)),
        None => Ok(file),
    }
}

/// Finds where a dotted path such as `rule.2.id` is in `text`, or as much of it as is there.
pub fn offsets(text: &str) -> impl Fn(&str) -> usize {
    let root = DeValue::Table(DeTable::parse(text).map(toml::Spanned::into_inner).unwrap_or_default());
    move |keys| {
        let (mut value, mut offset) = (&root, 0);
        for key in keys.split('.') {
            let inner = key.parse::<usize>().map_or_else(|_| value.get(key), |index| value.get(index));
            let Some(inner) = inner else { break };
            (value, offset) = (inner.get_ref(), inner.span().start);
        }
        offset
    }
}

/// The dotted path of a key, and what is wrong there.
pub type Mistake = (String, String);

fn first_mistake(file: &PolicyFile, beneath: &PolicyFile) -> Option<Mistake> {
    if let Some(version) = file.version.filter(|&version| version != FORMAT_VERSION) {
        return Some(("version".into(), format!("this release reads version {FORMAT_VERSION}, not {version}")));
    }
    let limits = [("undo.keep_days", file.undo.keep_days), ("undo.max_megabytes", file.undo.max_megabytes)];
    if let Some((key, _)) = limits.into_iter().find(|(_, limit)| *limit == Some(0)) {
        return Some((key.into(), format!("`{key}` must be at least 1")));
    }
    let (paths, files) = (&file.paths, &file.files);
    let places = [
        ("frozen", &paths.frozen),
        ("writable", &paths.writable),
        ("disposable", &paths.disposable),
        ("precious", &paths.precious),
        ("settings", &paths.settings),
        ("credentials", &paths.credentials),
        ("system", &paths.system),
        ("guard", &paths.guard),
        ("sinks", &paths.sinks),
    ];
    let names = [
        ("disposable", &files.disposable),
        ("disposable_markers", &files.disposable_markers),
        ("build_output", &files.build_output),
        ("ignored_output", &files.ignored_output),
        ("precious", &files.precious),
        ("keys", &files.keys),
        ("public", &files.public),
    ];
    let disabled = |id: &str| match beneath.rules.iter().chain(&*file.rules).find(|rule| rule.id == id) {
        None => Some(format!("there is no rule `{id}`")),
        Some(rule) => {
            (!rule.may_be_disabled()).then(|| format!("`{id}` is not a program rule, so it cannot be disabled"))
        }
    };
    let mut ids: std::collections::HashSet<_> = beneath.rules.iter().map(|rule| &rule.id).collect();
    let repeated = file.rules.iter().position(|rule| !ids.insert(&rule.id));
    let repeated = repeated.map(|index| (format!("rule.{index}.id"), "another rule has this id".to_owned()));
    (places.iter().find_map(|(key, list)| within(&format!("paths.{key}"), list, |path| path_mistake(path))))
        .or_else(|| {
            names.iter().find_map(|(key, list)| within(&format!("files.{key}"), list, |name| name_mistake(name)))
        })
        .or_else(|| within("disable", &file.disable, |id| disabled(id)))
        .or_else(|| within("program", &file.programs, program_mistake))
        .or_else(|| within("rule", &file.rules, rule_mistake))
        .or_else(|| within("allow", &file.allows, crate::allow::mistake))
        .or(repeated)
}

pub fn within<T>(key: &str, list: &[T], mistake: impl Fn(&T) -> Option<String>) -> Option<Mistake> {
    list.iter().enumerate().find_map(|(index, item)| Some((format!("{key}.{index}"), mistake(item)?)))
}

pub fn path_mistake(path: &str) -> Option<String> {
    if path.trim().is_empty() {
        Some("a path is empty".to_owned())
    } else if path.trim() != path {
        Some(format!("`{path}` starts or ends with a space"))
    } else if path.starts_with('~') && path != "~" && !path.starts_with("~/") {
        Some(format!("`{path}`: write `~/` or the whole path"))
    } else if path.contains('\\') && !path.contains('/') {
        Some(format!("`{path}`: folders are separated by `/`"))
    } else {
        path.starts_with('!').then(|| format!("`{path}`: paths have no exceptions; name a more specific place"))
    }
}

fn name_mistake(name: &str) -> Option<String> {
    let bare = name.trim_start_matches('!').trim_end_matches('/');
    (bare.is_empty() || bare.contains('/')).then(|| format!("`{name}` is not a file's name; paths go under [paths]"))
}

fn program_mistake(program: &Program) -> Option<String> {
    if program.names.is_empty() {
        return Some("a program needs `names`".to_owned());
    }
    if let Some(model) = &program.model
        && !BUILT_IN.programs.iter().any(|known| known.model.as_ref() == Some(model))
    {
        return Some(format!("there is no model `{model}`"));
    }
    if let Some(option) = program.options.iter().find(|option| !option.split(' ').all(|name| name.starts_with('-'))) {
        return Some(format!("`{option}` is not an option: write `-o --output=`"));
    }
    let takes_value = |name: &str| {
        let mut valued = program.options.iter().filter(|option| option.contains('='));
        valued.any(|option| option.trim_end_matches(['=', '?']).split(' ').any(|spelling| spelling == name))
    };
    let is_operand =
        |at: &str| matches!(at, "*" | "last") || at.trim_end_matches("..").parse().is_ok_and(|n: usize| n > 0);
    let unknown = program.touches.iter().find(|touch| !is_operand(&touch.at) && !takes_value(&touch.at))?;
    Some(format!("`at = \"{}\"` is neither `*`, `2`, `2..`, `last` nor a listed option with a value", unknown.at))
}

fn rule_mistake(rule: &Rule) -> Option<String> {
    let message = if rule.id.is_empty() {
        "a rule needs an `id`"
    } else if !rule.names_programs() {
        "a rule needs `commands`"
    } else if rule.decision == Decision::Allowed {
        "the strictest finding wins, so a rule cannot allow; use `disable`"
    } else {
        return rule.commands.iter().find_map(|command| command_mistake(command));
    };
    Some(message.to_owned())
}

fn command_mistake(command: &str) -> Option<String> {
    if command.is_empty() || command.starts_with([' ', '-', '{', '!', '<', '>']) {
        return Some(format!("`{command}` does not start with a program's name"));
    }
    let is_sound = |term: &&str| {
        let bare = term.strip_prefix(['<', '>']).or(term.split_once('=').map(|(_, value)| value));
        let name = bare.unwrap_or(term).strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        name.map_or(!term.contains(['{', '}', '<', '>']), |name| {
            PLACEHOLDERS.contains(&name.split(':').next().unwrap_or(name))
        })
    };
    let term = command.split_whitespace().find(|term| !is_sound(term))?;
    Some(format!("`{term}` is not a placeholder; there are {{{}}}", PLACEHOLDERS.join("}, {")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_programs_and_rules_have_no_mistakes() {
        let rules = BUILT_IN.rules.iter().filter(|rule| rule.names_programs()).cloned().collect();
        assert_eq!(first_mistake(&PolicyFile { rules, ..BUILT_IN.clone() }, &PolicyFile::default()), None);
    }
}
