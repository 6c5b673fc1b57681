//! Asking the kernel whether anyone has a file open for writing.

use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The libc crate does not name it for every target.
const F_SETSIG: libc::c_int = 10;

/// A lease to read is granted only if nobody has. `path` must be a plain file.
pub(crate) fn is_open_for_writing(path: &Path) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return false };
    // SAFETY: no memory is involved. A writer that comes before the file closes signals us, by default fatally.
    let leased = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGWINCH);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
    };
    super::checked(leased.into()).is_err_and(|error| error.raw_os_error() == Some(libc::EAGAIN))
}
