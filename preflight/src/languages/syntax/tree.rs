//! The one tree that every language is lowered to. Statements are expressions whose value is not used.

use std::rc::Rc;

use crate::Span;

#[derive(Debug, Clone)]
pub struct Node {
    pub span: Span,
    pub kind: Rc<Kind>,
}

#[derive(Debug)]
pub enum Kind {
    /// Something that is not modelled. Its parts are evaluated, and its value is unknown.
    Other(Vec<Node>),
    Null,
    Bool(bool),
    Number(i64),
    Text(Rc<str>),
    Regex(Rc<str>),
    /// The parts as text, one after another.
    Template(Vec<Node>),
    List(Vec<Node>),
    /// `Pair`s and `Spread`s.
    Map(Vec<Node>),
    /// An entry of a map, or a named argument. As a parameter, all the other named arguments.
    Pair(Node, Node),
    Spread(Node),
    Name(Rc<str>),
    /// A name in the library's tables, which no variable hides.
    Library(Rc<str>),
    Import(Rc<str>),
    /// `from module import *`.
    ImportAll(Rc<str>),
    Member(Node, Rc<str>),
    Index(Node, Node),
    Slice(Node, Node, Node),
    Call(Node, Vec<Node>),
    Binary(Operator, Node, Node),
    Not(Node),
    And(Node, Node),
    Or(Node, Node),
    /// The first, unless it is null. In a pattern, a default.
    Otherwise(Node, Node),
    /// Binds a pattern in the innermost scope.
    Declare(Node, Node),
    /// Binds a pattern where its names were declared.
    Assign(Node, Node),
    Block(Vec<Node>),
    Scoped(Node),
    If(Node, Node, Node),
    /// Pattern, items, body.
    For(Node, Node, Node),
    /// Condition, body, step.
    While(Node, Node, Node),
    /// The list of all that is yielded inside.
    Collect(Node),
    Yield(Node),
    /// Parameters, as patterns, and body.
    Function(Vec<Node>, Node),
    /// Base and body.
    Class(Node, Node),
    /// Body, handler, and what runs in any case.
    Try(Node, Node, Node),
    Return(Node),
    Break,
    Continue,
    Throw,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Less,
    In,
    Matches,
}

impl Node {
    pub fn new(span: Span, kind: Kind) -> Self {
        Self { span, kind: Rc::new(kind) }
    }

    /// Another node at the same place.
    pub fn with(&self, kind: Kind) -> Self {
        Self::new(self.span, kind)
    }

    pub fn text(&self, text: &str) -> Self {
        self.with(Kind::Text(text.into()))
    }

    pub fn name(&self, name: &str) -> Self {
        self.with(Kind::Name(name.into()))
    }

    pub fn null(&self) -> Self {
        self.with(Kind::Null)
    }

    pub fn method(&self, name: &str, args: Vec<Node>) -> Kind {
        Kind::Call(self.with(Kind::Member(self.clone(), name.into())), args)
    }

    pub fn library_call(&self, name: &str, args: Vec<Node>) -> Kind {
        Kind::Call(self.with(Kind::Library(name.into())), args)
    }
}

/// `left operator right`, by the spelling that the languages share.
pub fn binary(operator: &str, left: Node, right: Node) -> Kind {
    let at = left.clone();
    let not = |kind: Kind| Kind::Not(at.with(kind));
    match operator {
        "and" | "&&" => Kind::And(left, right),
        "or" | "||" => Kind::Or(left, right),
        "??" => Kind::Otherwise(left, right),
        "+" => Kind::Binary(Operator::Add, left, right),
        "-" => Kind::Binary(Operator::Subtract, left, right),
        "*" => Kind::Binary(Operator::Multiply, left, right),
        "/" => Kind::Binary(Operator::Divide, left, right),
        "%" => Kind::Binary(Operator::Remainder, left, right),
        "==" | "===" | "is" | "eq" => Kind::Binary(Operator::Equal, left, right),
        "!=" | "!==" | "is not" | "ne" => not(Kind::Binary(Operator::Equal, left, right)),
        "<" => Kind::Binary(Operator::Less, left, right),
        ">" => Kind::Binary(Operator::Less, right, left),
        ">=" => not(Kind::Binary(Operator::Less, left, right)),
        "<=" => not(Kind::Binary(Operator::Less, right, left)),
        "in" => Kind::Binary(Operator::In, left, right),
        "not in" => not(Kind::Binary(Operator::In, left, right)),
        "=~" | "~" => Kind::Binary(Operator::Matches, left, right),
        "!~" => not(Kind::Binary(Operator::Matches, left, right)),
        _ => Kind::Other(vec![left, right]),
    }
}

pub fn number(digits: &str) -> Kind {
    let parsed = digits.strip_prefix("0o").map_or_else(|| digits.parse(), |octal| i64::from_str_radix(octal, 8));
    parsed.map_or(Kind::Other(Vec::new()), Kind::Number)
}

/// A string's text with its backslash escapes decoded. With `keep`, one that means nothing keeps its backslash.
pub fn unescape(mut text: &str, keep: bool) -> String {
    let mut decoded = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        decoded += before;
        let mut rest = after.chars();
        let Some(escaped) = rest.next() else { return decoded + "\\" };
        text = rest.as_str();
        match escaped {
            'n' => decoded.push('\n'),
            't' => decoded.push('\t'),
            'r' => decoded.push('\r'),
            '\n' => {}
            'x' | 'u' => {
                let (digits, rest) = text.split_at_checked(if escaped == 'x' { 2 } else { 4 }).unwrap_or(("", text));
                decoded.push(u32::from_str_radix(digits, 16).ok().and_then(char::from_u32).unwrap_or(crate::text::ANY));
                text = rest;
            }
            '0'..='7' | 'U' | 'N' => decoded.push(crate::text::ANY),
            '\\' | '\'' | '"' => decoded.push(escaped),
            _ if keep => decoded.extend(['\\', escaped]),
            _ => decoded.push(escaped),
        }
    }
    decoded + text
}
