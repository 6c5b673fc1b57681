//! What the notes of an installation have in common.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, read_text};

/// The note's name in the guard's folder among an agent's settings.
pub(crate) const RECEIPT: &str = "installed.json";
pub(crate) const RECEIPT_VERSION: u32 = 1;

/// A user's file as it was before.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Original {
    /// The digest of the file as `install` left it.
    pub installed: String,
    pub text: String,
}

pub(crate) fn read_receipt<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    let damaged = |error| Error::unusable(path, format!("{error}; delete this file and try again"));
    let receipt: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
    if receipt["v"].as_u64() > Some(RECEIPT_VERSION.into()) {
        return Err(Error::unusable(path, "a newer release of Groundstop wrote it"));
    }
    T::deserialize(receipt).map(Some).map_err(damaged)
}

pub(crate) fn digest(text: &str) -> String {
    Sha256::digest(text).iter().fold("sha256:".to_owned(), |hex, byte| hex + &format!("{byte:02x}"))
}

pub(crate) fn owned<S: AsRef<str>>(path: &[S]) -> Vec<String> {
    path.iter().map(|key| key.as_ref().to_owned()).collect()
}
