//! Clears up after a run whose own process is killed outright.
//!
//! Each of these is a shell, so that whatever kills every `groundstop` spares it. Its input stays open while we live.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use super::process_tree;

const END_GROUP: &str = r#"trap '' HUP INT TERM
read -r group || exit
read -r _
kill -s TERM -- "-$group" && sleep 1 && kill -s KILL -- "-$group""#;

/// It first gives the warden time to end what writes there.
const REMOVE_FOLDER: &str = r#"trap '' HUP INT TERM
exec 3<&0
{ read -r _ <&3 || { sleep 2; rm -rf -- "$1"; }; } &"#;

fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "warden"]).current_dir("/").process_group(0);
    shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// Ends a process group. Dropping it sends it away with nothing done.
pub struct Warden(Child);

impl Warden {
    pub fn post() -> io::Result<Self> {
        shell(END_GROUP).spawn().map(Self)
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

/// Removes a folder, unless it is dropped. It is no child of ours, and so stays while those are being ended.
pub struct Sweeper(Option<(ChildStdin, ChildStdout)>);

impl Sweeper {
    pub fn post(folder: &Path) -> io::Result<Self> {
        process_tree::without_adopting(|| {
            let mut starter = shell(REMOVE_FOLDER).arg(folder).stdout(Stdio::piped()).spawn()?;
            let pipes = starter.stdin.take().zip(starter.stdout.take());
            starter.wait().map(|_| Self(pipes))
        })
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some((input, output)) = &mut self.0 {
            // Its output closes as it ends.
            input.write_all(b"\n").and_then(|()| output.read_to_end(&mut Vec::new())).ok();
        }
    }
}
