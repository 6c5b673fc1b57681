//! Commands that are handed to another terminal, or left for later: tmux, screen and at.

use super::{joined, plain_shell, shell_command};
use crate::Dialect;
use crate::arg::Arg;
use crate::eval::{Flow, Status, split_assignment};
use crate::programs::{Parsed, Process};

/// tmux's commands that start a program, each with its options that take a value.
const STARTERS: [(&str, &str, &str); 7] = [
    ("new-session", "new", "cefFnstxy"),
    ("new-window", "neww", "ceFnt"),
    ("split-window", "splitw", "ceFlpt"),
    ("respawn-pane", "respawnp", "cet"),
    ("respawn-window", "respawnw", "cet"),
    ("run-shell", "run", "cdt"),
    ("display-popup", "popup", "bcdehsStTwxy"),
];

pub fn tmux(process: &mut Process<'_, '_>) -> Status {
    if let Some(code) = process.parsed.value("-c") {
        return process.spawn(&shell_command(code));
    }
    let mut folder = None;
    for command in process.parsed.operands.split(|arg| arg.text == ";") {
        let Some((name, args)) = command.split_first() else { continue };
        let is = |full: &str, alias: &str| name.text == alias || name.text.len() > 4 && full.starts_with(&name.text);
        let parse = |letters: &str| {
            Parsed::new(&letters.chars().map(|letter| format!("-{letter}=")).collect::<Vec<_>>(), true, args)
        };
        if is("send-keys", "send") {
            let parsed = parse("cNt");
            let keys = parsed.operands.iter().map(|key| if parsed.has("-l") { &key.text } else { typed(&key.text) });
            type_in(process, name, &keys.collect::<String>(), folder.as_ref());
        } else if let Some((.., letters)) = STARTERS.iter().find(|(full, alias, _)| is(full, alias)) {
            let parsed = parse(letters);
            folder = parsed.value("-c").cloned();
            let command = match parsed.operands.as_slice() {
                [code] => vec![code.with("bash"), code.with("-c"), code.clone()],
                words => words.to_vec(),
            };
            process.spawn_with(&command, |run, mut state| {
                for (name, value) in parsed.values("-e").filter_map(|it| split_assignment(&it.text)) {
                    state.variables.export(name, value);
                }
                run.enter(state, folder.as_ref().map_or(".", |it| &it.text), true)
            });
        }
    }
    process.opaque()
}

/// What one of `send-keys`' arguments types.
fn typed(key: &str) -> &str {
    match key {
        "Space" | "Tab" => " ",
        "Enter" | "ENTER" | "enter" | "KPEnter" | "Escape" | "Up" | "Down" | "Left" | "Right" | "BSpace" => "\n",
        _ if key.len() == 3 && (key.starts_with("C-") || key.starts_with("M-")) => "\n",
        _ => key,
    }
}

/// Keys may go to any program, so they are code behind the command: what does not read as shell is opaque.
fn type_in(process: &mut Process<'_, '_>, blamed: &Arg, keys: &str, folder: Option<&Arg>) {
    let source = process.spelling.following(&blamed.text, keys.into());
    process.in_child(
        |run, state| match folder {
            Some(folder) => run.enter(state, &folder.text, true),
            None => Flow::next(state, Status::Success),
        },
        |run, state| run.run_task(state, &plain_shell(Dialect::Bash), "", &source),
    );
}

pub fn screen(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    match parsed.operands.split_first() {
        Some((name, rest)) if parsed.has("-X") => match (name.text.as_str(), joined(rest)) {
            ("stuff", Some(keys)) => {
                let keys =
                    ["\\n", "\\r", "\\015", "^M", "\r"].iter().fold(keys.text, |keys, it| keys.replace(it, "\n"));
                type_in(process, name, &keys, None);
            }
            ("exec" | "screen", _) => _ = process.spawn(rest),
            _ => {}
        },
        Some(_) if !parsed.has_any(&["-r", "-x", "-ls", "-wipe", "-Q"]) => _ = process.spawn(&parsed.operands),
        _ => {}
    }
    process.opaque()
}

pub fn at(process: &mut Process<'_, '_>) -> Status {
    let shell = Arg::new("sh", process.spelling);
    let command: Vec<_> = [shell].into_iter().chain(process.parsed.value("-f").cloned()).collect();
    // The job runs later, so the rest of the command cannot count on it.
    let before = process.state.clone();
    process.spawn(&command);
    process.state.disk.join(&before.disk);
    process.opaque()
}
