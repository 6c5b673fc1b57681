//! The simple commands in a text as they are written, for an agent's own rules, which match by prefix.

use crate::syntax::{self, Assigned, Assignment, Command, Operation, Part, Statement, Test, Word};
use crate::{Dialect, MAX_COMMAND_BYTES};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// Each command's words, up to the first that is not literal.
    pub commands: Vec<Vec<String>>,
    /// There is more to the text than literal words joined by `;`, `&&`, `||` and `|`.
    pub elaborate: bool,
}

impl Outline {
    /// Empty for text that cannot be read, which [`check`](crate::check) blocks.
    pub fn of(text: &str, dialect: Dialect) -> Self {
        let mut outline = Self::default();
        if text.len() <= MAX_COMMAND_BYTES {
            outline.list(&syntax::parse(text, dialect).unwrap_or_default());
        }
        outline
    }

    fn list<'a>(&mut self, list: impl IntoIterator<Item = &'a Statement>) {
        for statement in list {
            self.elaborate |= statement.background || !statement.redirects.is_empty();
            self.words(statement.redirects.iter().map(|redirect| &redirect.target));
            self.command(&statement.command);
        }
    }

    fn command(&mut self, command: &Command) {
        self.elaborate |= !matches!(command, Command::Simple { .. } | Command::AndOr { .. } | Command::Pipeline(_));
        match command {
            Command::Simple { assignments, words } => {
                let literals: Vec<_> = words.iter().map_while(|word| literal(&word.parts)).collect();
                self.elaborate |= !assignments.is_empty() || literals.len() < words.len();
                self.commands.extend(Some(literals).filter(|literals| !literals.is_empty()));
                self.assignments(assignments);
                self.words(words);
            }
            Command::Declare { words, assignments, .. } => {
                self.words(words);
                self.assignments(assignments);
            }
            Command::AndOr { first, rest } => {
                self.list([&**first].into_iter().chain(rest.iter().map(|(_, next)| next)))
            }
            Command::Pipeline(list) | Command::Group(list) | Command::Subshell(list) => self.list(list),
            Command::If { branches, otherwise } => {
                self.list(branches.iter().flat_map(|(test, body)| test.iter().chain(body)).chain(otherwise));
            }
            Command::For { words, body, .. } | Command::Repeat { words, body, .. } => {
                self.words(words);
                self.list(body);
            }
            Command::While { condition, body, step, .. } => self.list(condition.iter().chain(body).chain(step)),
            Command::Case { subject, arms } => {
                self.words([subject].into_iter().chain(arms.iter().flat_map(|arm| &arm.patterns)));
                self.list(arms.iter().flat_map(|arm| &arm.body));
            }
            Command::Arithmetic(word) => self.parts(&word.parts),
            Command::Test(test) => self.test(test),
            Command::Function { body, .. } => self.list([&**body]),
        }
    }

    fn test(&mut self, test: &Test) {
        match test {
            Test::Not(inner) => self.test(inner),
            Test::And(left, right) | Test::Or(left, right) => {
                [left, right].into_iter().for_each(|side| self.test(side))
            }
            Test::Unary(_, word) => self.parts(&word.parts),
            Test::Binary(left, _, right) => self.words([left, right]),
        }
    }

    fn assignments(&mut self, assignments: &[Assignment]) {
        for assignment in assignments {
            match &assignment.value {
                Assigned::Scalar(word) => self.parts(&word.parts),
                Assigned::Array(elements) => self.words(elements.iter().map(|(_, word)| word)),
            }
        }
    }

    fn words<'a>(&mut self, words: impl IntoIterator<Item = &'a Word>) {
        words.into_iter().for_each(|word| self.parts(&word.parts));
    }

    fn parts(&mut self, parts: &[Part]) {
        for part in parts {
            match part {
                Part::Bare(_) | Part::Quoted(_) => {}
                Part::Double(inside) | Part::Arithmetic(inside) => self.parts(inside),
                Part::Command(body) | Part::Process { body, .. } => self.list(&**body),
                Part::Parameter(parameter) => {
                    if let Operation::Default { word, .. } | Operation::Unknown(word) = &parameter.operation {
                        self.parts(word);
                    }
                }
            }
        }
    }
}

fn literal(parts: &[Part]) -> Option<String> {
    let text = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => Some(text.clone()),
        Part::Double(inside) => literal(inside),
        _ => None,
    };
    parts.iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use super::{Dialect, Outline};

    #[test]
    fn finds_commands_and_not_text_that_names_them() {
        for (text, commands, elaborate) in [
            ("a 'b; c' && d \"e\"f|g\nh", "a,b; c d,ef g h", false),
            ("X=1 a b $c d > out", "a,b", true),
            ("for i in $(a); do if b; then c \"$(d)\"; fi; done", "a b c d", true),
            ("cat <<'E'\ngit push\nE", "cat", true),
            ("a 'open", "", false),
        ] {
            let outline = Outline::of(text, Dialect::Bash);
            let found: Vec<_> = outline.commands.iter().map(|words| words.join(",")).collect();
            assert_eq!((found.join(" ").as_str(), outline.elaborate), (commands, elaborate), "{text}");
        }
    }
}
