//! The policy's lists of file names.

use std::path::Path;

use groundstop_policies::{Policy, Texts};

use crate::pattern;

/// Whether the last name of `path` is one that, where git ignores it, a build or a tool leaves behind.
pub fn is_by_product(policy: &Policy, path: &str, is_dir: bool) -> bool {
    let (files, name) = (&policy.files, Name::of(Path::new(path), is_dir));
    [&files.disposable, &files.build_output, &files.ignored_output].into_iter().any(|list| name.is_in(list))
}

/// Whether `path` is named like a file of secrets, wherever it is and whether or not it is committed.
pub fn may_be_secret(policy: &Policy, path: &Path) -> bool {
    const ALSO: [&str; 4] = ["secrets", ".secrets", ".npmrc", ".htpasswd"];
    let name = Name::of(path, false);
    let is_source = name.lower_case.starts_with("id_") && path.extension().is_some_and(|it| it != "pem" && it != "key");
    let credentials = || policy.paths.credentials.iter().filter_map(|place| place.strip_prefix("~/")).chain(ALSO);
    name.is_in(&policy.files.precious)
        || name.is_in(&policy.files.keys) && !is_source
        || path.ancestors().any(|at| credentials().any(|place| at.ends_with(place)))
}

/// A file's or folder's name, ready to be looked up.
pub struct Name {
    lower_case: String,
    is_dir: bool,
}

impl Name {
    pub fn of(path: &Path, is_dir: bool) -> Self {
        Self { lower_case: path.file_name().unwrap_or_default().to_string_lossy().to_lowercase(), is_dir }
    }

    /// The last entry that matches decides, so a later layer can undo an exception.
    pub fn is_in(&self, list: &Texts) -> bool {
        let decides = |entry: &str| {
            let (listed, entry) = entry.strip_prefix('!').map_or((true, entry), |exception| (false, exception));
            let (is_dir, entry) = entry.strip_suffix('/').map_or((false, entry), |folder| (true, folder));
            (is_dir == self.is_dir && self.matches(entry)).then_some(listed)
        };
        list.iter().rev().find_map(|entry| decides(entry)).unwrap_or(false)
    }

    fn matches(&self, entry: &str) -> bool {
        // Most entries fail on their first or last character. This runs for every file of a large folder.
        let differs = |wanted: Option<&u8>, found: Option<&u8>| {
            wanted.is_some_and(|byte| {
                (byte.is_ascii_alphanumeric() || *byte == b'.') && Some(&byte.to_ascii_lowercase()) != found
            })
        };
        let (entry_bytes, name) = (entry.as_bytes(), self.lower_case.as_bytes());
        !differs(entry_bytes.first(), name.first())
            && !differs(entry_bytes.last(), name.last())
            && pattern::matches(&entry.to_lowercase(), &self.lower_case)
    }
}
