//! Deleting, writing, moving and reading files.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use path_clean::PathClean;

use super::table::{Depth, FileFunction};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::effect::Scope;
use crate::eval::Write;
use crate::languages::Language;
use crate::languages::machine::{Arguments, Machine, OpenFile, Outcome, Value};
use crate::{EffectKind, programs, text};

const SOURCE: &str = "path file name src";
const DESTINATION: &str = "dst target";

pub fn handle(name: &str, written: Option<PathBuf>) -> Value {
    Value::File(Rc::new(OpenFile { name: name.to_owned(), written }))
}

impl Machine<'_, '_> {
    pub(super) fn file_function(&mut self, function: FileFunction, name: &str, args: &Arguments) -> Outcome {
        let (first, second) = (args.get(0, SOURCE), args.get(1, DESTINATION));
        match function {
            FileFunction::Delete(_) if args.named("dir_fd").is_some() => {}
            FileFunction::Delete(depth) => self.delete(&first, depth, args),
            FileFunction::DeleteEach(_) if self.is_on(args, "noop") => {}
            FileFunction::DeleteEach(_) if self.is_on(args, "keep_root") => self.empty(&first)?,
            FileFunction::DeleteEach(depth) => {
                self.loops += 1;
                self.flattened(&args.positional).iter().for_each(|target| self.delete(target, depth, args));
                self.loops -= 1;
            }
            FileFunction::DeleteMatches if self.is_on(args, "dryRun filter") => {}
            FileFunction::DeleteMatches => {
                let targets = self.glob(&first, &Value::Null, false, true);
                return self.file_function(FileFunction::DeleteEach(Depth::Tree), name, &Arguments::of([targets]));
            }
            FileFunction::Empty => self.empty(&first)?,
            FileFunction::Rename => {
                if let Some([from, to]) = self.reach_both(&first, &second, true) {
                    programs::rename(self.run, &mut self.state, &from, &to);
                }
                return Ok(second);
            }
            FileFunction::Like(command, count) => {
                self.loops += usize::from(matches!(first, Value::List(_)));
                for source in self.flattened(std::slice::from_ref(&first)) {
                    self.like(command, &source, (count == 2).then_some(&second));
                }
                self.loops -= usize::from(matches!(first, Value::List(_)));
            }
            FileFunction::CopyTree => {
                let keeps = if self.language == Language::Python {
                    !self.is_on(args, "dirs_exist_ok")
                } else {
                    matches!(self.option(args, "force overwrite"), Value::Bool(false))
                };
                let is_filtered = !self.option(args, "ignore filter").is_null();
                self.like(if keeps || is_filtered { "cp -rTn --" } else { "cp -rT --" }, &first, Some(&second));
            }
            FileFunction::Open => return Ok(self.open(&first, &self.string(&args.get(1, "mode")))),
            FileFunction::OpenPerl => return Ok(self.open_perl(args)),
            FileFunction::OpenToWrite => {
                let flags = self.option(args, "flags");
                return Ok(self.open(&first, flags.as_text().unwrap_or("w")));
            }
            FileFunction::Write(how) => {
                let flag = self.option(args, "flag mode");
                let appends =
                    self.is_on(args, "append") || flag.as_text().is_some_and(|flag| flag.contains(['a', 'x']));
                let content = self.string(&args.get(1, "data"));
                self.write(&first, if appends { Write::Append } else { how }, &content);
            }
            FileFunction::Truncate if matches!(second, Value::Null | Value::Number(0)) => {
                drop(self.write(&first, Write::Overwrite, ""));
            }
            FileFunction::Truncate => drop(self.write(&first, Write::Edit, &text::unknown())),
            FileFunction::Read => {
                let content =
                    self.read_file(&if matches!(first, Value::Number(0)) { "-".into() } else { self.string(&first) });
                let is_json = name.ends_with("son");
                return if is_json { self.call_library("JSON.parse", Arguments::of([content])) } else { Ok(content) };
            }
            FileFunction::ReadLines => return Ok(self.read_lines(&self.string(&first))),
            FileFunction::Temporary(kind) => return Ok(self.temporary(kind, name, args)),
            FileFunction::Exists(kind) => return Ok(Value::decided(self.exists(&first, kind))),
            FileFunction::Stat => return Ok(Value::Entry(self.string(&first).into())),
        }
        Ok(Value::unknown())
    }

    /// `text` as a path from the root, without a look at the disk.
    fn spelt(&mut self, text: &str) -> PathBuf {
        Path::new(&self.run.absolute(&mut self.state, text)).clean()
    }

    pub fn note_found(&mut self, text: &str) {
        let path = self.spelt(text);
        self.found.insert(path);
    }

