//! What a turn has read and written, and which of the files are secrets.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use groundstop_agents::codex::Home;
use groundstop_evidence::Places;
use groundstop_preflight::{Ground, Surveyor};
use path_clean::PathClean;

use super::secrets::Secrets;

/// No scope is learned from reading, so the list may be cut short.
const MAX_READ: usize = 5_000;
/// A larger file is not searched for secrets.
const MAX_SEARCHED_BYTES: u64 = 256 << 10;
/// In the guard's folders, this tells what the proxy allows.
const CONTRACTS: &str = "contracts";

pub(super) enum Reading {
    /// With the secret variables that it names, if it is a script or settings.
    Plain(Vec<String>),
    /// One of the guard's own files.
    Guards,
    /// A shell's start-up file that sets a secret. Any command may start a shell.
    StartUp { name: String, redacted: String },
    Secret {
        name: String,
        /// For settings, which a tool needs for more than the secret.
        redacted: Option<String>,
        /// It was only among the files of a search.
        is_incidental: bool,
    },
}

/// What tells whether a patch has changed a file.
type Stamp = Option<(u64, i64, i64, u64)>;

pub(super) struct Files<'a> {
    surveyor: Surveyor<'a>,
    guards: Vec<PathBuf>,
    binaries: Vec<PathBuf>,
    /// Commands' shells read these.
    routes: [PathBuf; 2],
    codex_home: PathBuf,
    read: BTreeSet<PathBuf>,
    /// Each with whether it is a folder.
    written: BTreeMap<PathBuf, bool>,
    made: HashSet<PathBuf>,
    patched: BTreeMap<PathBuf, Stamp>,
}

impl<'a> Files<'a> {
    pub fn new(surveyor: Surveyor<'a>, places: &Places, guard_paths: &[PathBuf], home: &Home, scratch: &Path) -> Self {
        let (binaries, guards) = guard_paths.iter().map(|path| resolved(path)).partition(|path| path.is_file());
        let routes = [Home::at(scratch.to_owned()).route_folder(), resolved(&places.state_dir.join("inherited"))];
        let (read, written, made, patched) = Default::default();
        Self { surveyor, guards, binaries, routes, codex_home: resolved(home.path()), read, written, made, patched }
    }

    /// As a secret is spelt: with a `/` in it.
    pub fn name(&self, path: &Path) -> String {
        let name = self.surveyor.name(path);
        if name.contains('/') { name } else { format!("./{name}") }
    }

    /// What it would be for `program` to read `path`.
    pub fn reading(&self, path: &Path, spelt: &Path, program: &Path, secrets: &Secrets) -> Reading {
        if let Some(inside) = self.guards.iter().find_map(|folder| path.strip_prefix(folder).ok()) {
            let is_own = self.binaries.iter().any(|own| own == program) && !inside.starts_with(CONTRACTS);
            let is_open = is_own || self.routes.iter().any(|route| path.starts_with(route));
            return if is_open { Reading::Plain(Vec::new()) } else { Reading::Guards };
        }
        let (ground, name, table) = (self.surveyor.ground(path, false), self.name(path), &secrets.table);
        let is_installed = ground == Ground::Scratch && !name.starts_with('/');
        let is_secret = self.surveyor.is_credential(path, spelt)
            || path.strip_prefix(&self.codex_home).is_ok_and(|inside| table.is_codexs(inside))
            || !is_installed && [path, spelt].iter().any(|path| table.is_secret_file(path));
        let is_incidental = ground == Ground::Workspace && table.searches(program) && !secrets.was_named(path);
        // It can hold only what the run was given.
        let is_made = self.made.contains(path);
        if is_secret && !is_made {
            return Reading::Secret { name, redacted: None, is_incidental };
        }
        let is_start_up = ground != Ground::Workspace && [path, spelt].iter().any(|path| table.is_start_up(path));
        let is_settings = is_start_up || table.is_settings(&name);
        let mut variables = if table.interprets(program) { secrets.used_by(spelt) } else { Vec::new() };
        if !is_settings && (is_installed || ground == Ground::System) {
            return Reading::Plain(variables);
        }
        let text = text_of(path).unwrap_or_default();
        match secrets.redacted(&text, is_settings).filter(|_| !is_made) {
            Some(redacted) if is_start_up => Reading::StartUp { name, redacted },
            // What is written back to the workspace must not lose its secret.
            Some(redacted) => {
                let redacted = (ground != Ground::Workspace).then_some(redacted);
                // Git cannot do without its settings.
                Reading::Secret { name, redacted, is_incidental: is_incidental && !path.ends_with(".git/config") }
            }
            None => {
                let is_script = ground != Ground::Settings && table.interprets(program) && table.is_script(path, &text);
                if !is_start_up && (is_script || is_settings && !table.searches(program)) {
                    variables.extend(secrets.named_in(&text));
                }
                Reading::Plain(variables)
            }
        }
    }

