//! What an HTTP request would destroy.

use serde_json::Value;

use super::{code_only, listed, sql_loss};

const DESTROYS: [&str; 8] = ["delete", "destroy", "drop", "purge", "wipe", "truncate", "remove", "erase"];
/// Things whose removal loses nothing, in the singular.
const RECOVERABLE: &str = "session logout cache label reaction assignee reviewer star starred lock subscription";
/// Elasticsearch, CouchDB, Qdrant, ClickHouse, Meilisearch, Solr and InfluxDB: stores, not servers under development.
const STORE_PORTS: [&str; 7] = ["9200", "5984", "6333", "8123", "7700", "8983", "8086"];

/// The host, port and the rest of `url`, which may lack its scheme.
fn parts(url: &str) -> (&str, &str, &str) {
    let address = url.split_once("://").filter(|(scheme, _)| !scheme.contains('/')).map_or(url, |(_, rest)| rest);
    let (authority, path) = address.split_at(address.find(['/', '?', '#']).unwrap_or(address.len()));
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((authority, ""));
    (host, port, path)
}

pub fn is_loopback(url: &str) -> bool {
    let (host, port, _) = parts(url);
    let host = host.to_ascii_lowercase();
    matches!(host.as_str(), "localhost" | "0.0.0.0" | "[::1]" | "host.docker.internal")
        || host.is_empty() && !port.is_empty()
        || host.ends_with(".localhost")
        || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback())
}

/// The words of `deleteVolume` or `_delete_by_query`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip(std::iter::once(' ').chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_recoverable(word: &str) -> bool {
    RECOVERABLE.split(' ').any(|it| word.strip_suffix('s').unwrap_or(word) == it)
}

fn names_destruction(name: &str) -> bool {
    let words = words(name);
    words.iter().any(|word| DESTROYS.contains(&word.as_str())) && !words.iter().any(|word| is_recoverable(word))
}

/// What a request would destroy, in words. Any part may have holes. A server on this machine is everyday work.
pub fn http_loss(method: &str, url: &str, body: &str) -> Option<String> {
    let (host, port, rest) = parts(url);
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_store = STORE_PORTS.contains(&port) && !words(path).iter().any(|word| word == "test" || word == "tmp");
    if is_loopback(url) && !is_store {
        return None;
    }
    let method = method.to_ascii_uppercase();
    let mut last_names = path.trim_end_matches('/').rsplit('/');
    let destroys = match method.as_str() {
        "GET" | "HEAD" | "OPTIONS" => return None,
        "DELETE" => !last_names.take(2).any(is_recoverable),
        "POST" => last_names.next().is_some_and(names_destruction) && !path.contains("cache"),
        _ => false,
    };
    // The query and the user's name are left out, since they may hold a token.
    if destroys {
        return Some(format!("{method} {host}{path}"));
    }
    let json = serde_json::from_str::<Value>(body).ok();
    let field =
        |json: &Value| ["query", "sql", "statement"].iter().find_map(|key| json.get(key)?.as_str().map(str::to_owned));
    let code = match &json {
        Some(Value::Array(batch)) => batch.iter().filter_map(field).collect::<Vec<_>>().join(";\n"),
        Some(json) => field(json)?,
        // JSON with a hole in it, or a form.
        None => match body.split_once("\"query\"").or_else(|| body.split_once("query=")) {
            Some((_, code)) => code.trim_start_matches([':', ' ', '"']).replace("\\\"", "\"").replace("\\n", "\n"),
            None => body.to_owned(),
        },
    };
    let takes_sql = is_store || [host, path, query].iter().any(|part| part.contains("sql") || part.contains("query"));
    mutations(&code).or_else(|| (takes_sql || port == "8443").then(|| sql_loss(&code, ""))?)
}

/// The destructive fields at the top of a GraphQL mutation.
fn mutations(document: &str) -> Option<String> {
    let code = code_only(document, "#");
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut depth, mut is_mutation, mut fields) = (0usize, false, Vec::new());
    for piece in code.split_inclusive(|c| !is_name(c)) {
        let name = piece.trim_end_matches(|c| !is_name(c));
        match (depth, name) {
            (0, "mutation") => is_mutation = true,
            (0, "query" | "fragment" | "subscription") => is_mutation = false,
            (1, _) if is_mutation && !piece.ends_with(':') && names_destruction(name) => fields.push(name.to_owned()),
            _ => {}
        }
        match piece.chars().next_back() {
            Some('{') => depth += 1,
            Some('(') => depth += 2,
            Some('}') => depth = depth.saturating_sub(1),
            Some(')') => depth = depth.saturating_sub(2),
            _ => {}
        }
    }
    listed(fields).map(|fields| format!("mutation {fields}"))
}
