//! Making and taking apart lists, objects, text and unknown values.

use std::rc::Rc;

use super::{Doubt, Machine, Object, Outcome, Role, Stop, Value};
use crate::languages::Language;
use crate::languages::library::is_argument_parser;
use crate::languages::syntax::{Kind, Node};
use crate::text;

/// How many names one unknown value remembers, and how many parts of a value are looked at for them.
const MAX_ABOUT: usize = 8;
const MAX_PARTS: usize = 64;
/// The longest text that is built. Longer is unknown.
const MAX_TEXT_BYTES: usize = 1 << 20;

impl Machine<'_, '_> {
    pub fn list(&mut self, items: Vec<Value>) -> Value {
        self.run.spend(items.len() / 4);
        self.lists.push(items);
        Value::List(self.lists.len() - 1)
    }

    pub fn texts<S: AsRef<str>>(&mut self, texts: impl IntoIterator<Item = S>) -> Value {
        self.list(texts.into_iter().map(Value::text).collect())
    }

    pub fn object(&mut self, role: Role, parent: Option<usize>) -> usize {
        self.objects.push(Object { role, parent, ..Object::default() });
        self.objects.len() - 1
    }

    /// An object with these entries, and others that are unknown.
    pub fn record(&mut self, entries: &[(&str, Value)]) -> Value {
        let object = self.object(Role::Instance, None);
        entries.iter().for_each(|(name, value)| self.set(object, name, value.clone()));
        self.objects[object].is_open = true;
        Value::Object(object)
    }

