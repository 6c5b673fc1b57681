//! The inside of a word: quotes, escapes and substitutions.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::rc::Rc;

use super::first_reading::substitution_length;
use super::{List, Part, Reader, Result, SyntaxError, Text, Word};
use crate::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    /// A command's word, which ends at a blank.
    Bare,
    /// A pattern, or the word in `${x:-word}`: unquoted, but blanks and operators are text.
    Operand,
    Double,
    /// The word in `"${x:-word}"`, and arithmetic: as in double quotes, which may nest.
    DoubleOperand,
    Document {
        strip_tabs: bool,
    },
}

impl Quoting {
    pub(super) fn is_unquoted(self) -> bool {
        matches!(self, Self::Bare | Self::Operand)
    }
}

pub(super) struct Cursor<'a> {
    pub text: Text<'a>,
    pub at: usize,
    /// Where the parser says that each `$( )` starts and ends, in order.
    extents: Vec<(usize, usize)>,
}

impl<'a> Cursor<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text.source[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn next(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    pub fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !keep(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub fn expect(&mut self, closer: &str) -> Result<()> {
        if self.eat(closer) { Ok(()) } else { Err(SyntaxError::Invalid(format!("a closing `{closer}` is missing"))) }
    }

    /// The text up to an unescaped `closer`, which is passed over.
    fn escaped_until(&mut self, closer: &str) -> Result<Text<'a>> {
        let start = self.at;
        while !self.rest().starts_with(closer)
            && let Some(c) = self.next()
        {
            if c == '\\' {
                self.next();
            }
        }
        let inside = self.text.slice(start, self.at)?;
        self.expect(closer).map(|()| inside)
    }
}

fn push(parts: &mut Vec<Part>, c: char, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Quoted(text)), true) | (Some(Part::Bare(text)), false) => text.push(c),
        (_, true) => parts.push(Part::Quoted(c.into())),
        (_, false) => parts.push(Part::Bare(c.into())),
    }
}

impl Reader {
    pub(super) fn split_words(&mut self, text: Text<'_>, extents: Vec<(usize, usize)>) -> Result<Vec<Word>> {
        let mut cursor = Cursor { text, at: 0, extents };
        let mut words = Vec::new();
        while cursor.peek().is_some() {
            let start = cursor.at;
            let parts = self.parts_until(&mut cursor, Quoting::Bare, " \t")?;
            if !parts.is_empty() {
                words.push(Word { parts, span: text.span(start, cursor.at) });
            }
            cursor.take_while(|c| matches!(c, ' ' | '\t'));
        }
        Ok(words)
    }

    pub(super) fn raw_word(&mut self, text: Text<'_>, quoting: Quoting) -> Result<Word> {
        Ok(Word { parts: self.parts(text, Vec::new(), quoting)?, span: text.span(0, text.source.len()) })
    }

    pub(super) fn parts(
        &mut self,
        text: Text<'_>,
        extents: Vec<(usize, usize)>,
        quoting: Quoting,
    ) -> Result<Vec<Part>> {
        self.parts_until(&mut Cursor { text, at: 0, extents }, quoting, "")
    }

    /// Reads up to the end, or up to one of `stops` outside quotes and brackets.
    pub(super) fn parts_until(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting, stops: &str) -> Result<Vec<Part>> {
        let unquoted = quoting.is_unquoted();
        let (opener, closer) = if stops.contains(']') { ('[', ']') } else { ('(', ')') };
        let counts_brackets = quoting == Quoting::Bare || stops.contains([']', ')']);
        let strip_tabs = quoting == Quoting::Document { strip_tabs: true };
        let (mut parts, mut open) = (Vec::new(), 0usize);
        if strip_tabs {
            cursor.take_while(|c| c == '\t');
        }
        while let Some(c) = cursor.peek() {
            if open == 0 && stops.contains(c) {
                break;
            }
            let start = cursor.at;
            cursor.next();
            match c {
                '\\' => escape(cursor, quoting, &mut parts),
                '\'' if unquoted => {
                    parts.push(Part::Quoted(cursor.take_while(|c| c != '\'').to_owned()));
                    cursor.expect("'")?;
                }
                '"' if !matches!(quoting, Quoting::Document { .. }) => parts.push(self.double_quoted(cursor)?),
                '`' => parts.push(self.backticks(cursor, quoting)?),
                '$' => match self.dollar(cursor, quoting)? {
                    Some(part) => parts.push(part),
                    None => push(&mut parts, '$', !unquoted),
                },
                '<' | '>' | '='
                    if quoting == Quoting::Bare
                        && cursor.peek() == Some('(')
                        && (c != '=' || start == 0 && self.dialect == Dialect::Zsh) =>
                {
                    self.plain_posix = false;
                    parts.push(Part::Process { body: self.substitution(cursor, start)?, readable: c != '>' });
                }
                ';' | '&' | '|' | '<' | '>' | '\n'
                    if quoting == Quoting::Bare && open == 0 && !(self.dialect == Dialect::Zsh && "<>".contains(c)) =>
                {
                    let word = cursor.text.source;
                    return Err(SyntaxError::Ambiguous(format!("`{word}` may be one word or hold another command")));
                }
                _ => {
                    if counts_brackets && c == opener {
                        self.plain_posix &= quoting != Quoting::Bare;
                        open += 1;
                    } else if c == closer {
                        open = open.saturating_sub(1);
                    }
                    push(&mut parts, c, !unquoted);
                    if strip_tabs && c == '\n' {
                        cursor.take_while(|c| c == '\t');
                    }
                }
            }
        }
        Ok(parts)
    }

