//! Evaluating a command that another machine or a container runs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use groundstop_policies::Rule;

use super::variables::{CWD, Inherited};
use super::{Run, State, Status, Value};
use crate::arg::Spelling;
use crate::disk::{Disk, Origin};
use crate::effect::{Effect, Scope};
use crate::judge::Elsewhere;
use crate::text;

/// The machine that is being evaluated, and the one that it was reached from.
pub struct Visit {
    machine: Elsewhere,
    host_disk: Disk,
    outer: Option<Rc<Visit>>,
}

impl<'a> Run<'a> {
    /// A rule that a model applies, unless policy has switched it off.
    pub fn rule(&self, id: &str) -> Option<&'a Rule> {
        self.context.policy.rules_in_force().find(|rule| rule.id == id)
    }

    /// Does `work` on `machine`, which shares only the standard streams and its bind mounts with this one.
    pub fn on_machine(
        &mut self,
        state: &mut State,
        machine: Elsewhere,
        work: impl FnOnce(&mut Self, &mut State) -> Status,
    ) -> Status {
        let (input, output) = (state.input.clone(), state.output.clone());
        let mut there = State { disk: Disk::unseen(), input, output, ..State::default() };
        (there.variables.inherited, there.variables.unsure) = (Inherited::Nothing, true);
        there.variables.set(CWD, Value::scalar(&machine.cwd));
        for (name, value) in [("HOME", Elsewhere::HOME), ("PWD", &machine.cwd), ("TMPDIR", "/tmp"), ("CDPATH", "")] {
            there.variables.export(name, value);
        }
        machine.variables.iter().for_each(|(name, value)| there.variables.export(name, value));
        for volume in &machine.volumes {
            let entry = volume.host.as_ref().and_then(|host| state.disk.entry(host));
            if let Some(entry) = entry.filter(|entry| entry.origin != Origin::New) {
                there.disk.set(&volume.at, Some(entry));
            }
        }
        let outer = self.visit.take();
        self.visit = Some(Rc::new(Visit { machine, host_disk: state.disk.clone(), outer: outer.clone() }));
        let status = work(self, &mut there);
        self.visit = outer;
        state.output = there.output;
        status
    }

    /// Judges an effect on the machine being visited. False if it is to be judged as it would be here.
    pub(super) fn emit_elsewhere(&mut self, effect: Effect<'_>, spelling: &Spelling) -> bool {
        let Some(visit) = self.visit.clone() else { return false };
        let machine = &visit.machine;
        let (path, scope) = match effect {
            Effect::Delete { path, scope } | Effect::Overwrite { path, scope } => (path, scope),
            Effect::Permissions { path, recursive: true, harsh: true } => (path, Scope::Swept),
            Effect::Edit { path, .. } => (path, Scope::Named),
            Effect::Uncertain { .. } => return machine.is_new && machine.volumes.is_empty(),
            Effect::Ruled { rule, .. } if rule.id == "remote-git" => {
                return machine.is_new && machine.volumes.is_empty();
            }
            Effect::Ruled { .. } | Effect::RunOpaque { .. } | Effect::ExposeSecret { .. } => return false,
            _ => return true,
        };
        let deletes = matches!(effect, Effect::Delete { .. });
        // A glob over what cannot be listed is left as it was written.
        let whole = if path.ends_with("*") { path.parent().unwrap_or(path) } else { path };
        let inside =
            machine.volumes.iter().filter(|volume| deletes && volume.at.starts_with(whole) && volume.at != path);
        for path in std::iter::once(path).chain(inside.map(|volume| volume.at.as_path())) {
            if let Some(host) = on_host(machine, path) {
                let there = match effect {
                    Effect::Delete { .. } => Effect::Delete { path: &host, scope },
                    Effect::Overwrite { .. } => Effect::Overwrite { path: &host, scope },
                    Effect::Edit { append, .. } => Effect::Edit { path: &host, append },
                    _ => Effect::Permissions { path: &host, recursive: true, harsh: true },
                };
                self.visit = visit.outer.clone();
                self.emit(&visit.host_disk, there, spelling);
                self.visit = Some(visit.clone());
                continue;
            }
            let is_lost = match effect {
                Effect::Edit { .. } => false,
                Effect::Permissions { .. } => !machine.is_new && path.components().count() <= 2,
                _ => machine.would_lose(self.context.policy, path, deletes),
            };
            if let Some(rule) = self.rule("remote-files").filter(|_| is_lost) {
                self.emit(&visit.host_disk, Effect::Ruled { rule, detail: &machine.shown(path) }, spelling);
            }
        }
        true
    }

    /// Whether an overwrite would be blocked, without reporting it.
    pub fn would_refuse_overwrite(&self, disk: &Disk, path: &Path) -> bool {
        let blocks = |disk: &Disk, path: &Path| {
            let objections = self.judge.objections(disk, &Effect::Overwrite { path, scope: Scope::Named });
            let decision = |id| self.rule(id).map(|rule| rule.decision).unwrap_or_default();
            objections.iter().any(|objection| decision(objection.rule) == crate::Decision::Blocked)
        };
        let Some(visit) = &self.visit else { return blocks(disk, path) };
        match on_host(&visit.machine, path) {
            Some(host) if visit.outer.is_none() => blocks(&visit.host_disk, &host),
            _ => visit.machine.would_lose(self.context.policy, path, true),
        }
    }

    /// A program prints a credential that it keeps. No file is to blame, so the path is empty.
    pub fn print_stored_secret(&mut self, state: &mut State, spelling: &Spelling) {
        self.secret = Some((PathBuf::new(), spelling.clone()));
        self.print(state, &text::SECRET.to_string());
    }
}

fn on_host(machine: &Elsewhere, path: &Path) -> Option<PathBuf> {
    let volume = machine.volume_of(path)?;
    Some(volume.host.as_ref()?.components().chain(path.strip_prefix(&volume.at).ok()?.components()).collect())
}
