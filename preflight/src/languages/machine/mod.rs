//! An abstract interpreter over the common tree. It runs the program on partly known values, takes both sides of a
//! condition that it cannot decide, and hands each effect to the shell model.

mod calls;
mod control;
mod data;
mod modules;
mod operators;
mod value;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

pub use modules::local_module;
pub use operators::any;
pub use value::{Arguments, Closure, Doubt, Object, OpenFile, Role, Value};

use super::syntax::{Kind, Node};
use super::{Language, Script};
use crate::Span;
use crate::arg::{Source, Spelling};
use crate::eval::{Run, State};

/// Levels of expressions and calls together. Anything deeper is unknown.
const MAX_DEPTH: usize = 160;

/// Why evaluation does not go on to what follows.
#[derive(Debug)]
pub enum Stop {
    Break,
    Continue,
    Return(Value),
    Throw,
    Exit,
}

pub type Outcome<T = Value> = Result<T, Stop>;

pub struct Machine<'m, 'a> {
    pub run: &'m mut Run<'a>,
    pub state: State,
    pub script: &'m Script,
    pub language: Language,
    source: Rc<Source>,
    /// The call being made.
    span: Span,
    pub lists: Vec<Vec<Value>>,
    pub objects: Vec<Object>,
    pub scope: usize,
    depth: usize,
    /// Each entry that was set under an undecided condition, with what it held before.
    journal: Vec<(usize, Rc<str>, Option<Value>)>,
    pub undecided: usize,
    /// What the running function may already have returned.
    returned: Vec<Value>,
    yielded: Vec<Value>,
    pub loops: usize,
    /// Names of files that an undecided condition has tested.
    pub guarded: HashSet<Rc<str>>,
    /// Whether this code runs at all depends on arguments that were not understood.
    pub steered: bool,
    /// Paths that came of a listing or a glob.
    pub found: HashSet<PathBuf>,
    /// Files that the program has read, so that writing them is an edit.
    pub read: HashSet<PathBuf>,
    pub argv: Value,
    pub regexes: HashMap<Rc<str>, Option<regex_lite::Regex>>,
    pub stores: super::library::Stores,
    modules: modules::Modules,
}

impl<'m, 'a> Machine<'m, 'a> {
    /// Runs `tree`, which is `script` parsed, and gives the state that it leaves.
    pub fn run(run: &'m mut Run<'a>, state: State, script: &'m Script, source: Rc<Source>, tree: &Node) -> State {
        let mut machine = Self {
            run,
            state,
            script,
            language: script.language,
            source,
            span: tree.span,
            lists: Vec::new(),
            objects: Vec::new(),
            scope: 0,
            depth: 0,
            journal: Vec::new(),
            undecided: 0,
            returned: Vec::new(),
            yielded: Vec::new(),
            loops: 0,
            guarded: HashSet::new(),
            steered: false,
            found: HashSet::new(),
            read: HashSet::new(),
            argv: Value::Null,
            regexes: HashMap::new(),
            stores: super::library::Stores::default(),
            modules: modules::Modules::default(),
        };
        machine.start(tree);
        machine.state
    }

