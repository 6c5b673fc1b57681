//! File names as text, whatever their bytes.
//!
//! Each byte that is not UTF-8 becomes a private-use character, so the name goes through globs, variables and loops
//! like any other and still leads to its file.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serializer};

use crate::text;

/// The byte is added to this. Only those from 0x80 up can be invalid.
const STAND_INS: u32 = 0x10_fe00;

fn byte_of(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STAND_INS)?).ok().filter(|byte| !byte.is_ascii())
}

fn has_stand_ins(text: &str) -> bool {
    !text.is_ascii() && text.contains(|c| byte_of(c).is_some())
}

pub fn as_text(name: impl Into<OsString>) -> String {
    let bytes = match String::from_utf8(name.into().into_vec()) {
        Ok(text) if !has_stand_ins(&text) => return text,
        other => other.map_or_else(std::string::FromUtf8Error::into_bytes, String::into_bytes),
    };
    let stand_in = |byte: &u8| char::from_u32(STAND_INS + u32::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match byte_of(c) {
                Some(_) => text.extend(c.to_string().as_bytes().iter().filter_map(stand_in)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

pub fn as_path(text: &str) -> Cow<'_, Path> {
    if !has_stand_ins(text) {
        return Path::new(text).into();
    }
    let bytes = text.chars().flat_map(|c| byte_of(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte]));
    Cow::Owned(OsString::from_vec(bytes.collect()).into())
}

/// Whether some of its bytes were lost on the way, as in a variable of the environment or a program's output.
pub(crate) fn may_be_garbled(path: &Path) -> bool {
    OsStr::as_bytes(path.as_os_str()).utf8_chunks().any(|chunk| chunk.valid().contains(text::INVALID))
}

/// With each such byte as `\xff`.
pub(crate) fn shown(text: &str) -> Cow<'_, str> {
    if !has_stand_ins(text) {
        return text.into();
    }
    text.chars().map(|c| byte_of(c).map_or_else(|| c.to_string(), |byte| format!("\\x{byte:02x}"))).collect()
}

/// For a reader.
pub fn displayed(path: &Path) -> String {
    shown(&as_text(path)).into_owned()
}

/// A shell word that names the same file after it has been [printed](crate::printable).
pub(crate) fn as_word(text: &str) -> Cow<'_, str> {
    if !has_stand_ins(text) && crate::printable(text) == text {
        return shell_words::quote(text);
    }
    format!("$'{}'", as_path(text).as_os_str().as_bytes().escape_ascii()).into()
}

/// For `#[serde(with)]`, since serde itself refuses a path that is not UTF-8.
pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&as_text(path))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(as_path(&String::deserialize(deserializer)?).into_owned())
}

/// The same for a set of paths.
pub mod set {
    use std::collections::BTreeSet;

    use super::{Deserialize, Deserializer, PathBuf, Serializer, as_path, as_text};

    pub fn serialize<S: Serializer>(paths: &BTreeSet<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(as_text))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<PathBuf>, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.iter().map(|text| as_path(text).into_owned()).collect())
    }
}
