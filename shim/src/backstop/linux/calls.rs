//! The system calls that are trapped, and what their arguments mean.

use libc::{AT_FDCWD, c_long};
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags};

use super::program::Program;
use crate::sys::landlock::OWN_CALL;
use crate::sys::seccomp::Trapped;

/// A shim inside the command speaks to the keeper by truncating this, which no process can have open.
pub(super) const MESSAGE_DESCRIPTOR: i32 = -0x6773;

#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    AnyBit {
        arg: u32,
        bits: u32,
    },
    Unless {
        arg: u32,
        value: u32,
    },
    /// It fails as on a kernel without it.
    Absent,
}

const OPEN_BITS: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

pub(super) const TRAPS: &[(c_long, When)] = &[
    (libc::SYS_openat, When::AnyBit { arg: 2, bits: OPEN_BITS }),
    (libc::SYS_openat2, When::Always),
    (libc::SYS_unlinkat, When::Always),
    (RENAMEAT, When::Always),
    (libc::SYS_renameat2, When::Always),
    (libc::SYS_linkat, When::Always),
    (libc::SYS_mkdirat, When::Always),
    (libc::SYS_symlinkat, When::Always),
    (libc::SYS_mknodat, When::Always),
    (libc::SYS_truncate, When::Always),
    (libc::SYS_ftruncate, When::Always),
    (libc::SYS_fallocate, When::AnyBit { arg: 1, bits: !(libc::FALLOC_FL_KEEP_SIZE as u32) }),
    // Reading a file is not trapped here. Saved files and keys are safe because their names cannot be listed.
    (libc::SYS_getdents64, When::Always),
    (libc::SYS_mount, When::Always),
    (libc::SYS_landlock_restrict_self, When::Unless { arg: 2, value: OWN_CALL }),
    // Its operations would pass the filter. Programs fall back on ordinary calls.
    (libc::SYS_io_uring_setup, When::Absent),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, When::AnyBit { arg: 1, bits: OPEN_BITS }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_getdents, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, When::Always),
];
/// Within `groundstop run` these are trapped too: reading, changing a file's mode or times, and the network.
pub(super) const RUN_TRAPS: &[(c_long, When)] = &[
    (libc::SYS_openat, When::Always),
    (libc::SYS_fchmod, When::Always),
    (libc::SYS_fchmodat, When::Always),
    (FCHMODAT2, When::Always),
    (libc::SYS_utimensat, When::Always),
    (libc::SYS_socket, When::Always),
    (libc::SYS_connect, When::Always),
    (libc::SYS_listen, When::Always),
    (libc::SYS_sendto, When::Unless { arg: 5, value: 0 }),
    (libc::SYS_sendmsg, When::Always),
    (libc::SYS_sendmmsg, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, When::Always),
];
pub(super) const FCHMODAT2: c_long = 452;
/// The libc crate does not name it for every ARM64 target.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// A path in the caller's memory, and the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub folder: i32,
    pub address: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Call {
    Open {
        name: Name,
        flags: OFlags,
        mode: Mode,
    },
    Remove {
        name: Name,
        is_dir: bool,
    },
    Rename {
        from: Name,
        to: Name,
        flags: RenameFlags,
    },
    Link {
        from: Name,
        to: Name,
        flags: AtFlags,
    },
    /// A folder, a symbolic link or a special file.
    Make {
        name: Name,
        is_dir: bool,
    },
    Truncate {
        name: Name,
        length: u64,
    },
    TruncateOpen {
        descriptor: i32,
    },
    List {
        descriptor: i32,
    },
    Mount {
        at: Name,
    },
    /// The program is entering a Landlock sandbox of its own.
    Confine,
    Message {
        address: u64,
    },
}

impl Call {
    /// `None` for a call that the kernel will reject by itself.
    pub fn read(trapped: &Trapped, program: &Program) -> Option<Self> {
        let args = trapped.args;
        let at = |index: usize| Name { folder: args[index] as i32, address: args[index + 1] };
        let here = |index: usize| Name { folder: AT_FDCWD, address: args[index] };
        let open = |name, flags: u64, mode: u64| Self::Open {
            name,
            flags: OFlags::from_bits_retain(flags as u32),
            mode: Mode::from_bits_truncate(mode as u32),
        };
        Some(match trapped.number {
            libc::SYS_openat => open(at(0), args[2], args[3]),
            libc::SYS_openat2 => {
                let word = |index: u64| program.word(args[2].wrapping_add(8 * index));
                open(at(0), word(0).unwrap_or(libc::O_WRONLY as u64), word(1).unwrap_or(0))
            }
            libc::SYS_unlinkat => Self::Remove { name: at(0), is_dir: args[2] as i32 & libc::AT_REMOVEDIR != 0 },
            RENAMEAT => Self::Rename { from: at(0), to: at(2), flags: RenameFlags::empty() },
            libc::SYS_renameat2 => {
                Self::Rename { from: at(0), to: at(2), flags: RenameFlags::from_bits(args[4] as u32)? }
            }
            libc::SYS_linkat => Self::Link { from: at(0), to: at(2), flags: AtFlags::from_bits_retain(args[4] as u32) },
            libc::SYS_mkdirat => Self::Make { name: at(0), is_dir: true },
            libc::SYS_symlinkat => Self::Make { name: at(1), is_dir: false },
            libc::SYS_mknodat => Self::Make { name: at(0), is_dir: false },
            libc::SYS_truncate => Self::Truncate { name: here(0), length: args[1] },
            libc::SYS_ftruncate if args[0] as i32 == MESSAGE_DESCRIPTOR => Self::Message { address: args[1] },
            libc::SYS_ftruncate | libc::SYS_fallocate => Self::TruncateOpen { descriptor: args[0] as i32 },
            libc::SYS_getdents64 => Self::List { descriptor: args[0] as i32 },
            libc::SYS_mount => Self::Mount { at: here(1) },
            libc::SYS_landlock_restrict_self => Self::Confine,
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => open(here(0), args[1], args[2]),
                libc::SYS_getdents => Self::List { descriptor: args[0] as i32 },
                libc::SYS_creat => open(here(0), (libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC) as u64, args[1]),
                libc::SYS_unlink | libc::SYS_rmdir => Self::Remove { name: here(0), is_dir: older == libc::SYS_rmdir },
                libc::SYS_rename => Self::Rename { from: here(0), to: here(1), flags: RenameFlags::empty() },
                libc::SYS_link => Self::Link { from: here(0), to: here(1), flags: AtFlags::empty() },
                libc::SYS_mkdir | libc::SYS_mknod => Self::Make { name: here(0), is_dir: older == libc::SYS_mkdir },
                libc::SYS_symlink => Self::Make { name: here(1), is_dir: false },
                _ => return None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        })
    }

    /// Whether it could lose something, wherever it lands.
    pub fn is_destructive(&self) -> bool {
        match self {
            Self::Open { flags, .. } => flags.contains(OFlags::TRUNC) && !flags.contains(OFlags::EXCL),
            Self::Remove { is_dir, .. } => !is_dir,
            Self::Rename { .. } | Self::Truncate { .. } => true,
            _ => false,
        }
    }
}
