//! Conditions, loops and exceptions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Machine, Outcome, Stop, Value};
use crate::languages::syntax::Node;

/// Turns of a `while` loop that are followed.
const MAX_TURNS: usize = 200;

type Arm<'f, 'm, 'a> = &'f dyn Fn(&mut Machine<'m, 'a>) -> Outcome;
type Changes = BTreeMap<(usize, Rc<str>), Value>;

impl<'m, 'a> Machine<'m, 'a> {
    /// Runs the arm that `condition` picks, or both.
    pub fn branch(&mut self, condition: &Value, then: Arm<'_, 'm, 'a>, otherwise: Arm<'_, 'm, 'a>) -> Outcome {
        if let Some(holds) = self.truth(condition) {
            return if holds { then(self) } else { otherwise(self) };
        }
        let (was_steered, before) = (self.steered, self.state.clone());
        self.note_guard(condition);
        let (first, first_changes) = self.tentatively(then);
        let after_first = std::mem::replace(&mut self.state, before);
        let (second, second_changes) = self.tentatively(otherwise);
        match (first, second) {
            (Ok(first), Ok(second)) => {
                self.steered = was_steered;
                self.state.join(&after_first);
                for place @ (object, name) in first_changes.keys().chain(second_changes.keys()) {
                    let old = self.objects[*object].entries.get(name);
                    let value = match [&first_changes, &second_changes].map(|changes| changes.get(place).or(old)) {
                        [Some(one), Some(other)] => self.join(one, other, condition),
                        [one, other] => one.or(other).cloned().unwrap_or_else(Value::unknown),
                    };
                    self.set(*object, name, value);
                }
                Ok(self.join(&first, &second, condition))
            }
            (Ok(value), Err(stop)) => {
                let stopped = std::mem::replace(&mut self.state, after_first);
                self.go_on_without(stop, &stopped, first_changes);
                Ok(value)
            }
            (Err(stop), second) => {
                self.go_on_without(stop, &after_first, second_changes);
                second
            }
        }
    }

    /// Carries on with the `changes` of one arm, where the other has stopped.
    fn go_on_without(&mut self, stop: Stop, stopped: &crate::eval::State, changes: Changes) {
        self.state.output.join(&stopped.output);
        if let Stop::Return(value) = stop {
            self.returned.push(value);
        }
        changes.into_iter().for_each(|((object, name), value)| self.set(object, &name, value));
    }

    /// An undecided `condition` stands between here and what follows.
    pub fn note_guard(&mut self, condition: &Value) {
        let doubt = self.doubt(std::slice::from_ref(condition));
        self.guarded.extend(doubt.about);
        self.steered |= doubt.steers || self.script.is_dry_run();
    }

    /// Runs `arm`, then takes back what it set in objects that were there before, and gives that.
    fn tentatively(&mut self, arm: Arm<'_, 'm, 'a>) -> (Outcome, Changes) {
        let (start, objects) = (self.journal.len(), self.objects.len());
        self.undecided += 1;
        let outcome = arm(self);
        self.undecided -= 1;
        let mut changes = Changes::new();
        for (object, name, old) in self.journal.split_off(start).into_iter().rev().filter(|entry| entry.0 < objects) {
            let entries = &mut self.objects[object].entries;
            let new = match old {
                Some(old) => entries.insert(name.clone(), old),
                None => entries.remove(&name),
            };
            changes.entry((object, name)).or_insert(new.unwrap_or(Value::Null));
        }
        self.run.spend(changes.len());
        (outcome, changes)
    }

    /// A value that stands for both, between which `cause` decides.
    pub(super) fn join(&self, one: &Value, other: &Value, cause: &Value) -> Value {
        match (one, other) {
            (Value::Library(left), Value::Library(right)) if left == right => one.clone(),
            _ if one.equals(other) == Some(true) => one.clone(),
            _ => {
                let unknowns: Vec<_> = [one, other, cause].into_iter().filter(|it| it.is_unknown()).cloned().collect();
                self.derived(&unknowns)
            }
        }
    }

