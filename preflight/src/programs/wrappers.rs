//! Programs that run another command: `sudo`, `env`, `timeout` and the like.

use groundstop_policies::{Policy, Runs};

use super::{Parsed, Process, execute, is_named};
use crate::arg::Arg;
use crate::eval::{Flow, Run, State, Status, Value, split_assignment};
use crate::text;

pub fn wrapper(process: &mut Process<'_, '_>, runs: &Runs) -> Status {
    let table = &process.program.options;
    let Some(words) = runs.subcommands.iter().map(|words| words.split(' ')).find(|words| {
        words.clone().eq(process.parsed.operands.iter().take(words.clone().count()).map(|arg| arg.text.as_str()))
    }) else {
        return if runs.subcommands.is_empty() { find_command(process, runs, process.args) } else { process.opaque() };
    };
    // Options may stand on both sides of the subcommand.
    let at = process.args.len() - process.parsed.operands.len();
    let args = [&process.args[..at], &process.args[at + words.count()..]].concat();
    let parsed = Parsed::new(table, true, &args);
    if parsed.has("--help") {
        return process.print_unknown();
    }
    let Process { name, program, spelling, .. } = *process;
    let (run, state) = (&mut *process.run, &mut *process.state);
    find_command(&mut Process { run, state, name, program, args: &args, parsed: &parsed, spelling }, runs, &args)
}

fn find_command(process: &mut Process<'_, '_>, runs: &Runs, args: &[Arg]) -> Status {
    let parsed = process.parsed;
    let operands = parsed.operands.get(runs.skip..).unwrap_or_default();
    // `flock FILE -c COMMAND` has an option after its operand.
    let later = Parsed::new(&process.program.options, true, operands);
    let is_late = runs.skip > 0 || !runs.after.is_empty();
    let script = runs.script.as_deref().and_then(|it| parsed.value(it).or(later.value(it).filter(|_| is_late)));
    let mut command = match args.iter().position(|arg| is_named(&runs.after, &arg.text)) {
        Some(marker) => args[marker + 1..].to_vec(),
        None if runs.skip > 0 => later.operands.clone(),
        None => operands.to_vec(),
    };
    if let Some(first) = command.first().cloned() {
        if runs.python && parsed.has("--module") {
            command.splice(..0, [first.with("python3"), first.with("-m")]);
        } else if runs.python && (first.text.ends_with(".py") || first.text == "-" || parsed.has("--script")) {
            command.insert(0, first.with("python3"));
        } else if runs.package {
            command[0] = first.with(program_of_package(process.run.context.policy, &first.text));
        }
    }
    if process.program.opaque {
        process.run.opaque_silently(process.state, process.name, process.spelling);
    }
    let status = start(process, runs, &command, script);
    // It may come back before the command has ended.
    if process.name == "setsid" && !parsed.has_any(&["-w", "--wait"]) { Status::Either } else { status }
}

/// The program that a package runner starts for `@scope/name@version` or `name[extra]==version`.
pub fn program_of_package(policy: &Policy, package: &str) -> String {
    let scoped = package.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    if scoped.is_none() && package.contains('/') {
        return package.to_owned();
    }
    let name =
        scoped.map_or(package, |(_, name)| name).split(['@', '=', '<', '>', '~', '[']).next().unwrap_or_default();
    let is_known = |name: &&str| {
        policy.programs.iter().any(|program| is_named(&program.names, name))
            || policy
                .rules_in_force()
                .flat_map(|rule| &*rule.commands)
                .any(|command| super::remote::is_about(command, name))
    };
    match scoped {
        Some((scope, _)) if name == "cli" => scope.to_owned(),
        Some((scope, _)) if name == "create" => format!("create-{scope}"),
        _ => [Some(name), name.strip_suffix("-cli"), name.strip_suffix("-tools")]
            .into_iter()
            .flatten()
            .find(is_known)
            .unwrap_or(name)
            .to_owned(),
    }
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

/// `dotenv [-e FILE] [run] [--] COMMAND…`, as the JavaScript, Python and Ruby programs of that name have it.
pub fn dotenv(process: &mut Process<'_, '_>) -> Status {
    let (parsed, spelling) = (process.parsed, process.spelling);
    let command = match parsed.operands.split_first() {
        Some((first, rest)) if first.text == "run" => Parsed::new(&process.program.options, true, rest).operands,
        Some((first, _)) if matches!(first.text.as_str(), "set" | "unset" | "get" | "list") => return process.opaque(),
        _ => parsed.operands.clone(),
    };
    let prepare = |run: &mut Run<'_>, mut state: State| {
        parsed.values("--env-file").for_each(|file| load_env_file(run, &mut state, &file.text));
        if !parsed.has("--env-file") {
            load_env_file(run, &mut state, ".env");
        }
        for (name, value) in parsed.values("-v").filter_map(|it| split_assignment(&it.text)) {
            state.variables.export(name, value);
        }
        Flow::next(state, Status::Success)
    };
    process.in_child(prepare, |run, state| execute(run, state, &command, spelling)).join(Status::Failure)
}

pub fn nix_shell(process: &mut Process<'_, '_>) -> Status {
    let anywhere = Parsed::new(&process.program.options, false, process.args);
    process.opaque();
    match (&process.program.runs, anywhere.value("--run")) {
        (Some(runs), Some(script)) => start(process, runs, &[], Some(script)),
        _ => Status::Either,
    }
}

/// rtk runs a command and shortens its output. A few of its subcommands stand for other programs.
pub fn rtk(process: &mut Process<'_, '_>) -> Status {
    let command = Parsed::new(&process.program.options, true, process.args).operands;
    let Some((first, rest)) = command.split_first() else { return process.print_unknown() };
    let joined = Runs { joined: true, ..Runs::default() };
    match first.text.as_str() {
        "proxy" if rest.len() > 1 => process.spawn(rest),
        "proxy" | "run" | "err" | "test" | "summary" => {
            start(process, &joined, &Parsed::new(&process.program.options, true, rest).operands, None)
        }
        "read" => process.spawn(&[&[first.with("cat")], rest].concat()),
        "env" | "init" => process.opaque(),
        _ => process.spawn(&command),
    }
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
        state.variables.unsure |= runs.sets_env;
        for file in runs.env_file.iter().flat_map(|option| parsed.values(option)) {
            load_env_file(run, &mut state, &file.text);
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

/// Exports the `NAME=value` lines of a dotenv file. Variables that are already set win.
pub fn load_env_file(run: &mut Run<'_>, state: &mut State, file: &str) {
    let Some(content) = run.locate(state, file, true).and_then(|path| state.disk.read(&path)) else { return };
    for line in content.trim_start_matches('\u{feff}').lines() {
        let Some((name, value)) = split_assignment(line.trim().trim_start_matches("export ")) else { continue };
        if run.exported(state, name).is_none_or(|value| !text::is_known(&value)) {
            let words = shell_words::split(value).ok().filter(|_| !value.contains('$'));
            state.variables.export(name, &words.map_or_else(text::unknown, |words| words.join(" ")));
        }
    }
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
