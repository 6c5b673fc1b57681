//! The environment that Codex will give a command. A hook's own has nothing from `.bashrc` or from Codex's config.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::Path;

use groundstop_preflight::{Environment, ProcessEnvironment, Variable};
use wildmatch::WildMatch;

use super::config::{Config, ENVIRONMENT_POLICY};
use super::{CALL_VARIABLE, Home, SESSION_VARIABLE, snapshot};
use crate::route;

/// What `inherit = "core"` keeps.
const CORE: [&str; 11] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "USER"];
/// What `ignore_default_excludes = false` drops.
const SECRETS: [&str; 3] = ["*KEY*", "*SECRET*", "*TOKEN*"];
/// The config is parsed only if it has one of these words, or the name that is asked for.
const FILTER_WORDS: [&str; 3] = ["inherit", "include", "exclude"];

/// What Codex took from the user's own shell for `thread`, as far as its policy lets that reach a command.
pub fn shell_variables(home: &Home, thread: &str) -> Vec<(String, String)> {
    let environment = CommandEnvironment::new(home, None, Some(thread), None, None);
    let names = snapshot::exports(home, thread).unwrap_or_default().into_keys();
    names.filter_map(|name| environment.variable(&name)?.values.pop().map(|value| (name, value))).collect()
}

/// Reads each source when it is first needed, and most commands need none.
pub(super) struct CommandEnvironment<'a> {
    home: &'a Home,
    thread: Option<&'a str>,
    of_call: [(&'static str, Option<&'a str>); 4],
    config_text: OnceCell<String>,
    config: OnceCell<Option<Config>>,
    snapshot: OnceCell<HashMap<String, String>>,
}

impl<'a> CommandEnvironment<'a> {
    pub fn new(
        home: &'a Home,
        session: Option<&'a str>,
        thread: Option<&'a str>,
        call: Option<&'a str>,
        cwd: Option<&'a Path>,
    ) -> Self {
        let cwd = cwd.and_then(Path::to_str);
        let of_call = [(SESSION_VARIABLE, session), ("CODEX_THREAD_ID", thread), (CALL_VARIABLE, call), ("PWD", cwd)];
        Self { home, thread, of_call, config_text: OnceCell::new(), config: OnceCell::new(), snapshot: OnceCell::new() }
    }

    fn config_about(&self, name: &str) -> Option<&Config> {
        let text = self.config_text.get_or_init(|| fs::read_to_string(self.home.config()).unwrap_or_default());
        let mut starts = text.match_indices(name).map(|(at, _)| &text[..at]);
        let is_named = starts.any(|before| !before.ends_with(|c: char| c == '_' || c.is_alphanumeric()));
        let may_matter = is_named || FILTER_WORDS.iter().any(|word| text.contains(word));
        may_matter.then(|| self.config.get_or_init(|| Config::parse(&self.home.config(), text).ok()))?.as_ref()
    }

    fn in_snapshot(&self, name: &str) -> Option<&String> {
        let read = || self.thread.and_then(|thread| snapshot::exports(self.home, thread)).unwrap_or_default();
        self.snapshot.get_or_init(read).get(name)
    }
}

impl Environment for CommandEnvironment<'_> {
    fn variable(&self, name: &str) -> Option<Variable> {
        let known = |value: &str| Variable::exported(value.to_owned());
        if let Some((_, value)) = self.of_call.iter().find(|(own, _)| *own == name) {
            return value.map(known);
        }
        if let Some(config) = self.config_about(name) {
            if !config.lets_through(name) {
                return None;
            }
            // The route takes its own values away before the command runs.
            let is_routes = |value: &str| route::VARIABLES.contains(&name) && route::is_ours(value);
            if let Some(value) = config.string(&[ENVIRONMENT_POLICY, "set", name]).filter(|value| !is_routes(value)) {
                return Some(known(value));
            }
            if !config.inherits(name) {
                return self.in_snapshot(name).map(|value| known(value));
            }
        }
        self.in_snapshot(name).map(|value| known(value)).or_else(|| ProcessEnvironment.variable(name))
    }

    fn function(&self, name: &str) -> Option<String> {
        ProcessEnvironment.function(name)
    }
}

impl Config {
    /// Whether `name` passes the list of variables to keep, which applies to `set` too.
    pub(super) fn lets_through(&self, name: &str) -> bool {
        let mut kept = self.patterns("include_only", "include").peekable();
        kept.peek().is_none() || any_matches(kept, name)
    }

    fn inherits(&self, name: &str) -> bool {
        let inherited = match self.string(&[ENVIRONMENT_POLICY, "inherit"]) {
            Some("none") => false,
            Some("core") => CORE.contains(&name),
            _ => true,
        };
        let drops_secrets = self.boolean(&[ENVIRONMENT_POLICY, "ignore_default_excludes"]) == Some(false);
        let secrets = SECRETS.into_iter().filter(|_| drops_secrets);
        inherited && !any_matches(self.patterns("exclude", "exclude").chain(secrets), name)
    }

    /// Codex takes patterns as a list under `key`, or as keys of `filters` with the value `action`.
    fn patterns<'a>(&'a self, key: &str, action: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let filters = self.entries(&[ENVIRONMENT_POLICY, "filters"]);
        let filters = filters.filter(move |(_, item)| item.as_str() == Some(action)).map(|(pattern, _)| pattern);
        self.strings(&[ENVIRONMENT_POLICY, key]).chain(filters)
    }
}

fn any_matches<'a>(mut patterns: impl Iterator<Item = &'a str>, name: &str) -> bool {
    patterns.any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}
