//! Signing reports, and keeping them in the state folder.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use groundstop_evidence::{Key, Mask, Places, Purpose, Signature, SignedFile, printable_json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Error;
use super::report::Report;

const FOLDER: &str = "reports";
/// The oldest go first.
const MAX_KEPT: usize = 200;

pub struct Reports<'a> {
    places: &'a Places,
}

/// A kept report, not yet read.
#[derive(Debug, Clone)]
pub struct Stored {
    /// The start of the report's id.
    pub id: String,
    pub written: SystemTime,
    /// Holds what `groundstop verify --json` printed.
    pub path: PathBuf,
}

/// A reader sees the old content or the new, and only the owner can.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

/// For a value whose last field is to be the signature.
pub(crate) fn sign(key: &Key, purpose: Purpose, value: &impl Serialize) -> Result<Signature, Error> {
    Ok(key.sign(purpose, &Sha256::digest(printable_json(value)? + "\n").into()))
}

impl<'a> Reports<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self { places }
    }

    /// Signs the report. Where the key cannot be had, as in a sandbox, it says so instead.
    pub fn seal(&self, report: &mut Report) -> Result<(), Error> {
        match Key::open(self.places) {
            Ok(key) => report.signature = Some(sign(&key, Purpose::Report, report)?),
            Err(error) => {
                let cause = Mask::new(&self.places.home).text(&error.to_string());
                report.unsigned = Some(format!("the signing key cannot be read from here ({cause})"));
            }
        }
        Ok(())
    }

    /// Keeps a signed report, in place of an earlier one with the same facts.
    pub fn keep(&self, report: &Report) -> Result<PathBuf, Error> {
        let path = self.places.make_state_folder(FOLDER)?.join(format!("{}.json", report.short_id()));
        let written = replace(&path, &(printable_json(report)? + "\n"));
        written.map_err(|cause| Error::Report(format!("cannot keep the report in {}: {cause}", path.display())))?;
        for old in self.list().iter().skip(MAX_KEPT) {
            fs::remove_file(&old.path).ok();
            fs::remove_dir_all(old.path.with_extension("")).ok();
        }
        Ok(path)
    }

    /// Newest first.
    pub fn list(&self) -> Vec<Stored> {
        let stored = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.strip_suffix(".json")?.to_owned();
            Some(Stored { id, written: entry.metadata().ok()?.modified().ok()?, path: entry.path() })
        };
        let mut all: Vec<_> = fs::read_dir(self.places.state_dir.join(FOLDER))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(stored)
            .collect();
        all.sort_by_key(|it| Reverse(it.written));
        all
    }

    /// The report whose id starts with `id`. Fails unless this machine's key signed it as it is.
    pub fn load(&self, id: &str) -> Result<Report, Error> {
        let start = Report::shorten(id).to_ascii_lowercase();
        let found: Vec<_> = self.list().into_iter().filter(|it| it.id.starts_with(&start)).collect();
        let [stored] = &found[..] else {
            let how_many = if found.is_empty() { "no" } else { "more than one" };
            return Err(Error::Report(format!("{how_many} report has an id that starts with `{id}`")));
        };
        self.read(stored)
    }

    /// Fails unless this machine's key signed it as it is.
    pub fn read(&self, stored: &Stored) -> Result<Report, Error> {
        let report: Report = self.read_signed(&stored.path)?;
        if report.short_id() != stored.id {
            return Err(Error::Report(format!("cannot use {}: it holds another report", stored.path.display())));
        }
        Ok(report)
    }

    /// When a report was last added, replaced or removed.
    pub fn changed(&self) -> Option<SystemTime> {
        self.places.state_dir.join(FOLDER).metadata().ok()?.modified().ok()
    }

    pub(crate) fn read_signed<T: DeserializeOwned>(&self, path: &Path) -> Result<T, Error> {
        let unusable =
            |cause: &dyn ToString| Error::Report(format!("cannot use {}: {}", path.display(), cause.to_string()));
        let text = fs::read(path).map_err(|it| unusable(&it))?;
        let file = SignedFile::check(&text[..]).map_err(|it| unusable(&it))?;
        if Key::find(self.places)?.is_none_or(|key| key.public() != file.key) {
            return Err(unusable(&"it was not signed with this machine's key"));
        }
        serde_json::from_slice(&text).map_err(|it| unusable(&it))
    }

    /// The folder for what is kept with a report, and goes when it does.
    pub(crate) fn annex(&self, report: &Report) -> PathBuf {
        self.places.state_dir.join(FOLDER).join(report.short_id())
    }

    pub(crate) fn make_annex(&self, report: &Report) -> Result<PathBuf, Error> {
        Ok(self.places.make_state_folder(&format!("{FOLDER}/{}", report.short_id()))?)
    }

    /// The newest report on the repository at `root`.
    pub fn latest(&self, root: &Path) -> Option<Report> {
        let root = Mask::new(&self.places.home).text(&root.to_string_lossy());
        self.list().iter().filter_map(|it| self.read(it).ok()).find(|report| report.facts.repository.root == root)
    }
}
