//! The real mount points, which a recursive delete goes straight through.

use std::path::PathBuf;

use crate::syntax::unescape;

#[derive(Debug)]
pub struct Mount {
    pub at: PathBuf,
    /// The folder of its file system that is shown there.
    pub root: PathBuf,
    /// Its content goes at the next boot anyway.
    pub in_memory: bool,
}

/// Empty where the system does not list them in `/proc`.
pub fn real_mounts() -> Vec<Mount> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mount = |line: &str| {
        let mut fields = line.split(' ').skip(3).map(|field| PathBuf::from(unescape(field)));
        Some(Mount { root: fields.next()?, at: fields.next()?, in_memory: line.contains(" - tmpfs ") })
    };
    String::from_utf8_lossy(&table).lines().filter_map(mount).collect()
}
