//! Shells, and programs that turn out to be scripts.

use std::path::Path;

use super::{Process, execute};
use crate::arg::{Arg, Spelling};
use crate::eval::{Flow, Run, State, Status};
use crate::{Dialect, ShellArgs, ShellInput, text};

/// Folders of home where people keep scripts of their own.
const PERSONAL_BIN: [&str; 2] = ["bin", ".local/bin"];

pub fn shell(process: &mut Process<'_, '_>) -> Status {
    let dialect = match process.name.trim_start_matches("groundstop-") {
        "zsh" => Dialect::Zsh,
        "bash" | "ksh" | "mksh" => Dialect::Bash,
        _ if process.name == "groundstop-sh" => Dialect::Bash,
        _ => Dialect::Sh,
    };
    let (args, spelling) = (process.args, process.spelling);
    let ShellArgs { input, shell, .. } = ShellArgs::parse(dialect, args);
    let (run, state) = (&mut *process.run, &mut *process.state);
    match input {
        ShellInput::Nothing => process.print_unknown(),
        ShellInput::Command(index) => {
            run.child_shell(state, &shell, |run, state| run.evaluate_text(state, &args[index]))
        }
        // An unknown word may be `-c` and its text, or the name of a script.
        ShellInput::Script(index) if args[index].text.chars().all(text::is_open) => {
            run.child_shell(state, &shell, |run, state| run.evaluate_text(state, &args[index]))
        }
        ShellInput::Script(index) => {
            let is_here =
                run.locate(state, &args[index].text, true).is_none_or(|path| state.disk.kind(&path).is_some());
            let on_path = (!is_here).then(|| find_on_path(run, state, &args[index].text, |_| true)).flatten();
            let script = on_path.map_or_else(|| args[index].clone(), |path| args[index].with(path));
            run.child_shell(state, &shell, |run, state| {
                run.each_choice(state, |run, state| run.evaluate_file(state, &script))
            })
        }
        ShellInput::Stdin => match run.take_input(state) {
            Some(code) => match run.only_file_read() {
                // A script that comes from a file is code behind the command, like one that is named.
                Some(file) if state.disk.read(&file).is_some_and(|script| *script == code) => {
                    let file = Arg::new(file.to_string_lossy(), spelling);
                    run.child_shell(state, &shell, |run, state| {
                        run.each_choice(state, |run, state| run.evaluate_file(state, &file))
                    })
                }
                _ => run.child_shell(state, &shell, |run, state| run.evaluate_text(state, &Arg::new(code, spelling))),
            },
            // An interactive shell. What is typed into it is checked there.
            None => process.opaque(),
        },
    }
}

/// A shell with another grammar. Its simple commands read like bash's, and the rest is opaque.
pub fn other_shell(process: &mut Process<'_, '_>) -> Status {
    let args = process.args;
    let is_option =
        |arg: &Arg| matches!(arg.text.to_lowercase().as_str(), "-c" | "-fc" | "-lc" | "-ic" | "-command" | "--command");
    if let Some(at) = args.iter().position(is_option).filter(|at| at + 1 < args.len()) {
        let code: Vec<_> = args[at + 1..].iter().map(|arg| arg.text.as_str()).collect();
        let source = args[at + 1].spelling.following(process.name, code.join(" ").into());
        // Its assignments are not read, so no variable is known to be unset.
        let was_unsure = std::mem::replace(&mut process.state.variables.unsure, true);
        process.run.run_task(process.state, &crate::Shell::default(), "", &source);
        process.state.variables.unsure = was_unsure;
    }
    process.opaque()
}

/// The first folder of `PATH` that `consider` accepts and that has a file `name`, joined to it.
pub fn find_on_path(
    run: &mut Run<'_>,
    state: &mut State,
    name: &str,
    consider: impl Fn(&Path) -> bool,
) -> Option<String> {
    let path = run.value(state, "PATH");
    let folders = path
        .first()
        .filter(|_| !name.contains('/') && !name.is_empty())?
        .split(':')
        .filter(|folder| consider(Path::new(folder)));
    let mut candidates = folders.map(|folder| format!("{}/{name}", if folder.is_empty() { "." } else { folder }));
    candidates.find(|candidate| {
        run.locate(state, candidate, true).is_some_and(|path| state.disk.kind(&path) == Some(crate::disk::Kind::File))
    })
}

/// If `command` starts a script, evaluates it by its `#!` line. A script named like a known program is followed only
/// if it is the project's own.
pub fn follow(
    run: &mut Run<'_>,
    state: &mut State,
    command: &[Arg],
    is_known: bool,
    spelling: &Spelling,
) -> Option<Status> {
    let (name, args) = command.split_first()?;
    let context = run.context;
    let is_personal = |folder: &Path| {
        folder.is_relative()
            || folder.starts_with(&context.workspace.root)
            || folder.starts_with("/tmp")
            || PERSONAL_BIN.iter().any(|bin| folder == context.home.join(bin))
    };
    let path = if name.text.contains('/') {
        name.text.clone()
    } else {
        find_on_path(run, state, &name.text, |folder| !is_known && is_personal(folder))?
    };
    let file = run.locate(state, &path, true)?;
    let is_installed = || {
        !file.starts_with(&context.workspace.root)
            || file.iter().any(|folder| folder == "node_modules")
            || file.with_file_name("activate").exists()
    };
    if is_known && is_installed() && state.disk.entry(&file).is_none_or(|entry| entry.written.is_none()) {
        return None;
    }
    let start = state.disk.read_start(&file, 256)?;
    let first_line = start.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
    // What a package installs is a program like any other, though it is written in JavaScript or started by a shim.
    if file.iter().any(|folder| folder == "node_modules")
        && (first_line.ends_with("node") || start.contains("\nbasedir="))
        && state.disk.is_in_place(&file)
    {
        return None;
    }
    let interpreter: Vec<_> = match first_line.strip_prefix("#!") {
        // The kernel passes the rest of the line as one argument, which `env -S` splits.
        Some(line) => line.split_whitespace().filter(|word| *word != "-S").collect(),
        None if start.contains(['\0', text::INVALID]) || start.starts_with(text::is_open) => return None,
        None => vec!["bash"],
    };
    let interpreted: Vec<_> =
        interpreter.iter().map(|word| name.with(*word)).chain([name.with(&path)]).chain(args.iter().cloned()).collect();
    Some(run.child(state, |run, state| {
        run.nested(state, "", spelling, |run, mut state| {
            let status = execute(run, &mut state, &interpreted, spelling);
            // It may not be executable.
            Flow::next(state, status.join(Status::Failure))
        })
    }))
}
