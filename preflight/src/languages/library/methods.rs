//! Methods of text, paths and open files. The languages' names for them seldom clash, so they share one list.

use std::cell::LazyCell;
use std::collections::HashSet;

use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, OpenFile, Outcome, Role, Value, any};
use crate::languages::syntax::Operator;
use crate::text;

/// Methods that would change a file, if the unknown thing that they are called on is a path.
const CHANGING: [&str; 5] = ["unlink", "rename", "write_text", "write_bytes", "rmtree"];

/// Methods with which a data frame replaces a file.
const TABLE_WRITERS: [&str; 5] = ["to_csv", "to_json", "to_excel", "to_parquet", "to_pickle"];

impl Machine<'_, '_> {
    pub fn built_in_method(&mut self, receiver: &Value, name: &str, args: Arguments) -> Outcome {
        let first = args.at(0);
        let value = match (receiver, name) {
            // A promise is kept as its value.
            (_, "then") => Some(self.call(&first, Arguments::of([receiver.clone()]))?),
            (_, "finally") => Some(self.call(&first, Arguments::default())?),
            (_, "catch" | "freeze" | "to_a" | "quiet" | "nothrow") => Some(receiver.clone()),
            (_, "bool") => Some(self.answer(self.truth(receiver), std::slice::from_ref(receiver))),
            (_, "length" | "size") => {
                Some(self.property(receiver, name).unwrap_or_else(|| self.concluded(std::slice::from_ref(receiver))))
            }
            // A pool of workers.
            (Value::Unknown(_), "map") if args.positional.len() == 2 => return self.call_library("map", args),
            (Value::Unknown(_), "submit") => return self.call_library("asyncio.to_thread", args),
            (Value::Unknown(_), _) if TABLE_WRITERS.contains(&name) && args.named("mode").is_none() => {
                return self.call_library("Path.write_text", Arguments::of([first, Value::unknown()]));
            }
            (_, "getattr") => first.known().map(|name| self.member(receiver, name)),
            (Value::Object(parser), _) if self.objects[*parser].role == Role::ArgumentParser => {
                Some(self.argument_parser(*parser, name, &args)?)
            }
            (Value::Object(connection), _) if self.objects[*connection].role == Role::Connection => {
                self.connection_method(*connection, name, &args)
            }
            (Value::Object(settings), "read") if self.objects[*settings].role == Role::Settings => {
                let content = self.read_file(&self.string(&first));
                self.set(*settings, ".missing", self.derived(&[content]));
                Some(Value::unknown())
            }
            (Value::Object(map), _) => self.map_method(*map, name, &args),
            (Value::Path(_) | Value::Entry(_), _) if super::is_modelled(&format!("Path.{name}")) => {
                return self.call_library(&format!("Path.{name}"), args.after(receiver.clone()));
            }
            (Value::Path(path), _) => self.path_method(path, name, &first),
            (Value::Text(_), _) => self.text_method(receiver, name, &args),
            (Value::Regex(_), "test" | "match?") => Some(self.operate(Operator::Matches, receiver, &first)),
            (Value::Regex(_), "search" | "match" | "fullmatch") => {
                return self.call_library(&format!("re.{name}"), args.after(receiver.clone()));
            }
            (Value::File(file), _) => self.file_method(file, name, &args),
            _ => None,
        };
        if let Some(value) = value {
            return Ok(value);
        }
        if let Some(value) = self.list_method(receiver, name, &args)? {
            return Ok(value);
        }
        if receiver.is_unknown() && CHANGING.contains(&name) {
            self.run.need_detail();
        }
        self.write_unknown(&args);
        Ok(self.unknown_call(receiver, name, &args))
    }

    fn file_method(&mut self, file: &OpenFile, name: &str, args: &Arguments) -> Option<Value> {
        match name {
            "read" | "readFile" => Some(self.read_file(&file.name)),
            "readline" | "gets" => {
                let content = self.read_file(&file.name);
                Some(self.derived(&[content]))
            }
            "readlines" => Some(self.read_lines(&file.name)),
            "write" | "writelines" | "puts" | "print" | "end" => {
                self.write_to(file, &self.string(&args.at(0)));
                None
            }
            "pipe" if matches!(args.at(0), Value::Library(name) if name.starts_with("process.std")) => {
                let content = self.read_file(&file.name);
                self.call_library("print", Arguments::of([content])).ok()
            }
            _ => None,
        }
    }

