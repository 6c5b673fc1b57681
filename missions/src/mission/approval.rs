//! A person's approval of a mission: signed, so that any machine can check it and no edit of the file can make one.

use std::io::ErrorKind;
use std::path::Path;
use std::{env, fmt, fs};

use groundstop_evidence::{ApprovedMission, Key, Places, Purpose, RecordId, Signature};
use groundstop_policies::{MISSION_FILE, Mission, MissionApproval};
use groundstop_shim::approve::Person;
use groundstop_shim::mission::{on_the_record, tell_sessions};
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Error;
use super::edit::{document, write};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Approved,
    Unapproved,
    /// The mission has changed since it was approved.
    Voided,
    /// The signature is sound, but anyone can make a key.
    UnknownKey,
    /// The signature is not one of this approval.
    Forged,
}

impl fmt::Display for Approval {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Approved => "approved",
            Self::Unapproved => "not approved",
            Self::Voided => "void: the mission has changed since it was approved",
            Self::UnknownKey => "signed with a key that is not trusted here",
            Self::Forged => "void: its signature does not hold",
        })
    }
}

impl Approval {
    /// Goes by the mission's own text. `keys` are the public keys whose approvals count.
    pub fn of(mission: &Mission, keys: &[String]) -> Self {
        let Some(given) = &mission.approval else { return Self::Unapproved };
        let signature = Signature { key: given.key.clone(), ed25519: given.signature.clone() };
        if !signature.holds(Purpose::Mission, &signed(given)) {
            Self::Forged
        } else if given.digest != mission.digest() {
            Self::Voided
        } else if keys.iter().any(|key| key.eq_ignore_ascii_case(&given.key)) {
            Self::Approved
        } else {
            Self::UnknownKey
        }
    }
}

fn signed(MissionApproval { by, at, record, digest, .. }: &MissionApproval) -> [u8; 32] {
    Sha256::digest(serde_json::json!([digest, by, at, record]).to_string()).into()
}

pub(crate) fn user_name() -> String {
    env::var("USER").or_else(|_| env::var("LOGNAME")).unwrap_or_else(|_| "the user".to_owned())
}

/// Approves the workspace's mission as it is now.
pub fn approve(person: &Person, places: &Places, root: &Path) -> Result<(), Error> {
    let path = root.join(MISSION_FILE);
    let missing =
        || format!("there is no mission in {}; make one with `groundstop mission --goal TEXT`", root.display());
    let (mission, text) = super::read(&path)?.ok_or_else(missing)?;
    let (key, digest) = (Key::open(places)?, mission.digest());
    let command = format!("groundstop mission approve # {}", &digest[..16]);
    on_the_record(person, root, &command, |record: RecordId| {
        let (by, at, record) = (user_name(), Timestamp::now().to_string(), record.to_string());
        let given = MissionApproval { by, at, record, digest, key: key.public(), signature: String::new() };
        let signature = key.sign(Purpose::Mission, &signed(&given)).ed25519;
        let MissionApproval { by, at, record, digest, key, .. } = given;
        let fields =
            [("by", by), ("at", at), ("record", record), ("digest", digest), ("key", key), ("signature", signature)];
        let mut document = document(&path, &text)?;
        document["approval"] = toml_edit::Item::Table(fields.into_iter().collect());
        let text = write(&path, &document, &text)?;
        ApprovedMission::new(places, root).keep(&text)?;
        Ok(tell_sessions(places, root, Some(person))?)
    })
}

/// Deletes the workspace's mission, and takes it out of force. Returns its text, if it had a file that could be read.
pub fn end(person: &Person, places: &Places, root: &Path) -> Result<Option<String>, Error> {
    let (path, kept) = (root.join(MISSION_FILE), ApprovedMission::new(places, root));
    let text = Mission::read_text(&path).ok().flatten();
    on_the_record(person, root, "groundstop mission end", |_| {
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(format!("{}: {error}", path.display()).into());
            }
            _ => kept.remove()?,
        };
        tell_sessions(places, root, Some(person))?;
        Ok(text)
    })
}