    /// `left && right` if `is_and`, else `left || right`.
    pub(super) fn logical(&mut self, left: &Node, right: &Node, is_and: bool) -> Outcome {
        let left = self.evaluate(left)?;
        let goes_on = if is_and { left.clone() } else { self.negate(&left) };
        let settled = std::cell::Cell::new(false);
        let second = |machine: &mut Self| {
            let value = machine.evaluate(right)?;
            settled.set(matches!(value, Value::Bool(it) if it != is_and));
            Ok(value)
        };
        let value = self.branch(&goes_on, &second, &|_| Ok(left.clone()))?;
        Ok(if settled.get() { Value::Bool(!is_and) } else { value })
    }

    pub(super) fn for_loop(&mut self, pattern: &Node, items: &Node, body: &Node) -> Outcome {
        let items = self.evaluate(items)?;
        self.for_each(&items, &|machine, item| {
            machine.bind(pattern, item, true)?;
            machine.evaluate(body)
        })
    }

    /// Runs `body` for each of `items`. For those that are unknown, it may run once.
    pub fn for_each(&mut self, items: &Value, body: &dyn Fn(&mut Self, Value) -> Outcome) -> Outcome {
        let turn = |machine: &mut Self, item: Value| match body(machine, item) {
            Err(Stop::Continue) => Ok(Value::Null),
            outcome => outcome,
        };
        self.loops += 1;
        let outcome = if let Value::Walk(root, top_down) = items {
            self.walk(root, *top_down, &mut |machine, step| turn(machine, step))
        } else {
            let unknown = if items.is_unknown() { items.clone() } else { Value::unknown() };
            self.items(items).into_iter().try_fold(Value::Null, |_, item| match item {
                Value::More => {
                    let item = self.derived(std::slice::from_ref(&unknown));
                    self.branch(&Value::unknown(), &|machine| turn(machine, item.clone()), &|_| Ok(Value::Null))
                }
                item => turn(self, item),
            })
        };
        self.loops -= 1;
        if matches!(outcome, Err(Stop::Break)) { Ok(Value::Null) } else { outcome }
    }

    pub(super) fn while_loop(&mut self, condition: &Node, body: &Node, step: &Node) -> Outcome {
        let turn = |machine: &mut Self| {
            machine.loops += 1;
            let outcome = machine.evaluate(body);
            machine.loops -= 1;
            if matches!(outcome, Ok(_) | Err(Stop::Continue)) { machine.evaluate(step) } else { outcome }
        };
        for _ in 0..MAX_TURNS {
            let holds = self.evaluate(condition)?;
            match self.branch(&holds, &turn, &|_| Ok(Value::Null)) {
                Err(Stop::Break) => break,
                outcome => outcome?,
            };
            // What ends `while True` is inside it, and another turn would show no more.
            if self.truth(&holds) != Some(true) || matches!(*condition.kind, crate::languages::syntax::Kind::Bool(_)) {
                break;
            }
        }
        Ok(Value::Null)
    }

    pub(super) fn collect(&mut self, body: &Node) -> Outcome {
        let (outer, undecided) = (std::mem::take(&mut self.yielded), self.guarded.len());
        let outcome = self.evaluate(body);
        let mut items = std::mem::replace(&mut self.yielded, outer);
        if self.guarded.len() > undecided || items.iter().any(Value::is_unknown) {
            items.insert(0, Value::More);
        }
        match outcome {
            Ok(_) | Err(Stop::Return(_)) => Ok(self.list(items)),
            stop => stop,
        }
    }

    pub(super) fn attempt(&mut self, body: &Node, handler: &Node, last: &Node) -> Outcome {
        let outcome = match self.evaluate(body) {
            Err(Stop::Throw) => self.evaluate(handler),
            outcome => {
                // Anything may fail, so the handler's effects are judged. What follows is taken to see none of them.
                let (before, steered, returned) = (self.state.clone(), self.steered, self.returned.len());
                drop(self.tentatively(&|machine| machine.evaluate(handler)));
                (self.state, self.steered) = (before, steered);
                self.returned.truncate(returned);
                outcome
            }
        };
        self.evaluate(last)?;
        outcome
    }
}
