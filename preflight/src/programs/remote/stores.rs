//! What Redis commands, MongoDB shell code and Kubernetes manifests would destroy.

use super::{code_only, listed};
use crate::text;

/// Kinds of Kubernetes object that hold data, or take data with them.
const HOLD_DATA: [&str; 8] = [
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "StatefulSet",
    "CustomResourceDefinition",
    "VolumeSnapshot",
    "Cluster",
    "List",
];

/// One command, as its words.
pub fn redis_loss(words: &[&str]) -> Option<String> {
    let (command, keys) = words.split_first()?;
    let lost = match command.trim_end_matches(';').to_ascii_uppercase().as_str() {
        "FLUSHALL" => "every key in every database",
        "FLUSHDB" => "every key in the database",
        // Naming a key shows that it was meant.
        "DEL" | "UNLINK" if keys.iter().any(|key| key.chars().all(text::is_open)) => "every key that is listed to it",
        "SHUTDOWN" if keys.iter().any(|word| word.eq_ignore_ascii_case("nosave")) => "what has not been saved",
        "EVAL" => {
            let script = keys.first()?.to_ascii_lowercase().replace('"', "'");
            let sweeps = ["'keys'", "'scan'"].iter().any(|it| script.contains(it))
                && ["'del'", "'unlink'"].iter().any(|it| script.contains(it));
            (sweeps || script.contains("'flush")).then_some("every key that the script finds")?
        }
        _ => return None,
    };
    Some(lost.to_owned())
}

pub fn mongo_loss(script: &str) -> Option<String> {
    let code = code_only(script, "//").replace(char::is_whitespace, "");
    let calls = [
        (".dropDatabase(", "the database"),
        ("dropDatabase:", "the database"),
        (".drop(", "collection"),
        ("({drop:", "a collection"),
        (".deleteMany({})", "every document in"),
        (".deleteMany({},", "every document in"),
        (".deleteMany()", "every document in"),
        (".remove({})", "every document in"),
        (".updateMany({},", "values in every document in"),
    ];
    listed(calls.iter().filter_map(|(call, lost)| {
        let (before, _) = code.split_once(call)?;
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|name| !name.is_empty());
        let is_named = call.starts_with('.') && *call != ".dropDatabase(";
        Some(if is_named { format!("{lost} {}", name.unwrap_or("…")) } else { (*lost).to_owned() })
    }))
}

/// What deleting the objects in `manifest` would lose.
pub fn manifest_loss(manifest: &str) -> Option<String> {
    if manifest.trim_start().starts_with(text::is_open) {
        return Some("objects that cannot be read beforehand".to_owned());
    }
    let kinds =
        manifest.lines().filter_map(|line| line.strip_prefix("kind:").or(line.trim().strip_prefix("\"kind\":")));
    let kinds = kinds.filter_map(|kind| kind.split([' ', '"', '\'', ',']).find(|word| !word.is_empty()));
    listed(kinds.filter(|kind| HOLD_DATA.contains(kind)).map(|kind| format!("a {kind}")))
}
