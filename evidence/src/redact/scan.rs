//! One pass over the words of a text, finding the secrets. There is nothing to compile or set up first.

use std::cell::Cell;
use std::ops::Range;

use super::names::{self, Name};
use super::shapes;
use super::values::{Value, is_literal, looks_random, value_at};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    /// The value is joined to the option or is the next word.
    Value,
    /// Only a joined value: the bare option prompts.
    JoinedValue,
    /// `user:password`.
    Pair,
}

/// Options that take a secret only after one of these words in the same command.
const OPTIONS: &[(&[&str], &[&str], Takes)] = &[
    (&["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z", "7za"], &["-p"], Takes::JoinedValue),
    (&["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore"], &["-p"], Takes::Value),
    (&["redis-cli", "valkey-cli"], &["-a"], Takes::Value),
    (&["zip", "unzip", "sqlcmd", "mosquitto_pub", "mosquitto_sub"], &["-P"], Takes::Value),
    (&["openssl"], &["-k"], Takes::Value),
    (&["secret"], &["-b", "--body", "--value"], Takes::Value),
    (&["curl"], &["-u", "-su", "-U", "--user", "--proxy-user"], Takes::Pair),
    (&["http", "https", "xh"], &["-a", "--auth"], Takes::Pair),
];
/// With one of these, a command reads a secret from what was echoed to it.
const READS_SECRET: &[&str] = &["--password-stdin", "--with-token", "--with-api-key", "chpasswd"];

/// A value is judged by its start, and read to its end only if it is a secret. That keeps the scan linear.
const GLANCE_BYTES: usize = 160;

/// In no particular order, and perhaps overlapping.
pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut scan = Scan {
        text,
        found: Vec::new(),
        options: None,
        previous: "",
        echoed: None,
        piped: None,
        read_to: 0,
        glanced_at: Cell::new(0),
    };
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(byte) = bytes.get(at) {
        if is_word(byte) {
            let end = at + bytes[at..].iter().take_while(|byte| is_word(byte)).count();
            scan.word(at, end);
            at = end;
        } else if *byte == b'\\' && matches!(bytes.get(at + 1), Some(b'n' | b't' | b'\n')) {
            at += 2;
        } else {
            if b";|\n".contains(byte) || bytes[at..].starts_with(b"&&") {
                (scan.options, scan.piped) = (None, scan.echoed.take().filter(|_| *byte == b'|'));
            }
            at += 1;
        }
    }
    shapes::private_keys(text, &mut scan.found);
    scan.found.retain(|range| !range.is_empty());
    scan.found
}

struct Scan<'a> {
    text: &'a str,
    found: Vec<Range<usize>>,
    options: Option<(&'static [&'static str], Takes)>,
    previous: &'a str,
    /// Where the argument of this command's `echo` starts, and that of the one piped into it.
    echoed: Option<usize>,
    piped: Option<usize>,
    /// The end of the last secret value. Names within it are not looked at again.
    read_to: usize,
    /// Where the value that was last looked at starts.
    glanced_at: Cell<usize>,
}

impl<'a> Scan<'a> {
    fn word(&mut self, start: usize, end: usize) {
        let (word, rest) = (&self.text[start..end], &self.text[end..]);
        let from = |offset: usize| move |range: Range<usize>| offset + range.start..offset + range.end;
        self.found.extend(shapes::token_in(word).map(from(start)));
        self.found.extend(shapes::url_password(rest).or_else(|| shapes::webhook(word, rest)).map(from(end)));
        if start >= self.read_to
            && let Some(mut secret) = self.option(word, start).or_else(|| self.named(word, end))
        {
            if secret.end >= self.text.floor_char_boundary(self.glanced_at.get() + GLANCE_BYTES) {
                secret.end = secret.end.max(value_at(self.text, self.glanced_at.get(), self.text.len()).range.end);
            }
            self.read_to = secret.end;
            self.found.push(secret);
        }
        if let Some((_, options, takes)) = OPTIONS.iter().find(|(programs, ..)| programs.contains(&word))
            && rest.starts_with(' ')
        {
            self.options = Some((options, *takes));
        }
        if matches!(word, "echo" | "printf") || self.echoed == Some(start) && word.starts_with('-') {
            self.echoed = Some(self.after_blanks(end));
        }
        self.previous = word;
    }

    fn after_blanks(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start_matches([' ', '\t']).len()
    }

