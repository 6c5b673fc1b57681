//! Patches in Codex's `apply_patch` format, as the same effects as any command's.

use crate::arg::{Arg, Spelling};
use crate::eval::{Run, State, Status, Write};
use crate::programs::{self, Process};
use crate::{EffectKind, Span, text};

/// `apply_patch` run as a program, with the patch as its argument or on standard input.
pub fn apply_patch(process: &mut Process<'_, '_>) -> Status {
    let patch = process.args.first().map_or_else(|| process.input(), |patch| patch.text.clone());
    let source = process.spelling.quoting(patch.into());
    apply(process.run, process.state, &Spelling::whole(source));
    process.print_unknown()
}

/// Applies the patch that is the whole of `patch`'s source.
pub fn apply(run: &mut Run<'_>, state: &mut State, patch: &Spelling) {
    let text = patch.written();
    if text.lines().any(|line| line.starts_with(text::is_open)) {
        return run.uncertain("unresolved-target", EffectKind::Edit, "the patch is made by another command", patch);
    }
    let (mut offset, mut updated) = (0, None::<Arg>);
    for line in text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        // Codex reads a header that is indented, except inside an update, where a space starts a line of context.
        let header = if updated.is_some() { line } else { line.trim_start_matches([' ', '\t', '\u{feff}']) };
        let Some((verb, path)) = header.strip_prefix("*** ").and_then(|header| header.split_once(':')) else {
            continue;
        };
        let end = start + line.trim_end().len();
        let span = Span { start: end - path.trim().len(), end };
        let file = Arg::new(path.trim(), &Spelling { source: patch.source.clone(), span });
        match (verb, updated.take()) {
            ("Add File", _) => write_file(run, state, &file, Write::Overwrite),
            ("Delete File", _) => drop(run.delete(state, &file, false)),
            ("Update File", _) => {
                run.write(state, &file, Write::Edit, &text::unknown());
                updated = Some(file);
            }
            ("Move to", Some(source)) => {
                move_file(run, state, &source, &file);
                updated = Some(file);
            }
            (_, still) => updated = still,
        }
    }
}

fn make_parent(run: &mut Run<'_>, state: &mut State, file: &Arg) {
    if let Some(folder) = run.locate(state, &file.text, true).as_deref().and_then(std::path::Path::parent) {
        run.make_folders(state, folder, file);
    }
}

/// Writes a file, making its folder if need be.
pub fn write_file(run: &mut Run<'_>, state: &mut State, file: &Arg, how: Write) {
    make_parent(run, state, file);
    run.write(state, file, how, &text::unknown());
}

/// Renames a file, making the new name's folder if need be.
pub fn move_file(run: &mut Run<'_>, state: &mut State, source: &Arg, target: &Arg) {
    make_parent(run, state, target);
    programs::rename(run, state, source, target);
}
