//! Landlock's three system calls.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use super::checked;

pub(crate) const WRITE_FILE: u64 = 1 << 1;
pub(crate) const REMOVE_DIR: u64 = 1 << 4;
pub(crate) const REMOVE_FILE: u64 = 1 << 5;
/// From version 2.
pub(crate) const REFER: u64 = 1 << 13;
/// From version 3.
pub(crate) const TRUNCATE: u64 = 1 << 14;
/// In an argument that the kernel ignores, this lets our own call past our own filter.
pub(crate) const OWN_CALL: u32 = 0x6773_746f;

const ASK_VERSION: u32 = 1;
const PATH_BENEATH: u32 = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed: u64,
    place: RawFd,
}

pub(crate) fn version() -> io::Result<u32> {
    // SAFETY: with this flag, the kernel reads no memory.
    checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) })
        .map(|it| it as u32)
}

pub(crate) struct Ruleset(OwnedFd);

impl Ruleset {
    /// It denies the rights in `handled` wherever they are not allowed.
    pub(crate) fn new(handled: u64) -> io::Result<Self> {
        // SAFETY: the attributes' first field is this one, and the new descriptor is nobody else's.
        unsafe {
            let number = checked(libc::syscall(libc::SYS_landlock_create_ruleset, &handled, size_of::<u64>(), 0))?;
            Ok(Self(OwnedFd::from_raw_fd(number as RawFd)))
        }
    }

    pub(crate) fn allow(&self, place: BorrowedFd<'_>, allowed: u64) -> io::Result<()> {
        let rule = PathBeneath { allowed, place: place.as_raw_fd() };
        // SAFETY: the rule is of the type that is named.
        checked(unsafe { libc::syscall(libc::SYS_landlock_add_rule, self.0.as_raw_fd(), PATH_BENEATH, &rule, 0) })
            .map(drop)
    }

    /// Confines the calling thread and all that it starts.
    pub(crate) fn enforce(&self) -> io::Result<()> {
        // SAFETY: no memory is involved.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0, OWN_CALL) }).map(drop)
    }
}
