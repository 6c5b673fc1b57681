//! The start and the end of a stream, in bounded memory.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

const END_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Capture {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Capture {
    /// Keeps what it has read even if it is dropped half-way.
    pub async fn read(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (start, rest) = buffer[..length].split_at(length.min(END_BYTES - self.start.len()));
            self.start.extend(start);
            self.end.extend(rest);
            self.left_out += self.end.drain(..self.end.len().saturating_sub(END_BYTES)).len() as u64;
        }
    }

    pub fn is_truncated(&self) -> bool {
        self.left_out > 0
    }

    pub fn into_text(mut self) -> String {
        if self.is_truncated() {
            self.start.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
