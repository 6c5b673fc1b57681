//! The workspace's files, by which a path in a sentence is told from a word, and a bare name is placed.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use groundstop_policies::{BUILT_IN, PathSet};

/// How many entries are listed, nearest the top first. Outside a repository the workspace may be a whole home.
const MAX_LISTED: usize = 300_000;
const MAX_LISTED_WITHOUT_GIT: usize = 5_000;

pub struct Tree {
    root: PathBuf,
    files: BTreeSet<String>,
    /// Files and folders, by their last name in lower case.
    by_name: OnceCell<HashMap<String, BTreeSet<String>>>,
    /// The repository has more entries than were listed.
    pub is_cut: bool,
    /// No entry was left out for the limit, in a repository or not.
    pub is_whole: bool,
}

impl Tree {
    /// `files` are relative to `root`. Whatever is on the disk under `root` is taken to exist too.
    pub fn new(root: &Path, files: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let files = files.into_iter().map(|file| file.as_ref().to_owned()).collect();
        Self { root: root.to_owned(), files, by_name: OnceCell::new(), is_cut: false, is_whole: true }
    }

    /// The files under `root` as they are now, without what tools have built or installed, and other working trees.
    pub fn read(root: &Path) -> Self {
        let names = &BUILT_IN.files;
        let skipped = names.disposable.iter().chain(&*names.build_output).filter(|name| name.ends_with('/'));
        let skipped = PathSet::of(skipped.map(|name| &**name).chain([".git", "worktrees", ".worktrees"]));
        let is_repository = root.join(".git").exists();
        let mut left = if is_repository { MAX_LISTED } else { MAX_LISTED_WITHOUT_GIT };
        let (mut files, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
        while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
            let entries: Vec<_> = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().take(left).collect();
            left -= entries.len();
            let named = entries.iter().filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)));
            let named: Vec<_> = named.collect();
            if !folder.is_empty() && named.iter().any(|(name, _)| names.disposable_markers.iter().any(|it| it == name))
            {
                continue;
            }
            for (name, entry) in named {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.push(format!("{folder}{name}"));
                } else if !skipped.contains(&name) {
                    folders.push_back(format!("{folder}{name}/"));
                }
            }
        }
        let files = files.into_iter().collect();
        Self {
            root: root.to_owned(),
            files,
            by_name: OnceCell::new(),
            is_cut: is_repository && left == 0,
            is_whole: left > 0,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = &String> {
        let start = format!("{folder}/");
        self.files.range(start.clone()..).take_while(move |file| file.starts_with(&start))
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        self.below(path).next().is_some() || self.root.join(path).is_dir()
    }

    /// The files that `pattern` covers.
    pub(super) fn entries_of(&self, pattern: &str) -> Vec<String> {
        if !pattern.contains('*') {
            return self.below(pattern).cloned().collect();
        }
        let set = PathSet::of([pattern]);
        self.files.iter().filter(|file| set.contains(file)).cloned().collect()
    }

    /// `path` as the workspace spells it, if it is there in any letter case.
    pub(super) fn find(&self, path: &str) -> Option<String> {
        let is_listed = self.files.contains(path) || self.below(path).next().is_some();
        let in_any_case = || self.ending_in(path).find(|found| found.len() == path.len()).map(str::to_owned);
        let on_disk = || self.root.join(path).symlink_metadata().is_ok().then(|| path.to_owned());
        is_listed.then(|| path.to_owned()).or_else(in_any_case).or_else(on_disk)
    }

    /// The paths whose last names are `tail`, in any letter case.
    pub(super) fn ending_in(&self, tail: &str) -> impl Iterator<Item = &str> {
        let tail = format!("/{}", tail.to_lowercase());
        let namesakes = self.by_name().get(tail.rsplit('/').next().unwrap_or_default()).into_iter().flatten();
        namesakes.map(String::as_str).filter(move |path| format!("/{}", path.to_lowercase()).ends_with(&tail))
    }

    fn by_name(&self) -> &HashMap<String, BTreeSet<String>> {
        self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, BTreeSet<_>>::new();
            for mut path in self.files() {
                loop {
                    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
                    if !by_name.entry(name.to_lowercase()).or_default().insert(path.to_owned()) || folder.is_empty() {
                        break;
                    }
                    path = folder;
                }
            }
            by_name
        })
    }
}
