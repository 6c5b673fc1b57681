//! What an undo does, for people and for programs.

use std::fmt;
use std::fs;
use std::path::Path;
use std::time::Duration;

use groundstop_evidence::{Act, Content, Plan, Record, Step, redact};
use groundstop_preflight::file_name;
use groundstop_preflight::printable;
use schemars::JsonSchema;
use serde::Serialize;
use similar::TextDiff;

const MAX_DIFFED_BYTES: u64 = 1 << 20;
/// After this, a diff is right but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(500);
const COMMAND_WIDTH: usize = 80;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// Whether files were changed.
    pub done: bool,
    /// The undo's own record. Undoing that takes the undo back.
    pub id: Option<String>,
    /// Newest first.
    pub undoes: Vec<Undone>,
    pub changes: Vec<Change>,
    /// Git's index, where it is left as it is because something has been staged or committed since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Undone {
    pub id: String,
    /// Its first line, shortened.
    pub command: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    pub action: Action,
    pub path: String,
    /// Where a moved file or folder is now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// What is there now is not what the command left.
    pub newer_work: bool,
    /// From what is there to what would be, in a dry run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Why there is no diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Restore,
    Remove,
    MakeFolder,
    RemoveFolder,
    MoveBack,
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Restore => "restore",
            Self::Remove | Self::RemoveFolder => "remove",
            Self::MakeFolder => "make",
            Self::MoveBack => "move back",
        }
    }

    /// What follows the path, to show that it is a folder.
    pub fn slash(self) -> &'static str {
        if matches!(self, Self::MakeFolder | Self::RemoveFolder) { "/" } else { "" }
    }
}

impl Report {
    pub(super) fn of(records: &[Record], plan: &Plan) -> Self {
        let undone = |record: &Record| {
            let whole = record.command.trim();
            let start: String = whole.lines().next().unwrap_or_default().chars().take(COMMAND_WIDTH).collect();
            Undone { id: record.id.to_string(), command: if start == whole { start } else { start + "…" } }
        };
        let change = |step: &Step| {
            let (action, from) = match &step.act {
                Act::Restore(_) => (Action::Restore, None),
                Act::Remove => (Action::Remove, None),
                Act::MakeFolder { .. } => (Action::MakeFolder, None),
                Act::RemoveFolder => (Action::RemoveFolder, None),
                Act::MoveBack { from } => (Action::MoveBack, Some(file_name::displayed(from))),
            };
            let path = file_name::displayed(&step.path);
            Change { action, path, from, newer_work: step.loses_newer_work, diff: None, not_shown: None }
        };
        let (undoes, changes) = (records.iter().map(undone).collect(), plan.steps.iter().map(change).collect());
        let left = plan.outdated.iter().map(|path| path.display().to_string()).collect();
        Self { done: false, id: None, undoes, changes, left }
    }

    pub(super) fn add_diffs(&mut self, plan: &Plan, is_confidential: impl Fn(&Path) -> bool) {
        for (change, step) in self.changes.iter_mut().zip(&plan.steps) {
            let restored = match &step.act {
                Act::Restore(content) => Some(content),
                Act::Remove => None,
                _ => continue,
            };
            let names = step.displaces.iter().chain(&step.aliases).chain([&step.path]);
            let is_secret = names.into_iter().any(|name| is_confidential(name) || is_named_as_secret(name));
            let obstacle = plan.cut_short.contains(&step.path).then_some(CUT_SHORT).or(is_secret.then_some(SECRET));
            match obstacle.map_or_else(|| diff(step.displaces.as_deref(), restored), Err) {
                Ok(diff) => change.diff = Some(diff),
                Err(cause) => change.not_shown = Some(cause),
            }
        }
    }
}

const SECRET: &str = "it may hold secrets";
pub(super) const CUT_SHORT: &str = "content is lost, since the saved file was cut short after it was saved";

/// Such as `token`, `api-keys.json` or `clientSecret.txt`, but not `tokenizer.rs`.
fn is_named_as_secret(path: &Path) -> bool {
    const ENDINGS: [&str; 7] = ["token", "secret", "password", "passwd", "passphrase", "credential", "key"];
    /// Tools keep logins under these names, also in projects, and often in forms that redaction cannot know.
    const LOGINS: [&str; 13] = [
        "pgpass",
        "netrc",
        "pypirc",
        "dockercfg",
        "kubeconfig",
        "s3cfg",
        ".ovpn",
        "my.cnf",
        "auth.json",
        "vault-pass",
        "vault_pass",
        "wp-config.php",
        "local.settings.json",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphabetic()).map(|word| word.trim_end_matches('s'));
    words.any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending))) || LOGINS.iter().any(|it| name.contains(it))
}

fn diff(present: Option<&Path>, restored: Option<&Content>) -> Result<String, &'static str> {
    let link = |target: &Path| Ok(format!("a link to {}\n", target.display()));
    let now =
        present.map_or(Ok(String::new()), |path| fs::read_link(path).map_or_else(|_| text(path), |it| link(&it)))?;
    let then = match restored {
        Some(Content::File { kept, .. }) => text(kept)?,
        Some(Content::Link { target }) => link(target)?,
        None => String::new(),
    };
    // Whole files are searched: a hunk could show a secret without the name that gives it away.
    if redact(&now) != now || redact(&then) != then {
        return Err(SECRET);
    }
    Ok(TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&now, &then).unified_diff().to_string())
}

fn text(path: &Path) -> Result<String, &'static str> {
    match fs::symlink_metadata(path) {
        Ok(file) if file.len() > MAX_DIFFED_BYTES => Err("it is larger than 1 MiB"),
        Ok(file) if file.is_file() => {
            let bytes = fs::read(path).map_err(|_| "it cannot be read")?;
            String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or("it is not text")
        }
        _ => Err("it cannot be read"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for index in self.left.iter().map(|path| shell_words::quote(path)) {
            let how = format!("To put back the old one, undo the same id with `--force --path {}`.", printable(&index));
            writeln!(out, "Git's index is left as it is, since more has been staged or committed. {how}")?;
        }
        if self.changes.is_empty() {
            return writeln!(out, "Nothing to undo: the files are as they were, or it has been undone.");
        }
        for Undone { id, command } in &self.undoes {
            writeln!(out, "{} {id}: {}", if self.done { "Undid" } else { "Would undo" }, printable(command))?;
        }
        for Change { action, path, from, newer_work, diff, not_shown } in &self.changes {
            write!(out, "  {:9} {}{}", action.verb(), printable(path), action.slash())?;
            from.iter().try_for_each(|from| write!(out, " from {}", printable(from)))?;
            newer_work.then_some(()).iter().try_for_each(|()| write!(out, " (newer work)"))?;
            not_shown.iter().try_for_each(|cause| write!(out, " (not shown: {cause})"))?;
            writeln!(out)?;
            for line in diff.iter().flat_map(|diff| diff.split_terminator('\n')) {
                writeln!(out, "    {}", line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))?;
            }
        }
        Ok(())
    }
}