    pub fn note_read(&mut self, file: &Value) {
        if let Some(path) = file.known().filter(|name| name.len() < 4096 && !name.contains('\n')) {
            let path = self.spelt(path);
            self.read.insert(path);
        }
    }

    pub(super) fn arg(&mut self, text: &str) -> Arg {
        let is_swept = (self.loops > 0 || self.script.args.iter().any(|arg| arg.text == text)) && {
            let path = self.spelt(text);
            self.found.contains(&path)
        };
        let scope =
            if is_swept || self.run.sweeping && !self.script.args.is_empty() { Scope::Swept } else { Scope::Named };
        Arg { scope, ..Arg::new(text, &self.spelling()) }
    }

    /// Whether a condition that could not be decided has tested the file at `path`, or the folder that it is in.
    pub(super) fn is_guarded(&self, path: &str) -> bool {
        let mut names = path.trim_end_matches('/').rsplit('/').take(2);
        names.any(|name| {
            self.guarded.contains(name)
                || name.rsplit_once('.').is_some_and(|(stem, _)| !stem.is_empty() && self.guarded.contains(stem))
        })
    }

    /// `target` as the target of an effect, if it is known and is certainly meant. Otherwise the program is opaque.
    fn reach(&mut self, target: &Value, kind: EffectKind) -> Option<Arg> {
        if !target.is_unknown() && target.as_text().is_none_or(str::is_empty) {
            return None;
        }
        let arg = self.arg(&self.string(target));
        // An edit loses little, and is worth saving for even if it may not happen.
        let is_mild = |machine: &mut Self| {
            let path = machine.spelt(&arg.text);
            kind == EffectKind::Edit
                && (arg.scope == Scope::Named && !machine.steered || machine.run.judge.is_own_place(&path))
        };
        if text::is_definite(&arg.text) && (!self.steered && !self.is_guarded(&arg.text) || is_mild(self)) {
            return Some(arg);
        }
        self.run.uncertain("unresolved-target", kind, &arg.text, &arg.spelling);
        if kind == EffectKind::Move {
            self.lose_sight_of(&arg);
        }
        None
    }

    /// The file may have gone elsewhere, so nothing later in the program is blamed for losing it.
    fn lose_sight_of(&mut self, file: &Arg) {
        self.guarded.insert(programs::basename(&programs::dirname(&file.text)).into());
        self.guarded.insert(file.file_name().into());
    }

    fn reach_both(&mut self, from: &Value, to: &Value, moves: bool) -> Option<[Arg; 2]> {
        let source = if moves { self.reach(from, EffectKind::Move)? } else { self.arg(&self.string(from)) };
        let Some(target) = self.reach(to, EffectKind::Overwrite) else {
            if moves {
                self.lose_sight_of(&source);
            } else {
                self.guarded.insert(source.file_name().into());
            }
            return None;
        };
        Some([source, Arg { scope: Scope::Named, ..target }])
    }

    fn delete(&mut self, target: &Value, depth: Depth, args: &Arguments) {
        let recursive =
            matches!(depth, Depth::Tree) || matches!(depth, Depth::Optional) && self.is_on(args, "recursive");
        if let Some(target) = self.reach(target, EffectKind::Delete) {
            self.run.delete(&mut self.state, &target, recursive);
        }
    }

    fn empty(&mut self, folder: &Value) -> Outcome<()> {
        let children = self.call_library("Path.iterdir", Arguments::of([folder.clone()]))?;
        self.file_function(FileFunction::DeleteEach(Depth::Tree), "", &Arguments::of([children])).map(drop)
    }

    fn like(&mut self, command: &str, first: &Value, second: Option<&Value>) {
        let operands = match second {
            Some(second) => self.reach_both(first, second, command.starts_with("mv")).map(Vec::from),
            None => first.as_text().filter(|name| text::is_definite(name)).map(|name| vec![self.arg(name)]),
        };
        let Some(operands) = operands else { return };
        let spelling = self.spelling();
        let words: Vec<_> = command.split(' ').map(|word| Arg::new(word, &spelling)).chain(operands).collect();
        programs::execute(self.run, &mut self.state, &words, &spelling);
    }

    /// Writing back a file that the program has read is an edit, unless nothing is written.
    fn write(&mut self, target: &Value, how: Write, content: &str) -> Option<PathBuf> {
        if let Value::File(file) = target {
            self.write_to(file, content);
            return None;
        }
        let name = self.string(target);
        let was_read = !content.is_empty() && {
            let path = self.spelt(&name);
            self.read.contains(&path)
        };
        let exists = was_read && self.exists(target, Some(Kind::File)) != Some(false);
        let how = if how == Write::Overwrite && exists { Write::Edit } else { how };
        let arg = self.reach(target, if how == Write::Overwrite { EffectKind::Overwrite } else { EffectKind::Edit })?;
        self.run.write(&mut self.state, &arg, how, content)
    }

