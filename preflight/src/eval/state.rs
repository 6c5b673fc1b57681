//! What the shell knows at one point of a command, and the ways that a piece of it can end.

use std::rc::Rc;

use imbl::OrdMap;

use super::streams::{Input, Output};
use super::variables::{Alternatives, Variables};
use crate::Dialect;
use crate::arg::{Arg, Source};
use crate::disk::Disk;
use crate::syntax::Statement;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Success,
    Failure,
    Either,
}

impl Status {
    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Either }
    }

    /// The status of doing two things, both of which must succeed.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Failure, _) | (_, Self::Failure) => Self::Failure,
            _ => self.join(other),
        }
    }

    pub fn decided(self) -> Option<bool> {
        (self != Self::Either).then_some(self == Self::Success)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Success => Self::Failure,
            Self::Failure => Self::Success,
            Self::Either => Self::Either,
        }
    }
}

impl From<Option<bool>> for Status {
    fn from(succeeds: Option<bool>) -> Self {
        succeeds.map_or(Self::Either, |succeeds| if succeeds { Self::Success } else { Self::Failure })
    }
}

/// The options that are on, from `set -o`, `shopt` and `setopt`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Options(u32);

impl Options {
    /// Options that let less happen count only where they are on whichever way the command went.
    const RESTRAINING: [&str; 8] =
        ["errexit", "nounset", "noclobber", "noglob", "noexec", "pipefail", "allexport", "inheriterrexit"];
    const WIDENING: [&str; 8] =
        ["dotglob", "globstar", "nullglob", "nocaseglob", "physical", "expandaliases", "shwordsplit", "lastpipe"];

    fn bit(name: &str) -> u32 {
        let name = if name == "globdots" { "dotglob" } else { name };
        Self::RESTRAINING.iter().chain(&Self::WIDENING).position(|known| *known == name).map_or(0, |index| 1 << index)
    }

    pub fn has(self, name: &str) -> bool {
        self.0 != 0 && self.0 & Self::bit(name) != 0
    }

    pub fn set(&mut self, name: &str, on: bool) {
        let bit = Self::bit(&crate::shell_args::normal_option_name(name));
        self.0 = if on { self.0 | bit } else { self.0 & !bit };
    }

    fn join(self, other: Self) -> Self {
        let restraining = (1 << Self::RESTRAINING.len()) - 1;
        Self(self.0 & other.0 | (self.0 | other.0) & !restraining)
    }
}

#[derive(Debug, Clone)]
pub struct Function {
    pub body: Rc<Statement>,
    pub source: Rc<Source>,
}

/// Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct State {
    pub dialect: Dialect,
    pub variables: Variables,
    /// What the running function's locals hide.
    pub hidden: OrdMap<Rc<str>, Alternatives>,
    /// The definitions that each name may have. `None` is no function.
    pub functions: OrdMap<Rc<str>, Rc<[Option<Function>]>>,
    /// Each handler, with its signal.
    pub traps: Rc<Vec<(String, Arg)>>,
    pub options: Options,
    pub disk: Disk,
    pub input: Input,
    pub output: Output,
    /// Of the last command.
    pub status: Status,
}

impl State {
    /// A state that stands for both.
    pub fn join(&mut self, other: &Self) {
        self.variables.join(&other.variables);
        self.disk.join(&other.disk);
        self.input.join(&other.input);
        self.output.join(&other.output);
        self.options = self.options.join(other.options);
        self.status = self.status.join(other.status);
        if !self.hidden.ptr_eq(&other.hidden) {
            self.hidden = std::mem::take(&mut self.hidden).union(other.hidden.clone());
        }
        if !Rc::ptr_eq(&self.traps, &other.traps) {
            let is_new = |(signal, code): &&(String, Arg)| {
                !self.traps.iter().any(|ours| ours.0 == *signal && ours.1.text == code.text)
            };
            let added: Vec<_> = other.traps.iter().filter(is_new).cloned().collect();
            Rc::make_mut(&mut self.traps).extend(added);
        }
        if !self.functions.ptr_eq(&other.functions) {
            self.join_functions(other);
        }
    }

    fn join_functions(&mut self, other: &Self) {
        use imbl::ordmap::DiffItem::{Add, Remove, Update};
        let before = self.functions.clone();
        for Add(name, _) | Remove(name, _) | Update { new: (name, _), .. } in before.diff(&other.functions) {
            let definitions = |functions: &OrdMap<Rc<str>, Rc<[Option<Function>]>>| {
                functions.get(name).map_or(vec![None], |all| all.to_vec())
            };
            let mut all = definitions(&before);
            let added: Vec<_> = definitions(&other.functions).into_iter().filter(|one| !all.contains(one)).collect();
            all.extend(added);
            self.functions.insert(name.clone(), all.into());
        }
    }

    pub fn with_status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// Takes from a child process's last state what outlives it.
    pub fn outlive(&mut self, child: Self) {
        (self.disk, self.input, self.output, self.status) = (child.disk, child.input, child.output, child.status);
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.body, &other.body)
            || self.body.span == other.body.span && self.source.text == other.source.text
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Next,
    Break(usize),
    Continue(usize),
    Return,
    Exit,
}

/// Every way that a piece of code can end: one state for each kind of ending and status.
#[derive(Debug, Default)]
pub struct Flow(Vec<(End, State)>);

impl Flow {
    pub fn of(end: End, state: State) -> Self {
        Self(vec![(end, state)])
    }

    pub fn next(state: State, status: Status) -> Self {
        Self::of(End::Next, state.with_status(status))
    }

    pub fn add(&mut self, end: End, state: State) {
        match self.0.iter_mut().find(|(known, other)| *known == end && other.status == state.status) {
            Some((_, known)) => known.join(&state),
            None => self.0.push((end, state)),
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(end, state)| self.add(end, state));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Removes the states that end in this way, and gives them one by one.
    pub fn take_each(&mut self, end: End) -> Vec<State> {
        self.0.extract_if(.., |(known, _)| *known == end).map(|(_, state)| state).collect()
    }

    /// Removes the states that end in this way, and joins them.
    pub fn take(&mut self, end: End) -> Option<State> {
        joined(self.take_each(end))
    }

    /// Removes the states that go on, and gives those that succeeded and those that failed.
    pub fn split(&mut self) -> (Option<State>, Option<State>) {
        let (mut succeeded, mut failed) = (Vec::new(), Vec::new());
        for state in self.take_each(End::Next) {
            match state.status {
                Status::Success => succeeded.push(state),
                Status::Failure => failed.push(state),
                Status::Either => {
                    succeeded.push(state.clone().with_status(Status::Success));
                    failed.push(state.with_status(Status::Failure));
                }
            }
        }
        (joined(succeeded), joined(failed))
    }

    pub fn map(self, mut change: impl FnMut(End, State) -> (End, State)) -> Self {
        let mut changed = Self::default();
        for (end, state) in self.0 {
            let (end, state) = change(end, state);
            changed.add(end, state);
        }
        changed
    }

    pub fn each(mut self, mut change: impl FnMut(&mut State)) -> Self {
        self.0.iter_mut().for_each(|(_, state)| change(state));
        self
    }

    pub fn into_states(self) -> impl Iterator<Item = State> {
        self.0.into_iter().map(|(_, state)| state)
    }
}

pub fn joined(states: impl IntoIterator<Item = State>) -> Option<State> {
    states.into_iter().reduce(|mut all, state| {
        all.join(&state);
        all
    })
}
