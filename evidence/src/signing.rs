//! This machine's Ed25519 key, which signs what is handed to others.

use std::fs;
use std::path::Path;

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use groundstop_preflight::KEYS_FOLDER;
use serde::{Deserialize, Serialize};

use crate::Places;
use crate::error::{At, Error, damaged, if_present};
use crate::places::{publish, random_bytes};
use crate::vault::Vault;

/// The file is the 32-byte seed and nothing else, so its name gives the format's version.
pub(crate) const FILE: &str = "ed25519.v1";

/// What a signature is for. It is signed along with the digest, so that one kind cannot pass for another.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Export,
    Report,
    Audit,
    Mission,
    Contract,
}

impl Purpose {
    fn message(self, digest: &[u8; 32]) -> Vec<u8> {
        let name = match self {
            Self::Export => "export",
            Self::Report => "report",
            Self::Audit => "audit",
            Self::Mission => "mission",
            Self::Contract => "contract",
        };
        format!("groundstop {name} v1 {}", hex::encode(digest)).into_bytes()
    }
}

pub struct Key(SigningKey);

impl Key {
    /// Makes the key on first use.
    pub fn open(places: &Places) -> Result<Self, Error> {
        let vault = Vault::open(places, KEYS_FOLDER)?;
        let path = vault.folder.join(FILE);
        if let Some(key) = Self::read(&path)? {
            return Ok(key);
        }
        publish(&path, &random_bytes()?)?;
        Self::read(&path)?.ok_or_else(|| damaged(&path, "it has gone"))
    }

    pub fn find(places: &Places) -> Result<Option<Self>, Error> {
        Vault::find(places, KEYS_FOLDER)?.map_or(Ok(None), |vault| Self::read(&vault.folder.join(FILE)))
    }

    pub(crate) fn read(path: &Path) -> Result<Option<Self>, Error> {
        let Some(seed) = if_present(fs::read(path).at(path))? else { return Ok(None) };
        let seed = seed.try_into().map_err(|_| damaged(path, "it is not a key"))?;
        Ok(Some(Self(SigningKey::from_bytes(&seed))))
    }

    /// In hexadecimal.
    pub fn public(&self) -> String {
        hex::encode(self.0.verifying_key())
    }

    /// `digest` is the SHA-256 of what is signed.
    pub fn sign(&self, purpose: Purpose, digest: &[u8; 32]) -> Signature {
        Signature { key: self.public(), ed25519: hex::encode(self.0.sign(&purpose.message(digest)).to_bytes()) }
    }
}

/// Both parts are in hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub key: String,
    pub ed25519: String,
}

impl Signature {
    /// Whether the holder of `self.key` signed `digest`. Whose key that is must be learnt some other way.
    pub fn holds(&self, purpose: Purpose, digest: &[u8; 32]) -> bool {
        let check = || {
            let key = VerifyingKey::from_bytes(&hex::FromHex::from_hex(&self.key).ok()?).ok()?;
            let signature = ed25519_dalek::Signature::from_bytes(&hex::FromHex::from_hex(&self.ed25519).ok()?);
            key.verify_strict(&purpose.message(digest), &signature).ok()
        };
        check().is_some()
    }
}
