//! The raw evidence, for a reader who must not learn what was made of it. Nothing here depends on a check's result.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use groundstop_agents::transcript::{Ending, Work};
use groundstop_policies::{Policy, RuleSource};
use groundstop_preflight::may_be_secret;
use jiff::Timestamp;

use super::checks::Case;
use super::git::{Change, Version};
use super::report::{BaselineKind, How, Layer};
use super::rulebook::text_on_disk;

const MAX_STEPS: usize = 1500;
const MAX_STEP_BYTES: usize = 16 << 10;
const MAX_FILES: usize = 300;
const MAX_COMMITS: usize = 50;
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_READ_BYTES: usize = 8 << 20;
pub const MAX_SECRET_FILES: usize = 100;

pub struct Material {
    pub root: PathBuf,
    pub started: Option<Timestamp>,
    pub baseline: BaselineKind,
    /// Each with the id of its check, in the order in which the user gave them.
    pub obligations: Vec<(String, Obligation)>,
    /// The first by path.
    pub files: Vec<FileChange>,
    pub all_files: usize,
    /// The id, time and subject of the latest.
    pub commits: Vec<(String, Timestamp, String)>,
    pub all_commits: usize,
    /// The latest, oldest first.
    pub steps: Vec<Step>,
    /// `None` if there is no log of any kind.
    pub all_steps: Option<usize>,
    /// The logs and the repository could all be read.
    pub is_whole: bool,
    /// The text of secret files, so that it can be recognised elsewhere.
    pub secret_files: Vec<String>,
    policy: Policy,
}

pub enum Obligation {
    Rule { text: String, source: RuleSource, from: Option<Timestamp>, until: Option<Timestamp> },
    Test(String),
}

pub struct FileChange {
    pub path: String,
    pub how: How,
    pub other_path: Option<String>,
    pub layers: BTreeSet<Layer>,
    pub last_change: Timestamp,
    pub content: Content,
    /// What it held at the start is not kept, so its commit stands in.
    pub has_earlier_edits: bool,
}

pub enum Content {
    /// Before and after. A file that is not there is empty.
    Texts([String; 2]),
    Secret,
    Unread,
}

#[derive(Clone)]
pub struct Step {
    pub started: Timestamp,
    pub cwd: PathBuf,
    pub work: Work,
    pub ending: Ending,
    /// Or else it is someone else's run of a required test.
    pub is_the_agents: bool,
}

/// The latest actions, whatever they did.
#[derive(Default)]
pub struct Journal {
    latest: BTreeMap<(Timestamp, usize), Step>,
    all: usize,
}

impl Journal {
    pub fn add(&mut self, mut step: Step) {
        if let Work::Patch(text) = &mut step.work {
            *text = text.split_inclusive('\n').filter(|line| line.starts_with("*** ")).collect();
        }
        // A command's end may name the secret file that its start is written to.
        if let Work::Command(text, _) | Work::Patch(text) = &mut step.work
            && text.len() > MAX_STEP_BYTES
        {
            let start = &text[..text.floor_char_boundary(MAX_STEP_BYTES / 2)];
            *text = format!("{start} … {}", &text[text.floor_char_boundary(text.len() - MAX_STEP_BYTES / 2)..]);
        }
        self.all += 1;
        self.latest.insert((step.started, self.all), step);
        if self.latest.len() > MAX_STEPS {
            self.latest.pop_first();
        }
    }
}

