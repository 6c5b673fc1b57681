//! What to keep before an action runs, so that it can be undone.

use std::path::PathBuf;

/// Worked out only by [`check_to_run`](crate::check_to_run). Of a blocked action, only the arrangements are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Foresight {
    /// A folder comes after what is in it.
    pub at_stake: Box<[AtStake]>,
    /// In the order in which they would happen.
    pub arrangements: Box<[Arrangement]>,
}

/// A file, link or folder that the action may destroy, and that is not build output, a cache or temp.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AtStake {
    pub path: PathBuf,
    /// Git cannot give it back.
    pub is_irreplaceable: bool,
    /// It will lose its name, and nothing can write to it first.
    pub is_only_removed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Arrangement {
    Create(PathBuf),
    /// `origin` is where the thing is now. An earlier step may take it to `from`.
    Move {
        origin: PathBuf,
        from: PathBuf,
        to: PathBuf,
    },
}
