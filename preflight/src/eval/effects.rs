//! Hands each effect to the judge, and notes what the command would change and need.

use std::path::PathBuf;

use super::{Detail, Run, State, Status};
use crate::arg::Spelling;
use crate::disk::{Disk, Origin};
use crate::effect::{Change, Effect};
use crate::judge::Writer;
use crate::{Arrangement, Decision, EffectKind, Need, text};

/// Once a command is blocked beyond the user's power to allow it, further effects only fill out the refusal. This many are enough.
pub const EFFECTS_AFTER_BLOCK: usize = 200;

impl Run<'_> {
    /// Hands an effect to the judge. `disk` is as the effect finds it.
    pub fn emit(&mut self, disk: &Disk, effect: Effect<'_>, spelling: &Spelling) {
        if self.detail == Detail::Needed || self.effects_left == 0 || self.emit_elsewhere(effect, spelling) {
            return;
        }
        if self.is_looking_back() {
            return self.look_back_at(&effect);
        }
        let is_final = self.findings.is_final();
        match effect {
            Effect::RunOpaque { program } => {
                self.opaque = true;
                if self.context.policy.strict {
                    self.findings.add_built_in("strict-opaque", effect.kind(), spelling, program);
                }
            }
            Effect::Delete { .. } | Effect::Overwrite { .. } | Effect::Permissions { .. }
                if self.choices.assumes_unset && self.is_outside_home(disk, &effect) =>
            {
                self.emit(disk, Effect::RunOpaque { program: "a path on which a variable is unset" }, spelling)
            }
            Effect::Uncertain { .. } if self.need_detail() => {}
            Effect::Uncertain { cause, .. } if self.source.followed => {
                self.emit(disk, Effect::RunOpaque { program: cause }, spelling)
            }
            Effect::Uncertain { rule, kind, cause } => self.findings.add_built_in(rule, kind, spelling, cause),
            Effect::Ruled { rule, detail } => {
                self.findings.add(rule, effect.kind(), spelling, None, detail);
                self.effects_left -= usize::from(is_final && rule.decision == Decision::Blocked);
            }
            _ => {
                self.effects_left -= usize::from(is_final);
                self.note_change(disk, &effect);
                let breach = self.judge.mission_objection(disk, &effect, self.present_writer());
                for mut objection in breach.into_iter().chain(self.judge.objections(disk, &effect)) {
                    if let Some(script) = &self.source.file {
                        self.judge.excuse_tool(disk, script, &effect, &mut objection);
                    }
                    self.findings.add_objection(&objection, effect.kind(), spelling);
                }
            }
        }
    }

    /// Whether `effect` lands where a path does when the variable at its start is empty.
    fn is_outside_home(&self, disk: &Disk, effect: &Effect<'_>) -> bool {
        let is_the_users = |path: &PathBuf| path.starts_with(self.context.home) || self.judge.is_own_place(path);
        self.judge.objections(disk, effect).iter().any(|objection| !is_the_users(&objection.resolved))
    }

    fn note_change(&mut self, disk: &Disk, effect: &Effect<'_>) {
        if let Effect::Create { path } = *effect {
            self.arrangements.push(Arrangement::Create(path.to_owned()));
        }
        let (Effect::Delete { path, .. }
        | Effect::Overwrite { path, .. }
        | Effect::Edit { path, .. }
        | Effect::Move { from: path, .. }) = *effect
        else {
            return;
        };
        self.predict_below(disk, path, effect.kind());
    }

    /// Notes a change to what is at and under `path`, which needs no judging.
    pub fn predict_below(&mut self, disk: &Disk, path: &std::path::Path, effect: EffectKind) {
        let moved_in = disk.changes_below(path).filter_map(|(_, entry)| entry.cloned());
        for entry in disk.entry(path).into_iter().chain(moved_in) {
            if let Origin::Real(path) = entry.origin {
                self.changes.insert(Change { path, effect });
            }
        }
    }

    /// Notes that what is at `from` gets a new name, and is otherwise left as it is.
    pub fn predict_move(&mut self, disk: &Disk, from: &std::path::Path, to: &std::path::Path) {
        if let Some(Origin::Real(origin)) = disk.entry(from).map(|entry| entry.origin).filter(|_| self.visit.is_none())
        {
            self.arrangements.push(Arrangement::Move { origin, from: from.to_owned(), to: to.to_owned() });
        }
    }

    /// Evaluates something that is judged as a move, but that changes the content on the way.
    pub fn converting(&mut self, evaluate: impl FnOnce(&mut Self) -> Status) {
        let earlier = self.arrangements.len();
        evaluate(self);
        let later = self.arrangements.split_off(earlier);
        self.arrangements.extend(later.into_iter().filter(|it| matches!(it, Arrangement::Create(_))));
    }

    /// Notes a change to the real `path` that is judged as part of another effect.
    pub fn predict(&mut self, path: PathBuf, effect: EffectKind) {
        self.changes.insert(Change { path, effect });
    }

    /// A script on the disk may be the generator.
    pub(super) fn present_writer(&self) -> Writer {
        let is_script = self.source.file.as_deref().is_some_and(|file| file != "<inline>");
        if is_script && self.writer != Writer::Folders { Writer::Tool } else { self.writer }
    }

    /// Evaluates something whose changes are `writer`'s.
    pub fn written_by<T>(&mut self, writer: Writer, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.writer, writer);
        let result = evaluate(self);
        self.writer = outer;
        result
    }

    /// Holds a program and its arguments against the mission's forbidden commands.
    pub fn check_forbidden(&mut self, command: &[crate::arg::Arg], spelling: &Spelling) {
        self.look_back_at_act();
        let words: Vec<_> = command.iter().map(|word| word.text.as_str()).collect();
        if let Some((rule, quote)) = self.judge.forbidden_command(&words) {
            self.findings.add_built_in(rule, EffectKind::Unknown, spelling, &quote);
        }
    }

    /// Notes what a program that runs on this machine needs of the backstop.
    pub fn note_needs(&mut self, name: &str, args: &[crate::arg::Arg]) {
        if self.visit.is_none() {
            self.needs.extend(Need::of(self.context.policy, name, args));
        }
    }

    /// The guard cannot tell what would happen. In code behind the command, that makes it opaque.
    pub fn uncertain(&mut self, rule: &'static str, kind: EffectKind, cause: &str, spelling: &Spelling) {
        self.emit(&Disk::default(), Effect::Uncertain { rule, kind, cause }, spelling);
    }

    /// Code that cannot be read runs here.
    pub fn opaque(&mut self, state: &mut State, program: &str, spelling: &Spelling) {
        self.opaque_silently(state, program, spelling);
        state.output.push(&text::unknown());
    }

    /// As [`Self::opaque`], where the caller knows what it prints.
    pub fn opaque_silently(&mut self, state: &mut State, program: &str, spelling: &Spelling) {
        self.emit(&state.disk, Effect::RunOpaque { program }, spelling);
        state.disk.may_have_more = true;
    }
}
