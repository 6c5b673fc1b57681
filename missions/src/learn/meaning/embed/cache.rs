//! Vectors already worked out, a file each. Whatever is missing or damaged is worked out again.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::learn::meaning::space::dot;

/// Names the format: little-endian `f32`s.
const VERSION: &str = "vectors-1";

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(folder: &Path, model: &str) -> Self {
        Self { folder: folder.join(VERSION).join(name(model)) }
    }

    pub fn get(&self, text: &str) -> Option<Vec<f32>> {
        let bytes = fs::read(self.folder.join(name(text))).ok()?;
        let vector: Vec<_> = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        ((dot(&vector, &vector) - 1.0).abs() < 1e-4).then_some(vector)
    }

    /// A cache that cannot be written costs only time.
    pub fn put(&self, text: &str, vector: &[f32]) {
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut draft = NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&vector.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())?;
            draft.persist(self.folder.join(name(text)))?;
            Ok(())
        };
        drop(write());
    }
}

fn name(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
