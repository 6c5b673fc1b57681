//! The launch's secret, and the one-time codes that a browser exchanges for it.
//!
//! A link ends up in the browser's history, and in its arguments if it is clicked. So a link holds only a code, which
//! is spent by then. The secret itself goes from this process's memory to the browser's, and nowhere else.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use subtle::ConstantTimeEq;

use super::lock;

const CODE_MINUTES: u64 = 5;
/// 60 bits: too many to guess in a code's lifetime, and few enough to type.
const CODE_LETTERS: usize = 12;
const SECRET_LETTERS: usize = 52;
/// Without the letters that are taken for digits.
const LETTERS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

pub struct Access {
    address: SocketAddr,
    terminal: File,
    keys: Mutex<Keys>,
}

struct Keys {
    secret: String,
    /// With the time at which it was shown. The wall clock, unlike the monotonic one, runs while the machine sleeps.
    code: Option<(String, SystemTime)>,
    spent: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unlocked {
    Secret(String),
    /// The code is wrong, too old, or was replaced by a newer one.
    Unknown,
    /// Someone else has used the code, and whoever that was has now been locked out.
    Reused,
}

impl Access {
    pub fn new(address: SocketAddr, terminal: File) -> io::Result<Self> {
        Ok(Self { address, terminal, keys: Mutex::new(Keys::new()?) })
    }

    pub(super) fn port(&self) -> u16 {
        self.address.port()
    }

    /// Shows a new link on the terminal. An earlier one that is still unused stops working.
    pub fn invite(&self) -> io::Result<()> {
        let code = random_letters(CODE_LETTERS)?;
        let grouped = [&code[..4], &code[4..8], &code[8..]].join("-");
        lock(&self.keys).code = Some((code, SystemTime::now()));
        let link = format!("Review page: http://{}/#code={grouped}", self.address);
        let help = "Press Enter for another, or Ctrl-C to stop.";
        // In one write, so that a shell's prompt cannot land inside the link.
        let text = format!("{link}\nThe link works once, within {CODE_MINUTES} minutes. {help}\n");
        (&self.terminal).write_all(text.as_bytes())
    }

    pub(super) fn admits(&self, secret: &str) -> bool {
        is_same(&lock(&self.keys).secret, secret)
    }

    /// `held` is the secret that the caller has already, if any.
    pub(super) fn unlock(&self, code: &str, held: &str) -> io::Result<Unlocked> {
        let unlocked = lock(&self.keys).unlock(code, held, SystemTime::now())?;
        if unlocked == Unlocked::Reused {
            writeln!(&self.terminal, "\nA link was used a second time, so every open page has been locked.")?;
            self.invite()?;
        }
        Ok(unlocked)
    }
}

impl Keys {
    fn new() -> io::Result<Self> {
        Ok(Self { secret: random_letters(SECRET_LETTERS)?, code: None, spent: Vec::new() })
    }

    fn unlock(&mut self, typed: &str, held: &str, now: SystemTime) -> io::Result<Unlocked> {
        let typed = typed.to_ascii_lowercase().replace(['-', ' '], "");
        let is_fresh = |shown| now.duration_since(shown).is_ok_and(|age| age < Duration::from_secs(60 * CODE_MINUTES));
        if let Some((code, _)) = self.code.take_if(|(code, shown)| is_same(code, &typed) && is_fresh(*shown)) {
            self.spent.push(code);
        } else if !is_same(&self.secret, held) {
            if !self.spent.iter().any(|code| is_same(code, &typed)) {
                return Ok(Unlocked::Unknown);
            }
            // There is no telling which of its two users was the person.
            *self = Self::new()?;
            return Ok(Unlocked::Reused);
        }
        Ok(Unlocked::Secret(self.secret.clone()))
    }
}

fn is_same(ours: &str, theirs: &str) -> bool {
    ours.as_bytes().ct_eq(theirs.as_bytes()).into()
}

fn random_letters(count: usize) -> io::Result<String> {
    let mut bytes = vec![0; count];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(bytes.into_iter().map(|byte| char::from(LETTERS[usize::from(byte) % LETTERS.len()])).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_lasts_five_minutes() {
        let shown = SystemTime::now();
        let mut keys = Keys { code: Some(("abcd".to_owned(), shown)), ..Keys::new().unwrap() };
        let mut after = |seconds| keys.unlock("AB-CD", "", shown + Duration::from_secs(seconds)).unwrap();
        assert_eq!(after(300), Unlocked::Unknown);
        assert!(matches!(after(299), Unlocked::Secret(_)));
    }
}
