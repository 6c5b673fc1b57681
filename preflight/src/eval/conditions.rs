//! `test`, `[ ]` and `[[ ]]`. `None` is a condition that cannot be decided.

use std::os::unix::fs::PermissionsExt;

use super::arithmetic::compare;
use super::expand::Expanded;
use super::{Run, State, Value};
use crate::disk::{Kind, Origin};
use crate::pattern::Pattern;
use crate::syntax::Test;
use crate::text;

const COMPARISONS: [&str; 14] =
    ["=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

pub fn either(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(true) || right == Some(true) { Some(true) } else { left.and(right) }
}

fn both(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    not(either(not(left), not(right)))
}

fn not(value: Option<bool>) -> Option<bool> {
    value.map(|value| !value)
}

pub fn matches(pattern: &str, subject: &str) -> Option<bool> {
    let compiled = Pattern::new(pattern);
    if let Some(literal) = compiled.literal() {
        return if literal == subject && text::is_definite(subject) {
            Some(true)
        } else {
            text::equal(&literal, subject)
        };
    }
    if !text::is_definite(pattern) || !crate::pattern::is_affordable(pattern, subject) {
        return None;
    }
    let is_match = compiled.matches(subject);
    // A hole can be matched only by `*`, which would match whatever it stands for.
    (text::is_definite(subject) || is_match && !pattern.contains(['?', '[', '('])).then_some(is_match)
}

impl Run<'_> {
    pub(super) fn conditional(&mut self, state: &mut State, test: &Test) -> Expanded<Option<bool>> {
        Ok(match test {
            Test::Not(inner) => not(self.conditional(state, inner)?),
            Test::And(left, right) => match self.conditional(state, left)? {
                Some(false) => Some(false),
                left => both(left, self.conditional(state, right)?),
            },
            Test::Or(left, right) => match self.conditional(state, left)? {
                Some(true) => Some(true),
                left => either(left, self.conditional(state, right)?),
            },
            Test::Unary(operator, operand) => {
                let operand = self.string(state, operand)?;
                self.unary_test(state, operator, &operand)
            }
            Test::Binary(left, operator, right) => {
                let left = self.string(state, left)?;
                if matches!(operator.as_str(), "=" | "==" | "!=") {
                    let is_match = matches(&self.pattern(state, &right.parts)?, &left);
                    return Ok(if operator == "!=" { not(is_match) } else { is_match });
                }
                let right = self.string(state, right)?;
                self.binary_test(state, &left, operator, &right)
            }
        })
    }

    /// The arguments of `test`.
    pub fn test(&mut self, state: &mut State, args: &[&str]) -> Option<bool> {
        match *args {
            [] => Some(false),
            [only] => not(text::is_empty(only)),
            [left, operator, right] if COMPARISONS.contains(&operator) => {
                self.binary_test(state, left, operator, right)
            }
            _ if args.len() > 64 => None,
            _ if let Some((joint, at)) = ["-o", "-a"]
                .into_iter()
                .find_map(|joint| Some((joint, args[1..args.len() - 1].iter().position(|arg| *arg == joint)? + 1)))
                && !args.contains(&"(") =>
            {
                let (left, right) = (self.test(state, &args[..at]), self.test(state, &args[at + 1..]));
                if joint == "-o" { either(left, right) } else { both(left, right) }
            }
            ["!", ref rest @ ..] => not(self.test(state, rest)),
            [operator, operand] => self.unary_test(state, operator, operand),
            _ => None,
        }
    }

    fn unary_test(&mut self, state: &mut State, operator: &str, operand: &str) -> Option<bool> {
        match operator {
            "-z" => return text::is_empty(operand),
            "-n" => return not(text::is_empty(operand)),
            "-v" if !operand.contains('[') => {
                return text::is_known(operand).then(|| self.value(state, operand) != Value::Unset);
            }
            "-e" | "-a" | "-f" | "-d" | "-L" | "-h" | "-s" | "-r" | "-w" | "-x" | "-b" | "-c" | "-p" | "-S"
                if operand.is_empty() =>
            {
                return Some(false);
            }
            "-e" | "-a" | "-f" | "-d" | "-L" | "-h" | "-s" | "-r" | "-w" | "-x" | "-b" | "-c" | "-p" | "-S" => {}
            _ => return None,
        }
        let path = self.locate(state, operand, !matches!(operator, "-L" | "-h"))?;
        let Some(entry) = state.disk.entry(&path) else { return state.disk.exists(&path) };
        let metadata = || entry.origin.path().filter(|_| entry.written.is_none())?.metadata().ok();
        let holds = match operator {
            _ if entry.kind == Kind::Hidden => None,
            // Only a folder is found by such a name. What the command made may be one on another branch.
            _ if entry.kind != Kind::Dir && (operand.ends_with('/') || operand.ends_with("/.")) => {
                return matches!(entry.origin, Origin::Real(_)).then_some(false);
            }
            "-e" | "-a" => Some(true),
            "-f" => Some(entry.kind == Kind::File),
            "-d" => Some(entry.kind == Kind::Dir),
            "-L" | "-h" => Some(entry.kind == Kind::Link),
            "-s" => metadata().filter(|_| !state.disk.may_have_more).map(|metadata| metadata.len() > 0),
            // An earlier step may have changed the mode, but hardly to take a right away.
            "-r" => metadata().map(|metadata| metadata.permissions().mode() & 0o004 != 0).filter(|&readable| readable),
            "-x" => {
                metadata().map(|metadata| metadata.permissions().mode() & 0o001 != 0).filter(|&executable| executable)
            }
            "-w" => None,
            _ => (entry.kind != Kind::Special).then_some(false),
        };
        both(state.disk.exists(&path), holds)
    }

    fn binary_test(&mut self, state: &mut State, left: &str, operator: &str, right: &str) -> Option<bool> {
        let same = || if left == right && text::is_definite(left) { Some(true) } else { text::equal(left, right) };
        match operator {
            "=" | "==" => same(),
            "!=" => not(same()),
            "-ef" => Some(self.locate(state, left, true)? == self.locate(state, right, true)?).filter(|&same| same),
            "<" | ">" => None,
            _ if left == text::NONZERO && right == "0" => compare(operator, 1, 0),
            _ => compare(operator, left.trim().parse().ok()?, right.trim().parse().ok()?),
        }
    }
}
