//! Deleting and writing files: each reports its effect, then lays the change over the disk.

use std::path::{Path, PathBuf};

use super::{Run, State, Targets};
use crate::arg::Arg;
use crate::disk::{Disk, Entry, Kind, Origin};
use crate::effect::{Effect, Scope};
use crate::judge::Writer;
use crate::{EffectKind, text};

/// Each append copies the text so far. Past this many bytes it is no longer kept.
const MAX_APPENDED_TO: usize = 32 << 10;

/// How a file is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Overwrite,
    Append,
    Edit,
}

impl Run<'_> {
    /// Deletes what `arg` names, a folder only if `recursive`. Whether something was there, if that can be told.
    pub fn delete(&mut self, state: &mut State, arg: &Arg, recursive: bool) -> Option<bool> {
        match self.targets(state, arg, false, EffectKind::Delete) {
            Targets::One(path) => {
                if state.disk.is_dir(&path) && !recursive
                    || arg.text.ends_with('/') && state.disk.kind(&path) == Some(Kind::File)
                {
                    return Some(false);
                }
                let existed = state.disk.exists(&path);
                self.delete_path(state, &path, arg);
                existed.filter(|_| state.disk.kind(&path).is_none())
            }
            Targets::Among { paths, .. } => {
                let is_whole = arg.file_name().chars().all(text::is_hole);
                for path in paths
                    .iter()
                    .filter(|path| recursive || arg.text.contains(text::BELOW) || !state.disk.is_dir(path))
                    .collect::<Vec<_>>()
                {
                    let scope = if is_whole { Scope::WholeFolder } else { Scope::Swept };
                    self.emit(&state.disk, Effect::Delete { path, scope }, &arg.spelling);
                    state.disk.doubt(path);
                }
                None
            }
            Targets::None => arg.text.is_empty().then_some(false),
        }
    }

    /// Deletes the resolved `path`, for which `arg` is to blame.
    pub fn delete_path(&mut self, state: &mut State, path: &Path, arg: &Arg) {
        match self.lasting_copy(&state.disk, path) {
            Some((copy, entry)) => {
                self.emit(&state.disk, Effect::Move { from: path, to: &copy }, &arg.spelling);
                self.predict(path.to_owned(), EffectKind::Delete);
                state.disk.set(&copy, Some(Entry { origin: Origin::Real(path.to_owned()), ..entry }));
            }
            None => self.emit(&state.disk, Effect::Delete { path, scope: arg.scope }, &arg.spelling),
        }
        if state.disk.kind(path).is_none() {
            return;
        }
        // `rm` refuses `.` and `..`, and only empties a folder that it reached through a link.
        let named = self.locate(state, arg.text.trim_end_matches('/'), false);
        if named.as_deref() == Some(path) && matches!(arg.file_name(), "." | "..") {
            state.disk.doubt(path);
        } else if named.is_some_and(|link| state.disk.kind(&link) == Some(Kind::Link) && link != path)
            && state.disk.is_dir(path)
            && self.locate(state, &arg.text, true).as_deref() == Some(path)
        {
            state.disk.set(path, Some(Entry::new(Kind::Dir, None)));
        } else {
            state.disk.set(path, None);
        }
    }

    /// A whole copy that the command has made of `path`, somewhere that is not cleaned without thought.
    fn lasting_copy(&self, disk: &Disk, path: &Path) -> Option<(PathBuf, Entry)> {
        let copy = disk.copy_of(path).filter(|copy| !copy.starts_with(path) && self.visit.is_none())?;
        let is_whole = disk.entry(path)?.origin == Origin::Real(path.to_owned())
            && [path, &copy].iter().all(|folder| disk.changes_below(folder).next().is_none());
        let entry = disk.entry(&copy).filter(|entry| is_whole && Some(entry.kind) == disk.kind(path))?;
        (!self.judge.is_expendable_place(disk, &copy)).then_some((copy, entry))
    }

    /// Writes `content` to the file that `arg` names, through a final link. Returns its path if it is one file.
    pub fn write(&mut self, state: &mut State, arg: &Arg, how: Write, content: &str) -> Option<PathBuf> {
        let kind = if how == Write::Overwrite { EffectKind::Overwrite } else { EffectKind::Edit };
        match self.targets(state, arg, true, kind) {
            Targets::One(path) => return self.write_path(state, &path, arg, how, content).then_some(path),
            Targets::Among { folder, paths } => {
                self.emit(&state.disk, Effect::Create { path: &folder.join(text::FRESH.to_string()) }, &arg.spelling);
                for path in &paths {
                    let effect = if how == Write::Overwrite {
                        Effect::Overwrite { path, scope: arg.scope }
                    } else {
                        Effect::Edit { path, append: how == Write::Append }
                    };
                    self.emit(&state.disk, effect, &arg.spelling);
                }
                state.disk.may_have_more = true;
            }
            Targets::None => state.disk.may_have_more = true,
        }
        None
    }

    /// As [`Self::write`], for a resolved path. False if it cannot be written as a file.
    pub fn write_path(&mut self, state: &mut State, path: &Path, arg: &Arg, how: Write, content: &str) -> bool {
        if path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") || is_shown(path) {
            self.expose(state, content);
        }
        if path == Path::new("/dev/null") || is_shown(path) {
            return false;
        }
        let before = state.disk.entry(path);
        match &before {
            Some(entry) if entry.kind == Kind::Dir => return false,
            None if how == Write::Edit && !self.is_looking_back() => return false,
            None => self.emit(&state.disk, Effect::Create { path }, &arg.spelling),
            Some(_) if how == Write::Overwrite => self.overwrite_path(state, path, arg),
            Some(_) => self.emit(&state.disk, Effect::Edit { path, append: how == Write::Append }, &arg.spelling),
        }
        if before.as_ref().is_some_and(|entry| entry.kind != Kind::File)
            || !path.parent().is_some_and(|folder| state.disk.is_dir(folder) || state.disk.may_have_more)
        {
            return false;
        }
        let origin = before.filter(|_| how != Write::Overwrite).map_or(Origin::New, |entry| entry.origin);
        let start = if how == Write::Append && state.disk.kind(path).is_some() {
            self.content(state, path)
        } else {
            String::new()
        };
        let start = if start.len() > MAX_APPENDED_TO { text::derived_from(&start) } else { start };
        state.disk.set(path, Some(Entry { origin, ..Entry::new(Kind::File, Some(&start)) }));
        self.add_content(state, path, content);
        true
    }

    /// Reports that the file at `path` is replaced. If the command has made a copy, that is now the original.
    pub fn overwrite_path(&mut self, state: &mut State, path: &Path, arg: &Arg) {
        let backup = state
            .disk
            .copy_of(path)
            .filter(|_| state.disk.kind(path) == Some(Kind::File) && state.disk.is_in_place(path));
        match backup.and_then(|backup| Some((state.disk.entry(&backup)?, backup))) {
            Some((entry, backup)) => {
                self.emit(&state.disk, Effect::Move { from: path, to: &backup }, &arg.spelling);
                state.disk.set(&backup, Some(Entry { origin: Origin::Real(path.to_owned()), ..entry }));
            }
            None => self.emit(&state.disk, Effect::Overwrite { path, scope: arg.scope }, &arg.spelling),
        }
    }

    /// Adds to a file that the command has opened.
    pub fn add_content(&mut self, state: &mut State, path: &Path, content: &str) {
        let Some(mut entry) = state.disk.entry(path).filter(|entry| entry.kind == Kind::File && !content.is_empty())
        else {
            return;
        };
        if content.contains(text::SECRET) && self.judge.is_exposed_place(path) {
            self.expose(state, content);
        }
        let written = format!("{}{content}", entry.written.as_deref().unwrap_or_default());
        self.spend(written.len() / 2048);
        entry.written =
            Some(if written.len() > crate::MAX_COMMAND_BYTES { text::derived_from(&written) } else { written }.into());
        entry.made_from = self.recent_reads().into();
        state.disk.set(path, Some(entry));
    }

    /// Makes the folder `path` and any missing above it. False if it cannot be made.
    pub fn make_folders(&mut self, state: &mut State, path: &Path, arg: &Arg) -> bool {
        // Each level is looked up through all those above it.
        if !self.spend(path.components().count().pow(2) / 8) {
            return false;
        }
        let missing: Vec<_> = path
            .ancestors()
            .take_while(|folder| state.disk.kind(folder).is_none() || state.disk.is_doubtful(folder))
            .collect();
        let Some(top) = missing.last() else { return state.disk.is_dir(path) };
        if !top.parent().is_some_and(|parent| state.disk.is_dir(parent)) {
            return false;
        }
        // It may be made with sudo, or not at all.
        let is_certain = top.parent().is_some_and(|parent| state.disk.is_writable(parent));
        for folder in missing.iter().rev() {
            if state.disk.kind(folder).is_none() {
                self.written_by(Writer::Folders, |run| {
                    run.emit(&state.disk, Effect::Create { path: folder }, &arg.spelling)
                });
                state.disk.set(folder, Some(Entry::new(Kind::Dir, None)));
            }
            state.disk.assure(folder);
        }
        if !is_certain {
            state.disk.doubt(top);
        }
        true
    }
}

/// Whether what is written to `path` reaches the agent.
pub fn is_shown(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"].iter().any(|shown| path == Path::new(shown))
}
