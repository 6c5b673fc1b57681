//! Turns texts into vectors, with a model on this machine or at an endpoint.

mod cache;
mod endpoint;
mod hub;
mod local;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::tls::{RootCerts, TlsConfig};

use super::space::{dot, unit};
use cache::Cache;
use local::Local;

pub const STANDARD_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// A longer text is embedded in pieces, since a model reads only so far and an endpoint may not say so.
const PIECE_BYTES: usize = 800;
/// Texts that have nothing to do with each other. How alike a model finds them is where its scale starts.
const UNRELATED: [&str; 6] = [
    "Water the tomatoes before noon",
    "Who won the chess tournament?",
    "Rename this function",
    "The ferry was late again",
    "Explain compound interest",
    "Tune my violin",
];
/// The standard model, on whose scale the thresholds are, finds them less alike than this.
const STANDARD_BASELINE: f32 = 0.1;

/// Where embeddings come from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Model {
    /// [`STANDARD_MODEL`], from the Hugging Face cache. It is downloaded if it is not there.
    #[default]
    Standard,
    /// A BERT model's `config.json`, `tokenizer.json` and `model.safetensors`.
    Folder(PathBuf),
    /// An OpenAI-compatible API. `url` is its base, or ends in `/embeddings`.
    Endpoint { url: String, model: String, key_variable: Option<String> },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot download {url}: {cause}. Try again, set HF_ENDPOINT to a mirror, or name a folder that holds the model"
    )]
    Download { url: String, cause: String },
    #[error("cannot use the embedding model at {}: {cause}", path.display())]
    Model { path: PathBuf, cause: String },
    #[error("cannot get embeddings from {url}: {cause}")]
    Endpoint { url: String, cause: String },
}

pub trait Embed {
    /// A vector of length 1 for each text.
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error>;

    /// The cosine that stands for what 0 does with the standard model.
    fn baseline(&mut self) -> Result<f32, Error> {
        Ok(0.0)
    }
}

pub struct Embedder {
    model: Model,
    cache: Cache,
    loaded: Option<Local>,
}

impl Embedder {
    /// Loads nothing until a text is not in `cache`, a folder that may be deleted at any time.
    pub fn new(model: Model, cache: &Path) -> Self {
        let identity = match &model {
            Model::Standard => format!("{STANDARD_MODEL} {}", hub::REVISION),
            Model::Folder(folder) => local::identity(folder),
            Model::Endpoint { url, model, .. } => format!("{url} {model}"),
        };
        Self { cache: Cache::new(cache, &identity), model, loaded: None }
    }

    fn compute(&mut self, pieces: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let local = match (&self.model, &mut self.loaded) {
            _ if pieces.is_empty() => return Ok(Vec::new()),
            (Model::Endpoint { url, model, key_variable }, _) => {
                return endpoint::embed(url, model, key_variable.as_deref(), pieces);
            }
            (_, Some(local)) => local,
            (Model::Folder(folder), loaded) => loaded.insert(Local::load(folder)?),
            (Model::Standard, loaded) => loaded.insert(Local::load(&hub::fetch()?)?),
        };
        pieces.iter().map(|piece| local.embed(piece)).collect()
    }

    fn renew<'t>(&mut self, pieces: &[&'t str], known: &mut HashMap<&'t str, Vec<f32>>) -> Result<(), Error> {
        for (&piece, vector) in pieces.iter().zip(self.compute(pieces)?) {
            self.cache.put(piece, &vector);
            known.insert(piece, vector);
        }
        Ok(())
    }
}

impl Embed for Embedder {
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let texts: Vec<_> = texts.iter().map(|text| crate::learn::hide::hide(text)).collect();
        let all = Vec::from_iter(texts.iter().flat_map(|text| pieces(text)).collect::<BTreeSet<_>>());
        let mut known: HashMap<_, _> = all.iter().filter_map(|&piece| Some((piece, self.cache.get(piece)?))).collect();
        let missing: Vec<_> = all.iter().copied().filter(|piece| !known.contains_key(piece)).collect();
        self.renew(&missing, &mut known)?;
        // Another model has taken the name.
        if known.values().map(Vec::len).collect::<BTreeSet<_>>().len() > 1 {
            self.renew(&all, &mut known)?;
        }
        let whole = |text: &String| mean(pieces(text).into_iter().map(|piece| (piece.len().max(1), &known[piece][..])));
        Ok(texts.iter().map(whole).collect())
    }

    fn baseline(&mut self) -> Result<f32, Error> {
        if self.model == Model::Standard {
            return Ok(0.0);
        }
        let vectors = self.embed(&UNRELATED)?;
        let pairs = vectors.iter().enumerate().flat_map(|(at, one)| vectors[..at].iter().map(|other| dot(one, other)));
        let usual = pairs.clone().sum::<f32>() / pairs.count() as f32;
        Ok(((usual - STANDARD_BASELINE) / (1.0 - STANDARD_BASELINE)).clamp(0.0, 0.9))
    }
}

/// Cut between words where there are any.
fn pieces(text: &str) -> Vec<&str> {
    let (mut pieces, mut rest) = (Vec::new(), text.trim());
    while rest.len() > PIECE_BYTES {
        let most = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        let (piece, after) = rest.split_at(most.rfind(char::is_whitespace).unwrap_or(most.len()));
        pieces.push(piece);
        rest = after.trim_start();
    }
    pieces.push(rest);
    pieces
}

/// The direction of a weighted sum.
fn mean<'v>(vectors: impl Iterator<Item = (usize, &'v [f32])>) -> Vec<f32> {
    let mut sum = Vec::new();
    for (weight, vector) in vectors {
        sum.resize(vector.len(), 0.0);
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += weight as f32 * value);
    }
    unit(&sum).unwrap_or(sum)
}

/// Trusts the system's certificates, and gives up on a server that falls silent.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is a large C build")]
fn http() -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(120)))
        .timeout_per_write(Some(Duration::from_secs(120)))
        .build()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_hold_every_word_and_fit_the_window() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let marks = ["a", "é", "語", "word ", "\n", "\u{3000}"];
            let marks = &marks[..random.usize(1..=marks.len())];
            let text: String = (0..random.usize(..2000)).map(|_| marks[random.usize(..marks.len())]).collect();
            let pieces = pieces(&text);
            assert!(pieces.iter().all(|piece| piece.len() <= PIECE_BYTES));
            assert_eq!(pieces.concat().replace(char::is_whitespace, ""), text.replace(char::is_whitespace, ""));
        }
    }
}
