//! Built-in functions that touch no file themselves.

use std::rc::Rc;

use super::table::Core;
use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, Outcome, Role, Stop, Value};
use crate::{pattern, text};

/// The longest `range` that is counted through.
const MAX_RANGE: i64 = 200;

impl Machine<'_, '_> {
    pub(super) fn core_function(&mut self, function: Core, args: Arguments) -> Outcome {
        let (first, second) = (args.at(0), args.at(1));
        let value = match function {
            Core::Print => Some(self.print(&args)),
            Core::Show
                if self.language.is_javascript() && first.known().is_some_and(|it| !it.contains(['"', '\\', '\n'])) =>
            {
                Some(self.concatenate(&[Value::text("\""), first, Value::text("\"")], ""))
            }
            Core::Show => None,
            Core::Send => {
                let sent = args.all().into_iter().map(|it| self.content_of(it)).collect::<Vec<_>>();
                let sent = self.string(&self.derived(&sent));
                self.run.expose(&self.state, &sent);
                let method = self.option(&args, "method");
                Some(self.request(method, &args))
            }
            Core::Exit => return Err(Stop::Exit),
            Core::ChangeFolder => return self.change_folder(&first, args.callback()),
            Core::Variable => first.known().map(|name| match self.library_member("env", name) {
                Value::Null => args.get(1, "default"),
                value => value,
            }),
            Core::Require => first.known().map(|name| self.require(name)).transpose()?,
            Core::RequireMaker => Some(Value::Library("require".into())),
            Core::Evaluate if matches!(first, Value::Function(_)) => Some(self.call(&first, Arguments::default())?),
            Core::Evaluate => Some(self.evaluate_text(&first)?),
            Core::String => Some(self.concatenate(&[first], "")),
            Core::Format => first.as_text().map(|format| self.format(format, &args.positional[1..])),
            Core::List if first.is_unknown() => None,
            Core::List => {
                let items = if first.is_null() { Vec::new() } else { self.items(&first) };
                Some(self.list(items))
            }
            Core::Enumerate => {
                let is_counted = self.length(&first).is_some() && args.all().len() == 1;
                let pairs = (0..).zip(self.items(&first)).map(|(count, item)| match item {
                    Value::More => item,
                    _ => {
                        let count =
                            if is_counted { Value::Number(count) } else { self.derived(std::slice::from_ref(&item)) };
                        self.list(vec![count, item])
                    }
                });
                let pairs = pairs.collect();
                Some(self.list(pairs))
            }
            Core::Range => match args.positional[..] {
                [Value::Number(end)] => Some(0..end),
                [Value::Number(start), Value::Number(end)] => Some(start..end),
                _ => None,
            }
            .filter(|range| range.end.saturating_sub(range.start) <= MAX_RANGE)
            .map(|range| self.list(range.map(Value::Number).collect())),
            Core::ParseJson => {
                let content = self.content_of(first);
                let parsed = content
                    .known()
                    .filter(|it| self.run.spend(it.len() / 16))
                    .and_then(|it| serde_json::from_str(it).ok());
                Some(if let Some(json) = parsed { self.json(&json) } else { self.derived(&[content]) })
            }
            Core::Quote => first.as_text().map(|word| Value::text(shell_words::quote(word))),
            Core::SplitWords => {
                first.as_text().and_then(|line| shell_words::split(line).ok()).map(|words| self.texts(words))
            }
            Core::Regex => first.known().filter(|_| second.is_null()).map(|pattern| Value::Regex(pattern.into())),
            Core::Match(before, after) => {
                let pattern = if let Value::Regex(pattern) = &first { Some(&**pattern) } else { first.known() };
                let pattern =
                    pattern.filter(|_| args.all().len() == 2).map(|it| Rc::from(format!("{before}(?:{it}){after}")));
                let matches = pattern.and_then(|pattern| self.matches(&pattern, &second));
                let groups = self.derived(&[second]);
                matches.map(|matches| if matches { self.record(&[(".missing", groups)]) } else { Value::Null })
            }
            Core::MatchGlob => {
                first.known().zip(second.known()).map(|(name, glob)| Value::Bool(pattern::matches(glob, name)))
            }
            Core::Apply(method) => {
                let items = if self.language == Language::Perl {
                    let items = self.flattened(args.positional.get(1..).unwrap_or_default());
                    self.list(items)
                } else {
                    second
                };
                Some(self.built_in_method(&items, method, Arguments::of([first]))?)
            }
            Core::Call => Some(self.call(&first, Arguments::of(args.positional.get(1..).unwrap_or_default()))?),
            Core::ArgumentParser if args.named("parents").is_some() => Some(Value::steering()),
            Core::ArgumentParser => Some(Value::Object(self.object(Role::ArgumentParser, None))),
            Core::RunTests => return self.run_tests(),
            Core::User => self.run.exported(&mut self.state, "USER").map(Value::text),
            Core::UserRecord => {
                // The system's record of the user does not follow HOME.
                let home = Value::text(self.run.context.home.to_string_lossy());
                let name = self.core_function(Core::User, args.clone())?;
                Some(self.record(&[("homedir", home.clone()), ("pw_dir", home), ("username", name)]))
            }
            Core::Zip if args.positional.len() == 2 && self.length(&first).and(self.length(&second)).is_some() => {
                let pairs = self.items(&first).into_iter().zip(self.items(&second));
                let pairs = pairs.map(|pair| self.list(<[Value; 2]>::from(pair).into())).collect();
                Some(self.list(pairs))
            }
            Core::Zip => None,
            Core::Settings => Some(Value::Object(self.object(Role::Settings, None))),
            Core::Ask => Some(Value::unknown()),
            Core::InputLines => Some(self.input_lines(&args)?),
            Core::Fields => first.known().zip(second.known()).map(|(line, separator)| match separator {
                " " => self.texts([line].into_iter().chain(line.split_whitespace())),
                _ => self.texts([line].into_iter().chain(line.split(separator))),
            }),
        };
        Ok(value.unwrap_or_else(|| self.derived(&args.all())))
    }

