//! Python's `argparse`, as far as scripts commonly use it. Where it is used otherwise, the arguments are unknown.

use crate::languages::machine::{Arguments, Machine, Outcome, Role, Stop, Value};
use crate::text;

/// One `add_argument`.
struct Argument {
    flags: Vec<String>,
    destination: String,
    action: String,
    count: Value,
    convert: Value,
    default: Value,
}

impl Machine<'_, '_> {
    /// A parser keeps its arguments, its defaults and its subcommands as entries of its own.
    pub(super) fn argument_parser(&mut self, parser: usize, method: &str, args: &Arguments) -> Outcome {
        match method {
            "add_argument" => {
                let flags = self.list(args.positional.clone());
                let entries: Vec<_> = args.named.iter().map(|(name, value)| (&**name, value.clone())).collect();
                let argument = self.record(&[entries, vec![("flags", flags)]].concat());
                self.set(parser, &format!("argument {:06}", self.objects[parser].entries.len()), argument);
            }
            "set_defaults" => {
                args.named.iter().for_each(|(name, value)| self.set(parser, &format!("default {name}"), value.clone()));
            }
            "add_subparsers" => self.set(parser, "subcommand", args.named("dest").cloned().unwrap_or(Value::text(""))),
            "add_parser" => {
                let (inner, name) = (Value::Object(self.object(Role::ArgumentParser, None)), self.string(&args.at(0)));
                self.set(parser, &format!("command {name}"), inner.clone());
                return Ok(inner);
            }
            "error" | "exit" => return Err(Stop::Exit),
            "parse_args" | "parse_known_args" => {
                let given = match args.get(0, "args") {
                    Value::Null => self.slice(&self.argv.clone(), &Value::Number(1), &Value::Null),
                    given => given,
                };
                let (words, namespace) = (self.items(&given), self.record(&[(".missing", Value::steering())]));
                let words: Option<Vec<_>> =
                    words.iter().map(|word| word.as_text().filter(|it| text::is_definite(it))).collect();
                let is_read = match words {
                    Some(words) if words.contains(&"-h") || words.contains(&"--help") => return Err(Stop::Exit),
                    Some(words) => self.read_arguments(parser, &words, &namespace).is_some(),
                    None => false,
                };
                let namespace = if is_read { namespace } else { Value::steering() };
                return Ok(if method == "parse_args" {
                    namespace
                } else {
                    self.list(vec![namespace, Value::steering()])
                });
            }
            _ => {}
        }
        // Groups and the set of subcommands are the parser itself.
        Ok(Value::Object(parser))
    }

    fn argument(&mut self, declared: &Value) -> Option<Argument> {
        let &Value::Object(declared) = declared else { return None };
        let [flags, destination, action, count, convert, default] =
            ["flags", "dest", "action", "nargs", "type", "default"].map(|name| self.lookup(declared, name));
        let flags: Vec<_> =
            self.items(&flags?).iter().map(|flag| flag.known().map(str::to_owned)).collect::<Option<_>>()?;
        let longest = flags.iter().find(|flag| flag.starts_with("--")).or(flags.first())?;
        let destination =
            destination.map_or_else(|| longest.trim_start_matches('-').replace('-', "_"), |it| self.string(&it));
        let action = action.map_or_else(|| "store".to_owned(), |action| self.string(&action));
        let unset = if action.starts_with("store_") && action != "store_const" {
            Value::Bool(action == "store_false")
        } else {
            Value::Null
        };
        let [count, convert] = [count, convert].map(|value| value.unwrap_or(Value::Null));
        Some(Argument { flags, destination, action, count, convert, default: default.unwrap_or(unset) })
    }

    fn take(&mut self, namespace: &Value, argument: &Argument, words: &[&str]) -> Option<()> {
        let mut values = Vec::new();
        for word in words.iter().map(Value::text) {
            values.push(if argument.convert.is_null() {
                word
            } else {
                self.call(&argument.convert, Arguments::of([word])).ok()?
            });
        }
        let value = match argument.action.as_str() {
            "store_true" | "store_false" => Value::Bool(argument.action == "store_true"),
            "store" if matches!(argument.count.known(), Some("*" | "+")) => self.list(values),
            "store" => values.pop()?,
            _ => return None,
        };
        self.store(namespace, &Value::text(&argument.destination), value);
        Some(())
    }

    fn read_arguments(&mut self, parser: usize, mut words: &[&str], namespace: &Value) -> Option<()> {
        let entries = self.objects[parser].entries.clone();
        self.run.spend(entries.len() * (1 + words.len())).then_some(())?;
        let declared = entries.iter().filter(|(name, _)| name.starts_with("argument "));
        let arguments: Vec<_> = declared.map(|(_, declared)| self.argument(declared)).collect::<Option<_>>()?;
        for argument in &arguments {
            self.store(namespace, &Value::text(&argument.destination), argument.default.clone());
            if let Some(default) =
                argument.default.as_text().filter(|_| argument.count.known().is_none_or(|it| it == "?"))
            {
                self.take(namespace, argument, &[default]);
            }
        }
        for (name, value) in entries.iter().filter_map(|(name, value)| Some((name.strip_prefix("default ")?, value))) {
            self.store(namespace, &Value::text(name), value.clone());
        }
        let mut operands = Vec::new();
        while let Some(&word) = words.split_off_first() {
            if let Some(&Value::Object(inner)) = entries.get(format!("command {word}").as_str()) {
                self.store(namespace, entries.get("subcommand")?, Value::text(word));
                self.read_arguments(inner, std::mem::take(&mut words), namespace)?;
            } else if word.starts_with('-') {
                let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
                let argument = arguments.iter().find(|argument| argument.flags.iter().any(|it| it == flag))?;
                let count = match (attached, argument.action.as_str(), argument.count.known()) {
                    (None, "store", Some("*" | "+")) => words.iter().take_while(|word| !word.starts_with('-')).count(),
                    (None, "store", _) => argument.count.is_null().then_some(1)?,
                    _ => 0,
                };
                let values = words.split_off(..count)?;
                self.take(namespace, argument, if attached.is_some() { attached.as_slice() } else { values })?;
            } else {
                operands.push(word);
            }
        }
        let mut operands = operands.as_slice();
        for argument in arguments.iter().filter(|argument| !argument.flags[0].starts_with('-')) {
            let count = match argument.count.known() {
                Some("?" | "*") if operands.is_empty() && !argument.default.is_null() => continue,
                Some("?") if operands.is_empty() => continue,
                Some("*" | "+") => operands.len(),
                _ => 1,
            };
            self.take(namespace, argument, operands.split_off(..count)?)?;
        }
        operands.is_empty().then_some(())
    }
}