    fn literal(&self, at: usize) -> Option<Value<'a>> {
        self.glanced_at.set(at);
        Some(value_at(self.text, at, GLANCE_BYTES)).filter(|value| is_literal(value.text))
    }

    /// The word after blanks, unless it is another option.
    fn argument(&self, at: usize) -> Option<Value<'a>> {
        let start = Some(self.after_blanks(at)).filter(|&start| start > at)?;
        self.literal(start).filter(|value| value.quoted || !value.text.starts_with(['-', '\\']))
    }

    fn option(&mut self, word: &str, start: usize) -> Option<Range<usize>> {
        if READS_SECRET.contains(&word) || (self.previous, word) == ("sudo", "-S") {
            let echoed = self.piped.take().and_then(|at| self.literal(at))?;
            let after_format = || self.argument(echoed.range.end + usize::from(echoed.quoted));
            return if echoed.text.starts_with("%s") {
                after_format().map(|value| value.range)
            } else {
                Some(echoed.range)
            };
        }
        let (options, takes) = self.options?;
        let option =
            options.iter().find(|option| word == **option || option.len() == 2 && word.starts_with(**option))?;
        let end = start + option.len();
        let joined = self.literal(end + usize::from(self.text[end..].starts_with('=')));
        let value = joined.or_else(|| self.argument(end).filter(|_| takes != Takes::JoinedValue))?;
        if takes != Takes::Pair {
            // As in `sshpass -p secret ssh -p 22`.
            self.options = None;
            return Some(value.range);
        }
        let (user, password) = value.text.split_once(':')?;
        is_literal(password).then(|| value.range.start + user.len() + 1..value.range.end)
    }

    fn named(&self, word: &str, end: usize) -> Option<Range<usize>> {
        let rest = &self.text[end..];
        // The name may be in quotes, as a key or an index.
        let closed = ["\\\"", "\"]", "']", "\"", "'"].iter().find_map(|close| rest.strip_prefix(close)).unwrap_or(rest);
        let spaced = closed.trim_start_matches([' ', '\t']);
        let Some(sign) = ["=>", ":=", "=", ":"].into_iter().find(|sign| spaced.starts_with(sign)) else {
            return self.before_a_blank(word, end);
        };
        let after_sign = self.text.len() - spaced.len() + sign.len();
        if self.text[after_sign..].starts_with(['=', ':', '?']) {
            return None;
        }
        if (word, sign) == ("pass", ":") && self.previous.starts_with("-pass") {
            return self.literal(after_sign).map(|value| value.range);
        }
        let name = names::classify(word)?;
        let tight = sign == "=" && spaced.len() == rest.len();
        let start = if tight { after_sign } else { self.after_blanks(after_sign) };
        let mut value = self.literal(start)?;
        if !value.quoted && !tight {
            value.text = value.text.trim_end_matches([',', '}']);
            value.range.end = value.range.start + value.text.len();
        }
        let after = &self.text[value.range.end..];
        let is_secret = match name {
            Name::Authorization => return self.credentials(value),
            Name::Cookie if sign == ":" && !value.quoted => return self.cookies(value),
            Name::Possible | Name::Cookie => looks_random(value.text),
            _ if value.quoted || looks_random(value.text) => true,
            _ if tight => !word.contains(char::is_lowercase) || !is_code(word, value.text, after),
            // YAML, a header or an INI file, rather than prose or code, has nothing more on the line.
            _ => {
                let last =
                    after.trim_start_matches(' ').bytes().next().is_none_or(|byte| b"\r\n\"'#\\".contains(&byte));
                let has_digit = value.text.contains(|c: char| c.is_ascii_digit());
                let plain = start > after_sign && is_literal(value.text) && !is_code(word, value.text, after);
                (plain || word.contains('-')) && (has_digit || last && (name == Name::Password || word.contains('-')))
            }
        };
        is_secret.then_some(value.range)
    }

    /// `--password x`, `config set token x`, `Bearer x`, and SQL's `PASSWORD 'x'`.
    fn before_a_blank(&self, word: &str, end: usize) -> Option<Range<usize>> {
        let is = |text: &str, expected: &str| text.eq_ignore_ascii_case(expected);
        if is(word, "bearer") {
            return self.argument(end).filter(|value| looks_random(value.text)).map(|value| value.range);
        }
        if is(word, "by") && is(self.previous, "identified") || is(word, "password") && !self.previous.starts_with('-')
        {
            let in_sql = word == "PASSWORD" || ["with", "identified", "encrypted"].iter().any(|w| is(self.previous, w));
            let value = self.argument(end)?;
            let has_digit = value.text.len() >= 6 && value.text.contains(|c: char| c.is_ascii_digit());
            return (value.quoted && in_sql || has_digit && !value.text.contains(['/', '.'])).then_some(value.range);
        }
        let is_setting =
            word.contains('.') && ["config", "--global", "--local", "--system", "--add"].contains(&self.previous);
        if !word.starts_with('-') && self.previous != "set" && !word.ends_with("_authToken") && !is_setting {
            // Anywhere else it may be prose, so the value must look like a secret too.
            let value = self.argument(end).filter(|value| value.text.len() >= 12 && looks_random(value.text))?;
            return matches!(names::classify(word)?, Name::Password | Name::Token).then_some(value.range);
        }
        let name = if word == "--pass" { Name::Password } else { names::classify(word)? };
        self.argument(end).filter(|value| name.may_hold(value.text)).map(|value| value.range)
    }

    /// An `Authorization` header's value, without its scheme.
    fn credentials(&self, value: Value<'_>) -> Option<Range<usize>> {
        let scheme = value.text.split(' ').next()?;
        if ["bearer", "basic", "token", "bot", "apikey", "negotiate"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(scheme))
        {
            return self.argument(value.range.start + scheme.len()).map(|value| value.range);
        }
        let after_scheme = || self.argument(value.range.start + scheme.len()).filter(|value| looks_random(value.text));
        if looks_random(value.text) { Some(value.range) } else { after_scheme().map(|value| value.range) }
    }

    /// `a=1; b=2`.
    fn cookies(&self, first: Value<'_>) -> Option<Range<usize>> {
        let pair = |at| Some(value_at(self.text, at, self.text.len())).filter(|it| !it.quoted && it.text.contains('='));
        let mut range = pair(first.text.contains('=').then_some(first.range.start)?)?.range;
        while self.text[range.end..].starts_with("; ")
            && let Some(next) = pair(range.end + 2)
        {
            range.end = next.range.end;
        }
        Some(range)
    }
}

/// `token=token`, `password=args.password`, `secret=load()`, `token: Option<Token>`.
fn is_code(name: &str, value: &str, after: &str) -> bool {
    let last_part = value.trim_end_matches(',').rsplit('.').next().unwrap_or_default();
    after.starts_with(['(', '<']) || value.ends_with('[') || last_part == name || value.starts_with("process.env.")
}
