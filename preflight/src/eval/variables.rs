//! Shell variables, each of which may have one of several values.

use std::rc::Rc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use crate::limits::MAX_ALTERNATIVES;
use crate::{Environment, text};

/// Parts of the shell's state that are kept as variables, under names that no real one has.
pub const CWD: &str = ".cwd";
pub const DIRECTORY_STACK: &str = ".directories";
pub const ARGUMENTS: &str = "@";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unset,
    Scalar(Rc<str>),
    /// Keys and elements.
    Array(Rc<Vec<(String, String)>>),
}

impl Value {
    pub fn scalar(text: impl AsRef<str>) -> Self {
        Self::Scalar(text.as_ref().into())
    }

    pub fn unknown() -> Self {
        Self::scalar(text::unknown())
    }

    pub fn list(items: impl IntoIterator<Item = String>) -> Self {
        Self::Array(Rc::new(items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()))
    }

    pub fn first(&self) -> Option<&str> {
        match self {
            Self::Unset => None,
            Self::Scalar(text) => Some(text),
            Self::Array(items) => items.first().map(|(_, item)| item.as_str()),
        }
    }

    pub fn entries(&self) -> Vec<(String, String)> {
        match self {
            Self::Unset => Vec::new(),
            Self::Scalar(text) => vec![("0".to_owned(), text.to_string())],
            Self::Array(items) => items.to_vec(),
        }
    }

    pub fn items(&self) -> Vec<String> {
        self.entries().into_iter().map(|(_, item)| item).collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Binding {
    pub value: Value,
    pub exported: bool,
}

impl Binding {
    /// One binding that stands for all of `bindings`.
    pub fn covering(bindings: &[Self]) -> Self {
        let is_array = bindings.iter().any(|binding| matches!(binding.value, Value::Array(_)));
        let items = bindings.iter().flat_map(|binding| {
            if is_array { binding.value.items() } else { vec![binding.value.first().unwrap_or_default().to_owned()] }
        });
        let covering = text::covering(&items.collect::<Vec<_>>());
        // An array of unknown length is one element with a hole in it.
        let value = if is_array && text::is_known(&covering) { Value::unknown() } else { Value::scalar(covering) };
        Self { value, exported: bindings.iter().any(|binding| binding.exported) }
    }
}

/// The bindings that a variable may have. `None` is whatever the environment gave it.
pub type Alternatives = Rc<[Option<Binding>]>;

/// How much of the starting environment is seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Inherited {
    #[default]
    All,
    Exported,
    Nothing,
}

#[derive(Debug, Clone, Default)]
pub struct Variables {
    set: OrdMap<Rc<str>, Alternatives>,
    pub inherited: Inherited,
    /// Code that could not be read has run in this shell, so an unset variable may have been set.
    pub unsure: bool,
}

/// Set-up code does not touch these. Taking them for unknown would hide every later path.
fn is_left_alone(name: &str) -> bool {
    matches!(name, "IFS" | "TMPDIR" | "CDPATH") || name.starts_with("GIT_")
}

fn untouched() -> Alternatives {
    Rc::new([None])
}

/// Sets and unset or inherited bindings are kept apart, so that `${x:-default}` can still be decided.
fn collapse(alternatives: &[Option<Binding>]) -> Alternatives {
    let (set, mut others): (Vec<_>, Vec<_>) =
        alternatives.iter().cloned().partition(|it| it.as_ref().is_some_and(|it| it.value != Value::Unset));
    let set: Vec<_> = set.into_iter().flatten().collect();
    others.extend(match set.as_slice() {
        [] => None,
        [only] => Some(Some(only.clone())),
        several => Some(Some(Binding::covering(several))),
    });
    others.into()
}

impl Variables {
    pub fn alternatives(&self, name: &str, environment: &dyn Environment) -> Vec<Binding> {
        let inherit = || {
            let is_real = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
            let variable =
                (is_real && self.inherited != Inherited::Nothing).then(|| environment.variable(name)).flatten();
            match variable.filter(|variable| variable.exported || self.inherited == Inherited::All) {
                Some(variable) if variable.values.len() == 1 => {
                    Binding { value: Value::scalar(&variable.values[0]), exported: variable.exported }
                }
                Some(variable) => Binding { value: Value::list(variable.values), exported: variable.exported },
                None if self.unsure && is_real && !is_left_alone(name) => {
                    Binding { value: Value::unknown(), exported: true }
                }
                None => Binding::default(),
            }
        };
        match self.set.get(name) {
            None => vec![inherit()],
            Some(alternatives) => alternatives.iter().map(|binding| binding.clone().unwrap_or_else(inherit)).collect(),
        }
    }

