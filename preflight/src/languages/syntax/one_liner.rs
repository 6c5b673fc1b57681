//! The expressions that one-liners in Perl, Ruby and awk are made of. What this does not read is a syntax error.

use super::MAX_DEPTH;
use super::tree::{Kind, Node, binary, number};
use crate::Span;
use crate::languages::Language::{self, Awk, Perl, Ruby};

/// Binary operators and how tightly they bind. One that starts another comes after it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 35] = [
    ("or", 1), ("and", 2), ("||=", 4), ("+=", 4), ("-=", 4), (".=", 4), ("*=", 4), ("/=", 4), ("||", 6), ("//", 6),
    ("&&", 7), ("==", 8), ("!=", 8), ("=~", 8), ("!~", 8), ("eq", 8), ("ne", 8), ("<=>", 8), ("<=", 8), (">=", 8),
    ("<<", 9), ("<", 8), (">", 8), ("~", 8), ("in", 8), ("=", 4), ("?", 5), ("..", 9), (".", 9), ("+", 10), ("-", 10),
    ("**", 11), ("*", 11), ("/", 11), ("%", 11),
];
/// The level of an argument in a list, of awk's concatenation, and of a unary operator's operand.
pub const ARGUMENT: u8 = 4;
pub const CONCATENATION: u8 = 9;
const OPERAND: u8 = 12;
const CLOSING_WORDS: [&str; 19] = [
    "if", "unless", "for", "foreach", "while", "until", "or", "and", "do", "end", "then", "else", "elsif", "rescue",
    "ensure", "eq", "ne", "in", "as",
];

#[derive(Clone, Copy)]
pub struct Parser<'t> {
    pub language: Language,
    /// PHP is read as a kind of Perl.
    pub is_php: bool,
    pub text: &'t str,
    pub at: usize,
    pub depth: usize,
    /// Inside a string, where offsets are not the program's, the place of the whole string.
    pub fixed: Option<Span>,
    /// In awk's `print`, `>` redirects.
    pub printing: bool,
}

pub fn parse(language: Language, text: &str) -> Option<Node> {
    let is_php = language == Language::Php;
    let mut parser = Parser {
        language: if is_php { Perl } else { language },
        is_php,
        text,
        at: 0,
        depth: 0,
        fixed: None,
        printing: false,
    };
    let program = if language == Awk { parser.awk_program()? } else { parser.statements()? };
    parser.rest().is_empty().then_some(program)
}

