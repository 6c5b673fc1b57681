//! `$name` and `${name…}`.

use super::word::{Cursor, Quoting};
use super::{Operation, Parameter, Part, Reader, Result, SyntaxError};
use crate::Dialect;

const SPECIAL: &str = "@*#?-$!";
const ZSH_MODIFIERS: &str = "aAehlPrtu";

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn name(cursor: &mut Cursor<'_>, braced: bool) -> Option<String> {
    match cursor.peek()? {
        '0'..='9' if braced => Some(cursor.take_while(|c| c.is_ascii_digit()).to_owned()),
        c if c.is_ascii_digit() || SPECIAL.contains(c) => cursor.next().map(String::from),
        c if is_name_char(c) => Some(cursor.take_while(is_name_char).to_owned()),
        _ => None,
    }
}

fn zsh_modifiers(cursor: &mut Cursor<'_>) -> Option<Operation> {
    let mut modifiers = String::new();
    while cursor.rest().strip_prefix(':').is_some_and(|rest| rest.starts_with(|c| ZSH_MODIFIERS.contains(c))) {
        cursor.next();
        modifiers.extend(cursor.next());
    }
    (!modifiers.is_empty()).then_some(Operation::Modifiers(modifiers))
}

impl Reader {
    /// The parameter after a `$`, if there is one.
    pub(super) fn parameter(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting) -> Result<Option<Parameter>> {
        if cursor.eat("{") {
            let parameter = self.nested(|reader| reader.braced(cursor, quoting))?;
            return cursor.expect("}").map(|()| Some(parameter));
        }
        let Some(name) = name(cursor, false) else { return Ok(None) };
        let zsh = self.dialect == Dialect::Zsh;
        let index = if zsh && cursor.rest().contains(']') { self.index(cursor)? } else { None };
        let operation = zsh.then(|| zsh_modifiers(cursor)).flatten().unwrap_or(Operation::Value);
        Ok(Some(Parameter { name, index, indirect: false, operation }))
    }

    fn index(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<Vec<Part>>> {
        if !cursor.eat("[") {
            return Ok(None);
        }
        let index = self.parts_until(cursor, Quoting::Operand, "]")?;
        cursor.expect("]").map(|()| Some(index))
    }

    fn braced(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting) -> Result<Parameter> {
        if cursor.rest().starts_with([' ', '\t', '\n', '|']) && cursor.rest().contains(';') {
            return Err(SyntaxError::Ambiguous("`${ …; }` runs commands in some versions of bash".to_owned()));
        }
        let prefixes_name = |rest: &str| rest.chars().nth(1).is_some_and(|c| is_name_char(c) || "@*".contains(c));
        let length = prefixes_name(cursor.rest()) && cursor.eat("#");
        let indirect = prefixes_name(cursor.rest()) && cursor.eat("!");
        let nested = cursor.rest().starts_with("${") || cursor.rest().starts_with("$(");
        let Some(name) = (!nested).then(|| name(cursor, true)).flatten() else {
            let operation = Operation::Unknown(self.parts_until(cursor, Quoting::Operand, "}")?);
            return Ok(Parameter { name: String::new(), index: None, indirect, operation });
        };
        let index = self.index(cursor)?;
        let operation = match self.operation(cursor, quoting)? {
            Operation::Value if length => Operation::Length,
            operation => operation,
        };
        if cursor.peek().is_some_and(|c| c != '}') {
            let rest = self.parts_until(cursor, Quoting::Operand, "}")?;
            return Ok(Parameter { name, index, indirect, operation: Operation::Unknown(rest) });
        }
        Ok(Parameter { name, index, indirect, operation })
    }

    fn operation(&mut self, cursor: &mut Cursor<'_>, quoting: Quoting) -> Result<Operation> {
        if self.dialect == Dialect::Zsh
            && let Some(modifiers) = zsh_modifiers(cursor)
        {
            return Ok(modifiers);
        }
        let colon = cursor.eat(":");
        Ok(match cursor.peek() {
            Some(operator @ ('-' | '=' | '+' | '?')) => {
                cursor.next();
                let quoting = if quoting.is_unquoted() { Quoting::Operand } else { Quoting::DoubleOperand };
                Operation::Default { operator, colon, word: self.parts_until(cursor, quoting, "}")? }
            }
            _ if colon => {
                let offset = self.parts_until(cursor, Quoting::DoubleOperand, ":}")?;
                let length =
                    cursor.eat(":").then(|| self.parts_until(cursor, Quoting::DoubleOperand, "}")).transpose()?;
                Operation::Slice { offset, length }
            }
            Some(side @ ('#' | '%')) => {
                cursor.next();
                let longest = cursor.eat(if side == '#' { "#" } else { "%" });
                Operation::Trim {
                    suffix: side == '%',
                    longest,
                    pattern: self.parts_until(cursor, Quoting::Operand, "}")?,
                }
            }
            Some('/') => {
                cursor.next();
                let mode = if cursor.rest().starts_with(['/', '#', '%']) { cursor.next() } else { None };
                let mut pattern = Vec::new();
                if mode == Some('/') && cursor.eat("/") {
                    pattern.push(Part::Quoted("/".to_owned()));
                }
                pattern.extend(self.parts_until(cursor, Quoting::Operand, "/}")?);
                cursor.eat("/");
                Operation::Replace { mode, pattern, with: self.parts_until(cursor, Quoting::Operand, "}")? }
            }
            Some(kind @ ('^' | ',')) => {
                Operation::Case { upper: kind == '^', all: cursor.take_while(|c| c == kind).len() > 1 }
            }
            _ => Operation::Value,
        })
    }
}
