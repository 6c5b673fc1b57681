//! What policy says that a program does to the files among its arguments, and with secrets.

use groundstop_policies::{FileEffect, SecretUse, Touch};

use super::Process;
use crate::arg::Arg;
use crate::eval::{Status, Write};
use crate::text;

pub fn creates(touch: &Touch) -> bool {
    touch.effect == FileEffect::Create
}

/// It surely succeeds if every operand is there afterwards.
pub fn status_of_creating(process: &mut Process<'_, '_>) -> Status {
    let operands = &process.parsed.operands;
    let is_there =
        |arg: &Arg| process.locate(arg, true).and_then(|path| process.state.disk.exists(&path)) == Some(true);
    if !operands.is_empty() && operands.iter().all(is_there) { Status::Success } else { Status::Either }
}

fn selected<'p>(process: &Process<'p, '_>, at: &str) -> Vec<&'p Arg> {
    let parsed = process.parsed;
    let position = at.trim_end_matches("..").parse::<usize>();
    match (at, position) {
        ("*", _) => parsed.operands.iter().collect(),
        ("last", _) => parsed.operands.last().into_iter().collect(),
        (_, Ok(position)) => parsed
            .operands
            .iter()
            .skip(position.saturating_sub(1))
            .take(if at.ends_with("..") { usize::MAX } else { 1 })
            .collect(),
        (option, Err(_)) => parsed.values(option).collect(),
    }
}

pub fn apply(process: &mut Process<'_, '_>) {
    let (program, parsed) = (process.program, process.parsed);
    let applies =
        |touch: &&Touch| (touch.when.is_empty() || parsed.has_any(&touch.when)) && !parsed.has_any(&touch.unless);
    let mut seen = String::new();
    for touch in program.touches.iter().filter(applies) {
        for arg in selected(process, &touch.at) {
            let (run, state) = (&mut *process.run, &mut *process.state);
            match touch.effect {
                FileEffect::Print => seen += &text::derived_from(&run.read(state, arg)),
                _ if arg.text == "-" => {}
                FileEffect::Delete => drop(run.delete(state, arg, true)),
                FileEffect::Overwrite => drop(run.write(state, arg, Write::Overwrite, &text::unknown())),
                FileEffect::Append => drop(run.write(state, arg, Write::Append, &text::unknown())),
                FileEffect::Edit => edit(process, arg),
                FileEffect::Create => create(process, arg),
                FileEffect::Send => {
                    let secret = run.secret_at(state, arg).unwrap_or_default();
                    run.expose(state, &secret);
                }
            }
        }
    }
    if program.secrets != SecretUse::Use {
        let input = process.run.peek_input(process.state).map(|(text, at)| text::derived_from(&text[at..]));
        seen.extend(input.into_iter().chain(process.args.iter().map(|arg| text::derived_from(&arg.text))));
    }
    if seen.contains(text::SECRET) && program.secrets == SecretUse::Send {
        process.run.expose(process.state, &seen);
    } else if seen.contains(text::SECRET) {
        process.print(&text::derived_from(&seen));
    }
}

/// A folder stands for any of the files in it.
fn edit(process: &mut Process<'_, '_>, arg: &Arg) {
    let is_folder = process.locate(arg, true).is_some_and(|path| process.state.disk.is_dir(&path));
    let files = if is_folder { arg.with(format!("{}/{}", arg.text, text::BELOW)) } else { arg.clone() };
    process.run.write(process.state, &files, Write::Edit, &text::unknown());
}

fn create(process: &mut Process<'_, '_>, arg: &Arg) {
    match process.locate(arg, true) {
        Some(path) if process.state.disk.kind(&path).is_none() => {
            process.run.write_path(process.state, &path, arg, Write::Append, "");
        }
        Some(path) => process.state.disk.assure(&path),
        None => process.state.disk.may_have_more = true,
    }
}
