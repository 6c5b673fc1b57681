//! shuck-parser's commands, as our own.

use std::rc::Rc;

use shuck_ast as shuck;

use super::word::Quoting;
use super::{
    Arm, ArmEnd, Assigned, Assignment, Command, List, Operation, Parameter, Part, Reader, Redirect, RedirectKind,
    Result, Statement, SyntaxError, Test, Text, Word,
};
use crate::Span;

impl Text<'_> {
    fn at(self, span: shuck::Span) -> Result<Self> {
        self.slice(span.start.offset(), span.end.offset())
    }

    fn span_of(self, span: shuck::Span) -> Span {
        self.span(span.start.offset(), span.end.offset())
    }
}

impl Reader {
    pub(super) fn statements(&mut self, text: Text<'_>, list: &shuck::StmtSeq) -> Result<List> {
        list.iter().map(|statement| self.statement(text, statement)).collect()
    }

    fn statement(&mut self, text: Text<'_>, statement: &shuck::Stmt) -> Result<Statement> {
        let span = text.span_of(statement.span);
        let command = match &statement.command {
            shuck::Command::Simple(simple) => {
                let words = self.words(text, std::iter::once(&simple.name).chain(&simple.args))?;
                self.simple(text, &simple.assignments, words)?
            }
            shuck::Command::Builtin(builtin) => self.builtin(text, builtin, span)?,
            shuck::Command::Decl(declaration) => self.declaration(text, declaration)?,
            shuck::Command::Binary(binary) => self.chain(text, binary)?,
            shuck::Command::Compound(compound) => self.nested(|reader| reader.compound(text, compound, span))?,
            shuck::Command::Function(function) => {
                self.plain_posix &= !function.uses_function_keyword();
                let names = function.static_names().map(ToString::to_string).collect();
                Command::Function { names, body: Rc::new(self.statement(text, &function.body)?) }
            }
            shuck::Command::AnonymousFunction(function) => {
                let name = "(anonymous)";
                let body = Rc::new(self.statement(text, &function.body)?);
                let mut words = vec![Word::literal(name, span)];
                words.extend(self.words(text, &function.args)?);
                Command::Group(vec![
                    Statement::plain(Command::Function { names: vec![name.to_owned()], body }, span),
                    Statement::plain(Command::Simple { assignments: Vec::new(), words }, span),
                ])
            }
        };
        Ok(Statement {
            command,
            redirects: statement.redirects.iter().map(|each| self.redirect(text, each)).collect::<Result<_>>()?,
            negated: statement.negated,
            background: matches!(statement.terminator, Some(shuck::StmtTerminator::Background(_))),
            span,
        })
    }

    fn simple(&mut self, text: Text<'_>, assignments: &[shuck::Assignment], words: Vec<Word>) -> Result<Command> {
        self.names.extend(words.first().and_then(Word::bare).map(str::to_owned));
        let assignments = assignments.iter().map(|each| self.assignment(text, each)).collect::<Result<_>>()?;
        Ok(Command::Simple { assignments, words })
    }

    fn builtin(&mut self, text: Text<'_>, builtin: &shuck::BuiltinCommand, span: Span) -> Result<Command> {
        let (name, first, rest, assignments) = match builtin {
            shuck::BuiltinCommand::Break(it) => ("break", &it.depth, &it.extra_args, &it.assignments),
            shuck::BuiltinCommand::Continue(it) => ("continue", &it.depth, &it.extra_args, &it.assignments),
            shuck::BuiltinCommand::Return(it) => ("return", &it.code, &it.extra_args, &it.assignments),
            shuck::BuiltinCommand::Exit(it) => ("exit", &it.code, &it.extra_args, &it.assignments),
        };
        let mut words = vec![Word { parts: vec![Part::Bare(name.to_owned())], span }];
        words.extend(self.words(text, first.iter().chain(rest))?);
        self.simple(text, assignments, words)
    }

    fn declaration(&mut self, text: Text<'_>, declaration: &shuck::DeclClause) -> Result<Command> {
        let (mut words, mut assignments) = (Vec::new(), Vec::new());
        for assignment in &declaration.assignments {
            assignments.push(self.assignment(text, assignment)?);
        }
        for operand in &declaration.operands {
            match operand {
                shuck::DeclOperand::Flag(word) | shuck::DeclOperand::Dynamic(word) => {
                    words.push(self.word(text, word)?)
                }
                shuck::DeclOperand::Name(name) => words.push(self.raw_word(text.at(name.span)?, Quoting::Operand)?),
                shuck::DeclOperand::Assignment(assignment) => assignments.push(self.assignment(text, assignment)?),
            }
        }
        self.names.insert(declaration.variant.to_string());
        Ok(Command::Declare { keyword: declaration.variant.to_string(), words, assignments })
    }

