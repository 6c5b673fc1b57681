//! JSON as it is shown and searched.

use std::fmt::Write;

use groundstop_preflight::printable;
use serde::Serialize;

/// One line. JSON lets some characters stand that can steer a terminal, and they are escaped too.
pub fn printable_json(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    if printable(&json) == json {
        return Ok(json);
    }
    let (mut safe, mut from) = (String::with_capacity(json.len()), 0);
    for (at, character) in json.match_indices(|c: char| c >= '\x7f').filter(|(_, c)| printable(c) != *c) {
        safe.push_str(&json[from..at]);
        character.encode_utf16().try_for_each(|unit| write!(safe, "\\u{unit:04x}")).ok();
        from = at + character.len();
    }
    Ok(safe + &json[from..])
}

/// `text` as it stands between the quotes of a JSON string.
pub(crate) fn as_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
