//! Clears up after a run whose own process is killed outright.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// It is told the process group, and then its input stays open for as long as we live. It is a shell, so that whatever
/// kills every `groundstop` spares it.
const SCRIPT: &str = r#"trap '' HUP INT TERM
if read -r group; then
    read -r _
    kill -s TERM -- "-$group" && sleep 1 && kill -s KILL -- "-$group"
fi
rm -rf -- "$@""#;

/// Dropping it sends it away with nothing done.
pub struct Warden(Child);

impl Warden {
    /// `folder` is the run's own, and is removed.
    pub fn post(folder: Option<&Path>) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "warden"]).args(folder).current_dir("/").process_group(0);
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn watch(&mut self, leader: Option<u32>) {
        if let Some((input, leader)) = self.0.stdin.as_mut().zip(leader) {
            input.write_all(format!("{leader}\n").as_bytes()).ok();
        }
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
