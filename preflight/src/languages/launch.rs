//! The interpreters' command lines: where the program is, and what it is given.

use super::machine::local_module;
use super::{Language, Script};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::eval::{Status, Write};
use crate::programs::{Parsed, Process};
use crate::text;

/// Follows the program that is the first of `operands`, or else is on standard input.
fn follow_operand(process: &mut Process<'_, '_>, mut script: Script, operands: &[Arg]) {
    script.args = operands.get(1..).unwrap_or_default().to_vec();
    match operands.first().filter(|file| !matches!(file.text.as_str(), "-" | "/dev/stdin")) {
        Some(file) => script.follow_file(process.run, process.state, file),
        None => {
            let Some(code) = process.run.take_input(process.state) else { return };
            if script.language.is_javascript() {
                script.args = operands.to_vec();
            }
            script.follow_text(process.run, process.state, &Arg::new(code, process.spelling));
        }
    }
}

pub fn python(process: &mut Process<'_, '_>) -> Status {
    // `-c` and `-m` end the options, so theirs is the shortest start of the line that has one of them.
    let table = &process.program.options;
    let count = process.args.len() - process.parsed.operands.len();
    let mut starts =
        (1..=count.min(16)).map(|end| (Parsed::new(table, true, &process.args[..end]), &process.args[end..]));
    match starts.find(|(parsed, _)| parsed.value("-c").or(parsed.value("-m")).is_some()) {
        Some((parsed, args)) => match (parsed.value("-c"), parsed.value("-m")) {
            (Some(code), _) => Script::new(Language::Python, args).follow_text(process.run, process.state, code),
            (_, module) => module.into_iter().for_each(|module| python_module(process, module, args)),
        },
        None => {
            let mut operands = process.parsed.operands.clone();
            if let Some(folder) = operands.first_mut()
                && !folder.text.ends_with(".py")
                && process.locate(folder, true).is_some_and(|path| process.state.disk.is_dir(&path))
            {
                folder.text += "/__main__.py";
            }
            follow_operand(process, Script::new(Language::Python, &[]), &operands);
        }
    }
    process.opaque()
}

fn python_module(process: &mut Process<'_, '_>, module: &Arg, args: &[Arg]) {
    let parsed = Parsed::new(&["--prompt=", "--indent=", "-p --python="], false, args);
    match module.text.as_str() {
        "venv" if parsed.has("--clear") => {
            for folder in &parsed.operands {
                process.run.delete(process.state, folder, true);
            }
        }
        "json.tool" => {
            let shown = text::derived_from(&process.read_all(parsed.operands.get(..1).unwrap_or_default()));
            match parsed.operands.as_slice() {
                [input, output] => {
                    let how = if input.text == output.text { Write::Edit } else { Write::Overwrite };
                    process.run.write(process.state, output, how, &shown);
                }
                _ => drop(process.print(&shown)),
            }
        }
        name => {
            let Some(cwd) = process.run.locate(process.state, ".", true) else { return };
            let find = |name: &str| local_module(&process.state.disk, Language::Python, &cwd, name);
            let Some(file) = find(&format!("{name}.__main__")).or_else(|| find(name)) else { return };
            let file = module.with(file.strip_prefix(&cwd).unwrap_or(&file).to_string_lossy());
            Script { is_module: true, ..Script::new(Language::Python, args) }.follow_file(
                process.run,
                process.state,
                &file,
            );
        }
    }
}

pub fn node(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let language = if process.name.starts_with("node") { Language::JavaScript } else { Language::TypeScript };
    let mut operands = parsed.operands.clone();
    let is_printed = parsed.has("--print");
    let code =
        parsed.value("--eval").cloned().or_else(|| (is_printed && !operands.is_empty()).then(|| operands.remove(0)));
    match code {
        Some(code) => {
            let is_expression = is_printed && !code.text.contains([';', '\n']) && !code.text.contains("//");
            let code = if is_expression { code.with(format!("console.log({})", code.text)) } else { code };
            Script::new(language, &operands).follow_text(process.run, process.state, &code);
        }
        None if parsed.has_any(&["--test", "--run"]) => {}
        None => {
            if let Some(file) = operands.first_mut()
                && let Some(path) =
                    process.locate(file, true).filter(|path| process.state.disk.kind(path) != Some(Kind::File))
                && let Some(found) = local_module(&process.state.disk, language, &path, &path.to_string_lossy())
            {
                file.text = found.to_string_lossy().into_owned();
            }
            follow_operand(process, Script::new(language, &[]), &operands);
        }
    }
    process.opaque()
}

