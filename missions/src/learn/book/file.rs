//! A contract's file: one proposal, or one revision with the person's decision on it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::Path;

use groundstop_evidence::{Key, Purpose, RecordId, Signature, redact};
use groundstop_policies::{Mistake, PolicyError, mistake_within, parse_versioned, pattern_mistake};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml_edit::DocumentMut;

use super::Error;
use crate::audit::blind::sha256;
use crate::learn::contract::Terms;
use crate::learn::scope::Scope;

const VERSION: u32 = 1;
const MAX_NAME_BYTES: usize = 100;
const MAX_BRIEF_BYTES: usize = 32 << 10;
/// It leaves room for a decision in what can be read back.
const MAX_BYTES: usize = (1 << 20) - 4096;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Layout {
    version: Option<u32>,
    name: String,
    #[serde(default)]
    brief: String,
    #[serde(default)]
    examples: Vec<String>,
    scope: Lists,
    learned: Option<Learned>,
    decision: Option<Decision>,
}

/// A scope in the order in which it was written, so that a mistake has a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    #[serde(default)]
    writable: Vec<String>,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    secrets: Vec<String>,
    tokens: u64,
}

/// Where a proposal came from, if not from a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Learned {
    pub reason: String,
    pub runs: Vec<RecordId>,
    /// Of the terms as they were proposed. Once they differ, they are a person's work and are never replaced.
    pub sha256: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Approved,
    /// A proposal was turned down. What was in force stays so.
    Rejected,
    Retired,
}

impl fmt::Display for Ruling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub status: Ruling,
    pub revision: u32,
    pub by: String,
    pub at: Timestamp,
    /// The id of the decision's record in the log.
    pub record: RecordId,
    pub key: String,
    pub signature: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub terms: Terms,
    pub learned: Option<Learned>,
    /// It means nothing until [`Self::is_signed`] has been asked.
    pub decision: Option<Decision>,
    /// As it was read, for its comments and layout.
    text: String,
}

impl Document {
    pub fn new(terms: Terms) -> Self {
        Self { terms, learned: None, decision: None, text: String::new() }
    }

    pub fn learned(terms: Terms, reason: String, runs: Vec<RecordId>) -> Self {
        Self { learned: Some(Learned { reason, runs, sha256: digest(&terms) }), ..Self::new(terms) }
    }

    /// `path` is only for the error. With a `name`, the file must be of that contract.
    pub fn parse(path: &Path, text: &str, name: Option<&str>) -> Result<Self, PolicyError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let layout = parse_versioned(path, &text, VERSION, |layout| first_mistake(layout, name))?;
        let Layout {
            name, brief, examples, scope: Lists { writable, hosts, secrets, tokens }, learned, decision, ..
        } = layout;
        let hosts = hosts.iter().map(|host| host.to_ascii_lowercase()).collect();
        let scope =
            Scope { writable: writable.into_iter().collect(), hosts, secrets: secrets.into_iter().collect(), tokens };
        Ok(Self { terms: Terms { name, brief, examples, scope }, learned, decision, text })
    }

    /// Only what differs from the text that was read is written anew. Fails unless the result can be read back.
    pub fn text(&self) -> Result<String, Error> {
        let laid_out = |text: &str| text.parse::<DocumentMut>().map_err(|error| error.to_string());
        let new = self.layout();
        let mut text = toml::to_string_pretty(&new).map_err(|error| error.to_string())?;
        if let Ok(old) = toml::from_str::<Layout>(&self.text) {
            let (fresh, mut kept) = (laid_out(&text)?, laid_out(&self.text)?);
            for (key, differs) in [
                ("version", old.version != new.version),
                ("brief", old.brief != new.brief),
                ("examples", old.examples != new.examples),
                ("learned", old.learned != new.learned),
                ("decision", old.decision != new.decision),
            ] {
                match fresh.get(key).filter(|_| differs) {
                    Some(item) => kept[key] = unplaced(item),
                    None if differs => drop(kept.remove(key)),
                    None => {}
                }
            }
            let is_same =
                |old: &[String], new: &[String]| old.len() == new.len() && old.iter().all(|it| new.contains(it));
            for (key, is_same) in [
                ("writable", is_same(&old.scope.writable, &new.scope.writable)),
                ("hosts", is_same(&old.scope.hosts, &new.scope.hosts)),
                ("secrets", is_same(&old.scope.secrets, &new.scope.secrets)),
                ("tokens", old.scope.tokens == new.scope.tokens),
            ] {
                if !is_same {
                    kept["scope"][key] = fresh["scope"][key].clone();
                }
            }
            text = kept.to_string();
        }
        if text.len() > MAX_BYTES && self.decision.is_none() {
            return Err("the contract is larger than the limit of 1 MiB".to_owned().into());
        }
        Self::parse(Path::new(""), &text, None).map_err(|error| error.message)?;
        Ok(text)
    }

    fn layout(&self) -> Layout {
        let Terms { name, brief, examples, scope } = self.terms.clone();
        let [writable, hosts, secrets] = [scope.writable, scope.hosts, scope.secrets].map(Vec::from_iter);
        let scope = Lists { writable, hosts, secrets, tokens: scope.tokens };
        let (learned, decision) = (self.learned.clone(), self.decision.clone());
        Layout { version: Some(VERSION), name, brief, examples, scope, learned, decision }
    }

    /// Whether it was learned, and no person has changed it since.
    pub fn is_as_learned(&self) -> bool {
        self.learned.as_ref().is_some_and(|learned| learned.sha256 == digest(&self.terms))
    }

    pub fn count_as_learned(&mut self) {
        self.learned.iter_mut().for_each(|learned| learned.sha256 = digest(&self.terms));
    }

    pub fn runs(&self) -> &[RecordId] {
        self.learned.as_ref().map_or(&[], |learned| &learned.runs)
    }

    /// The signature is for one workspace, so that no approval can be carried to another.
    pub fn sign(&mut self, key: &Key, root: &Path) {
        let Some(signature) = self.signed(root).map(|digest| key.sign(Purpose::Contract, &digest)) else { return };
        if let Some(decision) = &mut self.decision {
            (decision.key, decision.signature) = (signature.key, signature.ed25519);
        }
    }

    /// `key` is this machine's public one.
    pub fn is_signed(&self, key: &str, root: &Path) -> bool {
        self.decision.as_ref().zip(self.signed(root)).is_some_and(|(decision, digest)| {
            Signature { key: key.to_owned(), ed25519: decision.signature.clone() }.holds(Purpose::Contract, &digest)
        })
    }

    fn signed(&self, root: &Path) -> Option<[u8; 32]> {
        let Decision { status, revision, by, at, record, .. } = self.decision.as_ref()?;
        let content =
            serde_json::json!([root.to_string_lossy(), digest(&self.terms), status, revision, by, at, record]);
        Some(Sha256::digest(content.to_string()).into())
    }
}

