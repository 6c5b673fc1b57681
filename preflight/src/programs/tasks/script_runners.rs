//! Programs that run several of a package's scripts.

use super::package::Package;
use super::{in_turn, joined, shell_command};
use crate::arg::{Arg, Spelling};
use crate::eval::{Run, State, Status};
use crate::pattern;
use crate::programs::{Process, execute};

/// Runs the scripts that `task` names with wildcards. Words after the name are their arguments.
fn run_matching(process: &mut Process<'_, '_>, task: &Arg, matches: fn(&str, &str) -> bool) -> Status {
    let Some(package) = Package::nearest(process.run, process.state) else { return process.opaque() };
    let words = shell_words::split(&task.text).unwrap_or_default();
    let Some((wanted, args)) = words.split_first() else { return process.opaque() };
    let args: Vec<_> = args.iter().filter(|word| *word != "--").map(|word| task.with(word)).collect();
    let names: Vec<_> = package.script_names().filter(|name| matches(wanted, name)).collect();
    if names.is_empty() {
        return process.opaque();
    }
    for name in names {
        package.run_script(process.run, process.state, (name, &args), true, process.spelling);
    }
    Status::Either
}

/// If the command is `node --run NAME`, runs that script, without its pre and post scripts.
pub fn node_run(
    run: &mut Run<'_>,
    state: &mut State,
    program: &str,
    args: &[Arg],
    caller: &Spelling,
) -> Option<Status> {
    let ("node", [option, name, rest @ ..]) = (program, args) else { return None };
    let package = (option.text == "--run").then(|| Package::nearest(run, state))??;
    package.script(&name.text)?;
    let args = rest.splitn(2, |arg| arg.text == "--").nth(1).unwrap_or_default();
    Some(package.run_script(run, state, (&name.text, args), false, caller).join(Status::Failure))
}

/// In npm-run-all's patterns, `*` stops at a colon and `**` does not.
pub fn run_all(process: &mut Process<'_, '_>) -> Status {
    for task in &process.parsed.operands {
        run_matching(process, task, |wanted, name| {
            pattern::matches(wanted, name)
                && (wanted.contains("**") || wanted.matches(':').count() == name.matches(':').count())
        });
    }
    Status::Either
}

pub fn concurrently(process: &mut Process<'_, '_>) -> Status {
    for command in &process.parsed.operands {
        match command.text.split_once(':') {
            Some(("npm" | "pnpm" | "yarn" | "bun" | "node", task)) => {
                run_matching(process, &command.with(task), pattern::matches)
            }
            _ => process.spawn(&shell_command(command)),
        };
    }
    Status::Either
}

/// turbo and lerna run a script in each workspace that has it. What their own settings add to that is not read.
pub fn workspace_runner(process: &mut Process<'_, '_>) -> Status {
    process.opaque();
    let Process { parsed, spelling, name, .. } = *process;
    let (run, state) = (&mut *process.run, &mut *process.state);
    let Some((first, rest)) = parsed.operands.split_first() else { return Status::Either };
    let Some(root) = Package::nearest(run, state).map(|package| package.root(state)) else { return Status::Either };
    let filters: Vec<_> = parsed.values("--filter").map(|filter| filter.text.as_str()).collect();
    let members = root.members(run, state, &filters);
    in_turn(run, state, members, |run, state, package| {
        let tasks = match (name, first.text.as_str(), joined(rest)) {
            ("lerna", "exec", Some(code)) => {
                package.inside(run, state, |run, state| execute(run, state, &shell_command(&code), spelling));
                &[]
            }
            (_, "run", _) => rest,
            ("turbo", ..) => &parsed.operands[..],
            _ => &[],
        };
        for task in tasks.iter().filter(|task| package.script(&task.text).is_some()) {
            package.run_script(run, state, (&task.text, &[]), true, spelling);
        }
        Status::Either
    })
    .join(Status::Either)
}
