//! Carries out a plan. Each step is one rename or removal, and what it displaces is saved first.

use std::fs::{self, DirBuilder, File, FileTimes, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::journal::MAX_HASHED_BYTES;
use super::plan::{Act, Content, Plan, Step};
use super::{Need, Saves};
use crate::error::{At, Error, if_present};

/// Always the same, so that an undo which is run again removes what a killed one left.
pub(super) const DRAFT: &str = ".groundstop-undo";
const OWNER: u32 = 0o700;

impl Saves {
    /// `self` is the undo's own journal, by which it can be undone in turn, whole or from half-way.
    pub fn carry_out(&mut self, plan: &Plan) -> Result<(), Error> {
        let contents = plan.steps.iter().filter_map(|step| match &step.act {
            Act::Restore(content) => content.fingerprint(),
            _ => None,
        });
        self.will_leave(contents.collect())?;
        let (mut direct, mut closed_folders) = (Path::new(""), Vec::new());
        for Step { path, act, .. } in &plan.steps {
            let parent = path.parent().unwrap_or(path);
            if parent != direct && parent.ancestors().any(Path::is_symlink) {
                return Err(Error::Unreadable { path: path.clone(), cause: "a link is now in its path".to_owned() });
            }
            direct = parent;
            self.prepare(&match act {
                Act::MoveBack { from } => Need::Move { from: from.as_path().into(), to: path.as_path().into() },
                _ => Need::Removal(path.as_path().into()),
            })?;
            match act {
                Act::Restore(content) => restore(path, content)?,
                Act::Remove => fs::remove_file(path).at(path)?,
                Act::RemoveFolder => {
                    remove_draft(path)?;
                    fs::remove_dir(path).at(path)?;
                }
                Act::MakeFolder { mode } => {
                    make_folder(path, *mode).at(path)?;
                    let closed = mode.filter(|mode| mode & OWNER != OWNER);
                    closed_folders.extend(closed.map(|mode| File::open(path).map(|folder| (folder, mode)).at(path)));
                }
                Act::MoveBack { from } => move_back(from, path).at(from)?,
            }
        }
        for closed in closed_folders {
            let (folder, mode) = closed?;
            folder.set_permissions(Permissions::from_mode(mode)).ok();
        }
        Ok(())
    }
}

fn remove_draft(folder: &Path) -> Result<PathBuf, Error> {
    let draft = folder.join(DRAFT);
    if_present(fs::remove_file(&draft).at(&draft))?;
    Ok(draft)
}

fn restore(path: &Path, content: &Content) -> Result<(), Error> {
    let draft = remove_draft(path.parent().unwrap_or(path))?;
    let made = match content {
        Content::File { kept, mode } => copy(open_kept(kept).at(kept)?, &draft, *mode, path.exists()),
        Content::Link { target } => symlink(target, &draft),
    };
    made.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft))).at(path)
}

/// What was saved as a link has the file's own mode, which may not let even its owner read it.
fn open_kept(kept: &Path) -> io::Result<File> {
    match File::open(kept) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let closed = fs::metadata(kept)?.permissions();
            fs::set_permissions(kept, Permissions::from_mode(closed.mode() | 0o400))?;
            let opened = File::open(kept);
            fs::set_permissions(kept, closed).and(opened)
        }
        opened => opened,
    }
}

fn copy(mut source: File, draft: &Path, mode: u32, replaces: bool) -> io::Result<()> {
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
    let bytes = io::copy(&mut source, &mut copy)?;
    // A source file with its old time would pass for one that the last build has seen.
    if !replaces || bytes > MAX_HASHED_BYTES {
        copy.set_times(FileTimes::new().set_modified(source.metadata()?.modified()?))?;
    }
    copy.set_permissions(Permissions::from_mode(mode))
}

/// It stays open to its owner until all that belongs in it is there.
fn make_folder(path: &Path, mode: Option<u32>) -> io::Result<()> {
    match DirBuilder::new().mode(mode.map_or(0o777, |_| OWNER)).create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists || path.is_symlink() => Err(error),
        _ => mode.map_or(Ok(()), |mode| fs::set_permissions(path, Permissions::from_mode(mode | OWNER))),
    }
}

fn move_back(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_ok() {
        return Err(io::Error::other(format!("something has appeared at {}", to.display())));
    }
    match fs::rename(from, to) {
        // `mv` keeps modes, times and links, and removes nothing until all is copied.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let moved = Command::new("mv").arg("--").args([from, to]).output()?;
            let complaint = || io::Error::other(String::from_utf8_lossy(&moved.stderr).trim_end());
            moved.status.success().then_some(()).ok_or_else(complaint)
        }
        renamed => renamed,
    }
}
