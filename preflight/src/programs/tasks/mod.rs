//! Programs that run a project's own code: package scripts, recipes, and commands handed to another session.

mod just;
mod make;
mod managers;
mod manifests;
mod package;
mod script_runners;
mod sessions;

use std::path::Path;
use std::rc::Rc;

pub use just::just;
pub use make::make;
pub use managers::package_manager;
pub use manifests::{composer, deno_task, prisma};
pub use script_runners::{concurrently, node_run, run_all, workspace_runner};
pub use sessions::{at, screen, tmux};

use crate::arg::{Arg, Source, Spelling};
use crate::eval::{Run, State, Status};
use crate::{Dialect, Shell};

/// The source of shell text that stands at `line` of `file`.
fn source_at(caller: &Spelling, file: &str, line: usize, code: &str) -> Rc<Source> {
    Rc::new(Source { line: Some(line), ..(*caller.following(file, code.into())).clone() })
}

fn plain_shell(dialect: Dialect) -> Shell {
    Shell { dialect, ..Shell::default() }
}

/// A project's file as its author meant it, whatever its byte order mark and line ends.
fn read_file(state: &State, path: &Path) -> Option<String> {
    Some(state.disk.read(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn shell_command(code: &Arg) -> [Arg; 3] {
    [code.with("sh"), code.with("-c"), code.clone()]
}

fn joined(args: &[Arg]) -> Option<Arg> {
    Some(args.first()?.with(args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")))
}

/// Does `step` for each item, up to the first that is sure to fail.
fn in_turn<'a, T>(
    run: &mut Run<'a>,
    state: &mut State,
    items: impl IntoIterator<Item = T>,
    mut step: impl FnMut(&mut Run<'a>, &mut State, T) -> Status,
) -> Status {
    let mut status = Status::Success;
    for item in items {
        status = status.and(step(run, state, item));
        if status == Status::Failure || run.is_halted() {
            break;
        }
    }
    status
}
