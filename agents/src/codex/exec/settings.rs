//! The few of the user's settings that a run takes over: which model, and how to reach it.

use std::env;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, InlineTable, Item, Value, value};

use super::{SIGN_IN, VARIABLES};
use crate::codex::Home;
use crate::codex::config::Config;
use crate::setup::Error;

const BARE: &str = include_str!("bare.toml");
const TAKEN_OVER: [&str; 10] = [
    "model",
    "model_provider",
    "model_reasoning_effort",
    "model_context_window",
    "service_tier",
    "oss_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];
const SIGN_IN_VARIABLES: [&str; 5] = [
    "CODEX_API_KEY",
    "CODEX_ACCESS_TOKEN",
    "OPENAI_API_KEY",
    "OPENAI_IDENTITY_TOKEN_FILE",
    "OPENAI_IDENTITY_TOKEN_SOURCE",
];

pub struct Settings {
    pub(super) home: Home,
    document: DocumentMut,
    provider: InlineTable,
    /// Variables for what the user's settings spell out, so that no key is written to a second file.
    pub(super) secrets: Vec<(String, String)>,
    uses_keyring: bool,
}

impl Settings {
    /// `model` stands in for the user's choice.
    pub fn read(home: Home, model: Option<&str>) -> Result<Self, Error> {
        let config = Config::read(&home)?;
        let profile = config.string(&["profile"]);
        let setting = |key| profile.and_then(|name| config.item(&["profiles", name, key])).or(config.item(&[key]));
        let mut document: DocumentMut =
            BARE.parse().map_err(|error| Error::unusable(Path::new("bare.toml"), format!("{error}")))?;
        for key in TAKEN_OVER {
            if let Some(mut chosen) = setting(key).and_then(Item::as_value).cloned() {
                chosen.decor_mut().clear();
                document[key] = value(chosen);
            }
        }
        if let Some(model) = model {
            document["model"] = value(model);
        }
        if let Some(path) = setting("model_catalog_json").and_then(Item::as_str) {
            let is_from_home = path.starts_with("~/");
            let path = if is_from_home { PathBuf::from(path) } else { home.path().join(path) };
            document["model_catalog_json"] = value(&*path.to_string_lossy());
        }
        let name = setting("model_provider").and_then(Item::as_str).unwrap_or_default();
        let provider = config.item(&["model_providers", name]).and_then(|item| item.clone().into_value().ok());
        let mut provider = provider.as_ref().and_then(Value::as_inline_table).cloned().unwrap_or_default();
        let secrets = take_secrets(&mut provider);
        if !provider.is_empty() {
            document["model_providers"] = value(InlineTable::from_iter([(name, provider.clone())]));
        }
        let uses_keyring = matches!(config.string(&["cli_auth_credentials_store"]), Some("keyring" | "auto"));
        Ok(Self { home, document, provider, secrets, uses_keyring })
    }

    /// `None` leaves the choice to Codex.
    pub fn model(&self) -> Option<&str> {
        self.document.get("model")?.as_str()
    }

    /// Why Codex would have no sign-in, if its provider needs one.
    pub fn missing_sign_in(&self) -> Option<&'static str> {
        let is_needed = self.document.get("model_provider").and_then(Item::as_str).is_none_or(|name| name == "openai")
            || self.provider.get("requires_openai_auth").and_then(Value::as_bool) == Some(true)
                && !self.provider.contains_key("env_key");
        let is_there = [SIGN_IN, VARIABLES].iter().any(|name| self.home.path().join(name).exists())
            || SIGN_IN_VARIABLES.iter().any(|name| env::var_os(name).is_some_and(|it| !it.is_empty()));
        (is_needed && !is_there).then_some(if self.uses_keyring {
            "Codex's sign-in is in the keyring, which cannot be linked; set CODEX_API_KEY, \
             or set cli_auth_credentials_store = \"file\" and run `codex login`"
        } else {
            "Codex is not signed in; run `codex login`"
        })
    }

    pub(super) fn reads_variable(&self, name: &str) -> bool {
        let headers = self.provider.get("env_http_headers").and_then(Value::as_inline_table);
        let mut named = headers.into_iter().flatten().map(|(_, variable)| variable).chain(self.provider.get("env_key"));
        named.any(|variable| variable.as_str() == Some(name))
    }

    /// As `config.toml`, with these paths set too.
    pub(super) fn with(&self, files: &[(&str, PathBuf)]) -> DocumentMut {
        let mut document = self.document.clone();
        files.iter().for_each(|(key, path)| document[*key] = value(&*path.to_string_lossy()));
        document
    }
}

fn take_secrets(provider: &mut InlineTable) -> Vec<(String, String)> {
    let mut secrets = Vec::new();
    let mut variable_for = |secret: &Value| {
        let name = format!("GROUNDSTOP_PROVIDER_{}", secrets.len());
        secrets.push((name.clone(), secret.as_str().unwrap_or_default().to_owned()));
        Value::from(name)
    };
    // Where a provider has both, Codex goes by the variable.
    if let Some(token) = provider.remove("experimental_bearer_token") {
        provider.entry("env_key").or_insert_with(|| variable_for(&token));
    }
    if let Some(Value::InlineTable(headers)) = provider.remove("http_headers")
        && let Some(from_variables) =
            provider.get_or_insert("env_http_headers", InlineTable::new()).as_inline_table_mut()
    {
        for (header, text) in &headers {
            if from_variables.get(header).and_then(Value::as_str).and_then(env::var_os).is_none() {
                from_variables.insert(header, variable_for(text));
            }
        }
    }
    provider.fmt();
    secrets
}