    fn ancestry(&self, object: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(object), |&object| self.objects[object].parent).take(MAX_PARTS)
    }

    pub(super) fn owner(&self, object: usize, name: &str) -> Option<usize> {
        self.ancestry(object).find(|&object| self.objects[object].entries.contains_key(name))
    }

    pub fn lookup(&self, object: usize, name: &str) -> Option<Value> {
        self.objects[self.owner(object, name)?].entries.get(name).cloned()
    }

    pub fn set(&mut self, object: usize, name: &str, value: Value) {
        let name: Rc<str> = name.into();
        let old = self.objects[object].entries.insert(name.clone(), value);
        if self.undecided > 0 {
            self.journal.push((object, name, old));
        }
    }

    pub(super) fn map_literal(&mut self, entries: &[Node]) -> Outcome {
        let map = Value::Object(self.object(Role::Map, None));
        for entry in entries {
            match &*entry.kind {
                Kind::Pair(key, value) => {
                    let (key, value) = self.both(key, value)?;
                    self.store(&map, &key, value);
                }
                Kind::Spread(other) => {
                    let other = self.evaluate(other)?;
                    self.merge(&map, &other);
                }
                _ => {}
            }
        }
        Ok(map)
    }

    /// Copies the entries of `other` into `map`.
    pub fn merge(&mut self, map: &Value, other: &Value) {
        if let Value::Object(other) = other {
            let entries = self.objects[*other].entries.clone();
            self.run.spend(entries.len());
            entries.into_iter().for_each(|(key, value)| self.store(map, &Value::Text(key), value));
        }
        if !matches!(other, Value::Object(other) if !self.objects[*other].is_open) && !other.is_null() {
            self.store(map, &Value::unknown(), Value::Null);
        }
    }

    pub fn store(&mut self, container: &Value, key: &Value, value: Value) {
        match (container, key.known()) {
            (Value::Object(object), Some(key)) => self.set(*object, key, value),
            (Value::Object(object), None) => self.objects[*object].is_open = true,
            (Value::List(list), _) => self.lists[*list] = vec![Value::More],
            (Value::Library(name), Some(key)) if &**name == "env" => {
                let value = self.string(&value);
                self.state.variables.export(key, &value);
            }
            (Value::Unknown(_) | Value::Library(_), _) => self.note_store(&value),
            _ => {}
        }
    }

    pub fn member(&mut self, value: &Value, name: &str) -> Value {
        match value {
            Value::Library(library) => self.library_member(library, name),
            Value::Object(object) => match self.lookup(*object, name) {
                Some(Value::Function(closure)) if self.objects[*object].role != Role::Scope => {
                    Value::Function(Rc::new(super::Closure { receiver: Some(value.clone()), ..(*closure).clone() }))
                }
                Some(found) => found,
                None if name == "default" => value.clone(),
                None if self.objects[*object].role == Role::Map && !self.objects[*object].is_open => Value::Null,
                None => self
                    .lookup(*object, ".missing")
                    .unwrap_or_else(|| self.trailing(Value::unknown(), value, &format!(".{name}"))),
            },
            Value::Function(_) if name == "default" => value.clone(),
            Value::Null if self.language != Language::Python => Value::Null,
            _ => self.property(value, name).unwrap_or_else(|| {
                self.trailing(self.derived(std::slice::from_ref(value)), value, &format!(".{name}"))
            }),
        }
    }

    pub fn index(&mut self, value: &Value, key: &Value) -> Outcome {
        let found = match (value, key) {
            (Value::List(list), Value::Number(at)) => {
                let items = &self.lists[*list];
                let known = items.iter().position(|item| matches!(item, Value::More));
                let at = if *at < 0 { at + items.len() as i64 } else { *at };
                match usize::try_from(at).ok().and_then(|at| Some((at, items.get(at)?))) {
                    Some((at, item)) if known.is_none_or(|known| at < known && key.as_number() >= Some(0)) => {
                        item.clone()
                    }
                    _ if known.is_some() => self.derived(std::slice::from_ref(value)),
                    _ if self.language == Language::Python => return Err(Stop::Throw),
                    _ => Value::Null,
                }
            }
            (Value::Text(_), Value::Number(at)) if *at >= 0 => {
                self.slice(value, key, &Value::Number(at.saturating_add(1)))
            }
            (Value::Library(name), _) if &**name == "Dir" => {
                self.call_library("Dir.glob", super::Arguments::of([key.clone()]))?
            }
            (Value::Library(_) | Value::Object(_), Value::Text(name)) if text::is_known(name) => {
                match self.member(value, name) {
                    Value::Null if self.language == Language::Python && value.is_unknown() => return Err(Stop::Throw),
                    found => found,
                }
            }
            _ => self.trailing(
                self.derived(&[value.clone(), key.clone()]),
                value,
                &format!(".{}", key.known().unwrap_or("_")),
            ),
        };
        Ok(found)
    }

    pub fn slice(&mut self, value: &Value, from: &Value, to: &Value) -> Value {
        let range = |length: usize| {
            let bound = |bound: &Value, default: usize| match bound {
                Value::Null => Some(default),
                Value::Number(at) if *at < 0 => Some(length.saturating_sub(at.unsigned_abs() as usize)),
                _ => Some(length.min(bound.as_number()? as usize)),
            };
            let start = bound(from, 0)?;
            Some(start..bound(to, length)?.max(start))
        };
        let sliced = match value {
            Value::List(list) if self.length(value).is_some() => {
                range(self.lists[*list].len()).map(|range| self.list(self.lists[*list][range].to_vec()))
            }
            _ => value.known().and_then(|text| {
                self.run.spend(text.len() / 64);
                let range = range(text.chars().count())?;
                Some(Value::text(text.chars().skip(range.start).take(range.len()).collect::<String>()))
            }),
        };
        sliced.unwrap_or_else(|| self.derived(&[value.clone(), from.clone(), to.clone()]))
    }

    pub fn length(&self, value: &Value) -> Option<usize> {
        match value {
            Value::List(list) => {
                let items = &self.lists[*list];
                (!items.iter().any(|item| matches!(item, Value::More))).then_some(items.len())
            }
            Value::Object(object) => Some(&self.objects[*object]).filter(|it| !it.is_open).map(|it| it.entries.len()),
            _ => value.known().map(|text| text.chars().count()),
        }
    }

    /// What a loop over `value` would see.
    pub fn items(&mut self, value: &Value) -> Vec<Value> {
        let items = match value {
            Value::List(list) => self.lists[*list].clone(),
            Value::Object(object) if self.objects[*object].role == Role::Map => {
                let Object { entries, is_open, .. } = &self.objects[*object];
                entries.keys().cloned().map(Value::Text).chain(is_open.then_some(Value::More)).collect()
            }
            Value::File(file) => {
                let lines = self.read_lines(&file.name);
                self.items(&lines)
            }
            Value::Library(name) if &**name == "stdin" => {
                self.items(&Value::File(Rc::new(super::OpenFile { name: "-".into(), written: None })))
            }
            Value::Walk(root, top_down) => {
                let mut steps = Vec::new();
                drop(self.walk(root, *top_down, &mut |_, step| {
                    steps.push(step);
                    Ok(Value::Null)
                }));
                steps
            }
            _ if self.doubt(std::slice::from_ref(value)).secret => {
                vec![Value::More, self.derived(std::slice::from_ref(value))]
            }
            _ => vec![Value::More],
        };
        let steps = items.len() / 4 + items.iter().map(Value::steps_to_use).sum::<usize>();
        if self.run.spend(steps) { items } else { vec![Value::More] }
    }

    /// `values`, with each list among them laid out.
    pub fn flattened(&mut self, values: &[Value]) -> Vec<Value> {
        values
            .iter()
            .flat_map(|it| if matches!(it, Value::List(_)) { self.items(it) } else { vec![it.clone()] })
            .collect()
    }

    /// `value` as text, with a hole for what is unknown.
    pub fn string(&self, value: &Value) -> String {
        match value {
            Value::Text(text) | Value::Path(text) | Value::Entry(text) => text.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Null if self.language == Language::Python => "None".to_owned(),
            Value::Null if self.language.is_javascript() => "undefined".to_owned(),
            Value::Null => String::new(),
            _ if self.doubt(std::slice::from_ref(value)).secret => text::SECRET.to_string(),
            _ => text::unknown(),
        }
    }

    pub fn concatenate(&mut self, parts: &[Value], separator: &str) -> Value {
        let size: usize = parts.iter().map(|part| part.as_text().map_or(1, str::len) + separator.len()).sum();
        if size > MAX_TEXT_BYTES || !self.run.spend(size / 64) || matches!(parts, [only] if only.is_unknown()) {
            return self.derived(parts);
        }
        Value::text(parts.iter().map(|part| self.string(part)).collect::<Vec<_>>().join(separator))
    }

    /// An unknown value that was worked out from `sources`.
    pub fn derived(&self, sources: &[Value]) -> Value {
        Value::Unknown(Rc::new(self.doubt(sources)))
    }

    /// As [`Self::derived`], for a value that does not show what its sources hold.
    pub fn concluded(&self, sources: &[Value]) -> Value {
        Value::Unknown(Rc::new(Doubt { secret: false, ..self.doubt(sources) }))
    }

    pub fn doubt(&self, sources: &[Value]) -> Doubt {
        let mut doubt = Doubt::default();
        let mut parts: Vec<_> = sources.iter().take(MAX_PARTS).collect();
        for next in 0..MAX_PARTS {
            match parts.get(next).copied() {
                None => break,
                Some(Value::Unknown(other)) => {
                    doubt.about.extend(other.about.iter().cloned());
                    doubt.secret |= other.secret;
                    doubt.steers |= other.steers;
                }
                Some(Value::Library(name)) => doubt.steers |= is_argument_parser(name),
                Some(list @ Value::List(items)) => {
                    doubt.steers |= list.equals(&self.argv) == Some(true);
                    parts.extend(self.lists[*items].iter().take(MAX_ABOUT));
                }
                Some(Value::Object(object)) => parts.extend(self.objects[*object].entries.values().take(MAX_ABOUT)),
                Some(Value::File(file)) => doubt.about.push(crate::programs::basename(&file.name).into()),
                Some(value) => {
                    let Some(text) = value.as_text() else { continue };
                    doubt.secret |= text.contains(text::SECRET);
                    doubt.about.extend((text.len() < 4096).then(|| crate::programs::basename(text).into()));
                }
            }
        }
        doubt.about.dedup();
        doubt.about.truncate(MAX_ABOUT);
        doubt
    }
}