    /// Flattens the parser's left-leaning `a && b || c` and `a | b | c`.
    fn chain(&mut self, text: Text<'_>, binary: &shuck::BinaryCommand) -> Result<Command> {
        let is_pipe = |link: &shuck::BinaryCommand| matches!(link.op, shuck::BinaryOp::Pipe | shuck::BinaryOp::PipeAll);
        let (mut link, mut rest) = (binary, Vec::new());
        loop {
            self.plain_posix &= link.op != shuck::BinaryOp::PipeAll;
            rest.push((link.op == shuck::BinaryOp::And, self.statement(text, &link.right)?));
            match &link.left.command {
                shuck::Command::Binary(left)
                    if is_pipe(left) == is_pipe(binary) && !link.left.negated && link.left.redirects.is_empty() =>
                {
                    link = left;
                }
                _ => break,
            }
        }
        rest.reverse();
        let first = self.statement(text, &link.left)?;
        Ok(if is_pipe(binary) {
            Command::Pipeline(std::iter::once(first).chain(rest.into_iter().map(|(_, stage)| stage)).collect())
        } else {
            Command::AndOr { first: Box::new(first), rest }
        })
    }

    fn compound(&mut self, text: Text<'_>, compound: &shuck::CompoundCommand, span: Span) -> Result<Command> {
        use shuck::CompoundCommand as Shuck;
        self.plain_posix &= matches!(
            compound,
            Shuck::If(_)
                | Shuck::For(_)
                | Shuck::While(_)
                | Shuck::Until(_)
                | Shuck::Case(_)
                | Shuck::Subshell(_)
                | Shuck::BraceGroup(_)
        );
        Ok(match compound {
            Shuck::Subshell(body) => Command::Subshell(self.statements(text, body)?),
            Shuck::BraceGroup(body) => Command::Group(self.statements(text, body)?),
            Shuck::If(it) => {
                let later = it.elif_branches.iter().map(|(condition, body)| (condition, body));
                let branches = std::iter::once((&it.condition, &it.then_branch))
                    .chain(later)
                    .map(|(condition, body)| Ok((self.statements(text, condition)?, self.statements(text, body)?)))
                    .collect::<Result<_>>()?;
                let otherwise = it.else_branch.as_ref().map(|body| self.statements(text, body)).transpose()?;
                Command::If { branches, otherwise: otherwise.unwrap_or_default() }
            }
            Shuck::For(it) => {
                let [shuck::ForTarget { name: Some(name), .. }] = it.targets.as_slice() else {
                    return Err(SyntaxError::Invalid("a `for` loop without exactly one variable".to_owned()));
                };
                let words = match &it.words {
                    Some(words) => self.words(text, words)?,
                    None => vec![all_arguments(span)],
                };
                Command::For { name: name.to_string(), words, body: self.statements(text, &it.body)? }
            }
            Shuck::Foreach(it) => Command::For {
                name: it.variable.to_string(),
                words: self.words(text, &it.words)?,
                body: self.statements(text, &it.body)?,
            },
            Shuck::Select(it) => Command::Repeat {
                name: Some(it.variable.to_string()),
                words: self.words(text, &it.words)?,
                body: self.statements(text, &it.body)?,
            },
            Shuck::Repeat(it) => Command::Repeat {
                name: None,
                words: vec![self.word(text, &it.count)?],
                body: self.statements(text, &it.body)?,
            },
            Shuck::While(it) => self.while_loop(text, &it.condition, false, &it.body)?,
            Shuck::Until(it) => self.while_loop(text, &it.condition, true, &it.body)?,
            Shuck::ArithmeticFor(it) => {
                let mut group = self.arithmetic(text, it.init_span)?;
                let (condition, step) =
                    (self.arithmetic(text, it.condition_span)?, self.arithmetic(text, it.step_span)?);
                let body = self.statements(text, &it.body)?;
                group.push(Statement::plain(Command::While { condition, until: false, body, step }, span));
                Command::Group(group)
            }
            Shuck::Arithmetic(it) => Command::Group(self.arithmetic(text, it.expr_span)?),
            Shuck::Case(it) => Command::Case {
                subject: self.word(text, &it.word)?,
                arms: it.cases.iter().map(|arm| self.arm(text, arm)).collect::<Result<_>>()?,
            },
            Shuck::Conditional(it) => Command::Test(self.test(text, &it.expression)?),
            Shuck::Time(it) => {
                Command::Group(it.command.iter().map(|it| self.statement(text, it)).collect::<Result<_>>()?)
            }
            Shuck::Coproc(it) => {
                Command::Group(vec![Statement { background: true, ..self.statement(text, &it.body)? }])
            }
            Shuck::Always(it) => {
                Command::Group([self.statements(text, &it.body)?, self.statements(text, &it.always_body)?].concat())
            }
        })
    }

