//! Ending every process that a command started. Outside Linux, those that left its process group are missed.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

/// Time to remove lock files and temporary files.
const GRACE: Duration = Duration::from_secs(1);
/// A process of another user's, under sudo, cannot be killed.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);

/// Ends when this process is asked to stop. From now on, that does not kill it.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// For a process with several runs: a request to stop is repeated, so that one made between two ends the second.
pub fn insist_on_termination() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let asked = runtime.block_on(async { termination().map(Box::pin) })?;
    std::thread::spawn(move || {
        runtime.block_on(asked);
        loop {
            ask_self_to_stop();
            std::thread::sleep(20 * PAUSE);
        }
    });
    Ok(())
}

pub fn ask_self_to_stop() {
    kill_process(rustix::process::getpid(), Signal::TERM).ok();
}

/// From now on, a descendant whose parent ends becomes our child, so none can get away.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
}

/// For a process that adopts orphans: those that `work` leaves are not adopted.
pub fn without_adopting<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(None).ok();
    let done = work();
    adopt_orphans();
    done
}

/// `leader` leads, or led, its own process group. Every other child of this process is ended and reaped too.
pub async fn end(leader: Option<u32>) {
    let Some(group) = leader.and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
    kill_process_group(group, Signal::TERM).ok();
    let started = Instant::now();
    while has_children() && started.elapsed() < GRACE {
        sleep(PAUSE).await;
    }
    kill_process_group(group, Signal::KILL).ok();
    while has_children() && started.elapsed() < PATIENCE {
        for child in children() {
            // Its whole group at once, or one that keeps forking would stay ahead.
            kill_process_group(child, Signal::KILL).ok();
            kill_process(child, Signal::KILL).ok();
        }
        sleep(PAUSE).await;
    }
}

/// Reaps those that have ended.
fn has_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            other => return other.is_ok(),
        }
    }
}

/// Empty without a `/proc` of our own. In a sandbox that lacks one, all ends with the sandbox.
fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    if !std::fs::read_link("/proc/self").is_ok_and(|seen_as| seen_as.as_os_str() == own.as_str()) {
        return Vec::new();
    }
    let child = |process: std::fs::DirEntry| {
        let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(process.path().join("stat")).ok()?;
        // After the name in brackets come the state and the parent.
        let parent = stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(2)?;
        (parent == own.as_bytes()).then_some(id)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