    /// What is in `value`, if it is an open file.
    fn content_of(&mut self, value: Value) -> Value {
        match &value {
            Value::File(file) => self.read_file(&file.name),
            Value::Library(name) if &**name == "stdin" => self.read_file("-"),
            _ => value,
        }
    }

    fn print(&mut self, args: &Arguments) -> Value {
        if let Some(Value::File(file)) = args.named("file") {
            let line = self.concatenate(&args.positional, " ");
            self.write_to(file, &(self.string(&line) + "\n"));
        } else {
            let shown = args
                .positional
                .iter()
                .map(|it| if self.language == Language::Perl { self.content_of(it.clone()) } else { it.clone() });
            let shown: Vec<_> = shown.collect();
            if self.doubt(&shown).secret {
                self.run.print(&mut self.state, &text::SECRET.to_string());
            }
        }
        Value::unknown()
    }

    /// With a `block`, only for as long as that runs.
    fn change_folder(&mut self, folder: &Value, block: Option<Value>) -> Outcome {
        let (folder, before) = (self.string(folder), Value::text(self.run.cwd(&mut self.state)));
        match self.run.enter(self.state.clone(), &folder, true).split().0 {
            Some(entered) => self.state = entered,
            // Perl carries on where it was.
            None if self.language == Language::Perl => return Ok(Value::Bool(false)),
            None => return Err(Stop::Throw),
        }
        if let Some(block) = block {
            self.call(&block, Arguments::default())?;
            self.change_folder(&before, None)?;
        }
        Ok(Value::Bool(true))
    }

    /// The lines of the files among the program's arguments, or else of standard input.
    fn input_lines(&mut self, args: &Arguments) -> Outcome {
        let given = args.get(0, "files");
        let mut files = match given {
            Value::Null => self.script.args.iter().map(|arg| Value::text(&arg.text)).collect(),
            _ => self.flattened(&[given]),
        };
        if self.is_on(args, "inplace") {
            for file in files {
                self.call_library("open", Arguments::of([file, Value::text("r+")]))?;
            }
            return Ok(Value::unknown());
        }
        files.extend(files.is_empty().then(|| Value::text("-")));
        let mut lines = Vec::new();
        for file in files {
            let more = self.read_lines(&self.string(&file));
            lines.extend(self.items(&more));
        }
        Ok(self.list(lines))
    }

    fn json(&mut self, json: &serde_json::Value) -> Value {
        use serde_json::Value as Json;
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(number) => number.as_i64().map_or_else(Value::unknown, Value::Number),
            Json::String(text) => Value::text(text),
            Json::Array(items) => {
                let items = items.iter().map(|item| self.json(item)).collect();
                self.list(items)
            }
            Json::Object(entries) => {
                let map = self.object(Role::Map, None);
                for (name, value) in entries {
                    let value = self.json(value);
                    self.set(map, name, value);
                }
                Value::Object(map)
            }
        }
    }
}
