//! Embeddings from an OpenAI-compatible API.

use std::env;

use groundstop_evidence::{REDACTED, redact};
use groundstop_preflight::printable;
use serde::Deserialize;
use serde_json::json;

use super::{Error, http};
use crate::learn::meaning::space::unit;

const BATCH: usize = 32;
const EXCERPT_CHARS: usize = 200;

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: usize,
    embedding: Vec<f32>,
}

pub fn embed(base: &str, model: &str, key_variable: Option<&str>, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
    let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    let url = format!("{}/embeddings{query}", path.trim_end_matches('/').trim_end_matches("/embeddings"));
    let failed = |cause| Error::Endpoint { url: redact(&url), cause };
    let key = key_variable.map(key_in).transpose().map_err(failed)?;
    let (agent, mut vectors) = (http(), Vec::new());
    for batch in texts.chunks(BATCH) {
        let answer = ask(&agent, &url, key.as_deref(), &json!({ "model": model, "input": batch }).to_string());
        vectors.extend(answer.and_then(|answer| read(&answer, batch.len())).map_err(failed)?);
    }
    if vectors.iter().any(|vector| vector.len() != vectors[0].len()) {
        return Err(failed("its vectors differ in length".to_owned()));
    }
    Ok(vectors)
}

fn key_in(variable: &str) -> Result<String, String> {
    let key = env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    key.ok_or_else(|| format!("{}, the variable that should hold its key, is not set", redact(variable)))
}

fn ask(agent: &ureq::Agent, url: &str, key: Option<&str>, body: &str) -> Result<String, String> {
    // A redirection would take the prompts somewhere that the user did not name.
    let mut request = agent.post(url).config().max_redirects(0).build().content_type("application/json");
    if let Some(key) = key {
        request = request.header("Authorization", format!("Bearer {key}"));
    }
    let mut response = request.send(body).map_err(|error| error.to_string())?;
    let text = response.body_mut().read_to_string().map_err(|error| error.to_string())?;
    if response.status().is_success() {
        return Ok(text);
    }
    let text = redact(&key.map_or(text.clone(), |key| text.replace(key, REDACTED)));
    let excerpt: String = text.trim().chars().take(EXCERPT_CHARS).collect();
    Err(format!("it answered {} {}", response.status(), printable(&excerpt)).trim_end().to_owned())
}

fn read(answer: &str, count: usize) -> Result<Vec<Vec<f32>>, String> {
    let Answer { data } =
        serde_json::from_str(answer).map_err(|error| format!("its answer is not a list of embeddings: {error}"))?;
    if data.len() != count {
        return Err(format!("it gave {} vectors for {count} texts", data.len()));
    }
    if data.iter().enumerate().any(|(at, item)| item.index != at) {
        return Err("its vectors are out of order".to_owned());
    }
    let vectors = data.iter().map(|item| unit(&item.embedding)).collect::<Option<_>>();
    vectors.ok_or_else(|| "it gave a vector that is empty, zero or not finite".to_owned())
}