pub fn deno(process: &mut Process<'_, '_>) -> Status {
    let script = |args| Script::new(Language::TypeScript, args);
    match process.parsed.operands.split_first() {
        Some((word, rest)) if word.text == "run" || word.text == "eval" => {
            let operands = Parsed::new(&process.program.options, true, rest).operands;
            match operands.split_first().filter(|_| word.text == "eval") {
                Some((code, args)) => script(args).follow_text(process.run, process.state, code),
                None => follow_operand(process, script(&[]), &operands),
            }
        }
        Some((word, [name, args @ ..])) if word.text == "task" => {
            return crate::programs::deno_task(process, name, args);
        }
        Some((file, args)) if file.text.contains('.') => script(args).follow_file(process.run, process.state, file),
        _ => {}
    }
    process.opaque()
}

pub fn perl(process: &mut Process<'_, '_>) -> Status {
    line_filter(process, Language::Perl)
}

pub fn php(process: &mut Process<'_, '_>) -> Status {
    if let Some(code) = process.parsed.value("--run") {
        Script::new(Language::Php, &process.parsed.operands).follow_text(process.run, process.state, code);
    }
    process.opaque()
}

pub fn ruby(process: &mut Process<'_, '_>) -> Status {
    line_filter(process, Language::Ruby)
}

/// Perl and Ruby share `-e`, `-n`, `-p` and `-i`.
fn line_filter(process: &mut Process<'_, '_>, language: Language) -> Status {
    let parsed = process.parsed;
    let lines: Vec<_> = parsed.values("-e").map(|line| line.text.as_str()).collect();
    let code = parsed.value("-e").map(|last| last.with(lines.join("\n")));
    let files = parsed.operands.get(usize::from(code.is_none())..).unwrap_or_default();
    let script = Script { per_line: parsed.has_any(&["-n", "-p", "-a"]), ..Script::new(language, files) };
    let may_print = parsed.has("-p")
        || code.as_ref().is_none_or(|code| ["print", "say", "puts"].iter().any(|it| code.text.contains(it)));
    if parsed.has("-i") {
        edit_in_place(process, files, parsed.text("-i"), script.per_line && !may_print);
    } else if script.per_line && may_print {
        let input = process.state.input.clone();
        let shown = text::derived_from(&process.read_all(files));
        process.print(&shown);
        process.state.input = input;
    }
    // With `-i`, what it prints goes to the files.
    let output = parsed.has("-i").then(|| std::mem::replace(&mut process.state.output, crate::eval::Output::Discarded));
    match code {
        Some(code) => script.follow_text(process.run, process.state, &code),
        None => follow_operand(process, script, &parsed.operands),
    }
    output.into_iter().for_each(|output| process.state.output = output);
    process.opaque()
}

/// With `empties`, the program prints nothing to take the place of the files' text.
fn edit_in_place(process: &mut Process<'_, '_>, files: &[Arg], backup: Option<&str>, empties: bool) {
    for file in files {
        if let Some(suffix) = backup.filter(|_| text::is_definite(&file.text)) {
            let backup = Arg::new(format!("{}{suffix}", file.text), &file.spelling);
            process.run.write(process.state, &backup, Write::Overwrite, &text::unknown());
        }
        let how = if empties && backup.is_none() { Write::Overwrite } else { Write::Edit };
        process.run.write(process.state, file, how, &text::unknown());
    }
}

pub fn awk(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let mut operands = parsed.operands.as_slice();
    let code =
        parsed.value("--source").or_else(|| parsed.value("--file").is_none().then(|| operands.split_off_first())?);
    let (settings, files): (Vec<_>, Vec<_>) =
        operands.iter().cloned().partition(|it| crate::eval::split_assignment(&it.text).is_some());
    let mut script = Script::new(Language::Awk, &files);
    script.variables.push(("FS".to_owned(), parsed.text("--field-separator").unwrap_or(" ").to_owned()));
    let settings = parsed.values("--assign").chain(&settings).filter_map(|setting| setting.text.split_once('='));
    script.variables.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let input = process.state.input.clone();
    match (code, parsed.value("--file")) {
        (Some(code), _) => script.follow_text(process.run, process.state, code),
        (None, Some(file)) => script.follow_file(process.run, process.state, file),
        (None, None) => {}
    }
    process.state.input = input;
    if parsed.values("--include").any(|library| library.text.starts_with("inplace")) {
        edit_in_place(process, &files, None, false);
    } else {
        let shown = text::derived_from(&process.read_all(&files));
        process.print(&shown);
    }
    process.opaque()
}
