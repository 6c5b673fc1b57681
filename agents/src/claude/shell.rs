//! The shim as Claude Code's shell: the launcher that leads to it, and the script that is wrapped round each command.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use groundstop_preflight::Dialect;
use shell_words::quote;

use crate::client::message::dialect_of;
use crate::setup::{Error, Guard, as_text};

pub const VARIABLE: &str = "CLAUDE_CODE_SHELL";
pub(super) const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// The shim's first argument when the launcher starts it.
pub const SHIM_OPTION: &str = "--for-claude";

const EVAL: &str = " && eval ";
const NO_INPUT: &str = " < /dev/null";
const ENDING: &str = " && pwd -P >| ";

/// A tool call's command, and the script that Claude Code has wrapped round it.
#[derive(Debug, PartialEq, Eq)]
pub struct Wrapped<'a> {
    /// Loads the snapshot of the user's shell, and ends in `&&`.
    pub setup: &'a str,
    /// Runs the command, and notes the working directory that it leaves.
    pub rest: &'a str,
    pub command: String,
}

/// `None` for what Claude Code runs for itself: making the snapshot, or starting the sandbox in which it comes again.
pub fn unwrap(script: &str) -> Option<Wrapped<'_>> {
    let (body, note) = script.rsplit_once(ENDING)?;
    only_word(note)?;
    body.match_indices(EVAL).find_map(|(at, _)| {
        let quoted = &body[at + EVAL.len()..];
        let command = only_word(quoted.strip_suffix(NO_INPUT).unwrap_or(quoted))?;
        let (setup, rest) = script.split_at(at + " && ".len());
        Some(Wrapped { setup, rest, command })
    })
}

/// Whether this looks like the command by which Claude Code lists the variables that its sandbox will have.
pub fn is_probe(command: &str) -> bool {
    command.ends_with("echo '--- claude-code-env-keys ---'")
}

/// As Claude Code would wrap `command`, without the snapshot.
pub fn wrap(command: &str) -> String {
    format!("true{EVAL}{}{NO_INPUT}{ENDING}/dev/null", quote(command))
}

fn only_word(text: &str) -> Option<String> {
    let [word] = shell_words::split(text).ok()?.try_into().ok()?;
    Some(word)
}

/// Whether this is the body of a function by which the snapshot puts Claude Code's own copy in a program's place, as it
/// does for `find` and `grep`. Such a function does what the program does.
pub fn stands_in_for_program(body: &str) -> bool {
    body.contains("ARGV0=") && body.contains("exec -a ")
}

pub(super) fn is_launcher(shell: &Path) -> bool {
    shell.ends_with("groundstop/bash") || shell.ends_with("groundstop/zsh")
}

/// The shell with which the Claude Code that started this process runs commands.
pub(super) fn in_use() -> PathBuf {
    env::var_os(VARIABLE).or_else(|| env::var_os("SHELL")).unwrap_or_default().into()
}

/// The launcher's name, from which Claude Code tells the kind of shell, and its text.
pub(super) fn launcher(guard: &Guard, configured: Option<PathBuf>) -> Result<(&'static str, String), Error> {
    let from_environment = [VARIABLE, "SHELL"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let is_known = |shell: &PathBuf| shell.to_str().is_some_and(|it| it.contains("bash") || it.contains("zsh"));
    let chosen = configured.into_iter().chain(from_environment).find(is_known).unwrap_or_default();
    let dialect = dialect_of(&chosen);
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).chain(["/bin".into()]).map(|folder| folder.join(dialect.name()));
    let real = std::iter::once(chosen.clone()).chain(on_path).find(|shell| is_real(shell, dialect));
    let real = real.ok_or_else(|| Error::unusable(Path::new(dialect.name()), "no such shell is installed"))?;
    let (pins, shim, real) = (guard.assignments()?, quote(as_text(&guard.shim)?), quote(as_text(&real)?));
    let text = format!(
        "#!/bin/sh\n# Written by `groundstop install`.\nexport {pins} SHELL={real}\n\
         exec {shim} {SHIM_OPTION} --shell={real} \"$@\"\n"
    );
    Ok((dialect.name(), text))
}

/// Neither the shim under another name nor a script, which the shim does not take for a shell.
fn is_real(shell: &Path, dialect: Dialect) -> bool {
    let mut start = [0; 2];
    shell.is_absolute()
        && shell.file_name().is_some_and(|name| name.to_string_lossy().starts_with(dialect.name()))
        && shell.canonicalize().is_ok_and(|file| !file.ends_with("groundstop-sh"))
        && File::open(shell).and_then(|mut file| file.read_exact(&mut start)).is_ok_and(|()| &start != b"#!")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_comes_out_of_its_wrapper_and_none_out_of_the_sandboxs() {
        let pieces = ["'", "\"", "\\", "\n", " ", "#", "$x", "!", "é", EVAL, NO_INPUT, ENDING, "rm"];
        for seed in 0..pieces.len().pow(4) {
            let command: String = (0..4).map(|at| pieces[seed / pieces.len().pow(at) % pieces.len()]).collect();
            let script = format!("eval 'set -a' && eval : && {}", wrap(&command));
            let wrapped = unwrap(&script).expect(&script);
            assert_eq!((wrapped.setup, wrapped.command), ("eval 'set -a' && eval : && true && ", command));
            assert_eq!(unwrap(&format!("apply-seccomp bash -c {}", quote(&script))), None, "{script}");
        }
    }
}
