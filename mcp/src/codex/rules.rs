//! Codex's own rules about commands. Codex evaluates them; one that forbids or would ask the user refuses the call.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use groundstop_preflight::{Dialect, Outline, Workspace};
use serde::Deserialize;
use serde_json::Value;

use super::Codex;
use crate::worker::Task;

const SYSTEM_FOLDER: &str = "/etc/codex";
/// Each takes one run of Codex.
const MAX_COMMANDS: usize = 256;
/// No rule's pattern is longer than this, and the system limits a program's arguments.
const MAX_PREFIX_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

impl Codex {
    pub async fn permits(&self, task: &Task) -> Result<(), String> {
        let files = self.rule_files()?;
        let required = Requirements::read(&Path::new(SYSTEM_FOLDER).join("requirements.toml"))?;
        if files.is_empty() && required.is_empty() {
            return Ok(());
        }
        let commands: BTreeSet<_> = commands(task).into_iter().map(prefix).filter(|words| !words.is_empty()).collect();
        if commands.len() > MAX_COMMANDS {
            return Err(format!("it has more than {MAX_COMMANDS} different commands to check against Codex's rules"));
        }
        for words in &commands {
            if let Some(rule) = required.iter().find(|rule| rule.matches(words)) {
                return Err(objection(words, &rule.decision, rule.justification.as_deref()));
            }
            if !files.is_empty() {
                self.check(&files, words).await?;
            }
        }
        Ok(())
    }

    /// A project's rules count even if Codex does not trust it: here they can only refuse.
    fn rule_files(&self) -> Result<Vec<PathBuf>, String> {
        let mut folders = BTreeSet::from([PathBuf::from(SYSTEM_FOLDER), self.home.path().to_owned()]);
        if let Some(folder) = self.folder().and_then(|folder| folder.canonicalize().ok()) {
            let root = Workspace::begun_in(&folder).root;
            folders.extend(folder.ancestors().take_while(|dir| dir.starts_with(&root)).map(|dir| dir.join(".codex")));
        }
        let mut files = Vec::new();
        for folder in folders.iter().map(|folder| folder.join("rules")) {
            match fs::read_dir(&folder).and_then(|listing| listing.collect::<Result<Vec<_>, _>>()) {
                Ok(listing) => files.extend(listing.iter().map(fs::DirEntry::path)),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(format!("Codex's rules in {} cannot be read: {error}", folder.display())),
            }
        }
        files.retain(|file| file.extension().is_some_and(|extension| extension == "rules") && file.is_file());
        files.sort();
        Ok(files)
    }

    async fn check(&self, files: &[PathBuf], words: &[String]) -> Result<(), String> {
        let failure =
            |cause: &dyn ToString| format!("Codex's rules could not be checked: {}", cause.to_string().trim());
        let mut command = self.command()?;
        command.args(["execpolicy", "check", "--resolve-host-executables"]).stdin(Stdio::null());
        for file in files {
            command.arg("--rules").arg(file);
        }
        let output = tokio::time::timeout(PATIENCE, command.arg("--").args(words).output()).await;
        let output = output.map_err(|error| failure(&error))?.map_err(|error| failure(&error))?;
        let answer = serde_json::from_slice::<Value>(&output.stdout).ok().filter(|_| output.status.success());
        let answer = answer.filter(|answer| answer["matchedRules"].is_array());
        let answer = answer.ok_or_else(|| failure(&String::from_utf8_lossy(&output.stderr)))?;
        let Some(decision) = answer["decision"].as_str().filter(|&decision| decision != "allow") else { return Ok(()) };
        let matched = answer["matchedRules"].as_array().into_iter().flatten().map(|rule| &rule["prefixRuleMatch"]);
        let why = matched.filter(|rule| rule["decision"] == decision).find_map(|rule| rule["justification"].as_str());
        Err(objection(words, decision, why))
    }
}

fn objection(words: &[String], decision: &str, justification: Option<&str>) -> String {
    let command = shell_words::join(words);
    let why = justification.map(|why| format!(": {why}")).unwrap_or_default();
    if decision == "prompt" {
        format!("Codex's own rules want the user's approval for `{command}`, which only its own shell can ask for{why}")
    } else {
        format!("Codex's own rules forbid `{command}`{why}")
    }
}

/// A file tool is held to the rules for the commands that it stands for.
fn commands(task: &Task) -> Vec<Vec<String>> {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    match task {
        Task::Run { command, .. } => {
            let Outline { mut commands, elaborate } = Outline::of(command, Dialect::Bash);
            // Codex matches text that is not plain as one call of the shell.
            commands.extend(elaborate.then(|| words(&["/bin/bash", "-lc", command])));
            commands
        }
        Task::Delete { path, recursive: false } => vec![words(&["rm", path])],
        Task::Delete { path, recursive: true } => vec![words(&["rm", "-r", path]), words(&["rm", "-rf", path])],
        Task::Move { from, to } => vec![words(&["mv", from, to])],
        Task::Write { .. } => Vec::new(),
    }
}

fn prefix(words: Vec<String>) -> Vec<String> {
    let mut bytes = 0;
    let fits = |word: &String| {
        bytes += word.len() + 1;
        bytes <= MAX_PREFIX_BYTES
    };
    words.into_iter().take_while(fits).collect()
}

/// An administrator's rules. `codex execpolicy` does not read this form, and they can only forbid or ask.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    rules: RequiredRules,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequiredRules {
    prefix_rules: Vec<RequiredRule>,
}

#[derive(Deserialize)]
struct RequiredRule {
    pattern: Vec<Token>,
    decision: String,
    justification: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Token {
    token: Option<String>,
    any_of: Vec<String>,
}

impl Requirements {
    fn read(path: &Path) -> Result<Vec<RequiredRule>, String> {
        let read = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => Err(error.to_string()),
            Ok(text) => toml::from_str::<Self>(&text).map_err(|error| error.to_string()),
        };
        read.map(|all| all.rules.prefix_rules).map_err(|cause| format!("{} cannot be read: {cause}", path.display()))
    }
}

impl RequiredRule {
    fn matches(&self, words: &[String]) -> bool {
        let accepts = |(at, (token, word)): (usize, (&Token, &String))| {
            let is_program = |wanted: &String| at == 0 && Path::new(word).file_name() == Some(wanted.as_ref());
            token.token.iter().chain(&token.any_of).any(|wanted| wanted == word || is_program(wanted))
        };
        self.pattern.len() <= words.len() && self.pattern.iter().zip(words).enumerate().all(accepts)
    }
}

#[cfg(test)]
mod tests {
    use super::Requirements;

    #[test]
    fn an_administrators_rule_matches_by_prefix() {
        let text = r#"
            allowed_sandbox_modes = ["read-only"]
            [rules]
            prefix_rules = [{ pattern = [{ token = "git" }, { any_of = ["push", "commit"] }], decision = "prompt" }]
        "#;
        let rule = &toml::from_str::<Requirements>(text).unwrap().rules.prefix_rules[0];
        let matches = |command| rule.matches(&shell_words::split(command).unwrap());
        assert_eq!(
            ["git push origin", "/usr/bin/git commit", "git", "git log"].map(matches),
            [true, true, false, false]
        );
    }
}