    fn text_method(&mut self, receiver: &Value, name: &str, args: &Arguments) -> Option<Value> {
        let (whole, first) = (receiver.as_text()?, args.at(0));
        self.run.spend(whole.len() / 64).then_some(())?;
        let set = first.known().map(|set| LazyCell::new(|| set.chars().collect::<HashSet<_>>()));
        let strips = |c: char| set.as_ref().map_or(c.is_whitespace(), |set| set.contains(&c));
        let value = match name {
            "toString" | "to_s" | "decode" | "encode" | "read" | "text" => receiver.clone(),
            "strip" | "trim" | "chomp" => Value::text(whole.trim_matches(strips)),
            "rstrip" | "trimEnd" => Value::text(whole.trim_end_matches(strips)),
            "lstrip" | "trimStart" => Value::text(whole.trim_start_matches(strips)),
            "lower" | "toLowerCase" | "downcase" => Value::text(whole.to_lowercase()),
            "upper" | "toUpperCase" | "upcase" => Value::text(whole.to_uppercase()),
            "concat" => self.concatenate(&args.clone().after(receiver.clone()).positional, ""),
            "join" => {
                let items = self.items(&first);
                self.concatenate(&items, whole)
            }
            "format" => self.format_fields(whole, args)?,
            "includes" | "include?" => self.operate(Operator::In, &first, receiver),
            "match" | "match?" => self.operate(Operator::Matches, receiver, &first),
            "slice" | "substring" => self.slice(receiver, &first, &args.at(1)),
            _ if !text::is_known(whole) => return None,
            "startswith" | "startsWith" | "start_with?" | "endswith" | "endsWith" | "end_with?" => {
                let test =
                    |part: &str| if name.starts_with('s') { whole.starts_with(part) } else { whole.ends_with(part) };
                Value::Bool(any(self.flattened(&[first]).iter().map(|part| part.known().map(test)))?)
            }
            "removeprefix" => Value::text(whole.strip_prefix(first.known()?).unwrap_or(whole)),
            "removesuffix" => Value::text(whole.strip_suffix(first.known()?).unwrap_or(whole)),
            "splitlines" | "lines" | "readlines" => self.lines(receiver),
            "split" if args.all().is_empty() => self.texts(whole.split_whitespace()),
            "split" if args.all().len() == 1 => self.texts(whole.split(first.known().filter(|it| !it.is_empty())?)),
            "replace" | "replaceAll" | "sub" | "gsub" if args.all().len() == 2 => {
                let new = args.at(1);
                let new = new.as_text().filter(|new| new.len().saturating_mul(whole.len()) <= 1 << 22)?;
                let is_once = name == "sub" || name == "replace" && self.language != Language::Python;
                match &first {
                    // Whether it replaces all is not kept, so only an anchored pattern is certain.
                    Value::Regex(pattern)
                        if pattern.starts_with('^') && !new.contains(['$', '\\']) && whole.len() < 4096 =>
                    {
                        Value::text(self.regex(pattern)?.replace(whole, new))
                    }
                    _ => Value::text(whole.replacen(first.known()?, new, if is_once { 1 } else { usize::MAX })),
                }
            }
            _ => return None,
        };
        Some(value)
    }

    /// Python's `format`.
    fn format_fields(&mut self, format: &str, args: &Arguments) -> Option<Value> {
        let mut pieces = format.split('{');
        let mut parts = vec![Value::text(pieces.next()?)];
        for (position, piece) in pieces.enumerate() {
            let (field, rest) = piece.split_once('}')?;
            let position = if field.is_empty() { Some(position) } else { field.parse().ok() };
            let value = position.map_or_else(|| args.named(field), |position| args.positional.get(position))?;
            parts.extend([value.clone(), Value::text(rest)]);
        }
        Some(self.concatenate(&parts, ""))
    }
}
