//! The rules as data: the built-in ones, compiled in at build time, with the user's and the project's on top.
#![forbid(unsafe_code)]

// The baked rules name their types by these paths.
extern crate alloc;
extern crate self as groundstop_policies;

mod allow;
mod format;
mod mission;
mod read;
mod trust;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

pub use allow::{UNREAD_RULES, UNSAVED_RULES, allow_always, replace as replace_file, why_final};
pub use format::*;
pub use mission::*;
pub use read::{Mistake, PolicyError, text as read_file, versioned as parse_versioned, within as mistake_within};
pub use trust::trust;

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

pub const USER_FILE: &str = "policy.toml";
pub const PROJECT_FILE: &str = ".groundstop.toml";
const MAX_REMEMBERED_NAMES: usize = 1000;

/// The rules in force.
pub struct Policy {
    pub strict: bool,
    pub layers: Vec<Layer>,
    /// The user's rules for the work in hand, where they apply.
    pub mission: Option<Arc<dyn Rulebook>>,
    merged: Cow<'static, PolicyFile>,
    digest: Cow<'static, str>,
    mentions: Mutex<BTreeMap<String, Mentions>>,
}

/// Where a policy speaks of one program's name.
#[derive(Debug, Clone)]
pub struct Mentions {
    /// An index into `programs`.
    pub program: Option<usize>,
    /// Indexes into `rules`.
    pub rules: Vec<usize>,
}

/// A policy file that was found.
#[derive(Debug)]
pub struct Layer {
    pub path: PathBuf,
    /// It would loosen something, and that part is not in force until the user trusts it.
    pub held_back: bool,
}

impl Default for Policy {
    /// The built-in rules alone.
    fn default() -> Self {
        Self {
            strict: false,
            layers: Vec::new(),
            mission: None,
            merged: Cow::Borrowed(&BUILT_IN),
            digest: BUILT_IN_DIGEST.into(),
            mentions: Mutex::default(),
        }
    }
}

impl std::ops::Deref for Policy {
    type Target = PolicyFile;

    fn deref(&self) -> &PolicyFile {
        &self.merged
    }
}

impl Policy {
    /// Layers `config_dir/policy.toml` and `workspace/.groundstop.toml` over the built-in rules.
    pub fn load(config_dir: &Path, workspace: &Path) -> Result<Self, PolicyError> {
        let mut policy = Self::default();
        for (path, is_users) in [(config_dir.join(USER_FILE), true), (workspace.join(PROJECT_FILE), false)] {
            let Some(text) = read::text(&path)? else { continue };
            let whole = read::parse(&path, &text, &policy)?;
            let tightening = whole.tightening_part();
            let held_back = !is_users && whole != tightening && !trust::is_trusted(config_dir, &path, &text)?;
            policy.merged.to_mut().extend(if held_back { tightening } else { whole });
            policy.digest = hex_digest(&format!("{}{held_back}{text}", policy.digest))[..16].to_owned().into();
            policy.layers.push(Layer { path, held_back });
        }
        policy.strict = policy.merged.strict == Some(true);
        Ok(policy)
    }

    /// The same rules, for a command that the backstop will watch.
    pub fn without_strictness(&self) -> Self {
        Self {
            strict: false,
            layers: Vec::new(),
            mission: self.mission.clone(),
            merged: self.merged.clone(),
            digest: self.digest.clone(),
            mentions: Mutex::default(),
        }
    }

    /// Remembers what `search` finds for a name, since it must go through all the rules and the same few names recur.
    pub fn mentions(&self, name: &str, search: impl FnOnce() -> Mentions) -> Mentions {
        let Ok(mut known) = self.mentions.lock() else { return search() };
        if known.len() >= MAX_REMEMBERED_NAMES {
            known.clear();
        }
        known.entry(name.to_owned()).or_insert_with(search).clone()
    }

    /// Names the rules in force, for the record.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn rules_in_force(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !self.disable.contains(&rule.id))
    }
}

/// The JSON Schema of a policy file.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(PolicyFile).to_value()
}

fn hex_digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