    fn double_quoted(&mut self, cursor: &mut Cursor<'_>) -> Result<Part> {
        let parts = self.parts_until(cursor, Quoting::Double, "\"")?;
        cursor.expect("\"").map(|()| Part::Double(parts))
    }

    /// What follows a `$`, unless it stands for itself.
    fn dollar(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting) -> Result<Option<Part>> {
        let start = cursor.at - 1;
        if quoting.is_unquoted() && cursor.eat("'") {
            self.plain_posix = false;
            let bytes = OsString::from_vec(unescaped_bytes(cursor.escaped_until("'")?.source));
            return Ok(Some(Part::Quoted(before_nul(crate::file_name::as_text(bytes)))));
        }
        if quoting.is_unquoted() && cursor.eat("\"") {
            return self.double_quoted(cursor).map(Some);
        }
        let is_substitution = cursor.extents.binary_search_by_key(&start, |extent| extent.0).is_ok();
        for (opener, stop, closer) in [("((", ")", "))"), ("[", "]", "]")] {
            if !is_substitution && cursor.eat(opener) {
                let parts = self.nested(|reader| reader.parts_until(cursor, Quoting::DoubleOperand, stop))?;
                if cursor.eat(closer) {
                    return Ok(Some(Part::Arithmetic(parts)));
                }
                // `$((a) | b)` is a subshell inside a substitution.
                self.count_parsed(&cursor.text.source[start..cursor.at])?;
                cursor.at = start + 1;
            }
        }
        if cursor.peek() == Some('(') {
            return Ok(Some(Part::Command(self.substitution(cursor, start)?)));
        }
        Ok(self.parameter(cursor, quoting)?.map(|parameter| Part::Parameter(parameter.into())))
    }

    /// Reads `$( )` or `<( )`, which begins at `start`.
    fn substitution(&mut self, cursor: &mut Cursor<'_>, start: usize) -> Result<Rc<List>> {
        let known = cursor.extents.binary_search_by_key(&start, |extent| extent.0).ok();
        let end = match known.and_then(|index| cursor.extents.get(index)) {
            Some(&(_, end)) => Some(end),
            None => {
                self.count_parsed(cursor.rest())?;
                // The blank keeps `$((a) | b)` from being taken for arithmetic.
                substitution_length(&format!("$( {}", &cursor.rest()[1..])).map(|length| start + length - 1)
            }
        };
        let end = end.filter(|&end| end > start + 2 && cursor.text.source.get(end - 1..end) == Some(")"));
        cursor.at = end.ok_or_else(|| SyntaxError::Invalid("a closing `)` is missing".to_owned()))?;
        let inside = cursor.text.slice(start + 2, cursor.at - 1)?;
        self.nested(|reader| reader.program(inside)).map(Rc::new)
    }

    fn backticks(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting) -> Result<Part> {
        let inside = cursor.escaped_until("`")?;
        let mut code = String::new();
        let mut chars = inside.source.chars().peekable();
        while let Some(c) = chars.next() {
            let escapable = |&next: &char| "$`\\".contains(next) || next == '"' && quoting == Quoting::Double;
            code.push(if c == '\\' { chars.next_if(escapable).unwrap_or(c) } else { c });
        }
        Ok(Part::Command(self.nested(|reader| reader.program(inside.rewritten(&code)))?.into()))
    }
}

/// The shell's strings end at a NUL.
fn before_nul(mut text: String) -> String {
    text.truncate(text.find('\0').unwrap_or(text.len()));
    text
}

fn escape(cursor: &mut Cursor<'_>, quoting: Quoting, parts: &mut Vec<Part>) {
    let escapable = |c: char| match quoting {
        Quoting::Bare | Quoting::Operand => true,
        Quoting::Double => "$`\\\"".contains(c),
        Quoting::DoubleOperand => "$`\\\"}".contains(c),
        Quoting::Document { .. } => "$`\\".contains(c),
    };
    if !cursor.eat("\n") {
        let escaped = if cursor.peek().is_some_and(escapable) { cursor.next() } else { None };
        push(parts, escaped.unwrap_or('\\'), true);
    }
}

/// Decodes the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub fn unescape(text: &str) -> String {
    String::from_utf8_lossy(&unescaped_bytes(text)).into_owned()
}

fn unescaped_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        let mut number = |radix: u32, most: usize, start: u32| {
            let digits = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix));
            digits.take(most).fold(start, |value, digit| value.wrapping_mul(radix).wrapping_add(digit))
        };
        let decoded = match escaped {
            None => c,
            Some(kind @ ('x' | '0'..='7')) => {
                let value = kind.to_digit(8).map_or_else(|| (16, 2, 0), |first| (8, 2, first));
                bytes.push(number(value.0, value.1, value.2).to_le_bytes()[0]);
                continue;
            }
            Some(kind @ ('u' | 'U')) => {
                char::from_u32(number(16, if kind == 'u' { 4 } else { 8 }, 0)).unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            Some('a') => '\x07',
            Some('b') => '\x08',
            Some('e' | 'E') => '\x1b',
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('v') => '\x0b',
            Some(same @ ('\\' | '\'' | '"' | '?')) => same,
            Some(other) => {
                bytes.push(b'\\');
                other
            }
        };
        bytes.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes());
    }
    bytes
}
