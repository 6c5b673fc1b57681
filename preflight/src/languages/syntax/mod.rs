//! From text to the common tree. No parser's types leave this module.

mod javascript;
mod one_liner;
mod php;
mod python;
mod quoted;
mod statements;
mod tree;

use std::ops::ControlFlow;

use tree_sitter::{Node as Parsed, ParseOptions, ParseState, Parser};

pub use statements::each_line;
pub use tree::{Kind, Node, Operator};

use super::Language;
use crate::Span;

/// Levels of the tree. Anything deeper is unknown.
const MAX_DEPTH: usize = 100;
/// The parser reports progress every hundred operations or so. Real code needs far fewer than this to a byte.
const BYTES_PER_REPORT: usize = 8;

/// `None` if the text has a syntax error.
pub fn parse(language: Language, text: &str) -> Option<Node> {
    let (grammar, lower): (_, Lower) = match language {
        Language::Python => (tree_sitter_python::LANGUAGE, python::lower),
        Language::JavaScript => (tree_sitter_javascript::LANGUAGE, javascript::lower),
        Language::TypeScript => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, javascript::lower),
        Language::Perl | Language::Php | Language::Ruby | Language::Awk => return one_liner::parse(language, text),
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    let mut reports = 0;
    // Recovering from an error is slow, and its result would not be used.
    let mut progress = |state: &ParseState| {
        reports += 1;
        let gives_up = state.has_error() || reports > 100 + text.len() / BYTES_PER_REPORT;
        if gives_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(options))?;
    let mut lowering = Lowering { text, lower, depth: 0, yields: false, globals: Vec::new() };
    (!tree.root_node().has_error()).then(|| lowering.node(tree.root_node()))
}

type Lower = fn(&mut Lowering<'_>, Parsed<'_>) -> Kind;

struct Lowering<'t> {
    text: &'t str,
    lower: Lower,
    depth: usize,
    /// The function being lowered is a generator.
    yields: bool,
    /// The names that it declares to be an outer scope's.
    globals: Vec<&'t str>,
}

fn at(parsed: Parsed<'_>, kind: Kind) -> Node {
    Node::new(Span { start: parsed.start_byte(), end: parsed.end_byte() }, kind)
}

fn children(parsed: Parsed<'_>) -> Vec<Parsed<'_>> {
    parsed.named_children(&mut parsed.walk()).filter(|child| !child.is_extra()).collect()
}

fn child_of_kind<'p>(parsed: Parsed<'p>, kind: &str) -> Option<Parsed<'p>> {
    children(parsed).into_iter().find(|child| child.kind() == kind)
}

impl<'t> Lowering<'t> {
    fn node(&mut self, parsed: Parsed<'_>) -> Node {
        self.depth += 1;
        let kind = if self.depth > MAX_DEPTH { Kind::Other(Vec::new()) } else { (self.lower)(self, parsed) };
        self.depth -= 1;
        at(parsed, kind)
    }

    fn written(&self, parsed: Parsed<'_>) -> &'t str {
        self.text.get(parsed.byte_range()).unwrap_or_default()
    }

    fn written_field(&self, parsed: Parsed<'_>, field: &str) -> &'t str {
        parsed.child_by_field_name(field).map_or("", |child| self.written(child))
    }

    /// `child`, or null where `parent` has none.
    fn optional(&mut self, parent: Parsed<'_>, child: Option<Parsed<'_>>) -> Node {
        child.map_or_else(|| at(parent, Kind::Null), |child| self.node(child))
    }

    fn field(&mut self, parsed: Parsed<'_>, field: &str) -> Node {
        self.optional(parsed, parsed.child_by_field_name(field))
    }

    fn first(&mut self, parsed: Parsed<'_>) -> Node {
        self.optional(parsed, children(parsed).first().copied())
    }

    fn all(&mut self, parsed: Parsed<'_>) -> Vec<Node> {
        children(parsed).into_iter().map(|child| self.node(child)).collect()
    }

    fn all_in(&mut self, parsed: Parsed<'_>, field: &str) -> Vec<Node> {
        parsed.child_by_field_name(field).map(|list| self.all(list)).unwrap_or_default()
    }

    /// A function. Unless its body is a block, it returns the body's value.
    fn function(&mut self, parsed: Parsed<'_>, parameters: Vec<Node>) -> Kind {
        let outer = (std::mem::take(&mut self.yields), std::mem::take(&mut self.globals));
        let is_block = parsed.child_by_field_name("body").is_some_and(|body| body.kind().ends_with("block"));
        let body = self.field(parsed, "body");
        let body = match (self.yields, is_block) {
            (true, _) => at(parsed, Kind::Collect(body)),
            (_, true) => at(parsed, Kind::Block(vec![body, at(parsed, Kind::Null)])),
            _ => body,
        };
        (self.yields, self.globals) = outer;
        Kind::Function(parameters, body)
    }

    fn binary(&mut self, parsed: Parsed<'_>) -> Kind {
        tree::binary(self.written_field(parsed, "operator"), self.field(parsed, "left"), self.field(parsed, "right"))
    }

    /// `left += right` and the like.
    fn augmented(&mut self, parsed: Parsed<'_>) -> Kind {
        let (left, operator) = (self.field(parsed, "left"), self.written_field(parsed, "operator"));
        let value = tree::binary(operator.trim_end_matches('='), left.clone(), self.field(parsed, "right"));
        Kind::Assign(left, at(parsed, value))
    }

    /// The first of `arms`, each a condition and a body, whose condition holds.
    fn chain(&self, parsed: Parsed<'_>, arms: Vec<(Node, Node)>) -> Kind {
        if arms.len() > MAX_DEPTH {
            return Kind::Other(Vec::new());
        }
        arms.into_iter().rev().fold(Kind::Null, |rest, (condition, body)| Kind::If(condition, body, at(parsed, rest)))
    }
}