impl<'t> Parser<'t> {
    pub fn rest(&self) -> &'t str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn node(&self, start: usize, kind: Kind) -> Node {
        Node::new(self.fixed.unwrap_or(Span { start, end: self.at }), kind)
    }

    /// Skips blanks and comments, and line ends where they end nothing.
    pub fn skip(&mut self, lines: bool) -> &'t str {
        loop {
            let rest = self
                .rest()
                .trim_start_matches(|c: char| c.is_whitespace() && (c != '\n' || lines || self.language == Perl));
            let comment = if rest.starts_with('#') { rest.find('\n').unwrap_or(rest.len()) } else { 0 };
            self.at = self.text.len() - rest.len() + comment;
            if comment == 0 {
                return rest;
            }
        }
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        self.skip(false)
            .strip_prefix(token)
            .is_some_and(|after| !(token.ends_with(is_word) && after.starts_with(is_word)))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_there = self.sees(token);
        self.at += if is_there { token.len() } else { 0 };
        is_there
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.skip(true);
        self.eat(token).then_some(())
    }

    pub fn word(&mut self) -> &'t str {
        let start = self.at;
        loop {
            self.at = self.text.len() - self.rest().trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').len();
            if self.language != Perl || !self.rest().starts_with("::") {
                break;
            }
            self.at += 2;
        }
        if self.language == Ruby && self.rest().starts_with(['?', '!']) && !self.rest()[1..].starts_with('=') {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// Goes one level deeper, for as long as the statement lasts. So the tree's depth is bounded, chains included.
    pub fn descend(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())
    }

    pub fn starts_term(&mut self) -> bool {
        let rest = self.skip(false);
        let starts = |c: char| {
            c.is_alphanumeric()
                || "_$@\"'`".contains(c)
                || self.language != Ruby && c == '('
                || self.language == Perl && "<\\".contains(c)
        };
        rest.starts_with(starts) && !CLOSING_WORDS.iter().any(|word| self.sees(word))
    }

    pub fn expression(&mut self, level: u8) -> Option<Node> {
        let depth = self.depth;
        self.skip(true);
        self.descend()?;
        let (start, mut left) = (self.at, self.unary()?);
        loop {
            let found = OPERATORS.into_iter().find(|(operator, _)| self.sees(operator));
            let kind = match found.filter(|_| !(self.sees("=>") || self.printing && self.sees(">"))) {
                Some((operator, tightness)) if tightness >= level => {
                    self.eat(operator);
                    self.operation(operator, tightness, left)?
                }
                None if self.language == Awk && level <= CONCATENATION && self.starts_term() => {
                    Kind::Template(vec![left, self.expression(CONCATENATION + 1)?])
                }
                _ => break,
            };
            self.descend()?;
            left = self.node(start, kind);
        }
        self.depth = depth;
        Some(left)
    }

    fn operation(&mut self, operator: &str, tightness: u8, left: Node) -> Option<Kind> {
        let right = self.expression(if tightness == ARGUMENT || operator == "?" { ARGUMENT } else { tightness + 1 })?;
        let combine = |operator: &str, left: Node, right: Node| match (operator, &*right.kind) {
            (".", _) => Kind::Template(vec![left, right]),
            ("//", _) => Kind::Otherwise(left, right),
            ("<<", _) => left.method("push", vec![right]),
            // The pattern was read as a test or a change of `$_`.
            ("=~" | "!~" | "~", Kind::Binary(_, _, pattern)) => binary(operator, left, pattern.clone()),
            ("=~", Kind::Assign(..)) => Kind::Assign(left.clone(), left.with(Kind::Other(vec![left.clone()]))),
            _ => binary(operator, left, right),
        };
        Some(match operator {
            "?" => {
                self.expect(":")?;
                Kind::If(left, right, self.expression(tightness)?)
            }
            "=" => Kind::Assign(left, right),
            _ if tightness == ARGUMENT => {
                Kind::Assign(left.clone(), left.with(combine(operator.trim_end_matches('='), left.clone(), right)))
            }
            _ => combine(operator, left, right),
        })
    }

    fn unary(&mut self) -> Option<Node> {
        let (start, rest) = (self.at, self.rest().as_bytes());
        let is_test = matches!(rest, [b'-', b'a'..=b'z' | b'A'..=b'Z', after, ..] if !after.is_ascii_alphanumeric());
        let kind = if self.language == Perl && is_test {
            self.at += 2;
            let file =
                if self.starts_term() { self.expression(OPERAND)? } else { self.node(start, Kind::Name("$_".into())) };
            let tests = [(b'e', "os.path.exists"), (b'd', "os.path.isdir"), (b'f', "os.path.isfile")];
            let test = tests.iter().find(|(letter, _)| *letter == rest[1]).map_or("stat", |(_, test)| test);
            file.library_call(test, vec![file.clone()])
        } else if self.eat("!") {
            Kind::Not(self.expression(OPERAND)?)
        } else if self.eat("not") {
            Kind::Not(self.expression(ARGUMENT)?)
        } else if ["++", "--", "-", "+", "&", "*"].iter().any(|sign| self.eat(sign)) {
            Kind::Other(vec![self.expression(OPERAND)?])
        } else if self.is_php && self.eat("@")
            || ["my", "our", "local", "\\"].iter().any(|word| self.language == Perl && self.eat(word))
        {
            return self.expression(OPERAND);
        } else {
            let primary = self.primary()?;
            return self.postfix(start, primary);
        };
        Some(self.node(start, kind))
    }

    fn postfix(&mut self, start: usize, mut node: Node) -> Option<Node> {
        loop {
            let is_method = self.language == Ruby
                && !self.rest().starts_with("..")
                && (self.eat(".") || self.eat("&.") || self.eat("::"));
            let kind = if is_method || self.language == Perl && self.eat("->") {
                match self.word() {
                    "" => Kind::Other(vec![node, self.primary()?]),
                    name => node.method(name, self.arguments()?),
                }
            } else if self.rest().starts_with('[') && !self.text[..self.at].ends_with(' ') {
                self.at += 1;
                Kind::Index(node, self.list("]")?.pop()?)
            } else if self.language != Ruby && (self.eat("++") || self.eat("--")) {
                Kind::Assign(node.clone(), node.with(Kind::Other(Vec::new())))
            } else {
                return Some(node);
            };
            self.descend()?;
            node = self.node(start, kind);
        }
    }

    fn primary(&mut self) -> Option<Node> {
        let (start, rest) = (self.at, self.rest());
        let (c, after) = (rest.chars().next()?, rest.get(1..).unwrap_or_default());
        let kind = match (self.language, c) {
            (_, '"') => self.quoted("qq")?,
            (_, '\'') => self.quoted("q")?,
            (_, '`') => self.quoted("qx")?,
            (_, '/') => self.quoted("m")?,
            (_, '(') => {
                self.at += 1;
                let items = self.list(")")?;
                if items.len() == 1 { Kind::Block(items) } else { Kind::List(items) }
            }
            (_, '[' | '{') => {
                self.at += 1;
                if c == '[' { Kind::List(self.list("]")?) } else { Kind::Map(self.list("}")?) }
            }
            (_, '0'..='9') => {
                self.word();
                if self.rest().strip_prefix('.').is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit())) {
                    self.at += 1;
                    self.word();
                }
                number(&self.text[start..self.at])
            }
            (Perl, '$' | '@' | '%') => return self.perl_variable(),
            (Perl, '<') => self.angle_brackets()?,
            (Ruby, '%') => {
                let forms = [('w', "qw"), ('x', "qx"), ('q', "q"), ('Q', "qq"), ('r', "m")];
                let form = forms.iter().find(|(letter, _)| after.starts_with(*letter));
                self.at += 1 + usize::from(form.is_some());
                self.quoted(form.map_or("qq", |(_, form)| form))?
            }
            (Ruby, ':' | '$' | '@') => {
                self.at += 1;
                let name = self.word();
                if c == ':' { Kind::Text(name.into()) } else { Kind::Name(format!("${name}").into()) }
            }
            (Awk, '$') => {
                self.at += 1;
                let (line, position) = (self.node(start, Kind::Name("$_".into())), self.expression(OPERAND)?);
                Kind::Index(line.with(line.library_call("fields", vec![line.clone(), line.name("FS")])), position)
            }
            _ if c.is_alphabetic() || c == '_' => self.named()?,
            _ => return None,
        };
        Some(self.node(start, kind))
    }

    /// Perl's `<*.txt>`, `<$file>` and `<>`.
    fn angle_brackets(&mut self) -> Option<Kind> {
        let (start, inside) = (self.at, self.rest()[1..].split('>').next()?);
        if !inside.trim_start_matches('$').chars().all(|c| c.is_alphanumeric() || c == '_') {
            return self.quoted("glob");
        }
        self.delimited()?;
        let file = self.node(start, Kind::Name(inside.into()));
        Some(if inside.is_empty() {
            file.library_call("input lines", Vec::new())
        } else {
            file.method("readlines", Vec::new())
        })
    }

    /// An argument, which may have a name.
    pub fn argument(&mut self) -> Option<Node> {
        self.skip(true);
        let (start, mut ahead) = (self.at, *self);
        let key = ahead.word();
        let has_name = !key.is_empty()
            && (self.language == Ruby && ahead.rest().starts_with(": ") && ahead.eat(":") || ahead.eat("=>"));
        if has_name {
            *self = ahead;
        }
        let first = if has_name { self.node(start, Kind::Text(key.into())) } else { self.expression(ARGUMENT)? };
        if !has_name && !self.eat("=>") {
            return Some(first);
        }
        let value = self.expression(ARGUMENT)?;
        Some(self.node(start, Kind::Pair(first, value)))
    }

    /// Items with commas between, up to and with `close`.
    pub fn list(&mut self, close: &str) -> Option<Vec<Node>> {
        let (mut items, printing) = (Vec::new(), std::mem::take(&mut self.printing));
        while self.expect(close).is_none() {
            let item = self.argument()?;
            items.push(if self.sees("or") || self.sees("and") { self.operation_after(item)? } else { item });
            self.skip(true);
            (self.eat(",") || self.sees(close)).then_some(())?;
        }
        self.printing = printing;
        Some(items)
    }

    fn operation_after(&mut self, left: Node) -> Option<Node> {
        let operator = self.word();
        Some(left.with(binary(operator, left.clone(), self.expression(0)?)))
    }

    /// A call's arguments, in brackets or not, and a Ruby block after them.
    pub fn arguments(&mut self) -> Option<Vec<Node>> {
        let mut args = Vec::new();
        let is_list = self.language == Ruby && [" [", " %w"].iter().any(|start| self.rest().starts_with(start));
        if self.eat("(") {
            args = self.list(")")?;
        } else if is_list || self.starts_term() {
            args = self.bare_arguments()?;
        }
        if self.language == Ruby && (self.sees("{") || self.sees("do")) {
            args.push(self.ruby_block()?);
        }
        Some(args)
    }

    pub fn bare_arguments(&mut self) -> Option<Vec<Node>> {
        let mut args = vec![self.argument()?];
        while self.eat(",") {
            args.push(self.argument()?);
        }
        Some(args)
    }
}
