//! The route from Codex's built-in shell to the shim: start-up files that `BASH_ENV` and `ZDOTDIR` point to.
//!
//! Codex takes its shell from the password file, and rewriting a command in the hook would hide it from Codex's own
//! rules. A start-up file sees the command in its real environment, after those rules.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use groundstop_evidence::Places;
use shell_words::quote;

use crate::setup::{Error, Guard, as_text};

/// Set for the shim: the route's folder.
const FOLDER_VARIABLE: &str = "GROUNDSTOP_ROUTE";
/// Set for the shim: the id of the process that stands for the tool call, a space, and the call's id.
pub const CALL_VARIABLE: &str = "GROUNDSTOP_CALL";

/// Set for the hook and the shim within `groundstop run`: that run's folder.
pub const RUN_VARIABLE: &str = "GROUNDSTOP_RUN";
/// How the script begins in which Codex wraps a command. The route lets it pass, and takes the command from it.
pub const WRAPPER_START: &str = "__CODEX_SNAPSHOT_";

pub(crate) const PROGRAMS: &str = "bin";
/// Under a contract, this is mounted over `sh`, and that at the next.
pub(crate) const SH_STAND_IN: &str = "stand-in";
pub(crate) const REAL_SH: &str = "sh";
const BASH_ENV: &str = "bash_env";
const TERMINAL: &str = "terminal.sh";
pub(crate) const VARIABLES: [&str; 3] = ["BASH_ENV", "ZDOTDIR", "SHLVL"];
/// A first-level bash that takes itself for a remote login skips `BASH_ENV`. It does so over ssh, and also in Codex's
/// sandbox, where it may not ask whether its input is a socket.
pub(crate) const SHELL_LEVEL: &str = "1";
/// In the state folder.
const INHERITED: &str = "inherited";

const SHARED: &str = include_str!("shared.sh");
/// Each file's name, first line and own part.
const FILES: [(&str, &str, &str); 5] = [
    (BASH_ENV, "", include_str!("bash_env.bash")),
    (".zshenv", "", include_str!("zshenv.zsh")),
    (TERMINAL, "", include_str!("terminal.sh")),
    ("bin/bash", "#!/bin/sh\n", include_str!("program.sh")),
    ("bin/zsh", "#!/bin/sh\n", include_str!("program.sh")),
];

pub(crate) struct Route<'a> {
    pub folder: PathBuf,
    pub guard: &'a Guard,
    /// What the agent's settings gave for the route's variables before.
    pub users: Vec<(&'static str, String)>,
}

impl Route<'_> {
    pub fn files(&self) -> Result<Vec<(PathBuf, String)>, Error> {
        self.files_from(&FILES, "")
    }

    /// The same for one run. `start` is shell text for the top of each.
    pub fn files_for_run(&self, start: &str, bash: &str) -> Result<Vec<(PathBuf, String)>, Error> {
        let first = format!("#!{bash} -p\n");
        self.files_from(&[&FILES[..], &[(SH_STAND_IN, &first, include_str!("sh.bash"))]].concat(), start)
    }

    fn files_from(&self, files: &[(&str, &str, &str)], start: &str) -> Result<Vec<(PathBuf, String)>, Error> {
        let terminal = self.folder.join(TERMINAL);
        let settings = [
            ("shim", as_text(&self.guard.shim)?),
            ("state", as_text(&self.guard.places.state_dir)?),
            ("config", as_text(&self.guard.places.config_dir)?),
            ("folder", as_text(&self.folder)?),
            ("bash_env", &unexpanded(&self.folder.join(BASH_ENV))?),
            ("env", &unexpanded(&terminal)?),
            ("prompt_command", &format!(". {}", quote(as_text(&terminal)?))),
        ];
        let settings = settings.map(|(name, value)| assignment(name, value)).concat();
        let users: String = self.users.iter().map(|(name, value)| assignment(name, value)).collect();
        let top = format!("# Written by `groundstop install`.\n{settings}_groundstop_configured() {{\n{users}:\n}}\n");
        let text = |first: &str, own: &str| [first, start, &top, SHARED, own].concat();
        Ok(files.iter().map(|&(name, first, own)| (self.folder.join(name), text(first, own))).collect())
    }
}

/// The route by which this process was reached, if it was.
pub fn folder() -> Option<PathBuf> {
    env::var_os(FOLDER_VARIABLE).map(PathBuf::from)
}

/// Whether this process was started by a routed tool call, rather than being that call.
pub fn is_nested() -> bool {
    env::var(CALL_VARIABLE).is_ok_and(|call| call.split(' ').next() != Some(&std::process::id().to_string()))
}

pub(crate) fn paths(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILES.iter().map(|(name, ..)| folder.join(name))
}

/// What an agent must set for its commands.
pub(crate) fn variables(folder: &Path) -> Result<[(&'static str, String); 3], Error> {
    let [bash, zsh, level] = VARIABLES;
    Ok([
        (bash, unexpanded(&folder.join(BASH_ENV))?),
        (zsh, as_text(folder)?.to_owned()),
        (level, SHELL_LEVEL.to_owned()),
    ])
}

/// Whether one of the route's variables points to a route, this one or another.
pub(crate) fn is_ours(value: &str) -> bool {
    value.strip_suffix(BASH_ENV).unwrap_or(value).trim_end_matches('/').ends_with("/groundstop")
}

/// A shell expands the values of `BASH_ENV` and `ENV` as if they were in double quotes.
fn unexpanded(path: &Path) -> Result<String, Error> {
    Ok(as_text(path)?.replace('\\', r"\\").replace('$', r"\$").replace('`', r"\`").replace('"', "\\\""))
}

fn assignment(name: &str, value: &str) -> String {
    format!("_groundstop_{name}='{}'\n", value.replace('\'', r"'\''"))
}

/// The route's variables hide those that the agent was started with. Its hook still has them, and leaves them here.
pub fn leave_inherited(places: &Places, session: &str) -> io::Result<()> {
    let [bash, zsh, _] = VARIABLES;
    let users = [bash, zsh].into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
    let text: String =
        users.filter(|(_, value)| !is_ours(value)).map(|(name, value)| assignment(name, &value)).collect();
    let Some(path) = inherited(places, session).filter(|_| !text.is_empty()) else { return Ok(()) };
    places.make_state_folder(INHERITED).map_err(io::Error::other)?;
    let mut draft = tempfile::NamedTempFile::new_in(&places.state_dir)?;
    io::Write::write_all(&mut draft, text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

pub fn forget_inherited(places: &Places, session: &str) {
    inherited(places, session).and_then(|path| fs::remove_file(path).ok());
}

fn inherited(places: &Places, session: &str) -> Option<PathBuf> {
    let is_file_name = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_file_name.then(|| places.state_dir.join(INHERITED).join(format!("{session}.sh")))
}
