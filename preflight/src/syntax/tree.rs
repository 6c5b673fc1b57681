//! Our own syntax tree. Neither parser's types go further than this module's siblings.

use std::rc::Rc;

use crate::Span;

pub type List = Vec<Statement>;

#[derive(Debug, Clone)]
pub struct Statement {
    pub command: Command,
    pub redirects: Vec<Redirect>,
    pub negated: bool,
    pub background: bool,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Command {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// `export`, `local` and their like, whose operands are not split.
    Declare {
        keyword: String,
        words: Vec<Word>,
        assignments: Vec<Assignment>,
    },
    /// Each later statement runs if the one before succeeded (`true`) or failed (`false`).
    AndOr {
        first: Box<Statement>,
        rest: Vec<(bool, Statement)>,
    },
    Pipeline(List),
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: List,
    },
    For {
        name: String,
        words: Vec<Word>,
        body: List,
    },
    /// `step` runs after the body, even after `continue`.
    While {
        condition: List,
        until: bool,
        body: List,
        step: List,
    },
    /// A loop whose rounds cannot be counted: `select`, zsh's `repeat`. `name` takes one of `words`.
    Repeat {
        name: Option<String>,
        words: Vec<Word>,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Arithmetic(Word),
    Test(Test),
    Function {
        names: Vec<String>,
        body: Rc<Statement>,
    },
}

#[derive(Debug, Clone)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub end: ArmEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArmEnd {
    Stop,
    FallThrough,
    KeepMatching,
}

/// The inside of `[[ ]]`.
#[derive(Debug, Clone)]
pub enum Test {
    Not(Box<Test>),
    And(Box<Test>, Box<Test>),
    Or(Box<Test>, Box<Test>),
    Unary(String, Word),
    Binary(Word, String, Word),
}

#[derive(Debug, Clone)]
pub struct Assignment {
    pub name: String,
    pub index: Option<Word>,
    pub append: bool,
    pub value: Assigned,
}

#[derive(Debug, Clone)]
pub enum Assigned {
    Scalar(Word),
    /// Elements, each with its `[key]=` if it has one.
    Array(Vec<(Option<Word>, Word)>),
}

#[derive(Debug, Clone)]
pub struct Redirect {
    pub fd: Option<i32>,
    pub kind: RedirectKind,
    pub target: Word,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    Write,
    /// `>|`
    Clobber,
    Append,
    ReadWrite,
    /// A heredoc: the target is its text.
    Document,
    /// `<<<`
    HereString,
    /// `>&`, which writes to a file unless the target is a descriptor.
    DuplicateOutput,
    DuplicateInput,
}

#[derive(Debug, Clone, Default)]
pub struct Word {
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted text, in which braces, tildes and globs are live.
    Bare(String),
    Quoted(String),
    Double(Vec<Part>),
    Parameter(Rc<Parameter>),
    Command(Rc<List>),
    /// `<( )` is readable, `>( )` is not.
    Process {
        body: Rc<List>,
        readable: bool,
    },
    Arithmetic(Vec<Part>),
}

#[derive(Debug, Clone)]
pub struct Parameter {
    pub name: String,
    pub index: Option<Vec<Part>>,
    /// `${!name}`
    pub indirect: bool,
    pub operation: Operation,
}

#[derive(Debug, Clone)]
pub enum Operation {
    Value,
    Length,
    /// `-`, `=`, `+` or `?`. With `colon`, empty counts as unset.
    Default {
        operator: char,
        colon: bool,
        word: Vec<Part>,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Vec<Part>,
    },
    /// `mode` is `/` for all, `#` or `%` for anchored.
    Replace {
        mode: Option<char>,
        pattern: Vec<Part>,
        with: Vec<Part>,
    },
    Slice {
        offset: Vec<Part>,
        length: Option<Vec<Part>>,
    },
    Case {
        upper: bool,
        all: bool,
    },
    /// zsh's `:h`, `:t` and so on.
    Modifiers(String),
    /// A form that is not modelled. Its substitutions still run.
    Unknown(Vec<Part>),
}

impl Assignment {
    pub fn substitutes(&self) -> bool {
        match &self.value {
            Assigned::Scalar(word) => word.substitutes(),
            Assigned::Array(elements) => elements.iter().any(|(_, word)| word.substitutes()),
        }
    }
}

impl Word {
    /// Whether it may run a command.
    pub fn substitutes(&self) -> bool {
        fn any(parts: &[Part]) -> bool {
            parts.iter().any(|part| match part {
                Part::Command(_) => true,
                Part::Double(inside) | Part::Arithmetic(inside) => any(inside),
                _ => false,
            })
        }
        any(&self.parts)
    }

    pub fn literal(text: impl Into<String>, span: Span) -> Self {
        Self { parts: vec![Part::Quoted(text.into())], span }
    }

    /// The word's text, if it has no quoting and no substitution.
    pub fn bare(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }
}

impl Statement {
    /// Whether this is only `< file`.
    pub fn is_only_input(&self) -> bool {
        matches!(&self.command, Command::Simple { assignments, words } if assignments.is_empty() && words.is_empty())
            && matches!(self.redirects.as_slice(), [Redirect { kind: RedirectKind::Read, .. }])
    }

    pub fn plain(command: Command, span: Span) -> Self {
        Self { command, redirects: Vec::new(), negated: false, background: false, span }
    }
}
