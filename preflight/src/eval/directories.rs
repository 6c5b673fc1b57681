//! `cd`, `pushd` and `popd`.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::variables::{CWD, DIRECTORY_STACK};
use super::{End, Flow, Run, State, Status, Value};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::file_name;
use crate::text;

impl Run<'_> {
    pub(super) fn cd(&mut self, mut state: State, args: &[Arg]) -> Flow {
        let options = args.iter().take_while(|arg| arg.text.len() > 1 && arg.text.starts_with('-')).count();
        let physical = state.options.has("physical") || args[..options].iter().any(|arg| arg.text.contains('P'));
        let target = match &args[options..] {
            [] => self.value(&mut state, "HOME").first().map(str::to_owned),
            [only] if only.text == "-" => self.value(&mut state, "OLDPWD").first().map(str::to_owned),
            [only] => Some(only.text.clone()),
            _ => None,
        };
        match target {
            Some(target) => self.enter(state, &target, physical),
            None => Flow::next(state, Status::Failure),
        }
    }

    pub(super) fn pushd(&mut self, mut state: State, args: &[Arg]) -> Flow {
        let mut stack = self.value(&mut state, DIRECTORY_STACK).items();
        let target = match args.iter().find(|arg| arg.text != "--") {
            Some(arg) if arg.text.starts_with(['+', '-']) => Some(text::unknown()),
            Some(arg) => Some(arg.text.clone()),
            None => stack.pop(),
        };
        stack.push(self.pwd(&mut state));
        self.enter_with_stack(state, target, stack)
    }

    pub(super) fn popd(&mut self, mut state: State, args: &[Arg]) -> Flow {
        let mut stack = self.value(&mut state, DIRECTORY_STACK).items();
        let target = if args.is_empty() { stack.pop() } else { Some(text::unknown()) };
        self.enter_with_stack(state, target, stack)
    }

    fn enter_with_stack(&mut self, state: State, target: Option<String>, stack: Vec<String>) -> Flow {
        let Some(target) = target else { return Flow::next(state, Status::Failure) };
        self.enter(state, &target, false).each(|state| {
            if state.status == Status::Success {
                state.variables.set(DIRECTORY_STACK, Value::list(stack.clone()));
                state.output.push(&text::unknown());
            }
        })
    }

    /// The working directory by the name that it was entered under.
    pub fn pwd(&mut self, state: &mut State) -> String {
        let cwd = self.cwd(state);
        let names = state.variables.alternatives("PWD", self.context.environment);
        let is_alias = |name: &&str| {
            **name == cwd
                || name.starts_with('/') && state.disk.resolve(Path::new("/"), name, true) == Some(PathBuf::from(&cwd))
        };
        names.iter().filter_map(|binding| binding.value.first()).find(is_alias).unwrap_or(&cwd).to_owned()
    }

    /// Changes directory. Where that may fail, the flow has both outcomes.
    pub fn enter(&mut self, mut state: State, target: &str, physical: bool) -> Flow {
        // It stays put. Whether that is a failure depends on `-P` and on the shell's version.
        if target.is_empty() {
            return Flow::next(state, Status::Either);
        }
        let before = self.pwd(&mut state);
        let target = self.in_cdpath(&mut state, target).unwrap_or_else(|| target.to_owned());
        let absolute = if target.starts_with(|c| c == '/' || text::is_open(c)) {
            target.clone()
        } else {
            format!("{before}/{target}")
        };
        let (mut logical, mut resolved, mut exists) = (absolute.clone(), absolute.clone(), None);
        if text::is_definite(&absolute) {
            // `cd link/..` goes by the name, not by the link, unless told otherwise.
            logical = Path::new(&absolute).clean().to_string_lossy().into_owned();
            let by_name = self
                .locate(&mut state, &logical, true)
                .filter(|path| !physical && (state.disk.is_dir(path) || !target.contains("..")));
            let Some(path) = by_name.clone().or_else(|| self.locate(&mut state, &target, true)) else {
                return Flow::next(state, Status::Failure);
            };
            let is_other = matches!(state.disk.kind(&path), Some(Kind::File | Kind::Special));
            let passes_nothing = target.match_indices("/..").any(|(at, _)| {
                at > 0
                    && self
                        .locate(&mut state, &target[..at], true)
                        .is_none_or(|on_the_way| !state.disk.is_dir(&on_the_way))
            });
            exists = if is_other {
                Some(false)
            } else {
                state.disk.exists(&path).filter(|&exists| !(exists && passes_nothing))
            };
            // What follows was written for a folder that is there, so it is judged even if the folder is not.
            exists = exists.filter(|&exists| exists || is_other || self.source.followed);
            resolved = file_name::as_text(path);
            if by_name.is_none() {
                logical.clone_from(&resolved);
            }
        }
        let mut flow = if exists == Some(true) { Flow::default() } else { Flow::next(state.clone(), Status::Failure) };
        if exists != Some(false) {
            if exists.is_none() && text::is_definite(&resolved) {
                state.disk.assume_folder(&file_name::as_path(&resolved));
            }
            state.variables.set(CWD, Value::scalar(resolved));
            state.variables.export("OLDPWD", &before);
            state.variables.export("PWD", &logical);
            flow.add(End::Next, state.with_status(Status::Success));
        }
        flow
    }

    fn in_cdpath(&mut self, state: &mut State, target: &str) -> Option<String> {
        if target.starts_with(['/', '.']) {
            return None;
        }
        let cdpath = self.value(state, "CDPATH");
        let candidates = cdpath
            .first()?
            .split(':')
            .map(|folder| if folder.is_empty() { target.to_owned() } else { format!("{folder}/{target}") });
        candidates
            .into_iter()
            .find(|candidate| self.locate(state, candidate, true).is_some_and(|path| state.disk.is_dir(&path)))
    }
}
