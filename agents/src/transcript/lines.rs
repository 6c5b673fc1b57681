//! A file of JSON Lines, plain or compressed with zstd, streamed in bounded memory.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

pub const MAX_LINE_BYTES: usize = 24 << 20;
const BUFFER_BYTES: usize = 128 << 10;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// A frame may ask for a window of gigabytes. 32 MiB is room for every level up to 20.
const MAX_WINDOW_LOG: u32 = 25;

pub struct Lines {
    source: Box<dyn BufRead>,
    line: Vec<u8>,
    number: u64,
    file_bytes: u64,
}

pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    /// Without its line end or a byte order mark.
    pub bytes: &'a [u8],
    /// If not, `bytes` is only its first [`MAX_LINE_BYTES`].
    pub is_whole: bool,
}

impl Lines {
    /// What is added to the file from now on is not read.
    pub fn open(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?.take(metadata.len()));
        let source: Box<dyn BufRead> = if file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
            let mut decoder = zstd::Decoder::with_buffer(file)?;
            decoder.window_log_max(MAX_WINDOW_LOG)?;
            Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder))
        } else {
            Box::new(file)
        };
        Ok(Self { source, line: Vec::new(), number: 0, file_bytes: metadata.len() })
    }

    /// The file's size when it was opened.
    pub fn file_bytes(&self) -> u64 {
        self.file_bytes
    }

    /// Of the line that was last read, or could not be.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The next line that is not blank. After an error there are no more.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            self.number += 1;
            let read = self.fill().inspect_err(|_| self.source = Box::new(io::empty()))?;
            let Some(is_whole) = read else { return Ok(None) };
            if !self.trimmed().is_empty() {
                return Ok(Some(Line { number: self.number, bytes: self.trimmed(), is_whole }));
            }
        }
    }

    fn trimmed(&self) -> &[u8] {
        self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii()
    }

    /// Whether the line fitted. `None` at the end.
    fn fill(&mut self) -> io::Result<Option<bool>> {
        self.line.clear();
        let mut length = 0;
        loop {
            let buffer = self.source.fill_buf()?;
            if buffer.is_empty() {
                return Ok((length > 0).then_some(length <= MAX_LINE_BYTES));
            }
            let end = memchr::memchr(b'\n', buffer);
            let taken = end.unwrap_or(buffer.len());
            self.line.extend_from_slice(&buffer[..taken.min(MAX_LINE_BYTES - self.line.len())]);
            length += taken;
            self.source.consume(taken + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(length <= MAX_LINE_BYTES));
            }
        }
    }
}
