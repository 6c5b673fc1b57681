//! What `install` changed in Codex's settings, so that `uninstall` can take out exactly that.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use toml_edit::{Item, Value};

use super::Home;
use super::config::{Config, to_json};
use crate::setup::{Error, Original, RECEIPT, RECEIPT_VERSION, owned, read_receipt};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    v: u32,
    pub made_config: bool,
    pub made_tables: Vec<Vec<String>>,
    settings: Vec<Setting>,
    /// Names added to the user's `include_only`.
    pub included: Vec<String>,
    /// By file name, and only where taking our part out would not give back the same bytes.
    pub originals: BTreeMap<String, Original>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Setting {
    path: Vec<String>,
    ours: Json,
    /// The user's value, as it was written.
    before: Option<String>,
}

impl Receipt {
    pub fn new() -> Self {
        Self {
            v: RECEIPT_VERSION,
            made_config: false,
            made_tables: Vec::new(),
            settings: Vec::new(),
            included: Vec::new(),
            originals: BTreeMap::new(),
        }
    }

    pub fn path(home: &Home) -> PathBuf {
        home.route_folder().join(RECEIPT)
    }

    pub fn read(home: &Home) -> Result<Option<Self>, Error> {
        read_receipt(&Self::path(home))
    }

    /// Sets a value, and remembers the user's.
    pub fn set(&mut self, config: &mut Config, path: &[&str], value: Value) -> Result<(), Error> {
        let before = match self.take(config, path) {
            Some(still_ours) => still_ours.before,
            None => config.item(path).and_then(Item::as_value).map(|users| users.clone().decorated("", "").to_string()),
        };
        let ours = to_json(&value);
        if config.json(path) != ours {
            config.set(path, value)?;
        }
        self.settings.push(Setting { path: owned(path), ours, before });
        self.settings.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(())
    }

    /// Counts the present value as the guard's, with none before it.
    pub fn claim(&mut self, config: &Config, path: &[&str]) {
        self.settings.push(Setting { path: owned(path), ours: config.json(path), before: None });
    }

    /// The text that the user had at `path`.
    pub fn users_text(&self, path: &[&str]) -> Option<String> {
        let before = self.settings.iter().find(|setting| setting.path == path)?.before.as_ref()?;
        before.parse::<Value>().ok()?.as_str().map(str::to_owned)
    }

    /// Puts the user's value back, unless they have changed ours since.
    pub fn restore<S: AsRef<str>>(&mut self, config: &mut Config, path: &[S]) -> Result<(), Error> {
        match self.take(config, path).map(|setting| setting.before.and_then(|before| before.parse().ok())) {
            Some(Some(before)) => config.set(path, before)?,
            Some(None) => drop(config.remove(path)),
            None => {}
        }
        Ok(())
    }

    pub fn restore_all(&mut self, config: &mut Config) -> Result<(), Error> {
        self.settings.clone().iter().try_for_each(|setting| self.restore(config, &setting.path))
    }

    /// Forgets the setting at `path`, and returns it if the config still has our value there.
    fn take<S: AsRef<str>>(&mut self, config: &Config, path: &[S]) -> Option<Setting> {
        let at = self.settings.iter().position(|setting| setting.path == owned(path))?;
        Some(self.settings.remove(at)).filter(|setting| config.json(path) == setting.ours)
    }
}
