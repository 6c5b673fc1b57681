//! Reading files, and noticing secrets among them.

use std::path::Path;

use super::{Run, State};
use crate::arg::Arg;
use crate::text;

impl Run<'_> {
    /// The text of the file that `arg` names. It is a hole where it is secret, unknown or not worth reading yet.
    pub fn read(&mut self, state: &mut State, arg: &Arg) -> String {
        if matches!(arg.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0") {
            return self.take_input(state).unwrap_or_else(text::unknown);
        }
        let Some(path) = self.locate(state, &arg.text, true) else {
            // Any file in a folder of credentials may be a secret.
            let absolute = self.absolute(state, &arg.text);
            let folder = absolute[..absolute.find(text::is_hole).unwrap_or(0)]
                .rsplit_once('/')
                .map(|(folder, _)| arg.with(folder));
            return folder.and_then(|folder| self.secret_under(state, &folder, false)).unwrap_or_else(text::unknown);
        };
        if path == Path::new("/dev/null") || state.disk.exists(&path) == Some(false) {
            return String::new();
        }
        self.reads.push(path.clone());
        if self.is_secret(state, &path, arg) { text::SECRET.to_string() } else { self.content(state, &path) }
    }

    /// The last few files that the current statement has read.
    pub(super) fn recent_reads(&self) -> &[std::path::PathBuf] {
        const KEPT: usize = 16;
        &self.reads[self.reads_from.max(self.reads.len().saturating_sub(KEPT))..]
    }

    /// The file that the current statement has read, if it has read just one.
    pub fn only_file_read(&self) -> Option<std::path::PathBuf> {
        self.recent_reads().first().filter(|_| self.recent_reads().len() == 1).cloned()
    }

    /// Whether the current statement has read the file at `path`.
    pub fn has_read(&self, path: &Path) -> bool {
        self.recent_reads().iter().any(|read| read == path)
    }

    fn is_secret(&mut self, state: &mut State, path: &Path, arg: &Arg) -> bool {
        let spelt = self.absolute(state, &arg.text);
        let is_secret = self.judge.is_secret(&state.disk, path, Path::new(&spelt));
        if is_secret {
            self.secret = Some((path.to_owned(), arg.spelling.clone()));
        }
        is_secret
    }

    pub(super) fn content(&mut self, state: &State, path: &Path) -> String {
        let Some(entry) = state.disk.entry(path) else { return text::unknown() };
        let read = || self.wants_detail().then(|| state.disk.read(path)).flatten();
        entry
            .written
            .or_else(read)
            .filter(|content| !content.contains(text::INVALID))
            .map_or_else(text::unknown, |content| content.to_string())
    }

    /// A secret hole, if the folder that `arg` names has a secret in it. Unless `thorough`, only a folder that is
    /// itself among the credentials counts.
    pub fn secret_under(&mut self, state: &mut State, arg: &Arg, thorough: bool) -> Option<String> {
        let folder = self.locate(state, &arg.text, true).filter(|folder| state.disk.is_dir(folder))?;
        let spelt = self.absolute(state, &arg.text);
        (thorough || self.judge.is_credentials_folder(&folder, Path::new(&spelt))).then_some(())?;
        self.secret = Some((self.judge.secret_in(&state.disk, &folder)?, arg.spelling.clone()));
        Some(text::SECRET.to_string())
    }

    /// A secret hole, if `arg` names a secret or a folder with one anywhere in it.
    pub fn secret_at(&mut self, state: &mut State, arg: &Arg) -> Option<String> {
        let Some(path) = self.locate(state, &arg.text, true) else {
            return Some(self.read(state, arg)).filter(|text| text.contains(text::SECRET));
        };
        if state.disk.is_dir(&path) {
            return self.secret_under(state, arg, true);
        }
        let is_written = state
            .disk
            .entry(&path)
            .and_then(|entry| entry.written)
            .is_some_and(|content| content.contains(text::SECRET));
        (is_written || self.is_secret(state, &path, arg)).then(|| text::SECRET.to_string())
    }
}
