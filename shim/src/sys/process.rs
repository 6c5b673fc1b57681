//! Starting the backstop's keeper and its shell.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::panic::{self, AssertUnwindSafe};

use rustix::process::Pid;

use super::{SignalSet, checked};

/// Runs `child` in a copy of this process, which ends when it returns.
///
/// Any other thread must be waiting, with no lock held that `child` needs. The C library looks after its own.
pub(crate) fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the copy never returns into the caller's code.
    in_child(checked(unsafe { libc::fork() }.into())?, child)
}

/// As [`fork`], for a process with one thread. It waits until the child execs or ends, and keeps the descriptors that
/// the child opened meanwhile: an agent's sandbox may forbid passing them over a socket.
pub(crate) fn fork_sharing_descriptors(child: impl FnOnce()) -> io::Result<Pid> {
    let flags = libc::CLONE_FILES | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child has a copy of our memory, as after `fork`, and never returns into the caller's code.
    in_child(checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?, child)
}

fn in_child(forked: libc::c_long, child: impl FnOnce()) -> io::Result<Pid> {
    Pid::from_raw(forked as i32).map_or_else(
        || {
            let failed = panic::catch_unwind(AssertUnwindSafe(child)).is_err();
            // SAFETY: it does not return. The parent's buffers and destructors are the parent's.
            unsafe { libc::_exit(failed.into()) }
        },
        Ok,
    )
}

/// A descriptor that is readable while SIGCHLD is pending. The signal must be held.
pub(crate) fn child_signals() -> io::Result<OwnedFd> {
    let mut set = SignalSet::all();
    // SAFETY: the set is initialised, and the new descriptor is nobody else's.
    unsafe {
        libc::sigemptyset(&mut set.0);
        libc::sigaddset(&mut set.0, libc::SIGCHLD);
        let number = checked(libc::signalfd(-1, &set.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK).into())?;
        Ok(OwnedFd::from_raw_fd(number as RawFd))
    }
}

/// For a forked child, which never comes back to the owners of the others. The standard streams are left.
pub(crate) fn close_all_but(kept: &mut [RawFd]) {
    kept.sort_unstable();
    let mut first = 3;
    for end in kept.iter().copied().chain([RawFd::MAX]) {
        // SAFETY: no memory is involved, and nothing uses these descriptors again.
        if first < end && unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) } != 0 {
            // Older kernels and sandboxes lack that call.
            let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
            let open: Vec<RawFd> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
            for number in open.into_iter().filter(|number| (first..end).contains(number)) {
                // SAFETY: as above.
                unsafe { libc::close(number) };
            }
        }
        first = first.max(end.saturating_add(1));
    }
}
