//! What preflight is asked about, and the facts that it is given.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use groundstop_policies::Policy;

/// Something that an agent or a person is about to do.
#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    /// Shell text.
    Command {
        text: &'a str,
        shell: &'a Shell,
    },
    /// A script file handed to a shell.
    Script {
        path: &'a str,
        shell: &'a Shell,
    },
    /// A patch in Codex's `apply_patch` format.
    Patch {
        text: &'a str,
    },
    /// The paths of the file actions are literal, and relative to the working directory.
    Delete {
        path: &'a str,
        recursive: bool,
    },
    /// As `rename(2)`: `to` is the new name, never a folder to move into.
    Move {
        from: &'a str,
        to: &'a str,
    },
    Write {
        path: &'a str,
        append: bool,
    },
    /// A change that starts from the file's present content.
    Edit {
        path: &'a str,
    },
    /// Shows the agent what is in a file, or under a folder.
    Read {
        path: &'a str,
    },
}

impl<'a> Action<'a> {
    /// The action as the log and a refusal show it. A finding's span points into this text.
    pub fn text(&self) -> Cow<'a, str> {
        let words = match *self {
            Self::Command { text, .. } | Self::Patch { text } => return text.into(),
            Self::Script { path, shell } => {
                [shell.dialect.name(), path].into_iter().chain(shell.args.iter().map(String::as_str)).collect()
            }
            Self::Delete { path, recursive: false } => vec!["delete", path],
            Self::Delete { path, recursive: true } => vec!["delete", "--recursive", path],
            Self::Move { from, to } => vec!["move", from, to],
            Self::Write { path, append: false } => vec!["write_file", path],
            Self::Write { path, append: true } => vec!["write_file", "--append", path],
            Self::Edit { path } => vec!["edit_file", path],
            Self::Read { path } => vec!["read_file", path],
        };
        shell_words::join(words).into()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    #[default]
    Bash,
    Zsh,
    Sh,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Sh => "sh",
        }
    }
}

/// The shell that will run the text, and how it was started.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shell {
    pub dialect: Dialect,
    /// Options to switch on or off, by their `set -o` or `shopt` name: `errexit`, `dotglob`.
    pub options: Vec<(String, bool)>,
    /// `$0`.
    pub name: Option<String>,
    /// `$1` and so on.
    pub args: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    /// One value, or an array's elements. Bytes that are not UTF-8 are given as U+FFFD.
    pub values: Vec<String>,
    pub exported: bool,
}

impl Variable {
    pub fn exported(value: String) -> Self {
        Self { values: vec![value], exported: true }
    }
}

/// What the shell knows when the text starts. It is asked only for the names that the text uses.
pub trait Environment {
    fn variable(&self, name: &str) -> Option<Variable>;

    /// A function's body as a compound command: `{ …; }`.
    fn function(&self, _name: &str) -> Option<String> {
        None
    }

    /// An alias's text, in a shell that expands aliases.
    fn alias(&self, _name: &str) -> Option<String> {
        None
    }
}

/// This process's own environment, with the functions that bash exports through it.
#[derive(Debug, Clone, Copy)]
pub struct ProcessEnvironment;

impl Environment for ProcessEnvironment {
    fn variable(&self, name: &str) -> Option<Variable> {
        std::env::var_os(name).map(|value| Variable::exported(value.to_string_lossy().into_owned()))
    }

    fn function(&self, name: &str) -> Option<String> {
        let definition = std::env::var(format!("BASH_FUNC_{name}%%")).ok()?;
        definition.strip_prefix("() ").map(str::to_owned)
    }
}

/// Where the agent was given leave to work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    /// The repository, else the folder, where the session began.
    pub root: PathBuf,
    /// Folders that the user added to it.
    pub added: Vec<PathBuf>,
}

impl Workspace {
    /// The workspace of a session that began in `folder`.
    pub fn begun_in(folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let root = folder.ancestors().find(|dir| is_worktree(dir)).unwrap_or(&folder).to_owned();
        Self { root, added: Vec::new() }
    }
}

/// An empty `.git` folder, such as sandboxes leave as a mount point, is no repository.
pub(crate) fn is_worktree(dir: &Path) -> bool {
    let git = dir.join(".git");
    git.metadata().is_ok_and(|meta| meta.is_file() || git.join("HEAD").exists())
}

/// What an agent's session has done so far, to tell what it made from what is the user's.
pub trait SessionFacts {
    /// `None` if the agent names no session.
    fn started(&self) -> Option<SystemTime>;

    /// Whether one of the session's commands made `path`, which came to be at the time `born`.
    fn made(&self, path: &Path, born: SystemTime) -> bool;

    /// Whether the guard saw the agent's own commands make `path`, and make each change to it up to the time `changed`.
    fn saw_made(&self, path: &Path, changed: SystemTime) -> bool;

    /// Whether one guarded command, of any session, made the folder `path` and was still at work at the time `changed`.
    fn saw_made_at_once(&self, path: &Path, born: SystemTime, changed: SystemTime) -> bool;
}

pub struct Context<'a> {
    pub policy: &'a Policy,
    pub environment: &'a dyn Environment,
    /// Absolute.
    pub cwd: &'a Path,
    /// The user's real home, whatever the command makes of `$HOME`.
    pub home: &'a Path,
    pub workspace: &'a Workspace,
    /// The guard's binaries, configuration folder and state folder, and agents' settings in unusual places.
    pub guard_paths: &'a [PathBuf],
    pub session: Option<&'a dyn SessionFacts>,
    /// A person typed this in their own shell, so the guard's own commands and settings are theirs to use.
    pub by_person: bool,
}
