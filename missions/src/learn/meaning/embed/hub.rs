//! Finds the standard model in the Hugging Face cache, or downloads it there.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use super::local::{CONFIG, TOKENIZER, WEIGHTS};
use super::{Error, STANDARD_MODEL, http};

/// The one that the thresholds were set on.
pub const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
/// Each with its size and SHA-256.
const FILES: [(&str, u64, &str); 3] = [
    (CONFIG, 612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
    (TOKENIZER, 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
    (WEIGHTS, 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
];

/// The folder that holds the model.
pub fn fetch() -> Result<PathBuf, Error> {
    let repository = cache()?.join(format!("models--{}", STANDARD_MODEL.replace('/', "--")));
    let snapshots = repository.join("snapshots");
    let mut present = fs::read_dir(&snapshots).into_iter().flatten().flatten().map(|entry| entry.path());
    // Most revisions differ only in other files.
    if let Some(folder) = present.find(|folder| FILES.iter().all(|&(name, size, _)| has(folder, name, size))) {
        return Ok(folder);
    }
    let (folder, blobs) = (snapshots.join(REVISION), repository.join("blobs"));
    let unwritable = |error: io::Error| Error::Model { path: repository.clone(), cause: error.to_string() };
    [&folder, &blobs].into_iter().try_for_each(fs::create_dir_all).map_err(unwritable)?;
    let lock = File::create(repository.join("groundstop.lock")).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    let hub = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    // The lock makes one name enough, so downloads that are cut off do not pile up.
    let draft = blobs.join("groundstop.incomplete");
    for (name, size, digest) in FILES.into_iter().filter(|&(name, size, _)| !has(&folder, name, size)) {
        let url = format!("{}/{STANDARD_MODEL}/resolve/{REVISION}/{name}", hub.trim_end_matches('/'));
        if let Err(cause) = download(&url, size, digest, &draft) {
            drop(fs::remove_file(&draft));
            return Err(Error::Download { url: groundstop_evidence::redact(&url), cause: cause.to_string() });
        }
        fs::rename(&draft, folder.join(name)).map_err(unwritable)?;
    }
    Ok(folder)
}

fn has(folder: &Path, name: &str, size: u64) -> bool {
    fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == size)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn cache() -> Result<PathBuf, Error> {
    let places = [
        ("HF_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ];
    let found = places.into_iter().find_map(|(name, below)| Some(Path::new(&variable(name)?).join(below)));
    found.ok_or_else(|| Error::Model { path: "~/.cache".into(), cause: "neither HOME nor HF_HOME is set".to_owned() })
}

fn download(url: &str, size: u64, digest: &str, draft: &Path) -> Result<(), Box<dyn std::error::Error>> {
    if variable("HF_HUB_OFFLINE").is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let response = http().get(url).call()?;
    if !response.status().is_success() {
        return Err(format!("the hub answered {}", response.status()).into());
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = ProgressBar::new(size).with_style(style).with_message(format!("Downloading {STANDARD_MODEL}"));
    if bar.is_hidden() && url.ends_with(WEIGHTS) {
        drop(writeln!(io::stderr(), "groundstop: downloading {STANDARD_MODEL} ({} MB)", size.div_ceil(1_000_000)));
    }
    let mut body = bar.wrap_read(response.into_body().into_reader().take(size + 1));
    let (mut file, mut hasher, mut buffer) = (File::create(draft)?, Sha256::new(), vec![0; 1 << 16]);
    while let count @ 1.. = body.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        file.write_all(&buffer[..count])?;
    }
    if hex::encode(hasher.finalize()) != digest {
        return Err("what arrived is not the model's file: its SHA-256 differs".into());
    }
    Ok(file.sync_all()?)
}
