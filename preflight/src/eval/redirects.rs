//! Redirections.

use std::path::{Path, PathBuf};

use super::changing::is_shown;
use super::expand::Expanded;
use super::streams::Output;
use super::{End, Flow, Input, Run, State, Status, Write};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::effect::Scope;
use crate::syntax::{Redirect, RedirectKind};
use crate::text;

/// Where a command's output comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printing {
    /// The command's own words.
    Literal,
    /// Substitutions, which are made before any file is opened.
    Substitutions,
    /// Perhaps files that it reads once it has started.
    Files,
}

/// What a command's redirections have done.
#[derive(Default)]
struct Opened {
    input: Option<Input>,
    /// Where standard output now goes, if that has changed.
    output: Option<Sink>,
    may_fail: bool,
}

enum Sink {
    File(PathBuf),
    Shown,
    Discarded,
}

impl Run<'_> {
    /// Evaluates `body` with `redirects` in force.
    pub(super) fn redirected(
        &mut self,
        mut state: State,
        redirects: &[Redirect],
        printing: Printing,
        body: impl FnOnce(&mut Self, State) -> Flow,
    ) -> Flow {
        if redirects.is_empty() {
            return body(self, state);
        }
        let Ok(opened) = self.open_all(&mut state, redirects, printing) else { return Flow::of(End::Exit, state) };
        let not_run = opened.may_fail.then(|| state.clone().with_status(Status::Failure));
        let input = opened.input.map(|input| std::mem::replace(&mut state.input, input));
        let output = opened.output.as_ref().map(|sink| std::mem::replace(&mut state.output, sink.output()));
        let mut flow = body(self, state).each(|state| {
            if let Some(Sink::File(path)) = &opened.output {
                self.add_content(state, path, &text::covering(&state.output.texts()));
            }
            state.input = input.clone().unwrap_or_else(|| state.input.clone());
            state.output = output.clone().unwrap_or_else(|| state.output.clone());
        });
        not_run.into_iter().for_each(|state| flow.add(End::Next, state));
        flow
    }

    /// `exec` with only redirections, which then stay in force.
    pub(super) fn redirect_for_good(&mut self, mut state: State, redirects: &[Redirect]) -> Flow {
        let Ok(opened) = self.open_all(&mut state, redirects, Printing::Files) else {
            return Flow::of(End::Exit, state);
        };
        state.input = opened.input.unwrap_or(state.input);
        if let Some(Sink::File(path)) = &opened.output {
            self.add_content(&mut state, path, &text::unknown());
        }
        if opened.output.is_some() && !state.output.is_captured() {
            state.output = Output::Shown;
        }
        Flow::next(state, Status::Success)
    }

    fn open_all(&mut self, state: &mut State, redirects: &[Redirect], printing: Printing) -> Expanded<Opened> {
        let mut opened = Opened::default();
        for redirect in redirects {
            if matches!(redirect.kind, RedirectKind::Document | RedirectKind::HereString) {
                let end = if redirect.kind == RedirectKind::HereString { "\n" } else { "" };
                let content = self.string(state, &redirect.target)? + end;
                opened.input = if redirect.fd.unwrap_or(0) == 0 { Some(Input::of([content])) } else { opened.input };
                continue;
            }
            let targets = self.words(state, std::slice::from_ref(&redirect.target))?;
            // bash refuses a target that is not one word. zsh writes to them all.
            opened.may_fail |= targets.len() != 1;
            for mut target in targets {
                if printing != Printing::Literal {
                    target.scope = Scope::Named;
                }
                self.open(state, redirect, target, printing, &mut opened);
            }
        }
        Ok(opened)
    }

    fn open(
        &mut self,
        state: &mut State,
        redirect: &Redirect,
        mut target: Arg,
        printing: Printing,
        opened: &mut Opened,
    ) {
        let is_descriptor = target.text.trim_end_matches('-').chars().all(|c| c.is_ascii_digit() || c == text::DIGITS);
        let how = match redirect.kind {
            RedirectKind::Read | RedirectKind::DuplicateInput => {
                let is_file = redirect.kind == RedirectKind::Read;
                opened.may_fail |= is_file
                    && self.locate(state, &target.text, true).and_then(|path| state.disk.exists(&path)) != Some(true);
                if redirect.fd.unwrap_or(0) == 0 {
                    opened.input =
                        Some(if is_file { Input::of([self.read(state, &target)]) } else { Input::unknown() });
                }
                return;
            }
            RedirectKind::DuplicateOutput if is_descriptor || redirect.fd.is_some_and(|fd| fd != 1) => {
                if redirect.fd.unwrap_or(1) == 1 && target.text != "1" {
                    opened.output = Some(if target.text == "-" { Sink::Discarded } else { Sink::Shown });
                }
                return;
            }
            RedirectKind::Append => Write::Append,
            RedirectKind::ReadWrite => Write::Edit,
            _ => Write::Overwrite,
        };
        let path = self.locate(state, &target.text, true);
        if redirect.kind == RedirectKind::Write
            && state.options.has("noclobber")
            && path.as_ref().is_some_and(|path| state.disk.kind(path) == Some(Kind::File))
        {
            opened.may_fail = true;
            return;
        }
        // No file can be opened by such a name.
        if target.text.ends_with('/') && path.is_some() {
            opened.may_fail = true;
            return;
        }
        let is_source = how == Write::Overwrite && path.as_ref().is_some_and(|path| self.has_read(path));
        // `sort f > f` empties f before sort reads it, which nobody means.
        target.scope = if is_source && printing == Printing::Files { Scope::OwnInput } else { target.scope };
        let how = if is_source && printing == Printing::Substitutions { Write::Edit } else { how };
        let is_output = redirect.fd.unwrap_or(i32::from(redirect.kind != RedirectKind::ReadWrite)) == 1;
        let written = self.write(
            state,
            &target,
            how,
            &if is_output && how != Write::Edit { String::new() } else { text::unknown() },
        );
        let is_device = path.as_ref().is_some_and(|path| path.starts_with("/dev"));
        opened.may_fail |= !is_device
            && written.as_deref().and_then(Path::parent).is_none_or(|folder| state.disk.exists(folder) != Some(true));
        if is_output && path.as_deref() != Some(Path::new("/dev/stdout")) {
            let is_sent =
                |path: &PathBuf| is_shown(path) || path.starts_with("/dev/tcp") || path.starts_with("/dev/udp");
            opened.output = Some(
                written
                    .map_or(if path.as_ref().is_none_or(is_sent) { Sink::Shown } else { Sink::Discarded }, Sink::File),
            );
        }
    }
}

impl Sink {
    fn output(&self) -> Output {
        match self {
            Self::File(_) => Output::capture(),
            Self::Shown => Output::Shown,
            Self::Discarded => Output::Discarded,
        }
    }
}
