//! Starting a program, and the modules that it imports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Arguments, Machine, Outcome, Role, Stop, Value};
use crate::Span;
use crate::arg::Spelling;
use crate::disk::{Disk, Kind as FileKind};
use crate::effect::Scope;
use crate::languages::syntax::{self, Node};
use crate::languages::{Language, as_saved, library};

/// The text of all the local modules that one program's imports are followed into.
const MAX_IMPORTED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Modules {
    loaded: HashMap<PathBuf, Value>,
    bytes: usize,
    /// Libraries whose names were all imported.
    opened: Vec<Rc<str>>,
    /// Where Python looks for the program's own modules.
    root: PathBuf,
}

/// The file that importing `name` from `folder` loads, if it is the project's own.
pub fn local_module(disk: &Disk, language: Language, folder: &Path, name: &str) -> Option<PathBuf> {
    let (stem, endings): (_, &[&str]) = if language == Language::Python {
        let dots = name.len() - name.trim_start_matches('.').len();
        (
            format!("./{}{}", "../".repeat(dots.saturating_sub(1)), name[dots..].replace('.', "/")),
            &[".py", "/__init__.py"],
        )
    } else if language.is_javascript() && name.starts_with(['.', '/']) {
        (name.to_owned(), &["", ".js", ".cjs", ".mjs", ".ts", "/index.js"])
    } else {
        return None;
    };
    let mut files = endings.iter().filter_map(|ending| disk.resolve(folder, &format!("{stem}{ending}"), true));
    files.find(|file| disk.kind(file) == Some(FileKind::File))
}

impl Machine<'_, '_> {
    pub(super) fn start(&mut self, tree: &Node) {
        let script = self.script;
        let file = script.file.as_ref().map(|file| self.run.absolute(&mut self.state, &file.text));
        let leading = match (self.language, &script.file) {
            (Language::Python, given) => vec![given.as_ref().map_or("-c", |file| &file.text).to_owned()],
            _ if self.language.is_javascript() => ["node".to_owned()].into_iter().chain(file.clone()).collect(),
            _ => Vec::new(),
        };
        let args =
            script.args.iter().map(|arg| match arg.text.chars().all(crate::text::is_open) && !arg.text.is_empty() {
                true => Value::steering(),
                false => Value::text(&arg.text),
            });
        self.argv = self.list(leading.iter().map(Value::text).chain(args).collect());
        for arg in script.args.iter().filter(|arg| arg.scope > Scope::Named) {
            self.note_found(&arg.text);
        }
        self.modules.root = script.folder(self.run, &mut self.state).unwrap_or_default();
        self.scope = self.module_scope(file.as_deref(), true);
        for (name, value) in &script.variables {
            self.set(self.scope, name, Value::text(value));
        }
        drop(self.evaluate(tree));
    }

    fn module_scope(&mut self, file: Option<&str>, is_main: bool) -> usize {
        let scope = self.object(Role::Scope, None);
        self.set(scope, ".file", file.map_or_else(Value::unknown, Value::text));
        if self.language == Language::Python {
            self.set(scope, "__name__", Value::text(if is_main { "__main__" } else { "module" }));
        } else if self.language.is_javascript() {
            let exports = Value::Object(self.object(Role::Scope, Some(scope)));
            let module = self.record(&[("exports", exports.clone())]);
            self.set(scope, ".main", if is_main { module.clone() } else { Value::Bool(false) });
            self.set(scope, "module", module);
            self.set(scope, "exports", exports);
        }
        scope
    }

    /// A name that the program has not defined.
    pub(super) fn global(&mut self, name: &str) -> Value {
        let mut opened = self.modules.opened.iter().map(|library| format!("{library}.{name}"));
        let imported = opened.find(|name| library::is_modelled(name));
        self.library_value(imported.as_deref().unwrap_or(name))
    }

    pub(super) fn import_all(&mut self, name: &str, span: Span) -> Outcome {
        match self.import(name, span)? {
            Value::Library(library) => self.modules.opened.push(library),
            module => self.merge(&Value::Object(self.scope), &module),
        }
        Ok(Value::Null)
    }

    pub(super) fn import(&mut self, name: &str, span: Span) -> Outcome {
        self.span = span;
        self.require(name)
    }

    pub fn require(&mut self, name: &str) -> Outcome {
        let own = self.lookup(self.scope, ".file").filter(|_| name.starts_with('.'));
        let own = own.as_ref().and_then(Value::known).and_then(|file| Path::new(file).parent());
        let folder = own.unwrap_or(&self.modules.root);
        let Some(path) = local_module(&self.state.disk, self.language, folder, name) else {
            return Ok(self.library_value(name.trim_start_matches("node:").trim_start_matches("npm:")));
        };
        if let Some(module) = self.modules.loaded.get(&path) {
            return Ok(module.clone());
        }
        self.modules.loaded.insert(path.clone(), Value::unknown());
        let module = self.load(&path)?;
        self.modules.loaded.insert(path, module.clone());
        Ok(module)
    }

    fn load(&mut self, path: &Path) -> Outcome {
        let name = path.to_string_lossy();
        if name.ends_with(".json") {
            let text = self.read_file(&name);
            return self.call_library("JSON.parse", Arguments::of([text]));
        }
        let room = MAX_IMPORTED_BYTES - self.modules.bytes;
        let Some(text) = self.state.disk.read_start(path, room + 1).filter(|text| text.len() <= room) else {
            return Ok(Value::steering());
        };
        self.modules.bytes += text.len();
        let text = as_saved(&text);
        let Some(tree) = syntax::parse(self.language.of_file(&name), &text) else { return Ok(Value::steering()) };
        let shown = path.strip_prefix(&self.run.context.workspace.root).unwrap_or(path).to_string_lossy();
        let source = self.spelling().following(&shown, text);
        let scope = self.module_scope(Some(&name), false);
        let outcome = self.elsewhere(source, scope, &tree);
        if let Err(Stop::Exit) = outcome {
            return outcome;
        }
        Ok(match self.lookup(scope, "module").filter(|_| self.language.is_javascript()) {
            Some(module) => self.member(&module, "exports"),
            None => Value::Object(scope),
        })
    }

    /// `eval` and `exec`.
    pub fn evaluate_text(&mut self, code: &Value) -> Outcome {
        let Some(text) = code.known() else {
            self.run.need_detail();
            return Ok(Value::unknown());
        };
        self.spend(100 + text.len())?;
        let Some(tree) = syntax::parse(self.language, text) else { return Ok(Value::unknown()) };
        self.elsewhere(Spelling::quoting(&self.spelling(), text.into()), self.scope, &tree)
    }

    fn elsewhere(&mut self, source: Rc<crate::arg::Source>, scope: usize, tree: &Node) -> Outcome {
        let outer = (std::mem::replace(&mut self.source, source), std::mem::replace(&mut self.scope, scope), self.span);
        let outcome = self.evaluate(tree);
        (self.source, self.scope, self.span) = outer;
        outcome
    }
}
