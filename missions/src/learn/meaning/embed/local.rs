//! A BERT sentence model on the CPU: the mean of its last layer over the tokens.

use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};

use super::{Error, mean};
use crate::learn::meaning::space::unit;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// As many tokens as sentence-transformers gives the standard model.
const WINDOW: usize = 256;

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub struct Local {
    folder: PathBuf,
    tokenizer: Tokenizer,
    model: BertModel,
}

/// Changes when the model in `folder` does.
pub fn identity(folder: &Path) -> String {
    let stamp = |name| fs::metadata(folder.join(name)).ok().map(|file| (file.len(), file.modified().ok()));
    format!("{:?} {:?}", folder.canonicalize().ok(), [CONFIG, TOKENIZER, WEIGHTS].map(stamp))
}

impl Local {
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let config: Config = read(folder, CONFIG, |bytes| Ok(serde_json::from_slice(without_bom(&bytes))?))?;
        let tokenizer = read(folder, TOKENIZER, |bytes| {
            let mut tokenizer = Tokenizer::from_bytes(without_bom(&bytes))?;
            let max_length = config.max_position_embeddings.clamp(8, WINDOW);
            tokenizer
                .with_padding(None)
                .with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
            Ok(tokenizer)
        })?;
        let model = read(folder, WEIGHTS, |bytes| {
            if config.num_attention_heads == 0 {
                return Err(format!("{CONFIG} gives it no attention heads").into());
            }
            Ok(BertModel::load(VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)?, &config)?)
        })?;
        Ok(Self { folder: folder.to_owned(), tokenizer, model })
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        let embed = || -> Result<_, Cause> {
            let first = self.tokenizer.encode(text, true)?;
            let windows = [&first].into_iter().chain(first.get_overflowing());
            let windows = windows.map(|window| Ok((window.len(), self.pooled(window.get_ids())?)));
            let windows = windows.collect::<Result<Vec<_>, Cause>>()?;
            Ok(mean(windows.iter().map(|(tokens, vector)| (*tokens, &vector[..]))))
        };
        embed().map_err(|cause| Error::Model { path: self.folder.clone(), cause: cause.to_string() })
    }

    fn pooled(&self, tokens: &[u32]) -> Result<Vec<f32>, Cause> {
        let tokens = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        let states = self.model.forward(&tokens, &tokens.zeros_like()?, None)?;
        Ok(unit(&states.squeeze(0)?.mean(0)?.to_vec1()?).ok_or("it gives vectors that are zero or not finite")?)
    }
}

fn read<T>(folder: &Path, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T, Cause>) -> Result<T, Error> {
    let path = folder.join(name);
    fs::read(&path)
        .map_err(Cause::from)
        .and_then(parse)
        .map_err(|cause| Error::Model { path, cause: cause.to_string() })
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
