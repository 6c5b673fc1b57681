//! Patches that take uncommitted changes back out: `git diff | patch -R`.

use super::Process;
use crate::arg::Arg;
use crate::eval::{Status, Write};
use crate::text;

/// The first line of what the model of `git diff` prints for uncommitted changes, and for the same reversed.
pub const UNCOMMITTED: [&str; 2] = ["uncommitted changes\u{fdd0}\n", "uncommitted changes, reversed\u{fdd0}\n"];

/// Whether applying `patch` discards changes. One that is read from a file is still there afterwards.
pub fn discards(process: &Process<'_, '_>, patch: &str, reverse: bool) -> bool {
    let is_kept = |file: std::path::PathBuf| process.state.disk.read(&file).is_some_and(|text| *text == *patch);
    patch.starts_with(UNCOMMITTED[usize::from(!reverse)]) && !process.run.only_file_read().is_some_and(is_kept)
}

pub fn patch(process: &mut Process<'_, '_>) -> Status {
    let patch = process.run.take_input(process.state).unwrap_or_default();
    if patch.starts_with(text::is_open) {
        process.run.need_detail();
    }
    if discards(process, &patch, process.parsed.has("--reverse")) && !process.parsed.has_any(&["--backup", "--output"])
    {
        let folder = process.parsed.text("--directory").unwrap_or(".");
        for name in patch.lines().filter_map(|line| line.strip_prefix("+++ b/")) {
            let file = Arg::new(format!("{folder}/{name}"), process.spelling).swept();
            process.run.write(process.state, &file, Write::Overwrite, &text::unknown());
        }
    }
    process.opaque()
}
