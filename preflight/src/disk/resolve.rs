//! Paths, resolved as the kernel resolves them.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Disk, Kind};
use crate::file_name;

/// Linux gives up after this many.
const MAX_LINKS: usize = 40;
/// These lead to whatever the process that opens them has open, which is not what we have.
const PER_PROCESS: [&str; 5] = ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self"];

impl Disk {
    /// What `text` names from the resolved folder `cwd`. A final link is followed if `follow` is set or a slash
    /// comes after it. The part that does not exist is taken as written. `None` for a loop of links or an empty path.
    pub fn resolve(&self, cwd: &Path, text: &str, follow: bool) -> Option<PathBuf> {
        if text.is_empty() {
            return None;
        }
        let mut resolved = if text.starts_with('/') { PathBuf::from("/") } else { cwd.to_owned() };
        let mut pending: Vec<_> = text.rsplit('/').map(Cow::Borrowed).collect();
        let (mut links, mut missing) = (0, 0usize);
        while let Some(name) = pending.pop() {
            match &*name {
                "" | "." => continue,
                ".." => {
                    resolved.pop();
                    missing = missing.saturating_sub(1);
                    continue;
                }
                "cwd" | "root" if resolved == Path::new("/proc/self") => {
                    resolved = if name == "cwd" { cwd.to_owned() } else { PathBuf::from("/") };
                    missing = 0;
                    continue;
                }
                _ => match file_name::as_path(&name) {
                    // A real name may hold the very characters that stand for bytes.
                    Cow::Owned(bytes) if self.entry(&resolved.join(&*name)).is_none() => resolved.push(bytes),
                    _ => resolved.push(&*name),
                },
            }
            if pending.is_empty() && !follow {
                break;
            }
            let is_per_process = |path: &&str| path.ends_with(&*name) && resolved == Path::new(path);
            let is_ours = missing == 0 && !PER_PROCESS.iter().any(is_per_process);
            match is_ours.then(|| self.entry(&resolved)).flatten() {
                None => missing += 1,
                Some(entry) if entry.kind == Kind::Link => {
                    links += 1;
                    let target = self.link_target(&resolved).filter(|_| links <= MAX_LINKS)?;
                    resolved.pop();
                    if target.starts_with('/') {
                        resolved = PathBuf::from("/");
                    }
                    pending.extend(target.rsplit('/').map(|name| Cow::Owned(name.to_owned())));
                }
                Some(_) => {}
            }
        }
        Some(resolved)
    }

    pub fn link_target(&self, link: &Path) -> Option<String> {
        let entry = self.entry(link).filter(|entry| entry.kind == Kind::Link)?;
        match entry.written {
            Some(target) => Some(target.to_string()),
            None => Some(file_name::as_text(fs::read_link(entry.origin.path()?).ok()?)),
        }
    }
}
