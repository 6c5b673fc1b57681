//! Calling the program's own functions, classes and methods.

use std::rc::Rc;

use super::{Arguments, Closure, Machine, Outcome, Role, Stop, Value};
use crate::Span;
use crate::languages::Language;
use crate::languages::syntax::{Kind, Node};

/// Recursion under this many undecided conditions is not followed: nothing would end it.
const MAX_UNDECIDED: usize = 12;
/// An unknown function with one of these in its name is taken to change the working directory.
const FOLDER_CHANGERS: [&str; 7] = ["chdir", "cwd", "pushd", "workdir", "working_dir", "isolated", "in_temp"];

impl Machine<'_, '_> {
    pub(super) fn closure(&self, definition: &Node) -> Value {
        let (definition, source) = (definition.clone(), self.source.clone());
        Value::Function(Rc::new(Closure { definition, scope: self.scope, source, receiver: None }))
    }

    pub(super) fn class(&mut self, base: &Node, body: &Node) -> Outcome {
        let base = if let Value::Object(base) = self.evaluate(base)? { Some(base) } else { None };
        let (class, outer) = (self.object(Role::Class, base), self.scope);
        self.in_scope(outer, |machine| {
            machine.evaluate(body)?;
            // Methods do not see the names beside them.
            machine.objects[class].entries = std::mem::take(&mut machine.objects[machine.scope].entries);
            Ok(Value::Object(class))
        })
    }

    pub(super) fn call_node(&mut self, callee: &Node, nodes: &[Node], span: Span) -> Outcome {
        let (target, method) = match &*callee.kind {
            Kind::Member(object, name) => {
                let is_narrowed = self.stores.is_narrowed || name.starts_with("where");
                let outer = std::mem::replace(&mut self.stores.is_narrowed, is_narrowed);
                let receiver = self.evaluate(object);
                self.stores.is_narrowed = outer;
                (receiver?, Some(name))
            }
            _ => (self.evaluate(callee)?, None),
        };
        let mut args = Arguments::default();
        for node in nodes {
            match &*node.kind {
                Kind::Pair(name, value) => {
                    let (name, value) = self.both(name, value)?;
                    args.named.push((self.string(&name).into(), value));
                }
                Kind::Spread(items) => match self.evaluate(items)? {
                    Value::Object(map) => {
                        args.named.extend(self.objects[map].entries.clone());
                        args.has_more_names |= self.objects[map].is_open;
                    }
                    items => args.positional.extend(self.items(&items)),
                },
                _ => args.positional.push(self.evaluate(node)?),
            }
        }
        self.span = span;
        match method {
            Some(name) => self.call_method(&target, name, args),
            None => self.call(&target, args),
        }
    }

    pub fn call_method(&mut self, receiver: &Value, name: &str, args: Arguments) -> Outcome {
        let is_own = matches!(receiver, Value::Object(object) if self.lookup(*object, name).is_some());
        match receiver {
            Value::Library(library) if !matches!(name, "then" | "catch" | "finally") => {
                self.call_library(&format!("{library}.{name}"), args)
            }
            _ if is_own => {
                let method = self.member(receiver, name);
                self.call(&method, args)
            }
            _ => self.built_in_method(receiver, name, args),
        }
    }

    pub fn call(&mut self, callee: &Value, args: Arguments) -> Outcome {
        self.spend(1)?;
        match callee {
            Value::Function(closure) if self.undecided < MAX_UNDECIDED => self.call_closure(closure, args),
            Value::Library(name) if self.depth < super::MAX_DEPTH => {
                self.depth += 1;
                let outcome = self.call_library(name, args);
                self.depth -= 1;
                outcome
            }
            Value::Object(class) if self.objects[*class].role == Role::Class => {
                let instance = self.object(Role::Instance, Some(*class));
                let name = if self.language == Language::Python { "__init__" } else { "constructor" };
                match self.member(&Value::Object(instance), name) {
                    constructor @ Value::Function(_) => drop(self.call(&constructor, args)?),
                    // A data class takes its fields as arguments, so its defaults say nothing.
                    _ if !args.all().is_empty() => {
                        for (name, value) in self.objects[*class].entries.clone() {
                            if !matches!(value, Value::Function(_)) {
                                self.set(instance, &name, Value::steering());
                            }
                        }
                        args.named.into_iter().for_each(|(name, value)| self.set(instance, &name, value));
                    }
                    _ => {}
                }
                Ok(Value::Object(instance))
            }
            _ => Ok(self.unknown_call(callee, "", &args)),
        }
    }

