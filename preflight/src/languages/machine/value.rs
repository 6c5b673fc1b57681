//! What an expression may evaluate to. Lists and objects are indices into the machine's own tables, so that a cycle
//! leaks nothing and dropping a deep one does not recurse.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::arg::Source;
use crate::languages::syntax::Node;
use crate::text;

#[derive(Debug, Clone)]
pub enum Value {
    Unknown(Rc<Doubt>),
    /// In a list: any number of further items. Positions after it are unknown.
    More,
    Null,
    Bool(bool),
    Number(i64),
    /// May have holes.
    Text(Rc<str>),
    Path(Rc<str>),
    /// What a folder listing or `stat` says of the file at this path.
    Entry(Rc<str>),
    Regex(Rc<str>),
    List(usize),
    Object(usize),
    Function(Rc<Closure>),
    /// A dotted name that the program does not define.
    Library(Rc<str>),
    File(Rc<OpenFile>),
    /// `os.walk`, which looks at what the loop left of each list of folders. True if it goes top down.
    Walk(Rc<str>, bool),
}

/// What an unknown value was worked out from.
#[derive(Debug, Default, Clone)]
pub struct Doubt {
    /// The names and calls that led to it, such as `Order.objects.all()`.
    pub trail: String,
    /// The last components of known text. A condition on this value may be a test of a file with such a name.
    pub about: Vec<Rc<str>>,
    pub secret: bool,
    /// It comes of the command line, read in a way that is not modelled.
    pub steers: bool,
}

#[derive(Debug, Clone)]
pub struct Closure {
    pub definition: Node,
    pub scope: usize,
    pub source: Rc<Source>,
    pub receiver: Option<Value>,
}

#[derive(Debug, Default)]
pub struct OpenFile {
    pub name: String,
    /// Where what is written goes, if that is followed.
    pub written: Option<PathBuf>,
}

/// A map, a scope, a class or an instance.
#[derive(Debug, Default)]
pub struct Object {
    pub entries: BTreeMap<Rc<str>, Value>,
    /// The enclosing scope, or the class.
    pub parent: Option<usize>,
    pub role: Role,
    /// It may have entries that are not listed.
    pub is_open: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    #[default]
    Map,
    Scope,
    Class,
    Instance,
    ArgumentParser,
    Connection,
    /// Holds the content of the files that it reads.
    Settings,
}

impl Value {
    pub fn unknown() -> Self {
        Self::Unknown(Rc::default())
    }

    pub fn steering() -> Self {
        Self::Unknown(Rc::new(Doubt { steers: true, ..Doubt::default() }))
    }

    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn decided(answer: Option<bool>) -> Self {
        answer.map_or_else(Self::unknown, Self::Bool)
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Path(text) | Self::Entry(text) => Some(text),
            _ => None,
        }
    }

    /// Text is shared, but whatever uses it may read or copy all of it.
    pub fn steps_to_use(&self) -> usize {
        self.as_text().map_or(0, |text| text.len() / 256)
    }

    pub fn known(&self) -> Option<&str> {
        self.as_text().filter(|text| text::is_known(text))
    }

    pub fn as_number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::More | Self::Library(_))
    }

    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            _ if self.is_unknown() || other.is_unknown() => None,
            (Self::Null, _) | (_, Self::Null) => Some(self.is_null() && other.is_null()),
            (Self::Bool(_), Self::Object(_)) | (Self::Object(_), Self::Bool(_)) => Some(false),
            (Self::Bool(left), Self::Bool(right)) => Some(left == right),
            (Self::Number(left), Self::Number(right)) => Some(left == right),
            (Self::List(left), Self::List(right)) | (Self::Object(left), Self::Object(right)) => {
                (left == right).then_some(true)
            }
            _ => text::equal(self.as_text()?, other.as_text()?),
        }
    }
}

/// The evaluated arguments of a call.
#[derive(Debug, Default, Clone)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Rc<str>, Value)>,
    /// There may be named arguments that are not listed.
    pub has_more_names: bool,
}

impl Arguments {
    pub fn of(positional: impl Into<Vec<Value>>) -> Self {
        Self { positional: positional.into(), ..Self::default() }
    }

    /// The argument at `position`, else the one with one of these `names`, else null.
    pub fn get(&self, position: usize, names: &str) -> Value {
        self.positional.get(position).or_else(|| self.named(names)).cloned().unwrap_or(Value::Null)
    }

    pub fn at(&self, position: usize) -> Value {
        self.get(position, "")
    }

    pub fn named(&self, names: &str) -> Option<&Value> {
        self.named.iter().find(|(name, _)| names.split(' ').any(|it| it == &**name)).map(|(_, value)| value)
    }

    pub fn all(&self) -> Vec<Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value)).cloned().collect()
    }

    pub fn after(mut self, receiver: Value) -> Self {
        self.positional.insert(0, receiver);
        self
    }

    pub fn callback(&self) -> Option<Value> {
        self.positional.iter().rfind(|value| matches!(value, Value::Function(_))).cloned()
    }
}