    pub fn spelling(&self) -> Spelling {
        Spelling { source: self.source.clone(), span: self.span }
    }

    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        if self.run.spend(steps) { Ok(()) } else { Err(Stop::Exit) }
    }

    pub fn evaluate(&mut self, node: &Node) -> Outcome {
        self.spend(1)?;
        if self.depth >= MAX_DEPTH {
            return Ok(Value::unknown());
        }
        self.depth += 1;
        let outcome = self.dispatch(node);
        self.depth -= 1;
        self.spend(outcome.as_ref().map_or(0, Value::steps_to_use))?;
        outcome
    }

    fn dispatch(&mut self, node: &Node) -> Outcome {
        match &*node.kind {
            Kind::Null => Ok(Value::Null),
            Kind::Bool(value) => Ok(Value::Bool(*value)),
            Kind::Number(value) => Ok(Value::Number(*value)),
            Kind::Text(text) => Ok(Value::Text(text.clone())),
            Kind::Regex(pattern) => Ok(Value::Regex(pattern.clone())),
            Kind::Other(parts) => self.each(parts).map(|parts| self.derived(&parts)),
            Kind::Pair(..) | Kind::Spread(_) => Ok(Value::unknown()),
            Kind::Template(parts) => self.each(parts).map(|parts| self.concatenate(&parts, "")),
            Kind::List(items) => self.each(items).map(|items| self.list(items)),
            Kind::Map(entries) => self.map_literal(entries),
            Kind::Name(name) => Ok(self.variable(name)),
            Kind::Library(name) => Ok(self.library_value(name)),
            Kind::Import(name) => self.import(name, node.span),
            Kind::ImportAll(name) => self.import_all(name, node.span),
            Kind::Member(object, name) => self.evaluate(object).map(|object| self.member(&object, name)),
            Kind::Index(object, key) => self.both(object, key).and_then(|(object, key)| self.index(&object, &key)),
            Kind::Slice(object, from, to) => {
                let (object, (from, to)) = (self.evaluate(object)?, self.both(from, to)?);
                Ok(self.slice(&object, &from, &to))
            }
            Kind::Call(callee, args) => self.call_node(callee, args, node.span),
            Kind::Binary(operator, left, right) => {
                self.both(left, right).map(|(left, right)| self.operate(*operator, &left, &right))
            }
            Kind::Not(operand) => self.evaluate(operand).map(|operand| self.negate(&operand)),
            Kind::And(left, right) => self.logical(left, right, true),
            Kind::Or(left, right) => self.logical(left, right, false),
            Kind::Otherwise(left, right) => match self.evaluate(left)? {
                Value::Null => self.evaluate(right),
                value => Ok(value),
            },
            Kind::Declare(pattern, value) | Kind::Assign(pattern, value) => {
                let value = self.evaluate(value)?;
                self.bind(pattern, value.clone(), matches!(*node.kind, Kind::Declare(..))).map(|()| value)
            }
            Kind::Block(statements) => statements.iter().try_fold(Value::Null, |_, statement| self.evaluate(statement)),
            Kind::Scoped(body) => self.in_scope(self.scope, |machine| machine.evaluate(body)),
            Kind::If(condition, then, otherwise) => {
                let condition = self.evaluate(condition)?;
                self.branch(&condition, &|machine| machine.evaluate(then), &|machine| machine.evaluate(otherwise))
            }
            Kind::For(pattern, items, body) => self.for_loop(pattern, items, body),
            Kind::While(condition, body, step) => self.while_loop(condition, body, step),
            Kind::Collect(body) => self.collect(body),
            Kind::Yield(item) => self.each(std::slice::from_ref(item)).map(|items| {
                self.yielded.extend(items);
                Value::unknown()
            }),
            Kind::Function(..) => Ok(self.closure(node)),
            Kind::Class(base, body) => self.class(base, body),
            Kind::Try(body, handler, last) => self.attempt(body, handler, last),
            Kind::Return(value) => Err(Stop::Return(self.evaluate(value)?)),
            Kind::Break => Err(Stop::Break),
            Kind::Continue => Err(Stop::Continue),
            Kind::Throw => Err(Stop::Throw),
        }
    }

    fn both(&mut self, left: &Node, right: &Node) -> Outcome<(Value, Value)> {
        Ok((self.evaluate(left)?, self.evaluate(right)?))
    }

    /// The values of `nodes`, with spreads laid out.
    fn each(&mut self, nodes: &[Node]) -> Outcome<Vec<Value>> {
        let mut values = Vec::new();
        for node in nodes {
            if let Kind::Spread(items) = &*node.kind {
                let items = self.evaluate(items)?;
                values.extend(self.items(&items));
            } else {
                values.push(self.evaluate(node)?);
            }
        }
        Ok(values)
    }

    fn in_scope(&mut self, parent: usize, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let inner = self.object(Role::Scope, Some(parent));
        let outer = std::mem::replace(&mut self.scope, inner);
        let outcome = work(self);
        self.scope = outer;
        outcome
    }

    pub fn variable(&mut self, name: &str) -> Value {
        match self.lookup(self.scope, name) {
            Some(value) => value,
            None if name.starts_with('$') && name.len() > 1 => Value::unknown(),
            None => self.global(name),
        }
    }

    fn bind(&mut self, pattern: &Node, value: Value, declares: bool) -> Outcome<()> {
        match &*pattern.kind {
            Kind::Name(name) => {
                let owner = self.owner(self.scope, name).filter(|_| !declares);
                self.set(owner.unwrap_or(self.scope), name, value);
            }
            Kind::Otherwise(pattern, default) => {
                let value = if value.is_null() { self.evaluate(default)? } else { value };
                self.bind(pattern, value, declares)?;
            }
            Kind::List(patterns) => {
                for (position, pattern) in (0..).map(Value::Number).zip(patterns) {
                    match &*pattern.kind {
                        Kind::Spread(rest) => {
                            let items = self.slice(&value, &position, &Value::Null);
                            self.bind(rest, items, declares)?;
                        }
                        _ => {
                            let item = self.index(&value, &position)?;
                            self.bind(pattern, item, declares)?;
                        }
                    }
                }
            }
            Kind::Map(entries) => {
                for entry in entries {
                    match &*entry.kind {
                        Kind::Pair(key, pattern) => {
                            let key = self.evaluate(key)?;
                            let item = self.index(&value, &key)?;
                            self.bind(pattern, item, declares)?;
                        }
                        Kind::Spread(rest) => self.bind(rest, value.clone(), declares)?,
                        _ => {}
                    }
                }
            }
            Kind::Member(object, name) => {
                let object = self.evaluate(object)?;
                self.store(&object, &Value::Text(name.clone()), value);
            }
            Kind::Index(object, key) => {
                let (object, key) = self.both(object, key)?;
                self.store(&object, &key, value);
            }
            Kind::Slice(object, from, to) => {
                if let Value::List(list) = self.evaluate(object)? {
                    let is_whole = matches!((&*from.kind, &*to.kind), (Kind::Null, Kind::Null));
                    self.lists[list] = if is_whole { self.items(&value) } else { vec![Value::More] };
                }
            }
            _ => {}
        }
        Ok(())
    }
}
