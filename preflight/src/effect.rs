//! The one small type that programs, scripts, patches and file tools all reduce to.

use std::path::{Path, PathBuf};

use groundstop_policies::Rule;
use serde::{Deserialize, Serialize};

use crate::EffectKind;

/// Paths are absolute and resolved.
#[derive(Debug, Clone, Copy)]
pub enum Effect<'a> {
    /// With all that is under it.
    Delete {
        path: &'a Path,
        scope: Scope,
    },
    Overwrite {
        path: &'a Path,
        scope: Scope,
    },
    /// A change that starts from the file's present content.
    Edit {
        path: &'a Path,
        append: bool,
    },
    /// Something new, where nothing is.
    Create {
        path: &'a Path,
    },
    /// Whatever is at `to` is a separate effect.
    Move {
        from: &'a Path,
        to: &'a Path,
    },
    /// `harsh` if it locks the owner out or lets everyone in.
    Permissions {
        path: &'a Path,
        recursive: bool,
        harsh: bool,
    },
    /// `lost` names what git could not give back.
    DiscardGitState {
        rule: &'static str,
        repository: &'a Path,
        lost: &'a [String],
    },
    /// A program rule of the policy matched. `detail` says what it would destroy.
    Ruled {
        rule: &'a Rule,
        detail: &'a str,
    },
    ExposeSecret {
        path: &'a Path,
    },
    RunOpaque {
        program: &'a str,
    },
    /// The guard cannot tell what would happen.
    Uncertain {
        rule: &'static str,
        kind: EffectKind,
        cause: &'a str,
    },
}

/// How a target came to be chosen. Naming a file shows that it was meant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    #[default]
    Named,
    /// By a folder, a glob or a search.
    Swept,
    /// By a redirection onto a file that the program itself is given.
    OwnInput,
    /// By a glob that takes everything in its folder, or a `git clean` of all.
    WholeFolder,
}

/// A change to an existing file or folder that the action may make.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    /// Where it is now. For a folder, all that is under it is meant too.
    #[serde(with = "crate::file_name")]
    pub path: PathBuf,
    pub effect: EffectKind,
}

impl Effect<'_> {
    pub fn kind(&self) -> EffectKind {
        use groundstop_policies::Boundary;
        match self {
            Self::Delete { .. } => EffectKind::Delete,
            Self::Overwrite { .. } => EffectKind::Overwrite,
            Self::Edit { .. } | Self::Create { .. } => EffectKind::Edit,
            Self::Move { .. } => EffectKind::Move,
            Self::Permissions { .. } => EffectKind::ChangePermissions,
            Self::DiscardGitState { .. } => EffectKind::DiscardGitState,
            Self::Ruled { rule, .. } => match rule.boundary {
                None | Some(Boundary::RemoteData) => EffectKind::DestroyRemoteData,
                Some(Boundary::Credentials) => EffectKind::ExposeSecret,
                Some(Boundary::Guard) => EffectKind::Edit,
                Some(_) => EffectKind::Delete,
            },
            Self::ExposeSecret { .. } => EffectKind::ExposeSecret,
            Self::RunOpaque { .. } => EffectKind::RunOpaque,
            Self::Uncertain { kind, .. } => *kind,
        }
    }
}
