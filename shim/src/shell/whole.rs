//! `-c` text and script files: checked whole, once, before any of it runs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use groundstop_evidence::Outcome;
use groundstop_preflight::{Action, Dialect, Fault, Shell};

use super::guard::{Guard, Purpose, admit_text};
use super::link::{Link, Message};
use super::{BLOCKED, say, stream};
use crate::execute::Ended;
use crate::gate::{self, Admission, Caller};

/// `index` is that of the text among the arguments.
pub(super) fn run_text(guard: &'static Guard, index: usize) -> io::Result<i32> {
    let invocation = &guard.invocation;
    let text = invocation.args[index].as_bytes();
    if !invocation.reads_startup_files() {
        let mut command = invocation.command()?;
        command.args(&invocation.args);
        let admitted = guard.settle(admit_text(&guard.origin.caller(), text, &invocation.parsed.shell), None);
        return if admitted { guard.run(command) } else { Ok(BLOCKED) };
    }
    let script = ["".as_ref(), invocation.args[index].as_os_str()];
    run_asking(guard, index, script, text, |caller, shell| admit_text(caller, text, shell))
}

/// The shell asks for the verdict on `text` itself, between the two parts of its script, and so after its start-up
/// files have run. On the same line, numbering holds.
pub(super) fn run_asking(
    guard: &'static Guard,
    index: usize,
    [setup, rest]: [&OsStr; 2],
    text: &[u8],
    admit: impl for<'a> FnOnce(&Caller<'a>, &Shell) -> Admission<'a> + Send + 'static,
) -> io::Result<i32> {
    let invocation = &guard.invocation;
    let link = Link::open(invocation.dialect())?;
    let (mut command, mut args) = (invocation.command()?, invocation.args.clone());
    args[index] = [setup, load_hooks(&link).as_ref(), rest].into_iter().collect();
    command.args(args);
    let purpose = Purpose::Commands(guard.foresee(text));
    let (ended, admitted) = check_in_shell(guard, command, link, &purpose, admit);
    if admitted.is_none() && ended.is_ok() {
        // The first line does not parse, or a start-up file left the shell. The attempt still goes on the record.
        let admission = admit_text(&guard.origin.caller(), text, &invocation.parsed.shell);
        if admission.is_blocked() {
            say(admission.refusal());
            return Ok(BLOCKED);
        }
        admission.record_outcome(Outcome::NotStarted("the shell ended before it came to the command".to_owned())).ok();
    }
    Ok(guard.record_end(ended)?.exit_code())
}

/// `index` is that of the script's name among the arguments.
pub(super) fn run_script(guard: &'static Guard, index: usize) -> io::Result<i32> {
    let invocation = &guard.invocation;
    let name = &invocation.args[index];
    let path = find_script(name, invocation.dialect());
    let is_plain = match is_plain_file(&path) {
        Ok(is_plain) => is_plain,
        Err(error) => return Ok(cannot_open(guard, name, &error)),
    };
    if !is_plain {
        return match fs::File::open(&path) {
            Ok(source) => stream::run(guard, source),
            Err(error) => Ok(cannot_open(guard, name, &error)),
        };
    }
    let mut args = invocation.args.clone();
    let mut command = invocation.command()?;
    let admitted = if invocation.reads_startup_files() {
        // They may change PATH.
        args[index] = path.clone().into();
        // A script behaves differently when sourced, so a second shell reads the start-up files and asks for it.
        let link = Link::open(invocation.dialect())?;
        let mut rehearsal = invocation.command()?;
        rehearsal.args(invocation.options()).arg("-c").arg(load_hooks(&link)).args(&invocation.args[index..]);
        rehearsal.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let (ended, admitted) = check_in_shell(guard, rehearsal, link, &Purpose::Rehearsal, move |caller, shell| {
            admit_script(caller, &path, shell)
        });
        ended?.carry_on();
        admitted.ok_or_else(|| io::Error::other("the shell ended in its start-up files, before the check"))?
    } else {
        guard.settle(admit_script(&guard.origin.caller(), &path, &invocation.parsed.shell), None)
    };
    command.args(args);
    if admitted { guard.run(command) } else { Ok(BLOCKED) }
}

/// The start of a `-c` text that goes no further unless the hooks load and succeed.
pub(super) fn load_hooks(link: &Link) -> String {
    format!("{{ builtin . {}; }} 2>/dev/null || builtin exit {BLOCKED}; ", link.hooks_path())
}

/// Runs a shell that asks for one verdict. Also returns whether it was admitted, if it asked.
fn check_in_shell(
    guard: &'static Guard,
    command: std::process::Command,
    link: Link,
    purpose: &Purpose,
    admit: impl for<'a> FnOnce(&Caller<'a>, &Shell) -> Admission<'a> + Send + 'static,
) -> (io::Result<Ended>, Option<bool>) {
    let variable = format!("{}_EXECUTION_STRING", guard.invocation.dialect().name().to_uppercase());
    let hooks = format!(
        "__gs_check 0 '' \"$@\" || return\n__gs_unload\n{variable}=${{{variable}:{}}}\n",
        load_hooks(&link).len()
    );
    let admitted = Arc::new(OnceLock::new());
    let verdict = Arc::clone(&admitted);
    let ended = guard.run_linked(command, link, hooks, purpose, move |link| {
        let Message::Check(request) = link.receive()? else { return link.refuse() };
        let admission = admit(&guard.caller_for(link, &request), &request.shell);
        if *verdict.get_or_init(|| guard.settle(admission, Some(link))) { link.allow("") } else { link.refuse() }?;
        // The shell may have yet to open its end.
        while link.receive().is_ok() {}
        Ok(())
    });
    (ended, admitted.get().copied())
}

pub(super) fn admit_script<'a>(caller: &Caller<'a>, path: &Path, shell: &Shell) -> Admission<'a> {
    match path.to_str() {
        Some(path) => gate::admit(caller, &Action::Script { path, shell }),
        None => gate::refuse(caller, &path.to_string_lossy(), Fault::BadInput, "the script's name is not UTF-8"),
    }
}

/// Whether preflight and the shell can each open `path` and read the same text.
pub(super) fn is_plain_file(path: &Path) -> io::Result<bool> {
    let file = fs::metadata(path)?;
    if file.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let names_descriptor = path.starts_with("/proc") || path.starts_with("/dev") && !path.starts_with("/dev/shm");
    Ok(file.is_file() && !names_descriptor)
}

/// Bash looks along `PATH` for a bare name that is not in the working directory.
fn find_script(name: &OsString, dialect: Dialect) -> PathBuf {
    let given = PathBuf::from(name);
    if dialect == Dialect::Zsh || name.as_bytes().contains(&b'/') || given.exists() {
        return given;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let is_readable = |file: &PathBuf| file.is_file() && fs::File::open(file).is_ok();
    env::split_paths(&path).map(|folder| folder.join(name)).find(is_readable).unwrap_or(given)
}

/// Fails as the shell would. It is not left to try for itself, since it might succeed.
fn cannot_open(guard: &Guard, name: &OsStr, error: &io::Error) -> i32 {
    let name = name.to_string_lossy();
    say(format_args!("{}: {}: {error}", guard.invocation.dialect().name(), groundstop_preflight::printable(&name)));
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}
