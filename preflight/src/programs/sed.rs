//! `sed`: editing in place, and a plain substitution on known text.

use super::Process;
use super::filters::each_line;
use super::search::regex;
use crate::arg::Arg;
use crate::disk::{Entry, Kind};
use crate::eval::{Status, Write};
use crate::limits::MAX_MATCH_WORK;
use crate::text;

pub fn sed(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let mut files = parsed.operands.as_slice();
    // BSD's `-i` takes its suffix as the next argument.
    if parsed.has("--in-place") && files.first().is_some_and(|first| first.text.is_empty()) {
        files = &files[1..];
    }
    let mut scripts: Vec<_> = parsed.values("--expression").map(|script| script.text.as_str()).collect();
    if scripts.is_empty() && !parsed.has("--file") {
        scripts.extend(files.split_off_first().map(|script| script.text.as_str()));
    }
    if parsed.has("--in-place") {
        let prints =
            scripts.is_empty() || scripts.iter().any(|script| script.contains(['p', 'P']) || !text::is_known(script));
        let empties = parsed.has("--quiet") && !prints
            || scripts.iter().any(|script| matches!(script.trim(), "d" | "1,$d" | "s/.*//" | "s/.*//g"));
        // GNU's gives up at a folder, and leaves the files after it as they are.
        let mut if_stopped = None;
        for file in files {
            if if_stopped.is_none() && process.locate(file, true).is_some_and(|path| process.state.disk.is_dir(&path)) {
                if_stopped = Some(process.state.disk.clone());
            }
            edit_in_place(process, file, empties);
        }
        if_stopped.into_iter().for_each(|disk| process.state.disk.join(&disk));
        return Status::Either;
    }
    let input = process.read_all(files);
    let is_plain =
        parsed.has_only(&["--expression", "-E"]) && process.state.output.is_captured() && text::is_known(&input);
    let output = is_plain
        .then(|| {
            scripts.iter().try_fold(input.clone(), |text, script| {
                let changed = apply(script, &text, parsed.has("-E"))?;
                process.run.spend((script.len() * text.len() + changed.len()) / 1024).then_some(changed)
            })
        })
        .flatten();
    process.print(&output.unwrap_or_else(|| text::derived_from(&input)));
    Status::Either
}

fn edit_in_place(process: &mut Process<'_, '_>, file: &Arg, empties: bool) {
    let suffix = process.parsed.text("--in-place");
    let unfollowed = process.locate(file, false).filter(|path| process.state.disk.kind(path) == Some(Kind::Link));
    if let Some(link) = unfollowed.filter(|_| !process.parsed.has("--follow-symlinks")) {
        // The link is replaced by a file, and what it led to is left alone.
        if process.locate(file, true).is_some_and(|target| process.state.disk.kind(&target) == Some(Kind::File)) {
            process.run.delete_path(process.state, &link, file);
            process.state.disk.set(&link, Some(Entry::new(Kind::File, Some(&text::unknown()))));
        }
        return;
    }
    let exists = process.locate(file, true).is_some_and(|path| process.state.disk.kind(&path) == Some(Kind::File));
    if let Some(suffix) = suffix.filter(|_| exists) {
        let backup = Arg::new(format!("{}{suffix}", file.text), &file.spelling);
        process.run.write(process.state, &backup, Write::Overwrite, &text::unknown());
    }
    let how = if empties && exists && suffix.is_none() { Write::Overwrite } else { Write::Edit };
    process.run.write(process.state, file, how, &text::unknown());
}

/// `s/pattern/replacement/` with `g` or no flag, or `/pattern/d`.
pub fn apply(script: &str, input: &str, extended: bool) -> Option<String> {
    // This bounds both the time and the size of the result.
    (script.len() * input.len() <= MAX_MATCH_WORK).then_some(())?;
    if let Some(pattern) =
        script.strip_prefix('/').and_then(|rest| rest.strip_suffix("/d")).filter(|pattern| !pattern.contains('/'))
    {
        let pattern = regex(pattern, extended, false)?;
        return Some(each_line(input, '\n', |line| (!pattern.is_match(line)).then(|| line.to_owned())));
    }
    let delimiter = script.strip_prefix('s')?.chars().next()?;
    let script = script.replace(&format!("\\{delimiter}"), "\0");
    let parts: Vec<_> = script.split(delimiter).map(|part| part.replace('\0', &delimiter.to_string())).collect();
    let [_, pattern, with, flags] = parts.as_slice() else { return None };
    if !matches!(flags.as_str(), "" | "g")
        || !text::is_known(&script)
        || with.contains('\\') && !with.split('\\').skip(1).all(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    {
        return None;
    }
    let with = (1..=9).fold(with.replace('$', "$$").replace('&', "${0}"), |with, group| {
        with.replace(&format!("\\{group}"), &format!("${{{group}}}"))
    });
    let pattern = regex(pattern, extended, false)?;
    Some(each_line(input, '\n', |line| {
        Some(pattern.replacen(line, usize::from(flags.is_empty()), with.as_str()).into_owned())
    }))
}
