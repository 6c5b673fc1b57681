//! The secrets that a turn's commands would have, which of them they are given, and which they are seen to need.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use groundstop_evidence::{REDACTED, is_secret_variable, redact};
use groundstop_policies::PathSet;
use serde::Deserialize;

use super::{NotRun, not_run};

/// Whoever can connect to this socket can use the user's keys.
const AGENT_VARIABLE: &str = "SSH_AUTH_SOCK";
/// What comes before a variable's name where it is read: `$A`, `${A}`, `$(A)`, `env.A`, `env["A"]`, `printenv A`.
const BEFORE_USE: [&str; 9] = ["$", "{", "{#", "(", ".", "[", "\"", "'", "printenv "];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    files: Names,
    not_files: Names,
    codex: Vec<String>,
    settings: Vec<String>,
    start_up: Names,
    interpreters: Names,
    scripts: Names,
    searchers: Names,
    tools: BTreeMap<String, Vec<String>>,
}

/// Patterns for the last names of a path.
#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
struct Names(Vec<(usize, PathSet)>);

impl From<Vec<String>> for Names {
    fn from(patterns: Vec<String>) -> Self {
        let depth = |pattern: &String| pattern.split('/').count();
        let depths: BTreeSet<_> = patterns.iter().map(depth).collect();
        Self(depths.into_iter().map(|it| (it, PathSet::of(patterns.iter().filter(|one| depth(one) == it)))).collect())
    }
}

impl Names {
    fn has(&self, path: &Path) -> bool {
        self.0.iter().any(|(depth, set)| {
            let last: PathBuf = path.iter().skip(path.iter().count().saturating_sub(*depth)).collect();
            set.contains(&last.to_string_lossy().to_lowercase())
        })
    }
}

impl Table {
    pub fn is_secret_file(&self, path: &Path) -> bool {
        self.files.has(path) && !self.not_files.has(path)
    }

    /// `inside` is from the top of Codex's folder.
    pub fn is_codexs(&self, inside: &Path) -> bool {
        PathSet::of(&self.codex).contains(&inside.to_string_lossy())
    }

    /// `name` is spelt as in a scope.
    pub fn is_settings(&self, name: &str) -> bool {
        PathSet::of(&self.settings).contains(name)
    }

    pub fn is_start_up(&self, path: &Path) -> bool {
        self.start_up.has(path)
    }

    pub fn interprets(&self, program: &Path) -> bool {
        self.interpreters.has(program)
    }

    pub fn is_script(&self, path: &Path, text: &str) -> bool {
        text.starts_with("#!") || self.scripts.has(path)
    }

    pub fn searches(&self, program: &Path) -> bool {
        self.searchers.has(program)
    }
}

pub(super) struct Secrets {
    pub table: Table,
    /// `None` without a contract.
    named: Option<PathSet>,
    /// Each secret variable, with every value that it has been seen to have.
    variables: BTreeMap<String, BTreeSet<String>>,
    agent: Option<PathBuf>,
    /// The words of the commands so far.
    words: HashSet<String>,
}

impl Secrets {
    pub fn new(named: Option<&BTreeSet<String>>) -> Result<Self, NotRun> {
        let table = toml::from_str(include_str!("secrets.toml")).map_err(not_run)?;
        let (variables, agent, words) = Default::default();
        let mut secrets = Self { table, named: named.map(PathSet::of), variables, agent, words };
        let own = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        secrets.take_in("", &own.collect::<Vec<_>>()).for_each(drop);
        Ok(secrets)
    }

