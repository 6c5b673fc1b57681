//! The choice of what turns prompts into vectors, for `run` and `contract propose`.

use std::env;

use groundstop_evidence::Places;
use groundstop_missions::learn::dispatch::vector_cache;
use groundstop_missions::learn::meaning::{Embedder, Model};

const KEY_VARIABLE: &str = "GROUNDSTOP_EMBEDDING_KEY";

#[derive(clap::Args)]
#[group(id = "embedding")]
pub struct Args {
    /// A folder with a sentence-embedding model, or an OpenAI-compatible endpoint, whose key is taken from
    /// GROUNDSTOP_EMBEDDING_KEY [default: $GROUNDSTOP_EMBEDDER, else all-MiniLM-L6-v2, downloaded on first use]
    #[arg(long, value_name = "FOLDER|URL")]
    embedder: Option<String>,
    /// The endpoint's model [default: $GROUNDSTOP_EMBEDDING_MODEL]
    #[arg(long, value_name = "NAME")]
    embedding_model: Option<String>,
}

impl Args {
    /// It loads nothing until it is needed.
    pub fn open(&self, places: &Places) -> Result<Embedder, &'static str> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_url = |text: &str| ["http://", "https://"].iter().any(|it| text.to_ascii_lowercase().starts_with(it));
        let model = match self.embedder.clone().or_else(|| variable("GROUNDSTOP_EMBEDDER")) {
            Some(url) if is_url(&url) => {
                let model = self.embedding_model.clone().or_else(|| variable("GROUNDSTOP_EMBEDDING_MODEL"));
                let model = model.ok_or("an endpoint needs --embedding-model NAME, or GROUNDSTOP_EMBEDDING_MODEL")?;
                Model::Endpoint { url, model, key_variable: variable(KEY_VARIABLE).map(|_| KEY_VARIABLE.to_owned()) }
            }
            _ if self.embedding_model.is_some() => return Err("--embedding-model needs an endpoint: --embedder URL"),
            Some(folder) => Model::Folder(folder.into()),
            None => Model::Standard,
        };
        Ok(Embedder::new(model, &vector_cache(places)))
    }
}
