//! Past any of these, the answer is a quick `BLOCKED`.

/// The longest command, patch or script that is read.
pub const MAX_COMMAND_BYTES: usize = 1 << 20;
/// Levels of brackets, substitutions, functions and shells inside shells.
pub const MAX_NESTING: usize = 64;
/// Words that one command's braces, globs and variables may expand to.
pub const MAX_WORDS: usize = 100_000;
/// The longest value that an expansion may build.
pub const MAX_VALUE_BYTES: usize = 8 << 20;
/// A pattern's length times that of the text which it is matched against. Past it, the result is unknown.
pub const MAX_MATCH_WORK: usize = 1 << 26;
/// Folder entries that one glob or `find` may visit.
pub const MAX_ENTRIES: usize = 500_000;
/// Work on one command, in steps: about one for each word evaluated.
pub const MAX_STEPS: usize = 2_000_000;
/// Work on each script that is followed. Past it, the rest of the script is opaque.
pub const MAX_SCRIPT_STEPS: usize = 200_000;
/// Values that one variable may be known to have before it counts as unknown.
pub const MAX_ALTERNATIVES: usize = 8;
/// Combinations of such values that are tried for one command.
pub const MAX_COMBINATIONS: usize = 64;
