//! A mount namespace for an agent's process.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount_change, move_mount, open_tree};
use rustix::process::{getegid, geteuid};

use super::checked;

/// Gives `command` mounts of its own, in which the first file of each pair stands at the second, even if that is a link.
pub fn cover_files(command: &mut Command, covers: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let text = |path: &PathBuf| CString::new(path.as_os_str().as_bytes());
    let covers = covers.iter().map(|(cover, at)| Ok((text(cover)?, text(at)?))).collect::<io::Result<Vec<_>>>()?;
    let [users, groups] = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
    let in_child = move || {
        // Root needs no user namespace, and in one would lose its rights to others' files.
        if unshare(libc::CLONE_NEWNS).is_err() {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &users)?;
            write(c"/proc/self/gid_map", &groups)?;
        }
        mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        for (cover, at) in &covers {
            let cover = open_tree(CWD, &**cover, OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
            move_mount(&cover, c"", CWD, &**at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}

fn unshare(flags: libc::c_int) -> io::Result<()> {
    // SAFETY: no memory is involved, and descriptors stay shared as they were.
    checked(unsafe { libc::unshare(flags) }.into()).map(drop)
}

fn write(file: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
    Ok(())
}
