//! Git's settings, and the aliases among them.

use std::path::PathBuf;

use super::{Git, Subcommand};
use crate::arg::Arg;
use crate::eval::Status;
use crate::{EffectKind, repo, text};

/// How git hands `-c` on to the programs that it starts.
const PASSED_ON: &str = "GIT_CONFIG_PARAMETERS";
const MAX_COUNTED_SETTINGS: usize = 100;

pub const CONFIG: Subcommand = (&["-f --file=", "-t --type=", "--default=", "--comment="], |git, args| {
    let skip = usize::from(args.word(0) == Some("set"));
    let (key, value) = args.word(skip).filter(|key| key.contains('.')).zip(args.word(skip + 1))?;
    git.remember(key, value, args.has_any(&["--global", "--system"]));
    None
});

pub const REMOTE: Subcommand = (&["-t=", "-m="], |git, args| {
    if let (Some("add" | "set-url"), Some(name), Some(url)) = (args.word(0), args.word(1), args.word(2)) {
        git.remember(&format!("remote.{name}.url"), url, false);
    }
    None
});

impl Git<'_, '_> {
    fn remember(&mut self, key: &str, value: &str, is_global: bool) {
        if is_global || self.discover().is_ok() {
            self.process.state.disk.git.settings.insert((self.root.clone(), key.to_lowercase()), value.to_owned());
        }
    }

    fn variable(&mut self, name: &str) -> Option<String> {
        self.process.run.exported(self.process.state, name)
    }

    /// Each `key=value` from the environment and the command line. The last one wins.
    fn given_settings(&mut self) -> Vec<String> {
        let count = self.variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let mut given = Vec::new();
        for number in 0..MAX_COUNTED_SETTINGS.min(count) {
            let [key, value] = ["KEY", "VALUE"].map(|part| self.variable(&format!("GIT_CONFIG_{part}_{number}")));
            given.extend(key.zip(value).map(|(key, value)| format!("{key}={value}")));
        }
        given.extend(self.variable(PASSED_ON).and_then(|text| shell_words::split(&text).ok()).unwrap_or_default());
        let parsed = self.process.parsed;
        for (key, variable) in parsed.values("--config-env").filter_map(|arg| arg.text.rsplit_once('=')) {
            given.extend(self.variable(variable).map(|value| format!("{key}={value}")));
        }
        given.extend(parsed.values("-c").map(|arg| arg.text.clone()));
        given
    }

    pub(super) fn setting(&mut self, key: &str) -> Option<String> {
        let given = self.given_settings().into_iter().rev().find_map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((&pair, "true"));
            name.eq_ignore_ascii_case(key).then(|| value.to_owned())
        });
        let written = |root: PathBuf| self.disk().git.settings.get(&(root, key.to_lowercase())).cloned();
        given
            .or_else(|| written(self.root.clone()).or_else(|| written(PathBuf::new())))
            .or_else(|| self.history.as_ref().map_or_else(|| repo::global_setting(key), |repo| repo.setting(key)))
    }

    pub(super) fn switch_setting(&mut self, key: &str) -> Option<bool> {
        self.setting(key).map(|value| !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str()))
    }

    /// Runs what is not one of git's own commands: an alias, or some other program.
    pub(super) fn alias(&mut self, name: &Arg, rest: &[Arg]) -> Status {
        if !text::is_known(&name.text) {
            self.process.run.uncertain("unresolved-program", EffectKind::RunOpaque, "", &name.spelling);
            return self.process.opaque();
        }
        let is_in_repository = self.open_if_known().is_some();
        let Some(alias) = self.setting(&format!("alias.{}", name.text)) else { return self.process.opaque() };
        if let Some(code) = alias.strip_prefix('!') {
            let folder = if is_in_repository { self.root.clone() } else { self.folder().into() };
            let script = if rest.is_empty() { code.to_owned() } else { format!("{code} \"$@\"") };
            let words: Vec<_> = ["sh", "-c", &script, code].into_iter().chain(rest.iter().map(AsRef::as_ref)).collect();
            let settings = shell_words::join(self.given_settings());
            return self.spawn_in(&folder, &words, &[(PASSED_ON, &settings)]);
        }
        let Ok(words) = shell_words::split(&alias) else { return Status::Failure };
        let global = &self.process.args[..self.process.args.len() - rest.len() - 1];
        let words: Vec<_> = words.iter().map(|word| name.with(word)).collect();
        self.process.spawn(&[&[name.with("git")], global, &words, rest].concat())
    }
}
