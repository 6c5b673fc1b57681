//! A program on a pseudo-terminal, with a test at the keyboard.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::jail;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// What [`Terminal::enter`] waits for. Start-up files set it as `PS1='ready''> '`.
pub const PROMPT: &str = "ready> ";

pub struct Terminal {
    keyboard: File,
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen has been waited for.
    seen: usize,
}

impl Terminal {
    /// Starts `argv` as the leader of a new session. It may begin with `NAME=value` words.
    pub fn start(argv: &[&str]) -> Self {
        jail::assert_inside();
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&keyboard).unwrap();
        tcsetwinsize(&keyboard, Winsize { ws_row: 50, ws_col: 400, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let side = || rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let mut command = Command::new("setsid");
        command.args(["--ctty", "env", "TERM=xterm"]).args(argv).stdin(side()).stdout(side()).stderr(side());
        Self { keyboard: keyboard.into(), child: command.spawn().unwrap(), screen: Vec::new(), seen: 0 }
    }

    /// Starts a shell and waits for its first prompt.
    pub fn at_prompt(argv: &[&str]) -> Self {
        let mut terminal = Self::start(argv);
        terminal.expect(PROMPT);
        terminal
    }

    pub fn press(&mut self, keys: impl AsRef<[u8]>) -> &mut Self {
        self.keyboard.write_all(keys.as_ref()).unwrap();
        self
    }

    /// Types `lines` and Enter, and returns what is shown up to the next prompt.
    #[track_caller]
    pub fn enter(&mut self, lines: &str) -> String {
        self.press(format!("{lines}\n")).expect(PROMPT)
    }

    /// What the shell expands `words` to.
    #[track_caller]
    pub fn value(&mut self, words: &str) -> String {
        let shown = self.enter(&format!("printf '<%s<%s>%s>\\n' '' \"{words}\" ''"));
        let value = shown.rsplit_once("<<").and_then(|(_, rest)| rest.split_once(">>"));
        value.unwrap_or_else(|| panic!("no value in {shown:?}")).0.to_owned()
    }

    /// Waits for `text`, and returns all that is new up to its end.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let new = &self.screen[self.seen..];
            if let Some(at) = new.windows(text.len()).position(|window| window == text.as_bytes()) {
                self.seen += at + text.len();
                return String::from_utf8_lossy(&new[..at + text.len()]).replace('\r', "");
            }
            assert!(self.read(deadline), "no {text:?} after:\n{}", String::from_utf8_lossy(&self.screen));
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> ExitStatus {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        assert!(Instant::now() < deadline, "still running after:\n{}", String::from_utf8_lossy(&self.screen));
        self.child.wait().unwrap()
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(mut self) -> ExitStatus {
        drop(self.keyboard);
        self.child.wait().unwrap()
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).unwrap();
        let mut chunk = [0; 4096];
        let ready = poll(&mut [PollFd::new(&self.keyboard, PollFlags::IN)], Some(&left)).unwrap() > 0;
        let size = if ready { self.keyboard.read(&mut chunk).unwrap_or(0) } else { 0 };
        self.screen.extend(&chunk[..size]);
        size > 0
    }
}