    /// Returns the variables that this command must not have.
    pub fn take_in(&mut self, command: &str, variables: &[(String, String)]) -> impl Iterator<Item = String> {
        self.words.extend(command.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it)).map(str::to_owned));
        for (name, value) in variables {
            if name == AGENT_VARIABLE {
                self.agent = Path::new(value).canonicalize().ok();
            }
            // The proxy's variables are replaced anyway.
            if is_secret_variable(name, value) && !name.to_lowercase().ends_with("_proxy") {
                self.variables.entry(name.clone()).or_default().insert(value.clone());
            }
        }
        self.variables.keys().filter(|name| !self.is_given(name)).cloned()
    }

    /// `secret` is a variable's name or a file's path.
    pub fn is_given(&self, secret: &str) -> bool {
        self.named.as_ref().is_none_or(|named| match secret.contains('/') {
            true => PathSet::of(named.paths.iter().filter(|it| it.contains('/'))).contains(secret),
            false => named.paths.iter().any(|name| name == secret),
        })
    }

    pub fn given(&self) -> impl Iterator<Item = String> {
        self.variables.keys().filter(|name| self.is_given(name)).cloned()
    }

    pub fn was_named(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.words.contains(&*name.to_string_lossy()))
    }

    /// The secret variables that a command or a script reads.
    pub fn named_in(&self, text: &str) -> Vec<String> {
        let is_read = |name: &&String| {
            text.match_indices(name.as_str()).any(|(at, _)| {
                BEFORE_USE.iter().any(|before| text[..at].ends_with(before))
                    && !text[at + name.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '_')
            })
        };
        self.variables.keys().filter(is_read).cloned().collect()
    }

    /// Those that a program is known to read.
    pub fn used_by(&self, program: &Path) -> Vec<String> {
        let known = program.file_name().and_then(|name| self.table.tools.get(name.to_str()?)).map(PathSet::of);
        self.variables.keys().filter(|name| known.as_ref().is_some_and(|it| it.contains(name))).cloned().collect()
    }

    /// The secret that a service's socket is. An agent's path differs from one login to the next.
    pub fn of_socket(&self, path: &Path, name: String) -> String {
        if self.agent.as_deref() == Some(path) { AGENT_VARIABLE.to_owned() } else { name }
    }

    /// `text` without the secrets that a contract has not named, if it has any. With `by_shape`, they need not be the
    /// values of variables.
    pub fn redacted(&self, text: &str, by_shape: bool) -> Option<String> {
        let is_named = |name: &String| self.named.is_some() && self.is_given(name);
        let values = |named: bool| self.variables.iter().filter(move |it| is_named(it.0) == named).flat_map(|it| it.1);
        // A password such as `postgres` is also an ordinary word.
        let is_distinctive = |value: &&String| value.len() >= 8 && !value.bytes().all(|it| it.is_ascii_lowercase());
        let withheld = values(false).filter(is_distinctive).filter(|value| !values(true).any(|it| it == *value));
        let mut clean = withheld.fold(text.to_owned(), |text, value| text.replace(value, REDACTED));
        if by_shape {
            let names = self.named.iter().flat_map(|named| &named.paths);
            let is_kept = |line: &&str| names.clone().any(|name| line.contains(&format!("{name}=")));
            let lines: Vec<_> = clean.split_inclusive('\n').collect();
            let runs = lines.chunk_by(|one, next| is_kept(one) == is_kept(next));
            clean =
                runs.map(|run| if run.iter().any(is_kept) { run.concat() } else { redact(&run.concat()) }).collect();
        }
        (clean != text).then_some(clean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(named: &[&str]) -> Secrets {
        let mut secrets = Secrets::new(Some(&named.iter().map(|&it| it.to_owned()).collect())).unwrap();
        secrets.variables.clear();
        let variables = [
            ("A_TOKEN", "first-value-1"),
            ("B_KEY", "second-value-2"),
            ("DATABASE_URL", "postgres://app:hunter2@db/app"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("SIGNING_KEY_FILE", "/home/dev/key"),
            ("PWD", "/home/dev"),
        ];
        secrets.take_in("", &variables.map(|(name, value)| (name.to_owned(), value.to_owned()))).for_each(drop);
        secrets
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_value() {
        assert_eq!(Vec::from_iter(secrets(&["B_KEY"]).take_in("", &[])), ["A_TOKEN", "DATABASE_URL"]);
    }

    #[test]
    fn a_variable_is_needed_where_it_is_read_and_not_where_it_is_only_mentioned() {
        let secrets = secrets(&[]);
        for text in ["curl -u $A_TOKEN", "${A_TOKEN:-}", "os.environ['A_TOKEN']", "env.A_TOKEN;", "printenv A_TOKEN"] {
            assert_eq!(secrets.named_in(text), ["A_TOKEN"], "{text}");
        }
        for text in ["grep -r A_TOKEN .", "echo $A_TOKENS", "echo $DATA_TOKEN"] {
            assert!(secrets.named_in(text).is_empty(), "{text}");
        }
    }

    #[test]
    fn a_start_up_file_keeps_only_the_named_secret() {
        let text = "export A_TOKEN=first-value-1\r\nexport B_KEY=second-value-2\nexport C_PASSWORD=third\nalias l=ls\n";
        let expected =
            "export A_TOKEN=first-value-1\r\nexport B_KEY=[REDACTED]\nexport C_PASSWORD=[REDACTED]\nalias l=ls\n";
        assert_eq!(secrets(&["A_TOKEN"]).redacted(text, true).as_deref(), Some(expected));
        assert_eq!(secrets(&[]).redacted("alias l=ls\n", true), None);
    }
}
