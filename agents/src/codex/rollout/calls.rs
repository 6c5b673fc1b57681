//! The model's tool calls and their outputs, which are all that older rollouts hold of a command.

use std::path::{Path, PathBuf};

use groundstop_preflight::Dialect;
use serde_json::Value;

use crate::transcript::{Ending, Raw, Work, field, number_after, text_of};

pub(super) const HOOK_REFUSAL: &str = "blocked by PreToolUse hook";
const REFUSALS: [&str; 4] = [HOOK_REFUSAL, "rejected by user", "rejected: ", "Rejected("];
/// Tools that change no file.
const INERT: [&str; 14] = [
    "update_plan",
    "view_image",
    "read_file",
    "list_dir",
    "grep_files",
    "wait",
    "wait_agent",
    "spawn_agent",
    "send_message",
    "send_input",
    "followup_task",
    "list_agents",
    "close_agent",
    "request_user_input",
];

/// What a call asks for, and in which folder. `Ok(None)` if it changes nothing.
pub(super) fn asked(name: &str, arguments: &Value) -> Result<Option<(Work, Option<PathBuf>)>, String> {
    let text = |key: &str| arguments[key].as_str().map(str::to_owned);
    let work = match name {
        "shell" | "shell_command" | "exec_command" | "container.exec" | "local_shell" => {
            command(arguments.get("cmd").unwrap_or(&arguments["command"])).ok_or("its command has an unknown shape")?
        }
        "apply_patch" => Work::Patch(text("input").or_else(|| text("patch")).ok_or("its patch has an unknown shape")?),
        "write_stdin" => match text("chars").filter(|typed| !typed.trim().is_empty()) {
            Some(typed) => Work::Command(typed, Dialect::Bash),
            None => return Ok(None),
        },
        _ if INERT.contains(&name) => return Ok(None),
        _ => Work::Tool(name.to_owned()),
    };
    Ok(Some((work, text("workdir").or_else(|| text("working_directory")).map(PathBuf::from))))
}

/// A command given as text or as a program's arguments.
pub(super) fn command(given: &Value) -> Option<Work> {
    if let Some(text) = given.as_str() {
        return Some(Work::Command(text.to_owned(), Dialect::Bash));
    }
    let words: Vec<_> = given.as_array()?.iter().map(Value::as_str).collect::<Option<_>>()?;
    let program = Path::new(words.first()?).file_name()?.to_str()?;
    Some(match (program, &words[1..]) {
        ("bash" | "groundstop-bash", ["-c" | "-lc", text]) => Work::Command((*text).to_owned(), Dialect::Bash),
        ("zsh" | "groundstop-zsh", ["-c" | "-lc", text]) => Work::Command((*text).to_owned(), Dialect::Zsh),
        ("sh", ["-c" | "-lc", text]) => Work::Command((*text).to_owned(), Dialect::Sh),
        ("apply_patch" | "applypatch", [patch]) => Work::Patch((*patch).to_owned()),
        _ => Work::Command(shell_words::join(words), Dialect::Bash),
    })
}

pub(super) enum Output {
    Ended(Ending),
    /// It goes on as this process.
    Running(i32),
}

/// Only Codex's own heading is believed, never what the command printed.
pub(super) fn output(raw: Raw<'_>) -> Output {
    let content = || field::<Value>(raw)?["content"].as_str().map(str::to_owned);
    let text = text_of(raw).or_else(content).unwrap_or_default();
    let heading = text.split("Output:\n").next().unwrap_or_default();
    let in_metadata = || serde_json::from_str::<Value>(&text).ok()?["metadata"]["exit_code"].as_i64()?.try_into().ok();
    let is_headed = ["Exit code: ", "Chunk ID: ", "Wall time: "].iter().any(|start| text.starts_with(start));
    let headed = |label| number_after(heading, label).filter(|_| is_headed);
    let first_line = text.lines().next().unwrap_or_default();
    if let Some(status) = headed("Exit code: ").or_else(|| headed("Process exited with code ")).or_else(in_metadata) {
        Output::Ended(Ending::Exit(status))
    } else if let Some(process) = headed("Process running with session ID ") {
        Output::Running(process)
    } else if first_line.starts_with("Success. Updated the following files") {
        Output::Ended(Ending::Exit(0))
    } else if REFUSALS.iter().any(|refusal| first_line.contains(refusal)) {
        Output::Ended(Ending::Refused)
    } else {
        Output::Ended(if first_line.contains("failed") { Ending::Failed } else { Ending::Unknown })
    }
}

/// The commands that a script spells out, and what it types into a terminal, each with its folder.
/// Codex writes no item for some that ran, so this is all that is left of them.
pub(super) fn in_script(script: &str) -> Vec<(String, Option<PathBuf>)> {
    let calls = script.split("tools.").skip(1).filter_map(|call| {
        let key = [("exec_command(", "cmd"), ("write_stdin(", "chars")].iter().find(|it| call.starts_with(it.0))?.1;
        let text = property(call, key).filter(|text| !text.trim().is_empty())?;
        Some((text, property(call, "workdir").map(PathBuf::from)))
    });
    calls.collect()
}

fn property(call: &str, key: &str) -> Option<String> {
    call.match_indices(key).find_map(|(at, _)| {
        let value = call[at + key.len()..].trim_start_matches(['"', '\'']).trim_start().strip_prefix(':')?;
        string_literal(value.trim_start())
    })
}

/// The JavaScript string that `source` starts with, unless it is only part of a longer expression.
fn string_literal(source: &str) -> Option<String> {
    let mut rest = source.chars();
    let (quote, mut text) = (rest.next().filter(|c| matches!(c, '"' | '\'' | '`'))?, String::new());
    loop {
        text.push(match rest.next()? {
            c if c == quote => return rest.as_str().trim_start().starts_with([',', '}']).then_some(text),
            '$' if quote == '`' && rest.as_str().starts_with('{') => return None,
            '\\' => match rest.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'u' => char::from_u32(u32::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16).ok()?)?,
                other => other,
            },
            c => c,
        });
    }
}