/// A table from another document would keep its place in that one.
fn unplaced(item: &toml_edit::Item) -> toml_edit::Item {
    let table = item.as_table().map(|table| table.iter().map(|(key, item)| (key, item.clone())).collect());
    table.map_or_else(|| item.clone(), toml_edit::Item::Table)
}

/// Comments, layout and line ends do not count.
pub(super) fn digest(
    Terms { name, brief, examples, scope: Scope { writable, hosts, secrets, tokens } }: &Terms,
) -> String {
    sha256(serde_json::json!([name, brief, examples, writable, hosts, secrets, tokens]).to_string())
}

fn first_mistake(Layout { name, brief, examples, scope, .. }: &Layout, expected: Option<&str>) -> Option<Mistake> {
    let at = |key: &str, mistake: Option<String>| mistake.map(|mistake| (key.to_owned(), mistake));
    let renamed = expected.filter(|it| it != name).map(|it| format!("this is the file of `{it}`, not of `{name}`"));
    let blank = |example: &String| example.trim().is_empty().then(|| "an example is empty".to_owned());
    at("name", name_mistake(name).or(renamed))
        .or_else(|| at("brief", (brief.len() > MAX_BRIEF_BYTES).then(|| "the brief is over 32 KiB".to_owned())))
        .or_else(|| mistake_within("examples", examples, blank))
        .or_else(|| mistake_within("scope.writable", &scope.writable, |path| pattern_mistake(path)))
        .or_else(|| mistake_within("scope.hosts", &scope.hosts, |host| host_mistake(host)))
        .or_else(|| mistake_within("scope.secrets", &scope.secrets, |secret| secret_mistake(secret)))
        .or_else(|| at("scope.tokens", (scope.tokens == 0).then(|| "`tokens` must be at least 1".to_owned())))
}

/// A name is also a folder's.
pub fn name_mistake(name: &str) -> Option<String> {
    let is_letter = |letter: char| letter.is_alphanumeric() && !letter.is_uppercase();
    let is_sound = name.starts_with(is_letter) && name.chars().all(|it| is_letter(it) || matches!(it, '-' | '_'));
    (!is_sound || name.len() > MAX_NAME_BYTES).then(|| {
        format!("`{name}`: a name is up to {MAX_NAME_BYTES} small letters, digits and hyphens, as in `weekly-report`")
    })
}

fn host_mistake(host: &str) -> Option<String> {
    let is_name = |name: &str| match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)),
    };
    let is_port = |port: &str| !port.starts_with(['0', '+']) && port.parse::<u16>().is_ok();
    let is_sound = host.rsplit_once(':').is_some_and(|(name, port)| is_name(name) && is_port(port));
    (!is_sound).then(|| format!("`{}`: write one host and its port, as in `api.example.com:443`", redact(host)))
}

/// It does not repeat the entry, which may be the secret itself.
fn secret_mistake(secret: &str) -> Option<String> {
    let is_variable = !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_file = secret.contains('/') && !secret.contains(['=', '*']) && pattern_mistake(secret).is_none();
    (!(is_variable || is_file) || redact(secret) != secret).then(|| {
        "name a secret by its variable, as in `API_TOKEN`, or its file, as in `./.env`; never by its value".to_owned()
    })
}