    pub fn bind(&mut self, name: &str, binding: Binding) {
        self.set.insert(name.into(), Rc::new([Some(binding)]));
    }

    /// For one of the shell's own, which is never exported.
    pub fn set(&mut self, name: &str, value: Value) {
        self.bind(name, Binding { value, exported: false });
    }

    pub fn export(&mut self, name: &str, text: &str) {
        self.bind(name, Binding { value: Value::scalar(text), exported: true });
    }

    pub fn save(&self, name: &str) -> Alternatives {
        self.set.get(name).cloned().unwrap_or_else(untouched)
    }

    pub fn restore(&mut self, name: &str, saved: Alternatives) {
        self.set.insert(name.into(), saved);
    }

    /// What a child process is given. Returns how many variables that took to work out.
    pub fn keep_exported(&mut self) -> usize {
        let is_private = |binding: &Binding| !binding.exported || matches!(binding.value, Value::Array(_));
        for (name, alternatives) in self.set.clone().iter().filter(|(name, _)| &***name != CWD) {
            if alternatives.iter().flatten().any(|binding| is_private(binding) && binding.value != Value::Unset) {
                let hidden = |binding: &Binding| if is_private(binding) { Binding::default() } else { binding.clone() };
                self.restore(name, alternatives.iter().map(|binding| binding.as_ref().map(hidden)).collect());
            }
        }
        if self.inherited == Inherited::All {
            self.inherited = Inherited::Exported;
        }
        self.set.len()
    }

    /// As `env -i`.
    pub fn clear(&mut self) {
        let cwd = self.save(CWD);
        *self = Self { inherited: Inherited::Nothing, ..Self::default() };
        self.restore(CWD, cwd);
    }

    /// The names bound differently here and in `other`.
    fn differing(&self, other: &Self) -> Vec<Rc<str>> {
        if self.set.ptr_eq(&other.set) {
            return Vec::new();
        }
        let name = |(DiffItem::Add(name, _) | DiffItem::Remove(name, _) | DiffItem::Update { new: (name, _), .. })| {
            Rc::clone(name)
        };
        self.set.diff(&other.set).map(name).filter(|name| self.save(name) != other.save(name)).collect()
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.unsure == other.unsure && self.differing(other).is_empty()
    }

    pub fn join(&mut self, other: &Self) {
        self.unsure |= other.unsure;
        for name in self.differing(other) {
            let mut all = self.save(&name).to_vec();
            for binding in other.save(&name).iter() {
                if !all.contains(binding) {
                    all.push(binding.clone());
                }
            }
            self.restore(&name, if all.len() > MAX_ALTERNATIVES { collapse(&all) } else { all.into() });
        }
    }

    /// Generalises each variable that still changes from one round of a loop to the next.
    pub fn widen(&mut self, before: &Self, to_unknown: bool) {
        for name in self.differing(before) {
            let alternatives = self.save(&name);
            if to_unknown {
                self.bind(
                    &name,
                    Binding { value: Value::unknown(), exported: alternatives.iter().flatten().any(|it| it.exported) },
                );
            } else {
                self.restore(&name, collapse(&alternatives));
            }
        }
    }
}