    fn while_loop(
        &mut self,
        text: Text<'_>,
        condition: &shuck::StmtSeq,
        until: bool,
        body: &shuck::StmtSeq,
    ) -> Result<Command> {
        let (condition, body) = (self.statements(text, condition)?, self.statements(text, body)?);
        Ok(Command::While { condition, until, body, step: Vec::new() })
    }

    fn arithmetic(&mut self, text: Text<'_>, span: Option<shuck::Span>) -> Result<List> {
        let Some(span) = span else { return Ok(Vec::new()) };
        let word = self.raw_word(text.at(span)?, Quoting::DoubleOperand)?;
        Ok(vec![Statement::plain(Command::Arithmetic(word), text.span_of(span))])
    }

    fn arm(&mut self, text: Text<'_>, arm: &shuck::CaseItem) -> Result<Arm> {
        let patterns = arm.patterns.iter().map(|pattern| self.raw_word(text.at(pattern.span)?, Quoting::Operand));
        let patterns = patterns.collect::<Result<_>>()?;
        let end = match arm.terminator {
            shuck::CaseTerminator::Break => ArmEnd::Stop,
            shuck::CaseTerminator::FallThrough => ArmEnd::FallThrough,
            shuck::CaseTerminator::Continue | shuck::CaseTerminator::ContinueMatching => ArmEnd::KeepMatching,
        };
        self.plain_posix &= end == ArmEnd::Stop;
        Ok(Arm { patterns, body: self.statements(text, &arm.body)?, end })
    }

    fn test(&mut self, text: Text<'_>, test: &shuck::ConditionalExpr) -> Result<Test> {
        use shuck::{ConditionalBinaryOp as Op, ConditionalExpr as Shuck};
        Ok(match test {
            Shuck::Parenthesized(it) => self.test(text, &it.expr)?,
            Shuck::Unary(it) if it.op == shuck::ConditionalUnaryOp::Not => Test::Not(self.test(text, &it.expr)?.into()),
            Shuck::Unary(it) => Test::Unary(it.op.as_str().to_owned(), self.test_operand(text, &it.expr)?),
            Shuck::Binary(it) if matches!(it.op, Op::And | Op::Or) => {
                let join = if it.op == Op::And { Test::And } else { Test::Or };
                join(self.test(text, &it.left)?.into(), self.test(text, &it.right)?.into())
            }
            Shuck::Binary(it) => {
                let (left, right) = (self.test_operand(text, &it.left)?, self.test_operand(text, &it.right)?);
                Test::Binary(left, it.op.as_str().to_owned(), right)
            }
            operand => Test::Unary("-n".to_owned(), self.test_operand(text, operand)?),
        })
    }

    fn test_operand(&mut self, text: Text<'_>, operand: &shuck::ConditionalExpr) -> Result<Word> {
        self.raw_word(text.at(operand.span())?, Quoting::Operand)
    }

    fn assignment(&mut self, text: Text<'_>, assignment: &shuck::Assignment) -> Result<Assignment> {
        let index = assignment.target.subscript.as_ref().map(|index| self.subscript(text, index)).transpose()?;
        let value = match &assignment.value {
            shuck::AssignmentValue::Scalar(word) => Assigned::Scalar(self.word(text, word)?),
            shuck::AssignmentValue::Compound(array) => {
                let mut elements = Vec::new();
                for element in &array.elements {
                    match element {
                        shuck::ArrayElem::Sequential(value) => {
                            elements.extend(self.words(text, [&value.word])?.into_iter().map(|word| (None, word)));
                        }
                        shuck::ArrayElem::Keyed { key, value } | shuck::ArrayElem::KeyedAppend { key, value } => {
                            elements.push((Some(self.subscript(text, key)?), self.word(text, &value.word)?));
                        }
                    }
                }
                self.plain_posix = false;
                Assigned::Array(elements)
            }
        };
        self.plain_posix &= index.is_none() && !assignment.append;
        Ok(Assignment { name: assignment.target.name.to_string(), index, append: assignment.append, value })
    }

    fn subscript(&mut self, text: Text<'_>, subscript: &shuck::Subscript) -> Result<Word> {
        self.raw_word(text.at(subscript.syntax_source_text().span())?, Quoting::Operand)
    }

