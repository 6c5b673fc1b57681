//! `install shell`: one line in a person's rc files, so that typing `bash` or `zsh` starts the shim.

use std::env;
use std::path::{Path, PathBuf};

use shell_words::quote;

use crate::route;
use crate::setup::{Error, Plan, as_text, read_bytes};

/// Ends our line. Being a comment, it also keeps the CR of a CRLF file away from the shell.
const MARK: &str = " # groundstop install shell";
/// These may follow the mark, and say what else `uninstall` has to take back.
const MADE_FILE: &str = " (made this file)";
const ENDED_LINE: &str = " (ended the line above)";

/// Sets up the rc files that exist, and that of the user's own shell.
pub fn install(home: &Path, shim: &Path) -> Result<Plan, Error> {
    let own_is_zsh = env::var_os("SHELL").is_some_and(|shell| Path::new(&shell).ends_with("zsh"));
    let mut files = Vec::new();
    for (shell, path) in rc_files(home) {
        let before = read_bytes(&path)?;
        if before.is_some() || own_is_zsh == (shell == "zsh") {
            files.push((shell, path, before));
        }
    }
    let line = alias_line(shim, files.iter().map(|(shell, ..)| *shell))?;
    let mut plan = Plan::default();
    for (_, path, before) in files {
        let after = with_line(before.as_deref(), &line);
        plan.edit(path, before, Some(after));
    }
    Ok(plan)
}

pub fn uninstall(home: &Path) -> Result<Plan, Error> {
    let mut plan = Plan::default();
    for (_, path) in rc_files(home) {
        let before = read_bytes(&path)?;
        let after = before.as_deref().and_then(without_line);
        plan.edit(path, before, after);
    }
    Ok(plan)
}

fn rc_files(home: &Path) -> [(&'static str, PathBuf); 2] {
    let zdotdir = env::var_os("ZDOTDIR").filter(|dir| !dir.is_empty() && !route::is_ours(&dir.to_string_lossy()));
    [("bash", home.join(".bashrc")), ("zsh", zdotdir.map_or_else(|| home.to_owned(), PathBuf::from).join(".zshrc"))]
}

/// A guarded shell looks after nested shells itself, and without the binary the aliases would only get in the way.
fn alias_line<'a>(shim: &Path, shells: impl Iterator<Item = &'a str>) -> Result<String, Error> {
    let path = quote(as_text(shim)?);
    if path.contains(['\n', '\r']) {
        return Err(Error::unusable(shim, "a path with a line break cannot go into an rc file"));
    }
    let aliases = shells.map(|shell| format!("{shell}={}", quote(&format!("{path} --ask --shell={shell}"))));
    let aliases = aliases.collect::<Vec<_>>().join(" ");
    Ok(format!("if [ -z \"${{GROUNDSTOP_SHELL-}}\" ] && [ -x {path} ]; then alias {aliases}; fi{MARK}"))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// What follows the mark, if `line` is ours.
fn note_of(line: &[u8]) -> Option<&'static str> {
    let is_note = |note: &&str| line.trim_ascii_end().ends_with(format!("{MARK}{note}").as_bytes());
    ["", MADE_FILE, ENDED_LINE].into_iter().find(is_note)
}

fn line_ending(line: &[u8]) -> &'static str {
    if line.ends_with(b"\r\n") { "\r\n" } else { "\n" }
}

/// Brings our line up to date where it stands, or adds it at the end.
fn with_line(before: Option<&[u8]>, ours: &str) -> Vec<u8> {
    let Some(text) = before else { return format!("{ours}{MADE_FILE}\n").into() };
    if lines(text).any(|line| note_of(line).is_some()) {
        let renewed = |line| note_of(line).map(|note| format!("{ours}{note}{}", line_ending(line)).into_bytes());
        return lines(text).flat_map(|line| renewed(line).unwrap_or_else(|| line.to_vec())).collect();
    }
    let end = line_ending(lines(text).next().unwrap_or_default());
    let is_open = !text.is_empty() && !text.ends_with(b"\n");
    // The user's last line must not gain a CR that the shell would read as part of it.
    let added = if is_open { format!("\n{ours}{ENDED_LINE}{end}") } else { format!("{ours}{end}") };
    [text, added.as_bytes()].concat()
}

/// `None` if the file was made for our line, and holds nothing else.
fn without_line(text: &[u8]) -> Option<Vec<u8>> {
    let mut rest: Vec<u8> = lines(text).filter(|line| note_of(line).is_none()).flatten().copied().collect();
    match lines(text).last().and_then(note_of) {
        Some(MADE_FILE) if rest.is_empty() => return None,
        Some(ENDED_LINE) => drop(rest.pop_if(|byte| *byte == b'\n')),
        _ => {}
    }
    Some(rest)
}
