//! The second reading: every parser hides a command somewhere, and two seldom hide the same one.

use std::collections::HashSet;

use conch_parser::ast::{
    AndOr, Command, ComplexWord, CompoundCommandKind, DefaultCompoundCommand, DefaultListableCommand,
    DefaultPipeableCommand, DefaultRedirect, DefaultSimpleCommand, DefaultSimpleWord, ListableCommand,
    ParameterSubstitution, PipeableCommand, Redirect, RedirectOrCmdWord, RedirectOrEnvVar, SimpleWord, TopLevelCommand,
    TopLevelWord, Word,
};
use conch_parser::lexer::Lexer;
use conch_parser::parse::DefaultParser;

/// A command name that conch-parser finds in `text` and that is not in `known`.
pub fn command_not_among(text: &str, known: &HashSet<String>) -> Option<String> {
    // Without one of these there is only one command. conch-parser splits a word at a backslash-newline.
    let splits_word = text.match_indices("\\\n").any(|(at, _)| !text[..at].ends_with([' ', '\t']));
    if !text.trim_end().contains([';', '&', '|', '\n', '(', '`']) || splits_word {
        return None;
    }
    // What it cannot parse is not POSIX.
    let commands: Vec<_> = DefaultParser::new(Lexer::new(text.chars())).into_iter().collect::<Result<_, _>>().ok()?;
    let mut search = Search { known, missing: None };
    search.list(&commands);
    search.missing
}

struct Search<'a> {
    known: &'a HashSet<String>,
    missing: Option<String>,
}

impl Search<'_> {
    fn list(&mut self, commands: &[TopLevelCommand<String>]) {
        for TopLevelCommand(Command::Job(list) | Command::List(list)) in commands {
            self.pipeline(&list.first);
            for AndOr::And(pipeline) | AndOr::Or(pipeline) in &list.rest {
                self.pipeline(pipeline);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &DefaultListableCommand) {
        match pipeline {
            ListableCommand::Single(stage) => self.stage(stage),
            ListableCommand::Pipe(_, stages) => stages.iter().for_each(|stage| self.stage(stage)),
        }
    }

    fn stage(&mut self, stage: &DefaultPipeableCommand) {
        match stage {
            PipeableCommand::Simple(simple) => self.simple(simple),
            PipeableCommand::Compound(compound) => self.compound(compound),
            PipeableCommand::FunctionDef(_, body) => self.compound(body),
        }
    }

    fn compound(&mut self, compound: &DefaultCompoundCommand) {
        compound.io.iter().for_each(|redirect| self.redirect(redirect));
        match &compound.kind {
            CompoundCommandKind::Brace(body) | CompoundCommandKind::Subshell(body) => self.list(body),
            CompoundCommandKind::While(pair) | CompoundCommandKind::Until(pair) => {
                self.list(&pair.guard);
                self.list(&pair.body);
            }
            CompoundCommandKind::If { conditionals, else_branch } => {
                let branches = conditionals.iter().flat_map(|pair| [&pair.guard, &pair.body]);
                branches.chain(else_branch).for_each(|list| self.list(list));
            }
            CompoundCommandKind::For { words, body, .. } => {
                words.iter().flatten().for_each(|word| self.word(word));
                self.list(body);
            }
            CompoundCommandKind::Case { word, arms } => {
                self.word(word);
                for arm in arms {
                    arm.patterns.iter().for_each(|word| self.word(word));
                    self.list(&arm.body);
                }
            }
        }
    }

    fn simple(&mut self, simple: &DefaultSimpleCommand) {
        for item in &simple.redirects_or_env_vars {
            match item {
                RedirectOrEnvVar::Redirect(redirect) => self.redirect(redirect),
                RedirectOrEnvVar::EnvVar(_, value) => value.iter().for_each(|word| self.word(word)),
            }
        }
        if let Some(RedirectOrCmdWord::CmdWord(TopLevelWord(ComplexWord::Single(Word::Simple(SimpleWord::Literal(
            name,
        )))))) = simple.redirects_or_cmd_words.first()
            && !self.known.contains(name)
        {
            self.missing.get_or_insert_with(|| name.clone());
        }
        for item in &simple.redirects_or_cmd_words {
            match item {
                RedirectOrCmdWord::Redirect(redirect) => self.redirect(redirect),
                RedirectOrCmdWord::CmdWord(word) => self.word(word),
            }
        }
    }

    fn redirect(&mut self, redirect: &DefaultRedirect) {
        use Redirect::{Append, Clobber, DupRead, DupWrite, Heredoc, Read, ReadWrite, Write};
        let (Read(_, word)
        | Write(_, word)
        | ReadWrite(_, word)
        | Append(_, word)
        | Clobber(_, word)
        | Heredoc(_, word)
        | DupRead(_, word)
        | DupWrite(_, word)) = redirect;
        self.word(word);
    }

    fn word(&mut self, word: &TopLevelWord<String>) {
        let pieces = match &word.0 {
            ComplexWord::Single(piece) => std::slice::from_ref(piece),
            ComplexWord::Concat(pieces) => pieces,
        };
        for piece in pieces {
            match piece {
                Word::Simple(simple) => self.substitutions(simple),
                Word::DoubleQuoted(inside) => inside.iter().for_each(|simple| self.substitutions(simple)),
                Word::SingleQuoted(_) => {}
            }
        }
    }

    fn substitutions(&mut self, simple: &DefaultSimpleWord) {
        use ParameterSubstitution as Kind;
        let SimpleWord::Subst(substitution) = simple else { return };
        match &**substitution {
            Kind::Command(body) => self.list(body),
            Kind::Len(_) | Kind::Arith(_) => {}
            Kind::Default(_, _, word)
            | Kind::Assign(_, _, word)
            | Kind::Error(_, _, word)
            | Kind::Alternative(_, _, word)
            | Kind::RemoveSmallestSuffix(_, word)
            | Kind::RemoveLargestSuffix(_, word)
            | Kind::RemoveSmallestPrefix(_, word)
            | Kind::RemoveLargestPrefix(_, word) => word.iter().for_each(|word| self.word(word)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_command_that_the_first_reading_missed() {
        let known = HashSet::from(["a".to_owned()]);
        assert_eq!(command_not_among("a {p; b q}", &known).as_deref(), Some("b"));
        assert_eq!(command_not_among("a \"${x:-$(c)}\"", &known).as_deref(), Some("c"));
        assert_eq!(command_not_among("a 'p; b q'; a", &known), None);
    }
}