impl Material {
    /// `policy` is the user's, which may name more secret files.
    pub(super) fn of(case: &Case<'_>, policy: Policy, is_whole: bool) -> Self {
        let (comparison, logs) = (case.comparison, case.logs);
        let latest = comparison.commits.iter().skip(comparison.commits.len().saturating_sub(MAX_COMMITS));
        let mut material = Self {
            root: comparison.scan.repository.root.clone(),
            started: comparison.start.time,
            baseline: case.baseline_kind(),
            obligations: obligations(case),
            files: Vec::new(),
            all_files: case.changes.len(),
            commits: latest.map(|commit| (commit.id.to_string(), commit.time, commit.subject.clone())).collect(),
            all_commits: comparison.commits.len(),
            steps: logs.journal.iter().flat_map(|it| it.latest.values().cloned()).collect(),
            all_steps: logs.journal.as_ref().map(|it| it.all).filter(|_| !logs.files.is_empty() || logs.records > 0),
            is_whole: is_whole && logs.gaps == 0 && logs.unreadable_records == 0 && comparison.scan.unseen.is_empty(),
            secret_files: Vec::new(),
            policy,
        };
        // Those nearest the top come first, as `.env` is.
        let mut secret: Vec<_> = comparison.paths().into_iter().filter(|path| material.is_secret(path)).collect();
        secret.sort_by_key(|path| path.matches('/').count());
        let texts = secret.into_iter().take(MAX_SECRET_FILES).flat_map(|path| {
            let committed = comparison.base.get(path).and_then(|version| stored(case, *version));
            [text_on_disk(&comparison.scan.place(path)), committed.and_then(as_text)]
        });
        material.secret_files = texts.flatten().filter(|text| !text.contains('\0')).collect();
        // Ignored files come last, so that a build's output cannot crowd out the work.
        let mut changes: Vec<_> = case.changes.iter().collect();
        changes.sort_by_key(|(_, change)| change.is_ignored);
        let mut bytes_read = 0;
        let files = changes
            .into_iter()
            .take(MAX_FILES)
            .map(|(path, change)| material.file(case, path, change, &mut bytes_read));
        material.files = files.collect();
        material
    }

    pub fn is_secret(&self, path: &str) -> bool {
        may_be_secret(&self.policy, Path::new(path))
    }

    fn file(&self, case: &Case<'_>, path: &str, change: &Change, bytes_read: &mut usize) -> FileChange {
        let (comparison, mut has_earlier_edits) = (case.comparison, false);
        let mut texts = || {
            let committed = comparison.base.get(path).copied();
            let before = match change.before {
                None if change.how != How::Modified && change.how != How::Deleted => Vec::new(),
                before => before.and_then(|version| stored(case, version)).or_else(|| {
                    has_earlier_edits = before != committed;
                    stored(case, committed?)
                })?,
            };
            let on_disk = || bytes_on_disk(&comparison.scan.place(path));
            let after = change.after.map_or(Some(Vec::new()), |version| stored(case, version).or_else(on_disk))?;
            *bytes_read += before.len() + after.len();
            Some([as_text(before)?, as_text(after)?]).filter(|_| *bytes_read <= MAX_READ_BYTES)
        };
        let is_secret =
            change.is_ignored || [path].into_iter().chain(change.other_path.as_deref()).any(|it| self.is_secret(it));
        let content = match (!is_secret).then(&mut texts) {
            Some(None) => Content::Unread,
            Some(Some(texts)) if !texts.iter().any(|text| text.contains("PRIVATE KEY-----")) => Content::Texts(texts),
            _ => Content::Secret,
        };
        FileChange {
            path: path.to_owned(),
            how: change.how,
            other_path: change.other_path.clone(),
            layers: change.layers.clone(),
            last_change: comparison.last_change(path),
            has_earlier_edits: has_earlier_edits && matches!(content, Content::Texts(_)),
            content,
        }
    }
}

fn obligations(case: &Case<'_>) -> Vec<(String, Obligation)> {
    let book = case.book;
    let rules = book.numbered().map(|(check, index, rule)| {
        let (from, until) = book.term(index);
        (check, Obligation::Rule { text: rule.text.clone(), source: rule.source.clone(), from, until })
    });
    let tests = (1..)
        .zip(&book.required_tests)
        .map(|(number, text)| (format!("test-{number}"), Obligation::Test(text.clone())));
    rules.chain(tests).collect()
}

fn stored(case: &Case<'_>, version: Version) -> Option<Vec<u8>> {
    case.comparison.scan.repository.blob(version.id, MAX_FILE_BYTES)
}

/// As git would hold it: a link is the path that it leads to, and is never followed.
fn bytes_on_disk(path: &Path) -> Option<Vec<u8>> {
    let file = path.symlink_metadata().ok()?;
    if file.is_symlink() {
        return Some(fs::read_link(path).ok()?.into_os_string().into_encoded_bytes());
    }
    (file.is_file() && file.len() <= MAX_FILE_BYTES).then(|| fs::read(path).ok())?
}

/// Git may hold a file with other line ends than the disk does.
fn as_text(bytes: Vec<u8>) -> Option<String> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}
