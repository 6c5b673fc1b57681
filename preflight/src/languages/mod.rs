//! Programs in other languages than the shell's: Python, JavaScript, and one-liners in Perl, PHP, Ruby and awk.
//!
//! Such a program is always opaque. Reading it only finds the effects that are certain enough to judge beforehand.

mod launch;
mod library;
mod machine;
mod scan;
mod syntax;

use std::path::PathBuf;
use std::rc::Rc;

pub use launch::{awk, deno, node, perl, php, python, ruby};

use crate::arg::{Arg, Source, Spelling};
use crate::eval::{Flow, Run, State, Status};
use crate::text;
use machine::Machine;

/// The longest program that is parsed.
const MAX_SOURCE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Language {
    Python,
    JavaScript,
    TypeScript,
    Perl,
    Php,
    Ruby,
    Awk,
}

impl Language {
    fn is_javascript(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript)
    }

    /// The language that this one's interpreter takes the file `name` to be in.
    fn of_file(self, name: &str) -> Self {
        match name.rsplit('.').next() {
            Some("ts" | "mts" | "cts") if self.is_javascript() => Self::TypeScript,
            Some("js" | "mjs" | "cjs") if self.is_javascript() => Self::JavaScript,
            _ => self,
        }
    }
}

/// A program, and how it is started.
struct Script {
    language: Language,
    /// `None` if it is given as text.
    file: Option<Arg>,
    args: Vec<Arg>,
    /// Variables that the command line sets.
    variables: Vec<(String, String)>,
    /// It is run once for each line of input.
    per_line: bool,
    /// It is a module, so that its imports are found from the working directory.
    is_module: bool,
}

impl Script {
    fn new(language: Language, args: &[Arg]) -> Self {
        Self { language, file: None, args: args.to_vec(), variables: Vec::new(), per_line: false, is_module: false }
    }

    /// Whether its arguments ask it to change nothing. A condition that cannot be decided may be the test for that.
    fn is_dry_run(&self) -> bool {
        self.args
            .iter()
            .any(|arg| matches!(arg.text.as_str(), "--dry-run" | "--dry" | "--dryrun" | "--check" | "--help"))
    }

    /// The folder in which its own modules are.
    fn folder(&self, run: &mut Run<'_>, state: &mut State) -> Option<PathBuf> {
        match self.file.as_ref().filter(|_| !self.is_module) {
            Some(file) => Some(run.locate(state, &file.text, true)?.parent()?.to_owned()),
            None => run.locate(state, ".", true),
        }
    }

    /// Follows the program in `file`.
    fn follow_file(mut self, run: &mut Run<'_>, state: &mut State, file: &Arg) {
        let path = run.locate(state, &file.text, true);
        let Some(text) = path.and_then(|path| state.disk.read_start(&path, MAX_SOURCE_BYTES + 1)) else {
            if !text::is_definite(&file.text) {
                run.need_detail();
            }
            return;
        };
        (self.language, self.file) = (self.language.of_file(&file.text), Some(file.clone()));
        self.follow(run, state, file.spelling.following(&text::shown(&file.text), as_saved(&text)));
    }

    /// Follows the program that `code` is.
    fn follow_text(self, run: &mut Run<'_>, state: &mut State, code: &Arg) {
        let (text, spelling) = (as_saved(&code.text.as_str().into()), &code.spelling);
        let source = match spelling.source.file {
            Some(_) => Rc::new(Source { followed: true, ..(*spelling.quoting(text)).clone() }),
            None => spelling.following("<inline>", text),
        };
        self.follow(run, state, source);
    }

    fn follow(self, run: &mut Run<'_>, state: &mut State, source: Rc<Source>) {
        if source.text.len() > MAX_SOURCE_BYTES
            || source.text.contains(text::ANY) && run.need_detail()
            || !scan::may_matter(run, state, &self, &source.text)
        {
            return;
        }
        let evaluate = |run: &mut Run<'_>, state: State| {
            let parsed = run.spend(source.text.len() / 16).then(|| syntax::parse(self.language, &source.text));
            let state = match parsed.flatten() {
                Some(tree) if self.per_line => {
                    Machine::run(run, state, &self, source.clone(), &syntax::each_line(tree))
                }
                Some(tree) => Machine::run(run, state, &self, source.clone(), &tree),
                None => state,
            };
            Flow::next(state, Status::Either)
        };
        run.child(state, |run, state| {
            // One name for all of them bounds how deep interpreters start each other, and with that the stack.
            run.nested(state, "an interpreter", &Spelling::whole(source.clone()), |run, state| {
                run.within(state, source.clone(), evaluate)
            })
        });
    }
}

/// Follows `code`, which a program with these `args` runs as Ruby or else as Python.
pub fn follow_code(run: &mut Run<'_>, state: &mut State, is_ruby: bool, code: &Arg, args: &[Arg]) {
    Script::new(if is_ruby { Language::Ruby } else { Language::Python }, args).follow_text(run, state, code);
}

/// Without a byte order mark or Windows line ends.
fn as_saved(text: &Rc<str>) -> Rc<str> {
    if text.contains(['\r', '\u{feff}']) {
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into()
    } else {
        text.clone()
    }
}
