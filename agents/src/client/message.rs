//! The parts of reading a hook's message that do not depend on the agent.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs};

use groundstop_evidence::{Places, Ticket, Tickets};
use groundstop_preflight::{Dialect, Environment, ProcessEnvironment, Variable, Workspace};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub(crate) fn parse<T: DeserializeOwned>(input: &[u8], title: &str) -> Result<T, String> {
    let text = str::from_utf8(input).map_err(|error| format!("the hook's input is not UTF-8: {error}"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("the hook's input is not the JSON that {title} sends: {error}"))
}

pub(crate) fn argument<'a>(tool_input: &'a Json, name: &str) -> Result<&'a str, String> {
    tool_input[name].as_str().ok_or_else(|| format!("the hook's tool_input.{name} is not text"))
}

pub(crate) fn absolute(cwd: Option<&Path>) -> Result<&Path, String> {
    cwd.filter(|cwd| cwd.is_absolute()).ok_or_else(|| "the hook's input has no absolute cwd".to_owned())
}

/// A misspelt event name must not turn a tool call into something to pass over.
pub(crate) fn unknown_event(name: &str) -> String {
    format!("the hook's event is unknown: {name:?}")
}

/// For an agent that runs commands with zsh if `shell` is that, and otherwise with bash.
pub(crate) fn dialect_of(shell: &Path) -> Dialect {
    let is_zsh = shell.file_name().is_some_and(|name| name.to_string_lossy().contains("zsh"));
    if is_zsh { Dialect::Zsh } else { Dialect::Bash }
}

/// The id under which the hook let the call with this text through.
pub(crate) fn claim_ticket(agent: &str, session: Option<&str>, text: &str) -> Option<String> {
    match Tickets::new(&Places::find().ok()?, agent, session?).claim(text)? {
        Ticket::Call(id) => Some(id),
        Ticket::After(_) => None,
    }
}

/// The workspace of a session that began in `folder`, and to which the user added `given`.
pub(crate) fn workspace(folder: &Path, given: impl IntoIterator<Item = PathBuf>) -> Workspace {
    let mut workspace = Workspace::begun_in(folder);
    for added in given {
        let added = folder.join(in_home(added));
        let added = added.canonicalize().unwrap_or(added);
        if !added.starts_with(&workspace.root) && !workspace.added.contains(&added) {
            workspace.added.push(added);
        }
    }
    workspace
}

pub(crate) fn in_home(path: PathBuf) -> PathBuf {
    path.strip_prefix("~").ok().zip(env::home_dir()).map(|(rest, home)| home.join(rest)).unwrap_or(path)
}

/// The folders that a list in `files` names.
pub(crate) fn listed_folders(files: &[PathBuf], [table, key]: [&str; 2]) -> Vec<PathBuf> {
    let lists = files.iter().map(|file| super::read_json(file)[table][key].clone());
    lists.flat_map(|list| serde_json::from_value::<Vec<PathBuf>>(list).unwrap_or_default()).collect()
}

/// The words that follow `option`, up to the next option, on the command line of the agent that is `generations` above
/// this process.
pub(crate) fn option_values(option: &str, generations: usize) -> Vec<String> {
    let parent = |pid: &String| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix("PPid:")?.trim().to_owned()))
    };
    let agent = std::iter::successors(Some(parent_id().to_string()), parent).nth(generations - 1);
    let command_line = agent.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).ok());
    let (mut values, mut is_value) = (Vec::new(), false);
    for word in command_line.unwrap_or_default().split_terminator('\0').take_while(|&word| word != "--") {
        if word.starts_with('-') {
            is_value = word == option;
            values.extend(word.strip_prefix(option).and_then(|rest| rest.strip_prefix('=')).map(str::to_owned));
        } else if is_value {
            values.push(word.to_owned());
        }
    }
    values
}

/// The hook's own environment, which is the agent's, as a command will have it.
pub(crate) struct Inherited<'a> {
    pub cwd: Option<&'a Path>,
    /// Variables that the agent gives to hooks alone.
    pub hidden: &'static [&'static str],
}

impl Environment for Inherited<'_> {
    fn variable(&self, name: &str) -> Option<Variable> {
        match name {
            "PWD" => self.cwd.and_then(Path::to_str).map(|cwd| Variable::exported(cwd.to_owned())),
            _ if self.hidden.contains(&name) => None,
            _ => ProcessEnvironment.variable(name),
        }
    }

    fn function(&self, name: &str) -> Option<String> {
        ProcessEnvironment.function(name)
    }
}
