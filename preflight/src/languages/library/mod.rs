//! What the languages' libraries do, in terms of the shell model's operations.

mod argparse;
mod collections;
mod core;
mod databases;
mod files;
mod listings;
mod methods;
mod paths;
mod processes;
mod table;
mod wipes;

pub use table::is_argument_parser;
pub use wipes::Stores;

use super::machine::{Arguments, Machine, Outcome, Value};
use crate::programs::dirname;
use table::Function;

const MAX_NAME_BYTES: usize = 200;

/// Other names of the same module or object.
const SYNONYMS: [(&str, &str); 19] = [
    ("fs/promises", "fs"),
    ("fs.promises", "fs"),
    ("fs-extra", "fs"),
    ("graceful-fs", "fs"),
    ("path/posix", "path"),
    ("path.posix", "path"),
    ("posixpath", "os.path"),
    ("pathlib.Path", "Path"),
    ("pathlib.PosixPath", "Path"),
    ("pathlib.PurePath", "Path"),
    ("os.environ", "env"),
    ("process.env", "env"),
    ("Bun.env", "env"),
    ("Deno.env", "env"),
    ("ENV", "env"),
    ("ENVIRON", "env"),
    ("sys.stdin", "stdin"),
    ("STDIN", "stdin"),
    ("ARGF", "stdin"),
];

fn canonical(name: &str) -> String {
    let name = name.trim_start_matches("builtins.").trim_start_matches("globalThis.");
    let name = name.trim_end_matches(".default").trim_end_matches("Sync");
    let synonym = SYNONYMS.iter().find_map(|(other, usual)| {
        let rest = name.strip_prefix(other).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
        Some(format!("{usual}{rest}"))
    });
    synonym.unwrap_or_else(|| name.to_owned())
}

pub fn is_modelled(name: &str) -> bool {
    let name = canonical(name);
    table::function(&name).is_some() || matches!(name.as_str(), "env" | "os.path" | "sys.argv")
}

impl Machine<'_, '_> {
    pub fn library_value(&mut self, name: &str) -> Value {
        self.note_library(name);
        let file = || self.lookup(self.scope, ".file").unwrap_or_else(Value::unknown);
        match canonical(name).as_str() {
            "sys.argv" | "process.argv" | "Bun.argv" | "ARGV" => self.argv.clone(),
            "Deno.args" => self.slice(&self.argv.clone(), &Value::Number(2), &Value::Null),
            "__file__" | "__filename" | "__FILE__" | "import.meta.filename" | "import.meta.url" => file(),
            "__dirname" | "import.meta.dirname" | "import.meta.dir" => Value::text(dirname(&self.string(&file()))),
            "require.main" | "import.meta.main" => self.lookup(self.scope, ".main").unwrap_or_else(Value::unknown),
            "os.sep" | "os.path.sep" | "path.sep" => Value::text("/"),
            "os.curdir" => Value::text("."),
            "os.pardir" | "os.path.pardir" => Value::text(".."),
            "os.devnull" => Value::text("/dev/null"),
            "os.name" => Value::text("posix"),
            "sys.platform" | "process.platform" => {
                Value::text(if cfg!(target_os = "macos") { "darwin" } else { "linux" })
            }
            "sys.executable" => Value::text("python3"),
            "process.execPath" => Value::text("node"),
            name if name.len() > MAX_NAME_BYTES => Value::unknown(),
            name => Value::Library(name.into()),
        }
    }

    pub fn library_member(&mut self, library: &str, name: &str) -> Value {
        match library {
            "env" => self.run.exported(&mut self.state, name).map_or(Value::Null, Value::text),
            _ => self.library_value(&format!("{library}.{name}")),
        }
    }

    pub fn call_library(&mut self, name: &str, mut args: Arguments) -> Outcome {
        let name = &canonical(name);
        let Some(function) = table::function(name) else {
            if let Some(method) = name.strip_prefix("stdin.") {
                return self.built_in_method(&files::handle("-", None), method, args);
            }
            if let Some(program) = name.strip_prefix("shelljs.") {
                return self.shelljs(program, &args);
            }
            self.write_unknown(&args);
            return Ok(self.unknown_call(&Value::Library(name.as_str().into()), name, &args));
        };
        let value = match function {
            Function::File(function) => self.file_function(function, name, &args)?,
            Function::Listing(listing) => self.listing(listing, &args)?,
            Function::Path(function) => self.path_function(function, name, &args),
            Function::Process(start) => self.start_process(start, &args),
            Function::Core(function) => return self.core_function(function, args),
            Function::Connect(client) => self.connect(client, &args),
            Function::HttpDelete => self.request(Value::text("DELETE"), &args),
            Function::Same => return Ok(args.at(0)),
            Function::Method(_) if args.positional.is_empty() => return Ok(Value::unknown()),
            Function::Method(method) => {
                let receiver = args.positional.remove(0);
                return self.built_in_method(&receiver, method, args);
            }
        };
        match args.callback() {
            Some(callback) if self.language.is_javascript() => {
                self.call(&callback, Arguments::of([Value::Null, value]))
            }
            Some(block) if self.language == super::Language::Ruby && matches!(value, Value::List(_)) => {
                self.built_in_method(&value, "each", Arguments::of([block]))
            }
            Some(block) if self.language == super::Language::Ruby => self.call(&block, Arguments::of([value])),
            _ => Ok(value),
        }
    }

    /// An option that is given by name, or in an object among the arguments.
    fn option(&mut self, args: &Arguments, names: &str) -> Value {
        let in_objects = || {
            let mut objects =
                args.positional.iter().filter_map(|it| if let Value::Object(it) = it { Some(*it) } else { None });
            objects.find_map(|object| names.split(' ').find_map(|name| self.lookup(object, name)))
        };
        args.named(names).cloned().or_else(in_objects).unwrap_or(Value::Null)
    }

    /// Whether such an option is certainly on.
    fn is_on(&mut self, args: &Arguments, names: &str) -> bool {
        let option = self.option(args, names);
        self.truth(&option) == Some(true)
    }
}
