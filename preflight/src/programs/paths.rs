//! Programs that print paths.

use std::path::Path;

use path_clean::PathClean;

use super::Process;
use super::scripts::find_on_path;
use crate::arg::Arg;
use crate::eval::{Run, State, Status};
use crate::file_name;
use crate::text;

pub fn dirname(path: &str) -> String {
    let trimmed = path.trim_end_matches('/');
    let (folder, name) = trimmed
        .rsplit_once('/')
        .unwrap_or((if trimmed.len() < path.len() && trimmed.is_empty() { "" } else { "." }, trimmed));
    match name.find(|c| c == text::BELOW || text::is_open(c)) {
        // The hole may hold slashes, so the folder is this one or any below it.
        Some(0) if folder == "." && !trimmed.contains('/') => text::derived_from(name),
        Some(_) => format!("{folder}/{}", text::ANY),
        None if folder.trim_end_matches('/').is_empty() => "/".to_owned(),
        None => folder.trim_end_matches('/').to_owned(),
    }
}

pub fn basename(path: &str) -> String {
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    match name.rsplit_once(|c| c == text::BELOW || text::is_open(c)) {
        Some((_, end)) => format!("{}{end}", text::NAME),
        None if name.is_empty() && !path.is_empty() => "/".to_owned(),
        None => name.to_owned(),
    }
}

fn print_each(
    process: &mut Process<'_, '_>,
    operands: &[Arg],
    mut line: impl FnMut(&mut Process<'_, '_>, &Arg) -> Option<String>,
) -> Status {
    let mut status = if operands.is_empty() { Status::Failure } else { Status::Success };
    for operand in operands {
        status = status.and(line(process, operand).map_or(Status::Failure, |line| process.print_line(&line)));
    }
    status
}

pub fn dirname_program(process: &mut Process<'_, '_>) -> Status {
    print_each(process, &process.parsed.operands, |_, operand| Some(dirname(&operand.text)))
}

pub fn basename_program(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let (names, suffix) = match parsed.operands.as_slice() {
        [name, suffix] if !parsed.has_any(&["--multiple", "--suffix"]) => {
            (std::slice::from_ref(name), Some(suffix.text.as_str()))
        }
        names => (names, parsed.text("--suffix")),
    };
    print_each(process, names, |_, operand| {
        let name = basename(&operand.text);
        Some(
            suffix
                .and_then(|suffix| name.strip_suffix(suffix))
                .filter(|stem| !stem.is_empty())
                .unwrap_or(&name)
                .to_owned(),
        )
    })
}

pub fn realpath(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has_any(&["--relative-to", "--relative-base"]) {
        return process.print_unknown();
    }
    print_each(process, &parsed.operands, |process, operand| {
        let absolute = process.run.absolute(process.state, &operand.text);
        let Some(path) = process.locate(operand, true) else { return (!operand.text.is_empty()).then_some(absolute) };
        let needed = if parsed.has("--canonicalize-existing") { Some(path.as_path()) } else { path.parent() };
        let exists = needed
            .filter(|_| !parsed.has("--canonicalize-missing"))
            .map_or(Some(true), |needed| process.state.disk.exists(needed));
        let path = if parsed.has("--no-symlinks") { Path::new(&absolute).clean() } else { path };
        exists.unwrap_or_else(|| process.run.choose(2) != Some(1)).then(|| file_name::as_text(path))
    })
}

pub fn readlink(process: &mut Process<'_, '_>) -> Status {
    if process.parsed.has_any(&["-f", "-e", "-m"]) {
        return realpath(process);
    }
    print_each(process, &process.parsed.operands, |process, operand| {
        process.locate(operand, false).map_or(Some(text::unknown()), |link| process.state.disk.link_target(&link))
    })
}

pub fn pwd(process: &mut Process<'_, '_>) -> Status {
    let folder = if process.parsed.has("-P") { process.run.cwd(process.state) } else { process.run.pwd(process.state) };
    process.print_line(&folder)
}

/// `which` and `command -v`. A program that is not found may be on a `PATH` that we cannot see.
pub fn which(run: &mut Run<'_>, state: &mut State, names: &[Arg]) -> Status {
    for name in names.iter().filter(|_| state.output.is_captured()).collect::<Vec<_>>() {
        let found = find_on_path(run, state, &name.text, |_| true);
        run.print(state, &format!("{}\n", found.unwrap_or_else(|| format!("{}/{}", text::ANY, name.text))));
    }
    Status::Either
}
