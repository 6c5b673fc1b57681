//! Systems that have no backstop.

use std::io;
use std::process::Command;

use groundstop_evidence::Protection;
use groundstop_policies::Policy;
use groundstop_preflight::Context;
use rustix::process::Pid;

use super::{Brief, Order};

pub(crate) enum Keeper {}

#[derive(Clone)]
pub(crate) enum Orders {}

impl Keeper {
    pub(crate) fn shell(&self) -> Pid {
        match *self {}
    }

    pub(crate) fn orders(&self) -> Orders {
        match *self {}
    }

    pub(crate) fn next_status(&mut self) -> io::Result<Option<i32>> {
        match *self {}
    }
}

impl Orders {
    pub(crate) fn for_outer_keeper(_: &groundstop_preflight::Workspace) -> Option<Self> {
        None
    }

    pub(crate) fn send(&self, _: &Order) {
        match *self {}
    }
}

pub(crate) fn is_inherited() -> bool {
    false
}

pub(crate) fn is_open_for_writing(_: &std::path::Path) -> bool {
    false
}

pub(super) fn probe(_: &Policy) -> Protection {
    Protection::none("it needs Linux on x86-64 or ARM64")
}

pub(crate) fn start(
    _: &mut Command,
    _: &dyn Fn(&mut Command),
    _: &Brief<'_>,
    context: &Context<'_>,
) -> io::Result<(Option<Keeper>, Protection)> {
    Ok((None, probe(context.policy)))
}

pub fn cover_files(_: &mut Command, _: &[(std::path::PathBuf, std::path::PathBuf)]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn see_sockets() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
