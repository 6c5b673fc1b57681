//! The system calls that have no safe wrapper. This is the project's only module with `unsafe` code.
#![allow(unsafe_code, reason = "signals, confinement, and the time between fork and exec")]

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod landlock;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod lease;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod namespace;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod process;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod seccomp;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod socket;

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit};

/// Defines the C `main` of a binary that is `#![no_main]`, and hands `$run` the arguments.
///
/// Rust's own start-up ignores SIGPIPE and opens closed standard streams. A shell must inherit both as they were.
#[macro_export]
macro_rules! bare_main {
    ($run:path) => {
        #[allow(unsafe_code, reason = "the C entry point")]
        #[unsafe(no_mangle)]
        extern "C" fn main(count: std::ffi::c_int, values: *const *const std::ffi::c_char) -> std::ffi::c_int {
            // SAFETY: these are the arguments of the C `main`.
            $run(unsafe { $crate::sys::arguments(count, values) })
        }
    };
}

/// # Safety
/// `values` must point to `count` C strings.
pub unsafe fn arguments(count: c_int, values: *const *const c_char) -> Vec<OsString> {
    // SAFETY: the caller's promise.
    let argument = |index| unsafe { CStr::from_ptr(*values.add(index)) };
    (0..count as usize).map(|index| OsStr::from_bytes(argument(index).to_bytes()).to_owned()).collect()
}

fn checked(returned: libc::c_long) -> io::Result<libc::c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// Keeps our own files off closed standard streams. The placeholders close on exec, so a shell finds them closed.
pub(crate) fn reserve_standard_streams() {
    let mut streams = [0, 1, 2].map(|fd| libc::pollfd { fd, events: 0, revents: 0 });
    // SAFETY: the array has three elements, and the path is a C string. `open` takes the lowest free number.
    unsafe {
        libc::poll(streams.as_mut_ptr(), 3, 0);
        for _ in streams.iter().filter(|stream| stream.revents & libc::POLLNVAL != 0) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        }
    }
}

#[derive(Clone, Copy)]
struct SignalSet(libc::sigset_t);

impl SignalSet {
    fn all() -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `sigfillset` initialises the set.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            Self(set.assume_init())
        }
    }

    fn without(mut self, signal: c_int) -> Self {
        // SAFETY: the set is initialised.
        unsafe { libc::sigdelset(&mut self.0, signal) };
        self
    }

    /// Makes these the calling thread's blocked signals, and returns the ones that were.
    fn block(mut self) -> Self {
        let wanted = self.0;
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &wanted, &mut self.0) };
        self
    }
}

/// Sets `signal` to be ignored or to act by default, and returns whether it was ignored.
pub(crate) fn set_ignored(signal: c_int, ignored: bool) -> bool {
    // SAFETY: neither disposition runs code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

/// The signals that the shim was started with ignored, among those that it must change for itself.
#[derive(Clone, Copy)]
pub(crate) struct Dispositions([(c_int, bool); 3]);

impl Dispositions {
    /// A closed pipe or a file-size limit must give an error and not kill us, and a child must be left to wait for.
    pub(crate) fn take_over() -> Self {
        let own = [(libc::SIGPIPE, true), (libc::SIGXFSZ, true), (libc::SIGCHLD, false)];
        Self(own.map(|(signal, ignored)| (signal, set_ignored(signal, ignored))))
    }
}

/// Until this is released, signals wait for [`Self::next`] instead of acting. Threads started later get none.
pub(crate) struct HeldSignals {
    inherited_mask: SignalSet,
}

pub(crate) struct Received {
    pub(crate) signal: c_int,
    /// The sender's process id; 0 if it is outside our namespace. `None` if the kernel sent it, as for Ctrl-C.
    pub(crate) sender: Option<i32>,
}

impl HeldSignals {
    pub(crate) fn hold() -> Self {
        Self { inherited_mask: SignalSet::all().block() }
    }

    pub(crate) fn release(self) {
        self.inherited_mask.block();
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn next(&self) -> Received {
        loop {
            let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: the set is initialised, all zeroes are a valid `siginfo_t`, and a process's signal has a pid.
            unsafe {
                let signal = libc::sigwaitinfo(&SignalSet::all().0, info.as_mut_ptr());
                let info = info.assume_init();
                if signal > 0 {
                    return Received { signal, sender: (info.si_code <= 0).then(|| info.si_pid()) };
                }
            }
        }
    }

    /// Without `sigwaitinfo` the sender is unknown, so what a terminal can send is taken to come from one.
    #[cfg(not(target_os = "linux"))]
    pub(crate) fn next(&self) -> Received {
        let mut signal = 0;
        // SAFETY: the set is initialised.
        while unsafe { libc::sigwait(&SignalSet::all().0, &mut signal) } != 0 {}
        Received { signal, sender: None }
    }

    /// Lets `signal` act on this process as it does by default. Returns once a stopped process is continued.
    pub(crate) fn suffer(&self, signal: c_int) {
        let ignored = set_ignored(signal, false);
        // SAFETY: no memory is involved.
        unsafe { libc::raise(signal) };
        SignalSet::all().without(signal).block().block();
        set_ignored(signal, ignored);
    }

    /// Ends this process by `signal`, leaving the core dump to the program that earned it.
    pub(crate) fn die_of(&self, signal: c_int) {
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
        self.suffer(signal);
    }
}

/// rustix has this for Linux only.
pub(crate) fn make_private_fifo(path: &std::path::Path) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string.
    checked(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }.into()).map(drop)
}

/// Unlike rustix's, this takes real-time signals too.
pub(crate) fn send(process: Pid, signal: c_int) {
    // SAFETY: no memory is involved.
    unsafe { libc::kill(process.as_raw_pid(), signal) };
}

/// What a child gets beyond what [`Command`] can say.
#[derive(Default, Clone)]
pub(crate) struct Inheritance {
    /// Descriptors of ours that stay open in it.
    pub(crate) descriptors: Vec<RawFd>,
    /// A signal that must reach it, even if the shim was started with it blocked or ignored.
    pub(crate) needed_signal: Option<c_int>,
}

/// Arranges that `command` starts with the signals that the shim started with, and dies if this process does.
///
/// The closure runs in the child, just before exec, so it must not allocate or lock.
pub(crate) fn prepare_child(command: &mut Command, held: &HeldSignals, dispositions: Dispositions, extra: Inheritance) {
    let mask = extra.needed_signal.map_or(held.inherited_mask, |signal| held.inherited_mask.without(signal));
    #[cfg(target_os = "linux")]
    let parent = rustix::process::getpid();
    let in_child = move || {
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            if rustix::process::getppid() != Some(parent) {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        for &fd in &extra.descriptors {
            // SAFETY: no memory is involved.
            if unsafe { libc::fcntl(fd, libc::F_SETFD, 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        for (signal, ignored) in dispositions.0.into_iter().chain(extra.needed_signal.map(|signal| (signal, false))) {
            set_ignored(signal, ignored);
        }
        mask.block();
        Ok(())
    };
    // SAFETY: the closure makes only async-signal-safe system calls.
    unsafe { command.pre_exec(in_child) };
}

/// Has the kernel end this process if it is still running after `seconds`.
pub(crate) fn die_after(seconds: u32) {
    // SAFETY: it only sets a timer.
    unsafe { libc::alarm(seconds) };
}

/// Sets or removes one of this process's variables. It must have no other thread yet.
pub(crate) fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: no other thread reads the environment.
    unsafe { value.map_or_else(|| std::env::remove_var(name), |value| std::env::set_var(name, value)) }
}
