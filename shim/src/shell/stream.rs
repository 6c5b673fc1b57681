//! A script on standard input, or in a pipe: each command is checked when its turn comes, in the shell as it is then.
//!
//! The shell never reads the script. It runs what the shim hands it, with the real standard input.

use std::fs::File;
use std::{env, io};

use groundstop_evidence::Outcome;
use groundstop_preflight::{Action, Dialect, ShellArgs, ShellInput};

use super::guard::{Guard, Purpose, admit_text, is_certain_harm, with_way_out};
use super::link::{Link, Message, Request};
use super::reader::{Piece, Reader};
use super::whole::load_hooks;
use crate::gate::{self, Caller};
use crate::origin::{Origin, WORKSPACE_VARIABLE};

/// Line numbers are kept by putting empty lines before each command, which costs too much further down.
const NUMBERED_LINES: usize = 1000;
/// `set -x` is off between commands, so that it shows only the script's own.
const LOOP: &str =
    "while { __gs_next \"$?\" \"$@\"; builtin set +x; } 2>/dev/null; do builtin eval \"$__gs_code\"; done";

pub(super) fn run(guard: &'static Guard, source: File) -> io::Result<i32> {
    let invocation = &guard.invocation;
    let link = Link::open(invocation.dialect())?;
    let mut command = invocation.command()?;
    // With `-s`, zsh would take no name for $0.
    let without_s = if invocation.dialect() == Dialect::Zsh { &["+s"][..] } else { &[] };
    command.args(invocation.options()).args(without_s).arg("-c").arg(load_hooks(&link) + LOOP);
    if invocation.parsed.shell.name.is_none() {
        command.arg(&invocation.name);
    }
    command.args(&invocation.args[invocation.parsed.option_count..]);
    // Looking at a pipe waits for its writer, who may be waiting for what the start-up files print.
    let may_look = !invocation.reads_startup_files() || source.metadata()?.is_file();
    let mut reader = Reader::new(source, invocation.dialect());
    let whole = may_look.then(|| reader.peek_rest()).flatten().unwrap_or_default();
    let purpose = Purpose::Commands(guard.foresee(&whole));
    let hooks = include_str!("hooks/stream.sh").to_owned();
    let ended = guard.run_linked(command, link, hooks, &purpose, move |link| serve(guard, link, reader));
    Ok(guard.record_end(ended)?.exit_code())
}

fn serve(guard: &'static Guard, link: &Link, mut reader: Reader) -> io::Result<()> {
    let mut first = true;
    loop {
        let Message::Check(request) = link.receive()? else { continue };
        guard.close_record(Outcome::Exit(request.status));
        let caller = Caller { own_record: true, ..guard.caller_for(link, &request) };
        let harmful_script = if std::mem::take(&mut first) { look_ahead(&caller, &request, &mut reader) } else { None };
        match harmful_script.map_or_else(|| reader.next(), |script| Ok(Some(script)))? {
            None => link.allow(&format!("builtin exit {}", request.status))?,
            Some(piece) => {
                let admission = admit_text(&with_way_out(caller, &request, &piece.text), &piece.text, &request.shell);
                let may_run = guard.settle(admission, Some(link));
                if may_run { link.allow(&code(&piece, &request, &guard.origin)) } else { link.refuse() }?;
            }
        }
    }
}

/// The whole script, if it is all there and would do harm. That is better refused before its first half has run.
fn look_ahead(caller: &Caller<'_>, request: &Request, reader: &mut Reader) -> Option<Piece> {
    // A person who overruled it would have it run twice.
    let text = if caller.by_person { None } else { String::from_utf8(reader.peek_rest()?).ok() }?;
    let verdict = gate::judge(caller, &Action::Command { text: &text, shell: &request.shell });
    is_certain_harm(&verdict).then(|| Piece { text: text.into(), lines_before: 0, unfinished: false })
}

/// A line that only starts a shell would hand it the rest of the script. This is the same line, through the shim.
fn guarded_nested_shell(text: &str, origin: &Origin) -> Option<String> {
    let is_plain = text.trim_end().chars().all(|letter| letter.is_ascii_alphanumeric() || " /-+_.".contains(letter));
    let mut words = text.split_whitespace().peekable();
    let exec = words.next_if_eq(&"exec").unwrap_or_default();
    let (program, args) = (words.next().filter(|_| is_plain)?, words.collect::<Vec<_>>());
    let (dialect, shell) = match program.rsplit('/').next()? {
        "bash" => (Dialect::Bash, program),
        "zsh" => (Dialect::Zsh, program),
        "sh" | "dash" => (Dialect::Sh, "bash --posix"),
        _ => return None,
    };
    if ShellArgs::parse(dialect, &args).input != ShellInput::Stdin {
        return None;
    }
    let shim = env::current_exe().unwrap_or_else(|_| "groundstop-sh".into());
    let root = origin.workspace.as_ref().map(|workspace| workspace.root.to_string_lossy()).unwrap_or_default();
    let ask = if origin.by_person { "--ask" } else { "" };
    let (root, shim) = (shell_words::quote(&root), shell_words::join([shim.to_string_lossy()]));
    Some(format!("{WORKSPACE_VARIABLE}={root} {exec} {shim} {ask} --shell={shell} {}\n", args.join(" ")))
}

/// The command, between code that restores what the last one left and code that notes what this one leaves.
fn code(piece: &Piece, request: &Request, origin: &Origin) -> String {
    let text = String::from_utf8_lossy(&piece.text);
    let text = guarded_nested_shell(&text, origin).map_or(text, Into::into);
    let pipe_variable = if request.shell.dialect == Dialect::Zsh { "pipestatus" } else { "PIPESTATUS" };
    let pipe = String::from_utf8_lossy(&request.text);
    let statuses: Vec<i32> = pipe.split_whitespace().filter_map(|status| status.parse().ok()).collect();
    let resume = if statuses.len() > 1 && text.contains(pipe_variable) {
        let pipeline: Vec<_> = statuses.iter().map(|status| format!("__gs_return {status}")).collect();
        let negation = if request.status == 0 && statuses.last() != Some(&0) { "! " } else { "" };
        format!("{negation}{}", pipeline.join(" | "))
    } else {
        format!("__gs_return {} \"$__gs_last_word\"", request.status)
    };
    // A failure on the left of && trips neither `set -e` nor an ERR trap.
    let unless_fatal = if request.status == 0 { "" } else { " && :" };
    let trace = if request.shell.options.iter().any(|(name, _)| name == "xtrace") { "builtin set -x; " } else { "" };
    let lines = "\n".repeat(if piece.lines_before < NUMBERED_LINES { piece.lines_before } else { 0 });
    let mut code = format!("{lines}{{ {trace}{resume}{unless_fatal}; }} 2>/dev/null; {text}");
    if !piece.unfinished && !text.ends_with('\\') {
        let note = format!("__gs_note \"$?\" \"$_\" \"${{{pipe_variable}[@]}}\"");
        // Braces hide it from `set -x`, but in zsh they also reset `$_`.
        let braces = request.shell.dialect != Dialect::Zsh || !trace.is_empty();
        code += &if braces { format!("\n{{ {note}; }} 2>/dev/null") } else { format!("\n{note}") };
    }
    code
}
