//! Building paths and taking them apart.

use std::path::Path;

use path_clean::PathClean;

use super::table::PathFunction;
use crate::languages::machine::{Arguments, Machine, Value};
use crate::programs::{basename, dirname};
use crate::text;

/// Longer than any real path.
const MAX_PATH_BYTES: usize = 8192;

fn tidy(path: &str) -> String {
    // `..` after a hole cancels something unknown.
    if !text::is_definite(path) { path.to_owned() } else { Path::new(path).clean().to_string_lossy().into_owned() }
}

fn split_extension(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
    path.split_at(name.rfind('.').map_or(path.len(), |dot| path.len() - name.len() + dot))
}

impl Machine<'_, '_> {
    /// `parts` joined. One that is absolute starts the path afresh.
    fn joined(&self, parts: &[Value]) -> String {
        let joined = parts.iter().map(|part| self.string(part)).try_fold(String::new(), |path, part| {
            (path.len() + part.len() <= MAX_PATH_BYTES).then(|| match path.as_str() {
                _ if part.starts_with('/') => part,
                start if start.is_empty() || start.ends_with('/') => path + &part,
                _ => format!("{path}/{part}"),
            })
        });
        joined.filter(|_| !parts.iter().any(Value::is_null)).unwrap_or_else(text::unknown)
    }

    /// A path object, in which nothing is the current folder.
    pub fn path(&self, parts: &[Value]) -> Value {
        let joined = self.joined(parts);
        let names: Vec<_> = joined.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let start = if joined.starts_with('/') {
            "/"
        } else if names.is_empty() {
            "."
        } else {
            ""
        };
        Value::Path(format!("{start}{}", names.join("/")).into())
    }

    fn home(&mut self) -> String {
        self.run
            .exported(&mut self.state, "HOME")
            .unwrap_or_else(|| self.run.context.home.to_string_lossy().into_owned())
    }

    pub(super) fn temp_folder(&mut self) -> String {
        self.run
            .exported(&mut self.state, "TMPDIR")
            .filter(|folder| !folder.is_empty())
            .unwrap_or_else(|| "/tmp".into())
    }

    pub(super) fn expand_user(&mut self, path: &str) -> String {
        let Some(rest) = path.strip_prefix('~') else { return path.to_owned() };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = if user.is_empty() { Some(self.home()) } else { self.run.home_of(user) };
        home.map_or_else(|| path.to_owned(), |home| home + rest)
    }

