//! The statements, keywords and built-in calls of Perl, Ruby and awk.

use super::one_liner::{ARGUMENT, CONCATENATION, Parser};
use super::tree::{Kind, Node};
use crate::languages::Language::{Awk, Perl, Ruby};

const MAX_SEARCHED_BYTES: usize = 16 << 10;

impl Parser<'_> {
    pub fn statements(&mut self) -> Option<Node> {
        let (start, depth, mut all) = (self.at, self.depth, Vec::new());
        self.descend()?;
        loop {
            while self.expect(";").is_some() {}
            if self.rest().is_empty()
                || ["}", "end", "else", "elsif", "rescue", "ensure"].iter().any(|it| self.sees(it))
            {
                self.depth = depth;
                return Some(self.node(start, Kind::Block(all)));
            }
            all.push(self.statement()?);
        }
    }

    pub fn block(&mut self) -> Option<Node> {
        self.expect("{")?;
        let body = self.statements()?;
        self.expect("}").map(|()| body)
    }

    fn statement(&mut self) -> Option<Node> {
        let (start, depth) = (self.at, self.depth);
        self.descend()?;
        let kind = if self.sees("{") || self.eat("BEGIN") || self.eat("END") {
            Kind::Block(vec![self.block()?])
        } else if self.language == Ruby && self.eat("def") {
            self.ruby_function()?
        } else if self.eat("if") {
            self.conditional(false)?
        } else if self.eat("unless") {
            self.conditional(true)?
        } else if self.eat("while") {
            let condition = self.condition()?;
            repeat(condition, self.body()?)
        } else if self.is_php && self.eat("foreach") {
            self.php_loop()?
        } else if self.eat("foreach") || self.eat("for") {
            self.for_loop()?
        } else if self.language == Perl && (self.eat("use") || self.eat("require") || self.eat("no")) {
            self.at += self.rest().find(';').unwrap_or(self.rest().len());
            Kind::Null
        } else {
            self.modified()?
        };
        self.depth = depth;
        Some(self.node(start, kind))
    }

    /// An expression, and the `if` or `for` that may follow it.
    fn modified(&mut self) -> Option<Kind> {
        let mut node = self.expression(0)?;
        let modifiers = ["if", "unless", "foreach", "for", "while", "rescue"];
        while let Some(word) = modifiers.into_iter().find(|word| self.language != Awk && self.eat(word)) {
            self.descend()?;
            let mut operands = if word.starts_with("for") { self.bare_arguments()? } else { vec![self.expression(0)?] };
            let kind = match word {
                "if" => Kind::If(operands.pop()?, node.clone(), node.null()),
                "unless" => Kind::If(operands.pop()?, node.null(), node.clone()),
                "while" => repeat(operands.pop()?, node.clone()),
                "rescue" => Kind::Try(node.clone(), operands.pop()?, node.null()),
                _ => Kind::For(node.name("$_"), flattened(&node, operands), node.clone()),
            };
            node = node.with(kind);
        }
        let rest = self.skip(false);
        (rest.is_empty() || rest.starts_with([';', '}', '\n']) || self.sees("end") || self.sees("else"))
            .then(|| Kind::Block(vec![node]))
    }

    fn condition(&mut self) -> Option<Node> {
        if self.language == Ruby {
            let condition = self.expression(0)?;
            let _ = self.eat("then") || self.eat("do");
            return Some(condition);
        }
        self.expect("(")?;
        self.list(")")?.pop()
    }

    pub fn body(&mut self) -> Option<Node> {
        if self.language != Ruby {
            self.skip(true);
            return self.statement();
        }
        let body = self.statements()?;
        self.expect("end").map(|()| body)
    }

    fn conditional(&mut self, negated: bool) -> Option<Kind> {
        self.descend()?;
        let condition = self.condition()?;
        let then = if self.language == Ruby { self.statements()? } else { self.body()? };
        while self.expect(";").is_some() {}
        let otherwise = if self.eat("elsif") {
            then.with(self.conditional(false)?)
        } else if self.eat("else") {
            self.body()?
        } else {
            (self.language != Ruby || self.eat("end")).then(|| then.null())?
        };
        Some(if negated { Kind::If(condition, otherwise, then) } else { Kind::If(condition, then, otherwise) })
    }

    fn for_loop(&mut self) -> Option<Kind> {
        let here = self.node(self.at, Kind::Null);
        let (name, items) = match self.language {
            Perl => {
                self.eat("my");
                let name = if self.sees("$") { self.perl_variable()? } else { here.name("$_") };
                self.expect("(")?;
                (name, flattened(&here, self.list(")")?))
            }
            Ruby => {
                self.skip(false);
                let name = here.name(self.word());
                self.expect("in")?;
                (name, self.condition()?)
            }
            // What awk counts through is not followed.
            _ => {
                self.skip(false);
                self.delimited()?;
                (here.null(), here.with(Kind::Other(Vec::new())))
            }
        };
        Some(Kind::For(name, items, self.body()?))
    }

    /// `name(parameters) … end`.
    fn ruby_function(&mut self) -> Option<Kind> {
        self.skip(false);
        let here = self.node(self.at, Kind::Null);
        let name = here.name(self.word());
        let parameters = if self.eat("(") { self.list(")")? } else { Vec::new() };
        let with_default = |parameter: &Node| match &*parameter.kind {
            Kind::Assign(name, default) | Kind::Pair(name, default) => {
                let name = if let Kind::Text(keyword) = &*name.kind { name.name(keyword) } else { name.clone() };
                parameter.with(Kind::Otherwise(name, default.clone()))
            }
            _ => parameter.clone(),
        };
        let function = Kind::Function(parameters.iter().map(with_default).collect(), self.body()?);
        Some(Kind::Declare(name, here.with(function)))
    }

    /// Whether the program has a Ruby function of this name. A long one is not searched for every word.
    fn defines(&self, name: &str) -> bool {
        let mut definitions = self.text.split("def ").skip(1);
        self.text.len() < MAX_SEARCHED_BYTES
            && definitions.any(|it| it.strip_prefix(name).is_some_and(|after| after.starts_with(['(', ' ', '\n', ';'])))
    }

    /// `{ |names| … }` or `do |names| … end`.
    pub fn ruby_block(&mut self) -> Option<Node> {
        let (start, close) = (self.at, if self.eat("do") { "end" } else { "}" });
        if close == "}" {
            self.expect("{")?;
        }
        let names = if self.sees("|") { self.delimited()? } else { "_1" };
        let body = self.statements()?;
        self.expect(close)?;
        Some(self.node(start, Kind::Function(names.split(',').map(|name| body.name(name.trim())).collect(), body)))
    }

    /// What starts with a word: a keyword, a variable or a call.
    pub fn named(&mut self) -> Option<Kind> {
        let (start, word) = (self.at, self.word());
        let here = self.node(start, Kind::Null);
        let name = word.rsplit("::").next()?;
        let is_constant = word.starts_with(char::is_uppercase) && word == name && !self.rest().starts_with('(');
        Some(match (self.language, name) {
            (_, "next" | "continue") => Kind::Continue,
            (_, "last" | "break") => Kind::Break,
            (_, "return") => Kind::Return(self.arguments()?.pop().unwrap_or(here)),
            _ if self.is_php => self.php_named(name, &here)?,
            (Ruby, "true" | "false") => Kind::Bool(name == "true"),
            (Ruby, "include") => {
                self.skip(false);
                Kind::ImportAll(self.word().into())
            }
            (Ruby, "nil") => Kind::Null,
            (Ruby, "def" | "class" | "module" | "case" | "begin" | "until") | (Perl, "until") => return None,
            (Perl, "q" | "qq" | "qw" | "qx" | "qr" | "m" | "s" | "tr" | "y") => {
                self.skip(false);
                self.quoted(name)?
            }
            (Perl, "do" | "eval") if self.sees("{") => Kind::Block(vec![self.block()?]),
            (Perl, "sub") => Kind::Function(vec![here.name("$_")], self.block()?),
            (Perl, "shift") if !self.starts_term() => here.name("ARGV").method("shift", Vec::new()),
            (Awk, "print" | "printf") => self.awk_print(&here)?,
            (Awk, "exit" | "delete" | "getline") => here.library_call(&format!("awk.{name}"), self.arguments()?),
            (Awk, _) if self.rest().starts_with('(') => here.library_call(&format!("awk.{name}"), self.arguments()?),
            (Awk, _) => Kind::Name(name.into()),
            _ if is_constant => Kind::Name(name.into()),
            (Perl, _) => self.perl_call(name, &here)?,
            _ if self.defines(name) => Kind::Call(here.name(name), self.arguments()?),
            _ => match self.arguments()? {
                args if args.is_empty() && !matches!(name, "exit" | "abort") => Kind::Name(name.into()),
                args if name == "Pathname" || name.starts_with("rm") => Kind::Call(here.name(name), args),
                args => here.library_call(&format!("ruby.{name}"), args),
            },
        })
    }

    fn perl_call(&mut self, name: &str, here: &Node) -> Option<Kind> {
        let is_bracketed = self.eat("(");
        let mut args = Vec::new();
        if matches!(name, "map" | "grep" | "sort") && self.sees("{") {
            args.push(here.with(Kind::Function(vec![here.name("$_")], self.block()?)));
        }
        let mut ahead = *self;
        if matches!(name, "print" | "printf" | "say")
            && (ahead.eat("$") || ahead.skip(false).starts_with(char::is_uppercase))
        {
            let sigil = if self.sees("$") { "$" } else { "" };
            let handle = here.name(&format!("{sigil}{}", ahead.word()));
            if ahead.starts_term() && !ahead.sees("(") {
                *self = ahead;
                args.push(here.with(Kind::Pair(here.text("file"), handle)));
            }
        }
        if is_bracketed {
            args.extend(self.list(")")?);
        } else if self.starts_term() || name == "grep" && self.sees("/") {
            args.extend(self.bare_arguments()?);
        }
        if args.is_empty() {
            args.push(if name == "chdir" {
                here.with(here.library_call("Dir.home", Vec::new()))
            } else {
                here.name("$_")
            });
        }
        let function = format!("perl.{name}");
        Some(match name {
            "open" | "opendir" => Kind::Assign(args.remove(0), here.with(here.library_call(&function, args))),
            "push" => args.remove(0).method("extend", vec![flattened(here, args)]),
            "grep" if !matches!(*args[0].kind, Kind::Function(..)) => {
                args[0] = here.with(Kind::Function(vec![here.name("$_")], args[0].clone()));
                here.library_call(&function, args)
            }
            _ => here.library_call(&function, args),
        })
    }

    fn awk_print(&mut self, here: &Node) -> Option<Kind> {
        self.printing = true;
        let args = if self.starts_term() { self.bare_arguments()? } else { vec![here.name("$_")] };
        self.printing = false;
        let line = match args.as_slice() {
            [only] => here.with(Kind::Template(vec![only.clone(), here.text("\n")])),
            _ => here.with(Kind::Other(args)),
        };
        let Some(sign) = [">>", ">", "|"].into_iter().find(|sign| self.eat(sign)) else {
            return Some(Kind::Block(vec![line]));
        };
        let target = self.expression(CONCATENATION)?;
        Some(match sign {
            ">>" => here.library_call("awk.append", vec![target, line]),
            ">" => here.library_call("awk.write", vec![target, line]),
            _ => here.library_call("awk.system", vec![target, here.with(Kind::Pair(here.text("input"), line))]),
        })
    }

    /// `BEGIN`, then the rules for each line of input, then `END`.
    pub fn awk_program(&mut self) -> Option<Node> {
        let [mut first, mut rules, mut last] = [const { Vec::new() }; 3];
        loop {
            while self.expect(";").is_some() {}
            if self.rest().is_empty() {
                break;
            } else if self.eat("BEGIN") {
                first.push(self.block()?);
            } else if self.eat("END") {
                last.push(self.block()?);
            } else if self.sees("{") {
                rules.push(self.block()?);
            } else {
                let pattern = self.expression(ARGUMENT)?;
                let action = if self.sees("{") { self.block()? } else { pattern.null() };
                rules.push(pattern.with(Kind::If(pattern.clone(), action, pattern.null())));
            }
        }
        let whole = self.node(0, Kind::Null);
        let lines = (!rules.is_empty()).then(|| each_line(whole.with(Kind::Block(rules))));
        Some(whole.with(Kind::Block(first.into_iter().chain(lines).chain(last).collect())))
    }
}

/// `body`, for each line of input.
pub fn each_line(body: Node) -> Node {
    body.with(Kind::For(body.name("$_"), body.with(body.library_call("input lines", Vec::new())), body.clone()))
}

/// Perl's lists take in the items of lists inside them.
fn flattened(at: &Node, items: Vec<Node>) -> Node {
    at.with(at.with(Kind::List(items)).method("flat", Vec::new()))
}

/// `while`, which over `<file>` is a loop over its lines.
fn repeat(condition: Node, body: Node) -> Kind {
    let reads = |node: &Node| matches!(&*node.kind, Kind::Call(callee, _) if matches!(&*callee.kind, Kind::Library(name) | Kind::Member(_, name) if name.ends_with("lines")));
    match &*condition.kind {
        Kind::Assign(name, lines) if reads(lines) => Kind::For(name.clone(), lines.clone(), body),
        _ if reads(&condition) => Kind::For(body.name("$_"), condition, body),
        _ => Kind::While(condition, body.clone(), body.null()),
    }
}
