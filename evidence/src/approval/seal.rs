//! Tells apart commands that differ only in a redacted secret, without giving a reader of the log a way to guess it.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{At, Error, if_present};
use crate::places::{publish, random_bytes};
use crate::redact::MARK;
use crate::{Judgement, Places};

/// The file is 32 random bytes and nothing else, so its name gives the format's version.
const SALT: &str = "approvals/salt.v1";

impl Judgement {
    /// This as the log would hold it, to compare with what a record says.
    pub fn as_recorded(&self, places: &Places) -> Self {
        let mut recorded = self.clone();
        recorded.redact_and_seal(&places.state_dir);
        recorded
    }

    /// Without a seal the command cannot be approved, which is no reason to keep it off the record.
    pub(crate) fn redact_and_seal(&mut self, state_dir: &Path) {
        let whole = (self.verdict.opaque || !self.verdict.findings.is_empty()).then(|| self.command.clone());
        self.redact();
        self.seal = whole.filter(|_| self.command.contains(MARK)).and_then(|whole| {
            Some(hex::encode(&Sha256::new().chain_update(whole).chain_update(salt(state_dir).ok()?).finalize()[..16]))
        });
    }
}

fn salt(state_dir: &Path) -> Result<Vec<u8>, Error> {
    let path = state_dir.join(SALT);
    if let Some(salt) = if_present(fs::read(&path).at(&path))? {
        return Ok(salt);
    }
    publish(&path, &random_bytes()?)?;
    fs::read(&path).at(&path)
}
