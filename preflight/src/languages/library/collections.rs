//! Methods of lists and maps.

use std::cell::RefCell;

use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, Outcome, Role, Value, any};
use crate::languages::syntax::Operator;

impl Machine<'_, '_> {
    pub(super) fn map_method(&mut self, map: usize, name: &str, args: &Arguments) -> Option<Value> {
        let (receiver, first) = (Value::Object(map), args.at(0));
        if self.objects[map].role != Role::Map {
            return None;
        }
        Some(match name {
            "get" | "fetch" => match self.index(&receiver, &first).ok()? {
                Value::Null => args.at(1),
                value => value,
            },
            "keys" | "values" | "items" => {
                let items = self.items(&receiver).into_iter().map(|key| {
                    let Some(value) = key.known().and_then(|key| self.lookup(map, key)) else { return key };
                    match name {
                        "keys" => key,
                        "values" => value,
                        _ => self.list(vec![key, value]),
                    }
                });
                let items = items.collect();
                self.list(items)
            }
            "update" if args.named.is_empty() => {
                self.merge(&receiver, &first);
                Value::Null
            }
            "update" | "pop" | "setdefault" | "clear" | "popitem" => {
                self.objects[map].entries.clear();
                self.objects[map].is_open = true;
                return None;
            }
            _ => return None,
        })
    }

    /// Also the methods that take a function, on anything that can be looped over.
    pub(super) fn list_method(&mut self, receiver: &Value, name: &str, args: &Arguments) -> Outcome<Option<Value>> {
        let first = args.at(0);
        match (name, receiver) {
            ("forEach" | "each" | "each_line" | "map" | "flatMap" | "collect" | "filter" | "select" | "reject", _)
                if !first.is_null() =>
            {
                return self.transform(receiver, name, &first).map(Some);
            }
            ("some" | "every" | "any?" | "all?", Value::List(_)) => {
                let results = if first.is_null() { receiver.clone() } else { self.transform(receiver, "map", &first)? };
                let wanted = matches!(name, "some" | "any?");
                let items = self.items(&results);
                let found = any(items.iter().map(|item| self.truth(item).map(|holds| holds == wanted)));
                return Ok(Some(self.answer(found.map(|found| found == wanted), &items)));
            }
            ("toSorted" | "toReversed", Value::List(_) | Value::Walk(..) | Value::Object(_)) => {
                let items = self.items(receiver);
                let copy = self.list(items);
                return self.list_method(&copy, if name == "toSorted" { "sort" } else { "reverse" }, args);
            }
            _ => {}
        }
        let &Value::List(list) = receiver else { return Ok(None) };
        self.spend(self.lists[list].len() / 32)?;
        let is_whole = self.length(receiver).is_some();
        Ok(Some(match name {
            "append" | "push" | "add" | "extend" => {
                let added = if name == "extend" { self.items(&first) } else { args.positional.clone() };
                // Under an undecided condition, an item may or may not be added.
                let doubt = (self.undecided > 0 && is_whole).then_some(Value::More);
                self.lists[list].extend(doubt.into_iter().chain(added).filter(|_| !self.steered));
                Value::Null
            }
            "remove" | "discard" | "delete" => {
                self.lists[list].retain(|item| item.is_unknown() || item.equals(&first) == Some(false));
                Value::Null
            }
            "pop" | "shift" if is_whole && matches!(first, Value::Null | Value::Number(0)) => {
                let items = &mut self.lists[list];
                let is_last = name == "pop" && first.is_null();
                if is_last || items.is_empty() { items.pop() } else { Some(items.remove(0)) }.unwrap_or(Value::Null)
            }
            "sort" | "reverse" | "sort_by" => {
                let items = &mut self.lists[list];
                match name {
                    "reverse" if is_whole => items.reverse(),
                    "sort" if args.all().is_empty() && items.iter().all(|item| item.known().is_some()) => {
                        items.sort_by(|one, other| one.known().cmp(&other.known()));
                    }
                    _ => items.insert(0, Value::More),
                }
                receiver.clone()
            }
            "includes" | "include?" | "has" => self.operate(Operator::In, &first, receiver),
            "indexOf" if is_whole && self.lists[list].iter().all(|item| item.equals(&first).is_some()) => {
                let position = self.lists[list].iter().position(|item| item.equals(&first) == Some(true));
                Value::Number(position.map_or(-1, |position| position as i64))
            }
            "slice" | "copy" => self.slice(receiver, &first, &args.at(1)),
            "first" if first.is_null() => self.index(receiver, &Value::Number(0))?,
            "flat" | "flatten" => {
                let items = self.flattened(&self.lists[list].clone());
                self.list(items)
            }
            "at" => self.index(receiver, &first)?,
            "concat" => self.operate(Operator::Add, receiver, &first),
            "join" => {
                let default = if self.language == Language::Ruby { "" } else { "," };
                let separator = if first.is_null() { default.to_owned() } else { self.string(&first) };
                self.concatenate(&self.lists[list].clone(), &separator)
            }
            "pop" | "shift" | "insert" | "unshift" | "splice" | "clear" => {
                let taken = self.derived(std::slice::from_ref(receiver));
                self.lists[list] = vec![Value::More];
                taken
            }
            _ => return Ok(None),
        }))
    }

    /// Calls `function` with each of `items`, and gives the results or the items that it picks.
    fn transform(&mut self, items: &Value, name: &str, function: &Value) -> Outcome {
        let results = RefCell::new(Vec::new());
        let mut is_certain = self.length(items).is_some();
        self.for_each(items, &|machine, item| {
            let mut args = vec![item.clone()];
            // JavaScript passes the position too.
            args.extend(
                (machine.language.is_javascript() && matches!(function, Value::Function(_)))
                    .then(|| machine.derived(&args)),
            );
            let result = machine.call(function, Arguments::of(args))?;
            results.borrow_mut().push((item, result));
            Ok(Value::Null)
        })?;
        let mut kept = Vec::new();
        for (item, result) in results.into_inner() {
            match (name, self.truth(&result)) {
                ("flatMap", _) => kept.extend(self.flattened(&[result])),
                ("filter" | "select" | "reject", Some(holds)) => {
                    kept.extend((holds != (name == "reject")).then_some(item))
                }
                ("filter" | "select" | "reject", None) => is_certain = false,
                _ => kept.push(result),
            }
        }
        if !is_certain {
            kept.insert(0, Value::More);
        }
        Ok(self.list(kept))
    }
}
