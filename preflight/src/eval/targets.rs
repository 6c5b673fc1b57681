//! From a word to the paths that it may name.

use std::path::{Path, PathBuf};

use super::variables::CWD;
use super::{Run, State};
use crate::arg::Arg;
use crate::disk::GlobOptions;
use crate::file_name;
use crate::{EffectKind, pattern, text};

/// What a word names.
pub enum Targets {
    One(PathBuf),
    /// It has holes, and may be any of these, or something new in the folder.
    Among {
        folder: PathBuf,
        paths: Vec<PathBuf>,
    },
    /// It names nothing, or cannot be resolved, which has been reported.
    None,
}

impl Run<'_> {
    /// The physical working directory. It may have holes.
    pub fn cwd(&mut self, state: &mut State) -> String {
        self.value(state, CWD).first().map_or_else(text::unknown, str::to_owned)
    }

    /// `text` as a path from the root, unresolved. It starts with a hole if its place is unknown.
    pub fn absolute(&mut self, state: &mut State, text: &str) -> String {
        if text.starts_with(|c| c == '/' || text::is_open(c)) {
            text.to_owned()
        } else {
            format!("{}/{text}", self.cwd(state).trim_end_matches('/'))
        }
    }

    /// The one path that `text` names, if it is known. For reading: nothing is reported.
    pub fn locate(&mut self, state: &mut State, text: &str, follow: bool) -> Option<PathBuf> {
        let cwd = if text.starts_with('/') && !text.contains("/self/cwd") { "/".to_owned() } else { self.cwd(state) };
        self.spend(1 + text.len() / 16);
        (text::is_definite(&cwd) && text::is_definite(text))
            .then(|| state.disk.resolve(&file_name::as_path(&cwd), text, follow))?
    }

    /// What `arg` names, as the target of an effect of this `kind`.
    pub fn targets(&mut self, state: &mut State, arg: &Arg, follow: bool, kind: EffectKind) -> Targets {
        if let Some(path) = self.locate(state, &arg.text, follow) {
            if file_name::may_be_garbled(&path) && state.disk.kind(&path).is_none() {
                self.uncertain("bad-input", kind, "a file's name is not UTF-8", &arg.spelling);
                return Targets::None;
            }
            return Targets::One(path);
        }
        let absolute = self.absolute(state, &arg.text);
        let hole = absolute.find(|c| text::is_hole(c) && c != text::FRESH);
        let Some(hole) = hole.filter(|_| !arg.text.is_empty() && !self.need_detail()) else { return Targets::None };
        let (folder, rest) = absolute.split_at(absolute[..hole].rfind('/').map_or(0, |slash| slash + 1));
        let is_adrift =
            folder.len() <= 1 && rest.starts_with(text::is_open) || rest.split('/').any(|name| name == "..");
        let folder = state.disk.resolve(Path::new("/"), folder, true).filter(|_| !is_adrift);
        if let Some(folder) = folder.as_ref().filter(|folder| state.disk.is_out_of_sight(folder)) {
            return Targets::One(folder.join(rest.replace(text::is_hole, "*")));
        }
        let paths = folder.as_ref().and_then(|folder| self.candidates(state, folder, rest, follow, kind));
        match folder.zip(paths) {
            // In code behind the command, a guess at what it might reach is no ground to block.
            Some((folder, _))
                if self.source.followed
                    && !self.judge.is_disposable_place(&folder)
                    && rest.starts_with(text::is_open) => {}
            Some((folder, paths)) => return Targets::Among { folder, paths },
            None => {}
        }
        let cause = if arg.text.starts_with(text::is_open) && arg.text.chars().count() == 1 { "" } else { &absolute };
        self.uncertain("unresolved-target", kind, cause, &arg.spelling);
        Targets::None
    }

    /// What is on the disk that `rest`, which has holes, could name in `folder`.
    fn candidates(
        &mut self,
        state: &State,
        folder: &Path,
        rest: &str,
        follow: bool,
        kind: EffectKind,
    ) -> Option<Vec<PathBuf>> {
        let destroys = matches!(kind, EffectKind::Delete | EffectKind::Overwrite | EffectKind::Move);
        if !destroys && rest.contains(|c| c == text::BELOW || text::is_open(c)) {
            return Some(vec![folder.to_owned()]);
        }
        let component = |name: &str| match name.rsplit_once(text::BELOW) {
            Some((_, suffix)) if !suffix.is_empty() => format!("**/*{}", pattern::escape(suffix)),
            _ if name.chars().all(text::is_open) && !name.is_empty() && !rest.trim_end_matches('/').ends_with(name) => {
                "**".to_owned()
            }
            _ => pattern::escape(name),
        };
        let pattern = rest.split('/').map(component).collect::<Vec<_>>().join("/");
        let options = GlobOptions { dot: true, star_star: true, ..GlobOptions::default() };
        let matches = state.disk.glob(folder, &pattern, options, &mut self.visited).ok()?;
        self.spend(matches.len());
        let paths = matches.iter().filter_map(|name| state.disk.resolve(folder, name, follow));
        Some(
            paths
                .filter(|path| kind != EffectKind::Overwrite || rest.ends_with(text::BELOW) || !state.disk.is_dir(path))
                .collect(),
        )
    }
}
