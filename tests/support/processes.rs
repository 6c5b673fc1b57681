//! What runs in this jail, which has process ids of its own.

use std::fs;

use rustix::process::Pid;

use super::jail;

/// Each with its command line, oldest first. The jail's first process, the test and those that have ended are left out.
pub fn processes() -> Vec<(Pid, String)> {
    jail::assert_inside();
    let described = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse::<u32>().ok().filter(|&id| id > 1 && id != std::process::id())?;
        let line = fs::read(entry.path().join("cmdline")).ok().filter(|line| !line.is_empty())?;
        Some((Pid::from_raw(id.cast_signed())?, String::from_utf8_lossy(&line).replace('\0', " ")))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(described).collect()
}

/// Hooks, shims, keepers, relays, MCP servers and their workers.
pub fn guard_processes() -> Vec<Pid> {
    let is_guard = |pid: &Pid| {
        fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_pid())).is_ok_and(|name| name.starts_with("groundstop"))
    };
    processes().into_iter().map(|(pid, _)| pid).filter(is_guard).collect()
}