    pub fn was_read(&mut self, path: PathBuf) {
        let is_the_users = matches!(self.surveyor.ground(&path, false), Ground::Workspace | Ground::Outside);
        if is_the_users && self.read.len() < MAX_READ && !self.made.contains(&path) {
            self.read.insert(path);
        }
    }

    pub fn wrote(&mut self, path: PathBuf, is_dir: bool, is_new: bool) {
        if is_new {
            self.made.insert(path.clone());
        }
        if !self.guards.iter().any(|folder| path.starts_with(folder)) {
            self.written.insert(path, is_dir);
        }
    }

    /// Returns the path without links.
    pub fn will_patch(&mut self, spelt: &Path) -> PathBuf {
        let path = resolved(spelt);
        self.patched.entry(path.clone()).or_insert_with(|| stamp(&path));
        path
    }

    /// The names of those that have changed since this was last asked.
    pub fn changed_by_patches(&mut self) -> Vec<String> {
        let mut changed = Vec::new();
        for (path, before) in &mut self.patched {
            if std::mem::replace(before, stamp(path)) != *before {
                self.written.insert(path.clone(), false);
                changed.push(self.surveyor.name(path));
            }
        }
        changed
    }

    /// What a scope would have to hold for `path` to be written. No scope opens the guard's own files.
    pub fn refused(&self, path: &Path) -> Option<String> {
        let name = self.surveyor.work(path, path.is_dir()).unwrap_or_else(|| self.surveyor.name(path));
        (!self.guards.iter().any(|folder| path.starts_with(folder))).then_some(name)
    }

    /// What was read, and what was written.
    pub fn into_names(self, secrets: &Secrets) -> (BTreeSet<String>, BTreeSet<String>) {
        let is_history = |path: &&PathBuf| path.iter().any(|name| name == ".git");
        let read = self.read.iter().filter(|path| !is_history(path)).filter_map(|path| self.surveyor.work(path, false));
        // Any scope lets a program make the folders that lead to it, and drafts of its files.
        let is_only_a_way = |path: &Path| {
            let below = self.written.range::<Path, _>((std::ops::Bound::Excluded(path), std::ops::Bound::Unbounded));
            path.is_dir() && below.take(1).any(|(next, _)| next.starts_with(path))
        };
        let is_draft = |path: &Path| {
            let is_gone = |at: &&Path| self.made.contains(*at) && at.symlink_metadata().is_err();
            let mut gone = path.ancestors().take_while(is_gone).filter_map(Path::file_name);
            gone.any(|name| Surveyor::is_draft(&name.to_string_lossy()))
        };
        let folders: HashSet<_> = self.written.keys().filter(|it| !is_draft(it)).map(|it| it.parent()).collect();
        // As in `sort data/a > tmp && mv tmp data/a`. A scope allows drafts only beside its files.
        let is_elsewhere = |path: &Path| secrets.was_named(path) && !folders.contains(&path.parent());
        let is_work = |path: &Path| !is_only_a_way(path) && (!is_draft(path) || is_elsewhere(path));
        let written = self.written.iter().filter(|(path, _)| is_work(path));
        (read.collect(), written.filter_map(|(path, &is_dir)| self.surveyor.work(path, is_dir)).collect())
    }
}

/// With no link in the part that exists.
fn resolved(path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|at| Some(at.canonicalize().ok()?.join(path.strip_prefix(at).ok()?)));
    real.as_deref().unwrap_or(path).clean()
}

fn stamp(path: &Path) -> Stamp {
    fs::symlink_metadata(path).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec(), file.len()))
}

fn text_of(path: &Path) -> Option<String> {
    // It may have become a FIFO since the backstop looked.
    let flags = rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty()).ok()?);
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SEARCHED_BYTES)?;
    let mut bytes = Vec::new();
    file.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