    fn redirect(&mut self, text: Text<'_>, redirect: &shuck::Redirect) -> Result<Redirect> {
        use shuck::RedirectKind as Shuck;
        let written = text.at(redirect.span)?.source;
        self.plain_posix &=
            !written.starts_with('&') && redirect.fd_var.is_none() && redirect.kind != Shuck::HereString;
        let kind = match redirect.kind {
            Shuck::Output | Shuck::OutputBoth => RedirectKind::Write,
            Shuck::Clobber => RedirectKind::Clobber,
            Shuck::Append => RedirectKind::Append,
            Shuck::Input => RedirectKind::Read,
            Shuck::ReadWrite => RedirectKind::ReadWrite,
            Shuck::HereDoc | Shuck::HereDocStrip => RedirectKind::Document,
            Shuck::HereString => RedirectKind::HereString,
            Shuck::DupOutput => RedirectKind::DuplicateOutput,
            Shuck::DupInput => RedirectKind::DuplicateInput,
        };
        let target = match &redirect.target {
            shuck::RedirectTarget::Heredoc(heredoc) => self.heredoc(text, heredoc)?,
            // The parser makes up the descriptor of `2>&1`, so it has no place in the source.
            shuck::RedirectTarget::Word(word) => match word.parts.as_slice() {
                [shuck::WordPartNode { kind: shuck::WordPart::Literal(shuck::LiteralText::Owned(fd)), .. }]
                    if matches!(redirect.kind, Shuck::DupOutput | Shuck::DupInput)
                        && word.span.start == word.span.end =>
                {
                    Word::literal(&**fd, text.span_of(redirect.span))
                }
                _ => self.word(text, word)?,
            },
        };
        // `{name}>file` opens a descriptor from 10 up.
        Ok(Redirect { fd: redirect.fd_var.as_ref().map(|_| 10).or(redirect.fd), kind, target })
    }

    fn heredoc(&mut self, text: Text<'_>, heredoc: &shuck::Heredoc) -> Result<Word> {
        let body = text.at(heredoc.body.span)?;
        let strip_tabs = heredoc.delimiter.strip_tabs;
        if !heredoc.delimiter.expands_body {
            let lines = body.source.split_inclusive('\n');
            let content: String =
                lines.map(|line| if strip_tabs { line.trim_start_matches('\t') } else { line }).collect();
            return Ok(Word::literal(content, text.span_of(heredoc.delimiter.span)));
        }
        let base = heredoc.body.span.start.offset();
        let substitutions = heredoc
            .body
            .parts
            .iter()
            .filter(|part| matches!(part.kind, shuck::HeredocBodyPart::CommandSubstitution { .. }));
        let extents = substitutions.filter_map(|part| extent(part.span, base)).collect();
        let parts = self.parts(body, extents, Quoting::Document { strip_tabs })?;
        Ok(Word { parts: vec![Part::Double(parts)], span: text.span_of(heredoc.delimiter.span) })
    }

    /// In zsh the parser takes `{a, b}` for one word, so one of its words may be several.
    fn words<'w>(&mut self, text: Text<'_>, words: impl IntoIterator<Item = &'w shuck::Word>) -> Result<Vec<Word>> {
        let mut read = Vec::new();
        for word in words {
            if word.span.start != word.span.end {
                let mut extents = Vec::new();
                substitution_extents(&word.parts, word.span.start.offset(), &mut extents);
                read.extend(self.split_words(text.at(word.span)?, extents)?);
            }
        }
        Ok(read)
    }

    fn word(&mut self, text: Text<'_>, word: &shuck::Word) -> Result<Word> {
        let mut words = self.words(text, [word])?;
        if words.len() > 1 {
            return Err(SyntaxError::Ambiguous(format!("`{}` may be one word or several", text.at(word.span)?.source)));
        }
        Ok(words.pop().unwrap_or_else(|| Word::literal("", text.span_of(word.span))))
    }
}

fn all_arguments(span: Span) -> Word {
    let all = Parameter { name: "@".to_owned(), index: None, indirect: false, operation: Operation::Value };
    Word { parts: vec![Part::Double(vec![Part::Parameter(all.into())])], span }
}

fn extent(span: shuck::Span, base: usize) -> Option<(usize, usize)> {
    Some((span.start.offset().checked_sub(base)?, span.end.offset().checked_sub(base)?))
}

fn substitution_extents(parts: &[shuck::WordPartNode], base: usize, extents: &mut Vec<(usize, usize)>) {
    for part in parts {
        match &part.kind {
            shuck::WordPart::DoubleQuoted { parts, .. } => substitution_extents(parts, base, extents),
            shuck::WordPart::CommandSubstitution { .. } | shuck::WordPart::ProcessSubstitution { .. } => {
                extents.extend(extent(part.span, base));
            }
            _ => {}
        }
    }
}