    fn expand_variables(&mut self, path: &str) -> String {
        let mut pieces = path.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if path.len().max(expanded.len()) > MAX_PATH_BYTES {
                return text::derived_from(&(expanded + path));
            }
            let end = piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len());
            let (name, rest) = piece.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(piece.split_at(end));
            let value = self.run.exported(&mut self.state, name);
            expanded += &value.map_or_else(|| format!("${piece}"), |value| value + rest);
        }
        expanded
    }

    fn resolved(&mut self, path: &str) -> String {
        tidy(&self.run.absolute(&mut self.state, path))
    }

    pub(super) fn path_function(&mut self, function: PathFunction, name: &str, args: &Arguments) -> Value {
        use PathFunction::*;
        let parts = &args.positional;
        let path = if args.at(0).is_null() { text::unknown() } else { self.string(&args.at(0)) };
        let takes_apart =
            matches!(function, Parent | Name | Extension | SplitExtension | Split | Relative | IsAbsolute);
        if takes_apart && !text::is_definite(&path) {
            return self.derived(parts);
        }
        let result = match function {
            New => return self.path(parts),
            Join => self.joined(parts),
            Concatenate if parts.iter().any(Value::is_null) => text::unknown(),
            Concatenate => {
                let parts: Vec<_> = parts.iter().filter(|part| part.as_text() != Some("")).cloned().collect();
                let joined = self.concatenate(&parts, "/");
                tidy(&self.string(&joined))
            }
            Resolve => self.resolved(&self.joined(parts)),
            Expand => {
                let path = Value::text(self.expand_user(&path));
                self.resolved(&self.joined(&[parts.get(1).cloned().unwrap_or_else(|| Value::text(".")), path]))
            }
            Real => {
                let real = self.run.locate(&mut self.state, if path.is_empty() { "." } else { &path }, true);
                real.map_or(path, |real| real.to_string_lossy().into_owned())
            }
            Tidy => tidy(&path),
            ExpandUser => self.expand_user(&path),
            ExpandVariables => self.expand_variables(&path),
            // Python cuts at the last slash, and no more.
            Parent | Name | Split if name.starts_with("os.") => {
                let (folder, file) = path.rsplit_once('/').unwrap_or(("", &path));
                let folder = if folder.is_empty() && path.starts_with('/') { "/" } else { folder };
                match function {
                    Parent => folder.to_owned(),
                    Name => file.to_owned(),
                    _ => return self.texts([folder, file]),
                }
            }
            Parent | Split => dirname(&path),
            Name => basename(path.strip_suffix(args.at(1).known().unwrap_or_default()).unwrap_or(&path)),
            Extension => split_extension(&path).1.to_owned(),
            SplitExtension => return self.texts(<[&str; 2]>::from(split_extension(&path))),
            Relative => {
                let base = args.get(1, "start");
                let base = self.resolved(&if base.is_null() { ".".to_owned() } else { self.string(&base) });
                match Path::new(&self.resolved(&path)).strip_prefix(base) {
                    Ok(rest) => tidy(&rest.to_string_lossy()),
                    Err(_) => return self.derived(parts),
                }
            }
            IsAbsolute => return Value::Bool(path.starts_with('/')),
            Home => self.home(),
            Current => self.run.cwd(&mut self.state),
            Temp => self.temp_folder(),
            Url => match parts.get(1).filter(|base| base.as_text().is_some_and(|base| base.starts_with('/'))) {
                Some(base) => tidy(&self.joined(&[Value::text(dirname(&self.string(base))), args.at(0)])),
                None => path.trim_start_matches("file://").to_owned(),
            },
        };
        if name.starts_with("Path") { self.path(&[Value::text(result)]) } else { Value::text(result) }
    }

    /// An attribute of a value that is not an object.
    pub fn property(&mut self, value: &Value, name: &str) -> Option<Value> {
        match (value, name) {
            (Value::List(_) | Value::Text(_), "length" | "size") => {
                Some(Value::Number(self.length(value)?.try_into().ok()?))
            }
            (Value::File(file), "name") => Some(Value::text(&file.name)),
            // A temporary folder and a URL are kept as their paths.
            (Value::Text(_), "name" | "pathname" | "stdout") => Some(value.clone()),
            (Value::Entry(path), "path") if !self.language.is_javascript() => Some(Value::Text(path.clone())),
            (Value::Entry(path), "path" | "parentPath") => Some(Value::text(dirname(path))),
            (Value::Path(path) | Value::Entry(path), _) if text::is_definite(path) => {
                let file = if &**path == "." { String::new() } else { basename(path) };
                Some(match name {
                    "name" => Value::text(file),
                    "stem" => Value::text(split_extension(&file).0),
                    "suffix" => Value::text(split_extension(&file).1),
                    "parent" => Value::Path(dirname(path).into()),
                    "parts" => self.texts(Path::new(&**path).iter().map(|name| name.to_string_lossy())),
                    "parents" => {
                        let folders = Path::new(&**path).ancestors().skip(1);
                        let folders =
                            folders.map(|folder| self.path(&[Value::text(folder.to_string_lossy())])).collect();
                        self.list(folders)
                    }
                    _ => return None,
                })
            }
            _ => None,
        }
    }

    /// The methods of a path object that have no function in the table.
    pub(super) fn path_method(&mut self, path: &str, name: &str, argument: &Value) -> Option<Value> {
        let argument = argument.as_text().filter(|_| text::is_definite(path))?;
        Some(match name {
            "with_suffix" => Value::Path(format!("{}{argument}", split_extension(path).0).into()),
            "with_name" => self.path(&[Value::text(dirname(path)), Value::text(argument)]),
            "is_relative_to" => Value::Bool(Path::new(path).starts_with(argument)),
            "match" if !argument.contains('/') => Value::Bool(crate::pattern::matches(argument, &basename(path))),
            _ => return None,
        })
    }
}