    fn call_closure(&mut self, closure: &Closure, mut args: Arguments) -> Outcome {
        let Kind::Function(parameters, body) = &*closure.definition.kind else { return Ok(Value::unknown()) };
        let outer_source = std::mem::replace(&mut self.source, closure.source.clone());
        let (outer_returned, span) = (std::mem::take(&mut self.returned), self.span);
        let outcome = self.in_scope(closure.scope, |machine| {
            match (&closure.receiver, parameters.first().and_then(parameter_name)) {
                (Some(receiver), Some("self" | "cls")) if machine.language == Language::Python => {
                    args.positional.insert(0, receiver.clone());
                }
                (Some(receiver), _) => machine.set(machine.scope, "this", receiver.clone()),
                (None, _) => {}
            }
            machine.bind_parameters(parameters, args)?;
            machine.evaluate(body)
        });
        (self.source, self.span) = (outer_source, span);
        let mut returned = std::mem::replace(&mut self.returned, outer_returned);
        match outcome {
            Ok(value) | Err(Stop::Return(value)) => returned.push(value),
            // Ruby's blocks end this way.
            Err(Stop::Continue) => returned.push(Value::Null),
            Err(stop) if returned.is_empty() => return Err(stop),
            Err(_) => {}
        }
        Ok(returned.into_iter().reduce(|one, other| self.join(&one, &other, &Value::Null)).unwrap_or(Value::Null))
    }

    fn bind_parameters(&mut self, parameters: &[Node], args: Arguments) -> Outcome<()> {
        let is_open = args.positional.iter().any(|value| matches!(value, Value::More));
        let mut positional = args.positional.iter().take_while(|value| !matches!(value, Value::More)).cloned();
        for parameter in parameters {
            if let Kind::Spread(rest) = &*parameter.kind {
                let items = self.list(positional.by_ref().chain(is_open.then_some(Value::More)).collect());
                self.bind(rest, items, true)?;
                continue;
            }
            if let Kind::Pair(_, rest) = &*parameter.kind {
                let map = self.object(Role::Map, None);
                let is_other = |name: &str| !parameters.iter().any(|it| parameter_name(it) == Some(name));
                args.named
                    .iter()
                    .filter(|(name, _)| is_other(name))
                    .for_each(|(name, value)| self.set(map, name, value.clone()));
                self.objects[map].is_open = args.has_more_names;
                self.bind(rest, Value::Object(map), true)?;
                continue;
            }
            let given = positional.next().or_else(|| args.named(parameter_name(parameter)?).cloned());
            self.bind(
                parameter,
                given.unwrap_or(if is_open || args.has_more_names { Value::steering() } else { Value::Null }),
                true,
            )?;
        }
        Ok(())
    }

    /// `unittest.main`: each test of each class, between its set-up and its tear-down.
    pub fn run_tests(&mut self) -> Outcome {
        for value in self.objects[self.scope].entries.clone().into_values() {
            let Value::Object(class) = value else { continue };
            let names: Vec<_> =
                self.objects[class].entries.keys().filter(|name| name.starts_with("test")).cloned().collect();
            if self.objects[class].role != Role::Class || names.is_empty() {
                continue;
            }
            let case = Value::Object(self.object(Role::Instance, Some(class)));
            let steps = names.iter().flat_map(|test| ["setUp", test, "tearDown"]);
            for step in ["setUpClass"].into_iter().chain(steps).chain(["tearDownClass"]) {
                drop(self.call_method(&case, step, Arguments::default()));
                self.spend(1)?;
            }
        }
        Err(Stop::Exit)
    }

    /// A call of something that is not modelled. Functions that are passed to it are not taken to run.
    pub fn unknown_call(&mut self, callee: &Value, name: &str, args: &Arguments) -> Value {
        let step = self.note_call(callee, name, args);
        let name = name.to_lowercase();
        if ["read", "load", "parse", "open", "dotenv"].iter().any(|verb| name.contains(verb)) {
            self.note_read(&args.at(0));
        }
        let own_name = name.rsplit('.').next().unwrap_or_default();
        if own_name == "cd"
            || FOLDER_CHANGERS.iter().any(|part| own_name.contains(part)) && !own_name.starts_with("get")
        {
            drop(self.call_library("os.chdir", Arguments::of([Value::unknown()])));
        }
        // A test's stand-in may take the place of any function.
        self.steered |= name.split('.').any(|part| part == "patch") && name.contains("mock");
        let sources = [args.all(), vec![callee.clone()]].concat();
        let shows =
            ["read", "decode", "encode", "tostring", "strip", "trim", "split", "replace", "items", "values", "get"];
        if shows.iter().any(|verb| name.contains(verb)) && self.doubt(std::slice::from_ref(callee)).secret {
            return self.derived(&sources);
        }
        self.trailing(self.concluded(&sources), callee, &step)
    }
}

fn parameter_name(parameter: &Node) -> Option<&str> {
    match &*parameter.kind {
        Kind::Name(name) => Some(name),
        Kind::Otherwise(pattern, _) => parameter_name(pattern),
        _ => None,
    }
}
