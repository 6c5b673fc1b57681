//! The program that made a call, seen from outside: its memory, and what its paths lead to.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use groundstop_preflight::{Actor, Launch};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::calls::Name;
use super::numbering::{Numbering, Status};
use crate::sys::seccomp::{self, Trapped};

const PATH_MAX: usize = 4096;
const PAGE: u64 = 4096;
/// Enough for most paths.
const FIRST_READ: u64 = 256;
/// Linux gives up after this many.
const MAX_LINKS: usize = 40;

pub(super) struct Program {
    /// The id of the call in which it waits.
    pub call: u64,
    thread: u32,
    numbering: Rc<Numbering>,
    listed: OnceCell<Option<u32>>,
    /// It may have mounts of its own, so that a path need not mean to it what it means to us.
    may_have_mounts: bool,
    executable: OnceCell<PathBuf>,
}

/// Why a call's path is not known.
pub(super) enum Unknown {
    /// It leads nowhere, or to something that only this program can see. The kernel will deal with it.
    Nowhere,
    /// The program's memory or folders are closed to us.
    Hidden,
}

impl From<io::Error> for Unknown {
    fn from(error: io::Error) -> Self {
        // A path may be too long for us only because the program starts it from a deep folder.
        let is_hidden = matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename);
        if is_hidden { Self::Hidden } else { Self::Nowhere }
    }
}

pub(super) enum Target {
    /// Absolute, with no link before its last name.
    Path(PathBuf),
    /// Something that a process has open, as its link in `/proc`, and its path if it still has one.
    Open { link: PathBuf, path: Option<PathBuf> },
}

impl Actor for Program {
    fn folder(&self) -> Option<PathBuf> {
        fs::read_link(self.entry(format_args!("cwd"))).ok()
    }

    fn name(&self) -> &str {
        let name = self.executable().file_name().and_then(OsStr::to_str).unwrap_or_default();
        name.strip_suffix(" (deleted)").unwrap_or(name)
    }

    fn key(&self) -> Option<u64> {
        key_of(self.listed()?)
    }

    fn lineage(&self) -> Vec<Launch> {
        let (keeper, status) = (self.numbering.own_listed(), self.listed().and_then(Status::of));
        let processes = status.iter().flat_map(Status::lineage).take_while(|&process| Some(process) != keeper);
        processes.map_while(launch_of).collect()
    }
}

/// A process id is used again, but not the inode number of its folder.
fn key_of(listed: u32) -> Option<u64> {
    fs::metadata(format!("/proc/{listed}")).ok().map(|folder| folder.ino())
}

