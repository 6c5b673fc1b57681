//! `rename`: Perl's, which takes an expression, and util-linux's, which takes two strings.

use super::Process;
use crate::eval::Status;
use crate::{MAX_COMMAND_BYTES, text};

pub fn rename(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let mut operands = parsed.operands.as_slice();
    let Some(first) = parsed.value("-e").or_else(|| operands.split_off_first()) else { return process.print_unknown() };
    let is_perl = parsed.has("-e")
        || first.text.contains('$')
        || ["s", "y", "tr"].iter().any(|it| {
            first.text.strip_prefix(it).is_some_and(|it| it.starts_with(['/', '|', '#', '{', ',', ':', '!']))
        });
    let replacement = if is_perl { None } else { operands.split_off_first() };
    let replaces = if is_perl { parsed.has("--force") } else { !parsed.has_any(&["--no-overwrite", "--interactive"]) };
    for file in operands {
        // No result is longer than this.
        let most_bytes = replacement.unwrap_or(first).text.len() * (file.text.len() + 1);
        if !process.run.spend(most_bytes / 512) || most_bytes > MAX_COMMAND_BYTES {
            return process.opaque();
        }
        let renamed = match replacement {
            Some(new) => {
                Some(file.text.replacen(&first.text, &new.text, if parsed.has("--all") { usize::MAX } else { 1 }))
            }
            None => substituted(&first.text, &file.text),
        };
        let Some(renamed) = renamed.filter(|_| text::is_known(&file.text)) else { return process.opaque() };
        let target = file.with(renamed);
        let is_free = process.locate(&target, false).is_none_or(|path| process.state.disk.kind(&path).is_none());
        if target.text != file.text && (replaces || is_free) {
            super::rename(process.run, process.state, file, &target);
        }
    }
    process.print_unknown()
}

fn substituted(expression: &str, name: &str) -> Option<String> {
    let script = (1..=9)
        .fold(expression.to_owned(), |script, group| script.replace(&format!("${group}"), &format!("\\{group}")));
    Some(super::sed::apply(&script, &format!("{name}\n"), true)?.trim_end_matches('\n').to_owned())
}