    fn open(&mut self, file: &Value, mode: &str) -> Value {
        let name = if matches!(file, Value::Number(0)) { "-".to_owned() } else { self.string(file) };
        let was_read = {
            let path = self.spelt(&name);
            self.read.contains(&path)
        };
        let written = match mode.chars().find(|letter| "wax+".contains(*letter)) {
            Some('w') => self.write(file, Write::Overwrite, &if was_read { text::unknown() } else { String::new() }),
            Some('a') => self.write(file, Write::Append, ""),
            Some('x') if self.exists(file, None) == Some(true) => None,
            Some('x') => self.write(file, Write::Append, ""),
            Some(_) => self.write(file, Write::Edit, &text::unknown()),
            None => {
                self.note_read(file);
                None
            }
        };
        handle(&name, written)
    }

    /// Perl's `open`, without the handle: a mode and a name, apart or in one string.
    fn open_perl(&mut self, args: &Arguments) -> Value {
        let first = self.string(&args.at(0));
        let (mode, rest) = first.split_at(first.find(|c| !"<>+|- ".contains(c)).unwrap_or(first.len()));
        let name = if args.positional.len() > 1 { args.at(1) } else { Value::text(rest.trim_end_matches(['|', ' '])) };
        if mode.contains('|') || rest.ends_with('|') {
            let command = if args.positional.len() > 2 { args.positional[1..].to_vec() } else { vec![name] };
            return self.start_process(super::table::Start::System, &Arguments::of(command));
        }
        let modes = [(">>", "a"), (">", "w"), ("+", "+")];
        self.open(&name, modes.iter().find(|(sign, _)| mode.contains(sign)).map_or("r", |(_, letter)| letter))
    }

    pub(super) fn write_to(&mut self, file: &OpenFile, content: &str) {
        match &file.written {
            Some(path) => self.run.add_content(&mut self.state, path, content),
            None if file.name.starts_with("/dev/std") => self.run.print(&mut self.state, &text::derived_from(content)),
            None => {}
        }
    }

    /// Something that is not modelled may write to any open file among `args`.
    pub(super) fn write_unknown(&mut self, args: &Arguments) {
        for value in args.all() {
            if let Value::File(file) = value {
                self.write_to(&file, &text::unknown());
            }
        }
    }

    pub fn read_file(&mut self, name: &str) -> Value {
        let file = Value::text(name);
        self.note_read(&file);
        let arg = Arg::new(name, &self.spelling());
        let content = self.run.read(&mut self.state, &arg);
        self.run.spend(content.len() / 256);
        // A missing file reads as empty here, where the program would have failed.
        let is_missing = content.is_empty() && name != "-";
        if content == text::unknown() || is_missing { self.derived(&[file]) } else { Value::text(content) }
    }

    pub fn read_lines(&mut self, name: &str) -> Value {
        let content = self.read_file(name);
        self.lines(&content)
    }

    /// The lines of `content`. As targets they are swept, not named.
    pub(super) fn lines(&mut self, content: &Value) -> Value {
        let Some(known) = content.known().filter(|known| self.run.spend(known.len() / 16)) else {
            return self.derived(std::slice::from_ref(content));
        };
        known.lines().for_each(|line| self.note_found(line.trim()));
        self.texts(known.lines())
    }

    fn exists(&mut self, file: &Value, kind: Option<Kind>) -> Option<bool> {
        let name = file.as_text()?;
        if name.is_empty() {
            return Some(false);
        }
        let follows = kind != Some(Kind::Link) && !(matches!(file, Value::Entry(_)) && self.language.is_javascript());
        let path = self.run.locate(&mut self.state, name, follows)?;
        match self.state.disk.kind(&path) {
            Some(found) if kind.is_some_and(|kind| kind != found) => Some(false),
            _ => self.state.disk.exists(&path),
        }
    }

    fn temporary(&mut self, kind: Kind, function: &str, args: &Arguments) -> Value {
        let start = match args.named("dir").filter(|folder| !folder.is_null()) {
            _ if function == "fs.mkdtemp" => self.string(&args.at(0)),
            Some(folder) => self.string(folder) + "/",
            None => self.temp_folder() + "/",
        };
        let name = Value::text(start + &self.run.fresh_name());
        if kind == Kind::Dir {
            self.like("mkdir -p --", &name, None);
            return name;
        }
        let file = self.open(&name, "w");
        match function {
            "tempfile.mkstemp" => self.list(vec![file, name]),
            "tempfile.mktemp" => name,
            _ => file,
        }
    }
}
