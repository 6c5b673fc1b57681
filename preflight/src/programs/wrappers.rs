//! Programs that run another command: `sudo`, `env`, `timeout` and the like.

use groundstop_policies::Runs;

use super::{Parsed, Process, execute};
use crate::arg::Arg;
use crate::eval::{Flow, Run, State, Status, Value, split_assignment};
use crate::text;

pub fn wrapper(process: &mut Process<'_, '_>, runs: &Runs) -> Status {
    let parsed = process.parsed;
    let operands = parsed.operands.get(runs.skip..).unwrap_or_default();
    // `flock FILE -c COMMAND` has an option after its operand.
    let later = Parsed::new(&process.program.options, true, operands);
    let script = runs.script.as_deref().and_then(|option| parsed.value(option).or(later.value(option)));
    let command = if runs.skip > 0 { &later.operands[..] } else { operands };
    start(process, runs, command, script)
}

pub fn env(process: &mut Process<'_, '_>) -> Status {
    let Some(runs) = &process.program.runs else { return process.opaque() };
    let mut command = Vec::new();
    if let Some(line) = process.parsed.value("--split-string") {
        let words = shell_words::split(&line.text).unwrap_or_else(|_| vec![text::unknown()]);
        command.extend(
            words.iter().map(|word| line.with(if word.contains("${") { text::unknown() } else { word.clone() })),
        );
    }
    command.extend(process.parsed.operands.iter().cloned());
    if command.first().is_some_and(|first| first.text.starts_with('-')) && process.parsed.has("--split-string") {
        return process.spawn(&[vec![command[0].with("env")], command].concat());
    }
    match command.split_first() {
        Some((first, rest)) if first.text == "-" => {
            process.spawn(&[&[first.with("env"), first.with("-i")], rest].concat())
        }
        _ => start(process, runs, &command, None),
    }
}

/// `su [-] [USER] -c COMMAND` and `runuser -u USER COMMAND…`.
pub fn su(process: &mut Process<'_, '_>) -> Status {
    let Some(runs) = &process.program.runs else { return process.opaque() };
    let anywhere = Parsed::new(&process.program.options, false, process.args);
    let command = if process.parsed.has("--user") { &process.parsed.operands[..] } else { &[] };
    start(process, runs, command, anywhere.value("--command").filter(|_| command.is_empty()))
}

fn start(process: &mut Process<'_, '_>, runs: &Runs, command: &[Arg], script: Option<&Arg>) -> Status {
    let (parsed, spelling) = (process.parsed, process.spelling);
    let mut count = command.iter().take_while(|arg| runs.assignments && split_assignment(&arg.text).is_some()).count();
    // `env $(cat .env) program`: what could not be read is taken for settings, if a program follows it.
    let has_unknown = runs.assignments
        && command.len() > count + 1
        && command[count].text.chars().all(text::is_open)
        && !command[count + 1].text.starts_with('-');
    if has_unknown && !process.run.need_detail() {
        count += 1;
    }
    let (assignments, command) = command.split_at(count);
    let shell = |code: &Arg| vec![code.with("sh"), code.with("-c"), code.clone()];
    let command = match (script, command) {
        (Some(script), _) => shell(script),
        (None, []) if runs.shell => vec![Arg::new("sh", spelling)],
        (None, []) => return process.print_unknown(),
        (None, [first, ..]) if runs.joined => {
            shell(&first.with(command.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")))
        }
        (None, _) => command.to_vec(),
    };
    let prepare = |run: &mut Run<'_>, mut state: State| {
        if runs.clear_env.as_deref().is_some_and(|option| parsed.has(option)) {
            state.variables.clear();
        }
        if runs.other_user {
            become_other_user(run, &mut state, parsed);
        }
        runs.unset_env
            .iter()
            .flat_map(|option| parsed.values(option))
            .for_each(|name| state.variables.set(&name.text, Value::Unset));
        for assignment in assignments {
            match split_assignment(&assignment.text) {
                Some((name, value)) => state.variables.export(name, value),
                None => state.variables.unsure = true,
            }
        }
        match runs.chdir.as_deref().and_then(|option| parsed.value(option)) {
            Some(folder) => run.enter(state, &folder.text, true),
            None => Flow::next(state, Status::Success),
        }
    };
    let status = process.in_child(prepare, |run, state| execute(run, state, &command, spelling));
    // The wrapper itself may fail first.
    status.join(Status::Failure)
}

/// sudo passes on almost nothing unless asked. Whether it keeps HOME depends on how it is set up.
fn become_other_user(run: &mut Run<'_>, state: &mut State, parsed: &Parsed) {
    if parsed.has("-E") || parsed.has("--preserve-env") && parsed.value("--preserve-env").is_none() {
        return;
    }
    let names = parsed.values("--preserve-env").flat_map(|names| names.text.split(',')).chain(["PATH", "HOME"]);
    let kept: Vec<_> = names.filter_map(|name| Some((name, run.exported(state, name)?))).collect();
    state.variables.clear();
    kept.iter().for_each(|(name, value)| state.variables.export(name, value));
    let user = parsed.text("--user").unwrap_or("root");
    state.variables.export("USER", user);
    let mut as_user = state.clone();
    as_user.variables.export("HOME", &run.home_of(user).unwrap_or_else(text::unknown));
    state.join(&as_user);
}
