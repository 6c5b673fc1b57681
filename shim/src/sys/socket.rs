//! What rustix lacks for acting on a program's socket.

use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::Errno;

use super::checked;

fn result(returned: libc::c_int) -> Result<(), Errno> {
    checked(returned.into()).map(drop).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::INVAL))
}

/// `address` is a `sockaddr` as a program gave it.
pub(crate) fn connect(socket: BorrowedFd<'_>, address: &[u8]) -> Result<(), Errno> {
    // SAFETY: the kernel copies that many bytes, whatever their alignment.
    result(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t) })
}

/// From now on only this machine can reach it. An unprivileged program cannot undo that.
pub(crate) fn keep_to_loopback(socket: BorrowedFd<'_>) -> Result<(), Errno> {
    // SAFETY: the name has two bytes.
    result(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr().cast(), 2)
    })
}