fn launch_of(listed: u32) -> Option<Launch> {
    let strings = |name: &str| {
        let bytes = fs::read(format!("/proc/{listed}/{name}")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect::<Vec<_>>()
    };
    let git_variables = strings("environ").into_iter().filter(|variable| variable.starts_with("GIT_")).collect();
    let folder = fs::read_link(format!("/proc/{listed}/cwd")).ok();
    Some(Launch { key: key_of(listed)?, words: strings("cmdline"), folder, git_variables })
}

impl Program {
    pub fn new(call: &Trapped, numbering: Rc<Numbering>, may_have_mounts: bool) -> Self {
        let (listed, executable) = (OnceCell::new(), OnceCell::new());
        Self { call: call.id, thread: call.thread, numbering, listed, may_have_mounts, executable }
    }

    /// Its number in `/proc`.
    pub fn listed(&self) -> Option<u32> {
        *self.listed.get_or_init(|| self.numbering.listed(self.thread))
    }

    pub fn entry(&self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.listed().unwrap_or(0)).into()
    }

    /// Its short name, if it has made itself unreadable.
    pub fn executable(&self) -> &Path {
        let short_name = || fs::read_to_string(self.entry("comm")).unwrap_or_default().trim_end().into();
        self.executable.get_or_init(|| fs::read_link(self.entry("exe")).unwrap_or_else(|_| short_name()))
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match seccomp::read_memory(self.thread, address, buffer) {
            // Agents' sandboxes forbid that call.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS)) => {
                self.listed().ok_or(ErrorKind::PermissionDenied)?;
                File::open(self.entry("mem"))?.read_at(buffer, address)
            }
            read => read,
        }
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.read(address, &mut bytes).ok()? == bytes.len()).then(|| u64::from_ne_bytes(bytes))
    }

    /// The C string at `address`.
    pub fn text(&self, address: u64, limit: usize) -> Result<Vec<u8>, Unknown> {
        let mut text = Vec::new();
        while text.len() < limit {
            let (start, at) = (text.len(), address.wrapping_add(text.len() as u64));
            // The next page may not be there.
            let room = (PAGE - at % PAGE).min(if start == 0 { FIRST_READ } else { PAGE });
            text.resize(start + room as usize, 0);
            let count = self.read(at, &mut text[start..])?;
            if let Some(end) = text[start..start + count].iter().position(|&byte| byte == 0) {
                text.truncate(start + end);
                return Ok(text);
            }
            if count < room as usize {
                break;
            }
        }
        Err(Unknown::Nowhere)
    }

    pub fn spelling(&self, name: Name) -> Result<PathBuf, Unknown> {
        Ok(OsString::from_vec(self.text(name.address, PATH_MAX)?).into())
    }

    /// What `name` itself is, without following a last link.
    pub fn locate(&self, name: Name) -> Result<PathBuf, Unknown> {
        let spelt = self.spelling(name)?;
        let last = spelt.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').find(|name| !name.is_empty());
        match self.resolve(name.folder, &spelt, false)? {
            Target::Path(path) if !matches!(last, Some(b"." | b"..") | None) => Ok(path),
            _ => Err(Unknown::Nowhere),
        }
    }

    /// Where the kernel will take `spelt`, from the program's descriptor `folder`.
    pub fn resolve(&self, folder: i32, spelt: &Path, follow: bool) -> Result<Target, Unknown> {
        if spelt.as_os_str().is_empty() {
            return Err(Unknown::Nowhere);
        }
        self.listed().ok_or(Unknown::Hidden)?;
        let start = fs::read_link(match folder {
            _ if spelt.has_root() => self.entry("root"),
            libc::AT_FDCWD => self.entry("cwd"),
            _ => self.entry(format_args!("fd/{folder}")),
        })?;
        if !start.has_root() {
            return Err(Unknown::Nowhere);
        }
        let target = match join_plainly(&start, spelt) {
            Some(path) if !(follow && path.is_symlink()) => Target::Path(path),
            _ => self.walk(start, spelt, follow)?,
        };
        match &target {
            Target::Path(path) if path.as_os_str().len() >= PATH_MAX => Err(Unknown::Hidden),
            Target::Path(path) if self.may_have_mounts && !self.sees_the_same(path) => Err(Unknown::Nowhere),
            _ => Ok(target),
        }
    }

    fn walk(&self, mut at: PathBuf, spelt: &Path, follow: bool) -> Result<Target, Unknown> {
        let names =
            |path: &Path| path.iter().rev().filter(|name| *name != "/").map(OsStr::to_owned).collect::<Vec<_>>();
        let root = fs::read_link(self.entry("root"))?;
        let (mut pending, mut links) = (names(spelt), 0);
        while let Some(name) = pending.pop() {
            match name.as_bytes() {
                b"." => continue,
                b".." if at == root => continue,
                b".." => drop(at.pop()),
                b"self" | b"thread-self" if at == Path::new("/proc") => at.push(self.listed().unwrap_or(0).to_string()),
                _ => at.push(name),
            }
            let is_last = pending.is_empty();
            if is_last && !follow {
                break;
            }
            let target = match fs::read_link(&at) {
                Ok(target) if links < MAX_LINKS => target,
                Err(error) if is_last || error.kind() == ErrorKind::InvalidInput => continue,
                _ => return Err(Unknown::Nowhere),
            };
            links += 1;
            if at.starts_with("/proc") && is_last && at.parent().is_some_and(|folder| folder.ends_with("fd")) {
                let is_named = target.has_root() && fs::metadata(&at).is_ok_and(|file| file.nlink() > 0);
                return Ok(Target::Open { link: at, path: is_named.then_some(target) });
            }
            at = match target.has_root() {
                // These links are given from our own root.
                true if at.starts_with("/proc") => "/".into(),
                true => root.clone(),
                false => at.parent().unwrap_or(&at).to_owned(),
            };
            pending.extend(names(&target));
        }
        Ok(Target::Path(at))
    }

    /// Whether the folder that holds `path` is the same one to the program and to us.
    fn sees_the_same(&self, path: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
        let (root, folder) = (self.entry("root"), path.parent().unwrap_or(path));
        let inside = fs::read_link(&root).ok().and_then(|prefix| folder.strip_prefix(prefix).ok());
        inside.is_none_or(|inside| identity(&root.join(inside)) == identity(folder))
    }
}

/// The whole path, if no folder on the way to it is a link.
fn join_plainly(start: &Path, spelt: &Path) -> Option<PathBuf> {
    let (mut path, mut depth) = (start.to_owned(), 0);
    for part in spelt.components() {
        match part {
            Component::Normal(name) => {
                path.push(name);
                depth += 1;
            }
            Component::ParentDir => return None,
            _ => {}
        }
    }
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    (depth <= 1 || openat2(CWD, path.parent()?, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).is_ok())
        .then_some(path)
}
