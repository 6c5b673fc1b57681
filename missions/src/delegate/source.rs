//! From an allowlist to a projection. This is the only place where a worker's files are read from the disk.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use groundstop_agents::codex::Home;
use groundstop_evidence::{Mask, Places};
use groundstop_policies::{PathSet, Policy};
use groundstop_preflight::may_be_secret;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::Request;
use super::projection::{Projected, Projection};
use crate::audit::blind::sha256;
use crate::audit::screen::Screen;
use crate::rules::Tree;
use crate::verify::git::{Repository, Scan};
use crate::verify::material::MAX_SECRET_FILES;

const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_LEFT_OUT: usize = 20;

/// It needs no variable, so it can be handed to a process in the caller's sandbox.
#[derive(Serialize, Deserialize)]
pub struct Selection {
    root: PathBuf,
    cwd: PathBuf,
    home: PathBuf,
    config_dir: PathBuf,
    /// The guard's folders, and the agent's.
    closed: Vec<PathBuf>,
    entries: Vec<String>,
    asserted: Vec<String>,
}

impl Selection {
    pub fn new(places: &Places, codex: &Home, root: &Path, cwd: &Path, request: &Request) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let root = real(root);
        let mut closed = vec![real(&places.config_dir), real(&places.state_dir)];
        // Codex keeps worktrees in its folder.
        closed.extend(Some(real(codex.path())).filter(|folder| !root.starts_with(folder) || root == *folder));
        Self {
            root,
            cwd: real(cwd),
            home: real(&places.home),
            config_dir: places.config_dir.clone(),
            closed,
            entries: request.files.clone(),
            asserted: request.assertions.iter().map(|assertion| assertion.path.clone()).collect(),
        }
    }

    /// A file that is named and cannot be given is an error. One that a folder or a pattern covers is left out.
    pub fn project(&self) -> Result<Projection, String> {
        let policy = Policy::load(&self.config_dir, &self.root).map_err(|error| error.to_string())?;
        let (mut named, mut covered, tracked) = (BTreeSet::new(), BTreeSet::new(), OnceCell::new());
        for entry in &self.entries {
            let (path, is_file) = self.place(entry)?;
            if is_file {
                named.insert(path);
                continue;
            }
            let all = match tracked.get_or_init(|| self.unignored()).as_ref()? {
                Some(all) => all,
                None => &self.unversioned(&path)?,
            };
            let wanted = PathSet::of([path]);
            let mut found = all.iter().filter(|file| wanted.contains(file)).peekable();
            found.peek().ok_or_else(|| format!("`{entry}` covers no file, or only ignored ones"))?;
            covered.extend(found.take(MAX_FILES + 1).cloned());
        }
        covered.extend(named.iter().cloned());
        if covered.len() > MAX_FILES {
            return Err(format!("a worker can be given {MAX_FILES} files at most"));
        }
        let (mut projection, mut bytes) = (Projection::default(), 0);
        let screen = self.screen(&policy);
        for path in covered {
            match self.read(&policy, &screen, &path) {
                Ok(file) => {
                    bytes += file.text.len();
                    projection.files.insert(path, file);
                }
                Err(cause) if named.contains(&path) => return Err(format!("`{path}` cannot be given: {cause}")),
                Err(cause) => projection.left_out.push(format!("{path}: {cause}")),
            }
            if bytes > MAX_TOTAL_BYTES {
                return Err(format!("a worker can be given {} MiB at most", MAX_TOTAL_BYTES >> 20));
            }
        }
        if let Some(more @ 1..) = projection.left_out.len().checked_sub(MAX_LEFT_OUT) {
            projection.left_out.splice(MAX_LEFT_OUT.., [format!("and {more} more")]).for_each(drop);
        }
        if projection.files.is_empty() {
            return Err(format!("none of the files can be given: {}", projection.left_out.join("; ")));
        }
        projection.asserted =
            self.asserted.iter().map(|path| Ok(self.place(path)?.0)).collect::<Result<_, String>>()?;
        Ok(projection)
    }

    /// Where `entry` really is, from the top of the workspace, and whether it is a single file.
    fn place(&self, entry: &str) -> Result<(String, bool), String> {
        let is_pattern = entry.contains(['*', '?']) && !self.cwd.join(entry).exists();
        let plain = entry.find(['*', '?']).filter(|_| is_pattern);
        let (start, rest) =
            entry.split_at(plain.map_or(entry.len(), |at| entry[..at].rfind('/').map_or(0, |it| it + 1)));
        let real = self.cwd.join(start).canonicalize().map_err(|error| format!("`{entry}` cannot be read: {error}"))?;
        let inside = real.strip_prefix(&self.root).map_err(|_| format!("`{entry}` is outside the workspace"))?;
        let inside = inside.to_str().ok_or_else(|| format!("`{entry}` leads to a name that is not UTF-8"))?;
        let is_file = !is_pattern && !real.is_dir();
        Ok((if is_file { inside.to_owned() } else { format!("./{inside}/{rest}") }, is_file))
    }

    /// The files that git does not ignore, or `None` outside a repository.
    fn unignored(&self) -> Result<Option<Vec<String>>, String> {
        // A sandbox leaves an empty `.git` folder as a mount point.
        if !self.root.join(".git").is_file() && !self.root.join(".git/HEAD").exists() {
            return Ok(None);
        }
        let repository = Repository::open(&self.root).map_err(|error| error.to_string())?;
        let scan = Scan::new(&repository, None).map_err(|error| error.to_string())?;
        Ok(Some(scan.files.iter().filter(|(_, file)| !file.is_ignored).map(|(path, _)| path.clone()).collect()))
    }

    /// The files that `pattern` may cover, without what tools have built or installed.
    fn unversioned(&self, pattern: &str) -> Result<Vec<String>, String> {
        let names = pattern.split('/').take_while(|name| !name.contains(['*', '?']) && *name != "..");
        let folder: String = names.filter(|name| !["", "."].contains(name)).map(|name| format!("{name}/")).collect();
        let tree = Tree::read(&self.root.join(&folder));
        if !tree.is_whole {
            return Err(format!("`./{folder}` has too many entries to list; name smaller folders"));
        }
        Ok(tree.files().map(|file| format!("{folder}{file}")).collect())
    }

    /// Knows the values in the workspace's secret files, which may have been copied into others.
    fn screen(&self, policy: &Policy) -> Screen {
        let tree = Tree::read(&self.root);
        let mut secret: Vec<_> = tree.files().filter(|path| may_be_secret(policy, Path::new(path))).collect();
        secret.sort_by_key(|path| path.matches('/').count());
        let real =
            secret.into_iter().take(MAX_SECRET_FILES).filter_map(|path| self.root.join(path).canonicalize().ok());
        let texts = real.filter_map(|path| String::from_utf8(bytes_of(Path::new("/"), path.to_str()?).ok()?).ok());
        Screen::new(Mask::new(&self.home), &texts.filter(|text| !text.contains('\0')).collect::<Vec<_>>())
    }

    fn read(&self, policy: &Policy, screen: &Screen, path: &str) -> Result<Projected, String> {
        let whole = self.root.join(path);
        let in_home = whole.strip_prefix(&self.home).ok().map(|rest| format!("~/{}", rest.display()));
        let names = [path.to_owned(), whole.display().to_string()].into_iter().chain(in_home).collect::<Vec<_>>();
        let is_in = |places: PathSet| names.iter().any(|name| places.contains(name));
        if may_be_secret(policy, Path::new(path)) || is_in(PathSet::of(&*policy.paths.credentials)) {
            return Err("it may hold secrets".to_owned());
        } else if is_in(PathSet::of(&*policy.paths.guard)) || self.closed.iter().any(|it| whole.starts_with(it)) {
            return Err("it is the guard's or the agent's own".to_owned());
        } else if path.split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
            return Err("it is git's own".to_owned());
        }
        let bytes = bytes_of(&self.root, path)?;
        if bytes.contains(&0) {
            return Err("it is not UTF-8 text".to_owned());
        }
        let source = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let text = screen.without_secrets(&source);
        // A secret that spans lines would also move those below it.
        if source.contains("PRIVATE KEY-----") || text.lines().count() != source.lines().count() {
            return Err("it holds a key".to_owned());
        }
        Ok(Projected { sha256: sha256(&bytes), text })
    }
}

/// Of a regular file that no link leads to. `root` is a real path.
pub(super) fn bytes_of(root: &Path, path: &str) -> Result<Vec<u8>, String> {
    let whole = root.join(path);
    if whole.canonicalize().map_err(|error| error.to_string())? != whole {
        return Err("it is a link".to_owned());
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(&whole, flags, Mode::empty()).map_err(|error| error.to_string())?);
    if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Err("it is not a regular file".to_owned());
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(bytes)
}
