//! A seccomp filter that hands chosen system calls to a listener, and the listener's end of it.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, c_void, sock_filter};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities, set_no_new_privs};

/// A trapped thread and the listener take turns on one processor, which is ten times quicker. From Linux 6.6.
const SYNC_WAKE_UP: u64 = 1;

/// Puts the calling thread under `program`, and returns the listener, which closes on exec.
///
/// Only a thread with `CAP_SYS_ADMIN` can keep its right to gain privileges. Any other loses it.
pub(crate) fn install(program: &[sock_filter], keeps_privileges: bool) -> io::Result<RawFd> {
    let is_admin = || capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN));
    if !(keeps_privileges && is_admin()) {
        set_no_new_privs(true)?;
    }
    let length = u16::try_from(program.len()).map_err(|_| Errno::TOOBIG)?;
    let program = libc::sock_fprog { len: length, filter: program.as_ptr().cast_mut() };
    // Without the second flag, older kernels slow the program down against speculation, as for hostile code.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let attempt = |flags: libc::c_ulong| {
        // SAFETY: `program` points to `length` instructions, which the kernel only reads.
        super::checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
    };
    // From Linux 5.19, a signal cannot interrupt a call that the listener has taken up.
    match attempt(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => attempt(flags),
        installed => installed,
    }
    .map(|listener| listener as RawFd)
}

/// A call that waits for its answer.
#[derive(Clone, Copy)]
pub(crate) struct Trapped {
    pub(crate) id: u64,
    pub(crate) thread: u32,
    pub(crate) number: c_long,
    pub(crate) args: [u64; 6],
}

pub(crate) enum Answer {
    /// The kernel carries the call out.
    Continue,
    /// It has been done in the caller's place, or has failed.
    Result(Result<(), Errno>),
    Descriptor {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

pub(crate) struct Listener(OwnedFd);

impl Listener {
    /// `number` is what [`install`] returned, in this process or one that shares its descriptors.
    pub(crate) fn adopt(number: RawFd) -> Self {
        // SAFETY: nothing else owns the descriptor, and the request takes its argument by value.
        unsafe {
            libc::ioctl(number, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP);
            Self(OwnedFd::from_raw_fd(number))
        }
    }

    /// # Safety
    /// `argument` must be of the type that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<c_long> {
        // SAFETY: the caller's promise.
        super::checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) }.into())
    }

    /// Fails if the caller has been interrupted or killed since the listener became readable.
    pub(crate) fn receive(&self) -> io::Result<Trapped> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request takes a zeroed `seccomp_notif`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }?;
        Ok(Trapped { id: call.id, thread: call.pid, number: call.data.nr.into(), args: call.data.args })
    }

    /// Whether the caller still waits, so that what was read under its thread id was its own.
    pub(crate) fn is_waiting(&self, mut id: u64) -> bool {
        // SAFETY: the request takes a `u64`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    /// A caller that has gone needs no answer, so this cannot fail.
    pub(crate) fn answer(&self, id: u64, answer: Answer) {
        let (result, flags) = match answer {
            Answer::Continue => (Ok(0), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Result(result) => (result.map(|()| 0), 0),
            Answer::Descriptor { file, closes_on_exec } => {
                let newfd_flags = if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 };
                let srcfd = file.as_raw_fd().cast_unsigned();
                let mut gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
                // SAFETY: the request takes a `seccomp_notif_addfd`.
                let number = unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) };
                // Ours closes first: a program that is open for writing cannot be run.
                drop(file);
                (number.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::MFILE)), 0)
            }
        };
        let (val, error) = result.map_or_else(|error| (0, -error.raw_os_error()), |value| (value, 0));
        let mut response = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: the request takes a `seccomp_notif_resp`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }.ok();
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Reads another process's memory, and returns how many bytes it got.
pub(crate) fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only into `buffer`, and checks the other address itself.
    let read = unsafe { libc::process_vm_readv(thread.cast_signed(), &ours, 1, &theirs, 1, 0) };
    super::checked(read as c_long).map(|count| count as usize)
}

/// Calls `ftruncate` on a descriptor that cannot exist, for a listener to recognise. Returns whether one did.
pub(crate) fn call_listener(descriptor: RawFd, message: &std::ffi::CStr) -> bool {
    // SAFETY: the kernel takes the address for a length, and a listener only reads from it.
    unsafe { libc::syscall(libc::SYS_ftruncate, descriptor, message.as_ptr()) == 0 }
}
