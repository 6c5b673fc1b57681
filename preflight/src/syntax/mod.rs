//! Shell text to a syntax tree, read twice.
//!
//! shuck-parser gives the commands and the extent of each word. Quoting inside a word is read here, from the source,
//! because one misread backslash changes a target. Where the text is plain POSIX, conch-parser reads it again.

mod first_reading;
mod lower;
mod parameter;
mod second_reading;
mod tree;
mod word;

use std::collections::HashSet;

use first_reading::first_reading;

pub use tree::*;
pub use word::unescape;

use crate::limits::{MAX_COMMAND_BYTES, MAX_NESTING};
use crate::{Dialect, Span};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyntaxError {
    Invalid(String),
    /// The two readings differ, so the text may hide a command.
    Ambiguous(String),
    Limit(String),
}

type Result<T> = std::result::Result<T, SyntaxError>;

/// Substitutions are parsed again at each level. This bounds the total.
const MAX_BYTES_PARSED: usize = 16 * MAX_COMMAND_BYTES;

pub fn parse(text: &str, dialect: Dialect) -> Result<List> {
    first_reading::within_reach(text, dialect)?;
    let mut reader = Reader { dialect, depth: 0, bytes_parsed: 0, plain_posix: true, names: HashSet::new() };
    let list = reader.program(Text { source: text, place: Place::From(0) })?;
    if reader.plain_posix
        && dialect != Dialect::Zsh
        && let Some(name) = second_reading::command_not_among(text, &reader.names)
    {
        return Err(SyntaxError::Ambiguous(format!("only one of two parsers finds the command `{name}`")));
    }
    Ok(list)
}

/// The commands before a syntax error, which a shell reading a script runs before it finds the error.
pub fn parse_start(text: &str, dialect: Dialect) -> List {
    const ATTEMPTS: usize = 12;
    if first_reading::within_reach(text, dialect).is_err() {
        return List::new();
    }
    let parsed = first_reading(text, dialect);
    let error_line = parsed.is_err().then(|| parsed.strict_error()).map(|shuck_parser::Error::Parse { line, .. }| line);
    let line_starts = text
        .match_indices('\n')
        .map(|(at, _)| at + 1)
        .take(error_line.filter(|&line| line > 0).map_or(usize::MAX, |line| line - 1));
    let unindented: Vec<_> = line_starts.filter(|&at| !text[at..].starts_with([' ', '\t', '\n', '#'])).collect();
    unindented.iter().rev().take(ATTEMPTS).find_map(|&end| parse(&text[..end], dialect).ok()).unwrap_or_default()
}

/// Whether more lines are needed to finish `text`: an open quote, heredoc or compound command.
pub fn is_incomplete(text: &str, dialect: Dialect) -> bool {
    if text.len() > MAX_COMMAND_BYTES || first_reading::within_reach(text, dialect).is_err() {
        return false;
    }
    // The text is whole when a line added to it comes out as a command of its own.
    let probe = format!("{text}{}next_line\n", if text.ends_with('\n') { "" } else { "\n" });
    let start = probe.len() - "next_line\n".len();
    let parsed = first_reading(&probe, dialect);
    if parsed.is_ok() {
        return parsed.file.body.last().is_none_or(|last| last.span.start.offset() != start);
    }
    let shuck_parser::Error::Parse { message, line, .. } = parsed.strict_error();
    line == 0
        || line >= probe.lines().count()
        || ["unterminated", "end of", "unclosed"].iter().any(|s| message.contains(s))
}

fn too_deep() -> SyntaxError {
    SyntaxError::Limit(format!("it nests more than {MAX_NESTING} levels deep"))
}

/// A piece of text being read, and where it stands in the whole.
#[derive(Clone, Copy)]
struct Text<'a> {
    source: &'a str,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    From(usize),
    /// The text was unescaped, so offsets no longer correspond.
    Within(Span),
}

impl<'a> Text<'a> {
    fn span(self, start: usize, end: usize) -> Span {
        match self.place {
            Place::From(base) => Span { start: base + start, end: base + end },
            Place::Within(span) => span,
        }
    }

    fn slice(self, start: usize, end: usize) -> Result<Self> {
        let source = self.source.get(start..end);
        let source = source.ok_or_else(|| SyntaxError::Ambiguous("the parser lost its place".to_owned()))?;
        let place = match self.place {
            Place::From(base) => Place::From(base + start),
            within @ Place::Within(_) => within,
        };
        Ok(Self { source, place })
    }

    fn rewritten<'b>(self, source: &'b str) -> Text<'b> {
        let same = source.len() == self.source.len();
        Text { source, place: if same { self.place } else { Place::Within(self.span(0, self.source.len())) } }
    }
}

struct Reader {
    dialect: Dialect,
    depth: usize,
    bytes_parsed: usize,
    /// False once the text shows a form that conch-parser would misread.
    plain_posix: bool,
    /// The plain command names found.
    names: HashSet<String>,
}

impl Reader {
    fn program(&mut self, text: Text<'_>) -> Result<List> {
        self.count_parsed(text.source)?;
        let parsed = first_reading(text.source, self.dialect);
        if parsed.is_err() {
            let error = parsed.strict_error().to_string();
            return Err(if ["too deep", "nesting", "depth"].iter().any(|sign| error.contains(sign)) {
                // The parser also has a budget of stack, which substitutions use up sooner.
                SyntaxError::Limit(format!("it nests more than {MAX_NESTING} levels deep, or about 50 of `$( )`"))
            } else if ["fuel", "too long", "limit"].iter().any(|sign| error.contains(sign)) {
                SyntaxError::Limit(error)
            } else {
                SyntaxError::Invalid(error)
            });
        }
        self.statements(text, &parsed.file.body)
    }

    fn count_parsed(&mut self, text: &str) -> Result<()> {
        self.bytes_parsed += text.len();
        if self.bytes_parsed > MAX_BYTES_PARSED {
            return Err(SyntaxError::Limit("its nested substitutions are too large to read".to_owned()));
        }
        Ok(())
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
