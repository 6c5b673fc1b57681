//! Cuts a script into complete commands as it arrives, without reading past the end of one.
//!
//! What follows a command may be its input, and the writer may be waiting for its output.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::FileExt;

use groundstop_preflight::{Dialect, MAX_COMMAND_BYTES, is_incomplete};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A command up to this size is parsed again after every line. Beyond it, that would take quadratic time.
const SMALL_COMMAND_BYTES: usize = 2048;
/// How long a writer that has nothing more to say is given to close its pipe.
const CLOSING_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
const CLOSERS: [&str; 8] = ["}", ")", "fi", "done", "esac", "]]", "\"", "'"];

pub(super) struct Reader {
    source: File,
    dialect: Dialect,
    lines_read: usize,
}

pub(super) struct Piece {
    pub(super) text: Vec<u8>,
    pub(super) lines_before: usize,
    /// The input ended inside it.
    pub(super) unfinished: bool,
}

impl Reader {
    pub(super) fn new(source: File, dialect: Dialect) -> Self {
        Self { source, dialect, lines_read: 0 }
    }

    /// The next command. Text that could never be admitted (too long, not UTF-8) is returned at once.
    pub(super) fn next(&mut self) -> io::Result<Option<Piece>> {
        let mut piece = Piece { text: Vec::new(), lines_before: self.lines_read, unfinished: false };
        let mut heredoc_end: Option<String> = None;
        let mut parsed_at = 0;
        loop {
            let start = piece.text.len();
            let more = self.read_line(&mut piece.text)?;
            let readable = str::from_utf8(&piece.text[start..]).ok().filter(|line| !line.contains('\0'));
            let Some(line) = readable.filter(|_| piece.text.len() <= MAX_COMMAND_BYTES) else { return Ok(Some(piece)) };
            let bare = line.trim_matches([' ', '\t', '\n']);
            if start == 0 && (bare.is_empty() || bare.starts_with('#')) {
                if !more {
                    return Ok(None);
                }
                piece.text.clear();
                piece.lines_before = self.lines_read;
                continue;
            }
            let may_close = match &heredoc_end {
                Some(end) => bare == end,
                None => CLOSERS.iter().any(|closer| line.starts_with(closer)),
            };
            if may_close || heredoc_end.is_none() {
                heredoc_end = heredoc_word(line);
            }
            // Missing an end is safe: the commands that follow are then checked along with this one.
            let size = piece.text.len();
            if !more || size < SMALL_COMMAND_BYTES || may_close || size > parsed_at * 3 / 2 || !self.has_input() {
                parsed_at = size;
                piece.unfinished = is_incomplete(&String::from_utf8_lossy(&piece.text), self.dialect);
                if !more || !piece.unfinished {
                    return Ok(Some(piece));
                }
            }
        }
    }

    /// All that is left of the script, without using it up, if all of it is there already.
    pub(super) fn peek_rest(&mut self) -> Option<Vec<u8>> {
        let file = self.source.metadata().ok()?;
        if !file.is_file() {
            self.wait_for(PollFlags::IN, None);
            let closed = self.wait_for(PollFlags::empty(), Some(&CLOSING_TIME)).contains(PollFlags::HUP);
            return closed.then(|| self.peek_pipe())?;
        }
        let offset = self.source.stream_position().ok()?;
        let size = usize::try_from(file.len().checked_sub(offset)?).ok().filter(|size| *size <= MAX_COMMAND_BYTES)?;
        let mut rest = vec![0; size];
        self.source.read_exact_at(&mut rest, offset).ok().map(|()| rest)
    }

    #[cfg(target_os = "linux")]
    fn peek_pipe(&self) -> Option<Vec<u8>> {
        let (mut copy, filler) = io::pipe().ok()?;
        rustix::pipe::tee(&self.source, filler, MAX_COMMAND_BYTES, rustix::pipe::SpliceFlags::NONBLOCK).ok()?;
        let mut rest = Vec::new();
        copy.read_to_end(&mut rest).ok().map(|_| rest)
    }

    #[cfg(not(target_os = "linux"))]
    fn peek_pipe(&self) -> Option<Vec<u8>> {
        None
    }

    /// Returns false at the end of the input.
    fn read_line(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let mut byte = [0];
        while text.len() <= MAX_COMMAND_BYTES {
            match self.source.read(&mut byte) {
                Ok(0) => return Ok(false),
                Ok(_) => {
                    text.extend(byte);
                    if byte == *b"\n" {
                        self.lines_read += 1;
                        break;
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.wait_for(PollFlags::IN, None);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    fn has_input(&self) -> bool {
        !self.wait_for(PollFlags::IN, Some(&CLOSING_TIME)).is_empty()
    }

    fn wait_for(&self, events: PollFlags, limit: Option<&Timespec>) -> PollFlags {
        let mut polled = [PollFd::new(&self.source, events)];
        poll(&mut polled, limit).map_or(PollFlags::empty(), |_| polled[0].revents())
    }
}

/// A guess at the word that will end a heredoc begun on `line`. It only decides when to parse again.
fn heredoc_word(line: &str) -> Option<String> {
    let (_, after) = line.rsplit_once("<<").filter(|(before, _)| !before.ends_with('<'))?;
    let word = after.trim_start_matches(['-', ' ']).split([' ', '\t', '\n', ';', '|', '&', '>', ')']).next()?;
    Some(word.replace(['\'', '"', '\\'], "")).filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}
